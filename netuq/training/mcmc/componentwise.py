"""The sampler for gates and for many weights: tempered Metropolis on one parameter at a time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar

import numpy as np

from netuq.errors import require_count
from netuq.sampling.metropolis import Floats
from netuq.training.mcmc.chains import Chains
from netuq.training.mcmc.proposals import NOTHING, SCALE
from netuq.training.mcmc.random_walk import Segment, Step
from netuq.training.mcmc.samplers import ParallelTempering

# The ladder is spaced anew at these shares of the warm-up. Its last window tunes nothing.
_WINDOWS = (0.0, 1 / 8, 1 / 4, 1 / 2, 3 / 4, 1.0)


@dataclass(frozen=True)
class Componentwise(ParallelTempering):
    """Metropolis within Gibbs: a move offers one binary parameter a flip, or one other a new value.

    Gates make many modes, so each chain is a ladder of `temperatures`, as in `ParallelTempering`. With 1
    there is no ladder. Warm-up tunes each parameter's own step (Roberts and Rosenthal 2009).
    """

    name: ClassVar[str] = "componentwise"
    diagonal: ClassVar[bool] = True
    # Steps of one parameter are soon tuned, so a slow gate calls for more draws, and seldom for more warm-up.
    patience: ClassVar[float] = 100.0

    temperatures: int = 16

    def __post_init__(self) -> None:
        require_count("temperatures", self.temperatures)

    def transition(self) -> Step:
        from netuq.training.mcmc.sweeps import sweep_steps

        return sweep_steps

    def betas(self) -> Floats:
        hot = [0.0] if self.temperatures > 1 else []
        return np.append(np.geomspace(1, 0.05, max(1, self.temperatures - 1)), hot)

    def first_steps(self, names: Sequence[str], spread: Floats) -> Floats:
        return spread

    def first_lengths(self, size: int) -> tuple[int, int]:
        return 50, 150

    def warm_up(self, chains: Chains, steps: int) -> None:
        for begin, end in pairwise(_WINDOWS):
            first, last = round(begin * steps), round(end * steps)
            if first < last:
                found = chains.advance(Segment(first, last - first, SCALE if end < 1 else NOTHING))
                if chains.rungs > 2:
                    self._between_windows(chains, end, last - first, *found)
