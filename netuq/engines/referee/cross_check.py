"""The cross-check, which makes some runs of a compiled engine again by other means, and the fallback."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from netuq.engines.choice import LARGE_NETWORK
from netuq.engines.job import STEADY, Batch, Engine, Job, Status, UnsupportedError
from netuq.engines.referee.contrasts import contrasting_runs, contrasting_samples
from netuq.engines.ties.nudging import TieCheck
from netuq.errors import InputError, SimulationError, listed, warn
from netuq.model.kinetic.model import KineticModel
from netuq.model.logic.network import LogicNetwork

Floats = NDArray[np.float64]
# A run, and a sample.
Case = tuple[int, int]

_MANY_RUNS, _FEW_RUNS, _FEWEST_RUNS = 16, 4, 2
# The results of so many samples show where the extremes lie.
_PILOT_SAMPLES, _PILOT_RUNS = 32, 512
# libRoadRunner takes seconds to load a kinetic model of more species, and minutes at 500.
_LARGE_KINETIC = 150
_SMALL_KINETIC = 50
_AGREEMENT = 1e-5
# About the error that each compiled engine allows itself on its way.
_NUDGES = {"logic": 1e-6, "kinetic": 1e-8}


class Judge(NamedTuple):
    """Another way to make a job's runs. One that is not `exact` can confirm a result, but not refute it."""

    name: str
    engine: Callable[[Job], Engine]
    exact: bool = True


class Answer(NamedTuple):
    """How a run ended, and the numbers that are compared."""

    status: int
    values: Floats


@dataclass
class Claim:
    """What the compiled engine found, at a `place` that a message can name.

    Another answer agrees if it lies within `absolute` plus `relative` times the value. `dissent` holds the
    answers of exact judges that do not.
    """

    place: str
    answer: Answer
    absolute: Floats | float
    relative: float
    confirmed_by: str = ""
    dissent: dict[str, Answer] = field(default_factory=dict)

    def excess(self, first: Answer, second: Answer) -> float:
        """The largest gap between two answers, as a multiple of what is allowed."""
        if first.status != second.status:
            return math.inf
        if first.status != Status.OK:
            return 0.0
        # A value that nothing needs may be undefined.
        known = np.isfinite(first.values) & np.isfinite(second.values)
        with np.errstate(all="ignore"):
            ratios = np.abs(first.values - second.values) / (
                self.absolute + self.relative * abs(second.values)
            )
        return float(np.nan_to_num(ratios[known]).max(initial=0))


# Gives an engine's answer to each of these claims, by their positions.
Ask = Callable[[Callable[[Job], Engine], Sequence[int]], Iterable[Answer]]


def cross_check(engine: Engine, samples: Floats, ties: TieCheck | None = None) -> None:
    """Make some contrasting runs of these samples again by other means. See `hear` for the outcomes.

    `ties` is the check by which the analysis itself will withhold the runs that hang on rounding.
    """
    job, count = engine.job, _runs_to_check(engine.job)
    if not job.runs:
        return
    per_run = count // min(len(job.runs), math.isqrt(count))
    pilot = max(per_run, min(_PILOT_SAMPLES, 4 * count, _PILOT_RUNS // len(job.runs)))
    samples = samples[:, contrasting_samples(job, samples, pilot)]
    batch = engine.run(samples)
    kept = contrasting_samples(job, samples, per_run, batch)
    samples, batch = samples[:, kept], Batch(batch.values[:, kept], batch.status[:, kept])
    runs = contrasting_runs(job, samples, count // len(kept), batch)
    cases = [(run, sample) for run in runs for sample in range(len(kept))]
    claims = [_claim(job, samples, batch, case) for case in cases]

    @cache
    def statuses() -> NDArray[np.int8]:
        marked = Batch(batch.values.copy(), batch.status.copy())
        if ties is not None:
            ties.mark(samples, marked)
        return marked.status

    def ask(make: Callable[[Job], Engine], positions: Sequence[int]) -> list[Answer]:
        return _answers(make, job, samples, [cases[at] for at in positions])

    hear(job, claims, ask, is_withheld=lambda at: statuses()[cases[at]] != batch.status[cases[at]])


def _runs_to_check(job: Job) -> int:
    """How many runs of a job can be made again at little cost."""
    if isinstance(job.model, LogicNetwork):
        has_courses = any(run.times != (STEADY,) for run in job.runs)
        return _FEW_RUNS if has_courses or is_large(job) else _MANY_RUNS
    if is_large(job):
        return _FEWEST_RUNS
    return _MANY_RUNS if len(job.model.species_ids) <= _SMALL_KINETIC else _FEW_RUNS


def hear(
    job: Job, claims: Sequence[Claim], ask: Ask, is_withheld: Callable[[int], bool] = lambda _: False
) -> None:
    """Put each claim to one judge after another, until one confirms it.

    Raises `SimulationError` for a result that is refuted, unless it hangs on rounding. Warns of that, of a
    judge who was outvoted, of results that the compiled engine lost, and of what could not be checked.
    A claim in doubt is dropped if it `is_withheld` from the user, who is then told so by the result.
    """
    open_, dropped = list(range(len(claims))), set()
    for judge in _judges(job):
        if not open_:
            break
        for at, answer in _tried(ask, judge.engine, open_):
            claim = claims[at]
            if answer.status == Status.FAILED:
                continue
            if claim.excess(claim.answer, answer) <= 1:
                claim.confirmed_by = judge.name
            elif judge.exact:
                claim.dissent[judge.name] = answer
        dropped |= {at for at in open_ if not claims[at].confirmed_by and is_withheld(at)}
        open_ = [at for at in open_ if at not in dropped and _is_open(claims[at])]
        if judge.exact:
            # Failing uses up a solver's whole budget, so only one run that two have failed goes further.
            failed = [at for at in open_ if claims[at].answer.status == Status.FAILED]
            open_ = [at for at in open_ if at not in failed[1:]]
    for at in open_:
        if claims[at].dissent and not _hangs_on_rounding(job, claims[at], at, ask):
            raise SimulationError(_refutation(job, claims[at]))
    for sentence in _cautions([claim for at, claim in enumerate(claims) if at not in dropped]):
        warn(f"{job.model.name}: {sentence}")


def rescue(job: Job, samples: Floats, batch: Batch) -> None:
    """Make the failed runs of a batch again on libRoadRunner, in place."""
    for run in np.flatnonzero((batch.status == Status.FAILED).any(axis=1)).tolist():
        columns = np.flatnonzero(batch.status[run] == Status.FAILED).tolist()
        answers = _answers(_roadrunner, job, samples, [(run, column) for column in columns])
        for column, answer in zip(columns, answers, strict=True):
            batch.status[run, column], job.values_of(run, batch.values)[:, :, column] = answer


def is_large(job: Job) -> bool:
    """Whether libRoadRunner would take too long to load the model for a check."""
    model = job.model
    if isinstance(model, LogicNetwork):
        return model.size > LARGE_NETWORK
    return len(model.species_ids) > _LARGE_KINETIC


def _judges(job: Job) -> Iterator[Judge]:
    """The cheapest comes first."""
    scipy, roadrunner = Judge("SciPy", _scipy), Judge("libRoadRunner", _roadrunner)
    if isinstance(job.model, LogicNetwork):
        from netuq.engines.referee.scipy_logic import Relaxation

        yield from (Judge("NumPy", Relaxation, exact=False), scipy)
        if not is_large(job):
            yield roadrunner
        return
    if not is_large(job):
        yield roadrunner
        # Where a model magnifies errors, libRoadRunner may be the less exact side.
        yield roadrunner._replace(engine=partial(_roadrunner, rtol=1e-13, atol=1e-18))
    yield scipy


def _roadrunner(job: Job, **tolerances: float) -> Engine:
    from netuq.engines.roadrunner.engine import RoadRunnerEngine

    return RoadRunnerEngine(job, **tolerances)


def _scipy(job: Job, nudge: float = 0.0) -> Engine:
    if isinstance(job.model, LogicNetwork):
        from netuq.engines.referee.scipy_logic import LogicReference

        return LogicReference(job, nudge)
    from netuq.engines.referee.scipy_kinetic import KineticReference

    return KineticReference(job, nudge)


def _is_open(claim: Claim) -> bool:
    # To show that a run need not have been lost, one judge is enough.
    return not claim.confirmed_by and (claim.answer.status == Status.OK or not claim.dissent)


def _tried(ask: Ask, make: Callable[[Job], Engine], positions: Sequence[int]) -> list[tuple[int, Answer]]:
    """An engine's answers to these claims, or none if it refuses the job."""
    try:
        return list(zip(positions, ask(make, positions), strict=True))
    except (UnsupportedError, InputError):
        return []


def _answers(make: Callable[[Job], Engine], job: Job, samples: Floats, cases: Sequence[Case]) -> list[Answer]:
    """Make these runs, and those that they continue. The values are by time and readout."""
    needed: set[int] = set()
    for wanted, _ in cases:
        run: int | None = wanted
        while run is not None:
            needed.add(run)
            run = job.runs[run].after
    place: dict[int | None, int] = {run: at for at, run in enumerate(sorted(needed))}
    runs = tuple(replace(job.runs[run], after=place.get(job.runs[run].after)) for run in sorted(needed))
    # A parameter of a signal exists only while some run has that signal.
    everywhere, here = (
        {name for run in some for name in run.condition.signal_parameters} for some in (job.runs, runs)
    )
    rows = [row for row, name in enumerate(job.varied) if name in here or name not in everywhere]
    varied = tuple(job.varied[row] for row in rows)
    part = job if len(needed) == len(job.runs) else replace(job, runs=runs, varied=varied)
    columns = {sample: at for at, sample in enumerate(dict.fromkeys(sample for _, sample in cases))}
    values, status = make(part).run(samples[:, list(columns)][rows])
    return [
        Answer(status[place[run], columns[sample]], part.values_of(place[run], values)[:, :, columns[sample]])
        for run, sample in cases
    ]


def _claim(job: Job, samples: Floats, batch: Batch, case: Case) -> Claim:
    at, sample = case
    run, values = job.runs[at], job.values_of(at, batch.values)
    place = f"under the condition '{run.condition or 'untouched'}'"
    if job.varied:
        settings = zip(job.varied, samples[:, sample], strict=True)
        place += f" with {listed((f'{name}={value:.6g}' for name, value in settings), 4)}"
    size: Floats | float = 1.0
    if isinstance(job.model, KineticModel):
        size = _sizes(job.model, run.readouts, values, sample)
    answer = Answer(batch.status[at, sample], values[:, :, sample])
    return Claim(place, answer, _AGREEMENT * size, 10 * _AGREEMENT)


def _sizes(model: KineticModel, readouts: Sequence[str], values: Floats, sample: int) -> Floats:
    """The scale of each readout: the most that it reaches, or for one near 0 a share of the model's scale."""
    peaks = np.abs(np.nan_to_num(values, posinf=0, neginf=0)).max(axis=0)
    starts = np.abs(np.nan_to_num([model.initial_values.get(name, 0.0) for name in readouts]))
    levels = np.abs([*peaks.ravel(), *(model.initial_values.get(name, 0.0) for name in model.species_ids)])
    least = 1e-4 * min(1.0, np.nanmax(levels, initial=0) or 1.0)
    return np.asarray(np.maximum(peaks[:, sample], np.maximum(0.01 * starts, least)))


def _hangs_on_rounding(job: Job, claim: Claim, at: int, ask: Ask) -> bool:
    """Whether the last digits of the equations move the answer about as far as the engines are apart."""
    if (plain := claim.dissent.get("SciPy")) is None:
        return False
    gap = min(claim.excess(claim.answer, plain), 1 / _AGREEMENT)
    size = _NUDGES[job.model.kind]
    nudged = (_tried(ask, partial(_scipy, nudge=nudge), [at]) for nudge in (size, -size))
    return any(
        answer.status != Status.FAILED and claim.excess(answer, plain) > max(1, 0.1 * gap)
        for answers in nudged
        for _, answer in answers
    )


def _refutation(job: Job, claim: Claim) -> str:
    """The error for a result that no judge confirms. It recommends only what two judges agree on."""
    name, answer = next(iter(claim.dissent.items()))
    found = f"The compiled engine and {name} disagree {_difference(claim, answer)}, {claim.place}."
    if len(claim.dissent) == 1:
        evidence = "No third solver could make that run, so netuq cannot tell which is right."
    elif claim.excess(claim.dissent["libRoadRunner"], claim.dissent["SciPy"]) <= 1:
        evidence = "libRoadRunner and SciPy agree with each other there, so use the engine 'roadrunner'."
    else:
        evidence = "libRoadRunner and SciPy also differ from each other, so trust none of the three there."
    return f"{job.model.name}: {found} {evidence} Please report the model."


def _difference(claim: Claim, answer: Answer) -> str:
    if answer.status != claim.answer.status:
        return "on whether a run settles"
    ours, theirs = claim.answer.values, answer.values
    ratios = np.abs(ours - theirs) / (claim.absolute + claim.relative * np.abs(theirs))
    worst = np.argmax(np.nan_to_num(ratios))
    return f"({ours.flat[worst]:.6g} against {theirs.flat[worst]:.6g})"


def _cautions(claims: Sequence[Claim]) -> Iterator[str]:
    """A sentence for each kind of outcome, other than plain agreement, that some claims had."""
    groups: dict[str, list[Claim]] = {}
    for claim in claims:
        others = [name for name in claim.dissent if name != claim.confirmed_by]
        finished = [name for name in others if claim.dissent[name].status == Status.OK]
        if claim.answer.status != Status.OK and finished:
            outcome = f"the compiled engine gave no result, though {finished[0]} did"
            if claim.answer.status == Status.FAILED:
                outcome += " (the engine 'auto' makes such runs again on libRoadRunner)"
        elif claim.answer.status == Status.FAILED:
            outcome = (
                "the run failed or did not settle on every solver that tried it, so nothing was compared"
            )
        elif not (claim.confirmed_by or others):
            outcome = "no other solver could make the run, so the result is unchecked"
        elif not claim.confirmed_by:
            outcome = "the result hangs on rounding, as in chaos or between two attractors, so solvers differ"
        elif others:
            outcome = f"{others[0]} gave another result, but {claim.confirmed_by} confirmed the compiled one"
        else:
            continue
        groups.setdefault(outcome, []).append(claim)
    if claims and not any(claim.confirmed_by for claim in claims):
        yield "the cross-check could confirm no result of the compiled engine."
    for outcome, members in groups.items():
        yield f"in {len(members)} of {len(claims)} cross-checks {outcome}. One is {members[0].place}."
