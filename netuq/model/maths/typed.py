"""Formulas for notations in which a truth is not a number, as in PEtab and in older SBML."""

from functools import reduce

from netuq.model.maths import COMPARISONS, Apply, Formula, apply, fold

_CONNECTIVES = ("and", "or", "not")


def strictly_typed(formula: Formula, *, extremes: bool) -> Formula:
    """The same number, with no truth used as a number or the reverse.

    `min` and `max` get two arguments each, or become `piecewise` unless the notation has these `extremes`.
    """

    def extreme(operator: str, a: Formula, b: Formula) -> Formula:
        if extremes:
            return apply(operator, a, b)
        return apply("piecewise", a, apply("<" if operator == "min" else ">", a, b), b)

    def node(operator: str, *arguments: Formula) -> Formula:
        if operator in _CONNECTIVES:
            truths = tuple(map(_truth, arguments))
            return truths[0] if operator != "not" and len(truths) == 1 else Apply(operator, truths)
        if operator == "piecewise":
            cases = (_truth(part) if at % 2 else _number(part) for at, part in enumerate(arguments))
            return Apply(operator, tuple(cases))
        numbers = tuple(map(_number, arguments))
        if operator in ("min", "max"):
            return reduce(lambda a, b: extreme(operator, a, b), numbers)
        return Apply(operator, numbers)

    return _number(fold(formula, lambda leaf: leaf, node))


def _is_truth(formula: Formula) -> bool:
    return isinstance(formula, Apply) and formula.operator in COMPARISONS + _CONNECTIVES


def _truth(formula: Formula) -> Formula:
    return formula if _is_truth(formula) else apply("!=", formula, 0.0)


def _number(formula: Formula) -> Formula:
    return apply("piecewise", 1.0, formula, 0.0) if _is_truth(formula) else formula
