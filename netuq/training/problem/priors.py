"""Estimated parameters, their sampling scale, and their prior density on it."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from netuq.errors import InputError, located
from netuq.model.base import Model
from netuq.model.parameters import Kind, Parameter
from netuq.model.variation import read_distributions
from netuq.sampling.distributions import Distribution

# The columns of `Prior.table`.
LOW, HIGH, WARP, CENTRE, SQUARE, ABSOLUTE, CONSTANT, FORM, FACTOR = range(9)
# A `FORM` adds `FACTOR * ln(u)`, or `-ln(1 + FACTOR * distance^2)`.
PLAIN, POWER, CAUCHY = range(3)


@dataclass(frozen=True)
class Estimated:
    """A parameter to train. `prior` and `nominal` describe its value; a `log` one is sampled as its ln."""

    name: str
    prior: Distribution
    log: bool
    nominal: float

    def __post_init__(self) -> None:
        if self.log and self.prior.support[0] < 0:
            raise InputError(f"{self.name} is sampled on a log scale, but its prior {self.prior} is not.")

    @classmethod
    def of(cls, parameter: Parameter, prior: Distribution) -> Estimated:
        """A parameter with an absolute prior that lies within its range."""
        with located(f"The prior of {parameter.name}"):
            binary = prior.family == "bernoulli"
            if parameter.range.binary != binary and parameter.kind != Kind.CLAMP:
                raise InputError(
                    "A gate's switch takes a bernoulli(p), a clamp may, and all else a continuous prior."
                )
            if binary and prior.a == 1:
                raise InputError("A certain switch needs no training. Set it in the model.")
        nominal = parameter.value if math.isfinite(parameter.value) else float(prior.quantile(0.5))
        return cls(parameter.name, prior, prior.logarithmic, nominal)

    @property
    def switch(self) -> bool:
        """Whether it is 0 or 1, as a gate's switch is."""
        return self.prior.family == "bernoulli"

    @property
    def label(self) -> str:
        """The name of what is sampled, such as `ln a1`."""
        return f"ln {self.name}" if self.log else self.name


def read_priors(
    model: Model, priors: Mapping[str, str | Distribution], select: Callable[[str], Sequence[Parameter]]
) -> dict[str, Estimated]:
    """The parameters that `priors` select, read as `vary` is, in the order of their first mention."""
    found = read_distributions(model, priors, select, "The prior of")
    mentioned = {parameter.name: parameter for selector in priors for parameter in select(selector)}
    return {name: Estimated.of(parameter, found[name]) for name, parameter in mentioned.items()}


def prior_term(x: Any, row: Any) -> Any:
    """The log prior of one parameter at `x` on its sampling scale, between `row[LOW]` and `row[HIGH]`.

    The prior is stated in u, which is x, exp(x) or ln(x). The density of x is that of u times the Jacobian
    |du/dx|. `x` is a number or an array, and Numba compiles this function as it stands.
    """
    u, log_jacobian = x, 0.0 * x
    if row[WARP] > 0:
        u, log_jacobian = np.exp(x), x
    elif row[WARP] < 0:
        u, log_jacobian = np.log(x), -np.log(x)
    distance = np.abs(u - row[CENTRE])
    term = row[CONSTANT] - (row[SQUARE] * distance + row[ABSOLUTE]) * distance + log_jacobian
    if row[FORM] == POWER:
        return term + row[FACTOR] * np.log(u)
    if row[FORM] == CAUCHY:
        return term - np.log1p(row[FACTOR] * distance * distance)
    return term


class Prior:
    """The joint prior on the sampling scale. In every array, the last axis runs over the parameters."""

    def __init__(self, estimated: Sequence[Estimated]) -> None:
        self.estimated = tuple(estimated)
        self.log = np.array([parameter.log for parameter in estimated], dtype=bool)
        self.switch = np.array([parameter.switch for parameter in estimated], dtype=bool)
        self.table = np.array([_row(parameter) for parameter in estimated]).reshape(-1, FACTOR + 1)
        # Parameters with the same warp and form share a call, in which the row's other entries are arrays.
        kinds = self.table[:, [WARP, FORM]]
        self._alike = []
        for kind in np.unique(kinds, axis=0):
            columns = np.flatnonzero((kinds == kind).all(axis=1))
            row = list(self.table[columns].T)
            row[WARP], row[FORM] = kind.tolist()
            self._alike.append((columns, row))

    @cached_property
    def magnitudes(self) -> NDArray[np.float64]:
        """A size for each parameter, for where it is near 0: the number between a thousandth of its prior's
        width and all of it that is nearest to 1. A wide prior may only say that the size is unknown."""
        quartiles = self.quantile([[0.25], [0.75]])
        width = np.minimum(self.table[:, HIGH] - self.table[:, LOW], 10 * (quartiles[1] - quartiles[0]))
        return np.where(self.switch, 1.0, np.clip(1.0, 1e-3 * width, width))

    def natural(self, points: ArrayLike) -> NDArray[np.float64]:
        """The parameters' values at points of the sampling scale."""
        with np.errstate(over="ignore"):
            return np.asarray(np.exp(points, out=np.array(points, dtype=float), where=self.log))

    def scaled(self, values: ArrayLike) -> NDArray[np.float64]:
        """The points of the sampling scale for these values."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.asarray(np.log(values, out=np.array(values, dtype=float), where=self.log))

    def quantile(self, shares: ArrayLike) -> NDArray[np.float64]:
        """Points of the sampling scale from shares of each prior: 0.5 gives the median."""
        given = np.asarray(shares, dtype=float) + np.zeros(len(self.estimated))
        values = [parameter.prior.quantile(given[..., at]) for at, parameter in enumerate(self.estimated)]
        return self.scaled(np.stack(values, axis=-1))

    def log_densities(self, points: ArrayLike) -> NDArray[np.float64]:
        """Each parameter's normalised log density, which is minus infinity outside its bounds."""
        x = np.asarray(points, dtype=float)
        terms = np.empty_like(x)
        with np.errstate(all="ignore"):
            for columns, row in self._alike:
                terms[..., columns] = prior_term(x[..., columns], row)
        inside = (x >= self.table[:, LOW]) & (x <= self.table[:, HIGH]) & np.isfinite(terms)
        return np.where(inside, terms, -np.inf)

    def log_density(self, points: ArrayLike) -> NDArray[np.float64]:
        """The joint log density."""
        return np.asarray(self.log_densities(points).sum(axis=-1))


def _row(parameter: Estimated) -> list[float]:
    prior = parameter.prior
    if parameter.switch:
        return [0.0, 1.0, 0.0, 0.0, 0.0, math.log((1 - prior.a) / prior.a), math.log1p(-prior.a), PLAIN, 0.0]
    low, high = prior.support
    if parameter.log:
        low, high = (math.log(low) if low > 0 else -math.inf), math.log(high)
    centre = 0.0 if prior.shape == "uniform" else prior.a
    square = 0.5 / prior.b**2 if prior.shape == "normal" else 0.0
    absolute = 1 / prior.b if prior.shape == "laplace" else 0.0
    form, factor = PLAIN, 0.0
    if prior.family == "cauchy":
        form, factor = CAUCHY, prior.b**-2
    elif prior.family == "gamma":
        centre, absolute, form, factor = 0.0, 1 / prior.b, PLAIN if prior.a == 1 else POWER, prior.a - 1
    elif prior.family == "rayleigh":
        centre, square, form, factor = 0.0, 0.5 / prior.a**2, POWER, 1.0
    warp = float(parameter.log) - float(prior.logarithmic)
    row = [low, high, warp, centre, square, absolute, 0.0, form, factor]
    # The distribution knows its own normalisation, so the constant is what makes the two agree at one point.
    inside = min(max(1.0, float(prior.quantile(0.25))), float(prior.quantile(0.75)))
    x = math.log(inside) if parameter.log else inside
    row[CONSTANT] = float(
        prior.log_density(inside) + (x if parameter.log else 0) - prior_term(x, np.array(row))
    )
    return row
