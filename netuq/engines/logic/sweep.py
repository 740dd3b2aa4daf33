"""Steady states outside loops: one exact pass, in which a condition recomputes only what it changes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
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
# A plan ends at so many lines. A job that needs several keeps none, and makes them again as it runs.
_LINES_PER_PLAN = 2**23


class Variant(NamedTuple):
    """One condition: the inputs that it takes from another source, and the rows that it reads.

    It finds the sweep's `levels` in the bank `shift` rows further on than the base does.
    """

    overrides: Mapping[Key, Source]
    outputs: Sequence[int]
    shift: int = 0


class _Segment(NamedTuple):
    """Each row of `fetches` has a row of the tape, its source, and whether that is a constant."""

    fetches: Floats
    program: Table
    emits: Table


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

    def __init__(
        self, tape: Tape, base: Mapping[Key, Source], variants: Sequence[Variant], levels: Iterable[Key] = ()
    ) -> None:
        self._size, self._inputs, self._program = tape.size, tape.inputs, tape.program()
        self._variants, self._outputs = variants, sum(len(variant.outputs) for variant in variants)
        constants = {row: value for value, row in tape.constants.items()}
        self._base = _fetches(constants | {row: base[key] for key, row in tape.inputs.items()})
        self._levels = _fetches({tape.inputs[key]: base[key] for key in levels})
        plan = next(self._plans())
        self._only_plan = plan if len(plan.ends) == len(variants) + 3 else None

    def run(self, bank: Floats) -> Floats:
        """Each variant's outputs, for each column of the bank."""
        count = bank.shape[1]
        width = min(_WIDEST, -(-count // LANES))
        if padding := -count % (width * LANES):
            bank = np.pad(bank, ((0, 0), (0, padding)), mode="edge")
        bank, rows = np.ascontiguousarray(bank), aligned_rows(2 * self._size, width, LANES)
        out, done = np.empty((self._outputs, bank.shape[1])), 0
        for plan in self._plans() if self._only_plan is None else [self._only_plan]:
            _sweep(plan, bank, rows, out[done:])
            done += len(plan.emits)
        return out[:, :count]

    def _plans(self) -> Iterator[_Segments]:
        program, lines, nothing = self._program, self._program.tolist(), np.empty(0, dtype=np.int32)
        fixed, sampled = self._base[self._base[:, 2] == 1], self._base[self._base[:, 2] == 0]
        varies = affected(lines, self._size, [sampled[:, 0].astype(int).tolist()])[0, program[:, 1]]
        shared = np.zeros(self._size, dtype=bool)

        def joined(own: list[_Segment]) -> _Segments:
            common = _Segment(sampled, program[varies & shared[program[:, 1]]], nothing)
            return _joined([_Segment(fixed, program[~varies], nothing), common, *own])

        segments: list[_Segment] = []
        length = 0
        for segment in self._own_segments(lines, shared):
            if length > _LINES_PER_PLAN:
                yield joined(segments)
                segments, length = [], 0
            segments.append(segment)
            length += len(segment.program) + len(segment.fetches)
        yield joined(segments)

    def _own_segments(self, lines: list[list[int]], shared: NDArray[np.bool_]) -> Iterator[_Segment]:
        """That of each variant. The rows that they read without changing them are marked in `shared`."""
        size, program, level_rows = self._size, self._program, self._levels[:, 0].astype(int)
        rows, shadows = np.arange(2 * size, dtype=np.int32).reshape(2, -1)
        line_of = np.full(size, -1)
        line_of[program[:, 1]] = np.arange(len(program))
        is_computed, after_levels = line_of >= 0, affected(lines, size, [level_rows.tolist()])[0]
        for first in range(0, len(self._variants), _CONDITIONS_PER_GROUP):
            group = self._variants[first : first + _CONDITIONS_PER_GROUP]
            overrides = [
                {
                    self._inputs[key]: source
                    for key, source in variant.overrides.items()
                    if key in self._inputs
                }
                for variant in group
            ]
            changed = affected(lines, size, list(map(list, overrides)))
            changed[[variant.shift > 0 for variant in group]] |= after_levels
            needed = required(lines, size, [variant.outputs for variant in group])
            shared |= (needed & ~changed).any(axis=0)
            for variant, sources, dirty, wanted in zip(group, overrides, changed, needed, strict=True):
                shadowed = np.where(dirty, shadows, rows)
                own = program.take(line_of[dirty & wanted & is_computed], axis=0)
                own[:, 1:] = shadowed.take(own[:, 1:])
                fetches = _fetches({row + size: source for row, source in sources.items() if wanted[row]})
                if variant.shift:
                    shifted = self._levels[wanted[level_rows]] + np.array([size, variant.shift, 0])
                    fetches = np.concatenate([fetches, shifted])
                yield _Segment(fetches, own, shadowed.take(np.array(variant.outputs, dtype=np.intp)))


def _fetches(sources: Mapping[int, Source]) -> Floats:
    rows = [(row, source, isinstance(source, float)) for row, source in sources.items()]
    return np.array(rows, dtype=float).reshape(-1, 3)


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
    # Turning the bytes over before they are unpacked is faster than np.unpackbits along an axis.
    by_byte, bits = np.ascontiguousarray(packed.reshape(-1, length).T), 1 << np.arange(8, dtype=np.uint8)
    return np.asarray((by_byte[:, None] & bits[:, None]) != 0).reshape(-1, len(marks))[:count]


def _joined(parts: Sequence[_Segment]) -> _Segments:
    fetches = np.concatenate([part.fetches for part in parts])
    # A constant's source is its place among the constants, counted from the end.
    fixed = fetches[:, 2] == 1
    constants = fetches[fixed, 1]
    fetches[fixed, 1] = np.arange(-len(constants), 0)
    return _Segments(
        fetches[:, :2].astype(np.int32, order="C"),
        np.concatenate([part.program for part in parts], dtype=np.int32),
        np.concatenate([part.emits for part in parts], dtype=np.int32),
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
