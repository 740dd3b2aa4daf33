"""How long a step may be, if no smooth pulse of any shape is to hide inside it.

Sums and products of gentle curves are gentle. So a formula can have a narrow feature only where one of its
other operations has: where a divisor dips, an exponent peaks or a knee is passed. Each such operation has a
*pace*, which shows that from afar, since it is on a logarithmic scale. If every pace is nearly straight over
a step, then so is the logarithm of every term, and a solver's own control of the error sees all there is.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from netuq.model.maths.text import parse_formula
from netuq.model.maths.tree import Apply, Formula, apply, parts, substitute

# From three equally spaced values of a pace comes a second difference, which may be this large. The logarithm
# of a line that passes 0 anywhere among five points has one of at least 0.39.
MOST_BEND = 0.3
# A pace is cut off at this size, so that an overflow is level.
HIGHEST = 700.0
# Where a pace of the time asks for steps below this share of it, rounding the time blurs a state by its rate
# times that rounding. A run is refused if that is more than the second share of the state's largest size.
NARROW, MOST_BLUR = 1e-9, 1e-6
TOO_NARROW = "a smooth pulse is so short, for the time at which it comes, that rounding hides its shape"
# From this exponent on, a power is steep.
STEEP = 8.0

_RATIO = parse_formula("ln(abs(u) + 1e-305)")
# A sum is not followed into its own rounding, where a quotient such as x / (1 - exp(-x)) is 0 / 0.
_RATIO_OF_SUM = parse_formula("ln(abs(u) + 1e-9 * abs(first) + 1e-305)")
_KNEE = parse_formula("ln(1 + u * u)")
# The exponent itself counts for as long as its exponential is a float.
_GROWTH = apply("+", _KNEE, parse_formula("u / (1 + abs(u) / 500)"))
_EDGE = substitute(_RATIO, {"u": parse_formula("1 - u * u")})
_SCALES = {
    **dict.fromkeys(("/", "^", "sqrt", "ln", "log10"), _RATIO),
    **dict.fromkeys(("tanh", "arctan", "arcsinh"), _KNEE),
    **dict.fromkeys(("exp", "sinh", "cosh"), _GROWTH),
    **dict.fromkeys(("arcsin", "arccos", "arccosh", "arctanh"), _EDGE),
}
WAVES = ("sin", "cos", "tan")
EXPONENTIALS = tuple(operator for operator, scale in _SCALES.items() if scale is not _RATIO)
# No product of steep powers of anything less is both narrow and a float.
_LEAST_BASE = 1e-6


class Pace(NamedTuple):
    """A formula that must be nearly straight over a step, or nearly level if it is the phase of a wave."""

    formula: Formula
    is_phase: bool = False


def pace_of(operator: str, *arguments: Formula) -> Pace | None:
    """The pace of an operation, if it needs one. That of a power follows its base, as a divisor."""
    if operator in WAVES:
        return Pace(arguments[0], is_phase=True)
    last = arguments[-1] if arguments else None
    is_product = operator == "^" and isinstance(last, float) and last >= 0 and last.is_integer()
    if operator not in _SCALES or is_product:
        return None
    scale, argument = _SCALES[operator], arguments[operator == "/"]
    if scale is _RATIO and isinstance(argument, Apply) and argument.operator in ("+", "-"):
        return Pace(substitute(_RATIO_OF_SUM, {"u": argument, "first": argument.arguments[0]}))
    return Pace(substitute(scale, {"u": argument}))


def has_pace(formula: Formula) -> bool:
    """Whether any operation in a formula has one."""
    return any(isinstance(part, Apply) and pace_of(part.operator, *part.arguments) for part in parts(formula))


def pace_of_steep_power(base: Formula, exponent: Formula, base_moves: bool = True) -> Pace:
    """The second pace of a power that is steep, or whose exponent moves: that of an exponential."""
    size = apply("+", apply("abs", base), _LEAST_BASE if base_moves else 0.0)
    return Pace(substitute(_GROWTH, {"u": apply("*", exponent, apply("ln", size))}))


def finest_step(time: Any, stop: Any) -> Any:
    """The step in which a pace that bends without limit, as at a pole, is passed. Time 0 gives no scale."""
    return 1e-13 * (time + 1e-6 * stop)


def _bends(is_phase: bool) -> tuple[Formula, ...]:
    """How many times too much a pace bends in each part of a step, from its values `p0` to `p4` there."""
    points = [apply("min", apply("max", f"p{at}", -HIGHEST), HIGHEST) for at in range(5)]
    if is_phase:
        return (parse_formula(f"((p4 - p0) / {4 * MOST_BEND})^2"), *_bends(False))
    seconds = [
        apply("-", apply("+", a, c), apply("+", b, b))
        for a, b, c in zip(points, points[1:], points[2:], strict=False)
    ]
    return tuple(apply("*", 1 / MOST_BEND, apply("abs", second)) for second in seconds)


# By `is_phase`. Each grows as the square of the step. One that is NaN does not count.
STRAINS = {is_phase: _bends(is_phase) for is_phase in (False, True)}
