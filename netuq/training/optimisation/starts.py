"""Where descents start: at draws of the prior, and near the better ends of earlier descents."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from netuq.training.optimisation.descent import Surface
from netuq.training.optimisation.optima import HIT, Optima
from netuq.training.optimisation.steps import Floats

_DRAWS = 16
# This share of the starts looks so many orders of magnitude further down a linear prior that reaches 0.
_SHARE_FAR_BELOW, _DECADES = 0.25, 8


def new_starts(
    found: Optima, generator: np.random.Generator, count: int
) -> tuple[list[Floats], NDArray[np.int64]]:
    """The candidates of each start, and its family. The very first start is at the nominal values."""
    surface, done = found.surface, len(found.ends)
    earlier = _parents(found, generator, count * 2 // 3) if np.isfinite(found.best) else []
    candidates = list(_drawn(surface, generator, count - len(earlier)))
    families = np.append(done + np.arange(len(candidates)), found.families[earlier])
    if not done:
        nominal = surface.inside(surface.objective.nominal[None])
        if np.isfinite(nominal).all() and np.isfinite(surface.evaluate(nominal)[0][0]):
            candidates[0] = nominal
    return [*candidates, *_shaken(surface, found.ends[earlier], generator)[:, None]], families


def _drawn(surface: Surface, generator: np.random.Generator, count: int) -> Floats:
    """Candidates by start, draw and parameter. Some starts keep to the middle of each prior."""
    widths = generator.choice([1.0, 0.6, 0.3], (count, 1, 1))
    shares = 0.5 + widths * generator.uniform(-0.5, 0.5, (count, _DRAWS, len(surface.low)))
    prior = surface.objective.prior
    lowest, middle = prior.quantile([[0.0], [0.5]])
    # Nearly every draw of a rate from uniform(0, 1000) is so fast that the data cannot tell them apart.
    reaches_zero = ~prior.log & (lowest >= 0) & (lowest < middle / 100)
    if surface.objective.is_kinetic and reaches_zero.any():
        far_below = reaches_zero & (generator.random((count, 1, 1)) < _SHARE_FAR_BELOW)
        shares = np.where(far_below, 10 ** -generator.uniform(0, _DECADES, shares.shape), shares)
    return surface.inside(prior.quantile(shares))


def _parents(found: Optima, generator: np.random.Generator, count: int) -> list[int]:
    """Earlier starts to go on from. Each family offers its best, and the better are chosen more often."""
    order = np.argsort(-found.end_values, kind="stable")
    order = order[np.isfinite(found.end_values[order])]
    leaders = order[np.sort(np.unique(found.families[order], return_index=True)[1])]
    # The families on one plateau share its chances.
    levels = np.cumsum(np.diff(found.end_values[leaders], prepend=np.inf) < -HIT)
    weights = 1 / (levels + 1.0) ** 1.5 / np.bincount(levels)[levels]
    return list(generator.choice(leaders, count, p=weights / weights.sum()))


def _shaken(surface: Surface, points: Floats, generator: np.random.Generator) -> Floats:
    """Each point with some parameters drawn again, or with all of them moved a little."""
    count, size = points.shape
    fresh = surface.objective.prior.quantile(generator.uniform(0.1, 0.9, (count, size)))
    share = generator.choice([0.1, 0.25, 0.5], (count, 1))
    chance = generator.random((count, size))
    redrawn = np.where(chance <= np.maximum(share, chance.min(axis=1, keepdims=True)), fresh, points)
    spread = generator.choice([0.5, 1.5, 3.0], (count, 1))
    moved = points + spread * surface.units * generator.normal(size=(count, size))
    # Reflected, because a descent is slow to leave a bound.
    moved = surface.high - np.abs(surface.high - surface.low - np.abs(moved - surface.low))
    redraws = generator.random((count, 1)) < 0.5
    return surface.inside(np.where(redraws, redrawn, moved))
