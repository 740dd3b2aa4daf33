"""PEtab's formulas and IDs, which both versions share. The petab library parses them."""

from __future__ import annotations

from collections.abc import Container
from typing import Any

import sympy
from petab.v1.math import sympify_petab

from netuq.errors import InputError
from netuq.model.maths import TIME, Apply, Formula, apply, fold, substitute, to_infix
from netuq.model.maths.typed import strictly_typed

# In lower case, what PEtab's formulas or tables take for something else, such as an empty cell.
_RESERVED = ("time", "inf", "infinity", "nan", "true", "false", "na", "none", "null")
_SYMPY = {"Add": "+", "Mul": "*", "Pow": "^"}


def read_formula(text: str, ids: Container[str] = ()) -> Formula:
    """A formula in PEtab's notation. `time` is the clock, unless it is among the `ids`."""
    try:
        # Files from before PEtab had a grammar write powers as Python does.
        formula = _from_sympy(sympify_petab(text.replace("**", "^"), evaluate=False))
    except (ValueError, TypeError, AssertionError, RecursionError) as error:
        raise InputError(f"Cannot read the PEtab formula {text[:200]!r}: {str(error)[-200:]}") from None
    return formula if "time" in ids else substitute(formula, {"time": TIME})


def is_reserved(sid: str) -> bool:
    """Whether an ID would be misread in a formula, in a cell or as a header."""
    return sid.lower() in _RESERVED or sid.lower().replace("_", "") in ("conditionid", "conditionname")


def formula_text(formula: Formula) -> str:
    """A formula in PEtab's notation."""

    def node(operator: str, *arguments: Formula) -> Formula:
        if operator in ("floor", "ceil", "factorial"):
            raise InputError(f"PEtab's formulas have no {operator}. Compute it by a rule in the model.")
        # Written as a call, this gives PEtab's negation.
        return Apply("!" if operator == "not" else operator, arguments)

    return to_infix(fold(strictly_typed(formula, extremes=True), lambda leaf: leaf, node))


def _from_sympy(node: Any) -> Formula:
    if isinstance(node, sympy.Symbol):
        return str(node.name)
    if isinstance(node, sympy.Piecewise):
        return apply("piecewise", *(_from_sympy(part) for case in node.args for part in case.args))
    if isinstance(node, sympy.ITE):
        condition, then, otherwise = map(_from_sympy, node.args)
        return apply("piecewise", then, condition, otherwise)
    if not node.args:
        return float(node) if node.is_number else float(bool(node))
    name = getattr(node, "rel_op", type(node).__name__)
    # PEtab puts a logarithm's base last.
    arguments = node.args[::-1] if name == "log" else node.args
    return apply(_SYMPY.get(name, name.lower()), *map(_from_sympy, arguments))
