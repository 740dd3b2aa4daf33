"""Signals for many samples at once, each cut into pieces on which a polynomial stands for it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from netuq import limits
from netuq.engines.job import UnsupportedError
from netuq.engines.logic.instructions import Floats
from netuq.model import maths
from netuq.model.maths.breakpoints import landmarks, split_switches
from netuq.model.signals import Formula, Interpolated, Parameterised, Pulse, Signal, Steps

_FORMULA_DEGREE = 11
# How far a polynomial may lie from its formula, which is well below the solver's tolerance.
_FIT = 1e-9
# As a share of the run. Only at a point with an infinite slope, as in sqrt(t), is a piece ever so short.
_SHORTEST = 1e-12
_MOST_PIECES = 2 * limits.BREAKPOINTS
_VALUES_AT_ONCE = 2**20


class Waveform(ABC):
    """A signal whose parameters are among the `varied` ones.

    Arrays have a row per sample. A result that is the same for all samples may have a single row.
    """

    degree: int

    def __init__(self, signal: Signal, varied: Sequence[str]) -> None:
        self._columns = {name: varied.index(name) for name in signal.parameters}

    @abstractmethod
    def cuts(self, samples: Floats) -> Floats:
        """The times at which a new piece starts."""

    @abstractmethod
    def values(self, samples: Floats, times: Floats) -> Floats:
        """The signal at some times. At a jump it has the new value."""

    def last(self, samples: Floats) -> Floats:
        """For each sample, the value at which the signal stays, if it does."""
        return np.broadcast_to(self.values(samples, np.full((1, 1), np.finfo(float).max))[:, 0], len(samples))

    def polynomial(self, samples: Floats, start: Floats, stop: Floats) -> Floats:
        """The coefficients on a piece, lowest first, for a position in it that runs from -1 to 1."""
        return _fitted(self.values(samples, _times_in(start, stop, self.degree)))

    def _evaluate(self, formula: maths.Formula, samples: Floats, times: Floats | float = 0.0) -> Floats:
        named = {name: samples[:, column, None] for name, column in self._columns.items()}
        return np.atleast_2d(maths.evaluate(formula, named, time=times))


def waveform(signal: Signal, until: float, varied: Sequence[str]) -> Waveform:
    """A signal up to a time. Raises `UnsupportedError` for a formula that cannot be cut safely."""
    arguments: list[maths.Formula]
    if isinstance(signal, Pulse):
        kind, arguments = "pulse", [signal.start, signal.stop, signal.level]
    elif isinstance(signal, Steps | Interpolated):
        linear = isinstance(signal, Interpolated)
        return _Table(signal, varied, signal.times, signal.values, linear)
    elif isinstance(signal, Formula):
        return _Curve(signal, varied, signal.formula, until)
    else:
        assert isinstance(signal, Parameterised)
        kind, arguments = signal.kind, list(signal.arguments)
    if kind == "formula":
        return _Curve(signal, varied, arguments[0], until)
    if kind == "pulse":
        start, stop, level = (*arguments, 1.0)[:3]
        arguments = [start, level] if stop == math.inf else [start, level, stop, 0.0]
    return _Table(signal, varied, arguments[::2], arguments[1::2], kind == "interpolated")


class _Table(Waveform):
    """Steps or straight lines, which are polynomials as they stand."""

    def __init__(
        self,
        signal: Signal,
        varied: Sequence[str],
        times: Sequence[maths.Formula],
        levels: Sequence[maths.Formula],
        linear: bool,
    ) -> None:
        super().__init__(signal, varied)
        self.degree, self._times, self._levels = int(linear), times, levels
        self._fixed_times, self._fixed_levels = (
            None if any(map(maths.symbols, part)) else np.array([part], dtype=float)
            for part in (times, levels)
        )

    def cuts(self, samples: Floats) -> Floats:
        if self._fixed_times is not None:
            return self._fixed_times
        return np.hstack(np.broadcast_arrays(*(self._evaluate(time, samples) for time in self._times)))

    def values(self, samples: Floats, times: Floats) -> Floats:
        knots = self.cuts(samples)
        if len(knots) == 1:
            passed = np.searchsorted(np.maximum.accumulate(knots[0]), times, side="right")
        else:
            # A sample may put the times out of order. Then the first that lies ahead counts.
            passed = (np.maximum.accumulate(knots, axis=1)[:, None] <= times[..., None]).sum(axis=2)
        before, after = np.maximum(passed - 1, 0), np.minimum(passed, knots.shape[1] - 1)
        if not self.degree:
            return np.where(passed > 0, self._level(samples, before), 0.0)
        level = self._level(samples, before)
        early, late = (knots[np.arange(len(knots))[:, None], knot] for knot in (before, after))
        with np.errstate(all="ignore"):
            share = np.where(after > before, (times - early) / (late - early), 0.0)
        return np.asarray(level + share * (self._level(samples, after) - level))

    def _level(self, samples: Floats, knots: NDArray[np.intp]) -> Floats:
        if self._fixed_levels is not None:
            return np.asarray(self._fixed_levels[0, knots])
        levels = np.zeros((len(samples), knots.shape[1]))
        for knot in range(knots.min(), knots.max() + 1):
            levels = np.where(knots == knot, self._evaluate(self._levels[knot], samples), levels)
        return levels


class _Curve(Waveform):
    """A formula. It is cut at its jumps and peaks, and then in halves until polynomials fit."""

    def __init__(self, signal: Signal, varied: Sequence[str], formula: maths.Formula, until: float) -> None:
        super().__init__(signal, varied)
        self._formula = formula
        self.degree = _FORMULA_DEGREE if maths.TIME in maths.parts(split_switches(formula)[0]) else 0
        terms = list(dict.fromkeys(_terms_of_time(formula)))
        stops = {time for term in terms for time in landmarks(term, float(until)).stops}
        self._cuts = np.array(sorted({0.0, until, *stops} - {math.inf}))
        # Once each term is resolved, no narrow peak of their product can hide between the nodes.
        for term in terms:
            self._cuts = self._halved(term, np.zeros((1, len(varied))))
        if len(self._cuts) > _MOST_PIECES:
            raise UnsupportedError(f"The compiled engine cannot follow {signal} closely enough.")

    def cuts(self, samples: Floats) -> Floats:
        cuts = self._halved(self._formula, samples) if self._columns else self._cuts
        # An undefined cut fails the runs.
        return cuts[None] if len(cuts) <= _MOST_PIECES else np.full((1, 1), np.nan)

    def values(self, samples: Floats, times: Floats) -> Floats:
        return self._evaluate(self._formula, samples, times) + np.zeros_like(times)

    def _halved(self, formula: maths.Formula, samples: Floats) -> Floats:
        cuts, starts, stops = self._cuts, self._cuts[:-1], self._cuts[1:]
        while self.degree and len(starts) and len(cuts) <= _MOST_PIECES:
            size = max(1, _VALUES_AT_ONCE // (2 * self.degree * len(samples)))
            batches = (slice(first, first + size) for first in range(0, len(starts), size))
            misfits = [self._misfits(formula, samples, starts[some], stops[some]) for some in batches]
            poor = np.concatenate(misfits) & (stops - starts > _SHORTEST * cuts[-1])
            middles = (starts[poor] + stops[poor]) / 2
            starts, stops = np.append(starts[poor], middles), np.append(middles, stops[poor])
            cuts = np.union1d(cuts, middles)
        return cuts

    def _misfits(
        self, formula: maths.Formula, samples: Floats, starts: Floats, stops: Floats
    ) -> NDArray[np.bool_]:
        """Whether the polynomial of each piece misses the formula between its nodes, in any sample."""
        times = _times_in(starts, stops, 2 * self.degree)
        values = self._evaluate(formula, samples, times.reshape(1, -1)).reshape(-1, *times.shape)
        powers = np.vander(_nodes(2 * self.degree), self.degree + 1, increasing=True)
        with np.errstate(invalid="ignore"):
            gaps = np.abs(_fitted(values[..., ::2]) @ powers.T - values)
        return np.asarray((gaps > _FIT * np.maximum(1.0, np.abs(values))).any(axis=(0, 2)))


def _terms_of_time(formula: maths.Formula) -> Iterator[maths.Formula]:
    """The largest terms without parameters. The parameters may scale and offset them, but not move them."""
    if maths.TIME not in maths.parts(formula):
        return
    if not maths.symbols(formula):
        yield formula
        return
    assert isinstance(formula, maths.Apply)
    operator, arguments = formula.operator, formula.arguments
    scales = operator == "/" and maths.TIME not in maths.parts(arguments[1])
    divides = operator == "/" and not maths.symbols(arguments[1])
    if not (scales or divides or operator in ("+", "-", "*", "piecewise")):
        raise UnsupportedError(
            f"In the compiled engine, parameters may only scale or offset a formula of time, which those of "
            f"{maths.to_infix(formula)[:200]} do not."
        )
    for position, argument in enumerate(arguments):
        is_condition = operator == "piecewise" and position % 2
        yield from _terms_of_time(maths.apply("!=", argument, 0.0) if is_condition else argument)


@cache
def _nodes(degree: int) -> Floats:
    """Chebyshev's extreme points. They include the ends of a piece, where a narrow peak would lie."""
    return np.asarray(-np.cos(np.linspace(0, np.pi, degree + 1)))


def _times_in(start: Floats, stop: Floats, degree: int) -> Floats:
    """The nodes of each piece. The last lies just before the stop, which belongs to the next piece."""
    start, stop = start[:, None], stop[:, None]
    return np.minimum(start + (stop - start) * (_nodes(degree) + 1) / 2, np.nextafter(stop, start))


def _fitted(values: Floats) -> Floats:
    """The coefficients of the polynomial through values at the nodes. A constant stays exactly so."""
    with np.errstate(invalid="ignore"):
        coefficients = (values - values[..., :1]) @ _to_coefficients(values.shape[-1] - 1)
    coefficients[..., 0] += values[..., 0]
    return np.asarray(coefficients)


@cache
def _to_coefficients(degree: int) -> Floats:
    return np.asarray(np.linalg.inv(np.vander(_nodes(degree), increasing=True)).T)
