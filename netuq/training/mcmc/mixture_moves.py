"""Proposals that would leave a mixture of Student's t distributions as it is, if that were the posterior."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from netuq.jit.compiling import allocating_kernel, inlined, kernel, subroutine
from netuq.sampling.metropolis import TARGET_ACCEPTANCE, Floats, Walkers
from netuq.training.mcmc.mixtures import FREEDOM, Mixture

_JUMP, _STEP, _LINE = range(3)
# A walker's random numbers. The last is the first of a normal vector, or of the point to jump to.
_KIND, _COMPONENT, _ANGLE, _CHI_SQUARE, _DIRECTION, _VECTOR = range(6)
_SHARE_OF_STEPS, _LINE_ANGLE, _JITTER, _TRIES = 0.65, 1.2, 0.7, 100


class MixtureMove(NamedTuple):
    """With probability `jumps`, a new draw of the mixture. Otherwise a move within one of its components.

    The component is drawn given the position, and so is the scale r that makes it normal. In its own units,
    z then goes to z cos(a) + r sin(a) noise (Cotter et al. 2013, doi:10.1214/13-STS421): in all directions
    by the component's `angles`, or along one of its `lines`. Each is reversible for the mixture q, so the
    Hastings ratio is q(position) / q(proposal).

    In `means` and `inverses` the last axis runs over the components, so that densities work on vectors.
    """

    jumps: float
    weights: Floats
    log_heights: Floats
    means: Floats
    inverses: Floats
    roots: Floats
    lines: Floats
    angles: Floats
    bounds: Floats

    @classmethod
    def of(cls, mixture: Mixture, angles: Floats, bounds: Floats, jumps: float) -> MixtureMove:
        """The move for a mixture, whose jumps stay between the two rows of `bounds`."""
        inverses, weights = np.linalg.inv(mixture.roots), mixture.weights / mixture.weights.sum()
        # For each parameter: the line on which it moves alone, and that on which the others follow it.
        lines = np.concatenate([inverses.transpose(0, 2, 1), mixture.roots], axis=1)
        lines /= np.linalg.norm(lines, axis=2, keepdims=True)
        heights = np.log(weights) - mixture.log_volumes
        arrays = weights, heights, mixture.means.T, inverses.transpose(1, 2, 0), mixture.roots, lines
        return cls(jumps, *(np.array(array, order="C") for array in (*arrays, angles, bounds)))

    def noise(self, generator: np.random.Generator, shape: tuple[int, int, int]) -> Floats:
        """The random numbers of `propose`, for that many steps, walkers and parameters."""
        return _noise(self, generator, shape[0] * shape[1]).reshape(*shape[:2], -1)

    def propose(self, walkers: Walkers, noise: Floats, proposal: Floats) -> None:
        """Write each walker's proposal, and its `log_hastings`."""
        _propose(self, walkers, noise, proposal)

    def learn(self, walkers: Walkers, noise: Floats, step: int, learning: int) -> None:
        """Tune each walker's `scale`, by which it multiplies the angles."""
        _tune(walkers, noise)


@kernel
def _tune(walkers: Walkers, noise: Floats) -> None:
    for w in range(len(noise)):
        if noise[w, _KIND] == _STEP:
            tuned = walkers.scale[w] * math.exp(0.3 * (walkers.chance[w] - TARGET_ACCEPTANCE))
            walkers.scale[w] = min(max(tuned, 1e-3), 30.0)


@allocating_kernel
def _noise(move: MixtureMove, generator: np.random.Generator, count: int) -> Floats:
    size = len(move.means)
    noise, white = np.zeros((count, _VECTOR + size)), np.empty(size)
    for row in noise:
        if generator.random() >= move.jumps:
            row[_KIND] = _STEP if generator.random() < _SHARE_OF_STEPS else _LINE
            row[_COMPONENT] = generator.random()
            row[_ANGLE] = math.exp(_JITTER * generator.standard_normal())
            row[_CHI_SQUARE] = generator.chisquare(FREEDOM + size)
            row[_DIRECTION] = generator.random() * 2 * size
            for i in range(size):
                row[_VECTOR + i] = generator.standard_normal()
            continue
        # Drawing again until the point is within the bounds changes the density by a constant factor.
        for _ in range(_TRIES):
            k = _chosen(move.weights, generator.random())
            radius, inside = math.sqrt(FREEDOM / generator.chisquare(FREEDOM)), True
            for i in range(size):
                white[i] = radius * generator.standard_normal()
                row[_VECTOR + i] = _coordinate(move, k, i, white)
                inside = move.bounds[0, i] <= row[_VECTOR + i] <= move.bounds[1, i]
                if not inside:
                    break
            if inside:
                break
    return noise


@allocating_kernel
def _propose(move: MixtureMove, walkers: Walkers, noise: Floats, proposal: Floats) -> None:
    size, count = move.means.shape
    offsets, whites = np.empty((size, count)), np.empty((size, count))
    shares, white = np.empty(count), np.empty(size)
    for w in range(len(noise)):
        before = _log_density(move, walkers.position[w], offsets, whites, shares)
        if noise[w, _KIND] == _JUMP:
            for i in range(size):
                proposal[w, i] = noise[w, _VECTOR + i]
        else:
            k = _chosen(shares, noise[w, _COMPONENT])
            for i in range(size):
                white[i] = whites[i, k]
            _rotate(move, k, walkers.scale[w], noise[w], white)
            for i in range(size):
                proposal[w, i] = _coordinate(move, k, i, white)
        walkers.log_hastings[w] = before - _log_density(move, proposal[w], offsets, whites, shares)


@inlined
def _rotate(move: MixtureMove, k: int, scale: float, noise: Floats, white: Floats) -> None:
    line, square, along = move.lines[k, int(noise[_DIRECTION])], 0.0, 0.0
    for i in range(len(white)):
        square += white[i] ** 2
        along += white[i] * line[i]
    usual = move.angles[k] * scale if noise[_KIND] == _STEP else _LINE_ANGLE
    angle = min(usual * noise[_ANGLE], math.pi / 2)
    keep, push = math.cos(angle), math.sin(angle) * math.sqrt((FREEDOM + square) / noise[_CHI_SQUARE])
    for i in range(len(white)):
        if noise[_KIND] == _STEP:
            white[i] = keep * white[i] + push * noise[_VECTOR + i]
        else:
            white[i] += line[i] * ((keep - 1) * along + push * noise[_VECTOR])


@inlined
def _chosen(shares: Floats, uniform: float) -> int:
    for k in range(len(shares) - 1):
        uniform -= shares[k]
        if uniform < 0:
            return k
    return len(shares) - 1


@inlined
def _coordinate(move: MixtureMove, k: int, i: int, white: Floats) -> float:
    offset = 0.0
    for j in range(i + 1):
        offset += move.roots[k, i, j] * white[j]
    return float(move.means[i, k] + offset)


@subroutine
def _log_density(move: MixtureMove, point: Floats, offsets: Floats, whites: Floats, shares: Floats) -> float:
    """Also writes the point in each component's own units, and each component's share of the density."""
    size, count = move.means.shape
    for k in range(count):
        shares[k] = FREEDOM
    for i in range(size):
        for k in range(count):
            offsets[i, k] = point[i] - move.means[i, k]
            whites[i, k] = 0.0
        for j in range(i + 1):
            for k in range(count):
                whites[i, k] += move.inverses[i, j, k] * offsets[j, k]
        for k in range(count):
            shares[k] += whites[i, k] ** 2
    highest, total = -math.inf, 0.0
    for k in range(count):
        shares[k] = move.log_heights[k] - (FREEDOM + size) / 2 * math.log(shares[k])
        highest = max(highest, shares[k])
    for k in range(count):
        shares[k] = math.exp(shares[k] - highest) if shares[k] > highest - 40 else 0.0
        total += shares[k]
    for k in range(count):
        shares[k] /= total
    return highest + math.log(total)
