"""`uq.compare`: several accuracy studies side by side, with Kolmogorov-Smirnov tests."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import combinations
from operator import attrgetter
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np

from netuq.analysis import Keyword, Option, analysis, keywords
from netuq.errors import InputError, MissingExtraError, located, require_choice
from netuq.options import LongAnalysis, name_and_value
from netuq.results import Result, Uncertainty
from netuq.runtime.blocks import block_generator, choose_seed
from netuq.uq.accuracy.result import AccuracyStudy
from netuq.uq.data_errors import span
from netuq.uq.gates.study import GateAnalysis, GateStudy
from netuq.uq.gates.switches import left_out_lines
from netuq.uq.options import MethodOption, ScoredModel, VaryOptions, number
from netuq.uq.parameters import ParameterAnalysis

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


def _case_options(*declarations: type) -> dict[str, Keyword]:
    """The options of these analyses in which a case may differ from the others."""
    shared = {"model", "network", "experiments", "design", "seed", *keywords(LongAnalysis)}
    options = (option for declaration in declarations for option in keywords(declaration).items())
    return {name: keyword for name, keyword in options if name not in shared}


Case = Mapping[str, Any]
_CASE_OPTIONS = _case_options(GateAnalysis, ParameterAnalysis)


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
        for (label, study), (other_label, other) in combinations(self.studies.items(), 2):
            gap = np.abs(
                study.frequencies.cumsum() / study.samples - other.frequencies.cumsum() / other.samples
            ).max()
            size = max(1, round(1 / (1 / _effective_samples(study) + 1 / _effective_samples(other))))
            rows.append((label, other_label, other.mean - study.mean, gap, float(kstwo.sf(gap, size))))
        return pd.DataFrame(rows, columns=["case", "other", "difference_of_means", "statistic", "p"])

    @cached_property
    def distributions(self) -> pd.DataFrame:
        """For each case, how many samples predict each number of experiments correctly."""
        import pandas as pd

        return (
            pd.concat(
                {label: study.distribution for label, study in self.studies.items()}, names=["case", None]
            )
            .droplevel(1)
            .reset_index()
        )

    def summary(self) -> str:
        lines = [
            f"Mean accuracy (± Monte Carlo error) and its standard deviation in {len(self.studies)} cases:"
        ]
        lines += [
            f"  {label}: {study.mean:.2%} ± {100 * study.standard_error:.2g}%, sd {study.sd:.1%}, "
            f"from {study.samples:,} samples"
            if study.samples > 1
            else f"  {label}: {study.mean:.2%}"
            for label, study in self.studies.items()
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

    def finding(self) -> str:
        cases, means = self.table, span(self.table["mean"], ".1%")
        opening = f"Mean accuracy {'ranges from' if ' to ' in means else 'is'} {means}"
        if len(self.tests) and (cases["samples"] > 1).all() and (self.tests["p"] >= 0.05).all():
            return f"{opening}, and no two of the {len(cases)} cases differ significantly."
        if cases["nominal"].nunique() == 1:
            opening += f", against {cases['nominal'].iloc[0]:.1%} for the model as given"
        lines = [f"{opening}."]
        if len(moves := self.uncertainties()) == len(cases) and cases["nominal"].nunique() == 1:
            least, most = min(moves, key=attrgetter("shift")), max(moves, key=attrgetter("shift"))
            if most.shift - least.shift >= 0.01:
                lines.insert(0, f"Accuracy moves most under '{most.label}', and least under '{least.label}'.")
        for label, case in cases.iterrows():
            line = f"  {label}: {case['mean']:.1%}"
            if case["q2.5"] < case["q97.5"]:
                line += f" (95% of samples: {case['q2.5']:.0%} to {case['q97.5']:.0%})"
            lines.append(line)
        return "\n".join(lines)

    def uncertainties(self) -> list[Uncertainty]:
        cases = self.studies.items()
        return [replace(move, label=label) for label, study in cases for move in study.uncertainties()]

    def methods(self) -> str:
        cases = {
            label: re.split(r"(?<=\.) (?=[A-Z])", study.methods()) for label, study in self.studies.items()
        }
        first = next(iter(cases.values()))
        common = [sentence for sentence in first if all(sentence in case for case in cases.values())]
        sentences = [
            f"The distributions of accuracy in {len(cases)} cases were compared by two-sample "
            "Kolmogorov-Smirnov tests, without correction. Each case's seed came from the main seed.",
            *common,
        ]
        for label, case in cases.items():
            if own := [sentence for sentence in case if sentence not in common]:
                clauses = "; ".join(text[0].lower() + text[1:-1] for text in own)
                sentences.append(f"In the case '{label}', {clauses}.")
        return " ".join(sentences)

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


def _parse_cases(texts: Sequence[str]) -> dict[str, Case]:
    return {text.strip() or "as given": _parse_case(text) for text in texts}


def _parse_case(text: str) -> Case:
    case: dict[str, Any] = {}
    for part in filter(str.strip, text.split(";")):
        name, value = name_and_value("--case", part)
        option = name.replace("-", "_")
        if option in ("among", "switch"):
            case[option] = [gate.strip() for gate in value.split(",")]
        elif "(" in value:
            case.setdefault("vary", {})[name] = value
        elif option in ("method", "rule", "protocol", "engine"):
            case[option] = value
        else:
            case[option] = int(value) if value.isdecimal() else number(f"--case {name}", value)
    return case


@dataclass(kw_only=True)
class ComparisonAnalysis(VaryOptions, ScoredModel[Comparison]):
    """Run a parameter or gate study for each of the labelled cases, and test each pair of distributions.

    A case overrides the shared options: `{"MC": {}, "PCE": {"method": "chaos"}}` compares methods, and others
    compare distributions, thresholds, sample sizes or gate probabilities. Each case has its own seed, drawn
    from `seed`. Without chaospy the chaos cases are left out, and the result says so.
    """

    cases: Annotated[
        Mapping[str, Case],
        Option(
            "What each of two or more cases changes: 'method=chaos; order=2', 'threshold=0.03', "
            "'and-to-or=0.5', or distributions in place of `vary`, as in 'w=uniform(0.2,1)'.",
            flag="--case",
            metavar="OPTION=VALUE;...",
            parse=_parse_cases,
            nested=_CASE_OPTIONS.copy,
        ),
    ]
    method: MethodOption = "monte-carlo"

    def prepare(self) -> Callable[[], Comparison]:
        if not isinstance(self.cases, Mapping) or len(self.cases) < 2:
            raise InputError("Give at least two cases, as in --case method=sobol --case method=mcmc.")
        seed, work, missing = choose_seed(self.seed), {}, {}
        for position, (label, case) in enumerate(self.cases.items()):
            own_seed = int(block_generator(seed, position).integers(2**32))
            with located(f"The case '{label}'"):
                try:
                    work[str(label)] = self._prepare_case(case or {}, own_seed)
                except MissingExtraError as error:
                    missing[str(label)] = error
        if not work:
            raise next(iter(missing.values()))
        return partial(_compare, work, {label: str(error) for label, error in missing.items()}, seed)

    def _prepare_case(self, case: Case, seed: int) -> Callable[[], AccuracyStudy]:
        if not isinstance(case, Mapping):
            raise InputError(
                f"A case maps options to values, as in {{'method': 'sobol'}}. It cannot be {case!r}."
            )
        of_gates = any(name in _CASE_OPTIONS and name not in keywords(ParameterAnalysis) for name in case)
        for name in case:
            require_choice("option", name, list(_case_options(GateAnalysis) if of_gates else _CASE_OPTIONS))
        declaration = GateAnalysis if of_gates else ParameterAnalysis
        options = {**self.options_for(declaration), **case, "seed": seed}
        threshold = self.threshold_parameter(self.model).name
        if "threshold" in case and isinstance(options["vary"], Mapping) and threshold in options["vary"]:
            raise InputError("The threshold is varied, so setting it would change nothing. Leave one out.")
        return declaration(self.model, self.experiments, **options).prepare()


compare = analysis(ComparisonAnalysis, "compare")


def _compare(
    work: Mapping[str, Callable[[], AccuracyStudy]], left_out: dict[str, str], seed: int
) -> Comparison:
    studies = {label: run() for label, run in work.items()}
    first, *others = (study.provenance for study in studies.values())
    common = {
        name: value
        for name, value in first.conventions.items()
        if all(other.conventions.get(name) == value for other in others)
    }
    engines = " and ".join(dict.fromkeys(str(study.provenance.engine) for study in studies.values()))
    provenance = replace(first, engine=engines, seed=seed, conventions=common)
    return Comparison(provenance=provenance, studies=studies, left_out=left_out)


def _effective_samples(study: AccuracyStudy) -> float:
    """How many independent samples would give the mean the same error, and never more than there are."""
    if study.standard_error > 0:
        return min(study.samples, (study.sd / study.standard_error) ** 2)
    return study.samples
