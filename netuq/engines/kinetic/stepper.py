"""The routine that moves every lane on: it tries a step, takes it if it may, and sizes the next."""

from __future__ import annotations

import math
from typing import NamedTuple

from netuq.engines.kinetic import driver
from netuq.engines.kinetic.crossings import Trial, watch
from netuq.engines.kinetic.depletion import overshoots
from netuq.engines.kinetic.events import make_update
from netuq.engines.kinetic.graph import Level, Node
from netuq.engines.kinetic.pulses import is_blurred, leaps, rounding_noises, strain
from netuq.engines.kinetic.rodas import try_step
from netuq.engines.kinetic.routines import Library
from netuq.engines.kinetic.system import System
from netuq.engines.kinetic.workspace import Workspace
from netuq.model.maths.paces import finest_step

# A state is held to the relative tolerance down to this share of its scale.
_FLOOR = 1e-3
# At a tight tolerance, a state that stays far below the others is held to its own peak, down to this share of
# theirs. Any less would be their rounding error.
_TIGHT, _FAINTEST = 2e-6, 1e-6
# No step makes the relative error small where a state leaves 0 at a kink. So one that has shrunk to this
# share of the time takes no state for faint, and no model's scale for less than this.
_STRAINED = 1e-9
# Below this strain, it is not the paces that keep a step short.
_SLIGHT = 1e-6
_SAFETY, _SHRINK, _GROWTH = 0.85, 0.1, 8.0
# A root is found to this share of the time.
_RESOLUTION = 1e-14


class _Search(NamedTuple):
    """The `longest` step that a lane may try next, and the time `before` which it knows of a root."""

    longest: Node
    before: Node


class Stepper(NamedTuple):
    """`routine` tries one step in every lane of a workspace of `rows` rows, and `update` handles an instant.

    A model without switches or events has no `update`. A run starts with `loaded` in the `loaded_rows`. From
    `driver.STATE` on come the states and then the coefficients of signals. From `history` on come the
    integrated states' peaks, and their values at the last two checks for a steady state.
    """

    routine: int
    update: int | None
    rows: int
    loaded: list[Node]
    loaded_rows: list[int]
    history: int


def make_stepper(system: System, library: Library) -> Stepper:
    """Add the step of this system to the library."""
    return _Builder(system, library).build()


class _Builder:
    def __init__(self, system: System, library: Library) -> None:
        self.system, self.graph, self.space = system, system.graph, Workspace(system.graph, library)
        self.named = self.space.leaves(driver.STATE)
        self.t, self.wanted, self.stop, self.event, self.tolerance, self.peak = self.named[: driver.PHASE]

    def build(self) -> Stepper:
        system, graph, space = self.system, self.graph, self.space
        states, zero, never = system.integrated, graph.node(0.0), graph.node(math.inf)
        start, uncarried = system.start()
        y = space.started(start[: len(states)])
        self.start(dict(zip(list(system.states.values())[len(y) :], start[len(y) :], strict=True)))
        space.place(leaf for leaves in system.signals.values() for leaf in leaves)
        history = space.count
        peaks = space.started([zero] * len(y))
        space.allocate(2 * len(y))
        self.start({gap.position: zero for gap in system.gaps})
        self.start(
            {e.was_true: graph.node(e.initially_true) for e in system.events if e.was_true not in space.rows}
        )
        update = make_update(system, space, self.named, y) if system.gaps or system.events else None

        space.place([system.time, *states])
        left = self.stop - self.t
        # Two equal steps are better than a full one and a sliver.
        size = (left <= driver.REACH * self.wanted).choose(left, graph("min", self.wanted, 0.5 * left))
        search = None
        if any(gap.line is None for gap in system.gaps):
            search = _Search(*space.started([never, zero]))
            size = graph("min", size, search.longest)
        h, stages = try_step(space, system.rates, states, system.time, y, self.t, size)
        ends = [state + error for state, error in zip(states, stages[-1], strict=True)]
        resolution = _RESOLUTION * (self.t + 1e-10 * self.stop)
        trial = Trial(
            self.t, h, y, ends, stages, self.tolerance, resolution, h > finest_step(self.t, self.stop)
        )
        bent = strain(system, space, trial) if system.gauges else zero
        taken, wanted = self.control(trial, self.scales(uncarried[: len(y)]), peaks, trial.is_long * bent)
        crossed = zero
        if search:
            taken, crossed = self.follow(search, trial, taken)
        arrived = taken & (self.stop - self.t <= h)
        arrival = graph.node(driver.ARRIVED)
        if any(gauge.timed for gauge in system.gauges):
            blurred = is_blurred(space, trial, taken & (bent > _SLIGHT), peaks)
            is_output = self.stop < self.named[driver.NEXT_SWITCH]
            arrival = (blurred & is_output).choose(driver.BLURRED, arrival)
        stuck = wanted <= graph("max", 2e-16 * self.t, 1e-60)
        event = crossed.choose(driver.CROSSED, arrived.choose(arrival, stuck.choose(driver.STUCK, 0.0)))
        time = arrived.choose(self.stop, taken.choose(self.t + h, self.t))
        values = {self.event: event, self.wanted: wanted, self.t: time}
        space.assign(values | {old: taken.choose(end, old) for old, end in zip(y, ends, strict=True)})
        routine = space.library.add(space.pieces)
        return Stepper(routine, update, space.count, [*space.loaded.values()], [*space.loaded], history)

    def start(self, values: dict[Node, Node]) -> None:
        """Give these leaves rows, which hold the values when a run starts."""
        self.space.place(values)
        self.space.loaded |= {self.space.rows[leaf]: value for leaf, value in values.items()}

    def scales(self, starts: list[Node]) -> list[Node]:
        """The size down to which each state matters: a level of 1, its start, or a threshold to pass."""
        graph = self.graph
        sizes = {state: [start] for state, start in zip(self.system.integrated, starts, strict=True)}
        for gap in self.system.gaps:
            if gap.jumps and gap.value.operator == "-":
                threshold, state = sorted(gap.value.arguments, key=lambda node: node.level)
                if state in sizes and threshold.level <= Level.RUN:
                    sizes[state].append(threshold)
        return [
            graph("min", 1.0, unit, *(x.choose(abs(x), 1.0) for x in found))
            for unit, found in zip(self.system.units(), sizes.values(), strict=True)
        ]

    def follow(self, search: _Search, trial: Trial, accurate: Node) -> tuple[Node, Node]:
        """Refuse a step that passes a root, and aim the next. Says if it is taken, and ends at one."""
        graph, verdict = self.graph, watch(self.system, self.space, trial)
        taken, crossed, longest = self.space.leaves(3)
        passed = accurate & (verdict.aim < math.inf)
        fine = accurate & graph("not", passed)
        # A step that was aimed at a root may fall short of it.
        left = search.before - (trial.t + trial.h)
        short = (left > 0.0) & graph("not", verdict.crossed)
        onward = short.choose(graph("min", left + trial.resolution, verdict.ahead - trial.h), math.inf)
        values = {taken: fine, crossed: fine & verdict.crossed}
        self.space.assign(values | {longest: passed.choose(verdict.aim, fine.choose(onward, search.longest))})
        found = passed & (verdict.within < math.inf)
        before = found.choose(trial.t + verdict.within, crossed.choose(0.0, search.before))
        self.space.assign({search.before: before, search.longest: longest})
        return taken, crossed

    def control(self, trial: Trial, scales: list[Node], peaks: list[Node], bent: Node) -> tuple[Node, Node]:
        """Whether the error and the paces allow the step, and the size of the next.

        The error is controlled as in Hairer and Wanner (1996), IV.7.
        """
        system, graph, h = self.system, self.graph, trial.h
        y, last, errors = trial.y, system.integrated, trial.stages[-1]
        sizes = [graph("max", abs(before), abs(after)) for before, after in zip(y, last, strict=True)]
        largest = graph("max", self.peak, self.peak, *sizes)
        strained = h < _STRAINED * self.t
        faintest = (strained | (self.tolerance > _TIGHT)).choose(1.0, _FAINTEST)
        overall = graph("max", largest, strained.choose(_STRAINED, 0.0))
        floors = [_FLOOR * graph("min", overall, scale) for scale in scales]
        sizes = [
            size + graph("min", floor, faintest * floor + peak)
            for size, floor, peak in zip(sizes, floors, peaks, strict=True)
        ]
        (refusals,) = self.space.started([graph.node(0.0)]) if system.has_curves else (None,)
        if refusals:
            noises = rounding_noises(system, self.space, trial, refusals > 1.5)
            is_noisy = graph("or", 0.0, *(10.0 * a > b for a, b in zip(noises, sizes, strict=True)))
            sizes = list(map(Node.__add__, sizes, noises))
        shares = [error * (1.0 / size) for error, size in zip(errors, sizes, strict=True)]
        squared = graph("+", 0.0, 0.0, *(share * share for share in shares))
        squared = squared * (1.0 / (self.tolerance * self.tolerance * max(len(y), 1)))
        if system.gauges:
            # As the squared error does, this grows as the tenth power of the step.
            squared = graph("max", squared, graph("^", bent, 5.0))
        is_blind = leaps(system, self.space, trial) | overshoots(system, self.space, trial)
        squared = is_blind.choose(math.inf, squared)
        change = graph("max", _SHRINK, graph("min", _SAFETY * graph("rough", squared), _GROWTH))
        taken, wanted = self.space.leaves(2)
        # A step that was cut short to meet a stop says little about the next.
        unspent = ((h < self.wanted) & (change > 1.0)).choose(self.wanted, 0.0)
        fine = squared <= 1.0
        values = {taken: fine, wanted: graph("max", h * change, unspent)}
        if refusals:
            # Noise is looked for after two refusals in a row, and then for as long as it counts.
            values[refusals] = is_noisy.choose(2.0, taken.choose(0.0, refusals + 1.0))
        values |= {peak: graph("max", peak, abs(state)) for peak, state in zip(peaks, y, strict=True)}
        self.space.assign(values | {self.peak: fine.choose(largest, self.peak)})
        return taken, wanted
