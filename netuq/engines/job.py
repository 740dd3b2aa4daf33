"""The interface between analyses and engines."""

from __future__ import annotations

import math
import statistics
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from itertools import accumulate, pairwise
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from netuq.errors import InputError, NetuqError, listed
from netuq.model.base import Model
from netuq.model.conditions import Condition
from netuq.model.kinetic.model import KineticModel
from netuq.model.logic.network import LogicNetwork
from netuq.model.parameters import Kind, kind_of, owner_of
from netuq.model.readouts import parse_readout, readout_name
from netuq.model.signals import Dosing, Parameterised, extremes

# The time that stands for the steady state.
STEADY = math.inf
# A logic network has settled when every |ymax * drive - y| is below this...
SETTLED_BELOW = 1e-8
# ...and is unsettled if it has not by this many times its largest tau.
SETTLE_WITHIN_TAUS = 2000
_FROZEN_TAUS = 100_000


class Status(IntEnum):
    """How a run ended. It is `TIED` if its outcome hangs on rounding, as on the saddle of a switch."""

    OK = 0
    UNSETTLED = 1
    FAILED = 2
    TIED = 3


TIE_REMEDY = "break the tie with an initial value (`y0`), or vary `tau` or a rate"
# For results that count the runs that are not OK together.
NOT_OK = "failed, did not settle or hung on rounding"
NOT_OK_REMEDY = f"If a run hangs on rounding, as at the balance of a switch, {TIE_REMEDY}."


class UnsupportedError(NetuqError):
    """An engine cannot express this job. The message names the feature."""


@dataclass(frozen=True)
class Run:
    """One simulation from time 0: the model as sampled, then `condition`, read at `times`.

    `times` increase, and the last may be `STEADY`. `after` is the position of an earlier run from whose last
    state this one starts, with its clock at 0; initial values that `condition` itself assigns still apply.
    If that run is not OK, this one takes its status. A value that is not finite fails the run, unless
    `required` lists the pairs of time and readout that matter, and it is none of them.
    Where a job has written doses or signals into its model, `stated` is the condition as it was given.
    """

    condition: Condition
    readouts: tuple[str, ...]
    times: tuple[float, ...] = (STEADY,)
    after: int | None = None
    required: tuple[tuple[float, str], ...] | None = None
    stated: Condition | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        increasing = all(early < late for early, late in pairwise(self.times))
        if not (self.times and self.times[0] >= 0 and increasing):
            raise InputError("Times must increase from 0 or later, and there must be at least one.")

    def undefined(self, values: NDArray[np.float64]) -> NDArray[np.bool_]:
        """Which values fail the run. Their first axes are time and readout."""
        undefined = ~np.isfinite(values)
        if self.required is not None and undefined.any():
            undefined[self._optional] = False
        return undefined

    @cached_property
    def _optional(self) -> NDArray[np.bool_]:
        required = set(self.required or ())
        return np.array([[(time, name) not in required for name in self.readouts] for time in self.times])


@dataclass(frozen=True)
class Job:
    """The runs to make for each sample of the `varied` parameters.

    Making a job checks every name and puts it in its one spelling, so engines need not. Doses, and
    signals that have parameters, become events and rules of a kinetic `model`, which the runs then steer by
    numbers. `stated_model` is the model without them. A network's runs keep such inputs, and `varied` may
    then name parameters that only those have.
    """

    model: Model
    runs: tuple[Run, ...]
    varied: tuple[str, ...] = ()
    stated_model: Model | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        model = self.model
        lists = {
            readouts: tuple(readout_name(model, name) for name in readouts)
            for readouts in {r.readouts for r in self.runs}
        }
        runs = (
            replace(r, condition=model.resolve(r.condition), readouts=lists[r.readouts]) for r in self.runs
        )
        object.__setattr__(self, "runs", tuple(runs))
        own = model.lacking(name for run in self.runs for name in run.condition.signal_parameters)
        varied = tuple(name if name in own else model.parameter(name).name for name in self.varied)
        object.__setattr__(self, "varied", varied)
        if any(run.condition.signals for run in self.runs):
            self._prepare_inputs()
        if isinstance(model, LogicNetwork):
            for condition in {_on_taus(run.condition) for run in self.runs if run.times[-1] == STEADY}:
                _refuse_frozen_species(model, condition)
            if model.candidate_targets:
                assigned = {name for run in self.runs for name, value in run.condition if value != 0}
                _refuse_reaching_candidates(model, assigned.union(self.varied))

    def _prepare_inputs(self) -> None:
        model = self.model
        runs = [replace(run, condition=model.with_numbers(run.condition, self.varied)) for run in self.runs]
        for run in runs:
            _check_signals(model, run)
        object.__setattr__(self, "runs", tuple(runs))
        if isinstance(model, KineticModel) and self.needs_equations:
            from netuq.formats.sbml.inputs import written

            _refuse_unknown_start(model, runs)
            found = written(model, [run.condition for run in runs])
            runs = [replace(r, condition=found.condition(r.condition), stated=r.condition) for r in runs]
            job = Job(found.model, tuple(runs), tuple(map(found.name, self.varied)), model)
            for name in ("model", "runs", "varied", "stated_model"):
                object.__setattr__(self, name, getattr(job, name))

    @property
    def has_formulas(self) -> bool:
        """Whether a readout is a formula, a feature or a multi-valued gene, which no solver reports."""
        names = set().union(*{run.readouts for run in self.runs}).difference(self.model.species_ids)
        return not all(parse_readout(self.model, name).is_plain for name in names)

    @property
    def needs_equations(self) -> bool:
        """Whether a run has a dose or a signal with parameters, which no function of time can stand for."""
        signals = (signal for run in self.runs for signal in run.condition.signals.values())
        return any(isinstance(signal, Dosing | Parameterised) for signal in signals)

    def as_kinetic(self) -> Job:
        """The same runs, with a network's equations as a kinetic model."""
        from netuq.formats.sbml.inputs import kinetic_twin, respelled_condition

        assigned = (name for run in self.runs for name, _ in run.condition)
        model, respelled = kinetic_twin(self.model, {*self.varied, *assigned})
        runs = (
            Run(
                respelled_condition(r.condition, respelled),
                tuple(map(respelled, r.readouts)),
                r.times,
                r.after,
            )
            for r in self.runs
        )
        return Job(model, tuple(runs), tuple(map(respelled, self.varied)))

    @cached_property
    def offsets(self) -> tuple[int, ...]:
        """The first row of each run in `Batch.values`, and then the number of rows."""
        return tuple(accumulate((len(run.times) * len(run.readouts) for run in self.runs), initial=0))

    def values_of(self, run: int, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """One run's part of `Batch.values`, as a view with axes time, readout and sample."""
        shape = len(self.runs[run].times), len(self.runs[run].readouts), values.shape[1]
        return values[self.offsets[run] : self.offsets[run + 1]].reshape(shape)


def _on_taus(condition: Condition) -> Condition:
    """The part of a condition that bears on how fast species move. Most have none, and share one check."""
    return Condition(tuple(pair for pair in condition if kind_of(pair[0]) in (Kind.TAU, Kind.CLAMP)))


def _refuse_frozen_species(network: LogicNetwork, condition: Condition) -> None:
    """Netflux users hold a species still with a huge tau. At the steady state it would have moved."""
    taus = network.free_taus
    if condition:
        clamped = {owner_of(name) for name, _ in condition if kind_of(name) == Kind.CLAMP}
        taus = taus | {
            owner_of(name): value for name, value in condition.constants.items() if kind_of(name) == Kind.TAU
        }
        taus = {id_: tau for id_, tau in taus.items() if id_ not in clamped and id_ in network.free_taus}
    if taus and max(taus.values()) >= _FROZEN_TAUS * statistics.median(taus.values()):
        slowest = max(taus, key=taus.__getitem__)
        raise InputError(
            f"tau({slowest}) is {taus[slowest]:g}, at least {_FROZEN_TAUS:,} times the median, so the steady "
            "state lies far beyond any experiment. To hold the species still, set "
            f"clamp({slowest})=VALUE; to read the network at a time, give `until`."
        )


def _refuse_reaching_candidates(network: LogicNetwork, names: set[str]) -> None:
    """A drug or a switch acts on every reactant, and so on a candidate edge that a draw leaves out."""
    if targets := sorted(network.drugged_or_switched(names) & network.candidate_targets):
        raise InputError(
            f"The posterior has candidate edges into {listed(targets)}, so no drug or switch can act there. "
            "Use its best_model(), or train that again without candidates."
        )


def _check_signals(model: Model, run: Run) -> None:
    """Refuse a signal that leaves its parameter's range, or that would keep a run from settling."""
    for name, signal in run.condition.signals.items():
        if run.times[-1] == STEADY and signal.is_endless:
            count = ", or the doses a count" if isinstance(signal, Dosing) else ""
            raise InputError(f"{name}={signal} may never stop changing. Give a time with `until`{count}.")
        if isinstance(signal, Dosing):
            for dose in signal.doses if not signal.parameters else ():
                dose.starts(run.times[-1])
        if isinstance(signal, Dosing | Parameterised):
            continue
        for value in extremes(signal, run.times[-1]):
            model.parameter(name).range.require(f"The signal for {name}", round(value, 12))


def _refuse_unknown_start(model: KineticModel, runs: list[Run]) -> None:
    """A variable that follows a signal with parameters is computed by a rule, and so is not handed over."""
    for run in runs:
        before = Condition() if run.after is None else runs[run.after].condition
        for name, signal in before.signals.items():
            assigned = {
                model.target(other).symbol for other, _ in run.condition if kind_of(other) != Dosing.KIND
            }
            if isinstance(signal, Parameterised) and kind_of(name) and owner_of(name) not in assigned:
                raise InputError(
                    f"In a pre-equilibration, {owner_of(name)} follows a signal that has parameters. "
                    "Give it a value or a signal in the condition that follows."
                )


class Batch(NamedTuple):
    """What an engine found, with a column per sample.

    `values` has a row for each run, time and readout, nested in that order; those of a run that is not OK
    are NaN. `status` has a row for each run.
    """

    values: NDArray[np.float64]
    status: NDArray[np.int8]


class ProvenBatch(Batch):
    """A batch whose engine has proved that no run of the `untied` samples hangs on rounding."""

    untied: NDArray[np.bool_]


class Engine(ABC):
    """A job made ready to run. It pickles, and threads may share it if it `releases_gil`.

    The constructor raises `UnsupportedError` for a job that the engine cannot express.
    """

    name: ClassVar[str]
    releases_gil: ClassVar[bool]

    def __init__(self, job: Job) -> None:
        self.job = job

    @property
    def samples_per_block(self) -> int:
        """How many samples make a block: enough to hide its overhead, and few enough to share out."""
        return max(8, 512 // len(self.job.runs)) if self.releases_gil else max(1, 64 // len(self.job.runs))

    def for_job(self, job: Job) -> Engine:
        """The same engine, for a job that differs only in its times."""
        return type(self)(job)

    def cause(self, sample: NDArray[np.float64]) -> str:
        """Why a run of a single sample fails, if the engine can tell."""
        return ""

    @abstractmethod
    def run(self, samples: NDArray[np.float64]) -> Batch:
        """Make every run for each column of `samples`, which has a row per varied parameter."""
