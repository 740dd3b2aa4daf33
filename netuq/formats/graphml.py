"""GraphML for Cytoscape: species and gates as nodes, with signed edges."""

import math
import re
from pathlib import Path

from netuq.files import replacing
from netuq.model.logic.network import LogicNetwork
from netuq.model.logic.wiring import Node, wiring
from netuq.model.parameters import REACTION_KINDS, SPECIES_KINDS

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def write(model: LogicNetwork, path: Path) -> list[str]:
    """Write the circuit. The edge that ends a reaction carries its rule and parameters."""
    import networkx as nx

    circuit, graph = wiring(model), nx.MultiDiGraph(name=_text(model.name), dialect=model.dialect)
    # A gate's ID has more colons in a row than any species' ID.
    mark = ":" * (1 + max(id_.count(":") for id_ in model.species_ids))

    def id_of(node: Node) -> str:
        return _text(node) if isinstance(node, str) else f"gate{mark}{node[0] + 1}.{node[1] + 1}"

    for node, kind in circuit.nodes(data="kind"):
        facts = _species_facts(model, node) if kind == "species" else {"label": kind.upper()}
        graph.add_node(id_of(node), kind=kind, name=id_of(node), **facts)
    for number, (source, target, edge) in enumerate(circuit.edges(data=True), start=1):
        reaction = model.reactions[edge["reaction"]]
        interaction = "activates" if edge["sign"] > 0 else "inhibits"
        facts = {"sign": edge["sign"], "interaction": interaction, "reaction": _text(reaction.id)}
        if isinstance(target, str):
            facts["rule"] = _text(reaction.rule)
            facts |= {kind: float(getattr(reaction, kind)) for kind in REACTION_KINDS}
        graph.add_edge(id_of(source), id_of(target), key=f"e{number}", **facts)
    with replacing(path) as scratch:
        nx.write_graphml(graph, scratch)
    lost = []
    if any(species.notes for species in model.species) or any(reaction.notes for reaction in model.reactions):
        lost.append("The GraphML file leaves out the notes of species and reactions.")
    return lost


def _species_facts(model: LogicNetwork, species: str) -> dict[str, str | float]:
    node = model.species[model.species_index(species)]
    facts: dict[str, str | float] = {"label": _text(node.id), "description": _text(node.name)}
    facts |= {"module": _text(node.module)} | {
        kind: float(getattr(node, kind)) for kind in (*SPECIES_KINDS, *node.drugs)
    }
    if node.clamp is not None:
        facts["clamp"] = float(node.clamp)
    if weights := [model.reactions[at].w for at in model.producers[species] if model.reactions[at].is_input]:
        facts["input weight"] = (
            1.0 - math.prod(1 - weight for weight in weights) if weights[1:] else float(weights[0])
        )
    return facts


def _text(text: str) -> str:
    return _NOT_XML.sub("\ufffd", text)
