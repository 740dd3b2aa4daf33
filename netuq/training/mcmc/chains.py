"""Chains on their way: rounds of blocks, and what they have counted and kept."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from netuq.runtime.blocks import Arrays, RunOptions, block_generator, run_blocks
from netuq.sampling.metropolis import Floats, Walkers
from netuq.training.mcmc.random_walk import EVALUATED, FAILED, Segment, Step, Target

# A round takes a second or two, so that progress shows and an interrupt is heard.
_ROUNDS_IN_BUDGET = 128


class _Block(NamedTuple):
    """Some whole chains at the start of a round. `key` picks a random stream: seed, round and block."""

    key: tuple[int, int, int]
    walkers: Walkers
    segment: Segment


def _run_block(step: Step, target: Target, block: _Block) -> Arrays:
    return step(target, Walkers(*map(np.array, block.walkers)), block.segment, block_generator(*block.key))


class Chains:
    """Walkers in ladders of `rungs`, of which each first is a chain. Each has taken `steps` steps.

    How they are cut into rounds and blocks depends on the target and their number, never on the workers.
    `explorers` are further walkers for a warm-up, and `learnt` is what a sampler keeps between warm-ups.
    """

    def __init__(
        self, target: Target, walkers: Walkers, rungs: int, *, step: Step, seed: int, options: RunOptions
    ) -> None:
        self.target, self.walkers, self.rungs, self.seed = target, walkers, rungs, seed
        self.step, self.options = step, options
        self.count = len(walkers.beta) // rungs
        self.steps = self.evaluations = self.failed = self.rounds = 0
        self.on_progress: Callable[[float], None] = lambda steps: None
        self.explorers = Walkers(*(array[:0] for array in walkers))
        self.learnt: Any = None
        self.proposals_per_round = target.budget(walkers.position) // _ROUNDS_IN_BUDGET

    @contextmanager
    def exploring(self) -> Iterator[None]:
        """Let the explorers walk too. Their steps are counted as steps of the chains."""
        own = len(self.walkers.beta)
        self.walkers = Walkers(*map(np.concatenate, zip(self.walkers, self.explorers, strict=True)))
        try:
            yield
        finally:
            self.explorers = Walkers(*(array[own:] for array in self.walkers))
            self.walkers = Walkers(*(array[:own] for array in self.walkers))

    def advance(self, segment: Segment) -> tuple[Floats, Floats]:
        """Returns the tallies of each walker, and the kept draws with the axes chain, draw and column."""
        walkers, size = self.walkers.position.shape
        tallies, draws = np.zeros((FAILED + 1, walkers)), [np.empty((walkers // self.rungs, 0, size + 1))]
        for _, counted, kept in self.in_rounds(segment):
            tallies += counted
            draws.append(kept)
        return tallies, np.concatenate(draws, axis=1)

    def in_rounds(self, segment: Segment) -> Iterator[tuple[int, Floats, Floats]]:
        """The steps, tallies and draws of each round of `advance`."""
        walkers = len(self.walkers.beta)
        ladders, end = walkers // self.rungs, segment.first + segment.steps
        length = max(10, self.proposals_per_round // (walkers * self.target.cost))
        # With explorers, blocks can be twice as large, which keeps the solver's lanes fuller.
        batch = self.target.batch * min(2, ladders // self.count)
        count = min(ladders, max(-(-walkers // batch), 2))
        edges = [self.rungs * (ladders * at // count) for at in range(count + 1)]
        for first in range(segment.first, end, length):
            part = segment._replace(first=first, steps=min(length, end - first))
            self.rounds += 1
            parts = (Walkers(*(array[low:high] for array in self.walkers)) for low, high in pairwise(edges))
            results = list(
                run_blocks(
                    partial(_run_block, self.step, self.target),
                    [_Block((self.seed, self.rounds, at), own, part) for at, own in enumerate(parts)],
                    {**self.options, "progress": False},
                    label=f"Training, round {self.rounds}",
                    threads=self.target.releases_gil,
                )
            )
            self.walkers = Walkers(
                *(np.concatenate([result[field] for result in results]) for field in Walkers._fields)
            )
            tallies = np.concatenate([result["tallies"] for result in results], axis=1)
            kept = np.concatenate([result["kept"] for result in results], axis=1).transpose(1, 0, 2)
            self.steps += part.steps * ladders // self.count
            self.evaluations += int(tallies[EVALUATED].sum())
            self.failed += int(tallies[FAILED].sum())
            self.on_progress(part.steps * ladders // self.count)
            yield part.steps, tallies, kept

    def refine(self) -> None:
        """Make the target as exact as the chains' present positions need."""
        self.aim_at(self.target.refined(self.walkers.position[:: self.rungs]))

    def aim_at(self, target: Target) -> None:
        """Go on with a more or a less exact form of the target."""
        if target is not self.target:
            self.target, again = target, target(self.walkers.position).log_likelihood
            np.copyto(self.walkers.log_likelihood, again, where=np.isfinite(again))

    def by_rung(self) -> Walkers:
        """A view of the walkers in which the first two axes are chain and rung."""
        return Walkers(*(array.reshape(self.count, self.rungs, *array.shape[1:]) for array in self.walkers))
