"""Whole profiles, put together from the walks along their two sides."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from netuq.runtime.blocks import RunOptions, run_blocks
from netuq.training.optimisation.descent import Surface
from netuq.training.optimisation.optima import Optima
from netuq.training.optimisation.steps import Floats
from netuq.training.optimisation.walks import Ending, Side, Walks

_TOLERANCE = 1e-7
_SIDES_IN_BLOCK = 6
# A limit rests on a bound that holds back another parameter with this share of the profile's own slope.
_SHARE_OF_SLOPE = 0.25


class Paths(NamedTuple):
    """Profiles on the sampling scale, of the parameters at the positions `profiled`.

    `endings`, `limits` and `rests_on` have a row for each, with the lower side and the upper. The last is the
    position of another parameter whose bound makes that limit, or -1. A `split` profile has good fits on both
    sides of poor ones. The rest have a row per point, and `parameters` says whose profile it is on.
    """

    profiled: NDArray[np.int64]
    endings: NDArray[np.int64]
    limits: Floats
    rests_on: NDArray[np.int64]
    split: NDArray[np.bool_]
    parameters: NDArray[np.int64]
    points: Floats
    values: Floats


def follow(found: Optima, profiled: Sequence[int], fall: float, seed: int, options: RunOptions) -> Paths:
    """Follow each profile both ways, until the value has fallen that far below the best."""
    order = np.argsort(-found.end_values, kind="stable")
    good = order[found.end_values[order] > found.best - fall]
    surface = found.surface.with_tolerance(_TOLERANCE)
    curvature = surface.objective.derivatives(found.best_point, prior=False).gauss_newton
    task = Walks(surface, found.ends[good], found.end_values[good], curvature, fall, seed)
    sides = [Side(parameter, direction) for parameter in profiled for direction in (-1, 1)]
    size = min(_SIDES_IN_BLOCK, len(profiled))
    blocks = [sides[at : at + size] for at in range(0, len(sides), size)]
    parts = list(run_blocks(task, blocks, options, label="Profiling", threads=surface.objective.releases_gil))
    joined = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    endings, limits, points = joined["endings"], joined["limits"], joined["points"]

    rests_on = np.full(len(sides), -1)
    for at in np.flatnonzero(endings == Ending.LIMIT):
        own = points[joined["parameters"] == sides[at].parameter]
        nearest = own[np.abs(own[:, sides[at].parameter] - limits[at]).argmin()]
        rests_on[at] = _held_back(surface, nearest, found.best_point, sides[at].parameter)
    return Paths(
        np.array(profiled),
        endings.reshape(-1, 2),
        limits.reshape(-1, 2),
        rests_on.reshape(-1, 2),
        np.asarray(joined["split"].reshape(-1, 2).any(axis=1)),
        joined["parameters"],
        points,
        joined["values"],
    )


def _held_back(surface: Surface, point: Floats, best: Floats, profiled: int) -> int:
    """The parameter that presses on a bound much harder at this point than at the best fit, or -1."""
    here, at_best = np.abs(surface.objective.derivatives([point, best], prior=False).gradient) * surface.units
    pressure = np.where(surface.on_bound(point) != 0, here - at_best, 0.0)
    pressure[profiled] = 0.0
    return int(pressure.argmax()) if pressure.max() > _SHARE_OF_SLOPE * here[profiled] else -1
