"""The rows in which a solver's lanes keep their numbers, and the routines that work on those rows."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from netuq.engines.kinetic.graph import Graph, Level, Node, ancestry
from netuq.engines.kinetic.loops import loop_of, sweep
from netuq.engines.kinetic.routines import MOST_IN_A_STEP, Library, Piece, straight_lines

# The same arithmetic for more variables than this is a loop.
_MOST_REPEATS = 60


class Workspace:
    """Hands out rows, and collects the `pieces` of a routine in the order in which they run.

    `loaded` says what each of some rows holds when a run starts. A constant of the run joins it when a
    routine first needs it.
    """

    def __init__(self, graph: Graph, library: Library) -> None:
        self.graph, self.library = graph, library
        self.rows: dict[Node, int] = {}
        self.loaded: dict[int, Node] = {}
        self.count = 0
        self.pieces: list[Piece] = []

    def new_row(self) -> int:
        """A row that nothing else uses."""
        return self.allocate(1)

    def allocate(self, count: int) -> int:
        """The first of so many new rows."""
        self.count += count
        return self.count - count

    def variable_in(self, row: int) -> Node:
        """A variable for a row that has been allocated."""
        leaf = self.graph.leaf(Level.STAGE)
        self.rows[leaf] = row
        return leaf

    def place(self, nodes: Iterable[Node]) -> None:
        """Give these nodes rows, one after another."""
        for node in nodes:
            self.rows[node] = self.new_row()

    def leaves(self, count: int) -> list[Node]:
        """New variables, in rows that follow one another."""
        leaves = [self.graph.leaf(Level.STAGE) for _ in range(count)]
        self.place(leaves)
        return leaves

    def started(self, values: Sequence[Node]) -> list[Node]:
        """New variables that have these values when a run starts."""
        leaves = self.leaves(len(values))
        self.loaded |= {self.rows[leaf]: value for leaf, value in zip(leaves, values, strict=True)}
        return leaves

    def lines(self, values: dict[Node, Node]) -> list[Piece]:
        """Pieces that give each variable its value."""
        return self._stores([(self.rows[leaf], value) for leaf, value in values.items() if value is not leaf])

    def assign(self, values: dict[Node, Node]) -> None:
        """Give each variable its value now. A value may not read a variable that comes before it here."""
        self.pieces += self.lines(values)

    def assign_if(self, condition: Node, values: dict[Node, Node]) -> None:
        """Give each variable its value where the condition holds, and 0 elsewhere.

        The values are worked out only if it holds in some lane.
        """
        (holds,) = self.leaves(1)
        self.assign({holds: condition} | dict.fromkeys(values, self.graph.node(0.0)))
        lines = self.lines({leaf: holds.choose(value, 0.0) for leaf, value in values.items()})
        self.pieces.append([("call if", self.library.add(lines), self.rows[holds])])

    def assign_each(
        self, values: dict[Node, Node], rule: Callable[..., dict[Node, Node]], *columns: Sequence[Node]
    ) -> None:
        """`assign` the values, and what the rule makes of each line of some variables and numbers."""
        lines = list(zip(*columns, strict=True))
        if len(lines) <= _MOST_REPEATS:
            self.assign(values | {leaf: value for line in lines for leaf, value in rule(*line).items()})
            return
        self.assign(values)
        tables: dict[tuple[Node | None, ...], list[int]] = defaultdict(list)
        for line in lines:
            numbers = tuple(node if node.operator == "number" else None for node in line)
            tables[numbers] += [self.rows[node] for node in line if node.operator != "number"]
        loops = []
        for numbers, table in tables.items():
            pattern = [number or self.graph.leaf(Level.STAGE) for number in numbers]
            leaves = [node for node in pattern if node.operator == "leaf"]
            places = {leaf: (column, 0) for column, leaf in enumerate(leaves)}
            stores = {places[leaf]: value for leaf, value in rule(*pattern).items()}
            loops.append((loop_of(stores, places), table))
        self.pieces.append(sweep(loops))

    def keep(self, nodes: Iterable[Node]) -> None:
        """Work these out now, so that later pieces read them as they are at this point."""
        wanted = [node for node in dict.fromkeys(nodes) if node.arguments and node.level > Level.RUN]
        new = {node: self.new_row() for node in wanted if node not in self.rows}
        self.pieces += self._stores([(row, node) for node, row in new.items()])
        self.rows |= new

    def _stores(self, stores: list[tuple[int, Node]]) -> list[Piece]:
        needed = ancestry((node for _, node in stores), lambda n: n in self.rows or n.level <= Level.RUN)
        for constant in [node for node in needed if node.level == Level.RUN and node not in self.rows]:
            self.place([constant])
            self.loaded[self.rows[constant]] = constant
        return straight_lines(stores, self.rows, self.new_row, MOST_IN_A_STEP)


def frontier(outputs: Sequence[Node], level: Level) -> list[Node]:
    """The nodes of that level that are outputs, or that faster ones use."""
    return [node for node in ancestry(outputs, lambda node: node.level <= level) if node.level == level]
