"""The posterior predictive check: could this model have made these data?"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from numpy.typing import NDArray

from netuq.analysis import Option, analysis
from netuq.errors import InputError, SimulationError, listed
from netuq.model.maths import symbols
from netuq.options import EngineOption, LongAnalysis
from netuq.results import Provenance, Result
from netuq.training.likelihood.batched import Fitted, fitted
from netuq.training.likelihood.evaluation import comparison_table, fit_figure
from netuq.training.likelihood.runs import run_plan
from netuq.training.posterior.discrepancies import largest_p_value, neighbours_p_value, squares_p_value
from netuq.training.posterior.draws import PosteriorDraws, PosteriorInput
from netuq.training.problem.problem import Problem

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

# The chance of flagging a right model is at most about this, over all tests together.
FALSE_ALARMS = 0.05
CHECKED_DRAWS = 200
# A censored value with a smaller score was about 99% certain to be censored.
_FOREGONE = 0.025
_MEANINGS = {
    "scatter": "the data scatter more than the noise allows",
    "misfit": "the means of replicates miss the model",
    "peak": "one time or condition lies far from the model",
    "trend": "the residuals keep their sign from one point to the next",
}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PredictiveCheck(Result):
    """For each observable, the chance that the right model would fit its data worse than this one does.

    With z the posterior mean residuals as normal scores, and m the sum of z over n replicates divided by
    sqrt(n), the discrepancies are `scatter`, sum(z^2); `misfit`, sum(m^2); `peak`, the largest |m|; and
    `trend`, sum(m[t] * m[t + 1]) along each time course. The last three still work where an estimated noise
    has grown to cover a misfit. `threshold` is 0.05 over the number of tests. Chains that have not
    `converged` may miss the data where the model would not, so they flag nothing.

    Observables that read the same variables also have a row together, in which they count as replicates.
    """

    problem: Problem
    values: NDArray[np.float64]
    p_values: pd.DataFrame
    measurements: pd.DataFrame
    failed: int
    converged: bool = True
    noise: bool = False

    @property
    def threshold(self) -> float:
        """The p-value below which a test flags the model."""
        return FALSE_ALARMS / max(1, int(self.p_values.count().sum()))

    @property
    def flagged(self) -> list[str]:
        """The observables that the model does not explain."""
        return self._missed if self.converged else []

    @property
    def _missed(self) -> list[str]:
        return list(self.p_values.index[self.p_values.min(axis=1) < self.threshold])

    def summary(self) -> str:
        verdict = f"may not fit {listed(self.flagged)}" if self.flagged else "shows no misfit"
        table = self.p_values.to_string(max_rows=24, float_format="{:.2g}".format, na_rep="-")
        if not self.converged:
            return f"The chains have not converged, so these p-values do not judge the model:\n{table}"
        return f"The model {verdict}. A p-value below {self.threshold:.2g} flags it:\n{table}"

    def methods(self) -> str:
        return (
            f"The fit was assessed by a posterior predictive check over {len(self.values):,} draws, which "
            "tested the scatter, the misfit, the peak and the trend of each observable's residuals at an "
            f"overall level of {FALSE_ALARMS}."
        )

    def headline(self) -> dict[str, Any]:
        return {
            "converged": self.converged,
            "flagged": self.flagged,
            "threshold": self.threshold,
            "p_values": self.p_values.to_dict("index"),
        }

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"p_values": self.p_values, "measurements": self.measurements}

    def problems(self) -> list[str]:
        worst = self.p_values.loc[self.flagged].iterrows()
        reasons = [f"{name} ({_MEANINGS[p.idxmin()]}, {_p_text(p.min())})" for name, p in worst]
        chance = FALSE_ALARMS * self.p_values.min(axis=None) / self.threshold
        luck = f" A right model does as badly up to 1 time in {1 / chance:.0f}." if chance > 1e-3 else ""
        misfit = (
            f"The model may not fit {listed(reasons, 3)}. Its bands may be narrow and still wrong: "
            f"question the model's structure, the priors and the stated noise.{luck}"
        )
        lost = f"The check of the fit leaves out {self.failed} draws that could not be simulated again."
        found = [misfit] if reasons else []
        if self._missed and not self.converged:
            found.append(
                f"The draws miss the data of {listed(self._missed, 3)}, but the chains have not converged. "
                "Train for longer before you judge the model."
            )
        return [*found, lost] if self.failed else found

    def plot(self) -> Figure:
        """The measurements, with the median and the 80% band of the fit, with or without `noise`."""
        engine = self.provenance.engine or "auto"
        return fit_figure(self.problem, self.values, self.measurements, engine, noise=self.noise)


@dataclass
class CheckAnalysis(LongAnalysis[PredictiveCheck]):
    """Test whether the trained model could have made its data: the posterior predictive check."""

    posterior: PosteriorInput
    _: KW_ONLY
    samples: Annotated[int, Option("How many draws to use.")] = CHECKED_DRAWS
    noise: Annotated[bool, Option("Include the measurement noise in the bands of the figure.")] = False
    engine: EngineOption = "auto"

    def prepare(self) -> Callable[[], PredictiveCheck]:
        problem = self.posterior.problem
        if not problem.data:
            raise InputError(f"{problem.name} has no measurements to check the model against.")
        return partial(self._check, problem, self.posterior.thinned(self.samples))

    def _check(self, problem: Problem, values: NDArray[np.float64]) -> PredictiveCheck:
        simulated = run_plan(problem.plan, values, self.engine, self.running)
        found = fitted(problem.plan, values, simulated.values)
        return replace(check_of(self.posterior, values, found, simulated.engine), noise=self.noise)


def check_of(
    posterior: PosteriorDraws, values: NDArray[np.float64], found: Fitted, engine: str
) -> PredictiveCheck:
    """The check for these draws, from what they predict of the measurements."""
    import pandas as pd

    problem, usable = posterior.problem, np.isfinite(found.log_density).all(axis=0)
    if not usable.any():
        raise SimulationError("No draw predicts every measurement.")
    found = Fitted(found.observed, *(array[:, usable] for array in found[1:]))
    scores, levels = _scores(problem, found), found.predicted.mean(axis=1)
    tests = {name: _tests(problem, rows, scores, levels) for name, rows in _groups(problem).items()}
    return PredictiveCheck(
        provenance=Provenance(engine, conventions={"draws": len(values)}),
        problem=problem,
        values=values[usable],
        p_values=pd.DataFrame.from_dict(tests, orient="index", columns=list(_MEANINGS)).rename_axis(
            "observable"
        ),
        measurements=comparison_table(problem, found),
        failed=int((~usable).sum()),
        converged=posterior.converged,
    )


def _p_text(p: float) -> str:
    return f"p = {p:.1g}" if p >= 1e-6 else "p < 1e-06"


def _scores(problem: Problem, found: Fitted) -> NDArray[np.float64]:
    """Residuals that are standard normal if the model is right.

    A censored value gets the mean of those beyond its limit, which varies less, and so raises no false alarm.
    """
    from scipy.special import erfcx, ndtri_exp

    scores = (found.observed - found.predicted) / found.noise
    laplace = [problem.readings[row.observable].distribution == "laplace" for row in problem.data]
    scores[laplace] = -np.sign(scores[laplace]) * ndtri_exp(-np.abs(scores[laplace]) - np.log(2))
    for side, sign in (("<", -1), (">", 1)):
        censored = [row.censored == side for row in problem.data]
        scores[censored] = sign * np.sqrt(2 / np.pi) / erfcx(sign * scores[censored] / np.sqrt(2))
    return scores


def _groups(problem: Problem) -> dict[str, list[int]]:
    """The rows of each observable. Those that read the same variables, as gels do, are also pooled."""
    groups: dict[str, list[int]] = {}
    for at, row in enumerate(problem.data):
        groups.setdefault(row.observable, []).append(at)
    variables = {*problem.model.species_ids, *getattr(problem.model, "variables", ())}
    readers: dict[str, list[str]] = {}
    for name in groups:
        read = ", ".join(sorted(variables.intersection(symbols(problem.readings[name].formula))))
        readers.setdefault(read, []).append(name)
    for read, names in readers.items():
        if read and len(names) > 1:
            groups[f"{read} in {len(names)} observables"] = [at for name in names for at in groups[name]]
    return groups


def _tests(
    problem: Problem, rows: list[int], scores: NDArray[np.float64], levels: NDArray[np.float64]
) -> list[float]:
    data = problem.data.rows
    places = {at: (data[at].preequilibration, data[at].condition, data[at].time) for at in rows}
    following = {a: b for a, b in pairwise(sorted(set(places.values()))) if a[:2] == b[:2]}
    # Foregone values, as of a placebo, would count as perfect fits and hide the misfit of the others.
    rows = [at for at in rows if not data[at].censored or abs(scores[at].mean()) >= _FOREGONE] or rows
    replicates: dict[tuple[str, str, float], list[int]] = {}
    for at in rows:
        replicates.setdefault(places[at], []).append(at)
    points = sorted(replicates)
    pairs = np.flatnonzero([following.get(a) == b for a, b in pairwise(points)])
    if len(pairs) < 2:
        # Without time courses, as in a dose response, neighbours are the points with the nearest predictions.
        points.sort(key=lambda point: levels[replicates[point]].mean())
        pairs = np.arange(len(points) - 1)
    means = np.array([scores[replicates[p]].sum(axis=0) / len(replicates[p]) ** 0.5 for p in points])
    misfit = squares_p_value(means) if len(rows) > len(means) else np.nan
    trend = neighbours_p_value(means, pairs) if len(pairs) > 1 else np.nan
    return [squares_p_value(scores[rows]), misfit, largest_p_value(means), trend]


check = analysis(CheckAnalysis, "check")
