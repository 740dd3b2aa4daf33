"""From a table of truth values to short logic, for the formats that state a function case by case.

One reaction for each case would not do. Between 0 and 1, a regulator that plays no part would then lower the
drive.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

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
    """Boxes of true cells that cover all of them, and of which none can grow or be left out.

    Any two true neighbours share a box, or the drive would dip on the way from one to the other.
    """
    # The true cells, and then for each axis the pairs of true neighbours, by the first of them.
    steps = np.eye(table.ndim + 1, table.ndim, k=-1, dtype=int).tolist()
    whole = tuple(slice(0, size) for size in table.shape)
    wanted = [table[_starts(whole, step)] & table[tuple(slice(by, None) for by in step)] for step in steps]
    covers, boxes = [np.zeros(np.shape(each), dtype=np.int16) for each in wanted], []
    for step, needs, covered in zip(steps, wanted, covers, strict=True):
        for cell in _uncovered(needs, covered):
            boxes.append(_grown(table, [slice(at, at + 1 + by) for at, by in zip(cell, step, strict=True)]))
            limits.require_within("The number of its rules", len(boxes), limits.EXPANDED_RULES)
            for counts in _within(boxes[-1], covers, steps):
                counts += 1
    needed = []
    for box in boxes:
        if all((counts > 1).all() for counts in _within(box, covers, steps)):
            for counts in _within(box, covers, steps):
                counts -= 1
        else:
            needed.append(box)
    return needed


def _starts(box: tuple[slice, ...], step: list[int]) -> tuple[slice, ...]:
    """The cells of a box from which a step stays within it."""
    return tuple(slice(side.start, side.stop - by) for side, by in zip(box, step, strict=True))


def _within(
    box: tuple[slice, ...], covers: list[NDArray[np.int16]], steps: list[list[int]]
) -> Iterator[NDArray[np.int16]]:
    # The ellipsis gives a view even of a table without axes.
    places: list[Any] = [(*_starts(box, step), ...) for step in steps]
    return (covered[place] for covered, place in zip(covers, places, strict=True))


def _uncovered(table: NDArray[np.bool_], covers: NDArray[np.int16]) -> Iterator[tuple[int, ...]]:
    for position in np.flatnonzero(table & (covers == 0)).tolist():
        if not covers.flat[position]:
            yield tuple(map(int, np.unravel_index(position, table.shape)))


def _grown(table: NDArray[np.bool_], box: list[slice]) -> tuple[slice, ...]:
    for axis, start in enumerate([side.start for side in box]):
        others = tuple(other for other in range(table.ndim) if other != axis)
        box[axis] = slice(None)
        gaps = np.flatnonzero(~table[tuple(box)].all(axis=others))
        low, high = gaps[gaps < start].max(initial=-1) + 1, gaps[gaps > start].min(initial=table.shape[axis])
        box[axis] = slice(int(low), int(high))
    return tuple(box)
