"""The model checker: what a model is made of, and what in it deserves a second look."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from textwrap import shorten
from typing import TYPE_CHECKING, Any

from netuq.analysis import Analysis, analysis
from netuq.errors import counted, listed
from netuq.inspection.checks import Finding, kinetic_findings, logic_findings
from netuq.inspection.drawing import draw
from netuq.inspection.feedback import Feedback, find_feedback
from netuq.model.base import Model, require_model
from netuq.model.kinetic.model import KineticModel
from netuq.model.labels import species_labels
from netuq.model.logic.network import LogicNetwork
from netuq.model.maths import symbols
from netuq.model.outputs import outputs_of
from netuq.options import ModelInput
from netuq.results import Provenance, Result

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_Rows = list[dict[str, Any]]
_LOOP_KINDS = {1: "positive", -1: "negative", 0: ""}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ModelInfo(Result):
    """A model's parts, inputs, outputs and feedback, and its `findings`: what may be a mistake."""

    model: Model
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    feedback: Feedback
    findings: tuple[Finding, ...]
    # What only one kind of model has, as figures for the headline and as lines of the summary.
    counts: dict[str, Any]
    lines: tuple[str, ...]
    species_rows: _Rows
    reaction_rows: _Rows

    def summary(self) -> str:
        label = species_labels(self.model).__getitem__
        kind = "a logic network" if self.model.kind == "logic" else "a kinetic model"
        reactions = counted(len(self.reaction_rows), "reaction")
        lines = [f"{self.model.name}: {kind} of {len(self.species_rows)} species and {reactions}"]
        for title, species in (("Inputs", self.inputs), ("Outputs", self.outputs)):
            lines.append(f"{title} ({len(species)}): {listed(map(label, species), 12) or 'none'}")
        lines += self.lines
        sizes = listed(len(group) for group in self.feedback.groups)
        groups = counted(len(self.feedback.groups), "group")
        lines.append(f"Feedback loops: {f'{groups} of {sizes} species, such as' if sizes else 'none'}")
        for loop in self.feedback.loops[:3]:
            lines.append(
                f"  {shorten(loop.text(label), 120, placeholder=' ...')}"
                + (f" ({_LOOP_KINDS[loop.sign]})" if loop.sign else "")
            )
        if own := self.feedback.self_loops:
            lines.append(f"Self-loops ({len(own)}): {listed(map(label, own))}")
        return "\n".join(lines if self.findings else [*lines, "The checks found nothing."])

    def headline(self) -> dict[str, Any]:
        return {
            "name": self.model.name,
            "kind": self.model.kind,
            "species": len(self.species_rows),
            "reactions": len(self.reaction_rows),
            "inputs": self.inputs,
            "outputs": self.outputs,
            **self.counts,
            "loops": self.feedback.groups,
            "self_loops": self.feedback.self_loops,
            "findings": {finding.check: finding.items for finding in self.findings},
        }

    def problems(self) -> list[str]:
        return [f"{finding.meaning}: {listed(finding.items)}." for finding in self.findings]

    def tables(self) -> dict[str, pd.DataFrame]:
        import pandas as pd

        group_of = {
            species: at for at, group in enumerate(self.feedback.groups, start=1) for species in group
        }
        groups = pd.array([group_of.get(species) for species in self.model.species_ids], dtype="Int64")
        loops = [(loop.text(), len(loop.steps), _LOOP_KINDS[loop.sign]) for loop in self.feedback.loops]
        findings = [
            (finding.check, item, finding.meaning) for finding in self.findings for item in finding.items
        ]
        return {
            "species": pd.DataFrame(self.species_rows).assign(feedback_group=groups),
            "reactions": pd.DataFrame(self.reaction_rows),
            "loops": pd.DataFrame(loops, columns=["loop", "length", "sign"]),
            "findings": pd.DataFrame(findings, columns=["check", "item", "meaning"]),
        }

    def plot(self) -> Figure:
        return draw(self.model)


@dataclass
class InfoAnalysis(Analysis[ModelInfo]):
    """Describe a logic network or a kinetic model, and check it for likely mistakes."""

    model: ModelInput

    def prepare(self) -> Callable[[], ModelInfo]:
        require_model(self.model)
        if isinstance(self.model, KineticModel):
            return partial(_kinetic_info, self.model)
        assert isinstance(self.model, LogicNetwork)
        return partial(_logic_info, self.model)


info = analysis(InfoAnalysis, "info")


def _logic_info(network: LogicNetwork) -> ModelInfo:
    graph = network.graph()
    inputs = tuple(dict.fromkeys(reaction.product for reaction in network.reactions if reaction.is_input))
    driven = set(inputs)
    gate_kinds = {species: gate.kind for species, gate in network.gates.items()}
    gates = Counter(gate_kinds.values())
    modules = Counter(species.module for species in network.species if species.module)
    lines = [f"Gates: {gates['and']} AND, {gates['or']} OR"]
    if inner := len(network.all_gates) - len(network.gates):
        lines[0] += f"; within those ORs, {inner} more AND"
    if modules:
        lines.append(f"Modules ({len(modules)}): {listed(modules)}")
    if network.conditions:
        lines.append(f"Named conditions ({len(network.conditions)}): {listed(network.conditions, 12)}")
    if network.dialect != "netflux":
        lines.append(f"Dialect: {network.dialect}")
    species_rows = [
        _fields(species, "id", "name", "module", "y0", "ymax", "tau")
        | {"input": species.id in driven, "gate": gate_kinds.get(species.id, "")}
        | {"regulators": graph.in_degree(species.id), "targets": graph.out_degree(species.id)}
        for species in network.species
    ]
    return ModelInfo(
        provenance=Provenance(),
        model=network,
        inputs=inputs,
        outputs=tuple(outputs_of(network)),
        feedback=find_feedback(graph),
        findings=logic_findings(network, graph),
        counts={
            "and_gates": gates["and"],
            "or_gates": gates["or"],
            "modules": dict(modules),
            "dialect": network.dialect,
        },
        lines=tuple(lines),
        species_rows=species_rows,
        reaction_rows=[
            _fields(reaction, "id", "rule", "module", "w", "n", "EC50") for reaction in network.reactions
        ],
    )


def _kinetic_info(model: KineticModel) -> ModelInfo:
    import networkx as nx

    equations = model.equations
    species, graph = set(model.species_ids), nx.DiGraph()
    graph.add_nodes_from(model.species_ids)
    rates = equations.right_hand_side()
    for target, formula in (rates | dict(equations.assignment_rules)).items():
        # A species' own decay is no feedback.
        sources = (name for name in symbols(formula) if name in species and name != target)
        graph.add_edges_from(((source, target) for source in sources if target in species), sign=0)
    counts = {
        "compartments": len(equations.compartments),
        "parameters": len(equations.parameters),
        "rules": len(equations.assignment_rules) + len(equations.rate_rules),
    }
    lines = ["; ".join(f"{name.capitalize()}: {number}" for name, number in counts.items())]
    if left_out := (("events",) if equations.events else ()) + equations.unsupported:
        lines.append(f"Also has, and these checks leave out: {listed(left_out)}")
    return ModelInfo(
        provenance=Provenance(),
        model=model,
        inputs=tuple(
            species
            for species in graph
            if graph.out_degree(species) and not graph.in_degree(species) and species not in rates
        ),
        outputs=tuple(
            species for species in graph if graph.in_degree(species) and not graph.out_degree(species)
        ),
        feedback=find_feedback(graph),
        findings=kinetic_findings(equations),
        counts=counts,
        lines=tuple(lines),
        species_rows=[
            {"id": pool.id, "name": name, "compartment": pool.compartment, "fixed": pool.fixed}
            for pool, name in zip(equations.species, model.species_names, strict=True)
        ],
        reaction_rows=[
            {"id": reaction.id, "species": ", ".join(dict(reaction.stoichiometry))}
            for reaction in equations.reactions
        ],
    )


def _fields(part: object, *names: str) -> dict[str, Any]:
    return {name: getattr(part, name) for name in names}
