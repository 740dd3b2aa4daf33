"""Antimony, Tellurium's text form of SBML."""

from __future__ import annotations

import re
import threading
from pathlib import Path, PureWindowsPath

import antimony

from netuq import limits
from netuq.errors import InputError, located
from netuq.files import read_bytes, read_text, write_text
from netuq.formats.sbml import core as sbml
from netuq.formats.sbml.annotation import remove_annotation
from netuq.formats.sbml.document import parse_document, read_xml, to_text, trusted_document
from netuq.model.base import Model
from netuq.model.logic.network import LogicNetwork

# The library keeps what it has loaded in global state.
_lock = threading.Lock()
# The library's code for that type of symbol.
_ALL_SPECIES = 1
_COMMENT = re.compile(r'("[^"\n]*")|```.*?```|/\*.*?\*/|(?://|#)[^\n]*', re.DOTALL)
_IMPORT = re.compile(r'\bimport[\s\\]*"([^"]*)"')
_IMPORT_OR_NAME = re.compile(rf'{_IMPORT.pattern}|"[^"\r\n]*"')
_DEFINITION_OR_USE = re.compile(r"\b(?:model|module)\s+\*?\s*(\w+)|\b(end)\b|\b(\w+)\s*\(")


def read(path: Path) -> Model:
    """The main model of an Antimony file. It may import files from its own folder."""
    text = read_text(path)
    with located(path), _lock:
        _check(text, path.parent, {path.name}, {})
        try:
            antimony.addDirectory(str(path.parent))
            if antimony.loadAntimonyString(text + "\n") < 0:
                raise InputError(_last_error())
            document = antimony.getSBMLString(antimony.getMainModuleName())
        finally:
            antimony.clearDirectories()
            antimony.clearPreviousLoads()
        model = sbml.from_text(document, path.stem, lambda name: read_bytes(path.parent / name))
        if not getattr(model, "variables", True):
            raise InputError("This Antimony text defines no species and nothing that changes.")
        return model


def write(model: Model, path: Path) -> list[str]:
    """Write a model's equations and values."""
    document = trusted_document(sbml.to_sbml(model))
    element = document.getModel()
    remove_annotation(element)
    # Antimony has no way to write a quotation mark in a name, nor its own end mark in notes.
    lists = (element.getListOfSpecies(), element.getListOfParameters(), element.getListOfReactions())
    for part in (element, *element.getListOfCompartments(), *(part for some in lists for part in some)):
        if part.isSetName() and part.getLevel() > 1:
            part.setName(re.sub(r"[\\\s]", " ", part.getName().replace('"', "'")))
    with _lock:
        try:
            if antimony.loadSBMLString(to_text(document).replace("```", "'''")) < 0:
                raise InputError(f"Antimony cannot hold {model.name}: {_last_error()}")
            text = antimony.getAntimonyString(antimony.getMainModuleName())
            written = set(antimony.getSymbolNamesOfType(antimony.getMainModuleName(), _ALL_SPECIES))
        finally:
            antimony.clearPreviousLoads()
    write_text(path, _in_order(text, [species.getId() for species in element.getListOfSpecies()], written))
    if isinstance(model, LogicNetwork):
        return [
            "Antimony holds the network's equations but not its rules, so it loads again as a kinetic model."
        ]
    if element.isSetAnnotation() or (
        element.getPlugin("layout") and element.getPlugin("layout").getNumLayouts()
    ):
        return ["Antimony keeps only some of SBML's annotations and layout. Save as .xml to keep them all."]
    return []


def _in_order(text: str, ids: list[str], written: set[str]) -> str:
    """Antimony orders species by their first mention, so a first line names them all."""
    # An ID that is a word of the language gets an underscore.
    names = [name for id_ in ids if (name := id_ if id_ in written else f"{id_}_") in written]
    order = rf"\1// Order of the species:\n\1species {', '.join(names)};\n\n\g<0>"
    return re.sub("(?m)^( *)// Compartments and Species:$", order, text, count=1) if names else text


def _check(text: str, folder: Path, seen: set[str], submodels: dict[str, int]) -> None:
    """Refuse what would make the library open a file outside the folder, overflow its stack, or stall."""
    if text.lstrip().startswith("<"):
        raise InputError("This is XML or a web page, not Antimony. If it is SBML, give it the suffix .xml.")
    if "\0" in text:
        raise InputError("This is not Antimony text.")
    code, depth = _COMMENT.sub(lambda match: match[1] or " ", text), 0
    imports = [name for name in _IMPORT_OR_NAME.findall(code) if name]
    # Words and brackets in a display name are no code, unless an open quote leaves in doubt where names are.
    if '"' in (without_names := _IMPORT_OR_NAME.sub(" ", code)):
        imports = _IMPORT.findall(code)
    else:
        code = without_names
    for bracket in re.findall("[()]", code):
        depth += 1 if bracket == "(" else -1
        limits.require_within("The depth of brackets", depth, limits.XML_NESTING)
    for statement in re.split(r"(?<!\\)[;\n]", code):
        what, remedy = "The number of operators in one formula", "Split it into several assignment rules."
        limits.require_within(what, sum(map(statement.count, "+-*/^")), limits.OPERATORS, remedy)
    for name in imports:
        if PureWindowsPath(name).anchor or ".." in PureWindowsPath(name).parts:
            raise InputError(f"It imports '{name}'. netuq reads only files in the model's own folder.")
        if name not in seen:
            seen.add(name)
            with located(name):
                if read_bytes(folder / name).lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
                    document = parse_document(read_xml(folder / name))
                    plugin = document.getPlugin("comp")
                    if plugin is not None and plugin.getNumExternalModelDefinitions():
                        raise InputError(
                            "Imported SBML cannot refer to further files. Convert it with netuq first."
                        )
                else:
                    _check(read_text(folder / name), folder, seen, submodels)
    _count_submodels(code, submodels)


def _count_submodels(code: str, counts: dict[str, int]) -> None:
    """Note how many submodels each model unfolds to. A few lines can define billions."""
    # The empty name is that of whatever stands outside a definition.
    current = ""
    for defined, end, used in _DEFINITION_OR_USE.findall(code):
        if defined or end:
            current = defined
        counts.setdefault(current, 0)
        if used and used in counts:
            counts[current] += 1 + counts[used]
            limits.require_within("The number of submodels", counts[current], limits.SUBMODELS)


def _last_error() -> str:
    try:
        message = antimony.getLastError()
    except UnicodeDecodeError as error:
        # The library quotes only the first byte of a character that it does not know.
        message = f"{error.object.decode(errors='replace')} Use only ASCII outside comments and quotes."
    return " ".join(message.replace("Error in model string, l", "L").split())[:600]
