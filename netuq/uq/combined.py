"""`uq.combined`: uncertain parameters, gates and data in one study, with each one's share of the variance."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from netuq import limits
from netuq.analysis import analysis
from netuq.engines.ensemble import Ensemble
from netuq.errors import InputError, joined, listed, require_count
from netuq.model.base import require_model
from netuq.model.experiments import Experiments
from netuq.model.variation import sample_count
from netuq.results import Uncertainty
from netuq.sampling.designs import RandomDesign
from netuq.sampling.distributions import Distribution
from netuq.uq.accuracy.plans import Plan
from netuq.uq.accuracy.result import AccuracyStudy
from netuq.uq.accuracy.scoring import Scorer, score
from netuq.uq.data_errors import ErrorOptions, Reports
from netuq.uq.gates.switches import (
    GateOptions,
    ands_left_out,
    left_out_lines,
    logic_network,
    switch_distributions,
    switch_methods,
)
from netuq.uq.layouts import SaltelliDesign
from netuq.uq.options import ScoredNetwork
from netuq.uq.sensitivity.indices import sobol_indices
from netuq.validation.assay import Assay
from netuq.validation.cautions import posterior_cautions

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class CombinedStudy(AccuracyStudy):
    """Validation repeated under several sources of uncertainty.

    `shares` has a row per source, with the half-widths of 95% intervals. They are NaN if accuracy is
    constant.
    """

    shares: pd.DataFrame

    def summary(self) -> str:
        left_out = left_out_lines(self.assay.model, self.design.names) if "gates" in self.shares.index else []
        return "\n".join([self._shares_summary(), *left_out])

    def _shares_summary(self) -> str:
        if self.shares["first"].isna().all():
            return f"{super().summary()}\nAccuracy is constant, so there is no variance to share."
        shares = listed(
            f"{row.Index} {row.first:.1%} ± {row.first_error:.1%} ({row.total:.1%})"
            for row in self.shares.itertuples()
        )
        return f"{super().summary()}\nShares of the variance, alone (and with interactions): {shares}."

    def finding(self) -> str:
        shares = self.shares["total"].dropna().sort_values(ascending=False)
        if len(shares) < 2:
            return self.summary()
        rest = joined([f"{share:.0%} for the {source}" for source, share in shares.iloc[1:].items()])
        errors = self.shares["total_error"][shares.index[:2]]
        if shares.iloc[0] - shares.iloc[1] < np.hypot(*errors):
            return (
                f"With all varied at once, these samples cannot tell whether the {shares.index[0]} or the "
                f"{shares.index[1]} explain more of the spread of accuracy: {shares.iloc[0]:.0%} ± "
                f"{errors.iloc[0]:.0%} of its variance for the {shares.index[0]} with their interactions, "
                f"against {rest}.\n{super().summary()}"
            )
        return (
            f"With all varied at once, the {shares.index[0]} explain the most of the spread of accuracy: "
            f"{shares.iloc[0]:.0%} of its variance with their interactions, against {rest}.\n"
            f"{super().summary()}"
        )

    def uncertainties(self) -> list[Uncertainty]:
        return []

    def methods(self) -> str:
        return (
            f"{super().methods()} The variance of accuracy was shared among {joined(list(self.shares.index))}"
            f" by grouped Sobol indices [Saltelli], from {self.samples:,} further base samples, with SALib "
            "[Herman]."
        )

    def headline(self) -> dict[str, Any]:
        left_out = ands_left_out(self.assay.model, self.design.names)
        return super().headline() | {"shares": self.shares.to_dict("index"), "left_out": left_out}

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"shares": self.shares} | super().tables()

    def plot(self) -> Figure:
        """The histogram of accuracy, beside each source's share of its variance."""
        from netuq.plots.sensitivity import sources_figure

        return sources_figure(self.distribution, self.nominal_correct / self.total, self.shares, self.title)


@dataclass
class CombinedAnalysis(GateOptions, ErrorOptions, ScoredNetwork[CombinedStudy]):
    """Do in each sample what `parameters`, `gates` and `data` do, with their options and defaults.

    Each source's share of the variance of accuracy is its Sobol index as a group (Saltelli et al. 2010):
    `first` for what it explains alone, and `total` with its interactions. That takes up to five more runs for
    each sample.
    """

    def prepare(self) -> Callable[[], CombinedStudy]:
        network, experiments = self.network, self.experiments
        require_model(network)
        count = sample_count(self.samples, 10_000)
        require_count("samples", count, least=3)
        limits.require_within("The number of samples", count, limits.SAMPLES // 5)
        switches = {}
        if network.kind == "logic" or self.and_to_or or self.or_to_and:
            switches = switch_distributions(logic_network(network), self.chances(), self.among)
        design = self.joint_design(network, switches, self.threshold_parameter(network), count, "monte-carlo")
        assay = Assay(network, experiments, self, design.names)
        sources = ["gates" if name in switches else "parameters" for name in design.names]
        procedure = ["Validation was repeated with the sources of uncertainty sampled together."]
        procedure += [*switch_methods(switches), *self.sampling_methods(design)]
        rates = Reports.of(experiments, self)
        reports = rates if rates.overturned.any() else None
        if reports is not None:
            design, sources = _with_outcomes(design, experiments), sources + ["data"] * len(experiments)
            procedure.append(reports.methods())
        if not sources:
            raise InputError("Nothing is uncertain. Give `vary`, a gate probability, or `alpha` and `beta`.")
        present: list[str] = [source for source in ("parameters", "gates", "data") if source in sources]
        ensemble = Ensemble(assay.job, design, self.engine)
        plan = Plan(f"Uncertain {listed(present)}", procedure, assay, ensemble, reports=reports)
        factors = np.array([present.index(source) for source in sources])
        pairs = SaltelliDesign(design.names, replace(design, stream=1), factors)
        return partial(self._study, plan, pairs, present)

    def _study(self, plan: Plan, pairs: SaltelliDesign, sources: list[str]) -> CombinedStudy:
        import pandas as pd

        ensemble = Ensemble(plan.assay.job, pairs, self.engine)
        scores = score(ensemble, Scorer(plan.assay, plan.reports), self.running)
        columns = ["first", "first_error", "total", "total_error"]
        shares = pd.DataFrame(np.nan, index=pd.Index(sources, name="source"), columns=columns)
        if np.ptp(scores.correct.reshape(-1, pairs.stride)[:, [0, -1]]):
            for name, indices in sobol_indices(
                pairs, scores.correct[None].astype(float), self.running
            ).items():
                shares[name] = indices[0]
        cautions = scores.problems(plan.assay, "samples behind the shares of the variance")
        plan = replace(plan, cautions=(*cautions, *posterior_cautions(self.vary)))
        return plan.run(CombinedStudy, self.running, shares=shares)


combined = analysis(CombinedAnalysis, "combined")


def _with_outcomes(design: RandomDesign, experiments: Experiments) -> RandomDesign:
    """The design with a uniform number for each experiment, which decides its outcome."""
    names = tuple(f"outcome({row.id})" for row in experiments)
    uniform = (Distribution("uniform", 0, 1),) * len(names)
    return replace(design, names=design.names + names, distributions=design.distributions + uniform)
