"""Many formulas as one table of operations, which NumPy works out a layer at a time."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from functools import cached_property, partial
from itertools import accumulate, chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from netuq.model.maths.tree import NEUTRAL
from netuq.model.maths.values import OPERATIONS

Floats = NDArray[np.float64]
Rows = NDArray[np.intp]


def _hill(level: Floats, n: Floats, ec50: Floats) -> Floats:
    half, power = ec50**n, np.minimum(np.maximum(level, 0), 1) ** n
    return np.asarray((1 - half) * power / (half * (1 - power) + (1 - half) * power))


_OPERATIONS: dict[str, Any] = OPERATIONS | {"hill": _hill, "if": np.where, "sign": np.sign}


class Table:
    """Each row is an input, a number, or an operation on earlier rows. Add every row before using it.

    `reads` has, for each row, a bit set for each input on which it depends. `formulas` has the operator and
    the arguments of each operation.
    """

    def __init__(self, inputs: int) -> None:
        self.reads = [1 << row for row in range(inputs)]
        self._depths = [0] * inputs
        self.formulas: dict[int, tuple[str, tuple[int, ...]]] = {}
        self._numbers: dict[float, int] = {}
        self._operations: dict[tuple[str, tuple[int, ...]], int] = {}

    def spare(self) -> int:
        """A further row for the caller to fill in, which counts as depending on no input."""
        return self._new_row(0, 0)

    def number(self, value: float) -> int:
        """The row that holds a constant."""
        if value not in self._numbers:
            self._numbers[value] = self.spare()
        return self._numbers[value]

    def apply(self, operator: str, *rows: int) -> int:
        """The row of any operator of a formula but piecewise, or of `hill`, `if` or `sign`."""
        if operator in NEUTRAL and not rows:
            return self.number(NEUTRAL[operator])
        if operator in ("+", "*") and len(rows) == 1:
            return rows[0]
        if (operator, rows) not in self._operations:
            reads = 0
            for row in rows:
                reads |= self.reads[row]
            depth = 1 + max(self._depths[row] for row in rows)
            row = self._operations[operator, rows] = self._new_row(depth, reads)
            self.formulas[row] = operator, rows
        return self._operations[operator, rows]

    def blank(self, columns: int) -> Floats:
        """Cells for so many evaluations side by side, with the constants in place."""
        cells = np.zeros((len(self.reads), columns))
        cells[list(self._numbers.values())] = np.array(list(self._numbers))[:, None]
        return cells

    def fill(self, cells: Floats) -> Floats:
        """Work out every operation in place. The caller silences NumPy's warnings."""
        for operation, arguments, results in self._layers:
            cells[results] = operation(*cells.take(arguments, axis=0))
        return cells

    def _new_row(self, depth: int, reads: int) -> int:
        self._depths.append(depth)
        self.reads.append(reads)
        return len(self.reads) - 1

    @cached_property
    def _layers(self) -> list[tuple[Callable[..., Any], Rows, Rows]]:
        groups: dict[tuple[int, str], dict[int, tuple[int, ...]]] = defaultdict(dict)
        for (operator, arguments), row in self._operations.items():
            groups[self._depths[row], operator][row] = arguments
        layers = []
        for (_, operator), members in sorted(groups.items()):
            operation, lists = _OPERATIONS[operator], list(members.values())
            if operator in NEUTRAL and set(map(len, lists)) != {2}:
                starts = np.array([0, *accumulate(map(len, lists[:-1]))])
                operation, rows = partial(operation.reduceat, indices=starts), np.array([[*chain(*lists)]])
            else:
                rows = np.array(lists).T
            layers.append((operation, np.ascontiguousarray(rows), np.array(list(members))))
        return layers
