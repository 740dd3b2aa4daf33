"""`validate`: scores a model against a table of experiments."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from netuq.analysis import Analysis, analysis
from netuq.engines.ensemble import Ensemble
from netuq.engines.job import Status
from netuq.model.base import Model
from netuq.model.experiments import OUTCOMES, Experiments
from netuq.model.logic.network import LogicNetwork
from netuq.model.readouts import missing_sentences
from netuq.options import EngineOption, ExperimentsInput, ModelInput
from netuq.results import Result
from netuq.validation.assay import Assay
from netuq.validation.cautions import CAUSES, doubtful_rows
from netuq.validation.conventions import CALLS, UNDETERMINED, Scoring

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

# Among this many experiments, some change is to be expected.
_MANY = 10


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Validation(Result):
    """Predictions beside observations. The arrays have an entry per experiment."""

    assay: Assay
    control: NDArray[np.float64]
    treatment: NDArray[np.float64]
    calls: NDArray[np.int8]
    status: NDArray[np.int8]

    @property
    def model(self) -> Model:
        """The model that was scored."""
        return self.assay.model

    @property
    def experiments(self) -> Experiments:
        """The experiments that it was scored on."""
        return self.assay.experiments

    @property
    def matches(self) -> NDArray[np.bool_]:
        """Whether each experiment is predicted correctly."""
        return np.asarray(self.calls == self.assay.observed)

    @property
    def correct(self) -> int:
        """How many experiments are predicted correctly."""
        return int(self.matches.sum())

    @property
    def total(self) -> int:
        """How many experiments there are, undetermined ones included."""
        return len(self.experiments)

    @property
    def accuracy(self) -> float:
        """The share that is predicted correctly."""
        return self.correct / self.total

    @property
    def balanced_accuracy(self) -> float:
        """The mean, over the outcomes that were observed, of the share of each that is predicted."""
        observed = self.assay.observed
        return float(np.mean([self.matches[observed == outcome].mean() for outcome in np.unique(observed)]))

    @property
    def commonest(self) -> str:
        """The outcome that was observed most often."""
        return OUTCOMES[np.bincount(self.assay.observed).argmax()]

    @property
    def guessing_accuracy(self) -> float:
        """The accuracy of always guessing the commonest outcome."""
        return int(np.bincount(self.assay.observed).max()) / self.total

    @property
    def undetermined(self) -> int:
        """How many experiments have a run that did not end well, or that lacks the readout."""
        return int((self.calls == UNDETERMINED).sum())

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row per experiment."""
        return self.experiments.to_frame().assign(
            predicted=[CALLS[call] for call in self.calls],
            correct=self.matches,
            control_level=self.control,
            treatment_level=self.treatment,
            change=self.treatment - self.control,
            status=[Status(status).name.lower() for status in self.status],
        )

    @cached_property
    def wrong(self) -> pd.DataFrame:
        """A row per wrong prediction. For a logic network, it has the reason and the shortest route."""
        table = self.table[["id", "group", "treatment", "readout", "observed", "predicted", "change"]]
        # Nobody knows by heart which species is ymax(12).
        rows = zip(table["treatment"], self.assay.resolved, strict=True)
        table = table.assign(
            treatment=[str(named) if re.search(r"\(\d+\)=", text) else text for text, (_, named, _) in rows]
        )
        if isinstance(self.model, LogicNetwork):
            from netuq.validation.routes import REASONS, trace

            routes = trace(self.assay, self.model, self.calls, self.treatment - self.control)
            reasons = [REASONS.get(route.reason, "") for route in routes]
            table = table.assign(
                reason=np.where(self._absent, "a readout that does not exist", reasons),
                route=[route.route for route in routes],
            )
        return table[~self.matches].reset_index(drop=True)

    @cached_property
    def by_group(self) -> pd.DataFrame:
        """The number correct, the total, the accuracy and that of guessing, for each group."""
        groups = self.table.groupby("group", sort=False)["correct"]
        table = groups.agg(correct="sum", total="size", accuracy="mean")
        return table.assign(
            guessing_accuracy=[self._guessed(group) for group in table.index] / table["total"]
        )

    @cached_property
    def confusion(self) -> pd.DataFrame:
        """Counts, with a row per observed outcome and a column per prediction."""
        import pandas as pd

        counts = pd.crosstab(self.table["observed"], self.table["predicted"])
        return counts.reindex(index=OUTCOMES, columns=CALLS if self.undetermined else OUTCOMES, fill_value=0)

    def summary(self) -> str:
        lines = [f"{self.correct} of {self.total} experiments are predicted correctly ({self.accuracy:.1%})."]
        groups = self._group_counts()
        if len(groups) > 1:
            lines += [
                f"  {group}: {correct}/{total} (guessing: {self._guessed(group)})"
                for group, (correct, total) in groups.items()
            ]
        lines.append(
            f"Always guessing '{self.commonest}' scores {self.guessing_accuracy:.1%}. The balanced accuracy "
            f"is {self.balanced_accuracy:.1%}, and that of guessing {1 / len(set(self.assay.observed)):.1%}."
        )
        if self.experiments.skipped:
            lacking = "outcome or no code" if self.experiments.needs_rule else "outcome"
            lines.append(f"Rows skipped for having no {lacking}: {self.experiments.skipped}.")
        return "\n".join(lines)

    def methods(self) -> str:
        return self.assay.methods()

    def headline(self) -> dict[str, Any]:
        groups = {
            group: {"correct": correct, "total": total}
            for group, (correct, total) in self._group_counts().items()
        }
        counts = {"correct": self.correct, "total": self.total, "accuracy": self.accuracy}
        return counts | {
            "balanced_accuracy": self.balanced_accuracy,
            "guessing_accuracy": self.guessing_accuracy,
            "undetermined": self.undetermined,
            "skipped": self.experiments.skipped,
            "groups": groups,
        }

    def problems(self) -> list[str]:
        effect = "The experiments that need it count as undetermined and not correct."
        names = (self.assay.resolved[at][2] for at in np.flatnonzero(self._absent))
        undetermined = [
            f"{count} of the experiments count as undetermined and not correct, because a run {cause}."
            for status, cause in CAUSES.items()
            if (count := int((self.status == status).sum()))
        ]
        found = missing_sentences(names, "in some runs", effect) + undetermined + doubtful_rows(self.assay)
        if self.total >= _MANY and (self.calls == CALLS.index("no change")).all():
            found.append(
                "No experiment is predicted to change. Check the threshold, which is no percentage, the time "
                "of the reading, and that the inputs are on."
            )
        return found

    def tables(self) -> dict[str, pd.DataFrame]:
        return {
            "experiments": self.table,
            "groups": self.by_group,
            "confusion": self.confusion,
            "wrong": self.wrong,
        }

    def plot(self) -> Figure:
        """Accuracy by group, and the confusion matrix."""
        from netuq.plots.accuracy import validation_figure

        return validation_figure(self.by_group, self.confusion)

    @property
    def _absent(self) -> NDArray[np.bool_]:
        return np.asarray((self.calls == UNDETERMINED) & (self.status == Status.OK))

    def _guessed(self, group: str) -> int:
        """How many of a group's experiments have its commonest outcome."""
        return max(Counter(row.observed for row in self.experiments if row.group == group).values())

    def _group_counts(self) -> dict[str, tuple[int, int]]:
        # Without pandas, whose import would take a third of the command's time.
        groups = np.array([row.group for row in self.experiments])
        return {
            group: (int(self.matches[groups == group].sum()), int((groups == group).sum()))
            for group in self.experiments.groups
        }


@dataclass
class ValidationAnalysis(Scoring, Analysis[Validation]):
    """Predict each experiment as treatment against control, and count those that match the observation.

    An experiment whose run fails, does not settle or hangs on rounding is undetermined, and not correct.
    """

    model: ModelInput
    experiments: ExperimentsInput
    _: KW_ONLY
    engine: EngineOption = "auto"

    def prepare(self) -> Callable[[], Validation]:
        assay = Assay(self.model, self.experiments, self)
        return partial(_validate, assay, Ensemble(assay.job, engine=self.engine))


def _validate(assay: Assay, ensemble: Ensemble) -> Validation:
    ensemble.check()
    batch = ensemble.run()
    control, treatment = (levels[:, 0] for levels in assay.levels(batch))
    return Validation(
        provenance=assay.provenance(ensemble.engine.name),
        assay=assay,
        control=control,
        treatment=treatment,
        calls=assay.calls(ensemble.samples(0, 1), batch)[:, 0],
        status=batch.status[assay.runs, 0].max(axis=0),
    )


validate = analysis(ValidationAnalysis, "validate")
