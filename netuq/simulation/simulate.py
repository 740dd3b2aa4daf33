"""One simulation of one model: a time course, or a steady state."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike, NDArray

from netuq import limits
from netuq.engines.choice import ENGINES, choose_engine
from netuq.engines.job import STEADY, Batch, Engine, Job, Run, Status
from netuq.engines.roadrunner.engine import ATOL, RTOL, RoadRunnerEngine, ended
from netuq.engines.ties.logic import is_loop_free
from netuq.engines.ties.nudging import TieCheck
from netuq.errors import InputError, require_choice
from netuq.model.base import Model, readout_names, require_model
from netuq.model.conditions import Condition, ConditionLike, Signals, with_signals
from netuq.model.logic.network import LogicNetwork
from netuq.model.times import POINTS, even_times, given_times, natural_end
from netuq.results import Provenance
from netuq.simulation.results import SteadyState, TimeCourse

_PUSH = 1e-5
# Whether the run of each engine that `_prepare` keeps is tied.
_verdicts: WeakKeyDictionary[Engine, bool] = WeakKeyDictionary()


def simulate(
    model: Model,
    until: float | None = None,
    *,
    points: int | None = None,
    times: ArrayLike | None = None,
    condition: ConditionLike = None,
    signals: Signals = None,
    readouts: Iterable[str] | None = None,
    engine: str = "auto",
    rtol: float = RTOL,
    atol: float = ATOL,
) -> TimeCourse:
    """The time course from time 0: at `points` (101) even times up to `until`, or at the given `times`.

    `condition` assigns values for this run, and `signals` maps a parameter or a species to a `Signal` or its
    text. `readouts` are the species, unless given. `rtol` and `atol` are libRoadRunner's tolerances.
    Without `until` or `times`, a logic network runs for 20 times its largest tau.
    """
    require_model(model)
    if isinstance(until, list | tuple | np.ndarray):
        raise InputError("until is one time, the last. Give a list of times as times=[...].")
    if times is None:
        grid = even_times(
            natural_end(model) if until is None else until, POINTS if points is None else points
        )
    elif until is None and points is None:
        grid = given_times(times)
    else:
        raise InputError("Give either times, or until and points.")
    prepared = _prepare(
        model, with_signals(condition, signals), readout_names(readouts), grid.tobytes(), engine, rtol, atol
    )
    values = _values(prepared, engine == "auto")
    return TimeCourse(times=grid.copy(), values=values, tied=_is_tied(prepared, values), **_facts(prepared))


def steady_state(
    model: Model,
    *,
    condition: ConditionLike = None,
    signals: Signals = None,
    readouts: Iterable[str] | None = None,
    engine: str = "auto",
) -> SteadyState:
    """The state that the model reaches from its initial one, found by integration, and whether it is stable.

    Raises `SimulationError` if the model does not settle. The options are those of `simulate`.
    """
    require_model(model)
    times = np.array([STEADY]).tobytes()
    prepared = _prepare(
        model, with_signals(condition, signals), readout_names(readouts), times, engine, RTOL, ATOL
    )
    values, stable = _values(prepared, engine == "auto")[0], _is_stable(prepared)
    tied = _is_tied(prepared, values)
    if tied and stable:
        values = _on_the_saddle(prepared.job, values)
    return SteadyState(values=values, stable=stable and not tied, tied=tied, **_facts(prepared))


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
    return RoadRunnerEngine(job, rtol=rtol, atol=atol)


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
    model, run = engine.job.model, engine.job.runs[0]
    conventions = {"condition": str(run.condition)} if run.condition else {}
    if isinstance(model, LogicNetwork):
        conventions["dialect"] = model.dialect
    provenance = Provenance(engine.name, conventions=conventions)
    return {"model": model, "condition": run.condition, "readouts": run.readouts, "provenance": provenance}


def _is_tied(engine: Engine, values: NDArray[np.float64]) -> bool:
    if engine not in _verdicts:
        steady = engine.job.runs[0].times[-1] == STEADY
        batch = Batch(values.reshape(-1, 1).copy(), np.zeros((1, 1), dtype=np.int8))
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
    start = Condition.of({f"y0({id_})": level for id_, level in zip(model.species_ids, pushed, strict=True)})
    again = type(engine)(Job(model, (replace(run, condition=run.condition + start),))).run(np.empty((0, 1)))
    return bool((np.abs(again.values[:, 0] - state) < 10 * _PUSH).all())
