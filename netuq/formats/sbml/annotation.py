"""The annotation in which an SBML file carries the logic network that it was written from.

It is a record, never an authority: a reader checks it against the file's mathematics, and that wins.
"""

import json
from dataclasses import fields
from typing import Any

from netuq.errors import InputError
from netuq.formats.sbml.document import to_text
from netuq.model.logic.expression import Expression, Operator
from netuq.model.logic.network import LogicNetwork
from netuq.model.logic.parts import Reaction, Species

NAMESPACE = "urn:netuq:network:1"


def annotate(model: Any, network: LogicNetwork) -> None:
    """Record the whole network in a libSBML model, as JSON with a line for each species and reaction."""
    head = json.dumps({"name": network.name, "dialect": network.dialect})[:-1]
    species = ",\n".join(json.dumps(_record(species)) for species in network.species)
    reactions = ",\n".join(json.dumps(_record(reaction)) for reaction in network.reactions)
    text = f'{head},\n"species": [\n{species}],\n"reactions": [\n{reactions}]}}'
    for markup in "&<>":
        text = text.replace(markup, f"\\u{ord(markup):04x}")
    model.appendAnnotation(f'<netuq:network xmlns:netuq="{NAMESPACE}">{text}</netuq:network>')


def text_with_annotation(document: Any, network: LogicNetwork) -> str:
    """Another tool's document as XML, with this network in place of any that it recorded."""
    model = document.getModel()
    # libSBML would parse the other annotations again, and then drop, or crash on, RDF that it does not know.
    others = "".join(child.toXMLString() for child in _children(model) if child.getURI() != NAMESPACE)
    model.unsetAnnotation()
    annotate(model, network)
    return to_text(document).replace("<netuq:network ", f"{others}<netuq:network ", 1)


def is_annotated(model: Any) -> bool:
    """Whether a libSBML model carries the annotation, readable or not."""
    return _element(model) is not None


def annotated_network(model: Any) -> LogicNetwork | None:
    """The network that a libSBML model records, or None if there is none or it is damaged."""
    element = _element(model)
    if element is None:
        return None
    try:
        record = json.loads(
            "".join(element.getChild(at).getCharacters() for at in range(element.getNumChildren()))
        )
        species = tuple(Species(**_fields(fields)) for fields in record["species"])
        reactions = tuple(Reaction(**_fields(fields)) for fields in record["reactions"])
        return LogicNetwork(species, reactions, str(record["name"]), record["dialect"])
    except (InputError, ValueError, TypeError, KeyError, AttributeError, RecursionError, OverflowError):
        return None


def remove_annotation(model: Any) -> None:
    """Take the record out of a libSBML model."""
    if is_annotated(model):
        model.removeTopLevelAnnotationElement("network", NAMESPACE)


def _children(model: Any) -> list[Any]:
    annotation = model.getAnnotation()
    return (
        [] if annotation is None else [annotation.getChild(at) for at in range(annotation.getNumChildren())]
    )


def _element(model: Any) -> Any:
    return next((child for child in _children(model) if child.getURI() == NAMESPACE), None)


def _record(part: Species | Reaction) -> dict[str, Any]:
    """The fields that are not at their defaults. A reactant is a postfix list of IDs and operators."""
    values = ((field, getattr(part, field.name)) for field in fields(part))
    return {
        field.name: value if isinstance(value, str | tuple) else float(value)
        for field, value in values
        if value != field.default
    }


def _fields(record: dict[str, Any]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, value in record.items():
        if name == "reactants":
            found[name] = tuple(map(_expression, value))
        elif name == "notes":
            found[name] = tuple((str(header), str(text)) for header, text in value)
        else:
            found[name] = str(value) if name in ("id", "name", "module", "product") else float(value)
    return found


def _expression(tokens: list[Any]) -> Expression:
    expression = tuple(
        token if isinstance(token, str) else Operator(token[0], int(token[1])) for token in tokens
    )
    pending = 0
    for token in expression:
        kind, arity = ("and", 0) if isinstance(token, str) else token
        if not (0 <= arity <= pending and (kind in ("and", "or") or (kind, arity) == ("not", 1))):
            raise ValueError(token)
        pending += 1 - arity
    if pending != 1:
        raise ValueError(tokens)
    return expression
