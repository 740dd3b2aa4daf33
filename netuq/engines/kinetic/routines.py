"""Cuts a graph into routines: straight lines of instructions on rows of vectors, as plain data."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from netuq.engines.kinetic.graph import Node, ancestry
from netuq.engines.kinetic.loops import Instruction, Sweep, rolled

# LLVM's time grows faster than a routine's length, so a long one is cut into pieces.
_LONGEST = 600
# Straight code runs two or three times as fast as loops, but takes a second to compile 12,000 operations.
# So more of it is worth having in a solver's step than in what runs once.
MOST_IN_A_STEP, _MOST_UNROLLED = 8000, 1500

Piece = list[Instruction] | Sweep


class Routine(NamedTuple):
    """A function of a table of vectors and, if it has `arguments`, of a list of positions in that table.

    With arguments, its row i is the table's row `positions[i]`. Later rows follow on from the last position.
    """

    instructions: tuple[Instruction, ...]
    arguments: int | None = None


def straight_lines(
    stores: Iterable[tuple[int, Node]],
    rows: Mapping[Node, int],
    new_row: Callable[[], int],
    most: int = _MOST_UNROLLED,
) -> list[Piece]:
    """Pieces that, run in order, put each node into its row. `rows` says where some nodes already are.

    A value that crosses from one piece to a later one goes through a `new_row`. A store may overwrite only
    a row that no later store needs. More than the `most` operations become loops.
    """
    targets: dict[Node, list[int]] = {}
    for row, node in stores:
        targets.setdefault(node, []).append(row)
    nodes = list(ancestry(targets, rows.__contains__))
    operations = [node for node in nodes if node.arguments and node not in rows]
    if len(operations) + len(targets) > most:
        return [rolled(targets, operations, rows, new_row)]
    pieces: list[list[Instruction]] = [[]]
    lines: dict[Node, int] = {}
    made: dict[Node, tuple[list[Instruction], int]] = {}
    kept = dict(rows)

    def line_of(node: Node) -> int:
        if node not in lines:
            if node in made and node not in kept:
                piece, line = made[node]
                kept[node] = new_row()
                piece.append(("store", kept[node], line))
            lines[node] = len(pieces[-1])
            pieces[-1].append(("number", node.number) if node.operator == "number" else ("load", kept[node]))
        return lines[node]

    for node in nodes:
        if len(pieces[-1]) > _LONGEST:
            pieces.append([])
            lines.clear()
        if node.arguments and node not in rows:
            pieces[-1].append((node.operator, *map(line_of, node.arguments)))
            lines[node] = len(pieces[-1]) - 1
            made[node] = pieces[-1], lines[node]
        for row in targets.get(node, ()):
            pieces[-1].append(("store", row, line_of(node)))
    return [*pieces]


class Library:
    """The routines of one job. The same routine is kept once."""

    def __init__(self) -> None:
        self.routines: dict[Routine | Sweep, int] = {}

    def length(self, routine: int) -> int:
        """How many instructions a routine carries out, with those that it calls."""
        found = list(self.routines)[routine]
        if isinstance(found, Sweep):
            return sum(len(loop.instructions) * count for loop, count in found.loops)
        calls = [operands[0] for operator, *operands in found.instructions if operator == "call"]
        return len(found.instructions) + sum(self.length(int(called)) for called in calls)

    def add(self, pieces: Sequence[Piece], arguments: int | None = None) -> int:
        """The number of a routine that runs these pieces in order."""
        piece = pieces[0] if len(pieces) == 1 else [self._call(piece, arguments) for piece in pieces]
        if isinstance(piece, Sweep):
            return self.routines.setdefault(piece._replace(arguments=arguments), len(self.routines))
        return self.routines.setdefault(Routine(tuple(piece), arguments), len(self.routines))

    def _call(self, piece: Piece, arguments: int | None) -> Instruction:
        if isinstance(piece, list) and len(piece) == 1:
            return piece[0]
        return ("call", self.add([piece], arguments))
