"""Each measurement's prediction and noise at points of the sampling scale, and at nudged copies of them."""

from __future__ import annotations

import threading
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from netuq.engines.job import Engine, Status
from netuq.engines.kinetic.differences import Meshes, solve_copies
from netuq.engines.kinetic.driver import Floats, Program
from netuq.training.likelihood.batched import predicted
from netuq.training.likelihood.generated import MOST_STEPS, LikelihoodCode
from netuq.training.likelihood.stencils import ON_OWN_STEPS, ON_SHARED_STEPS, PRECISE_ON_SHARED_STEPS, Stencil
from netuq.training.problem.plan import Plan
from netuq.training.problem.priors import Prior

# The table of a chunk of points should stay in the processor's cache, and must stay within the second size.
_CELLS_IN_CACHE, _MOST_CELLS = 2**17, 2**22
# Lanes idle at the end of a chunk, which matters little if each has had this many runs.
_RUNS_PER_LANE = 4
# From this tolerance down, one-sided differences would be less accurate than the solver.
_PRECISE = 1e-10
# About how many instructions a run takes for each species, on an engine that does not count its steps.
_WORK_PER_SPECIES = {"compiled": 20_000, "roadrunner": 1_000_000}


class Predictions(NamedTuple):
    """`expected` and `noise` have the axes point, copy and measurement, and are NaN where a run is not OK.

    `work` is about how many instructions each point took, with its copies.
    """

    expected: Floats
    noise: Floats
    work: NDArray[np.int64]


class EnginePredictor:
    """Through any engine, which chooses its steps anew for each copy."""

    stencil = ON_OWN_STEPS

    def __init__(self, plan: Plan, prior: Prior, engine: Engine) -> None:
        self.plan, self.prior, self.engine = plan, prior, engine

    def __call__(self, copies: Floats) -> Predictions:
        plan, job = self.plan, self.plan.job
        values = self.prior.natural(copies).reshape(copies.shape[0] * copies.shape[1], copies.shape[2])
        simulated = np.empty((job.offsets[-1], len(values)))
        failed = np.zeros(len(values), dtype=bool)
        if job.runs and len(values):
            # Copies that differ only in observables and noise share their runs.
            samples, sample_of = np.unique(values[:, plan.sources], axis=0, return_inverse=True)
            batch = self.engine.run(np.ascontiguousarray(samples.T))
            simulated = batch.values[:, sample_of.ravel()]
            failed = (batch.status != Status.OK).any(axis=0)[sample_of.ravel()]
        expected, noise = (
            np.where(failed, np.nan, predicted(plan, values, simulated, part)).T.reshape(
                *copies.shape[:2], len(plan.log_slopes)
            )
            for part in ("prediction", "noise")
        )
        work = _WORK_PER_SPECIES[self.engine.name] * len(job.model.species_ids) * len(job.runs)
        return Predictions(expected, noise, np.full(len(copies), work * copies.shape[1]))


class CompiledPredictor:
    """In generated code, where the copies of a point follow its steps. Threads may share it."""

    def __init__(self, plan: Plan, prior: Prior, tolerance: float, most_steps: int = MOST_STEPS) -> None:
        self.plan, self.prior, self.tolerance, self.most_steps = plan, prior, tolerance, most_steps
        code = self._code = LikelihoodCode(plan, prior)
        self._rows = np.concatenate([[code.status], code.predicted, code.noise])
        self._totals = np.array([code.status, code.total])
        self._widest = code.schedule.lanes_for(_CELLS_IN_CACHE)
        self._spaces = threading.local()

    def __reduce__(self) -> tuple[Any, ...]:
        return CompiledPredictor, (self.plan, self.prior, self.tolerance, self.most_steps)

    @property
    def stencil(self) -> Stencil:
        """The quickest that is about as accurate as the solver."""
        return ON_SHARED_STEPS if self.tolerance > _PRECISE else PRECISE_ON_SHARED_STEPS

    def __call__(self, copies: Floats) -> Predictions:
        found, steps = self._solve(copies, self._rows)
        found[found[:, :, 0] != 0] = np.nan
        count = len(self._code.noise)
        return Predictions(
            found[:, :, 1 : 1 + count], found[:, :, 1 + count :], steps * self._code.step_length
        )

    def log_likelihood(self, points: Floats) -> Floats:
        """The sum of the log densities, which is not finite where a run is not OK."""
        status, total = self._solve(points[:, None], self._totals)[0][:, 0].T
        return np.where(status == 0, total, np.nan)

    def with_tolerance(self, tolerance: float, most_steps: int | None) -> CompiledPredictor:
        """The same code, run to another tolerance."""
        other = object.__new__(CompiledPredictor)
        vars(other).update(vars(self), tolerance=tolerance, most_steps=most_steps or self.most_steps)
        return other

    def _solve(self, copies: Floats, rows: NDArray[np.int64]) -> tuple[Floats, NDArray[np.int64]]:
        points, count, _ = copies.shape
        lanes = self._widest if points * count * len(self.plan.job.runs) >= 2 * self._widest else 8
        spaces: dict[tuple[int, int], tuple[Program, Meshes]] = vars(self._spaces)  # type: ignore[assignment]
        if (lanes, count) not in spaces:
            spaces[lanes, count] = self._space(lanes, count)
        program, meshes = spaces[lanes, count]
        program = program._replace(tolerance=self.tolerance, most_steps=self.most_steps)
        found = np.empty((points, count, len(rows)))
        while True:
            steps = np.zeros(points, dtype=np.int64)
            needed = solve_copies(program, meshes, np.ascontiguousarray(copies), rows, found, steps)
            if not needed:
                # Inside the table, NaN stands for a value that is not given.
                found[np.isnan(copies[:, 0]).any(axis=1)] = np.nan
                return found, steps
            meshes = Meshes.of(program, len(meshes.lengths) // len(program.runs), 2 * needed)
            spaces[lanes, count] = program, meshes

    def _space(self, lanes: int, copies: int) -> tuple[Program, Meshes]:
        cells = self._code.schedule.table.rows * copies
        to_fill_lanes = -(-_RUNS_PER_LANE * lanes // len(self.plan.job.runs))
        points = max(1, _CELLS_IN_CACHE // cells, min(to_fill_lanes, _MOST_CELLS // cells))
        program = self._code.program(lanes, points * copies, self.tolerance, self.most_steps)
        # Without followers, nothing reads the meshes.
        return program, Meshes.of(program, points) if copies > 1 else Meshes.of(program, points, 1)
