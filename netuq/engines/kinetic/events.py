"""The routine that runs while the clock stands still: it sets the switches, and lets one event take place.

An instant has two phases. In the first, a gap that passes through 0 is 0, so `time >= 5` and `time == 5`
hold. Outputs are read after that. In the second the gap has left 0, so `time > 5` holds. The driver calls the
routine in each phase until no event is left, and it changes nothing in a lane that is in neither.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import groupby

from netuq.engines.kinetic import driver
from netuq.engines.kinetic.graph import Level, Node, ancestry, replaced
from netuq.engines.kinetic.system import Gap, System
from netuq.engines.kinetic.workspace import Workspace
from netuq.model.kinetic.switches import LEAST_SHRINKINGS, PILED_UP, SAME_INSTANT

# Where a search has just ended, a gap that is this small beside its terms has met 0.
_MET = 1e-11


def make_update(system: System, space: Workspace, named: Sequence[Node], y: Sequence[Node]) -> int:
    """Add the routine to the library, for the rows that the driver has `named` and the integrated states."""
    return _Update(system, space, named, y).build()


class _Update:
    def __init__(self, system: System, space: Workspace, named: Sequence[Node], y: Sequence[Node]) -> None:
        self.system, self.space, self.graph, self.named = system, space, system.graph, named
        self.t, self.phase = named[driver.TIME], named[driver.PHASE]
        self.active = self.phase > 0.0
        self.now = dict(zip(system.integrated, y, strict=True)) | {system.time: self.t}

    def build(self) -> int:
        space, named, active = self.space, self.named, self.active
        next_switch, last_switch = named[driver.NEXT_SWITCH], named[driver.LAST_SWITCH]
        space.assign({next_switch: active.choose(math.inf, next_switch)})
        self.set_switches(next_switch, last_switch)
        fired, outcome = self.run_an_event() if self.system.events else (self.graph.node(0.0), driver.ARRIVED)
        values = {last_switch: fired.choose(self.t, last_switch)}
        values[named[driver.EVENT]] = active.choose(outcome, named[driver.EVENT])
        space.assign(
            values | {self.phase: self.graph("==", self.phase, driver.MET).choose(driver.AT, self.phase)}
        )
        pieces, space.pieces = space.pieces, []
        return space.library.add(pieces)

    def at_now(self, nodes: Sequence[Node]) -> list[Node]:
        return replaced(nodes, self.now)

    def assign_together(self, values: dict[Node, Node]) -> None:
        """Work out every value before any variable changes."""
        waiting = self.space.leaves(len(values))
        self.space.assign(dict(zip(waiting, values.values(), strict=True)))
        self.space.assign(dict(zip(values, waiting, strict=True)))

    def set_switches(self, next_switch: Node, last_switch: Node) -> None:
        graph, gaps = self.graph, self.system.gaps
        uses = [
            *self.system.rates,
            *(event.trigger for event in self.system.events),
            *(g.value for g in gaps),
        ]
        tested = {node.arguments[0] for node in ancestry(uses) if node.operator in ("==", "!=")}
        depths: dict[Node, int] = {}
        for gap in gaps:
            depths[gap.position] = 1 + max(depths.get(node, 0) for node in ancestry([gap.value]))
        waves: dict[Node, Node] = {}
        for _, level in groupby(sorted(gaps, key=lambda g: depths[g.position]), lambda g: depths[g.position]):
            values, soonest, jumped = {}, next_switch, graph.node(0.0)
            for gap in level:
                if gap.line is None:
                    position = self.curved(gap, gap.position in tested)
                else:
                    position, time = self.straight(gap, *gap.line)
                    if gap.active.number == 1:
                        soonest = (gap.matters & (time < soonest)).choose(time, soonest)
                    else:
                        waves[time] = waves.get(time, 0.0) + (gap.matters & gap.active)
                values[gap.position] = self.active.choose(position, gap.position)
                if gap.jumps:
                    jumped = jumped | (abs(values[gap.position] - gap.position) > 0.0) & gap.matters
            values[next_switch] = self.active.choose(soonest, next_switch)
            self.assign_together(values | {last_switch: jumped.choose(self.t, last_switch)})
        if waves:
            # What multiplies a wave is known only now that every switch has its position.
            times = self.at_now([needed.choose(time, math.inf) for time, needed in waves.items()])
            soonest = graph("min", next_switch, *times)
            self.space.assign({next_switch: self.active.choose(soonest, next_switch)})

    def curved(self, gap: Gap, tested_for_equality: bool) -> Node:
        value, size = self.at_now([gap.value, gap.size])
        position = gap.position_at(value)
        if not tested_for_equality or gap.periodic:
            return position
        # A search ends just past the root, where the sides are no longer equal.
        met = (position * gap.position < 0.0) | (abs(value) <= _MET * size)
        return (self.graph("==", self.phase, driver.MET) & met).choose(0.0, position)

    def straight(self, gap: Gap, intercept: Node, slope: Node) -> tuple[Node, Node]:
        """The position, and the time of the next switch. Both follow from times, so they cannot disagree."""
        graph, t = self.graph, self.t

        def time_of(level: Node) -> Node:
            time = graph("/", level - intercept, slope, exact=True)
            if abs(slope.number) == 1:
                return time
            # The slope was rounded. A step of Newton's method finds the time at which the formula switches.
            return time - (replaced([gap.value], {self.system.time: time})[0] - level) / slope

        level = graph("floor", intercept + slope * t + 0.5) if gap.periodic else graph.node(0.0)
        time, direction = time_of(level), (slope < 0.0).choose(-1.0, 1.0)
        there = abs(t - time) <= SAME_INSTANT * (t + abs(intercept / slope))
        side = there.choose(graph("==", self.phase, driver.AFTER), (time < t).choose(1.0, -1.0))
        position = level + (0.5 * direction) * side if gap.periodic else direction * side
        following = time_of(level + direction) if gap.periodic else math.inf
        moves = abs(time) < math.inf
        return (
            moves.choose(position, gap.position_at(intercept)),
            moves.choose((there | (time < t)).choose(following, time), math.inf),
        )

    def run_an_event(self) -> tuple[Node, Node]:
        """Queue the events whose triggers have turned true, and carry out the first in the queue.

        Returns whether there was one, and what to tell the driver.
        """
        graph, space, events = self.graph, self.space, self.system.events
        zero = graph.node(0.0)
        queued = space.started([zero] * len(events))
        triggers = self.at_now([event.trigger for event in events])
        values: dict[Node, Node] = {}
        assignments: list[dict[Node, Node]] = []
        confused = piled_up = zero
        (first,) = space.started([graph.node(-1.0)])
        searched = {gap.position for gap in self.system.gaps if gap.line is None}
        for number, (event, trigger, count) in enumerate(zip(events, triggers, queued, strict=True)):
            true = self.active.choose(graph("!=", trigger, 0.0), event.was_true)
            turned = true > event.was_true
            values[event.was_true] = true
            if searched.intersection(ancestry([trigger])):
                piled_up = piled_up | self.piles_up(graph("==", first, number) & true, values)
            values[count] = count + turned if event.persistent else true.choose(count + turned, 0.0)
            assigned = dict(zip(event.assignments, self.at_now([*event.assignments.values()]), strict=True))
            for state, value in assigned.items():
                if event.values_from_trigger and value.level > Level.RUN:
                    (kept,) = space.leaves(1)
                    values[kept], assigned[state] = turned.choose(value, kept), kept
                    # An event that waits twice over has room for only one set of values.
                    confused = confused | (turned & (count > 0.0) & graph("!=", value, kept))
            assignments.append(assigned)
        (failure,) = space.leaves(1)
        values[failure] = confused.choose(driver.WAITS_TWICE, piled_up.choose(driver.PILES_UP, 0.0))
        self.assign_together(values)

        chosen, highest = graph.node(-1.0), graph.node(-math.inf)
        priorities = self.at_now([event.priority for event in events])
        for number, (priority, count) in enumerate(zip(priorities, queued, strict=True)):
            better = (count > 0.0) & ((chosen < 0.0) | (priority > highest))
            chosen, highest = better.choose(number, chosen), better.choose(priority, highest)
        space.assign({first: self.active.choose(chosen, -1.0)})

        turns = [graph("==", first, number) for number in range(len(events))]
        values = {count: count - turn for count, turn in zip(queued, turns, strict=True)}
        fired = first > -1.0
        for state, value in self.system.after_events(turns, assignments).items():
            values[self.now.get(state, state)] = self.at_now([value])[0]
        self.assign_together(values)
        return fired, failure.choose(failure, fired.choose(driver.FIRED, driver.ARRIVED))

    def piles_up(self, fired: Node, values: dict[Node, Node]) -> Node:
        """Whether an event that has `fired`, and left its trigger true, comes ever faster.

        Only the model's own motion resets such an event, and a solver soon loses sight of small bounces.
        Adds what must be remembered of its pace to the `values`.
        """
        time, interval, longest, shrinkings = pace = self.space.started([self.graph.node(0.0)] * 4)
        since = self.t - time
        fired, shrunk = fired & (since > 0.0), since < interval
        new = self.t, since, shrunk.choose(longest, since), shrunk.choose(shrinkings + 1.0, 0.0)
        values |= {leaf: fired.choose(value, leaf) for leaf, value in zip(pace, new, strict=True)}
        return fired & shrunk & (shrinkings > LEAST_SHRINKINGS - 1.0) & (since < PILED_UP * longest)
