"""Qualitative outcomes as data to train on."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, asdict, dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from netuq.errors import InputError, located
from netuq.model.base import Model
from netuq.model.experiments import ALPHA, BETA, Experiment, Experiments
from netuq.sampling.metropolis import Floats
from netuq.training.outcomes.detection import WIDTH
from netuq.validation.assay import Assay
from netuq.validation.conventions import Conventions, Scoring


@dataclass(frozen=True)
class Outcomes:
    """Experiments with their likelihood: `Outcomes(experiments, rule="relative", until=40)`.

    `rule`, `threshold`, `until` and `protocol` are those of `validate`. How reports relate to the
    model's calls is learnt, unless `alpha` or `beta` is given: the probability that a change is reported
    where there is none, and that a real one is reported as none. A row's own rates come first. `width` is how
    soft the threshold is: the scale of a logistic curve in ln(change). Giving it fixes the threshold too.
    """

    experiments: Experiments
    _: KW_ONLY
    rule: str | None = None
    threshold: float | None = None
    until: float | None = None
    protocol: str = "fresh"
    alpha: float | None = None
    beta: float | None = None
    width: float | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.experiments, Experiments):
            raise InputError(f"Give experiments from netuq.load_experiments, not {self.experiments!r:.80}.")
        if not (self.width is None or (isinstance(self.width, Real) and 0 < self.width < math.inf)):
            raise InputError(f"width must be a number above 0, such as {WIDTH}, not {self.width!r}.")
        _require_rates(*self.given_rates)
        for row, rates in zip(self.experiments, self.rates.T, strict=True):
            if not np.isnan(rates).all():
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

    @property
    def given_rates(self) -> tuple[float, float]:
        """Alpha and beta, with the published value for one that was not given."""
        return ALPHA if self.alpha is None else self.alpha, BETA if self.beta is None else self.beta

    @cached_property
    def rates(self) -> Floats:
        """A row of alpha and one of beta, with a column per experiment. Learnt ones are NaN."""
        own = np.array([(row.alpha, row.beta) for row in self.experiments], dtype=float)
        rates = np.where(np.isnan(own), self.given_rates, own)
        if self.alpha is None and self.beta is None:
            rates[np.isnan(own).all(axis=1)] = np.nan
        return rates.T

    def assay(self, model: Model, varied: Sequence[str] = ()) -> Assay:
        """The runs that these experiments need."""
        return Assay(model, self.experiments, self._scoring, varied)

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
