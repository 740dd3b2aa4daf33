"""What a sensitivity analysis or an output study reads of each sample: accuracy, or a model's own outputs."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from netuq.analysis import Option, Outcome
from netuq.engines.ensemble import Ensemble
from netuq.engines.job import STEADY, Job, Run
from netuq.errors import InputError, listed
from netuq.model.base import readout_names, require_model
from netuq.model.conditions import Condition, with_signals
from netuq.model.parameters import Parameter
from netuq.model.readouts import FEATURE_NOISE, has_feature, readout_name
from netuq.model.signal_ranges import own_parameters
from netuq.model.times import even_times, given_times
from netuq.model.variation import Trained, Training
from netuq.options import (
    ConditionOption,
    EngineOption,
    LongAnalysis,
    ModelInput,
    ReadoutsOption,
    SignalsOption,
    UntilOption,
)
from netuq.results import Provenance
from netuq.runtime.blocks import RunOptions
from netuq.sampling.designs import Floats
from netuq.uq.accuracy.scoring import Scorer, score
from netuq.validation.assay import Assay
from netuq.validation.cautions import cause_counts

# A spread below this share of an output's size is the solver's error, and says nothing about parameters.
_RESOLUTION = 1e-7


@dataclass
class ReadModel(LongAnalysis[Outcome]):
    """An analysis of a model's own outputs, with no experiments to score."""

    model: ModelInput
    _: KW_ONLY
    readouts: ReadoutsOption = None
    until: UntilOption = None
    points: Annotated[int | None, Option("Read at this many even times from 0 to `until`.")] = None
    times: Annotated[Sequence[float] | None, Option("Read at these times, in place of `until`.")] = None
    condition: ConditionOption = None
    signals: SignalsOption = None
    engine: EngineOption = "auto"

    def training_of(self, source: object) -> Training | None:
        """The draws and the inputs that a posterior supplies under these options. Other sources have none."""
        if not isinstance(source, Trained):
            return None
        require_model(self.model)
        signals = self.model.resolve(with_signals(None, self.signals))
        return source.as_trained(self.condition, dict(signals))

    def inputs(self, training: Training | None) -> Condition:
        """The condition, which a training may supply, and then the signals."""
        condition = training.condition if training else self.model.spelled_out(self.condition)
        return with_signals(condition, self.signals)

    def signal_parameters(self, training: Training | None) -> tuple[Parameter, ...]:
        """The parameters that only the signals and doses have, which can be varied as the model's own can."""
        require_model(self.model)
        condition = self.inputs(training)
        condition += (training and training.before) or Condition()
        return own_parameters(self.model, condition)


class Measured(NamedTuple):
    """Each output for each sample, the samples in which a run did not end well, and their `cause_counts`.

    Any other NaN is a feature that does not exist, or a formula that is undefined. An accuracy is never NaN,
    so `cautions` tells of those.
    """

    values: Floats
    failed: int
    causes: NDArray[np.int64]
    cautions: list[str]


class Response(ABC):
    """The outputs of a job, each described by an entry in every list of `labels`."""

    job: Job
    labels: dict[str, Any]

    @abstractmethod
    def measure(self, ensemble: Ensemble, running: RunOptions) -> Measured:
        """Run every sample."""

    @abstractmethod
    def provenance(self, engine: str, seed: int | None, **more: object) -> Provenance:
        """How the outputs were made."""

    @abstractmethod
    def methods(self) -> str:
        """The sentences that say what was read."""

    def constant(self, values: Floats) -> NDArray[np.bool_]:
        """Whether each output varies by no more than the solver resolves."""
        return np.asarray(np.ptp(values, axis=1) <= self._resolution() * self._sizes(values))

    def _resolution(self) -> Floats | float:
        return _RESOLUTION

    def _sizes(self, values: Floats) -> Floats:
        return np.asarray(np.abs(values).max(axis=1, initial=1.0 if self.job.model.kind == "logic" else 0.0))


class Accuracy(Response):
    """The share of the experiments that is predicted correctly."""

    def __init__(self, assay: Assay) -> None:
        self.assay, self.job = assay, assay.job
        self.labels = {"output": ["accuracy"]}

    def measure(self, ensemble: Ensemble, running: RunOptions) -> Measured:
        scores = score(ensemble, Scorer(self.assay), running)
        accuracy = scores.correct / len(self.assay.observed)
        failed = int(np.count_nonzero(scores.undetermined))
        return Measured(accuracy[None], failed, scores.causes, scores.missing(self.assay))

    def provenance(self, engine: str, seed: int | None, **more: object) -> Provenance:
        return self.assay.provenance(engine, seed, **more)

    def methods(self) -> str:
        return self.assay.methods()


class Outputs(Response):
    """Some readouts of one run, at each of its times in turn."""

    def __init__(self, options: ReadModel[Any], varied: tuple[str, ...], training: Training | None) -> None:
        model = options.model
        readouts = readout_names(options.readouts) or model.default_readouts
        times = _times(options.until, options.points, options.times)
        condition = options.inputs(training)
        names = tuple(dict.fromkeys(readout_name(model, name) for name in readouts))
        # A value in the condition is only the nominal one of a signal's own parameter that is varied.
        nominal = set(model.lacking(condition.signal_parameters)).intersection(varied)
        condition = Condition(tuple(pair for pair in condition if pair[0] not in nominal))
        runs = [Run(condition, names, times)]
        if training and training.before is not None:
            runs = [Run(training.before, model.default_readouts[:1]), Run(condition, names, times, after=0)]
        self.job = Job(model, tuple(runs), varied)
        self._before = self.job.runs[0].stated or self.job.runs[0].condition
        self.run = replace(self.job.runs[-1], condition=model.resolve(condition))
        # A trained parameter may be set by some of the conditions, as by a knockout.
        if not training and (idle := [name for name, _ in self.run.condition if name in varied]):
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

    def measure(self, ensemble: Ensemble, running: RunOptions) -> Measured:
        batch = ensemble.collected(running)
        values = self.read(batch.values)
        # A rule may be infinite in a run that ended well, which no statistic survives.
        values[~np.isfinite(values)] = np.nan
        return Measured(values, int(np.count_nonzero(batch.status[-1])), cause_counts(batch.status[-1:]), [])

    def provenance(self, engine: str, seed: int | None, **more: object) -> Provenance:
        end = self.run.times[-1]
        conventions = {
            "until": "steady state" if end == STEADY else end,
            "condition": str(self.run.condition) or None,
            "preequilibration": None if self.run.after is None else str(self._before),
            "dialect": getattr(self.job.model, "dialect", None),
        }
        return Provenance(engine, seed, conventions | more)

    def methods(self) -> str:
        times, readouts = self.run.times, self.run.readouts
        if times == (STEADY,):
            when = "the steady state"
        elif len(times) == 1:
            when = f"time {times[0]:g}"
        else:
            when = f"{len(times)} times from {times[0]:g} to {times[-1]:g}"
        what = (
            "Every species"
            if readouts == self.job.model.species_ids
            else f"The level of {', '.join(readouts)}"
        )
        text = f"{what} was read at {when}"
        if any(map(has_feature, readouts)):
            text = f"The readouts {', '.join(readouts)} were read at {when}, with features of the whole run"
        if condition := str(self.run.condition):
            text += f", under {condition}"
        if self.run.after is not None:
            text += f", after pre-equilibration under {str(self._before) or 'the given values'}"
        return f"{text}."

    def _resolution(self) -> Floats:
        return np.where(list(map(has_feature, self.labels["output"])), FEATURE_NOISE, _RESOLUTION)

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
