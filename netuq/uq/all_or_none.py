"""Finds the outputs whose samples fall into a low and a high group, which a mean or a band would hide."""

import numpy as np

from netuq.sampling.designs import Floats

# Each group lies within this share of the whole range from its end.
_END = 0.2
_LEAST_GROUP, _MOST_BETWEEN, _FEWEST_SAMPLES = 0.01, 0.05, 20
# A smaller range than this, or than this share of the level, may be the solver's noise.
_NOISE, _RELATIVE_NOISE = 1e-6, 1e-3


def split(values: Floats) -> tuple[float, float]:
    """The median level of the low and of the high group, or NaN if the samples are not all or none."""
    known = values[np.isfinite(values)]
    if len(known) < _FEWEST_SAMPLES or np.ptp(known) <= max(_NOISE, _RELATIVE_NOISE * np.abs(known).max()):
        return np.nan, np.nan
    places = (known - known.min()) / np.ptp(known)
    low, high = known[places < _END], known[places > 1 - _END]
    smaller, between = min(len(low), len(high)), len(known) - len(low) - len(high)
    # The long tail of a single group has more samples in the middle than at its end.
    if smaller < max(3, _LEAST_GROUP * len(known)) or between > min(_MOST_BETWEEN * len(known), smaller / 3):
        return np.nan, np.nan
    return float(np.median(low)), float(np.median(high))


def share_columns(values: Floats) -> dict[str, Floats]:
    """Columns for values by time, readout and sample, if any readout is all or none at the last time.

    `share_high` is the share of the determined samples that are nearer to `high_level` than to `low_level`.
    """
    low, high = np.array([split(samples) for samples in values[-1]]).T
    if np.isnan(low).all():
        return {}
    shares = np.full(values.shape[:2], np.nan)
    for at in np.flatnonzero(~np.isnan(low)):
        above = (values[:, at] > (low[at] + high[at]) / 2).sum(axis=1)
        shares[:, at] = above / np.maximum(np.isfinite(values[:, at]).sum(axis=1), 1)
    times = len(values)
    return {
        "share_high": shares.ravel(),
        "low_level": np.tile(low, times),
        "high_level": np.tile(high, times),
    }
