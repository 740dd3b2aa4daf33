"""LU decomposition in place, as loops over tables, for a matrix that is too large to unroll.

Elimination fills a matrix in, until what is left of it is dense. That tail is cut into square tiles, which
need one line of a table for hundreds of products. Entries and tiles are eliminated in the same way: the
diagonal is inverted, the row beside it is divided by it, and products are taken from what is left.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cache, reduce
from itertools import accumulate, product
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from netuq.engines.job import UnsupportedError
from netuq.engines.kinetic.graph import Graph, Level, Node
from netuq.engines.kinetic.linear import Elimination, Pivot, decompose, eliminations, solve
from netuq.engines.kinetic.loops import Loop, Place, Sweep, loop_of, sweep

# Operations of the decomposition and one solve, up to which straight lines of code are worth their compiling.
_MOST_UNROLLED = 2500
# The tail starts at a pivot that would change this share of what is left, or this many entries.
_DENSE_SHARE, _DENSE_UPDATES = 0.3, 3000
# The factors of the longest take 144 MB.
_SHORTEST_TAIL, _LONGEST_TAIL = 12, 1500
# Small tiles fit the processor's registers better, but a long tail would need too large a table of them.
_SMALL_TILE, _LARGE_TILE, _LONG_TAIL = 6, 8, 600
_PRODUCTS_PER_LINE = 8

# A row of the workspace, or an entry of the matrix that stands for its row.
_Cell = TypeVar("_Cell", int, int | tuple[int, int])
_Loops = Iterator[tuple[Loop, ArrayLike]]


def needs_loops(pattern: Sequence[Collection[int]]) -> bool:
    """Whether a matrix with these columns in each row is too large to unroll."""
    costs = (1 + step.updates + len(step.below) + len(step.beside) for step in eliminations(pattern))
    return any(total > _MOST_UNROLLED for total in accumulate(costs))


class LoopedFactors:
    """The rows of a matrix and of a vector, with the sweeps that work on them. `allocate` gives new rows.

    After `clear`, fill the `entries` of the pattern and `decompose`. Each `solve` then turns the right-hand
    side in the rows `vector` into the solution.
    """

    def __init__(self, pattern: Sequence[Collection[int]], allocate: Callable[[int], int]) -> None:
        self._steps: list[Elimination] = []
        for step in eliminations(pattern):
            left = len(pattern) - len(self._steps)
            if left >= _SHORTEST_TAIL and step.updates >= min(_DENSE_SHARE * left**2, _DENSE_UPDATES):
                break
            self._steps.append(step)
        sparse = [step.position for step in self._steps]
        self._tail = sorted(set(range(len(pattern))).difference(sparse))
        if len(self._tail) > _LONGEST_TAIL:
            raise UnsupportedError(
                f"The compiled engine takes up to {_LONGEST_TAIL:,} species that all act on one another, and "
                f"this model has {len(self._tail):,}."
            )
        self._pattern, self._in_tail = pattern, {position: at for at, position in enumerate(self._tail)}
        tile = self._tile = _SMALL_TILE if len(self._tail) < _LONG_TAIL else _LARGE_TILE
        side = -(-len(self._tail) // tile)
        self._tiles = allocate((side * tile) ** 2) + tile**2 * np.arange(side**2).reshape(side, side)
        self._tile_rows: list[list[int]] = self._tiles.tolist()
        first = allocate(len(sparse) + side * tile)
        self.vector: list[int] = (first + np.argsort(sparse + self._tail)).tolist()
        self._segments = first + len(sparse) + tile * np.arange(side)
        self._padding = range(len(self._tail), side * tile)

        # Pivots of one level do not wait for each other, so they share loops.
        levels = [0] * len(pattern)
        self._levels: dict[int, list[Elimination]] = defaultdict(list)
        for step in self._steps:
            self._levels[levels[step.position]].append(step)
            for other in step.below + step.beside:
                levels[other] = max(levels[other], levels[step.position] + 1)
        # The entries lie in the order in which a solve reads them, so the processor fetches them ahead.
        self._passes = list(self._forward()), list(self._back())
        keys = [
            cell for loops in self._passes for _, table in loops for cell in table if isinstance(cell, tuple)
        ]
        self._sparse = {key: row for row, key in enumerate(keys, allocate(len(keys)))}

    def entry(self, row: int, column: int) -> int:
        """The row of the workspace that holds this entry."""
        found = self._sparse.get((row, column))
        return self._tail_entry(self._in_tail[row], self._in_tail[column]) if found is None else found

    def clear(self) -> Sweep:
        """Empty the entries that elimination fills in, and pad the tail with an identity."""
        fill = [at for (row, column), at in self._sparse.items() if column not in self._pattern[row]]
        fill += [self._segments[-1] + at % self._tile for at in self._padding]
        ones = [self._tail_entry(at, at) for at in self._padding]
        return sweep([(_fill(1, 0.0), fill), (_fill(self._tile**2, 0.0), self._tiles), (_fill(1, 1.0), ones)])

    def decompose(self) -> Sweep:
        """Replace the matrix by its factors."""
        return sweep([*self._decompose_sparse(), *self._decompose_tail()])

    def solve(self) -> Sweep:
        """Substitute forward, and then back."""
        forward, back = (
            [(loop, [self._sparse[c] if isinstance(c, tuple) else c for c in table]) for loop, table in loops]
            for loops in self._passes
        )
        return sweep([*forward, *self._solve_tail(), *back])

    def _forward(self) -> Iterator[tuple[Loop, list[int | tuple[int, int]]]]:
        x = self.vector
        before: dict[int, list[int | tuple[int, int]]] = defaultdict(list)
        for at, below, _ in self._steps:
            for row in below:
                before[row] += (row, at), x[at]
        for steps in self._levels.values():
            yield from _subtract((x[step.position], before[step.position]) for step in steps)
            yield _divide(1, 1), [cell for at, _, _ in steps for cell in (x[at], (at, at))]
        yield from _subtract((x[at], before[at]) for at in self._tail)

    def _back(self) -> Iterator[tuple[Loop, list[int | tuple[int, int]]]]:
        x = self.vector
        for steps in reversed(self._levels.values()):
            yield from _subtract(
                (x[at], [cell for column in beside for cell in ((at, column), x[column])])
                for at, _, beside in steps
            )

    def _tail_entry(self, row: int, column: int) -> int:
        return (
            self._tile_rows[row // self._tile][column // self._tile]
            + row % self._tile * self._tile
            + column % self._tile
        )

    def _decompose_sparse(self) -> _Loops:
        entry = self.entry
        pending: dict[int, list[int]] = defaultdict(list)
        for steps in self._levels.values():
            diagonal = [entry(at, at) for at, _, _ in steps]
            lower = [entry(row, at) for at, below, _ in steps for row in below]
            upper = [(entry(at, column), entry(at, at)) for at, _, beside in steps for column in beside]
            finished = [*diagonal, *lower, *(row for row, _ in upper)]
            yield from _subtract((row, pending.pop(row)) for row in finished if row in pending)
            yield _invert(1), diagonal
            yield _divide(1, 1), upper
            for at, below, beside in steps:
                rights = [(column, entry(at, column)) for column in beside]
                for row in below:
                    left = entry(row, at)
                    for column, right in rights:
                        pending[entry(row, column)] += left, right
        yield from _subtract(sorted(pending.items()))

    def _decompose_tail(self) -> _Loops:
        # A row of tiles at a time, so that the row that changes stays in the processor's cache.
        tiles = self._tiles
        for at, row in enumerate(tiles):
            lines = [_lines(row[k + 1 :], row[k], tiles[k, k + 1 :]) for k in range(at)]
            yield _update(self._tile, self._tile, 1), np.concatenate(lines) if lines else []
            yield _invert(self._tile), [row[at]]
            yield _divide(self._tile, self._tile), _lines(row[at + 1 :], row[at])

    def _solve_tail(self) -> _Loops:
        tiles, x = self._tiles, self._segments
        for at, row in enumerate(tiles):
            yield _update(self._tile, 1, 1), _lines(x[at], row[:at], x[:at])
            yield _divide(self._tile, 1), [x[at], row[at]]
        for at in reversed(range(len(tiles))):
            yield _update(self._tile, 1, 1), _lines(x[at], tiles[at, at + 1 :], x[at + 1 :])


def _lines(*columns: ArrayLike) -> np.ndarray:
    return np.column_stack(np.broadcast_arrays(*columns))


def _subtract(sums: Iterable[tuple[int, list[_Cell]]]) -> Iterator[tuple[Loop, list[_Cell]]]:
    """From each of some rows, take the product of each pair of its factors. No such row is a factor."""
    lines: dict[int, list[_Cell]] = defaultdict(list)
    width = 2 * _PRODUCTS_PER_LINE
    for target, factors in sums:
        for start in range(0, len(factors), width):
            part: list[_Cell] = factors[start : start + width]
            table = lines[len(part) // 2]
            table.append(target)
            table.extend(part)
    for products, table in lines.items():
        yield _update(1, 1, products), table


class _Blocks:
    """Matrices of leaves, each of which lies row after row from the place in one column of a loop's table."""

    def __init__(self) -> None:
        self.graph, self.columns = Graph(), 0
        self.places: dict[Node, Place] = {}

    def new(self, height: int, width: int) -> list[list[Node]]:
        leaves = [self.graph.leaf(Level.STAGE) for _ in range(height * width)]
        self.places |= {leaf: (self.columns, at) for at, leaf in enumerate(leaves)}
        self.columns += 1
        return [leaves[start : start + width] for start in range(0, len(leaves), width)]

    def loop(self, values: dict[Node, Node]) -> Loop:
        return loop_of({self.places[leaf]: value for leaf, value in values.items()}, self.places)


@cache
def _fill(rows: int, value: float) -> Loop:
    blocks = _Blocks()
    return blocks.loop(dict.fromkeys(blocks.new(1, rows)[0], blocks.graph.node(value)))


@cache
def _update(size: int, width: int, products: int) -> Loop:
    """Take products, each of a square block and another, from a block."""
    blocks = _Blocks()
    target = blocks.new(size, width)
    pairs = [(blocks.new(size, size), blocks.new(size, width)) for _ in range(products)]
    graph, values = blocks.graph, {}
    for i, j in product(range(size), range(width)):
        terms = [left[i][k] * right[k][j] for left, right in pairs for k in range(size)]
        if size == 1:
            # Two sums run side by side. The line before often changes the same row, so that is read last.
            values[target[i][j]] = target[i][j] - (graph.total(terms[::2]) + graph.total(terms[1::2]))
        else:
            values[target[i][j]] = reduce(Node.__sub__, terms, target[i][j])
    return blocks.loop(values)


@cache
def _invert(size: int) -> Loop:
    """Replace a square block by its pivots."""
    blocks = _Blocks()
    block, values = blocks.new(size, size), {}
    for at, inverse, below, beside in decompose([dict(enumerate(row)) for row in block]):
        values[block[at][at]] = inverse
        values |= {block[row][at]: value for row, value in below.items()}
        values |= {block[at][column]: value for column, value in beside.items()}
    return blocks.loop(values)


@cache
def _divide(size: int, width: int) -> Loop:
    """Solve for each column of a block, with the pivots that `_invert` left in another."""
    blocks = _Blocks()
    target, block = blocks.new(size, width), blocks.new(size, size)
    later = [range(at + 1, size) for at in range(size)]
    pivots = [
        Pivot(at, block[at][at], {k: block[k][at] for k in rest}, {k: block[at][k] for k in rest})
        for at, rest in enumerate(later)
    ]
    values: dict[Node, Node] = {}
    for column in zip(*target, strict=True):
        values |= zip(column, solve(pivots, column), strict=True)
    return blocks.loop(values)
