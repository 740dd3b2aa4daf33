"""Tests of the residuals that a trained model leaves, with p-values that allow for what training absorbed.

Residuals are normal scores, with a row per measurement and a column per posterior draw. The tests take their
mean r over the draws. If the model is right, r has the covariance I - H, where H is that of the residuals
over the draws: the hat matrix of a linear model. To judge each draw's residuals against plain noise would use
the data twice, and flag too few models.
"""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from netuq.sampling.metropolis import Floats

# A few hundred draws give the entries of H to about this.
_UNCERTAIN = 0.1
# Beyond so many points the products of neighbours sum to a normal variable.
_MOST_POINTS = 500


def squares_p_value(residuals: Floats) -> float:
    """The chance of a larger sum of squares."""
    _, variances = _fitted_directions(residuals)
    weights = np.append(variances, np.ones(len(residuals) - len(variances)))
    return _upper_tail(float((residuals.mean(axis=1) ** 2).sum()), weights)


def largest_p_value(residuals: Floats) -> float:
    """The chance that any row lies further out, each in units of its own spread (Bonferroni's bound)."""
    mean = residuals.mean(axis=1)
    # Less its standard error, since a row that training absorbs almost whole is left with little else.
    absorbed = residuals.var(axis=1) * (1 - math.sqrt(2 / residuals.shape[1]))
    scores = np.abs(mean) / np.sqrt(_variances(mean, absorbed))
    return min(1.0, 2 * len(mean) * _above(scores.max()))


def neighbours_p_value(residuals: Floats, pairs: NDArray[np.intp]) -> float:
    """The chance of a larger sum of products, of each row in `pairs` with the next."""
    mean, (axes, variances) = residuals.mean(axis=1), _fitted_directions(residuals)
    found = float(mean[pairs] @ mean[pairs + 1])
    if len(mean) > _MOST_POINTS:
        expected = (axes[pairs] * axes[pairs + 1]).sum(axis=0) @ (variances - 1)
        return _above((found - expected) / math.sqrt(len(pairs)))
    root = np.eye(len(mean)) + axes * (np.sqrt(variances) - 1) @ axes.T
    form = root[pairs].T @ root[pairs + 1]
    return _upper_tail(found, np.linalg.eigvalsh(form + form.T) / 2)


def _fitted_directions(residuals: Floats) -> tuple[Floats, Floats]:
    """Orthonormal columns, and the variance of r along each. In every other direction it is 1."""
    mean = residuals.mean(axis=1)
    axes, lengths, _ = np.linalg.svd(residuals - mean[:, None], full_matrices=False)
    return axes, _variances(mean @ axes, lengths**2 / residuals.shape[1])


def _variances(found: Floats, absorbed: Floats) -> Floats:
    """1 - `absorbed`. Where that is too near 0 to be known, what was `found` may stand for it."""
    return np.maximum(1 - absorbed, np.clip(found**2, _UNCERTAIN**2, _UNCERTAIN))


def _upper_tail(value: float, weights: Floats) -> float:
    """P(sum(weights * chi-squared with 1 degree of freedom) > value), by the saddlepoint approximation."""
    from scipy.optimize import brentq

    weights, value = weights / weights.max(), value / weights.max()
    definite = weights.min() > 0
    value = float(np.clip(value, 1e-6 if definite else -1e6, 1e6))
    ends = (-len(weights) / value if definite else (0.5 - 1e-12) / weights.min()), 0.5 - 1e-12
    point = brentq(lambda t: (weights / (1 - 2 * t * weights)).sum() - value, *ends)
    # At the mean the formula is 0 / 0.
    point = point if abs(point) > 1e-5 else 1e-5
    tilted = weights / (1 - 2 * point * weights)
    depth = math.sqrt(2 * point * tilted.sum() + np.log1p(-2 * point * weights).sum())
    curvature = abs(point) * math.sqrt(2 * (tilted**2).sum())
    return _above(math.copysign(1, point) * (depth + math.log(curvature / depth) / depth))


def _above(score: float) -> float:
    return math.erfc(score / math.sqrt(2)) / 2
