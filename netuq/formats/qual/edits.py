"""Puts a network's changes into the SBML-qual document that it was read from, which keeps all the rest."""

from collections.abc import Mapping
from typing import Any

import libsbml

from netuq.errors import listed
from netuq.formats.qual.mathml import to_mathml
from netuq.formats.qual.record import Reading, initial_level, keeps_function
from netuq.formats.qual.writer import add_inputs, add_output, require_shallow, written_function
from netuq.formats.sbml.document import Identifiers, all_elements, own_node
from netuq.model.logic.boolean import boolean_function
from netuq.model.logic.expression import FALSE, TRUE, Expression
from netuq.model.logic.network import LogicNetwork


def obstacle(network: LogicNetwork, original: Reading) -> str:
    """Why the original document cannot hold the network, or the empty text if it can."""
    if set(network.species_ids) != {species.id for species in original.species}:
        return "species were added or removed"
    changed = []
    for name in original.elements:
        ids = original.levels.ids(name)
        if len(ids) > 1:
            starts = _initial_levels(network, ids)
            is_split = _rewired(network, original, ids) and _constant_level(network, ids) is None
            if is_split or starts != sorted(starts, reverse=True):
                changed.append(name)
    return f"single levels of {listed(changed)} were changed" if changed else ""


def edit(document: Any, network: LogicNetwork, original: Reading) -> list[str]:
    """Change the logic and initial levels that differ. Returns a sentence for anything that is lost."""
    places = {
        id_: (element.getId(), level)
        for name, element in original.elements.items()
        for level, id_ in enumerate(original.levels.ids(name), start=1)
    }
    rewired = [name for name in original.elements if _rewired(network, original, original.levels.ids(name))]
    for name, element in original.elements.items():
        ids = original.levels.ids(name)
        level = sum(_initial_levels(network, ids))
        if level != (element.getInitialLevel() if element.isSetInitialLevel() else 0):
            element.setInitialLevel(level)
        if len(ids) > 1 and not element.isSetMaxLevel():
            # Its levels followed from an initial level or a term, which may be gone.
            element.setMaxLevel(len(ids))
    if not rewired:
        return []
    qual = document.getModel().getPlugin("qual")
    identifiers = Identifiers(element.getId() for element in all_elements(document))
    setters: dict[str, list[Any]] = {}
    for transition in qual.getListOfTransitions():
        for sid in {output.getQualitativeSpecies() for output in transition.getListOfOutputs()}:
            setters.setdefault(sid, []).append(transition)
    stripped = []
    for name in rewired:
        element, ids = original.elements[name], original.levels.ids(name)
        sid, function = element.getId(), boolean_function(network, ids[0])
        is_free = function is None and len(ids) == 1
        element.setConstant(is_free)
        transitions = setters.get(sid, [])
        kept = next((own for own in transitions if own.getNumOutputs() == 1 and not is_free), None)
        removed = [part for other in transitions if other is not kept for part in _detach(other, sid)]
        if not is_free:
            if kept is None:
                kept = qual.createTransition()
                kept.setId(identifiers.fresh(f"tr_{sid}"))
                add_output(kept, sid)
            constant = _constant_level(network, ids)
            removed += _clear_terms(kept, constant or 0)
            if constant is None and function is not None:
                _add_term(kept, name, written_function(function), places)
        if any(part.isSetNotes() or part.isSetAnnotation() for part in removed):
            stripped.append(name)
    return [f"The notes and references on the old logic of {listed(stripped)} are lost."] if stripped else []


def _rewired(network: LogicNetwork, original: Reading, ids: list[str]) -> bool:
    return not all(keeps_function(network, id_, original.functions.get(id_)) for id_ in ids)


def _constant_level(network: LogicNetwork, ids: list[str]) -> int | None:
    """The level to which these Boolean species go whatever the others do, if there is one."""
    level = sum(keeps_function(network, id_, TRUE) for id_ in ids)
    return level if all(keeps_function(network, id_, FALSE) for id_ in ids[level:]) else None


def _initial_levels(network: LogicNetwork, ids: list[str]) -> list[int]:
    return [
        initial_level(network, network.species[network.species_index(id_)], boolean_function(network, id_))
        for id_ in ids
    ]


def _detach(transition: Any, sid: str) -> list[Any]:
    """Keep a transition from setting a species, and return the elements that this removed."""
    outputs = transition.getListOfOutputs()
    positions = [at for at, output in enumerate(outputs) if output.getQualitativeSpecies() == sid]
    removed = [outputs.remove(at) for at in reversed(positions)]
    if not outputs.size():
        siblings = transition.getParentSBMLObject()
        at = next(at for at, sibling in enumerate(siblings) if sibling == transition)
        removed.append(siblings.remove(at))
    return removed


def _clear_terms(transition: Any, level: int) -> list[Any]:
    """Leave only a default term, and return the others. The inputs stay, as they may carry references."""
    terms = transition.getListOfFunctionTerms()
    removed = [terms.remove(0) for _ in range(terms.size())]
    default = transition.getDefaultTerm() if transition.isSetDefaultTerm() else transition.createDefaultTerm()
    default.setResultLevel(level)
    return removed


def _add_term(
    transition: Any, species: str, function: Expression, places: Mapping[str, tuple[str, int]]
) -> None:
    def is_active(id_: str) -> str:
        sid, level = places[id_]
        return f'<apply><geq/><ci>{sid}</ci><cn type="integer">{level}</cn></apply>'

    require_shallow(species, function)
    add_inputs(transition, function, lambda id_: places[id_][0])
    term = transition.createFunctionTerm()
    term.setResultLevel(1)
    maths = f'<math xmlns="http://www.w3.org/1998/Math/MathML">{to_mathml(function, is_active)}</math>'
    term.setMath(own_node(libsbml.readMathMLFromString(maths)))
