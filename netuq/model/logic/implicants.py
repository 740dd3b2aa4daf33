"""From a table of truth values to short logic, for the formats that state a function case by case.

One reaction for each case would not do. Between 0 and 1, a regulator that plays no part would then lower the
drive.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from netuq import limits


def axes(sizes: Sequence[int]) -> tuple[NDArray[np.intp], ...]:
    """The positions along each axis of a table, shaped so that they broadcast to the whole."""
    remedy = "Give the node fewer regulators, or a plain logical function."
    cases = min(math.prod(sizes), 10**18)
    limits.require_within("The number of cases of its regulators", cases, limits.CASES, remedy)
    return np.ix_(*map(np.arange, sizes))


def prime_implicants(table: NDArray[np.bool_]) -> list[tuple[slice, ...]]:
    """Boxes of true cells that cover all of them, and of which none can grow or be left out."""
    covers, boxes = np.zeros(table.shape, dtype=np.int32), []
    for cell in _uncovered(table, covers):
        boxes.append(_grown(table, cell))
        covers[boxes[-1]] += 1
        limits.require_within("The number of its rules", len(boxes), limits.EXPANDED_RULES)
    needed = []
    for box in boxes:
        if (covers[box] > 1).all():
            covers[box] -= 1
        else:
            needed.append(box)
    return needed


def _uncovered(table: NDArray[np.bool_], covers: NDArray[np.int32]) -> Iterator[tuple[int, ...]]:
    for position in np.flatnonzero(table).tolist():
        if not covers.flat[position]:
            yield tuple(map(int, np.unravel_index(position, table.shape)))


def _grown(table: NDArray[np.bool_], cell: tuple[int, ...]) -> tuple[slice, ...]:
    box = [slice(at, at + 1) for at in cell]
    for axis, start in enumerate(cell):
        others = tuple(other for other in range(table.ndim) if other != axis)
        box[axis] = slice(None)
        gaps = np.flatnonzero(~table[tuple(box)].all(axis=others))
        low, high = gaps[gaps < start].max(initial=-1) + 1, gaps[gaps > start].min(initial=table.shape[axis])
        box[axis] = slice(int(low), int(high))
    return tuple(box)
