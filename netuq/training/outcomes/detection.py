"""From a predicted change to the probability that an experiment reports each outcome."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from netuq.engines.logic.instructions import LANES, Floats, load, store
from netuq.jit.compiling import inlined, kernel
from netuq.jit.simd import Vector, exp2, log2, maximum, minimum, where
from netuq.model.experiments import ALPHA, BETA
from netuq.validation.conventions import (
    FOLD,
    LEAST_CONTROL,
    RELATIVE,
    RESOLUTION,
    RULES,
    Conventions,
    Scoring,
)

# A change of twice the threshold is then real with probability 16/17, and one of half of it with 1/17.
WIDTH = 0.25
_TINY = 1e-300


class Detector(NamedTuple):
    """A rule as compiled code takes it. A size times `per_threshold` is 1 at the threshold."""

    rule: int
    per_threshold: float
    steepness: float
    least_control: float
    per_resolution: float

    @classmethod
    def of(cls, conventions: Conventions, width: float, unit: float = 1.0) -> Detector:
        """The detector of some conventions, for a model in which `unit` counts as a level of 1."""
        rule = RULES.index(conventions.rule)
        threshold = math.log2(conventions.threshold) if rule == FOLD else conventions.threshold
        return cls(rule, 1 / threshold, 1 / width, LEAST_CONTROL * unit, 1 / (RESOLUTION * unit))


def outcome_probabilities(
    control: ArrayLike,
    treatment: ArrayLike,
    conventions: Conventions,
    *,
    alpha: ArrayLike = ALPHA,
    beta: ArrayLike = BETA,
    width: float = WIDTH,
    unit: float = 1.0,
) -> Floats:
    """The probability of a reported decrease, no change and increase, along a new first axis.

    With r the change's size in thresholds, it is real with probability p = 1 / (1 + r^(-1 / width)). It is
    reported in its own direction with probability alpha / 2 + p (1 - alpha - beta), in the other with
    alpha / 2, and otherwise as no change. All arrays broadcast, and a level that is NaN gives NaN.
    """
    levels = np.broadcast_arrays(control, treatment)
    shape, size = levels[0].shape, levels[0].size
    padded = np.zeros((3, size + -size % LANES))
    padded[:2, :size] = [level.ravel() for level in levels]
    _real_changes(Detector.of(conventions, width, unit), *padded)
    real = np.where(np.isnan(levels[1] - levels[0]), np.nan, padded[2, :size].reshape(shape))
    false_alarm, power = np.divide(alpha, 2), 1 - np.add(alpha, beta)
    down, up = (false_alarm + power * np.maximum(sign * real, 0) for sign in (-1, 1))
    return np.stack([down, 1 - down - up, up])


def report_terms(observed: ArrayLike, alpha: Floats, beta: Floats) -> Floats:
    """For each experiment, the probability of its report after a real decrease, none, and a real increase."""
    absolute = Conventions.of(Scoring())
    certain = outcome_probabilities(0.0, [[-1e9], [0.0], [1e9]], absolute, alpha=alpha, beta=beta)
    return np.ascontiguousarray(certain[np.asarray(observed), :, np.arange(len(alpha))])


@inlined
def real_change(detector: Detector, control: Vector, treatment: Vector) -> Vector:
    """The probability that a change is real, with the change's sign."""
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
    if detector.steepness == 4:
        # The default width needs no logarithm.
        square = minimum(size * size, 1e100)
        odds = square * square
    else:
        odds = exp2(maximum(minimum(detector.steepness * log2(maximum(size, _TINY)), 1000.0), -1000.0))
    return where(change < 0.0, -odds, odds) / (1.0 + odds)


@kernel
def _real_changes(detector: Detector, control: Floats, treatment: Floats, out: Floats) -> None:
    for at in range(len(out) // LANES):
        store(out, at, real_change(detector, load(control, at), load(treatment, at)))
