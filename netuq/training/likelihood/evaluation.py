"""A problem at one set of values: its likelihood, and data simulated from it."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from numpy.typing import NDArray

from netuq.analysis import Analysis, Option, analysis
from netuq.errors import InputError, listed
from netuq.formats.tables.censoring import read_limits
from netuq.model.conditions import ConditionLike
from netuq.model.measurements import Measurement, Measurements
from netuq.options import EngineOption
from netuq.results import Provenance, Result
from netuq.runtime.blocks import block_generator, choose_seed
from netuq.training.likelihood.batched import Fitted, OutcomeLikelihood, fitted, predicted
from netuq.training.likelihood.runs import run_plan
from netuq.training.likelihood.templates import BASES, batches, template, with_noise
from netuq.training.posterior.predictions import axis_of, band_name, bands
from netuq.training.problem.plan import allowing_gaps, make_plan
from netuq.training.problem.problem import Problem

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_CURVE_POINTS, _STEPS_BETWEEN = 120, 4
_LEVEL = 0.8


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
        cause = (
            "The prediction is undefined (as 0 is under a log transformation), or the noise is not above 0, "
            f"for {listed(places, 3)}."
        )
        return [*self.problem.cautions, *([cause] if places else [])]

    def plot(self) -> Figure:
        """The measurements, and the model's trajectories with their noise as bands."""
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
    """The problem's measurements with new values: the model's prediction, plus the problem's noise.

    A value is censored if it lies beyond the problem's `limits`, or beyond that of a row that was censored.
    """
    problem, point = _at(problem, values)
    found, _ = _fitted(problem, point, "auto")
    generator, rows, limits = block_generator(choose_seed(seed)), [], read_limits(problem.limits)
    for row, centre, noise in zip(problem.data, found.predicted[:, 0], found.noise[:, 0], strict=True):
        reading = problem.readings[row.observable]
        value = centre + noise * getattr(generator, reading.distribution)()
        base = BASES.get(reading.transformation)
        value = float(value if base is None else base**value)
        low, high = limits.get(row.observable, (-math.inf, math.inf))
        low, high = row.value if row.censored == "<" else low, row.value if row.censored == ">" else high
        censored = "<" if value < low else ">" if value > high else ""
        rows.append(replace(row, value=min(max(value, low), high), censored=censored, place=""))
    return Measurements(tuple(rows))


def comparison_table(problem: Problem, found: Fitted) -> pd.DataFrame:
    """The measurements beside the median prediction and noise of some parameter sets."""
    expected, noise = np.median(found.predicted, axis=1), np.median(found.noise, axis=1)
    observed = found.observed[:, 0]
    with np.errstate(all="ignore"):
        residual = (observed - expected) / noise
    # A prediction that lies beyond the limit agrees with a censored value.
    sides = np.array([row.censored for row in problem.data], dtype=str)
    residual[((sides == "<") & (residual > 0)) | ((sides == ">") & (residual < 0))] = 0.0
    return problem.data.to_frame().assign(
        observed=observed, predicted=expected, noise=noise, residual=residual
    )


def fit_figure(
    problem: Problem, values: NDArray[np.float64], table: pd.DataFrame, engine: str, *, noise: bool = False
) -> Figure:
    """The data against smooth trajectories of these parameter sets. A single set has its noise as a band."""
    from netuq.plots.panels import titled
    from netuq.plots.predictions import fit_panels

    if not problem.data:
        raise InputError(f"{problem.name} has no measurements to draw.")
    noise = noise or len(values) == 1
    courses: dict[tuple[str, str, str], list[Measurement]] = {}
    for row in problem.data:
        courses.setdefault((row.observable, row.preequilibration, row.condition), []).append(row)
    series = [
        batch
        for (name, *_), rows in courses.items()
        for batch in batches(problem.readings[name], rows, noise)
    ]
    numbers = {row: number for number, batch in enumerate(series) for row in batch}
    table = table.assign(series=[numbers[row] for row in problem.data])
    # As measured, for axes that are logarithmic themselves.
    base = (
        table["observable"]
        .map({name: BASES.get(each.transformation) for name, each in problem.readings.items()})
        .astype(float)
    )
    spread = table["noise"].where(table["noise"] > 0)
    ends = {
        "expected": table["predicted"],
        "low": table["observed"] - spread,
        "high": table["observed"] + spread,
    }
    table = table.assign(**{name: level.where(base.isna(), base**level) for name, level in ends.items()})
    curves = _fitted_curves(problem, series, values, engine, noise)
    # A batch with its own scale has its own panel.
    panels = [
        f"{row.observable} {row.batch}" if row.batch and row.overrides else row.observable
        for row in problem.data
    ]
    scales = {
        panel: axis_of(panel, problem.readings[name], problem.data.unit(name))
        for panel, name in dict(zip(panels, table["observable"], strict=True)).items()
    }
    table = table.assign(observable=panels)
    line = "median" if len(values) > 1 else "model"
    figure = fit_panels(table, curves, scales, line, band_name(_LEVEL, noise=noise), problem.data.time_unit)
    return titled(figure, f"{problem.name}: data and {line}")


def _fitted_curves(
    problem: Problem, series: list[list[Measurement]], values: NDArray[np.float64], engine: str, noise: bool
) -> dict[int, pd.DataFrame]:
    """The bands of each series that has several times, by its number."""
    import pandas as pd

    grids, rows = {}, []
    for number, batch in enumerate(series):
        if len(times := {row.time for row in batch if math.isfinite(row.time)}) > 1:
            first, grids[number] = batch[0], _curve_times(sorted(times))
            like = template(first.observable, batch, noisy=noise)
            like = replace(like, condition=first.condition, preequilibration=first.preequilibration)
            rows += [replace(like, time=time) for time in grids[number]]
    if not rows:
        return {}
    readings = {name: replace(reading, transformation="lin") for name, reading in problem.readings.items()}
    plan = allowing_gaps(make_plan(problem, rows, readings))
    simulated = run_plan(plan, values, engine, {"workers": 1}).values
    ends = np.cumsum([len(grid) for grid in grids.values()])[:-1]
    levels, spreads = (
        np.split(predicted(plan, values, simulated, part), ends) for part in ("prediction", "noise")
    )
    curves = {}
    for (number, grid), level, spread in zip(grids.items(), levels, spreads, strict=True):
        noisy = with_noise(problem.readings[series[number][0].observable], level, spread) if noise else None
        curves[number] = pd.DataFrame({"time": grid} | bands(level, _LEVEL, noisy))
    return curves


def _curve_times(measured: list[float]) -> NDArray[np.float64]:
    """Even times, and more of them where a sparse series is sampled densely, as just after a dose."""
    times = [np.linspace(0, measured[-1], _CURVE_POINTS)]
    if len(measured) <= _CURVE_POINTS // 2:
        short = _STEPS_BETWEEN * measured[-1] / _CURVE_POINTS
        close = (pair for pair in pairwise([0.0, *measured]) if pair[1] - pair[0] < short)
        times += [np.linspace(*pair, _STEPS_BETWEEN + 1) for pair in close]
    return np.unique(np.concatenate(times))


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
