"""BooleanNet's text (Albert et al. 2008): initial states as `A = True`, and rules as `C* = A and not B`.

biodivine-aeon reads this too, but drops the initial states, changes IDs, and crashes on deep brackets.
"""

import operator
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from netuq.errors import InputError, Problems, located, warn
from netuq.files import read_text, write_text
from netuq.formats.boolean_text import read_functions, write_functions
from netuq.formats.losses import beyond_logic, initial_state, warn_of_random_starts
from netuq.model.logic.boolean import HillOptions, from_functions
from netuq.model.logic.expression import fold
from netuq.model.logic.network import LogicNetwork
from netuq.model.logic.parts import Species
from netuq.model.logic.rules import RuleParser
from netuq.model.logic.starts import EITHER, random_start

# A name may hold a charge, as Ca2+c does.
_NAME = re.compile(r"\w[\w./+-]*")
_RULE = re.compile(rf"(?:(\d+)\s*:\s*)?({_NAME.pattern})\s*\*\s*=(.*)")
_STATES = {"true": 1.0, "1": 1.0, "false": 0.0, "0": 0.0, "random": None}
_JOINS = {"and": all, "or": any}
_WORDS = {"&": "and", "|": "or", "!": "not ", "1": "True", "0": "False"}


def is_booleannet(text: str) -> bool:
    """Whether some line is a rule, since these files share the suffix .txt with BoolNet's."""
    return "*" in text and any(_RULE.fullmatch(line.strip()) for line in text.splitlines())


def read(path: Path, **options: Unpack[HillOptions]) -> LogicNetwork:
    """Read a Boolean network. A species with no rule is a free input, which stays at its initial state."""
    problems, ranks = Problems(), set()
    rules: dict[str, tuple[int, str]] = {}
    states: dict[str, float | None] = {}
    for number, line in enumerate(read_text(path).splitlines(), start=1):
        content = line.partition("#")[0].strip()
        with problems.at(f"{path}, line {number}"):
            if rule := _RULE.fullmatch(content):
                rank, target, function = rule.groups()
                if target in rules:
                    raise InputError(f"{target} already has a rule on line {rules[target][0]}. Keep one.")
                rules[target] = number, _checked(function)
                ranks.add(int(rank or 1))
            elif content:
                states |= _initial_states(content, states)
    ids, functions = read_functions(path, rules, problems, more=states, names=_NAME)
    if len(ranks) > 1:
        warn(
            f"{path.name} ranks its updates, which an ODE does not. To make a species slower, raise its tau."
        )
    with located(path):
        if not rules:
            raise InputError("The file has no rule, such as 'C* = A and not B'.")
        species = [Species(id_, y0=states.get(id_) or 0.0) for id_ in ids]
        network = from_functions(species, functions, name=path.stem, **options)
    inputs = set(ids) - functions.keys()
    starts = tuple(random_start([id_], EITHER, inputs) for id_, state in states.items() if state is None)
    network = replace(network, random_starts=starts)
    warn_of_random_starts(path, network)
    return network


def write(model: LogicNetwork, path: Path) -> list[str]:
    """Write each species' initial state and rule."""
    names, functions, lost = write_functions(model, "BooleanNet", keywords=["random"])
    lines = [f"{names[id_]} = {is_on}" for id_, is_on in initial_state(model).items()]
    lines.append("")
    for id_, function in functions.items():
        lines.append(f"{names[id_]}* = " + re.sub(r"[&|!]|\b[01]\b", lambda sign: _WORDS[sign[0]], function))
    write_text(path, "\n".join(lines) + "\n")
    return beyond_logic(model, "A BooleanNet file", initial_states=True) + lost


def _checked(function: str) -> str:
    if "Random" in _NAME.findall(function):
        raise InputError("A rule with Random has no meaning in an ODE. Put an input in its place.")
    if foreign := re.search(r"[^\s&|!()]", _NAME.sub("", function)):
        raise InputError(f"'{foreign[0]}' has no meaning in a rule. Use and, or, not and brackets.")
    return function


def _initial_states(line: str, earlier: dict[str, float | None]) -> dict[str, float | None]:
    """Those of a line such as `A = B = True`, or `C = not A`. None stands for Random."""
    *names, state = (part.strip() for part in line.split("="))
    if names and state.startswith("(") and "," in state:
        raise InputError("netuq does not read the triplets of piecewise linear models. Write True or False.")
    certain = {name: level for name, level in earlier.items() if level is not None}
    if names and all(map(_NAME.fullmatch, names)):
        if state.lower() in _STATES:
            return dict.fromkeys(names, _STATES[state.lower()])
        with suppress(InputError):
            logic = RuleParser(certain).expression(_checked(state))
            level = fold(logic, certain.__getitem__, operator.not_, lambda kind, terms: _JOINS[kind](terms))
            return dict.fromkeys(names, float(level))
    raise InputError(f"'{line[:60]}' is neither a rule, as 'C* = A or B', nor a state, as 'A = True'.")
