"""Training: the posterior of a problem's parameters, by Metropolis sampling."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from netuq import limits
from netuq.engines.job import NOT_OK, NOT_OK_REMEDY, TIE_REMEDY
from netuq.errors import InputError, listed
from netuq.model.conditions import Condition
from netuq.results import Provenance
from netuq.runtime.blocks import RunOptions, block_generator
from netuq.sampling.metropolis import Floats
from netuq.training.likelihood.targets import choose_target, cross_check, impossible_measurements, meets_ties
from netuq.training.mcmc.chains import Chains
from netuq.training.mcmc.componentwise import Componentwise
from netuq.training.mcmc.convergence import (
    RHAT_BELOW,
    Sample,
    sample_for,
    sample_until_converged,
    start_chains,
)
from netuq.training.mcmc.random_walk import Target
from netuq.training.mcmc.samplers import Sampler
from netuq.training.mcmc.settings import Sampling
from netuq.training.posterior.posterior import Posterior
from netuq.training.problem.problem import Problem

_FEWEST_DRAWS = 8
_MOST_WALKERS = 4096
_TRIES_PER_CHAIN = 256
_POINTS_NUDGED = 64


def sample_posterior(problem: Problem, settings: Sampling, seed: int, options: RunOptions) -> Posterior:
    """Sample the posterior of a problem, with settings that have been checked."""
    chains, steps, warmup, thin = settings.chains, settings.steps, settings.warmup, settings.thin
    ess, budget, start, engine = settings.ess, settings.budget, settings.start, settings.engine
    trial = problem.prior.quantile(block_generator(0).random((_POINTS_NUDGED, len(problem.names))))
    # Looking for ties makes each run three, so it waits until one is met, in the prior or in the draws.
    for refuse_ties in (meets_ties(problem, trial, engine), True):
        method, target, engine_name = _method_and_target(problem, settings, refuse_ties)
        rungs = len(method.betas())
        chains = chains or (16 if engine_name == "compiled" and rungs == 1 else 4)
        limits.require_within("The number of chains", chains * rungs, _MOST_WALKERS)
        points = _starting_points(problem, target, method.start if start is None else start, chains, seed)
        if start is None and method.start == "prior" and not isinstance(method, Componentwise):
            # Under vague priors every draw can miss a narrow mode, which the model's own values often lie in.
            nominal = problem.prior.scaled([[parameter.nominal for parameter in problem.estimated]])
            if np.isfinite(target(nominal).log_likelihood[0]):
                points[0] = nominal[0]
        most_steps = steps or (budget or target.budget(points)) // (chains * rungs * target.cost)
        if steps is None and thin:
            # The budget is only a ceiling, so it gives way to what can be kept.
            room = limits.KEPT_VALUES // (2 * chains * rungs * (len(problem.names) + 1))
            most_steps = min(most_steps, thin * room)
        if steps is not None and warmup is None:
            warmup = round(steps * method.warmup_share)
        draws = _draws(most_steps, most_steps // 3 if warmup is None else warmup, thin)
        walkers, size = chains * rungs, len(problem.names)
        kept = walkers * draws if thin else min(walkers * draws, max(2000 * walkers, 8 * ess))
        values = (kept + walkers * (1 if method.diagonal else size)) * (size + 1)
        limits.require_within(
            "The number of values to keep", values, limits.KEPT_VALUES, "Use fewer chains or thin more."
        )

        spread = (problem.prior.quantile(0.84) - problem.prior.quantile(0.16)) / 2
        first_steps = method.first_steps(problem.names, spread)
        running = start_chains(target, method, points, first_steps, seed, options)
        if steps is None or warmup is None:
            sample = sample_until_converged(running, method, most_steps, warmup, thin, ess)
        else:
            sample = sample_for(running, method, steps, warmup, thin, ess)
        drawn = sample.draws.swapaxes(0, 1).reshape(-1, size)
        if refuse_ties or not meets_ties(problem, drawn[:: 1 + len(drawn) // _POINTS_NUDGED], engine):
            break
    if engine_name == "compiled":
        cross_check(problem, sample.draws[:, -1], sample.log_likelihood[:, -1])

    lengths = {"chains": len(points), "steps": running.steps, "warmup": sample.warmup, "thin": sample.thin}
    conventions = method.settings() | {name: int(count) for name, count in lengths.items()}
    if problem.outcomes:
        conventions = {
            **problem.outcomes.settings(),
            **problem.assay.provenance(engine_name).conventions,
            **conventions,
        }
    return Posterior(
        provenance=Provenance(engine_name, seed, conventions),
        problem=problem,
        samples=sample.draws,
        log_likelihood=sample.log_likelihood,
        ess=sample.ess,
        rhat=sample.rhat,
        acceptance=sample.acceptance,
        evaluations=running.evaluations,
        failed=running.failed,
        stopped_short=not sample.converged(ess),
        cautions=tuple(_cautions(problem, running, sample, ess, "budget" if steps is None else "steps")),
    )


def _method_and_target(
    problem: Problem, settings: Sampling, refuse_ties: bool
) -> tuple[Sampler, Target, str]:
    """The sampler, its target, and the name of that one's engine."""
    sampler = settings.sampler_for(problem)
    if not isinstance(sampler, Componentwise):
        return sampler, *choose_target(problem, settings.engine, settings.tolerance, refuse_ties)
    from netuq.training.mcmc.sweeps import SweptTarget

    target = SweptTarget(problem, settings.engine, refuse_ties)
    if not (target.sliced or settings.temperatures or sampler is settings.sampler):
        # Without a tape, each further temperature costs as much as a chain.
        sampler = Componentwise(temperatures=1)
    return sampler, target, target.likelihood.engine.name


def _draws(steps: int, warmup: int, thin: int | None) -> int:
    draws = (steps - warmup) // (thin or 1)
    if draws < _FEWEST_DRAWS:
        raise InputError(
            f"{steps:,} steps of each chain, less a warm-up of {warmup:,}, leave fewer than {_FEWEST_DRAWS} "
            "draws. Give more steps or a larger budget, or thin less."
        )
    return draws


def _starting_points(
    problem: Problem, target: Target, start: str | Mapping[str, float], count: int, seed: int
) -> Floats:
    """A point of finite density for each chain."""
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
            return found[:count]
    found = np.vstack([found, candidates[np.isfinite(target(candidates).log_likelihood)]])
    if not len(found):
        raise _no_start(problem, target, candidates, start == "prior")
    return np.resize(found, (count, len(nominal)))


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


def _cautions(problem: Problem, chains: Chains, sample: Sample, ess: int, limit: str) -> list[str]:
    cautions = []
    if not sample.converged(ess):
        worst, fewest = np.argmax(np.nan_to_num(sample.rhat, nan=np.inf)), np.argmin(sample.ess)
        advice = "Try a larger budget" if limit == "budget" else "Try more steps"
        if chains.rungs == 1:
            advice += ", or tempering (temperatures=16) if the chains sit in different modes"
        low, high = np.quantile(sample.draws[..., worst], [0.05, 0.95])
        if problem.data and not problem.estimated[worst].log and 0 < 5 * low < high:
            advice += f". The draws of {problem.names[worst]} differ manyfold, so add it to log_scale"
        cautions.append(
            f"Training did not converge in {chains.steps:,} steps of each chain, so do not trust this "
            f"posterior. R-hat is {sample.rhat[worst]:.3f} for {problem.names[worst]} (wanted: below "
            f"{RHAT_BELOW}), and the effective sample size is {sample.ess[fewest]:,.0f} for "
            f"{problem.names[fewest]} (wanted: {ess:,}). "
            f"{advice}."
        )
    if chains.failed:
        cautions.append(
            f"{chains.failed:,} of {chains.evaluations:,} solves {NOT_OK}. Those proposals "
            "were refused, so the posterior leaves out the parameter values at which that happens. "
            f"{NOT_OK_REMEDY}"
        )
    return cautions
