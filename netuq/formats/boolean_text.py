"""What the formats share that give each species a Boolean function as text."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from netuq.errors import Problems, listed
from netuq.model.logic.boolean import boolean_function
from netuq.model.logic.expression import Expression, to_text
from netuq.model.logic.network import LogicNetwork
from netuq.model.logic.rules import RuleParser

NAME = re.compile(r"\w[\w./-]*")
_RESERVED = re.compile(r"[\d.]+|(?i:true|false)|AND|OR|NOT|and|or|not")


def read_functions(
    path: Path,
    lines: Mapping[str, tuple[int, str]],
    problems: Problems,
    more: Iterable[str] = (),
    names: re.Pattern[str] = NAME,
) -> tuple[list[str], dict[str, Expression]]:
    """The species and their functions, from each target's line number and text.

    A species with no line, or whose function is itself, is a free input, and gets no function.
    """
    mentioned = (name for _, function in lines.values() for name in names.findall(function))
    regulators = (name for name in dict.fromkeys(mentioned) if not _RESERVED.fullmatch(name))
    species = list(dict.fromkeys((*lines, *regulators, *more)))
    parser = RuleParser(species)
    functions: dict[str, Expression] = {}
    for target, (number, text) in lines.items():
        with problems.at(f"{path}, line {number}"):
            if (expression := parser.expression(text)) != (target,):
                functions[target] = expression
    problems.raise_if_any(most=20)
    return species, functions


class WrittenFunctions(NamedTuple):
    """By each species' ID, its name in the file and its function in `&`, `|` and `!`; and what is lost."""

    names: dict[str, str]
    functions: dict[str, str]
    lost: list[str]


def write_functions(model: LogicNetwork, tool: str, keywords: Iterable[str] = ()) -> WrittenFunctions:
    """Each species' function for a tool that has these further keywords. A free input's is itself."""
    names, texts, latches = _plain_names(model.species_ids, set(keywords)), {}, []
    for species in names:
        function = boolean_function(model, species)
        texts[species] = to_text(function or (species,), names.__getitem__)
        if function == (species,):
            latches.append(species)
    lost = []
    if renamed := [f"{old} as {new}" for old, new in names.items() if old != new]:
        lost.append(f"{tool} does not allow some IDs, which were written anew: {listed(renamed)}.")
    if latches:
        lost.append(f"A species that only activates itself will read as a free input: {listed(latches)}.")
    return WrittenFunctions(names, texts, lost)


def _plain_names(ids: tuple[str, ...], keywords: set[str]) -> dict[str, str]:
    """For each ID, one of letters, digits and underscores that is not a reserved word."""
    taken, names = set(ids), {}
    for id_ in ids:
        name = re.sub(r"\W", "_", id_, flags=re.ASCII)
        if not name or name[0].isdigit() or _RESERVED.fullmatch(name) or name.lower() in keywords:
            name = f"_{name}"
        while name != id_ and name in taken:
            name += "_"
        taken.add(name)
        names[id_] = name
    return names
