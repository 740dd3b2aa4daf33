"""Metropolis moves of a few parameters at a time, and a compiled sweep of them over a network's slices."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from netuq.engines.logic.instructions import LANES, SAMPLES, Table, execute, load, store
from netuq.engines.logic.slices import LINES, PAIRS, Slices, cut
from netuq.jit.compiling import inlined, kernel, subroutine
from netuq.jit.simd import Vector, aligned_rows, log2, where
from netuq.sampling.metropolis import TARGET_ACCEPTANCE, Floats, Walkers, accept
from netuq.training.outcomes.detection import Detector, real_change
from netuq.training.outcomes.reports import Classes, Reports, fill_tables
from netuq.training.problem.priors import HIGH, LOW, prior_term

# The best rate for a random walk in one dimension (Gelman, Roberts and Gilks 1996).
_TARGET_ALONE = 0.44
# A switch stays where its noise is below this. If it always flipped, an idle one would only alternate.
_RESTS_BELOW = -1.0
# So many probabilities are multiplied before a logarithm is taken.
_FACTORS = 8
_prior_term = inlined(prior_term)


class Moves(NamedTuple):
    """Move k changes the parameters `members[starts[k] : starts[k + 1]]`. The rest has a row per parameter.

    `priors` is `Prior.table`, and `longest` bounds the standard deviation of a step.
    """

    members: NDArray[np.intp]
    starts: NDArray[np.intp]
    priors: Floats
    log: NDArray[np.bool_]
    switch: NDArray[np.bool_]
    longest: Floats


class Candidate(NamedTuple):
    """Each walker's proposal. Between moves it equals the walker's own position."""

    position: Floats
    log_prior: Floats
    log_likelihood: Floats


class Sliced(NamedTuple):
    """A likelihood of outcomes on a tape. Its own parameters follow the tape's in a walker's position.

    `entries` has, for each experiment, its row of `Memory.tables` under a call of a decrease. The curve is
    learnt where `width` is NaN.
    """

    slices: Slices
    detector: Detector
    classes: Classes
    entries: NDArray[np.intp]
    width: float

    @classmethod
    def of(cls, slices: Slices, reports: Reports) -> Sliced:
        """The likelihood of these reports, whose levels are the pairs of the slices."""
        width = math.nan if reports.learns_curve else reports.curve(reports.nominal)[1]
        entries = 9 * reports.class_of_row + reports.observed
        return cls(slices, reports.detector, reports.classes, entries, float(width))

    def memory(self, walkers: int) -> Memory:
        """Room for that many walkers, which are the lanes."""
        slices, lanes = self.slices, walkers + -walkers % LANES
        rows = aligned_rows(slices.size + slices.spare, lanes)
        rows[slices.constant_rows] = slices.constants[:, None]
        place, program = np.arange(slices.size, dtype=np.int32), np.empty((slices.spare, 5), dtype=np.int32)
        tables = aligned_rows(len(self.classes.shift), 3, 3, lanes)
        tables[:] = 1.0
        by_experiment, by_lane = aligned_rows(3, len(self.entries), lanes), aligned_rows(4, lanes)
        return Memory(place, program, rows, tables, *by_experiment, *by_lane)


class Memory(NamedTuple):
    """What a sweep keeps, with the lanes along the last axis.

    `place` and `program` are those of `cut`, `rows` the tape's, and `tables` those of `fill_tables`. For each
    experiment there is log2 of its report's probability, now and under a move, and its `real_change`.
    """

    place: Table
    program: Table
    rows: Floats
    tables: Floats
    logs: Floats
    new_logs: Floats
    reals: Floats
    change: Floats
    moved: Floats
    scale: Floats
    steepness: Floats


@kernel
def propose_move(moves: Moves, move: int, walkers: Walkers, noise: Floats, candidate: Candidate) -> None:
    """Flip the move's switches, and give its other parameters a normal step, reflected at the bounds.

    `noise` has a row for each member of the move.
    """
    for w in range(len(walkers.beta)):
        log_prior = walkers.log_prior[w]
        for at in range(moves.starts[move], moves.starts[move + 1]):
            i = moves.members[at]
            old, push = walkers.position[w, i], noise[at - moves.starts[move], w]
            if moves.switch[i]:
                new = old if push < _RESTS_BELOW else 1 - old
            else:
                new = old + walkers.factor[w, 0, i] * push
                while not moves.priors[i, LOW] <= new <= moves.priors[i, HIGH]:
                    new = 2 * moves.priors[i, LOW if new < moves.priors[i, LOW] else HIGH] - new
            candidate.position[w, i] = new
            log_prior += _prior_term(new, moves.priors[i]) - _prior_term(old, moves.priors[i])
        candidate.log_prior[w] = log_prior


@kernel
def settle_move(
    moves: Moves, move: int, walkers: Walkers, uniform: Floats, gain: float, candidate: Candidate
) -> None:
    """Accept or refuse each proposal, and tune the move's steps by `gain`."""
    # Copying whole positions would cost more than a large network's slice, so only the members are copied.
    accept(walkers, candidate.position[:, :0], candidate.log_prior, candidate.log_likelihood, uniform)
    first, last = moves.starts[move], moves.starts[move + 1]
    wanted = _TARGET_ALONE if last - first == 1 else TARGET_ACCEPTANCE
    for at in range(first, last):
        i = moves.members[at]
        for w in range(len(uniform)):
            settled = candidate.position[w, i] if uniform[w] < walkers.chance[w] else walkers.position[w, i]
            candidate.position[w, i] = walkers.position[w, i] = settled
            tuned = walkers.factor[w, 0, i] * (1 + gain * (walkers.chance[w] - wanted))
            walkers.factor[w, 0, i] = min(tuned, moves.longest[i])


@kernel
def restart(sliced: Sliced, moves: Moves, memory: Memory, position: Floats, log_likelihood: Floats) -> None:
    """Work out the whole tape at these positions, and their log-likelihoods."""
    slices, width = sliced.slices, len(memory.change) // LANES
    for i in range(len(slices.inputs)):
        _put(moves, position, i, memory.rows[slices.inputs[i]])
    execute(slices.program, 0, len(slices.program), memory.rows, width, SAMPLES)
    _score(sliced, position, memory)
    for w in range(len(position)):
        log_likelihood[w] = memory.change[w]


@kernel
def sweep(
    sliced: Sliced,
    moves: Moves,
    memory: Memory,
    walkers: Walkers,
    random: tuple[NDArray[np.intp], Floats, Floats],
    gain: float,
    candidate: Candidate,
    accepted: Floats,
) -> None:
    """After a `restart`, move each parameter in the given order, and work out only what it changes."""
    order, noise, uniform = random
    _score(sliced, walkers.position, memory)
    for at, move in enumerate(order):
        propose_move(moves, move, walkers, noise[at], candidate)
        _put(moves, candidate.position, move, memory.rows[sliced.slices.size])
        _attempt(sliced, move, memory)
        for w in range(len(walkers.beta)):
            candidate.log_likelihood[w] = walkers.log_likelihood[w] + memory.change[w]
        settle_move(moves, move, walkers, uniform[at], gain, candidate)
        for w in range(len(walkers.beta)):
            memory.moved[w] = uniform[at, w] < walkers.chance[w]
            accepted[w] += memory.moved[w]
        _keep(sliced.slices, move, memory)


@kernel
def sweep_reports(
    sliced: Sliced,
    moves: Moves,
    memory: Memory,
    walkers: Walkers,
    random: tuple[NDArray[np.intp], Floats, Floats],
    gain: float,
    candidate: Candidate,
    accepted: Floats,
) -> None:
    """As `sweep`, for the likelihood's own parameters, which leave the tape alone."""
    order, noise, uniform = random
    size, first_of_curve = len(sliced.slices.inputs), len(moves.log) - (2 if math.isnan(sliced.width) else 0)
    stale = True
    for at, move in enumerate(order):
        propose_move(moves, move, walkers, noise[at], candidate)
        fill_tables(sliced.classes, candidate.position[:, size:], memory.tables)
        if stale or move >= first_of_curve:
            _put_curve(sliced, candidate.position, memory)
            _detect_all(sliced, memory)
        stale = move >= first_of_curve
        _total(sliced, memory)
        for w in range(len(walkers.beta)):
            candidate.log_likelihood[w] = memory.change[w]
        settle_move(moves, move, walkers, uniform[at], gain, candidate)
        for w in range(len(walkers.beta)):
            accepted[w] += walkers.chance[w]


@subroutine
def _score(sliced: Sliced, position: Floats, memory: Memory) -> None:
    """Work out each experiment's probability from the tape as it stands, and their logarithm in `change`."""
    width = len(memory.change) // LANES
    fill_tables(sliced.classes, position[:, len(sliced.slices.inputs) :], memory.tables)
    _put_curve(sliced, position, memory)
    memory.change.fill(0.0)
    for row in range(len(sliced.entries)):
        for j in range(width):
            log = _log_probability(sliced, memory, row, width, j)
            store(memory.logs, row * width + j, log)
            store(memory.change, j, load(memory.change, j) + math.log(2) * log)


@subroutine
def _put_curve(sliced: Sliced, position: Floats, memory: Memory) -> None:
    learnt, last = math.isnan(sliced.width), position.shape[1] - 1
    for w in range(len(position)):
        memory.scale[w] = math.exp(-position[w, last - 1]) if learnt else 1.0
        memory.steepness[w] = math.exp(-position[w, last]) if learnt else 1 / sliced.width


@subroutine
def _detect_all(sliced: Sliced, memory: Memory) -> None:
    width = len(memory.change) // LANES
    for row in range(len(sliced.entries)):
        for j in range(width):
            store(memory.reals, row * width + j, _real(sliced, memory, row, width, j))


@inlined
def _real(sliced: Sliced, memory: Memory, row: int, width: int, j: int) -> Vector:
    pairs, place = sliced.slices.pairs, memory.place
    before = load(memory.rows, place[pairs[row, 0]] * width + j)
    after = load(memory.rows, place[pairs[row, 1]] * width + j)
    return real_change(sliced.detector, before, after, load(memory.scale, j), load(memory.steepness, j))


@inlined
def _log_probability(sliced: Sliced, memory: Memory, row: int, width: int, j: int) -> Vector:
    real = _real(sliced, memory, row, width, j)
    return log2(_probability(memory.tables, sliced.entries[row], width, j, real))


@subroutine
def _total(sliced: Sliced, memory: Memory) -> None:
    """Write each lane's log-likelihood into `change`."""
    entries, tables, reals, width = sliced.entries, memory.tables, memory.reals, len(memory.change) // LANES
    memory.change.fill(0.0)
    for first in range(0, len(entries), _FACTORS):
        for j in range(width):
            product = _probability(tables, entries[first], width, j, load(reals, first * width + j))
            for row in range(first + 1, min(first + _FACTORS, len(entries))):
                product = product * _probability(tables, entries[row], width, j, load(reals, row * width + j))
            store(memory.change, j, load(memory.change, j) + math.log(2) * log2(product))


@inlined
def _probability(tables: Floats, entry: int, width: int, j: int, real: Vector) -> Vector:
    none = load(tables, (entry + 3) * width + j)
    called = where(real < 0.0, load(tables, entry * width + j), load(tables, (entry + 6) * width + j))
    return none + abs(real) * (called - none)


@inlined
def _put(moves: Moves, position: Floats, i: int, row: Floats) -> None:
    for w in range(len(position)):
        row[w] = math.exp(position[w, i]) if moves.log[i] else position[w, i]


@subroutine
def _attempt(sliced: Sliced, k: int, memory: Memory) -> None:
    """Run slice k, and find the change in each lane's log-likelihood."""
    slices, width = sliced.slices, len(memory.change) // LANES
    execute(memory.program, 0, cut(slices, k, memory.place, memory.program), memory.rows, width, SAMPLES)
    for w in range(len(memory.change)):
        memory.change[w] = 0.0
    for at in range(slices.ends[k, PAIRS], slices.ends[k + 1, PAIRS]):
        row = slices.changed[at]
        for j in range(width):
            new = _log_probability(sliced, memory, row, width, j)
            store(memory.new_logs, row * width + j, new)
            gained = math.log(2) * (new - load(memory.logs, row * width + j))
            store(memory.change, j, load(memory.change, j) + gained)


@subroutine
def _keep(slices: Slices, k: int, memory: Memory) -> None:
    """Make what slice k found the state of the lanes that moved, and undo its `cut`."""
    width = len(memory.moved) // LANES
    _keep_row(slices, slices.inputs[k], memory, width)
    for at in range(slices.ends[k, LINES], slices.ends[k + 1, LINES]):
        _keep_row(slices, slices.program[np.uint32(slices.lines[at]), 1], memory, width)
    for at in range(slices.ends[k, PAIRS], slices.ends[k + 1, PAIRS]):
        _blend(memory.logs, slices.changed[at], memory.new_logs, slices.changed[at], memory.moved, width)


@inlined
def _keep_row(slices: Slices, row: int, memory: Memory, width: int) -> None:
    if slices.shared[np.uint32(row)]:
        _blend(memory.rows, row, memory.rows, memory.place[np.uint32(row)], memory.moved, width)
    memory.place[np.uint32(row)] = row


@inlined
def _blend(old: Floats, row: int, new: Floats, source: int, moved: Floats, width: int) -> None:
    for j in range(width):
        at = row * width + j
        store(old, at, where(load(moved, j) > 0.0, load(new, source * width + j), load(old, at)))
