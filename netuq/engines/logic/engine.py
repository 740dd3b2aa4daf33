"""The compiled engine for logic networks: plans a job as stages, and runs them in order."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from netuq.engines.job import STEADY, Batch, Engine, Job, ProvenBatch, Status, UnsupportedError
from netuq.engines.logic.dynamics import FORCED
from netuq.engines.logic.instructions import STEEPEST, Floats
from netuq.engines.logic.sources import Source
from netuq.engines.logic.stages import CourseStage, Request, Setting, SteadyStage
from netuq.engines.logic.structure import Structure
from netuq.engines.logic.tape import Key
from netuq.engines.logic.waveforms import Waveform, waveform
from netuq.model.logic.network import LogicNetwork
from netuq.model.parameters import DRUG_KINDS, Kind
from netuq.model.signals import Dosing, Signal
from netuq.sampling.designs import PAGE

# The kernel takes n, EC50 and tau to be the same throughout a step.
_MAY_FOLLOW_SIGNALS = (Kind.W, Kind.YMAX, Kind.CLAMP, *DRUG_KINDS)


class _Piece(NamedTuple):
    """The part of a run that one stage computes, and the rows to which its values go."""

    run: int
    request: Request
    rows: NDArray[np.intp]


class _Step(NamedTuple):
    stage: SteadyStage | CourseStage
    runs: list[int]
    rows: NDArray[np.intp]


class CompiledLogicEngine(Engine):
    """Table-driven, so it compiles once per installation, whatever the network.

    The bank has a row for each varied parameter, then for the last value of each signal that leads to a
    steady state, and then the last state of each run that another continues.
    """

    name = "compiled"
    releases_gil = True

    def __init__(self, job: Job, fine: bool = False) -> None:
        super().__init__(job)
        network = job.model
        if not isinstance(network, LogicNetwork):
            raise UnsupportedError("This engine runs logic networks only.")
        self._waveforms = _waveforms(job, network)
        self._settling = [use for use in self._waveforms if use[1] == STEADY]
        self._first_kept = len(job.varied) + len(self._settling)
        own = {name for signal, _ in self._waveforms for name in signal.parameters}
        names = sorted({*job.varied, *(name for run in job.runs for name, _ in run.condition)} - own)
        keys = {
            parameter.name: (parameter.kind, parameter.index) for parameter in map(network.parameter, names)
        }
        continued = sorted({run.after for run in job.runs if run.after is not None})
        count = len(network.species)
        self._kept = {run: range(at * count, (at + 1) * count) for at, run in enumerate(continued)}
        self._kept_rows = len(continued) * count
        free = [*keys.values(), *((Kind.Y0, index) for index in range(count if continued else 0))]
        base: dict[Key, Source] = {key: network.value_at(*key) for key in free}
        base |= {keys[name]: row for row, name in enumerate(job.varied) if name in keys}
        setting = Setting(network, Structure.of(network), base, self._first_kept + self._kept_rows, fine)

        groups: dict[tuple[int, tuple[float, ...]], list[_Piece]] = {}
        for depth, times, piece in self._pieces(network, keys):
            groups.setdefault((depth, times), []).append(piece)
        self._steps = [_step(setting, times, pieces) for (_, times), pieces in sorted(groups.items())]
        self._integrates = bool(setting.structure.in_loops) or any(times != (STEADY,) for _, times in groups)
        self._steepness = _Steepness(job, network, keys)

    @property
    def samples_per_block(self) -> int:
        return max(1, PAGE // len(self.job.runs)) if self._integrates else PAGE

    def run(self, samples: Floats) -> Batch:
        bank = np.ascontiguousarray(samples, dtype=float)
        ends = [self._waveforms[use].last(bank.T) for use in self._settling]
        extended = np.vstack([bank, *ends]) if ends else bank
        alone = len(self._steps) == 1 and not self._kept
        values, status = self._steps[0].stage.run(extended) if alone else self._run_steps(extended)
        self._steepness.mark(bank, status)
        batch = ProvenBatch(values, status)
        batch.untied = (status == FORCED).all(axis=0)
        status[status == FORCED] = Status.OK
        if status.any():
            values[np.repeat(status != 0, np.diff(self.job.offsets), axis=0)] = np.nan
        return batch

    def _pieces(
        self, network: LogicNetwork, keys: Mapping[str, Key]
    ) -> Iterator[tuple[int, tuple[float, ...], _Piece]]:
        """Each run's time course, steady state and last state, with how many runs must come before it."""
        job = self.job
        indices = {
            names: list(map(network.species_index, names)) for names in {run.readouts for run in job.runs}
        }
        last_rows = {key: len(job.varied) + at for at, key in enumerate(self._settling)}
        depths: list[int] = []
        for position, run in enumerate(job.runs):
            depths.append(0 if run.after is None else depths[run.after] + 1)
            carried = range(0) if run.after is None else self._kept[run.after]
            overrides: dict[Key, Source] = {
                (Kind.Y0, index): self._first_kept + row for index, row in enumerate(carried)
            }
            overrides |= {keys[name]: float(value) for name, value in run.condition.constants.items()}
            signals = {}
            for name, signal in run.condition.signals.items():
                overrides[keys[name]] = last_rows.get((signal, run.times[-1]), 0.0)
                signals[keys[name]] = self._waveforms[signal, run.times[-1]]
            rows = np.arange(job.offsets[position], job.offsets[position + 1]).reshape(
                len(run.times), len(run.readouts)
            )
            finite = len(run.times) - (run.times[-1] == STEADY)
            request = Request(overrides, indices[run.readouts], signals)
            parts = [
                (run.times[:finite], request, rows[:finite]),
                (run.times[finite:], request, rows[finite:]),
            ]
            if position in self._kept:
                everyone = Request(overrides, range(len(network.species)), signals)
                parts.append((run.times[-1:], everyone, job.offsets[-1] + np.array(self._kept[position])))
            for times, request, places in parts:
                if times:
                    yield depths[-1], times, _Piece(position, request, places.ravel())

    def _run_steps(self, samples: Floats) -> Batch:
        job, outputs = self.job, self.job.offsets[-1]
        values = np.zeros((outputs + self._kept_rows, samples.shape[1]))
        status = np.zeros((len(job.runs), samples.shape[1]), dtype=np.int8)
        for stage, runs, rows in self._steps:
            values[rows], found = stage.run(np.concatenate([samples, values[outputs:]]))
            np.maximum.at(status, runs, found)
        for position, run in enumerate(job.runs):
            if run.after is not None:
                status[position] = np.where(status[run.after], status[run.after], status[position])
        return Batch(values[:outputs], status)


def _waveforms(job: Job, network: LogicNetwork) -> dict[tuple[Signal, float], Waveform]:
    """For each signal, and each time up to which a run follows it."""
    uses: dict[tuple[Signal, float], None] = {}
    for run in job.runs:
        for name, signal in run.condition.signals.items():
            if isinstance(signal, Dosing):
                raise UnsupportedError("The compiled engine gives a logic network no bolus or infusion.")
            if network.parameter(name).kind not in _MAY_FOLLOW_SIGNALS:
                raise UnsupportedError(f"In the compiled engine, {name} cannot follow a signal.")
            uses[signal, run.times[-1]] = None
    return {(signal, until): waveform(signal, until, job.varied) for signal, until in uses}


def _step(setting: Setting, times: tuple[float, ...], pieces: list[_Piece]) -> _Step:
    requests = [piece.request for piece in pieces]
    stage = SteadyStage(setting, requests) if times == (STEADY,) else CourseStage(setting, requests, times)
    return _Step(stage, [piece.run for piece in pieces], np.concatenate([piece.rows for piece in pieces]))


class _Steepness:
    """Fails the samples whose largest n and smallest EC50 are together beyond the kernel's Hill function."""

    def __init__(self, job: Job, network: LogicNetwork, keys: Mapping[str, Key]) -> None:
        assigned = [
            (keys[name][0], value) for run in job.runs for name, value in run.condition.constants.items()
        ]
        assigned += [
            (kind, getattr(reaction, kind))
            for reaction in network.reactions
            if reaction.reactants
            for kind in (Kind.N, Kind.EC50)
        ]
        self._n = max((value for kind, value in assigned if kind == Kind.N), default=1.0)
        self._ec50 = min((value for kind, value in assigned if kind == Kind.EC50), default=0.5)
        kinds = [keys[name][0] if name in keys else None for name in job.varied]
        self._n_rows, self._ec50_rows = (
            np.array([found == kind for found in kinds], bool) for kind in (Kind.N, Kind.EC50)
        )

    def mark(self, samples: Floats, status: NDArray[np.int8]) -> None:
        # The extremes of the whole batch are quick to find, and nearly always settle it.
        if self._beyond(samples.max(axis=1), samples.min(axis=1)):
            status[:, self._beyond(samples, samples)] = Status.FAILED

    def _beyond(self, highest: Floats, lowest: Floats) -> NDArray[np.bool_]:
        n = highest[self._n_rows].max(axis=0, initial=self._n)
        return np.asarray(-n * np.log2(lowest[self._ec50_rows].min(axis=0, initial=self._ec50)) > STEEPEST)
