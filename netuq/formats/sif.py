"""The simple interaction format: lines of `source relation target`, and nodes that stand for AND."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import Unpack

from netuq.errors import InputError, Problems, listed, located
from netuq.files import read_text, write_text
from netuq.formats.losses import beyond_logic
from netuq.model.logic.boolean import Edge, HillOptions, from_signed_graph
from netuq.model.logic.expression import (
    NOT,
    Expression,
    combined,
    is_literal,
    negated,
    operands,
    signed_species,
)
from netuq.model.logic.network import LogicNetwork

_Line = tuple[str, str, int]
_ACTIVATING = "1 +1 1.0 + -> --> activate activates activation stimulates stimulation positive up-regulates"
_INHIBITING = "-1 -1.0 - -| --| inhibit inhibits inhibition represses repression negative down-regulates"
SIGNS = dict.fromkeys(_ACTIVATING.split(), 1) | dict.fromkeys(_INHIBITING.split(), -1)
_HEADERS = ("interaction", "relation", "sign", "effect", "type")
# A weight or a citation.
_DATUM = re.compile(r"[+-]?[\d.,]+(e[+-]?\d+)?|(pmid|pubmed|doi|https?)[:\s]?[\d/].*", re.IGNORECASE)
_AND_NODE = re.compile(r"and\d+", re.IGNORECASE)
_NETFLUX_NODE = re.compile(r"rcn\d+")


def read(path: Path, *, one_reaction_per_edge: bool = False, **options: Unpack[HillOptions]) -> LogicNetwork:
    """Read a signed graph. Each species gets (OR of its activators) AND NOT (each inhibitor).

    Netflux's own export, which shows in its AND nodes, has a reaction for each edge.
    """
    nodes, lines, declared = _parse(path)
    with located(path):
        if not nodes:
            raise InputError("The file has no line of the form 'source sign target', such as 'A -1 B'.")
        from_netflux = _netflux_nodes(lines) - declared
        gates = _and_gates(lines, from_netflux.union(filter(_AND_NODE.fullmatch, nodes)))
        one_reaction_per_edge = one_reaction_per_edge or bool(from_netflux)
        edges: list[Edge] = [
            (gates.get(source, source), target, sign) for source, target, sign in lines if target not in gates
        ]
        species = [node for node in nodes if node not in gates]
        return from_signed_graph(
            species, edges, name=path.stem, one_reaction_per_edge=one_reaction_per_edge, **options
        )


def write(model: LogicNetwork, path: Path) -> list[str]:
    """Write signed edges, with an AND node for each reaction that plain edges would not give back."""
    if awkward := [
        id_
        for id_ in model.species_ids
        if _AND_NODE.fullmatch(id_) or re.search(r"[^\S ]", id_) or _fields(f"{id_}\t") != [id_]
    ]:
        raise InputError(
            f"A SIF file would misread these species, so rename them: {listed(map(repr, awkward))}."
        )
    gate_names = (f"and{number}" for number in count(1))
    lines: list[_Line] = []
    flattened = []
    for species, positions in model.producers.items():
        terms = [model.reactions[at].left_side for at in positions if not model.reactions[at].is_input]
        if (shape := _as_signed_graph(terms)) is None:
            flattened.append(species)
            mentions = dict.fromkeys(mention for term in terms for mention in signed_species(term))
            lines += [(source, species, sign) for source, sign in mentions]
        else:
            lines += _lines_of(species, *shape, gate_names)
    # A name on a line of its own is a species, also where it looks like one of Netflux's AND nodes.
    linked = {node for line in lines for node in line[:2] if not _NETFLUX_NODE.fullmatch(node)}
    rows = [f"{source}\t{sign}\t{target}\n" for source, target, sign in dict.fromkeys(lines)]
    write_text(path, "".join(rows + [f"{id_}\t\n" for id_ in model.species_ids if id_ not in linked]))
    lost = beyond_logic(model, "A SIF file", constants=False)
    if flattened:
        lost.append(f"A SIF file holds no nested logic, so only signs were written for {listed(flattened)}.")
    if unproduced := [species for species, positions in model.producers.items() if not positions]:
        lost.append(f"A species that nothing produces will read as a free input: {listed(unproduced)}.")
    if mixed := [
        gate.species
        for gate in model.gates.values()
        if 0 < len(gate.regulated) < len(model.producers[gate.species])
    ]:
        lost.append(f"A SIF file cannot give a regulated species an input reaction, as {listed(mixed)} had.")
    return lost


def numbered_edges(path: Path) -> dict[_Line, int]:
    """The source, target and sign of each edge, with the number of its first line."""
    return _parse(path)[1]


def _parse(path: Path) -> tuple[list[str], dict[_Line, int], set[str]]:
    """The nodes in order, the edges, and the names that stand alone. With tabs, names may have spaces."""
    problems = Problems()
    nodes: list[str] = []
    declared: set[str] = set()
    lines: dict[_Line, int] = {}
    for number, line in enumerate(read_text(path).splitlines(), start=1):
        fields = _fields(line)
        if not fields or (not nodes and len(fields) == 3 and fields[1].lower() in _HEADERS):
            continue
        with problems.at(f"{path}, line {number}"):
            if len(fields) == 2 or (len(fields) == 1 and re.search("[,;<]", fields[0]) and "\t" not in line):
                raise InputError(
                    f"'{line.strip()[:60]}' is not 'source sign target', with tabs or spaces between them."
                )
            if len(fields) > 2 and fields[1].lower() not in SIGNS:
                raise InputError(
                    f"The relation '{fields[1][:40]}' has no sign. Write 1 to activate, or -1 to inhibit."
                )
            # Where the source is a whole number, such as an Entrez ID, so may the targets be.
            data = [
                target
                for target in fields[3:]
                if _DATUM.fullmatch(target) and not (target + fields[0]).isdecimal()
            ]
            if data:
                raise InputError(
                    f"A number follows the target, '{data[0][:40]}', and would be read as another. "
                    "Remove that column."
                )
            if len(fields) == 1:
                declared.add(fields[0])
            nodes += [fields[0], *fields[2:]]
            for target in fields[2:]:
                lines.setdefault((fields[0], target, SIGNS[fields[1].lower()]), number)
    problems.raise_if_any(most=20)
    return list(dict.fromkeys(nodes)), lines, declared


def _fields(line: str) -> list[str]:
    """The words of a line, without its comment or the quotes that R and spreadsheets put around them."""
    content = re.split(r"(?<!\S)#", line)[0].replace("\N{MINUS SIGN}", "-")
    words = content.split()
    # A name alone may have spaces if a tab follows it, unless it reads as an edge.
    is_edge = len(words) > 2 and words[1].lower() in SIGNS
    has_tabs = "\t" in (content.strip() if is_edge else content)
    fields = (field.strip() for field in content.split("\t")) if has_tabs else words
    return [re.sub(r'^"(.+)"$', r"\1", field) for field in fields if field]


def _netflux_nodes(lines: Collection[_Line]) -> set[str]:
    """Netflux's AND nodes join several inputs and activate one target. Yeast also has a gene rcn1."""
    inputs = Counter(target for _, target, _ in lines)
    signs: dict[str, list[int]] = {}
    for source, _, sign in lines:
        if _NETFLUX_NODE.fullmatch(source):
            signs.setdefault(source, []).append(sign)
    return {node for node in signs if inputs[node] > 1 and signs[node] == [1]}


def _and_gates(lines: Collection[_Line], names: set[str]) -> dict[str, Expression]:
    """The logic of each AND node."""
    inputs: dict[str, list[Expression]] = {}
    for source, target, sign in lines:
        if target in names:
            if source in names:
                raise InputError(f"The AND node {source} feeds {target}. Join its inputs to {target} itself.")
            inputs.setdefault(target, []).append((source,) if sign > 0 else negated((source,)))
    feeding = {source for source, _, _ in lines if source in names}
    if loose := sorted(feeding.symmetric_difference(inputs)):
        raise InputError(f"An AND node needs inputs and a target, which {listed(loose)} lacks.")
    return {gate: combined("and", terms) for gate, terms in inputs.items()}


def _as_signed_graph(terms: Sequence[Expression]) -> tuple[list[Expression], list[Expression]] | None:
    """Reactions as activators and inhibitors, each a species or a flat AND, if they have that form."""
    activators, inhibitors = list(terms), []
    if len(terms) == 1 and (is_literal(terms[0]) or not _is_flat(terms[0])):
        factors = operands(terms[0], "and")
        inhibitors = [factor[:-1] for factor in factors if factor[-1] == NOT]
        enabling = [factor for factor in factors if factor[-1] != NOT]
        activators = operands(combined("and", enabling), "or") if enabling else []
    return (activators, inhibitors) if all(map(_is_flat, activators + inhibitors)) else None


def _is_flat(term: Expression) -> bool:
    factors = operands(term, "and")
    return bool(factors) and all(map(is_literal, factors))


def _lines_of(
    species: str, activators: list[Expression], inhibitors: list[Expression], gate_names: Iterator[str]
) -> Iterator[_Line]:
    for terms, sign in ((activators, 1), (inhibitors, -1)):
        for term in terms:
            source = str(term[0]) if len(term) == 1 else next(gate_names)
            if len(term) > 1:
                yield from ((name, source, inner) for name, inner in signed_species(term))
            yield source, species, sign
