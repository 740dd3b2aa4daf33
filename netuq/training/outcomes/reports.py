"""How the reports of experiments relate to a model's calls, and the parameters by which that is learnt."""

from __future__ import annotations

import math
from collections import Counter
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from netuq.engines.logic.instructions import Floats
from netuq.jit.compiling import inlined, kernel
from netuq.model.base import Model
from netuq.model.experiments import ALPHA, BETA, OUTCOMES
from netuq.model.perturbations import Perturbation
from netuq.sampling.distributions import Distribution
from netuq.training.outcomes.detection import WIDTH, Detector, real_changes
from netuq.training.outcomes.outcomes import Outcomes
from netuq.training.problem.priors import Estimated, Prior
from netuq.validation.assay import resolved_rows
from netuq.validation.conventions import unit_of

if TYPE_CHECKING:
    import pandas as pd

STIMULATION, INHIBITION = "stimulation", "inhibition"
# Each is the logit of a probability. See `fill_tables`.
_RATES = ("trust_change", "trust_no_change", "base_change", "base_along")
_RATE_PRIOR = Distribution.parse("normal(0, 2) in [-10, 10]")
_SHIFT_PRIOR = Distribution.parse("normal(0, 1.5) in [-10, 10]")
_CURVE = (
    Estimated("reports:threshold_factor", Distribution.parse("lognormal(0, 2) in [0.01, 100]"), True, 1.0),
    Estimated("reports:width", Distribution.parse("lognormal(-0.7, 0.7) in [0.1, 2]"), True, WIDTH),
)
# Each kind costs four parameters, so small groups, and those beyond the largest few, are pooled.
_FEWEST_ROWS, _MOST_GROUPS = 10, 6


class Kind(NamedTuple):
    """Experiments that share their rates. The `group` is empty for those that are pooled."""

    group: str
    direction: str

    def __str__(self) -> str:
        return self.direction if self.group in ("", self.direction) else f"{self.group} ({self.direction})"


class Classes(NamedTuple):
    """The sets of rows that share a table, as compiled code takes them.

    `given` has each one's alpha and beta, or NaN. Otherwise its rates are the first four values, plus the
    four from `shift` on if that is above 0. `along` is the outcome in the direction of its perturbation.
    """

    given: Floats
    shift: NDArray[np.intp]
    along: NDArray[np.intp]


class Reports:
    """The likelihood of some outcomes, as a function of a model's levels and of its own `estimated` values.

    Those are the rates of the commonest kind of experiment, how each other kind differs from it, and the
    curve at the threshold. Their nominal values give the published rates. There are none if rates were given.
    """

    def __init__(self, outcomes: Outcomes, model: Model, learnt_from: Reports | None = None) -> None:
        self.outcomes, self.model, self.unit = outcomes, model, unit_of(model)
        self.observed = np.array([OUTCOMES.index(row.observed) for row in outcomes.experiments])
        own, learnt = _kinds_of_rows(outcomes, model), np.isnan(outcomes.rates[0])
        found = _pooled([kind for kind, free in zip(own, learnt, strict=True) if free])
        self.kinds: tuple[Kind, ...] = learnt_from.kinds if learnt_from else found
        self.learns_curve = bool(self.kinds) and outcomes.width is None
        self.estimated = (*_rate_parameters(self.kinds), *(_CURVE if self.learns_curve else ()))
        self.nominal = np.array([each.nominal for each in self.estimated])
        keys = [
            (kind if kind in self.kinds else kind._replace(group="")) if free else tuple(rates)
            for kind, free, rates in zip(own, learnt, outcomes.rates.T.tolist(), strict=True)
        ]
        distinct = {key: at for at, key in enumerate(dict.fromkeys(keys))}
        self.class_of_row = np.array([distinct[key] for key in keys])
        self.classes = self._classes(list(distinct))

    def of(self, outcomes: Outcomes) -> Reports:
        """The same likelihood, with the same parameters, for other experiments."""
        return Reports(outcomes, self.model, self)

    @property
    def detector(self) -> Detector:
        """The rule, for compiled code."""
        return Detector.of(self.outcomes.conventions, self.unit)

    def curve(self, values: Floats) -> tuple[Floats | float, Floats | float]:
        """The factor on the rule's threshold, and the width."""
        return (values[-2], values[-1]) if self.learns_curve else (1.0, self.outcomes.width or WIDTH)

    def probabilities(
        self, control: ArrayLike, treatment: ArrayLike, values: Floats, rows: ArrayLike | None = None
    ) -> Floats:
        """The probability of a reported decrease, no change and increase, along a new first axis.

        The levels have a row per experiment and a column per sample, unless `rows` says of which experiment
        each one is. `values` has an entry per parameter, or a row of samples for each. NaN gives NaN.
        """
        real, tables = self._real(control, treatment, values), _tables(self.classes, values)
        classes = self.class_of_row[self._rows(rows)]
        return np.stack([_mixed(tables, real, classes, outcome) for outcome in range(len(OUTCOMES))])

    def of_new_experiment(
        self, direction: str, values: Floats, control: ArrayLike, treatment: ArrayLike
    ) -> Floats:
        """`probabilities` for an experiment like the commonest `STIMULATION` or `INHIBITION` so far."""
        kind = next((kind for kind in self.kinds if kind.direction == direction), Kind("", direction))
        real, tables = self._real(control, treatment, values), _tables(self._classes([kind]), values)
        return np.stack([_mixed(tables, real, 0, outcome) for outcome in range(len(OUTCOMES))])

    def log_probabilities(
        self, control: ArrayLike, treatment: ArrayLike, values: Floats, rows: ArrayLike | None = None
    ) -> Floats:
        """The logarithm of `probabilities`, for the outcome that was observed."""
        real, rows = self._real(control, treatment, values), self._rows(rows)
        return np.log(
            _mixed(_tables(self.classes, values), real, self.class_of_row[rows], self.observed[rows])
        )

    def fitted(self, control: Floats, treatment: Floats) -> Floats:
        """The most probable values, for a model that has these levels, one for each experiment."""
        from scipy.optimize import minimize

        if not self.estimated:
            return self.nominal
        prior, size, step = Prior(self.estimated), len(self.estimated), 1e-6
        stencil = np.vstack([np.zeros(size), step * np.eye(size)])

        def loss(point: Floats) -> tuple[float, Floats]:
            points = point + stencil
            logs = self.log_probabilities(control[:, None], treatment[:, None], prior.natural(points).T)
            total = -np.nansum(logs, axis=0) - prior.log_density(points)
            return total[0], (total[1:] - total[0]) / step

        low, high = prior.quantile(1e-12) + 2 * step, prior.quantile(1 - 1e-12) - 2 * step
        starts = np.tile(prior.quantile(0.5), (3 if self.learns_curve else 1, 1))
        if self.learns_curve:
            # The likelihood can have several modes along the threshold.
            starts[:, -2] = 0, -2.5, 2.5
        bounds = np.column_stack([low, high])
        found = [minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds) for start in starts]
        return prior.natural(min(found, key=lambda each: each.fun).x)

    def table(self, values: Floats) -> pd.DataFrame:
        """For each kind of experiment and clear call, the mean probability of each report."""
        import pandas as pd

        means = _tables(self._classes(list(self.kinds)), values).mean(axis=-1)
        index = pd.MultiIndex.from_product([list(map(str, self.kinds)), OUTCOMES], names=["kind", "call"])
        return pd.DataFrame(means.reshape(-1, len(OUTCOMES)), index, list(OUTCOMES))

    def _classes(self, keys: list[Kind | tuple[float, ...]]) -> Classes:
        unlearnt = (math.nan, math.nan) if self.kinds else self.outcomes.given_rates
        given = [unlearnt if isinstance(key, Kind) else key for key in keys]
        shift = [len(_RATES) * self.kinds.index(key) if key in self.kinds else 0 for key in keys]
        along = [OUTCOMES.index("decrease" if key[1] == INHIBITION else "increase") for key in keys]
        return Classes(np.reshape(given, (-1, 2)), np.array(shift, np.intp), np.array(along, np.intp))

    def _real(self, control: ArrayLike, treatment: ArrayLike, values: Floats) -> Floats:
        return real_changes(self.detector, control, treatment, *self.curve(values))

    def _rows(self, rows: ArrayLike | None) -> NDArray[np.intp]:
        return np.arange(len(self.observed))[:, None] if rows is None else np.asarray(rows)


@kernel
def fill_tables(classes: Classes, values: Floats, tables: Floats) -> None:
    """Write P(report | call) with the axes class, call, report and sample. `values` has a row per sample.

    A report repeats a call with the probability that such a call is trusted. Otherwise it is drawn from the
    base rates: a change with some probability, and then along the perturbation with another.
    """
    for at in range(len(classes.shift)):
        alpha, beta, shift = classes.given[at, 0], classes.given[at, 1], classes.shift[at]
        for sample in range(len(values)):
            if math.isnan(alpha):
                in_change, in_no_change = _rate(values, sample, 0, shift), _rate(values, sample, 1, shift)
                change, along = _rate(values, sample, 2, shift), _rate(values, sample, 3, shift)
            else:
                in_change = in_no_change = 1 - alpha - beta
                change, along = alpha / (alpha + beta), 0.5
            for call in range(3):
                trust = in_no_change if call == 1 else in_change
                tables[at, call, classes.along[at], sample] = (1 - trust) * change * along
                tables[at, call, 2 - classes.along[at], sample] = (1 - trust) * change * (1 - along)
                tables[at, call, 1, sample] = (1 - trust) * (1 - change)
                tables[at, call, call, sample] += trust


@inlined
def _rate(values: Floats, sample: int, which: int, shift: int) -> float:
    logit = values[sample, which] + (values[sample, shift + which] if shift else 0.0)
    return 1 / (1 + math.exp(-logit))


def _mixed(tables: Floats, real: Floats, classes: ArrayLike, outcome: ArrayLike) -> Floats:
    samples = np.arange(tables.shape[-1]) if tables.shape[-1] > 1 else 0
    down, none, up = (tables[np.asarray(classes), call, np.asarray(outcome), samples] for call in range(3))
    return np.asarray(none + np.abs(real) * np.where(real < 0, down - none, up - none))


def _tables(classes: Classes, values: Floats) -> Floats:
    by_sample = np.array(np.atleast_2d(np.transpose(values)), dtype=float, order="C")
    tables = np.empty((len(classes.shift), 3, 3, len(by_sample)))
    fill_tables(classes, by_sample, tables)
    return tables


def _kinds_of_rows(outcomes: Outcomes, model: Model) -> list[Kind]:
    """A row is an inhibition if its treatment knocks down something that its control does not."""
    resolved = resolved_rows(model, outcomes.experiments)
    lowered = {
        each: Perturbation(each).knockdowns(model) for each in {c for row in resolved for c in row[:2]}
    }
    return [
        Kind(row.group, INHIBITION if lowered[treatment] - lowered[control] else STIMULATION)
        for row, (control, treatment, _) in zip(outcomes.experiments, resolved, strict=True)
    ]


def _pooled(kinds: list[Kind]) -> tuple[Kind, ...]:
    """The kinds that get rates of their own, the commonest first."""
    large = {kind for kind, count in Counter(kinds).most_common(_MOST_GROUPS) if count >= _FEWEST_ROWS}
    counts = Counter(kind if kind in large else kind._replace(group="") for kind in kinds)
    return tuple(kind for kind, _ in counts.most_common())


def _rate_parameters(kinds: tuple[Kind, ...]) -> list[Estimated]:
    trust = math.log((1 - ALPHA - BETA) / (ALPHA + BETA))
    published = zip(_RATES, (trust, trust, math.log(ALPHA / BETA), 0.0), strict=True)
    shared = [Estimated(f"reports:{name}", _RATE_PRIOR, False, value) for name, value in published]
    shifts = [
        Estimated(f"reports:{name}_shift{number}", _SHIFT_PRIOR, False, 0.0)
        for number in range(2, len(kinds) + 1)
        for name in _RATES
    ]
    return [*shared, *shifts] if kinds else []
