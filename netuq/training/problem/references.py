"""What a condition means when it gives one parameter the name of another, as in `k = k_mutant`."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from typing import Any

from netuq.errors import InputError, listed
from netuq.model.base import Model
from netuq.model.conditions import Condition
from netuq.model.kinetic.model import KineticModel
from netuq.model.maths import evaluate, symbols
from netuq.model.signals import Signal
from netuq.training.problem.names import Vocabulary


class References:
    """Follows the names among one condition's values.

    An estimated parameter stands for its estimate. Any other stands for the value that it has at the start of
    this same condition. That is a number, unless the model computes it from estimates: then it stays a name.
    """

    def __init__(
        self,
        model: Model,
        vocabulary: Vocabulary,
        estimated: Collection[str],
        own: Mapping[str, float],
        assignments: Iterable[tuple[str, Any]],
    ) -> None:
        self._parameter, self._estimated, self._own = vocabulary.parameter, estimated, own
        self._formulas: Mapping[str, Any] = model.initial_formulas if isinstance(model, KineticModel) else {}
        self._assignments = list(assignments)
        self._found: dict[str, Any] = {}

    def value(self, target: str, given: Any) -> Any:
        """A number, or the name of an estimated or a computed parameter. Anything else passes through."""
        if not self.is_name(given):
            return given
        found = self._follow(given, ())
        if isinstance(found, Signal):
            raise InputError(f"{given} follows a signal, so it has no one value. Give {target} the signal.")
        return found

    @cached_property
    def _stated(self) -> dict[str, Any]:
        stated = {self._key(name): value for name, value in self._assignments}
        # `k = k` leaves the parameter as it is.
        return {key: to for key, to in stated.items() if not (self.is_name(to) and self._key(to) == key)}

    def is_name(self, value: Any) -> bool:
        """Whether a value names a parameter, of the model or of the problem."""
        if not isinstance(value, str):
            return False
        known = (self._estimated, self._own, self._formulas)
        return any(value in names for names in known) or self._parameter(value) is not None

    def _key(self, name: str) -> str:
        """One spelling for all the names of a quantity: `A`, `y0(A)` and `clamp(A)` in a kinetic model."""
        parameter = self._parameter(name)
        if parameter is None:
            return name
        return KineticModel.target(parameter.name).symbol if self._formulas else parameter.name

    def _follow(self, name: str, path: tuple[str, ...]) -> Any:
        key = self._key(name)
        if key in path:
            raise InputError(f"These are defined in a circle: {listed(path[path.index(key) :])}.")
        if key not in self._found:
            self._found[key] = self._work_out(name, key, (*path, key))
        return self._found[key]

    def _work_out(self, name: str, key: str, path: tuple[str, ...]) -> Any:
        parameter = self._parameter(name)
        spelled = parameter.name if parameter else name
        if spelled in self._estimated:
            return spelled
        if key in self._stated:
            stated = self._stated[key]
            if self.is_name(stated):
                return self._follow(stated, path)
            return Condition.of({name: stated}).assignments[0][1]
        if key not in self._formulas:
            return parameter.value if parameter else self._own[name]
        inputs = {symbol: self._follow(symbol, path) for symbol in symbols(self._formulas[key])}
        if any(isinstance(value, str) for value in inputs.values()):
            return key
        numbers = {s: value(0.0) if isinstance(value, Signal) else value for s, value in inputs.items()}
        return float(evaluate(self._formulas[key], numbers))
