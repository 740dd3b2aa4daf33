"""Runs a sampler on any target: for a number of steps, or until it converges or its budget is spent."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from netuq.runtime.blocks import RunOptions, progress_bar
from netuq.sampling.metropolis import Floats, Walkers
from netuq.training.mcmc.chains import Chains
from netuq.training.mcmc.proposals import NOTHING
from netuq.training.mcmc.random_walk import ACCEPTED, Segment, Target
from netuq.training.mcmc.samplers import Sampler

# Vehtari et al. (2021), doi:10.1214/20-BA1221.
RHAT_BELOW = 1.01
ESS_WANTED = 1000
# Thinning keeps from one to two times this many draws of each chain, and more where few chains need them.
_DRAWS_PER_CHAIN = 1000


class Sample(NamedTuple):
    """`draws` has the axes chain, draw and parameter. `warmup` counts all steps before the first of them."""

    draws: Floats
    log_likelihood: Floats
    acceptance: Floats
    ess: Floats
    rhat: Floats
    warmup: int
    thin: int

    def converged(self, ess: float = ESS_WANTED) -> bool:
        """Whether every parameter has an R-hat below 1.01 and at least that effective sample size."""
        return bool((self.rhat < RHAT_BELOW).all() and (self.ess >= ess).all())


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


def start_chains(
    target: Target, sampler: Sampler, points: Floats, steps: Floats, seed: int, options: RunOptions
) -> Chains:
    """A chain at each of the points, where the density must be finite, with first steps of these sizes."""
    betas, found = sampler.betas(), target(points)
    each = (np.repeat(part, len(betas), axis=0) for part in (points, found.log_prior, found.log_likelihood))
    walkers = Walkers.start(next(each), next(each), next(each), steps, diagonal=sampler.diagonal)
    walkers.beta[:] = np.tile(betas, len(points))
    return Chains(target, walkers, len(betas), step=sampler.transition(), seed=seed, options=options)


def sample_for(
    chains: Chains, sampler: Sampler, steps: int, warmup: int, thin: int | None, ess: float
) -> Sample:
    """Take exactly `steps` steps in each chain, of which `warmup` are not kept."""
    with _progress(chains, "Training", steps):
        sampler.warm_up(chains, warmup)
        record = _Record(chains, thin, ess)
        record.extend(steps - warmup)
    return record.sample()


def sample_until_converged(
    chains: Chains, sampler: Sampler, most_steps: int, warmup: int | None, thin: int | None, ess: float
) -> Sample:
    """Warm up and sample, and go on for as long as the diagnostics say is needed.

    If they say that it would take far longer than the warm-up did, all so far becomes part of a longer one.
    """
    length, fewest = sampler.first_lengths(chains.walkers.position.shape[1])
    length = min(length, most_steps // 3) if warmup is None else warmup
    while True:
        with _progress(chains, "Warming up", length):
            sampler.warm_up(chains, length)
        record, more = _Record(chains, thin, ess), max(length, fewest, 8 * (thin or 0))
        while True:
            more = min(more, most_steps - chains.steps)
            with _progress(chains, "Sampling", more):
                record.extend(more)
            sample, left = record.sample(), most_steps - chains.steps
            if sample.converged(ess) or left <= 0:
                return sample
            # The excess of R-hat over 1 falls, and the effective size grows, in step with the draws.
            shortfall = np.max([ess / sample.ess.min(), (sample.rhat.max() - 1) / (RHAT_BELOW - 1)])
            needed = record.steps * float(np.nan_to_num(shortfall, nan=1e6, posinf=1e6))
            if needed > 16 * length and left > max(9 * length, 2 * record.steps) and warmup is None:
                length *= 3
                break
            more = math.ceil(np.clip(1.1 * needed - record.steps, record.steps / 4, 2 * record.steps))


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
        tallies, kept = self.chains.advance(Segment(self.steps, steps, NOTHING, self.thin))
        self.kept = np.concatenate([self.kept, kept], axis=1)
        self.accepted += tallies[ACCEPTED, :: self.chains.rungs]
        self.steps += steps

    def sample(self) -> Sample:
        draws, log_likelihood = np.ascontiguousarray(self.kept[..., :-1]), self.kept[..., -1].copy()
        return Sample(
            draws,
            log_likelihood,
            self.accepted / self.steps,
            *diagnose(draws, self.chains.target.switches),
            self.warmup,
            self.thin,
        )


@contextmanager
def _progress(chains: Chains, label: str, steps: int) -> Iterator[None]:
    with progress_bar(label, steps, chains.options) as chains.on_progress:
        yield
