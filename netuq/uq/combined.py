"""`uq.combined`: uncertain parameters, gates and data in one study, with each one's share of the variance."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from netuq import limits
from netuq.engines.ensemble import Ensemble
from netuq.errors import InputError, listed, require_count
from netuq.model.base import Model, require_model
from netuq.model.experiments import ALPHA, BETA, Experiments
from netuq.model.variation import Vary, sample_count
from netuq.runtime.blocks import RunOptions, resumable
from netuq.sampling.designs import RandomDesign
from netuq.sampling.distributions import Distribution
from netuq.uq.accuracy.plans import Plan
from netuq.uq.accuracy.result import AccuracyStudy
from netuq.uq.accuracy.scoring import Scorer, score
from netuq.uq.data_errors import Rate, Reports
from netuq.uq.gates.switches import (
    Among,
    ands_left_out,
    gate_chances,
    joint_design,
    left_out_lines,
    logic_network,
    switch_distributions,
)
from netuq.uq.layouts import SaltelliDesign
from netuq.uq.sensitivity.indices import sobol_indices
from netuq.validation.assay import Assay, StudyOptions, split_options
from netuq.validation.cautions import posterior_cautions, undetermined_problems

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@resumable
def combined(
    network: Model,
    experiments: Experiments,
    *,
    vary: Vary | None = None,
    and_to_or: float | None = None,
    or_to_and: float | None = None,
    among: Among = "all",
    alpha: Rate = ALPHA,
    beta: Rate = BETA,
    prevalence: float | None = None,
    samples: int = 10_000,
    seed: int | None = None,
    **options: Unpack[StudyOptions],
) -> CombinedStudy:
    """Do in each sample what `parameters`, `gates` and `data` do, with their options and defaults.

    Each source's share of the variance of accuracy is its Sobol index as a group (Saltelli et al. 2010):
    `first` for what it explains alone, and `total` with its interactions. That takes up to five more runs for
    each sample.
    """
    require_model(network)
    scoring, running = split_options(options)
    count = sample_count(samples, 10_000)
    require_count("samples", count, least=3)
    limits.require_within("The number of samples", count, limits.SAMPLES // 5)
    switches = {}
    if network.kind == "logic" or and_to_or or or_to_and:
        switches = switch_distributions(logic_network(network), gate_chances(and_to_or, or_to_and), among)
    design = joint_design(network, switches, vary, scoring, samples=count, seed=seed, method="monte-carlo")
    assay = Assay(network, experiments, scoring, design.names)
    sources = ["gates" if name in switches else "parameters" for name in design.names]
    rates = Reports.of(experiments, alpha, beta, prevalence)
    reports = rates if rates.overturned.any() else None
    if reports is not None:
        design, sources = _with_outcomes(design, experiments), sources + ["data"] * len(experiments)
    if not sources:
        raise InputError("Nothing is uncertain. Give `vary`, a gate probability, or `alpha` and `beta`.")
    present: list[str] = [source for source in ("parameters", "gates", "data") if source in sources]
    plan = Plan(f"Uncertain {listed(present)}", assay, design, scoring.get("engine", "auto"), reports=reports)
    pairs = SaltelliDesign(
        design.names, replace(design, stream=1), np.array([present.index(one) for one in sources])
    )
    shares, cautions = _shares(plan, pairs, present, running)
    plan = replace(plan, cautions=(*cautions, *posterior_cautions(vary)))
    return plan.run(CombinedStudy, running, shares=shares)


def _with_outcomes(design: RandomDesign, experiments: Experiments) -> RandomDesign:
    """The design with a uniform number for each experiment, which decides its outcome."""
    names = tuple(f"outcome({row.id})" for row in experiments)
    uniform = (Distribution("uniform", 0, 1),) * len(names)
    return replace(design, names=design.names + names, distributions=design.distributions + uniform)


def _shares(
    plan: Plan, pairs: SaltelliDesign, sources: list[str], running: RunOptions
) -> tuple[pd.DataFrame, list[str]]:
    import pandas as pd

    scores = score(Ensemble(plan.assay.job, pairs, plan.engine), Scorer(plan.assay, plan.reports), running)
    table = pd.DataFrame(
        np.nan,
        index=pd.Index(sources, name="source"),
        columns=["first", "first_error", "total", "total_error"],
    )
    if np.ptp(scores.correct.reshape(-1, pairs.stride)[:, [0, -1]]):
        for name, indices in sobol_indices(pairs, scores.correct[None].astype(float), running).items():
            table[name] = indices[0]
    return table, undetermined_problems(scores.undetermined, "samples behind the shares of the variance")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class CombinedStudy(AccuracyStudy):
    """Validation repeated under several sources of uncertainty.

    `shares` has a row per source, with the half-widths of 95% intervals. They are NaN if accuracy is
    constant.
    """

    shares: pd.DataFrame

    def summary(self) -> str:
        left_out = left_out_lines(self.assay.model, self.design.names) if "gates" in self.shares.index else []
        return "\n".join([self._findings(), *left_out])

    def _findings(self) -> str:
        if self.shares["first"].isna().all():
            return f"{super().summary()}\nAccuracy is constant, so there is no variance to share."
        shares = listed(
            f"{row.Index} {row.first:.1%} ± {row.first_error:.1%} ({row.total:.1%})"
            for row in self.shares.itertuples()
        )
        return f"{super().summary()}\nShares of the variance, alone (and with interactions): {shares}."

    def headline(self) -> dict[str, Any]:
        left_out = ands_left_out(self.assay.model, self.design.names)
        return super().headline() | {"shares": self.shares.to_dict("index"), "left_out": left_out}

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"shares": self.shares} | super().tables()

    def plot(self) -> Figure:
        """The histogram of accuracy, beside each source's share of its variance."""
        from netuq.plots.sensitivity import sources_figure

        return sources_figure(self.distribution, self.nominal_correct / self.total, self.shares, self.title)
