"""The mathematics of a kinetic model, as plain data."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from netuq.errors import InputError, listed
from netuq.model.maths import Apply, Formula, apply, parts, substitute, symbols
from netuq.model.maths.paces import EXPONENTIALS


class Pool(NamedTuple):
    """A species. Its symbol stands for its amount if `is_amount`, and otherwise for its concentration.

    Reactions do not change a `fixed` one, which SBML calls a boundary or constant species. `conversion`
    multiplies what they do to any other.
    """

    id: str
    compartment: str
    is_amount: bool = False
    fixed: bool = False
    conversion: Formula = 1.0


class RateLaw(NamedTuple):
    """A reaction's rate in amount per time, and each species' stoichiometry, negative for a reactant."""

    id: str
    rate: Formula
    stoichiometry: tuple[tuple[str, Formula], ...]


class Event(NamedTuple):
    """When `trigger` turns true, the `assignments` are made: at once, or after a `delay`.

    `initially_true` is the trigger's value just before time 0. An event that is not `persistent` is dropped
    if its trigger turns false while it waits. Its values are worked out when it is triggered if
    `values_from_trigger`, and otherwise when its turn comes. Of events that wait, the highest `priority`
    goes first.
    """

    id: str
    trigger: Formula
    assignments: tuple[tuple[str, Formula], ...]
    initially_true: bool = True
    persistent: bool = True
    values_from_trigger: bool = True
    priority: Formula | None = None
    delay: Formula | None = None


@dataclass(frozen=True)
class Equations:
    """A system of ordinary differential equations in SBML's terms, with its function definitions written out.

    `parameters` also holds each local one, as `R1.k1`, and each stoichiometry that has an ID. `values` gives
    what the file declares for a symbol: a number, or for a species declared in its other unit a formula of
    its compartment. An initial assignment or an assignment rule overrides that. The equations leave out
    what `unsupported` names, such as "delays", so they are the whole model only if that is empty.
    `rateOf` is written out as well, for the symbols in `rates_read`.
    """

    species: tuple[Pool, ...] = ()
    compartments: tuple[str, ...] = ()
    parameters: tuple[str, ...] = ()
    values: tuple[tuple[str, Formula], ...] = ()
    reactions: tuple[RateLaw, ...] = ()
    assignment_rules: tuple[tuple[str, Formula], ...] = ()
    rate_rules: tuple[tuple[str, Formula], ...] = ()
    initial_assignments: tuple[tuple[str, Formula], ...] = ()
    unsupported: tuple[str, ...] = ()
    events: tuple[Event, ...] = ()
    rates_read: tuple[str, ...] = ()

    @cached_property
    def plain_values(self) -> dict[str, float]:
        """The symbols whose initial value is a number that the file declares, with that number."""
        computed = dict(self.initial_assignments + self.assignment_rules)
        return {s: value for s, value in self.values if isinstance(value, float) and s not in computed}

    def definitions(self) -> dict[str, Formula]:
        """The formula of each assignment rule and reaction ID, each after those that it uses."""
        formulas = dict(self.assignment_rules) | {reaction.id: reaction.rate for reaction in self.reactions}
        return in_order(formulas)

    def in_divisors(self) -> set[str]:
        """The symbols in a divisor such as K + S or K^n + S^n. One with an exponential does not saturate."""
        definitions = self.definitions()
        formulas = [*definitions.values(), *(rate for _, rate in self.rate_rules)]
        quotients = [
            p for each in formulas for p in parts(each) if isinstance(p, Apply) and p.operator == "/"
        ]
        divisors = [quotient.arguments[1] for quotient in quotients]
        found = {symbol for divisor in divisors if _is_algebraic(divisor) for symbol in symbols(divisor)}
        for symbol, formula in reversed(definitions.items()):
            found.update(symbols(formula) if symbol in found and _is_algebraic(formula) else ())
        return found

    def amount_rates(self) -> dict[str, Formula]:
        """How fast reactions change the amount of each species that they do change, in reaction IDs."""
        terms: dict[str, list[Formula]] = {pool.id: [] for pool in self.species if not pool.fixed}
        for reaction in self.reactions:
            for species, coefficient in reaction.stoichiometry:
                if species in terms:
                    terms[species].append(_scaled(coefficient, reaction.id))
        return {
            pool.id: _scaled(pool.conversion, apply("+", *terms[pool.id]))
            for pool in self.species
            if terms.get(pool.id)
        }

    def rate_of(self, symbol: str) -> Formula | None:
        """How fast a symbol changes, in reaction IDs. None if that follows from an assignment rule."""
        rate_rules, ruled = dict(self.rate_rules), dict(self.assignment_rules)
        if symbol in rate_rules or symbol in ruled:
            return rate_rules.get(symbol)
        change = self.amount_rates().get(symbol, 0.0)
        size = next((p.compartment for p in self.species if p.id == symbol and not p.is_amount), None)
        if size is None:
            return change
        growth = self.rate_of(size)
        return None if growth is None else apply("/", apply("-", change, apply("*", symbol, growth)), size)

    def right_hand_side(self) -> dict[str, Formula]:
        """The time derivative of each symbol that reactions or a rate rule change, with no rule left in it.

        Dilution by a compartment that changes its size is left out.
        """
        written_out: dict[str, Formula] = {}
        for name, formula in self.definitions().items():
            written_out[name] = substitute(formula, written_out)
        sizes = {pool.id: pool.compartment for pool in self.species if not pool.is_amount}
        rates = {
            name: apply("/", rate, sizes[name]) if name in sizes else rate
            for name, rate in self.amount_rates().items()
        }
        return {name: substitute(rate, written_out) for name, rate in (rates | dict(self.rate_rules)).items()}


def in_order(formulas: dict[str, Formula]) -> dict[str, Formula]:
    """The same formulas, each after those whose names it uses."""
    uses = {name: [s for s in symbols(formula) if s in formulas] for name, formula in formulas.items()}
    try:
        return {name: formulas[name] for name in TopologicalSorter(uses).static_order()}
    except CycleError as error:
        raise InputError(f"These are defined in a circle: {listed(error.args[1][1:])}.") from None


def _is_algebraic(formula: Formula) -> bool:
    return not any(isinstance(part, Apply) and part.operator in EXPONENTIALS for part in parts(formula))


def _scaled(factor: Formula, formula: Formula) -> Formula:
    return formula if factor == 1 else apply("*", factor, formula)
