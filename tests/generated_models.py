"""Seeded kinetic models with their exact solutions. Nothing here uses netuq.

A model is made of blocks, each of which writes its own Antimony and solves itself: in closed form, or by
Gauss-Legendre quadrature between switch times that it knows from how it was written. `on` is 0 during a
pre-equilibration and 1 afterwards, and `T` is the length of the experiment.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

NODES, WEIGHTS = np.polynomial.legendre.leggauss(24)
# Each equals the time since the start, so a switch on a state has a known time too.
CLOCKS = {"time": "", "C": "C = 0; C' = on", "(-T * ln(D))": "D = 1; D' = -on * D / T"}
FUNCTIONS = """
function window(x, start, width) piecewise(1, x >= start && x < start + width, 0) end
function step(x) piecewise(0, x < 0, 1) end
"""


class Shape(NamedTuple):
    """An input with an area of about T. In `text`, u is the clock, a a time, w a width and p a period."""

    text: str
    value: object
    knots: object
    rules: str = ""
    periodic: bool = False


def window(text, rules=""):
    return Shape(
        f"T / {{w}} * ({text})",
        lambda t, a, w, p, end: end / w * ((a <= t) & (t < a + w)),
        lambda a, w, p, end: [a, a + w],
        rules,
    )


def doses(text, first=lambda w, p: 0):
    return Shape(
        f"{{p}} / {{w}} * piecewise(1, {text}, 0)",
        lambda t, a, w, p, end: p / w * ((t - first(w, p)) % p < w),
        lambda a, w, p, end: [n * p + first(w, p) + x for n in range(int(end / p) + 2) for x in (0, w)],
        periodic=True,
    )


def smooth(text, value):
    spread = np.array([0, *2.0 ** np.arange(-1, 16)])
    return Shape(
        f"T / {{w}} * ({text})",
        lambda t, a, w, p, end: end / w * value((t - a) / w),
        lambda a, w, p, end: [*(a - w * spread), *(a + w * spread)],
    )


SHAPES = [
    window("piecewise(1, {u} >= {a} && {u} < {a} + {w}, 0)"),
    doses("{u} - {p} * floor({u} / {p}) < {w}"),
    smooth("exp(-(({u} - {a}) / {w})^2)", lambda x: np.exp(-(x**2))),
    window("piecewise(0, {u} < {a}, 1, {u} < {a} + {w}, 0)"),
    window("piecewise(piecewise(1, {u} < {a} + {w}, 0), {u} >= {a}, 0)"),
    smooth("max(0, 1 - abs({u} - {a}) / {w})", lambda x: np.maximum(0, 1 - abs(x))),
    window("({u} >= {a}) * ({u} < {a} + {w})"),
    doses("rem({u}, {p}) < {w}"),
    window("piecewise(1, abs({u} - {a} - {w} / 2) < {w} / 2, 0)"),
    smooth(
        "tanh(({u} - {a}) / {w} + 2) - tanh(({u} - {a}) / {w} - 2)", lambda x: np.tanh(x + 2) - np.tanh(x - 2)
    ),
    window("piecewise(1, {a}_open && !{a}_shut, 0)", "{a}_open := {u} >= {a}; {a}_shut := {u} >= {a} + {w}"),
    doses("{p} * ceil({u} / {p}) - {u} < {w}", lambda w, p: p - w),
    window("window({u}, {a}, {w})"),
    smooth("min(1, max(0, 2 - abs({u} - {a}) / {w}))", lambda x: np.clip(2 - abs(x), 0, 1)),
    window("step({u} - {a}) - step({u} - {a} - {w})"),
    doses("sin(2 * pi * {u} / {p}) > cos(pi * {w} / {p})", lambda w, p: p / 4 - w / 2),
    window("piecewise(0, {u} < {a} || {u} >= {a} + {w}, 1)"),
    smooth("1 / (1 + (({u} - {a}) / {w})^4)", lambda x: 1 / (1 + x**4)),
    window("piecewise(1, xor({u} > {a}, {u} > {a} + {w}), 0)"),
    Shape(
        "piecewise(2, {u} < {a} / 2, 0, {u} < {a}, 2, {u} < {a} + {p}, {u} / T, {u} < {a} + 2 * {p}, 0)",
        lambda t, a, w, p, end: np.select([t < a / 2, t < a, t < a + p, t < a + 2 * p], [2, 0, 2, t / end]),
        lambda a, w, p, end: [a / 2, a, a + p, a + 2 * p],
    ),
    Shape(
        "floor({u} / {p}) * {p} / T",
        lambda t, a, w, p, end: np.floor(t / p) * p / end,
        lambda a, w, p, end: np.arange(0, end, p),
        periodic=True,
    ),
    Shape(
        "piecewise(1, {a} < 0.3 * T, piecewise(0, {p} < 0.2 * T, 3), {a} < 0.6 * T, 1)",
        lambda t, a, w, p, end: 0 * t + (3 * (p >= 0.2 * end) if 0.3 * end <= a < 0.6 * end else 1),
        lambda a, w, p, end: [],
    ),
]


class Pool:
    """A species with first-order loss, which inputs fill and events change, in a compartment of its own."""

    def __init__(self, model, name, shapes, has_events):
        rng, self.name, self.readouts = model.rng, name, (name,)
        self.inputs, self.events, terms = [], [], []
        model.vary(f"{name}_s", lambda: 10 ** rng.uniform(-12, 12))
        model.vary(f"{name}_k", lambda: rng.uniform(0.5, 3) / model.end)
        for at, shape in enumerate(shapes):
            names = {letter: f"{name}_{letter}{at}" for letter in "awp"}
            model.vary(names["a"], lambda: rng.uniform(0.1, 0.8) * model.end)
            model.vary(names["w"], lambda: 10 ** rng.uniform(-3.5, -1.5) * model.end)
            model.vary(names["p"], lambda: rng.uniform(0.08, 0.35) * model.end)
            # A pre-equilibration cannot outlast doses that never end.
            clock = model.clock(states_only=shape.periodic and model.equilibrated)
            terms.append(shape.text.format(u=clock, **names))
            model.lines.append(shape.rules.format(u=clock, **names))
            self.inputs.append((shape, list(names.values())))
        # Before the start, a basal inflow holds the pool at half its scale.
        inflow = f"{name}_s * (on * ({' + '.join(terms) or 0}) / T + (1 - on) * {name}_k / 2)"
        self.start = float(rng.choice([0, 1]))
        self.has_reactions = bool(rng.integers(2))
        if self.has_reactions:
            model.lines += [
                f"compartment {name}_V = {10 ** rng.uniform(-6, 2)!r}; species {name} in {name}_V",
                f"{name}_inflow := {inflow}; -> {name}; {name}_V * {name}_inflow",
                f"{name} -> ; {name}_V * {name}_k * {name}",
            ]
        else:
            model.lines.append(f"{name}' = {inflow} - {name}_k * {name}")
        model.lines.append(f"{name} = {self.start} * {name}_s")
        if has_events:
            self._add_events(model)

    def _add_events(self, model):
        """A dose and a halving at one moment, whose priorities decide the result, and then a dilution."""
        rng, name = model.rng, self.name
        model.vary(f"{name}_e", lambda: rng.uniform(0.1, 0.6) * model.end)
        clock = model.clock()
        forms = ["{u} >= {e}", "{u} > {e}", "{u} > {e} && {u} < 1.001 * {e}"]
        trigger = rng.choice([*forms, "{u} == {e}"] if clock == "time" else forms).format(
            u=clock, e=f"{name}_e"
        )
        order = rng.permutation(2)
        changes = [(f"{name} + {name}_s", lambda x, s: x + s), (f"{name} / 2", lambda x, s: x / 2)]
        for (text, _), priority in zip(changes, order, strict=True):
            model.lines.append(
                f"at (on > 0 && {trigger}), priority = {priority}, fromTrigger = false: {name} = {text}"
            )
        self.events = [(1.0, changes[at][1]) for at in np.argsort(-order)]
        if self.has_reactions:
            model.lines.append(f"at (on > 0 && {model.clock()} >= 1.5 * {name}_e): {name}_V = 4 * {name}_V")
            self.events.append((1.5, lambda x, s: x / 4))

    def solve(self, values, times, equilibrated):
        scale, rate, end = values[f"{self.name}_s"], values[f"{self.name}_k"], values["T"]
        inputs = [(shape, [*(values[name] for name in names), end]) for shape, names in self.inputs]
        events = [(share * values[f"{self.name}_e"], change) for share, change in self.events]
        knots = {0.0, *times, *(time for time, _ in events)}
        knots.update(float(knot) for shape, numbers in inputs for knot in shape.knots(*numbers))
        level = scale * (0.5 if equilibrated else self.start)
        found = {0.0: level}
        for early, late in itertools.pairwise(sorted(knot for knot in knots if 0 <= knot <= end)):
            nodes = early + (late - early) * (NODES + 1) / 2
            inflow = scale / end * sum(shape.value(nodes, *numbers) for shape, numbers in inputs)
            level *= math.exp(-rate * (late - early))
            level += (late - early) / 2 * WEIGHTS @ (inflow * np.exp(-rate * (late - nodes)))
            for time, change in events:
                if time == late:
                    level = change(level, scale)
            found[late] = level
        return [[found[time] / scale] for time in times], [scale]


class Sawtooth:
    """A level that an event empties each time that it reaches a threshold, and a count of those times."""

    def __init__(self, model, name):
        self.name, self.readouts = name, (name, f"{name}_n")
        model.vary(f"{name}_s", lambda: 10 ** model.rng.uniform(-12, 12))
        model.vary(f"{name}_p", lambda: model.rng.uniform(0.08, 0.35) * model.end)
        model.lines += [
            f"{name} = 0; {name}_n = 0; {name}' = on * (2 * {name}_s - {name}) * ln(2) / {name}_p",
            f"at ({name} > {name}_s): {name} = 0, {name}_n = {name}_n + 1",
        ]

    def solve(self, values, times, _equilibrated):
        counts, phases = np.divmod(np.array(times) / values[f"{self.name}_p"], 1)
        return np.column_stack([2 - 2 * 0.5**phases, counts]), [values[f"{self.name}_s"], 1]


class Saturated:
    """A loss at a fixed rate, which turns first-order below half of the start."""

    def __init__(self, model, name):
        self.name, self.readouts = name, (name,)
        model.vary(f"{name}_s", lambda: 10 ** model.rng.uniform(-12, 12))
        model.vary(f"{name}_k", lambda: model.rng.uniform(1.5, 6) / model.end)
        loss = model.rng.choice(["min({x}, {x}_s / 2)", "piecewise({x}_s / 2, {x} > {x}_s / 2, {x})"])
        model.lines.append(f"{name} = {name}_s; {name}' = -on * {name}_k * {loss.format(x=name)}")

    def solve(self, values, times, _equilibrated):
        spans = values[f"{self.name}_k"] * np.array(times)[:, None]
        return np.where(spans < 1, 1 - spans / 2, np.exp(1 - spans) / 2), [values[f"{self.name}_s"]]


class Generated:
    """A model of a few blocks. Successive seeds go through every shape."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.end = float(10 ** self.rng.uniform(-2, 5))
        self.equilibrated = seed % 3 == 2
        self.lines, self.draws = [f"T = {self.end!r}; on = 1"], {}
        shapes = [SHAPES[(3 * seed + at) % len(SHAPES)] for at in range(3)]
        self.blocks = [Pool(self, "X", shapes[:1], seed % 2 == 1), Pool(self, "Y", shapes[1:], seed % 8 == 4)]
        if extra := {0: Saturated, 3: Sawtooth}.get(seed % 5):
            self.blocks.append(extra(self, "Z"))
        self.readouts = tuple(name for block in self.blocks for name in block.readouts)

    @property
    def antimony(self):
        return FUNCTIONS + "\n".join(filter(None, dict.fromkeys(self.lines))) + "\n"

    def vary(self, name, draw):
        self.draws[name] = draw
        self.lines.append(f"{name} = {float(draw())!r}")

    def clock(self, states_only=False):
        text = str(self.rng.choice(list(CLOCKS), p=[0, 0.5, 0.5] if states_only else [0.6, 0.2, 0.2]))
        self.lines.append(CLOCKS[text])
        return text

    def sample(self):
        return {name: float(draw()) for name, draw in self.draws.items()}

    def solve(self, sample, times):
        """The readouts by time, each in units of its scale, and those scales."""
        parts = [block.solve(sample | {"T": self.end}, times, self.equilibrated) for block in self.blocks]
        return np.hstack([levels for levels, _ in parts]), np.hstack([scales for _, scales in parts])
