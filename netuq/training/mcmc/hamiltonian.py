"""Hamiltonian trajectories between Metropolis steps, for posteriors that a mixture follows poorly."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from netuq.jit.compiling import kernel
from netuq.runtime.blocks import Arrays
from netuq.sampling.metropolis import Floats, Walkers, accept
from netuq.training.mcmc.random_walk import ACCEPTED, EVALUATED, FAILED, Segment, Step, Target

if TYPE_CHECKING:
    from netuq.training.likelihood.objective import Objective

_METROPOLIS_STEPS, _MOST_LEAPFROGS, _MOST_BOUNCES = 100, 50, 50
# In standard deviations of the posterior.
_LENGTH = 1.3
# A leapfrog is a random share of the usual narrowest width, so that some suit the narrower places too.
_SHARES = (0.3, 1.1)


@dataclass(frozen=True)
class WithTrajectories:
    """A `Step` that takes turns between `metropolis` and Hamiltonian Monte Carlo (Neal 2011).

    `root` is the Cholesky factor of the inverse mass, and `width` the posterior's narrowest in those units.
    The gradients only steer, and the target judges the end. A trajectory counts as the steps that it costs.
    """

    metropolis: Step
    objective: Objective
    root: Floats
    width: float

    @classmethod
    def at(cls, metropolis: Step, objective: Objective, root: Floats, points: Floats) -> WithTrajectories:
        """With the width that the Gauss-Newton matrix gives at most of these points."""
        stiffest = np.linalg.eigvalsh(root.T @ objective.derivatives(points).gauss_newton @ root)[:, -1]
        return cls(metropolis, objective, root, 1 / math.sqrt(max(float(np.median(stiffest)), 4.0)))

    def __call__(
        self, target: Target, walkers: Walkers, segment: Segment, generator: np.random.Generator
    ) -> Arrays:
        (count, size), thin = walkers.position.shape, segment.thin
        leapfrogs = min(math.ceil(_LENGTH / (self.width * sum(_SHARES) / 2)), _MOST_LEAPFROGS)
        cycle = _METROPOLIS_STEPS + leapfrogs * (1 + size // 2)
        tallies, draws = np.zeros((FAILED + 1, count)), [np.empty((0, count, size + 1))]
        step, end = segment.first, segment.first + segment.steps
        while step < end:
            phase = step % cycle
            if phase < _METROPOLIS_STEPS:
                steps = min(_METROPOLIS_STEPS - phase, end - step)
                result = self.metropolis(
                    target, walkers, segment._replace(first=step, steps=steps), generator
                )
                tallies += result["tallies"]
                draws.append(result["kept"])
            else:
                steps = min(cycle - phase, end - step)
                if phase == _METROPOLIS_STEPS:
                    tallies[FAILED] += self._trajectory(target, walkers, leapfrogs, generator)
                    tallies[EVALUATED] += cycle - phase
                tallies[ACCEPTED] += steps * walkers.chance
                repeats = (step + steps) // thin - step // thin if thin else 0
                draws.append(
                    np.tile(np.column_stack([walkers.position, walkers.log_likelihood]), (repeats, 1, 1))
                )
            step += steps
        return {**walkers._asdict(), "tallies": tallies, "kept": np.concatenate(draws)}

    def _trajectory(
        self, target: Target, walkers: Walkers, leapfrogs: int, generator: np.random.Generator
    ) -> Floats:
        """Offer each walker the end of a trajectory, and say whose could not be solved."""
        position, covariance = walkers.position.copy(), self.root @ self.root.T
        bounds = np.ascontiguousarray(self.objective.bounds.T)
        lengths = self.width * np.exp(generator.uniform(*np.log(_SHARES), len(position)))
        momentum = generator.standard_normal(position.shape)
        velocity = momentum @ self.root.T
        for leapfrog in range(leapfrogs + 1):
            gradient = self.objective.derivatives(position, hessian=False).gradient
            share = 0.5 if leapfrog in (0, leapfrogs) else 1.0
            velocity += share * lengths[:, None] * (gradient @ covariance)
            if leapfrog < leapfrogs:
                _drift(position, velocity, lengths, covariance, bounds)
        with np.errstate(all="ignore"):
            after = ((velocity @ np.linalg.inv(self.root).T) ** 2).sum(axis=1)
        walkers.log_hastings[:] = np.nan_to_num(((momentum**2).sum(axis=1) - after) / 2, nan=-np.inf)
        found = target(position)
        accept(walkers, position, found.log_prior, found.log_likelihood, generator.random(len(position)))
        return found.failed.astype(float)


@kernel
def _drift(position: Floats, velocity: Floats, lengths: Floats, covariance: Floats, bounds: Floats) -> None:
    """Move in straight lines, and bounce off the bounds. Too many bounces make the velocity NaN."""
    count, size = position.shape
    for w in range(count):
        left = lengths[w]
        for _ in range(_MOST_BOUNCES):
            time, wall = left, -1
            for i in range(size):
                until = (bounds[1 if velocity[w, i] > 0 else 0, i] - position[w, i]) / velocity[w, i]
                if until < time:
                    time, wall = until, i
            if not math.isfinite(time * velocity[w, 0]):
                break
            for i in range(size):
                position[w, i] = min(max(position[w, i] + time * velocity[w, i], bounds[0, i]), bounds[1, i])
            left -= time
            if wall < 0:
                break
            push = 2 * velocity[w, wall] / covariance[wall, wall]
            for i in range(size):
                velocity[w, i] -= push * covariance[wall, i]
        if left > 0:
            for i in range(size):
                velocity[w, i] = math.nan
