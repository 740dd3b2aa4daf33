"""Conditions: assignments to a model's parameters, such as `ymax(Akt)=0; w(Stretch)=0.7`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TypeVar

from netuq.errors import InputError
from netuq.model.maths import Formula
from netuq.model.parameters import Kind, kind_of, owner_of
from netuq.model.signals import Dosing, Signal, is_signal, parse_signal

# A semicolon, or a new line or a comma that starts another assignment. Inside brackets, it starts an option.
_BETWEEN = re.compile(r";|(?:\n|,(?! *\d))(?=[ \t]*[\w.]+(?: ?\([^()\n]*\))? *=(?!=))")
_NAMED_VALUE = re.compile(r"\s*([^=]*[^=\s])\s*=\s*(?!(?i:inf|infinity|nan)\s*$)([A-Za-z_]\w*)\s*")
_Value = TypeVar("_Value")


@dataclass(frozen=True)
class Condition:
    """Names with their values or signals, applied in order. The empty condition is the untouched model."""

    assignments: tuple[tuple[str, float | Signal], ...] = ()

    @classmethod
    def of(cls, source: ConditionLike) -> Condition:
        """A condition from text, a mapping or None. One that is already made passes through."""
        if isinstance(source, Condition):
            return source
        if isinstance(source, str):
            return cls(_with_doses_joined(_assignment(text) for text in _split(source) if text.strip()))
        if source is None:
            return cls()
        if not hasattr(source, "items"):
            raise InputError(f"Give values as 'a=1; b=2' or as {{'a': 1, 'b': 2}}, not as {source!r:.80}.")
        return cls(_with_doses_joined((str(name), _value(name, value)) for name, value in source.items()))

    def __iter__(self) -> Iterator[tuple[str, float | Signal]]:
        return iter(self.assignments)

    def __len__(self) -> int:
        return len(self.assignments)

    def __add__(self, later: Condition) -> Condition:
        return Condition(self.assignments + later.assignments)

    def __str__(self) -> str:
        return "; ".join(
            f"{name}={value if isinstance(value, Signal) else repr(value).removesuffix('.0')}"
            for name, value in self
        )

    @property
    def constants(self) -> dict[str, float]:
        """The assignments of numbers."""
        return {
            name: value for name, value in dict(self.assignments).items() if not isinstance(value, Signal)
        }

    @property
    def signals(self) -> dict[str, Signal]:
        """The assignments that change with time."""
        return {name: value for name, value in dict(self.assignments).items() if isinstance(value, Signal)}

    @property
    def signal_parameters(self) -> tuple[str, ...]:
        """The names that its signals and doses use in place of numbers."""
        signals = (value for _, value in self.assignments if isinstance(value, Signal))
        return tuple(dict.fromkeys(name for signal in signals for name in signal.parameters))

    def given(self, values: Mapping[str, Formula]) -> Condition:
        """The condition with numbers, or other names, in place of some parameters of its signals."""
        return Condition(tuple((n, v.given(values) if isinstance(v, Signal) else v) for n, v in self))


ConditionLike = Condition | str | Mapping[str, float | str | Signal] | None
Signals = Mapping[str, Signal | str | float] | None


def with_signals(condition: ConditionLike, signals: Signals) -> Condition:
    """The condition, and then the signals."""
    if not signals:
        return Condition.of(condition)
    if not isinstance(signals, Mapping):
        raise InputError(f"signals maps names to signals, as in {{'S': 'pulse(1, 2)'}}, not {signals!r:.80}.")
    each = (
        (name, given if isinstance(given, Signal) else parse_signal(str(given)))
        for name, given in signals.items()
    )
    return Condition.of(condition) + Condition(_with_doses_joined(each))


def stated_assignments(text: str) -> list[tuple[str, float | Signal | str]]:
    """Those of a condition's text. A value that is a word stays one, since in a problem it may be a name."""
    pairs: list[tuple[str, float | Signal | str]] = []
    for part in filter(str.strip, _split(text)):
        named = _NAMED_VALUE.fullmatch(part)
        pairs.append((named[1], named[2]) if named else _assignment(part))
    return list(_with_doses_joined(pairs))


def signals_in(text: str) -> Condition:
    """The signals and doses that some text assigns, without the rest of it."""
    parts = (part for part in _split(text) if is_signal(part.partition("=")[2]))
    return Condition(tuple(map(_assignment, parts)))


def _split(text: str) -> Iterator[str]:
    start = 0
    for between in _BETWEEN.finditer(text):
        part = text[start : between.start()]
        if between[0] == ";" or part.count("(") <= part.count(")"):
            yield part
            start = between.end()
    yield text[start:]


def _with_doses_joined(pairs: Iterable[tuple[str, _Value]]) -> tuple[tuple[str, _Value | Dosing], ...]:
    """Doses of one species that are stated together add up, where a second value would replace the first."""
    others, doses = [], dict[str, Dosing]()
    for name, value in pairs:
        if isinstance(value, Dosing):
            key = f"{Dosing.KIND}({owner_of(name) if kind_of(name) in (Dosing.KIND, Kind.Y0) else name})"
            doses[key] = Dosing(doses[key].doses + value.doses) if key in doses else value
        else:
            others.append((name, value))
    return (*others, *doses.items())


def _assignment(text: str) -> tuple[str, float | Signal]:
    # A signal's own text may hold '=', as in formula(t >= 1).
    sign = next(
        (at for at, character in enumerate(text) if character == "=" and is_signal(text[at + 1 :])), None
    )
    name, equals, value = text.rpartition("=") if sign is None else (text[:sign], "=", text[sign + 1 :])
    if not (equals and name.strip()):
        raise InputError(f"'{text.strip()}' is not an assignment. Write NAME=VALUE, as in ymax(Akt)=0.")
    return name.strip(), _value(name.strip(), value)


def _value(name: str, value: str | float | Signal) -> float | Signal:
    if isinstance(value, Signal):
        return value
    if isinstance(value, str) and is_signal(value):
        return parse_signal(value)
    try:
        # A comma is a decimal one, except where it could separate thousands: 1,000 is refused.
        decimal_comma = isinstance(value, str) and not re.fullmatch(r"\s*[+-]?[1-9]\d{0,2},\d{3}\s*", value)
        return float(str(value).replace(",", ".") if decimal_comma else value)
    except (TypeError, ValueError):
        raise InputError(
            f"The value of {name} must be a number or a signal such as pulse(1, 2) or bolus(10), "
            f"not {value!r}. Put ';' between assignments."
        ) from None
