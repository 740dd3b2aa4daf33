"""Carries out a model's events as SBML defines them, on a model that is loaded into libRoadRunner."""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from netuq.engines.job import Status
from netuq.engines.roadrunner.simulator import RunEnded
from netuq.model.kinetic.equations import Event
from netuq.model.kinetic.switches import LEAST_SHRINKINGS, MOST_EVENTS_AT_AN_INSTANT, PILED_UP, SAME_INSTANT


class _Waiting(NamedTuple):
    due: float
    event: int
    values: dict[str, float] | None


class _Pace(NamedTuple):
    """When an event last fired, and how its intervals have shrunk since the `longest`."""

    time: float
    interval: float = 0.0
    longest: float = 0.0
    shrinkings: int = 0


class EventQueue:
    """The events of one run. Their formulas are names to `read`, and `assign` changes the model.

    `triggers` has the latest value of each trigger. It starts with what is `remembered`, by the event's ID.
    """

    def __init__(
        self,
        events: Sequence[Event],
        read: Callable[[object], float],
        assign: Callable[[dict[str, float]], None],
        remembered: Mapping[str, bool],
    ) -> None:
        self.events, self._read, self._assign = events, read, assign
        self.triggers = [remembered.get(event.id, event.initially_true) for event in events]
        self._waiting: list[_Waiting] = []
        self._paces: dict[int, _Pace] = {}
        self._random = random.Random(1)

    @property
    def next_due(self) -> float:
        """When the first delayed event is due."""
        return min((waiting.due for waiting in self._waiting), default=math.inf)

    def fire(self, time: float) -> None:
        """Carry out all that is due at this instant, and whatever that triggers in turn."""
        for _ in range(MOST_EVENTS_AT_AN_INSTANT):
            self._check_triggers(time)
            due = [waiting for waiting in self._waiting if waiting.due <= time * (1 + SAME_INSTANT)]
            if not due:
                return
            chosen = self._first(due)
            self._waiting.remove(chosen)
            self._assign(self._values(chosen.event) if chosen.values is None else chosen.values)
            if self._read(self.events[chosen.event].trigger):
                self._check_pace(chosen.event, time)
        name = self.events[chosen.event].id
        raise RunEnded(
            Status.FAILED, f"events trigger each other without end at time {time:g}, {name} among them"
        )

    def _check_triggers(self, time: float) -> None:
        for at, event in enumerate(self.events):
            was, self.triggers[at] = self.triggers[at], self._read(event.trigger) != 0
            if self.triggers[at] and not was:
                delay = 0.0 if event.delay is None else self._read(event.delay)
                if not delay >= 0:
                    raise RunEnded(
                        Status.FAILED, f"the event {event.id} has the delay {delay:g} at time {time:g}"
                    )
                values = self._values(at) if event.values_from_trigger else None
                self._waiting.append(_Waiting(time + delay, at, values))
            elif was and not self.triggers[at] and not event.persistent:
                self._waiting = [waiting for waiting in self._waiting if waiting.event != at]

    def _values(self, at: int) -> dict[str, float]:
        return {symbol: self._read(value) for symbol, value in self.events[at].assignments}

    def _first(self, due: list[_Waiting]) -> _Waiting:
        """The event of the highest priority. SBML asks for a random one among equals."""
        rules = [self.events[waiting.event].priority for waiting in due]
        ranked = [(self._read(rule), waiting) for rule, waiting in zip(rules, due, strict=True) if rule]
        highest = max((priority for priority, _ in ranked), default=math.nan)
        equals = [waiting for priority, waiting in ranked if priority == highest]
        return self._random.choice(equals) if equals else due[0]

    def _check_pace(self, at: int, time: float) -> None:
        """Only the model's own motion resets this event, and a solver soon loses sight of small bounces."""
        pace = self._paces.setdefault(at, _Pace(time))
        interval = time - pace.time
        if interval >= pace.interval:
            self._paces[at] = _Pace(time, interval, interval)
        elif interval > 0:
            self._paces[at] = _Pace(time, interval, pace.longest, pace.shrinkings + 1)
            if pace.shrinkings >= LEAST_SHRINKINGS and interval < PILED_UP * pace.longest:
                reason = f"the event {self.events[at].id} fires ever faster, without end, near time {time:g}"
                raise RunEnded(Status.FAILED, reason)
