"""SBML: core for both kinds of model. A file with qualitative content goes on to the SBML-qual reader."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

import libsbml

from netuq.errors import InputError, listed, located, warn
from netuq.files import read_bytes, write_text
from netuq.formats.sbml import comp as sbml_comp
from netuq.formats.sbml import kinetic as sbml_kinetic
from netuq.formats.sbml import logic as sbml_logic
from netuq.formats.sbml.annotation import annotate, annotated_network, is_annotated
from netuq.formats.sbml.document import parse_document, parse_maths, read_xml, to_text
from netuq.formats.sbml.edits import with_note
from netuq.model.base import Model
from netuq.model.kinetic.model import KineticModel
from netuq.model.logic.network import LogicNetwork
from netuq.model.logic.parts import Species
from netuq.model.parameters import EQUATION_KINDS, REACTION_KINDS, Kind


def read(path: Path, **import_options: Any) -> Model:
    """The model of an SBML file. The import options are those of SBML-qual."""
    with located(path):
        text = read_xml(path)
        return from_text(text, path.stem, lambda name: read_bytes(path.parent / name), **import_options)


def write(model: Model, path: Path) -> list[str]:
    """Write SBML core, which holds everything."""
    write_text(path, to_sbml(model))
    return []


def to_sbml(model: Model) -> str:
    """A model as the text of SBML core."""
    if isinstance(model, KineticModel):
        return sbml_kinetic.changed_text(model)
    assert isinstance(model, LogicNetwork)
    document = sbml_logic.build(model, sbml_logic.Symbols(model))
    annotate(document.getModel(), model)
    return with_note(to_text(document), model.notes) if model.notes else to_text(document)


def from_text(text: str, name: str, neighbours: sbml_comp.Neighbours, **import_options: Any) -> Model:
    """The model of SBML text. `neighbours` gives the content of the files that hold its submodels."""
    document = parse_document(text)
    if sbml_comp.is_composed(document):
        text = sbml_comp.flattened(document, neighbours)
        document = parse_document(text)
    model = document.getModel()
    qual = model.getPlugin("qual")
    if qual is not None and (qual.getNumQualitativeSpecies() or not model.getNumSpecies()):
        from netuq.formats.qual.reader import from_document

        return from_document(document, text, name, **import_options)
    if qual is None and not model.getNumSpecies() and "listOfQualitativeSpecies" in text:
        raise InputError("Its <sbml> tag does not declare Level 3 with SBML-qual. Export the model again.")
    if import_options:
        raise InputError(
            f"This is not a Boolean model, so {listed(import_options)} cannot be given on import. "
            "Change a parameter afterwards, with set() or --set."
        )
    if (network := recorded_network(model)) is not None:
        return network
    if is_annotated(model):
        warn(
            f"The mathematics of {name} no longer matches the rules that it was written from, "
            "so it is read as a kinetic model, with its equations as they now stand."
        )
    return sbml_kinetic.from_document(document, text, name)


def recorded_network(model: Any) -> LogicNetwork | None:
    """The annotation's network with the file's own values, if its equations are still those of the file."""
    network = annotated_network(model)
    if network is None:
        return None
    symbols = sbml_logic.Symbols(network)
    if not (_has_only(model, symbols) and _has_mathematics(model, sbml_logic.mathematics(network, symbols))):
        return None
    values = {parameter.getId(): parameter.getValue() for parameter in model.getListOfParameters()}
    values |= {species.getId(): _initial_value(species) for species in model.getListOfSpecies()}

    def updated(part: Any, at: int, sids: dict[str, list[str]]) -> Any:
        found = [(kind, values[names[at]]) for kind, names in sids.items()]
        if isinstance(part, Species):
            found += [(kind, values[symbols.drugs[kind, at]]) for kind in part.drugs]
        # Another tool may have written the same number with fewer digits.
        return replace(
            part, **{k: value for k, value in found if f"{value:.15g}" != f"{getattr(part, k):.15g}"}
        )

    of_reactions: dict[str, list[str]] = {kind: symbols.parameters[kind] for kind in REACTION_KINDS}
    of_species: dict[str, list[str]] = {kind: symbols.parameters[kind] for kind in EQUATION_KINDS}
    try:
        species = tuple(
            updated(
                species, at, of_species | {Kind.Y0 if species.clamp is None else Kind.CLAMP: symbols.species}
            )
            for at, species in enumerate(network.species)
        )
        reactions = tuple(
            updated(reaction, at, of_reactions) for at, reaction in enumerate(network.reactions)
        )
    except (InputError, KeyError):
        return None
    return replace(network, species=species, reactions=reactions)


def _initial_value(species: Any) -> float:
    return float(
        species.getInitialAmount() if species.isSetInitialAmount() else species.getInitialConcentration()
    )


def _has_only(model: Any, symbols: sbml_logic.Symbols) -> bool:
    """Whether nothing was added that could act on the network's species."""
    added = model.getNumReactions() + model.getNumEvents() + model.getNumInitialAssignments()
    return (
        not added
        and {species.getId() for species in model.getListOfSpecies()} == set(symbols.species)
        and all(compartment.getSize() == 1 for compartment in model.getListOfCompartments())
    )


def _has_mathematics(model: Any, maths: sbml_logic.Mathematics) -> bool:
    found = {("function", function.getId()): function for function in model.getListOfFunctionDefinitions()}
    found |= {
        ("rate" if rule.isRate() else "rule", rule.getVariable()): rule for rule in model.getListOfRules()
    }
    groups = {"function": maths.functions, "rule": maths.assignments, "rate": maths.rates}
    expected = {(kind, sid): formula for kind, group in groups.items() for sid, formula in group.items()}
    return found.keys() == expected.keys() and all(
        _same(found[key].getMath(), parse_maths(formula)) for key, formula in expected.items()
    )


def _same(found: Any, expected: Any) -> bool:
    if (text := libsbml.formulaToL3String(found)) == libsbml.formulaToL3String(expected):
        return True
    # Writing MathML drops brackets that mean nothing, as in a * (b * c).
    written = libsbml.readMathMLFromString(libsbml.writeMathMLToString(expected))
    return bool(text == libsbml.formulaToL3String(written))
