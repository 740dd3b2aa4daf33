"""The flow of a kinetic model, among the states that have its own conserved totals."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from netuq.engines.choice import choose_engine
from netuq.engines.job import STEADY, Engine, Job, Run
from netuq.engines.referee.cross_check import rescue
from netuq.errors import InputError, SimulationError, listed
from netuq.model.conditions import Condition
from netuq.model.kinetic.model import KineticModel
from netuq.model.maths import TIME, evaluate, parts
from netuq.sampling.distributions import Distribution
from netuq.simulation.attractors.flows import Floats, Flow

# Levels are compared as ratios, down to this share of a variable's range.
_FLOOR = 1e-3
_TRACE = 1e-15
_ROUNDS, _NEWTON_STEPS = 44, 200
# So many runs always repay compiling.
_MANY_RUNS = 10**6


def state_variables(model: KineticModel) -> tuple[str, ...]:
    """What reactions, rate rules or events change. Refuses a model whose state does not decide its future."""
    equations = model.equations
    if equations.unsupported:
        raise InputError(f"Attractors cannot be found in a model with {listed(equations.unsupported)}.")
    clamped = {model.target(name).symbol for name, _ in model.changes if model.target(name).holds}
    rules = equations.definitions() | dict(equations.rate_rules)
    formulas = [formula for symbol, formula in rules.items() if symbol not in clamped]
    for event in equations.events:
        formulas += [event.trigger, *dict(event.assignments).values()]
        if event.delay is not None or not event.initially_true:
            raise InputError(
                f"The event {event.id} has a delay or can fire at time 0, so a run cannot be taken up again "
                "from its state, as the search for attractors does. Use simulate."
            )
    if any(part == TIME for formula in formulas for part in parts(formula)):
        raise InputError(
            f"{model.name} reads the time, and attractors need equations that stay the same. "
            "Hold the input that changes with time, as in condition='clamp(S)=1'."
        )
    changing = {*equations.amount_rates(), *dict(equations.rate_rules), *model.changed_by_events}
    return tuple(symbol for symbol in model.variables if symbol in changing - clamped)


class KineticFlow(Flow):
    """`names` has the state variables, and then the other species, which are only read."""

    def __init__(
        self, model: KineticModel, ranges: Mapping[str, Distribution], varied: Sequence[str] = ()
    ) -> None:
        self._model, self._varied, states = model, tuple(varied), state_variables(model)
        self._count, self.names = len(states), tuple(dict.fromkeys([*states, *model.default_readouts]))
        # Each round starts anew, and must not compute these again from the state that it starts in.
        computed = [name for name, _ in model.equations.initial_assignments if name not in states]
        self._held = tuple(name for name in computed if name in model.ids)
        self._ranged = np.array([name in ranges for name in states])
        reach = {name: np.abs(spread.quantile([0.01, 0.99])).max() for name, spread in ranges.items()}
        typical = float(np.median(list(reach.values()))) or 1.0
        self._scales = np.array(
            [reach.get(name) or abs(model.initial_values[name]) or typical for name in states]
        )
        self._signed = np.array(
            [
                model.initial_values[name] < 0 or (name in ranges and ranges[name].support[0] < 0)
                for name in states
            ]
        )
        self._engines: dict[tuple[tuple[float, ...], tuple[str, ...]], Engine] = {}
        self._take(np.array([model.parameter(name).value for name in varied]))

    def _take(self, values: Floats) -> None:
        model, given = self._model, dict(zip(self._varied, values.tolist(), strict=True))
        known = model.set(given).initial_values
        self.initial = np.array([known[name] for name in self.names])
        if not np.isfinite(self.initial[: self._count]).all():
            raise SimulationError(f"Some variables of {model.name} have no initial value.")
        self._fed = [model.parameter(name).name for name in self.names[: self._count]]
        constants = {model.parameter(name).name: known[name] for name in self._held} | given
        self._constants = {name: value for name, value in constants.items() if name not in self._fed}
        self._laws = _conservation_laws(model, self.names[: self._count], known)
        self.engine = self._engine((STEADY,)).name

    def measured(self, states: Floats) -> Floats:
        return np.asarray(np.arcsinh(states[..., : self._count] / (_FLOOR * self._scales)))

    def normalised(self, course: Floats) -> Floats:
        levels = course[:, : self._count]
        return np.asarray(levels / (np.abs(levels).max(axis=0) + _FLOOR * self._scales))

    def admissible(self, states: Floats) -> Floats:
        laws, own = self._laws, self.initial[: self._count]
        bound = np.abs(laws).max(axis=0, initial=0) > 1e-9
        if not bound.any():
            return states
        laws, totals, scales = laws[:, bound], laws @ own, self._scales[bound]
        # First the species without a range make up the totals, as far as they can.
        weights = scales * np.where(self._ranged[bound], 1.0, 1e3)
        levels = states[:, : self._count][:, bound]
        levels = levels + (totals - levels @ laws.T) @ np.linalg.pinv(laws * weights).T * weights
        if not self._signed[bound].any():
            levels = _rescaled(np.maximum(levels, _FLOOR * scales), laws, totals)
        states = states.copy()
        states[:, np.flatnonzero(bound)] = levels
        return states

    def pushed(self, states: Floats, size: float, rng: np.random.Generator) -> Floats:
        # Toward another admissible state, which keeps the totals and makes no level negative.
        goals, own = states.copy(), states[:, : self._count]
        sizes = np.hypot(own, _FLOOR * self._scales)
        goals[:, : self._count] = own * rng.random(own.shape) + sizes * rng.random(own.shape)
        steps = self.admissible(goals) - states
        reach = np.abs(steps[:, : self._count] / sizes).max(axis=1, keepdims=True)
        return np.asarray(states + size / np.maximum(reach, size) * steps)

    def spans(self, states: Floats) -> list[float]:
        """A kinetic model states no time scale, so the first span is one in which starts begin to move."""
        few, span = states[:16], 2.0**-20
        while span < 2.0**30:
            moved = np.abs(self.measured(self.carried(few, span)[0]) - self.measured(few)).max(axis=1)
            if not np.median(moved) < 0.1:
                break
            span *= 8
        return [span * 2.0**round_ for round_ in range(_ROUNDS)]

    def carried(self, states: Floats, span: float) -> tuple[Floats, NDArray[np.bool_]]:
        return self._run(states, (span,))[:, 0], np.zeros(len(states), dtype=bool)

    def courses(self, states: Floats, span: float, points: int) -> Floats:
        return self._run(states, tuple(np.linspace(0, span, points).tolist()))

    def settled(self, states: Floats) -> Floats:
        rests = self._run(states, (STEADY,))[:, 0]
        # What has died out is left at a trace of either sign.
        levels = rests[:, : self._count]
        levels[np.abs(levels) < _TRACE * self._scales] = 0
        return rests

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_engines": {}}

    def __copy__(self) -> KineticFlow:
        flow = object.__new__(KineticFlow)
        vars(flow).update(vars(self))
        return flow

    def _engine(self, times: tuple[float, ...]) -> Engine:
        varied = (*self._fed, *self._constants)
        if (engine := self._engines.get((times, varied))) is None:
            job = Job(self._model, (Run(Condition(), self.names, times),), varied)
            engine = choose_engine(job, samples=_MANY_RUNS)
            # A course of exactly one period is not asked for twice.
            if engine.releases_gil and np.log2(times[-1]).round() == np.log2(times[-1]):
                self._engines[times, varied] = engine
        return engine

    def _run(self, states: Floats, times: tuple[float, ...]) -> Floats:
        engine, constants = self._engine(times), np.tile(list(self._constants.values()), (len(states), 1))
        samples = np.ascontiguousarray(np.hstack([states[:, : self._count], constants]).T)
        batch = engine.run(samples)
        # Where most starts fail, the cause is the model, as when it grows without bound.
        if engine.name == "compiled" and np.count_nonzero(batch.status) <= len(states) // 20:
            rescue(engine.job, samples, batch)
        return engine.job.values_of(0, batch.values).transpose(2, 0, 1)


def _conservation_laws(model: KineticModel, states: Sequence[str], values: Mapping[str, float]) -> Floats:
    """A row for each sum of the states that no reaction changes."""
    from scipy.linalg import null_space

    equations = model.equations
    free = {*dict(equations.rate_rules), *model.changed_by_events}
    pools = {pool.id: pool for pool in equations.species}
    changes, sizes = np.zeros((len(equations.reactions), len(states))), np.ones(len(states))
    columns = {name: at for at, name in enumerate(states) if name not in free}
    for row, reaction in enumerate(equations.reactions):
        for name, coefficient in reaction.stoichiometry:
            if name in columns:
                pool = pools[name]
                changes[row, columns[name]] += evaluate(coefficient, values) * evaluate(
                    pool.conversion, values
                )
                sizes[columns[name]] = 1.0 if pool.is_amount else values[pool.compartment]
    alone = np.eye(len(states))[[name in free for name in states]]
    laws = null_space(np.vstack([changes, alone])).T
    laws = np.where(np.abs(laws) > 1e-12, laws, 0) * sizes
    return np.asarray(laws / np.abs(laws).max(axis=1, keepdims=True))


def _rescaled(levels: Floats, laws: Floats, totals: Floats) -> Floats:
    """Positive levels with these totals, each multiplied by a factor for each law, by Newton's method."""
    for _ in range(_NEWTON_STEPS):
        gaps = totals - levels @ laws.T
        if (np.abs(gaps) <= 1e-13 * np.abs(totals).max()).all():
            break
        slopes = np.einsum("li,si,mi->slm", laws, levels, laws)
        steps = (np.linalg.pinv(slopes, hermitian=True) @ gaps[:, :, None])[:, :, 0] @ laws
        levels = levels * np.exp(steps / np.maximum(np.abs(steps).max(axis=1, keepdims=True), 1))
    return levels
