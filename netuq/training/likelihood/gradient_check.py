"""Checks an objective's gradient against differences that share nothing with it but the log-likelihood."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from netuq.errors import SimulationError, require_choice
from netuq.sampling.metropolis import Floats
from netuq.training.likelihood.stencils import Stencil, nudged

if TYPE_CHECKING:
    from netuq.training.likelihood.objective import Objective

_TOLERANCE, _MOST_STEPS = 1e-11, 1_000_000
_SHARES = 1e-2 / 4.0 ** np.arange(13)
_CERTAIN = 1e-6


def check_gradient(objective: Objective, point: Floats, parameters: Sequence[str]) -> pd.DataFrame:
    """A row per parameter, with the `gradient`, the `differences`, their `uncertainty` and the `error`.

    The differences are of second order, at a very tight tolerance, each solved on steps of its own. The
    nudges shrink, and each pair is extrapolated to 0 (Richardson), until two results agree. `error` and
    `uncertainty` are shares of the difference, or of the size of the measurements' terms in it if that is
    larger, since those cancel at an optimum. That size is the root of the curvature, and at least 1.
    """
    for name in parameters:
        require_choice("estimated parameter", name, objective.names)
    found = objective.derivatives(point, prior=False)
    if not np.isfinite(found.value):
        raise SimulationError("The log-likelihood has no gradient at this point, since a run fails there.")
    exact, size = objective.with_tolerance(_TOLERANCE, _MOST_STEPS), np.sqrt(np.diag(found.gauss_newton))
    differences = quotients = extrapolated = np.full(len(point), np.nan)
    uncertainty = np.where(np.isin(objective.names, parameters), np.inf, 0.0)
    for share in _SHARES:
        if not (wanted := uncertainty > _CERTAIN).any():
            break
        longer, earlier = quotients, extrapolated
        quotients = _quotients(exact, point, share, wanted)
        extrapolated = (16 * quotients - longer) / 15
        gap = np.abs(extrapolated - earlier) / np.maximum(np.abs(extrapolated), size).clip(min=1.0)
        differences = np.where(gap < uncertainty, extrapolated, differences)
        uncertainty = np.fmin(uncertainty, gap)
    error = np.abs(found.gradient - differences) / np.maximum(np.abs(differences), size).clip(min=1.0)
    table = {
        "gradient": found.gradient,
        "differences": differences,
        "uncertainty": uncertainty,
        "error": error,
    }
    return pd.DataFrame(table, index=pd.Index(objective.names, name="parameter")).loc[list(parameters)]


def _quotients(objective: Objective, point: Floats, share: float, wanted: NDArray[np.bool_]) -> Floats:
    """NaN for a parameter that is not wanted, or whose nudge reaches values that fail."""
    copies, slopes = nudged(Stencil(share, 1e-2, second_order=True), objective.prior, point[None])
    needed = np.concatenate([[True], wanted, wanted])
    found = objective.pointwise(copies[0, needed])
    values = np.full((len(needed), found.shape[1]), np.nan)
    values[needed] = np.where(np.isfinite(found), found, np.nan)
    # Row by row, since the total of a poor fit is so large that it would round a small change away.
    return np.asarray(slopes(values[None])[0].sum(axis=1))
