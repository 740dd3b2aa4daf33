"""BoolNet's `.bnet` text: a line `target, function` for each species."""

import re
from pathlib import Path
from typing import Unpack

from netuq.errors import InputError, Problems, listed, located
from netuq.files import read_text, write_text
from netuq.formats.losses import beyond_logic
from netuq.model.logic.boolean import HillOptions, boolean_function, from_functions
from netuq.model.logic.expression import Expression, to_text
from netuq.model.logic.network import LogicNetwork
from netuq.model.logic.rules import RuleParser

_NAME = re.compile(r"\w[\w./-]*")
_FOREIGN = re.compile(r"[^\w./\s&|!()-]")
_HEADER = re.compile(r"targets?[\s,]+(factors?|functions?)\s*(,\s*probabilit\w+)?", re.IGNORECASE)
_RESERVED = re.compile(r"[\d.]+|(?i:true|false)|AND|OR|NOT|and|or|not")
_CALL_OR_COMMA = re.compile(r"(?<![\w./-])(?:(?!(?:AND|OR|NOT|and|or|not)\b)(\w+)\s*\()|[(),]")
_CONNECTIVES = {"all": "&", "any": "|"}


def read(path: Path, **options: Unpack[HillOptions]) -> LogicNetwork:
    """Read a Boolean network. A species with no line, or with the line `x, x`, is a free input."""
    problems = Problems()
    lines: dict[str, tuple[int, str]] = {}
    for number, line in enumerate(read_text(path).splitlines(), start=1):
        content = line.partition("#")[0].replace('"', "").strip().rstrip(", \t")
        if content and (lines or not _HEADER.fullmatch(content)):
            with problems.at(f"{path}, line {number}"):
                target, function = _split(content)
                if target in lines:
                    raise InputError(
                        f"{target} already has a function on line {lines[target][0]}. Join the two with '|'."
                    )
                lines[target] = number, function
    mentioned = (name for _, function in lines.values() for name in _NAME.findall(function))
    regulators = (name for name in dict.fromkeys(mentioned) if not _RESERVED.fullmatch(name))
    species = list(dict.fromkeys((*lines, *regulators)))
    parser = RuleParser(species)
    functions: dict[str, Expression] = {}
    for target, (number, text) in lines.items():
        with problems.at(f"{path}, line {number}"):
            if (expression := parser.expression(text)) != (target,):
                functions[target] = expression
    problems.raise_if_any(most=20)
    with located(path):
        if not lines:
            raise InputError("The file has no line of the form 'target, function', such as 'C, A & !B'.")
        return from_functions(species, functions, name=path.stem, **options)


def write(model: LogicNetwork, path: Path) -> list[str]:
    """Write each species' Boolean function, and a free input as `x, x`."""
    names = _plain_names(model.species_ids)
    lines, latches = ["targets, factors"], []
    for species, name in names.items():
        function = boolean_function(model, species)
        lines.append(f"{name}, {to_text(function or (species,), names.__getitem__)}")
        if function == (species,):
            latches.append(species)
    write_text(path, "\n".join(lines) + "\n")
    lost = beyond_logic(model, "A .bnet file")
    if renamed := [f"{old} as {new}" for old, new in names.items() if old != new]:
        lost.append(f"BoolNet does not allow some IDs, which were written anew: {listed(renamed)}.")
    if latches:
        lost.append(f"A species that only activates itself will read as a free input: {listed(latches)}.")
    return lost


def _split(line: str) -> tuple[str, str]:
    """A line's target, and its function in plain `&`, `|` and `!`."""
    target, comma, function = (part.strip() for part in line.partition(","))
    if not comma or not _NAME.fullmatch(target) or target in ("0", "1"):
        raise InputError(f"'{line[:60]}' is not of the form 'target, function', such as 'C, A & !B'.")
    if "[" in function:
        raise InputError("A time delay, such as 'A[-2]', has no meaning in an ODE. Remove it, and set tau.")
    rest, comma, last = function.rpartition(",")
    if comma and re.fullmatch(r"\s*[\d.][\d.eE-]*", last):
        if not re.fullmatch(r"\s*1(\.0*)?", last):
            raise InputError(
                f"The probability {last.strip()[:20]} has no meaning in an ODE. Give {target} one function."
            )
        function = rest
    function = _without_calls(function)
    if foreign := _FOREIGN.search(function):
        raise InputError(f"'{foreign[0]}' has no meaning in a function. Use '&', '|', '!' and brackets.")
    return target, function


def _without_calls(function: str) -> str:
    """BoolNet's `all(a, b)` and `any(a, b)` as brackets. Its other operators are refused."""
    if "," not in function and not re.search(r"\w\s*\(", function):
        return function
    open_calls: list[str | None] = []

    def rewritten(match: re.Match[str]) -> str:
        call = (match[1] or "").lower()
        if call in ("timeis", "timelt", "timegt"):
            raise InputError(f"The time predicate {call}() has no meaning in an ODE. Use a signal.")
        if call in ("maj", "sumis", "sumlt", "sumgt"):
            raise InputError(f"The counting operator {call}() is not supported. Write it with '&' and '|'.")
        if call and call not in _CONNECTIVES:
            raise InputError(f"'&' or '|' should stand between '{match[1][:40]}' and '('.")
        if match[0].endswith("("):
            open_calls.append(_CONNECTIVES.get(call))
            return "((" if call else "("
        connective = open_calls[-1] if open_calls else None
        if match[0] == ")":
            del open_calls[-1:]
            return "))" if connective else ")"
        return f") {connective} (" if connective else ","

    return _CALL_OR_COMMA.sub(rewritten, function)


def _plain_names(ids: tuple[str, ...]) -> dict[str, str]:
    """For each ID, one of letters, digits and underscores that is not a reserved word."""
    taken, names = set(ids), {}
    for id_ in ids:
        name = re.sub(r"\W", "_", id_, flags=re.ASCII)
        if not name or name[0].isdigit() or _RESERVED.fullmatch(name):
            name = f"_{name}"
        while name != id_ and name in taken:
            name += "_"
        taken.add(name)
        names[id_] = name
    return names
