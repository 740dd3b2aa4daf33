"""The part of a network that must be integrated, as tables for the compiled solvers."""

from collections.abc import Collection, Mapping
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from netuq.engines.logic.equations import CLOCK, Equations
from netuq.engines.logic.instructions import LANES, SAMPLES, Floats, Table, execute, fill, load, splat, store
from netuq.engines.logic.structure import Structure
from netuq.engines.logic.tape import Key
from netuq.jit.compiling import inlined
from netuq.model.logic.network import LogicNetwork
from netuq.model.parameters import Kind

# The columns of `System.species`. The instructions from BEFORE to AFTER give the species' target, and those
# from AFTER to END follow from its new level. FEEDBACK marks one that is read before it is updated.
LEVEL, TARGET, TAU, BEFORE, AFTER, END, FEEDBACK = range(7)
_MIXED, _TIMED = -1, -2


class System(NamedTuple):
    """Species in the order of computation, grouped into components: first, end, and whether it is a loop.

    The first `setup` instructions depend on no species. Those of them from `timed` on depend on the row
    `clock`, which is -1 if no parameter moves with time. `taus` holds the row of each distinct tau.
    """

    program: Table
    timed: int
    setup: int
    clock: int
    size: int
    species: Table
    components: Table
    taus: Table
    input_rows: Table
    constant_rows: Table
    constants: Floats


def build_system(
    network: LogicNetwork,
    structure: Structure,
    members: set[int],
    free: Collection[Key],
    degrees: Mapping[Key, int] | None = None,
) -> tuple[System, list[int], list[Key]]:
    """The system of some species and all they depend on, their order in it, and the keys of its inputs."""
    components = [component for component in structure.components if component[0] in members]
    order = [index for component in components for index in component]
    place = {index: at for at, index in enumerate(order)}
    equations = Equations(network, free, degrees)
    tape = equations.tape
    levels = [tape.input(("level", index)) for index in order]
    equations.levels = {network.species_ids[index]: row for index, row in zip(order, levels, strict=True)}
    targets, written = [], []
    for index in order:
        targets.append(equations.target(index))
        written.append(tape.size)
    taus, tau_classes = np.unique(
        [equations.parameter(Kind.TAU, index) for index in order], return_inverse=True
    )

    program, clock = tape.program(), tape.inputs.get(CLOCK, -1)
    slots = _slots(program, levels, clock, np.searchsorted(written, program[:, 1], side="right"))
    bounds = np.searchsorted(np.sort(slots), np.arange(2 * len(order) + 1))
    feedback = [
        any(place.get(user, len(order)) <= place[index] for user in structure.graph[index]) for index in order
    ]
    inputs = {key: row for key, row in tape.inputs.items() if key[0] != "level"}
    spans = pairwise(accumulate(map(len, components), initial=0))
    columns = levels, targets, tau_classes, bounds[:-1:2], bounds[1::2], bounds[2::2], np.array(feedback)
    system = System(
        program[np.argsort(slots, kind="stable")],
        int((slots < -1).sum()),
        int(bounds[0]),
        clock,
        tape.size,
        _table(np.column_stack(columns)),
        _table([(*span, structure.is_loop(group)) for span, group in zip(spans, components, strict=True)]),
        _table(taus),
        _table(list(inputs.values())),
        _table(list(tape.constants.values())),
        np.array(list(tape.constants)),
    )
    return system, order, list(inputs)


def _table(values: object) -> Table:
    return np.array(values, dtype=np.int32, order="C")


def _slots(program: Table, levels: list[int], clock: int, owners: NDArray[np.intp]) -> NDArray[np.intp]:
    """When each instruction runs: -2 at setup, -1 with the clock, 2k before and 2k + 1 after species k."""
    follows = {row: at for at, row in enumerate(levels)} | {clock: _TIMED}
    slots = []
    for (_, row, *operands), owner in zip(program.tolist(), owners.tolist(), strict=True):
        sources = {follows[operand] for operand in operands if operand in follows}
        if sources:
            follows[row] = sources.pop() if len(sources) == 1 else _MIXED
        if row not in follows:
            slots.append(-2)
        elif follows[row] == _TIMED:
            slots.append(-1)
        else:
            slots.append(2 * owner if follows[row] == _MIXED else 2 * follows[row] + 1)
    return np.array(slots, dtype=np.intp)


@inlined
def load_parameters(
    system: System, inputs: Floats, cases: NDArray[np.intp], rows: Floats, width: int, copies: int
) -> None:
    """Give each group of `copies` vectors the parameters of the next `LANES` cases, and run the setup."""
    for at in range(len(system.constants)):
        fill(rows, width, system.constant_rows[at], splat(system.constants[at]))
    for j in range(0, width, copies):
        for lane in range(LANES):
            case = case_at(cases, j // copies, lane)
            for at in range(len(system.input_rows)):
                rows[system.input_rows[at], j, lane] = inputs[case, at]
        for row in system.input_rows:
            for copy in range(1, copies):
                store(rows, row * width + j + copy, load(rows, row * width + j))
    execute(system.program, 0, system.setup, rows, width, SAMPLES)


@inlined
def case_at(cases: NDArray[np.intp], group: int, lane: int) -> int:
    """The case in a lane. Spare lanes repeat the last one."""
    case: int = cases[min(group * LANES + lane, len(cases) - 1)]
    return case
