"""The routine that moves every lane on: it tries a step, takes it if it may, and sizes the next."""

from __future__ import annotations

from typing import NamedTuple

from netuq.engines.kinetic import driver
from netuq.engines.kinetic.graph import Level, Node
from netuq.engines.kinetic.rodas import try_step
from netuq.engines.kinetic.routines import Library
from netuq.engines.kinetic.system import System
from netuq.engines.kinetic.workspace import Workspace

# A state is held to the relative tolerance down to this share of its scale.
_FLOOR = 1e-3
# At a tight tolerance, a state that stays far below the others is held to its own peak, down to this share of
# theirs. Any less would be their rounding error.
_TIGHT, _FAINTEST = 2e-6, 1e-6
# No step makes the relative error small where a state leaves 0 at a kink. So one that has shrunk to this
# share of the time takes no state for faint, and no model's scale for less than this.
_STRAINED = 1e-9
_SAFETY, _SHRINK, _GROWTH = 0.85, 0.1, 8.0


class Stepper(NamedTuple):
    """`routine` tries one step in every lane of a workspace of `rows` rows.

    A run starts with `loaded` in the `loaded_rows`. From `driver.STATE` on come the states, the times of
    `breakpoints`, and the coefficients of signals.
    """

    routine: int
    rows: int
    loaded: list[Node]
    loaded_rows: list[int]
    breakpoints: int


def make_stepper(system: System, library: Library) -> Stepper:
    """Add the step of this system to the library."""
    return _Builder(system, library).build()


class _Builder:
    def __init__(self, system: System, library: Library) -> None:
        self.system, self.graph, self.space = system, system.graph, Workspace(system.graph, library)
        # In the order of the rows that `driver` names.
        self.t, self.wanted, self.stop, self.event, self.tolerance, self.peak = self.space.leaves(6)

    def build(self) -> Stepper:
        system, graph, space = self.system, self.graph, self.space
        states = list(system.states.values())
        rates, breakpoints, _, _ = system.dynamics
        start, uncarried = system.start()
        y = space.started(start)
        space.started(breakpoints)
        space.place(leaf for leaves in system.signals.values() for leaf in leaves)
        peaks = space.started([graph.node(0.0)] * len(y))
        h = graph.leaf(Level.STEP)
        space.place([h, system.middle, system.time, *states])

        left = self.stop - self.t
        # Two equal steps are better than a full one and a sliver.
        size = (left <= 1.05 * self.wanted).choose(left, graph("min", self.wanted, 0.5 * left))
        space.assign({h: size, system.middle: self.t + 0.5 * size})
        errors = try_step(space, rates, states, system.time, y, self.t, h)[-1]
        scales = [value.choose(graph("min", abs(value), 1.0), 1.0) for value in uncarried]
        self.control(y, states, errors, scales, peaks, h)
        routine = space.library.add(space.pieces)
        return Stepper(routine, space.count, [*space.loaded.values()], [*space.loaded], len(breakpoints))

    def control(
        self,
        y: list[Node],
        last: list[Node],
        errors: list[Node],
        scales: list[Node],
        peaks: list[Node],
        h: Node,
    ) -> None:
        """Take the step if its error allows, and choose the next (Hairer and Wanner 1996, section IV.7)."""
        graph = self.graph
        sizes = [graph("max", abs(before), abs(after)) for before, after in zip(y, last, strict=True)]
        largest = graph("max", self.peak, self.peak, *sizes)
        strained = h < _STRAINED * self.t
        faintest = (strained | (self.tolerance > _TIGHT)).choose(1.0, _FAINTEST)
        overall = graph("max", largest, strained.choose(_STRAINED, 0.0))
        floors = [_FLOOR * graph("min", overall, scale) for scale in scales]
        shares = [
            error * (1.0 / (size + graph("min", floor, faintest * floor + peak)))
            for error, size, floor, peak in zip(errors, sizes, floors, peaks, strict=True)
        ]
        squared = graph("+", 0.0, 0.0, *(share * share for share in shares))
        squared = squared * (1.0 / (self.tolerance * self.tolerance * max(len(y), 1)))
        change = graph("max", _SHRINK, graph("min", _SAFETY * graph("rough", squared), _GROWTH))
        taken, wanted = self.space.leaves(2)
        # A step that was cut short to meet a stop says little about the next.
        unspent = ((h < self.wanted) & (change > 1.0)).choose(self.wanted, 0.0)
        fine = squared <= 1.0
        values = {taken: fine, wanted: graph("max", h * change, unspent)}
        values |= {peak: graph("max", peak, abs(state)) for peak, state in zip(peaks, y, strict=True)}
        self.space.assign(values | {self.peak: fine.choose(largest, self.peak)})
        arrived = taken & (self.stop - self.t <= h)
        stuck = wanted <= graph("max", 2e-16 * self.t, 1e-60)
        values = {self.event: arrived.choose(driver.ARRIVED, stuck.choose(driver.STUCK, 0.0))}
        values |= {self.wanted: wanted, self.t: arrived.choose(self.stop, taken.choose(self.t + h, self.t))}
        self.space.assign(
            values | {old: taken.choose(u + k, old) for old, u, k in zip(y, last, errors, strict=True)}
        )
