"""A logic network as SBML-qual."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import libsbml

from netuq import limits
from netuq.formats.qual.mathml import depth_of, to_mathml
from netuq.formats.qual.record import initial_level, sbml_ids
from netuq.formats.sbml.annotation import annotate
from netuq.formats.sbml.document import Identifiers, parse_maths, to_text, xml_text
from netuq.model.logic.boolean import boolean_function
from netuq.model.logic.expression import (
    FALSE,
    TRUE,
    Expression,
    combined,
    operands,
    signed_species,
    simplified,
)
from netuq.model.logic.network import LogicNetwork

_SIGNS = {1: libsbml.INPUT_SIGN_POSITIVE, -1: libsbml.INPUT_SIGN_NEGATIVE, 0: libsbml.INPUT_SIGN_DUAL}


def to_qual(network: LogicNetwork) -> str:
    """The text of the document. A free input is a constant species, and any other has one transition."""
    document = libsbml.SBMLDocument(libsbml.SBMLNamespaces(3, 1, "qual", 1))
    document.setPackageRequired("qual", True)
    sids = sbml_ids(network)
    identifiers = Identifiers(sids.values())
    model = document.createModel(identifiers.fresh(network.name))
    model.setName(xml_text(network.name))
    compartment = model.createCompartment()
    compartment.setId(identifiers.fresh("cell"))
    compartment.setConstant(True)
    qual = model.getPlugin("qual")
    maths = []
    for species in network.species:
        function = boolean_function(network, species.id)
        element = qual.createQualitativeSpecies()
        element.setId(sids[species.id])
        element.setName(xml_text(species.name or species.id))
        element.setCompartment(compartment.getId())
        element.setConstant(function is None)
        element.setMaxLevel(1)
        element.setInitialLevel(initial_level(network, species, function))
        if function is not None:
            transition = qual.createTransition()
            transition.setId(identifiers.fresh(f"tr_{sids[species.id]}"))
            maths += _fill(transition, species.id, function, sids)
    annotate(model, network)
    # The MathML goes in as text: passing a large function through libSBML takes several times as long.
    pieces = iter(maths)
    return re.sub("<true/>", lambda _: next(pieces), to_text(document))


def written_function(function: Expression) -> Expression:
    """Simplified term by term, so that an input that is on does not swallow the regulators beside it."""
    return combined("or", map(simplified, operands(function, "or")))


def add_inputs(transition: Any, function: Expression, sid: Callable[[str], str]) -> None:
    """Give a transition a signed input for each species of a function, unless it has that input."""
    signs: dict[str, int] = {}
    for source, sign in signed_species(function):
        signs[sid(source)] = sign if signs.get(sid(source), sign) == sign else 0
    present = {element.getQualitativeSpecies(): element for element in transition.getListOfInputs()}
    for name, sign in signs.items():
        element = present[name] if name in present else transition.createInput()
        element.setQualitativeSpecies(name)
        element.setTransitionEffect(libsbml.INPUT_TRANSITION_EFFECT_NONE)
        element.setSign(_SIGNS[sign])


def add_output(transition: Any, sid: str) -> None:
    """Let a transition set a species."""
    output = transition.createOutput()
    output.setQualitativeSpecies(sid)
    output.setTransitionEffect(libsbml.OUTPUT_TRANSITION_EFFECT_ASSIGNMENT_LEVEL)


def require_shallow(species: str, function: Expression) -> None:
    """Refuse logic that nests too deeply for libSBML."""
    deepest = limits.XML_NESTING - 10
    limits.require_within(f"The depth of the logic of {species}", depth_of(function), deepest, "Use .bnet.")


def _fill(transition: Any, species: str, function: Expression, sids: Mapping[str, str]) -> list[str]:
    """Fill in a transition, and return the MathML for each stand-in that it got."""
    function = written_function(function)
    add_inputs(transition, function, sids.__getitem__)
    add_output(transition, sids[species])
    transition.createDefaultTerm().setResultLevel(int(function == TRUE))
    if function in (TRUE, FALSE):
        return []
    require_shallow(species, function)
    term = transition.createFunctionTerm()
    term.setResultLevel(1)
    term.setMath(parse_maths("true"))
    return [
        to_mathml(function, lambda id_: f'<apply><eq/><ci>{sids[id_]}</ci><cn type="integer">1</cn></apply>')
    ]
