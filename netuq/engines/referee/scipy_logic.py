"""A logic network's equations as the manual states them, solved with NumPy and SciPy."""

from __future__ import annotations

import math
import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from netuq.engines.job import (
    SETTLE_WITHIN_TAUS,
    SETTLED_BELOW,
    STEADY,
    Batch,
    Engine,
    Job,
    Status,
    UnsupportedError,
)
from netuq.engines.referee.formula_table import Floats, Table
from netuq.model.logic.expression import Connective, fold, signed_species
from netuq.model.logic.network import LogicNetwork
from netuq.model.logic.parts import Reaction
from netuq.model.parameters import DRUG_KINDS, REACTION_KINDS, SPECIES_KINDS_AND_CLAMP, Kind, kind_of
from netuq.model.signals import Dosing, Signal, pieces

Statuses = NDArray[np.int8]
_ROUNDS = 400
_MOST_STEPS, _MOST_PIECES = 20_000, 300
# The kind and position of a parameter, and the signal that it follows in each run.
Drives = Mapping[tuple[str, int], Sequence[Signal]]


class _Equations:
    """Several runs of one wiring, as columns. `numbers` has each kind of parameter, by owner and run."""

    def __init__(self, network: LogicNetwork, numbers: Mapping[str, Floats]) -> None:
        self._network, self._table = network, Table(0)
        table = self._table
        self._levels = {species: table.spare() for species in network.species_ids}
        self._rows = rows = {kind: [table.spare() for _ in network.reactions] for kind in REACTION_KINDS}
        dosed = np.flatnonzero(np.any([numbers[kind] for kind in DRUG_KINDS], axis=(0, 2)))
        self._doses = {network.species_ids[at]: [table.spare() for _ in DRUG_KINDS] for at in dosed}
        rates = list(map(self._rate, network.reactions, rows[Kind.W], rows[Kind.N], rows[Kind.EC50]))
        self._drives = np.array(
            [self._combined("or", [rates[at] for at in network.producers[id_]]) for id_ in self._levels]
        )
        self._cells = table.blank(numbers[Kind.Y0].shape[1])
        for kind in REACTION_KINDS:
            self._cells[rows[kind]] = numbers[kind]
        for at, doses in zip(dosed, self._doses.values(), strict=True):
            self._cells[doses] = [numbers[kind][at] for kind in DRUG_KINDS]
        self._clamped = clamped = ~np.isnan(numbers[Kind.CLAMP])
        self._ymax, self._clamps = (
            np.where(clamped, 0, numbers[Kind.YMAX]),
            np.nan_to_num(numbers[Kind.CLAMP]),
        )
        self.start = np.where(clamped, numbers[Kind.CLAMP], numbers[Kind.Y0])
        self.speeds = np.where(clamped, 0, 1 / numbers[Kind.TAU])
        self.slowest = np.where(clamped, 0, numbers[Kind.TAU]).max(axis=0)

    def gaps(self, levels: Floats) -> Floats:
        """How far each species is from the level toward which it moves."""
        self._cells[: len(levels)] = levels
        return np.asarray(self._ymax * self._table.fill(self._cells)[self._drives] + self._clamps - levels)

    def driven(self, drives: Drives, time: float, levels: Floats) -> Floats:
        """Give parameters the values of their signals at a time. Returns the levels under their clamps."""
        levels = levels.copy()
        for (kind, index), signals in drives.items():
            known = {signal: float(signal(time)) for signal in set(signals)}
            values = [known[signal] for signal in signals]
            if kind == Kind.CLAMP:
                levels[index] = self._clamps[index] = values
            elif kind == Kind.YMAX:
                self._ymax[index] = np.where(self._clamped[index], 0, values)
            elif kind in REACTION_KINDS:
                self._cells[self._rows[Kind(kind)][index]] = values
            else:
                self._cells[self._doses[self._network.species_ids[index]][DRUG_KINDS.index(kind)]] = values
        return levels

    def _not(self, row: int) -> int:
        return self._table.apply("-", self._table.number(1.0), row)

    def _combined(self, kind: Connective, rows: list[int]) -> int:
        if kind == "and" or len(rows) == 1:
            return self._table.apply("*", *rows)
        return self._not(self._table.apply("*", *map(self._not, rows)))

    def _rate(self, reaction: Reaction, weight: int, n: int, ec50: int) -> int:
        apply, number = self._table.apply, self._table.number
        normalised = self._network.dialect == "mean-normalised"
        doses = self._doses.get(reaction.product)
        mentions = signed_species(reaction.left_side)

        def competed(row: int, sign: int) -> int:
            if doses is None:
                return row
            up, down = doses[:2] if sign > 0 else doses[1::-1]
            return apply("min", apply("max", apply("-", apply("+", row, up), down), number(0.0)), number(1.0))

        def bound(term: int) -> int:
            if doses is None:
                return term
            agonist, antagonist = doses[2:]
            return apply(
                "*", apply("+", apply("*", term, self._not(agonist)), agonist), self._not(antagonist)
            )

        if reaction.is_input:
            return bound(competed(weight, 1))

        def activation(species: str) -> int:
            row = apply("hill", competed(self._levels[species], next(mentions)[1]), n, ec50)
            return apply("*", weight, row) if normalised else row

        terms = [
            bound(fold(reactant, activation, self._not, self._combined)) for reactant in reaction.reactants
        ]
        if not normalised:
            return apply("*", weight, *terms)
        if len(terms) == 1:
            return terms[0]
        mean = apply("/", apply("+", *terms), number(len(terms)))
        product = apply("*", terms[0], *(apply("/", term, mean) for term in terms[1:]))
        rate = apply("max", product, apply("min", *terms))
        return apply("if", apply("and", weight, mean), rate, number(0.0))


class LogicReference(Engine):
    """Integrates with SciPy's LSODA. A run that takes too many steps fails.

    Each ymax is changed by a random share of up to `nudge`, to show which results hang on rounding.
    """

    name: ClassVar[str] = "SciPy"
    releases_gil: ClassVar[bool] = False
    _tolerance: ClassVar[float] = 1e-10

    def __init__(self, job: Job, nudge: float = 0.0) -> None:
        super().__init__(job)
        assert isinstance(job.model, LogicNetwork)
        for run in (run for run in job.runs if run.condition.signals):
            kinds = set(map(kind_of, (*job.varied, *run.condition.constants)))
            if Kind.SWITCH in kinds or {Dosing.KIND, Kind.TAU} & set(map(kind_of, run.condition.signals)):
                raise UnsupportedError(
                    "The SciPy solver runs no doses, and no signal with switches or for tau."
                )
        self._own = {name for run in job.runs for name in run.condition.signal_parameters}
        self._network, self._nudge = job.model, nudge

    def run(self, samples: Floats) -> Batch:
        job, network, count = self.job, self._network, samples.shape[1]
        values = np.full((job.offsets[-1], count), np.nan)
        status = np.zeros((len(job.runs), count), dtype=np.int8)
        ends = np.zeros((len(job.runs), count, len(network.species)))
        given = self._numbers(samples)
        depths: list[int] = []
        alike = defaultdict(list)
        for at, run in enumerate(job.runs):
            depths.append(0 if run.after is None else depths[run.after] + 1)
            for sample in range(count):
                settings = self._settings(at, samples[:, sample]).items()
                # A run with switched gates has a wiring of its own.
                switched = any(value for name, value in settings if kind_of(name) == Kind.SWITCH)
                alone = (at, sample) if switched else ()
                signals = self._signals(at, samples[:, sample])
                stops = tuple((key, signal.stops(run.times[-1])) for key, signal in signals.items())
                alike[depths[at], run.times, alone, stops].append((at, sample))
        for (_, times, alone, _), cases in sorted(alike.items()):
            runs, columns = np.array(cases).T
            wiring, numbers = network, {kind: array[:, runs, columns] for kind, array in given.items()}
            if alone:
                settings = self._settings(alone[0], samples[:, alone[1]]).items()
                wiring = network.set({name: value for name, value in settings if not math.isnan(value)})
                numbers |= {kind: _own_values(wiring, kind)[:, None] for kind in REACTION_KINDS}
            for column, (at, sample) in enumerate(cases):
                if (after := job.runs[at].after) is not None:
                    assigned = [network.parameter(name) for name, _ in job.runs[at].condition]
                    carried = np.ones(len(network.species), dtype=bool)
                    carried[[parameter.index for parameter in assigned if parameter.kind == Kind.Y0]] = False
                    numbers[Kind.Y0][carried, column] = ends[after, sample, carried]
            each = [self._signals(at, samples[:, sample]) for at, sample in cases]
            drives = {key: [signals[key] for signals in each] for key in each[0]}
            for kind, index in drives:
                # Any value will do that makes room for a clamp or a drug.
                numbers[kind][index] = 1.0
            with np.errstate(all="ignore"):
                equations = _Equations(wiring, numbers)
                levels, outcomes = (
                    self._follow(equations, drives, times) if drives else self._solve(equations, times)
                )
            for column, (at, sample) in enumerate(cases):
                run = job.runs[at]
                earlier = Status.OK if run.after is None else status[run.after, sample]
                status[at, sample] = earlier or outcomes[column]
                if status[at, sample] == Status.OK:
                    ends[at, sample] = levels[-1, :, column]
                    readouts = list(map(network.species_index, run.readouts))
                    job.values_of(at, values)[:, :, sample] = levels[:, readouts, column]
        return Batch(values, status)

    def _numbers(self, samples: Floats) -> dict[str, Floats]:
        """Each kind of parameter but the switches, by owner, run and sample."""
        job, network = self.job, self._network
        numbers: dict[str, Floats] = {
            kind: np.tile(_own_values(network, kind)[:, None, None], (1, len(job.runs), samples.shape[1]))
            for kind in (*REACTION_KINDS, *SPECIES_KINDS_AND_CLAMP, *DRUG_KINDS)
        }
        settings: list[tuple[str, int | slice, Floats | float]] = [
            (name, slice(None), row)
            for name, row in zip(job.varied, samples, strict=True)
            if name not in self._own
        ]
        for at, run in enumerate(job.runs):
            settings += [(name, at, value) for name, value in run.condition.constants.items()]
        for name, runs, value in settings:
            if (parameter := network.parameter(name)).kind != Kind.SWITCH:
                numbers[parameter.kind][parameter.index, runs] = value
        if self._nudge:
            shares = np.random.default_rng(0).uniform(-1, 1, (len(network.species), 1, 1))
            numbers[Kind.YMAX] *= 1 + self._nudge * shares
        return numbers

    def _settings(self, run: int, sample: Floats) -> dict[str, float]:
        varied = zip(self.job.varied, sample.tolist(), strict=True)
        settings = {name: value for name, value in varied if name not in self._own}
        return settings | self.job.runs[run].condition.constants

    def _signals(self, run: int, sample: Floats) -> dict[tuple[str, int], Signal]:
        found = {}
        for name, signal in self.job.runs[run].condition.signals.items():
            parameter = self._network.parameter(name)
            found[parameter.kind, parameter.index] = signal.given(
                dict(zip(self.job.varied, sample.tolist(), strict=True))
            )
        return found

    def _follow(
        self, equations: _Equations, drives: Drives, times: Sequence[float]
    ) -> tuple[Floats, Statuses]:
        """As `_solve`, under signals. The solver starts afresh at each of their stops."""
        from scipy.integrate import odeint

        state, speeds, wanted = equations.start, equations.speeds.ravel(), np.array(times)
        signals = [signal for some in drives.values() for signal in some]
        until = max(
            time
            for time in (0.0, *times, *(s.constant_from for s in signals if STEADY in times))
            if time < STEADY
        )
        levels = np.full((len(times), *state.shape), np.nan)
        status = np.zeros(state.shape[1], dtype=np.int8)

        def rates(elapsed: float, flat: Floats, start: float, stop: float) -> Floats:
            time = min(start + elapsed, math.nextafter(stop, start))
            return np.asarray(
                speeds * equations.gaps(equations.driven(drives, time, flat.reshape(state.shape))).ravel()
            )

        spans = [(start, stop) for start, stop, _ in pieces(signals, until) if stop > start]
        if len(spans) > _MOST_PIECES:
            raise UnsupportedError("The signals have too many stops for the SciPy solver.")
        for start, stop in spans:
            inside = np.flatnonzero((start <= wanted) & (wanted < stop))
            elapsed = np.array([start, *wanted[inside], stop]) - start
            with warnings.catch_warnings(action="ignore"):
                path, report = odeint(
                    rates,
                    state.ravel(),
                    elapsed,
                    (start, stop),
                    lambda *_: -speeds[None],
                    ml=0,
                    mu=0,
                    rtol=self._tolerance,
                    atol=self._tolerance / 100,
                    tcrit=elapsed[-1:],
                    mxstep=_MOST_STEPS,
                    full_output=True,
                    tfirst=True,
                )
            if "successful" not in report["message"] or not np.isfinite(path).all():
                return levels, np.full_like(status, Status.FAILED)
            for at, flat in zip(inside.tolist(), path[1:-1], strict=True):
                levels[at] = equations.driven(drives, times[at], flat.reshape(state.shape))
            state = path[-1].reshape(state.shape)
        equations.start = levels[wanted == until] = equations.driven(drives, until, state)
        if times[-1] == STEADY:
            levels[-1:], status = self._solve(equations, (STEADY,))
        return levels, status

    def _solve(self, equations: _Equations, times: Sequence[float]) -> tuple[Floats, Statuses]:
        """The levels by time, species and run, and each run's status."""
        from scipy.integrate import LSODA

        shape, speeds = equations.start.shape, equations.speeds.ravel()
        levels = np.full((len(times), *shape), np.nan)
        solver = LSODA(
            lambda _, flat: speeds * equations.gaps(flat.reshape(shape)).ravel(),
            0.0,
            equations.start.ravel(),
            math.inf,
            first_step=1e-6 / speeds.max(initial=1e-6),
            max_step=max(10 * equations.slowest.max(), *(time / 10 for time in times if time < STEADY), 1e-9),
            rtol=self._tolerance,
            atol=self._tolerance / 100,
            # A species' own decay is what makes these equations stiff, and is enough of a Jacobian.
            jac=lambda *_: -speeds[None],
            lband=0,
            uband=0,
        )
        status = np.full(shape[1], Status.FAILED, dtype=np.int8)
        done = 0
        for step in range(_MOST_STEPS):
            while done < len(times) and times[done] <= solver.t:
                levels[done] = (solver.dense_output()(times[done]) if step else solver.y).reshape(shape)
                done += 1
            if done == len(times):
                status[:] = Status.OK
            elif times[done] == STEADY and step % 8 == 0:
                now, undecided = solver.y.reshape(shape), status == Status.FAILED
                settled = undecided & (np.abs(equations.gaps(now)).max(axis=0) < SETTLED_BELOW)
                status[undecided & (solver.t > SETTLE_WITHIN_TAUS * equations.slowest)] = Status.UNSETTLED
                status[settled], levels[done][:, settled] = Status.OK, now[:, settled]
            if (status != Status.FAILED).all():
                break
            with warnings.catch_warnings(action="ignore"):
                if solver.step() is not None:
                    break
        return levels, status


class Relaxation(LogicReference):
    """Finds steady states in milliseconds, by moving each species part of the way to its target.

    Where it comes to rest, the equations do. It follows their path only roughly, so it can confirm the
    result of an engine, and cannot refute it. A time course is integrated, at a loose tolerance.
    """

    name: ClassVar[str] = "NumPy"
    _tolerance: ClassVar[float] = 1e-6

    def _solve(self, equations: _Equations, times: Sequence[float]) -> tuple[Floats, Statuses]:
        if times != (STEADY,):
            return super()._solve(equations, times)
        levels = equations.start.copy()
        span = 0.25 / equations.speeds.max(initial=1e-300)
        for _ in range(_ROUNDS):
            gaps = equations.gaps(levels)
            settled = np.abs(gaps).max(axis=0) < SETTLED_BELOW
            if settled.all():
                break
            levels += np.minimum(span * equations.speeds, 0.6) * gaps
            span *= 1.1
        return levels[None], np.where(settled, Status.OK, Status.UNSETTLED).astype(np.int8)


def _own_values(network: LogicNetwork, kind: str) -> Floats:
    owners = network.reactions if kind in REACTION_KINDS else network.species
    return np.array([network.value_at(kind, index) for index in range(len(owners))])
