"""From the rates at which a MaBoSS node turns on and off to a Boolean function and a time constant."""

from collections.abc import Collection
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

import numpy as np

from netuq import limits
from netuq.errors import InputError, unknown
from netuq.formats.maboss.formulas import evaluate, is_name, tokens_of
from netuq.formats.maboss.statements import Configuration
from netuq.model.logic.expression import Expression, combined, negated
from netuq.model.logic.implicants import axes, prime_implicants
from netuq.model.logic.rules import RuleParser

_BY_LOGIC = {"@rate_up": tokens_of("@logic ? 1 : 0"), "@rate_down": tokens_of("@logic ? 0 : 1")}
_LOGIC_TOKENS = ("&", "|", "!", "(", ")", "0", "1")


class Transitions(NamedTuple):
    """A node is driven if it is off and can turn on, or is on and cannot turn off. `rates` are above 0.

    Where it can do both, as with a leak, only the faster counts.
    """

    function: Expression
    rates: list[float]
    leaks: bool


def transitions(
    name: str, attributes: dict[str, list[str]], nodes: Collection[str], configuration: Configuration
) -> Transitions:
    """Those of one node. An attribute that is plain logic stays as written, and counts as one regulator."""
    defined = {f"@{key}": tokens for key, tokens in attributes.items()}
    defined = (_BY_LOGIC if "logic" in attributes else {key: ["0"] for key in _BY_LOGIC}) | defined
    regulators, uses = _regulators(defined, nodes, configuration, whole_logic=True)
    read = [node for logic in regulators.values() for node in set(logic) if isinstance(node, str)]
    # Regulators that share a node are not independent, so their table would have impossible cases.
    if len(set(read)) < len(read) and 2 ** len({name, *read}) <= limits.CASES:
        regulators, uses = _regulators(defined, nodes, configuration, whole_logic=False)
    regulators = {name: (name,)} | regulators
    sizes = [2] * len(regulators)
    values: dict[str, Any] = dict(zip(regulators, axes(sizes), strict=True))
    try:
        order = [key for key in TopologicalSorter(uses).static_order() if key in uses]
    except CycleError as error:
        raise InputError(f"{error.args[1][0]} is defined in terms of itself.") from None

    def value_of(token: str) -> Any:
        return configuration.parameter(token) if token.startswith("$") else values[token]

    for key in order:
        values[key] = evaluate(defined[key], value_of)
    # The first axis is the node's own state.
    up, down = np.broadcast_to(values["@rate_up"], sizes)[0], np.broadcast_to(values["@rate_down"], sizes)[1]
    if not (np.minimum(up, down) >= 0).all():
        raise InputError("A rate is negative or undefined. Check its parameters.")
    turns_on, turns_off = (up > 0) & (up >= down), (down > 0) & (down >= up)
    function = _logic_of(np.stack([turns_on, ~turns_off]), list(regulators.values()))
    leaks = bool(((up > 0) & (down > 0)).any())
    return Transitions(function, np.union1d(up[turns_on], down[turns_off]).tolist(), leaks)


def _regulators(
    defined: dict[str, list[str]], nodes: Collection[str], configuration: Configuration, *, whole_logic: bool
) -> tuple[dict[str, Expression], dict[str, list[str]]]:
    """What the rates read, and the names that each attribute between them uses."""
    regulators: dict[str, Expression] = {}
    uses: dict[str, list[str]] = {}
    pending = list(_BY_LOGIC)
    for key in pending:
        if key not in defined and key not in nodes:
            raise unknown("attribute" if key.startswith("@") else "node", key, [*defined, *nodes])
        if key not in defined:
            regulators[key] = (key,)
        elif (
            whole_logic and key not in _BY_LOGIC and (logic := _as_logic(defined[key], nodes, configuration))
        ):
            regulators[key] = logic
        else:
            uses[key] = [token for token in dict.fromkeys(defined[key]) if is_name(token) and token[0] != "$"]
            pending += [token for token in uses[key] if token not in pending]
    return regulators, uses


def _as_logic(tokens: list[str], nodes: Collection[str], configuration: Configuration) -> Expression | None:
    """The tokens as logic over nodes, if that is all they are. A `$parameter` among them is a truth value."""
    plain = all(token in _LOGIC_TOKENS or token in nodes or token.startswith("$") for token in tokens)
    if not (plain and any(token in nodes for token in tokens)):
        return None
    texts = [str(int(configuration.parameter(token) != 0)) if token[0] == "$" else token for token in tokens]
    return RuleParser([token for token in set(tokens) if token in nodes]).expression(" ".join(texts))


def _logic_of(table: Any, regulators: list[Expression]) -> Expression:
    terms = []
    for box in prime_implicants(table):
        pairs = zip(regulators, box, strict=True)
        factors = [logic if on.start else negated(logic) for logic, on in pairs if on.stop - on.start == 1]
        terms.append(combined("and", factors))
    return combined("or", terms)
