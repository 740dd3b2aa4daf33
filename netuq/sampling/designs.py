"""Designs: the parameter sets of a study, made on demand so that none has to be kept."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import groupby
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from netuq.runtime.blocks import block_generator
from netuq.sampling.distributions import Distribution
from netuq.sampling.draws import Draws

Floats = NDArray[np.float64]
Sampling = Literal["monte-carlo", "sobol", "latin-hypercube", "mcmc"]
SAMPLINGS: tuple[str, ...] = get_args(Sampling)

# Each page of samples has its own random stream, so a sample depends on the seed and its number alone.
PAGE = 1024
_VALUES_PER_PAGE = 2**20
_BATCHES = 64
_CHAIN_STEPS = 128


class Design(ABC):
    """Numbered samples of some parameters."""

    names: tuple[str, ...]

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def block(self, start: int, stop: int) -> Floats:
        """The samples from `start` to `stop`, with a row per parameter and a column per sample."""

    @property
    def independent(self) -> bool:
        """Whether each sample is drawn independently of the others."""
        return False

    @property
    def batch_size(self) -> int:
        """Consecutive batches of this many samples are independent. A single batch gives no error."""
        return len(self)

    def blocks(self) -> Iterator[tuple[slice, Floats]]:
        """All the samples, a page at a time, each with its place."""
        for start in range(0, len(self), PAGE):
            stop = min(start + PAGE, len(self))
            yield slice(start, stop), self.block(start, stop)

    def standard_error(self, values: Floats) -> Floats:
        """The Monte Carlo error of each row's mean, for a column per sample. NaN entries are left out."""
        known = ~np.isnan(values)
        starts = np.arange(0, len(self), 1 if self.independent else self.batch_size)
        sums = np.add.reduceat(np.where(known, values, 0), starts, axis=-1)
        return batch_error(sums, np.add.reduceat(known, starts, axis=-1, dtype=float))


def batch_error(sums: Floats, sizes: Floats) -> Floats:
    """The standard error of a mean, from its sums over B independent batches along the last axis.

    This is the method of batch means: sqrt(B / (B - 1) * sum((sum_b - size_b * mean)^2)) / sum(size_b).
    """
    count, batches = sizes.sum(axis=-1), np.count_nonzero(sizes, axis=-1)
    with np.errstate(divide="ignore", invalid="ignore"):
        residuals = sums - sizes * (sums.sum(axis=-1) / count)[..., None]
        error = np.sqrt((residuals**2).sum(axis=-1) * batches / np.maximum(batches - 1, 1)) / count
    return np.where(batches > 1, error, np.nan)


@dataclass(frozen=True, eq=False)
class GivenDesign(Design):
    """The rows of a table. Only `random` ones, such as a posterior's chains, have a Monte Carlo error."""

    names: tuple[str, ...]
    draws: Draws
    random: bool = False

    def __len__(self) -> int:
        return len(self.draws)

    @property
    def batch_size(self) -> int:
        # Few and long, so that a batch outlasts a chain's autocorrelation.
        return -(-len(self) // 20) if self.random else len(self)

    def block(self, start: int, stop: int) -> Floats:
        return np.ascontiguousarray(self.draws.values[start:stop].T, dtype=float)


@dataclass(frozen=True, eq=False)
class RandomDesign(Design):
    """Points of the unit cube, turned into parameters by their distributions' quantiles.

    Sobol, Latin hypercube and MCMC samples depend on each other, so these methods draw at least `replicates`
    independent pages, whose spread gives the Monte Carlo error. With a `posterior`, its parameters come first
    in `names`, and the cube's first axis picks one of its draws. Designs that share a seed but not a `stream`
    are independent.
    """

    names: tuple[str, ...]
    distributions: tuple[Distribution, ...]
    samples: int
    seed: int
    method: str = "monte-carlo"
    posterior: Draws | None = None
    stream: int = 0
    replicates: int = 16

    def __len__(self) -> int:
        return self.samples

    @property
    def dimensions(self) -> int:
        """How many axes the cube has."""
        return len(self.distributions) + (self.posterior is not None)

    @property
    def independent(self) -> bool:
        return self.method == "monte-carlo"

    @property
    def batch_size(self) -> int:
        unit = 1 if self.independent else self._page_size(self.dimensions)
        return unit * -(-self.samples // (unit * _BATCHES))

    def block(self, start: int, stop: int) -> Floats:
        return self.values(self.shares(start, stop, self.dimensions))

    def shares(self, start: int, stop: int, dimensions: int) -> Floats:
        """Points of a unit cube, in a new array with a row per axis."""
        if not dimensions:
            return np.empty((0, stop - start))
        size, parts = self._page_size(dimensions), []
        for first in range(start - start % size, stop, size):
            # A hypercube is stratified only as a whole, so the last one is made as short as it is used.
            length = min(size, self.samples - first) if self.method == "latin-hypercube" else size
            page = (self.method, (self.seed, self.stream, first // size), dimensions, length)
            if start <= first and first + length <= stop:
                parts.append(_page(*page))
            else:
                parts.append(_recent_page(*page)[:, max(start - first, 0) : stop - first].copy())
        return np.ascontiguousarray(parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1))

    def values(self, shares: Floats) -> Floats:
        """The parameters at these points of the cube. This overwrites `shares`."""
        values = shares[self.posterior is not None :]
        for rows, distribution in self._alike:
            if distribution.family == "uniform":
                # In place, because sampling would otherwise take as long as simulating.
                low, high = distribution.support
                values[rows] *= high - low
                values[rows] += low
            else:
                values[rows] = distribution.quantile(values[rows])
        if self.posterior is None:
            return values
        picks = np.minimum((shares[0] * len(self.posterior)).astype(np.intp), len(self.posterior) - 1)
        return np.concatenate([self.posterior.values[picks].T, values])

    def _page_size(self, dimensions: int) -> int:
        if self.independent:
            return PAGE
        most = max(1, min(self.samples // self.replicates, _VALUES_PER_PAGE // max(dimensions, 1)))
        # Sobol points are balanced in runs of a power of two.
        return 1 << (most.bit_length() - 1)

    @cached_property
    def _alike(self) -> list[tuple[slice, Distribution]]:
        """The rows of consecutive parameters that share a distribution."""
        found, start = [], 0
        for distribution, members in groupby(self.distributions):
            stop = start + len(list(members))
            found.append((slice(start, stop), distribution))
            start = stop
        return found


def _page(method: str, key: tuple[int, ...], dimensions: int, size: int) -> Floats:
    generator = block_generator(*key)
    if method == "monte-carlo":
        return generator.random((dimensions, size))
    if method == "mcmc":
        return _chains(generator, dimensions, size)
    from scipy.stats import qmc

    if method == "sobol":
        # The middle of each point's cell, so that none is 0, where a quantile may be infinite.
        return np.asarray(qmc.Sobol(dimensions, bits=30, rng=generator).random(size).T + 2.0**-31)
    return np.asarray(qmc.LatinHypercube(dimensions, rng=generator).random(size).T)


_recent_page = lru_cache(maxsize=4)(_page)


def _chains(generator: np.random.Generator, dimensions: int, size: int) -> Floats:
    """Random-walk Metropolis chains in the unit cube, one after another.

    The axes are independent, so each is accepted or refused alone, and many mix as fast as one.
    A chain starts from an exact draw, so it needs no warm-up.
    """
    from netuq.sampling.metropolis import Walkers, accept, propose

    steps = min(size, _CHAIN_STEPS)
    count = dimensions * size // steps
    # Steps of 2.4 standard deviations suit one dimension best (Gelman, Roberts and Gilks 1996).
    walkers = Walkers.start(generator.random((count, 1)), 0, 0, 2.4 / 12**0.5, diagonal=True)
    proposal, flat, path = np.empty((count, 1)), np.zeros(count), np.empty((count, steps))
    for step in range(steps):
        propose(walkers, generator.standard_normal((count, 1)), proposal)
        log_density = np.where(np.abs(proposal[:, 0] - 0.5) < 0.5, 0.0, -np.inf)
        accept(walkers, proposal, log_density, flat, generator.random(count))
        path[:, step] = walkers.position[:, 0]
    return path.reshape(dimensions, size)
