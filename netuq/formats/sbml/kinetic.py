"""A kinetic model from a libSBML document, and its changes written back into that document."""

from __future__ import annotations

from collections import Counter
from typing import Any

import libsbml

from netuq.errors import InputError, listed, warn
from netuq.formats.sbml.document import errors, maths_node, to_text, trusted_document
from netuq.formats.sbml.equations import read_equations
from netuq.formats.sbml.units import declared_units
from netuq.model.kinetic.equations import Equations
from netuq.model.kinetic.model import KineticModel
from netuq.model.maths import Formula, symbols

_PACKAGES = {
    "fbc": "flux balance constraints (the fbc package)",
    "multi": "rule-based species (the multi package)",
    "spatial": "spatial geometry (the spatial package)",
    "arrays": "arrays (the arrays package)",
    "dyn": "dynamic structures (the dyn package)",
}
_DELAY = "http://www.sbml.org/sbml/symbols/delay"
_RANDOM = "http://www.sbml.org/sbml/symbols/distrib/"
# Faults of syntax after which libSBML carries on without the formula or the number.
_LOST_IN_READING = (
    libsbml.XMLAttributeTypeMismatch,
    libsbml.BadMathML,
    libsbml.BadMathMLNodeType,
    libsbml.InvalidMathElement,
    libsbml.DisallowedMathMLSymbol,
    libsbml.BadCsymbolDefinitionURLValue,
    libsbml.FailedMathMLReadOfDouble,
    libsbml.FailedMathMLReadOfInteger,
    libsbml.FailedMathMLReadOfExponential,
    libsbml.FailedMathMLReadOfRational,
)


def from_document(document: Any, text: str, name: str) -> KineticModel:
    """The model of a flat document and its text. What libRoadRunner would get wrong is refused by name."""
    model = document.getModel()
    equations = read_equations(model)
    _refuse_unsupported(document, text, equations)
    _refuse_damaged(document, equations)
    lawless = [reaction.getId() for reaction in model.getListOfReactions() if not reaction.isSetKineticLaw()]
    if lawless:
        warn(f"{name}: these reactions have no kinetic law, so their rate is 0: {listed(lawless)}.")
    assigned = (
        assignment for event in model.getListOfEvents() for assignment in event.getListOfEventAssignments()
    )
    changed = dict.fromkeys(assignment.getVariable() for assignment in assigned)
    ruled = dict(equations.assignment_rules + equations.rate_rules + equations.initial_assignments) | changed
    unruled = [parameter for parameter in model.getListOfParameters() if parameter.getId() not in ruled]
    inputs = [parameter.getId() for parameter in unruled if not parameter.getConstant()]
    return KineticModel(
        text,
        equations,
        name,
        names=tuple(species.getName() for species in model.getListOfSpecies()),
        changed_by_events=tuple(changed),
        # Some tools declare every parameter so.
        inputs=tuple(inputs) if 2 * len(inputs) <= len(unruled) else (),
        units=declared_units(model),
    )


def _refuse_unsupported(document: Any, text: str, equations: Equations) -> None:
    uris = map(document.getNamespaces().getURI, range(document.getNamespaces().getLength()))
    packages = {uri.split("/")[-2] for uri in uris if uri.startswith("http://www.sbml.org/sbml/level3/")}
    model = document.getModel()
    has_rates = any(reaction.isSetKineticLaw() for reaction in model.getListOfReactions())
    if has_rates and not _has_objective(model):
        # Many kinetic models use fbc only for charges and chemical formulas.
        packages.discard("fbc")
    features = [feature for package, feature in _PACKAGES.items() if package in packages]
    features += [
        feature for feature in ("algebraic rules", "fast reactions") if feature in equations.unsupported
    ]
    if _DELAY in text:
        features.append("delays (the delay function)")
    if _RANDOM in text:
        features.append("random numbers (the distrib package)")
    if features:
        raise InputError(f"The model uses {' and '.join(features)}, which netuq cannot simulate.")


def _has_objective(model: Any) -> bool:
    plugin = model.getPlugin("fbc")
    return plugin is not None and plugin.getNumObjectives() > 0


def _refuse_damaged(document: Any, equations: Equations) -> None:
    for error in map(document.getError, range(document.getNumErrors())):
        if error.getErrorId() in _LOST_IN_READING and error.getSeverity() >= libsbml.LIBSBML_SEV_ERROR:
            raise InputError(f"Line {error.getLine()}: {' '.join(error.getMessage().split())}")
    ids = [*(pool.id for pool in equations.species), *equations.compartments, *equations.parameters]
    ids += [reaction.id for reaction in equations.reactions]
    rules = equations.assignment_rules + equations.rate_rules + equations.initial_assignments
    used = [name for name, _ in rules] + [pool.compartment for pool in equations.species]
    used += [name for reaction in equations.reactions for name, _ in reaction.stoichiometry]
    formulas = [formula for _, formula in rules] + [reaction.rate for reaction in equations.reactions]
    used += [symbol for formula in formulas for symbol in symbols(formula)]
    references = [reference.getId() for reference in named_references(document.getModel())]
    if undefined := sorted(set(used).difference(ids, references)):
        fault = f"The model uses {listed(map(repr, undefined))} without defining it."
        raise InputError(f"{fault} {next(errors(document), '')}".strip())
    if repeated := [sid for sid, count in Counter(ids).items() if count > 1]:
        raise InputError(f"Each part of a model needs its own ID, but these repeat: {listed(repeated)}.")
    equations.definitions()


def named_references(model: Any) -> list[Any]:
    """The reactants and products of a libSBML model whose stoichiometry has an ID."""
    sides = (
        side for r in model.getListOfReactions() for side in (r.getListOfReactants(), r.getListOfProducts())
    )
    return [reference for side in sides for reference in side if reference.isSetId()]


def changed_text(model: KineticModel) -> str:
    """The model's own document with its changes in it. Without changes, that is the text as it was read."""
    if not model.changes:
        return model.sbml
    document = editable_document(model)
    amounts = {pool.id for pool in model.equations.species if pool.is_amount}
    # A clamp overrides an initial value.
    for name, value in sorted(model.changes, key=lambda change: model.target(change[0]).holds):
        symbol, holds = model.target(name)
        if holds:
            release(document.getModel(), symbol)
        _set_value(document.getModel(), symbol, value, symbol in amounts)
        if holds:
            hold_concentration(document.getModel(), symbol, value)
    return to_text(document)


def editable_document(model: KineticModel) -> Any:
    """The model's document, at a level that has initial assignments and concentrations."""
    document = trusted_document(model.sbml)
    if (document.getLevel(), document.getVersion()) < (2, 2):
        document.setLevelAndVersion(2, 4, False)
    # SBML implies this for a species in a compartment without dimensions, and libRoadRunner needs it said.
    for pool, species in zip(model.equations.species, document.getModel().getListOfSpecies(), strict=True):
        if pool.is_amount:
            species.setHasOnlySubstanceUnits(True)
    return document


def element_of(model: Any, symbol: str) -> Any:
    """The element of a libSBML model that a symbol of its equations stands for."""
    reaction, _, local = symbol.rpartition(".")
    if reaction:
        return model.getReaction(reaction).getKineticLaw().getParameter(local)
    getters = (model.getParameter, model.getSpecies, model.getCompartment, model.getSpeciesReference)
    return next(element for getter in getters if (element := getter(symbol)) is not None)


def release(model: Any, symbol: str) -> None:
    """Take away all that sets a symbol: its rule, initial assignment, event assignments and reactions."""
    model.removeRuleByVariable(symbol)
    model.removeInitialAssignment(symbol)
    for event in list(model.getListOfEvents())[::-1]:
        removed = event.removeEventAssignment(symbol) is not None
        # Before Level 3 an event must assign something.
        if removed and not event.getNumEventAssignments() and model.getLevel() < 3:
            event.removeFromParentAndDelete()
    if (species := model.getSpecies(symbol)) is not None:
        species.setBoundaryCondition(True)


def assign(model: Any, symbol: str, formula: Formula) -> None:
    """Let an assignment rule, and nothing else, give a symbol its value."""
    release(model, symbol)
    element_of(model, symbol).setConstant(False)
    rule = model.createAssignmentRule()
    rule.setVariable(symbol)
    rule.setMath(maths_node(formula))


def hold_concentration(model: Any, symbol: str, formula: Formula) -> None:
    """Give a clamped species a rule if its compartment changes, since on its own it would keep its amount."""
    species = model.getSpecies(symbol)
    if species is not None and not model.getCompartment(species.getCompartment()).getConstant():
        assign(model, symbol, formula)


def _set_value(model: Any, symbol: str, value: float, is_amount: bool) -> None:
    model.removeInitialAssignment(symbol)
    element = element_of(model, symbol)
    setters = {
        libsbml.SBML_SPECIES: "setInitialAmount" if is_amount else "setInitialConcentration",
        libsbml.SBML_COMPARTMENT: "setSize",
        libsbml.SBML_SPECIES_REFERENCE: "setStoichiometry",
    }
    getattr(element, setters.get(element.getTypeCode(), "setValue"))(value)
