"""`uq.compare`: several accuracy studies side by side, with Kolmogorov-Smirnov tests."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

import numpy as np

from netuq.errors import InputError, MissingExtraError, located, require_choice
from netuq.model.base import Model
from netuq.model.experiments import Experiments
from netuq.model.variation import Vary
from netuq.results import Result
from netuq.runtime.blocks import block_generator, choose_seed, resumable
from netuq.uq.accuracy.plans import Method, Plan
from netuq.uq.accuracy.result import AccuracyStudy
from netuq.uq.gates.study import GateStudy, gate_plan
from netuq.uq.gates.switches import Among, left_out_lines
from netuq.uq.parameters import parameter_plan
from netuq.validation.assay import StudyOptions, split_options

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_GATE_OPTIONS = {"and_to_or", "or_to_and", "among", "switch"}


class Case(TypedDict, total=False):
    """The options of `parameters` or `gates` in which one case differs from the others."""

    vary: Vary
    method: Method
    samples: int
    order: int
    training_samples: int
    and_to_or: float
    or_to_and: float
    among: Among
    switch: Sequence[str]
    rule: str
    threshold: float
    until: float
    protocol: str
    engine: str


@resumable
def compare(
    model: Model,
    experiments: Experiments,
    *,
    cases: Mapping[str, Case],
    vary: Vary | None = None,
    method: Method = "monte-carlo",
    samples: int | None = None,
    seed: int | None = None,
    **options: Unpack[StudyOptions],
) -> Comparison:
    """Run a parameter or gate study for each of the labelled `cases`, and test each pair of distributions.

    A case overrides the shared options: `{"MC": {}, "PCE": {"method": "chaos"}}` compares methods, and others
    compare distributions, thresholds, sample sizes or gate probabilities. Each case has its own seed, drawn
    from `seed`. Without chaospy the chaos cases are left out, and the result says so.
    """
    if not isinstance(cases, Mapping) or len(cases) < 2:
        raise InputError("Give at least two cases, as in --case method=sobol --case method=mcmc.")
    (scoring, running), seed = split_options(options), choose_seed(seed)
    shared = {"vary": vary, "method": method, "samples": samples, **scoring}
    plans: dict[str, tuple[Plan, type[AccuracyStudy]]] = {}
    missing = {}
    for number, (label, case) in enumerate(cases.items()):
        own_seed = int(block_generator(seed, number).integers(2**32))
        with located(f"The case '{label}'"):
            try:
                plans[str(label)] = _plan(model, experiments, shared | {"seed": own_seed}, case or {})
            except MissingExtraError as error:
                missing[str(label)] = error
    if not plans:
        raise next(iter(missing.values()))
    studies = {label: plan.run(kind, running) for label, (plan, kind) in plans.items()}
    first, *others = (study.provenance for study in studies.values())
    common = {
        name: value
        for name, value in first.conventions.items()
        if all(one.conventions.get(name) == value for one in others)
    }
    engines = " and ".join(dict.fromkeys(str(one.engine) for one in (first, *others)))
    left_out = {label: str(error) for label, error in missing.items()}
    return Comparison(
        provenance=replace(first, engine=engines, seed=seed, conventions=common),
        studies=studies,
        left_out=left_out,
    )


def _plan(
    model: Model, experiments: Experiments, shared: dict[str, Any], case: Case
) -> tuple[Plan, type[AccuracyStudy]]:
    if not isinstance(case, Mapping):
        raise InputError(
            f"A case maps options to values, as in {{'method': 'sobol'}}. It cannot be {case!r}."
        )
    of_gates = bool(_GATE_OPTIONS & case.keys())
    for name in case:
        require_choice(
            "option",
            name,
            [one for one in Case.__annotations__ if not (of_gates and one in ("order", "training_samples"))],
        )
    scoring, rest = split_options(shared | dict(case))
    own: dict[str, Any] = dict(rest)
    if "threshold" in case and isinstance(own["vary"], Mapping) and "threshold" in own["vary"]:
        raise InputError("The threshold is varied, so setting it would change nothing. Leave one out.")
    if of_gates:
        return gate_plan(model, experiments, scoring, **own), GateStudy
    return parameter_plan(model, experiments, scoring, **own), AccuracyStudy


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Comparison(Result):
    """The `studies` by label, and the reason for each case that was `left_out`."""

    studies: Mapping[str, AccuracyStudy]
    left_out: Mapping[str, str]

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row per case."""
        import pandas as pd

        rows = [
            {name: getattr(study, name) for name in ("samples", "failed", "mean", "standard_error", "sd")}
            | {"q2.5": study.quantile(0.025), "median": study.quantile(0.5), "q97.5": study.quantile(0.975)}
            | {"nominal": study.nominal_correct / study.total, "seed": study.provenance.seed}
            | ({"held_out_error": study.expansion["relative_error"]} if study.expansion else {})
            for study in self.studies.values()
        ]
        return pd.DataFrame(rows, index=pd.Index(list(self.studies), name="case"))

    @cached_property
    def tests(self) -> pd.DataFrame:
        """For each pair of cases, the largest gap between their cumulative distributions, and its p-value.

        This is the two-sample Kolmogorov-Smirnov test in Smirnov's asymptotic form. Correlated samples count
        only as their effective number. Accuracy is discrete, which makes the test conservative.
        """
        import pandas as pd
        from scipy.stats import kstwo

        rows = []
        for (label, one), (other_label, other) in combinations(self.studies.items(), 2):
            gap = np.abs(
                one.frequencies.cumsum() / one.samples - other.frequencies.cumsum() / other.samples
            ).max()
            size = max(1, round(1 / (1 / _effective_samples(one) + 1 / _effective_samples(other))))
            rows.append((label, other_label, other.mean - one.mean, gap, float(kstwo.sf(gap, size))))
        return pd.DataFrame(rows, columns=["case", "other", "difference_of_means", "statistic", "p"])

    @cached_property
    def distributions(self) -> pd.DataFrame:
        """For each case, how many samples predict each number of experiments correctly."""
        import pandas as pd

        return (
            pd.concat({label: one.distribution for label, one in self.studies.items()}, names=["case", None])
            .droplevel(1)
            .reset_index()
        )

    def summary(self) -> str:
        lines = [
            f"Mean accuracy (± Monte Carlo error) and its standard deviation in {len(self.studies)} cases:"
        ]
        lines += [
            f"  {label}: {one.mean:.2%} ± {100 * one.standard_error:.2g}%, sd {one.sd:.1%}, "
            f"from {one.samples:,} samples"
            if one.samples > 1
            else f"  {label}: {one.mean:.2%}"
            for label, one in self.studies.items()
        ]
        if len(tests := self.tests):
            far = tests.loc[tests["statistic"].idxmax()]
            # Far smaller values underflow to 0.
            p = f"p = {far['p']:.2g}" if far["p"] >= 1e-100 else "p < 1e-100"
            lines.append(
                f"By Kolmogorov-Smirnov test, {(tests['p'] < 0.05).sum()} of {len(tests)} pairs differ at "
                f"p < 0.05, uncorrected.\nFarthest apart are '{far['case']}' and '{far['other']}': "
                f"D = {far['statistic']:.3f}, {p}."
            )
        switching = (study for study in self.studies.values() if isinstance(study, GateStudy))
        left_out = (
            line for study in switching for line in left_out_lines(study.assay.model, study.design.names)
        )
        return "\n".join([*lines, *dict.fromkeys(left_out)])

    def headline(self) -> dict[str, Any]:
        return {
            "cases": {label: study.headline() for label, study in self.studies.items()},
            "tests": self.tests.to_dict("records"),
        }

    def problems(self) -> list[str]:
        problems = [
            f"{label}: {problem}" for label, study in self.studies.items() for problem in study.problems()
        ]
        return problems + [
            f"The case '{label}' was left out. {reason}" for label, reason in self.left_out.items()
        ]

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"cases": self.table, "tests": self.tests, "distributions": self.distributions}

    def plot(self) -> Figure:
        """A histogram for each case, beside their cumulative distributions."""
        from netuq.plots.accuracy import comparison_figure

        return comparison_figure(self.distributions, self.table["nominal"])


def _effective_samples(study: AccuracyStudy) -> float:
    """How many independent samples would give the mean the same error, and never more than there are."""
    return (
        min(study.samples, (study.sd / study.standard_error) ** 2)
        if study.standard_error > 0
        else study.samples
    )
