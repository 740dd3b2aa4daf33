"""Readings that were not made, modelled on those that were: their scale factors, offsets and noise."""

from __future__ import annotations

import math
from collections.abc import Sequence
from statistics import median

import numpy as np

from netuq.model.maths import symbols
from netuq.model.measurements import Measurement, Observable, Overrides
from netuq.runtime.blocks import block_generator
from netuq.sampling.designs import Floats

BASES = {"log": math.e, "log10": 10.0}
# A band with noise takes at least so many values, however few the draws.
NOISY_VALUES = 2000


def _scale_factors(reading: Observable, row: Measurement) -> Overrides:
    """What a row says of the names in its observable's formula, as PEtab's rows do."""
    used = symbols(reading.formula)
    return tuple(pair for pair in row.overrides if pair[0] in used)


def batches(reading: Observable, rows: list[Measurement], noisy: bool) -> list[list[Measurement]]:
    """An observable's rows by their scale factors and, if `noisy`, by the parameter of their noise."""
    found: dict[Overrides, list[Measurement]] = {}
    for row in rows:
        named = tuple(pair for pair in row.overrides if noisy and isinstance(pair[1], str))
        found.setdefault(_scale_factors(reading, row) + named, []).append(row)
    return list(found.values())


def template(name: str, rows: Sequence[Measurement], *, noisy: bool) -> Measurement:
    """A reading like the first of these rows, with the median of the noise that they state."""
    overrides = dict(rows[0].overrides) if rows else {}
    for symbol in overrides:
        stated = [dict(row.overrides).get(symbol) for row in rows]
        if len(numbers := [value for value in stated if isinstance(value, int | float)]) == len(rows):
            overrides[symbol] = median(numbers)
    sds = [row.sd for row in rows if row.sd]
    sd = median(sds) if sds else None
    return Measurement(
        name, 0, 1, sd=sd if noisy else 1, overrides=tuple(overrides.items()), place=f"Readout '{name}'"
    )


def with_noise(reading: Observable, levels: Floats, noise: Floats) -> Floats:
    """What would be measured at these levels, whose last axis is the draw.

    The errors are evenly spread quantiles, and the same at every time. So their bands are smooth, and need
    no seed.
    """
    from scipy.special import ndtri

    repeats = math.ceil(NOISY_VALUES / levels.shape[-1])
    levels, noise = np.tile(levels, repeats), np.tile(noise, repeats)
    shares = (block_generator(0).permutation(levels.shape[-1]) + 0.5) / levels.shape[-1]
    if reading.distribution == "laplace":
        errors = noise * np.sign(0.5 - shares) * np.log1p(-np.abs(2 * shares - 1))
    else:
        errors = noise * ndtri(shares)
    base = BASES.get(reading.transformation)
    return np.asarray(levels + errors if base is None else levels * base**errors)
