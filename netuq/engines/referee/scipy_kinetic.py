"""A kinetic model's equations, solved with SciPy.

Between two switches every comparison, floor and ceiling is held at its value, and so is the choice of each
abs, min and max. The solver thus sees smooth rates. After each step they are worked out again, and the first
change is found by bisection.
"""

from __future__ import annotations

import math
import warnings
from collections.abc import Collection, Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from netuq.engines.job import STEADY, Batch, Engine, Job, Run, Status, UnsupportedError
from netuq.engines.referee.formula_table import Floats, Rows, Table
from netuq.engines.steady import RECORDED_ONLY, check_times, has_settled
from netuq.errors import listed
from netuq.model.kinetic.equations import Event, in_order
from netuq.model.kinetic.handover import carried_variables, is_remembered
from netuq.model.kinetic.model import KineticModel
from netuq.model.maths import COMPARISONS, Formula, apply, evaluate, fold

_RTOL, _ATOL = 1e-9, 1e-12
# A state that starts at 0 is taken to reach 1. If it stays below this, the run is made again on its scale.
_FAINT = 1e-4
# Of the table, for one run. That is a few seconds.
_MOST_EVALUATIONS = 40_000
_MOST_DENSE_STATES = 100
# From this exponent on, a power leaps as its base passes 1.
_STEEP = 8.0


class _GaveUpError(Exception):
    """The solver failed, or used up its evaluations."""


def initial_values(model: KineticModel, settings: Mapping[str, ArrayLike]) -> dict[str, Floats]:
    """Each symbol at time 0 with these parameters, which broadcast. NaN leaves one as the model has it."""
    held = {model.target(name).symbol for name, _ in model.changes if model.target(name).holds}
    overrides: dict[str, list[ArrayLike]] = {}
    # A clamp overrides an initial value.
    for name in sorted(settings, key=lambda name: model.target(name).holds):
        symbol, holds = model.target(name)
        if holds or symbol not in held:
            overrides.setdefault(symbol, []).append(settings[name])
    blank: dict[str, Formula] = dict.fromkeys(
        [*model.variables, *model.equations.parameters, *model.equations.compartments], math.nan
    )
    values: dict[str, Floats] = {}
    for symbol, formula in in_order(blank | model.initial_formulas).items():
        values[symbol] = evaluate(formula, values)
        for value in overrides.get(symbol, ()):
            values[symbol] = np.where(np.isnan(value), values[symbol], value)
    return values


class _Event(NamedTuple):
    """An event, with the rows of its formulas."""

    declared: Event
    trigger: int
    priority: int
    assignments: dict[str, int]
    remembered: bool


class _System:
    """The equations with some symbols `held`. The table's inputs are the states, and then the time."""

    def __init__(self, model: KineticModel, held: Collection[str]) -> None:
        equations = model.equations
        definitions = {name: formula for name, formula in equations.definitions().items() if name not in held}
        rates = dict(equations.rate_rules)
        ruled = {*rates, *definitions}
        amounts = equations.amount_rates()
        # A concentration is integrated as an amount, so that a compartment may change its size.
        self.sizes = {
            pool.id: pool.compartment
            for pool in equations.species
            if not (pool.is_amount or pool.id in ruled or pool.id in held)
        }
        rates |= {name: amounts.get(name, 0.0) for name in model.variables if name not in ruled}
        self.states = [name for name in rates if name not in held]
        self.table = Table(len(self.states) + 1)
        self.clock = len(self.states)
        self._frozen: dict[int, int] = {}
        self._landmarks: dict[int, int] = {}
        self._differences: set[int] = set()
        self.rows: dict[str, int] = {f"[{name}]": row for row, name in enumerate(self.states)}
        for name in self.states:
            state = f"[{name}]"
            definitions[name] = apply("/", state, self.sizes[name]) if name in self.sizes else state
        names = (*model.variables, *equations.parameters, *equations.compartments)
        self.given = {name: self.table.spare() for name in dict.fromkeys(names) if name not in definitions}
        self.rows |= self.given
        for name, formula in in_order(definitions).items():
            self.rows[name] = self._row(formula)
        self.rates = np.array([self._row(rates[name]) for name in self.states], dtype=np.intp)
        self.events = [
            _Event(
                event,
                self._row(event.trigger),
                self._row(-math.inf if event.priority is None else event.priority),
                {name: self._row(formula) for name, formula in event.assignments if name not in held},
                is_remembered(event.trigger, equations),
            )
            for event in equations.events
        ]
        self.switches, self.frozen = (
            np.array(list(rows), dtype=np.intp) for rows in (self._frozen, self._frozen.values())
        )
        self.reads_time = any(reads >> self.clock for reads in self.table.reads[self.clock + 1 :])

    def watched(self, cells: Floats) -> tuple[Rows, Rows]:
        """The switches and the landmarks that count, on the branches that these cells have taken."""
        table, live = self.table, {frozen: row for row, frozen in self._frozen.items()}
        used: set[int] = set()
        waiting = [*self.rates.tolist(), *(event.trigger for event in self.events)]
        while waiting:
            row = waiting.pop()
            row = live.get(row, row)
            if row in used or row not in table.formulas:
                continue
            used.add(row)
            operator, arguments = table.formulas[row]
            if operator == "if" and not table.reads[arguments[0]]:
                arguments = (arguments[0], arguments[1 if cells[arguments[0]] else 2])
            elif operator == "*":
                zeros = tuple(factor for factor in arguments if not (table.reads[factor] or cells[factor]))
                arguments = zeros[:1] or arguments
            waiting.extend(arguments)
        landmarks = [landmark for row, landmark in self._landmarks.items() if row in used]
        return np.array(sorted(used & self._frozen.keys()), dtype=np.intp), np.array(landmarks, dtype=np.intp)

    def pattern(self) -> Any:
        """Which rates depend on which states."""
        length = self.clock // 8 + 1
        packed = b"".join(self.table.reads[row].to_bytes(length, "little") for row in self.rates)
        bits = np.unpackbits(np.frombuffer(packed, np.uint8).reshape(-1, length), axis=1, bitorder="little")
        return bits[:, : self.clock]

    def _row(self, formula: Formula) -> int:
        def leaf(value: float | str) -> int:
            return self.rows[value] if isinstance(value, str) else self.table.number(value)

        return int(fold(formula, leaf, self._operation))

    def _operation(self, operator: str, *rows: int) -> int:
        table = self.table
        if operator == "time":
            return self.clock
        if operator == "piecewise":
            result = rows[-1]
            for value, condition in zip(rows[-3::-2], rows[-2::-2], strict=True):
                result = table.apply("if", condition, value, result)
            return result
        if operator == "abs":
            return self._operation("max", rows[0], table.apply("neg", rows[0]))
        if operator in ("min", "max"):
            result, wins = rows[0], "<" if operator == "min" else ">"
            for row in rows[1:]:
                result = table.apply("if", self._operation(wins, row, result), row, result)
            return result
        row = table.apply(operator, *rows)
        # A smooth pulse can come and go within a step. One of these changes at its peak.
        if operator in ("+", "-", "ln") and table.reads[row] == 1 << self.clock:
            self._landmarks[row] = table.apply("sign", row)
        elif operator == "tanh" or (operator == "^" and rows[0] in self._differences):
            self._landmarks[row] = table.apply("sign", rows[0])
        elif operator == "^" and table.reads[rows[0]]:
            steep = table.apply(">=", table.apply("abs", rows[1]), table.number(_STEEP))
            side = table.apply("sign", table.apply("-", rows[0], table.number(1.0)))
            self._landmarks[row] = table.apply("*", steep, side)
        elif operator in ("sin", "cos", "tan"):
            self._landmarks[row] = table.apply("floor", table.apply("/", rows[0], table.number(math.pi / 2)))
        elif operator in ("==", "!="):
            self._landmarks[row] = table.apply("sign", table.apply("-", *rows))
        if operator in ("+", "-") or (operator in ("*", "/") and self._differences.intersection(rows)):
            self._differences.add(row)
        if operator in (*COMPARISONS, "floor", "ceil"):
            if row not in self._frozen:
                self._frozen[row] = table.spare()
            return self._frozen[row]
        return row


class _Course:
    """One run, which stands at `time` with `state`."""

    def __init__(self, system: _System, values: Mapping[str, Any], signals: Mapping[str, Any], nudge: float):
        self.system, self.time, self._evaluations = system, 0.0, 0
        self._signals = {system.given[symbol]: signal for symbol, signal in signals.items()}
        self._cells = system.table.blank(1)
        self._cells[list(system.given.values()), 0] = [values[name] for name in system.given]
        sizes = [values[system.sizes[name]] if name in system.sizes else 1.0 for name in system.states]
        self.state = np.array([values[name] for name in system.states], dtype=float) * sizes
        self._factors = 1 + nudge * np.random.default_rng(0).uniform(-1, 1, len(self.state))
        self.peaks = np.abs(self.state)
        self.scales = np.where(self.peaks > 0, self.peaks, sizes)
        self.triggers = [event.declared.initially_true for event in system.events]

    def read(self, names: Collection[str]) -> Floats:
        """The present values of some symbols."""
        return self._evaluate(self.time, self.state)[[self.system.rows[name] for name in names]]

    def advance(self, until: float) -> None:
        """Integrate to a time, through every switch on the way."""
        goal = until
        while self.time < until:
            landmark = self._integrate(goal, seek_landmarks=goal == until)
            goal = landmark or (goal if self.time < goal else until)
            self.fire()

    def _integrate(self, goal: float, seek_landmarks: bool) -> float | None:
        """Go as far as the goal or the first switch. A step that passes a landmark is not taken, because it
        may have missed a pulse: the time of that landmark is returned, to be the next goal."""
        before = self._evaluate(self.time, self.state).copy()
        switches, landmarks = self.system.watched(before)
        solver = self._solver(goal)
        while solver is not None and solver.status == "running":
            if solver.step() is not None or not np.isfinite(solver.y).all():
                raise _GaveUpError
            stop, landmark = solver.t, None
            if seek_landmarks and (landmark := self._first_change(solver, stop, landmarks, before)):
                if self.time + 1e-12 * landmark < landmark < goal:
                    return landmark
                stop = landmark
            switch = self._first_change(solver, stop, switches, before)
            self.time = switch or stop
            self.state = solver.y.copy() if self.time == solver.t else solver.dense_output()(self.time)
            self.peaks = np.maximum(self.peaks, np.abs(self.state))
            if switch or landmark:
                return None
        self.time = goal
        return None

    def _first_change(self, solver: Any, stop: float, rows: Rows, before: Floats) -> float | None:
        """The first time of the last step, up to `stop`, at which these rows are not as they were."""
        if not len(rows):
            return None
        between = solver.dense_output()

        def differs(time: float) -> bool:
            return not np.array_equal(self._evaluate(time, between(time))[rows], before[rows], equal_nan=True)

        if not differs(stop):
            return None
        low, high = self.time, stop
        while low < (middle := (low + high) / 2) < high and high > 1e-20 * stop:
            low, high = (low, middle) if differs(middle) else (middle, high)
        return high

    def fire(self) -> None:
        """Carry out the events whose triggers have turned true, and those that they set off."""
        system = self.system
        waiting: list[tuple[_Event, Floats]] = []
        while True:
            cells = self._switch().copy()
            waiting = [pair for pair in waiting if pair[0].declared.persistent or cells[pair[0].trigger]]
            for at, event in enumerate(system.events):
                if cells[event.trigger] and not self.triggers[at]:
                    waiting.append((event, cells))
                self.triggers[at] = bool(cells[event.trigger])
            if not waiting:
                return
            event, at_trigger = waiting.pop(int(np.argmax([cells[event.priority] for event, _ in waiting])))
            values = at_trigger if event.declared.values_from_trigger else cells
            self.state = self.state.copy()
            for name, row in event.assignments.items():
                size = cells[system.rows[system.sizes[name]]] if name in system.sizes else 1.0
                self.state[system.states.index(name)] = values[row] * size

    def _solver(self, until: float) -> Any:
        """A solver from here, or None if the way is lost in the rounding of time."""
        from scipy.integrate import BDF, LSODA

        if until - self.time <= 1e-14 * until:
            return None
        last = math.nextafter(until, 0)

        def rates(time: float, state: Floats) -> Floats:
            # At its jump a signal already has the new value.
            return np.asarray((self._evaluate(min(time, last), state)[self.system.rates].T * self._factors).T)

        first = max(1e-10 * (until - self.time), 1e-14 * until) if self.time else None
        # A state that is about to leap needs no tolerance below its own rounding.
        leaps = 1e-6 * (until - self.time) * np.abs(rates(self.time + 1e-3 * (until - self.time), self.state))
        options = {"rtol": _RTOL, "atol": _ATOL * np.fmax(self.scales, leaps), "first_step": first}
        if len(self.state) > _MOST_DENSE_STATES:
            options |= {"jac_sparsity": self.system.pattern(), "vectorized": True}
            return BDF(rates, self.time, self.state, until, **options)
        return LSODA(rates, self.time, self.state, until, **options)

    def _switch(self) -> Floats:
        """Hold each switch at its present value, and give all the cells. One may depend on another."""
        system = self.system
        while True:
            cells = self._evaluate(self.time, self.state)
            if np.array_equal(cells[system.switches], cells[system.frozen], equal_nan=True):
                return cells
            cells[system.frozen] = cells[system.switches]

    def _evaluate(self, time: float, state: Floats) -> Floats:
        """All the cells for a state, or for each of its columns."""
        self._evaluations += 1
        if self._evaluations > _MOST_EVALUATIONS:
            raise _GaveUpError
        cells = self._cells[:, 0] if state.ndim == 1 else self._cells.repeat(state.shape[1], axis=1)
        cells[: len(state)], cells[len(state)] = state, time
        for row, signal in self._signals.items():
            cells[row] = signal(time)
        self.system.table.fill(cells)
        return cells


class KineticReference(Engine):
    """Integrates with SciPy. A run that takes too many steps fails.

    Each rate of change is altered by a random share of up to `nudge`, to show which results hang on rounding.
    """

    name: ClassVar[str] = "SciPy"
    releases_gil: ClassVar[bool] = False

    def __init__(self, job: Job, nudge: float = 0.0) -> None:
        super().__init__(job)
        assert isinstance(job.model, KineticModel)
        if unsupported := job.model.equations.unsupported:
            raise UnsupportedError(f"The SciPy solver does not handle {listed(unsupported)}.")
        if any(event.delay is not None for event in job.model.equations.events):
            raise UnsupportedError("The SciPy solver does not handle delayed events.")
        self._model, self._nudge = job.model, nudge
        self._systems: dict[frozenset[str], _System] = {}

    def run(self, samples: Floats) -> Batch:
        job, count = self.job, samples.shape[1]
        values = np.full((job.offsets[-1], count), np.nan)
        status = np.zeros((len(job.runs), count), dtype=np.int8)
        for sample in range(count):
            settings = dict(zip(job.varied, samples[:, sample].tolist(), strict=True))
            ends: dict[int | None, _Course] = {}
            for at, run in enumerate(job.runs):
                if run.after is not None and status[run.after, sample]:
                    status[at, sample] = status[run.after, sample]
                    continue
                try:
                    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
                        ends[at], found = self._solved(run, settings, ends.get(run.after))
                except _GaveUpError:
                    status[at, sample] = Status.FAILED
                    continue
                if len(found) < len(run.times):
                    status[at, sample] = Status.UNSETTLED
                elif run.undefined(found).any():
                    status[at, sample] = Status.FAILED
                else:
                    job.values_of(at, values)[:, :, sample] = found
        return Batch(values, status)

    def _solved(self, run: Run, sample: dict[str, float], earlier: _Course | None) -> tuple[_Course, Floats]:
        course = self._started(run, sample, earlier)
        found = _follow(course, run)
        faint = (course.peaks > 0) & (course.peaks < _FAINT * course.scales)
        # A large model always has some faint states, and is worth repeating only if all of it is faint.
        is_small = len(faint) <= _MOST_DENSE_STATES
        if faint.any() and (is_small or course.peaks.max() < _FAINT * course.scales.max()):
            scales = np.where(faint, np.maximum(course.peaks, 1e-12 * course.scales), course.scales)
            course = self._started(run, sample, earlier)
            course.scales = scales
            found = _follow(course, run)
        return course, found

    def _started(self, run: Run, sample: dict[str, float], earlier: _Course | None) -> _Course:
        model, signals = self._model, run.condition.signals
        settings = (
            sample | run.condition.constants | {name: float(signal(0.0)) for name, signal in signals.items()}
        )
        values: dict[str, Any] = initial_values(model, settings)
        driven = {model.target(name).symbol: signal for name, signal in signals.items()}
        targets = [model.target(name) for name, x in [*model.changes, *settings.items()] if not math.isnan(x)]
        held = frozenset(driven).union(target.symbol for target in targets if target.holds)
        if earlier is not None:
            carried = [name for name in carried_variables(model, run.condition) if name not in held]
            values |= zip(carried, earlier.read(carried), strict=True)
        if held not in self._systems:
            self._systems[held] = _System(model, held)
        course = _Course(self._systems[held], values, driven, self._nudge)
        for at, event in enumerate(course.system.events):
            if earlier is not None and event.remembered:
                course.triggers[at] = earlier.triggers[at]
        course.fire()
        return course


def _follow(course: _Course, run: Run) -> Floats:
    """The readouts at each time. The steady state is left out if there is none."""
    signals, steady = run.condition.signals.values(), run.times[-1] == STEADY
    times = set(run.times) - {STEADY}
    last = max([0.0, *times, *(signal.constant_from for signal in signals if steady)])
    found = []
    for stop in sorted(times.union([last], *(signal.stops(last) for signal in signals))):
        course.advance(stop)
        if stop in times:
            found.append(course.read(run.readouts))
    states = []
    for stop in check_times(last, course.system.reads_time).tolist() if steady else ():
        course.advance(stop)
        states.append(course.state)
        if (
            len(states) > RECORDED_ONLY
            and has_settled(states[-1], states[-2], states[-3], course.peaks).all()
        ):
            found.append(course.read(run.readouts))
            break
    return np.array(found).reshape(len(found), len(run.readouts))
