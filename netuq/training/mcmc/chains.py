"""Chains on their way: rounds of blocks, and what they have counted and kept."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import NamedTuple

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
    """

    def __init__(
        self, target: Target, walkers: Walkers, rungs: int, *, step: Step, seed: int, options: RunOptions
    ) -> None:
        self.target, self.walkers, self.rungs, self.seed = target, walkers, rungs, seed
        self.step, self.options = step, options
        self.count = len(walkers.beta) // rungs
        self.steps = self.evaluations = self.failed = self.rounds = 0
        self.on_progress: Callable[[float], None] = lambda steps: None
        blocks = min(self.count, max(-(-len(walkers.beta) // target.batch), 2))
        self._edges = [rungs * (self.count * at // blocks) for at in range(blocks + 1)]

    def advance(self, segment: Segment) -> tuple[Floats, Floats]:
        """Returns the tallies of each walker, and the kept draws with the axes chain, draw and column."""
        per_round = self.target.budget(self.walkers.position) // _ROUNDS_IN_BUDGET
        length = max(10, per_round // (len(self.walkers.beta) * self.target.cost))
        end = segment.first + segment.steps
        tallies = np.zeros((FAILED + 1, len(self.walkers.beta)))
        draws = [np.empty((0, self.count, self.walkers.position.shape[1] + 1))]
        for first in range(segment.first, end, length):
            part = segment._replace(first=first, steps=min(length, end - first))
            self.rounds += 1
            blocks = [
                _Block(
                    (self.seed, self.rounds, at), Walkers(*(array[low:high] for array in self.walkers)), part
                )
                for at, (low, high) in enumerate(pairwise(self._edges))
            ]
            results = list(
                run_blocks(
                    partial(_run_block, self.step, self.target),
                    blocks,
                    {**self.options, "progress": False},
                    label=f"Training, round {self.rounds}",
                    threads=self.target.releases_gil,
                )
            )
            self.walkers = Walkers(
                *(np.concatenate([r[field] for r in results]) for field in Walkers._fields)
            )
            tallies += np.concatenate([result["tallies"] for result in results], axis=1)
            draws.append(np.concatenate([result["kept"] for result in results], axis=1))
            self.on_progress(part.steps)
        self.steps += segment.steps
        self.evaluations += int(tallies[EVALUATED].sum())
        self.failed += int(tallies[FAILED].sum())
        return tallies, np.concatenate(draws).transpose(1, 0, 2)

    def refine(self) -> None:
        """Make the target as exact as the chains' present positions need."""
        refined = self.target.refined(self.walkers.position[:: self.rungs])
        if refined is not self.target:
            self.target, again = refined, refined(self.walkers.position).log_likelihood
            np.copyto(self.walkers.log_likelihood, again, where=np.isfinite(again))

    def by_rung(self) -> Walkers:
        """A view of the walkers in which the first two axes are chain and rung."""
        return Walkers(*(array.reshape(self.count, self.rungs, *array.shape[1:]) for array in self.walkers))
