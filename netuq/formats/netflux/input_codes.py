"""The input codes of Netflux validation sheets, such as `w(r1) = .5; ymax(p38) = 0;`.

They are MATLAB text. Assignments of numbers are parsed, and nothing is ever evaluated.
"""

import math
import re

from netuq.errors import InputError, unknown
from netuq.model.conditions import Condition
from netuq.model.parameters import LOGIC_RANGES, Kind, kind_of

CONTROLS = ("first", "untouched")

# A tau from here up is how Netflux's users hold a species at its initial level.
_FROZEN_TAU = 1e5
_KINDS = {kind.lower(): kind for kind in LOGIC_RANGES if kind != Kind.SWITCH} | {"yinit": Kind.Y0}
_STATEMENT = re.compile(r"(\w+)\s*\(([^()=]*)\)\s*=(.*)")
_DECIMAL = r"(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?"
_POWER = re.compile(rf"([+-]?)({_DECIMAL})(?:\s*\^\s*(?:([+-]?{_DECIMAL})|\(\s*([+-]?{_DECIMAL})\s*\)))?")


def parse_code(code: str) -> Condition:
    """The assignments of a code, in order. `y0(X)=1; tau(X)=10^9` becomes `clamp(X)=1`."""
    statements = re.split(r"[;\r\n]|,(?!\d)", re.sub(r"%[^\r\n]*", "", code))
    values = dict(_assignment(statement.strip()) for statement in statements if statement.strip())
    held = {owner for (kind, owner), value in values.items() if kind == Kind.TAU and value >= _FROZEN_TAU}
    clamped = {owner for owner in held if (Kind.Y0, owner) in values}
    return Condition(
        tuple(
            (Kind.CLAMP.of(owner) if kind == Kind.Y0 and owner in clamped else f"{kind}({owner})", value)
            for (kind, owner), value in values.items()
            if not (kind == Kind.TAU and owner in clamped)
        )
    )


def control_of(treatment: Condition, convention: str | None) -> Condition | None:
    """The control that a code implies, or None where that takes a convention and none is given."""
    statements = treatment.assignments
    weights = [statement for statement in statements if kind_of(statement[0]) == Kind.W]
    if len(statements) < 2 or not weights:
        return Condition()
    if weights == [statements[0]]:
        return Condition(statements[:1])
    if convention == "first":
        return Condition((weights[0] if len(weights) > 1 else statements[0],))
    return Condition() if convention == "untouched" else None


def _assignment(statement: str) -> tuple[tuple[str, str], float]:
    match = _STATEMENT.fullmatch(statement)
    if match is None or not match[2].strip():
        raise InputError(f"'{statement[:80]}' is not an assignment such as w(r1) = 0.5 or ymax(Akt) = 0.")
    if match[1].lower() not in _KINDS:
        raise unknown("kind of parameter", match[1], _KINDS.values())
    kind, owner, value = _KINDS[match[1].lower()], match[2].strip(), _number(match[3].strip())
    LOGIC_RANGES[kind].require(f"{kind}({owner})", value)
    return (kind, owner), value


def _number(text: str) -> float:
    """A product or quotient of numbers and their powers, as in `5*10^-3`."""
    value = 1.0
    pieces = ["*", *re.split(r"([*/])", text)]
    try:
        for operator, piece in zip(pieces[::2], pieces[1::2], strict=True):
            power = _POWER.fullmatch(piece.strip())
            if power is None:
                raise ValueError
            factor = math.pow(float(power[2]), float(power[3] or power[4] or 1)) * (
                -1 if power[1] == "-" else 1
            )
            value = value * factor if operator == "*" else value / factor
    except (ValueError, ArithmeticError):
        raise InputError(
            f"'{text[:80]}' is not a number such as .5, 1e3 or 10^9. Put ';' between statements."
        ) from None
    return value
