"""From a predicted change to the probability that it counts as a real one."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from netuq.engines.logic.instructions import LANES, Floats, load, store
from netuq.jit.compiling import inlined, kernel
from netuq.jit.simd import Vector, exp2, log2, maximum, minimum, where
from netuq.validation.conventions import FOLD, LEAST_CONTROL, RELATIVE, RESOLUTION, RULES, Conventions

# A change of twice the threshold is then real with probability 16/17, and one of half of it with 1/17.
WIDTH = 0.25
_TINY = 1e-300


class Detector(NamedTuple):
    """A rule as compiled code takes it. A size times `per_threshold` is 1 at the threshold."""

    rule: int
    per_threshold: float
    least_control: float
    per_resolution: float

    @classmethod
    def of(cls, conventions: Conventions, unit: float = 1.0) -> Detector:
        """The detector of some conventions, for a model in which `unit` counts as a level of 1."""
        rule = RULES.index(conventions.rule)
        threshold = math.log2(conventions.threshold) if rule == FOLD else conventions.threshold
        return cls(rule, 1 / threshold, LEAST_CONTROL * unit, 1 / (RESOLUTION * unit))


def real_changes(
    detector: Detector, control: ArrayLike, treatment: ArrayLike, factor: ArrayLike, width: ArrayLike
) -> Floats:
    """The probability that each change is real, with its sign. Arrays broadcast, and NaN gives NaN.

    With r the change's size in units of `factor` thresholds, that is 1 / (1 + r^(-1 / width)).
    """
    columns = np.broadcast_arrays(control, treatment, np.divide(1, factor), np.divide(1, width))
    shape, size = columns[0].shape, columns[0].size
    padded = np.zeros((5, size + -size % LANES))
    for row, column in zip(padded, columns, strict=False):
        row[:size].reshape(shape)[...] = column
    _real_changes(detector, *padded)
    return np.where(np.isnan(columns[1] - columns[0]), np.nan, padded[4, :size].reshape(shape))


@inlined
def real_change(
    detector: Detector, control: Vector, treatment: Vector, scale: Vector, steepness: Vector
) -> Vector:
    """One of `real_changes`, where `scale` is 1 / factor and `steepness` is 1 / width."""
    change = treatment - control
    size = abs(change) * detector.per_threshold
    if detector.rule == RELATIVE:
        size = size / maximum(abs(control), detector.least_control)
    elif detector.rule == FOLD:
        doublings = abs(log2(maximum(abs(treatment), _TINY)) - log2(maximum(abs(control), _TINY)))
        resolved = abs(change) * detector.per_resolution
        # A change of sign passes any ratio.
        size = where(
            control * treatment < 0.0, resolved, minimum(doublings * detector.per_threshold, resolved)
        )
    odds = exp2(maximum(minimum(steepness * log2(maximum(size * scale, _TINY)), 1000.0), -1000.0))
    return where(change < 0.0, -odds, odds) / (1.0 + odds)


@kernel
def _real_changes(
    detector: Detector, control: Floats, treatment: Floats, scale: Floats, steepness: Floats, out: Floats
) -> None:
    for at in range(len(out) // LANES):
        real = real_change(
            detector, load(control, at), load(treatment, at), load(scale, at), load(steepness, at)
        )
        store(out, at, real)
