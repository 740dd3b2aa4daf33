"""Edits to a kinetic model's SBML that go beyond its values: choices, signals and notes."""

from __future__ import annotations

import html
import math
from collections.abc import Sequence
from dataclasses import replace

from netuq.formats import sbml_logic
from netuq.formats.sbml_document import Identifiers, maths_node, to_text, trusted_document, xml_text
from netuq.formats.sbml_kinetic import assign, changed_text, editable_document, element_of, from_document
from netuq.formats.sbml_settable import initialise, promote
from netuq.model import signals
from netuq.model.kinetic import KineticModel
from netuq.model.maths import TIME, Formula, apply, substitute
from netuq.model.network import LogicNetwork
from netuq.model.signals import Signal, pieces
from netuq.model.typed_maths import strictly_typed


class Editor:
    """A model's document, with the model's changes in it, open for more."""

    def __init__(self, model: KineticModel) -> None:
        self.model = _read(changed_text(model), model.name) if model.changes else model
        self._document = editable_document(self.model)
        self.sbml = self._document.getModel()
        taken = (element.getId() for element in self._document.getListOfAllElements())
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
    elements = list(document.getListOfAllElements())
    identifiers = Identifiers(element.getId() for element in elements)
    new = {sid: identifiers.fresh(f"{sid}_renamed") for sid in ids}
    for old, sid in new.items():
        (sbml.getReaction(old) or element_of(sbml, old)).setId(sid)
        for element in elements:
            element.renameSIdRefs(old, sid)
    changes = sorted((model.respelled(name, new), value) for name, value in model.changes)
    return replace(_read(to_text(document), model.name), changes=tuple(changes)), new


def as_kinetic(network: LogicNetwork) -> KineticModel:
    """A network's equations as a kinetic model, with the IDs of `sbml_logic.Symbols`."""
    return _read(to_text(sbml_logic.build(network, sbml_logic.Symbols(network))), network.name)


def signal_formula(signal: Signal) -> Formula:
    """A signal as one formula of time."""
    if isinstance(signal, signals.Formula):
        return signal.formula
    cases: list[Formula] = []
    for piece in pieces([signal], math.inf):
        named: dict[str, Formula] = {f"c{at}": value for at, value in enumerate(piece.coefficients)}
        cases += [substitute(signal.form, named), apply("<", TIME, piece.stop)]
    return apply("piecewise", *cases[:-1])


def with_note(sbml: str, paragraphs: Sequence[str]) -> str:
    """SBML text with these paragraphs added to its model's notes."""
    document = trusted_document(sbml)
    body = "".join(f"<p>{xml_text(html.escape(text))}</p>" for text in paragraphs)
    document.getModel().appendNotes(f'<body xmlns="http://www.w3.org/1999/xhtml">{body}</body>')
    return to_text(document)


def _read(text: str, name: str) -> KineticModel:
    return from_document(trusted_document(text), text, name)
