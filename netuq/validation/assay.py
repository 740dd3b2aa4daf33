"""A table of experiments bound to a network: the runs that it needs, and how to score them."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict

import numpy as np
from numpy.typing import NDArray

from netuq.engines.job import Batch, Job, Run
from netuq.errors import InputError, Problems, listed
from netuq.model.base import Model
from netuq.model.conditions import Condition
from netuq.model.experiments import OUTCOMES, Experiments
from netuq.model.maths import symbols
from netuq.model.perturbations import effective
from netuq.model.readouts import parse_readout, readout_name
from netuq.results import Provenance
from netuq.validation.conventions import RULES_EXPLAINED, Conventions, Scoring, unit_of


def varies(vary: object) -> bool:
    """Whether `vary` is given. It may be anything that a user passes, such as a table with no truth value."""
    return bool(vary) if isinstance(vary, Mapping) else vary is not None


class Assay:
    """Each distinct condition is one run, which reads only what its experiments need.

    `varied` names the columns of the samples. The last may be the threshold, which belongs to the scoring.
    """

    def __init__(
        self, model: Model, experiments: Experiments, options: Scoring, varied: Sequence[str] = ()
    ) -> None:
        if not (isinstance(model, Model) and isinstance(experiments, Experiments)):
            raise InputError(
                "Give a model from netuq.load, and then experiments from netuq.load_experiments."
            )
        if experiments.needs_rule and not options.rule:
            raise InputError(
                f"{experiments.name} is a Netflux validation sheet, which does not say how a change is "
                "scored, and the choice moves the result a lot. Give --rule (rule= in Python): "
                f"{RULES_EXPLAINED}."
            )
        self.model, self.experiments, self.conventions = model, experiments, Conventions.of(options)
        self.observed = np.array([OUTCOMES.index(row.observed) for row in experiments], dtype=np.int8)
        self.unit = unit_of(model)
        self.varies_threshold = self.conventions.threshold_parameter(model).name in varied[-1:]
        varied = varied[: len(varied) - self.varies_threshold]
        self.resolved = resolved_rows(model, experiments)
        self._refuse_idle_settings(varied)

        # A run is its condition, and the condition of the run that it continues.
        runs: dict[tuple[Condition, Condition | None], dict[str, int]] = {}
        continued = self.conventions.protocol == "continued"
        places = []
        for control, treatment, readout in self.resolved:
            for key in ((control, None), (treatment, control if continued else None)):
                readouts = runs.setdefault(key, {})
                places.append((key, readouts.setdefault(readout, len(readouts))))
        position = {key: at for at, key in enumerate(runs)}
        times = (self.conventions.time,)
        listed_runs = (
            Run(condition, tuple(readouts), times, None if before is None else position[before, None])
            for (condition, before), readouts in runs.items()
        )
        self.job = Job(model, tuple(listed_runs), tuple(varied))
        # Each has a row for the controls and one for the treatments, and a column per experiment.
        self.runs = np.array([position[key] for key, _ in places]).reshape(-1, 2).T
        self.rows = np.array([self.job.offsets[position[key]] + at for key, at in places]).reshape(-1, 2).T

    def levels(self, batch: Batch) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Each experiment's readout under its control and under its treatment, with a column per sample."""
        return batch.values[self.rows[0]], batch.values[self.rows[1]]

    def calls(self, samples: NDArray[np.float64], batch: Batch) -> NDArray[np.int8]:
        """Each experiment's position in `CALLS`, with a column per sample."""
        thresholds = samples[-1] if self.varies_threshold else None
        return self.conventions.calls(batch.values, self.rows, thresholds, self.unit)

    def methods(self) -> str:
        """How the experiments are scored, as sentences of a paper's methods."""
        text = (
            "Each experiment was simulated under its control and its treatment, and counted as correct if "
            "the predicted increase, decrease or lack of change matched the observed one. "
            f"{self.conventions.method}"
        )
        if self.experiments.control:
            control = "its first setting" if self.experiments.control == "first" else "the untouched model"
            text += f" Where a row of the Netflux sheet left its control open, that was {control}."
        return text

    def provenance(self, engine: str, seed: int | None = None, **more: object) -> Provenance:
        """Every convention on which a score depends."""
        conventions = {
            **asdict(self.conventions),
            "until": self.conventions.until or "steady state",
            "control": self.experiments.control,
            "dialect": getattr(self.model, "dialect", None),
        }
        return Provenance(engine, seed, conventions | more)

    def _refuse_idle_settings(self, varied: Sequence[str]) -> None:
        conditions = {condition for row in self.resolved for condition in row[:2]}
        overridden = set.intersection(*({name for name, _ in condition} for condition in conditions))
        if idle := [name for name in varied if name in overridden]:
            raise InputError(
                f"Every condition sets {listed(idle)}, so varying it would change nothing. "
                "Take it out of the conditions, or vary something else."
            )
        free = set(varied)
        changes = {condition: effective(self.model, condition, free) for condition in conditions}
        for group in self.experiments.groups:
            pairs = [
                pair for row, pair in zip(self.experiments, self.resolved, strict=True) if row.group == group
            ]
            if all(changes[control] == changes[treatment] for control, treatment, _ in pairs):
                row = next(row for row in self.experiments if row.group == group)
                raise InputError(
                    f"In the group '{group}' every treatment equals its control: the model already has "
                    f"'{row.control + row.treatment}'. If an input's weight was left at 0, give it a value, "
                    "as in --set 'w(Stretch)=0.7'."
                )


def parts_read(model: Model, readout: str) -> set[str]:
    """The IDs on which a readout depends: the levels of a gene, or all that a formula or a feature reads."""
    parsed = parse_readout(model, readout)
    return set(parsed.levels).union(*(symbols(feature.curve) for feature in parsed.features.values()))


def resolved_rows(model: Model, experiments: Experiments) -> list[tuple[Condition, Condition, str]]:
    """Each experiment's control, treatment and readout in the model's own names."""
    problems, resolved = Problems(), []
    known: dict[Condition, Condition] = {}
    for row in experiments:
        with problems.at(row.place):
            for condition in (row.control, row.treatment):
                if condition not in known:
                    known[condition] = model.resolve(condition)
            row.require_stimuli(model)
            row.require_readout(model, experiments.needs_rule)
            resolved.append((known[row.control], known[row.treatment], readout_name(model, row.readout)))
    problems.raise_if_any(most=20)
    return resolved
