"""Polynomial chaos: a polynomial in the parameters that stands in for the simulator."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from importlib.util import find_spec
from itertools import combinations_with_replacement

import numpy as np
from numpy.typing import NDArray

from netuq import limits
from netuq.engines.ensemble import Ensemble
from netuq.engines.job import Batch, Engine, Job
from netuq.errors import InputError, MissingExtraError, SimulationError, require_count
from netuq.runtime.blocks import RunOptions
from netuq.sampling.designs import PAGE, Floats, RandomDesign
from netuq.sampling.distributions import FROM_SCIPY, Distribution
from netuq.validation.cautions import cause_counts, cause_sentences

# Past this many of their own scales, the tails hold less than rounding.
_REACH = {"normal": 12.0, "laplace": 60.0}
_VALUES_AT_ONCE = 2**21
# The share of an output's spread above which the held-out error calls for caution.
POOR_FIT = 0.1


class Basis:
    """The products of orthonormal polynomials, one for each parameter, up to a total degree of `order`.

    A parameter with a logarithmic distribution enters by its logarithm. The first term is the constant.
    """

    def __init__(self, distributions: tuple[Distribution, ...], order: int) -> None:
        _require_feasible(distributions, order)
        self.distributions, self.order = distributions, order
        terms = [
            Counter(axes)
            for degree in range(order + 1)
            for axes in combinations_with_replacement(range(len(distributions)), degree)
        ]
        # Each term's factors, as rows of the table in `__call__`, whose first row is ones.
        self._factors = np.zeros((len(terms), min(order, len(distributions))), dtype=np.intp)
        for row, term in zip(self._factors, terms, strict=True):
            row[: len(term)] = [axis * order + degree for axis, degree in term.items()]
        self._standard = [_standardised(distribution, order) for distribution in distributions]

    def __len__(self) -> int:
        return len(self._factors)

    def involves(self, factors: NDArray[np.intp]) -> NDArray[np.bool_]:
        """Whether each term involves each factor, given the number of each parameter's factor."""
        found = np.zeros((len(self), factors.max() + 1), dtype=bool)
        term, place = np.nonzero(self._factors)
        found[term, factors[(self._factors[term, place] - 1) // self.order]] = True
        return found

    def __call__(self, samples: Floats) -> Floats:
        """A row per term and a column per sample."""
        rows = [np.ones(samples.shape[1])]
        for distribution, (centre, scale, (a, b)), x in zip(
            self.distributions, self._standard, samples, strict=False
        ):
            x = ((np.log(x) if distribution.logarithmic else x) - centre) / scale
            before, now = np.zeros_like(x), rows[0]
            for k in range(self.order):
                before, now = now, ((x - a[k]) * now - math.sqrt(b[k]) * before) / math.sqrt(b[k + 1])
                rows.append(now)
        table = np.array(rows)
        values = table[self._factors[:, 0]]
        for column in self._factors.T[1:]:
            values *= table[column]
        return np.asarray(values)


class Expansion(Engine):
    """A fitted polynomial for each value of a job, as a row of `coefficients` with a column per term."""

    name = "chaos"
    releases_gil = True

    def __init__(self, job: Job, basis: Basis, coefficients: Floats) -> None:
        super().__init__(job)
        self.basis, self.coefficients = basis, coefficients

    @property
    def samples_per_block(self) -> int:
        return min(PAGE, _VALUES_AT_ONCE // len(self.basis))

    def run(self, samples: Floats) -> Batch:
        step, count = self.samples_per_block, samples.shape[1]
        parts = [self.coefficients @ self.basis(samples[:, at : at + step]) for at in range(0, count, step)]
        return Batch(np.concatenate(parts, axis=1), np.zeros((len(self.job.runs), count), dtype=np.int8))


@dataclass(frozen=True, eq=False)
class Fit:
    """An expansion, the `values` that `engine` simulated for it, and the last, `held_out` samples."""

    expansion: Expansion
    engine: str
    values: Floats
    held_out: Floats
    # The `cause_counts` of the runs that did not end well.
    causes: NDArray[np.int64]

    def check(self) -> tuple[Floats, Floats]:
        """The simulated and the predicted values of the held-out samples."""
        return self.values[:, -self.held_out.shape[1] :], self.expansion.run(self.held_out).values

    def replace_engine(self, ensemble: Ensemble) -> None:
        """Replace an ensemble's engine, unless a simulation did not end well: that would be filled in."""
        if not self.causes.any() and np.isnan(self.values).any():
            raise SimulationError(
                "In some of the samples behind the expansion a readout does not exist, as when a curve has "
                "no period. No polynomial can stand for that. Use another method."
            )
        effect = "No polynomial can stand for that. Use another method."
        if lost := cause_sentences(self.causes, self.values.shape[1], effect, "samples behind the expansion"):
            raise SimulationError(lost[0])
        ensemble.engine = self.expansion

    def figures(self) -> dict[str, int]:
        """The size of the expansion and what it cost."""
        basis, held_out = self.expansion.basis, self.held_out.shape[1]
        training = self.values.shape[1] - held_out
        return {
            "order": basis.order,
            "terms": len(basis),
            "training_samples": training,
            "held_out_samples": held_out,
        }


class Chaos:
    """An expansion that is checked and ready to fit, by least squares on three samples for each term."""

    def __init__(
        self, job: Job, design: RandomDesign, engine: str, order: int, training_samples: int | None
    ) -> None:
        self.job, self.basis = job, Basis(design.distributions[: len(job.varied)], order)
        terms = len(self.basis)
        self.training = max(3 * terms, 64) if training_samples is None else training_samples
        require_count(f"For {terms:,} terms, training_samples", self.training, least=terms)
        count = self.training + max(200, self.training // 10)
        limits.require_within(
            "The number of values to fit", count * job.offsets[-1], limits.KEPT_VALUES, "Lower the order."
        )
        self.design = replace(design, samples=count, method="monte-carlo", stream=design.stream + 1)
        self.ensemble = Ensemble(job, self.design, engine)

    def fit(self, options: RunOptions) -> Fit:
        """Simulate and fit. A value that failed in any training sample has NaN for its coefficients."""
        from scipy.linalg import LinAlgError, blas, cho_factor, cho_solve

        values, status = self.ensemble.collected(options, "Fitting the expansion")
        samples, terms = self.design.block(0, len(self.design)), len(self.basis)
        # Without its offset, a constant output has coefficients of exactly 0.
        offset = values[:, :1]
        gram, moments = np.zeros((terms, terms), order="F"), np.zeros((terms, len(values)))
        step = max(PAGE, _VALUES_AT_ONCE // terms)
        for start in range(0, self.training, step):
            part = slice(start, min(start + step, self.training))
            basis = self.basis(samples[:, part])
            gram = blas.dsyrk(1.0, basis.T, 1.0, gram, trans=True, overwrite_c=True)
            moments += basis @ (values[:, part] - offset).T
        try:
            factor = cho_factor(gram, overwrite_a=True, check_finite=False)
        except LinAlgError:
            raise InputError(
                "The samples do not determine the expansion. Lower the order, or raise training_samples."
            ) from None
        coefficients = np.ascontiguousarray(cho_solve(factor, moments, check_finite=False).T)
        coefficients[:, :1] += offset
        expansion = Expansion(self.job, self.basis, coefficients)
        return Fit(
            expansion,
            self.ensemble.engine.name,
            values,
            samples[:, self.training :],
            cause_counts(status),
        )


def expansion_methods(figures: Mapping[str, float]) -> list[str]:
    """What the methods say of an expansion with these `Fit.figures`, if there is one."""
    if not figures:
        return []
    return [
        "A polynomial chaos expansion of order {order} ({terms:,} terms, from chaospy [Feinberg]) took the "
        "place of the simulator. It was fitted by least squares to {training_samples:,} Monte Carlo samples, "
        "and checked on {held_out_samples:,} others.".format_map(figures)
    ]


def relative_error(simulated: Floats, predicted: Floats, axis: int | None = 1) -> Floats:
    """The root mean square error over the standard deviation, of each row or (`axis` None) of all."""
    error, spread = (predicted - simulated) ** 2, (simulated - simulated.mean(axis=1, keepdims=True)) ** 2
    return np.asarray(np.sqrt(error.sum(axis=axis) / np.maximum(spread.sum(axis=axis), 1e-300)))


def _require_feasible(distributions: tuple[Distribution, ...], order: int) -> None:
    require_count("order", order)
    limits.require_within("The order of the expansion", order, limits.CHAOS_ORDER)
    if not distributions or any(distribution.family == "bernoulli" for distribution in distributions):
        raise InputError(
            "Polynomial chaos needs model parameters with continuous distributions. Use another method."
        )
    for distribution in distributions:
        if distribution.family in FROM_SCIPY:
            raise InputError(f"Polynomial chaos has no polynomials for {distribution}. Use another method.")
    limits.require_within(
        f"The number of terms of order {order} in {len(distributions):,} parameters",
        math.comb(len(distributions) + order, order),
        limits.CHAOS_TERMS,
        "Lower the order, vary fewer parameters, or use another method.",
    )
    if find_spec("chaospy") is None:
        raise MissingExtraError("Polynomial chaos needs chaospy. Install it with: pip install 'netuq[pce]'")


def _standardised(distribution: Distribution, order: int) -> tuple[float, float, Floats]:
    """The centre and scale of a distribution's standard form, and the recurrence of its polynomials."""
    low, high = distribution.scaled_support
    if distribution.shape == "uniform":
        return (low + high) / 2, (high - low) / 2, _recurrence("uniform", -1.0, 1.0, order)
    centre, scale, reach = distribution.a, distribution.b, _REACH[distribution.shape]
    low, high = (low - centre) / scale, (high - centre) / scale
    ends = max(low, min(high, 0) - reach), min(high, max(low, 0) + reach)
    return centre, scale, _recurrence(distribution.shape, *(round(end, 9) for end in ends), order)


@cache
def _recurrence(shape: str, low: float, high: float, order: int) -> Floats:
    """The two rows of coefficients of the three-term recurrence (Gautschi 2004), from chaospy."""
    import chaospy

    if shape == "uniform":
        law = chaospy.Uniform(low, high)
    else:
        law = (
            chaospy.TruncNormal(low, high)
            if shape == "normal"
            else chaospy.Trunc(chaospy.Laplace(), low, high)
        )
    return np.asarray(chaospy.construct_recurrence_coefficients(order, law)[0])
