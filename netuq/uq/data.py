"""`uq.data`: how validation accuracy depends on errors in the experiments themselves."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property, partial, reduce
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from numpy.typing import NDArray

from netuq.analysis import Option, analysis
from netuq.errors import InputError
from netuq.model.experiments import Experiments
from netuq.model.variation import sample_count
from netuq.options import LongAnalysis, SeedOption
from netuq.results import Result, Uncertainty
from netuq.runtime.blocks import Arrays, block_generator, choose_seed, run_blocks
from netuq.sampling.designs import Floats
from netuq.uq.data_errors import ErrorOptions, Reports, span
from netuq.uq.options import SamplesOption
from netuq.validation.assay import Assay
from netuq.validation.conventions import CALLS, UNDETERMINED
from netuq.validation.validate import Validation

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_VALUES_PER_BLOCK = 2**19


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class DataStudy(Result):
    """Accuracy under errors in the data. `frequencies` counts the resamplings with 0, 1, 2, ... correct."""

    assay: Assay
    experiments: Experiments
    reports: Reports
    calls: NDArray[np.int8]
    frequencies: NDArray[np.intp]

    @property
    def total(self) -> int:
        """How many experiments there are."""
        return len(self.calls)

    @property
    def samples(self) -> int:
        """How often the outcomes were resampled."""
        return int(self.frequencies.sum())

    @property
    def nominal_correct(self) -> int:
        """How many experiments are predicted as they were reported."""
        return int((self.calls == self.reports.observed).sum())

    @property
    def mean(self) -> float:
        """The exact mean accuracy."""
        return _moments(self._exact["both"])[0]

    @property
    def sd(self) -> float:
        """The exact standard deviation of accuracy."""
        return _moments(self._exact["both"])[1]

    @cached_property
    def distribution(self) -> pd.DataFrame:
        """The exact probability of each count, also under each error alone, and its resampled share."""
        import pandas as pd

        exact, correct = self._exact, np.arange(self.total + 1)
        return pd.DataFrame(
            {
                "correct": correct,
                "accuracy": correct / self.total,
                "probability": exact["both"],
                "share": self.frequencies / self.samples,
                "type_I_only": exact["type I only"],
                "type_II_only": exact["type II only"],
            }
        )

    @cached_property
    def by_error(self) -> pd.DataFrame:
        """The exact mean and standard deviation of accuracy under each type of error, and under both."""
        import pandas as pd

        rows = [_moments(probabilities) for probabilities in self._exact.values()]
        return pd.DataFrame(rows, columns=["mean", "sd"], index=pd.Index(list(self._exact), name="errors"))

    @cached_property
    def by_experiment(self) -> pd.DataFrame:
        """The probability that each report is overturned, and that each prediction is then right."""
        return self.experiments.to_frame().assign(
            predicted=[CALLS[call] for call in self.calls],
            p_overturned=self.reports.overturned,
            p_correct=self._chances(self.reports),
        )

    def uncertainties(self) -> list[Uncertainty]:
        low, high = (np.searchsorted(self._exact["both"].cumsum(), [0.025, 0.975]) / self.total).tolist()
        label = f"Type I errors at {span(self.reports.alpha)}, type II at {span(self.reports.beta)}"
        nominal = self.nominal_correct / self.total
        return [Uncertainty("data", label, self.total, nominal, self.mean, self.sd, low, high)]

    def summary(self) -> str:
        figures, (first, second) = self.headline(), (span(self.reports.alpha), span(self.reports.beta))
        alone = "; ".join(
            f"{name}, {_moments(exact)[0]:.2%}" for name, exact in list(self._exact.items())[:2]
        )
        return (
            f"With type I errors at {first} and type II errors at {second}, accuracy on {self.total} "
            f"experiments has the exact mean {self.mean:.2%} and standard deviation {self.sd:.2%}.\n"
            f"As reported it is {self.nominal_correct / self.total:.2%}; {alone}.\n"
            f"The prevalence of real changes is taken to be {span(self.reports.prevalence)}.\n"
            f"{self.samples:,} resamplings give {figures['resampled_mean']:.2%} ± "
            f"{100 * figures['standard_error']:.2g}% (Monte Carlo error)."
        )

    def finding(self) -> str:
        return (
            f"Allowing for errors in the {self.total} reported outcomes, accuracy is {self.mean:.1%} "
            f"(standard deviation {self.sd:.1%}). Taken as reported, it is "
            f"{self.nominal_correct / self.total:.1%}."
        )

    def methods(self) -> str:
        return (
            f"The outcomes of {self.total} experiments ({', '.join(self.experiments.groups)}) were resampled "
            f"{self.samples:,} times, beside the exact Poisson-binomial distribution of the number correct. "
            f"{self.reports.methods()} {self.assay.methods()}"
        )

    def headline(self) -> dict[str, Any]:
        mean, sd = _moments(self.frequencies / self.samples)
        exact = {name: getattr(self, name) for name in ("mean", "sd", "total", "nominal_correct", "samples")}
        return exact | {
            "resampled_mean": mean,
            "resampled_sd": sd,
            "standard_error": self.sd / math.sqrt(self.samples),
        }

    def problems(self) -> list[str]:
        if count := int((self.calls == UNDETERMINED).sum()):
            return [f"{count} of the experiments are undetermined, and so wrong whatever their outcome."]
        return []

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"distribution": self.distribution, "errors": self.by_error, "experiments": self.by_experiment}

    def plot(self) -> Figure:
        """The resampled accuracy, under the exact distribution for each type of error."""
        from netuq.plots.accuracy import data_figure

        title = f"Errors in the data: alpha {span(self.reports.alpha)}, beta {span(self.reports.beta)}"
        return data_figure(self.distribution, self.nominal_correct / self.total, title)

    def _chances(self, reports: Reports) -> Floats:
        return reports.probabilities[np.arange(self.total), self.calls]

    @cached_property
    def _exact(self) -> dict[str, Floats]:
        # The distribution of a sum of independent trials is the convolution of theirs.
        return {
            name: reduce(np.convolve, (np.array([1 - p, p]) for p in self._chances(reports)))
            for name, reports in self.reports.by_error().items()
        }


@dataclass
class DataAnalysis(ErrorOptions, LongAnalysis[DataStudy]):
    """Score predictions against outcomes that may be wrong (Cao et al. 2020, doi:10.1098/rsta.2019.0336).

    Bayes' rule gives the probability that each report is wrong. The number correct is Poisson-binomial: the
    result has that distribution, and 10,000 resamplings by default. A table's own `alpha` and `beta` columns
    override an overall rate.
    """

    validation: Annotated[Validation, Option("The result of `validate`.")]
    _: KW_ONLY
    group: Annotated[str | Sequence[str] | None, Option("Keep only the experiments of this group.")] = None
    samples: SamplesOption = None
    seed: SeedOption = None

    def prepare(self) -> Callable[[], DataStudy]:
        if not isinstance(self.validation, Validation):
            raise InputError("Give the result of netuq.validate(network, experiments).")
        experiments = self.validation.experiments
        whole = Reports.of(experiments, self)
        if self.group:
            experiments = experiments.group(*([self.group] if isinstance(self.group, str) else self.group))
        kept = np.array([row.group in experiments.groups for row in self.validation.experiments])
        reports, calls = whole.subset(kept), self.validation.calls[kept]
        count, seed = sample_count(self.samples, 10_000), choose_seed(self.seed)

        def work() -> DataStudy:
            size = max(1, _VALUES_PER_BLOCK // len(calls))
            task = partial(_resample, reports, calls, seed, size, count)
            blocks = run_blocks(task, range(0, count, size), self.running, label="Resampling", threads=True)
            return DataStudy(
                provenance=replace(self.validation.provenance, seed=seed),
                assay=self.validation.assay,
                experiments=experiments,
                reports=reports,
                calls=calls,
                frequencies=reduce(np.add, (block["frequencies"] for block in blocks)),
            )

        return work


data = analysis(DataAnalysis, "data")


def _resample(
    reports: Reports, calls: NDArray[np.int8], seed: int, size: int, count: int, start: int
) -> Arrays:
    shares = block_generator(seed, start // size).random((len(calls), min(size, count - start)))
    correct = (reports.resampled(shares) == calls[:, None]).sum(axis=0)
    return {"frequencies": np.bincount(correct, minlength=len(calls) + 1)}


def _moments(probabilities: Floats) -> tuple[float, float]:
    accuracy = np.arange(len(probabilities)) / (len(probabilities) - 1)
    mean = float(probabilities @ accuracy)
    return mean, math.sqrt(probabilities @ (accuracy - mean) ** 2)
