"""libRoadRunner takes the ID `time`, in any letter case, for its clock. So such a part gets another ID."""

from dataclasses import replace

from netuq.engines.job import Job
from netuq.formats.sbml.edits import renamed
from netuq.model.conditions import Condition
from netuq.model.kinetic.model import KineticModel


def without_clock_ids(job: Job) -> Job:
    """The same runs, with the same values in the same order, on a model that has no such ID."""
    model = job.model
    if not isinstance(model, KineticModel):
        return job
    clashing = sorted(sid for sid in model.ids if sid.lower() == "time")
    if not clashing:
        return job
    other, ids = renamed(model, clashing)
    runs = (
        replace(
            run,
            condition=Condition(tuple((model.respelled(name, ids), value) for name, value in run.condition)),
            readouts=tuple(ids.get(name, name) for name in run.readouts),
            required=run.required and tuple((time, ids.get(name, name)) for time, name in run.required),
        )
        for run in job.runs
    )
    return Job(other, tuple(runs), tuple(model.respelled(name, ids) for name in job.varied))
