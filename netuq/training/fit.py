"""`fit`: the parameter values under which the data are likeliest."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from netuq.analysis import Export, Option, Outcome, analysis
from netuq.errors import InputError, SimulationError, listed, require_count
from netuq.options import EngineOption, LongAnalysis, SeedOption
from netuq.results import Provenance
from netuq.runtime.blocks import choose_seed
from netuq.training.likelihood.evaluation import LikelihoodResult, likelihood
from netuq.training.likelihood.objective import Objective
from netuq.training.likelihood.targets import cross_check
from netuq.training.optimisation.descent import require_smooth
from netuq.training.optimisation.multistart import NoStartError, find_optima
from netuq.training.optimisation.optima import ENOUGH_HITS, HIT, Optima
from netuq.training.posterior.estimates import Estimates
from netuq.training.posterior.fitted_models import BEST_MODEL_EXPORT
from netuq.training.posterior.predict import predict, predict_scaled
from netuq.training.problem.problem import Problem

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Fit(Estimates):
    """The best fit, and the `search` that found it. It predicts and exports as a posterior does."""

    search: Optima
    log_likelihood: float

    predict = predict
    predict_scaled = predict_scaled

    @property
    def with_priors(self) -> bool:
        """Whether the priors counted beyond their bounds."""
        return self.search.surface.priors

    @property
    def values(self) -> NDArray[np.float64]:
        """One row: the best values, on the natural scale."""
        return self.problem.prior.natural(self.search.best_point[None])

    @property
    def parameters(self) -> dict[str, float]:
        """The best value of each parameter."""
        return dict(zip(self.problem.names, self.values[0].tolist(), strict=True))

    @property
    def starts(self) -> int:
        """How many starts were made."""
        return len(self.search.ends)

    @property
    def hits(self) -> int:
        """How many starts ended within 0.1 of the best."""
        return self.search.hits

    @property
    def converged(self) -> bool:
        """Whether several unrelated starts found the best fit."""
        return self.search.confirmed

    @property
    def aic(self) -> float:
        """Akaike's criterion: 2 k - 2 ln L, for k parameters. For the same data, lower is better."""
        return 2 * len(self.problem.names) - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        """The Bayesian criterion: k ln n - 2 ln L, for n measurements and outcomes."""
        outcomes = self.problem.outcomes.experiments if self.problem.outcomes else ()
        return (
            len(self.problem.names) * math.log(len(self.problem.data) + len(outcomes))
            - 2 * self.log_likelihood
        )

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row per parameter: its value, the bounds of the search, any that it lies on, and any rule."""
        import pandas as pd

        surface = self.search.surface
        on_bound = np.array(["lower", "", "upper"])[1 + surface.on_bound(self.search.best_point)]
        lower, upper = self.problem.prior.natural([surface.low, surface.high])
        columns = {"value": self.values[0], "lower_bound": lower, "upper_bound": upper, "on_bound": on_bound}
        table = pd.DataFrame(columns, index=pd.Index(self.problem.names, name="parameter"))
        rules = [self.problem.rule_of(name) for name in self.problem.names]
        return table.assign(rule=rules) if any(rules) else table

    @cached_property
    def optima(self) -> pd.DataFrame:
        """A row per distinct optimum, the best first, with how many `starts` ended there."""
        import pandas as pd

        index = pd.RangeIndex(1, len(self.search.values) + 1, name="optimum")
        found = pd.DataFrame({self._maximised: self.search.values, "starts": self.search.counts}, index=index)
        values = pd.DataFrame(self.problem.prior.natural(self.search.points), index, self.problem.names)
        return pd.concat([found, values], axis="columns")

    @cached_property
    def waterfall(self) -> pd.DataFrame:
        """A row per start, the best first. Its `status` is `converged`, `given up` or `failed`."""
        import pandas as pd

        search = self.search
        status = np.select(
            [search.converged, np.isfinite(search.end_values)], ["converged", "given up"], "failed"
        )
        columns = {self._maximised: search.end_values, "below_best": search.best - search.end_values}
        index = pd.RangeIndex(1, self.starts + 1, name="start")
        table = pd.DataFrame(columns | {"hit": search.is_hit, "status": status}, index=index)
        return table.sort_values("below_best", kind="stable")

    @property
    def residuals(self) -> pd.DataFrame:
        """A row per measurement, with what is `predicted`, and the `residual` in units of the noise."""
        return self._at_best.table

    def origin(self, row: int) -> str:
        return (
            f"This is the best fit of {self.starts:,} starts, of which {self.hits:,} reached it, with "
            f"log-likelihood {self.log_likelihood:.8g}. Quite different values may fit as well."
        )

    def finding(self) -> str:
        return (
            f"{self.problem.name}: the best fit to {self.problem.evidence} has log-likelihood "
            f"{self.log_likelihood:.3f} (AIC {self.aic:.1f}, BIC {self.bic:.1f}).\n"
            f"{self.hits:,} of {self.starts:,} starts ended within {HIT} of it."
        )

    def summary(self) -> str:
        labels = [f"{name} {self.problem.rule_of(name)}".rstrip() for name in self.problem.names]
        width = min(max(map(len, labels)), 50)
        lines = [
            f"  {label:<{width}}  {value:<10.4g}{f'  on its {bound} bound' if bound else ''}".rstrip()
            for label, value, bound in zip(labels, self.table["value"], self.table["on_bound"], strict=True)
        ]
        if len(lines) > 40:
            lines[40:] = [f"  and {len(lines) - 40} more"]
        if (self.search.values > self.search.best - HIT).sum() > 1:
            lines.append(
                "Other values fit as well. The table of optima has them, and a profile shows their range."
            )
        return "\n".join([self.finding(), *lines])

    def methods(self) -> str:
        what = "posterior density" if self.with_priors else "likelihood, within the bounds of the priors,"
        return (
            f"The {len(self.problem.names)} parameters were fitted to {self.problem.evidence} by maximising "
            f"the {what} with a Gauss-Newton trust-region method. Of {self.starts:,} starts, at draws of "
            f"the priors and at perturbations of earlier optima (seed {self.provenance.seed}), "
            f"{self.hits:,} ended within {HIT} log units of the best."
        )

    def headline(self) -> dict[str, Any]:
        return {
            "log_likelihood": self.log_likelihood,
            "parameters": self.parameters,
            "starts": self.starts,
            "hits": self.hits,
            "aic": self.aic,
            "bic": self.bic,
            "converged": self.converged,
        }

    def tables(self) -> dict[str, pd.DataFrame]:
        residuals = {"residuals": self.residuals} if self.problem.data else {}
        return {"parameters": self.table, "optima": self.optima, "starts": self.waterfall} | residuals

    def problems(self) -> list[str]:
        found = list(self.problem.cautions)
        if not self.converged:
            found.append(
                f"The best fit was reached from only {self.search.unrelated_hits} of the random starting "
                f"points (wanted: {ENOUGH_HITS}), so a better one may exist. Search for longer, with more "
                "`effort`, or narrow the priors."
            )
        return found

    def plot(self) -> Figure:
        """The waterfall: how far below the best each start ended."""
        from netuq.plots.fitting import waterfall_figure

        return waterfall_figure(self.waterfall, HIT, self._maximised.replace("_", "-"), self.problem.name)

    def plot_fit(self) -> Figure:
        """The measurements, and the trajectories of the best fit."""
        return self._at_best.plot()

    def plot_residuals(self) -> Figure:
        """The residuals of each observable over time."""
        from netuq.plots.fitting import residuals_figure

        if not self.problem.data:
            raise InputError(f"{self.problem.name} has no measurements to draw.")
        return residuals_figure(self.residuals, self.problem.name, self.problem.data.time_unit)

    def figures(self) -> dict[str, Figure]:
        of_data = {"fit": self.plot_fit(), "residuals": self.plot_residuals()} if self.problem.data else {}
        return {"waterfall": self.plot()} | of_data

    @property
    def _maximised(self) -> str:
        return "log_posterior" if self.with_priors else "log_likelihood"

    @cached_property
    def _at_best(self) -> LikelihoodResult:
        return likelihood(self.problem, self.parameters, engine=self.provenance.engine or "auto")


@dataclass(kw_only=True)
class Fitting(LongAnalysis[Outcome]):
    """The options of a search for the best fit, and its work."""

    starts: Annotated[
        int | None,
        Option("Make exactly so many starts. Default: until several have found the best fit.", metavar="N"),
    ] = None
    effort: Annotated[
        float,
        Option(
            "Without starts: multiplies the budget, which is under a minute for a model of 20 parameters."
        ),
    ] = 1.0
    seed: SeedOption = None
    engine: EngineOption = "auto"

    def _objective(self, problem: Problem) -> Objective:
        """Check the problem and these options."""
        if not isinstance(problem, Problem):
            raise InputError(
                f"This needs a problem, not {problem!r:.80}. Read one with netuq.load_problem()."
            )
        if not problem.estimated:
            raise InputError(f"{problem.name} has no parameter to estimate. Give each one a prior.")
        if not (problem.data or problem.outcomes):
            raise InputError(f"{problem.name} has no data to fit. Give it measurements.")
        require_smooth(problem.prior)
        if self.starts is not None:
            require_count("starts", self.starts)
        if not (isinstance(self.effort, int | float) and 0 < self.effort < math.inf):
            raise InputError(f"effort must be a finite number above 0, not {self.effort!r}.")
        return Objective(problem, self.engine)

    def _best_fit(self, problem: Problem, objective: Objective, seed: int, priors: bool = False) -> Fit:
        try:
            search = find_optima(
                objective, seed, self.running, priors=priors, starts=self.starts, effort=self.effort
            )
        except NoStartError as error:
            raise InputError(
                f"{error} {_why_impossible(problem)} Check the priors and the observables."
            ) from None
        return checked_fit(problem, search, seed)


def _why_impossible(problem: Problem) -> str:
    medians = {estimated.name: float(estimated.prior.quantile(0.5)) for estimated in problem.estimated}
    try:
        causes = likelihood(problem, medians).problems()
    except SimulationError as error:
        causes = [str(error)]
    tried = listed(f"{name}={value:.3g}" for name, value in medians.items())
    return " ".join([f"Take the medians of the priors ({tried}).", *causes]) if causes else ""


def checked_fit(problem: Problem, search: Optima, seed: int | None) -> Fit:
    """The result of a search, once other means have given the same likelihood for its best point."""
    objective, point = search.surface.objective, search.best_point[None]
    log_likelihood = objective.log_likelihood(point)
    if objective.engine == "compiled":
        cross_check(problem, point, log_likelihood)
    provenance = Provenance(
        objective.engine, seed, {"maximised": "posterior" if search.surface.priors else "likelihood"}
    )
    return Fit(provenance=provenance, problem=problem, search=search, log_likelihood=float(log_likelihood[0]))


@dataclass
class FitAnalysis(Fitting[Fit]):
    """Find the parameter values under which the data are likeliest, within the bounds of their priors.

    It makes start after start until several unrelated ones have found the same best fit, and says so if its
    budget ends first.
    """

    exports: ClassVar[Mapping[str, Export]] = {"best_model": BEST_MODEL_EXPORT}

    problem: Annotated[Problem, Option("A model with its data and priors.", metavar="PROBLEM")]
    _: KW_ONLY
    with_priors: Annotated[
        bool, Option("Maximise the posterior density. By default the priors only bound the search.")
    ] = False

    def prepare(self) -> Callable[[], Fit]:
        objective = self._objective(self.problem)
        return partial(self._best_fit, self.problem, objective, choose_seed(self.seed), self.with_priors)


fit = analysis(FitAnalysis, "fit")
