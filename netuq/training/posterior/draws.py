"""The draws of a posterior, and the tables that describe them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from numpy.typing import NDArray

from netuq.analysis import Option
from netuq.errors import InputError
from netuq.model.logic.network import LogicNetwork
from netuq.model.parameters import Kind, kind_of
from netuq.training.mcmc.convergence import RHAT_BELOW
from netuq.training.outcomes.edges import edge_of, indicators
from netuq.training.outcomes.forecasts import HeldOut, forecast, reliability, scores
from netuq.training.posterior.estimates import Estimates

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PosteriorDraws(Estimates):
    """The data of a `Posterior`, which its analyses, its reports and its file all read.

    `samples` has the axes chain, draw and parameter, on the sampling scale, and `log_likelihood` the first
    two. `ess` and `rhat` have an entry per parameter, and `acceptance` one per chain. `evaluations` counts
    the likelihoods worked out, and `failed` those whose solve failed. `cautions` are the sampler's own
    sentences for `problems()`, and `stopped_short` says that it ended before it had converged. The sampler
    and its settings are in `provenance.conventions`. `held_out` has the predictions for any rows that were
    held out. `misfit` and `forecasts` keep what training worked out for the summary. `pointwise` has the
    log-likelihood of each measurement, with the axes chain, draw and measurement, for evenly spread draws.
    """

    samples: NDArray[np.float64]
    log_likelihood: NDArray[np.float64]
    ess: NDArray[np.float64]
    rhat: NDArray[np.float64]
    acceptance: NDArray[np.float64]
    evaluations: int
    failed: int = 0
    cautions: tuple[str, ...] = ()
    stopped_short: bool = False
    held_out: HeldOut | None = None
    misfit: tuple[str, ...] | None = None
    forecasts: pd.DataFrame | None = None
    pointwise: NDArray[np.float64] | None = None

    @cached_property
    def values(self) -> NDArray[np.float64]:
        """A row per draw, chain after chain, and a column per estimated parameter, on the natural scale."""
        return self.problem.prior.natural(self.samples.reshape(-1, self.samples.shape[-1]))

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row per parameter, with the statistics of its value.

        For one that is sampled on a log scale, `ln_mean` and `ln_sd` describe its natural logarithm.
        One that belongs to a reaction has its `rule`.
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
        table = pd.DataFrame({**columns, **dict(quantiles), **rest}, index=index)
        rules = [self.problem.rule_of(name) for name in self.problem.names]
        return table.assign(rule=rules) if any(rules) else table

    @property
    def converged(self) -> bool:
        """Whether training converged. Until it has, the draws say nothing sure about the model."""
        return bool((self.rhat < RHAT_BELOW).all()) and not self.stopped_short

    @cached_property
    def best(self) -> int:
        """The row of `values` with the highest likelihood, times the prior probability of its switches."""
        prior = self.problem.prior
        of_switches = prior.log_densities(self.samples)[..., prior.switch].sum(axis=-1)
        return int((self.log_likelihood + of_switches).argmax())

    @cached_property
    def gates(self) -> pd.DataFrame:
        """A row per trained gate, with the `probability` that it is switched. The likeliest come first."""
        import pandas as pd

        problem, rows = self.problem, []
        for at, switch in enumerate(problem.estimated):
            if kind_of(switch.name) != Kind.SWITCH:
                continue
            network = problem.model
            assert isinstance(network, LogicNetwork)
            gate = network.gate(network.parameter(switch.name))
            rules = "; ".join(network.reactions[reaction].rule for reaction in gate.regulated)
            figures = self.values[:, at].mean(), self.ess[at], self.rhat[at]
            rows.append((gate.name, gate.kind, switch.prior.a, *figures, rules))
        table = pd.DataFrame(rows, columns=["gate", "kind", "prior", "probability", "ess", "rhat", "rules"])
        return table.set_index("gate").sort_values("probability", ascending=False, kind="stable")

    @cached_property
    def edges(self) -> pd.DataFrame:
        """A row per candidate edge that was sampled, with the `probability` that it is there. Best first."""
        import pandas as pd

        problem, rows = self.problem, []
        for name, indicator in indicators(network := problem.model).items():
            assert isinstance(network, LogicNetwork)
            at = problem.names.index(Kind.CLAMP.of(name))
            figures = problem.estimated[at].prior.a, self.values[:, at].mean(), self.ess[at], self.rhat[at]
            rows.append((indicator.name, *edge_of(network, name), *figures))
        columns = ["edge", "source", "target", "sign", "prior", "probability", "ess", "rhat"]
        table = pd.DataFrame(rows, columns=columns).set_index("edge")
        return table.sort_values("probability", ascending=False, kind="stable")

    @cached_property
    def experiments(self) -> pd.DataFrame:
        """A row per qualitative outcome in training. `p_correct` is the probability that it is predicted."""
        problem, engine = self.problem, "roadrunner" if self.provenance.engine == "roadrunner" else "auto"
        if problem.outcomes is None:
            raise InputError(f"{problem.name} has no experiments with qualitative outcomes.")
        if self.forecasts is not None:
            return self.forecasts
        return forecast(problem, self.values, problem.outcomes, engine, {"workers": 1, "progress": False})

    @cached_property
    def scores(self) -> pd.DataFrame:
        """Accuracy, balanced accuracy and log score: held out, in training, untrained, and by guessing."""
        return scores(self.experiments, self.held_out)

    @cached_property
    def reports(self) -> pd.DataFrame:
        """What was learnt: the probability of each report, by kind of experiment and the model's call."""
        if not (self.problem.outcomes and self.problem.reports.kinds):
            raise InputError("No error rates were learnt: they were given, or there are no outcomes.")
        return self.problem.reports.table(self.values.T[len(self.problem.stated) :])

    @cached_property
    def reliability(self) -> pd.DataFrame:
        """Forecasts in bins, beside how often they came true. Held-out ones, if there are any."""
        return reliability(self.held_out.table if self.held_out else self.experiments)

    def origin(self, row: int) -> str:
        which = "the best-fitting one" if row == self.best else f"number {row + 1}"
        return (
            f"Of {len(self.values)} posterior draws this is {which}, with log-likelihood "
            f"{self.log_likelihood.flat[row]:.8g}. The largest R-hat was {self.rhat.max():.4g}, and the "
            f"smallest effective sample size {self.ess.min():.0f}. Quite different values may fit as well."
        )

    @property
    def _sampled_moments(self) -> dict[str, Any]:
        return {"mean": self.samples.mean(axis=(0, 1)), "sd": self.samples.std(axis=(0, 1), ddof=1)}


PosteriorInput = Annotated[PosteriorDraws, Option("A posterior, from training.", metavar="POSTERIOR")]
