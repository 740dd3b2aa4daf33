"""A problem at one set of values: its likelihood, and data simulated from it."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from numpy.typing import NDArray

from netuq.analysis import Analysis, Option, analysis
from netuq.errors import InputError, listed
from netuq.model.conditions import ConditionLike
from netuq.model.measurements import Measurement, Measurements
from netuq.options import EngineOption
from netuq.results import Provenance, Result
from netuq.runtime.blocks import block_generator, choose_seed
from netuq.training.likelihood.batched import Fitted, OutcomeLikelihood, fitted, predicted
from netuq.training.likelihood.runs import run_plan
from netuq.training.posterior.predictions import bands
from netuq.training.problem.plan import allowing_gaps, make_plan
from netuq.training.problem.problem import Problem

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_CURVE_POINTS = 120


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class LikelihoodResult(Result):
    """How well one set of `values` explains the data. `table` has a row per measurement, where `observed`,
    `predicted` and `noise` are on the transformed scale, and `residual` is in units of the noise.
    `log_density` is that of the measured `value`, so its sum is the measurements' log-likelihood."""

    problem: Problem
    values: NDArray[np.float64]
    log_likelihood: float
    table: pd.DataFrame

    @property
    def log_prior(self) -> float:
        """The log prior density, on the sampling scale."""
        return float(self.problem.prior.log_density(self.problem.prior.scaled(self.values)))

    @property
    def chi2(self) -> float:
        """The sum of the squared residuals."""
        return float((self.table["residual"].to_numpy() ** 2).sum())

    def summary(self) -> str:
        return (
            f"{self.problem.name}: log-likelihood {self.log_likelihood:.8g}, chi-squared {self.chi2:.6g} "
            f"over {self.problem.evidence}."
        )

    def methods(self) -> str:
        values = (
            f"{name} = {value:.6g}" for name, value in zip(self.problem.names, self.values, strict=True)
        )
        where = listed(values, 20) or "the model's own values"
        return f"The likelihood of {self.problem.evidence} was evaluated at {where}."

    def headline(self) -> dict[str, Any]:
        figures = {"log_likelihood": self.log_likelihood, "log_prior": self.log_prior, "chi2": self.chi2}
        return figures | {"measurements": len(self.table)}

    def tables(self) -> dict[str, pd.DataFrame]:
        import pandas as pd

        values = {"prior": [str(each.prior) for each in self.problem.estimated], "value": self.values}
        index = pd.Index(self.problem.names, name="parameter")
        return {"measurements": self.table, "parameters": pd.DataFrame(values, index=index)}

    def problems(self) -> list[str]:
        undefined = np.flatnonzero(~np.isfinite(self.table["log_density"]))
        places = dict.fromkeys(
            self.problem.data.rows[at].place or f"measurement {at + 1}" for at in undefined
        )
        cause = f"The prediction is undefined, or the noise is not above 0, for {listed(places, 3)}."
        return [*self.problem.cautions, *([cause] if places else [])]

    def plot(self) -> Figure:
        """The measurements, and the model's trajectories with their noise as error bars."""
        return fit_figure(self.problem, self.values[None], self.table, "auto")


@dataclass
class LikelihoodAnalysis(Analysis[LikelihoodResult]):
    """Work out the log-likelihood of a problem's data, at the nominal values or at others.

    It is the sum of ln p(value | prediction, noise), with every constant and the Jacobian of a
    transformation, as PEtab defines it (Schmiester et al. 2021).
    """

    problem: Annotated[Problem, Option("A problem: a model, its data and its priors.", metavar="PROBLEM")]
    values: Annotated[ConditionLike, Option("Other values for some parameters.", flag="--value")] = None
    _: KW_ONLY
    engine: EngineOption = "auto"

    def prepare(self) -> Callable[[], LikelihoodResult]:
        return partial(_evaluate, *_at(self.problem, self.values), self.engine)


def _evaluate(problem: Problem, point: NDArray[np.float64], engine: str) -> LikelihoodResult:
    found, used = _fitted(problem, point, engine)
    densities = found.log_density[:, 0] + problem.plan.log_slopes
    total = float(densities.sum())
    if problem.outcomes:
        outcomes = OutcomeLikelihood(problem, engine, 1)
        total, used = total + outcomes(point[None]).log_likelihood[0], used or outcomes.engine.name
    table = comparison_table(problem, found).assign(log_density=densities)
    return LikelihoodResult(
        provenance=Provenance(used),
        problem=problem,
        values=point,
        log_likelihood=total if math.isfinite(total) else -math.inf,
        table=table,
    )


def simulate_measurements(
    problem: Problem, values: ConditionLike = None, *, seed: int | None = None
) -> Measurements:
    """The problem's measurements with new values: the model's prediction, plus the problem's noise."""
    problem, point = _at(problem, values)
    found, _ = _fitted(problem, point, "auto")
    generator, rows = block_generator(choose_seed(seed)), []
    for row, centre, noise in zip(problem.data, found.predicted[:, 0], found.noise[:, 0], strict=True):
        reading = problem.readings[row.observable]
        value = centre + noise * getattr(generator, reading.distribution)()
        base = {"log": math.e, "log10": 10.0}.get(reading.transformation)
        rows.append(replace(row, value=float(value if base is None else base**value), place=""))
    return Measurements(tuple(rows))


def comparison_table(problem: Problem, found: Fitted) -> pd.DataFrame:
    """The measurements beside the median prediction and noise of some parameter sets."""
    expected, noise = np.median(found.predicted, axis=1), np.median(found.noise, axis=1)
    observed = found.observed[:, 0]
    with np.errstate(all="ignore"):
        residual = (observed - expected) / noise
    return problem.data.to_frame().assign(
        observed=observed, predicted=expected, noise=noise, residual=residual
    )


def fit_figure(problem: Problem, values: NDArray[np.float64], table: pd.DataFrame, engine: str) -> Figure:
    """The data against smooth trajectories of these parameter sets."""
    from netuq.plots.predictions import fit_panels

    if not problem.data:
        raise InputError(f"{problem.name} has no measurements to draw.")
    series = [replace(row, time=0, value=1, sd=1, place="") for row in problem.data]
    numbers = {row: at for at, row in enumerate(dict.fromkeys(series))}
    table = table.assign(series=[numbers[row] for row in series])
    spans = table[np.isfinite(table["time"])].groupby("series")["time"].agg(["nunique", "max"])
    ends = spans["max"][spans["nunique"] > 1]
    rows: list[Measurement] = []
    for row, at in numbers.items():
        rows += (replace(row, time=t) for t in np.linspace(0, ends[at], _CURVE_POINTS)) if at in ends else ()
    curves = Measurements(tuple(rows)).to_frame().assign(series=np.repeat(ends.index, _CURVE_POINTS))
    if rows:
        plan = allowing_gaps(make_plan(problem, rows))
        simulated = run_plan(plan, values, engine, {"workers": 1})
        curves = curves.assign(**bands(predicted(plan, values, simulated.values), 0.8))
    labels = {name: each.label(name) for name, each in problem.readings.items()}
    return fit_panels(table, curves, labels, problem.name, banded=len(values) > 1)


def _at(problem: Problem, values: ConditionLike) -> tuple[Problem, NDArray[np.float64]]:
    """The problem with these values, and its nominal point."""
    if not isinstance(problem, Problem):
        raise InputError(f"This needs a problem, not {problem!r:.80}. Read one with netuq.load_problem().")
    problem = problem.set(values)
    return problem, np.array([each.nominal for each in problem.estimated], dtype=float)


def _fitted(problem: Problem, point: NDArray[np.float64], engine: str) -> tuple[Fitted, str | None]:
    if not problem.data:
        return fitted(problem.plan, point[None], np.empty((0, 1))), None
    simulated = run_plan(problem.plan, point[None], engine, {})
    return fitted(problem.plan, point[None], simulated.values), simulated.engine


likelihood = analysis(LikelihoodAnalysis, "likelihood")
