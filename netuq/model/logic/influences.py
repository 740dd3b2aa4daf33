"""From a kinetic model to a logic network, by the sign of each influence.

A influences B where B's rate changes with A. The sign is that of the change, over seeded positive states that
span six orders of magnitude, with the model's own parameter values.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Unpack

import numpy as np
from numpy.typing import NDArray

from netuq.errors import InputError, listed
from netuq.model.logic.boolean import HillOptions, from_signed_graph
from netuq.model.logic.network import LogicNetwork
from netuq.model.logic.parts import Reaction, Species
from netuq.model.maths import TIME, Apply, Formula, apply, evaluate, fold, parts, symbols

if TYPE_CHECKING:
    from netuq.model.kinetic.model import KineticModel

Values = dict[str, NDArray[np.float64] | float]
_STATES = 512
_MOST_TERMS = 64


def to_logic(model: KineticModel, inputs: Sequence[str] = (), **options: Unpack[HillOptions]) -> LogicNetwork:
    """The network in which each species is (OR of its activators) AND NOT (each inhibitor)."""
    if unreadable := model.equations.unsupported:
        raise InputError(f"Influences cannot be derived from a model with {listed(unreadable)}.")
    nodes, rates = _nodes_and_rates(model, inputs)
    if not nodes:
        raise InputError(f"{model.name} has no species or variable from which to make a network.")
    states = _States(model, nodes, list(rates.values()))
    edges = [
        (source, node, sign) for node, rate in rates.items() for source, sign in states.influences(node, rate)
    ]
    names = dict(zip(model.species_ids, model.species_names, strict=True))
    levels = np.clip(np.nan_to_num([model.initial_values[node] for node in nodes]), 0, 1).tolist()
    species = [Species(node, names.get(node, ""), y0=y0) for node, y0 in zip(nodes, levels, strict=True)]
    # Rates are graded, so the steep default of Boolean files would not suit them.
    options.setdefault("n", Reaction.n)
    return from_signed_graph(species, edges, name=model.name, **options)


def _nodes_and_rates(model: KineticModel, inputs: Sequence[str]) -> tuple[list[str], dict[str, Formula]]:
    """Species, variables and inputs, and for each that others act on its rate, or else its rule."""
    equations = model.equations
    held = {model.target(name).symbol for name, _ in model.changes if model.target(name).holds}
    # A rule of time alone is a signal, and so an input.
    clocked = [name for name, rule in equations.assignment_rules if TIME in parts(rule)]
    changing = set(model.variables)
    signals = [
        name for name in clocked if changing.isdisjoint(symbols(dict(equations.assignment_rules)[name]))
    ]
    given = [model.readout(name) for name in inputs]
    sources = dict.fromkeys([*given, *model.inputs, *signals, *held])
    rules = {name: rule for name, rule in equations.assignment_rules if name not in sources}
    # A species that a rule computes follows the terms of that rule, as a rate follows its own.
    computed = tuple((name, name) for name in model.species_ids if name in rules)
    free = replace(
        equations, assignment_rules=tuple(rules.items()), rate_rules=equations.rate_rules + computed
    )
    rates = {name: rate for name, rate in free.right_hand_side().items() if name not in sources}
    used = {symbol for rate in rates.values() for symbol in symbols(rate)}
    others = [name for name in (*sources, *model.changed_by_events) if name in used or name in given]
    others = [name for name in others if name not in model.species_ids and name not in equations.compartments]
    return list(dict.fromkeys([*others, *model.species_ids, *rates])), rates


class _States:
    """Positive states in which every remainder, such as the inactive share `1 - K`, is positive too."""

    def __init__(self, model: KineticModel, nodes: list[str], rates: list[Formula]) -> None:
        rng, initial = np.random.default_rng(0), model.initial_values
        present = [initial[node] for node in nodes if initial[node] > 0]
        typical = float(np.median(present)) if present else 1.0
        self.nodes = dict.fromkeys(nodes)
        self.time = 10 ** rng.uniform(-2, 4, _STATES)
        self.values: Values = dict(initial)
        for node in nodes:
            self.values[node] = (initial[node] if initial[node] > 0 else typical) * 10 ** rng.uniform(
                -4, 2, _STATES
            )
        products = (
            part
            for rate in rates
            for part in parts(rate)
            if isinstance(part, Apply) and part.operator in "*/"
        )
        factors = dict.fromkeys(factor for product in products for factor in product.arguments)
        self.remainders = {factor: None for factor in factors if self._is_remainder(factor)}
        for remainder in self.remainders:
            self._shrink_into(remainder)

    def influences(self, target: str, rate: Formula) -> Iterator[tuple[str, int]]:
        """Each node that a rate depends on, with 1, -1, or 0 for both."""
        terms = [(term, symbols(term), self._value(term)) for term in self._terms(rate)]
        for source in (symbol for symbol in symbols(rate) if symbol in self.nodes):
            involved = [(term, value) for term, names, value in terms if source in names]
            if source == target:
                # Without its losses and its saturation, what remains is feedback on its own production.
                involved = [
                    (self._unsaturated(term), value) for term, value in involved if not (value < 0).any()
                ]
                involved = [(term, self._value(term)) for term, _ in involved]
            lower = self.values | {source: 0.99 * self.values[source]}
            change = sum((value - self._value(term, lower) for term, value in involved), np.zeros(_STATES))
            noise = 1e-11 * sum((np.abs(value) for _, value in involved), np.zeros(_STATES))
            if not (np.abs(change) > noise).any():
                # A threshold shows only in a change that is large enough to cross it.
                lower[source] = 1e-6 * self.values[source]
                change = sum(
                    (value - self._value(term, lower) for term, value in involved), np.zeros(_STATES)
                )
            rises, falls = bool((change > noise).any()), bool((change < -noise).any())
            if rises or falls:
                yield source, rises - falls

    def _value(self, formula: Formula, values: Values | None = None) -> NDArray[np.float64]:
        found = evaluate(formula, values or self.values, time=self.time)
        return np.where(np.isfinite(found), found, np.nan)

    def _is_remainder(self, formula: Formula) -> bool:
        """Whether this is a positive constant minus multiples of some nodes."""
        if not (isinstance(formula, Apply) and formula.operator in "+-"):
            return False
        names = {symbol: self.values[symbol] for symbol in symbols(formula)}
        none, once, twice = (
            self._value(formula, names | {s: times * names[s] for s in names if s in self.nodes})
            for times in (0, 1, 2)
        )
        return bool(
            (none > 0).all() and (once < none).all() and np.allclose(twice - once, once - none, atol=0)
        )

    def _shrink_into(self, remainder: Formula) -> None:
        nodes = [symbol for symbol in symbols(remainder) if symbol in self.nodes]
        whole, left = self._value(remainder, self.values | dict.fromkeys(nodes, 0.0)), self._value(remainder)
        share = np.linspace(0.01, 0.99, _STATES)
        with np.errstate(all="ignore"):
            factor = np.where(left > 0, 1, share * whole / (whole - left))
        self.values |= {node: factor * self.values[node] for node in nodes}

    def _unsaturated(self, term: Formula) -> Formula:
        def node(operator: str, *arguments: Formula) -> Formula:
            return 1.0 if Apply(operator, arguments) in self.remainders else Apply(operator, arguments)

        result: Formula = fold(term, lambda leaf: leaf, node)
        return result

    def _terms(self, formula: Formula) -> list[Formula]:
        """The formula multiplied out into gains and losses. A remainder stays whole."""
        if not isinstance(formula, Apply) or formula in self.remainders:
            return [formula]
        operator, arguments = formula
        if operator == "+":
            return [term for argument in arguments for term in self._terms(argument)]
        if operator in ("-", "neg"):
            gains = self._terms(arguments[0]) if operator == "-" else []
            return gains + [apply("neg", term) for term in self._terms(arguments[-1])]
        if operator == "/":
            return [apply("/", term, arguments[1]) for term in self._terms(arguments[0])]
        if operator != "*":
            return [formula]
        products: list[Formula] = [1.0]
        for argument in arguments:
            terms = self._terms(argument)
            if len(products) > 1 and len(products) * len(terms) > _MOST_TERMS:
                terms = [argument]
            products = [apply("*", product, term) for product in products for term in terms]
        return products
