"""A job as a schedule: routines to call on the rows of a table, and runs to integrate between them."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from netuq.engines.job import STEADY, Job, Run, UnsupportedError
from netuq.engines.kinetic import driver
from netuq.engines.kinetic.driver import Floats, Integers, Program
from netuq.engines.kinetic.graph import Graph, Node, ancestry
from netuq.engines.kinetic.native import MachineCode, has_wide_vectors, machine_code
from netuq.engines.kinetic.routines import Library, straight_lines
from netuq.engines.kinetic.stepper import make_stepper
from netuq.engines.kinetic.system import System
from netuq.engines.steady import check_times
from netuq.jit.simd import aligned_rows
from netuq.model.kinetic.handover import carried_variables
from netuq.model.kinetic.model import KineticModel
from netuq.model.signals import Signal, pieces

# A longer step has enough to do while it waits, and would spill its registers with more lanes.
_SHORT_STEP = 4000


class Table:
    """Hands out the rows of a table, each of which holds a number per sample, and lists calls on them."""

    def __init__(self) -> None:
        self.graph, self.library, self.rows = Graph(), Library(), 0
        self.constants: dict[str, int] = {}
        self.calls: list[Integers] = []
        self.positions: list[Integers] = []
        self._called = self._placed = 0
        self._routines: dict[tuple[Node, ...], tuple[int, list[Node], int]] = {}

    def __len__(self) -> int:
        return self._called

    def allocate(self, rows: int) -> Integers:
        """New rows, one after another."""
        self.rows += rows
        return np.arange(self.rows - rows, self.rows)

    def constant(self, values: ArrayLike) -> Integers:
        """Rows that hold these numbers for every sample."""
        keys = [value.hex() for value in np.ravel(values).astype(float).tolist()]
        for key in keys:
            if key not in self.constants:
                self.constants[key], self.rows = self.rows, self.rows + 1
        return np.array([self.constants[key] for key in keys], dtype=np.int64).reshape(np.shape(values))

    def compute(self, outputs: Sequence[Node], leaves: Mapping[Node, ArrayLike], calls: int = 1) -> Integers:
        """Work out the outputs so many times, with each leaf in the row given for that call, or for all.

        Returns the rows of the results, by call and output. Those of one call follow one another.
        """
        routine, needed, width = self._routine(tuple(outputs))
        starts = self.rows + width * np.arange(calls)
        self.rows += width * calls
        positions = np.empty((calls, len(needed) + 1), dtype=np.int64)
        for column, rows in enumerate([*(leaves[leaf] for leaf in needed), starts]):
            positions[:, column] = rows
        offsets = self._placed + positions.shape[1] * np.arange(calls)
        self.calls.append(np.column_stack([np.full(calls, routine), offsets]))
        self.positions.append(positions.ravel())
        self._called, self._placed = self._called + calls, self._placed + positions.size
        return np.asarray(starts[:, None] + np.arange(len(outputs)))

    def _routine(self, outputs: tuple[Node, ...]) -> tuple[int, list[Node], int]:
        if outputs not in self._routines:
            needed = [node for node in ancestry(outputs) if node.operator == "leaf"]
            spare = count(len(needed) + len(outputs))
            rows = {leaf: row for row, leaf in enumerate(needed)}
            lines = straight_lines(enumerate(outputs, len(needed)), rows, spare.__next__)
            self._routines[outputs] = self.library.add(lines, len(needed)), needed, next(spare) - len(needed)
        return self._routines[outputs]


class Schedule:
    """Adds the runs of a job to a table in which the rows `varied` hold the job's varied parameters.

    `values` and `status` are the rows that correspond to a `Batch`. More calls may follow in the table.
    """

    def __init__(self, job: Job, table: Table, varied: Integers) -> None:
        if not isinstance(job.model, KineticModel):
            raise UnsupportedError("This engine takes only kinetic models.")
        self.job, self.table, self._model, self._varied = job, table, job.model, varied
        self.system = self._make_system()
        self.stepper = make_stepper(self.system, table.library)
        self._unset = int(table.constant(math.nan))
        self.status = table.allocate(len(job.runs))
        self._runs: list[tuple[int, ...]] = []
        self._stops: list[tuple[Floats, Integers, Floats]] = []
        self._waves: list[tuple[int, int]] = []
        self._stop_count = 0

        depths: list[int] = []
        for run in job.runs:
            depths.append(0 if run.after is None else depths[run.after] + 1)
        values: dict[int, Integers] = {}
        ends: dict[int, Integers] = {}
        continued = {run.after for run in job.runs}
        for depth in range(max(depths, default=-1) + 1):
            wave = {at: self._add_run(at, ends) for at in range(len(depths)) if depths[at] == depth}
            self._waves.append((len(table), len(self._runs)))
            for at, leaves in wave.items():
                run = job.runs[at]
                values[at] = self._read(run.readouts, leaves, len(run.times)).ravel()
                if at in continued:
                    last = {leaf: np.ravel(rows)[-1] for leaf, rows in leaves.items()}
                    ends[at] = self._read(list(self.system.states), last, 1)[0]
        self.values = _joined([values[at] for at in range(len(depths))])

    def lanes_for(self, samples: int) -> int:
        """The width that suits batches of that size. A step waits on latency, which more lanes hide."""
        runs = samples * len(self.job.runs)
        if (
            runs >= 32
            and has_wide_vectors()
            and self.table.library.length(self.stepper.routine) < _SHORT_STEP
        ):
            return 16
        return 8 if runs > 4 else 4

    def compile(self, lanes: int) -> MachineCode:
        """The machine code of every routine so far."""
        return machine_code(tuple(self.table.library.routines), lanes)

    def program(self, code: MachineCode, samples: int, tolerance: float, most_steps: int) -> Program:
        """Space to work on that many samples at a time. It is of use only while `code` lives."""
        table, lanes = self.table, code.lanes
        cells = aligned_rows(-(-samples // lanes), table.rows, lanes)
        cells[:, list(table.constants.values())] = np.array([[float.fromhex(x)] for x in table.constants])
        calls = _joined(table.calls).reshape(-1, 2)
        calls[:, 0] = code.addresses[calls[:, 0]]
        times, rows, coefficients = ([stops[part] for stops in self._stops] for part in range(3))
        width = sum(map(len, self.system.signals.values()))
        return Program(
            cells,
            aligned_rows(self.stepper.rows, lanes),
            np.zeros((lanes, driver.LANE_COLUMNS), dtype=np.int64),
            np.array([*self._waves, (len(table), len(self._runs))], dtype=np.int64),
            calls,
            _joined(table.positions),
            np.array(self._runs, dtype=np.int64).reshape(-1, driver.END + 1),
            _joined(times, float),
            _joined(rows),
            _joined(coefficients, float).reshape(self._stop_count, width),
            int(code.addresses[self.stepper.routine]),
            0 if self.stepper.update is None else int(code.addresses[self.stepper.update]),
            len(self.system.states),
            len(self.system.integrated),
            self.stepper.history,
            np.array(self.stepper.loaded_rows, dtype=np.int64),
            float(tolerance),
            int(most_steps),
        )

    def _make_system(self) -> System:
        model = self._model
        numbers = [*dict(model.changes), *self.job.varied]
        signals = {}
        for run in self.job.runs:
            numbers += run.condition.constants
            for symbol, signal in self._signals(run).items():
                signals[symbol, signal.form] = len(signal.coefficients(np.zeros(1)))
        targets = list(map(model.target, dict.fromkeys(numbers)))
        given = [target.symbol for target in targets if not target.holds]
        held = [target.symbol for target in targets if target.holds] + [symbol for symbol, _ in signals]
        continued = any(run.after is not None for run in self.job.runs)
        return System(self.table.graph, model.equations, given, held, signals, continued)

    def _signals(self, run: Run) -> dict[str, Signal]:
        return {self._model.target(name).symbol: signal for name, signal in run.condition.signals.items()}

    def _add_run(self, at: int, ends: dict[int, Integers]) -> dict[Node, ArrayLike]:
        """Schedule a run's start and its stops. Returns the rows of each leaf at the run's times."""
        run, system, table = self.job.runs[at], self.system, self.table
        settings: dict[str, ArrayLike] = {name: table.constant(x) for name, x in self._model.changes}
        settings |= dict(zip(self.job.varied, self._varied, strict=True))
        settings |= {name: table.constant(value) for name, value in run.condition.constants.items()}
        leaves: dict[Node, ArrayLike] = dict.fromkeys(
            [*system.given.values(), *system.held.values(), *system.carried.values()], self._unset
        )
        for name, row in settings.items():
            target = self._model.target(name)
            leaves[(system.held if target.holds else system.given)[target.symbol]] = row
        if run.after is not None:
            restarted = set(self._model.variables).difference(carried_variables(self._model, run.condition))
            carried = zip(system.carried.items(), ends[run.after], strict=True)
            leaves |= {leaf: row for (symbol, leaf), row in carried if symbol not in restarted}
        signals = {system.held[symbol]: signal for symbol, signal in self._signals(run).items()}
        opening = {leaf: table.constant(signal(0.0)) for leaf, signal in signals.items()}
        block = table.rows
        table.compute(self.stepper.loaded, leaves | opening)

        size = len(system.states)
        states = table.allocate(len(run.times) * size).reshape(len(run.times), size)
        first = self._stop_count
        times, checks = self._add_stops(run, table.rows - size * np.arange(len(run.times), 0, -1))
        earlier = int(table.constant(0.0) if run.after is None else self.status[run.after])
        self._runs.append(
            (block, self.status[at], earlier, first, self._stop_count - checks, self._stop_count)
        )
        leaves |= {leaf: table.constant(signal(times)) for leaf, signal in signals.items()}
        leaves |= dict(zip(system.states.values(), states.T, strict=True))
        return leaves | {system.time: table.constant(times)}

    def _add_stops(self, run: Run, outputs: Integers) -> tuple[Floats, int]:
        """List where the solver stops, given the first row of each output.

        Returns the outputs' times, and how many of the stops are checks for a steady state.
        """
        signals, times = self._signals(run), np.array([time for time in run.times if time != STEADY])
        until, checks = float(times.max(initial=0.0)), np.empty(0)
        if run.times[-1] == STEADY:
            until = max([until, *(signal.constant_from for signal in signals.values())])
            checks = check_times(until, self.system.has_clock)
        stretches = pieces(list(signals.values()), until)
        starts = np.array([piece.start for piece in stretches])
        stops = np.append(np.union1d(starts, times), checks)
        rows = np.full(len(stops), -1)
        rows[np.searchsorted(stops, times)] = outputs[: len(times)]
        rows[len(stops) - len(checks) :] = outputs[-1]
        by_piece = np.array([piece.coefficients for piece in stretches]).reshape(len(starts), -1)
        by_stop = iter(by_piece[np.searchsorted(starts, stops, side="right") - 1].T)
        columns: dict[Node, Any] = {leaf: 0.0 for leaves in self.system.signals.values() for leaf in leaves}
        for symbol, signal in signals.items():
            switch, *leaves = self.system.signals[symbol, signal.form]
            columns |= {switch: 1.0} | {leaf: next(by_stop) for leaf in leaves}
        coefficients = np.empty((len(stops), len(columns)))
        for column, values in enumerate(columns.values()):
            coefficients[:, column] = values
        self._stops.append((stops, rows, coefficients))
        self._stop_count += len(stops)
        return np.append(times, checks[-1:]), len(checks)

    def _read(self, names: Sequence[str], leaves: Mapping[Node, ArrayLike], times: int) -> Integers:
        """The rows of these symbols, by time and symbol. One that is a state needs no call."""
        nodes = [self.system.readings[name] for name in names]
        worked_out = [node for node in dict.fromkeys(nodes) if node.operator != "leaf"]
        found = dict(leaves)
        if worked_out:
            found |= dict(zip(worked_out, self.table.compute(worked_out, leaves, times).T, strict=True))
        rows = np.empty((times, len(nodes)), dtype=np.int64)
        for column, node in enumerate(nodes):
            rows[:, column] = found[node]
        return rows


def _joined(arrays: Sequence[Any], kind: type = np.int64) -> Any:
    return np.concatenate([np.empty(0, dtype=kind), *map(np.ravel, arrays)])
