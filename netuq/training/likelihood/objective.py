"""A problem's log posterior as a function, with its derivatives, for optimisers and samplers."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from netuq import limits
from netuq.engines.choice import ENGINES, choose_engine
from netuq.engines.job import UnsupportedError
from netuq.errors import InputError, listed, require_choice
from netuq.model.kinetic.model import KineticModel
from netuq.sampling.metropolis import Floats
from netuq.training.likelihood.batched import OutcomeLikelihood, RowDensity
from netuq.training.likelihood.derivatives import gauss_newton, prior_slopes, scores, sensitivities
from netuq.training.likelihood.predictors import CompiledPredictor, EnginePredictor
from netuq.training.likelihood.stencils import ON_OWN_STEPS, nudged
from netuq.training.problem.priors import HIGH, LOW

if TYPE_CHECKING:
    import pandas as pd

    from netuq.training.problem.problem import Problem

_TOLERANCE = 1e-6
# Derivatives are worked out for so many points at a time that their Jacobians have about this many entries.
_ENTRIES_PER_CHUNK = 2**16


class Values(NamedTuple):
    """The fit at each point. `residuals` are observed minus predicted, in units of the `noise`.

    `work` is about how many instructions the point took. It depends on no clock.
    """

    log_likelihood: Floats
    residuals: Floats
    noise: Floats
    work: NDArray[np.int64]


class Derivatives(NamedTuple):
    """The `value` at each point, its `gradient`, and the `gauss_newton` matrix, near minus its Hessian.

    The measurements' part of that matrix is J' W J + S' W S. J is the `jacobian` of the `residuals`, S is the
    `log_noise_jacobian`, and W holds the `weights`. Where the value or its gradient cannot be had, the
    value is minus infinity and the derivatives are 0. What was not asked for is empty.
    """

    value: Floats
    log_likelihood: Floats
    gradient: Floats
    gauss_newton: Floats
    residuals: Floats
    weights: Floats
    jacobian: Floats
    log_noise_jacobian: Floats
    work: NDArray[np.int64]


_Parts = TypeVar("_Parts", Values, Derivatives)


class Objective:
    """The log posterior of a problem, as `problem.objective()` gives it: `objective(points)`.

    A point has a number for each of `names`, on the sampling scale, where a parameter with a logarithmic
    prior is its natural logarithm. Every method takes one point, or rows of points with a result for each.
    The log posterior is minus infinity outside the `bounds`, and where a run fails.

    `tolerance` is the relative tolerance of the compiled solver for kinetic models. An objective pickles, and
    threads may share it if it `releases_gil`.
    """

    def __init__(self, problem: Problem, engine: str = "auto", tolerance: float | None = None) -> None:
        require_choice("engine", engine, ENGINES)
        self.names, self.prior, self._name = problem.names, problem.prior, problem.name
        self.is_kinetic = isinstance(problem.model, KineticModel)
        self.bounds = self.prior.table[:, [LOW, HIGH]]
        self.nominal = self.prior.scaled([parameter.nominal for parameter in problem.estimated])
        self.tolerance = _TOLERANCE if tolerance is None else checked_tolerance(tolerance)
        self._density, self._log_slopes = RowDensity(problem.plan), problem.plan.log_slopes
        self._outcomes = None
        if problem.outcomes:
            self._outcomes = OutcomeLikelihood(problem, engine, limits.SAMPLES, refuse_ties=False)
        self._predictor = self._choose_predictor(problem, engine)
        engines = [self._outcomes.engine] if self._outcomes else []
        if isinstance(self._predictor, EnginePredictor):
            engines.append(self._predictor.engine)
        self.releases_gil = all(used.releases_gil for used in engines)
        self.engine = "compiled" if self.releases_gil else "roadrunner"
        self._last: tuple[bytes, Derivatives] | None = None

    def _choose_predictor(self, problem: Problem, engine: str) -> CompiledPredictor | EnginePredictor:
        plan = problem.plan
        if self._outcomes and not problem.data:
            return EnginePredictor(plan, self.prior, self._outcomes.engine)
        if self.is_kinetic and problem.data and engine != "roadrunner":
            try:
                return CompiledPredictor(plan, self.prior, self.tolerance)
            except UnsupportedError:
                pass
        return EnginePredictor(plan, self.prior, choose_engine(plan.job, engine, samples=limits.SAMPLES))

    def __repr__(self) -> str:
        return f"<Objective of {self._name}: {len(self.names)} parameters, on the {self.engine} engine>"

    def __call__(self, points: ArrayLike) -> Any:
        rows, single = self._rows(points)
        total = self.prior.log_density(rows)
        inside = total > -np.inf
        total[inside] += self._log_likelihood(rows[inside])
        return float(total[0]) if single else total

    def log_likelihood(self, points: ArrayLike) -> Any:
        """The log-likelihood alone, as `netuq.likelihood` defines it. It takes no notice of the bounds."""
        rows, single = self._rows(points)
        total = self._log_likelihood(rows)
        return float(total[0]) if single else total

    def log_prior(self, points: ArrayLike) -> Any:
        """The log prior density on the sampling scale."""
        rows, single = self._rows(points)
        total = self.prior.log_density(rows)
        return float(total[0]) if single else total

    def pointwise(self, points: ArrayLike) -> Floats:
        """The log-likelihood of each measurement, and then of each qualitative outcome."""
        rows, single = self._rows(points)
        expected, noise, _ = self._predictor(rows[:, None])
        found = self._pointwise(rows, expected[:, 0], noise[:, 0])
        return found[0] if single else found

    def evaluate(self, points: ArrayLike) -> Values:
        """The log-likelihood with the residuals behind it."""
        rows, single = self._rows(points)
        expected, noise, work = self._predictor(rows[:, None])
        expected, noise = expected[:, 0], noise[:, 0]
        with np.errstate(all="ignore"):
            residuals = (self._density.observed - expected) / noise
            found = Values(self._pointwise(rows, expected, noise).sum(axis=1), residuals, noise, work)
        return _first(found) if single else found

    def gradient(self, points: ArrayLike) -> Floats:
        """The gradient of the log posterior."""
        return self.derivatives(points, hessian=False).gradient

    def derivatives(
        self, points: ArrayLike, *, prior: bool = True, hessian: bool = True, jacobian: bool = False
    ) -> Derivatives:
        """The log posterior, or without the `prior` the log-likelihood, with its derivatives.

        The Gauss-Newton matrix is left out unless `hessian`, and the Jacobians unless `jacobian`.
        """
        rows, single = self._rows(points)
        size = max(16, _ENTRIES_PER_CHUNK // max(1, rows.shape[1] * len(self._log_slopes)))
        with np.errstate(all="ignore"):
            chunks = [
                self._derivatives(rows[start : start + size], prior, hessian, jacobian)
                for start in range(0, max(len(rows), 1), size)
            ]
        found = (
            chunks[0] if len(chunks) == 1 else Derivatives(*map(np.concatenate, zip(*chunks, strict=True)))
        )
        return _first(found) if single else found

    def cost(self, points: ArrayLike) -> Any:
        """Minus the log posterior, for tools that minimise."""
        return -self(points)

    def cost_gradient(self, points: ArrayLike) -> Floats:
        """The gradient of `cost`."""
        return -self._remembered(points).gradient

    def cost_hessian(self, points: ArrayLike) -> Floats:
        """The Gauss-Newton approximation to the Hessian of `cost`."""
        return self._remembered(points).gauss_newton.copy()

    def check_gradient(
        self, point: ArrayLike | None = None, parameters: Sequence[str] | None = None
    ) -> pd.DataFrame:
        """The log-likelihood's gradient beside extrapolated differences, by default at the nominal values."""
        from netuq.training.likelihood.gradient_check import check_gradient

        rows, single = self._rows(self.nominal if point is None else point)
        if not single:
            raise InputError("The gradient is checked at one point at a time.")
        return check_gradient(
            self, rows[0], [parameters] if isinstance(parameters, str) else parameters or self.names
        )

    def with_tolerance(self, tolerance: float, most_steps: int | None = None) -> Objective:
        """A copy with the same code. A run fails if it takes `most_steps` between two of its times."""
        other = copy.copy(self)
        other.tolerance, other._last = checked_tolerance(tolerance), None
        if isinstance(self._predictor, CompiledPredictor):
            other._predictor = self._predictor.with_tolerance(other.tolerance, most_steps)
        return other

    def _rows(self, points: ArrayLike) -> tuple[Floats, bool]:
        """The points as rows, and whether there was just one, given by itself."""
        try:
            given = np.asarray(points, dtype=float)
        except (TypeError, ValueError):
            raise InputError(f"{self._what_a_point_is()}, not {points!r:.80}.") from None
        if given.ndim not in (1, 2) or given.shape[-1] != len(self.names):
            raise InputError(f"{self._what_a_point_is()}, not an array of shape {given.shape}.")
        return np.atleast_2d(given), given.ndim == 1

    def _what_a_point_is(self) -> str:
        return f"Give a point, or rows of points, with {len(self.names)} numbers ({listed(self.names, 5)})"

    def _log_likelihood(self, rows: Floats) -> Floats:
        if not isinstance(self._predictor, CompiledPredictor):
            return self.evaluate(rows).log_likelihood
        total = self._predictor.log_likelihood(rows)
        if self._outcomes and len(rows):
            total += self._outcomes(self.prior.natural(rows)).log_likelihood
        return np.where(np.isfinite(total), total, -np.inf)

    def _pointwise(self, rows: Floats, expected: Floats, noise: Floats) -> Floats:
        found = self._density(expected, noise) + self._log_slopes
        if self._outcomes:
            found = np.hstack([found, self._of_outcomes(rows[:, None])[:, 0]])
        return np.where(np.isfinite(found), found, -np.inf)

    def _of_outcomes(self, copies: Floats) -> Floats:
        """The log probabilities, with the axes point, copy and outcome."""
        assert self._outcomes
        shape = *copies.shape[:2], len(self._outcomes.outcomes.experiments)
        if not len(copies):
            return np.empty(shape)
        return self._outcomes.pointwise(self.prior.natural(np.concatenate(copies))).T.reshape(shape)

    def _derivatives(self, rows: Floats, prior: bool, hessian: bool, jacobian: bool) -> Derivatives:
        found = sensitivities(self._predictor, rows, self._predictor.stencil)
        expected, noise, of_prediction, of_log_noise, work = found
        own = scores(self._density, expected, noise)
        total = (own.log_density + self._log_slopes).sum(axis=1)
        gradient = (of_prediction @ own.by_prediction[:, :, None])[:, :, 0]
        gradient += (of_log_noise @ own.by_log_noise[:, :, None])[:, :, 0]
        matrix = of_residual = np.empty((len(rows), 0, 0))
        if hessian or jacobian:
            of_residual = of_prediction / -noise[:, None] - own.residuals[:, None] * of_log_noise
        if hessian:
            matrix = gauss_newton(own.weights, of_residual, of_log_noise)
        if self._outcomes:
            copies, slopes = nudged(ON_OWN_STEPS, self.prior, rows)
            log_probabilities = self._of_outcomes(copies)
            of_outcome = slopes(log_probabilities)
            total += log_probabilities[:, 0].sum(axis=1)
            gradient += of_outcome.sum(axis=2)
            if hessian:
                matrix += of_outcome @ of_outcome.transpose(0, 2, 1)
        total[~np.isfinite(total)] = -np.inf
        value = total.copy()
        if prior:
            slope, curvature = prior_slopes(self.prior, rows)
            value += self.prior.log_density(rows)
            gradient += slope
            if hessian:
                np.einsum("ijj->ij", matrix)[...] += curvature
        if not jacobian:
            of_residual = of_log_noise = np.empty((len(rows), 0, 0))
        lost = ~np.isfinite(value + gradient.sum(axis=1) + matrix.sum(axis=(1, 2)))
        if lost.any():
            value[lost] = -np.inf
            for part in (gradient, matrix, of_residual, of_log_noise):
                part[lost] = 0.0
        jacobians = of_residual.transpose(0, 2, 1), of_log_noise.transpose(0, 2, 1)
        return Derivatives(value, total, gradient, matrix, own.residuals, own.weights, *jacobians, work)

    def _remembered(self, points: ArrayLike) -> Derivatives:
        """Minimisers ask for the gradient and the Hessian of a point in two calls."""
        rows, single = self._rows(points)
        last = self._last
        if last is None or last[0] != rows.tobytes():
            last = self._last = rows.tobytes(), self.derivatives(rows)
        return _first(last[1]) if single else last[1]


def checked_tolerance(tolerance: float) -> float:
    """A tolerance that the compiled solver can meet."""
    if not (isinstance(tolerance, float) and 1e-12 <= tolerance <= 1e-2):
        raise InputError(f"The tolerance must lie between 1e-12 and 0.01, not {tolerance}.")
    return tolerance


def _first(found: _Parts) -> _Parts:
    return type(found)(*(part[0] for part in found))
