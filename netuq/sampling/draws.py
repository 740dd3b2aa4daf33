"""Tables of parameter draws: a given design, or what a posterior supplies."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from netuq.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Draws:
    """Parameter sets: `values` has a row per draw and a column per name, on the natural scale.

    `labels` are further columns that only pass through to the results.
    """

    names: tuple[str, ...]
    values: NDArray[np.float64]
    labels: Mapping[str, tuple[object, ...]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.values.ndim != 2 or self.values.shape[1] != len(self.names):
            raise InputError(f"Draws need a column for each of their {len(self.names)} names.")

    def __len__(self) -> int:
        return len(self.values)

    @property
    def draws(self) -> Draws:
        """These draws, so that they can stand wherever a posterior does."""
        return self

    def thinned(self, count: int) -> Draws:
        """At most `count` draws, evenly spread."""
        rows = np.unique(np.linspace(0, len(self) - 1, min(count, len(self))).round().astype(int))
        labels = {name: tuple(column[row] for row in rows) for name, column in self.labels.items()}
        return Draws(self.names, self.values[rows], labels)

    def to_frame(self) -> pd.DataFrame:
        """A row per draw: its labels, then its parameters."""
        import pandas as pd

        return pd.DataFrame({**self.labels, **dict(zip(self.names, self.values.T, strict=True))})


@runtime_checkable
class HasDraws(Protocol):
    """A posterior, or anything else that supplies values for a model's parameters."""

    @property
    def draws(self) -> Draws:
        """Draws of the model's own parameters: no noise or observable parameters."""
