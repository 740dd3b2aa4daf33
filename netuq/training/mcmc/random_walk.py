"""The Metropolis loop, which runs in Python or compiled, and one round of it as a pure function of arrays."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numba.extending import overload
from numpy.typing import NDArray

from netuq.runtime.blocks import Arrays
from netuq.sampling.metropolis import Floats, Walkers, accept, exchange
from netuq.training.mcmc.proposals import NOTHING, SHAPE, Move

if TYPE_CHECKING:
    from netuq.training.problem.priors import Prior

# The rows of the tallies: sums over steps, for each walker.
ACCEPTED, REFUSED_EXCHANGE, EVALUATED, FAILED = range(4)
_RANDOM_NUMBERS_AT_ONCE = 2**16


class Densities(NamedTuple):
    """A log prior and a log-likelihood for each point, and whether its solve failed."""

    log_prior: Floats
    log_likelihood: Floats
    failed: NDArray[np.bool_]


class Segment(NamedTuple):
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

    prior: Prior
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

    def work(self, points: Floats) -> int:
        """About how many instructions the densities at these points take, or 0 if that is not known."""
        return 0

    def refined(self, points: Floats) -> Target:
        """This target, or a more exact one if its error at these typical points would matter."""
        return self

    def roughened(self) -> Target:
        """This target, or a quicker one that is good enough to learn its shape from."""
        return self


def evaluate(target: Any, points: Floats, found: Densities) -> None:
    """Write the densities at the points into `found`. A compiled target gives Numba its own version."""
    for array, values in zip(found, target(points), strict=True):
        array[:] = values


def _propose(move: Move, walkers: Walkers, noise: Floats, proposal: Floats) -> None:
    move.propose(walkers, noise, proposal)


def _learn(move: Move, walkers: Walkers, noise: Floats, step: int, shape: bool) -> None:
    move.learn(walkers, noise, step, shape)


# Only compiled code calls the parts of the loop, and entries for Python would take long to compile.
HELPER_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
# Numba calls no methods of a named tuple, so it is given those of the move's class.
overload(_propose, strict=False, jit_options=HELPER_OPTIONS)(lambda move, *_: move.instance_class.propose)
overload(_learn, strict=False, jit_options=HELPER_OPTIONS)(lambda move, *_: move.instance_class.learn)


def advance(
    target: Any,
    move: Move,
    walkers: Walkers,
    segment: Segment,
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
    for at in range(segment.steps):
        step = segment.first + at
        _propose(move, walkers, noise[at], proposal)
        evaluate(target, proposal, found)
        accept(walkers, proposal, found.log_prior, found.log_likelihood, uniform[at, 0])
        if uniform.shape[1] > 1:
            exchange(walkers, step, uniform[at, 1], tallies[REFUSED_EXCHANGE])
        if segment.learning != NOTHING:
            _learn(move, walkers, noise[at], step, segment.learning == SHAPE)
        for w in range(count):
            tallies[ACCEPTED, w] += walkers.chance[w]
            tallies[EVALUATED, w] += found.log_prior[w] > -np.inf
            tallies[FAILED, w] += found.failed[w]
        if segment.thin and (step + 1) % segment.thin == 0:
            for w in range(count):
                for i in range(size):
                    kept[draws, w, i] = walkers.position[w, i]
                kept[draws, w, size] = walkers.log_likelihood[w]
            draws += 1


# Takes some whole chains through a segment, and returns their walkers, `tallies` and `kept` draws.
Step = Callable[[Any, Walkers, Segment, np.random.Generator], Arrays]


def metropolis_steps(
    move: Move, target: Target, walkers: Walkers, segment: Segment, generator: np.random.Generator
) -> Arrays:
    """The `Step` of a sampler that proposes all parameters at once, once it is given its move."""
    (count, size), thin, end = walkers.position.shape, segment.thin, segment.first + segment.steps
    (loop, bound), move = target.loop(count), move.for_walkers(count)
    scratch = np.empty((count, size)), Densities(np.empty(count), np.empty(count), np.empty(count, bool))
    tallies, draws, cold = np.zeros((FAILED + 1, count)), [], walkers.beta == 1
    at_once = max(1, _RANDOM_NUMBERS_AT_ONCE // (count * size))
    for start in range(segment.first, end, at_once):
        length = min(at_once, end - start)
        noise = move.noise(generator, (length, count, size))
        uniform = generator.random((length, 1 if cold.all() else 2, count))
        kept = np.empty(((start + length) // thin - start // thin if thin else 0, count, size + 1))
        part = segment._replace(first=start, steps=length)
        loop(bound, move, walkers, part, (noise, uniform), scratch, tallies, kept)
        draws.append(kept[:, cold])
    return {**walkers._asdict(), "tallies": tallies, "kept": np.concatenate(draws)}
