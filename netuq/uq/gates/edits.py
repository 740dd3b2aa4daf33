"""`uq.edits`: each single gate switch and reaction deletion, ranked by what it does to accuracy."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray

from netuq.analysis import Option, analysis
from netuq.engines.ensemble import Ensemble
from netuq.engines.job import NOT_OK
from netuq.errors import InputError, listed, require_choice
from netuq.model.logic.gates import SWITCHES
from netuq.model.logic.network import LogicNetwork
from netuq.model.logic.revisions import DELETION, Revision, deletions, revised, switches
from netuq.model.parameters import Kind, Parameter, owner_of
from netuq.results import Result
from netuq.runtime.blocks import Arrays
from netuq.sampling.designs import Floats
from netuq.uq.gates.switches import (
    AmongOption,
    ands_left_out,
    gates_among,
    left_out_lines,
    logic_network,
)
from netuq.uq.options import ScoredNetwork
from netuq.validation.assay import Assay
from netuq.validation.cautions import NOT_CORRECT
from netuq.validation.conventions import UNDETERMINED, Conventions
from netuq.validation.switching import set_in_place
from netuq.validation.trials import Rows, Trials, free_revisions, revised_calls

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
            return set_in_place(self.network, {Kind.SWITCH.of(target): 1}, self.assay.experiments)
        position = self.network.parameter(Kind.W.of(target)).index
        deletion = Revision(DELETION, self.network.reactions[position].product, reaction=position)
        return revised(self.network, [deletion], marked=False)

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
            f"Of {len(table)} single edits, the network gains from {(change > 0).sum()} and loses from "
            f"{(change < 0).sum()}. As given, it predicts {self.nominal_correct} of "
            f"{self.total} experiments."
        ]
        for label, part in (("Best", table[change > 0].head(1)), ("Worst", table[change < 0].tail(1))):
            for edit in part.itertuples():
                what = f"delete {edit.rules}" if edit.kind == "deletion" else f"{edit.Index} from {edit.kind}"
                lines.append(f"  {label}: {what}, which gives {edit.correct}")
        return "\n".join(lines)

    def methods(self) -> str:
        count = len(self._switches)
        return (
            f"Validation was repeated after each single edit of the network: {count} switches of a gate "
            f"between AND and OR, and {len(self.table) - count} deletions of a reaction. What the "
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
        if not len(edits := self.table.index[self.table["undetermined"] > 0]):
            return []
        return [
            f"In {len(edits):,} of {len(self.table):,} edited networks a run {NOT_OK}, or lacked its "
            f"readout: {listed(edits, 4)}. {NOT_CORRECT} Validate such a network to see the cause."
        ]

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"edits": self.table}

    def plot(self) -> Figure:
        """The edits that gain the most, and those that lose the most."""
        from netuq.plots.gates import edits_figure

        return edits_figure(self.table, self.nominal_correct, self.total)


@dataclass(kw_only=True)
class EditAnalysis(ScoredNetwork[EditRanking]):
    """Validate the network with each gate switched alone, and with each reaction deleted alone.

    A reaction that the experiments weight themselves is their stimulus, and is neither deleted nor switched.
    One that already has no effect, because its weight is 0, is not deleted.
    """

    kind: Annotated[Literal["switch", "deletion", "all"], Option("Which edits to try.")] = "all"
    among: AmongOption = "all"

    def prepare(self) -> Callable[[], EditRanking]:
        require_choice("kind of edit", self.kind, ("switch", "deletion", "all"))
        network = logic_network(self.network)
        assay = Assay(network, self.experiments, self)
        offered = [*switches(gates_among(network, self.among)), *deletions(network)]
        chosen = [edit for edit in free_revisions(network, assay, offered) if self.kind in (edit.kind, "all")]
        if not chosen:
            raise InputError(f"The network offers no edit of the kind '{self.kind}'.")
        return partial(self._rank, network, chosen, assay, Ensemble(assay.job, engine=self.engine))

    def _rank(
        self, network: LogicNetwork, chosen: list[Revision], assay: Assay, ensemble: Ensemble
    ) -> EditRanking:
        import pandas as pd

        base = assay.calls(ensemble.samples(0, 1), ensemble.run())[:, 0]
        reduce = partial(_calls, assay.conventions, base)
        calls = Trials(assay, self.engine).reduced(chosen, reduce, self.running)["calls"].T
        right, nominal = calls == assay.observed[:, None], (base == assay.observed)[:, None]
        table = pd.DataFrame([_described(network, edit.parameter(network)) for edit in chosen]).assign(
            correct=right.sum(axis=0),
            accuracy=right.mean(axis=0),
            change=right.sum(axis=0) - nominal.sum(),
            gained=(right & ~nominal).sum(axis=0),
            lost=(~right & nominal).sum(axis=0),
            undetermined=(calls == UNDETERMINED).sum(axis=0),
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


def _calls(
    conventions: Conventions, base: NDArray[np.int8], rows: Rows, control: Floats, treatment: Floats
) -> Arrays:
    return {"calls": revised_calls(conventions, base, rows, control, treatment)}
