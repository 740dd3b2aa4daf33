"""What a screen keeps of each entry's samples: a mean, an interval, and the probability of its sign."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


class Estimate(NamedTuple):
    """Arrays of one shape. An entry without a determined sample is NaN in all of them."""

    mean: Floats
    low: Floats
    high: Floats
    sign_probability: Floats

    @classmethod
    def of(cls, values: Floats, interval: float, noise: Floats | float) -> Self:
        """Summarise the last axis, along which NaN marks an undetermined sample.

        The mean and the central interval are those of the determined samples. The probability is the share of
        all samples that lie beyond `noise` on the side of the mean.
        """
        mean = values.mean(axis=-1)
        low, high, probability = mean.copy(), mean.copy(), mean * 0
        # Most entries of a screen are 0 throughout, and need no sorting.
        moving = values.any(axis=-1)
        rows = values[moving]
        floor = noise if isinstance(noise, float) else np.broadcast_to(noise, values.shape)[moving]
        rising, falling = (np.count_nonzero(beyond, axis=1) for beyond in (rows > floor, rows < -floor))
        rows.sort(axis=-1)
        counts, means = np.full(len(rows), rows.shape[1]), mean[moving]
        if (gaps := np.isnan(means)).any():
            counts[gaps] -= np.isnan(rows[gaps]).sum(axis=1)
            means[gaps] = np.nansum(rows[gaps], axis=1) / np.where(counts[gaps], counts[gaps], np.nan)
        mean[moving] = means
        low[moving], high[moving] = (_quantile(rows, counts, (1 + side * interval) / 2) for side in (-1, 1))
        probability[moving] = np.where(means > 0, rising, falling) * np.abs(np.sign(means)) / rows.shape[1]
        return cls(mean, low, high, probability)

    @classmethod
    def joined(cls, parts: Iterable[Floats]) -> Self:
        """Stacked estimates, one after another along their first axis."""
        return cls(*np.concatenate(list(parts), axis=1))

    def at(self, rows: slice | NDArray[np.int_]) -> Self:
        """Some entries along the first axis."""
        return type(self)(*(values[rows] for values in self))

    def block(self, at: int, count: int) -> Self:
        """One of so many equal blocks of the last axis."""
        size = self.mean.shape[-1] // count
        return type(self)(*(values[..., at * size : (at + 1) * size] for values in self))

    def columns(self, name: str, *, sampled: bool, signed: bool = True) -> dict[str, Floats]:
        """The flattened means under that name and, if `sampled`, the rest under names that start with it."""
        fields = self._fields[1 : 3 + signed] if sampled else ()
        return {name: self.mean.ravel()} | {
            f"{name}_{field}": getattr(self, field).ravel() for field in fields
        }


def _quantile(rows: Floats, counts: NDArray[np.int_], share: float) -> Floats:
    """The linear quantile of each sorted row's first `counts` values. `np.nanquantile` loops in Python."""
    position, each = share * np.maximum(counts - 1, 0), np.arange(len(rows))
    below, above = rows[each, np.floor(position).astype(int)], rows[each, np.ceil(position).astype(int)]
    return np.asarray(below + position % 1 * (above - below))
