"""Sensitivity indices from a design and its outputs, as arrays with axes output and factor."""

from __future__ import annotations

import math
from functools import partial

import numpy as np
from numpy.typing import NDArray

from netuq import limits
from netuq.runtime.blocks import Arrays, RunOptions, block_generator, run_blocks
from netuq.sampling.designs import Design, Floats, GivenDesign, RandomDesign
from netuq.sampling.draws import Draws
from netuq.uq.chaos import Basis
from netuq.uq.layouts import SaltelliDesign

Factors = NDArray[np.intp]
# The shortest and the longest of Morris's steps, as shares of a distribution.
_STEPS = 0.25, 0.75
_Z95 = 1.959964
_IN_SALIB = {"total": "ST", "total_error": "ST_conf", "first": "S1", "first_error": "S1_conf"}
# The indices of each sampled method, its main measure first.
COLUMNS = {
    "pearson": ("importance", "correlation"),
    "sobol": tuple(_IN_SALIB),
    "morris": ("mu_star", "mu_star_error", "mu", "sigma"),
}


def pearson_indices(design: Design, outputs: Floats) -> Arrays:
    """The correlation of each parameter with each output. That of a parameter which never varies is NaN."""
    centred = outputs - outputs.mean(axis=1, keepdims=True)
    origin = design.block(0, 1)
    products = np.zeros((len(outputs), len(origin)))
    sums, squares = np.zeros((2, len(origin)))
    for place, block in design.blocks():
        shifted = block - origin
        products += centred[:, place] @ shifted.T
        sums += shifted.sum(axis=1)
        squares += np.einsum("ij,ij->i", shifted, shifted)
    with np.errstate(invalid="ignore", divide="ignore"):
        r = products / np.sqrt(np.outer((centred**2).sum(axis=1), squares - sums**2 / len(design)))
    return {"importance": np.abs(r), "correlation": r}


def sobol_indices(design: SaltelliDesign, outputs: Floats, options: RunOptions) -> Arrays:
    """SALib's first-order and total indices, with the half-widths of their 95% bootstrap intervals."""
    # The bootstrap takes most of the time, so many outputs get coarser intervals.
    analyse = partial(_sobol, design, 100 if len(outputs) <= 10 else 20)
    # The outputs are here already, so a cluster would only have to fetch them.
    local: RunOptions = {**options, "executor": None}
    found = list(run_blocks(analyse, list(outputs), local, label="Analysing", threads=True))
    return {name: np.array([indices[name] for indices in found]) for name in found[0]}


def _sobol(design: SaltelliDesign, resamples: int, output: Floats) -> Arrays:
    from SALib.analyze import sobol

    runs, count = output.reshape(-1, design.stride), int(design.factors.max()) + 1
    # A factor that never moves the output has indices of exactly 0, and its bootstrap would only take time.
    moves = (runs[:, 1 : count + 1] != runs[:, :1]).any(axis=0) | design.second_order
    kept = np.concatenate([[True], np.tile(moves, 2 if design.second_order else 1), [True]])
    problem = {"num_vars": int(moves.sum()), "names": [f"x{at}" for at in np.flatnonzero(moves)]}
    # SALib takes a seed of 0 for none.
    found = sobol.analyze(
        problem, runs[:, kept].ravel(), design.second_order, resamples, seed=design.base.seed + 1
    )
    indices = {}
    for name, key in _IN_SALIB.items():
        indices[name] = np.zeros(count)
        indices[name][moves] = found[key]
    if design.second_order:
        indices |= {"second": found["S2"], "second_error": found["S2_conf"]}
    return indices


class Morris:
    """SALib's trajectories, in which each factor's step has a random length and place.

    On a fixed grid, a response that repeats itself after one step would seem to have no effect.
    """

    def __init__(self, base: RandomDesign, factors: Factors) -> None:
        size = len(base) * (int(factors.max()) + 2) * len(factors)
        remedy = "Use fewer trajectories, or group the parameters with `by`."
        limits.require_within(
            "The number of values in Morris's design", size, limits.KEPT_VALUES // 8, remedy
        )
        from SALib.sample import morris

        problem = {
            "num_vars": len(factors),
            "names": list(base.names),
            "bounds": [[0, 1]] * len(factors),
            "groups": [f"x{factor}" for factor in factors],
        }
        generator = block_generator(base.seed, 0)
        # On two levels, SALib gives only the order of the steps and their directions.
        is_high = (
            morris.sample(problem, len(base), 2, seed=generator).reshape(len(base), -1, len(factors)) > 0.5
        )
        steps = generator.uniform(*_STEPS, (len(base), 1, int(factors.max()) + 1))[..., factors]
        low = generator.random(steps.shape) * (1 - steps)
        self.shares = np.where(is_high, low + steps, low).reshape(-1, len(factors))
        self.design = GivenDesign(base.names, Draws(base.names, base.values(self.shares.T.copy()).T))
        self._factors = factors

    def indices(self, outputs: Floats) -> Arrays:
        """The statistics of the elementary effects, scaled to a move across the whole distribution.

        SALib's own analysis assumes steps of one length.
        """
        _, first_members, sizes = np.unique(self._factors, return_index=True, return_counts=True)
        points = len(sizes) + 1
        # Axes: trajectory, step and factor. Each step of a trajectory moves one factor.
        moves = np.diff(self.shares[:, first_members].reshape(-1, points, len(sizes)), axis=1)
        steps, lengths = np.abs(moves).argmax(axis=1), moves.sum(axis=1)
        before = np.arange(len(moves))[:, None] * points + steps
        found = []
        for output in outputs:
            effects = (output[before + 1] - output[before]) / lengths
            error = _Z95 * np.abs(effects).std(axis=0, ddof=1) / math.sqrt(len(effects))
            found.append(
                (np.abs(effects).mean(axis=0), error, effects.mean(axis=0), effects.std(axis=0, ddof=1))
            )
        indices = dict(zip(COLUMNS["morris"], np.stack(found, axis=1), strict=True))
        # A group's members move in different directions, so its effects have no sign.
        indices["mu"][:, sizes > 1] = indices["sigma"][:, sizes > 1] = np.nan
        return indices


def chaos_indices(basis: Basis, squares: Floats, factors: Factors) -> Arrays:
    """Sobol indices from squared coefficients: each is its orthonormal term's variance (Sudret 2008)."""
    involved, shares = basis.involves(factors)[1:], squares[:, 1:] / squares[:, 1:].sum(axis=1, keepdims=True)
    return {
        "total": shares @ involved,
        "first": shares @ (involved & (involved.sum(axis=1, keepdims=True) == 1)),
    }
