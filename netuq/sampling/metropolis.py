"""The steps of random-walk Metropolis for a batch of walkers, callable from Python and from compiled code.

They change their arrays in place, and are given their random numbers. A loop in Python reads:

    walkers = Walkers.start(position, log_prior(position), log_likelihood(position), spread)
    proposal = np.empty_like(position)
    for step in range(steps):
        propose(walkers, generator.standard_normal(position.shape), proposal)
        accept(walkers, proposal, log_prior(proposal), log_likelihood(proposal), generator.random(count))
        if step < warmup:
            adapt(walkers, step, True)
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from netuq.jit.compiling import allocating_kernel, kernel

Floats = NDArray[np.float64]

# The best rate for a random walk in many dimensions (Roberts, Gelman and Gilks 1997).
TARGET_ACCEPTANCE = 0.234


class Walkers(NamedTuple):
    """The state of some chains, each of which samples prior * likelihood^beta. The first axis is theirs.

    A step is `scale * noise @ factor`. Each `factor` is upper triangular, or one row that stands for a
    diagonal. `mean` is the running mean that `adapt` keeps, and `chance` the last probability of acceptance.
    A move that is not symmetric sets `log_hastings` to ln q(position | proposal) - ln q(proposal | position).
    """

    position: Floats
    log_prior: Floats
    log_likelihood: Floats
    beta: Floats
    scale: Floats
    factor: Floats
    mean: Floats
    chance: Floats
    log_hastings: Floats

    @classmethod
    def start(
        cls,
        position: ArrayLike,
        log_prior: ArrayLike,
        log_likelihood: ArrayLike,
        spread: ArrayLike,
        *,
        diagonal: bool = False,
    ) -> Walkers:
        """Walkers at the rows of `position`, whose steps have the standard deviations `spread`.

        With `diagonal` they learn no correlations, which would take too long in hundreds of dimensions.
        """
        points = np.array(position, dtype=float, order="C")
        count, size = points.shape
        spreads = np.broadcast_to(np.asarray(spread, dtype=float), size)
        factor = np.tile(spreads if diagonal else np.diag(spreads), (count, 1, 1))
        prior, likelihood, beta, scale, chance = (
            np.full(count, value, dtype=float) for value in (log_prior, log_likelihood, 1, 1, 0)
        )
        return cls(points, prior, likelihood, beta, scale, factor, points.copy(), chance, np.zeros(count))


@kernel
def propose(walkers: Walkers, noise: Floats, proposal: Floats) -> None:
    """Write each walker's next candidate into `proposal`, from standard normal `noise` of the same shape."""
    position, factor = walkers.position, walkers.factor
    count, size = position.shape
    for w in range(count):
        for i in range(size):
            proposal[w, i] = position[w, i]
        for j in range(size):
            push = walkers.scale[w] * noise[w, j]
            if factor.shape[1] == 1:
                proposal[w, j] += push * factor[w, 0, j]
            else:
                for i in range(j, size):
                    proposal[w, i] += push * factor[w, j, i]


@kernel
def accept(
    walkers: Walkers, proposal: Floats, log_prior: Floats, log_likelihood: Floats, uniform: Floats
) -> int:
    """Move each walker to its proposal with the probability of Hastings (1970), and count the moves.

    A proposal whose density is not finite is refused.
    """
    moves = 0
    for w in range(len(uniform)):
        change = log_prior[w] - walkers.log_prior[w] + walkers.log_hastings[w]
        change += walkers.beta[w] * (log_likelihood[w] - walkers.log_likelihood[w])
        possible = math.isfinite(log_prior[w] + log_likelihood[w])
        walkers.chance[w] = (math.exp(change) if change < 0 else 1.0) if possible else 0.0
        if uniform[w] < walkers.chance[w]:
            moves += 1
            walkers.log_prior[w], walkers.log_likelihood[w] = log_prior[w], log_likelihood[w]
            for i in range(proposal.shape[1]):
                walkers.position[w, i] = proposal[w, i]
    return moves


@allocating_kernel
def adapt(walkers: Walkers, step: int, shape: bool) -> None:
    """Tune each walker's `scale` toward the target acceptance, and with `shape` its `factor` too.

    This is algorithm 4 of Andrieu and Thoms (2008): `factor` is the Cholesky factor of a running covariance.
    Step n has weight n^2 in it, so that the way in from a distant start is forgotten.
    """
    factor, mean = walkers.factor, walkers.mean
    count, size = mean.shape
    gain, weight = (step + 1.0) ** -0.5, 3.0 / (step + 30.0 * size)
    keep, root = math.sqrt(1 - weight), math.sqrt(weight)
    offset = np.empty(size)
    for w in range(count):
        walkers.scale[w] *= math.exp(gain * (walkers.chance[w] - TARGET_ACCEPTANCE))
        if not shape:
            continue
        for i in range(size):
            offset[i] = root * (walkers.position[w, i] - mean[w, i])
            mean[w, i] += root * offset[i]
        for j in range(size):
            row = j if factor.shape[1] > 1 else 0
            length = math.sqrt(factor[w, row, j] ** 2 + offset[j] ** 2)
            cosine, sine = factor[w, row, j] / length, offset[j] / length
            factor[w, row, j] = keep * length
            # A Givens rotation folds the offset into this row.
            for i in range(j + 1, factor.shape[1]):
                entry = factor[w, j, i]
                factor[w, j, i] = keep * (cosine * entry + sine * offset[i])
                offset[i] = cosine * offset[i] - sine * entry


@kernel
def exchange(walkers: Walkers, step: int, uniform: Floats, refusals: Floats) -> None:
    """Offer neighbours on a ladder of temperatures each other's places: even pairs, then odd, by `step`.

    Each ladder is consecutive walkers, from beta 1 down. The probability that walker w was refused the place
    of w + 1 is added to `refusals[w]` (Syed et al. 2022, doi:10.1111/rssb.12464).
    """
    beta, prior, likelihood = walkers.beta, walkers.log_prior, walkers.log_likelihood
    position, rung = walkers.position, 0
    for w in range(len(beta) - 1):
        rung = 0 if beta[w] == 1 else rung + 1
        if beta[w + 1] == 1 or (rung + step) % 2:
            continue
        chance = math.exp(min(0.0, (beta[w] - beta[w + 1]) * (likelihood[w + 1] - likelihood[w])))
        refusals[w] += 1 - chance
        if uniform[w] < chance:
            prior[w], prior[w + 1] = prior[w + 1], prior[w]
            likelihood[w], likelihood[w + 1] = likelihood[w + 1], likelihood[w]
            for i in range(position.shape[1]):
                position[w, i], position[w + 1, i] = position[w + 1, i], position[w, i]
