"""The Metropolis loop, which runs in Python or compiled, and one round of it as a pure function of arrays."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from netuq.runtime.blocks import Arrays, block_generator
from netuq.sampling.metropolis import Floats, Walkers, accept, adapt, exchange, propose

# What a walker learns as it goes.
NOTHING, SCALE, SHAPE = range(3)
# The rows of the tallies: sums over steps, for each walker.
ACCEPTED, REFUSED_EXCHANGE, EVALUATED, FAILED = range(4)
_RANDOM_NUMBERS_AT_ONCE = 2**16


class Densities(NamedTuple):
    """A log prior and a log-likelihood for each point, and whether its solve failed."""

    log_prior: Floats
    log_likelihood: Floats
    failed: NDArray[np.bool_]


class Stretch(NamedTuple):
    """Some steps from number `first` on. The state after every `thin`th is kept, unless that is 0."""

    first: int
    steps: int
    learning: int = NOTHING
    thin: int = 0


class Target(ABC):
    """What a sampler draws from. It pickles, and threads may share it if it `releases_gil`.

    `batch` is how many points it likes to be given at once, and `cost` how many proposals make one step.
    `switches` are the columns of a point that are 0 or 1.
    """

    releases_gil = False
    batch = 8
    cost = 1
    switches: tuple[int, ...] = ()

    @abstractmethod
    def __call__(self, points: Floats) -> Densities:
        """The densities at each row of `points`. Where the prior is 0 no likelihood is needed."""

    def loop(self, walkers: int) -> tuple[Any, Any]:
        """`advance` or a compiled copy of it, and its first argument for that many walkers."""
        return advance, self

    def budget(self, points: Floats) -> int:
        """How many evaluations at points like these take some minutes. This never depends on a clock."""
        return 1_000_000

    def round(self, seed: int, jitter: float) -> Callable[[Block], Arrays]:
        """What takes a block of chains through a stretch."""
        return Round(self, seed, jitter)

    def refined(self, points: Floats) -> Target:
        """This target, or a more exact one if its error at these typical points would matter."""
        return self


def evaluate(target: Any, points: Floats, found: Densities) -> None:
    """Write the densities at the points into `found`. A compiled target gives Numba its own version."""
    for array, values in zip(found, target(points), strict=True):
        array[:] = values


def advance(
    target: Any,
    walkers: Walkers,
    stretch: Stretch,
    random: tuple[Floats, Floats],
    scratch: tuple[Floats, Densities],
    tallies: Floats,
    kept: Floats,
) -> None:
    """Take the steps. A row of `kept` is a position and then its log-likelihood."""
    noise, uniform = random
    proposal, found = scratch
    count, size = proposal.shape
    draws = 0
    for at in range(stretch.steps):
        step = stretch.first + at
        propose(walkers, noise[at], proposal)
        evaluate(target, proposal, found)
        accept(walkers, proposal, found.log_prior, found.log_likelihood, uniform[at, 0])
        if uniform.shape[1] > 1:
            exchange(walkers, step, uniform[at, 1], tallies[REFUSED_EXCHANGE])
        if stretch.learning != NOTHING:
            adapt(walkers, step, stretch.learning == SHAPE)
        for w in range(count):
            tallies[ACCEPTED, w] += walkers.chance[w]
            tallies[EVALUATED, w] += found.log_prior[w] > -np.inf
            tallies[FAILED, w] += found.failed[w]
        if stretch.thin and (step + 1) % stretch.thin == 0:
            for w in range(count):
                for i in range(size):
                    kept[draws, w, i] = walkers.position[w, i]
                kept[draws, w, size] = walkers.log_likelihood[w]
            draws += 1


class Block(NamedTuple):
    """Some whole chains at the start of a round. `key`, the round and the block, picks a random stream."""

    key: tuple[int, int]
    walkers: Walkers
    stretch: Stretch


@dataclass(frozen=True)
class Round:
    """Takes a block through its stretch, and returns its walkers, `tallies` and its chains' `kept` draws.

    The length of each step is multiplied by exp(`jitter` * a standard normal number).
    """

    target: Target
    seed: int
    jitter: float

    def __call__(self, block: Block) -> Arrays:
        walkers, (first, steps, learning, thin) = Walkers(*map(np.array, block.walkers)), block.stretch
        generator, (count, size) = block_generator(self.seed, *block.key), walkers.position.shape
        loop, target = self.target.loop(count)
        scratch = np.empty((count, size)), Densities(np.empty(count), np.empty(count), np.empty(count, bool))
        tallies, draws, cold = np.zeros((FAILED + 1, count)), [], walkers.beta == 1
        at_once = max(1, _RANDOM_NUMBERS_AT_ONCE // (count * size))
        for start in range(first, first + steps, at_once):
            length = min(at_once, first + steps - start)
            noise = generator.standard_normal((length, count, size))
            if self.jitter:
                noise *= generator.lognormal(0, self.jitter, (length, count, 1))
            uniform = generator.random((length, 1 if cold.all() else 2, count))
            kept = np.empty(((start + length) // thin - start // thin if thin else 0, count, size + 1))
            loop(
                target,
                walkers,
                Stretch(start, length, learning, thin),
                (noise, uniform),
                scratch,
                tallies,
                kept,
            )
            draws.append(kept[:, cold])
        return {**walkers._asdict(), "tallies": tallies, "kept": np.concatenate(draws)}
