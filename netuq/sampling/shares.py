"""The interval of a share that was estimated by counting."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Z_95 = 1.959963984540054


def wilson_interval(share: ArrayLike, count: int) -> NDArray[np.float64]:
    """Wilson's 95% limits, low and then high, of shares among so many independent samples."""
    found, weight = np.asarray(share, dtype=float), Z_95**2 / count
    half = np.sqrt(weight * found * (1 - found) + weight**2 / 4)
    low, high = (found + weight / 2 + np.array([-half, half])) / (1 + weight)
    return np.array([np.clip(low, 0, found), np.clip(high, found, 1)])
