"""Sparse LU decomposition, worked out on nodes so that only the entries that can be nonzero cost anything."""

from __future__ import annotations

import heapq
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from netuq.engines.kinetic.graph import Node


class Elimination(NamedTuple):
    """A diagonal entry, with the rows below it and the columns beside it that can be nonzero by its turn."""

    position: int
    below: list[int]
    beside: list[int]

    @property
    def updates(self) -> int:
        """How many entries it changes."""
        return len(self.below) * len(self.beside)


class Pivot(NamedTuple):
    """One elimination: the inverse of the diagonal entry, the multipliers below it, and its row over it."""

    position: int
    inverse: Node
    below: dict[int, Node]
    beside: dict[int, Node]


def eliminations(pattern: Sequence[Collection[int]]) -> Iterator[Elimination]:
    """Eliminate along the diagonal, in the order of Markowitz (1957), which keeps the factors sparse.

    Lanes cannot pivot each in their own way. The diagonal of a Rosenbrock matrix grows as the step shrinks,
    so a step that a small pivot spoils is refused and the next is sound.
    """
    rows = {position: {position, *row} for position, row in enumerate(pattern)}
    columns: dict[int, set[int]] = {position: set() for position in rows}
    for position, row in rows.items():
        for column in row:
            columns[column].add(position)

    def rank(position: int) -> tuple[int, int]:
        return (len(rows[position]) - 1) * (len(columns[position]) - 1), position

    waiting = sorted(map(rank, rows))
    while rows:
        cost, at = heapq.heappop(waiting)
        if at not in rows or rank(at) != (cost, at):
            continue
        below, beside = columns.pop(at) - {at}, rows.pop(at) - {at}
        yield Elimination(at, sorted(below), sorted(beside))
        for lines, changed, filled in ((rows, below, beside), (columns, beside, below)):
            for other in changed:
                lines[other] |= filled
                lines[other].remove(at)
        for other in below | beside:
            heapq.heappush(waiting, rank(other))


def decompose(matrix: Sequence[dict[int, Node]]) -> list[Pivot]:
    """The factors of a matrix, which has the entries of each row by column."""
    rows, pivots = [dict(row) for row in matrix], []
    for at, others, columns in eliminations(matrix):
        row, inverse = rows[at], 1.0 / rows[at][at]
        below = {other: rows[other][at] * inverse for other in others}
        for column in columns:
            for other, multiplier in below.items():
                rows[other][column] = rows[other].get(column, 0.0) - multiplier * row[column]
        pivots.append(Pivot(at, inverse, below, {column: row[column] * inverse for column in columns}))
    return pivots


def solve(pivots: Sequence[Pivot], right: Sequence[Node]) -> list[Node]:
    """The solution for that right-hand side, by substitution forward and then back."""
    x = list(right)
    for pivot in pivots:
        for other, multiplier in pivot.below.items():
            x[other] = x[other] - multiplier * x[pivot.position]
    for pivot in reversed(pivots):
        x[pivot.position] = pivot.inverse * x[pivot.position]
        for column, entry in pivot.beside.items():
            x[pivot.position] = x[pivot.position] - entry * x[column]
    return x
