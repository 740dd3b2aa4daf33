"""Finds the saddle of a tied logic network again, after rounding has carried a run off it."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from netuq.engines.job import SETTLE_WITHIN_TAUS, Job, Run
from netuq.engines.logic.engine import CompiledLogicEngine
from netuq.engines.ties.logic import LogicLoops
from netuq.engines.ties.nudging import NUDGE
from netuq.model.conditions import Condition
from netuq.model.logic.network import LogicNetwork
from netuq.model.parameters import Kind

Floats = NDArray[np.float64]
_PARTED = 0.01
_MOST_ITERATIONS, _CONVERGED, _DIFFERENCE = 30, 1e-11, 1e-6


def saddle_of(network: LogicNetwork) -> Floats | None:
    """The rest point near which the nudged runs part, by species. None if there is none."""
    loops, taus = LogicLoops(network), network.free_taus.values()
    times = tuple(np.geomspace(0.1 * min(taus), SETTLE_WITHIN_TAUS * max(taus), 400).tolist())
    up, down = (_course(loops.nudged(size)[0], times) for size in (NUDGE, -NUDGE))
    parted = np.flatnonzero(np.abs(up - down).max(axis=1) > _PARTED)
    return _rest_point_near(network, (up + down)[parted[0]] / 2) if len(parted) else None


def _course(network: LogicNetwork, times: tuple[float, ...]) -> Floats:
    job = Job(network, (Run(Condition(), network.species_ids, times),))
    return job.values_of(0, CompiledLogicEngine(job, fine=True).run(np.empty((0, 1))).values)[:, :, 0]


def _rest_point_near(network: LogicNetwork, state: Floats) -> Floats | None:
    """Newton's method on how far a short run moves. Time constants move no rest point, so all are 1."""
    ids = network.species_ids
    job = Job(network.set("tau=1"), (Run(Condition(), ids, (0.1,)),), tuple(Kind.Y0.of(id_) for id_ in ids))
    engine = CompiledLogicEngine(job, fine=True)
    for _ in range(_MOST_ITERATIONS):
        # The Hill function has corners at 0 and 1, so differences are taken inward.
        steps = np.where(state > 0.5, -_DIFFERENCE, _DIFFERENCE)
        starts = np.column_stack([state, state[:, None] + np.diag(steps)])
        moves = engine.run(starts).values - starts
        if not np.isfinite(moves).all():
            return None
        if np.abs(moves[:, 0]).max() < _CONVERGED:
            return state
        slopes = (moves[:, 1:] - moves[:, :1]) / steps
        state = np.maximum(state - np.linalg.lstsq(slopes, moves[:, 0], rcond=None)[0], 0)
    return None
