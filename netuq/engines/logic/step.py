"""One collocation step of a logic network, in each lane.

Given its target at the nodes of a step, a species' own equation is linear, so its -y/tau term is solved
implicitly by one small matrix product and a short time constant does not limit the step. Species are taken in
order, so only loops need iterating, and there is no Jacobian.
"""

from typing import NamedTuple

from netuq.engines.logic.instructions import LANES, TIMES, Floats, execute, load, splat, store
from netuq.engines.logic.radau import ABOVE, BELOW, DAMPING, FRACTIONS, NODES, TO_BEND, TO_SLOPE, TO_START
from netuq.engines.logic.system import AFTER, BEFORE, END, FEEDBACK, LEVEL, TARGET, TAU, System
from netuq.jit.compiling import inlined
from netuq.jit.simd import Mask, Vector, aligned_rows, any_lane, maximum, minimum, where

_MOST_SWEEPS = 12
# The share of a step's tolerance that the iteration of a loop may use.
_ITERATION_SHARE = 0.05
_CORNER_WEIGHT = 0.3


class Lanes(NamedTuple):
    """Working memory: the program's rows at each node, and each species at the start of the step."""

    rows: Floats
    levels: Floats
    targets: Floats
    trends: Floats  # the slope and bend of each target
    response: Floats  # for each tau, the matrix from targets to levels at the nodes
    damping: Floats
    spare: Floats

    @classmethod
    def of(cls, system: System) -> "Lanes":
        species, taus = len(system.species), len(system.taus)
        shapes = [
            (system.size, NODES),
            (species,),
            (species,),
            (species, 2),
            (taus, NODES**2),
            (taus,),
            (2 * NODES,),
        ]
        return cls(*(aligned_rows(*shape, LANES) for shape in shapes))


@inlined
def set_clock(system: System, lanes: Lanes, time: Vector, step: Vector) -> None:
    """Work out the parameters that move with time, at the nodes of a step."""
    if system.clock >= 0:
        for node in range(NODES):
            store(lanes.rows, system.clock * NODES + node, time + step * FRACTIONS[node])
        execute(system.program, system.timed, system.setup, lanes.rows, NODES, TIMES)


@inlined
def attempt(system: System, lanes: Lanes, step: Vector, tolerance: Vector, residual: Vector) -> Vector:
    """Solve for the levels at the nodes. Returns the step's error, as a multiple of the tolerance."""
    _prepare_responses(system, lanes, step)
    # Near rest the iteration must be finer than the residual, or a run could never be seen to settle.
    allowed = _ITERATION_SHARE * minimum(maximum(residual, 1e-10), tolerance)
    unconverged = splat(0.0)
    for component in range(len(system.components)):
        unconverged = where(_iterate(system, lanes, component, step, allowed) > allowed, 50.0, unconverged)
    return maximum(_error(system, lanes) / tolerance, unconverged)


@inlined
def accept(system: System, lanes: Lanes, accepted: Mask, step: Vector) -> tuple[Vector, Vector]:
    """Move some lanes to the end of their step. Returns the largest |target - y| and the distance moved."""
    species, rows = system.species, lanes.rows
    residual = distance = splat(0.0)
    for index in range(len(species)):
        old, targets = load(lanes.levels, index), species[index, TARGET] * NODES
        level = where(accepted, load(rows, species[index, LEVEL] * NODES + NODES - 1), old)
        target = where(accepted, load(rows, targets + NODES - 1), load(lanes.targets, index))
        store(lanes.levels, index, level)
        store(lanes.targets, index, target)
        residual, distance = maximum(residual, abs(target - level)), distance + abs(level - old)
        if species[index, FEEDBACK]:
            slope = bend = splat(0.0)
            for node in range(NODES):
                gap = load(rows, targets + node) - target
                slope, bend = slope + TO_SLOPE[node] * gap, bend + TO_BEND[node] * gap
            store(lanes.trends, 2 * index, where(accepted, slope / step, load(lanes.trends, 2 * index)))
            store(
                lanes.trends,
                2 * index + 1,
                where(accepted, bend / (step * step), load(lanes.trends, 2 * index + 1)),
            )
    return residual, distance


@inlined
def _prepare_responses(system: System, lanes: Lanes, step: Vector) -> None:
    for tau in range(len(system.taus)):
        z = minimum(step / load(lanes.rows, system.taus[tau] * NODES), 1e12)
        store(lanes.damping, tau, DAMPING * z / (1.0 + DAMPING * z))
        below = splat(0.0)
        for power in range(NODES, -1, -1):
            below = below * z + BELOW[power]
        scale = z / below
        for entry in range(NODES**2):
            above = splat(0.0)
            for power in range(NODES - 1, -1, -1):
                above = above * z + ABOVE[entry, power]
            store(lanes.response, tau * NODES**2 + entry, above * scale)


@inlined
def _iterate(system: System, lanes: Lanes, component: int, step: Vector, allowed: Vector) -> Vector:
    """Sweep over a component until its levels stop moving. Returns how far they may still be off."""
    species, rows, spare = system.species, lanes.rows, lanes.spare
    previous = left = splat(0.0)
    # Sweep 0 is a first guess for the species that feed back: their targets keep to their trend.
    for sweep in range(1 - system.components[component, 2], _MOST_SWEEPS):
        change = splat(0.0)
        for index in range(system.components[component, 0], system.components[component, 1]):
            level = load(lanes.levels, index)
            if sweep:
                execute(system.program, species[index, BEFORE], species[index, AFTER], rows, NODES, TIMES)
                for node in range(NODES):
                    store(spare, node, load(rows, species[index, TARGET] * NODES + node) - level)
            elif species[index, FEEDBACK]:
                for node in range(NODES):
                    time = step * FRACTIONS[node]
                    trend = time * (load(lanes.trends, 2 * index) + time * load(lanes.trends, 2 * index + 1))
                    store(spare, node, load(lanes.targets, index) + trend - level)
            else:
                continue
            moved = _respond(system, lanes, index, level, 0.1 * allowed)
            if species[index, FEEDBACK]:
                change = maximum(change, moved)
        # The rest of a geometric series at the rate of the last two sweeps, with a margin.
        left = change * minimum(3.0 * change / maximum(previous - change, 1e-300), 10.0)
        if sweep:
            if not any_lane(left > allowed):
                break
            previous = change
    return left


@inlined
def _respond(system: System, lanes: Lanes, index: int, level: Vector, negligible: Vector) -> Vector:
    """Set a species' levels at the nodes from its gaps to its target there. Returns how far they moved."""
    species, rows, spare = system.species, lanes.rows, lanes.spare
    first, place = species[index, TAU] * NODES**2, species[index, LEVEL] * NODES
    moved = splat(0.0)
    for node in range(NODES):
        value = level
        for other in range(NODES):
            value += load(lanes.response, first + node * NODES + other) * load(spare, other)
        moved = maximum(moved, abs(value - load(rows, place + node)))
        store(spare, NODES + node, value)
    # Most of the work is in what follows from a level, and late sweeps move few of them.
    if not any_lane(moved > negligible):
        return splat(0.0)
    for node in range(NODES):
        store(rows, place + node, load(spare, NODES + node))
    execute(system.program, species[index, AFTER], species[index, END], rows, NODES, TIMES)
    return moved


@inlined
def _error(system: System, lanes: Lanes) -> Vector:
    species, rows = system.species, lanes.rows
    error = corner = quickest = splat(0.0)
    for index in range(len(species)):
        target_defect = load(lanes.targets, index)
        level_defect = low = high = load(lanes.levels, index)
        for node in range(NODES):
            level = load(rows, species[index, LEVEL] * NODES + node)
            level_defect -= TO_START[node] * level
            target_defect -= TO_START[node] * load(rows, species[index, TARGET] * NODES + node)
            low, high = minimum(low, level), maximum(high, level)
        # The first is the defect of the ODE. The second keeps a fast species resolved between the nodes.
        defect = maximum(abs(target_defect - level_defect), abs(target_defect))
        damping = load(lanes.damping, species[index, TAU])
        error, quickest = maximum(defect * damping, error), maximum(quickest, damping)
        corner = maximum(corner, minimum(high - 1.0, 1.0 - low))
    # The Hill function has a corner at 1, across which the defect can be small by chance.
    return maximum(error, _CORNER_WEIGHT * corner * quickest)
