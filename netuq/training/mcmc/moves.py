"""Metropolis moves of a few parameters at a time, and a compiled sweep of them over a network's slices."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from netuq.engines.logic.instructions import LANES, SAMPLES, execute, load, store
from netuq.engines.logic.slices import KEEPS, PAIRS, PROGRAM, Slices
from netuq.jit.compiling import inlined, kernel, subroutine
from netuq.jit.simd import aligned_rows, log2, maximum, where
from netuq.sampling.metropolis import TARGET_ACCEPTANCE, Floats, Walkers, accept
from netuq.training.outcomes.detection import Detector, real_change
from netuq.training.problem.priors import HIGH, LOW, prior_term

# The best rate for a random walk in one dimension (Gelman, Roberts and Gilks 1996).
_TARGET_ALONE = 0.44
# A switch stays where its noise is below this. If it always flipped, an idle one would only alternate.
_RESTS_BELOW = -1.0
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
    """A likelihood of outcomes on a tape. `terms` comes from `report_terms`."""

    slices: Slices
    detector: Detector
    terms: Floats

    def memory(self, walkers: int) -> Memory:
        """Room for that many walkers, which are the lanes."""
        lanes = walkers + -walkers % LANES
        rows = aligned_rows(self.slices.rows, lanes)
        rows[self.slices.constant_rows] = self.slices.constants[:, None]
        return Memory(rows, *aligned_rows(2, len(self.terms), lanes), *aligned_rows(2, lanes))


class Memory(NamedTuple):
    """The tape's rows, and log2 of each report's probability now and under a move, with a column per lane."""

    rows: Floats
    logs: Floats
    new_logs: Floats
    change: Floats
    moved: Floats


@kernel
def propose_move(moves: Moves, move: int, walkers: Walkers, noise: Floats, candidate: Candidate) -> None:
    """Flip the move's switches, and give its other parameters a normal step, reflected at the bounds."""
    for w in range(len(noise)):
        log_prior = walkers.log_prior[w]
        for at in range(moves.starts[move], moves.starts[move + 1]):
            i = moves.members[at]
            old = walkers.position[w, i]
            if moves.switch[i]:
                new = old if noise[w, i] < _RESTS_BELOW else 1 - old
            else:
                new = old + walkers.factor[w, 0, i] * noise[w, i]
                while not moves.priors[i, LOW] <= new <= moves.priors[i, HIGH]:
                    new = 2 * moves.priors[i, LOW if new < moves.priors[i, LOW] else HIGH] - new
            candidate.position[w, i] = new
            log_prior += _prior_term(new, moves.priors[i]) - _prior_term(old, moves.priors[i])
        candidate.log_prior[w] = log_prior


@kernel
def settle_move(
    moves: Moves, move: int, walkers: Walkers, uniform: Floats, gain: float, candidate: Candidate
) -> int:
    """Accept or refuse each proposal, tune the move's steps by `gain`, and count the walkers that moved."""
    count = accept(walkers, candidate.position, candidate.log_prior, candidate.log_likelihood, uniform)
    first, last = moves.starts[move], moves.starts[move + 1]
    wanted = _TARGET_ALONE if last - first == 1 else TARGET_ACCEPTANCE
    for at in range(first, last):
        i = moves.members[at]
        for w in range(len(uniform)):
            candidate.position[w, i] = walkers.position[w, i]
            tuned = walkers.factor[w, 0, i] * (1 + gain * (walkers.chance[w] - wanted))
            walkers.factor[w, 0, i] = min(tuned, moves.longest[i])
    return count


@kernel
def restart(sliced: Sliced, moves: Moves, memory: Memory, position: Floats, log_likelihood: Floats) -> None:
    """Work out the whole tape at these positions, and their log-likelihoods."""
    for i in range(position.shape[1]):
        _put(moves, position, i, memory.rows[sliced.slices.inputs[i]])
    memory.logs.fill(0.0)
    memory.moved.fill(1.0)
    _attempt(sliced, position.shape[1], memory)
    _keep(sliced.slices, position.shape[1], memory)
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
    for at, move in enumerate(order):
        propose_move(moves, move, walkers, noise, candidate)
        _put(moves, candidate.position, move, memory.rows[sliced.slices.size])
        _attempt(sliced, move, memory)
        for w in range(len(noise)):
            candidate.log_likelihood[w] = walkers.log_likelihood[w] + memory.change[w]
        if settle_move(moves, move, walkers, uniform[at], gain, candidate):
            for w in range(len(noise)):
                memory.moved[w] = uniform[at, w] < walkers.chance[w]
                accepted[w] += memory.moved[w]
            _keep(sliced.slices, move, memory)


@inlined
def _put(moves: Moves, position: Floats, i: int, row: Floats) -> None:
    for w in range(len(position)):
        row[w] = math.exp(position[w, i]) if moves.log[i] else position[w, i]


@subroutine
def _attempt(sliced: Sliced, k: int, memory: Memory) -> None:
    """Run slice k, and find the change in each lane's log-likelihood."""
    slices, rows, width = sliced.slices, memory.rows, len(memory.change) // LANES
    execute(slices.program, slices.ends[k, PROGRAM], slices.ends[k + 1, PROGRAM], rows, width, SAMPLES)
    for w in range(len(memory.change)):
        memory.change[w] = 0.0
    for at in range(slices.ends[k, PAIRS], slices.ends[k + 1, PAIRS]):
        row, control, treatment = slices.pairs[at, 0], slices.pairs[at, 1], slices.pairs[at, 2]
        none = sliced.terms[row, 1]
        down, up = sliced.terms[row, 0] - none, sliced.terms[row, 2] - none
        for j in range(width):
            real = real_change(
                sliced.detector, load(rows, control * width + j), load(rows, treatment * width + j)
            )
            new = log2(none + down * maximum(-real, 0.0) + up * maximum(real, 0.0))
            store(memory.new_logs, row * width + j, new)
            gained = math.log(2) * (new - load(memory.logs, row * width + j))
            store(memory.change, j, load(memory.change, j) + gained)


@subroutine
def _keep(slices: Slices, k: int, memory: Memory) -> None:
    """Make what slice k found the state of the lanes that moved."""
    width = len(memory.moved) // LANES
    for at in range(slices.ends[k, KEEPS], slices.ends[k + 1, KEEPS]):
        _blend(memory.rows, slices.keeps[at, 0], memory.rows, slices.keeps[at, 1], memory.moved, width)
    for at in range(slices.ends[k, PAIRS], slices.ends[k + 1, PAIRS]):
        _blend(memory.logs, slices.pairs[at, 0], memory.new_logs, slices.pairs[at, 0], memory.moved, width)


@inlined
def _blend(old: Floats, row: int, new: Floats, source: int, moved: Floats, width: int) -> None:
    for j in range(width):
        at = row * width + j
        store(old, at, where(load(moved, j) > 0.0, load(new, source * width + j), load(old, at)))
