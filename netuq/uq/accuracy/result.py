"""The distribution of validation accuracy over the samples of a design."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from netuq import limits
from netuq.errors import InputError
from netuq.model.base import Model
from netuq.model.parameters import Kind, kind_of
from netuq.results import Result, Uncertainty
from netuq.sampling.designs import Design, Floats, GivenDesign, batch_error
from netuq.sampling.draws import Draws
from netuq.uq.accuracy.scoring import Scores
from netuq.uq.chaos import POOR_FIT, expansion_methods
from netuq.validation.assay import Assay
from netuq.validation.conventions import CALLS
from netuq.validation.switching import set_in_place

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class AccuracyStudy(Result):
    """Validation repeated over samples.

    `procedure` says what was sampled. Under polynomial chaos,
    `expansion` holds its size and its errors on held-out samples.
    """

    title: str
    procedure: list[str]
    assay: Assay
    design: Design
    scores: Scores
    nominal_correct: int
    expansion: Mapping[str, float]
    cautions: tuple[str, ...]

    @property
    def correct(self) -> NDArray[np.signedinteger[Any]]:
        """How many experiments each sample predicts correctly."""
        return self.scores.correct

    @property
    def undetermined(self) -> NDArray[np.signedinteger[Any]]:
        """How many experiments of each sample have a run that is not OK."""
        return self.scores.undetermined

    @property
    def samples(self) -> int:
        """How many samples were scored."""
        return len(self.correct)

    @property
    def total(self) -> int:
        """How many experiments each sample was scored on."""
        return len(self.assay.experiments)

    @property
    def failed(self) -> int:
        """How many samples have a run that is not OK. They stay in every statistic."""
        return int(np.count_nonzero(self.undetermined))

    @property
    def accuracy(self) -> Floats:
        """The accuracy of each sample."""
        return self.correct / self.total

    @cached_property
    def frequencies(self) -> NDArray[np.intp]:
        """How many samples predict 0, 1, 2, ... experiments correctly."""
        # In parts, because bincount widens what it is given.
        parts = np.array_split(self.correct, -(-self.samples // 2**16))
        return np.asarray(sum(np.bincount(part, minlength=self.total + 1) for part in parts))

    @property
    def mean(self) -> float:
        """The mean accuracy."""
        return float(self.frequencies @ np.arange(self.total + 1) / self.samples / self.total)

    @property
    def sd(self) -> float:
        """The standard deviation of accuracy."""
        squares = self.frequencies @ (np.arange(self.total + 1) / self.total - self.mean) ** 2
        return math.sqrt(squares / (self.samples - 1)) if self.samples > 1 else math.nan

    @property
    def standard_error(self) -> float:
        """The Monte Carlo error of the mean. A given table has none, so there it is NaN."""
        if self.design.independent:
            return self.sd / math.sqrt(self.samples)
        return float(self._error_of(self.scores.right.mean(axis=0)))

    def quantile(self, share: float) -> float:
        """The lowest accuracy that at least this share of the samples does not exceed."""
        return int(np.searchsorted(self.frequencies.cumsum(), max(share * self.samples, 1))) / self.total

    def uncertainties(self) -> list[Uncertainty]:
        is_switch = {kind_of(name) == Kind.SWITCH for name in self.design.names}
        if len(is_switch) != 1 or self.samples < 2:
            return []
        spread = self.mean, self.sd, self.quantile(0.025), self.quantile(0.975)
        source: Literal["logic", "parameters"] = "logic" if is_switch.pop() else "parameters"
        return [Uncertainty(source, self.title, self.total, self.nominal_correct / self.total, *spread)]

    def draws(self, start: int = 0, stop: int | None = None) -> Draws:
        """The parameters of the samples from `start` to `stop`, made again from the seed."""
        stop = self.samples if stop is None else stop
        if not 0 <= start < stop <= self.samples:
            raise InputError(f"The samples count from 0 to {self.samples - 1}.")
        size = (stop - start) * len(self.design.names)
        limits.require_within("The number of values", size, limits.KEPT_VALUES, "Ask for fewer samples.")
        return Draws(self.design.names, self.design.block(start, stop).T)

    def model(self, sample: int) -> Model:
        """The model of one sample, such as `study.correct.argmax()`."""
        values = self.draws(int(sample), int(sample) + 1).values[0].tolist()
        assay = self.assay
        return set_in_place(assay.model, dict(zip(assay.job.varied, values, strict=False)), assay.experiments)

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row per sample, in order, after the labels of a given design."""
        import pandas as pd

        own = {
            "correct": self.correct.astype(np.int32),
            "accuracy": self.accuracy,
            "undetermined": self.undetermined.astype(np.int32),
        }
        labels = self.design.draws.labels if isinstance(self.design, GivenDesign) else {}
        numbers = {} if "sample" in labels else {"sample": np.arange(self.samples)}
        labels = {f"{name} (design)" if name in own else name: column for name, column in labels.items()}
        return pd.DataFrame(numbers | labels | own)

    @cached_property
    def distribution(self) -> pd.DataFrame:
        """How many samples predict each number of experiments correctly."""
        import pandas as pd

        correct, counts = np.arange(self.total + 1), self.frequencies
        return pd.DataFrame(
            {
                "correct": correct,
                "accuracy": correct / self.total,
                "samples": counts,
                "share": counts / self.samples,
            }
        )

    @cached_property
    def by_experiment(self) -> pd.DataFrame:
        """For each experiment, the probability of a correct prediction, and that of each prediction."""
        right, shares = self.scores.right, self.scores.calls / self.samples
        columns = {f"p_{call.replace(' ', '_')}": shares[:, at] for at, call in enumerate(CALLS)}
        return self.assay.experiments.to_frame().assign(
            p_correct=right.sum(axis=1) / self.samples, standard_error=self._error_of(right), **columns
        )

    @cached_property
    def by_group(self) -> pd.DataFrame:
        """The mean accuracy of each group."""
        groups = self.by_experiment.groupby("group", sort=False)
        table = groups["p_correct"].agg(total="size", mean="mean")
        sums = [self.scores.right[groups.indices[group]].mean(axis=0) for group in table.index]
        return table.assign(standard_error=self._error_of(np.array(sums)))

    def summary(self) -> str:
        nominal = f"The model as given scores {self.nominal_correct / self.total:.1%}."
        if self.samples == 1:
            count = f"{self.correct[0]} of {self.total} experiments are predicted correctly"
            return f"{self.title}: {count} ({self.mean:.1%}).\n{nominal}"
        error = (
            f" ± {100 * self.standard_error:.2g}% (Monte Carlo error)" if self.standard_error > 1e-12 else ""
        )
        lines = [
            f"{self.title}: {self.samples:,} samples, each scored on {self.total} experiments.",
            f"Mean accuracy is {self.mean:.2%}{error}, with a standard deviation of {self.sd:.1%}.",
            f"95% of samples lie between {self.quantile(0.025):.1%} and {self.quantile(0.975):.1%}. "
            + nominal,
        ]
        if self.expansion:
            lines.append(
                "The expansion has order {order} and {terms:,} terms, fitted to {training_samples:,} "
                "samples. On {held_out_samples:,} others it changes {calls_changed:.2%} of the "
                "predictions, and the mean accuracy by {accuracy_bias:+.2%}.".format_map(self.expansion)
            )
        return "\n".join(lines)

    def methods(self) -> str:
        sentences = [*self.procedure, *expansion_methods(self.expansion), self.assay.methods()]
        if self.assay.varies_threshold:
            sentences.append("Each sample had its own threshold in place of that value.")
        return " ".join(sentences)

    def headline(self) -> dict[str, Any]:
        figures = ("samples", "failed", "mean", "sd", "standard_error", "total", "nominal_correct")
        expansion = {"expansion": dict(self.expansion)} if self.expansion else {}
        return {name: getattr(self, name) for name in figures} | expansion

    def problems(self) -> list[str]:
        problems, checks = [*self.scores.problems(self.assay), *self.cautions], self.expansion
        if checks and (
            checks["calls_changed"] > 0.02
            or (checks["relative_error"] > POOR_FIT and checks["calls_changed"])
        ):
            problems.append(
                "The expansion fits poorly: its held-out error is {relative_error:.0%} of the spread of "
                "the changes, and {calls_changed:.1%} of its predictions differ. "
                "Raise the order, or use another method.".format_map(checks)
            )
        return problems

    def tables(self) -> dict[str, pd.DataFrame]:
        return {
            "samples": self.table,
            "distribution": self.distribution,
            "experiments": self.by_experiment,
            "groups": self.by_group,
        }

    def plot(self) -> Figure:
        """The histogram of accuracy."""
        from netuq.plots.accuracy import accuracy_histogram

        return accuracy_histogram(self.distribution, self.nominal_correct / self.total, self.title)

    def _error_of(self, sums: Floats) -> Floats:
        edges = np.minimum(np.arange(sums.shape[-1] + 1) * self.design.batch_size, self.samples)
        return batch_error(sums, np.diff(edges).astype(float))
