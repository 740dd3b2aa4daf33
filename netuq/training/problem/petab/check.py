"""Holds a PEtab export that was read back against the problem that it came from."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from netuq.errors import InputError, SimulationError
from netuq.training.likelihood.batched import predicted
from netuq.training.likelihood.runs import run_plan
from netuq.training.problem.definition import ProblemDefinition
from netuq.training.problem.plan import make_plan

# As a share of an observable's largest value. Solvers agree far better, and a lost meaning far worse.
_AGREEMENT = 1e-4


def compare_export(problem: ProblemDefinition, back: ProblemDefinition) -> bool:
    """Raise unless both give the same predictions and noise. False if the problem has none to compare."""
    nominal = np.array([parameter.nominal for parameter in problem.estimated])
    for values in (_nearby(problem, nominal), nominal):
        try:
            wanted = _predictions(problem, values)
        except SimulationError:
            continue
        try:
            found = _predictions(back, values)
        except SimulationError as error:
            raise InputError(f"As PEtab, this problem would not run, so nothing was saved. {error}") from None
        _require_agreement(problem, wanted, found)
        return True
    return False


def _nearby(problem: ProblemDefinition, nominal: NDArray[np.float64]) -> NDArray[np.float64]:
    """Values near the nominal ones. At those themselves, an estimate that had no effect would go unseen."""
    shares = np.random.default_rng(0).uniform(0.3, 0.7, len(nominal))
    pairs = zip(problem.estimated, shares, strict=True)
    typical = np.array([float(parameter.prior.quantile(share)) for parameter, share in pairs])
    reach = 0.2 * shares * np.abs(np.where(nominal == 0, typical, nominal))
    return np.asarray(nominal + np.clip(typical - nominal, -reach, reach))


def _predictions(problem: ProblemDefinition, values: NDArray[np.float64]) -> NDArray[np.float64]:
    """A row of predictions and a row of noise. A logarithm would magnify the solver's error near 0."""
    readings = {name: replace(reading, transformation="lin") for name, reading in problem.readings.items()}
    plan = make_plan(problem, problem.data, readings)
    simulated = run_plan(plan, values[None], "auto", {}).values
    found = np.array(
        [predicted(plan, values[None], simulated, part)[:, 0] for part in ("prediction", "noise")]
    )
    # PEtab 2 has only the natural logarithm, so the noise is compared on that scale.
    found[1, [problem.readings[row.observable].transformation == "log10" for row in problem.data]] *= np.log(
        10
    )
    return found


def _require_agreement(
    problem: ProblemDefinition, wanted: NDArray[np.float64], found: NDArray[np.float64]
) -> None:
    rows = problem.data.rows
    names, measured = np.array([row.observable for row in rows]), np.array([row.value for row in rows])
    sizes = np.where(np.isfinite(wanted), np.abs(wanted), 0)
    sizes[0] = np.maximum(sizes[0], np.abs(measured))
    for name in problem.data.observables:
        if problem.readings[name].transformation == "lin":
            sizes[0, names == name] += sizes[1, names == name]
        sizes[:, names == name] = sizes[:, names == name].max(axis=1, keepdims=True)
    differing = np.argwhere(~np.isclose(found, wanted, rtol=0, atol=_AGREEMENT * sizes, equal_nan=True))
    if len(differing):
        part, at = differing[0]
        row = rows[at]
        condition = f" under '{row.condition}'" if row.condition else ""
        raise InputError(
            f"As PEtab, this problem would mean something else, so nothing was saved. The "
            f"{'noise' if part else 'prediction'} of {row.observable} at time {row.time:g}{condition} would "
            f"be {found[part, at]:.6g}, not {wanted[part, at]:.6g}. Leave that measurement out, or keep the "
            "problem as a problem file."
        )
