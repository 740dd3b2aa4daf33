"""Checks an objective's gradient against differences that share nothing with it but the log-likelihood."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from netuq.errors import SimulationError
from netuq.sampling.metropolis import Floats
from netuq.training.likelihood.stencils import Stencil, nudged

if TYPE_CHECKING:
    from netuq.training.likelihood.objective import Objective

_TOLERANCE = 1e-11
_SHARES = 1e-2 / 4.0 ** np.arange(13)


def check_gradient(objective: Objective, point: Floats) -> pd.DataFrame:
    """A row per parameter, with the `gradient`, the `differences`, their `uncertainty` and the `error`.

    The differences are of second order, at several nudges and a very tight tolerance, each solved on steps of
    its own. Neighbouring nudges are extrapolated to 0 (Richardson), and those two results count that agree
    best. `error` and `uncertainty` are shares of the difference, or of the size of the measurements' terms
    in it if that is larger, since those cancel at an optimum. That size is the root of the curvature, and at
    least 1.
    """
    found = objective.derivatives(point, prior=False)
    if not np.isfinite(found.value):
        raise SimulationError("The log-likelihood has no gradient at this point, since a run fails there.")
    exact, quotients = objective.with_tolerance(_TOLERANCE, most_steps=1_000_000), []
    with np.errstate(invalid="ignore"):
        for share in _SHARES:
            copies, slopes = nudged(Stencil(share, 1e-2, second_order=True), objective.prior, point[None])
            quotients.append(slopes(exact.log_likelihood(copies[0])[None, :, None])[0, :, 0])
        extrapolated = (16 * np.array(quotients[1:]) - np.array(quotients[:-1])) / 15
        gaps = np.nan_to_num(np.abs(np.diff(extrapolated, axis=0)), nan=np.inf, posinf=np.inf)
    best, columns = gaps.argmin(axis=0), np.arange(len(point))
    differences = extrapolated[best + 1, columns]
    scale = np.maximum(np.abs(differences), np.sqrt(np.diag(found.gauss_newton))).clip(min=1.0)
    table = {
        "gradient": found.gradient,
        "differences": differences,
        "uncertainty": gaps[best, columns] / scale,
        "error": np.abs(found.gradient - differences) / scale,
    }
    return pd.DataFrame(table, index=pd.Index(objective.names, name="parameter"))
