"""Where chains start: at the optima, at draws of the prior, or where the user says."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from netuq.engines.job import TIE_REMEDY
from netuq.errors import InputError, listed
from netuq.model.conditions import Condition
from netuq.runtime.blocks import RunOptions, block_generator
from netuq.sampling.metropolis import Floats, Walkers
from netuq.training.likelihood.targets import impossible_measurements, meets_ties
from netuq.training.mcmc.chains import Chains
from netuq.training.mcmc.mixtures import root_of
from netuq.training.mcmc.progress import Progress
from netuq.training.mcmc.random_walk import Target
from netuq.training.mcmc.samplers import Sampler
from netuq.training.problem.priors import HIGH, LOW
from netuq.training.problem.problem import Problem

_TRIES_PER_CHAIN = 256


class Starts(NamedTuple):
    """A point of finite density for each chain. At optima, also the curvature of minus the log posterior."""

    points: Floats
    curvatures: Floats | None = None


def start_chains(
    target: Target, sampler: Sampler, starts: Starts, steps: Floats, seed: int, options: RunOptions
) -> Chains:
    """Chains whose first steps have these sizes, or are shorter where the posterior curves more."""
    betas, found = sampler.betas(), target(starts.points)
    walkers = Walkers.start(
        starts.points, found.log_prior, found.log_likelihood, steps, diagonal=sampler.diagonal
    )
    if starts.curvatures is not None and not sampler.diagonal:
        values, vectors = np.linalg.eigh(starts.curvatures * np.outer(steps, steps))
        rows = vectors.transpose(0, 2, 1) * steps / np.sqrt(1 + np.abs(values))[..., None]
        walkers.factor[:] = [root_of(own).T for own in rows]
    walkers = Walkers(*(np.repeat(array, len(betas), axis=0) for array in walkers))
    walkers.beta[:] = np.tile(betas, len(starts.points))
    count = len(walkers.beta) // sampler.explorers
    own = Walkers(*(array[:count] for array in walkers))
    chains = Chains(target, own, len(betas), step=sampler.transition(), seed=seed, options=options)
    chains.explorers = Walkers(*(array[count:] for array in walkers))
    return chains


def at_optima(
    problem: Problem, target: Target, engine: str, count: int, effort: float, seed: int, progress: Progress
) -> Starts | None:
    """The optima in turn, from the one whose mode seems to hold the most. None if the search finds none."""
    from netuq.training.optimisation.multistart import Search

    search, shown = Search(problem.objective(engine=engine), seed, priors=True, effort=effort), 0.0
    with progress.stage("Looking for optima", 100) as advance:
        for _ in search.rounds(progress.options):
            advance(100 * search.share_done - shown)
            shown = 100 * search.share_done
    optima = search.found
    if not np.isfinite(optima.best):
        return None
    spread = problem.prior.quantile(0.84) - problem.prior.quantile(0.16)
    precisions = optima.curvatures * np.outer(spread, spread) + 4 * np.eye(len(spread))
    order = np.argsort(np.linalg.slogdet(precisions)[1] / 2 - optima.values)
    margins = 1 / np.sqrt(np.abs(np.diagonal(optima.curvatures, axis1=1, axis2=2)) + (10 / spread) ** 2)
    points = _off_the_bounds(target, optima.points, margins)
    order = order[np.isfinite(target(points[order]).log_likelihood)]
    if not len(order):
        return None
    chosen = np.resize(order, count)
    return Starts(points[chosen], optima.curvatures[chosen])


def _off_the_bounds(target: Target, points: Floats, margins: Floats) -> Floats:
    """From a corner of the bounds nearly every step would lead outside, so chains start a little way in.

    The curvature can make a mode seem far wider than it is, so a margin shrinks until it stays in the mode.
    """
    low, high = target.prior.table[:, [LOW, HIGH]].T
    lowest, moved = target(points).log_likelihood - points.shape[1], points.copy()
    for share in (0.01, 0.1, 1.0):
        inside = points.clip(low + share * margins, high - share * margins)
        fits = target(inside).log_likelihood > lowest
        moved[fits] = inside[fits]
    return moved


def anywhere(problem: Problem, target: Target, count: int, seed: int) -> Starts:
    """Draws of the prior, but the nominal values first. Draws may miss a narrow mode that those lie in."""
    starts = as_given(problem, target, "prior", count, seed)
    nominal = problem.prior.scaled([[parameter.nominal for parameter in problem.estimated]])
    if np.isfinite(target(nominal).log_likelihood[0]):
        starts.points[0] = nominal[0]
    return starts


def as_given(
    problem: Problem, target: Target, start: str | Mapping[str, float], count: int, seed: int
) -> Starts:
    """Draws of the `prior`, its `median`, the `nominal` values, or those with some others by name."""
    prior = problem.prior
    nominal = {parameter.name: parameter.nominal for parameter in problem.estimated}
    if isinstance(start, Mapping):
        candidates = prior.scaled([list((nominal | Condition.of(start).constants).values())])
    else:
        candidates = prior.quantile([[0.5]]) if start == "median" else prior.scaled([list(nominal.values())])
    found = np.empty((0, len(nominal)))
    generator = block_generator(seed, 0, 0)
    for _ in range(_TRIES_PER_CHAIN if start == "prior" else 0):
        draws = prior.quantile(generator.random((count, len(nominal))))
        found = np.vstack([found, draws[np.isfinite(target(draws).log_likelihood)]])
        if len(found) >= count:
            return Starts(found[:count])
    found = np.vstack([found, candidates[np.isfinite(target(candidates).log_likelihood)]])
    if not len(found):
        raise _no_start(problem, target, candidates, start == "prior")
    return Starts(np.resize(found, (count, len(nominal))))


def _no_start(problem: Problem, target: Target, point: Floats, searched: bool) -> InputError:
    values = problem.prior.natural(point)
    described = [f"{name}={value:g}" for name, value in zip(problem.names, values[0], strict=True)]
    outside = np.flatnonzero(np.isneginf(problem.prior.log_densities(point)[0]))
    if len(outside):
        cause = f"{described[outside[0]]} lies outside its prior, {problem.estimated[outside[0]].prior}"
    elif target(point).failed[0]:
        cause = f"the model cannot be simulated at {listed(described)}"
        if meets_ties(problem, point, "auto"):
            cause = f"at {listed(described)} a run hangs on rounding ({TIE_REMEDY})"
    else:
        rows = impossible_measurements(problem, values)
        places = [row.place or f"{row.observable} at time {row.time:g}" for row in rows]
        cause = f"at {listed(described)} these measurements have no likelihood: {listed(places, 3)}"
    tried = "No draw of the prior has a finite density, nor have the nominal values" if searched else ""
    return InputError(
        f"{tried or 'The starting point has no finite density'}: {cause}. "
        "Check the priors and the observables, or give another `start`."
    )
