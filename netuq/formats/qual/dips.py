"""Keeps the drive steady while a regulator goes from one level to the next, and the function stays as it is.

Files state multi-valued logic case by case. As an ODE, `A = 1 or A = 2` would dip to 0.75 halfway.
"""

import math
from collections import Counter
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np

from netuq.formats.qual.levels import Levels
from netuq.model.logic.expression import (
    TRUE,
    Connective,
    Expression,
    combined,
    fold,
    negated,
    operands,
    simplified,
)
from netuq.model.logic.implicants import axes, prime_implicants

_MOST_CASES = 2**16
_OFF, _HALFWAY, _ON = np.int8(0), np.int8(1), np.int8(2)


def without_dips(functions: dict[str, Expression], levels: Levels) -> dict[str, Expression]:
    """The functions of one species' levels, rewritten if one dips. A Boolean model stays as written."""
    if levels.are_boolean:
        return functions
    read = {token for function in functions.values() for token in function if isinstance(token, str)}
    groups = [levels.ids(name) for name in sorted(set(map(levels.owner, read)))]
    groups = [[id_ for id_ in ids if id_ in read] for ids in groups]
    if math.prod(len(ids) + 1 for ids in groups) > _MOST_CASES:
        return functions
    if not any(_dips(function, groups) for function in functions.values()):
        return functions
    flat = nested({id_: _shortened(function, groups) for id_, function in functions.items()})
    return {
        id_: simplified(_factored([frozenset(operands(term, "and")) for term in _terms(function)]))
        for id_, function in flat.items()
    }


def nested(functions: dict[str, Expression]) -> dict[str, Expression]:
    """Each level's function with the terms of the next that it lacks, or that could stay on without it."""
    for above, below in pairwise(reversed(list(functions))):
        own = [set(operands(term, "and")) for term in _terms(functions[below])]
        lacking = [
            term
            for term in _terms(functions[above])
            if not any(map(set(operands(term, "and")).issuperset, own))
        ]
        functions[below] = combined("or", [*_terms(functions[below]), *lacking])
    return functions


def _terms(function: Expression) -> list[Expression]:
    return list(dict.fromkeys(operands(simplified(function), "or")))


def _dips(function: Expression, groups: list[list[str]]) -> bool:
    """Whether it is undecided halfway between two neighbouring cases in which it has one value."""
    for axis in range(len(groups)):
        table = np.moveaxis(_table(function, groups, halved=axis), axis, 0)
        if ((table[:-1:2] == table[2::2]) & (table[1::2] == _HALFWAY)).any():
            return True
    return False


def _table(function: Expression, groups: list[list[str]], halved: int | None = None) -> Any:
    """Its value in each case, with an axis per regulator. The `halved` one has the states between too."""
    strides = [1 if axis == halved else 2 for axis in range(len(groups))]
    sizes = [2 * len(ids) // stride + 1 for ids, stride in zip(groups, strides, strict=True)]
    values = {
        id_: np.clip(stride * positions - 2 * at, _OFF, _ON).astype(np.int8)
        for ids, stride, positions in zip(groups, strides, axes(sizes), strict=True)
        for at, id_ in enumerate(ids)
    }

    def combine(kind: Connective, parts: list[Any]) -> Any:
        return reduce(np.minimum, parts, _ON) if kind == "and" else reduce(np.maximum, parts, _OFF)

    return np.broadcast_to(fold(function, values.__getitem__, lambda value: _ON - value, combine), sizes)


def _shortened(function: Expression, groups: list[list[str]]) -> Expression:
    def within(ids: list[str], states: slice) -> Expression:
        reaches = (ids[states.start - 1],) if states.start else TRUE
        stays_below = negated((ids[states.stop - 1],)) if states.stop <= len(ids) else TRUE
        return combined("and", [reaches, stays_below])

    boxes = prime_implicants(_table(function, groups) == _ON)
    return simplified(combined("or", (combined("and", map(within, groups, box)) for box in boxes)))


def _factored(terms: list[frozenset[Expression]]) -> Expression:
    """The OR of these ANDs, with shared factors taken out. Each repeat of one would raise the drive."""
    parts = []
    while len(terms) > 1:
        uses = Counter(factor for term in terms for factor in sorted(term, key=str))
        shared, count = uses.most_common(1)[0]
        if count == 1:
            break
        common = frozenset.intersection(*(term for term in terms if shared in term))
        inner = [term - common for term in terms if shared in term]
        known = set(terms)
        candidates = (term - inner[0] for term in terms if term >= inner[0])
        outer = [
            each for each in candidates if all(each | other in known and not each & other for other in inner)
        ]
        parts.append(combined("and", [_factored(outer), _factored(inner)]))
        used = {each | other for each in outer for other in inner}
        terms = [term for term in terms if term not in used]
    return combined("or", [*parts, *(combined("and", sorted(term, key=str)) for term in terms)])
