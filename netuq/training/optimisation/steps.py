"""Trust-region steps within bounds, for many points at once.

Each step minimises g's + s'Hs/2 within a radius, in the affine scaling of Coleman and Li (1996,
doi:10.1137/0806023), by the Newton iteration of Moré and Sorensen (1983, doi:10.1137/0904038). It is compiled
because a gradient of a small model takes less time than LAPACK's eigenvalues of its matrix.
"""

import math

import numpy as np
from numpy.typing import NDArray

from netuq.jit.compiling import allocating_kernel, subroutine

Floats = NDArray[np.float64]

# A step goes at most this share of the way to a bound.
_TO_BOUND = 0.99
_RADIUS_SLACK = 1.1
_LEAST_DAMPING = 1e-12


@allocating_kernel
def trial_steps(
    gradients: Floats, matrices: Floats, below: Floats, above: Floats, radii: Floats, factors: Floats
) -> tuple[Floats, Floats, Floats]:
    """Steps by point, factor and parameter, with lengths and dampings, for falling `factors` of a radius.

    `below` and `above` are the distances to the bounds. Where both are 0, a parameter stays as it is.
    A radius longer than Newton's step counts as that step's length, and the first factor stretches the step.
    """
    count, size = gradients.shape
    steps = np.zeros((count, len(factors), size))
    lengths, dampings = np.zeros((count, len(factors))), np.ones((count, len(factors)))
    matrix, factor = np.empty((size, size)), np.empty((size, size))
    scale, downhill, step, spare = np.empty(size), np.empty(size), np.empty(size), np.empty(size)
    held = np.empty(size, dtype=np.bool_)
    for point in range(count):
        _scale(gradients[point], matrices[point], below[point], above[point], scale, matrix)
        for i in range(size):
            downhill[i] = -scale[i] * gradients[point, i]
        damping, radius = _LEAST_DAMPING, radii[point]
        for trial in range(len(factors)):
            held[:] = False
            wanted = radius * factors[trial]
            damping, length = _damp(matrix, downhill, wanted, damping, held, factor, step, spare)
            if not 0 < length < math.inf:
                break
            stretch = 1.0
            if trial == 0 and length < radius:
                radius, stretch = length, factors[0]
            _keep_inside(matrix, downhill, damping, scale, below[point], above[point], held, factor, step)
            lengths[point, trial], dampings[point, trial] = stretch * length, damping
            for i in range(size):
                steps[point, trial, i] = _short_of(
                    stretch * scale[i] * step[i], below[point, i], above[point, i]
                )
    return steps, lengths, dampings


@allocating_kernel
def corrected_steps(
    gradients: Floats,
    matrices: Floats,
    below: Floats,
    above: Floats,
    steps: Floats,
    dampings: Floats,
    errors: Floats,
) -> Floats:
    """The steps, bent to make up for the `errors` that curvature caused in the gradient at their ends.

    This lets a long step follow a curved valley, as geodesic acceleration does (Transtrum and Sethna 2012).
    """
    size, corrected = gradients.shape[1], steps.copy()
    matrix, factor = np.empty((size, size)), np.empty((size, size))
    scale, downhill, change = np.empty(size), np.empty(size), np.empty(size)
    held = np.empty(size, dtype=np.bool_)
    for point in range(len(steps)):
        _scale(gradients[point], matrices[point], below[point], above[point], scale, matrix)
        for trial in range(steps.shape[1]):
            step = steps[point, trial]
            for i in range(size):
                downhill[i], change[i] = -scale[i] * errors[point, trial, i], 0.0
                held[i] = not -0.9 * below[point, i] < step[i] < 0.9 * above[point, i]
            _solve(matrix, downhill, dampings[point, trial], held, factor, change)
            for i in range(size if math.isfinite(_norm(change)) else 0):
                corrected[point, trial, i] = _short_of(
                    step[i] + scale[i] * change[i], below[point, i], above[point, i]
                )
    return corrected


@subroutine
def _scale(
    gradient: Floats, unscaled: Floats, below: Floats, above: Floats, scale: Floats, matrix: Floats
) -> None:
    """Fill `scale` with the root of the distance to the bound ahead, and `matrix` with the scaled one."""
    for i in range(len(scale)):
        scale[i] = math.sqrt(above[i] if gradient[i] < 0 else below[i])
    for i in range(len(scale)):
        for j in range(len(scale)):
            matrix[i, j] = scale[i] * unscaled[i, j] * scale[j]
        matrix[i, i] += abs(gradient[i])


@subroutine
def _short_of(change: float, below: float, above: float) -> float:
    return min(max(change, -_TO_BOUND * below), _TO_BOUND * above)


@subroutine
def _damp(
    matrix: Floats,
    downhill: Floats,
    radius: float,
    damping: float,
    held: NDArray[np.bool_],
    factor: Floats,
    step: Floats,
    spare: Floats,
) -> tuple[float, float]:
    """Raise the damping until the step fits the radius. Returns the damping and the step's length."""
    length = math.nan
    for _ in range(30):
        _solve(matrix, downhill, damping, held, factor, step)
        length = _norm(step)
        if not length > _RADIUS_SLACK * radius:
            break
        for i in range(len(step)):
            spare[i] = step[i] / length
        _forward(factor, spare)
        damping += (length / radius - 1) / _norm(spare) ** 2
    return damping, length


@subroutine
def _keep_inside(
    matrix: Floats,
    downhill: Floats,
    damping: float,
    scale: Floats,
    below: Floats,
    above: Floats,
    held: NDArray[np.bool_],
    factor: Floats,
    step: Floats,
) -> None:
    """Hold each parameter that would cross a bound just short of it, and let the others make up for that."""
    for _ in range(3):
        crossed = False
        for i in range(len(step)):
            if not held[i] and not -below[i] <= scale[i] * step[i] <= above[i]:
                step[i] = _TO_BOUND * (above[i] if step[i] > 0 else -below[i]) / scale[i]
                held[i] = crossed = True
        if not crossed:
            return
        _solve(matrix, downhill, damping, held, factor, step)


@subroutine
def _solve(
    matrix: Floats, downhill: Floats, damping: float, held: NDArray[np.bool_], factor: Floats, step: Floats
) -> None:
    """Fill the entries of `step` that are not `held`, and `factor` with the upper Cholesky factor."""
    size = len(step)
    for i in range(size):
        for j in range(i, size):
            factor[i, j] = 0.0 if held[i] or held[j] else matrix[i, j]
        factor[i, i] = 1.0 if held[i] else matrix[i, i] * (1 + 1e-14) + damping
        if not held[i]:
            step[i] = downhill[i]
            for j in range(size):
                if held[j]:
                    step[i] -= matrix[i, j] * step[j]
    for i in range(size):
        # Rounding can take a pivot of a singular matrix below 0.
        pivot = 1.0 if held[i] else math.sqrt(max(abs(factor[i, i]), 1e-14 * matrix[i, i] + damping))
        factor[i, i] = pivot
        for j in range(i + 1, size):
            factor[i, j] /= pivot
        for k in range(i + 1, size):
            row, source, weight = factor[k, k:], factor[i, k:], factor[i, k]
            for j in range(len(row)):
                row[j] -= weight * source[j]
    _forward(factor, step)
    for i in range(size - 1, -1, -1):
        for j in range(i + 1, size):
            step[i] -= factor[i, j] * step[j]
        step[i] /= factor[i, i]


@subroutine
def _forward(factor: Floats, vector: Floats) -> None:
    for i in range(len(vector)):
        vector[i] /= factor[i, i]
        for j in range(i + 1, len(vector)):
            vector[j] -= factor[i, j] * vector[i]


@subroutine
def _norm(vector: Floats) -> float:
    total = 0.0
    for entry in vector:
        total += entry * entry
    return math.sqrt(total)
