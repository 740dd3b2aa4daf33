"""The expected information gain of an experiment (Lindley 1956), in bits, from draws of the parameters.

Draws are along the last axis. One whose run was not OK is NaN, and is left out. Errors are by batch means
over consecutive draws, so they allow for a chain's autocorrelation.
"""

import math
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from netuq.engines.logic.instructions import LANES, load, splat, store
from netuq.jit.compiling import kernel
from netuq.jit.simd import exp2, maximum
from netuq.runtime.blocks import Arrays
from netuq.sampling.designs import Floats, batch_error

_BATCHES = 20
# Readings have outrun the draws if, on average, the draw that made one holds this share of its likelihood.
_SATURATED = 0.05
# Below this share, more draws to compare with would change the gain by about as little.
_ENOUGH = 0.005
_FEWEST_CONTRASTS = 250
_MOST_SIMULATED = 4000
# So that a gain of nothing reads 0.
_DIGITS = 12
_BITS_PER_NAT = 1 / math.log(2)


class _Noise(NamedTuple):
    """At a scale of 1. The density is proportional to exp(-|x|^power / power)."""

    power: int
    variance: float
    entropy: float


_NOISES = {"normal": _Noise(2, 1, math.log(math.tau * math.e) / 2), "laplace": _Noise(1, 2, 1 + math.log(2))}


def outcome_gain(chances: Floats, prediction: Floats | None = None) -> Arrays:
    """Sums over every outcome. `chances` are above 0, with the axes outcome, candidate and draw.

    With p a draw's chances and P their mean, the `gain` is the mean of sum(p log2(p / P)). `narrowing` is
    Var(E[q | outcome]) / Var(q), for a `prediction` q with a value per draw.
    """
    known = ~np.isnan(chances[0]) & (prediction is None or ~np.isnan(prediction))
    count = known.sum(axis=-1)
    with np.errstate(divide="ignore", invalid="ignore"):
        overall = chances.sum(axis=-1, where=known) / count
        terms = np.einsum("kcs,kcs->cs", chances, np.log2(chances / overall[..., None]))
        gain, error = _mean(terms, known)
        found = {"gain": np.abs(gain.round(_DIGITS)), "gain_error": error.round(_DIGITS)}
        if prediction is not None:
            centred = prediction - _mean(np.broadcast_to(prediction, known.shape), known)[0][:, None]
            after = ((chances * centred).sum(axis=-1, where=known) / (count * overall))[..., None]
            shared, squares = centred * (chances * after).sum(axis=0), (chances * after**2).sum(axis=0)
            found |= _narrowing(centred**2, shared, squares, known)
    return found | {"chances": overall.T, "failed": known.shape[-1] - count}


def reading_gain(
    centres: Floats, scales: Floats, noise: Floats, distribution: str, prediction: Floats | None = None
) -> dict[str, float]:
    """For readings `centres + scales * noise`, a row each, taken together. `noise` is drawn at a scale of 1.

    Each draw's simulated readings y are compared with L draws of other batches. The `gain` is the mean of
    log2(p(y | own draw) / mean of p(y | draw) over those and its own): the lower bound of van den Oord
    et al. (2018), which cannot pass log2(L + 1). Without its own, that is an upper bound. So is the gain of
    Gaussian readings with the same covariance, and `at_most` is the smaller.
    A `prediction` has a row per value.
    """
    values = np.empty((0, centres.shape[1])) if prediction is None else prediction
    usable = np.isfinite(np.vstack([centres, scales, values])).all(axis=0) & (scales > 0).all(axis=0)
    count, failed = int(usable.sum()), {"failed": float((~usable).sum())}
    if count < 2:
        return failed
    centres, scales, noise, values = (array[:, usable] for array in (centres, scales, noise, values))
    values = values - values.mean(axis=1, keepdims=True)
    rows = np.arange(0, count, -(-count // _MOST_SIMULATED))
    # Few draws to compare with suffice for a small gain.
    step = max(1, count // _FEWEST_CONTRASTS)
    while True:
        ratios, contrasts, after = _contrast(centres, scales, noise, distribution, values, rows, step)
        log_share = -np.logaddexp(0, np.log(contrasts) - ratios)
        share = np.exp(log_share).mean()
        if step == 1 or share < _ENOUGH + 1 / contrasts.mean():
            break
        step = max(1, step // 4)
    every = np.ones(len(rows), dtype=bool)
    gain, error = _mean((log_share + np.log(contrasts + 1)) * _BITS_PER_NAT, every)
    upper = min(ratios.mean(), _gaussian_bound(centres, scales, distribution)) * _BITS_PER_NAT
    found: dict[str, Any] = {"gain": max(float(gain), 0), "gain_error": error, "at_most": max(gain, upper, 0)}
    if prediction is not None:
        own = values[:, rows]
        found |= _narrowing((own * own).sum(0), (own * after).sum(0), (after * after).sum(0), every)
    found |= {"saturated": share > _SATURATED} | failed
    return {name: round(float(score), _DIGITS) for name, score in found.items()}


def _contrast(
    centres: Floats,
    scales: Floats,
    noise: Floats,
    distribution: str,
    values: Floats,
    rows: NDArray[np.intp],
    step: int,
) -> tuple[Floats, Floats, Floats]:
    """For the readings of each of `rows`, against every `step`th draw outside its batch: the log of its own
    likelihood over their mean one, how many they are, and their mean of `values` weighted by likelihood."""
    power, count = _NOISES[distribution].power, centres.shape[1]
    readings, heights = (centres + scales * noise).T, -np.log(scales).sum(axis=0)
    own = heights - (np.abs(noise) ** power).sum(axis=0) / power
    weighed, parts = np.vstack([np.ones(count), values]), []
    for start, stop in pairwise([*_batch_starts(count), count]):
        others, members = (
            np.r_[:start, stop:count][start % step :: step],
            rows[(start <= rows) & (rows < stop)],
        )
        # Whole vectors, filled up with repeats that count for nothing.
        filled = np.resize(others, len(others) + -len(others) % LANES)
        theirs = [array.take(filled, axis=-1) for array in (centres, 1 / scales, heights, weighed)]
        theirs[-1][:, len(others) :] = 0
        tops, sums = _weighted_sums(np.ascontiguousarray(readings[members]), power, *theirs)
        ratio = own[members] - tops - np.log(sums[0] / len(others))
        parts.append(np.vstack([ratio, np.full(len(members), len(others)), sums[1:] / sums[0]]))
    joined = np.hstack(parts)
    return joined[0], joined[1], joined[2:]


@kernel
def _weighted_sums(
    readings: Floats, power: int, centres: Floats, inverses: Floats, heights: Floats, values: Floats
) -> tuple[Floats, Floats]:
    """For each row of readings: the top log-likelihood, and sums of `values` times the likelihood over it."""
    tops, sums = np.empty(len(readings)), np.empty((len(values), len(readings)))
    weights, lanes, vectors = np.empty(len(heights)), np.empty(LANES), len(heights) // LANES
    for row in range(len(readings)):
        source = heights
        for time in range(len(centres)):
            reading, centre, inverse, top = readings[row, time], centres[time], inverses[time], splat(-1e300)
            for at in range(vectors):
                size = abs(reading - load(centre, at)) * load(inverse, at)
                log = load(source, at) - (0.5 * size * size if power == 2 else size)
                store(weights, at, log)
                top = maximum(top, log)
            store(lanes, 0, top)
            source = weights
        highest = tops[row] = lanes.max()
        for at in range(vectors):
            store(weights, at, exp2(maximum((load(weights, at) - highest) * _BITS_PER_NAT, -200.0)))
        for which in range(len(values)):
            total, value = splat(0.0), values[which]
            for at in range(vectors):
                total = total + load(weights, at) * load(value, at)
            store(lanes, 0, total)
            sums[which, row] = lanes.sum()
    return tops, sums


def _gaussian_bound(centres: Floats, scales: Floats, distribution: str) -> float:
    """In nats. Of all readings with one covariance, Gaussian ones have the most entropy."""
    _, variance, entropy = _NOISES[distribution]
    spread = np.sqrt(variance * (scales**2).mean(axis=1, keepdims=True))
    # Singular values stay accurate where the determinant of a covariance would not.
    deviations = (centres - centres.mean(axis=1, keepdims=True)) / (spread * math.sqrt(centres.shape[1] - 1))
    signal = np.log(np.hypot(1, np.linalg.svd(deviations, compute_uv=False))).sum()
    return float(signal + (np.log(spread / scales).mean(axis=1) + _NOISES["normal"].entropy - entropy).sum())


def _narrowing(variance: Floats, shared: Floats, squares: Floats, known: NDArray[np.bool_]) -> Arrays:
    """E[q m] / E[q q], from each draw's q q, q m and m m. Here q is the centred prediction and m its mean
    after the experiment. The noise of m cancels in q m, as it would not in m m."""
    total = _mean(variance, known)[0]
    with np.errstate(divide="ignore", invalid="ignore"):
        share = _mean(shared, known)[0] / total
        error = _mean(2 * shared - squares - share[..., None] * variance, known)[1] / total
    return {"narrowing": np.clip(share, 0, 1), "narrowing_error": error}


def _mean(terms: Floats, known: NDArray[np.bool_]) -> tuple[Floats, Floats]:
    """The mean of the known terms, and its standard error."""
    starts = _batch_starts(terms.shape[-1])
    sums, sizes = (
        np.add.reduceat(x, starts, axis=-1, dtype=float) for x in (np.where(known, terms, 0), known)
    )
    with np.errstate(invalid="ignore"):
        return sums.sum(axis=-1) / sizes.sum(axis=-1), batch_error(sums, sizes)


def _batch_starts(count: int) -> NDArray[np.intp]:
    return np.arange(0, count, -(-count // _BATCHES))
