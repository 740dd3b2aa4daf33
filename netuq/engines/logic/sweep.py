"""Steady states outside loops: one exact pass, in which a condition recomputes only what it changes."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from netuq.engines.logic.instructions import LANES, SAMPLES, Floats, Table, execute, fill, load, splat, store
from netuq.engines.logic.sources import Source
from netuq.engines.logic.tape import Key, Tape
from netuq.jit.compiling import kernel, subroutine
from netuq.jit.simd import aligned_rows

# How many vectors of samples one pass computes, at most.
_WIDEST = 8
# Conditions are planned in groups, which bounds the planner's memory.
_CONDITIONS_PER_GROUP = 512


class Variant(NamedTuple):
    """One condition: the inputs that it takes from another source, and the rows that it reads."""

    overrides: Mapping[Key, Source]
    outputs: Sequence[int]


class _Segments(NamedTuple):
    """Segment k fetches inputs, runs instructions and emits outputs, from `ends[k]` to `ends[k + 1]`."""

    fetches: Table
    program: Table
    emits: Table
    ends: Table
    constants: Floats


class Sweep:
    """Runs a tape for each variant and sample.

    The first segment holds what no sample changes, and the second the unperturbed network. Each variant
    writes the rows that lie between its overrides and its outputs to a shadow copy, and reads the others
    where they are.
    """

    def __init__(self, tape: Tape, base: Mapping[Key, Source], variants: Sequence[Variant]) -> None:
        self._size = tape.size
        program = tape.program()
        lines = program.tolist()
        fixed: list[tuple[int, Source]] = [(row, value) for value, row in tape.constants.items()]
        fixed += [(row, base[key]) for key, row in tape.inputs.items() if isinstance(base[key], float)]
        sampled = [(row, base[key]) for key, row in tape.inputs.items() if not isinstance(base[key], float)]
        varies = affected(lines, tape.size, [[row for row, _ in sampled]])[0, program[:, 1]]
        shared = np.zeros(tape.size, dtype=bool)
        parts = []
        for first in range(0, len(variants), _CONDITIONS_PER_GROUP):
            group = variants[first : first + _CONDITIONS_PER_GROUP]
            overrides = [
                {tape.inputs[key]: source for key, source in one.overrides.items() if key in tape.inputs}
                for one in group
            ]
            changed = affected(lines, tape.size, [list(rows) for rows in overrides])
            needed = required(lines, tape.size, [one.outputs for one in group])
            shared |= (needed & ~changed).any(axis=0)
            for variant, sources, dirty, wanted in zip(group, overrides, changed, needed, strict=True):
                own = program[(dirty & wanted)[program[:, 1]]]
                own[:, 1:] += tape.size * dirty[own[:, 1:]]
                outputs = np.array(variant.outputs, dtype=np.int32)
                fetches = [(row + tape.size, source) for row, source in sources.items() if wanted[row]]
                parts.append((fetches, own, outputs + tape.size * dirty[outputs]))
        nothing = np.empty(0, dtype=np.int32)
        common = (sampled, program[varies & shared[program[:, 1]]], nothing)
        self._segments = _joined([(fixed, program[~varies], nothing), common, *parts])

    def run(self, bank: Floats) -> Floats:
        """Each variant's outputs, for each column of the bank."""
        count = bank.shape[1]
        width = min(_WIDEST, -(-count // LANES))
        if padding := -count % (width * LANES):
            bank = np.pad(bank, ((0, 0), (0, padding)), mode="edge")
        out = np.empty((len(self._segments.emits), bank.shape[1]))
        _sweep(self._segments, np.ascontiguousarray(bank), aligned_rows(2 * self._size, width, LANES), out)
        return out[:, :count]


def affected(lines: list[list[int]], size: int, seeds: Sequence[Sequence[int]]) -> NDArray[np.bool_]:
    """For each list of rows, the rows that depend on it, itself included."""
    marks = _seeded(size, seeds)
    for _, row, a, b, c in lines:
        marks[row] |= marks[a] | marks[b] | marks[c]
    return _unpacked(marks, len(seeds))


def required(lines: list[list[int]], size: int, seeds: Sequence[Sequence[int]]) -> NDArray[np.bool_]:
    """For each list of rows, the rows on which it depends, itself included."""
    marks = _seeded(size, seeds)
    for _, row, *operands in reversed(lines):
        for operand in operands:
            marks[operand] |= marks[row]
    return _unpacked(marks, len(seeds))


def _seeded(size: int, seeds: Sequence[Sequence[int]]) -> list[int]:
    """A bit for each list, so that one walk over the tape serves them all."""
    bits: dict[tuple[int, ...], int] = {}
    for position, rows in enumerate(map(tuple, seeds)):
        bits[rows] = bits.get(rows, 0) | 1 << position
    marks = [0] * size
    for rows, mask in bits.items():
        for row in rows:
            marks[row] |= mask
    return marks


def _unpacked(marks: list[int], count: int) -> NDArray[np.bool_]:
    length = (count + 7) // 8
    packed = np.frombuffer(b"".join(mark.to_bytes(length, "little") for mark in marks), dtype=np.uint8)
    return np.unpackbits(packed.reshape(-1, length).T, axis=0, count=count, bitorder="little").astype(
        bool, order="C"
    )


def _joined(parts: Sequence[tuple[list[tuple[int, Source]], Table, Table]]) -> _Segments:
    pairs = [fetch for part in parts for fetch in part[0]]
    fetches = np.array(pairs, dtype=float)
    # A constant's source is its place among the constants, counted from the end.
    fixed = np.array([isinstance(source, float) for _, source in pairs])
    constants = fetches[fixed, 1]
    fetches[fixed, 1] = np.arange(-len(constants), 0)
    return _Segments(
        fetches.astype(np.int32),
        np.concatenate([part[1] for part in parts]).astype(np.int32),
        np.concatenate([part[2] for part in parts]).astype(np.int32),
        np.cumsum([(0, 0, 0), *([len(piece) for piece in part] for part in parts)], axis=0, dtype=np.int32),
        constants,
    )


@kernel
def _sweep(segments: _Segments, bank: Floats, rows: Floats, out: Floats) -> None:
    _run_segments(segments, 0, 1, bank, 0, rows, out)
    for column in range(0, bank.shape[1] // LANES, rows.shape[1]):
        _run_segments(segments, 1, len(segments.ends) - 1, bank, column, rows, out)


@subroutine
def _run_segments(
    segments: _Segments, first: int, last: int, bank: Floats, column: int, rows: Floats, out: Floats
) -> None:
    ends, stride, width = segments.ends, bank.shape[1] // LANES, rows.shape[1]
    for segment in range(first, last):
        for at in range(ends[segment, 0], ends[segment + 1, 0]):
            row, source = segments.fetches[at, 0], segments.fetches[at, 1]
            if source < 0:
                fill(rows, width, row, splat(segments.constants[source]))
            else:
                for j in range(width):
                    store(rows, row * width + j, load(bank, source * stride + column + j))
        execute(segments.program, ends[segment, 1], ends[segment + 1, 1], rows, width, SAMPLES)
        for at in range(ends[segment, 2], ends[segment + 1, 2]):
            for j in range(width):
                store(out, at * stride + column + j, load(rows, segments.emits[at] * width + j))
