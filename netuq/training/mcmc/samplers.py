"""The samplers: where their chains start, and how they warm up. They know nothing of the simulator."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from netuq.errors import InputError, require_choice, require_count
from netuq.sampling.metropolis import Floats, Walkers
from netuq.training.mcmc.chains import Chains
from netuq.training.mcmc.proposals import NOTHING, SCALE, SHAPE, RandomWalk
from netuq.training.mcmc.random_walk import REFUSED_EXCHANGE, Segment, Step, metropolis_steps

# The windows of a warm-up end at these shares of it. The last tunes only the length of the steps.
_WINDOWS = (0.0, 1 / 16, 1 / 8, 1 / 4, 3 / 8, 1 / 2, 11 / 16, 7 / 8, 1.0)
# Steps this much longer than a normal posterior would want lose little there, and gain more on a curved one.
_BOLDER = 1.5


class Sampler(ABC):
    """A kind of Metropolis chain. After its warm-up it changes no more, so its draws are of the target."""

    name: ClassVar[str]
    # The start unless one is given, and the share of a given number of steps that is warm-up.
    start: ClassVar[str] = "prior"
    warmup_share: ClassVar[float] = 1 / 3
    jitter: ClassVar[float] = 0.4
    # Whether its steps leave out the correlations between parameters.
    diagonal: ClassVar[bool] = False
    # The walkers of the warm-up for each chain.
    explorers: ClassVar[int] = 1
    # After a warm-up it samples for this share of its steps. If convergence would take more than `patience`
    # times those steps, it warms up again, `growth` times as long.
    trial_share: ClassVar[float] = 1.0
    patience: ClassVar[float] = 16.0
    growth: ClassVar[float] = 3.0

    @abstractmethod
    def warm_up(self, chains: Chains, steps: int) -> None:
        """Take steps that are not kept."""

    def transition(self) -> Step:
        """What takes chains through some steps. A warm-up may put a better one in `chains.step`."""
        return partial(metropolis_steps, RandomWalk(self.jitter))

    def betas(self) -> Floats:
        """The power of the likelihood for each walker of one chain."""
        return np.ones(1)

    def first_steps(self, names: Sequence[str], spread: Floats) -> Floats:
        """The standard deviation of the first steps in each parameter, given that of its prior."""
        return 0.1 * spread

    def first_lengths(self, size: int) -> tuple[int, int]:
        """The steps of the first warm-up for that many parameters, and the fewest to sample after it."""
        return min(1000 + 100 * size * size, 2000 * size), 1000

    def is_exploring(self, chains: Chains, draws: Floats) -> bool:
        """Whether these draws show that a longer warm-up would find more of the posterior."""
        return False

    def settings(self) -> dict[str, Any]:
        """What a result records."""
        return {"sampler": self.name}


@dataclass(frozen=True)
class Metropolis(Sampler):
    """Random-walk Metropolis with fixed normal steps, from the prior's median, as in Grabowski et al. (2023).

    `step` is their standard deviation on the sampling scale: one number, or one for each parameter by name.
    """

    name: ClassVar[str] = "metropolis"
    start: ClassVar[str] = "median"
    warmup_share: ClassVar[float] = 1 / 6
    jitter: ClassVar[float] = 0.0

    step: float | Mapping[str, float] = 0.2

    def first_steps(self, names: Sequence[str], spread: Floats) -> Floats:
        given = self.step if isinstance(self.step, Mapping) else dict.fromkeys(names, self.step)
        for name in given:
            require_choice("estimated parameter", name, names)
        for name in names:
            if not (isinstance(given.get(name), int | float) and 0 < given[name] < math.inf):
                raise InputError(f"The step of {name} must be a number above 0, not {given.get(name)!r}.")
        return np.array([given[name] for name in names], dtype=float)

    def warm_up(self, chains: Chains, steps: int) -> None:
        chains.advance(Segment(0, steps, NOTHING))
        chains.refine()

    def settings(self) -> dict[str, Any]:
        return {
            "sampler": self.name,
            "step": dict(self.step) if isinstance(self.step, Mapping) else self.step,
        }


@dataclass(frozen=True)
class AdaptiveMetropolis(Sampler):
    """Metropolis whose steps take the shape of the posterior during warm-up (Haario et al. 2001).

    Chains start far apart, learn alone, and then pool what they have learnt. One that is stuck
    far below the others starts again beside one of them, as in Vrugt et al. (2009).
    """

    name: ClassVar[str] = "adaptive"

    def warm_up(self, chains: Chains, steps: int) -> None:
        size = chains.walkers.position.shape[1]
        for begin, end in pairwise(_WINDOWS):
            first, last = round(begin * steps), round(end * steps)
            thin = max(1, (last - first) // (50 + 4 * size))
            segment = Segment(first, last - first, SHAPE if end < 1 else SCALE, thin)
            if first < last:
                self._between_windows(chains, end, segment.steps, *chains.advance(segment))
            if 1 / 2 <= end < 1:
                _pool_shapes(chains)
            if end in (1 / 4, 1 / 2, 1):
                chains.refine()
        scales = chains.by_rung().scale
        scales[:] = np.exp(np.log(scales).mean(axis=0)) * (_BOLDER if size > 2 else 1)

    def _between_windows(
        self, chains: Chains, done: float, steps: int, tallies: Floats, kept: Floats
    ) -> None:
        if not 1 / 4 <= done < 1:
            return
        stuck = _in_empty_modes(kept[:, kept.shape[1] // 2 :], chains.walkers)
        donors = np.resize(np.flatnonzero(~stuck), stuck.sum())
        for array in chains.walkers:
            array[stuck] = array[donors]


@dataclass(frozen=True)
class ParallelTempering(AdaptiveMetropolis):
    """For several modes: each chain is a ladder of adaptive walkers, from the posterior up to the prior.

    Neighbours exchange places. Warm-up spaces the `temperatures` so that every exchange is refused equally
    often (Syed et al. 2022, doi:10.1111/rssb.12464).
    """

    name: ClassVar[str] = "tempering"
    jitter: ClassVar[float] = 0.8

    temperatures: int = 16

    def __post_init__(self) -> None:
        require_count("temperatures", self.temperatures, least=2)

    def betas(self) -> Floats:
        return np.append(np.geomspace(1, 1e-4, self.temperatures - 1), 0.0)

    def settings(self) -> dict[str, Any]:
        return {"sampler": self.name, "temperatures": self.temperatures}

    def _between_windows(
        self, chains: Chains, done: float, steps: int, tallies: Floats, kept: Floats
    ) -> None:
        if done == 1:
            return
        beta = chains.by_rung().beta
        refused = tallies[REFUSED_EXCHANGE].reshape(beta.shape).mean(axis=0)[:-1] / (steps / 2)
        barrier = np.cumsum([0.0, *(refused + 1e-3)])
        # The spacing is even in ln(beta), where the prior's 0 stands some way below the last rung.
        logs = np.log(np.append(beta[0, :-1], 1e-3 * beta[0, -2]))
        beta[:, 1:-1] = np.exp(np.interp(np.linspace(0, barrier[-1], chains.rungs), barrier, logs))[1:-1]


def _in_empty_modes(kept: Floats, walkers: Walkers) -> NDArray[np.bool_]:
    """Which chains are too far below the highest to hold a share of e^-10 of the posterior.

    A mode's mass is its height times its volume. A chain is credited with the volume by which its draws
    exceed those of the highest, and with twice that width in every direction, since they are few.
    """
    heights, points = kept[..., -1].mean(axis=1) + walkers.log_prior, kept[..., :-1]
    offsets = (points - points.mean(axis=1, keepdims=True)) / math.sqrt(points.shape[1])
    # The steps stand in for the directions in which a chain has hardly moved yet.
    spreads = np.concatenate([offsets, walkers.scale[:, None, None] * walkers.factor], axis=1)
    volumes = np.log(np.abs(np.diagonal(np.linalg.qr(spreads, mode="r"), axis1=1, axis2=2))).sum(axis=1)
    wider = np.maximum(volumes - volumes[heights.argmax()], 0)
    return np.asarray(heights + wider + points.shape[2] * math.log(2) < heights.max() - 10)


def _pool_shapes(chains: Chains) -> None:
    """Give each rung the mean covariance of its walkers. Distances between chains stay out of it."""
    walkers = chains.by_rung()
    for rung in range(chains.rungs):
        # The triangle of a QR decomposition is the Cholesky factor of the sum, and exists however thin it is.
        stacked = np.concatenate(walkers.factor[:, rung]) / math.sqrt(chains.count)
        walkers.factor[:, rung] = np.linalg.qr(stacked, mode="r")
