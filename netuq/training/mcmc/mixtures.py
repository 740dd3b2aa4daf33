"""A mixture of normal distributions that approximates a posterior, and its fit to the draws of chains."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from netuq.sampling.metropolis import Floats

# Proposals give each component the tails of Student's t with these degrees of freedom (an even number),
# because a chain sticks wherever the posterior's tail is heavier than the proposal's.
FREEDOM = 10
# Draws of a chain repeat each other, so a component leans on its neighbours' shapes as on this many draws
# for each parameter. Its neighbours are those that would share its draws if all were twice as wide.
_BORROWED, _WIDENING = 15, 4.0
# The halves of a component lie this many standard deviations from its mean.
_APART = 0.75
_MOST_FAVOUR = 10.0


class Mixture(NamedTuple):
    """The first axis runs over the components. `roots` are lower Cholesky factors of covariances."""

    weights: Floats
    means: Floats
    roots: Floats

    @property
    def log_volumes(self) -> Floats:
        """Half the log determinant of each covariance."""
        return np.asarray(np.log(np.diagonal(self.roots, axis1=1, axis2=2)).sum(axis=1))

    def log_terms(self, points: Floats) -> Floats:
        """The log of each component's weighted density, but for a constant, with a column per point."""
        terms, centre = np.empty((len(self.weights), len(points))), self.means[0]
        offsets = np.ascontiguousarray((points - centre).T)
        for k, inverse in enumerate(np.linalg.inv(self.roots)):
            white = inverse @ offsets
            white -= (inverse @ (self.means[k] - centre))[:, None]
            terms[k] = -0.5 * np.einsum("ij,ij->j", white, white)
        return np.asarray(terms + (np.log(self.weights) - self.log_volumes)[:, None])

    def heavy_log_terms(self, points: Floats) -> Floats:
        """As `log_terms`, with the tails of the proposals."""
        heights = (np.log(self.weights) - self.log_volumes)[:, None]
        squares = 2 * (heights - self.log_terms(points))
        return np.asarray(heights - (FREEDOM + points.shape[1]) / 2 * np.log(FREEDOM + squares))

    def take(self, chosen: NDArray[np.intp] | NDArray[np.bool_]) -> Mixture:
        """Some of the components."""
        return Mixture(*(array[chosen] for array in self))

    def weighing(self, total: float) -> Mixture:
        """The same components, with weights that have this sum."""
        return self._replace(weights=total * self.weights / self.weights.sum())

    def joined(self, other: Mixture) -> Mixture:
        """The components of both."""
        return Mixture(*map(np.concatenate, zip(self, other, strict=True)))


def shares_of(log_terms: Floats) -> Floats:
    """The probability that each component gave each point."""
    shares = np.exp(np.maximum(log_terms - log_terms.max(axis=0), -50))
    return np.asarray(shares / shares.sum(axis=0))


def root_of(rows: Floats) -> Floats:
    """The lower Cholesky factor of `rows.T @ rows`. By this way it exists however thin the shape is."""
    triangle = np.asarray(np.linalg.qr(rows, mode="r"))
    return np.asarray(triangle.T * np.sign(np.diag(triangle)))


def refitted(mixture: Mixture, points: Floats) -> Mixture:
    """A round of expectation and maximisation, which drops the components that have too few points."""
    terms, size = mixture.log_terms(points), points.shape[1]
    shares = shares_of(terms)
    counts = shares.sum(axis=1)
    kept = counts >= min(size, counts.max())
    old, shares, counts = mixture.take(kept), shares[kept], counts[kept]
    means, roots = shares @ points / counts[:, None], np.empty_like(old.roots)
    inverses = np.linalg.inv(old.roots)
    for k, share in enumerate(shares):
        near = np.flatnonzero(share > 0.02)
        # In the old shape's units the covariance is well conditioned. That shape counts as a few points.
        white = ((points[near] - means[k]) * np.sqrt(share[near, None])) @ inverses[k].T
        roots[k] = old.roots[k] @ np.linalg.cholesky((white.T @ white + 2 * np.eye(size)) / (counts[k] + 2))
    borrowed = _BORROWED * size * (shares @ shares_of(terms[kept] / _WIDENING).T) / counts[:, None]
    blends = (np.diag(counts) + borrowed) / (counts + borrowed.sum(axis=1))[:, None]
    blended = []
    for blend in blends:
        near = np.flatnonzero(blend > 1e-3)
        rows = np.sqrt(blend[near, None, None]) * roots[near].transpose(0, 2, 1)
        blended.append(root_of(rows.reshape(-1, size)))
    return Mixture(counts / counts.sum(), means, np.array(blended))


def favouring_shortfalls(mixture: Mixture, points: Floats, log_density: Floats) -> Floats:
    """As many points again, with more of those at which the mixture falls short of the posterior.

    Chains stick at such points, so a fit gains more there than it loses elsewhere.
    """
    shortfalls = log_density - np.logaddexp.reduce(mixture.heavy_log_terms(points))
    totals = np.exp(((shortfalls - np.median(shortfalls)) / 2).clip(0, np.log(_MOST_FAVOUR))).cumsum()
    places = (np.arange(len(points)) + 0.5) * totals[-1] / len(points)
    return np.asarray(points[np.searchsorted(totals, places)])


def extensions(mixture: Mixture, points: Floats, log_density: Floats, count: int) -> Mixture:
    """Copies of up to `count` components, each moved to where it falls furthest short of the posterior.

    That is at the edge of what the chains have seen, so these carry the proposals beyond it.
    """
    terms = mixture.heavy_log_terms(points)
    order = np.argsort(terms.max(axis=0) - log_density)
    owners, firsts = np.unique(terms.argmax(axis=0)[order], return_index=True)
    worst = np.argsort(firsts)[:count]
    return Mixture(np.ones(len(worst)), points[order[firsts[worst]]], mixture.roots[owners[worst]])


def split(mixture: Mixture, points: Floats, count: int) -> Mixture:
    """Cut that many of the heaviest components in two, each across the direction in which it is least normal.

    That is where its points have the largest third moments: along a bend, a funnel or a skew.
    """
    weights, means, roots = (array.copy() for array in mixture)
    chosen, owners = np.argsort(-weights)[:count], mixture.log_terms(points).argmax(axis=0)
    offsets = np.zeros_like(means)
    for k in chosen:
        own = points[owners == k]
        white = np.linalg.solve(roots[k], (own[:: 1 + len(own) // 600] - means[k]).T)
        direction = _APART * np.linalg.eigh(white @ (white.T @ white) ** 2 @ white.T)[1][:, -1]
        offsets[k] = roots[k] @ direction
        roots[k] = roots[k] @ np.linalg.cholesky(np.eye(len(direction)) - np.outer(direction, direction))
        weights[k] /= 2
    others = Mixture(weights, means - offsets, roots).take(chosen)
    return Mixture(weights, means + offsets, roots).joined(others)
