"""Designs with a pattern: Saltelli's, all combinations, a grid, and one change at a time."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from netuq.sampling.designs import Design, Floats, RandomDesign


@dataclass(frozen=True, eq=False)
class SaltelliDesign(Design):
    """SALib's layout for Sobol indices (Saltelli et al. 2010), made a block at a time.

    Each sample of `base` is a pair A, B, and gives in turn: A; A with each factor from B; with
    `second_order`, B with each factor from A; and B. `factors` numbers the factor to which each parameter
    belongs.
    """

    names: tuple[str, ...]
    base: RandomDesign
    factors: NDArray[np.intp]
    second_order: bool = False

    @property
    def from_second(self) -> NDArray[np.bool_]:
        """For each parameter and each sample of a pair, whether it comes from B."""
        own = self.factors[:, None] == np.arange(self.factors.max() + 1)
        none = np.zeros((len(own), 1), dtype=bool)
        return np.hstack([none, own, *([~own] if self.second_order else []), ~none])

    @property
    def stride(self) -> int:
        """How many samples one pair gives."""
        return (int(self.factors.max()) + 1) * (2 if self.second_order else 1) + 2

    def __len__(self) -> int:
        return len(self.base) * self.stride

    def block(self, start: int, stop: int) -> Floats:
        stride, pattern = self.stride, self.from_second
        first, last = start // stride, -(-stop // stride)
        shares = self.base.shares(first, last, 2 * self.base.dimensions)
        a, b = (self.base.values(half) for half in np.split(shares, 2))
        mixed = np.where(pattern[:, None, :], b[:, :, None], a[:, :, None]).reshape(len(a), -1)
        return mixed[:, start - first * stride : stop - first * stride]


@dataclass(frozen=True, eq=False)
class FactorialDesign(Design):
    """Every combination of 0 and 1. Bit k of a sample's number is the value of parameter k."""

    names: tuple[str, ...]

    def __len__(self) -> int:
        return 1 << len(self.names)

    def block(self, start: int, stop: int) -> Floats:
        bits = np.arange(len(self.names), dtype=np.int32)[:, None]
        return ((np.arange(start, stop, dtype=np.int32) >> bits) & 1).astype(float)


@dataclass(frozen=True, eq=False)
class GridDesign(Design):
    """The same columns of `inner` at each point of a grid.

    `points` has a row per axis and a column per point. `rows` says, for each name, which row of `points` and
    then `inner` it takes.
    """

    names: tuple[str, ...]
    points: Floats
    inner: Floats
    rows: NDArray[np.intp]

    def __len__(self) -> int:
        return int(self.points.shape[1] * self.inner.shape[1])

    def block(self, start: int, stop: int) -> Floats:
        point, sample = np.divmod(np.arange(start, stop), self.inner.shape[1])
        return np.concatenate([self.points[:, point], self.inner[:, sample]])[self.rows]
