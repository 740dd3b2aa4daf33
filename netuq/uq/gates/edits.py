"""`uq.edits`: each single gate switch and reaction deletion, ranked by what it does to accuracy."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np

from netuq.analysis import Option, analysis
from netuq.engines.ensemble import Ensemble
from netuq.errors import InputError, listed, require_choice
from netuq.model.logic.gates import SWITCHES
from netuq.model.logic.network import LogicNetwork
from netuq.model.parameters import Kind, Parameter, owner_of
from netuq.results import Result
from netuq.uq.accuracy.scoring import Scorer, score
from netuq.uq.gates.switches import (
    AmongOption,
    ands_left_out,
    gates_among,
    left_out_lines,
    logic_network,
)
from netuq.uq.layouts import OneAtATimeDesign
from netuq.uq.options import ScoredNetwork
from netuq.validation.assay import Assay
from netuq.validation.cautions import undetermined_problems
from netuq.validation.validate import ValidationAnalysis, validate

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class EditRanking(Result):
    """`table` has a row per edit, the most accurate first.

    `change` is in experiments predicted correctly: those `gained`, less those `lost`. An `inert` switch
    leaves the equations as they are.
    """

    network: LogicNetwork
    assay: Assay
    table: pd.DataFrame
    nominal_correct: int
    total: int

    def model(self, edit: str) -> LogicNetwork:
        """The network after one edit, ready to save. A deleted reaction stays, without effect."""
        require_choice("edit", edit, self.table.index.tolist())
        target = self.table.loc[edit, "target"]
        if self.table.loc[edit, "kind"] != "deletion":
            return self.network.switch(target)
        return _deleted(self.network, self.network.parameter(Kind.W.of(target)).index)

    def summary(self) -> str:
        change = self.table["change"]
        lines = [
            f"{len(change)} single edits of a network that predicts {self.nominal_correct} of "
            f"{self.total} experiments: {(change > 0).sum()} raise that number, {(change < 0).sum()} lower "
            f"it, and {(change == 0).sum()} leave it."
        ]
        for label, part in (("Best", change[change > 0]), ("Worst", change[change < 0][::-1])):
            if len(part):
                lines.append(
                    f"{label}: {listed(f'{edit} {gain:+d}' for edit, gain in part.head(5).items())}."
                )
        if len(inert := self.table["target"][self.table["inert"]]):
            lines.append(f"Inert switches, which change no equation: {listed(inert)}.")
        if self._switches:
            lines += left_out_lines(self.network, self._switches)
        return "\n".join(lines)

    def finding(self) -> str:
        table, change = self.table, self.table["change"]
        lines = [
            f"Of {len(table)} single edits, {(change > 0).sum()} improve the network and "
            f"{(change < 0).sum()} make it worse. As given, it predicts {self.nominal_correct} of "
            f"{self.total} experiments."
        ]
        for label, part in (("Best", table[change > 0].head(1)), ("Worst", table[change < 0].tail(1))):
            for edit in part.itertuples():
                what = f"delete {edit.rules}" if edit.kind == "deletion" else f"{edit.Index} from {edit.kind}"
                lines.append(f"  {label}: {what}, which gives {edit.correct}")
        return "\n".join(lines)

    def methods(self) -> str:
        switches = len(self._switches)
        return (
            f"Validation was repeated after each single edit of the network: {switches} switches of a gate "
            f"between AND and OR, and {len(self.table) - switches} deletions of a reaction. What the "
            f"experiments set themselves was not edited. {self.assay.methods()}"
        )

    @property
    def _switches(self) -> list[str]:
        return [Kind.SWITCH.of(name) for name in self.table["target"][self.table["kind"] != "deletion"]]

    def headline(self) -> dict[str, Any]:
        failed = int(np.count_nonzero(self.table["undetermined"]))
        counts = {
            "edits": len(self.table),
            "failed": failed,
            "total": self.total,
            "nominal_correct": self.nominal_correct,
            "left_out": ands_left_out(self.network, self._switches),
        }
        return counts | {"correct": self.table["correct"].to_dict()}

    def problems(self) -> list[str]:
        return undetermined_problems(self.table["undetermined"].to_numpy(), "edited networks")

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"edits": self.table}

    def plot(self) -> Figure:
        """The edits that gain the most, and those that lose the most."""
        from netuq.plots.gates import edits_figure

        return edits_figure(self.table, self.nominal_correct, self.total)


@dataclass(kw_only=True)
class EditAnalysis(ScoredNetwork[EditRanking]):
    """Validate the network with each gate switched alone, and with each reaction deleted alone.

    A reaction that the experiments weight themselves is their stimulus, and is not deleted. Nor is one that
    already has no effect because its weight is 0.
    """

    kind: Annotated[Literal["switch", "deletion", "all"], Option("Which edits to try.")] = "all"
    among: AmongOption = "all"

    def prepare(self) -> Callable[[], EditRanking]:
        require_choice("kind of edit", self.kind, ("switch", "deletion", "all"))
        network = logic_network(self.network)
        resolved = Assay(network, self.experiments, self).resolved
        assigned = {name for control, treatment, _ in resolved for name, _ in (*control, *treatment)}
        switches = [network.parameter(Kind.SWITCH.of(gate.name)) for gate in gates_among(network, self.among)]
        weights = [network.parameter_at(Kind.W, at) for at in range(len(network.reactions))]
        deletions = [w for w in weights if w.value or _runs_without_weight(network, w.index)]
        wanted = {"switch": switches, "deletion": deletions, "all": switches + deletions}[self.kind]
        if not (chosen := [parameter for parameter in wanted if parameter.name not in assigned]):
            raise InputError(f"The network offers no edit of the kind '{self.kind}'.")
        names = tuple(parameter.name for parameter in chosen)
        changed = np.array([parameter.kind == Kind.SWITCH for parameter in chosen], dtype=float)
        design = OneAtATimeDesign(names, np.array([parameter.value for parameter in chosen]), changed)
        assay = Assay(network, self.experiments, self, names)
        return partial(self._rank, network, chosen, assay, Ensemble(assay.job, design, self.engine))

    def _rank(
        self, network: LogicNetwork, chosen: list[Parameter], assay: Assay, ensemble: Ensemble
    ) -> EditRanking:
        import pandas as pd

        scores = score(ensemble, Scorer(assay), self.running, batch_size=1)
        right, nominal = scores.right[:, :-1] > 0, scores.right[:, -1:] > 0
        undetermined, scoring = scores.undetermined[:-1], self.options_for(ValidationAnalysis)
        for at, parameter in enumerate(chosen):
            if parameter.kind == Kind.W and _runs_without_weight(network, parameter.index):
                alone = validate(_deleted(network, parameter.index), self.experiments, **scoring)
                right[:, at], undetermined[at] = alone.matches, alone.undetermined
        table = pd.DataFrame([_described(network, parameter) for parameter in chosen]).assign(
            correct=right.sum(axis=0),
            accuracy=right.mean(axis=0),
            change=right.sum(axis=0) - nominal.sum(),
            gained=(right & ~nominal).sum(axis=0),
            lost=(~right & nominal).sum(axis=0),
            undetermined=undetermined.astype(int),
        )
        return EditRanking(
            provenance=assay.provenance(ensemble.engine.name),
            network=network,
            assay=assay,
            table=table.set_index("edit").sort_values(["correct", "inert"], ascending=[False, True]),
            nominal_correct=int(nominal.sum()),
            total=len(self.experiments),
        )


edits = analysis(EditAnalysis, "edits")


def _described(network: LogicNetwork, parameter: Parameter) -> dict[str, object]:
    if parameter.kind == Kind.W:
        target, kind, inert, reactions = owner_of(parameter.name), "deletion", False, [parameter.index]
    else:
        gate = network.gate(parameter)
        target, kind, inert = gate.name, SWITCHES[gate.kind], gate.inert
        reactions = list(gate.regulated if gate.label else network.producers[gate.species])
    return {
        "edit": f"{'delete' if kind == 'deletion' else 'switch'} {target}",
        "kind": kind,
        "target": target,
        "rules": "; ".join(network.reactions[at].rule for at in reactions),
        "module": parameter.module,
        "inert": inert,
    }


def _runs_without_weight(network: LogicNetwork, position: int) -> bool:
    """In the mean-normalised dialect a lone inhibitor gives 1 - w f, so a weight of 0 turns it fully on."""
    reactants = network.reactions[position].reactants
    if network.dialect != "mean-normalised" or len(reactants) != 1:
        return False
    return len(reactants[0]) > 1


def _deleted(network: LogicNetwork, position: int) -> LogicNetwork:
    """The reaction keeps its place, because conditions may name later ones by their positions."""
    reactions = list(network.reactions)
    reaction = replace(reactions[position], w=0.0)
    if _runs_without_weight(network, position):
        reaction = replace(reaction, reactants=(reaction.reactants[0][:1],))
    reactions[position] = reaction
    return replace(network, reactions=tuple(reactions))
