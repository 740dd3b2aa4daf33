"""Qualitative outcomes as data to train on."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, asdict, dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from netuq.engines.job import Batch
from netuq.errors import InputError, located
from netuq.model.base import Model
from netuq.model.experiments import ALPHA, BETA, Experiment, Experiments
from netuq.sampling.metropolis import Floats
from netuq.training.outcomes.detection import WIDTH, outcome_probabilities
from netuq.validation.assay import Assay
from netuq.validation.conventions import Conventions, Scoring


@dataclass(frozen=True)
class Outcomes:
    """Experiments with their likelihood: `Outcomes(experiments, rule="relative", until=40)`.

    `rule`, `threshold`, `until` and `protocol` are those of `validate`. `alpha` is the probability that a
    change is reported where there is none, and `beta` that a real one is reported as none; a row's own rates
    come first. `width` is how soft the threshold is: the scale of a logistic curve in ln(change).
    """

    experiments: Experiments
    _: KW_ONLY
    rule: str | None = None
    threshold: float | None = None
    until: float | None = None
    protocol: str = "fresh"
    alpha: float = ALPHA
    beta: float = BETA
    width: float = WIDTH

    def __post_init__(self) -> None:
        if not isinstance(self.experiments, Experiments):
            raise InputError(f"Give experiments from netuq.load_experiments, not {self.experiments!r:.80}.")
        if not (isinstance(self.width, Real) and 0 < self.width < math.inf):
            raise InputError(f"width must be a number above 0, such as {WIDTH}, not {self.width!r}.")
        _require_rates(self.alpha, self.beta)
        for row, rates in zip(self.experiments, self.rates.T, strict=True):
            with located(row.place):
                _require_rates(*rates.tolist())

    @classmethod
    def of(cls, given: Outcomes | Experiments) -> Outcomes:
        """Experiments under the default likelihood. Outcomes pass through."""
        return given if isinstance(given, Outcomes) else cls(given)

    @cached_property
    def conventions(self) -> Conventions:
        """The rule and its threshold, the time of the reading, and the protocol."""
        return Conventions.of(self._scoring)

    @cached_property
    def rates(self) -> Floats:
        """A row of alpha and one of beta, with a column per experiment."""
        own = np.array([(row.alpha, row.beta) for row in self.experiments], dtype=float)
        return np.where(np.isnan(own), [self.alpha, self.beta], own).T

    def probabilities(self, control: ArrayLike, treatment: ArrayLike) -> Floats:
        """`outcome_probabilities` for a new experiment with these levels, under this likelihood."""
        return outcome_probabilities(
            control, treatment, self.conventions, alpha=self.alpha, beta=self.beta, width=self.width
        )

    def assay(self, model: Model, varied: Sequence[str] = ()) -> Assay:
        """The runs that these experiments need."""
        return Assay(model, self.experiments, self._scoring, varied)

    def reported(self, assay: Assay, batch: Batch) -> Floats:
        """The probability of each report, with a column per sample. NaN where a run is not OK."""
        alpha, beta = self.rates[:, :, None]
        found = outcome_probabilities(
            *assay.levels(batch), self.conventions, alpha=alpha, beta=beta, width=self.width, unit=assay.unit
        )
        return found[assay.observed, np.arange(len(alpha))]

    def with_rows(self, rows: Iterable[Experiment]) -> Outcomes:
        """Other experiments under the same likelihood."""
        return replace(self, experiments=replace(self.experiments, rows=tuple(rows)))

    def settings(self) -> dict[str, Any]:
        """All but the experiments, as plain values."""
        return asdict(self.conventions) | {"alpha": self.alpha, "beta": self.beta, "width": self.width}

    def to_record(self) -> dict[str, Any]:
        """Everything as plain values, for `from_record`."""
        table = self.experiments
        rows = [
            (
                row.id,
                row.group,
                str(row.control),
                str(row.treatment),
                row.readout,
                row.observed,
                row.alpha,
                row.beta,
            )
            for row in table
        ]
        return {"rows": rows, "name": table.name, "control": table.control, "settings": self.settings()}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Outcomes:
        """The outcomes that `to_record` describes."""
        rows = tuple(Experiment(*row) for row in record["rows"])
        return cls(Experiments(rows, record["name"], control=record["control"]), **record["settings"])

    @property
    def _scoring(self) -> Scoring:
        return Scoring(rule=self.rule, threshold=self.threshold, until=self.until, protocol=self.protocol)


def contradictions(assay: Assay) -> list[list[Experiment]]:
    """The sets of rows that have the same control, treatment and readout, but not the same outcome."""
    alike: dict[object, list[Experiment]] = {}
    for row, (control, treatment, readout) in zip(assay.experiments, assay.resolved, strict=True):
        alike.setdefault((frozenset(control), frozenset(treatment), readout), []).append(row)
    return [rows for rows in alike.values() if len({row.observed for row in rows}) > 1]


def _require_rates(alpha: Any, beta: Any) -> None:
    numbers = isinstance(alpha, Real) and isinstance(beta, Real)
    if not (numbers and alpha > 0 and beta > 0 and alpha + beta < 1):
        raise InputError(
            f"The error rates must be above 0 with a sum below 1, not alpha {alpha!r} and beta {beta!r}. "
            "At 0 a single wrong report would rule a network out, and from a sum of 1 reports say nothing."
        )
