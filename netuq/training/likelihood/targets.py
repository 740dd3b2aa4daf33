"""A problem's posterior as a target for the samplers, and the cross-check of a compiled one."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from netuq import limits
from netuq.engines.choice import choose_engine
from netuq.engines.job import Engine, Job, Status, UnsupportedError
from netuq.engines.readouts.engine import plain_engine
from netuq.engines.referee import cross_check as referee
from netuq.engines.referee.contrasts import branches, contrasting
from netuq.engines.ties.nudging import TieCheck, tied
from netuq.errors import InputError
from netuq.model.kinetic.model import KineticModel
from netuq.model.measurements import Measurement
from netuq.sampling.metropolis import Floats
from netuq.training.likelihood.batched import Likelihood, OutcomeLikelihood, fitted
from netuq.training.mcmc.random_walk import Densities, Target
from netuq.training.problem.problem import Problem

_DRAWS_CHECKED = 4
_KINETIC_DRAWS_NUDGED = 8
_AGREEMENT = 0.02


class EngineTarget(Target):
    """The posterior through any engine, a batch at a time from Python."""

    def __init__(self, problem: Problem, engine: str, refuse_ties: bool = False) -> None:
        self.likelihood = Likelihood(problem, engine, evaluations=limits.SAMPLES, refuse_ties=refuse_ties)
        self.prior = problem.prior
        # The loop holds the GIL between batches, so workers are processes whatever the engine.
        self.batch = 16 if self.likelihood.engine.releases_gil else 1
        job, own = problem.plan.job, super().budget(np.empty(0))
        # For a small compiled network the cost is that of the call, whatever its size.
        cheap = self.likelihood.engine.releases_gil and not problem.outcomes
        size = len(problem.model.species_ids) * len(job.runs)
        self._budget = max(own, round(5 * own / (1 + size / 200))) if cheap else own

    def budget(self, points: Floats) -> int:
        return self._budget

    def __call__(self, points: Floats) -> Densities:
        log_prior = self.prior.log_density(points)
        found = Densities(log_prior, np.full(len(points), -np.inf), np.zeros(len(points), dtype=bool))
        wanted = log_prior > -np.inf
        found.log_likelihood[wanted], found.failed[wanted] = self.likelihood(points[wanted])
        return found


def choose_target(
    problem: Problem, engine: str, tolerance: float | None = None, refuse_ties: bool = False
) -> tuple[Target, str]:
    """The quickest target that the choice of engine allows, and its engine's name."""
    if (
        isinstance(problem.model, KineticModel)
        and engine != "roadrunner"
        and not (problem.outcomes or refuse_ties)
    ):
        from netuq.training.likelihood.compiled import CompiledTarget

        try:
            return CompiledTarget(problem.plan, problem.prior, tolerance), "compiled"
        except UnsupportedError as error:
            if engine == "compiled":
                raise InputError(f"{error} Use the engine 'auto' or 'roadrunner'.") from None
            engine = "roadrunner"
    target = EngineTarget(problem, engine, refuse_ties)
    return target, target.likelihood.engine.name


def meets_ties(problem: Problem, points: Floats, engine: str) -> bool:
    """Whether a run hangs on rounding at any of these points, or at a few if the model is kinetic."""
    values, jobs = problem.prior.natural(points).T, [problem.plan.job] if problem.data else []
    samples = [values[problem.plan.sources]] if problem.data else []
    if problem.outcomes:
        jobs.append(problem.assay.job)
        samples.append(values[[problem.names.index(name) for name in problem.assay.job.varied]])
    most = _KINETIC_DRAWS_NUDGED if isinstance(problem.model, KineticModel) else len(points)
    for job, columns in zip(jobs, samples, strict=True):
        picked = TieCheck(job, engine).picked(columns)[:most]
        if len(picked) and tied(choose_engine(job, engine, samples=len(picked)), columns[:, picked]).any():
            return True
    return False


def impossible_measurements(problem: Problem, values: Floats) -> list[Measurement]:
    """Those without a finite density at one set of values, such as the log of a prediction of 0."""
    plan = problem.plan
    batch = Likelihood(problem, "roadrunner").engine.run(values.T[plan.sources])
    possible = np.isfinite(fitted(plan, values, batch.values).log_density[:, 0])
    return [row for row, fine in zip(problem.data, possible, strict=True) if not fine]


def cross_check(problem: Problem, points: Floats, log_likelihood: Floats) -> None:
    """Work out the log-likelihood of the best draw, and of those least like it, again by other means."""
    values = problem.prior.natural(points)
    if problem.outcomes:
        # At a rule's floor a solver's last digits move the likelihood, so there the levels are compared.
        outcomes = OutcomeLikelihood(problem, "compiled", len(points))
        referee.cross_check(plain_engine(outcomes.engine), values.T[outcomes.sources])
        if not problem.data:
            return
        log_likelihood = log_likelihood - outcomes(values).log_likelihood
        values = values[:, : len(problem.stated)]
    job = problem.plan.job
    kinds = branches(job, range(len(job.runs)), values.T[problem.plan.sources]).reshape(-1, len(points))
    count, best = 1 if referee.is_large(job) else _DRAWS_CHECKED, int(np.argmax(log_likelihood))
    chosen = contrasting(count, np.vstack([points.T, log_likelihood]), kinds, first=best)
    likelihood = Likelihood(problem.replace(outcomes=None) if problem.outcomes else problem, "roadrunner")

    def ask(make: Callable[[Job], Engine], positions: Sequence[int]) -> list[referee.Answer]:
        likelihood.engine = make(job)
        return list(map(_answer, likelihood.at_values(values[chosen][list(positions)]).log_likelihood))

    claims = [
        referee.Claim(f"on the log-likelihood of a draw of {problem.name}", _answer(found), _AGREEMENT, 1e-3)
        for found in log_likelihood[chosen]
    ]
    referee.hear(job, claims, ask)


def _answer(log_likelihood: float) -> referee.Answer:
    status = Status.OK if np.isfinite(log_likelihood) else Status.FAILED
    return referee.Answer(status, np.array([log_likelihood]))
