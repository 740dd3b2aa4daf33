"""Chooses the engine, from the model and the size of the job alone."""

from functools import partial

from netuq.engines.job import Engine, Job, UnsupportedError
from netuq.engines.readouts.engine import ReadoutEngine
from netuq.errors import InputError, require_choice
from netuq.model.kinetic.model import KineticModel
from netuq.model.logic.network import LogicNetwork

ENGINES = ("auto", "roadrunner", "compiled")
# libRoadRunner needs a second to load a network of this `size`, and minutes for the largest published ones.
LARGE_NETWORK = 2000


def choose_engine(job: Job, engine: str = "auto", *, samples: int = 1) -> Engine:
    """The engine for that many samples of a job. `auto` falls back on libRoadRunner where it must."""
    require_choice("engine", engine, ENGINES)
    if job.has_formulas:
        return ReadoutEngine(job, partial(choose_engine, engine=engine, samples=samples))
    if engine == "compiled" or (engine == "auto" and _worth_compiling(job, samples)):
        try:
            if isinstance(job.model, LogicNetwork):
                from netuq.engines.logic.engine import CompiledLogicEngine

                return CompiledLogicEngine(job)
            from netuq.engines.kinetic.engine import CompiledKineticEngine

            return CompiledKineticEngine(job)
        except UnsupportedError as error:
            if engine == "compiled":
                raise InputError(f"{error} Use the engine 'auto' or 'roadrunner'.") from None
    from netuq.engines.roadrunner.engine import RoadRunnerEngine

    return RoadRunnerEngine(job)


def _worth_compiling(job: Job, samples: int) -> bool:
    model = job.model
    if isinstance(model, LogicNetwork):
        return samples * len(job.runs) > 1 or model.size > LARGE_NETWORK
    assert isinstance(model, KineticModel)
    # Both sides are typical seconds, so where the choice turns, either engine takes about as long.
    # Past a few dozen species the code is loops, and costs no more than loading into libRoadRunner does.
    compiling = 0.7 + 0.015 * min(_size(model), 60)
    return samples * _seconds_on_roadrunner(job, model) > compiling


def _size(model: KineticModel) -> int:
    """About how many states the solver follows."""
    return len({*model.species_ids, *dict(model.equations.rate_rules)})


def _seconds_on_roadrunner(job: Job, model: KineticModel) -> float:
    """Roughly what one sample takes, once the model is loaded."""
    states, formulas = _size(model), len(model.reactions) + len(model.equations.rate_rules)
    # Its Jacobian takes a pass over the rates for each state, and its LU decomposition is dense.
    solve = 6e-4 + 1e-5 * formulas * (1 + states / 100) + 2e-8 * states**3
    # It starts afresh at each event and at each jump of a signal, of which there are mostly several.
    solves = sum(4 if model.changed_by_events or run.condition.signals else 1 for run in job.runs)
    return solves * solve + 1e-5 * sum(len(run.times) for run in job.runs) * (1 + states / 100)
