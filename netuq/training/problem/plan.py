"""A problem as flat, plain data, from which the batched and the compiled likelihood are both built.

For one set of estimated parameters on their natural scale, `values`:

1. The engine runs `plan.job` with the sample `values[plan.sources]`.
2. The *pool* is the batch's values, then `values`, then `plan.constants`.
3. In each `Term`, symbol `s0` at point p is `pool[slots[0, p]]`, and so on. This gives each point a
   `prediction` and a `noise`.
4. A measurement adds `LOG_DENSITY[distribution]` of its `residual`, observed minus predicted, and its point's
   `noise`. `plan.log_jacobian` is added once. A likelihood that is NaN counts as minus infinity.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from netuq.engines.job import STEADY, Job, Run
from netuq.errors import InputError, Problems, listed, unknown
from netuq.model.maths import TIME, Apply, Formula, apply, fold, substitute, symbols
from netuq.model.measurements import Measurement, Observable
from netuq.model.readouts import is_feature, readout_name
from netuq.training.problem.definition import ProblemDefinition, Setting
from netuq.training.problem.densities import LOG_DENSITY, density_name
from netuq.training.problem.links import linked

__all__ = ["LOG_DENSITY", "Plan", "Term", "allowing_gaps", "make_plan"]

# A prediction of 0 has no logarithm, but it does lie below every limit.
_LEAST_PREDICTION = 1e-300
# It also does so under a noise in proportion to it, which is then 0, or just below by the solver's error.
_LEAST_NOISE = 1e-100


@dataclass(frozen=True, eq=False)
class Term:
    """The measurements that share their formulas. Replicates share a point, which is worked out once.

    `prediction` and `observed` are both transformed already. `slots` has a row per symbol and a column per
    point. `points`, `observed` and `positions` (among the measurements) have one entry per measurement.
    `distribution` is a key of `LOG_DENSITY`, so censored measurements have terms of their own.
    """

    prediction: Formula
    noise: Formula
    distribution: str
    slots: NDArray[np.int64]
    points: NDArray[np.int64]
    observed: NDArray[np.float64]
    positions: NDArray[np.int64]

    @property
    def symbols(self) -> tuple[str, ...]:
        """The only names in the formulas, one for each row of `slots`."""
        return tuple(f"s{row}" for row in range(len(self.slots)))


@dataclass(frozen=True, eq=False)
class Plan:
    """`sources` has, for each varied parameter of the job, the position of the estimated one behind it.

    `log_slopes` turns the log density of each transformed measurement into that of the measurement.
    """

    job: Job
    sources: NDArray[np.int64]
    constants: NDArray[np.float64]
    terms: tuple[Term, ...]
    log_slopes: NDArray[np.float64]

    @property
    def log_jacobian(self) -> float:
        """What the transformations add to the log-likelihood."""
        return float(self.log_slopes.sum())


def allowing_gaps(plan: Plan) -> Plan:
    """The plan for curves, where a readout that is undefined at some time leaves a gap and fails no run."""
    runs = tuple(replace(run, required=()) for run in plan.job.runs)
    return replace(plan, job=replace(plan.job, runs=runs))


class _Estimate(NamedTuple):
    position: int


# What a symbol stands for: a readout by its ID, an estimated parameter, or a constant.
_Source = str | _Estimate | float
_RunKey = tuple[str, str]


class _Point(NamedTuple):
    run: _RunKey
    time: float
    sources: tuple[_Source, ...]


class _Shape(NamedTuple):
    prediction: Formula
    noise: Formula
    distribution: str
    names: tuple[str, ...]


def make_plan(
    problem: ProblemDefinition,
    measurements: Iterable[Measurement],
    readings: Mapping[str, Observable] | None = None,
    settings: Mapping[str, Setting] | None = None,
) -> Plan:
    """The plan for these measurements, with the problem's own observables and conditions unless given."""
    readings, settings = readings or problem.readings, settings or problem.settings
    shapes: dict[tuple[str, bool, str], _Shape] = {}
    groups: dict[_Shape, list[tuple[int, _Point, float]]] = {}
    # Read now, so that a fault in a prior is not blamed on a measurement.
    estimated, slopes = len(problem.estimated), []
    places: dict[str, list[str]] = {}
    for position, row in enumerate(measurements):
        key = row.observable, row.sd is not None, row.censored
        if key not in shapes:
            shapes[key] = _shape(readings[row.observable], row)
        try:
            observed, slope = _transformed(row, readings[row.observable].transformation)
            slopes.append(slope)
            sources = tuple(
                _source(problem, settings[row.condition], row, name) for name in shapes[key].names
            )
            _check_noise(problem, shapes[key], sources)
            point = _Point((row.preequilibration, row.condition), row.time, sources)
            groups.setdefault(shapes[key]._replace(names=()), []).append((position, point, observed))
        except InputError as error:
            places.setdefault(str(error), []).append(row.place or f"Measurement {position + 1}")
    problems = Problems()
    problems.messages += (f"{listed(dict.fromkeys(rows), 1)}: {fault}" for fault, rows in places.items())
    problems.raise_if_any(most=10)
    keys, runs = _runs(problem, settings, [point for group in groups.values() for _, point, _ in group])
    links = [{n: str(to) for n, to in settings[name].links if problem.model_parameter(n)} for _, name in keys]
    own = {name: name for name in problem.names if problem.model_parameter(name)}
    in_signals = {name for run in runs for name in run.condition.signal_parameters}
    own |= {name: name for name in problem.names if name in in_signals}
    job, behind = linked(problem.model, runs, own, links, problem.names)
    varied = [problem.names.index(name) for name in behind]
    pool = _Pool(job, keys, estimated)
    terms = tuple(pool.term(shape, group) for shape, group in groups.items())
    return Plan(
        job, np.array(varied, dtype=np.int64), np.array(list(pool.constants)), terms, np.array(slopes)
    )


def _shape(observable: Observable, row: Measurement) -> _Shape:
    """An observable's formulas, with every name, and the time, replaced by s0, s1, ..."""
    noise = observable.noise if row.sd is None else "(sd)"
    if noise is None:
        raise InputError(
            f"{row.place or 'A measurement'} of {row.observable} has no noise. Give the table an sd column, "
            "or the problem noise=0.3, or noise='sigma' with a prior for sigma."
        )
    if row.censored == "<" and observable.transformation != "lin":
        observable = replace(observable, formula=apply("max", observable.formula, _LEAST_PREDICTION))
    if row.censored == "<" and isinstance(noise, Apply):
        noise = apply("max", apply("abs", noise), _LEAST_NOISE)
    both = fold(
        Apply("+", (observable.transformed, noise)),
        lambda leaf: leaf,
        lambda operator, *rest: "(time)" if operator == TIME.operator else Apply(operator, rest),
    )
    names = symbols(both)
    plain = {name: f"s{at}" for at, name in enumerate(names)}
    prediction, noise = (substitute(part, plain) for part in both.arguments)
    return _Shape(prediction, noise, density_name(observable.distribution, row.censored), names)


def _transformed(row: Measurement, transformation: str) -> tuple[float, float]:
    """The transformed value, and the log of the transformation's slope there. A limit has no slope."""
    if transformation == "lin":
        return row.value, 0.0
    if row.value <= 0:
        raise InputError(
            f"The value {row.value:g} of {row.observable} has no {transformation}. "
            "Use the transformation 'lin', or add an offset to the values and to the formula."
        )
    base = math.log(10) if transformation == "log10" else 1.0
    return math.log(row.value) / base, 0.0 if row.censored else -math.log(row.value * base)


def _source(problem: ProblemDefinition, setting: Setting, row: Measurement, name: str) -> _Source:
    meant = {"(time)": row.time, "(sd)": row.sd or 0.0, **dict(row.overrides)}.get(name, name)
    if not isinstance(meant, str):
        return float(meant)
    if problem.is_readout(meant):
        return problem.model.readout(meant)
    if is_feature(meant):
        return readout_name(problem.model, meant)
    meant = dict(setting.links).get(meant, meant)
    if not isinstance(meant, str):
        return float(meant)
    if meant in problem.names:
        return _Estimate(problem.names.index(meant))
    if not math.isnan(problem.parameters.get(meant, math.nan)):
        return float(problem.parameters[meant])
    if meant in problem.parameters or any(meant in dict(each.links) for each in problem.settings.values()):
        raise InputError(f"Its condition gives no value for {meant}. Add one to it, as in '; {meant}=1'.")
    if problem.is_readout(meant):
        if meant in getattr(problem.model, "variables", ()):
            raise InputError(f"{meant} changes with time. Use it in the formula, not in a condition.")
        return meant
    known = [*problem.names, *problem.parameters, *problem.model.species_ids]
    raise InputError(
        f"{unknown(f'name in the formulas of {row.observable}:', meant, known)} "
        "A parameter that the model lacks needs a prior or a value."
    )


def _check_noise(problem: ProblemDefinition, shape: _Shape, sources: tuple[_Source, ...]) -> None:
    noise = sources[int(shape.noise[1:])] if isinstance(shape.noise, str) else shape.noise
    if isinstance(noise, float) and not 0 < noise < math.inf:
        raise InputError(f"The noise must be above 0, not {noise:g}.")
    if isinstance(noise, _Estimate) and (estimate := problem.estimated[noise.position]).prior.support[0] < 0:
        name, prior = estimate.name, estimate.prior
        raise InputError(f"The noise {name} must be above 0, but its prior {prior} reaches below.")


def _runs(
    problem: ProblemDefinition, settings: Mapping[str, Setting], points: list[_Point]
) -> tuple[list[tuple[str | None, str]], list[Run]]:
    """A run for each pre-equilibration, whose key starts with None, and then for each measured condition."""
    grouped: dict[_RunKey, list[_Point]] = {}
    for point in points:
        grouped.setdefault(point.run, []).append(point)
    first = list(dict.fromkeys(before for before, _ in grouped if before))
    anything = (problem.model.species_ids or getattr(problem.model, "variables", ()))[:1]
    runs = [
        Run(problem.inputs(settings[name], measured=False), anything, (STEADY,), required=())
        for name in first
    ]
    for (before, name), members in grouped.items():
        measured = dict.fromkeys((p.time, s) for p in members for s in p.sources if isinstance(s, str))
        readouts = tuple(dict.fromkeys(readout for _, readout in measured)) or anything
        times = tuple(sorted({point.time for point in members}))
        condition = problem.inputs(settings[name])
        after = first.index(before) if before else None
        runs.append(Run(condition, readouts, times, after, required=tuple(measured)))
    return [*((None, name) for name in first), *grouped], runs


class _Pool:
    """Gives each source its slot."""

    def __init__(self, job: Job, keys: list[tuple[str | None, str]], estimated: int) -> None:
        self.job, self.estimated = job, estimated
        self.runs = {key: at for at, key in enumerate(keys)}
        self.times = [{time: at for at, time in enumerate(run.times)} for run in job.runs]
        self.constants: dict[float, int] = {}

    def slot(self, point: _Point, source: _Source) -> int:
        if isinstance(source, str):
            at = self.runs[point.run]
            readouts = self.job.runs[at].readouts
            return self.job.offsets[at] + self.times[at][point.time] * len(readouts) + readouts.index(source)
        if isinstance(source, _Estimate):
            return self.job.offsets[-1] + source.position
        return self.job.offsets[-1] + self.estimated + self.constants.setdefault(source, len(self.constants))

    def term(self, shape: _Shape, group: list[tuple[int, _Point, float]]) -> Term:
        positions, points, observed = zip(*group, strict=True)
        distinct = {point: at for at, point in enumerate(dict.fromkeys(points))}
        slots = np.array([[self.slot(p, source) for source in p.sources] for p in distinct], dtype=np.int64)
        return Term(
            shape.prediction,
            shape.noise,
            shape.distribution,
            np.ascontiguousarray(slots.T),
            np.array([distinct[point] for point in points], dtype=np.int64),
            np.array(observed, dtype=float),
            np.array(positions, dtype=np.int64),
        )
