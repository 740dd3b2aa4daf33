"""Edits to a kinetic model's SBML that go beyond its values: choices, signals and notes."""

from __future__ import annotations

import html
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import libsbml

from netuq.errors import InputError, warn
from netuq.formats.sbml import logic as sbml_logic
from netuq.formats.sbml.document import (
    Identifiers,
    all_elements,
    maths_node,
    to_text,
    trusted_document,
    xml_text,
)
from netuq.formats.sbml.kinetic import assign, changed_text, editable_document, element_of, from_document
from netuq.formats.sbml.settable import initialise, promote
from netuq.model import signals
from netuq.model.doses import Dose
from netuq.model.kinetic.model import KineticModel
from netuq.model.logic.network import LogicNetwork
from netuq.model.maths import TIME, Formula, apply, at_time, substitute
from netuq.model.maths.typed import strictly_typed
from netuq.model.signals import Signal, pieces

_JUST_BEFORE, _NEVER = 1e-12, 1e300
_MOST_STOPS = 500


class Editor:
    """A model's document, with the model's changes in it, open for more."""

    def __init__(self, model: KineticModel) -> None:
        self.model = _read(changed_text(model), model.name) if model.changes else model
        self._document = editable_document(self.model)
        self.sbml = self._document.getModel()
        taken = (element.getId() for element in all_elements(self._document))
        self.identifiers = Identifiers(taken)

    def parameter(self, name: str, value: float = 0.0) -> str:
        """Add a global parameter, and return the ID that it got."""
        return self.declare(self.identifiers.fresh(name), value)

    def declare(self, sid: str, value: float) -> str:
        """Add a global parameter under an ID that was handed out already."""
        sbml_logic.add_parameter(self.sbml, sid).setValue(value)
        return sid

    def global_symbol(self, symbol: str) -> str:
        """The ID of a symbol. A reaction's own parameter becomes a global one."""
        value = self.model.initial_values[symbol]
        return promote(self.sbml, symbol, self.identifiers, value) if "." in symbol else symbol

    def own_formula(self, symbol: str) -> Formula:
        """What the model itself gives a symbol: its rule, or else its initial value."""
        equations = self.model.equations
        return dict(equations.values + equations.initial_assignments + equations.assignment_rules)[symbol]

    def choice(self, symbol: str, options: Sequence[Formula]) -> tuple[Formula, str | None]:
        """A formula that is option 0, 1, ... as a new parameter says, and that parameter if there is one."""
        if len(options) == 1:
            return options[0], None
        chooser = self.parameter(f"{symbol}_choice")
        cases = [(option, apply("==", chooser, at)) for at, option in enumerate(options[1:], start=1)]
        return apply("piecewise", *(part for case in cases for part in case), options[0]), chooser

    def start_at(self, sid: str, formula: Formula) -> None:
        """Give a symbol an initial assignment."""
        initialise(self.sbml, sid, self._valid(formula), replacing=True)

    def follow(self, sid: str, formula: Formula) -> None:
        """Let a symbol equal a formula at all times."""
        assign(self.sbml, sid, self._valid(formula))

    def follow_signal(self, sid: str, signal: Signal, until: float) -> None:
        """Let a symbol follow a signal, in a way that makes any simulator stop at its jumps and peaks.

        The signal's clock halts just before each of them, until an event lets it go on to the next.
        Those of a formula are looked for up to `until`.
        """
        formula = signal_formula(signal)
        stops = _stops(signal, until)
        if stops:
            halts = [*(stop * (1 - _JUST_BEFORE) for stop in stops), _NEVER]
            halt = self.parameter(f"{sid}_next_stop", halts[0])
            self.sbml.getParameter(halt).setConstant(False)
            for stop, following in zip(stops, halts[1:], strict=True):
                self._assign_at(stop, halt, following)
            clock = self.parameter(f"{sid}_clock")
            self.follow(clock, apply("min", TIME, halt))
            formula = at_time(formula, clock)
        self.follow(sid, formula)

    def start_triggers_at(self, values: Mapping[int, bool]) -> None:
        """Say what the triggers of some of the equations' events, by position, were just before time 0."""
        if values:
            self._require_level_3()
        triggers = [event.getTrigger() for event in self.sbml.getListOfEvents() if event.isSetTrigger()]
        triggers = [trigger for trigger in triggers if trigger.isSetMath()]
        for at, value in values.items():
            triggers[at].setInitialValue(value)

    def _require_level_3(self) -> None:
        if self.sbml.getLevel() < 3:
            if not self._document.setLevelAndVersion(3, 1, False):
                raise InputError(
                    f"{self.model.name} cannot be converted to SBML Level 3, as its events need."
                )
            self.sbml = self._document.getModel()

    def add_event(
        self, name: str, trigger: Formula, assignments: Mapping[str, Formula], priority: float | None = None
    ) -> None:
        """Add an event that may fire at time 0, and works out its values when its turn comes."""
        self._require_level_3()
        event = self.sbml.createEvent()
        event.setId(self.identifiers.fresh(name))
        event.setUseValuesFromTriggerTime(False)
        condition = event.createTrigger()
        condition.setInitialValue(False)
        condition.setPersistent(True)
        condition.setMath(maths_node(trigger))
        if priority is not None:
            event.createPriority().setMath(maths_node(priority))
        for sid, value in assignments.items():
            element_of(self.sbml, sid).setConstant(False)
            assignment = event.createEventAssignment()
            assignment.setVariable(sid)
            assignment.setMath(maths_node(self._valid(value)))

    def add_dose(self, sid: str, dose: Dose, *only_if: Formula) -> list[str]:
        """Give a dose by events. Returns the parameters that count how often it has started and ended."""

        def repeated(what: str, first: Formula, assignments: Mapping[str, Formula]) -> str:
            counter = self.parameter(f"{sid}_{what}")
            is_due = apply(">=", TIME, apply("+", first, apply("*", counter, dose.every)))
            remains = [] if dose.count == math.inf else [apply("<", counter, dose.count)]
            tests = [is_due, *remains, *only_if]
            trigger = apply("and", *tests) if tests[1:] else is_due
            self.add_event(f"{counter}_event", trigger, {**assignments, counter: apply("+", counter, 1.0)})
            return counter

        if not dose.is_infusion:
            return [repeated("boluses", dose.at, {sid: apply("+", sid, dose.amount)})]
        started = repeated("infusions_started", dose.at, {})
        ended = repeated("infusions_ended", apply("+", dose.at, dose.over), {})
        rate = apply("*", apply("-", started, ended), apply("/", dose.amount, dose.over))
        self._add_inflow(sid, apply("piecewise", rate, apply(">", started, ended), 0.0))
        return [started, ended]

    def _add_inflow(self, sid: str, rate: Formula) -> None:
        """Let a variable's value rise that much faster."""
        rate, rule = self._valid(rate), self.sbml.getRateRule(sid)
        pool = next((pool for pool in self.model.equations.species if pool.id == sid), None)
        if rule is not None:
            placeholder = self.identifiers.fresh("undosed")
            total = maths_node(apply("+", placeholder, rate))
            total.replaceArgument(placeholder, rule.getMath())
            rule.setMath(total)
        elif pool is None or pool.fixed:
            self.change_at(sid, apply("+", self.own_rate(sid), rate))
        else:
            reaction = self.sbml.createReaction()
            reaction.setId(self.identifiers.fresh(f"{sid}_infusion"))
            reaction.setReversible(False)
            reaction.setFast(False)
            product = reaction.createProduct()
            product.setSpecies(sid)
            product.setStoichiometry(1)
            product.setConstant(True)
            amount = rate if pool.is_amount else apply("*", pool.compartment, rate)
            law = amount if pool.conversion == 1 else apply("/", amount, pool.conversion)
            reaction.createKineticLaw().setMath(maths_node(law))

    def own_rate(self, symbol: str) -> Formula:
        """How fast the model itself changes a variable."""
        equations = self.model.equations
        if symbol in (rules := dict(equations.rate_rules)):
            return rules[symbol]
        rate = equations.amount_rates().get(symbol, 0.0)
        pool = next((pool for pool in equations.species if pool.id == symbol), None)
        if pool is None or pool.is_amount:
            return rate
        if pool.compartment in self.model.variables:
            raise InputError(
                f"{symbol} cannot be held or infused in only some conditions, since its compartment changes "
                "its size. Make those conditions a problem of their own, or write the input into the model."
            )
        return apply("/", rate, pool.compartment)

    def free_copy(self, sid: str, start: Formula) -> str:
        """A new parameter to stand for a symbol while nothing holds that."""
        free = self.parameter(f"{sid}_free", start if isinstance(start, float) else 1.0)
        if not isinstance(start, float):
            self.start_at(free, start)
        return free

    def move_dynamics(self, sid: str, free: str, is_free: Formula) -> None:
        """Let the `free_copy` of a variable change as that would, while a condition holds."""
        if sid in self.model.variables:
            self.redirect_events(sid, free, is_free)
            self.change_at(free, apply("piecewise", self.own_rate(sid), is_free, 0.0))

    def _assign_at(self, time: float, sid: str, value: float) -> None:
        event = self.sbml.createEvent()
        event.setId(self.identifiers.fresh(f"{sid}_event"))
        event.setUseValuesFromTriggerTime(True)
        trigger = event.createTrigger()
        trigger.setInitialValue(True)
        trigger.setPersistent(True)
        # SBML holds 15 digits, and the event must not come before the jump.
        trigger.setMath(
            maths_node(apply(">=", TIME, time if float(f"{time:.15g}") == time else time * (1 + 1e-14)))
        )
        assignment = event.createEventAssignment()
        assignment.setVariable(sid)
        assignment.setMath(maths_node(value))

    def change_at(self, sid: str, rate: Formula) -> None:
        """Give a symbol a rate rule, in place of any that it has."""
        element_of(self.sbml, sid).setConstant(False)
        rule = self.sbml.getRateRule(sid) or self.sbml.createRateRule()
        rule.setVariable(sid)
        rule.setMath(maths_node(self._valid(rate)))

    def scale_rate(self, sid: str, factor: Formula) -> None:
        """Multiply a reaction's rate, or a symbol's rate rule, by a factor."""
        reaction = self.sbml.getReaction(sid)
        law = self.sbml.getRateRule(sid) if reaction is None else reaction.getKineticLaw()
        if law is not None and law.isSetMath():
            placeholder = self.identifiers.fresh("unscaled")
            product = maths_node(apply("*", placeholder, factor))
            product.replaceArgument(placeholder, law.getMath())
            law.setMath(product)

    def redirect_events(self, sid: str, other: str, only_if: Formula) -> None:
        """Let events assign to another symbol in place of this one, and only while a condition holds."""
        for event in self.sbml.getListOfEvents():
            if (assignment := event.getEventAssignment(sid)) is not None:
                placeholder = self.identifiers.fresh("assigned")
                value = maths_node(apply("piecewise", placeholder, only_if, other))
                value.replaceArgument(placeholder, assignment.getMath())
                assignment.setVariable(other)
                assignment.setMath(value)

    def reread(self) -> None:
        """Let `model` show the edits so far."""
        self.model = self.finished()

    def shift_time(self, start: str) -> None:
        """Let every formula read the time as if the clock had started at this parameter's value."""

        def shifted(node: Any) -> Any:
            if node.getType() == libsbml.AST_NAME_TIME:
                return maths_node(apply("+", TIME, start))
            for at in range(node.getNumChildren()):
                node.replaceChild(at, shifted(node.getChild(at).deepCopy()), True)
            return node

        for element in all_elements(self._document):
            if hasattr(element, "isSetMath") and element.isSetMath():
                element.setMath(shifted(element.getMath().deepCopy()))

    def finished(self) -> KineticModel:
        """The edited model."""
        return _read(to_text(self._document), self.model.name)

    def _valid(self, formula: Formula) -> Formula:
        """Before Level 3 Version 2, SBML has no `min` or `max`, and a truth is not a number."""
        if (self.sbml.getLevel(), self.sbml.getVersion()) >= (3, 2):
            return formula
        return strictly_typed(formula, extremes=False)


def renamed(model: KineticModel, ids: Sequence[str]) -> tuple[KineticModel, dict[str, str]]:
    """The model with other IDs in place of these, and the new ID for each."""
    if not ids:
        return model, {}
    document = trusted_document(model.sbml)
    sbml = document.getModel()
    elements = all_elements(document)
    identifiers = Identifiers(element.getId() for element in elements)
    new = {sid: identifiers.fresh(f"{sid}_renamed") for sid in ids}
    for old, sid in new.items():
        (sbml.getReaction(old) or element_of(sbml, old)).setId(sid)
        for element in elements:
            element.renameSIdRefs(old, sid)
    changes = sorted((model.respelled(name, new), value) for name, value in model.changes)
    return replace(_read(to_text(document), model.name), changes=tuple(changes)), new


def as_kinetic(network: LogicNetwork, settable: Iterable[str] = ()) -> KineticModel:
    """A network's equations as a kinetic model, with the IDs of `sbml_logic.Symbols`."""
    return _read(to_text(sbml_logic.build(network, sbml_logic.Symbols(network, settable))), network.name)


def signal_formula(signal: Signal) -> Formula:
    """A signal as one formula of time."""
    if isinstance(signal, signals.Formula | signals.Parameterised):
        return signal.formula
    cases: list[Formula] = []
    for piece in pieces([signal], math.inf):
        named: dict[str, Formula] = {f"c{at}": value for at, value in enumerate(piece.coefficients)}
        cases += [substitute(signal.form, named), apply("<", TIME, piece.stop)]
    return apply("piecewise", *cases[:-1])


def _stops(signal: Signal, until: float) -> list[float]:
    """Where an exported signal needs a stop. Straight lines have no jump, and so need none."""
    if isinstance(signal, signals.Interpolated):
        return []
    stops: list[float] = []
    for stop in signal.stops(until if isinstance(signal, signals.Formula) else math.inf):
        if stop > (stops[-1] * (1 + 10 * _JUST_BEFORE) if stops else _JUST_BEFORE * until):
            stops.append(stop)
    if len(stops) > _MOST_STOPS:
        warn(
            f"The signal {str(signal)[:60]} has too many jumps and peaks for an event at each. After time "
            f"{stops[_MOST_STOPS - 1]:g}, another simulator needs a small maximum step to see them all."
        )
    return stops[:_MOST_STOPS]


def with_note(sbml: str, paragraphs: Sequence[str]) -> str:
    """SBML text with these paragraphs added to its model's notes."""
    document = trusted_document(sbml)
    body = "".join(f"<p>{xml_text(html.escape(text))}</p>" for text in paragraphs)
    document.getModel().appendNotes(f'<body xmlns="http://www.w3.org/1999/xhtml">{body}</body>')
    return to_text(document)


def _read(text: str, name: str) -> KineticModel:
    return from_document(trusted_document(text), text, name)
