"""The statements of MaBoSS's two files: the nodes of a .bnd file, and the values of a .cfg file."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from netuq.errors import InputError, Problems, located, unknown
from netuq.files import read_text
from netuq.formats.maboss.formulas import KEYWORDS, evaluate, tokens_of
from netuq.model.logic.starts import EITHER, Weights

_IGNORED = re.compile(r'"(?:[^"\\]|\\.)*"|(?://|#)[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)
_NODE = re.compile(r"\s*node\s+(\w+)\s*\{([^{}]*)\}", re.IGNORECASE)
# The short forms `C: A & B` and `C, A & B`, which end at a ';' or where the next node starts.
_SHORT_NODE = re.compile(r"\s*(\w+)\s*[:,]((?:(?!\n\s*(?:\w+\s*[:,]|(?i:node)\s))[^;{}])+);?")
_SETTING = re.compile(r"\w+|(?:\w+|\[[\w\s,]+\])\s*\.\s*\w+")
_START = re.compile(r"\[?([\w\s,]+)\]?\s*\.\s*istate", re.IGNORECASE)


class Node(NamedTuple):
    """The line on which a node starts, and the tokens of each attribute, such as `rate_up`."""

    line: int
    attributes: dict[str, list[str]]


class Configuration(NamedTuple):
    """The value of each `$parameter`, and how each node, or group of nodes, starts."""

    parameters: dict[str, float]
    starts: dict[tuple[str, ...], Weights]

    def parameter(self, name: str) -> float:
        """The value of a `$parameter`."""
        if name not in self.parameters:
            raise InputError(f"{name[:60]} has no value. Give it one in the model's .cfg file.")
        return self.parameters[name]


def read_nodes(path: Path) -> dict[str, Node]:
    """The nodes of a .bnd file."""
    text, position, line = _without_comments(path), 0, 1
    nodes: dict[str, Node] = {}
    while match := _NODE.match(text, position) or _SHORT_NODE.match(text, position):
        name, first = match[1], line + text.count("\n", position, match.start(1))
        with located(f"{path}, line {first}"):
            if name.lower() in KEYWORDS:
                raise InputError(f"{name} is a reserved word of MaBoSS, and cannot name a node. Rename it.")
            if name in nodes:
                raise InputError(f"The node {name} is already defined on line {nodes[name].line}.")
            body = match[2] if match.re is _NODE else f"logic = {match[2]}"
            attributes = (_assignment(statement) for _, statement in _statements(body))
            if (name, match[2].strip()) != ("targets", "factors"):
                nodes[name] = Node(first, {key: tokens_of(value) for key, value in attributes})
        position, line = match.end(), line + match[0].count("\n")
    rest = text[position:]
    if rest.strip() or not nodes:
        line += rest[: len(rest) - len(rest.lstrip())].count("\n")
        raise InputError(
            f"{path}, line {line}: a node should stand here, as in 'node C {{ logic = A & B; }}'."
        )
    return nodes


def read_configuration(path: Path, nodes: dict[str, Node]) -> Configuration:
    """The parameters and initial states of a .cfg file. Its other settings steer MaBoSS's own simulation."""
    configuration, problems = Configuration({}, {}), Problems()
    for line, statement in _statements(_without_comments(path)):
        with problems.at(f"{path}, line {line}"):
            key, value = _assignment(statement)
            if re.fullmatch(r"\$\w+", key):
                configuration.parameters[key] = _number(value, configuration)
            elif match := _START.fullmatch(key):
                names = tuple(match[1].replace(",", " ").split())
                _check_started(names, nodes, configuration)
                configuration.starts[names] = _weights(value, len(names), configuration)
            elif not _SETTING.fullmatch(key):
                raise InputError(
                    f"'{' '.join(key.split())[:60]}' is no parameter, node attribute or setting."
                )
    problems.raise_if_any(most=20)
    return configuration


def _check_started(names: tuple[str, ...], nodes: dict[str, Node], configuration: Configuration) -> None:
    for name in names:
        if name not in nodes:
            raise unknown("node", name, nodes)
        if names.count(name) > 1 or any(name in other and other != names for other in configuration.starts):
            raise InputError(f"{name} already has an initial state. Keep one.")


def _weights(value: str, count: int, configuration: Configuration) -> Weights:
    """From `1`, from `-1` for a random state, or from weighted states such as `0.3 [0, 1], 0.7 [1, 1]`."""
    *cases, rest = value.split("]")
    weights: Weights = {}
    for weight, _, state in (case.strip(", \t\n").partition("[") for case in cases):
        levels = tuple(_number(level, configuration) != 0 for level in state.split(","))
        weights[levels] = weights.get(levels, 0) + _number(weight, configuration)
    if not cases:
        level = _number(rest, configuration)
        weights = EITHER if level < 0 else {(level != 0,): 1}
    possible = {state: weight for state, weight in sorted(weights.items()) if 0 < weight < math.inf}
    if not possible or any(len(state) != count for state in weights):
        raise InputError("Give each state a weight and a level for every node, as in '0.3 [0], 0.7 [1]'.")
    return possible


def _number(text: str, configuration: Configuration) -> float:
    return float(evaluate(tokens_of(text), configuration.parameter))


def _without_comments(path: Path) -> str:
    """Quoted descriptions go too. Every line keeps its number."""
    return _IGNORED.sub(lambda match: " " + "\n" * match[0].count("\n"), read_text(path))


def _statements(text: str) -> Iterator[tuple[int, str]]:
    line = 1
    for statement in text.split(";"):
        content = statement.lstrip()
        if content:
            yield line + statement[: -len(content)].count("\n"), content.rstrip()
        line += statement.count("\n")


def _assignment(statement: str) -> tuple[str, str]:
    key, equals, value = statement.partition("=")
    if not equals or re.search(r"(?<![<>=!])=(?!=)", value):
        raise InputError(f"'{' '.join(statement.split())[:60]}' is not one assignment. End each with ';'.")
    return key.strip(), value
