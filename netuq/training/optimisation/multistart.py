"""Many descents, in rounds, until the best value has been found from several unrelated starts."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from netuq.errors import SimulationError
from netuq.runtime.blocks import Arrays, RunOptions, block_generator, progress_bar, run_blocks
from netuq.training.optimisation.descent import Ends, Surface, descend
from netuq.training.optimisation.optima import Optima
from netuq.training.optimisation.starts import new_starts
from netuq.training.optimisation.steps import Floats

if TYPE_CHECKING:
    from netuq.training.likelihood.objective import Objective

_SEARCH_TOLERANCE, _FINAL_TOLERANCE = 1e-5, 1e-8
_NEAR_BEST = 1.0
# In the objective's units of work, of which a core does some 3e10 a second.
_BUDGET, _WORK_OF_A_STEP = 1e12, 3e8
_LEAST_STARTS_PER_PARAMETER, _MOST_STARTS_PER_PARAMETER = 20, 500
_ROUND, _MOST_IN_BLOCK = 32, 32
# A long descent goes on in the next round, so that it holds up no other.
_ITERATIONS, _MOST_ROUNDS_OF_A_START = 60, 25
_FINISHING_ROUNDS = 3
_FIRST_STEP_LIMIT, _LAST_STEP_LIMIT = 1250, 20_000


class NoStartError(SimulationError):
    """No start had a finite value."""


def find_optima(
    objective: Objective,
    seed: int,
    options: RunOptions,
    *,
    priors: bool = False,
    starts: int | None = None,
    effort: float = 1.0,
) -> Optima:
    """Maximise the likelihood, or with `priors` the posterior: from so many `starts`, or until sure."""
    search = Search(objective, seed, priors, starts, effort)
    with progress_bar("Fitting", 100, options) as advance:
        shown = 0.0
        for _ in search.rounds(options):
            advance(100 * search.share_done - shown)
            shown = 100 * search.share_done
        advance(100 - shown)
    if not math.isfinite(search.found.best):
        raise NoStartError(f"None of {len(search.found.ends)} starts has a finite likelihood.")
    return search.found


def improved(found: Optima, point: Floats) -> Optima:
    """The search with one more start, at a point that a profile reached from its best."""
    ends = descend(found.surface, point[None], gain=1e-4)
    return found.extended(found.families[[found.end_values.argmax()]]).updated([len(found.ends)], ends)


class Search:
    """The rounds of one search. Each depends on the seed and the earlier rounds, and not on the workers."""

    def __init__(
        self,
        objective: Objective,
        seed: int,
        priors: bool = False,
        starts: int | None = None,
        effort: float = 1.0,
    ) -> None:
        surface, size = Surface.of(objective, priors).with_tolerance(_FINAL_TOLERANCE), len(objective.names)
        self.found, self._seed, self._starts = Optima.empty(surface), seed, starts
        self._budget = effort * _BUDGET * max(1.0, size / 30) ** 1.7
        self._least_starts = effort * _LEAST_STARTS_PER_PARAMETER * size
        self._most_starts = starts or math.ceil(effort * _MOST_STARTS_PER_PARAMETER * size)
        # Cheap gradients need company to outweigh Python's overhead. Dear ones spread over more workers.
        middle = objective.prior.quantile([[0.5]])
        work = objective.with_tolerance(_SEARCH_TOLERANCE).derivatives(middle, hessian=False).work[0]
        self._block = int(np.clip(_WORK_OF_A_STEP / max(work, 1), 2, _MOST_IN_BLOCK))
        self._most_steps = _FIRST_STEP_LIMIT
        self._allow_for(objective.prior.quantile(block_generator(seed).uniform(0.2, 0.8, (8, size))))
        self._allow_for(surface.inside(objective.nominal[None]))

    @property
    def share_done(self) -> float:
        """How much of the starts, or of the budget, is used."""
        of_work = 0.0 if self._starts else self.found.work / self._budget
        return min(1.0, max(of_work, len(self.found.ends) / self._most_starts))

    def rounds(self, options: RunOptions) -> Iterator[Optima]:
        """Yield what has been found after each round."""
        carried, going = np.zeros(0, dtype=np.int64), np.zeros(0, dtype=np.int64)
        for number in itertools.count():
            found, wanted = self.found, self._wanted()
            if not wanted and not self._starts:
                going = going[found.end_values[going] > found.best - _NEAR_BEST]
            if not wanted and not len(going):
                break
            new, families = new_starts(found, block_generator(self._seed, number), wanted)
            rows = np.append(going, len(found.ends) + np.arange(wanted))
            ends = self._descend([*found.ends[going, None], *new], found.best, options)
            self.found = found.extended(families).updated(rows, ends)
            self._allow_for(self.found.best_point[None])
            carried = np.append(carried, np.zeros(wanted, dtype=np.int64))
            carried[rows] += 1
            going = rows[ends.unfinished & (carried[rows] < _MOST_ROUNDS_OF_A_START)]
            yield self.found
        # The optima below the best are reported too, so some of the starts that were given up are finished.
        going = self.found.given_up_leaders()
        for _ in range(_FINISHING_ROUNDS):
            if len(going):
                ends = self._descend(list(self.found.ends[going, None]), -np.inf, options)
                self.found, going = self.found.updated(going, ends), going[ends.unfinished]
                yield self.found

    def _allow_for(self, points: Floats) -> None:
        """Raise the limit on the solver's steps until half of these points need only a quarter of it.

        Without a limit, a few starts that stray into very fast oscillations would use up the budget.
        """
        while self._most_steps < _LAST_STEP_LIMIT:
            limited = self.found.surface.with_tolerance(_SEARCH_TOLERANCE, self._most_steps // 4)
            if np.isfinite(limited.evaluate(points)[0]).mean() >= 0.5:
                return
            self._most_steps *= 4

    def _wanted(self) -> int:
        """How many new starts the next round has."""
        found, done = self.found, len(self.found.ends)
        wanted = min(max(_ROUND, done // 6), self._most_starts - done)
        if done >= 4 * _ROUND and not math.isfinite(found.best):
            return 0
        if self._starts or not done:
            return wanted
        # Early starts often agree on a poor plateau, so the best must also have stood for a while.
        if found.confirmed and done >= max(self._least_starts, 3 * int(found.is_hit.argmax())):
            return 0
        return max(0, min(wanted, math.ceil((1 / self.share_done - 1) * done)))

    def _descend(self, candidates: list[Floats], rival: float, options: RunOptions) -> Ends:
        surface, count = self.found.surface, 2 * math.ceil(len(candidates) / (2 * self._block))
        shares = [np.arange(at, len(candidates), count) for at in range(min(count, len(candidates)))]
        blocks = [_Block([candidates[at] for at in share], rival) for share in shares]
        quiet, threads = options | {"progress": False}, surface.objective.releases_gil
        parts = list(
            run_blocks(_Descents(surface, self._most_steps), blocks, quiet, label="Fitting", threads=threads)
        )
        order = np.argsort(np.concatenate(shares))
        return Ends(*(np.concatenate([part[name] for part in parts])[order] for name in Ends._fields))


class _Block(NamedTuple):
    """Each start is the best of its `candidates`. `rival` is the best value of the earlier rounds."""

    candidates: list[Floats]
    rival: float


@dataclass(frozen=True)
class _Descents:
    surface: Surface
    most_steps: int

    def __call__(self, block: _Block) -> Arrays:
        rough = self.surface.with_tolerance(_SEARCH_TOLERANCE, self.most_steps)
        values, screened = rough.evaluate(np.vstack(block.candidates))
        by_start = np.split(values, np.cumsum(list(map(len, block.candidates)))[:-1])
        starts = [points[own.argmax()] for points, own in zip(block.candidates, by_start, strict=True)]
        ends = descend(
            rough,
            np.array(starts),
            gain=1e-2,
            iterations=_ITERATIONS,
            rival=block.rival,
            stragglers=len(starts) // 5,
        )
        ends.work[0] += screened.work.sum()
        # A descent can climb on the solver's error, so what could be the best goes on at a tight tolerance.
        near = ends.values > max(block.rival, ends.values.max()) - _NEAR_BEST
        if near.any():
            polished = descend(
                self.surface, ends.points[near], iterations=_ITERATIONS // 3, rival=block.rival
            )
            polished.work[:] += ends.work[near]
            for whole, part in zip(ends, polished, strict=True):
                whole[near] = part
        return ends._asdict()
