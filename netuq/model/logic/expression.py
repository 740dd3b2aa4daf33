"""Logic expressions in postfix form. Published ones nest 10,000 deep, so nothing here recurses."""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Literal, NamedTuple, TypeVar

from netuq import limits

Connective = Literal["and", "or"]


class Operator(NamedTuple):
    """Combines the `arity` values before it."""

    kind: Literal["and", "or", "not"]
    arity: int


# A token is an operator or a species ID.
Expression = tuple[str | Operator, ...]
Value = TypeVar("Value")
# The AND of these species, each with its sign.
_Term = dict[str, int]

NOT = Operator("not", 1)
TRUE: Expression = (Operator("and", 0),)
FALSE: Expression = (Operator("or", 0),)


def negated(expression: Expression) -> Expression:
    """NOT of an expression."""
    return (*expression, NOT)


def combined(kind: Connective, operands: Iterable[Expression]) -> Expression:
    """AND or OR of expressions."""
    parts = list(operands)
    return parts[0] if len(parts) == 1 else (*chain.from_iterable(parts), Operator(kind, len(parts)))


def is_literal(expression: Expression) -> bool:
    """Whether this is a species, or NOT a species."""
    return isinstance(expression[0], str) and expression[1:] in ((), (NOT,))


def fold(
    expression: Expression,
    species: Callable[[str], Value],
    negate: Callable[[Value], Value],
    combine: Callable[[Connective, list[Value]], Value],
) -> Value:
    """Evaluate an expression from its species up. `combine` may get no operands: a constant."""
    stack: list[Value] = []
    for token in expression:
        if isinstance(token, str):
            stack.append(species(token))
        elif token.kind == "not":
            stack.append(negate(stack.pop()))
        else:
            first = len(stack) - token.arity
            stack[first:] = [combine(token.kind, stack[first:])]
    return stack[0]


def operands(expression: Expression, kind: Connective) -> list[Expression]:
    """The top-level terms under `kind`, whatever their brackets: `(a | b) | c` gives a, b and c."""
    starts = _starts(expression)
    found, ends = [], [len(expression) - 1]
    while ends:
        end = ends.pop()
        token = expression[end]
        if isinstance(token, Operator) and token.kind == kind:
            ends.extend(_operand_ends(end, token.arity, starts))
        else:
            found.append(expression[starts[end] : end + 1])
    return found


def signed_species(expression: Expression) -> Iterator[tuple[str, int]]:
    """Each mention of a species in order, with -1 under an odd number of NOTs and else 1."""
    return ((token, sign) for token, sign in _signed(expression) if isinstance(token, str))


def flat_terms(expression: Expression) -> list[tuple[Expression, ...]]:
    """The same Boolean function as an OR of terms, each an AND of species and negated species."""
    stack: list[list[_Term]] = []
    for token, sign in _signed(expression):
        if isinstance(token, str):
            stack.append([{token: sign}])
        elif token.kind != "not":
            first = len(stack) - token.arity
            # De Morgan: under a NOT, AND and OR trade places.
            multiplies = (token.kind == "and") == (sign > 0)
            parts = stack[first:]
            size = math.prod(map(len, parts)) if multiplies else sum(map(len, parts))
            remedy = "Save the model as SBML, SBML-qual or .bnet, which hold nested logic."
            limits.require_within(
                "The number of flat rules", min(size, 10**18), limits.EXPANDED_RULES, remedy
            )
            stack[first:] = [_multiplied(parts) if multiplies else list(chain.from_iterable(parts))]
    distinct = {frozenset(term.items()): term for term in stack[0]}
    return [
        tuple((name,) if sign > 0 else (name, NOT) for name, sign in term.items())
        for term in distinct.values()
    ]


def to_text(expression: Expression, name: Callable[[str], str] = str) -> str:
    """Infix text with `&`, `|` and `!`, and `1` and `0` for the constants."""
    starts = _starts(expression)
    pieces: list[str] = []
    # Either text to emit, or the position of a term and whether it needs brackets.
    pending: list[str | tuple[int, bool]] = [(len(expression) - 1, False)]
    while pending:
        item = pending.pop()
        if isinstance(item, str):
            pieces.append(item)
            continue
        end, bracketed = item
        token = expression[end]
        if isinstance(token, str):
            pieces.append(name(token))
        elif token.kind == "not":
            pending += [(end - 1, True), "!"]
        elif token.arity == 0:
            pieces.append("1" if token.kind == "and" else "0")
        else:
            pending.append(")" if bracketed else "")
            for operand in _operand_ends(end, token.arity, starts):
                pending += [(operand, True), " & " if token.kind == "and" else " | "]
            pending[-1] = "(" if bracketed else ""
    return "".join(pieces)


def simplified(expression: Expression) -> Expression:
    """The same logic, and the same ODE, without inner constants, double NOTs or needless brackets."""
    # One pass in place: building each term from its operands would copy a deep one at every level.
    output: list[str | Operator | None] = []
    # For each pending term, where it starts and ends in the output, and its value if it is a constant.
    stack: list[tuple[int, int, bool | None]] = []
    for token in expression:
        start, constant = len(output), None
        if isinstance(token, str):
            output.append(token)
        elif token.kind == "not":
            start, end, constant = stack.pop()
            if constant is not None:
                constant = not constant
            elif output[end] == NOT:
                output.pop()
            else:
                output.append(NOT)
        else:
            first = len(stack) - token.arity
            terms, stack[first:] = stack[first:], []
            start, decisive = terms[0][0] if terms else start, token.kind == "or"
            ends = [end for _, end, value in terms if value is None]
            if any(value is decisive for _, _, value in terms):
                output[start:], constant = [], decisive
            elif not ends:
                constant = not decisive
            elif len(ends) > 1:
                output.append(Operator(token.kind, sum(_absorb(output, end, token.kind) for end in ends)))
        stack.append((start, len(output) - 1, constant))
    constant = stack[0][2]
    if constant is not None:
        return TRUE if constant else FALSE
    return tuple(token for token in output if token is not None)


def _absorb(output: list[str | Operator | None], end: int, kind: str) -> int:
    """How many operands a term gives its parent. One of the parent's own kind hands over all of its own."""
    last = output[end]
    if isinstance(last, Operator) and last.kind == kind:
        output[end] = None
        return last.arity
    return 1


def _signed(expression: Expression) -> Iterator[tuple[str | Operator, int]]:
    """Each token in order, with -1 under an odd number of NOTs and else 1."""
    signs, found = [1], []
    for token in reversed(expression):
        sign = signs.pop()
        found.append((token, sign))
        if not isinstance(token, str):
            signs.extend([-sign if token.kind == "not" else sign] * token.arity)
    return reversed(found)


def _multiplied(parts: list[list[_Term]]) -> list[_Term]:
    """The AND of several ORs, without the terms that hold a species and its negation."""
    terms: list[_Term] = [{}]
    for part in sorted(parts, key=bool):
        terms = [
            term | other
            for term in terms
            for other in part
            if all(term.get(name, sign) == sign for name, sign in other.items())
        ]
    return terms


def _starts(expression: Expression) -> list[int]:
    """For each token, where the term that it ends begins."""
    starts: list[int] = []
    for position, token in enumerate(expression):
        start = position
        for _ in range(0 if isinstance(token, str) else token.arity):
            start = starts[start - 1]
        starts.append(start)
    return starts


def _operand_ends(end: int, arity: int, starts: list[int]) -> Iterator[int]:
    """Where an operator's operands end, the last one first."""
    for _ in range(arity):
        yield end - 1
        end = starts[end - 1]
