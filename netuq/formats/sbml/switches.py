"""SBML in which nothing jumps: each switch is a parameter, and each event a set of rules to read.

libRoadRunner steps over short windows, stalls at some jumps, and never leaves an endless cascade of events.
So it gets the smooth equations between switches, and netuq moves the switches and makes the events.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from netuq.errors import InputError, listed
from netuq.formats.sbml import logic as sbml_logic
from netuq.formats.sbml.document import Identifiers, maths_node
from netuq.formats.sbml.equations import read_equations
from netuq.model.kinetic.equations import Equations, Event
from netuq.model.kinetic.switches import Limit, Switch, find_switches, position
from netuq.model.maths import Apply, Formula, apply, fold, symbols


class HeldSwitches(NamedTuple):
    """A document's switches, with the parameter that holds each one's position and the rule for its gap.

    `matters` and `active` have the rules for those formulas of a `Switch`, unless they are always 1.
    In `events` and `limits`, each formula is the ID of a rule, or 1.
    `has_clock` is that of `Switching`.
    """

    switches: tuple[Switch, ...]
    positions: tuple[str, ...]
    gaps: tuple[str, ...]
    matters: tuple[str | None, ...]
    active: tuple[str | None, ...]
    events: tuple[Event, ...]
    has_clock: bool
    limits: tuple[Limit, ...]


def may_switch(
    equations: Equations, driven: Sequence[tuple[str, Formula]], given: Collection[str] = ()
) -> bool:
    """Whether a model has events, switches or paces, or might in a formula that could not be read."""
    if equations.events or _unreadable(equations):
        return True
    switching = find_switches(equations, driven=driven, given=given)
    return bool(switching.switches or switching.limits)


def _unreadable(equations: Equations) -> list[str]:
    # A model that is loaded at all uses the package for flux balance only to annotate.
    return [feature for feature in equations.unsupported if feature != "flux balance constraints"]


def hold_switches(
    model: Any,
    identifiers: Identifiers,
    driven: Sequence[tuple[str, Formula]],
    clock: Formula,
    given: Collection[str],
    wary: bool,
) -> HeldSwitches:
    """Rewrite a libSBML model that has no local parameters. The `clock` takes the place of the time."""
    equations = read_equations(model)
    if unreadable := _unreadable(equations):
        raise InputError(f"netuq cannot tell where the model switches, as it has {listed(unreadable)}.")
    switching = find_switches(equations, driven=driven, given=given, wary=wary)
    positions = {switch.name: identifiers.fresh("netuq_position") for switch in switching.switches}
    writer = _Writer(model, identifiers, positions, clock)
    smooth = switching.equations
    for symbol, formula in smooth.assignment_rules + smooth.rate_rules:
        writer.replace(model.getRuleByVariable(symbol), formula)
    for reaction in smooth.reactions:
        writer.replace(model.getReaction(reaction.id).getKineticLaw(), reaction.rate)
    gaps = [writer.rule(apply("-", switch.left, switch.right)) for switch in switching.switches]
    needed_at_start = _starts_from_rules(equations)
    for switch, sid, gap in zip(switching.switches, positions.values(), gaps, strict=True):
        sbml_logic.add_parameter(model, sid, constant=False).setValue(0.0)
        if needed_at_start:
            assignment = model.createInitialAssignment()
            assignment.setSymbol(sid)
            assignment.setMath(maths_node(position(gap, switch.periodic)))
    events = tuple(map(writer.event, smooth.events))
    model.getListOfEvents().clear()
    matters = tuple(writer.optional_rule(switch.matters) for switch in switching.switches)
    active = tuple(writer.optional_rule(switch.active) for switch in switching.switches)
    return HeldSwitches(
        switching.switches,
        tuple(positions.values()),
        tuple(gaps),
        matters,
        active,
        events,
        switching.has_clock,
        tuple(map(writer.limit, switching.limits)),
    )


def _starts_from_rules(equations: Equations) -> bool:
    """Whether an initial value depends on a rule or a rate, and so perhaps on a switch."""
    used = {symbol for _, formula in equations.initial_assignments for symbol in symbols(formula)}
    return not used.union(equations.compartments).isdisjoint(equations.definitions())


class _Writer:
    """Writes formulas into a libSBML model."""

    def __init__(
        self, model: Any, identifiers: Identifiers, positions: dict[str, str], clock: Formula
    ) -> None:
        self.model, self.identifiers, self.positions, self.clock = model, identifiers, positions, clock
        self._conditions: dict[Formula, str] = {}

    def replace(self, element: Any, formula: Formula) -> None:
        spelled = self._spelled(formula)
        if spelled != formula:
            element.setMath(maths_node(spelled))

    def rule(self, formula: Formula) -> str:
        """The ID of a new parameter that equals the formula."""
        return self._add_rule(self._spelled(formula))

    def optional_rule(self, formula: Formula) -> str | None:
        return None if formula == 1 else self.rule(formula)

    def limit(self, limit: Limit) -> Limit:
        pace = limit.pace._replace(formula=self.rule(limit.pace.formula))
        return limit._replace(pace=pace, active=self.optional_rule(limit.active) or 1.0)

    def event(self, event: Event) -> Event:
        return event._replace(
            trigger=self.rule(event.trigger),
            assignments=tuple((symbol, self.rule(value)) for symbol, value in event.assignments),
            priority=None if event.priority is None else self.rule(event.priority),
            delay=None if event.delay is None else self.rule(event.delay),
        )

    def _add_rule(self, formula: Formula) -> str:
        sid = self.identifiers.fresh("netuq_term")
        sbml_logic.add_parameter(self.model, sid, constant=False)
        rule = self.model.createAssignmentRule()
        rule.setVariable(sid)
        rule.setMath(maths_node(formula))
        return sid

    def _spelled(self, formula: Formula) -> Formula:
        def node(operator: str, *arguments: Formula) -> Formula:
            if operator == "time":
                return self.clock
            if operator == "piecewise":
                arguments = tuple(self._condition(x) if at % 2 else x for at, x in enumerate(arguments))
            return Apply(operator, arguments)

        result: Formula = fold(formula, lambda leaf: self.positions.get(leaf, leaf), node)
        return result

    def _condition(self, condition: Formula) -> str:
        """libRoadRunner restarts its solver where a comparison in `piecewise` flips, but not at a name."""
        if condition not in self._conditions:
            self._conditions[condition] = self._add_rule(condition)
        return self._conditions[condition]
