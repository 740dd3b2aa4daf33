"""`pathways`: the route behind each prediction, and why a wrong one is wrong."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Annotated, Any

from netuq.analysis import Analysis, Option, analysis
from netuq.errors import InputError, listed
from netuq.model.logic.network import LogicNetwork
from netuq.results import Result
from netuq.validation.routes import REASONS, Route, trace
from netuq.validation.validate import Validation

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Pathways(Result):
    """A validation with the route of each experiment."""

    validation: Validation
    routes: tuple[Route, ...]

    @property
    def disconnected(self) -> int:
        """How many experiments have no path from a perturbed species to the readout."""
        return sum(route.length is None for route in self.routes)

    @property
    def reasons(self) -> dict[str, int]:
        """How many wrong predictions have each reason."""
        counts = Counter(route.reason for route in self.routes)
        return {reason: counts[reason] for reason in REASONS}

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row per experiment. `sign_possible` says whether a path of the observed sign exists."""
        import pandas as pd

        routes = pd.DataFrame(self.routes).astype({"length": "Int64", "sign_possible": "boolean"})
        scored = ["id", "group", "readout", "observed", "predicted", "correct", "change"]
        table = self.validation.table[scored].join(routes.drop(columns="perturbed"))
        table.insert(2, "perturbed", routes["perturbed"])
        return table

    @property
    def disconnected_pairs(self) -> pd.DataFrame:
        """The experiments that have no path."""
        columns = ["id", "group", "perturbed", "readout", "observed", "correct"]
        return self.table.loc[self.table["length"].isna(), columns]

    @cached_property
    def by_length(self) -> pd.DataFrame:
        """Accuracy by the length of the shortest path, and the counts by what was predicted.

        The last row, whose length is missing, holds the disconnected experiments if there are any.
        """
        table = self.table
        right, changed = table["correct"], table["predicted"].isin(["increase", "decrease"])
        unchanged = table["predicted"] == "no change"
        kinds = table[["length", "correct"]].assign(
            total=1,
            correct_change=right & changed,
            correct_no_change=right & unchanged,
            wrong_change=~right & changed,
            wrong_no_change=~right & unchanged,
            undetermined=~changed & ~unchanged,
        )
        counts = kinds.groupby("length", dropna=False).sum()
        counts.insert(2, "accuracy", counts["correct"] / counts["total"])
        return counts

    def summary(self) -> str:
        lengths = self._length_counts()
        correct, total = lengths.pop(None, (0, 0))
        lines = [
            f"{total} of {len(self.routes)} experiments have no path from the perturbation to the readout."
        ]
        if total:
            rows = zip(self.routes, self.validation.experiments, strict=True)
            pairs = (
                f"{route.perturbed or 'nothing'} to {row.readout}"
                for route, row in rows
                if route.length is None
            )
            lines.append(f"  {listed(dict.fromkeys(pairs), 12)}; {correct} predicted correctly.")
        if lengths:
            shares = ", ".join(f"{length}: {right}/{all_}" for length, (right, all_) in lengths.items())
            lines.append(f"Correct by path length in edges: {shares}.")
        if reasons := [f"{reason} {count}" for reason, count in self.reasons.items() if count]:
            lines.append(f"Wrong predictions by reason: {', '.join(reasons)}.")
        return "\n".join(lines)

    def finding(self) -> str:
        lines, table = [], self.table.dropna(subset="length")
        if table["length"].nunique() > 1:
            # Split at the median, so that the outcomes play no part in where the line is drawn.
            split = int(min(table["length"].median(), table["length"].max() - 1))
            near, far = table["correct"][table["length"] <= split], table["correct"][table["length"] > split]
            steps = "1 step" if split == 1 else f"{split} steps"
            lines.append(
                f"Where the path from perturbation to readout has up to {steps}, "
                f"{near.sum()} of {len(near)} predictions are correct ({near.mean():.0%}). "
                f"Where it is longer, {far.sum()} of {len(far)} are ({far.mean():.0%})."
            )
        lines.append(f"{self.disconnected} of {len(self.routes)} experiments have no path to their readout.")
        reason, count = max(self.reasons.items(), key=lambda item: item[1])
        if count:
            wrong = sum(self.reasons.values())
            lines.append(
                f"The commonest cause of a wrong prediction is {REASONS[reason]}: {count} of {wrong}."
            )
        return "\n".join(lines)

    def methods(self) -> str:
        return (
            "For each experiment, the shortest path from the perturbed species to the readout was traced in "
            "the signed graph [Cao]."
        )

    def headline(self) -> dict[str, Any]:
        lengths = self._length_counts()
        return {
            "disconnected": self.disconnected,
            "disconnected_correct": lengths.pop(None, (0, 0))[0],
            "correct": self.validation.correct,
            "total": self.validation.total,
            "by_length": {
                length: {"correct": right, "total": total} for length, (right, total) in lengths.items()
            },
            "reasons": self.reasons,
        }

    def problems(self) -> list[str]:
        rows = zip(self.routes, self.validation.experiments, strict=True)
        undecided = [
            row.id for route, row in rows if route.sign_possible is None and row.observed != "no change"
        ]
        if not undecided:
            return self.validation.problems()
        gave_up = f"The search for a path of the observed sign gave up among the loops: {listed(undecided)}."
        return [*self.validation.problems(), gave_up]

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"experiments": self.table, "lengths": self.by_length, "disconnected": self.disconnected_pairs}

    def plot(self) -> Figure:
        """Right and wrong predictions by path length, and the reasons for the wrong ones."""
        from netuq.plots.pathways import pathways_figure

        return pathways_figure(self.by_length, self.reasons)

    def _length_counts(self) -> dict[int | None, tuple[int, int]]:
        totals = Counter(route.length for route in self.routes)
        correct = Counter(route.length for route in self.routes if not route.reason)
        return {
            length: (correct[length], totals[length])
            for length in sorted(totals, key=lambda length: length or 0)
        }


@dataclass
class PathwayAnalysis(Analysis[Pathways]):
    """Trace each experiment through the network, and say why a wrong prediction is wrong.

    The perturbed species are those whose parameters or reactions differ between control and treatment. A path
    starts at any of them, and passes no species twice, none that is clamped or knocked out, and no reaction
    of weight 0. Its length counts edges. See Cao et al. 2020, doi:10.1098/rsta.2019.0336.
    """

    validation: Annotated[Validation, Option("The result of `validate`, on a logic network.")]

    def prepare(self) -> Callable[[], Pathways]:
        if not isinstance(self.validation, Validation):
            raise InputError("Give the result of netuq.validate(network, experiments).")
        network = self.validation.model
        if not isinstance(network, LogicNetwork):
            raise InputError(f"Pathways need a logic network, and {network.name} is a kinetic model.")
        if formulas := [name for *_, name in self.validation.assay.resolved if not network.has_name(name)]:
            raise InputError(
                f"A pathway ends at a species, and the readout {formulas[0]} is none. "
                "Validate the experiments that read species, and trace those."
            )
        return partial(_pathways, self.validation, network)


pathways = analysis(PathwayAnalysis, "pathways")


def _pathways(validation: Validation, network: LogicNetwork) -> Pathways:
    routes = trace(validation.assay, network, validation.calls, validation.treatment - validation.control)
    return Pathways(provenance=validation.provenance, validation=validation, routes=routes)
