"""The initial states, inputs and perturbations that a GINsim archive names, as conditions."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from xml.etree.ElementTree import Element

from netuq.errors import InputError, listed, located, unknown, warn
from netuq.formats.ginsim.elements import level_of, parse_xml
from netuq.model.conditions import Condition
from netuq.model.logic.editing import FixedInteraction
from netuq.model.logic.network import LogicNetwork
from netuq.model.parameters import Kind

# The Boolean species of each node, for at least 1, at least 2, and so on.
_Ids = Mapping[str, list[str]]


def with_conditions(
    network: LogicNetwork, members: Mapping[str, bytes], ids: _Ids, inputs: Collection[str], file: str
) -> LogicNetwork:
    """The network with each by its name. One that it cannot express is left out, with a warning."""
    fixed: list[FixedInteraction] = []
    conditions: dict[str, Condition] = {}
    left_out = []
    for member, tags in (("initialState", ("initialState", "input")), ("mutant", ("mutant",))):
        if not members.get(member, b"").strip():
            continue
        with located(member):
            root = parse_xml(members[member])
        for element in (element for tag in tags for element in root.iter(tag)):
            name = element.get("name", "").strip() or element.tag
            while name in conditions:
                name += f" ({element.tag})"
            try:
                values = _clamps(element, ids) if member == "mutant" else _start(element, ids, inputs)
                fixed += _fixed_interactions(name, element, ids)
                conditions[name] = Condition.of(values)
            except InputError as error:
                left_out.append(f"{name} ({str(error).partition('.')[0]})")
    if left_out:
        warn(f"Some named states or perturbations of {file} were left out: {listed(left_out, 4)}.")
    return replace(network, named_conditions=tuple(conditions.items()), fixed_interactions=tuple(fixed))


def _start(state: Element, ids: _Ids, inputs: Collection[str]) -> dict[str, float]:
    """A node that may start at several levels keeps its own start."""
    values = {}
    for entry in state.get("value", "").split():
        node, _, text = entry.partition(";")
        species = _species(node, ids)
        if text == "m" or (text.isdecimal() and len(text) < 10):
            start = len(species) if text == "m" else int(text)
            for level, id_ in enumerate(species, start=1):
                for kind in (Kind.Y0, Kind.W) if id_ in inputs else (Kind.Y0,):
                    values[kind.of(id_)] = float(start >= level)
    return values


def _clamps(mutant: Element, ids: _Ids) -> dict[str, float]:
    """A change keeps a node within a range of levels."""
    values = {}
    for change in mutant.findall("change"):
        if change.get("condition", "").strip() or change.get("regulator"):
            raise InputError("it holds only in some states")
        lowest, highest = level_of(change, "min"), level_of(change, "max")
        for level, id_ in enumerate(_species(change.get("target", ""), ids), start=1):
            if level <= lowest or level > highest:
                values[Kind.CLAMP.of(id_)] = float(level <= lowest)
    return values


def _fixed_interactions(name: str, mutant: Element, ids: _Ids) -> list[FixedInteraction]:
    return [
        FixedInteraction(name, regulator, target, level <= level_of(change, "value"))
        for change in mutant.findall("regulatorChange")
        for level, regulator in enumerate(_species(change.get("regulator", ""), ids), start=1)
        for target in _species(change.get("target", ""), ids)
    ]


def _species(node: str, ids: _Ids) -> list[str]:
    if node not in ids:
        raise unknown("node", node, ids)
    return ids[node]
