"""One step of Rodas5P, as a routine made for one model.

Rodas5P is an L-stable Rosenbrock method of order 5, with an error estimate of order 4. The coefficients are
those of Steinebach (2023), doi:10.1007/s10543-023-00967-x. Stage s solves

    (I / (GAMMA h) - J) k_s = f(t + NODES[s] h, y + sum A[s][j] k_j) + sum C[s][j] k_j / h + D[s] h df/dt

and the last stage is both the last correction and the estimate of the error.
"""

from __future__ import annotations

from functools import partial

from netuq.engines.kinetic.graph import Level, Node, gradients
from netuq.engines.kinetic.linear import decompose, solve
from netuq.engines.kinetic.linear_loops import LoopedFactors, needs_loops
from netuq.engines.kinetic.workspace import Workspace, frontier

# fmt: off
GAMMA = 0.21193756319429014
_A6 = (-7.502846399306121, 2.561846144803919, -11.627539656261098, -0.18268767659942256, 0.030198172008377946)
A = (
    (),
    (3.0,),
    (2.849394379747939, 0.45842242204463923),
    (-6.954028509809101, 2.489845061869568, -10.358996098473584),
    (2.8029986275628964, 0.5072464736228206, -0.3988312541770524, -0.04721187230404641),
    _A6,
    (*_A6, 1.0),
    (*_A6, 1.0, 1.0),
)
C = (
    (),
    (-14.155112264123755,),
    (-17.97296035885952, -2.859693295451294),
    (147.12150275711716, -1.41221402718213, 71.68940251302358),
    (165.43517024871676, -0.4592823456491126, 42.90938336958603, -5.961986721573306),
    (24.854864614690072, -3.0009227002832186, 47.4931110020768, 5.5814197821558125, -0.6610691825249471),
    (30.91273214028599, -3.1208243349937974, 77.79954646070892, 34.28646028294783, -19.097331116725623,
     -28.087943162872662),
    (37.80277123390563, -3.2571969029072276, 112.26918849496327, 66.9347231244047, -40.06618937091002,
     -54.66780262877968, -9.48861652309627),
)
NODES = (0.0, 0.6358126895828704, 0.4095798393397535, 0.9769306725060716, 0.4288403609558664, 1.0, 1.0, 1.0)
D = (GAMMA, -0.42387512638858027, -0.3384627126235924, 1.8046452872882734, 2.325825639765069, 0.0, 0.0, 0.0)
# fmt: on


def try_step(
    space: Workspace, rates: list[Node], states: list[Node], time: Node, y: list[Node], t: Node, size: Node
) -> tuple[Node, list[list[Node]]]:
    """Add a step of that `size` from `y` at `t`, for rates that are functions of the `states` and the `time`.

    Returns a variable that keeps the size, and the stages. The last of those estimates each error, and the
    step ends at its sum with the `states`.
    """
    graph = space.graph
    inverse, extra = graph.leaf(Level.STEP), space.leaves(len(y))
    h = graph.leaf(Level.STEP)
    space.place([h, inverse])
    matrix, drift = _linearised(rates, [*states, time], inverse)
    space.assign({h: size, inverse: 1.0 / size, time: t} | dict(zip(states, y, strict=True)))
    right = [rate + more for rate, more in zip(rates, extra, strict=True)]
    stage, outputs = (_looped if needs_loops(matrix) else _unrolled)(space, matrix, right)
    # A copy, since the same node may be part of a rate, which each stage works out afresh.
    copies = {slope: space.leaves(1)[0] for slope in dict.fromkeys(drift) if slope.level > Level.NEVER}
    space.assign({copy: slope for slope, copy in copies.items()})
    drift = [copies.get(slope, slope) for slope in drift]

    shared = [inverse] * len(y), [h] * len(y)
    kept: list[list[Node]] = []
    for number, node in enumerate(NODES):
        if number:
            kept.append(space.leaves(len(y)))
        rule = partial(_open_stage, number)
        space.assign_each({time: t + node * h}, rule, states, extra, y, drift, *shared, outputs, *kept)
        space.pieces.append([("call", stage)])
    return h, [*kept, outputs]


def _open_stage(
    number: int,
    state: Node,
    extra: Node,
    y: Node,
    drift: Node,
    inverse: Node,
    h: Node,
    last: Node,
    *kept: Node,
) -> dict[Node, Node]:
    """Where a stage reads one state, and what it adds to its rate. The `last` stage joins those `kept`."""
    graph, earlier = state.graph, [*kept[:-1], last][:number]
    point = state + last if number > len(_A6) else graph.total([y, *map(Node.__mul__, earlier, A[number])])
    added = inverse * graph.total(map(Node.__mul__, earlier, C[number])) + (D[number] * h) * drift
    return {extra: added, state: point} | ({kept[-1]: last} if kept else {})


def _unrolled(space: Workspace, matrix: list[dict[int, Node]], right: list[Node]) -> tuple[int, list[Node]]:
    """Decompose the matrix now. Returns a routine that solves for `right`, and where it leaves the result."""
    pivots = decompose(matrix)
    factors = [n for p in pivots for n in (p.inverse, *p.below.values(), *p.beside.values())]
    solution = solve(pivots, right)
    space.keep([*frontier(solution, Level.STEP), *factors])
    outputs = space.leaves(len(right))
    return space.library.add(space.lines(dict(zip(outputs, solution, strict=True)))), outputs


def _looped(space: Workspace, matrix: list[dict[int, Node]], right: list[Node]) -> tuple[int, list[Node]]:
    """As `_unrolled`, for a large matrix."""
    factors = LoopedFactors(matrix, space.allocate)
    space.keep(frontier(right, Level.STEP))
    space.pieces.append(factors.clear())
    space.assign(
        {
            space.variable_in(factors.entry(row, column)): value
            for row, entries in enumerate(matrix)
            for column, value in entries.items()
        }
    )
    space.pieces.append(factors.decompose())
    outputs = list(map(space.variable_in, factors.vector))
    pieces = space.lines(dict(zip(outputs, right, strict=True)))
    return space.library.add([*pieces, factors.solve()]), outputs


def _linearised(
    rates: list[Node], variables: list[Node], inverse: Node
) -> tuple[list[dict[int, Node]], list[Node]]:
    """The matrix of a step, and the derivative of each rate by the time, which is the last variable."""
    zero, matrix, drift = inverse.graph.node(0.0), [], []
    for position, row in enumerate(gradients(rates, variables)):
        drift.append(row.get(len(rates), zero))
        entries = {column: -slope for column, slope in row.items() if column < len(rates)}
        matrix.append(entries | {position: inverse * (1 / GAMMA) - row.get(position, zero)})
    return matrix, drift
