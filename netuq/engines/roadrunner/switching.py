"""Takes a kinetic model on libRoadRunner from one switch or event to the next.

Between them the switches are held, so the solver sees smooth equations. A switch on the time is found before
the solver sets out. One on a state is looked for within each step, on the solver's own interpolant.
At an instant, gaps that cross first stand at 0, so that `==` is true, and the outputs are read. Then they
take the side that they go on to. Events fire in both phases.

Paces of the time cut the way into legs, at whose ends the solver stops. Paces of states limit each step.
"""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from netuq import limits
from netuq.engines.job import Status
from netuq.engines.roadrunner.crossings import Crossing, Gaps, Scan, allowed, position_between, position_of
from netuq.engines.roadrunner.events import EventQueue
from netuq.engines.roadrunner.kinetic import Ending, KineticSimulator
from netuq.engines.roadrunner.pacing import Pacer
from netuq.engines.roadrunner.simulator import RunEnded, Vector
from netuq.engines.steady import has_settled
from netuq.errors import listed
from netuq.formats.sbml.settable import Settable
from netuq.model.kinetic.handover import is_remembered
from netuq.model.kinetic.model import KineticModel
from netuq.model.kinetic.switches import SAME_INSTANT, Limit, Switch
from netuq.model.maths import Apply, parts, symbols
from netuq.model.maths.paces import MOST_BLUR, NARROW, TOO_NARROW
from netuq.model.signals import Piece

Rows = NDArray[np.int32]

_NEVER = 1e300
# libRoadRunner cannot interpolate to an earlier time than this.
_FIRST_TIME = 2e-15
_FAR_AHEAD = 1e13
# Between two looks at a run that is to settle.
_MOST_INSTANTS_TO_SETTLE, _MOST_STEPS_TO_SETTLE = 3_000, 300_000
_QUIET_INSTANTS = 100
_MOST_RETRIES_AHEAD, _MOST_RETRIES_IN_A_STEP = 20_000, 40
# A switch that flips so often in a row, with a gap that the solver cannot tell from 0, is noise or chatter.
_FAINT_FLIPS = 12
_MOST_STALLED_STEPS = 200
# A solver that starts afresh sees all there is in a leg of so many strides, and one under way in such a step.
_STRIDES_IN_A_LEG, _STRIDES_IN_A_STEP = 8.0, 3.0
# In errors of the solver. Its Jacobian looks 1.5e-8 of each state ahead, which is 150 of those.
_ALL_BUT_REACHED = 200
# The share of each state by which rounding may move it to and fro.
_ROUNDING = 2e-14


class SwitchingSimulator(KineticSimulator):
    """A kinetic model whose `Settable` has held switches."""

    # Each restart of the solver adds to the absolute error, so a state counts as faint sooner.
    _faint = 1e7

    def __init__(self, model: KineticModel, settable: Settable, pinned: Collection[str]) -> None:
        super().__init__(model, settable, pinned)
        assert settable.held is not None
        self._switches, self._events = settable.held.switches, settable.held.events
        self._active = settable.held.active
        self._reads_time, self._matters = settable.held.has_clock, settable.held.matters
        self._position_rows, self._gap_rows = map(self.indices, (settable.held.positions, settable.held.gaps))
        self._end_row = self._piece[:1]
        self._timed = [at for at, s in enumerate(self._switches) if s.foreseen or s.line is not None]
        self._watched = [at for at in range(len(self._switches)) if at not in self._timed]
        self._timed_limits = [limit for limit in settable.held.limits if not limit.of_state]
        self._watched_limits = [limit for limit in settable.held.limits if limit.of_state and self.size]
        self._takes_single_steps = False
        self._depth = _depth(self._switches)
        self._watched_rows = self._gap_rows[self._watched]
        # The states that each switch compares with something other than 0.
        self._compared = [
            [self.states.index(name) for name in symbols(switch.gap) if name in self.states]
            if switch.kind == "jump" and 0 not in (switch.left, switch.right)
            else []
            for switch in self._switches
        ]
        self._compartments, self._own_names = set(model.equations.compartments), model.ids
        restarts = {e.id for e in model.equations.events if not is_remembered(e.trigger, model.equations)}
        self._remembered = [at for at, event in enumerate(self._events) if event.id not in restarts]

    def start(self, values: Mapping[str, float], first: Piece, after: Ending | None) -> None:
        super().start(values, first, after)
        count = len(self._switches)
        self._queue = EventQueue(
            self._events, self.model.getValue, self._assign, after.triggers if after else {}
        )
        self._positions_now = (
            self.model.getGlobalParameterValues(self._position_rows).tolist() if count else []
        )
        self._slack, self._crossings, self._flips = [0.0] * count, [0] * count, [0] * count
        self._excursions = [0.0] * len(self._watched)
        self._crossed: dict[int, tuple[float, float, float]] = {}
        # How far below and above its range each gap that has just crossed may fall back by rounding.
        self._guards: dict[int, tuple[float, float]] = {}
        self._time, self._instants, self._is_leaving = 0.0, 0, False
        self._visited: list[Vector] | None = None
        self._blurs: Vector | None = None
        self._steps_left = math.inf
        # The times of the outputs, of which some are `_done`. The last never comes.
        self._outputs, self._done = [math.inf], 0
        self._rows: list[Vector] = []

    def state(self) -> Ending:
        triggers = {self._events[at].id: self._queue.triggers[at] for at in self._remembered}
        return super().state()._replace(triggers=triggers)

    def _follow(self, pieces: Sequence[Piece], times: Vector) -> list[Vector]:
        self._outputs[:0] = times.tolist()
        for piece in pieces:
            self._enter(piece)
            is_last = piece is pieces[-1]
            self._piece_end = _NEVER if is_last else piece.stop
            self._arrive()
            self._go(piece.stop)
        self._arrive()
        self._require_sharp()
        return self._rows

    def settle(self, start: float) -> None:
        for at, rule in enumerate(self._matters):
            if not self._is_on(rule):
                self._slack[at] = math.inf
        super().settle(start)
        self._require_sharp()

    def advance(self, start: float, stop: float) -> None:
        self._instants, self._flips, self._visited = 0, [0] * len(self._switches), []
        self._steps_left = _MOST_STEPS_TO_SETTLE
        self._go(stop)
        self._arrive()

    def _settling_values(self) -> Vector:
        unmoved = (symbol for symbol in self._free if symbol not in self.states)
        return np.append(self.state_vector(), [self.model.getValue(symbol) for symbol in unmoved])

    def _may_move_again(self, values: Vector, peaks: Vector) -> bool:
        """Whether something moved at an instant since the last check, or a switch or an event is to come."""
        assert self._visited is not None
        if self._queue.next_due < math.inf or not _are_at_rest([*self._visited, values], peaks):
            return True
        return self._next_timed(_FAR_AHEAD * self._time) is not None

    def _go(self, stop: float) -> None:
        """Go through every instant before `stop`, and end there without arriving."""
        while self._time < stop:
            self._leave()
            end = min(self._queue.next_due, stop)
            leg = self._end_of_leg(end)
            is_smooth, end = leg < end, leg
            crossing = self._next_timed(end)
            if crossing is not None:
                is_smooth = all(self._switches[at].kind == "centre" for at in crossing.which)
            end = end if crossing is None else crossing.after
            if end * (1 + SAME_INSTANT) >= stop:
                end = stop
            self._integrate(end if crossing is None else min(crossing.before, end), end)
            if self._time < stop:
                self._count_instant(is_smooth)
                self._arrive()

    def _end_of_leg(self, stop: float) -> float:
        """How far towards `stop` the paces of the time let the solver go."""
        if not (paced := self._in_force(self._timed_limits)):
            return stop
        end = self._pacer(paced, self._gaps_ahead, self._time, stop).advance(stop, _STRIDES_IN_A_LEG)
        self.model.setTime(self._time)
        if end < stop and end - self._time < _STRIDES_IN_A_LEG * NARROW * end:
            self._note_blur(end)
        return end

    def _note_blur(self, time: float) -> None:
        blurs = np.abs(self.runner.getRatesOfChange()) * math.ulp(1.0) * time
        self._blurs = blurs if self._blurs is None else np.fmax(self._blurs, blurs)
        self._peaks = np.fmax(self._peaks, np.abs(self.state_vector()))

    def _require_sharp(self) -> None:
        if self._blurs is not None:
            sizes = np.fmax(self._peaks, np.abs(self.state_vector()))
            if (self._blurs > MOST_BLUR * sizes).any():
                raise RunEnded(Status.FAILED, TOO_NARROW)

    def _in_force(self, candidates: list[Limit]) -> list[Limit]:
        return [limit for limit in candidates if limit.active == 1 or self._is_on(str(limit.active))]

    def _pacer(
        self, paced: list[Limit], read: Callable[[Rows, float], Gaps], start: float, end: float
    ) -> Pacer:
        rows = self.indices([str(limit.pace.formula) for limit in paced])
        return Pacer(partial(read, rows), [limit.pace.is_phase for limit in paced], start, end)

    def _count_instant(self, is_smooth: bool) -> None:
        if self._visited is None:
            if self._crossed or not is_smooth:
                self._instants += 1
            if self._instants > limits.BREAKPOINTS:
                reason = (
                    f"it has switched {limits.BREAKPOINTS:,} times by time {self._time:g}, which is the limit"
                )
                raise RunEnded(Status.FAILED, reason)
            return
        self._instants += 1
        self._visited.append(self._settling_values())
        if self._instants > _MOST_INSTANTS_TO_SETTLE:
            raise RunEnded(Status.UNSETTLED, f"it still switches at time {self._time:g}")
        if self._instants % _QUIET_INSTANTS == 0 and _are_at_rest(self._visited[-_QUIET_INSTANTS:], 0.0):
            # A wave that has moved nothing for many periods needs no more stops.
            for at, switch in enumerate(self._switches):
                if switch.kind == "centre" and switch.periodic and self._flips[at] > _QUIET_INSTANTS / 4:
                    self._slack[at] = math.inf

    def _arrive(self) -> None:
        """The first phase of an instant."""
        self._is_leaving = False
        self._set_end(self._piece_end)
        self._move_switches()
        self._queue.fire(self._time)
        while self._outputs[self._done] <= self._time * (1 + SAME_INSTANT):
            self._done += 1
            self._rows.append(self.runner.getSelectedValues()[None])

    def _leave(self) -> None:
        """The second phase of an instant."""
        self._is_leaving = True
        if self._move_switches():
            self._queue.fire(self._time)
        self._crossed = {}

    def _assign(self, values: dict[str, float]) -> None:
        guarded = {at: self._gap(at) for at in self._guards}
        # A compartment that changes its size keeps the amounts in it, also those that were just assigned.
        for symbol in sorted(values, key=self._compartments.__contains__):
            self.model.setValue(self.selection.get(symbol, symbol), values[symbol])
        self._guards = {at: self._guards[at] for at, gap in guarded.items() if self._gap(at) == gap}
        self._peaks = np.fmax(self._peaks, np.abs(self.state_vector()))
        if self._visited is not None:
            self._visited.append(self._settling_values())
        self._move_switches()

    def _move_switches(self) -> bool:
        """Give each switch its position at this phase of the instant. Returns whether any has changed."""
        time, rows, has_changed = self._time, self._gap_rows, False
        # Each pass puts right the switches that lie one level further out.
        for _ in range(self._depth):
            early = late = self._gaps_ahead(rows, time * (1 + SAME_INSTANT)) if self._timed else []
            if self._timed and time and not self._is_leaving:
                early = self._gaps_ahead(rows, time * (1 - SAME_INSTANT))
            now = self._gaps_ahead(rows, time) if self._watched else []
            positions = list(self._positions_now)
            for at in self._timed:
                periodic = self._switches[at].periodic
                positions[at] = position_of(late[at], periodic)
                if early is not late:
                    positions[at] = position_between(
                        position_of(early[at], periodic), positions[at], periodic
                    )
            for at in self._watched:
                positions[at] = self._watched_position(at, now[at])
            if positions == self._positions_now:
                break
            changed = [
                at
                for at, (old, new) in enumerate(zip(self._positions_now, positions, strict=True))
                if old != new and not (math.isnan(old) and math.isnan(new))
            ]
            if not changed:
                break
            self._positions_now, has_changed = positions, True
            self.model.setGlobalParameterValues(self._position_rows, np.array(positions, dtype=float))
            for at in changed:
                self._flips[at] += 1
        self.model.setTime(time)
        return has_changed

    def _watched_position(self, at: int, gap: float) -> float:
        periodic = self._switches[at].periodic
        if at in self._crossed and self._crossed[at][0] == gap:
            _, before, after = self._crossed[at]
            return after if self._is_leaving else position_between(before, after, periodic)
        low, high = self._range(at)
        return float(self._positions_now[at]) if low <= gap <= high else position_of(gap, periodic)

    def _range(self, at: int) -> tuple[float, float]:
        low, high = allowed(self._positions_now[at], self._switches[at].periodic, self._slack[at])
        below, above = self._guards.get(at, (0.0, 0.0))
        return low - below, high + above

    def _gap(self, at: int) -> float:
        return float(self.model.getGlobalParameterValues(self._gap_rows[at : at + 1])[0])

    def _drop_guards(self, gaps: Gaps, ranges: list[tuple[float, float]]) -> None:
        """Give its exact range back to each watched gap that has got clear of where it crossed."""
        for at, (below, above) in list(self._guards.items()):
            column = self._watched.index(at)
            low, high = ranges[column]
            if low + 2 * below <= gaps[column] <= high - 2 * above:
                del self._guards[at]
                ranges[column] = self._range(at)

    def _set_end(self, time: float) -> None:
        """Make the model's clock stand still from a time on."""
        self.model.setGlobalParameterValues(self._end_row, np.array([time]))

    def _gaps_ahead(self, rows: Rows, time: float) -> Gaps:
        """Some gaps at another time, with the states as they are."""
        self.model.setTime(time)
        gaps: Gaps = self.model.getGlobalParameterValues(rows).tolist()
        return gaps

    def _next_timed(self, stop: float) -> Crossing | None:
        """The first crossing up to `stop` among the switches on the time."""
        switches = [at for at in self._timed if self._slack[at] < math.inf and self._is_on(self._active[at])]
        if not switches:
            return None
        rows, start = self._gap_rows[switches], self._time * (1 + SAME_INSTANT)
        ranges = list(map(self._range, switches))
        scan = Scan(lambda time: self._gaps_ahead(rows, time), ranges, start, self._gaps_ahead(rows, start))
        are_straight = all(self._switches[at].line is not None for at in switches)
        crossing = (
            scan.straight_crossing(stop) if are_straight else scan.first_crossing(stop, _MOST_RETRIES_AHEAD)
        )
        self.model.setTime(self._time)
        return crossing and crossing._replace(which=[switches[column] for column in crossing.which])

    def _is_on(self, rule: str | None) -> bool:
        return rule is None or self.model.getValue(rule) != 0

    def _integrate(self, clock_end: float, end: float) -> None:
        """Go to `end`, or to a switch on a state before it, and read the outputs on the way."""
        # The solver steps past the end and interpolates. It must see there what it would see at the end.
        self._set_end(clock_end)
        paced = self._in_force(self._watched_limits)
        if self._watched or paced:
            self._restart(self._time)
            try:
                end = self._step_to(end, paced)
            finally:
                self.integrator.setValue("maximum_time_step", 0.0)
                self._set_single_steps(False)
            self._read_before(end)
            self._move_to(end)
        else:
            first, self._done = self._done, bisect_left(self._outputs, end / (1 + SAME_INSTANT), self._done)
            times = np.array(self._outputs[first : self._done])
            self._rows.append(self._through(Piece(self._time, end, ()), times))
        self._time = end

    def _set_single_steps(self, wanted: bool) -> None:
        if wanted != self._takes_single_steps:
            self.integrator.setValue("variable_step_size", wanted)
            self._takes_single_steps = wanted

    def _restart(self, time: float) -> None:
        self.integrator.restart(time)
        # The solver cannot take a first step that is lost in the rounding of time.
        self._soon = max(time * (1 + 1e-14), _FIRST_TIME)

    def _move_to(self, time: float) -> None:
        """Put the model at a time that is in the solver's last step, or after it."""
        if time > self._soon:
            self._set_single_steps(False)
            self.integrator.integrate(0.0, max(time, _FIRST_TIME))
        self.model.setTime(time)

    def _read_before(self, time: float) -> None:
        while self._outputs[self._done] * (1 + SAME_INSTANT) < time:
            self._move_to(self._outputs[self._done])
            self._done += 1
            self._rows.append(self.runner.getSelectedValues()[None])

    def _read_at(self, rows: Rows, time: float) -> Gaps:
        """Some parameters at a time in the solver's last step."""
        if time != self.model.getTime():
            self._move_to(time)
        # Asked for none, libRoadRunner gives all.
        return self.model.getGlobalParameterValues(rows).tolist() if len(rows) else []

    def _step_to(self, end: float, paced: list[Limit]) -> float:
        """Take single steps until `end` or a crossing, and return the time of that."""
        ranges = list(map(self._range, self._watched))
        gaps_at = partial(self._read_at, self._watched_rows)
        scan = Scan(gaps_at, ranges, self._time, gaps_at(self._time), self._excursions)
        start, stalled, has_clock = self._time, 0, any(limit.timed for limit in paced)
        pacer = self._pacer(paced, self._read_at, start, end)
        for _ in range(int(min(self._step_limit, self._steps_left))):
            self._steps_left -= 1
            if end <= self._soon or start >= end:
                return end
            if paced:
                self.integrator.setValue("maximum_time_step", pacer.reach)
            try:
                reached = min(self._step(start, end), end)
                stalled = stalled + 1 if reached - start <= 1e-15 * start else 0
                if stalled > _MOST_STALLED_STEPS:
                    raise RuntimeError("its steps are lost in the rounding of time")
            except RuntimeError:
                if self._cross_where_stuck(start):
                    return start
                raise
            if paced and (safe := pacer.advance(reached, _STRIDES_IN_A_STEP)) < reached:
                # A step across a narrow pulse may not have felt it. So go back, and take a shorter one.
                self._soon = min(self._soon, start * (1 - 1e-14))
                self._move_to(start)
                self._restart(start)
                pacer = self._pacer(paced, self._read_at, start, end)
                pacer.reach = (safe - start) / _STRIDES_IN_A_STEP
                continue
            if has_clock and pacer.reach < NARROW * start:
                self._note_blur(start)
            crossing = scan.first_crossing(reached, _MOST_RETRIES_IN_A_STEP) if self._watched else None
            if crossing is not None:
                self._note_crossing(crossing)
                return crossing.after
            self._read_before(reached)
            if self._guards:
                self._drop_guards(scan.gaps, ranges)
            start = reached
        raise RuntimeError("CV_TOO_MUCH_WORK: it takes too many steps")

    def _step(self, start: float, end: float) -> float:
        """Take one step of the solver, and return the time that it reaches."""
        self._set_single_steps(True)
        # After an interpolation, the solver first returns to the end of its last step. Told that it
        # starts at 0, it would not return at all from steps that stay next to 0.
        for _ in range(_MOST_STALLED_STEPS):
            reached: float = self.integrator.integrate(-_FIRST_TIME, end + _FIRST_TIME)
            if reached > start and reached > _FIRST_TIME:
                # A first step may be so short that its interpolant is needed sooner.
                self._soon = min(self._soon, start)
                return reached
        raise RuntimeError("its steps are lost in the rounding of time")

    def _note_crossing(self, crossing: Crossing) -> None:
        self._read_before(crossing.after)
        gaps, roundings = self._read_at(self._watched_rows, crossing.after), self._shifts(_ROUNDING, 0.0)
        for column in crossing.which:
            at, gap, rounding = self._watched[column], gaps[column], roundings[column]
            before, after = self._positions_now[at], position_of(gap, self._switches[at].periodic)
            self._crossed[at] = gap, before, after
            self._guards[at] = (rounding, 0.0) if after > before else (0.0, rounding)
            self._crossings[at] += 1
            for state in self._compared[at]:
                level = abs(self.model.getValue(self.states[state]))
                self._thresholds[state] = min(self._thresholds[state], level or math.inf)
            if self._crossings[at] % _FAINT_FLIPS == 0:
                self._check_chatter(column, crossing.after)

    def _check_chatter(self, column: int, time: float) -> None:
        """Deal with a switch whose gap, over its last flips, was never more than the solver's error.

        It gets that much slack, which quiets noise. If it still flips, each side drives it to the other.
        """
        at, resolution = self._watched[column], self._resolutions()[column]
        excursion, self._excursions[column] = self._excursions[column], 0.0
        if excursion > 3 * max(resolution, self._slack[at]):
            return
        switch = self._switches[at]
        if switch.kind == "jump" and self._slack[at] >= resolution / 2:
            names = self._own_names.intersection(symbols(switch.gap))
            subject = f"a condition on {listed(sorted(names))}" if names else "a condition"
            reason = (
                f"it chatters near time {time:g}, where {subject} is switched back as soon as it switches"
            )
            raise RunEnded(Status.FAILED, reason)
        self._slack[at] = max(resolution, 4 * self._slack[at])

    def _resolutions(self) -> Gaps:
        """How far the solver's own error could move each watched gap."""
        assert self._tolerances
        return self._shifts(self._tolerances.rtol, self._tolerances.atol)

    def _shifts(self, rtol: float, atol: float) -> Gaps:
        """How far an error of this size in every state could move each watched gap."""
        gaps = self.model.getGlobalParameterValues(self._watched_rows)
        total = np.zeros(len(gaps))
        for sid, scale in zip(self.states, self.run_scales, strict=True):
            value = self.model.getValue(sid)
            self.model.setValue(sid, value + rtol * abs(value) + atol * scale)
            total += np.fmax(np.abs(self.model.getGlobalParameterValues(self._watched_rows) - gaps), 0.0)
            self.model.setValue(sid, value)
        shifts: Gaps = np.where(total < math.inf, total, 0.0).tolist()
        return shifts

    def _cross_where_stuck(self, time: float) -> bool:
        """Flip the switches that the solver has all but reached, as a branch like `sqrt(x)` ends there."""
        if not self._watched:
            return False
        self._move_to(time)
        gaps = self.model.getGlobalParameterValues(self._watched_rows).tolist()
        for at, gap, resolution in zip(self._watched, gaps, self._resolutions(), strict=True):
            switch, position = self._switches[at], self._positions_now[at]
            if (
                switch.kind == "jump"
                and not switch.periodic
                and position * gap > 0
                and abs(gap) < _ALL_BUT_REACHED * resolution
            ):
                self._crossed[at], self._slack[at] = (gap, position, -position), 2 * abs(gap)
        return bool(self._crossed)


def _depth(switches: Sequence[Switch]) -> int:
    """At most how many switches lie inside each other. A plain `time - start` holds none."""
    holds_others = [
        not switch.foreseen
        or any(isinstance(part, Apply) and part.operator not in ("-", "time") for part in parts(switch.gap))
        for switch in switches[1:]
    ]
    return min(len(switches), 1 + sum(holds_others))


def _are_at_rest(visited: Sequence[Vector], peaks: Vector | float) -> bool:
    last = visited[-1]
    return bool(has_settled(last, np.array(visited), np.array(visited), peaks).all())
