"""The likelihood of a problem, for many parameter sets at once, through any engine."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from netuq.engines.choice import choose_engine
from netuq.engines.job import Batch, Engine, Status
from netuq.engines.ties.nudging import TieCheck
from netuq.model.maths import Formula, evaluate
from netuq.training.problem.plan import LOG_DENSITY, Plan, Term

if TYPE_CHECKING:
    from netuq.training.problem.problem import Problem


class Fitted(NamedTuple):
    """A row per measurement and a column per parameter set, on the scale on which the noise acts."""

    observed: NDArray[np.float64]
    predicted: NDArray[np.float64]
    noise: NDArray[np.float64]
    log_density: NDArray[np.float64]


class Evaluation(NamedTuple):
    """The log-likelihood of each parameter set, and whether one of its runs was not OK."""

    log_likelihood: NDArray[np.float64]
    failed: NDArray[np.bool_]


def predicted(
    plan: Plan, values: NDArray[np.float64], simulated: NDArray[np.float64], part: str = "prediction"
) -> NDArray[np.float64]:
    """Each measurement's `prediction` or `noise`, from a batch and the `values` that it was run for."""
    sets = len(values)
    pool = _pool(plan, values, simulated)
    result = np.empty((sum(len(term.points) for term in plan.terms), sets))
    for term in plan.terms:
        found = evaluate(getattr(term, part), dict(zip(term.symbols, pool[term.slots], strict=True)))
        result[term.positions] = np.broadcast_to(found, (term.slots.shape[1], sets))[term.points]
    return result


def _pool(plan: Plan, values: NDArray[np.float64], simulated: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.concatenate([simulated, values.T, plan.constants[:, None].repeat(len(values), axis=1)])


def _total_density(
    plan: Plan, values: NDArray[np.float64], simulated: NDArray[np.float64]
) -> NDArray[np.float64]:
    """The sum of `fitted(...).log_density`, without its tables, which can cost more than the runs."""
    pool, total = _pool(plan, values, simulated), np.zeros(len(values))
    for term in plan.terms:
        expected, noise = (_at_measurements(term, formula, pool) for formula in (term.prediction, term.noise))
        known = {"residual": term.observed[:, None] - expected, "noise": noise}
        total += evaluate(LOG_DENSITY[term.distribution], known).sum(axis=0)
    return total


def _at_measurements(term: Term, formula: Formula, pool: NDArray[np.float64]) -> NDArray[np.float64]:
    """A formula's value for each of a term's measurements, or a single number if it is constant."""
    if isinstance(formula, str):
        return np.asarray(pool.take(term.slots[term.symbols.index(formula), term.points], axis=0))
    found = evaluate(formula, dict(zip(term.symbols, pool[term.slots], strict=True)))
    return found[term.points] if found.ndim else found


class RowDensity:
    """The log density of each measurement, on the scale on which its noise acts.

    Called with predictions and noises whose last axis runs over the measurements.
    """

    def __init__(self, plan: Plan) -> None:
        self.observed = np.empty(len(plan.log_slopes))
        self._rows: dict[str, list[int]] = {}
        for term in plan.terms:
            self.observed[term.positions] = term.observed
            self._rows.setdefault(term.distribution, []).extend(term.positions.tolist())

    def __call__(self, expected: NDArray[np.float64], noise: NDArray[np.float64]) -> NDArray[np.float64]:
        residual = self.observed - expected
        density = np.empty_like(residual)
        for distribution, positions in self._rows.items():
            rows = slice(None) if len(self._rows) == 1 else positions
            known = {"residual": residual[..., rows], "noise": noise[..., rows]}
            density[..., rows] = evaluate(LOG_DENSITY[distribution], known)
        return density


def fitted(plan: Plan, values: NDArray[np.float64], simulated: NDArray[np.float64]) -> Fitted:
    """Compare a batch with the data. `values` has a row per parameter set, on the natural scale."""
    expected, noise = (predicted(plan, values, simulated, part) for part in ("prediction", "noise"))
    density = RowDensity(plan)
    return Fitted(density.observed[:, None], expected, noise, density(expected.T, noise.T).T)


class OutcomeLikelihood:
    """The qualitative outcomes' part of a log-likelihood, for rows of values on the natural scale."""

    def __init__(self, problem: Problem, engine: str, evaluations: int, refuse_ties: bool = True) -> None:
        assert problem.outcomes
        self.outcomes, self.assay = problem.outcomes, problem.assay
        self._reports, self._stated = problem.reports, len(problem.stated)
        self.sources = [problem.names.index(name) for name in self.assay.job.varied]
        self.engine = choose_engine(self.assay.job, engine, samples=evaluations)
        self._ties = TieCheck(self.assay.job, self.engine.name) if refuse_ties else None

    def __call__(self, values: NDArray[np.float64]) -> Evaluation:
        total = self.pointwise(values).sum(axis=0)
        return Evaluation(np.where(np.isnan(total), -np.inf, total), np.isnan(total))

    def pointwise(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """The log probability of each outcome, with a column per set. It is NaN where a run is not OK."""
        batch = _run(self.engine, self._ties, values.T[self.sources])
        return self._reports.log_probabilities(*self.assay.levels(batch), values.T[self._stated :])


class Likelihood:
    """The log-likelihood as a function of points of the sampling scale, a row each. It pickles.

    `evaluations` is how many points will be asked for, from which `auto` chooses the engine. A tied run has
    no likelihood if `refuse_ties`, and otherwise is not looked for.
    """

    def __init__(
        self, problem: Problem, engine: str = "auto", *, evaluations: int = 1, refuse_ties: bool = False
    ) -> None:
        self.plan, self.prior = problem.plan, problem.prior
        self.outcomes = (
            OutcomeLikelihood(problem, engine, evaluations, refuse_ties) if problem.outcomes else None
        )
        self.engine: Engine = (
            self.outcomes.engine
            if self.outcomes and not problem.data
            else choose_engine(self.plan.job, engine, samples=evaluations)
        )
        self._ties = TieCheck(self.plan.job, self.engine.name) if refuse_ties else None

    def __call__(self, points: ArrayLike) -> Evaluation:
        return self.at_values(self.prior.natural(np.atleast_2d(points)))

    def at_values(self, values: NDArray[np.float64]) -> Evaluation:
        """The same on the natural scale. A set that fails, or has no density, gets minus infinity."""
        found = self.of_measurements(values)
        if self.outcomes and len(values):
            more = self.outcomes(values)
            return Evaluation(found.log_likelihood + more.log_likelihood, found.failed | more.failed)
        return found

    def of_measurements(self, values: NDArray[np.float64]) -> Evaluation:
        """The measurements' part of `at_values`."""
        if not (self.plan.job.runs and len(values)):
            return Evaluation(np.zeros(len(values)), np.zeros(len(values), dtype=bool))
        batch = _run(self.engine, self._ties, values.T[self.plan.sources])
        failed = np.asarray((batch.status != Status.OK).any(axis=0))
        total = _total_density(self.plan, values, batch.values) + self.plan.log_jacobian
        return Evaluation(np.where(np.isfinite(total) & ~failed, total, -np.inf), failed)


def _run(engine: Engine, ties: TieCheck | None, samples: NDArray[np.float64]) -> Batch:
    batch = engine.run(np.ascontiguousarray(samples))
    if ties is not None:
        ties.mark(samples, batch)
    return batch
