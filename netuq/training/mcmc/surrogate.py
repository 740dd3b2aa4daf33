"""Steps on a quick, rough form of the target, which the exact one accepts or refuses together."""

from __future__ import annotations

from functools import partial
from itertools import pairwise

import numpy as np

from netuq.runtime.blocks import Arrays
from netuq.sampling.metropolis import Floats, Walkers
from netuq.training.mcmc.random_walk import FAILED, Segment, Step, Target

# The work that the calls from Python add to each draw of a walker.
_CALLS = 6e5
# Chains would stick where the rough log-likelihood is further off.
_LARGEST_ERROR = 0.5


def quickened(step: Step, target: Target, points: Floats) -> Step:
    """A reversible step, on the rough target if at these typical points that saves time.

    The choice is made once, because one that followed the chains' positions would bias them.
    """
    rough, work = target.roughened(), target.work(points)
    saved = work - rough.work(points)
    errors = np.abs(rough(points).log_likelihood - target(points).log_likelihood)
    if saved <= 0 or errors.max() > _LARGEST_ERROR:
        return step
    return partial(_surrogate_steps, step, 2 * (work + _CALLS * len(points)) / saved)


def _surrogate_steps(
    step: Step,
    least_thin: float,
    target: Target,
    walkers: Walkers,
    segment: Segment,
    generator: np.random.Generator,
) -> Arrays:
    """The surrogate transitions of Liu (2001, doi:10.1007/978-0-387-76371-2).

    The steps from one kept draw to the next are one proposal. As they are reversible for the rough target,
    the change in that target's error decides on it, and the draws are of the exact target.
    """
    rough, thin, end = target.roughened(), segment.thin, segment.first + segment.steps
    if thin < least_thin:
        return step(target, walkers, segment, generator)
    exact, (count, size) = walkers.log_likelihood.copy(), walkers.position.shape
    roughly = rough(walkers.position).log_likelihood
    np.copyto(walkers.log_likelihood, roughly, where=np.isfinite(roughly))
    state = walkers.position, walkers.log_prior, walkers.log_likelihood
    tallies, kept = np.zeros((FAILED + 1, count)), []
    for first, last in pairwise([segment.first, *range((segment.first // thin + 1) * thin, end, thin), end]):
        before, error_before = [array.copy() for array in state], exact - walkers.log_likelihood
        tallies += step(rough, walkers, Segment(first, last - first), generator)["tallies"]
        found = target(walkers.position)
        tallies[FAILED] += found.failed
        change = found.log_likelihood - walkers.log_likelihood - error_before
        refused = change < -generator.exponential(size=count)
        for array, old in zip(state, before, strict=True):
            array[refused] = old[refused]
        exact = np.where(refused, exact, found.log_likelihood)
        if last % thin == 0:
            kept.append(np.column_stack([walkers.position, exact]))
    walkers.log_likelihood[:] = exact
    return {**walkers._asdict(), "tallies": tallies, "kept": np.reshape(kept, (-1, count, size + 1))}
