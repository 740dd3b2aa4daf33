"""All runs of a job on one tape, cut into the instructions that each parameter reaches."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from netuq.engines.job import Job, UnsupportedError
from netuq.engines.logic.equations import Equations
from netuq.engines.logic.instructions import Floats, Table
from netuq.engines.logic.structure import Structure
from netuq.engines.logic.sweep import affected, required
from netuq.engines.logic.tape import Key, Tape
from netuq.model.logic.network import LogicNetwork
from netuq.model.parameters import Kind

# The rows of the tape and the instructions of all slices, which bound the time and memory of planning.
_MOST_ROWS, _MOST_INSTRUCTIONS = 300_000, 25_000_000
_SLICES_PER_GROUP = 256
# The columns of `Slices.ends`.
PROGRAM, KEEPS, PAIRS = range(3)


class Slices(NamedTuple):
    """Slice k is the effect of varied parameter k, and lies from `ends[k]` to `ends[k + 1]` in three tables.

    It reads the parameter from the row `size`, and writes only to the rows after that. `keeps` has the rows
    that it would replace, each beside its new value. `pairs` has the number of each pair of outputs that it
    changes, and their two rows. The last slice works out everything in place, from the rows `inputs`.
    """

    program: Table
    keeps: Table
    pairs: Table
    ends: Table
    inputs: Table
    constant_rows: Table
    constants: Floats
    size: int
    rows: int


def slice_job(job: Job, pairs: NDArray[np.intp], passes: int) -> Slices:
    """The steady states of a job, of which `pairs` has two rows of `Batch.values` in each of its own rows.

    They are exact outside loops. A loop takes `passes` rounds of substitution from its initial values, which
    need not converge. Raises `UnsupportedError` for a job that does not fit a tape.
    """
    network = job.model
    if not isinstance(network, LogicNetwork) or any(run.condition.signals for run in job.runs):
        raise UnsupportedError("Only a logic network without signals fits a tape.")
    varied = [(parameter.kind, parameter.index) for parameter in map(network.parameter, job.varied)]
    writer = _Writer(network, varied, passes)
    inputs = [writer.tape.input(key) for key in varied]
    outputs = [row for run in job.runs for row in writer.steady(run.condition.constants, run.readouts)]
    return _sliced(writer.tape, inputs, np.array(outputs)[pairs])


class _Writer(Equations):
    """Writes one run after another. The tape holds no value twice, so runs share all that they agree on."""

    def __init__(self, network: LogicNetwork, varied: Sequence[Key], passes: int) -> None:
        super().__init__(network, varied)
        self._varied, self._passes, self._structure = set(varied), passes, Structure(network)
        self._assigned: dict[Key, float] = {}
        self._written: dict[tuple[int, ...], int] = {}

    def parameter(self, kind: str, index: int) -> int:
        if (kind, index) in self._assigned:
            return self.tape.constant(self._assigned[kind, index])
        return super().parameter(kind, index)

    def steady(self, condition: Mapping[str, float], readouts: Sequence[str]) -> list[int]:
        """The rows of the readouts under a condition."""
        network, structure, ids = self.network, self._structure, self.network.species_ids
        parameters = list(map(network.parameter, condition))
        self._assigned = {
            (parameter.kind, parameter.index): float(condition[parameter.name]) for parameter in parameters
        }
        self.free = self._varied | self._assigned.keys()
        touched = {network.species_index(network.species_of(parameter)) for parameter in parameters}
        wanted = structure.upstream(map(network.species_index, readouts))
        for component in (group for group in structure.components if group[0] in wanted):
            if structure.is_loop(component):
                self.levels |= {ids[index]: self.parameter(Kind.Y0, index) for index in component}
            for index in component * (self._passes if structure.is_loop(component) else 1):
                self.levels[ids[index]] = self.target(index) if index in touched else self._untouched(index)
            if self.tape.size > _MOST_ROWS:
                raise UnsupportedError("The job is too large for one tape.")
        return [self.levels[name] for name in readouts]

    def _untouched(self, index: int) -> int:
        ids = self.network.species_ids
        key = index, *(self.levels[ids[source]] for source in self._structure.graph.pred[index])
        if key not in self._written:
            self._written[key] = self.target(index)
        return self._written[key]


def _sliced(tape: Tape, inputs: list[int], pairs: NDArray[np.intp]) -> Slices:
    size, program = tape.size, tape.program()
    program = program[required(program.tolist(), size, [pairs.ravel().tolist()])[0, program[:, 1]]]
    lines, numbered = program.tolist(), np.column_stack([np.arange(len(pairs)), pairs])
    # Only a row that some slice reads without changing it need be kept up to date.
    shared = np.zeros(size, dtype=bool)
    parts, total = [], 0
    for first in range(0, len(inputs), _SLICES_PER_GROUP):
        group = inputs[first : first + _SLICES_PER_GROUP]
        for source, dirty in zip(group, affected(lines, size, [[row] for row in group]), strict=True):
            own, changed = program[dirty[program[:, 1]]], numbered[dirty[pairs].any(axis=1)]
            written, place = np.append(source, own[:, 1]), np.arange(size)
            place[written] = size + np.arange(len(written))
            own[:, 1:], changed[:, 1:] = place[own[:, 1:]], place[changed[:, 1:]]
            read = np.append(own[:, 2:], changed[:, 1:])
            shared[read[read < size]] = True
            parts.append((own, np.column_stack([written, place[written]]), changed))
            if (total := total + len(own)) > _MOST_INSTRUCTIONS:
                raise UnsupportedError("The job is too large for one tape.")
    longest = max(len(keeps) for _, keeps, _ in parts)
    parts = [(own, keeps[shared[keeps[:, 0]]], changed) for own, keeps, changed in parts]
    parts.append((program, np.empty((0, 2), dtype=np.intp), numbered))
    programs, keeps, changes = (np.concatenate(column, dtype=np.int32) for column in zip(*parts, strict=True))
    return Slices(
        programs,
        keeps,
        changes,
        np.cumsum([(0, 0, 0), *(list(map(len, part)) for part in parts)], axis=0, dtype=np.int32),
        np.array(inputs, dtype=np.int32),
        np.array(list(tape.constants.values()), dtype=np.int32),
        np.array(list(tape.constants), dtype=float),
        size,
        size + longest,
    )
