"""What a sensitivity analysis or an output study reads of each sample: accuracy, or a model's own outputs."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from netuq.engines.ensemble import Ensemble
from netuq.engines.job import STEADY, Job, Run
from netuq.errors import InputError, listed
from netuq.model.base import Model, readout_names, require_model
from netuq.model.conditions import ConditionLike, Signals, with_signals
from netuq.model.times import even_times, given_times
from netuq.model.variation import Trained, Training
from netuq.results import Provenance
from netuq.runtime.blocks import RunOptions
from netuq.sampling.designs import Floats
from netuq.uq.accuracy.scoring import Scorer, score
from netuq.validation.assay import Assay

# A spread below this share of an output's size is the solver's error, and says nothing about parameters.
_RESOLUTION = 1e-7


class OutputOptions(RunOptions, total=False):
    """What to read of a model, and where the study runs.

    `readouts` are every species unless given. They are read at the steady state; or at the time `until`; or
    at `points` even times from 0 to `until`; or at `times`. `condition` and `signals` are those of
    `simulate`. A posterior brings the signals, condition and pre-equilibration of its training, as in
    `predict`.
    """

    readouts: Sequence[str] | None
    until: float | None
    points: int | None
    times: Sequence[float] | None
    condition: ConditionLike
    signals: Signals
    engine: str


class Response(ABC):
    """The outputs of a job, each described by an entry in every list of `labels`."""

    job: Job
    labels: dict[str, Any]
    engine: str
    running: RunOptions

    @abstractmethod
    def measure(self, ensemble: Ensemble) -> tuple[Floats, NDArray[np.intp]]:
        """Each output for each sample, and for each output the samples in which a run did not end well."""

    @abstractmethod
    def provenance(self, engine: str, seed: int | None, **more: object) -> Provenance:
        """How the outputs were made."""

    def constant(self, values: Floats) -> NDArray[np.bool_]:
        """Whether each output varies by no more than the solver resolves."""
        return np.asarray(np.ptp(values, axis=1) <= _RESOLUTION * self._sizes(values))

    def _sizes(self, values: Floats) -> Floats:
        return np.asarray(np.abs(values).max(axis=1, initial=float(self.job.model.kind == "logic")))


class Accuracy(Response):
    """The share of the experiments that is predicted correctly."""

    def __init__(self, assay: Assay, engine: str, running: RunOptions) -> None:
        self.assay, self.job, self.engine, self.running = assay, assay.job, engine, running
        self.labels = {"output": ["accuracy"]}

    def measure(self, ensemble: Ensemble) -> tuple[Floats, NDArray[np.intp]]:
        scores = score(ensemble, Scorer(self.assay), self.running)
        accuracy = scores.correct / len(self.assay.observed)
        return accuracy[None], np.array([np.count_nonzero(scores.undetermined)])

    def provenance(self, engine: str, seed: int | None, **more: object) -> Provenance:
        return self.assay.provenance(engine, seed, **more)


def training_of(model: Model, source: object, options: OutputOptions) -> Training | None:
    """The draws and the inputs that a posterior supplies under these options. Other sources have none."""
    if not isinstance(source, Trained):
        return None
    require_model(model)
    signals = model.resolve(with_signals(None, options.get("signals")))
    return source.as_trained(options.get("condition"), dict(signals))


class Outputs(Response):
    """Some readouts of one run, at each of its times in turn."""

    def __init__(
        self, model: Model, varied: tuple[str, ...], options: OutputOptions, training: Training | None
    ) -> None:
        given: Any = dict(options)
        readouts = (
            readout_names(given.pop("readouts", None)) or model.species_ids or getattr(model, "variables", ())
        )
        times = _times(*(given.pop(name, None) for name in ("until", "points", "times")))
        asked = given.pop("condition", None)
        condition = with_signals(training.condition if training else asked, given.pop("signals", None))
        self.engine, self.running = given.pop("engine", "auto"), given
        names = tuple(dict.fromkeys(map(model.readout, readouts)))
        runs = [Run(condition, names, times)]
        if training and training.before is not None:
            runs = [Run(training.before, names[:1]), Run(condition, names, times, after=0)]
        self.job = Job(model, tuple(runs), varied)
        self.run = self.job.runs[-1]
        # A trained parameter may be set by some of the conditions, as by a knockout.
        if not training and (idle := [name for name, _ in self.run.condition if name in self.job.varied]):
            raise InputError(f"The condition sets {listed(idle)}, so varying it would change nothing.")
        self.labels = {"output": list(self.run.readouts) * len(times)}
        if times != (STEADY,):
            self.labels["time"] = np.repeat(times, len(self.run.readouts))

    def read(self, values: Floats) -> Floats:
        """The rows of a batch's values that are outputs."""
        return values[self.job.offsets[-2] :]

    def by_time(self, outputs: Floats) -> Floats:
        """The outputs with the axes time, readout and sample."""
        return outputs.reshape(len(self.run.times), len(self.run.readouts), -1)

    def measure(self, ensemble: Ensemble) -> tuple[Floats, NDArray[np.intp]]:
        values = self.read(ensemble.collected(self.running).values)
        # A formula may be infinite in a run that ended well, which no statistic survives.
        failed = ~np.isfinite(values)
        values[failed] = np.nan
        return values, failed.sum(axis=1)

    def provenance(self, engine: str, seed: int | None, **more: object) -> Provenance:
        end = self.run.times[-1]
        conventions = {
            "until": "steady state" if end == STEADY else end,
            "condition": str(self.run.condition) or None,
            "preequilibration": None if self.run.after is None else str(self.job.runs[0].condition),
            "dialect": getattr(self.job.model, "dialect", None),
        }
        return Provenance(engine, seed, conventions | more)

    def _sizes(self, values: Floats) -> Floats:
        # What has decayed to nothing still carries the error of what it once was.
        initial = getattr(self.job.model, "initial_values", {})
        start = np.abs([initial.get(readout, 0.0) for readout in self.run.readouts])
        by_time = np.vstack([start, super()._sizes(values).reshape(-1, len(start))])
        return np.asarray(np.fmax.accumulate(by_time)[1:].ravel())


def _times(until: float | None, points: int | None, times: Sequence[float] | None) -> tuple[float, ...]:
    if times is not None and until is None and points is None:
        return tuple(given_times(times).tolist())
    if times is not None or (until is None and points is not None):
        raise InputError(
            "Give `until` for one time, `until` and `points` for a time course, or else `times`."
        )
    if until is None:
        return (STEADY,)
    if points is None:
        return (float(even_times(until, 2)[-1]),)
    return tuple(even_times(until, points).tolist())
