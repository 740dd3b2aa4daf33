"""All runs of a job on one tape, cut into the instructions that each parameter reaches."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from netuq.engines.job import Job, Run, UnsupportedError
from netuq.engines.logic.equations import Equations
from netuq.engines.logic.instructions import Floats, Table
from netuq.engines.logic.structure import Structure
from netuq.engines.logic.sweep import required
from netuq.engines.logic.tape import Key, Tape
from netuq.jit.compiling import kernel, subroutine
from netuq.model.logic.network import LogicNetwork
from netuq.model.parameters import Kind

# The rows of the tape and the instructions of all slices, which bound the time and memory of planning.
_MOST_ROWS, _MOST_INSTRUCTIONS = 300_000, 100_000_000
# The columns of `Slices.ends`.
LINES, PAIRS = range(2)

Flags = NDArray[np.bool_]


class Slices(NamedTuple):
    """A `program` that works out the rows of some `pairs` of outputs from the rows `inputs`.

    Slice k is the effect of varied parameter k. From `ends[k]` to `ends[k + 1]`, `lines` has the numbers of
    its instructions, and `changed` those of its pairs. Only the `shared` rows need be kept up to date: the
    outputs, and those that some slice reads without changing them. The tape has `size` rows, and the longest
    slice needs `spare` more.
    """

    program: Table
    pairs: Table
    lines: Table
    changed: Table
    ends: Table
    shared: Flags
    inputs: Table
    constant_rows: Table
    constants: Floats
    size: int
    spare: int


def slice_job(job: Job, pairs: NDArray[np.intp], passes: int) -> Slices:
    """The steady states of a job, of which `pairs` has two rows of `Batch.values` in each of its own rows.

    They are exact outside loops. A loop takes `passes` rounds of substitution from its initial values, which
    need not converge. Raises `UnsupportedError` for a job that does not fit a tape.
    """
    network = job.model
    if not isinstance(network, LogicNetwork) or any(run.condition.signals for run in job.runs):
        raise UnsupportedError("Only a logic network without signals fits a tape.")
    if job.has_formulas:
        raise UnsupportedError("Only readouts that are species fit a tape.")
    varied = [(parameter.kind, parameter.index) for parameter in map(network.parameter, job.varied)]
    writer = _Writer(network, varied, job.runs)
    inputs = [writer.tape.input(key) for key in varied]
    outputs = writer.steady(passes)[pairs]
    return _sliced(writer.tape, writer.program(outputs), inputs, outputs)


@subroutine
def cut(slices: Slices, k: int, place: Table, program: Table) -> int:
    """Write slice k as a program that leaves the tape's rows alone, and return its length.

    It reads the parameter from the first spare row, and writes to the others. `place` must hold each row's
    own number, and then says where its new value is.
    """
    first, count = slices.ends[k, LINES], slices.ends[k + 1, LINES] - slices.ends[k, LINES]
    place[np.uint32(slices.inputs[k])] = slices.size
    for at in range(np.uint32(count)):
        line = np.uint32(slices.lines[np.uint32(first + at)])
        program[at, 0] = slices.program[line, 0]
        for column in range(2, 5):
            program[at, column] = place[np.uint32(slices.program[line, column])]
        program[at, 1] = place[np.uint32(slices.program[line, 1])] = slices.size + 1 + at
    return int(count)


class _Writer(Equations):
    """Writes one species after another, for all runs. Runs share all the values that they agree on."""

    def __init__(self, network: LogicNetwork, varied: Sequence[Key], runs: Sequence[Run]) -> None:
        super().__init__(network, varied)
        self._varied, self._structure = set(varied), Structure.of(network)
        self._readouts = [list(map(network.species_index, run.readouts)) for run in runs]
        # For each species, the runs that assign some of its parameters, and what they assign.
        self._touched: list[dict[int, dict[Key, float]]] = [{} for _ in network.species]
        for at, run in enumerate(runs):
            for name, value in run.condition.constants.items():
                parameter = network.parameter(name)
                touched = self._touched[network.species_index(network.species_of(parameter))]
                touched.setdefault(at, {})[parameter.kind, parameter.index] = float(value)
        self._assigned: dict[Key, float] = {}
        self._rows = np.zeros((len(network.species), len(runs)), dtype=np.int32)
        self._starts: list[int] = []

    def parameter(self, kind: str, index: int) -> int:
        if (kind, index) in self._assigned:
            return self.tape.constant(self._assigned[kind, index])
        return super().parameter(kind, index)

    def steady(self, passes: int) -> Table:
        """The rows of the readouts, run after run."""
        structure, wanted = self._structure, self._wanted()
        for component in structure.components:
            runs = np.flatnonzero(wanted[component[0]]).tolist()
            if structure.is_loop(component):
                for index in component:
                    self._rows[index, runs] = [self._initial(index, run) for run in runs]
            for index in component * (passes if structure.is_loop(component) else 1):
                self._write(index, runs)
        return np.concatenate([self._rows[indices, run] for run, indices in enumerate(self._readouts)])

    def program(self, outputs: Table) -> Table:
        """The instructions that the outputs need.

        Within a species, those of one depth and code stand together. The processor then foresees which comes
        next, and none waits for the one before it.
        """
        size, program = self.tape.size, self.tape.program()
        program = program[required(program.tolist(), size, [outputs.ravel().tolist()])[0, program[:, 1]]]
        start = np.array(self._starts)[np.searchsorted(self._starts, program[:, 1], side="right") - 1]
        depths = [0] * size
        for row, a, b, c in np.where(program[:, 1:] >= start[:, None], program[:, 1:], 0).tolist():
            depths[row] = 1 + max(depths[a], depths[b], depths[c])
        order = np.lexsort((program[:, 0], np.take(depths, program[:, 1]), start))
        return np.asarray(program[order])

    def _wanted(self) -> Flags:
        """For each species, the runs in which a readout depends on it."""
        wanted, graph = np.zeros(self._rows.shape, dtype=bool), self._structure.graph
        for run, indices in enumerate(self._readouts):
            wanted[indices, run] = True
        for component in reversed(self._structure.components):
            sources = [source for index in component for source in graph.pred[index]]
            wanted[sources] |= wanted[component].any(axis=0)
        return wanted

    def _initial(self, index: int, run: int) -> int:
        self._assigned = self._touched[index].get(run, {})
        return self.parameter(Kind.Y0, index)

    def _write(self, index: int, runs: list[int]) -> None:
        """Write a species once for each way in which these runs differ on it."""
        self._starts.append(self.tape.size)
        sources, touched = list(self._structure.graph.pred[index]), self._touched[index]
        names = [self.network.species_ids[source] for source in sources]
        written: dict[tuple[int, ...], int] = {}
        rows = []
        for run, levels in zip(runs, self._rows[sources][:, runs].T.tolist(), strict=True):
            if (key := (run if run in touched else -1, *levels)) not in written:
                self._assigned, self.levels = touched.get(run, {}), dict(zip(names, levels, strict=True))
                self.free = self._varied | self._assigned.keys() if self._assigned else self._varied
                written[key] = self.target(index)
            rows.append(written[key])
        self._rows[index, runs] = rows
        if self.tape.size > _MOST_ROWS:
            raise UnsupportedError("The job is too large for one tape.")


def _sliced(tape: Tape, program: Table, inputs: list[int], pairs: Table) -> Slices:
    shared, found = np.zeros(tape.size, dtype=bool), np.empty(len(program), dtype=np.int32)
    shared[pairs] = True
    lines, changed = [], []
    ends = np.zeros((len(inputs) + 1, 2), dtype=np.int32)
    for k, source in enumerate(inputs):
        dirty = np.zeros(tape.size, dtype=bool)
        dirty[source] = True
        lines.append(found[: _reach(program, dirty, shared, found)].copy())
        changed.append(np.flatnonzero(dirty[pairs[:, 0]] | dirty[pairs[:, 1]]))
        ends[k + 1] = ends[k] + (len(lines[k]), len(changed[k]))
        if ends[k + 1, LINES] > _MOST_INSTRUCTIONS:
            raise UnsupportedError("The job is too large for one tape.")
    return Slices(
        program,
        pairs,
        np.concatenate(lines, dtype=np.int32),
        np.concatenate(changed, dtype=np.int32),
        ends,
        shared,
        np.array(inputs, dtype=np.int32),
        np.array(list(tape.constants.values()), dtype=np.int32),
        np.array(list(tape.constants), dtype=float),
        tape.size,
        1 + max(map(len, lines)),
    )


@kernel
def _reach(program: Table, dirty: Flags, shared: Flags, lines: Table) -> int:
    """Follow the `dirty` rows through a program. List the `lines` that they reach, and count them."""
    count = 0
    for at in range(len(program)):
        a, b, c = np.uint32(program[at, 2]), np.uint32(program[at, 3]), np.uint32(program[at, 4])
        if dirty[a] | dirty[b] | dirty[c]:
            dirty[program[at, 1]], lines[count] = True, at
            count += 1
            for row in (a, b, c):
                shared[row] |= not dirty[row]
    return count
