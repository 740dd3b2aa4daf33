"""Inputs that change with time. A solver stops at each breakpoint, so no short pulse is missed."""

from __future__ import annotations

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from netuq.errors import InputError
from netuq.model import maths
from netuq.model.doses import Dose, as_number, is_dose, parse_constant, parse_doses, split_outside_brackets
from netuq.model.maths.breakpoints import landmarks, split_switches

_TEXT = re.compile(r"\s*(pulse|steps|interpolated|formula)\s*\((.*)\)\s*", re.IGNORECASE | re.DOTALL)


class Signal(ABC):
    """A value as a function of time. `str(signal)` is text that `parse_signal` reads back.

    Between two breakpoints it equals `form`, a continuous formula of time and of `c0`, `c1`, ..., whose
    values on that piece `coefficients` gives. An engine compiles the form once.
    """

    @property
    def parameters(self) -> tuple[str, ...]:
        """The names that stand in place of numbers. Without their values, the signal has none."""
        return ()

    def given(self, values: Mapping[str, maths.Formula]) -> Signal:
        """The signal with numbers, or other names, in place of some of its parameters."""
        return self

    @property
    def form(self) -> maths.Formula:
        """The signal between breakpoints."""
        return "c0"

    @property
    @abstractmethod
    def constant_from(self) -> float:
        """The time from which the signal stays as it is. Infinite if that is not known."""

    @property
    def is_endless(self) -> bool:
        """Whether it may never stop changing, so that there is no steady state to wait for."""
        return math.isinf(self.constant_from)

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
            raise InputError(
                f"The signal '{self.text}' uses '{others[0]}', but a Formula may use only the time, t. "
                "Give a signal that has parameters as text."
            )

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


@dataclass(frozen=True)
class Parameterised(Signal):
    """A signal of some `kind`, such as `pulse`, whose `arguments` hold parameters.

    Those of `steps` and `interpolated` are times and values in turn. A `formula` has one.
    """

    kind: str
    arguments: tuple[maths.Formula, ...]

    def __str__(self) -> str:
        texts = list(map(maths.to_infix, self.arguments))
        if self.kind in ("steps", "interpolated"):
            texts = [f"{time}: {value}" for time, value in zip(texts[::2], texts[1::2], strict=True)]
        return f"{self.kind}({', '.join(texts)})"

    @property
    def parameters(self) -> tuple[str, ...]:
        return _names(self.arguments)

    def given(self, values: Mapping[str, maths.Formula]) -> Signal:
        return _signal(self.kind, [as_number(maths.substitute(each, values)) for each in self.arguments])

    @property
    def levels(self) -> tuple[maths.Formula, ...]:
        """The arguments that are values of the signal, and not times."""
        return {"pulse": self.arguments[2:], "formula": self.arguments}.get(self.kind, self.arguments[1::2])

    @property
    def formula(self) -> maths.Formula:
        """The signal as one formula of the time and its parameters."""
        apply, time = maths.apply, maths.TIME
        if self.kind == "formula":
            return self.arguments[0]
        if self.kind == "pulse":
            start, stop, level = (*self.arguments, 1.0)[:3]
            before_stop = [] if stop == math.inf else [apply("<", time, stop)]
            return apply("piecewise", level, apply("and", apply(">=", time, start), *before_stop), 0.0)
        times, values = self.arguments[::2], self.arguments[1::2]
        cases = [0.0 if self.kind == "steps" else values[0], apply("<", time, times[0])]
        for (start, value), (stop, following) in pairwise(zip(times, values, strict=True)):
            share = apply("/", apply("-", time, start), apply("-", stop, start))
            line = apply("+", value, apply("*", apply("-", following, value), share))
            cases += [value if self.kind == "steps" else line, apply("<", time, stop)]
        return apply("piecewise", *cases, values[-1])

    @property
    def constant_from(self) -> float:
        return math.inf

    @property
    def is_endless(self) -> bool:
        return self.kind == "formula" and maths.TIME in maths.parts(self.formula)

    def coefficients(self, times: NDArray[np.float64]) -> NDArray[np.float64]:
        raise _without_values(self)

    def breakpoints(self, until: float) -> tuple[float, ...]:
        raise _without_values(self)


@dataclass(frozen=True)
class Dosing(Signal):
    """Boluses and infusions, which add to a species. As a function of time, it is the total given so far."""

    # A condition holds the doses of `Gut` under the name `dose(Gut)`, beside any value for `Gut` itself.
    KIND: ClassVar[str] = "dose"

    doses: tuple[Dose, ...]

    def __str__(self) -> str:
        return " + ".join(map(str, self.doses))

    @property
    def parameters(self) -> tuple[str, ...]:
        return _names(value for dose in self.doses for value in dose)

    def given(self, values: Mapping[str, maths.Formula]) -> Signal:
        return Dosing(tuple(dose.mapped(lambda x: maths.substitute(x, values)) for dose in self.doses))

    @property
    def constant_from(self) -> float:
        return math.inf if self.is_endless else max(self.breakpoints(math.inf), default=0.0)

    @property
    def is_endless(self) -> bool:
        return any(dose.count == math.inf for dose in self.doses)

    def coefficients(self, times: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.array([sum(dose.total(times) for dose in self._of_numbers)])

    def breakpoints(self, until: float) -> tuple[float, ...]:
        edges = [np.add.outer(dose.starts(until), [0.0, dose.over]).ravel() for dose in self._of_numbers]
        return _within(np.unique(np.concatenate(edges)).tolist(), until)

    @property
    def _of_numbers(self) -> tuple[Dose, ...]:
        if self.parameters:
            raise _without_values(self)
        return self.doses


def _names(formulas: Iterable[maths.Formula]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for formula in formulas for name in maths.symbols(formula)))


def _without_values(signal: Signal) -> InputError:
    name = signal.parameters[0]
    return InputError(f"{signal} uses '{name}', which has no value. Give it one, as in {name}=1.")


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
    return is_dose(text) or _TEXT.fullmatch(text) is not None


def parse_signal(text: str) -> Signal:
    """Read `pulse(1, 2, 0.5)`, `steps(1: 1, 2: 0)`, `interpolated(0: 0, 2: 1)`, doses or a formula of `t`.

    Any number in it may be a parameter, or a formula of parameters.
    """
    if is_dose(text):
        return Dosing(parse_doses(text))
    match = _TEXT.fullmatch(text)
    if match is None or match[1].lower() == "formula":
        inside = match[2] if match else text
        formula = maths.substitute(maths.parse_formula(inside), {"t": maths.TIME})
        return Parameterised("formula", (formula,)) if maths.symbols(formula) else Formula(inside)
    kind, arguments = match[1].lower(), split_outside_brackets(match[2], ",")
    if kind == "pulse":
        if len(arguments) not in (2, 3):
            raise InputError(
                f"Cannot read '{text.strip()}'. Write pulse(START, STOP) or pulse(START, STOP, LEVEL)."
            )
        arguments[2:] = [re.sub(r"^\s*level\s*=", "", level) for level in arguments[2:]]
    else:
        pairs = [argument.split(":") for argument in arguments]
        if any(len(pair) != 2 for pair in pairs):
            raise InputError(
                f"Cannot read '{text.strip()[:200]}'. Write {kind}(TIME: VALUE, TIME: VALUE, ...)."
            )
        arguments = [part for pair in pairs for part in pair]
    try:
        values = list(map(parse_constant, arguments))
    except InputError as error:
        raise InputError(f"The times and levels of a signal must be numbers or parameters. {error}") from None
    return _signal(kind, values)


def _signal(kind: str, arguments: Sequence[maths.Formula]) -> Signal:
    if _names(arguments):
        return Parameterised(kind, tuple(arguments))
    if kind == "formula":
        return Formula(maths.to_infix(arguments[0]))
    numbers = [value for value in arguments if isinstance(value, float)]
    if kind == "pulse":
        return Pulse(*numbers)
    return (Steps if kind == "steps" else Interpolated)(numbers[::2], numbers[1::2])


def _numbers(values: Iterable[float | str]) -> tuple[float, ...]:
    try:
        return tuple(map(float, values))
    except (TypeError, ValueError) as error:
        raise InputError(f"The times and levels of a signal must be numbers: {error}.") from None


def _within(times: Iterable[float], until: float) -> tuple[float, ...]:
    return tuple(time for time in times if 0 < time <= until and math.isfinite(time))


def _text(number: float) -> str:
    return repr(number).removesuffix(".0")
