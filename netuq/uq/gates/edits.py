"""`uq.edits`: each single gate switch and reaction deletion, ranked by what it does to accuracy."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, Unpack

import numpy as np

from netuq.engines.ensemble import Ensemble
from netuq.errors import InputError, listed, require_choice
from netuq.model.base import Model
from netuq.model.experiments import Experiments
from netuq.model.logic.gates import SWITCHES
from netuq.model.logic.network import LogicNetwork
from netuq.model.parameters import Parameter
from netuq.results import Result
from netuq.runtime.blocks import RunOptions, resumable
from netuq.uq.accuracy.scoring import Scorer, score
from netuq.uq.gates.switches import Among, ands_left_out, gates_among, left_out_lines, logic_network
from netuq.uq.layouts import OneAtATimeDesign
from netuq.validation.assay import Assay, StudyOptions, split_options
from netuq.validation.cautions import undetermined_problems
from netuq.validation.conventions import UNDETERMINED, ScoringOptions
from netuq.validation.validate import validate

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@resumable
def edits(
    network: Model,
    experiments: Experiments,
    *,
    kind: Literal["switch", "deletion", "all"] = "all",
    among: Among = "all",
    **options: Unpack[StudyOptions],
) -> EditRanking:
    """Validate the network with each gate switched alone, and with each reaction deleted alone.

    A reaction that the experiments weight themselves is their stimulus, and is not deleted. Nor is one that
    already has no effect because its weight is 0. `among` chooses the gates, as in `gates`.
    """
    require_choice("kind of edit", kind, ("switch", "deletion", "all"))
    network, (scoring, running) = logic_network(network), split_options(options)
    conditions = (one for row in Assay(network, experiments, scoring).resolved for one in row[:2])
    assigned = {name for condition in conditions for name, _ in condition}
    switches = [network.parameter(f"switch({gate.name})") for gate in gates_among(network, among)]
    weights = [network.parameter_at("w", at) for at in range(len(network.reactions))]
    deletions = [one for one in weights if one.value or _runs_without_weight(network, one.index)]
    wanted = {"switch": switches, "deletion": deletions, "all": switches + deletions}[kind]
    if not (chosen := [one for one in wanted if one.name not in assigned]):
        raise InputError(f"The network offers no edit of the kind '{kind}'.")
    return _ranking(network, experiments, chosen, scoring, running)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class EditRanking(Result):
    """`table` has a row per edit, the most accurate first.

    `change` is in experiments predicted correctly: those `gained`, less those `lost`. An `inert` switch
    leaves the equations as they are.
    """

    network: LogicNetwork
    table: pd.DataFrame
    nominal_correct: int
    total: int

    def model(self, edit: str) -> LogicNetwork:
        """The network after one edit, ready to save. A deleted reaction stays, without effect."""
        require_choice("edit", edit, self.table.index.tolist())
        target = self.table.loc[edit, "target"]
        if self.table.loc[edit, "kind"] != "deletion":
            return self.network.switch(target)
        return _deleted(self.network, self.network.parameter(f"w({target})").index)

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

    @property
    def _switches(self) -> list[str]:
        return [f"switch({name})" for name in self.table["target"][self.table["kind"] != "deletion"]]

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


def _ranking(
    network: LogicNetwork,
    experiments: Experiments,
    chosen: list[Parameter],
    scoring: ScoringOptions,
    running: RunOptions,
) -> EditRanking:
    import pandas as pd

    names = tuple(one.name for one in chosen)
    changed = np.array([one.kind == "switch" for one in chosen], dtype=float)
    design = OneAtATimeDesign(names, np.array([one.value for one in chosen]), changed)
    assay = Assay(network, experiments, scoring, names)
    ensemble = Ensemble(assay.job, design, scoring.get("engine", "auto"))
    scores = score(ensemble, Scorer(assay), running, batch_size=1)
    right, nominal = scores.right[:, :-1] > 0, scores.right[:, -1:] > 0
    undetermined = scores.undetermined[:-1]
    for at, one in enumerate(chosen):
        if one.kind == "w" and _runs_without_weight(network, one.index):
            alone = validate(_deleted(network, one.index), experiments, **scoring)
            right[:, at], undetermined[at] = alone.matches, np.count_nonzero(alone.calls == UNDETERMINED)
    table = pd.DataFrame([_described(network, one) for one in chosen]).assign(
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
        table=table.set_index("edit").sort_values(["correct", "inert"], ascending=[False, True]),
        nominal_correct=int(nominal.sum()),
        total=len(experiments),
    )


def _described(network: LogicNetwork, parameter: Parameter) -> dict[str, object]:
    if parameter.kind == "w":
        target, kind, inert, reactions = parameter.name[2:-1], "deletion", False, [parameter.index]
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
