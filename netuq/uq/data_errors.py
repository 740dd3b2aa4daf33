"""How a reported outcome may differ from the truth, by type I and type II error (Cao et al. 2020)."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass, replace
from numbers import Real
from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike, NDArray

from netuq.analysis import Option
from netuq.errors import InputError, require_choice, require_probability
from netuq.model.experiments import ALPHA, BETA, OUTCOMES, Experiments
from netuq.sampling.designs import Floats

# One rate for all experiments, or rates by experiment ID or group.
Rate = float | Mapping[str, float]
_DECREASE, _NO_CHANGE, _INCREASE = range(len(OUTCOMES))


@dataclass(kw_only=True)
class ErrorOptions:
    """How often the experiments err."""

    alpha: Annotated[
        Rate,
        Option("The probability that a change is reported where there is none: overall, or by ID or group."),
    ] = ALPHA
    beta: Annotated[
        Rate, Option("The probability that a real change is missed: overall, or by ID or group.")
    ] = BETA
    prevalence: Annotated[
        float | None,
        Option(
            "The probability of a real change. Default: (1 - alpha) / (2 - alpha - beta), as in Cao et al."
        ),
    ] = None


@dataclass(frozen=True, eq=False)
class Reports:
    """The `observed` outcomes, each with its rates of error and the probability that it is `overturned`.

    As in training, `alpha` is the probability that a change is reported where there is none, and `beta` that
    a real change is reported as none. `prevalence` is the probability of a real change before the report.
    An overturned no change becomes a decrease or an increase, as often as the reported changes are each.
    """

    observed: NDArray[np.int8]
    alpha: Floats
    beta: Floats
    prevalence: Floats
    overturned: Floats

    @classmethod
    def of(cls, experiments: Experiments, options: ErrorOptions) -> "Reports":
        """A rate by ID comes first, then one by group, then the table's own, then the overall one.

        The default prevalence is (1 - alpha) / (2 - alpha - beta), of the rates given here. At that value,
        Bayes' rule overturns a change with probability alpha and no change with beta, as Cao et al. do.
        """
        observed = np.array([OUTCOMES.index(row.observed) for row in experiments], dtype=np.int8)
        unchanged = observed == _NO_CHANGE
        given_alpha, alphas = _rates(experiments, "alpha", options.alpha, ALPHA)
        given_beta, betas = _rates(experiments, "beta", options.beta, BETA)
        if options.prevalence is None:
            real = _share(1 - given_alpha, 1 - given_beta, otherwise=0.5)
        else:
            real = np.full(len(observed), require_rate("prevalence", options.prevalence))
        wrong = np.where(unchanged, real * betas, (1 - real) * alphas)
        right = np.where(unchanged, (1 - real) * (1 - alphas), real * (1 - betas))
        overturned = _share(wrong, right, otherwise=np.where(unchanged, betas, alphas))
        return cls(observed, alphas, betas, real, overturned)

    def methods(self) -> str:
        """The sentences that say how outcomes were resampled."""
        return (
            f"Reported outcomes had type I errors at a rate of {span(self.alpha)} and type II errors at "
            f"{span(self.beta)} [Cao]. Each was overturned with its probability of being wrong, by Bayes' "
            f"rule with a prevalence of real changes of {span(self.prevalence)}. An overturned change "
            "became no change, and an overturned no change a decrease or an increase, in their reported "
            "proportions."
        )

    def subset(self, kept: NDArray[np.bool_]) -> "Reports":
        """Those of some experiments."""
        return Reports(*(column[kept] for column in astuple(self)))

    def by_error(self) -> dict[str, "Reports"]:
        """With only reported changes in doubt, with only the other reports, and with both."""
        unchanged = self.observed == _NO_CHANGE
        return {
            "type I only": replace(self, overturned=np.where(unchanged, 0.0, self.overturned)),
            "type II only": replace(self, overturned=np.where(unchanged, self.overturned, 0.0)),
            "both": self,
        }

    @property
    def probabilities(self) -> Floats:
        """The probability of each call, with a row per experiment. That of `undetermined` is 0."""
        changes = self.observed[self.observed != _NO_CHANGE]
        down = np.mean(changes == _DECREASE) if len(changes) else 0.5
        others = np.where((self.observed == _NO_CHANGE)[:, None], [down, 0, 1 - down, 0], [0, 1, 0, 0])
        table = others * self.overturned[:, None]
        table[np.arange(len(table)), self.observed] = 1 - self.overturned
        return np.asarray(table)

    def resampled(self, shares: Floats) -> NDArray[np.int8]:
        """The outcomes that uniform numbers stand for, with a row per experiment and a column per sample."""
        table = self.probabilities
        above = shares >= table[:, _DECREASE, None], shares >= 1 - table[:, _INCREASE, None]
        return np.asarray(above[0].view(np.int8) + above[1].view(np.int8))


def span(values: ArrayLike, style: str = ".3g") -> str:
    """The lowest to the highest, or the single value where those read the same."""
    ends = np.min(values), np.max(values)
    return " to ".join(dict.fromkeys(format(end, style) for end in ends))


def require_rate(what: str, value: object) -> float:
    """A probability, which must be a number."""
    if not isinstance(value, Real):
        raise InputError(f"{what} is a probability, so it must be a number in [0, 1], not {value!r}.")
    require_probability(what, float(value))
    return float(value)


def _share(part: Floats, rest: Floats, otherwise: Floats | float) -> Floats:
    with np.errstate(invalid="ignore"):
        return np.where(part + rest > 0, part / (part + rest), otherwise)


def _rates(experiments: Experiments, name: str, given: Rate, default: float) -> tuple[Floats, Floats]:
    """Each experiment's rate without the table's own column, and with it."""
    named = {str(key): rate for key, rate in given.items()} if isinstance(given, Mapping) else {}
    overall = default if isinstance(given, Mapping) else require_rate(name, given)
    known = [*experiments.groups, *(row.id for row in experiments)]
    for key, rate in named.items():
        require_choice(f"experiment or group for {name}:", key, known)
        require_rate(f"{name} of {key}", rate)
    rates = []
    for row in experiments:
        own = getattr(row, name)
        fallbacks = overall, overall if own is None else own
        rates.append([named.get(row.id, named.get(row.group, fallback)) for fallback in fallbacks])
    without_column, with_column = np.array(rates, dtype=float).T
    return without_column, with_column
