"""What a search has found: where its starts ended, and the distinct optima among those ends."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from netuq.training.optimisation.descent import Ends, Surface
from netuq.training.optimisation.steps import Floats

# A start that ends this near the best value is a hit.
HIT = 0.1
ENOUGH_HITS = 4
_TOLD_APART_WITHIN, _MOST_OPTIMA = 30.0, 50
_MOST_FINISHED = 12


@dataclass(frozen=True, eq=False)
class Optima:
    """Every start so far, in the order run. Starts of one `family` go back to the same random point."""

    surface: Surface
    ends: Floats
    end_values: Floats
    converged: NDArray[np.bool_]
    families: NDArray[np.int64]
    work: int

    @classmethod
    def empty(cls, surface: Surface) -> Optima:
        """Before the first start."""
        ends = np.empty((0, len(surface.low)))
        return cls(surface, ends, np.empty(0), np.empty(0, dtype=bool), np.empty(0, dtype=np.int64), 0)

    def extended(self, families: NDArray[np.int64]) -> Optima:
        """A copy with room for further starts."""
        more = 0, len(families)
        values = np.pad(self.end_values, more, constant_values=-np.inf)
        ends, converged = np.pad(self.ends, [more, (0, 0)]), np.pad(self.converged, more)
        return Optima(self.surface, ends, values, converged, np.append(self.families, families), self.work)

    def updated(self, rows: ArrayLike, reached: Ends) -> Optima:
        """A copy in which these starts have gone on to other ends."""
        ends, values, converged = self.ends.copy(), self.end_values.copy(), self.converged.copy()
        # An end that was solved at another tolerance may fail now. It then stays as it was.
        kept = np.isfinite(reached.values) | np.isneginf(values[np.asarray(rows)])
        at = np.asarray(rows)[kept]
        ends[at], values[at], converged[at] = (
            reached.points[kept],
            reached.values[kept],
            reached.converged[kept],
        )
        work = self.work + int(reached.work.sum())
        return replace(self, ends=ends, end_values=values, converged=converged, work=work)

    @property
    def best(self) -> float:
        """The highest value found."""
        return float(self.end_values.max(initial=-np.inf))

    @property
    def best_point(self) -> Floats:
        """Where that is."""
        return np.asarray(self.ends[self.end_values.argmax()])

    @property
    def is_hit(self) -> NDArray[np.bool_]:
        """Whether each start ended at the best value."""
        return np.asarray(np.isfinite(self.end_values) & (self.end_values >= self.best - HIT))

    @property
    def hits(self) -> int:
        """How many starts ended at the best value."""
        return int(self.is_hit.sum())

    @property
    def unrelated_hits(self) -> int:
        """How many families reached the best value."""
        return len(np.unique(self.families[self.is_hit]))

    @property
    def confirmed(self) -> bool:
        """Whether the best value was found by several unrelated starts."""
        return self.unrelated_hits >= ENOUGH_HITS

    def given_up_leaders(self) -> NDArray[np.intp]:
        """The best start at each of the highest levels, where it did not converge."""
        order = self._near_best()
        levels = np.floor((self.best - self.end_values[order]) / (5 * HIT))
        leaders = order[np.unique(levels, return_index=True)[1]][:_MOST_FINISHED]
        return np.asarray(leaders[~self.converged[leaders]])

    def _near_best(self) -> NDArray[np.intp]:
        order = np.argsort(-self.end_values, kind="stable")
        return np.asarray(order[self.end_values[order] > self.best - _TOLD_APART_WITHIN])

    @cached_property
    def groups(self) -> list[NDArray[np.intp]]:
        """The starts that ended at each optimum: at its value, and with no dip on the line to it."""
        values, left, finished = self.end_values, self._near_best(), self.is_hit | self.converged
        groups: list[NDArray[np.intp]] = []
        while finished[left].any() and len(groups) < _MOST_OPTIMA:
            first = left[finished[left].argmax()]
            level = left[(np.abs(values[left] - values[first]) <= HIT) & (left != first)]
            shares = np.array([0.2, 0.5, 0.8])[:, None, None]
            between = self.ends[first] + shares * (self.ends[level] - self.ends[first])
            lowest = (
                self.surface.evaluate(between.reshape(-1, self.ends.shape[1]))[0].reshape(3, -1).min(axis=0)
            )
            groups.append(np.append(first, level[lowest > values[level] - 10 * HIT]))
            left = left[~np.isin(left, groups[-1])]
        return groups

    @property
    def points(self) -> Floats:
        """A row per distinct optimum, the best first."""
        return self.ends[[group[0] for group in self.groups]]

    @property
    def values(self) -> Floats:
        """The value of each optimum."""
        return self.end_values[[group[0] for group in self.groups]]

    @property
    def counts(self) -> NDArray[np.int64]:
        """How many starts ended at each."""
        return np.array([len(group) for group in self.groups])

    @cached_property
    def curvatures(self) -> Floats:
        """The Gauss-Newton matrix at each, which may be singular."""
        return self.surface.objective.derivatives(self.points, prior=self.surface.priors).gauss_newton
