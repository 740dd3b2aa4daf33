"""Mathematics for the rest of netuq: formulas as data, as text and as values."""

from netuq.model.maths.text import parse_formula, to_infix
from netuq.model.maths.tree import (
    COMPARISONS,
    FUNCTIONS,
    TIME,
    Apply,
    Formula,
    apply,
    at_time,
    fold,
    parts,
    substitute,
    symbols,
)
from netuq.model.maths.values import evaluate

__all__ = [
    "COMPARISONS",
    "FUNCTIONS",
    "TIME",
    "Apply",
    "Formula",
    "apply",
    "at_time",
    "evaluate",
    "fold",
    "parse_formula",
    "parts",
    "substitute",
    "symbols",
    "to_infix",
]
