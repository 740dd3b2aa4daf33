"""Moves of all parameters at once. A move owns its random numbers, its proposal and its Hastings ratio.

It is a named tuple of numbers and arrays. Numba compiles its `propose` and `learn` as they stand.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from netuq.sampling.metropolis import Floats, Walkers, adapt, propose
from netuq.training.mcmc.mixture_moves import MixtureMove

# What a walker learns as it goes.
NOTHING, SCALE, SHAPE = range(3)


class RandomWalk(NamedTuple):
    """A normal step of the walker's own shape, times exp(`jitter` * a normal number)."""

    jitter: float

    def for_walkers(self, count: int) -> RandomWalk:
        """This move needs no room to work."""
        return self

    def noise(self, generator: np.random.Generator, shape: tuple[int, int, int]) -> Floats:
        """The random numbers of `propose`, for that many steps, walkers and parameters."""
        noise = generator.standard_normal(shape)
        if self.jitter:
            noise *= generator.lognormal(0, self.jitter, (*shape[:2], 1))
        return noise

    def propose(self, walkers: Walkers, noise: Floats, proposal: Floats) -> None:
        """Write each walker's proposal. This move is symmetric, so it leaves `log_hastings` at 0."""
        propose(walkers, noise, proposal)

    def learn(self, walkers: Walkers, noise: Floats, step: int, shape: bool) -> None:
        """Tune the move after a step of the warm-up."""
        adapt(walkers, step, shape)


# Naming every move here also tells Numba's cache which files the compiled loop is made from.
Move = RandomWalk | MixtureMove
