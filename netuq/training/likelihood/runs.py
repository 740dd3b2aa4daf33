"""Runs a plan for many parameter sets, in blocks and with the cross-check of an ensemble."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from netuq.engines.ensemble import Ensemble
from netuq.engines.job import TIE_REMEDY, Status
from netuq.errors import SimulationError
from netuq.runtime.blocks import RunOptions
from netuq.sampling.designs import GivenDesign
from netuq.sampling.draws import Draws
from netuq.training.problem.plan import Plan


class Simulated(NamedTuple):
    """The values of a batch, whether each parameter set `failed`, and the name of the engine."""

    values: NDArray[np.float64]
    failed: NDArray[np.bool_]
    engine: str


def run_plan(plan: Plan, values: NDArray[np.float64], engine: str, options: RunOptions) -> Simulated:
    """Run each row of `values`, which are on the natural scale. It is an error if none succeeds."""
    names = plan.job.varied
    ensemble = Ensemble(plan.job, GivenDesign(names, Draws(names, values[:, plan.sources])), engine)
    # As in a simulation, a single run shows what the chosen engine gives.
    single = len(values) == 1
    batch = ensemble.run(values.T[plan.sources]) if single else ensemble.collected(options, "Simulating")
    failed = np.asarray((batch.status != Status.OK).any(axis=0))
    if failed.all():
        how, remedy = "reached no steady state", ""
        if (batch.status == Status.FAILED).any():
            how = "failed"
        elif (batch.status == Status.TIED).any():
            how, remedy = "hung on rounding", f" To decide it, {TIE_REMEDY}."
        which = "these values" if single else f"each of {len(values):,} parameter sets"
        raise SimulationError(f"A run of {plan.job.model.name} {how} at {which}.{remedy}")
    return Simulated(batch.values, failed, ensemble.engine.name)
