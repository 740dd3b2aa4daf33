"""A kinetic model as a graph: where it starts, how it changes, and what can be read from it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from netuq.engines.job import UnsupportedError
from netuq.engines.kinetic.graph import FLAT, Graph, Level, Node, ancestry, gradients
from netuq.errors import InputError, listed
from netuq.model.equations import Equations, in_order
from netuq.model.maths import COMPARISONS, Formula, apply, fold

# A solver leaves a value that decays to 0 this far below it, where a fractional power is undefined.
_OVERSHOOT = 1e-9
_BENDING = ("abs", "min", "max")
_MONOTONE = ("+", "-", "neg", "exp", "piecewise")


class Dynamics(NamedTuple):
    """Each state's rate of change inside a step, and the times that no step may cross.

    Between those, the model `has_clock` if it reads the time, and `may_peak` if that could make a pulse.
    """

    rates: list[Node]
    breakpoints: list[Node]
    has_clock: bool
    may_peak: bool


def lower(graph: Graph, formula: Formula, named: Mapping[str, Node], time: Node | None = None) -> Node:
    """The node of a formula whose symbols are these nodes."""

    def leaf(value: float | str) -> Node:
        if isinstance(value, str) and value not in named:
            raise UnsupportedError(f"The compiled engine finds no value for {value}.")
        return named[value] if isinstance(value, str) else graph.node(value)

    def node(operator: str, *arguments: Node) -> Node | None:
        if operator in ("^", "sqrt") and arguments[0].level == Level.STAGE:
            base, *exponent = arguments
            if not (exponent and exponent[0].number.is_integer()):
                arguments = (((base < 0.0) & (base > -_OVERSHOOT)).choose(0.0, base), *exponent)
        return graph(operator, *arguments) if arguments else time

    result: Node = fold(formula, leaf, node)
    return result


class System:
    """The equations, with a leaf for everything that a run may set. NaN in such a leaf means "not set".

    `given` replaces a symbol's value at time 0, and `held` its value at all times. `carried` is each state's
    value at the end of an earlier run. `signals` has a leaf that switches each form of signal on, and then
    one for each of its coefficients. Outside the solver a signal's value comes as `held`.
    """

    def __init__(
        self,
        graph: Graph,
        equations: Equations,
        given: Iterable[str],
        held: Iterable[str],
        signals: Mapping[tuple[str, Formula], int],
    ) -> None:
        if equations.events:
            raise UnsupportedError("The compiled engine does not handle events.")
        if equations.unsupported:
            raise UnsupportedError(f"The compiled engine does not handle {listed(equations.unsupported)}.")
        self.equations, self.graph = equations, graph
        leaf = self.graph.leaf
        self.given = {symbol: leaf(Level.RUN) for symbol in given}
        self.held = {symbol: leaf(Level.RUN) for symbol in held}
        self.signals = {key: [leaf(Level.STEP) for _ in range(1 + count)] for key, count in signals.items()}
        self.time, self.middle = leaf(Level.STAGE), leaf(Level.STEP)
        # A signal brings its own stops, so its time is kept apart until those of the model are found.
        self._signal_time = leaf(Level.STAGE)

        rules = dict(equations.assignment_rules + equations.rate_rules)
        free = [pool for pool in equations.species if pool.id not in rules]
        # A concentration in a compartment that changes its size is integrated as an amount.
        self._sizes = {p.id: p.compartment for p in free if not p.is_amount and p.compartment in rules}
        changes = equations.amount_rates()
        self._changes: dict[str, Formula] = dict(equations.rate_rules)
        for pool in free:
            if pool.id in changes or any(pool.id in group for group in (self._sizes, self.given, self.held)):
                per_size = not (pool.is_amount or pool.id in self._sizes)
                change = changes.get(pool.id, 0.0)
                self._changes[pool.id] = apply("/", change, pool.compartment) if per_size else change
        self.states = {symbol: leaf(Level.STAGE) for symbol in self._changes}
        self.carried = {symbol: leaf(Level.RUN) for symbol in self._changes}

        declared = equations.values + equations.initial_assignments
        self._at_start = self._in_turn(dict(declared) | self._definitions(), {}, self.graph.node(0.0))
        self.readings, self.dynamics = self._values({}), self._dynamics()

    def start(self) -> tuple[list[Node], list[Node]]:
        """Each state at time 0, and the same if nothing were carried."""
        own = {symbol: self._at_start.get(symbol, self.graph.node(math.nan)) for symbol in self.states}
        chosen = {symbol: self.carried[symbol].otherwise(value) for symbol, value in own.items()}

        def as_states(values: dict[str, Node]) -> list[Node]:
            known = self._at_start | values
            return [x * known[self._sizes[s]] if s in self._sizes else x for s, x in values.items()]

        return as_states(chosen), as_states(own)

    def _dynamics(self) -> Dynamics:
        graph, rates = self.graph, []
        values = self._values(self.signals)
        for symbol, change in self._changes.items():
            rate = lower(graph, change, values, self.time)
            if symbol in self.held:
                rate = graph("==", self.held[symbol], self.held[symbol]).choose(0.0, rate)
            rates.append(rate)
        return self._with_breakpoints(rates)

    def _definitions(self) -> dict[str, Formula]:
        laws = {reaction.id: reaction.rate for reaction in self.equations.reactions}
        return laws | dict(self.equations.assignment_rules)

    def _values(self, signals: Mapping[tuple[str, Formula], Sequence[Node]]) -> dict[str, Node]:
        """Every symbol at some time after the start."""
        known = self._at_start | {f"[{symbol}]": leaf for symbol, leaf in self.states.items()}
        formulas = self._definitions()
        for symbol in self.states:
            state = f"[{symbol}]"
            formulas[symbol] = apply("/", state, self._sizes[symbol]) if symbol in self._sizes else state
        for symbol in self.held.keys() - formulas.keys():
            known[f"[{symbol}]"], formulas[symbol] = known[symbol], f"[{symbol}]"
        return self._in_turn(formulas, known, self.time, signals)

    def _in_turn(
        self,
        formulas: dict[str, Formula],
        known: Mapping[str, Node],
        time: Node,
        signals: Mapping[tuple[str, Formula], Sequence[Node]] | None = None,
    ) -> dict[str, Node]:
        try:
            ordered = in_order(formulas)
        except InputError as error:
            raise UnsupportedError(str(error)) from None
        values = dict(known)
        for symbol, formula in ordered.items():
            value = lower(self.graph, formula, values, time)
            if time is not self.time and symbol in self.given:
                value = self.given[symbol].otherwise(value)
            if symbol in self.held:
                value = self.held[symbol].otherwise(value)
                for (driven, form), (switch, *leaves) in (signals or {}).items():
                    if driven == symbol:
                        named = {f"c{at}": leaf for at, leaf in enumerate(leaves)}
                        value = switch.choose(lower(self.graph, form, named, self._signal_time), value)
            values[symbol] = value
        return values

    def _with_breakpoints(self, rates: list[Node]) -> Dynamics:
        """Read each comparison of the time in the middle of the step, and find the time at which it flips.

        A jump or bend that depends on the state is left to the control of the error.
        """
        of_states, of_clock = set(self.states.values()), {self.time}
        redone = {self._signal_time: self.time}
        breakpoints: dict[Node, None] = {}
        may_peak = False
        for node in ancestry(rates, lambda node: node.level < Level.STAGE):
            if node.level < Level.STAGE or not node.arguments:
                continue
            operator, arguments = node.operator, [redone.get(part, part) for part in node.arguments]
            moving = [part for part in arguments if part.level == Level.STAGE]
            clocked = [part for part in node.arguments if part in of_clock]
            if of_states.intersection(node.arguments):
                of_states.add(node)
            elif moving and (operator in FLAT or (clocked and operator in _BENDING)):
                breakpoints[self._flip(operator, arguments)] = None
                if operator in FLAT:
                    arguments = [_replaced(part, self.time, self.middle) for part in arguments]
            elif clocked and operator not in _MONOTONE:
                may_peak |= operator != "*" or len(moving) > 1
            redone[node] = self.graph(operator, *arguments)
            if clocked and redone[node].level == Level.STAGE:
                of_clock.add(node)
        has_clock = any(rate in of_clock for rate in rates)
        return Dynamics([redone.get(rate, rate) for rate in rates], list(breakpoints), has_clock, may_peak)

    def _flip(self, operator: str, sides: list[Node]) -> Node:
        """The time at which the sides meet, if their gap is a straight line that is known from the start."""
        gap = sides[0] if len(sides) == 1 else sides[0] - sides[1]
        slope = gradients([gap], [self.time])[0].get(0)
        at_zero = _replaced(gap, self.time, self.graph.node(0.0))
        if (
            operator not in COMPARISONS + _BENDING
            or slope is None
            or max(slope.level, at_zero.level) > Level.RUN
        ):
            raise UnsupportedError(
                f"The compiled engine cannot find the times at which '{operator}' switches."
            )
        return -at_zero / slope


def _replaced(output: Node, leaf: Node, value: Node) -> Node:
    redone = {leaf: value}
    for node in ancestry([output], lambda node: node.level < leaf.level):
        if node.arguments and node.level == leaf.level:
            redone[node] = node.graph(node.operator, *(redone.get(part, part) for part in node.arguments))
    return redone.get(output, output)
