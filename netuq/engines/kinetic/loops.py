"""Loops over tables of rows, which stand in for straight lines of code where a model is large.

A large model repeats a few forms of arithmetic, such as a product of three rows. Each form is compiled once,
and a table says on which rows it acts. So the time to compile follows the number of forms.
"""

from __future__ import annotations

import struct
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from netuq.engines.kinetic.graph import Node, ancestry

# `("number", value)`, `("load", *place)`, `("store", *place, line)`, `("call", routine)`, or an operator with
# the lines that hold its arguments. In a routine, a place is a row. `("call if", routine, row)` makes its
# call only if that row is true in some lane.
Instruction = tuple[str, *tuple[float, ...]]
# In a loop, it is a column of the table, and a number of rows past the row that stands there.
Place = tuple[int, int]

# A form may have many operators only if it is common. Any other is cut into small ones, which are.
_LARGE_FORM, _SMALL_FORM, _COMMON = 32, 3, 24


class Loop(NamedTuple):
    """Instructions for each line of a table. `("listed", column)` is a double that fills two columns."""

    instructions: tuple[Instruction, ...]
    columns: int


class Sweep(NamedTuple):
    """Loops that run in order, each so many times. `tables` holds their lines, as 32-bit integers.

    `arguments` is that of a `Routine`.
    """

    loops: tuple[tuple[Loop, int], ...]
    tables: bytes
    arguments: int | None = None


def sweep(loops: Iterable[tuple[Loop, ArrayLike]]) -> Sweep:
    """These loops, each with its table. A line may use what an earlier line has stored."""
    tables = [(loop, np.asarray(table, dtype=np.uint32)) for loop, table in loops]
    counts = tuple((loop, table.size // loop.columns) for loop, table in tables if table.size)
    return Sweep(counts, b"".join(table.tobytes() for _, table in tables))


def loop_of(stores: Mapping[Place, Node], places: Mapping[Node, Place]) -> Loop:
    """The loop that puts each node in its place. A store may overwrite only what no later store loads."""
    instructions: list[Instruction] = []
    lines: dict[Node, int] = {}
    targets = defaultdict(list)
    for place, node in stores.items():
        targets[node].append(place)
    for node in ancestry(targets):
        lines[node] = len(instructions)
        if node.arguments:
            instructions.append((node.operator, *(lines[part] for part in node.arguments)))
        else:
            instructions.append(("load", *places[node]) if node in places else ("number", node.number))
        instructions += [("store", *place, lines[node]) for place in targets.get(node, ())]
    return Loop(tuple(instructions), 1 + max(column for column, _ in [*stores, *places.values()]))


class _Tree(NamedTuple):
    """A node with the operators that only it uses. The loop's first column takes the result."""

    loop: Loop
    operands: list[Node]
    inner: list[Node]


_COPY = Loop((("load", 1, 0), ("store", 0, 0, 0)), 2)


def rolled(
    targets: Mapping[Node, Sequence[int]],
    operations: Sequence[Node],
    rows: Mapping[Node, int],
    new_row: Callable[[], int],
) -> Sweep:
    """Put each target into its rows. `operations` is what they need, each after its arguments."""
    trees = _trees(targets, operations, rows)
    depths: dict[Node, int] = {}
    last_use: dict[Node, int] = {}
    readers = defaultdict(set)
    by_depth = defaultdict(list)
    for root, tree in trees.items():
        made = [part for part in tree.operands if part.arguments and part not in rows]
        depth = depths[root] = 1 + max((depths[part] for part in made), default=-1)
        by_depth[depth].append(root)
        for part in made:
            last_use[part] = max(depth, last_use.get(part, 0))
        for part in tree.operands:
            if part in rows:
                readers[rows[part]].add(root)

    homes: dict[Node, int] = {}
    free: list[int] = []
    freed_after: dict[int, list[int]] = defaultdict(list)
    loops: list[tuple[Loop, list[int]]] = []
    copies: list[int] = []
    for depth in range(len(by_depth)):
        tables: dict[Loop, list[int]] = defaultdict(list)
        for root in by_depth[depth]:
            # The trees change their order, so a row that another reads is overwritten only at the end.
            home = next((row for row in targets.get(root, ()) if readers[row] <= {root}), None)
            if home is None:
                home = free.pop() if free else new_row()
            if root not in targets:
                freed_after[last_use[root]].append(home)
            homes[root], table = home, tables[trees[root].loop]
            table.append(home)
            for part in trees[root].operands:
                if part.operator == "number":
                    table += struct.unpack("II", struct.pack("d", part.number))
                else:
                    table.append(rows[part] if part in rows else homes[part])
            copies += [cell for row in targets.get(root, ()) if row != home for cell in (row, home)]
        loops += tables.items()
        free += freed_after[depth]
    return sweep([*loops, (_COPY, copies)])


def _trees(
    targets: Collection[Node], operations: Sequence[Node], rows: Mapping[Node, int]
) -> dict[Node, _Tree]:
    """Cut the operations into trees of few forms. Each comes after those that it uses."""
    uses = Counter(part for node in operations for part in node.arguments)
    literals = {node for node, count in uses.items() if count >= _COMMON and node.operator == "number"}
    private = {node for node in operations if uses[node] == 1 and node not in targets}

    def cut(nodes: Sequence[Node], largest: int) -> dict[Node, _Tree]:
        sizes: dict[Node, int] = {}
        inner = set()
        for node in nodes:
            sizes[node] = 1
            for part in node.arguments:
                if part in private and part in sizes and sizes[node] + sizes[part] <= largest:
                    sizes[node] += sizes[part]
                    inner.add(part)
        return {node: _tree(node, inner, literals) for node in nodes if node not in inner}

    trees = cut(operations, _LARGE_FORM)
    forms = Counter(tree.loop for tree in trees.values())
    rare = [root for root, tree in trees.items() if forms[tree.loop] < _COMMON]
    trees |= cut([node for root in rare for node in trees.pop(root).inner], _SMALL_FORM)
    number = Loop((("listed", 1), ("store", 0, 0, 0)), 3)
    given = {
        node: _Tree(_COPY if node in rows else number, [node], [])
        for node in targets
        if node in rows or not node.arguments
    }
    return given | {node: trees[node] for node in operations if node in trees}


def _tree(root: Node, inner: Collection[Node], literals: Collection[Node]) -> _Tree:
    instructions: list[Instruction] = []
    operands, operations, columns = [], [], 1

    def line_of(node: Node) -> int:
        nonlocal columns
        if node is root or node in inner:
            instructions.append((node.operator, *map(line_of, node.arguments)))
            operations.append(node)
        elif node in literals:
            instructions.append(("number", node.number))
        else:
            is_number = node.operator == "number"
            instructions.append(("listed", columns) if is_number else ("load", columns, 0))
            operands.append(node)
            columns += 2 if is_number else 1
        return len(instructions) - 1

    instructions.append(("store", 0, 0, line_of(root)))
    return _Tree(Loop(tuple(instructions), columns), operands, operations)
