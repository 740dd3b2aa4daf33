"""Carries trajectories through their signals piece by piece, so that no step spans a jump or a bend."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from netuq.engines.logic.equations import SCALE, SHIFT, coefficient
from netuq.engines.logic.instructions import Floats
from netuq.engines.logic.integrator import LOWEST, NO_READINGS, REBOUND, TIME, Readings, Trajectories, advance
from netuq.engines.logic.system import System
from netuq.engines.logic.tape import Key
from netuq.engines.logic.waveforms import Waveform
from netuq.model.parameters import Kind

Signals = tuple[tuple[Key, Waveform], ...]
Cases = NDArray[np.intp]


def degrees_of(runs: Iterable[Mapping[Key, Waveform]]) -> dict[Key, int]:
    """The highest degree among the signals that each parameter follows."""
    degrees: dict[Key, int] = {}
    for signals in runs:
        for key, signal in signals.items():
            degrees[key] = max(degrees.get(key, 0), signal.degree)
    return degrees


class Protocol:
    """The signals of a condition up to a time, or to their last change if that is infinite.

    `columns` has the position of each input of the system, and `places` that of each species.
    """

    def __init__(
        self, signals: Signals, columns: Mapping[Key, int], places: Mapping[int, int], until: float
    ) -> None:
        self.signals, self._columns, self._places, self._until = signals, columns, places, until
        self._needs_end = math.isinf(until) or any(kind == Kind.CLAMP for (kind, _), _ in signals)

    def edges(self, samples: Floats) -> Floats:
        """Where pieces start and stop, by sample."""
        cuts = [np.zeros((1, 1)), *(signal.cuts(samples) for _, signal in self.signals)]
        if math.isfinite(self._until):
            cuts.append(np.full((1, 1), self._until))
        rows = max(map(len, cuts))
        edges = np.hstack([np.broadcast_to(part, (rows, part.shape[1])) for part in cuts])
        edges = np.sort(np.clip(edges, 0, self._until), axis=1)
        edges = edges[:, np.append(True, (edges[:, 1:] != edges[:, :-1]).any(axis=0))]
        # An empty piece gives the inputs their values at the very end.
        return np.hstack([edges, edges[:, -1:]]) if self._needs_end else edges

    def enter(
        self, trajectories: Trajectories, cases: Cases, samples: Floats, start: Floats, stop: Floats
    ) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """Give some cases the inputs of a piece. Returns which have inputs that move, and undefined ones."""
        columns, moving, undefined = self._columns, np.zeros(len(cases), bool), np.zeros(len(cases), bool)
        for key, signal in self.signals:
            terms = signal.polynomial(samples, start, stop)
            places = [columns[coefficient(key, power)] for power in range(signal.degree + 1)]
            trajectories.inputs[cases[:, None], places] = terms
            moving |= terms[:, 1:].any(axis=1)
            undefined |= ~np.isfinite(terms).all(axis=1)
            if key[0] == Kind.CLAMP:
                trajectories.state[cases, self._places[key[1]]] = signal.values(samples, start[:, None])[:, 0]
        if SCALE in columns:
            trajectories.inputs[cases, columns[SHIFT]] = -(start + stop) / 2
            trajectories.inputs[cases, columns[SCALE]] = 2 / np.where(stop > start, stop - start, math.inf)
        return moving, undefined | ~np.isfinite(stop)


class Protocols(NamedTuple):
    """The protocol that each case has `chosen`, and the `rows` of the samples that hold its parameters."""

    protocols: Sequence[Protocol]
    chosen: Cases
    samples: Floats
    rows: Cases

    def part(self, cases: Cases) -> "Protocols":
        return self._replace(chosen=self.chosen[cases], rows=self.rows[cases])

    def follow(
        self, system: System, trajectories: Trajectories, tolerance: float, readings: Readings = NO_READINGS
    ) -> NDArray[np.bool_]:
        """Carry each case to the end of its protocol. Returns which of them failed."""
        track, count, groups = trajectories.track, len(self.chosen), []
        for number in np.unique(self.chosen).tolist():
            protocol, cases = self.protocols[number], np.flatnonzero(self.chosen == number)
            samples = self.samples[self.rows[cases]]
            groups.append((protocol, cases, samples, protocol.edges(samples)))
        failed, moving, stops = np.zeros(count, bool), np.zeros(count, bool), np.zeros(count)
        for piece in range(max(group[-1].shape[1] for group in groups) - 1):
            for protocol, cases, samples, edges in groups:
                if piece + 1 < edges.shape[1]:
                    start, stops[cases] = edges[:, piece], edges[:, piece + 1]
                    moving[cases], undefined = protocol.enter(
                        trajectories, cases, samples, start, edges[:, piece + 1]
                    )
                    failed[cases] |= undefined
            _read_jumps(trajectories, readings)
            # To leave rest because a signal has changed is no sign of a saddle.
            track[:, LOWEST], rebounds = np.inf, track[moving, REBOUND]
            cases = np.flatnonzero(~failed & (track[:, TIME] < stops))
            if len(cases):
                advance(system, trajectories, cases, stops, tolerance=tolerance, readings=readings)
            track[moving, REBOUND] = rebounds
            failed |= track[:, TIME] < stops
        return failed


def _read_jumps(trajectories: Trajectories, readings: Readings) -> None:
    """A reading at the very start of a piece has the new value of a clamp."""
    if len(readings.times):
        now = trajectories.track[:, TIME]
        at = np.searchsorted(readings.times[:-1], now)
        cases = np.flatnonzero(readings.times[at] == now)
        readings.out[cases, at[cases]] = np.maximum(trajectories.state[cases[:, None], readings.species], 0)
