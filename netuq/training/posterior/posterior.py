"""The result of training."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import NDArray

from netuq.catalogue import ANALYSES
from netuq.errors import SimulationError, joined, listed
from netuq.files import PathLike
from netuq.model.base import Model
from netuq.model.conditions import ConditionLike
from netuq.model.experiments import Experiments
from netuq.model.measurements import Measurements, Observable
from netuq.sampling.distributions import Distribution
from netuq.training.likelihood.batched import Fitted, fitted
from netuq.training.likelihood.runs import run_plan
from netuq.training.outcomes import summary as outcome_report
from netuq.training.posterior import figures as posterior_figures
from netuq.training.posterior.checks import CHECKED_DRAWS, check, check_of
from netuq.training.posterior.directions import NOT_COUNTED, stiff_directions
from netuq.training.posterior.draws import PosteriorDraws
from netuq.training.posterior.fitted_models import require_no_ensemble
from netuq.training.posterior.flatness import local_pca
from netuq.training.posterior.pointwise import kept_rows
from netuq.training.posterior.predict import predict, predict_scaled

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr
    from matplotlib.figure import Figure

    from netuq.formats.tables.reader import TableSource


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Posterior(PosteriorDraws):
    """The kept draws of every chain. Save it as `.nc` for ArviZ and for `load_posterior`."""

    predict = predict
    predict_scaled = predict_scaled
    stiff_directions = stiff_directions
    local_pca = local_pca
    check = check

    def assessed(self) -> Posterior:
        """A copy that holds all that its summary and a comparison need, so that they simulate nothing."""
        forecasts = self.experiments if self.problem.outcomes else None
        misfit, pointwise = self._assessment
        return replace(self, misfit=misfit, forecasts=forecasts, pointwise=pointwise)

    def train_again(
        self,
        measurements: Measurements | TableSource | Experiments,
        *,
        observables: Mapping[str, str | Observable] | None = None,
        conditions: Mapping[str, ConditionLike] | None = None,
        priors: Mapping[str, str | Distribution] | None = None,
        parameters: Mapping[str, float] | None = None,
        **training: Any,
    ) -> Posterior:
        """Train on these measurements or experiments as well, from the same priors.

        The keywords add to the problem whatever the new data need. Any other is an option of `train`.
        """
        problem = self.problem
        if isinstance(measurements, Experiments):
            problem, measurements = problem.with_experiments(measurements), Measurements()
        added = {
            "observables": observables,
            "conditions": conditions,
            "priors": priors,
            "parameters": parameters,
        }
        problem = problem.with_measurements(measurements, **{key: more or {} for key, more in added.items()})
        # Through the catalogue, because training itself makes posteriors.
        declaration: Any = ANALYSES["train"].declaration
        return cast(Posterior, declaration(problem, **training).run())

    def models(
        self, count: int = 100, *, condition: ConditionLike = None, preequilibration: ConditionLike = None
    ) -> list[Model]:
        """An ensemble: as `best_model`, for that many evenly spread draws."""
        return [self._model(row, condition, preequilibration) for row in self.spread_rows(count).tolist()]

    def save_models(
        self,
        folder: PathLike,
        count: int = 100,
        *,
        condition: ConditionLike = None,
        preequilibration: ConditionLike = None,
    ) -> list[Path]:
        """Write an ensemble as SBML, `draw_001.xml` and so on, into a folder that holds no other."""
        require_no_ensemble(folder)
        models = self.models(count, condition=condition, preequilibration=preequilibration)
        paths = [Path(folder) / f"draw_{number:03d}.xml" for number in range(1, len(models) + 1)]
        for model, path in zip(models, paths, strict=True):
            model.save(path)
        return paths

    def summary(self) -> str:
        chains, draws, size = self.samples.shape
        formats = {"ess": "{:.0f}".format, "rhat": "{:.3f}".format}
        sampling = (
            f"{self.problem.name}: {chains} chains of {draws:,} draws, from {self.evaluations:,} "
            f"likelihoods. Largest R-hat {self.rhat.max():.4f}, smallest ESS {self.ess.min():,.0f}."
        )
        smooth = self.table.loc[[each.name for each in self.problem.stated if not each.switch]]
        smooth = smooth.dropna(axis="columns", how="all")
        table = smooth.to_string(max_rows=40, float_format="{:.3g}".format, formatters=formats, na_rep="-")
        if self._qualitative:
            lines = [*outcome_report.summary(self), sampling]
            if 0 < len(smooth) <= 40:
                lines.append(table)
            return "\n".join(lines)
        stiff = (
            f"Stiff directions: {len(self.stiff_directions())} of {size}." if self.converged else NOT_COUNTED
        )
        return f"{sampling}\n{table}\n{stiff}"

    def finding(self) -> str:
        if self._qualitative:
            return self.summary()
        stiff = (
            f"{len(self.problem.data)} measurements fix {len(self.stiff_directions())} of "
            f"{len(self.table)} independent combinations of the parameters (the stiff directions)."
        )
        mixing = f"The largest R-hat is {self.rhat.max():.3f}, and the smallest ESS {self.ess.min():,.0f}."
        return f"{stiff if self.converged else NOT_COUNTED}\n{mixing}"

    def methods(self) -> str:
        problem, settings = self.problem, self.provenance.conventions
        by_prior: dict[str, list[str]] = {}
        for parameter in problem.stated:
            by_prior.setdefault(str(parameter.prior), []).append(parameter.name)
        priors = joined([f"{prior} for {listed(names, 12)}" for prior, names in by_prior.items()])
        stated = "; ".join(f"{name} {value}" for name, value in settings.items() if value is not None)
        return (
            f"The posterior of {problem.name}, given {problem.evidence}, was sampled by Markov chain Monte "
            f"Carlo [Grabowski] ({stated}). The priors were {priors}. Convergence was judged by "
            f"rank-normalised R-hat and the effective sample size [Vehtari].{outcome_report.methods(self)}"
        )

    def headline(self) -> dict[str, Any]:
        import pandas as pd

        scales = np.where(self.problem.prior.log, "ln", "linear")
        sampled = pd.DataFrame(self._sampled_moments | {"scale": scales}, index=self.table.index)
        return {
            **outcome_report.headline(self),
            "min_ess": self.ess.min(),
            "max_rhat": self.rhat.max(),
            "evaluations": self.evaluations,
            "failed": self.failed,
            **self.stiff_directions().headline(),
            "parameters": sampled.to_dict("index"),
        }

    def tables(self) -> dict[str, pd.DataFrame]:
        import pandas as pd

        index = pd.MultiIndex.from_product(list(map(range, self.samples.shape[:2])), names=["chain", "draw"])
        draws = pd.DataFrame(self.values, index, self.problem.names)
        draws = draws.assign(log_likelihood=self.log_likelihood.ravel())
        directions = {} if self._qualitative else self.stiff_directions().tables()
        return outcome_report.tables(self) | {"parameters": self.table, **directions, "draws": draws}

    def arrays(self) -> xr.Dataset:
        """A variable for each parameter, by chain and draw, on the natural scale."""
        from netuq.training.posterior.storage import draws_dataset

        return draws_dataset(self.problem, self.values.reshape(self.samples.shape))

    def problems(self) -> list[str]:
        misfit, _ = self._assessment
        return [*self.problem.cautions, *self.cautions, *misfit, *outcome_report.problems(self)]

    def plot(self) -> Figure:
        """Each parameter's marginal, over its prior. With gates or outcomes, those in its place."""
        if self._qualitative:
            return outcome_report.figure(self)
        return posterior_figures.marginals({"posterior": self})

    def plot_fit(self, *, noise: bool = False) -> Figure:
        """A panel per observable, with the data and 80% band of each condition, with or without `noise`."""
        return self.check(noise=noise, workers=1, progress=False).plot()

    def plot_traces(self, parameters: Iterable[str] | None = None) -> Figure:
        """Each chain's path, for these parameters or for the 12 that mixed worst."""
        return posterior_figures.traces(self, parameters)

    def plot_pairs(self, parameters: Iterable[str] | None = None) -> Figure:
        """Draws of each pair of these parameters, or of the 9 that are most correlated with another."""
        return posterior_figures.pairs(self, parameters)

    def figures(self) -> dict[str, Figure]:
        fit = {"fit": self.plot_fit()} if self.problem.data else {}
        if self._qualitative:
            return {"outcomes": self.plot(), "traces": self.plot_traces()} | fit
        figures = {"marginals": self.plot(), "traces": self.plot_traces(), "pairs": self.plot_pairs()}
        return figures | fit | self.stiff_directions().figures()

    def _write_netcdf(self, path: PathLike) -> None:
        from netuq.training.posterior.storage import save_posterior

        save_posterior(self, path)

    @property
    def _qualitative(self) -> bool:
        return bool(self.problem.outcomes or self.problem.prior.switch.any())

    @cached_property
    def _assessment(self) -> tuple[tuple[str, ...], NDArray[np.float64] | None]:
        """`misfit` and `pointwise`, from one set of runs unless the posterior holds them."""
        if self.misfit is not None or not self.problem.data:
            return self.misfit or (), self.pointwise
        plan, kept, checked = self.problem.plan, kept_rows(self), self.spread_rows(CHECKED_DRAWS)
        values = self.values[np.concatenate([kept, checked])]
        engine = "roadrunner" if self.provenance.engine == "roadrunner" else "auto"
        try:
            # So few runs would not repay starting other processes.
            simulated = run_plan(plan, values, engine, {"workers": 1, "progress": False})
            found = fitted(plan, values, simulated.values)
            part = Fitted(found.observed, *(array[:, len(kept) :] for array in found[1:]))
            misfit = check_of(self, self.values[checked], part, simulated.engine).problems()
        except SimulationError as error:
            return (f"The fit could not be checked. {error}",), None
        pointwise = found.log_density[:, : len(kept)].T + plan.log_slopes
        return tuple(misfit), pointwise.reshape(len(self.samples), -1, len(self.problem.data))


def load_posterior(path: PathLike) -> Posterior:
    """A posterior, with its problem, from the `.nc` file that it was saved to."""
    from netuq.training.posterior.storage import read_posterior

    return Posterior(**read_posterior(path))
