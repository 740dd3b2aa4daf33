"""The gradient and the Gauss-Newton matrix of the measurements' log-likelihood, and of the log prior."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from netuq.sampling.metropolis import Floats
from netuq.training.likelihood.batched import RowDensity
from netuq.training.likelihood.predictors import CompiledPredictor, EnginePredictor
from netuq.training.likelihood.stencils import Stencil, nudged
from netuq.training.problem.priors import ABSOLUTE, CAUCHY, CENTRE, FACTOR, FORM, POWER, SQUARE, WARP, Prior

_NUDGE = 1e-5
# A row's density is read as it is, with its prediction up and down, and with its noise up and down.
_SHIFTS = _NUDGE * np.array([0.0, 1.0, -1.0, 0.0, 0.0])[:, None, None]
_FACTORS = np.exp(_NUDGE * np.array([0.0, 0.0, 0.0, 1.0, -1.0]))[:, None, None]


class Sensitivities(NamedTuple):
    """Each point's predictions and noise, and their slopes with the axes point, parameter and measurement."""

    expected: Floats
    noise: Floats
    of_prediction: Floats
    of_log_noise: Floats
    work: NDArray[np.int64]


def sensitivities(
    predictor: CompiledPredictor | EnginePredictor, points: Floats, stencil: Stencil, retries: int = 2
) -> Sensitivities:
    """A nudge that is too long, or reaches values that fail, is tried again shorter and reversed."""
    copies, slopes = nudged(stencil, predictor.prior, points)
    expected, noise, work = predictor(copies)
    found = Sensitivities(expected[:, 0], noise[:, 0], slopes(expected), slopes(noise) / noise[:, :1], work)
    size = np.abs(found.expected) + found.noise
    changes = np.abs(expected[:, 1 : 1 + points.shape[1]] - expected[:, :1]) / size[:, None]
    fine = changes.max(axis=2, initial=0.0) <= stencil.largest_change
    fine &= np.isfinite(found.of_prediction.sum(axis=2) + found.of_log_noise.sum(axis=2))
    again = ~fine.all(axis=1) & np.isfinite(size.sum(axis=1))
    if retries and again.any():
        shorter = stencil._replace(share=-stencil.share / 100)
        better, kept = sensitivities(predictor, points[again], shorter, retries - 1), fine[again, :, None]
        found.of_prediction[again] = np.where(kept, found.of_prediction[again], better.of_prediction)
        found.of_log_noise[again] = np.where(kept, found.of_log_noise[again], better.of_log_noise)
        work[again] += better.work
    return found


class Scores(NamedTuple):
    """Each measurement's `log_density`, and its slopes by the prediction and by the log of the noise.

    `residuals` are in units of the noise. `weights` are 1 under normal noise, and less for a row that pulls
    less than it would there, as an outlier does under Laplace noise.
    """

    log_density: Floats
    by_prediction: Floats
    by_log_noise: Floats
    residuals: Floats
    weights: Floats


def scores(density: RowDensity, expected: Floats, noise: Floats) -> Scores:
    """By central differences of the density alone, so that a new kind of density needs nothing here."""
    residuals = (density.observed - expected) / noise
    scale = np.maximum(noise * np.maximum(np.abs(residuals), 1.0), 1e-6 * np.abs(expected))
    centre, above, below, wider, narrower = density(expected + _SHIFTS * scale, noise * _FACTORS)
    by_prediction = (above - below) / (2 * _NUDGE * scale)
    # A censored value far from its limit must weigh nothing at all, since its residual can be very steep.
    against_zero = np.where(np.abs(residuals) < 1, _NUDGE, 0.0)
    pull = (np.abs(by_prediction * noise) + against_zero) / (np.abs(residuals) + against_zero)
    return Scores(centre, by_prediction, (wider - narrower) / (2 * _NUDGE), residuals, np.minimum(pull, 1.0))


def gauss_newton(weights: Floats, *jacobians: Floats) -> Floats:
    """The sum of J W J' over Jacobians with the axes point, parameter and row."""
    roots = np.sqrt(weights)[:, None]
    weighted = (jacobian * roots for jacobian in jacobians)
    return np.asarray(sum(part @ part.transpose(0, 2, 1) for part in weighted))


def prior_slopes(prior: Prior, points: Floats) -> tuple[Floats, Floats]:
    """The slope of each parameter's log prior, and a curvature that is never negative.

    See `prior_term`. A Laplace prior has no curvature of its own, and is given its Fisher information.
    """
    warp, centre, square, absolute = prior.table[:, [WARP, CENTRE, SQUARE, ABSOLUTE]].T
    u = np.where(warp > 0, np.exp(points), np.where(warp < 0, np.log(points), points))
    stretch = np.where(warp > 0, u, np.where(warp < 0, 1 / points, 1.0))
    pull = (2 * square * (u - centre) + absolute * np.sign(u - centre)) * stretch
    form, factor = prior.table[:, [FORM, FACTOR]].T
    if form.any():
        # As a normal prior would be whose width depends on the point.
        bend = np.where(form == CAUCHY, factor / (1 + factor * (u - centre) ** 2), 0.0)
        pull += (2 * bend * (u - centre) - np.where(form == POWER, factor / u, 0.0)) * stretch
        square = square + bend + np.where(form == POWER, np.maximum(factor, 0.0) / (2 * u * u), 0.0)
    slopes = np.where(warp < 0, -stretch, warp) - pull
    curvatures = (2 * square + absolute**2) * stretch**2 + np.where(warp > 0, np.maximum(pull, 0.0), 0.0)
    return np.where(prior.switch, 0.0, slopes), np.where(prior.switch, 0.0, curvatures)
