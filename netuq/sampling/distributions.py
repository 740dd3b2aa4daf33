"""Distributions of one parameter, for uncertainty studies and as priors."""

from __future__ import annotations

import math
import re
import sys
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from netuq.errors import InputError, require_choice, require_probability, unknown

_ARGUMENTS = {
    "uniform": "low, high",
    "loguniform": "low, high",
    "normal": "mean, sd",
    "lognormal": "mean of ln, sd of ln",
    "laplace": "location, scale",
    "loglaplace": "location of ln, scale of ln",
    "cauchy": "location, scale",
    "gamma": "shape, scale",
    "rayleigh": "scale",
    "bernoulli": "probability",
    "normal2sd": "low, high",
    "exponential": "mean",
    "chisquare": "degrees of freedom",
}
# These are read as members of another family.
_SPECIAL_CASES = ("normal2sd", "exponential", "chisquare")
FROM_SCIPY = ("cauchy", "gamma", "rayleigh")
_TEXT = re.compile(r"([a-z0-9_-]+)\(([^()]*)\)(?:in\[([^,]*),([^,]*)\])?(\*nominal)?")


@dataclass(frozen=True)
class Distribution:
    """A distribution with arguments `a` and `b`, truncated to [`low`, `high`].

    Write one as text: `uniform(0.8, 1)`, `loguniform(0.1, 10)`, `normal(0.5, 0.05)`, `lognormal(1, 3)`,
    `laplace(0, 1)`, `loglaplace(0, 1)`, `cauchy(0, 1)`, `gamma(2, 0.5)`, `exponential(1)`, `chisquare(3)`,
    `rayleigh(1)` or `bernoulli(0.5)`. `normal2sd(1, 3)` is the normal whose mean and two standard deviations
    span that range. Add `in [0, 1e4]` to truncate it, and then `* nominal` to make it a factor on the
    model's own value.
    """

    family: str
    a: float
    b: float = 0.0
    low: float = -math.inf
    high: float = math.inf
    relative: bool = False
    # Whether `low` and `high` were chosen, so that even an infinite one stands.
    stated: bool = field(default=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        require_choice(
            "distribution", self.family, [name for name in _ARGUMENTS if name not in _SPECIAL_CASES]
        )
        if not (math.isfinite(self.a) and math.isfinite(self.b)):
            raise InputError(f"{self}: the arguments must be finite.")
        if self.family == "bernoulli":
            require_probability("bernoulli's argument", self.a)
        elif self.family in ("gamma", "rayleigh") and self.a <= 0:
            raise InputError(f"{self}: the first argument must be above 0.")
        elif self.shape not in ("uniform", "rayleigh") and self.b <= 0:
            raise InputError(f"{self}: the second argument is a spread, so it must be above 0.")
        elif self.family == "loguniform" and self.a <= 0:
            raise InputError(f"{self}: the low end must be above 0.")
        elif not self.support[0] < self.support[1]:
            raise InputError(f"{self}: the low end must be below the high end.")
        elif self._mass_below[0] == self._mass_below[1]:
            raise InputError(f"{self}: practically none of the distribution lies in that range.")

    @classmethod
    def parse(cls, text: str | Distribution) -> Distribution:
        """Read a distribution from its text. One that is already read passes through."""
        if isinstance(text, Distribution):
            return text
        match = _TEXT.fullmatch("".join(str(text).lower().split()))
        if match is None:
            raise InputError(f"Cannot read the distribution {text!r}. Write it like 'uniform(0.8, 1)'.")
        family = re.sub("[_-]", "", match[1])
        if family not in _ARGUMENTS:
            raise unknown("distribution", match[1], _ARGUMENTS)
        try:
            arguments = [float(argument) for argument in match[2].split(",")]
            bounds = (-math.inf, math.inf) if match[3] is None else (float(match[3]), float(match[4]))
        except ValueError:
            arguments = []
        if len(arguments) != _ARGUMENTS[family].count(",") + 1 or math.isnan(bounds[0] - bounds[1]):
            raise InputError(f"Cannot read {text!r}. Write {family}({_ARGUMENTS[family]}) with numbers.")
        a, b = (*arguments, 0.0)[:2]
        if family == "normal2sd":
            if a >= b:
                raise InputError(f"{text}: the low end must be below the high end.")
            family, a, b = "normal", (a + b) / 2, (b - a) / 4
        if family in ("exponential", "chisquare"):
            family, a, b = ("gamma", 1.0, a) if family == "exponential" else ("gamma", a / 2, 2.0)
        if family == "bernoulli" and match[3] is not None:
            raise InputError(f"{text}: a bernoulli is 0 or 1, and takes no range.")
        distribution = cls(family, a, b, *bounds, relative=match[5] is not None, stated=match[3] is not None)
        distribution._require_finite_values()
        return distribution

    def _require_finite_values(self) -> None:
        # All but a millionth of a normal or a Laplace distribution lies within this of its centre.
        reach = math.inf if self.shape == "uniform" else self.b * (5 if self.shape == "normal" else 14)
        low, high = self.scaled_support
        low, high = max(low, self.a - reach), min(high, self.a + reach)
        if not math.isfinite(high - low) or (self.logarithmic and high > math.log(sys.float_info.max)):
            message = f"{self} gives numbers too large to compute with."
            if self.logarithmic and self.shape != "uniform":
                message += " Its arguments describe the logarithm."
            raise InputError(message)

    def __str__(self) -> str:
        arguments = (
            f"{self.a:.15g}" if "," not in _ARGUMENTS[self.family] else f"{self.a:.15g}, {self.b:.15g}"
        )
        truncated = math.isfinite(self.low) or math.isfinite(self.high)
        bounds = f" in [{self.low:.15g}, {self.high:.15g}]" if truncated else ""
        return f"{self.family}({arguments}){bounds}{' * nominal' if self.relative else ''}"

    @property
    def logarithmic(self) -> bool:
        """Whether `shape` describes the natural logarithm of the value."""
        return self.family.startswith("log")

    @property
    def shape(self) -> str:
        """The family without its logarithm, such as `normal` for `lognormal`."""
        return self.family.removeprefix("log")

    @property
    def support(self) -> tuple[float, float]:
        """The lowest and highest value."""
        if self.family == "bernoulli":
            return 0.0, 1.0
        if self.shape == "uniform":
            return max(self.a, self.low), min(self.b, self.high)
        is_positive = self.logarithmic or self.family in ("gamma", "rayleigh")
        return (max(self.low, 0.0) if is_positive else self.low), self.high

    def truncated(self, low: float, high: float) -> Distribution:
        """The same distribution, kept within [low, high] as well."""
        return replace(self, low=max(self.low, low), high=min(self.high, high), stated=True)

    def around(self, nominal: float) -> Distribution:
        """The absolute distribution that a relative one means for this nominal value."""
        if not self.relative:
            return self
        if not (nominal > 0 and math.isfinite(nominal)) or self.family == "bernoulli":
            raise InputError(f"{self} cannot scale the nominal value {nominal:g}. Give absolute values.")
        shifted = self.logarithmic and self.shape != "uniform"
        a, b = (self.a + math.log(nominal), self.b) if shifted else (self.a * nominal, self.b * nominal)
        if self.family == "gamma":
            a = self.a
        return replace(self, a=a, b=b, low=self.low * nominal, high=self.high * nominal, relative=False)

    def quantile(self, probability: ArrayLike) -> NDArray[np.float64]:
        """The value below which that share of the distribution lies."""
        share = np.asarray(probability, dtype=float)
        if self.family == "bernoulli":
            return (share >= 1 - self.a).astype(float)
        if self.shape == "uniform":
            low, high = self.scaled_support
            scaled = low + (high - low) * share
        else:
            first, last = self._mass_below
            mass = np.clip(first + (last - first) * share, 1e-300, 1 - 1e-16)
            if self.family in FROM_SCIPY:
                scaled = self._law.ppf(mass)
            else:
                scaled = self.a + self._mirror * self.b * _standard_quantile(self.shape, mass)
        return np.asarray(np.clip(np.exp(scaled) if self.logarithmic else scaled, *self.support))

    def log_density(self, value: ArrayLike) -> NDArray[np.float64]:
        """The normalised log density of the value itself, not of its logarithm."""
        x = np.asarray(value, dtype=float)
        with np.errstate(divide="ignore", invalid="ignore"):
            if self.family == "bernoulli":
                return np.asarray(np.log(np.select([x == 1, x == 0], [self.a, 1 - self.a], 0.0)))
            scaled = np.log(x) if self.logarithmic else x
            if self.shape == "uniform":
                low, high = self.scaled_support
                density = np.full(x.shape, -math.log(high - low))
            elif self.family in FROM_SCIPY:
                density = self._law.logpdf(x) - math.log(self._mass_below[1] - self._mass_below[0])
            else:
                z = (scaled - self.a) / self.b
                normal = self.shape == "normal"
                density = -(z * z + math.log(2 * math.pi)) / 2 if normal else -np.abs(z) - math.log(2)
                density = density - math.log(self.b * abs(self._mass_below[1] - self._mass_below[0]))
            inside = (x >= self.support[0]) & (x <= self.support[1]) & np.isfinite(scaled)
            return np.where(inside, density - scaled if self.logarithmic else density, -np.inf)

    @property
    def scaled_support(self) -> tuple[float, float]:
        """The support on the scale of `shape`: its logarithm, for a logarithmic family."""
        low, high = self.support
        if not self.logarithmic:
            return low, high
        return (math.log(low) if low > 0 else -math.inf), math.log(high)

    @property
    def _law(self) -> Any:
        return _scipy_law(self.family, self.a, self.b)

    @property
    def _mirror(self) -> float:
        # A range in the upper tail is mirrored to the lower, where probabilities keep their digits.
        return -1.0 if self.scaled_support[0] > self.a else 1.0

    @property
    def _mass_below(self) -> tuple[float, float]:
        if self.shape == "uniform":
            return 0.0, 1.0
        if self.family in FROM_SCIPY:
            return float(self._law.cdf(self.low)), float(self._law.cdf(self.high))
        low, high = (self._mirror * (end - self.a) / self.b for end in self.scaled_support)
        return _standard_mass_below(self.shape, low), _standard_mass_below(self.shape, high)


@lru_cache(maxsize=256)
def _scipy_law(family: str, a: float, b: float) -> Any:
    from scipy import stats

    if family == "cauchy":
        return stats.cauchy(a, b)
    return stats.gamma(a, scale=b) if family == "gamma" else stats.rayleigh(scale=a)


def _standard_mass_below(shape: str, z: float) -> float:
    if shape == "normal":
        return math.erfc(-z / math.sqrt(2)) / 2
    return math.exp(z) / 2 if z < 0 else 1 - math.exp(-z) / 2


def _standard_quantile(shape: str, mass: NDArray[np.float64]) -> NDArray[np.float64]:
    if shape == "normal":
        from scipy.special import ndtri

        return np.asarray(ndtri(mass))
    return np.where(mass < 0.5, np.log(2 * mass), -np.log(2 * (1 - mass)))
