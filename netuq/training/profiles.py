"""`profile`: how far each parameter can move before no refit of the others explains the data as well."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import cached_property, partial
from statistics import NormalDist
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np

from netuq.analysis import Option, analysis
from netuq.errors import InputError, listed, require_choice
from netuq.model.parameters import Names
from netuq.results import Provenance, Result
from netuq.runtime.blocks import choose_seed
from netuq.training.fit import Fit, Fitting, checked_fit
from netuq.training.likelihood.objective import Objective
from netuq.training.optimisation.multistart import improved
from netuq.training.optimisation.paths import Paths, follow
from netuq.training.optimisation.walks import Ending
from netuq.training.problem.problem import Problem

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

# By whether the lower and the upper side have a limit.
_VERDICTS = {
    (True, True): "determined",
    (False, True): "open below",
    (True, False): "open above",
    (False, False): "flat",
}
_BETTER_BY, _RESTARTS = 0.01, 4


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Profiles(Result):
    """Profile likelihoods about a `fit`, and the intervals that they give at a confidence `level`."""

    fit: Fit
    paths: Paths
    level: float

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row per parameter: the `best` value, the limits `low` and `high`, and a `verdict`.

        A limit is missing where the profile stays open. The verdict is `determined`, `open below`,
        `open above` or `flat`, or `undecided` if the model could not be simulated far enough.
        """
        import pandas as pd

        paths, problem = self.paths, self.fit.problem
        closed = paths.endings == Ending.LIMIT
        low, high = np.where(closed, self._natural(paths.limits), np.nan).T
        verdicts = [
            "undecided" if Ending.LOST in endings else _VERDICTS[tuple(sides)]
            for endings, sides in zip(paths.endings, closed.tolist(), strict=True)
        ]
        columns = {"best": self.fit.values[0, paths.profiled], "low": low, "high": high, "verdict": verdicts}
        return pd.DataFrame(
            columns, index=pd.Index([problem.names[at] for at in paths.profiled], name="parameter")
        )

    @property
    def intervals(self) -> dict[str, dict[str, float | None]]:
        """The `low` and `high` limit of each parameter, or None where the profile stays open."""
        return {
            name: {"low": None if np.isnan(low) else low, "high": None if np.isnan(high) else high}
            for name, low, high in self.table[["low", "high"]].itertuples()
        }

    @cached_property
    def curves(self) -> pd.DataFrame:
        """A row per point: the `parameter`, its `value`, the `log_likelihood`, and each refitted value."""
        import pandas as pd

        paths, problem = self.paths, self.fit.problem
        values = problem.prior.natural(paths.points)
        own = values[np.arange(len(values)), paths.parameters]
        found = {
            "parameter": np.array(problem.names)[paths.parameters],
            "value": own,
            "log_likelihood": paths.values,
        }
        refitted = pd.DataFrame(values, columns=problem.names).rename(
            columns={key: f"{key} (refitted)" for key in found}
        )
        table = pd.concat([pd.DataFrame(found), refitted], axis="columns")
        return table.iloc[np.lexsort([own, paths.parameters])].drop_duplicates().reset_index(drop=True)

    def finding(self) -> str:
        determined = int((self.table["verdict"] == "determined").sum())
        resting = int(
            ((self.table["verdict"] == "determined") & (self.paths.rests_on >= 0).any(axis=1)).sum()
        )
        return (
            f"{self.fit.problem.name}: {determined} of {len(self.table)} parameters are determined, with a "
            f"{100 * self.level:g}% interval that is closed on both sides."
            + (f" For {resting} of them, that rests on the bounds of others." if resting else "")
        )

    def summary(self) -> str:
        table = self.table.rename_axis(None)
        numbers = table[["best", "low", "high"]].apply(_told_apart, axis="columns", result_type="expand")
        return f"{self.finding()}\n{numbers.assign(verdict=table['verdict']).to_string(max_rows=60)}"

    def methods(self) -> str:
        return (
            f"{self.fit.methods()} Each profile likelihood held a parameter at successive values and "
            f"refitted the others. Its {100 * self.level:g}% interval holds the values at which the "
            f"log-likelihood fell by less than {_fall(self.level):.3g}, from the chi-squared distribution "
            "with one degree of freedom."
        )

    def headline(self) -> dict[str, Any]:
        return {
            "intervals": self.intervals,
            "verdicts": self.table["verdict"].to_dict(),
            "level": self.level,
            "log_likelihood": self.fit.log_likelihood,
            "parameters": self.fit.parameters,
        }

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"intervals": self.table, "profiles": self.curves}

    def problems(self) -> list[str]:
        found, paths, names = self.fit.problems(), self.paths, self.table.index
        lost = [
            f"{names[row]} {'above' if side else 'below'} {self._natural(paths.limits)[row, side]:.3g}"
            for row, side in np.argwhere(paths.endings == Ending.LOST)
        ]
        if lost:
            found.append(f"No limit is known where a profile could not be followed: {listed(lost)}.")
        resting = [
            f"the {'upper' if side else 'lower'} of {names[row]} (by {self.fit.problem.names[other]})"
            for (row, side), other in np.ndenumerate(paths.rests_on)
            if other >= 0
        ]
        if resting:
            found.append(
                "Some limits are set by the bound of another parameter, and would move with it: "
                f"{listed(resting)}."
            )
        if split := list(names[paths.split]):
            found.append(
                f"The intervals of {listed(split)} span separate optima, and some values between fit worse."
            )
        if paths.values.max() > self.fit.log_likelihood + _BETTER_BY:
            found.append(
                "The profiles keep finding better fits, so their limits are unsure. Use more `effort`."
            )
        return found

    def plot(self) -> Figure:
        """Each profile, with the threshold and the interval."""
        from netuq.plots.fitting import profiles_figure

        problem = self.fit.problem
        table = self.table.assign(log=problem.prior.log[self.paths.profiled])
        curves = self.curves.assign(fall=self.fit.log_likelihood - self.curves["log_likelihood"])
        return profiles_figure(table, curves, _fall(self.level), self.level, problem.name)

    def _natural(self, limits: Any) -> Any:
        return np.exp(limits, out=limits.copy(), where=self.fit.problem.prior.log[self.paths.profiled, None])


@dataclass
class ProfileAnalysis(Fitting[Profiles]):
    """Find which parameters the data determine, and their confidence intervals, by profile likelihood.

    Each parameter is moved away from the best fit while the others are refitted, until the fit is clearly
    worse or the parameter meets the bound of its prior.
    """

    problem: Annotated[
        Problem | Fit, Option("A problem, which is fitted first, or in Python its fit.", metavar="PROBLEM")
    ]
    _: KW_ONLY
    parameters: Annotated[
        Names | None, Option("The parameters to profile. Default: every estimated one.", flag="--parameter")
    ] = None
    level: Annotated[float, Option("The confidence level of the intervals.")] = 0.95

    def prepare(self) -> Callable[[], Profiles]:
        problem = self.problem.problem if isinstance(self.problem, Fit) else self.problem
        if not 0 < self.level < 1:
            raise InputError(f"level is a share, so it must lie between 0 and 1, not {self.level:g}.")
        if isinstance(self.problem, Fit) and self.problem.with_priors:
            raise InputError(
                "A profile follows the likelihood alone. Give it a fit without priors, or the problem."
            )
        objective = self._objective(problem)
        names = (
            [self.parameters] if isinstance(self.parameters, str) else list(self.parameters or problem.names)
        )
        for name in names:
            require_choice("estimated parameter", name, problem.names)
        profiled = [problem.names.index(name) for name in dict.fromkeys(names)]
        return partial(self._profile, problem, objective, profiled, choose_seed(self.seed))

    def _profile(self, problem: Problem, objective: Objective, profiled: list[int], seed: int) -> Profiles:
        fit = self.problem
        if not isinstance(fit, Fit):
            fit = self._best_fit(problem, objective, seed)
        paths = follow(fit.search, profiled, _fall(self.level), seed, self.running)
        for _ in range(_RESTARTS):
            if paths.values.max() <= fit.log_likelihood + _BETTER_BY:
                break
            fit = checked_fit(
                problem, improved(fit.search, paths.points[paths.values.argmax()]), fit.provenance.seed
            )
            paths = follow(fit.search, profiled, _fall(self.level), seed, self.running)
        provenance = Provenance(fit.provenance.engine, seed, {"level": self.level})
        return Profiles(provenance=provenance, fit=fit, paths=paths, level=self.level)


def _told_apart(values: pd.Series) -> pd.Series:
    """As text, with three digits or as many more as it takes to show the width of the interval."""
    width = values.max() - values.min()
    digits = np.clip(2 + np.log10(values.abs().max() / width), 3, 12) if width else 3
    return values.map(lambda value: "-" if np.isnan(value) else f"{value:.{int(digits)}g}")


def _fall(level: float) -> float:
    """The fall at the limits: half the quantile of chi-squared with one degree of freedom."""
    return NormalDist().inv_cdf((1 + level) / 2) ** 2 / 2


profile = analysis(ProfileAnalysis, "profile")
