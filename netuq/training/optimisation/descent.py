"""Bounded Gauss-Newton trust-region descents, side by side."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from netuq.errors import InputError, listed
from netuq.training.optimisation.steps import Floats, corrected_steps, trial_steps
from netuq.training.problem.priors import Prior

if TYPE_CHECKING:
    from netuq.training.likelihood.objective import Objective, Values

# An unbounded prior is searched up to where this share of it lies beyond.
_TAIL = 1e-9
# A value costs a small part of a gradient, so each gradient is tried at several lengths.
_FACTORS = np.array([2.5, 1.0, 0.3])
# A value lies on a bound if it is within this share of its range, and the fit loses no more than that there.
_ON_BOUND, _LOSS_AT_BOUND = 1e-4, 0.1
# What Python takes for an iteration, in the objective's units of work.
_OVERHEAD = 40_000_000
_WINDOW = 8
_LEAST_RADIUS = 1e-7


def require_smooth(prior: Prior) -> None:
    """Refuse parameters that have no gradient."""
    if gates := [estimated.name for estimated in prior.estimated if estimated.switch]:
        raise InputError(
            f"A fit cannot estimate gates, which are on or off: {listed(gates)}. Use train for those."
        )


@dataclass(frozen=True)
class Surface:
    """What is maximised, within finite bounds on the sampling scale. Steps are measured in `units`."""

    objective: Objective
    priors: bool
    low: Floats
    high: Floats
    units: Floats

    @classmethod
    def of(cls, objective: Objective, priors: bool) -> Surface:
        """The log-likelihood or, with `priors`, the log posterior."""
        prior = objective.prior
        require_smooth(prior)
        bounds = np.asarray(objective.bounds).T
        low, high = np.where(np.isfinite(bounds), bounds, prior.quantile([[_TAIL], [1 - _TAIL]]))
        return cls(objective, priors, low, high, np.where(prior.log, 1.0, (high - low) / 10))

    def with_tolerance(self, tolerance: float, most_steps: int | None = None) -> Surface:
        """The same, solved to another tolerance, and with at most so many steps between two times."""
        return replace(self, objective=self.objective.with_tolerance(tolerance, most_steps))

    def evaluate(self, points: Floats) -> tuple[Floats, Values]:
        """The value at each point, which is minus infinity where a run fails, and the fit behind it."""
        found = self.objective.evaluate(points)
        return found.log_likelihood + (self.objective.log_prior(points) if self.priors else 0), found

    def on_bound(self, point: Floats) -> NDArray[np.int64]:
        """For each parameter, -1 if it lies on its lower bound, 1 if on its upper, and otherwise 0."""
        margin = _ON_BOUND * (self.high - self.low)
        sides = np.select([point < self.low + margin, point > self.high - margin], [-1, 1], 0)
        if len(near := np.flatnonzero(sides)):
            # Under a wide linear prior, a well determined value can lie within the margin too.
            bounds = self.inside(np.where(sides < 0, self.low, self.high))
            moved = np.where(np.eye(len(point), dtype=bool)[near], bounds, point)
            values, _ = self.evaluate(np.vstack([point, moved]))
            sides[near[values[1:] < values[0] - _LOSS_AT_BOUND]] = 0
        return sides

    def inside(self, points: Floats) -> Floats:
        """The nearest points that are not on a bound."""
        margin = 1e-10 * (self.high - self.low)
        return np.asarray(np.clip(points, self.low + margin, self.high - margin))


class Ends(NamedTuple):
    """Where descents ended, and the `work` that each took. An `unfinished` one ran out of iterations."""

    points: Floats
    values: Floats
    converged: NDArray[np.bool_]
    unfinished: NDArray[np.bool_]
    work: NDArray[np.int64]


@np.errstate(all="ignore")
def descend(
    surface: Surface,
    starts: Floats,
    *,
    fixed: NDArray[np.bool_] | None = None,
    radius: float = 1.0,
    gain: float = 1e-3,
    iterations: int = 1000,
    rival: float = -np.inf,
    contests: NDArray[np.int64] | None = None,
    patience: float = 300,
    stragglers: int = 0,
) -> Ends:
    """Improve each start, but for its `fixed` parameters, until several steps together `gain` less than that.

    A descent is given up if, at its recent pace, it would need more than `patience` further steps to reach
    the value of a `rival`, or of another start with the same number in `contests`. The last few, the
    `stragglers`, are left unfinished.
    """
    free = np.ones(starts.shape, dtype=bool) if fixed is None else ~fixed
    state = _Descents(surface, np.where(free, surface.inside(starts), starts), free, radius)
    history, converged = np.full((_WINDOW, len(starts)), -np.inf), np.zeros(len(starts), dtype=bool)
    active = moved = np.flatnonzero(np.isfinite(state.values))
    for iteration in range(iterations):
        if len(active) <= (stragglers if iteration > 2 * _WINDOW else 0):
            break
        state.work[active] += _OVERHEAD // len(active)
        before = history[iteration % _WINDOW, active] = state.values[active]
        state.differentiate(moved)
        promised = state.step(active)
        after = state.values[active]
        recent = after - history[(iteration + 1) % _WINDOW, active]
        arrived = np.maximum(promised, after - before) < gain / 10
        converged[active] = arrived | (recent < gain) | (state.radii[active] < _LEAST_RADIUS)
        wanted = np.full(len(active), rival)
        if contests is not None:
            wanted = np.where(contests[active, None] == contests, state.values, rival).max(axis=1).clip(rival)
        going = ~converged[active] & (recent * patience / _WINDOW >= wanted - after)
        active, moved = active[going], active[going & (after > before)]
    return Ends(state.points, state.values, converged, np.isin(np.arange(len(starts)), active), state.work)


class _Descents:
    """The point of each descent, and a linear model of the predictions there. Derivatives are per unit."""

    def __init__(self, surface: Surface, points: Floats, free: NDArray[np.bool_], radius: float) -> None:
        self.surface, self.points, self.free, self.radii = surface, points, free, np.full(len(points), radius)
        self.values, found = surface.evaluate(points)
        self.residuals, self.noise, self.work = found.residuals.copy(), found.noise.copy(), found.work.copy()
        count, size = points.shape
        self.gradients, self.matrices = np.zeros((count, size)), np.zeros((count, size, size))
        # Of the predictions, in units of the noise.
        self.slopes, self.weights = np.zeros((count, size, self.noise.shape[1])), np.zeros(self.noise.shape)

    def differentiate(self, rows: NDArray[np.intp]) -> None:
        """Renew the derivatives. Where there are none, those of the last point still give a direction."""
        if not len(rows):
            return
        surface, units = self.surface, self.surface.units
        found = surface.objective.derivatives(self.points[rows], prior=surface.priors, jacobian=True)
        self.work[rows] += found.work
        usable = np.isfinite(found.value)
        slopes = -(found.jacobian + found.residuals[:, :, None] * found.log_noise_jacobian) * units
        rows = rows[usable]
        self.gradients[rows] = -found.gradient[usable] * units
        self.matrices[rows] = found.gauss_newton[usable] * np.outer(units, units)
        self.slopes[rows], self.weights[rows] = slopes[usable].transpose(0, 2, 1), found.weights[usable]

    def step(self, rows: NDArray[np.intp]) -> Floats:
        """Move to the best trial. Returns the gain that Newton's step promised, if within the radius."""
        surface, here, radii = self.surface, self.points[rows], self.radii[rows]
        below = np.where(self.free[rows], np.maximum(here - surface.low, 0) / surface.units, 0)
        above = np.where(self.free[rows], np.maximum(surface.high - here, 0) / surface.units, 0)
        model = self.gradients[rows], self.matrices[rows], below, above
        steps, lengths, dampings = trial_steps(*model, radii, _FACTORS)
        promised = np.where(lengths[:, 1] < 0.9 * radii, np.abs((model[0] * steps[:, 0]).sum(axis=1)), np.inf)
        self.radii[rows] = lengths[:, -1] / 8
        residuals, noise = self.residuals[rows, None], self.noise[rows, None]
        changes = residuals - self._try(rows, here, steps, lengths) / noise
        # The shortest trial hardly feels the curvature.
        steps, lengths, dampings, changes = (
            part[:, :-1].copy() for part in (steps, lengths, dampings, changes)
        )
        slopes = self.slopes[rows]
        errors = ((changes - steps @ slopes) * self.weights[rows, None]) @ slopes.transpose(0, 2, 1)
        self._try(rows, here, corrected_steps(*model, steps, dampings, errors), lengths)
        return promised

    def _try(self, rows: NDArray[np.intp], here: Floats, steps: Floats, lengths: Floats) -> Floats:
        """Keep what is better. Returns observed minus predicted, by point, trial and measurement."""
        trials = (here[:, None] + steps * self.surface.units).reshape(-1, here.shape[1])
        values, found = self.surface.evaluate(trials)
        self.work[rows] += found.work.reshape(lengths.shape).sum(axis=1)
        best = values.reshape(lengths.shape).argmax(axis=1) + lengths.shape[1] * np.arange(len(rows))
        better = values[best] > self.values[rows]
        rows, best = rows[better], best[better]
        self.points[rows], self.values[rows], self.radii[rows] = (
            trials[best],
            values[best],
            lengths.flat[best],
        )
        self.residuals[rows], self.noise[rows] = found.residuals[best], found.noise[best]
        return np.reshape(found.residuals * found.noise, (*lengths.shape, found.noise.shape[1]))
