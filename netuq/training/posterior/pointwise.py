"""The log-likelihood of each observation under some draws of a posterior, and leave-one-out scores."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from netuq.engines.ensemble import Ensemble
from netuq.errors import SimulationError, listed
from netuq.runtime.blocks import RunOptions
from netuq.sampling.designs import Floats, GivenDesign
from netuq.sampling.draws import Draws
from netuq.training.likelihood.batched import fitted
from netuq.training.likelihood.runs import run_plan
from netuq.training.posterior.draws import PosteriorDraws
from netuq.training.problem.problem import Problem

_DRAWS, _FEWEST_DRAWS = 1600, 100
# Large data sets get fewer draws, so that these values take at most 32 MB.
_VALUES = 4_000_000
# In log units: how much worse an observation is predicted for being left out.
_LEAST_INFLUENCE = 0.1


class LeaveOneOut(NamedTuple):
    """For each observation: its log predictive density given all the others, the Pareto k that says how far
    to trust that, and its share of the effective number of parameters. They come from so many `draws`."""

    elpd: Floats
    pareto_k: Floats
    effective_parameters: Floats
    draws: int
    failed: int

    @property
    def unreliable(self) -> NDArray[np.bool_]:
        """Where k is above the limit of Vehtari et al. 2024 for this many draws.

        k ignores scale, so it can be high for weights that hardly vary. Those observations do not count.
        """
        limit = min(0.7, 1 - 1 / math.log10(max(2, self.draws)))
        return (self.pareto_k > limit) & (self.effective_parameters > _LEAST_INFLUENCE)


def kept_draws(posterior: PosteriorDraws) -> NDArray[np.intp]:
    """The draws of each chain for which pointwise log-likelihoods are kept."""
    chains, draws = posterior.log_likelihood.shape
    if posterior.pointwise is not None:
        count = posterior.pointwise.shape[1]
    else:
        wanted = max(_FEWEST_DRAWS, min(_DRAWS, _VALUES // max(1, len(posterior.problem.data))))
        count = min(draws, math.ceil(wanted / chains))
    return np.asarray(np.arange(count) * draws // count)


def kept_rows(posterior: PosteriorDraws) -> NDArray[np.intp]:
    """The same as rows of `values`, chain after chain."""
    chains, draws = posterior.log_likelihood.shape
    return np.ravel(draws * np.arange(chains)[:, None] + kept_draws(posterior))


def leave_one_out(posterior: PosteriorDraws, engine: str, options: RunOptions) -> LeaveOneOut:
    """Pareto-smoothed importance sampling, for the measurements and then the qualitative outcomes."""
    densities = _log_densities(posterior, engine, options)
    usable = np.isfinite(densities).all(axis=0)
    if not (draws := int(usable.sum())):
        raise SimulationError(f"No draw of {posterior.problem.name} could be simulated again.")
    # Thinning has taken out most of the correlation between draws.
    efficiency = float(np.clip(np.nan_to_num(posterior.ess).mean() / draws, 0.1, 1))
    scores = [_score(row, efficiency) for row in densities[:, usable]]
    elpd, pareto_k, effective = np.array(scores, dtype=float).T
    return LeaveOneOut(elpd, pareto_k, effective, draws, densities.shape[1] - draws)


def _score(densities: Floats, efficiency: float) -> tuple[float, float, float]:
    """One observation's entries of `LeaveOneOut`."""
    from arviz_stats.base import array_stats
    from scipy.special import logsumexp

    if len(np.unique(densities)) >= _FEWEST_DRAWS:
        # ArviZ refuses a tail of equal weights.
        with suppress(ValueError), np.errstate(all="ignore"):
            elpd, pareto_k, effective = map(float, array_stats.loo(densities[None], r_eff=efficiency))
            if math.isfinite(pareto_k):
                return elpd, pareto_k, effective
    # Weights that take few values, as those of gates do, have no tail to smooth. Their spread judges them.
    log_total, log_count = logsumexp(-densities), math.log(len(densities))
    effective_draws = math.exp(2 * log_total - logsumexp(-2 * densities))
    elpd = log_count - log_total
    return (
        elpd,
        0.0 if effective_draws > _FEWEST_DRAWS / 2 else math.inf,
        logsumexp(densities) - log_count - elpd,
    )


def _log_densities(posterior: PosteriorDraws, engine: str, options: RunOptions) -> Floats:
    """A row per observation, and a column per kept draw. What the posterior does not hold is simulated."""
    problem, rows = posterior.problem, kept_rows(posterior)
    values, parts = posterior.values[rows], []
    if posterior.pointwise is not None:
        parts.append(posterior.pointwise.reshape(len(rows), -1).T)
    elif problem.data:
        simulated = run_plan(problem.plan, values, engine, options)
        densities = fitted(problem.plan, values, simulated.values).log_density
        parts.append(densities + problem.plan.log_slopes[:, None])
    if problem.outcomes:
        job = problem.assay.job
        draws = Draws(job.varied, values[:, [problem.names.index(name) for name in job.varied]])
        batch = Ensemble(job, GivenDesign(job.varied, draws), engine).collected(options, "Simulating")
        own = values.T[len(problem.stated) :]
        parts.append(problem.reports.log_probabilities(*problem.assay.levels(batch), own))
    return np.vstack(parts)


def observations(problem: Problem) -> list[str]:
    """Each observation in words, which are equal where two problems hold the same one."""
    measured = [
        f"{row.observable} {row.censored or '='} {row.value:.12g} at time {row.time:.12g}"
        for row in problem.data
    ]
    experiments = problem.outcomes.experiments if problem.outcomes else ()
    return measured + [
        f"{row.observed} of {row.readout} under {row.control + row.treatment}" for row in experiments
    ]


def matching_order(problem: Problem) -> list[int]:
    """An order of the observations that does not depend on that of the tables."""
    conditions = {at: (row.preequilibration, row.condition) for at, row in enumerate(problem.data)}
    names = observations(problem)
    return sorted(range(len(names)), key=lambda at: (names[at], conditions.get(at, ())))


def difference_in_data(problems: Mapping[str, Problem]) -> str | None:
    """What one of these problems holds and another lacks, if anything."""
    (first, held), *others = ((name, Counter(observations(each))) for name, each in problems.items())
    for name, other in others:
        for has, lacks, extra in ((first, name, held - other), (name, first, other - held)):
            if extra:
                return (
                    f"{has} was trained on {problems[has].evidence}, and {lacks} lacks {extra.total()} of "
                    f"them: {listed(extra, 2)}"
                )
    return None
