"""Proposals that would leave a mixture of Student's t distributions as it is, if that were the posterior."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from netuq.jit.compiling import allocating_kernel, inlined, subroutine
from netuq.sampling.metropolis import TARGET_ACCEPTANCE, Floats, Walkers, adapt, propose
from netuq.training.mcmc.mixtures import FREEDOM, Mixture

# A walker's random numbers follow a normal vector, or the point to jump to.
_KIND, _COMPONENT, _ANGLE, _CHI_SQUARE, _DIRECTION = range(-5, 0)
_JUMP, _STEP, _LINE = range(3)
_SHARE_OF_STEPS, _LINE_ANGLE, _JITTER = 0.65, 1.2, 0.7
_MOST_TRIES, _MOST_BOUNCES = 100, 50


class MixtureMove(NamedTuple):
    """With probability `jumps`, a new draw of the mixture. Otherwise a move within one of its components.

    The component is drawn given the position, and so is the scale r that makes it normal. In its own units,
    z then goes to z cos(a) + r sin(a) noise (Cotter et al. 2013, doi:10.1214/13-STS421): in all directions
    by the component's `angles`, or along one of its `lines`. Each is reversible for the mixture q within the
    bounds, so the Hastings ratio is q(position) / q(proposal).

    Without components, walkers take adaptive steps of their own. Thus a training compiles only one loop.

    In `origins` and `inverses` the last axis runs over the components, so that densities work on vectors.
    `known` has for each walker its position and its last proposal, each followed by the components' shares
    of the density there and by the log density.
    """

    jumps: float
    weights: Floats
    heights: Floats
    means: Floats
    origins: Floats
    inverses: Floats
    roots: Floats
    lines: Floats
    angles: Floats
    bounds: Floats
    known: Floats

    @classmethod
    def of(cls, mixture: Mixture, angles: Floats, bounds: Floats, jumps: float) -> MixtureMove:
        """The move for a mixture, whose jumps and steps stay between the two rows of `bounds`."""
        inverses, weights = np.linalg.inv(mixture.roots), mixture.weights / mixture.weights.sum()
        means, size = mixture.means.clip(*bounds), bounds.shape[1]
        # For each parameter: the line on which it moves alone, and that on which the others follow it.
        lines = np.concatenate([inverses.transpose(0, 2, 1), mixture.roots], axis=1)
        lines /= np.linalg.norm(lines, axis=2, keepdims=True)
        heights = np.exp((np.log(weights) - mixture.log_volumes) * 2 / (FREEDOM + size))
        origins, known = -np.einsum("kij,kj->ik", inverses, means), np.empty((0, 2, 0))
        arrays = weights, heights, means, origins, inverses.transpose(1, 2, 0), mixture.roots, lines, angles
        return cls._make([jumps, *(np.array(array, order="C") for array in (*arrays, bounds, known))])

    @classmethod
    def without_components(cls, bounds: Floats) -> MixtureMove:
        """The move by which walkers explore before there is a mixture."""
        none, size = np.empty(0), bounds.shape[1]
        return cls.of(Mixture(none, np.empty((0, size)), np.empty((0, size, size))), none, bounds, 0.0)

    def for_walkers(self, count: int) -> MixtureMove:
        """A copy with room to work on that many walkers, in one thread."""
        return self._replace(known=np.full((count, 2, sum(self.means.shape) + 1), np.nan))

    def noise(self, generator: np.random.Generator, shape: tuple[int, int, int]) -> Floats:
        """The random numbers of `propose`, for that many steps, walkers and parameters."""
        count, size = shape[0] * shape[1], shape[2]
        noise = np.empty((count, size - _KIND))
        kinds = self.jumps, self.jumps + _SHARE_OF_STEPS * (1 - self.jumps)
        noise[:, _KIND] = np.searchsorted(kinds, generator.random(count), side="right")
        noise[:, _COMPONENT] = generator.random(count)
        noise[:, _ANGLE] = generator.lognormal(0, _JITTER, count)
        noise[:, _CHI_SQUARE] = generator.chisquare(FREEDOM + size, count)
        noise[:, _DIRECTION] = generator.integers(2 * size, size=count)
        _draw_vectors(self, generator, noise)
        return noise.reshape(*shape[:2], -1)

    def propose(self, walkers: Walkers, noise: Floats, proposal: Floats) -> None:
        """Write each walker's proposal, and its `log_hastings`."""
        if len(self.weights):
            _propose(self, walkers, noise, proposal)
        else:
            propose(walkers, noise, proposal)

    def learn(self, walkers: Walkers, noise: Floats, step: int, shape: bool) -> None:
        """Tune each walker's `scale`, by which it multiplies the angles."""
        if not len(self.weights):
            adapt(walkers, step, shape)
            return
        for w in range(len(noise)):
            if noise[w, _KIND] == _STEP:
                tuned = walkers.scale[w] * math.exp(0.3 * (walkers.chance[w] - TARGET_ACCEPTANCE))
                walkers.scale[w] = min(max(tuned, 1e-3), 30.0)


@allocating_kernel
def _draw_vectors(move: MixtureMove, generator: np.random.Generator, noise: Floats) -> None:
    size = move.means.shape[1]
    white = np.empty(size)
    for row in noise:
        if row[_KIND] != _JUMP:
            for i in range(size):
                row[i] = generator.standard_normal()
            continue
        # Drawing again until the point is within the bounds changes the density by a constant factor.
        for _ in range(_MOST_TRIES):
            k, product, inside = _chosen(move.weights, generator.random()), 1.0, True
            # This gives a chi-square number, and compiles sooner than the generator's own.
            for _ in range(FREEDOM // 2):
                product *= generator.random()
            radius = math.sqrt(FREEDOM / (-2 * math.log(product)))
            for i in range(size):
                white[i] = radius * generator.standard_normal()
                row[i] = move.means[k, i] + _times_root(move, k, i, white)
                inside = move.bounds[0, i] <= row[i] <= move.bounds[1, i]
                if not inside:
                    break
            if inside:
                break


@allocating_kernel
def _propose(move: MixtureMove, walkers: Walkers, noise: Floats, proposal: Floats) -> None:
    count, size = move.means.shape
    sums, white, velocity = np.empty(count), np.empty(size), np.empty(size)
    for w in range(len(noise)):
        position, here, there = walkers.position[w], move.known[w, 0], move.known[w, 1]
        if _starts_with(there, position):
            for i in range(len(here)):
                here[i] = there[i]
        elif not _starts_with(here, position):
            _describe(move, position, sums, here)
        if noise[w, _KIND] == _JUMP:
            for i in range(size):
                proposal[w, i] = noise[w, i]
        else:
            k = _chosen(here[size:-1], noise[w, _COMPONENT])
            _rotate(move, k, walkers.scale[w], noise[w], position, white, velocity, proposal[w])
        _describe(move, proposal[w], sums, there)
        walkers.log_hastings[w] = here[-1] - there[-1]


@subroutine
def _rotate(
    move: MixtureMove,
    k: int,
    scale: float,
    noise: Floats,
    position: Floats,
    white: Floats,
    velocity: Floats,
    proposal: Floats,
) -> None:
    line, square, along = move.lines[k, int(noise[_DIRECTION])], 0.0, 0.0
    for i in range(len(white)):
        white[i] = 0.0
        for j in range(i + 1):
            white[i] += move.inverses[i, j, k] * (position[j] - move.means[k, j])
        square += white[i] ** 2
        along += white[i] * line[i]
    usual = move.angles[k] * scale if noise[_KIND] == _STEP else _LINE_ANGLE
    angle, radius = (
        min(usual * noise[_ANGLE], math.pi / 2),
        math.sqrt((FREEDOM + square) / noise[_CHI_SQUARE]),
    )
    if noise[_KIND] == _LINE:
        length = (math.cos(angle) - 1) * along + math.sin(angle) * radius * noise[0]
        for i in range(len(white)):
            proposal[i] = position[i] + length * _times_root(move, k, i, line)
        return
    for i in range(len(white)):
        proposal[i], velocity[i] = position[i] - move.means[k, i], radius * _times_root(move, k, i, noise)
    _bounce(move, k, angle, proposal, velocity, white)
    for i in range(len(white)):
        proposal[i] += move.means[k, i]


@inlined
def _bounce(move: MixtureMove, k: int, angle: float, offset: Floats, velocity: Floats, spare: Floats) -> None:
    """Turn the offset from a component's mean by the angle, and reflect it at the bounds.

    This is the motion of Pakman and Paninski (2014, doi:10.1080/10618600.2013.788448). Angles are kept as
    the tangents of their halves. Too many bounces make the offset NaN, which is refused.
    """
    left = math.tan(angle / 2)
    for _ in range(_MOST_BOUNCES):
        turn, wall = left, -1
        for i in range(len(offset)):
            for side in range(2):
                sign, bound = 2 * side - 1, move.bounds[side, i] - move.means[k, i]
                square = velocity[i] ** 2 - (bound - offset[i]) * (bound + offset[i])
                if square > 0:
                    gap, speed = max(sign * (bound - offset[i]), 0.0), sign * velocity[i] + math.sqrt(square)
                    if gap < turn * speed and (gap > 0 or sign * velocity[i] > 0):
                        turn, wall = gap / speed, i
        cosine, sine = (1 - turn**2) / (1 + turn**2), 2 * turn / (1 + turn**2)
        for i in range(len(offset)):
            before = offset[i]
            offset[i], velocity[i] = (
                cosine * before + sine * velocity[i],
                cosine * velocity[i] - sine * before,
            )
        if wall < 0:
            return
        left = (left - turn) / (1 + left * turn)
        for i in range(len(offset)):
            spare[i] = _times_root(move, k, i, move.roots[k, wall])
        push = 2 * velocity[wall] / spare[wall]
        for i in range(len(offset)):
            velocity[i] -= push * spare[i]
    offset[0] = math.nan


@inlined
def _starts_with(row: Floats, point: Floats) -> bool:
    same = True
    for i in range(len(point)):
        same &= row[i] == point[i]
    return same


@inlined
def _chosen(shares: Floats, uniform: float) -> int:
    for k in range(len(shares) - 1):
        uniform -= shares[k]
        if uniform < 0:
            return k
    return len(shares) - 1


@inlined
def _times_root(move: MixtureMove, k: int, i: int, white: Floats) -> float:
    total = 0.0
    for j in range(i + 1):
        total += move.roots[k, i, j] * white[j]
    return total


@subroutine
def _describe(move: MixtureMove, point: Floats, sums: Floats, row: Floats) -> None:
    """Write a row of `known`."""
    count, size = move.means.shape
    shares = row[size:-1]
    for k in range(count):
        shares[k] = FREEDOM
    for i in range(size):
        row[i], inverse, odd = point[i], move.inverses[i], (i + 1) % 4
        for k in range(count):
            sums[k] = move.origins[i, k]
        for j in range(odd):
            a = point[j]
            for k in range(count):
                sums[k] += inverse[j, k] * a
        # Four terms at a time save most of the writing to memory.
        for j in range(odd, i + 1, 4):
            a, b, c, d = point[j], point[j + 1], point[j + 2], point[j + 3]
            first, second, third, fourth = inverse[j], inverse[j + 1], inverse[j + 2], inverse[j + 3]
            for k in range(count):
                sums[k] += (first[k] * a + second[k] * b) + (third[k] * c + fourth[k] * d)
        for k in range(count):
            shares[k] += sums[k] ** 2
    highest, total = 0.0, 0.0
    for k in range(count):
        shares[k] = math.sqrt(move.heights[k] / shares[k])
    for k in range(count):
        highest = max(highest, shares[k])
    for k in range(count):
        shares[k] = (shares[k] / highest) ** (FREEDOM + size)
        total += shares[k]
    for k in range(count):
        shares[k] /= total
    row[-1] = (FREEDOM + size) * math.log(highest) + math.log(total)
