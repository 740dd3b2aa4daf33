"""BoolNet's `.bnet` text: a line `target, function` for each species."""

import re
from pathlib import Path
from typing import Unpack

from netuq.errors import InputError, Problems, located
from netuq.files import read_text, write_text
from netuq.formats import booleannet
from netuq.formats.boolean_text import NAME, read_functions, write_functions
from netuq.formats.losses import beyond_logic
from netuq.model.logic.boolean import HillOptions, from_functions
from netuq.model.logic.network import LogicNetwork

_FOREIGN = re.compile(r"[^\w./\s&|!()-]")
_HEADER = re.compile(r"targets?[\s,]+(factors?|functions?)\s*(,\s*probabilit\w+)?", re.IGNORECASE)
_CALL_OR_COMMA = re.compile(r"(?<![\w./-])(?:(?!(?:AND|OR|NOT|and|or|not)\b)(\w+)\s*\()|[(),]")
_CONNECTIVES = {"all": "&", "any": "|"}


def read(path: Path, **options: Unpack[HillOptions]) -> LogicNetwork:
    """Read a Boolean network. A species with no line, or with the line `x, x`, is a free input."""
    text = read_text(path)
    if booleannet.is_booleannet(text):
        return booleannet.read(path, **options)
    problems = Problems()
    lines: dict[str, tuple[int, str]] = {}
    for number, line in enumerate(text.splitlines(), start=1):
        content = line.partition("#")[0].replace('"', "").strip().rstrip(", \t")
        if content and (lines or not _HEADER.fullmatch(content)):
            with problems.at(f"{path}, line {number}"):
                target, function = _split(content)
                if target in lines:
                    raise InputError(
                        f"{target} already has a function on line {lines[target][0]}. Join the two with '|'."
                    )
                lines[target] = number, function
    species, functions = read_functions(path, lines, problems)
    with located(path):
        if not lines:
            raise InputError("The file has no line of the form 'target, function', such as 'C, A & !B'.")
        return from_functions(species, functions, name=path.stem, **options)


def write(model: LogicNetwork, path: Path) -> list[str]:
    """Write each species' Boolean function, and a free input as `x, x`."""
    names, functions, lost = write_functions(model, "BoolNet")
    lines = ["targets, factors", *(f"{names[id_]}, {function}" for id_, function in functions.items())]
    write_text(path, "\n".join(lines) + "\n")
    return beyond_logic(model, "A .bnet file") + lost


def _split(line: str) -> tuple[str, str]:
    """A line's target, and its function in plain `&`, `|` and `!`."""
    target, comma, function = (part.strip() for part in line.partition(","))
    if not comma or not NAME.fullmatch(target) or target in ("0", "1"):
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
