"""`uq.data`: how validation accuracy depends on errors in the experiments themselves."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.typing import NDArray

from netuq.errors import InputError
from netuq.model.experiments import ALPHA, BETA, Experiments
from netuq.model.variation import sample_count
from netuq.results import Result
from netuq.runtime.blocks import Arrays, RunOptions, block_generator, choose_seed, resumable, run_blocks
from netuq.sampling.designs import Floats
from netuq.uq.data_errors import Rate, Reports
from netuq.validation.conventions import CALLS, UNDETERMINED
from netuq.validation.validate import Validation

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_VALUES_PER_BLOCK = 2**19


@resumable
def data(
    validation: Validation,
    *,
    alpha: Rate = ALPHA,
    beta: Rate = BETA,
    prevalence: float | None = None,
    group: str | Sequence[str] | None = None,
    samples: int = 10_000,
    seed: int | None = None,
    **options: Unpack[RunOptions],
) -> DataStudy:
    """Score predictions against outcomes that may be wrong (Cao et al. 2020, doi:10.1098/rsta.2019.0336).

    As in training, `alpha` is the probability that a change is reported where there is none, and `beta` that
    a real change is missed. Bayes' rule then gives the probability that a report is wrong, from the
    `prevalence` of real changes. Its default, (1 - alpha) / (2 - alpha - beta), gives the numbers of Cao et
    al. The number correct is Poisson-binomial: the result has that distribution, and `samples` resamplings.

    Each rate is a number, or a mapping from experiment IDs and groups. A table's own `alpha` and `beta`
    columns override a number. `group` keeps only those experiments.
    """
    if not isinstance(validation, Validation):
        raise InputError("Give the result of netuq.validate(network, experiments).")
    experiments, calls = validation.experiments, validation.calls
    whole = Reports.of(experiments, alpha, beta, prevalence)
    if group:
        experiments = experiments.group(*([group] if isinstance(group, str) else group))
    kept = np.array([row.group in experiments.groups for row in validation.experiments])
    reports, calls = whole.subset(kept), calls[kept]
    count, seed = sample_count(samples, 10_000), choose_seed(seed)
    size = max(1, _VALUES_PER_BLOCK // len(calls))
    task = partial(_resample, reports, calls, seed, size, count)
    blocks = run_blocks(task, range(0, count, size), options, label="Resampling", threads=True)
    return DataStudy(
        provenance=replace(validation.provenance, seed=seed),
        experiments=experiments,
        reports=reports,
        calls=calls,
        frequencies=reduce(np.add, (block["frequencies"] for block in blocks)),
    )


def _resample(
    reports: Reports, calls: NDArray[np.int8], seed: int, size: int, count: int, start: int
) -> Arrays:
    shares = block_generator(seed, start // size).random((len(calls), min(size, count - start)))
    correct = (reports.resampled(shares) == calls[:, None]).sum(axis=0)
    return {"frequencies": np.bincount(correct, minlength=len(calls) + 1)}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class DataStudy(Result):
    """Accuracy under errors in the data. `frequencies` counts the resamplings with 0, 1, 2, ... correct."""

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

    def summary(self) -> str:
        figures, (first, second) = self.headline(), (_span(self.reports.alpha), _span(self.reports.beta))
        alone = "; ".join(f"{name}, {_moments(one)[0]:.2%}" for name, one in list(self._exact.items())[:2])
        return (
            f"With type I errors at {first} and type II errors at {second}, accuracy on {self.total} "
            f"experiments has the exact mean {self.mean:.2%} and standard deviation {self.sd:.2%}.\n"
            f"As reported it is {self.nominal_correct / self.total:.2%}; {alone}.\n"
            f"The prevalence of real changes is taken to be {_span(self.reports.prevalence)}.\n"
            f"{self.samples:,} resamplings give {figures['resampled_mean']:.2%} ± "
            f"{100 * figures['standard_error']:.2g}% (Monte Carlo error)."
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
        count = int((self.calls == UNDETERMINED).sum())
        return (
            [f"{count} of the experiments are undetermined, and so wrong whatever their outcome."]
            if count
            else []
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"distribution": self.distribution, "errors": self.by_error, "experiments": self.by_experiment}

    def plot(self) -> Figure:
        """The resampled accuracy, under the exact distribution for each type of error."""
        from netuq.plots.accuracy import data_figure

        title = f"Errors in the data: alpha {_span(self.reports.alpha)}, beta {_span(self.reports.beta)}"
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


def _moments(probabilities: Floats) -> tuple[float, float]:
    accuracy = np.arange(len(probabilities)) / (len(probabilities) - 1)
    mean = float(probabilities @ accuracy)
    return mean, math.sqrt(probabilities @ (accuracy - mean) ** 2)


def _span(rates: Floats) -> str:
    return f"{rates[0]:.3g}" if rates.min() == rates.max() else f"{rates.min():.3g} to {rates.max():.3g}"
