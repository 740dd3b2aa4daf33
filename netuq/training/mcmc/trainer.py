"""Training: the posterior of a problem's parameters, by Metropolis sampling."""

from __future__ import annotations

import numpy as np

from netuq import limits
from netuq.engines.job import NOT_OK, NOT_OK_REMEDY
from netuq.errors import InputError
from netuq.results import Provenance
from netuq.runtime.blocks import RunOptions, block_generator, is_checkpointed
from netuq.training.likelihood.targets import choose_target, cross_check, meets_ties
from netuq.training.mcmc.chains import Chains
from netuq.training.mcmc.componentwise import Componentwise
from netuq.training.mcmc.convergence import FEWEST_DRAWS, RHAT_BELOW, Ending, Run, Sample
from netuq.training.mcmc.progress import Progress
from netuq.training.mcmc.random_walk import Target
from netuq.training.mcmc.samplers import Sampler
from netuq.training.mcmc.settings import Sampling
from netuq.training.mcmc.starts import Starts, anywhere, as_given, at_optima, start_chains
from netuq.training.posterior.posterior import Posterior
from netuq.training.problem.problem import Problem

_MOST_WALKERS = 4096
_POINTS_NUDGED = 64
# Under the usual budget, the search for optima makes this share of the effort of `fit`.
_SEARCH_EFFORT = 0.4


def sample_posterior(
    problem: Problem, settings: Sampling, seed: int, options: RunOptions, *, whole: bool = False
) -> Posterior:
    """Sample the posterior of a problem, with settings that have been checked.

    An interrupt gives the draws so far, unless only the `whole` is of use or a checkpoint keeps them.
    """
    trial = problem.prior.quantile(block_generator(0).random((_POINTS_NUDGED, len(problem.names))))
    progress = Progress(options)
    # Looking for ties makes each run three, so it waits until one is met, in the prior or in the draws.
    for refuse_ties in (meets_ties(problem, trial, settings.engine), True):
        method, target, engine_name = _method_and_target(problem, settings, refuse_ties)
        count = settings.chains or (16 if engine_name == "compiled" and len(method.betas()) == 1 else 4)
        limits.require_within("The number of chains", count * len(method.betas()), _MOST_WALKERS)
        spread = (problem.prior.quantile(0.84) - problem.prior.quantile(0.16)) / 2
        first_steps = method.first_steps(problem.names, spread)
        starts = _starts(problem, settings, method, target, count * method.explorers, seed, progress)
        most_steps, warmup = _lengths(settings, method, target, starts, count)
        chains = start_chains(target, method, starts, first_steps, seed, options)
        run = Run(chains, method, settings.thin, settings.ess, progress)
        try:
            if settings.steps is None or warmup is None:
                sample, ending = run.until_converged(most_steps, warmup)
            else:
                sample, ending = run.for_steps(settings.steps, warmup)
        except KeyboardInterrupt:
            if whole or is_checkpointed() or (so_far := run.so_far()) is None:
                raise
            sample, ending = so_far, Ending.INTERRUPTED
            break
        drawn = sample.draws.swapaxes(0, 1).reshape(-1, len(problem.names))
        if refuse_ties or not meets_ties(
            problem, drawn[:: 1 + len(drawn) // _POINTS_NUDGED], settings.engine
        ):
            break
    if engine_name == "compiled":
        cross_check(problem, sample.draws[:, -1], sample.log_likelihood[:, -1])

    steps = sample.warmup + sample.steps
    lengths = {"chains": count, "steps": steps, "warmup": sample.warmup, "thin": sample.thin}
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
        evaluations=chains.evaluations,
        failed=chains.failed,
        stopped_short=not sample.converged(settings.ess),
        cautions=tuple(_cautions(problem, run, sample, ending)),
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


def _starts(
    problem: Problem,
    settings: Sampling,
    method: Sampler,
    target: Target,
    count: int,
    seed: int,
    progress: Progress,
) -> Starts:
    start = method.start if settings.start is None else settings.start
    if start == "optima":
        starts = anywhere(problem, target, count, seed)
        usual = target.budget(starts.points)
        proposals = settings.steps * count // method.explorers if settings.steps else settings.budget or usual
        effort = _SEARCH_EFFORT * min(max(proposals / usual, 0.1), 4)
        return at_optima(problem, target, settings.engine, count, effort, seed, progress) or starts
    if start == "prior" and settings.start is None and not isinstance(method, Componentwise):
        return anywhere(problem, target, count, seed)
    return as_given(problem, target, start, count, seed)


def _lengths(
    settings: Sampling, method: Sampler, target: Target, starts: Starts, chains: int
) -> tuple[int, int | None]:
    """The most steps of each chain, and those of its warm-up if they are fixed. Both must leave room."""
    steps, warmup, thin = settings.steps, settings.warmup, settings.thin
    walkers, size = chains * len(method.betas()), starts.points.shape[1]
    most_steps = steps or (settings.budget or target.budget(starts.points)) // (walkers * target.cost)
    if steps is None and thin:
        # The budget is only a ceiling, so it gives way to what can be kept.
        most_steps = min(most_steps, thin * (limits.KEPT_VALUES // (2 * walkers * (size + 1))))
    if steps is not None and warmup is None:
        warmup = round(steps * method.warmup_share)
    discarded = most_steps // 3 if warmup is None else warmup
    draws = (most_steps - discarded) // (thin or 1)
    if draws < FEWEST_DRAWS:
        raise InputError(
            f"{most_steps:,} steps of each chain, less a warm-up of {discarded:,}, leave fewer than "
            f"{FEWEST_DRAWS} draws. Give more steps or a larger budget, or thin less."
        )
    kept = walkers * draws if thin else min(walkers * draws, max(2000 * walkers, 8 * settings.ess))
    values = (kept + walkers * method.explorers * (1 if method.diagonal else size)) * (size + 1)
    limits.require_within(
        "The number of values to keep", values, limits.KEPT_VALUES, "Use fewer chains or thin more."
    )
    return most_steps, warmup


def _not_converged(problem: Problem, chains: Chains, sample: Sample, ess: float, ending: Ending) -> str:
    worst, fewest = np.argmax(np.nan_to_num(sample.rhat, nan=np.inf)), np.argmin(sample.ess)
    advice = {
        Ending.STEPS: "Try more steps",
        Ending.BUDGET: "Try a larger budget",
        Ending.INTERRUPTED: "Train again, with a checkpoint if it may have to resume",
        Ending.HOPELESS: "It stopped early, because at this pace the budget would not have sufficed. "
        "Try narrower priors, fewer parameters or a far larger budget",
    }[ending]
    if chains.rungs == 1 and ending != Ending.INTERRUPTED:
        advice += ", or tempering (temperatures=16) if the chains sit in different modes"
    low, high = np.quantile(sample.draws[..., worst], [0.05, 0.95])
    if problem.data and not problem.estimated[worst].log and 0 < 5 * low < high:
        advice += f". The draws of {problem.names[worst]} differ manyfold, so sample its logarithm"
        logs = [each.name for at, each in enumerate(problem.estimated) if each.log or at == worst]
        advice += f", with log_scale: [{', '.join(logs)}]" if len(logs) <= 8 else " too, with log_scale"
    return (
        f"Training did not converge in {sample.warmup + sample.steps:,} steps of each chain, so do not trust "
        f"this posterior. R-hat is {sample.rhat[worst]:.3f} for {problem.names[worst]} (wanted: below "
        f"{RHAT_BELOW}), and the effective sample size is {sample.ess[fewest]:,.0f} for "
        f"{problem.names[fewest]} (wanted: {ess:,}). {advice}."
    )


def _cautions(problem: Problem, run: Run, sample: Sample, ending: Ending) -> list[str]:
    cautions, chains, ess = [], run.chains, run.ess
    if ending == Ending.INTERRUPTED:
        cautions.append("Training was interrupted. These are the draws that it had made.")
    if not sample.converged(ess):
        cautions.append(_not_converged(problem, chains, sample, ess, ending))
    elif run.sampler.is_exploring(chains, sample.draws):
        cautions.append(
            "The chains agree, but were still finding new parts of the posterior late in their warm-up, so "
            "its tails may be too short. Try a larger budget, or a longer warm-up."
        )
    if chains.failed:
        cautions.append(
            f"{chains.failed:,} of {chains.evaluations:,} solves {NOT_OK}. Those proposals "
            "were refused, so the posterior leaves out the parameter values at which that happens. "
            f"{NOT_OK_REMEDY}"
        )
    return cautions
