"""Inputs that change with time. A solver stops at each breakpoint, so no short pulse is missed."""

from __future__ import annotations

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from netuq.errors import InputError
from netuq.model import maths
from netuq.model.maths.breakpoints import landmarks, split_switches

_TEXT = re.compile(r"\s*(pulse|steps|interpolated|formula)\s*\((.*)\)\s*", re.IGNORECASE | re.DOTALL)


class Signal(ABC):
    """A value as a function of time. `str(signal)` is text that `parse_signal` reads back.

    Between two breakpoints it equals `form`, a continuous formula of time and of `c0`, `c1`, ..., whose
    values on that piece `coefficients` gives. An engine compiles the form once.
    """

    @property
    def form(self) -> maths.Formula:
        """The signal between breakpoints."""
        return "c0"

    @property
    @abstractmethod
    def constant_from(self) -> float:
        """The time from which the signal stays as it is. Infinite if that is not known."""

    @abstractmethod
    def coefficients(self, times: NDArray[np.float64]) -> NDArray[np.float64]:
        """A row for each coefficient of `form`, with its value on the piece that holds each time."""

    @abstractmethod
    def breakpoints(self, until: float) -> tuple[float, ...]:
        """Each time after 0, up to and including `until`, at which a new piece starts."""

    def stops(self, until: float) -> tuple[float, ...]:
        """Where a solver must stop: the breakpoints, and the peaks of a smooth signal."""
        return self.breakpoints(until)

    def __call__(self, times: ArrayLike) -> NDArray[np.float64]:
        """The value at each time. At a jump it is the new one."""
        flat = np.asarray(times, dtype=float).ravel()
        named = {f"c{at}": row for at, row in enumerate(self.coefficients(flat))}
        return (maths.evaluate(self.form, named, time=flat) + np.zeros_like(flat)).reshape(np.shape(times))


@dataclass(frozen=True)
class Pulse(Signal):
    """`level` from `start` up to `stop`, and 0 at other times. `stop` may be infinite."""

    start: float
    stop: float
    level: float = 1.0

    def __post_init__(self) -> None:
        for name, value in zip(vars(self), _numbers(vars(self).values()), strict=True):
            object.__setattr__(self, name, value)
        if not (-math.inf < self.start < self.stop and math.isfinite(self.level)):
            raise InputError(f"{self} must start before it stops, and have a finite level.")

    def __str__(self) -> str:
        numbers = (self.start, self.stop) if self.level == 1 else (self.start, self.stop, self.level)
        return f"pulse({', '.join(map(_text, numbers))})"

    @property
    def constant_from(self) -> float:
        return self.stop if math.isfinite(self.stop) else self.start

    def coefficients(self, times: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.where((self.start <= times) & (times < self.stop), self.level, 0.0)[None]

    def breakpoints(self, until: float) -> tuple[float, ...]:
        return _within((self.start, self.stop), until)


@dataclass(frozen=True, init=False)
class _Table(Signal):
    times: tuple[float, ...]
    values: tuple[float, ...]

    def __init__(self, times: Iterable[float] | Mapping[float, float], values: Iterable[float] = ()) -> None:
        object.__setattr__(self, "times", _numbers(times))
        object.__setattr__(self, "values", _numbers(times.values() if isinstance(times, Mapping) else values))
        name = type(self).__name__
        if not self.times or len(self.times) != len(self.values):
            raise InputError(f"{name} needs one value for each time, as in {name}([0, 2], [1, 0.5]).")
        if not all(map(math.isfinite, self.times + self.values)):
            raise InputError(f"The times and values of {name} must be finite numbers.")
        if any(early >= late for early, late in pairwise(self.times)):
            raise InputError(f"The times of {name} must increase.")

    def __str__(self) -> str:
        pairs = (f"{_text(t)}: {_text(value)}" for t, value in zip(self.times, self.values, strict=True))
        return f"{type(self).__name__.lower()}({', '.join(pairs)})"

    @property
    def constant_from(self) -> float:
        return self.times[-1]

    def breakpoints(self, until: float) -> tuple[float, ...]:
        return _within(self.times, until)


class Steps(_Table):
    """Each value from its time on, and 0 before: `Steps([1, 2], [4, 5])` or `Steps({1: 4, 2: 5})`."""

    def coefficients(self, times: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.array([0.0, *self.values])[np.searchsorted(self.times, times, side="right")][None]


class Interpolated(_Table):
    """Straight lines between the values at some times. The first and the last value hold outside them."""

    @property
    def form(self) -> maths.Formula:
        return maths.parse_formula("c0 + c1 * (time - c2)")

    def coefficients(self, times: NDArray[np.float64]) -> NDArray[np.float64]:
        slopes = [0.0, *(np.diff(self.values) / np.diff(self.times)), 0.0]
        lines = np.array([self.values[:1] + self.values, slopes, self.times[:1] + self.times])
        return lines[:, np.searchsorted(self.times, times, side="right")]


@dataclass(frozen=True)
class Formula(Signal):
    """A formula of `t`, such as `2.7 * sin(t / 2)^4 * (t < 10)`. A comparison counts as 1 or 0."""

    text: str

    def __post_init__(self) -> None:
        object.__setattr__(self, "text", " ".join(str(self.text).split()))
        if others := maths.symbols(self.formula):
            raise InputError(f"The signal '{self.text}' uses '{others[0]}', but may use only the time, t.")

    def __str__(self) -> str:
        return f"formula({self.text})"

    @cached_property
    def formula(self) -> maths.Formula:
        """The text, read."""
        return maths.substitute(maths.parse_formula(self.text), {"t": maths.TIME})

    @property
    def form(self) -> maths.Formula:
        return split_switches(self.formula)[0]

    @property
    def constant_from(self) -> float:
        return math.inf if maths.TIME in maths.parts(self.formula) else 0.0

    def coefficients(self, times: NDArray[np.float64]) -> NDArray[np.float64]:
        rows = [maths.evaluate(switch, time=times) + 0 * times for switch in split_switches(self.formula)[1]]
        return np.array(rows).reshape(len(rows), len(times))

    def breakpoints(self, until: float) -> tuple[float, ...]:
        return landmarks(self.formula, float(until)).breakpoints

    def stops(self, until: float) -> tuple[float, ...]:
        return landmarks(self.formula, float(until)).stops


class Piece(NamedTuple):
    """A stretch of time without a breakpoint inside, and the coefficients of each signal in turn."""

    start: float
    stop: float
    coefficients: tuple[float, ...]


def pieces(signals: Sequence[Signal], until: float) -> list[Piece]:
    """The time from 0 to `until`, cut wherever a solver must stop. A jump at `until` adds an empty piece."""
    starts = np.array(sorted({0.0}.union(*(signal.stops(until) for signal in signals))))
    stops = np.append(starts[1:], until)
    middles = (starts + stops) / 2
    inside = np.where(middles < stops, middles, starts)
    table = np.vstack([starts, stops, *(signal.coefficients(inside) for signal in signals)])
    return [Piece(start, stop, tuple(rest)) for start, stop, *rest in table.T.tolist()]


def extremes(signal: Signal, until: float) -> tuple[float, float]:
    """The lowest and the highest value up to a time, or NaN if the signal is undefined somewhere."""
    stops = np.array([0.0, *signal.stops(until)])
    end = until if math.isfinite(until) else stops[-1]
    values = signal(np.concatenate([stops, np.nextafter(stops, 0), np.linspace(0, end, 257)]))
    return float(values.min()), float(values.max())


def is_signal(text: str) -> bool:
    """Whether text has the shape of a signal."""
    return _TEXT.fullmatch(text) is not None


def parse_signal(text: str) -> Signal:
    """Read `pulse(1, 2, 0.5)`, `steps(1: 1, 2: 0)`, `interpolated(0: 0, 2: 1)` or a formula of `t`."""
    match = _TEXT.fullmatch(text)
    if match is None or match[1].lower() == "formula":
        return Formula(match[2] if match else text)
    kind, arguments = match[1].lower(), match[2].split(",")
    if kind == "pulse":
        if len(arguments) not in (2, 3):
            raise InputError(
                f"Cannot read '{text.strip()}'. Write pulse(START, STOP) or pulse(START, STOP, LEVEL)."
            )
        return Pulse(*_numbers([*arguments[:2], *(re.sub(r"^\s*level\s*=", "", a) for a in arguments[2:])]))
    pairs = [argument.split(":") for argument in arguments]
    if any(len(pair) != 2 for pair in pairs):
        raise InputError(f"Cannot read '{text.strip()[:200]}'. Write {kind}(TIME: VALUE, TIME: VALUE, ...).")
    return (Steps if kind == "steps" else Interpolated)(*map(_numbers, zip(*pairs, strict=True)))


def _numbers(values: Iterable[float | str]) -> tuple[float, ...]:
    try:
        return tuple(map(float, values))
    except (TypeError, ValueError) as error:
        raise InputError(f"The times and levels of a signal must be numbers: {error}.") from None


def _within(times: Iterable[float], until: float) -> tuple[float, ...]:
    return tuple(time for time in times if 0 < time <= until and math.isfinite(time))


def _text(number: float) -> str:
    return repr(number).removesuffix(".0")
