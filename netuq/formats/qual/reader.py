"""SBML-qual: Boolean and multi-valued logic, and graphs that have only signs."""

from __future__ import annotations

import re
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Unpack

import libsbml

from netuq.errors import InputError, NetuqWarning, Problems, listed, require_count, unknown, warn
from netuq.files import write_text
from netuq.formats.losses import document_extras
from netuq.formats.qual.dips import without_dips
from netuq.formats.qual.edits import edit, obstacle
from netuq.formats.qual.levels import Comparison, Condition, Levels
from netuq.formats.qual.mathml import read_condition
from netuq.formats.qual.record import Reading, keeps_function, original_ids, reconciled
from netuq.formats.qual.writer import to_qual
from netuq.formats.sbml.annotation import annotated_network, is_annotated, text_with_annotation
from netuq.formats.sbml.document import errors, trusted_document
from netuq.model.logic.boolean import Edge, HillOptions, from_functions, signed_functions
from netuq.model.logic.expression import Expression, combined
from netuq.model.logic.network import LogicNetwork

_SIGNS = {libsbml.INPUT_SIGN_POSITIVE: 1, libsbml.INPUT_SIGN_NEGATIVE: -1}
_LOSSES = {
    libsbml.QualConstantMustBeBool: "constant must be true or false",
    libsbml.QualInitialLevelMustBeInt: "initialLevel must be a whole number",
    libsbml.QualMaxLevelMustBeInt: "maxLevel must be a whole number",
    libsbml.QualInputThreshMustBeInteger: "thresholdLevel must be a whole number",
    **dict.fromkeys(
        (libsbml.InvalidMathElement, libsbml.DisallowedMathMLSymbol, libsbml.BadMathML),
        "this is not valid MathML",
    ),
}


class _Input(NamedTuple):
    species: str
    sign: int
    threshold: int


class _Transition(NamedTuple):
    """`default` is None where the transition has no logic, and so at most signs."""

    inputs: list[_Input]
    outputs: list[str]
    terms: list[tuple[int, Condition]]
    default: int | None


def from_document(
    document: Any,
    text: str,
    name: str,
    *,
    one_reaction_per_edge: bool = False,
    **options: Unpack[HillOptions],
) -> LogicNetwork:
    """The network of a libSBML document that uses the qual package, and was parsed from `text`."""
    model = document.getModel()
    _refuse_what_was_dropped(document)
    recorded = annotated_network(model)
    if recorded is not None and (options or one_reaction_per_edge):
        raise InputError("This file carries its own parameters. Change them afterwards, with set() or --set.")
    if recorded is None and is_annotated(model):
        raise InputError(
            "The parameters recorded in this file are damaged. To read its logic with default values, "
            "remove the annotation <netuq:network>."
        )
    reading = _reading(document, recorded, one_reaction_per_edge)
    if model.getNumReactions():
        warn(f"{name} also has {model.getNumReactions()} kinetic reactions. Only its logic is read.")
    network = from_functions(reading.species, reading.functions, name=name, **options)
    if recorded is not None:
        network = reconciled(recorded, network, reading.functions)
    return replace(network, qual_text=text)


def write(model: LogicNetwork, path: Path) -> list[str]:
    """Write the Boolean logic for any tool, and the whole network in an annotation for netuq.

    A network that was read from SBML-qual goes into its original document.
    """
    text, lost = _in_original(model) if model.qual_text else (to_qual(model), [])
    write_text(path, text)
    return lost


def _in_original(network: LogicNetwork) -> tuple[str, list[str]]:
    document = trusted_document(network.qual_text)
    with warnings.catch_warnings():
        # They were given when the file was loaded.
        warnings.simplefilter("ignore", NetuqWarning)
        original = _reading(document, annotated_network(document.getModel()), one_reaction_per_edge=False)
    if reason := obstacle(network, original):
        lost = listed(["original elements", *document_extras(network)])
        return to_qual(network), [f"As {reason}, this is a new Boolean document, without the file's {lost}."]
    losses = edit(document, network, original)
    return text_with_annotation(document, network), losses


def _reading(document: Any, recorded: LogicNetwork | None, one_reaction_per_edge: bool) -> Reading:
    ids, elements = _species_elements(document, original_ids(recorded))
    transitions = _transitions(document.getModel(), ids)
    levels = Levels(_highest_levels(elements, transitions))
    species = [
        part
        for id_, element in elements.items()
        for part in levels.species(id_, element.getName(), _initial_level(element))
    ]
    constant = {id_ for id_, element in elements.items() if element.isSetConstant() and element.getConstant()}
    functions = _functions(transitions, levels, constant)
    for ids_of_one in map(levels.ids, elements):
        written = {id_: functions[id_] for id_ in ids_of_one if id_ in functions}
        if not _is_recorded(written, recorded):
            functions |= without_dips(written, levels)
    edges = [edge for edge in _edges(transitions, levels, constant) if edge[1] not in functions]
    if one_reaction_per_edge and functions and not edges:
        raise InputError("This file has logic, so one_reaction_per_edge, which is for signs, does not apply.")
    return Reading(elements, levels, species, functions | signed_functions(edges, one_reaction_per_edge))


def _is_recorded(functions: dict[str, Expression], recorded: LogicNetwork | None) -> bool:
    """Whether the network that was saved has these very functions, as after an edit."""
    return recorded is not None and all(
        id_ in recorded.producers and keeps_function(recorded, id_, function)
        for id_, function in functions.items()
    )


def _refuse_what_was_dropped(document: Any) -> None:
    """Most published files have errors that do no harm. These few make libSBML leave out some meaning."""
    for error in map(document.getError, range(document.getNumErrors())):
        if error.getErrorId() in _LOSSES:
            raise InputError(f"Line {error.getLine()}: {_LOSSES[error.getErrorId()]}.")
        if error.getErrorId() == libsbml.UnrecognizedElement and re.search(r"\bqual\b", error.getMessage()):
            raise InputError(
                f"Line {error.getLine()}: SBML-qual has no such element here. Check its spelling."
            )


def _species_elements(document: Any, originals: dict[str, str]) -> tuple[dict[str, str], dict[str, Any]]:
    """The network's ID for each SBML ID, and the element of each species by the network's ID."""
    elements = {}
    for element in document.getModel().getPlugin("qual").getListOfQualitativeSpecies():
        id_ = originals.get(element.getId(), element.getId())
        if not id_ or id_ in elements:
            raise InputError(f"Line {element.getLine()}: each species needs its own ID, not '{id_}'.")
        elements[id_] = element
    if not elements:
        raise InputError(
            f"This SBML-qual model has no qualitative species. {next(errors(document), '')}".strip()
        )
    return {element.getId(): id_ for id_, element in elements.items()}, elements


def _initial_level(element: Any) -> int:
    level = int(element.getInitialLevel()) if element.isSetInitialLevel() else 0
    require_count(f"The initialLevel of {element.getId()}", level, least=0)
    return level


def _transitions(model: Any, ids: dict[str, str]) -> list[_Transition]:
    parameters = {
        parameter.getId(): parameter.getValue()
        for parameter in model.getListOfParameters()
        if parameter.isSetValue()
    }
    problems, transitions = Problems(), []
    for element in model.getPlugin("qual").getListOfTransitions():
        with problems.at(f"Transition {element.getId()}".strip() + f" at line {element.getLine()}"):
            transitions.append(_transition(element, ids, parameters))
    problems.raise_if_any(most=20)
    return transitions


def _transition(element: Any, ids: dict[str, str], parameters: dict[str, float]) -> _Transition:
    inputs, outputs = list(element.getListOfInputs()), list(element.getListOfOutputs())
    consumes = libsbml.INPUT_TRANSITION_EFFECT_CONSUMPTION in _effects(inputs)
    if consumes or libsbml.OUTPUT_TRANSITION_EFFECT_PRODUCTION in _effects(outputs):
        raise InputError("It consumes or produces tokens, as in a Petri net. netuq reads logical models.")
    numbers = {
        input_.getId(): input_.getThresholdLevel() for input_ in inputs if input_.isSetThresholdLevel()
    }
    numbers |= {output.getId(): output.getOutputLevel() for output in outputs if output.isSetOutputLevel()}

    def species(sid: str) -> str:
        if sid not in ids:
            raise unknown("species", sid, ids)
        return ids[sid]

    def meaning(name: str) -> str | float:
        if name not in ids and (number := numbers.get(name, parameters.get(name))) is not None:
            return float(number)
        if name not in ids and any(input_.getId() == name for input_ in inputs):
            raise InputError(f"The input {name} stands for its thresholdLevel, but has none.")
        return species(name)

    terms = []
    for term in element.getListOfFunctionTerms():
        if not term.isSetMath():
            raise InputError("A function term has no mathematics, or some that is not valid MathML.")
        terms.append((_result_level(term), read_condition(term.getMath(), meaning)))
    default = _result_level(element.getDefaultTerm()) if element.isSetDefaultTerm() else 0 if terms else None
    if not outputs and (inputs or terms):
        raise InputError("It has no output.")
    return _Transition(
        [
            _Input(
                species(input_.getQualitativeSpecies()), _SIGNS.get(input_.getSign(), 0), _threshold(input_)
            )
            for input_ in inputs
            if default is None
        ],
        [species(output.getQualitativeSpecies()) for output in outputs],
        terms,
        default,
    )


def _effects(ends: list[Any]) -> set[int]:
    return {end.getTransitionEffect() for end in ends}


def _threshold(element: Any) -> int:
    return max(1, int(element.getThresholdLevel())) if element.isSetThresholdLevel() else 1


def _result_level(term: Any) -> int:
    if not term.isSetResultLevel() or term.getResultLevel() < 0:
        raise InputError("Each term needs a resultLevel that is a whole number from 0 up.")
    return int(term.getResultLevel())


def _highest_levels(elements: dict[str, Any], transitions: list[_Transition]) -> dict[str, int]:
    """Each species' maxLevel. Without one, the highest level that it takes, or for an input is tested for."""
    taken = {id_: max(1, _initial_level(element)) for id_, element in elements.items()}
    tested: dict[str, float] = {}
    for transition in transitions:
        for output in transition.outputs:
            taken[output] = max(
                taken[output], transition.default or 0, *(term[0] for term in transition.terms)
            )
        tokens = {token for _, condition in transition.terms for token in condition}
        asked = [token.asks_for() for token in tokens if isinstance(token, Comparison)]
        for species, level in [*asked, *((edge.species, edge.threshold) for edge in transition.inputs)]:
            tested[species] = max(tested.get(species, 0), level)
    regulated = {
        output
        for transition in transitions
        if transition.terms or transition.inputs
        for output in transition.outputs
    }
    highest = {}
    for id_, element in elements.items():
        if not element.isSetMaxLevel():
            highest[id_] = max(taken[id_], 0 if id_ in regulated else int(tested.get(id_, 0)))
        elif taken[id_] > (top := max(1, element.getMaxLevel())):
            raise InputError(f"{id_} takes the level {taken[id_]}, which is above its maxLevel of {top}.")
        else:
            highest[id_] = top
    return highest


def _functions(transitions: list[_Transition], levels: Levels, constant: set[str]) -> dict[str, Expression]:
    """The function of each Boolean species that has logic."""
    found: dict[str, list[Expression]] = {}
    ignored = []
    for transition in transitions:
        if transition.default is None:
            continue
        terms = [(level, levels.logic(condition)) for level, condition in transition.terms]
        for output in transition.outputs:
            if output in constant:
                ignored += [output] if terms or transition.default else []
                continue
            for id_, function in levels.functions(output, terms, transition.default).items():
                found.setdefault(id_, []).append(function)
    if ignored:
        warn(f"Species that are declared constant stay inputs, despite their transitions: {listed(ignored)}.")
    if several := [id_ for id_, functions in found.items() if len(functions) > 1]:
        warn(f"Several transitions set {listed(several)}. Their functions are joined by OR.")
    return {id_: combined("or", functions) for id_, functions in found.items()}


def _edges(transitions: list[_Transition], levels: Levels, constant: set[str]) -> list[Edge]:
    """The edges of the transitions that have only signs."""
    return [
        (levels.ids(input_.species)[: input_.threshold][-1], target, input_.sign)
        for transition in transitions
        for input_ in transition.inputs
        for output in transition.outputs
        if output not in constant
        for target in levels.ids(output)
    ]
