"""From text to a libSBML document and back: safely, and without losing a digit.

A document owns its elements. Keep it in a variable while you use them, or Python crashes.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any
from xml.parsers import expat

import libsbml

from netuq import limits
from netuq.errors import InputError
from netuq.files import PathLike, read_bytes
from netuq.model.maths import Formula, substitute, symbols, to_infix

# Words that libSBML's formula parser, Antimony or libRoadRunner would take for something else.
_RESERVED = """
    time pi exponentiale true false inf infinity nan notanumber avogadro delay rateof lambda piecewise
    and or not xor implies min max abs exp ln log log10 pow power root sqrt floor ceil ceiling factorial rem
    quotient plus minus times divide eq neq gt geq lt leq sin cos tan sec csc cot sinh cosh tanh sech csch
    coth model module end function species compartment const var formula reaction event unit import in at
    is has after ext gene operator dna delete constraint substanceonly
"""
_RESERVED_WORDS = frozenset(_RESERVED.split())
_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_DECLARATION = re.compile(r"\A\s*<\?xml[^>]*\?>")
_STAND_IN = re.compile(r'(?<==")1\.(\d{9})1e-297(?=")')


class Identifiers:
    """Hands out valid SBML IDs, each once."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self.taken = set(taken)
        self._repeats: dict[str, int] = {}

    def fresh(self, wanted: str) -> str:
        """`wanted` if that is valid and free, and otherwise the nearest ID that is."""
        sid = stem = self._valid(wanted)
        while sid in self.taken:
            self._repeats[stem] = self._repeats.get(stem, 1) + 1
            sid = f"{stem}_{self._repeats[stem]}"
        self.taken.add(sid)
        return sid

    def assign(self, names: Sequence[str]) -> list[str]:
        """An ID for each name. Those that are valid as they stand go first, so that they keep themselves."""
        order = sorted(range(len(names)), key=lambda at: self._valid(names[at]) != names[at])
        sids = {at: self.fresh(names[at]) for at in order}
        return [sids[at] for at in range(len(names))]

    @staticmethod
    def _valid(name: str) -> str:
        sid = re.sub(r"\W", "_", name, flags=re.ASCII)
        sid = sid if re.match("[A-Za-z_]", sid) else f"_{sid}"
        return f"{sid}_" if sid.lower() in _RESERVED_WORDS else sid


def maths_node(formula: Formula) -> Any:
    """The syntax tree of a formula. Each of its names is an ID, also one such as `Pi` or `time`."""
    stand_ins = {name: f"s{at}" for at, name in enumerate(symbols(formula))}
    names = {stand_in: name for name, stand_in in stand_ins.items()}
    root = parse_maths(to_infix(substitute(formula, stand_ins)))
    waiting = [root]
    while waiting:
        node = waiting.pop()
        if node.getName() in names:
            node.setName(names[node.getName()])
        waiting.extend(map(node.getChild, range(node.getNumChildren())))
    return root


def parse_maths(formula: str) -> Any:
    """The syntax tree of text that netuq wrote, with IDs that `Identifiers` handed out."""
    node = libsbml.parseL3Formula(formula)
    if node is None:
        raise InputError(f"Cannot write the formula {formula[:200]}: {libsbml.getLastParseL3Error()}")
    return own_node(node)


def own_node(node: Any) -> Any:
    """A node of libSBML's own class. After libSED-ML is imported they come as its class, with other types."""
    return node if type(node) is libsbml.ASTNode else libsbml.ASTNode(node)


def all_elements(document: Any) -> list[Any]:
    """Every element of a document. After libSED-ML is imported, iterating over libSBML's list never ends."""
    elements = document.getListOfAllElements()
    return list(islice(elements, len(elements)))


def xml_text(text: str) -> str:
    """Text for a name attribute: without characters that XML forbids, and safe from libSBML's guess that
    `&amp;` is escaped already."""
    return re.sub(r"&(?=#?\w+;)", "&amp;", _NOT_XML.sub(" ", text))


def read_xml(path: PathLike) -> str:
    """The text of an XML file."""
    return decode_xml(read_bytes(path))


def decode_xml(content: bytes) -> str:
    """XML as text, in the encoding that it declares."""
    declared = re.match(rb"<\?xml[^>]*encoding=[\"']([\w.-]+)", content)
    wide = content[:2] in (b"\xff\xfe", b"\xfe\xff")
    encoding = declared[1].decode() if declared else "utf-16" if wide else "utf-8-sig"
    try:
        return content.decode(encoding)
    except (UnicodeError, LookupError):
        raise InputError(f"This is not XML in the encoding {encoding}. Save the model as UTF-8.") from None


def root_element(text: str) -> str:
    """The outermost element's name, in XML that is complete, has no entities and is not nested too deep."""
    parser = expat.ParserCreate()
    # The names of the children of the document, and of each open element.
    children: list[list[str]] = [[]]

    def start(name: str, _attributes: object) -> None:
        children[-1].append(name)
        if len(children) == 1:
            doctype(name)
        elif len(children) > limits.XML_NESTING:
            limits.require_within("The depth of nested XML elements", len(children), limits.XML_NESTING)
        children.append([])

    def end(_name: str) -> None:
        # libSBML nests the operands of a sum or a product in pairs.
        if len(inside := children.pop()) > limits.OPERATORS and inside[0].endswith(("plus", "times")):
            what, remedy = "The number of operands of a sum or product", "Split it into assignment rules."
            limits.require_within(what, len(inside) - 1, limits.OPERATORS, remedy)

    def doctype(name: str, *_rest: object) -> None:
        if name.lower() == "html" and "<sbml " in text[:1000]:
            raise InputError(
                "This is SBML wrapped in <html>: an HTML tool rewrote it, and broke its tags. "
                "Export the model again, or use its SIF or bnet file."
            )
        if name.lower() == "html":
            raise InputError("This is a web page (HTML), not a model. Download the raw file.")

    def entity(name: str, *_rest: object) -> None:
        raise InputError(f"This XML declares the entity '{name}', which is not safe to expand. Remove it.")

    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.StartDoctypeDeclHandler, parser.EntityDeclHandler = doctype, entity
    parser.SkippedEntityHandler = entity
    if start_of_page := re.match(r"\s*<!doctype\s+(html)", text, re.IGNORECASE):
        doctype(start_of_page[1])
    try:
        parser.Parse(text.lstrip(), False)
    except expat.ExpatError as error:
        fault = "The XML is damaged" if children[0] else "This is not XML"
        raise InputError(f"{fault} at line {error.lineno}: {expat.ErrorString(error.code)}.") from None
    try:
        parser.Parse("", True)
    except expat.ExpatError as error:
        if not text.strip():
            raise InputError("The file is empty.") from None
        raise InputError(
            f"The XML is cut off at line {error.lineno}. Download or save the file again."
        ) from None
    return children[0][0].rpartition(":")[2]


def parse_document(text: str) -> Any:
    """The document of SBML text from anywhere. It has a model, and no other file has been opened for it."""
    if (root := root_element(text)) != "sbml":
        raise InputError(f"This is XML but not SBML: it starts with <{root}>, not <sbml>.")
    document = trusted_document(text)
    if document.getModel() is None:
        raise InputError(f"This SBML holds no model. {next(errors(document), '')}".strip())
    if document.getNamespaces() is None:
        raise InputError("Its <sbml> tag lacks the attribute xmlns. Export the model again.")
    return document


def trusted_document(text: str) -> Any:
    """The document of text that has passed `parse_document` before."""
    declaration = '<?xml version="1.0" encoding="UTF-8"?>'
    return libsbml.readSBMLFromString(declaration + _DECLARATION.sub("", text, count=1))


def errors(document: Any) -> Iterator[str]:
    """The errors that libSBML has logged, each as its line and its most specific words."""
    for error in map(document.getError, range(document.getNumErrors())):
        if error.getSeverity() >= libsbml.LIBSBML_SEV_ERROR:
            detail = re.split(r"\nReference:[^\n]*\n", error.getMessage())[-1].strip()
            yield f"Line {error.getLine()}: {' '.join((detail or error.getShortMessage()).split())}"


def to_text(document: Any) -> str:
    """The document as XML. libSBML writes 15 digits, so a value that needs more goes in afterwards."""
    exact: list[tuple[Any, float]] = []
    for element, attribute in _numbers(document.getModel()):
        value = getattr(element, f"get{attribute}")()
        if (
            getattr(element, f"isSet{attribute}")()
            and math.isfinite(value)
            and float(f"{value:.15g}") != value
        ):
            setter = getattr(element, f"set{attribute}")
            setter(float(f"1.{len(exact):09d}1e-297"))
            exact.append((setter, value))
    text = libsbml.writeSBMLToString(document)
    for setter, value in exact:
        setter(value)
    return _STAND_IN.sub(lambda match: repr(exact[int(match[1])][1]), text) if exact else str(text)


def _numbers(model: Any) -> Iterator[tuple[Any, str]]:
    yield from ((parameter, "Value") for parameter in model.getListOfParameters())
    yield from ((compartment, "Size") for compartment in model.getListOfCompartments())
    for species in model.getListOfSpecies():
        yield species, "InitialAmount" if species.isSetInitialAmount() else "InitialConcentration"
    for reaction in model.getListOfReactions():
        if (law := reaction.getKineticLaw()) is not None:
            yield from ((law.getParameter(at), "Value") for at in range(law.getNumParameters()))
