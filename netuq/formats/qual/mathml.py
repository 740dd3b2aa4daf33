"""The MathML of SBML-qual's function terms, to and from postfix logic. Nothing here recurses."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

import libsbml

from netuq import limits
from netuq.errors import InputError
from netuq.formats.qual.levels import RELATIONS, Comparison, Condition
from netuq.model.logic.expression import NOT, Expression, Operator, fold

_CONNECTIVES = {
    getattr(libsbml, f"AST_LOGICAL_{name.upper()}"): name for name in ("and", "or", "not", "xor", "implies")
}
_RELATIONS = {getattr(libsbml, f"AST_RELATIONAL_{name.upper()}"): name for name in RELATIONS}
_NUMBERS = (libsbml.AST_INTEGER, libsbml.AST_REAL, libsbml.AST_REAL_E, libsbml.AST_RATIONAL)
_TRUTHS = {libsbml.AST_CONSTANT_TRUE: 1.0, libsbml.AST_CONSTANT_FALSE: 0.0}
# Once libSED-ML is imported, nodes arrive as its class, whose own getType gives other values.
_type_of = libsbml.ASTNode.getType
_AND, _OR = Operator("and", 2), Operator("or", 2)


def read_condition(root: Any, meaning: Callable[[str], str | float]) -> Condition:
    """A libSBML tree as a condition. `meaning` gives the species or the number that a name stands for."""
    output: Condition = []
    starts: list[int] = []
    # A node to read, or a connective whose operands have been read.
    pending: list[Any] = [root]
    while pending:
        node = pending.pop()
        if isinstance(node, tuple):
            _close(node[0], node[1], output, starts)
            continue
        kind = _type_of(node)
        if kind in _CONNECTIVES:
            children = _children(node)
            pending += [(_CONNECTIVES[kind], len(children)), *reversed(children)]
            continue
        starts.append(len(output))
        if kind not in _RELATIONS:
            output.append(Comparison("gt", _side(node, meaning), 0))
            continue
        sides = [_side(child, meaning) for child in _children(node)]
        if len(sides) < 2:
            raise InputError(f"<{_RELATIONS[kind]}/> needs two things to compare.")
        output += [Comparison(_RELATIONS[kind], *pair) for pair in pairwise(sides)]
        if len(sides) > 2:
            output.append(Operator("and", len(sides) - 1))
    return output


def to_mathml(expression: Expression, is_active: Callable[[str], str]) -> str:
    """Logic as the content of a `<math>` element. `is_active` gives the MathML that tests a species."""
    return "".join(reversed(list(_backwards(expression, is_active))))


def depth_of(expression: Expression) -> int:
    """How deep the operators of some logic nest."""
    return fold(
        expression, lambda _: 0, lambda depth: depth + 1, lambda _, depths: max(depths, default=0) + 1
    )


def _backwards(expression: Expression, is_active: Callable[[str], str]) -> Iterator[str]:
    """The pieces of the MathML from last to first, which is the order in which postfix reveals them."""
    # For each open operator, its tag and how many operands it still lacks.
    waiting: list[tuple[str, int]] = []
    for token in reversed(expression):
        if isinstance(token, Operator) and token.arity:
            waiting.append((token.kind, token.arity))
            yield "</apply>"
            continue
        if isinstance(token, str):
            yield is_active(token)
        else:
            yield "<true/>" if token.kind == "and" else "<false/>"
        while waiting and waiting[-1][1] == 1:
            yield f"\n<apply><{waiting.pop()[0]}/>"
        if waiting:
            waiting[-1] = (waiting[-1][0], waiting[-1][1] - 1)


def _children(node: Any) -> list[Any]:
    return [node.getChild(at) for at in range(node.getNumChildren())]


def _side(node: Any, meaning: Callable[[str], str | float]) -> str | float:
    kind = _type_of(node)
    if kind == libsbml.AST_NAME:
        return meaning(node.getName().strip())
    if kind in _NUMBERS:
        return float(node.getValue())
    if kind in _TRUTHS:
        return _TRUTHS[kind]
    feature = "time" if kind == libsbml.AST_NAME_TIME else node.getOperatorName() or node.getName()
    if not feature:
        raise InputError("A function term is not valid MathML.")
    raise InputError(
        f"'{feature}' is not supported here. A function term may compare levels and numbers, "
        "and join the comparisons with and, or, xor, implies and not."
    )


def _close(connective: str, arity: int, output: Condition, starts: list[int]) -> None:
    """Join the last `arity` terms of the output into one."""
    if arity != {"not": 1, "implies": 2}.get(connective, arity):
        raise InputError(f"<{connective}/> has {arity} operands, which is the wrong number.")
    first = len(starts) - arity
    bounds = [*starts[first:], len(output)]
    starts[first:] = bounds[:1]
    if connective == "not":
        output.append(NOT)
    elif connective == "implies":
        output.insert(bounds[1], NOT)
        output.append(_OR)
    elif connective == "xor" and arity:
        odd = output[bounds[0] : bounds[1]]
        for term in (output[start:end] for start, end in pairwise(bounds[1:])):
            only_first, only_second = [*odd, *term, NOT, _AND], [*odd, NOT, *term, _AND]
            odd = [*only_first, *only_second, _OR]
            limits.require_within("The length of an XOR once it is written out", len(odd), limits.XOR_TERMS)
        output[bounds[0] :] = odd
    elif arity != 1:
        output.append(Operator("and" if connective == "and" else "or", arity))
