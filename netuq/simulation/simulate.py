"""One simulation of one model: a time course, or a steady state."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from functools import lru_cache, partial
from typing import Annotated, Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from netuq import limits
from netuq.analysis import Analysis, Option, Outcome, analysis
from netuq.engines.choice import ENGINES, choose_engine
from netuq.engines.job import STEADY, Batch, Engine, Job, Run, Status
from netuq.engines.readouts.engine import ReadoutEngine, plain_engine
from netuq.engines.roadrunner.engine import ATOL, RTOL, RoadRunnerEngine, ended
from netuq.engines.ties.logic import is_loop_free
from netuq.engines.ties.nudging import TieCheck
from netuq.errors import InputError, require_choice
from netuq.model.base import Model, readout_names, require_model
from netuq.model.conditions import Condition, with_signals
from netuq.model.logic.network import LogicNetwork
from netuq.model.parameters import Kind
from netuq.model.times import POINTS, Times, even_times, given_times, natural_end
from netuq.options import ConditionOption, EngineOption, ModelInput, ReadoutsOption, SignalsOption
from netuq.results import Provenance
from netuq.simulation.results import SteadyState, TimeCourse

_PUSH = 1e-5
# Whether the run of each engine that `_prepare` keeps is tied.
_verdicts: WeakKeyDictionary[Engine, bool] = WeakKeyDictionary()


@dataclass
class SingleRun(Analysis[Outcome]):
    """The options of one simulation."""

    model: ModelInput
    _: KW_ONLY
    condition: ConditionOption = None
    signals: SignalsOption = None
    readouts: ReadoutsOption = None
    engine: EngineOption = "auto"

    def _engine_for(self, times: NDArray[np.float64], rtol: float = RTOL, atol: float = ATOL) -> Engine:
        condition = with_signals(self.model.spelled_out(self.condition), self.signals)
        readouts = readout_names(self.readouts)
        return _prepare(self.model, condition, readouts, times.tobytes(), self.engine, rtol, atol)


@dataclass
class TimeCourseAnalysis(SingleRun[TimeCourse]):
    """Simulate a model from time 0.

    Without -o or --json, the command prints the table as CSV.
    """

    prints_table = True

    until: Annotated[
        float | None,
        Option("The end time. Default, for a logic network: 20 times its largest tau.", metavar="T"),
    ] = None
    _: KW_ONLY
    points: Annotated[int | None, Option("How many even times to report, from 0. Default: 101.")] = None
    times: Annotated[Times | None, Option("The times to report, in place of even ones.", flag="--time")] = (
        None
    )
    rtol: Annotated[float, Option("libRoadRunner's relative tolerance.")] = RTOL
    atol: Annotated[float, Option("libRoadRunner's absolute tolerance.")] = ATOL

    def prepare(self) -> Callable[[], TimeCourse]:
        require_model(self.model)
        if isinstance(self.until, list | tuple | np.ndarray):
            raise InputError("until is one time, the last. Give a list of times as times=[...].")
        if self.times is None:
            until = natural_end(self.model) if self.until is None else self.until
            grid = even_times(until, POINTS if self.points is None else self.points)
        elif self.until is None and self.points is None:
            grid = given_times(self.times)
        else:
            raise InputError("Give either times, or until and points.")
        return partial(_time_course, self._engine_for(grid, self.rtol, self.atol), grid)


@dataclass
class SteadyStateAnalysis(SingleRun[SteadyState]):
    """Find where a model comes to rest from its initial state, and whether that state is stable.

    It is an error if the model does not settle.
    """

    def prepare(self) -> Callable[[], SteadyState]:
        require_model(self.model)
        return partial(_steady_state, self._engine_for(np.array([STEADY])))


simulate = analysis(TimeCourseAnalysis, "simulate")
steady_state = analysis(SteadyStateAnalysis, "steady_state")


def _time_course(engine: Engine, times: NDArray[np.float64]) -> TimeCourse:
    levels, features = _levels(engine)
    tied = _is_tied(plain_engine(engine), levels)
    return TimeCourse(
        times=times.copy(), values=_readouts(engine, levels, features), tied=tied, **_facts(engine)
    )


def _steady_state(engine: Engine) -> SteadyState:
    plain = plain_engine(engine)
    levels, stable = _values(plain)[0], _is_stable(plain)
    tied = _is_tied(plain, levels)
    if tied and stable:
        levels = _on_the_saddle(plain.job, levels)
    values = _readouts(engine, levels[None], {})[0]
    return SteadyState(values=values, stable=stable and not tied, tied=tied, **_facts(engine))


@lru_cache(maxsize=4)
def _prepare(
    model: Model,
    condition: Condition,
    readouts: tuple[str, ...],
    times: bytes,
    engine: str,
    rtol: float,
    atol: float,
) -> Engine:
    """The engine for one run. Checking a job can take as long as running it, so a repeated one is kept."""
    require_choice("engine", engine, ENGINES)
    readouts = readouts or model.default_readouts
    grid = np.frombuffer(times)
    limits.require_within(
        "The number of values", len(grid) * len(readouts), limits.KEPT_VALUES, "Ask for fewer."
    )
    job = Job(model, (Run(condition, readouts, tuple(grid.tolist())),))
    if (rtol, atol) == (RTOL, ATOL):
        return choose_engine(job, engine)
    if engine == "compiled":
        raise InputError("rtol and atol are options of the engine 'roadrunner'.")
    make = partial(RoadRunnerEngine, rtol=rtol, atol=atol)
    return ReadoutEngine(job, make) if job.has_formulas else make(job)


def _levels(engine: Engine) -> tuple[NDArray[np.float64], dict[str, NDArray[np.float64]]]:
    """What the solver reports, by time and ID, and the features of the curves."""
    if not isinstance(engine, ReadoutEngine):
        return _values(engine), {}
    batch, features = engine.parts(np.empty((0, 1)), _single_batch)
    return engine.plain.job.values_of(0, batch.values)[:, :, 0], features


def _readouts(
    engine: Engine, levels: NDArray[np.float64], features: dict[str, NDArray[np.float64]]
) -> NDArray[np.float64]:
    if not isinstance(engine, ReadoutEngine):
        return levels
    return engine.combined(_as_batch(levels), features).values.reshape(len(levels), -1)


def _single_batch(engine: Engine, _samples: NDArray[np.float64]) -> Batch:
    return _as_batch(_values(engine))


def _as_batch(values: NDArray[np.float64]) -> Batch:
    return Batch(values.reshape(-1, 1).copy(), np.zeros((1, 1), dtype=np.int8))


def _values(engine: Engine, falls_back: bool = False) -> NDArray[np.float64]:
    if isinstance(engine, RoadRunnerEngine):
        return engine.single()
    batch = engine.run(np.empty((0, 1)))
    if falls_back and batch.status[0, 0] == Status.FAILED and not isinstance(engine.job.model, LogicNetwork):
        # It may succeed, and otherwise says more about the cause.
        return RoadRunnerEngine(engine.job).single()
    if batch.status[0, 0] != Status.OK:
        raise ended(engine.job.model, Status(batch.status[0, 0]), engine.cause(np.empty((0, 1))))
    return engine.job.values_of(0, batch.values)[:, :, 0]


def _facts(engine: Engine) -> dict[str, Any]:
    model, run = engine.job.stated_model or engine.job.model, engine.job.runs[0]
    condition = run.stated or run.condition
    conventions = {"condition": str(condition)} if condition else {}
    if isinstance(model, LogicNetwork):
        conventions["dialect"] = model.dialect
    provenance = Provenance(engine.name, conventions=conventions)
    return {"model": model, "condition": condition, "readouts": run.readouts, "provenance": provenance}


def _is_tied(engine: Engine, values: NDArray[np.float64]) -> bool:
    if engine not in _verdicts:
        steady = engine.job.runs[0].times[-1] == STEADY
        batch = _as_batch(values)
        TieCheck(engine.job, engine.name, thorough=steady).mark(np.empty((0, 1)), batch)
        _verdicts[engine] = bool(batch.status[0, 0] != Status.OK)
    return _verdicts[engine]


def _on_the_saddle(job: Job, values: NDArray[np.float64]) -> NDArray[np.float64]:
    """The readouts at the saddle that rounding has carried a run off, or as they are if that is not found."""
    network, run = job.model, job.runs[0]
    if not isinstance(network, LogicNetwork) or run.condition.signals:
        return values
    from netuq.engines.ties.saddle import saddle_of

    state = saddle_of(network.set(run.condition))
    return values if state is None else state[list(map(network.species_index, run.readouts))]


def _is_stable(engine: Engine) -> bool:
    model = engine.job.model
    if isinstance(model, LogicNetwork) and is_loop_free(model):
        return True
    if isinstance(engine, RoadRunnerEngine) or not isinstance(model, LogicNetwork):
        return RoadRunnerEngine(engine.job).is_stable()
    # Pushing the network and seeing it return spares libRoadRunner, which loads a large one slowly.
    run = replace(engine.job.runs[0], readouts=model.species_ids)
    state = _values(type(engine)(Job(model, (run,))))[0]
    pushed = np.abs(state + np.random.default_rng(0).uniform(-_PUSH, _PUSH, len(state)))
    start = Condition.of(
        {Kind.Y0.of(id_): level for id_, level in zip(model.species_ids, pushed, strict=True)}
    )
    again = type(engine)(Job(model, (replace(run, condition=run.condition + start),))).run(np.empty((0, 1)))
    return bool((np.abs(again.values[:, 0] - state) < 10 * _PUSH).all())
