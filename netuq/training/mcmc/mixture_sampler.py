"""The default sampler for measurements: it learns a mixture like the posterior, and proposes from that."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from netuq.sampling.metropolis import Floats
from netuq.training.mcmc.chains import Chains
from netuq.training.mcmc.mixture_moves import MixtureMove
from netuq.training.mcmc.mixtures import (
    Mixture,
    extensions,
    favouring_shortfalls,
    refitted,
    root_of,
    shares_of,
    split,
)
from netuq.training.mcmc.proposals import SCALE, SHAPE
from netuq.training.mcmc.random_walk import ACCEPTED, Segment, Step, metropolis_steps
from netuq.training.mcmc.samplers import Sampler
from netuq.training.mcmc.surrogate import quickened
from netuq.training.problem.priors import HIGH, LOW

_MOST_COMPONENTS, _DRAWS_PER_COMPONENT, _MOST_MODES, _REFITS = 96, 400, 8, 3
# A start is given up if its mode seems to hold less than e^-20 of what the heaviest holds.
_EMPTY_BELOW = 20.0
# The shares of the proposal that the components have in equal parts, and those of extensions and first modes.
_EVEN_SHARE, _EXTENSIONS_SHARE, _MODES_SHARE = 0.15, 0.12, 0.03
# Jumps go far, so steps need not.
_WIDEST_ANGLE = 0.8
# The warm-up has missed a tail if more than this share of the draws lies beyond that quantile of its own.
_NEW_SHARE, _OUTERMOST = 0.02, 0.001
_USUAL_JUMPS = 0.3
# Each window of the warm-up is this share of all before it.
_GROWTH = 0.2


@dataclass(frozen=True)
class MixtureMetropolis(Sampler):
    """Metropolis-Hastings with proposals from a mixture, which the warm-up fits to the posterior.

    Chains start at the optima. Their jumps from one component to another give each mode its weight.
    """

    name: ClassVar[str] = "mixture"
    start: ClassVar[str] = "optima"
    explorers: ClassVar[int] = 4
    patience: ClassVar[float] = 3.0
    trial_share: ClassVar[float] = 1 / 6
    growth: ClassVar[float] = 1.7

    def first_lengths(self, size: int) -> tuple[int, int]:
        return 600 * size, 1000

    def warm_up(self, chains: Chains, steps: int) -> None:
        end, size = chains.steps + steps, chains.walkers.position.shape[1]
        # Poor optima can need a far tighter tolerance than the posterior does, so only the best is asked.
        exact = chains.target if chains.learnt else chains.target.refined(chains.walkers.position[:1])
        with chains.exploring():
            chains.aim_at(exact.roughened())
            if chains.learnt is None:
                chains.learnt = _Learner(chains, min(steps // 3, 200 * size) // self.explorers)
            learner: _Learner = chains.learnt
            while (left := end - chains.steps) >= 4 * self.explorers:
                window = max(round(_GROWTH * chains.steps), 60 * size)
                learner.learn(chains, (window if left > 1.5 * window else left) // self.explorers)
        chains.aim_at(exact.refined(chains.walkers.position))
        learner.set_move(chains)
        chains.step = quickened(chains.step, chains.target, chains.walkers.position)
        chains.advance(Segment(0, end - chains.steps))

    def is_exploring(self, chains: Chains, draws: Floats) -> bool:
        # Jumps make chains agree, even on a part of the posterior, so R-hat alone would not show this.
        ranges = chains.learnt.ranges
        earlier = [ends for steps, ends in ranges if steps <= ranges[-1][0] * 2 / 3] or [ranges[0][1]]
        low, high = np.min(earlier[-3:], axis=0)[0], np.max(earlier[-3:], axis=0)[1]
        return bool(np.mean([draws < low, draws > high], axis=(1, 2)).max() > _NEW_SHARE)


class _Learner:
    """The mixture so far, and the draws to which it is fitted."""

    def __init__(self, chains: Chains, steps: int) -> None:
        """Let each walker explore the mode in which it starts, and give each such mode a component."""
        starts = np.unique(chains.walkers.position, axis=0, return_inverse=True)[1].ravel()
        self.bounds = chains.target.prior.table[:, [LOW, HIGH]].T
        chains.step = partial(metropolis_steps, MixtureMove.without_components(self.bounds))
        kept = chains.advance(Segment(0, steps, SHAPE, max(1, steps // 100)))[1][:, -50:]
        walkers = chains.walkers
        last = np.column_stack([walkers.position, walkers.log_likelihood])
        kept = np.concatenate([kept, last[:, None]], axis=1)
        draws, heights = kept[..., :-1], walkers.log_prior + kept[..., -1].mean(axis=1)
        groups = [starts == start for start in range(starts.max() + 1)]
        modes = Mixture(
            np.ones(len(groups)),
            np.array([draws[group].mean(axis=(0, 1)) for group in groups]),
            np.array([_shape(draws[group], walkers.factor[group]) for group in groups]),
        )
        masses = np.array([heights[group].mean() for group in groups]) + modes.log_volumes
        held = np.argsort(-masses)[: (masses > masses.max() - _EMPTY_BELOW).sum()]
        lost = ~np.isin(starts, held)
        donors = np.resize(np.flatnonzero(~lost), lost.sum())
        for array in (*walkers, kept):
            array[lost] = array[donors]
        self.mixture, self.modes = modes.take(held), modes.take(held[:_MOST_MODES])
        self.angles, self.useful_jumps = np.full(len(held), 0.3), 0.1
        self.extensions = self.modes
        self.windows: list[Floats] = []
        self.ranges: list[tuple[int, Floats]] = []
        self._keep(kept, chains.steps)

    def learn(self, chains: Chains, steps: int) -> None:
        """Take that many steps with each walker, and fit the mixture again."""
        size, trial = chains.walkers.position.shape[1], max(1, steps // 10)
        chains.step = self._metropolis(1.0)
        accepted = chains.advance(Segment(0, trial))[0][ACCEPTED].mean() / trial
        # An accepted jump is worth very many steps. But only steps leave the tails that the mixture lacks.
        self.useful_jumps = max(0.1, min(accepted / (accepted + 0.02), max(accepted, _USUAL_JUMPS)))
        self.set_move(chains)
        wanted = min(_MOST_COMPONENTS, 1 + math.isqrt(chains.evaluations) // (size + 15))
        each = max(50, _DRAWS_PER_COMPONENT * wanted // (4 * len(chains.walkers.beta)))
        kept = chains.advance(Segment(0, steps - trial, SCALE, max(1, (steps - trial) // each)))[1]
        self._keep(kept, chains.steps)
        recent, ends = np.concatenate(self.windows), chains.walkers.position
        log_density = recent[:, -1] + chains.target.prior.log_density(recent[:, :-1])
        draws = favouring_shortfalls(self.mixture, recent[:, :-1], log_density)
        tuned = np.log(self.angles) @ shares_of(self.mixture.log_terms(ends)) + np.log(chains.walkers.scale)
        self.mixture = refitted(self.mixture, draws)
        if (more := min(wanted - len(self.mixture.weights), 1 + len(self.mixture.weights) // 2)) > 0:
            self.mixture = split(self.mixture, draws, more)
        for _ in range(_REFITS):
            self.mixture = refitted(self.mixture, draws)
        latest = self.windows[-1][:, :-1]
        self.extensions = extensions(self.mixture, latest, log_density[-len(latest) :], 3 + wanted // 8)
        shares = shares_of(self.mixture.log_terms(ends))
        self.angles = np.exp((shares @ tuned + tuned.mean() / 2) / (shares.sum(axis=1) + 1 / 2)).clip(
            1e-6, _WIDEST_ANGLE
        )

    def set_move(self, chains: Chains) -> None:
        """Give the chains the best step that is known so far."""
        chains.walkers.scale[:] = 1
        chains.step = self._metropolis(self.useful_jumps)

    def _metropolis(self, jumps: float) -> Step:
        weights = self.mixture.weighing(1 - _EVEN_SHARE).weights + _EVEN_SHARE / len(self.angles)
        others = self.extensions.weighing(_EXTENSIONS_SHARE).joined(self.modes.weighing(_MODES_SHARE))
        mixture = self.mixture._replace(weights=weights).joined(others)
        angles = np.append(self.angles, np.full(len(others.weights), np.median(self.angles)))
        return partial(metropolis_steps, MixtureMove.of(mixture, angles, self.bounds, jumps))

    def _keep(self, kept: Floats, steps: int) -> None:
        self.windows = [*self.windows[-4:], kept.reshape(-1, kept.shape[2])]
        self.ranges.append(
            (steps, np.quantile(self.windows[-1][:, :-1], [_OUTERMOST, 1 - _OUTERMOST], axis=0))
        )


def _shape(draws: Floats, factors: Floats) -> Floats:
    """The root of the covariance of some walkers' draws. Their steps stand in where they hardly moved."""
    size = draws.shape[2]
    offsets = (draws - draws.mean(axis=(0, 1))).reshape(-1, size)
    rows = offsets / math.sqrt(len(offsets)), factors.reshape(-1, size) / math.sqrt(len(factors))
    return root_of(np.concatenate(rows) / math.sqrt(2))
