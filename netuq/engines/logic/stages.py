"""Groups of runs that are computed together: steady states, or time courses with the same times."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from netuq.engines.job import STEADY, Batch, Status
from netuq.engines.logic.dynamics import FORCED, Solved, Start, attractors, time_courses
from netuq.engines.logic.equations import Equations
from netuq.engines.logic.instructions import LANES, Floats
from netuq.engines.logic.protocols import Protocol, Protocols, Signals, degrees_of
from netuq.engines.logic.sources import Cases, Source
from netuq.engines.logic.structure import Structure
from netuq.engines.logic.sweep import Sweep, Variant
from netuq.engines.logic.system import System, build_system
from netuq.engines.logic.tape import Key
from netuq.engines.logic.waveforms import Waveform
from netuq.jit.compiling import kernel
from netuq.model.logic.network import LogicNetwork
from netuq.model.parameters import Kind

# The solver takes as many cases at once as keep their parameters in the cache, within these bounds.
_VALUES_AT_ONCE, _FEWEST_CASES, _MOST_CASES = 2**19, 256, 2048


class Request(NamedTuple):
    """One run: the parameters that it takes from elsewhere than the base, and the species that it reads.

    For a steady state, the override of a parameter that follows one of the `signals` is its last value.
    """

    overrides: Mapping[Key, Source]
    readouts: Sequence[int]
    signals: Mapping[Key, Waveform]


class Setting(NamedTuple):
    """A network, the source of each parameter that any run or sample changes, and the rows of the bank.

    If `fine`, the solver's errors stay far below the nudges of `ties.py`.
    """

    network: LogicNetwork
    structure: Structure
    base: Mapping[Key, Source]
    bank_rows: int
    fine: bool


class _Integrated:
    """Some species and all that they depend on, solved once for each condition that differs on them."""

    def __init__(
        self, setting: Setting, species: set[int], requests: Sequence[Request], until: float
    ) -> None:
        members = setting.structure.upstream(species)
        degrees = degrees_of(request.signals for request in requests)
        self.system, order, keys = build_system(
            setting.network, setting.structure, members, setting.base, degrees
        )
        self.place = {index: at for at, index in enumerate(order)}
        network = setting.network
        # A tau that nothing changes matters here only if it is the shortest or the longest.
        taus = sorted(
            ((Kind.TAU, at) for at in range(len(network.species))), key=lambda key: network.value_at(*key)
        )
        fixed = [key for key in taus if key not in setting.base]
        taus = [key for key in taus if key in setting.base] + list(dict.fromkeys(fixed[:1] + fixed[-1:]))
        parts = keys, [(Kind.Y0, index) for index in order], [(Kind.CLAMP, index) for index in order], taus
        relevant = {key for part in parts for key in part}
        distinct: dict[tuple[str, Signals], int] = {}
        conditions: list[dict[Key, Source]] = []
        self.condition_of = []
        for request in requests:
            own = {key: source for key, source in request.overrides.items() if key in relevant}
            signals = tuple(pair for pair in request.signals.items() if pair[0] in relevant)
            # As text, because the row 1 and the value 1.0 are equal as numbers.
            self.condition_of.append(distinct.setdefault((repr(own), signals), len(distinct)))
            if len(distinct) > len(conditions):
                conditions.append(own)
        # The inputs that only signals set are otherwise 0.
        base: dict[Key, Source] = dict.fromkeys(keys, 0.0)
        base |= {key: network.value_at(*key) for part in parts[1:] for key in part} | {**setting.base}
        numbers = {signals: at for at, signals in enumerate(dict.fromkeys(key[1] for key in distinct))}
        self._protocol_of = np.array([numbers[signals] for _, signals in distinct])
        columns = {key: at for at, key in enumerate(keys)}
        self._protocols = [Protocol(signals, columns, self.place, until) for signals in numbers]
        self._parts = [Cases(part, base, conditions) for part in parts]
        self._conditions, self._fine = len(conditions), setting.fine
        self._at_once = min(max(_VALUES_AT_ONCE // len(relevant), _FEWEST_CASES), _MOST_CASES)

    def solve(self, bank: Floats, solver: Callable[[System, Start, bool], Solved]) -> Solved:
        """Values by condition, sample and the solver's own axes; and the status by request and sample."""
        solved, samples, shape = [], np.ascontiguousarray(bank.T), (self._conditions, bank.shape[1])
        cases = range(math.prod(shape))
        for first in cases[:: self._at_once]:
            some = cases[first : first + self._at_once]
            inputs, y0, clamp, taus = (part.table(samples, some) for part in self._parts)
            state = np.where(np.isnan(clamp), y0, clamp)
            start = Start(inputs, state, taus.min(axis=1), taus.max(axis=1), self._signals(samples, some))
            solved.append(solver(self.system, start, self._fine))
        values, status = map(np.concatenate, zip(*solved, strict=True)) if len(solved) > 1 else solved[0]
        return values.reshape(*shape, math.prod(values.shape[1:])), status.reshape(shape)[self.condition_of]

    def _signals(self, samples: Floats, cases: range) -> Protocols | None:
        if not any(protocol.signals for protocol in self._protocols):
            return None
        conditions, rows = np.divmod(np.arange(cases.start, cases.stop), len(samples))
        return Protocols(self._protocols, self._protocol_of[conditions], samples, rows)


class CourseStage:
    """Time courses, for which everything upstream of a readout is integrated."""

    def __init__(self, setting: Setting, requests: Sequence[Request], times: Sequence[float]) -> None:
        read = sorted({index for request in requests for index in request.readouts}) or [0]
        column = {index: at for at, index in enumerate(read)}
        self._part = _Integrated(setting, set(read), requests, times[-1])
        self._times = np.array(times, dtype=float)
        self._read = np.array([self._part.place[index] for index in read], dtype=np.intp)
        starts = len(read) * np.arange(len(times))[:, None]
        places = [(starts + [column[index] for index in request.readouts]).ravel() for request in requests]
        self._places = np.concatenate(places).astype(np.intp)
        self._conditions = np.repeat(self._part.condition_of, list(map(len, places)))

    def run(self, bank: Floats) -> Batch:
        """Each request's values, by time and then readout, and its status."""
        solved, status = self._part.solve(bank, partial(time_courses, times=self._times, species=self._read))
        values = np.empty((len(self._places), bank.shape[1]))
        _gather(solved, self._conditions, self._places, values)
        return Batch(values, status)


@kernel
def _gather(solved: Floats, conditions: NDArray[np.intp], places: NDArray[np.intp], values: Floats) -> None:
    """`solved[conditions, :, places]`, a cache line of samples at a time, which is three times as fast."""
    for first in range(0, values.shape[1], LANES):
        for row in range(len(values)):
            source, target = solved[conditions[row], :, places[row]], values[row]
            for sample in range(first, min(first + LANES, len(target))):
                target[sample] = source[sample]


class SteadyStage:
    """Steady states. Loops are solved with what lies upstream, whose transients can decide the attractor.

    What lies only downstream of them, or beside them, takes one exact pass.
    """

    def __init__(self, setting: Setting, requests: Sequence[Request]) -> None:
        network, structure = setting.network, setting.structure
        self._count = len(requests)
        self._loops = (
            _Integrated(setting, structure.in_loops, requests, STEADY) if structure.in_loops else None
        )
        equations = Equations(network, setting.base)
        tape = equations.tape
        rows: dict[int, int] = {}
        solved: list[int] = []
        wanted = structure.upstream(
            index for readouts in {tuple(request.readouts) for request in requests} for index in readouts
        )
        for index in (index for component in structure.components for index in component if index in wanted):
            if index in structure.in_loops:
                solved.append(index)
            rows[index] = (
                tape.input(("level", index)) if index in structure.in_loops else equations.target(index)
            )
            equations.levels[network.species_ids[index]] = rows[index]

        levels = {("level", index): setting.bank_rows + at for at, index in enumerate(solved)}
        conditions = self._loops.condition_of if self._loops else [0] * len(requests)
        self._solved = [self._loops.place[index] for index in solved] if self._loops else []
        self._in_loops = [self._loops.place[index] for index in structure.in_loops] if self._loops else []
        variants = [
            Variant(request.overrides, [rows[index] for index in request.readouts], at * len(solved))
            for request, at in zip(requests, conditions, strict=True)
        ]
        self._sweep = Sweep(tape, {**setting.base, **levels}, variants, levels)

    def run(self, bank: Floats) -> Batch:
        """Each request's readouts and its status, which is `FORCED` only if no nudge could change them."""
        loops = self._loops
        if loops is None:
            return Batch(self._sweep.run(bank), np.zeros((self._count, bank.shape[1]), dtype=np.int8))
        levels, status = loops.solve(bank, self._loop_levels)
        bank = np.concatenate([bank, levels.swapaxes(1, 2).reshape(-1, bank.shape[1])])
        return Batch(self._sweep.run(bank), status)

    def _loop_levels(self, system: System, start: Start, fine: bool) -> Solved:
        levels, status = attractors(system, start, fine)
        # A loop that does not start empty may rest on a saddle, from which a nudge of its levels would lead.
        status[(status == FORCED) & start.state[:, self._in_loops].any(axis=1)] = Status.OK
        return levels[:, self._solved], status
