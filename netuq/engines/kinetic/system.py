"""A kinetic model as a graph: where it starts, how it changes, and what can be read from it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from netuq.engines.job import UnsupportedError
from netuq.engines.kinetic.graph import Graph, Level, Node, ancestry, gradients, replaced
from netuq.errors import InputError, listed
from netuq.model.kinetic.equations import Equations, Event, in_order
from netuq.model.kinetic.handover import is_remembered
from netuq.model.kinetic.switches import SAME_INSTANT, Switch, find_switches, position
from netuq.model.maths import Formula, apply, fold
from netuq.model.maths.paces import has_pace

# A solver leaves a value that decays to 0 this far below it, where a fractional power is undefined.
_OVERSHOOT = 1e-9
_PARTLY_DEFINED = ("^", "sqrt", "ln", "log10", "arcsin", "arccos", "arccosh", "arctanh")


class Gap(NamedTuple):
    """A `Switch` as nodes. Rounding its terms and its inputs moves its `value` by a share of `size`."""

    position: Node
    value: Node
    size: Node
    line: tuple[Node, Node] | None
    periodic: bool
    jumps: bool
    matters: Node
    active: Node

    def position_at(self, value: Node) -> Node:
        """The position when the gap has that value."""
        return lower(value.graph, position("gap", self.periodic), {"gap": value})


class Gauge(NamedTuple):
    """A `Limit` as nodes."""

    pace: Node
    is_phase: bool
    timed: bool
    active: Node


class Action(NamedTuple):
    """An `Event` as nodes. `assignments` has the new value of each state's symbol, by the state's leaf."""

    trigger: Node
    was_true: Node
    initially_true: bool
    persistent: bool
    values_from_trigger: bool
    priority: Node
    assignments: dict[Node, Node]


def lower(
    graph: Graph, formula: Formula, named: Mapping[str, Node], time: Node | None = None, exact: bool = True
) -> Node:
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
        return graph(operator, *arguments, exact=exact) if arguments else time

    result: Node = fold(formula, leaf, node)
    return result


class System:
    """The equations, with a leaf for everything that a run may set. NaN in such a leaf means "not set".

    `given` replaces a symbol's value at time 0, and `held` its value at all times. `carried` is each state's
    value at the end of an earlier run. `signals` has a leaf that switches each form of signal on, and then
    one for each of its coefficients. Outside the solver a signal's value comes as `held`.

    The `states` are first those that are `integrated` by their `rates`, and then whatever else events change
    or a later run takes over. The rates read each jump from the position of one of the `gaps`.
    The `gauges` limit the step. A system `has_curves` if it has any, or a signal that has paces of its own.
    """

    def __init__(
        self,
        graph: Graph,
        equations: Equations,
        given: Iterable[str],
        held: Iterable[str],
        signals: Mapping[tuple[str, Formula], int],
        continued: bool = False,
    ) -> None:
        if equations.unsupported:
            raise UnsupportedError(f"The compiled engine does not handle {listed(equations.unsupported)}.")
        if any(event.delay is not None for event in equations.events):
            raise UnsupportedError("The compiled engine does not handle events with a delay.")
        self.equations, self.graph = equations, graph
        leaf = self.graph.leaf
        self.given = {symbol: leaf(Level.RUN) for symbol in given}
        self.held = {symbol: leaf(Level.RUN) for symbol in held}
        self.signals = {key: [leaf(Level.STEP) for _ in range(1 + count)] for key, count in signals.items()}
        self.time = leaf(Level.STAGE)
        if clamped := [symbol for symbol in equations.rates_read if symbol in self.held]:
            raise UnsupportedError(f"The compiled engine does not handle rateOf({clamped[0]}) under a clamp.")

        changes, discrete = self._variables(continued)
        self.states = {symbol: leaf(Level.STAGE) for symbol in changes}
        self.integrated = list(self.states.values())
        self.states |= {symbol: leaf(Level.STEP) for symbol in discrete}
        self._symbols = list(self.states)

        declared = dict(equations.values + equations.initial_assignments)
        self._at_start = self._in_turn(declared | _definitions(equations), {}, self.graph.node(0.0))
        was_true = [leaf(Level.STEP) for _ in equations.events]
        for at, event in enumerate(equations.events):
            if continued and is_remembered(event.trigger, equations):
                self.states[f"trigger {at}"] = was_true[at]
                self._at_start[f"trigger {at}"] = graph.node(event.initially_true)
        self.carried = {symbol: leaf(Level.RUN) for symbol in self.states}
        self.readings = self._values(equations, {}, {})
        self.readings |= {symbol: self.states[symbol] for symbol in list(self.states)[len(self._symbols) :]}

        switches, frozen, self.has_clock, limits = find_switches(equations, self.held, signals, self.given)
        positions = {switch.name: leaf(Level.STEP) for switch in switches}
        is_plain = not (switches or limits or equations.events)
        self._now = {} if is_plain else self._values(frozen, positions, self.signals)
        self.gauges = [
            Gauge(self._lowered(pace.formula), pace.is_phase, timed, self._lowered(active))
            for pace, _, timed, active in limits
        ]
        self.has_curves = bool(limits) or any(has_pace(form) for _, form in signals)
        self.gaps = [self._gap(switch) for switch in switches]
        self.events = [self._action(*pair) for pair in zip(frozen.events, was_true, strict=True)]
        self._refuse_random_order()
        self.rates = self._rates(frozen, positions)

    def start(self) -> tuple[list[Node], list[Node]]:
        """Each state at time 0, and the same if nothing were carried."""
        own = {symbol: self._at_start.get(symbol, self.graph.node(math.nan)) for symbol in self.states}
        chosen = {symbol: self.carried[symbol].otherwise(value) for symbol, value in own.items()}

        def as_states(values: dict[str, Node]) -> list[Node]:
            # A size may follow from other states, and those from their own sizes.
            states, earlier = values, None
            while states != earlier:
                known = {self.states[s]: x for s, x in states.items()} | {self.time: self.graph.node(0.0)}
                sizes = replaced([self.readings[size] for size in self._sizes.values()], known)
                amounts = {s: values[s] * size for s, size in zip(self._sizes, sizes, strict=True)}
                states, earlier = values | amounts, states
            return list(states.values())

        return as_states(chosen), as_states(own)

    def units(self) -> list[Node]:
        """Each integrated state at a level of 1. That of a concentration kept as an amount is a size."""
        one = self.graph.node(1.0)
        sizes = [
            self._at_start.get(self._sizes.get(s, ""), one) for s in self._symbols[: len(self.integrated)]
        ]
        return [(size > 0.0).choose(size, one) for size in sizes]

    def after_events(
        self, turns: Sequence[Node], assignments: Sequence[Mapping[Node, Node]]
    ) -> dict[Node, Node]:
        """The states that change when the event whose turn it is makes its assignments."""
        sizes = {self.states[species]: self._now[size] for species, size in self._sizes.items()}
        values: dict[Node, Node] = {}
        for turn, assigned in zip(turns, assignments, strict=True):
            for state, value in assigned.items():
                amount = value * sizes[state] if state in sizes else value
                values[state] = turn.choose(amount, values.get(state, state))
        # A new size keeps the amount, also of a concentration that has a rate rule.
        for pool in self.equations.species:
            if pool.id in self.states and not (pool.is_amount or pool.id in self._sizes):
                state, size = self.states[pool.id], self._now[pool.compartment]
                (resized,) = replaced([size], values)
                if resized is not size:
                    values[state] = values.get(state, state) * (size / resized)
        return values

    def _variables(self, continued: bool) -> tuple[list[str], list[str]]:
        """The symbols that change all the time, and those that a run can change in other ways."""
        equations = self.equations
        rules = dict(equations.assignment_rules + equations.rate_rules)
        assigned = [s for event in equations.events for s, _ in event.assignments]
        free = [pool for pool in equations.species if pool.id not in rules]
        resized = {*rules, *assigned}
        # A concentration in a compartment that changes its size is kept as an amount.
        self._sizes = {p.id: p.compartment for p in free if not p.is_amount and p.compartment in resized}
        changes = list(self._changes(equations))
        others = [*assigned, *self._sizes]
        if continued:
            plain = equations.plain_values.keys() - self.given.keys() - self.held.keys()
            others += [pool.id for pool in free if pool.id not in plain]
        left_out = {*changes, *rules}
        return changes, [symbol for symbol in dict.fromkeys(others) if symbol not in left_out]

    def _changes(self, equations: Equations) -> dict[str, Formula]:
        changes: dict[str, Formula] = dict(equations.rate_rules)
        ruled, amount_rates = (
            dict(equations.assignment_rules + equations.rate_rules),
            equations.amount_rates(),
        )
        for pool in equations.species:
            if pool.id in amount_rates and pool.id not in ruled:
                change, as_amount = amount_rates[pool.id], pool.is_amount or pool.id in self._sizes
                changes[pool.id] = change if as_amount else apply("/", change, pool.compartment)
        return changes

    def _rates(self, frozen: Equations, positions: Mapping[str, Node]) -> list[Node]:
        graph, rates = self.graph, []
        values = self._values(frozen, positions, self.signals, exact=False)
        for symbol, change in self._changes(frozen).items():
            rate = lower(graph, change, values, self.time, exact=False)
            if symbol in self.held:
                rate = graph("==", self.held[symbol], self.held[symbol]).choose(0.0, rate)
            rates.append(rate)
        if any(node.operator == "factorial" and node.level == Level.STAGE for node in ancestry(rates)):
            raise UnsupportedError("The compiled engine does not handle the factorial of a changing value.")
        return self._defined_past_switches(rates)

    def _defined_past_switches(self, rates: list[Node]) -> list[Node]:
        """A step must pass a switch to find it. Where the old branch is undefined there, it takes the new.

        A bump such as exp(-1 / (1 - x^2)) overflows as soon as rounding takes it past its edge.
        """
        bumps = _exponentials_of_poles(rates)
        live: dict[Node, Node] = {}
        for gap in self.gaps:
            if gap.jumps and (gap.line is None or bumps):
                live[gap.position] = gap.position_at(replaced([gap.value], live)[0])
        if not live:
            return rates
        redone: dict[Node, Node] = {}
        fragile = set(bumps)
        for node in ancestry(rates):
            if node.operator in _PARTLY_DEFINED or fragile.intersection(node.arguments):
                fragile.update([node] if node.level == Level.STAGE else [])
            if node.arguments and any(argument in live for argument in node.arguments):
                live[node] = self.graph(node.operator, *(live.get(a, a) for a in node.arguments))
                redone[node] = self.graph(node.operator, *(redone.get(a, a) for a in node.arguments))
                if node in fragile and node.operator in ("piecewise", *_PARTLY_DEFINED):
                    redone[node] = (abs(redone[node]) < math.inf).choose(redone[node], live[node])
        return [redone.get(rate, rate) for rate in rates]

    def _lowered(self, formula: Formula) -> Node:
        return lower(self.graph, formula, self._now, self.time)

    def _gap(self, switch: Switch) -> Gap:
        value = self._lowered(switch.left) - self._lowered(switch.right)
        sums = ("+", "-", "neg")
        terms = [n for n in ancestry([value], lambda n: n.operator not in sums) if n.operator not in sums]
        line = switch.line and (self._lowered(switch.line.intercept), self._lowered(switch.line.slope))
        inputs = [*self.integrated, self.time]
        terms += [slope * inputs[at] for at, slope in gradients([value], inputs)[0].items()]
        size, jumps = self.graph.total(map(abs, dict.fromkeys(terms))), switch.kind == "jump"
        gates = self._lowered(switch.matters), self._lowered(switch.active)
        return Gap(self._now[switch.name], value, size, line, switch.periodic, jumps, *gates)

    def _action(self, event: Event, was_true: Node) -> Action:
        assignments = {self.states[s]: self._lowered(x) for s, x in event.assignments if s in self.states}
        priority = self._lowered(-math.inf if event.priority is None else event.priority)
        flags = event.initially_true, event.persistent, event.values_from_trigger
        return Action(self._lowered(event.trigger), was_true, *flags, priority, assignments)

    def _refuse_random_order(self) -> None:
        """SBML orders events of equal priority at random. That matters if one changes what another uses."""
        ranked = [event for event in self.events if event.priority.number != -math.inf]
        for event in ranked:
            rivals = [other for other in ranked if other is not event and other.priority is event.priority]
            uses = [node for o in rivals for node in (o.trigger, *o.assignments, *o.assignments.values())]
            inputs = set(ancestry(uses))
            for gap in reversed(self.gaps):
                inputs.update(ancestry([gap.value] if gap.position in inputs else []))
            if inputs.intersection(event.assignments):
                raise UnsupportedError(
                    "The compiled engine does not handle events that take place in random order."
                )

    def _values(
        self,
        equations: Equations,
        positions: Mapping[str, Node],
        signals: Mapping[tuple[str, Formula], Sequence[Node]],
        exact: bool = True,
    ) -> dict[str, Node]:
        """Every symbol at some time after the start."""
        known = {**self._at_start, **positions} | {f"[{s}]": self.states[s] for s in self._symbols}
        formulas = _definitions(equations)
        for symbol in self._symbols:
            state = f"[{symbol}]"
            formulas[symbol] = apply("/", state, self._sizes[symbol]) if symbol in self._sizes else state
        for symbol in self.held:
            if symbol not in formulas:
                known[f"[{symbol}]"], formulas[symbol] = known[symbol], f"[{symbol}]"
        return self._in_turn(formulas, known, self.time, signals, exact)

    def _in_turn(
        self,
        formulas: dict[str, Formula],
        known: Mapping[str, Node],
        time: Node,
        signals: Mapping[tuple[str, Formula], Sequence[Node]] | None = None,
        exact: bool = True,
    ) -> dict[str, Node]:
        try:
            ordered = in_order(formulas)
        except InputError as error:
            raise UnsupportedError(str(error)) from None
        values = dict(known)
        for symbol, formula in ordered.items():
            value = lower(self.graph, formula, values, time, exact)
            if time is not self.time and symbol in self.given:
                value = self.given[symbol].otherwise(value)
            if symbol in self.held:
                value = self.held[symbol].otherwise(value)
                for (driven, form), (switch, *leaves) in (signals or {}).items():
                    if driven == symbol:
                        value = switch.choose(_signal(form, leaves, time), value)
            values[symbol] = value
        return values


def _signal(form: Formula, coefficients: Sequence[Node], time: Node) -> Node:
    named = {f"c{at}": leaf for at, leaf in enumerate(coefficients)}
    value = lower(time.graph, form, named, time)
    if not _exponentials_of_poles([value]):
        return value
    # The last instant of a piece lies just past the edge of a bump.
    return (abs(value) < math.inf).choose(value, lower(time.graph, form, named, time * (1 - SAME_INSTANT)))


def _exponentials_of_poles(outputs: Sequence[Node]) -> set[Node]:
    poles: set[Node] = set()
    for node in ancestry(outputs):
        divides = node.operator == "/" and node.arguments[1].level == Level.STAGE
        if (divides and node.arguments[1].operator == "-") or poles.intersection(node.arguments):
            poles.add(node)
    return {node for node in poles if node.operator == "exp"}


def _definitions(equations: Equations) -> dict[str, Formula]:
    return {reaction.id: reaction.rate for reaction in equations.reactions} | dict(equations.assignment_rules)
