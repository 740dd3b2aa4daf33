"""The result of training."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from netuq.errors import InputError, SimulationError, require_count
from netuq.files import PathLike
from netuq.model.base import Model
from netuq.model.conditions import Condition, ConditionLike
from netuq.model.experiments import Experiments
from netuq.model.variation import Training
from netuq.results import Result
from netuq.runtime.blocks import RunOptions, resumable
from netuq.sampling.draws import Draws
from netuq.training.mcmc.convergence import RHAT_BELOW
from netuq.training.outcomes import summary as outcome_report
from netuq.training.outcomes.forecasts import HeldOut, forecast, scores
from netuq.training.posterior import checks, scenarios
from netuq.training.posterior import figures as posterior_figures
from netuq.training.posterior.directions import (
    NOT_COUNTED,
    STIFF_BELOW,
    LocalPCA,
    StiffDirections,
    local_pca,
    stiff_directions,
)
from netuq.training.posterior.fitted_models import fitted_model, require_no_ensemble
from netuq.training.posterior.predictions import Prediction
from netuq.training.posterior.scenarios import PredictionOptions
from netuq.training.problem.problem import Problem

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr
    from matplotlib.figure import Figure

    from netuq.formats.tables.reader import TableSource
    from netuq.model.measurements import Measurements


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Posterior(Result):
    """The kept draws of every chain. Save it as `.nc` for ArviZ and for `load_posterior`.

    `samples` has the axes chain, draw and parameter, on the sampling scale, and `log_likelihood` the first
    two. `ess` and `rhat` have an entry per parameter, and `acceptance` one per chain. `evaluations` counts
    the likelihoods worked out, and `failed` those whose solve failed. `cautions` are the sampler's own
    sentences for `problems()`: that it did not converge, or that solves failed. The sampler and its settings
    are in `provenance.conventions`. `held_out` has the predictions for any rows that were held out.
    """

    problem: Problem
    samples: NDArray[np.float64]
    log_likelihood: NDArray[np.float64]
    ess: NDArray[np.float64]
    rhat: NDArray[np.float64]
    acceptance: NDArray[np.float64]
    evaluations: int
    failed: int = 0
    cautions: tuple[str, ...] = ()
    held_out: HeldOut | None = None

    @cached_property
    def values(self) -> NDArray[np.float64]:
        """A row per draw, chain after chain, and a column per estimated parameter, on the natural scale."""
        return self.problem.prior.natural(self.samples.reshape(-1, self.samples.shape[-1]))

    @cached_property
    def draws(self) -> Draws:
        """The draws of the model's own parameters, for any study that takes distributions."""
        own = [at for at, name in enumerate(self.problem.names) if self.problem.model_parameter(name)]
        return Draws(tuple(self.problem.names[at] for at in own), self.values[:, own])

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row per parameter, with the statistics of its value.

        For one that is sampled on a log scale, `ln_mean` and `ln_sd` describe its natural logarithm.
        """
        import pandas as pd

        columns = {"mean": self.values.mean(axis=0), "sd": self.values.std(axis=0, ddof=1)}
        logs = {
            f"ln_{name}": np.where(self.problem.prior.log, column, np.nan)
            for name, column in self._sampled_moments.items()
        }
        quantiles = zip(
            ("10%", "median", "90%"), np.quantile(self.values, [0.1, 0.5, 0.9], axis=0), strict=True
        )
        rest = {"best": self.values[self.best], **logs, "ess": self.ess, "rhat": self.rhat}
        index = pd.Index(self.problem.names, name="parameter")
        return pd.DataFrame({**columns, **dict(quantiles), **rest}, index=index)

    @property
    def converged(self) -> bool:
        """Whether training converged. Until it has, the draws say nothing sure about the model."""
        stopped_short = any(sentence.startswith("Training did not converge") for sentence in self.cautions)
        return bool((self.rhat < RHAT_BELOW).all()) and not stopped_short

    @cached_property
    def best(self) -> int:
        """The row of `values` with the highest likelihood, times the prior probability of its switches."""
        prior = self.problem.prior
        of_switches = prior.log_densities(self.samples)[..., prior.switch].sum(axis=-1)
        return int((self.log_likelihood + of_switches).argmax())

    @cached_property
    def gates(self) -> pd.DataFrame:
        """A row per trained gate, with the `probability` that it is switched. The likeliest come first."""
        return outcome_report.gates_table(self)

    @cached_property
    def experiments(self) -> pd.DataFrame:
        """A row per qualitative outcome in training. `p_correct` is the probability that it is predicted."""
        problem, engine = self.problem, "roadrunner" if self.provenance.engine == "roadrunner" else "auto"
        if problem.outcomes is None:
            raise InputError(f"{problem.name} has no experiments with qualitative outcomes.")
        return forecast(
            problem.model, problem.outcomes, self.draws, engine, {"workers": 1, "progress": False}
        )

    @cached_property
    def scores(self) -> pd.DataFrame:
        """Accuracy, balanced accuracy and log score: held out, in training, untrained, and by guessing."""
        return scores(self.experiments, self.held_out)

    def as_trained(self, condition: ConditionLike, replaced: Collection[str]) -> Training:
        """What a study with `vary=posterior` runs: the draws, under the training's signals and condition."""
        return scenarios.as_trained(self, condition, replaced)

    def thinned(self, count: int) -> NDArray[np.float64]:
        """At most `count` rows of `values`, evenly spread."""
        return self.values[self._spread(count)]

    @resumable
    def predict(
        self,
        times: ArrayLike,
        *,
        scale: ConditionLike = None,
        **options: Unpack[PredictionOptions],
    ) -> Prediction:
        """Medians and bands at these times: `predict(times, signals={"S": Pulse(1, 2)}, scale={"a1": 10})`.

        `scale` multiplies parameters in every draw, as an inhibitor or an overexpression would. The last time
        may be infinite, for the steady state. `PredictionOptions` describes the rest.
        """
        return scenarios.predict(self, times, {("", ""): dict(Condition.of(scale))}, options)

    @resumable
    def predict_scaled(
        self,
        times: ArrayLike,
        *,
        factor: float = 10,
        parameters: Iterable[str] | None = None,
        **options: Unpack[PredictionOptions],
    ) -> Prediction:
        """As `predict`, with each estimated parameter in turn multiplied and divided by `factor`."""
        if not 0 < factor < math.inf:
            raise InputError(f"factor must be a finite number above 0, not {factor:g}.")
        changes = {f"times {factor:g}": factor, f"divided by {factor:g}": 1 / factor}
        scalable = [name for name in self.draws.names if not name.startswith("switch(")]
        names = [parameters] if isinstance(parameters, str) else list(parameters or scalable)
        if not names:
            raise InputError("No parameter of the model was estimated. Name some in `parameters`.")
        scales = {(name, change): {name: by} for name in names for change, by in changes.items()}
        return scenarios.predict(self, times, scales, options)

    def stiff_directions(self, *, threshold: float = STIFF_BELOW) -> StiffDirections:
        """The principal multiplicative deviations, the stiff directions and their sparse basis."""
        return stiff_directions(self.problem.prior, self.values, threshold, self.provenance, self.converged)

    def local_pca(self, *, neighbours: Sequence[int] | None = None) -> LocalPCA:
        """Whether the draws lie flat enough for `stiff_directions`, from neighbourhoods of these sizes."""
        return local_pca(self.stiff_directions().logs, neighbours, self.provenance)

    @resumable
    def check(
        self, *, samples: int = 200, engine: str = "auto", **options: Unpack[RunOptions]
    ) -> checks.PredictiveCheck:
        """The posterior predictive check, over that many draws. `problems()` includes its verdict."""
        return checks.check(self.problem, self.thinned(samples), engine, options, self.converged)

    def train_again(
        self, measurements: Measurements | TableSource | Experiments, **options: Any
    ) -> Posterior:
        """Train on these measurements or experiments as well, from the same priors. The options are those of
        `train`, and any `observables`, `conditions` or `priors` that new measurements need."""
        from netuq.training.train import train

        if isinstance(measurements, Experiments):
            return train(self.problem.with_experiments(measurements), **options)
        added = {
            n: options.pop(n) for n in ("observables", "conditions", "priors", "parameters") if n in options
        }
        return train(self.problem.with_measurements(measurements, **added), **options)

    def best_model(self, *, condition: ConditionLike = None, preequilibration: ConditionLike = None) -> Model:
        """The model at the `best` draw, with a note of how it was fitted.

        It is under the problem's signals, and under `condition`, or the one that all measurements share.
        With several conditions, one must be named. If it was pre-equilibrated, the model starts from
        that steady state, or from that of `preequilibration`.
        The medians of the parameters are no substitute: in a sloppy model they need not fit the data.
        """
        return fitted_model(self, self.best, condition, preequilibration)

    @property
    def has_one_protocol(self) -> bool:
        """Whether all measurements share their condition and pre-equilibration."""
        return len({(row.preequilibration, row.condition) for row in self.problem.data}) <= 1

    def models(
        self, count: int = 100, *, condition: ConditionLike = None, preequilibration: ConditionLike = None
    ) -> list[Model]:
        """An ensemble: as `best_model`, for that many evenly spread draws."""
        return [
            fitted_model(self, draw, condition, preequilibration) for draw in self._spread(count).tolist()
        ]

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
        smooth = self.table[~self.problem.prior.switch].dropna(axis="columns", how="all")
        table = smooth.to_string(max_rows=40, float_format="{:.3g}".format, formatters=formats, na_rep="-")
        if self._qualitative:
            return "\n".join([*outcome_report.summary(self), sampling, *[table] * (0 < len(smooth) <= 40)])
        stiff = (
            f"Stiff directions: {len(self.stiff_directions())} of {size}." if self.converged else NOT_COUNTED
        )
        return f"{sampling}\n{table}\n{stiff}"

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

        return draws_dataset(self, self.values.reshape(self.samples.shape))

    def problems(self) -> list[str]:
        return [*self.problem.cautions, *self.cautions, *self._misfit, *outcome_report.problems(self)]

    def plot(self) -> Figure:
        """Each parameter's marginal, over its prior. With gates or outcomes, those in its place."""
        if self._qualitative:
            return outcome_report.figure(self)
        return posterior_figures.marginals({"posterior": self})

    def plot_traces(self, parameters: Iterable[str] | None = None) -> Figure:
        """Each chain's path, for these parameters or for the 12 that mixed worst."""
        return posterior_figures.traces(self, parameters)

    def plot_pairs(self, parameters: Iterable[str] | None = None) -> Figure:
        """Draws of each pair of these parameters, or of the 9 that are most correlated with another."""
        return posterior_figures.pairs(self, parameters)

    def figures(self) -> dict[str, Figure]:
        fit = {"fit": self._check.plot()} if self.problem.data else {}
        if self._qualitative:
            return {"outcomes": self.plot(), "traces": self.plot_traces()} | fit
        figures = {"marginals": self.plot(), "traces": self.plot_traces(), "pairs": self.plot_pairs()}
        return figures | fit | self.stiff_directions().figures()

    def _write_netcdf(self, path: PathLike) -> None:
        from netuq.training.posterior.storage import save_posterior

        save_posterior(self, path)

    @property
    def _sampled_moments(self) -> dict[str, Any]:
        return {"mean": self.samples.mean(axis=(0, 1)), "sd": self.samples.std(axis=(0, 1), ddof=1)}

    @property
    def _qualitative(self) -> bool:
        return bool(self.problem.outcomes or self.problem.prior.switch.any())

    @cached_property
    def _check(self) -> checks.PredictiveCheck:
        # So few runs would not repay starting other processes.
        return self.check(workers=1, progress=False)

    @cached_property
    def _misfit(self) -> list[str]:
        try:
            return self._check.problems() if self.problem.data else []
        except SimulationError as error:
            return [f"The fit could not be checked. {error}"]

    def _spread(self, count: int) -> NDArray[np.intp]:
        require_count("The number of draws", count)
        total = len(self.values)
        return np.linspace(0, total, min(count, total), endpoint=False).astype(np.intp)
