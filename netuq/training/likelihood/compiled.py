"""The posterior of a kinetic problem, and the Metropolis loop on it, all in compiled code."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload, register_jitable
from numpy.typing import NDArray

from netuq.engines.kinetic.driver import Floats, Program, execute
from netuq.jit.compiling import inlined, kernel
from netuq.training.likelihood.generated import MOST_STEPS, LikelihoodCode
from netuq.training.mcmc.random_walk import HELPER_OPTIONS, Densities, Target, advance, evaluate
from netuq.training.problem import priors
from netuq.training.problem.plan import Plan
from netuq.training.problem.priors import HIGH, LOW, Prior

_ROUGH_TOLERANCE, _FIRST_TOLERANCE, _LEAST_TOLERANCE = 1e-3, 1e-4, 1e-10
# A change of this much in a log-likelihood changes the density by 0.1%.
_ERROR_ALLOWED = 1e-3
_INSTRUCTIONS_IN_BUDGET = 1.5e12


class _Bound(NamedTuple):
    """A target in one thread. The table's first rows are the point, and `total` and `status` its results."""

    program: Program
    priors: Floats
    wanted: NDArray[np.bool_]
    total: int
    status: int


class CompiledTarget(Target):
    """The solver, the observables and the noise as generated code, with walkers and runs as its lanes.

    Raises `UnsupportedError` for a model that the compiled engine cannot express.
    """

    releases_gil = True

    def __init__(self, plan: Plan, prior: Prior, tolerance: float | None = None) -> None:
        self.plan, self.prior, self.tolerance = plan, prior, tolerance or _FIRST_TOLERANCE
        self._code, self._loosest = LikelihoodCode(plan, prior), tolerance or _ROUGH_TOLERANCE

    def __reduce__(self) -> tuple[Any, ...]:
        return CompiledTarget, (self.plan, self.prior, self.tolerance)

    def __call__(self, points: Floats) -> Densities:
        return self._solve(points)[0]

    def budget(self, points: Floats) -> int:
        work = self.work(np.resize(points, (16, points.shape[1])))
        return int(np.clip(_INSTRUCTIONS_IN_BUDGET * 16 / work, 1e6, 5e7))

    def work(self, points: Floats) -> int:
        return self._code.step_length * max(self._solve(points)[1], 1)

    def _solve(self, points: Floats) -> tuple[Densities, int]:
        program, _, wanted, total, status = self._bind(len(points))
        log_prior = self.prior.log_density(points)
        wanted[:] = log_prior > -np.inf
        group, lane = np.divmod(np.arange(len(points)), program.table.shape[2])
        program.table[group, : points.shape[1], lane] = points
        steps = execute(program, wanted)
        failed, found = wanted & (program.table[group, status, lane] != 0), program.table[group, total, lane]
        found[~wanted | failed | ~np.isfinite(found)] = -np.inf
        return Densities(log_prior, found, failed), steps

    def loop(self, walkers: int) -> tuple[Any, Any]:
        return _compiled_advance, self._bind(walkers)

    def refined(self, points: Floats) -> CompiledTarget:
        """Tighten the tolerance until one a hundred times tighter gives the same log-likelihoods."""
        target = self
        while target.tolerance > 2 * _LEAST_TOLERANCE:
            exact = target.with_tolerance(target.tolerance / 100)(points).log_likelihood
            with np.errstate(invalid="ignore"):
                # Far from the posterior only the leading digits matter.
                errors = np.abs(target(points).log_likelihood - exact) / (1 + 1e-3 * np.abs(exact))
            if not (errors[np.isfinite(exact)] > _ERROR_ALLOWED).any():
                break
            target = target.with_tolerance(target.tolerance / 10)
        return target

    def roughened(self) -> CompiledTarget:
        return self.with_tolerance(min(100 * self.tolerance, self._loosest))

    def with_tolerance(self, tolerance: float) -> CompiledTarget:
        """The same code, run to another tolerance."""
        other = object.__new__(CompiledTarget)
        vars(other).update(vars(self), tolerance=tolerance)
        return other

    def _bind(self, samples: int) -> _Bound:
        code = self._code
        program = code.program(code.schedule.lanes_for(samples), samples, self.tolerance, MOST_STEPS)
        return _Bound(program, self.prior.table, np.ones(samples, dtype=bool), code.total, code.status)


_prior_term = inlined(priors.prior_term)


def _evaluate(target: Any, points: Floats, found: Densities) -> None:
    table, lanes = target.program.table, target.program.table.shape[2]
    for w in range(len(points)):
        log_prior, group, lane = 0.0, w // lanes, w % lanes
        for i in range(points.shape[1]):
            x = table[group, i, lane] = points[w, i]
            inside = target.priors[i, LOW] <= x <= target.priors[i, HIGH]
            log_prior += _prior_term(x, target.priors[i]) if inside else -math.inf
        target.wanted[w] = math.isfinite(log_prior)
        found.log_prior[w] = log_prior if target.wanted[w] else -math.inf
    execute(target.program, target.wanted)
    for w in range(len(points)):
        found.failed[w] = target.wanted[w] and table[w // lanes, target.status, w % lanes] != 0
        found.log_likelihood[w] = -math.inf if found.failed[w] else table[w // lanes, target.total, w % lanes]


overload(evaluate, strict=False, jit_options=HELPER_OPTIONS)(lambda *_: _evaluate)
register_jitable(**HELPER_OPTIONS)(advance)


@kernel
def _compiled_advance(target, move, walkers, segment, random, scratch, tallies, kept):  # type: ignore[no-untyped-def]
    advance(target, move, walkers, segment, random, scratch, tallies, kept)
