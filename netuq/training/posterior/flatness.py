"""`local_pca`: whether a posterior lies flat enough for its stiff directions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from numpy.typing import NDArray

from netuq.analysis import Analysis, Option, analysis
from netuq.errors import InputError, joined, listed
from netuq.results import Result
from netuq.runtime.blocks import block_generator
from netuq.training.posterior.directions import covariance, stiff_directions
from netuq.training.posterior.draws import PosteriorInput

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

# A cloud is curved if its neighbourhoods are less than this share as thick as a flat cloud's.
_CURVED_BELOW = 0.5
_CENTRES = 100
_MOST_DRAWS = 10_000


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class LocalPCA(Result):
    """Principal components within neighbourhoods of draws, which show whether the cloud is flat.

    For each size and component, `local` is the median multiplicative deviation around 100 of the draws. Any
    neighbourhood is smaller than its cloud, so `flat` gives the same for a Gaussian cloud with the same
    covariance, and `ratio` is that of their logarithms. Below 0.5 the cloud is curved: it is thinner than
    its global components say, and may have more stiff directions.
    """

    table: pd.DataFrame

    @property
    def is_flat(self) -> bool:
        """Whether global principal components describe the cloud."""
        return bool(self.table["ratio"].min() >= _CURVED_BELOW)

    def summary(self) -> str:
        return (
            f"The cloud of draws is {'flat' if self.is_flat else 'curved'}: at its thinnest, a neighbourhood "
            f"is {self.table['ratio'].min():.2f} times as thick as in a flat cloud "
            f"(curved below {_CURVED_BELOW})."
        )

    def methods(self) -> str:
        sizes = joined([f"{size:,}" for size in self.table["neighbours"].unique()])
        return (
            f"The flatness of the posterior was checked by principal components of the {sizes} nearest "
            "neighbours of its draws, beside those of a Gaussian cloud with the same covariance."
        )

    def headline(self) -> dict[str, Any]:
        return {"flat": self.is_flat, "min_ratio": self.table["ratio"].min()}

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"local_pca": self.table}

    def problems(self) -> list[str]:
        curved = "The posterior is curved, so its global components may miss stiff directions."
        return [] if self.is_flat else [curved]

    def plot(self) -> Figure:
        """The deviations at each size of neighbourhood, and those of the whole cloud."""
        from netuq.plots.directions import local_figure

        return local_figure(self.table, _CURVED_BELOW)


@dataclass
class LocalPCAAnalysis(Analysis[LocalPCA]):
    """Check whether the draws lie flat enough for `stiff_directions`, from their neighbourhoods."""

    posterior: PosteriorInput
    _: KW_ONLY
    neighbours: Annotated[
        Sequence[int] | None,
        Option("The sizes of the neighbourhoods. Default: 3%, 10% and 30% of the draws."),
    ] = None

    def prepare(self) -> Callable[[], LocalPCA]:
        logs = stiff_directions(self.posterior).logs
        cloud = logs[:: -(-len(logs) // _MOST_DRAWS)]
        count, dimensions = cloud.shape
        sizes = self.neighbours or [max(round(share * count), 5 * dimensions) for share in (0.03, 0.1, 0.3)]
        if not (dimensions and dimensions < min(sizes) <= max(sizes) <= count):
            raise InputError(
                f"A neighbourhood needs more draws than the {dimensions} positive parameters, and at most "
                f"the {count:,} that there are, not {listed(sizes)}."
            )
        return lambda: LocalPCA(provenance=self.posterior.provenance, table=_components(cloud, sizes))


def _components(cloud: NDArray[np.float64], sizes: Sequence[int]) -> pd.DataFrame:
    import pandas as pd

    dimensions = cloud.shape[1]
    spreads = np.sqrt(np.linalg.eigvalsh(covariance(cloud)).clip(0))
    gaussian = block_generator(0).standard_normal(cloud.shape) * spreads
    parts = []
    for size in sorted(set(sizes)):
        local, flat = _local_spreads(cloud, size), _local_spreads(gaussian, size)
        ratio = np.divide(local, flat, out=np.ones(dimensions), where=flat > 0)
        deviations = {"global": np.exp(spreads), "local": np.exp(local), "flat": np.exp(flat), "ratio": ratio}
        parts.append(pd.DataFrame({"neighbours": size, "direction": range(1, dimensions + 1), **deviations}))
    return pd.concat(parts, ignore_index=True)


def _local_spreads(cloud: NDArray[np.float64], size: int) -> NDArray[np.float64]:
    spreads = []
    for centre in cloud[:: max(1, len(cloud) // _CENTRES)]:
        nearest = np.argpartition(((cloud - centre) ** 2).sum(axis=1), size - 1)[:size]
        spreads.append(np.sqrt(np.linalg.eigvalsh(covariance(cloud[nearest])).clip(0)))
    return np.asarray(np.median(spreads, axis=0))


local_pca = analysis(LocalPCAAnalysis, "local_pca")
