"""Runs a sampler on any target: for a number of steps, or until it converges or its budget is spent."""

from __future__ import annotations

import math
from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from netuq.sampling.metropolis import Floats
from netuq.training.mcmc.chains import Chains
from netuq.training.mcmc.progress import Progress
from netuq.training.mcmc.proposals import NOTHING
from netuq.training.mcmc.random_walk import ACCEPTED, Segment
from netuq.training.mcmc.samplers import Sampler

# Vehtari et al. (2021), doi:10.1214/20-BA1221.
RHAT_BELOW = 1.01
ESS_WANTED = 1000
# Thinning keeps from one to two times this many draws of each chain, and more where few chains need them.
_DRAWS_PER_CHAIN = 1000
FEWEST_DRAWS = 8
# With a quarter of the budget spent, training gives up if it would need this many times what is left.
_HOPELESS = 8


class Ending(Enum):
    """Why chains that have not converged were stopped."""

    STEPS = auto()
    BUDGET = auto()
    HOPELESS = auto()
    INTERRUPTED = auto()


class Sample(NamedTuple):
    """`draws` has the axes chain, draw and parameter. `warmup` counts all steps before the first of them,
    and `steps` those after it."""

    draws: Floats
    log_likelihood: Floats
    acceptance: Floats
    ess: Floats
    rhat: Floats
    warmup: int
    thin: int
    steps: int

    def converged(self, ess: float = ESS_WANTED) -> bool:
        """Whether every parameter has an R-hat below 1.01 and at least that effective sample size."""
        return bool((self.rhat < RHAT_BELOW).all() and (self.ess >= ess).all())

    def steps_needed(self, ess: float) -> float:
        """About how many steps it takes to converge, as the diagnostics improve in step with the draws."""
        shortfall = np.max([ess / self.ess.min(), (self.rhat.max() - 1) / (RHAT_BELOW - 1)])
        return self.steps * float(np.nan_to_num(shortfall, nan=1e6, posinf=1e6))


def diagnose(draws: Floats, switches: Sequence[int] = ()) -> tuple[Floats, Floats]:
    """Each parameter's bulk effective sample size and rank-normalised split R-hat, by ArviZ.

    `switches` are the positions of those that are 0 or 1. One that is the same in every draw is settled.
    """
    from arviz_stats.base import array_stats

    # ArviZ wants two chains, which the halves of one can be.
    halves = draws if len(draws) > 1 else draws[0, draws.shape[1] % 2 :].reshape(2, -1, draws.shape[2])
    with np.errstate(all="ignore"):
        ess = array_stats.ess(halves, chain_axis=0, draw_axis=1, method="bulk")
        rhat = array_stats.rhat(halves, chain_axis=0, draw_axis=1, method="rank")
    # ArviZ counts every draw of chains that never moved.
    moved, settled = np.ptp(draws, axis=(0, 1)) > 0, np.isin(np.arange(draws.shape[2]), switches)
    settled &= ~moved
    return np.where(moved | settled, ess, 1.0), np.where(settled, 1.0, rhat)


class Run:
    """Takes chains through their warm-up and their draws. After an interrupt, `so_far` has what there is."""

    def __init__(self, chains: Chains, sampler: Sampler, thin: int | None, ess: float, progress: Progress):
        self.chains, self.sampler, self.thin, self.ess, self.progress = chains, sampler, thin, ess, progress
        self._records: list[_Record] = []

    def for_steps(self, steps: int, warmup: int) -> tuple[Sample, Ending]:
        """Take exactly `steps` steps in each chain, of which `warmup` are not kept."""
        self._warm_up(warmup)
        return self._sample(steps - warmup), Ending.STEPS

    def until_converged(self, most_steps: int, warmup: int | None) -> tuple[Sample, Ending]:
        """Warm up and sample, and go on for as long as the diagnostics say is needed and of use.

        If they say that it would take far longer than the warm-up did, all so far is part of a longer one.
        """
        sampler = self.sampler
        length, fewest = sampler.first_lengths(self.chains.walkers.position.shape[1])
        length = min(length, most_steps // 3) if warmup is None else warmup
        while True:
            self._warm_up(length)
            more = max(round(length * sampler.trial_share), fewest, FEWEST_DRAWS * (self.thin or 0))
            while True:
                sample = self._sample(min(more, most_steps - self.chains.steps))
                needed, left = sample.steps_needed(self.ess), most_steps - self.chains.steps
                longer = round(sampler.growth * length)
                affordable = left > max(2.5 * longer, 2 * sample.steps) and warmup is None
                unfinished = affordable and sampler.is_exploring(self.chains, sample.draws)
                if (sample.converged(self.ess) and not unfinished) or left <= 0:
                    return sample, Ending.BUDGET
                if left < 0.75 * most_steps and needed > _HOPELESS * (most_steps if affordable else left):
                    return sample, Ending.HOPELESS
                if unfinished or (affordable and needed > sampler.patience * length):
                    length = longer
                    break
                more = math.ceil(np.clip(1.1 * needed - sample.steps, sample.steps / 4, 2 * sample.steps))

    def so_far(self) -> Sample | None:
        """The latest draws that are enough to judge, if there are any."""
        enough = [record for record in self._records if record.kept.shape[1] >= FEWEST_DRAWS]
        return enough[-1].sample() if enough else None

    def _warm_up(self, steps: int) -> None:
        with self.progress.stage("Warming up", steps) as self.chains.on_progress:
            self.sampler.warm_up(self.chains, steps)
        self._records = [*self._records[-1:], _Record(self.chains, self.thin, self.ess)]

    def _sample(self, steps: int) -> Sample:
        # How many more rounds it takes is not known, so a share of the whole cannot be shown.
        label = f"Sampling up to step {self.chains.steps + steps:,}"
        with self.progress.stage(label, steps) as self.chains.on_progress:
            self._records[-1].extend(steps)
        sample = self._records[-1].sample()
        self.progress.status = (
            f"Last R-hat {sample.rhat.max():.3f} (wanted: below {RHAT_BELOW}), "
            f"effective sample size {sample.ess.min():,.0f} (wanted: {self.ess:,})."
        )
        return sample


class _Record:
    """The draws since the warm-up. Unless `thin` is given, it doubles whenever they grow too many."""

    def __init__(self, chains: Chains, thin: int | None, ess: float) -> None:
        self.chains, self.warmup, self.fixed, self.thin = chains, chains.steps, thin is not None, thin or 1
        self.most = 2 * max(_DRAWS_PER_CHAIN, math.ceil(4 * ess / chains.count))
        self.steps, self.accepted = 0, np.zeros(chains.count)
        self.kept = np.empty((chains.count, 0, chains.walkers.position.shape[1] + 1))

    def extend(self, steps: int) -> None:
        if not (self.fixed or self.steps) and self.chains.rungs > 1 and self.chains.target.cost == 1:
            # A state returns from a trip up the ladder, which the effective size of closer draws would miss.
            # Steps of many proposals are far enough apart as they are.
            self.thin = min(2 * self.chains.rungs, max(1, steps // 16))
        while not self.fixed and (self.steps + steps) // self.thin > self.most:
            self.kept, self.thin = self.kept[:, 1::2], 2 * self.thin
        drawn = [self.kept]
        try:
            for taken, tallies, kept in self.chains.in_rounds(Segment(self.steps, steps, NOTHING, self.thin)):
                drawn.append(kept)
                self.accepted += tallies[ACCEPTED, :: self.chains.rungs]
                self.steps += taken
        finally:
            self.kept = np.concatenate(drawn, axis=1)

    def sample(self) -> Sample:
        draws, log_likelihood = np.ascontiguousarray(self.kept[..., :-1]), self.kept[..., -1].copy()
        return Sample(
            draws,
            log_likelihood,
            self.accepted / self.steps,
            *diagnose(draws, self.chains.target.switches),
            self.warmup,
            self.thin,
            self.steps,
        )
