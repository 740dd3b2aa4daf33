"""COMBINE archives: the SBML model inside one, and a new one with a SED-ML time course."""

from __future__ import annotations

import posixpath
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import unquote
from xml.etree import ElementTree

from netuq.errors import InputError, listed, located, warn
from netuq.files import PathLike, replacing
from netuq.formats.archives import open_archive
from netuq.formats.sbml import core as sbml
from netuq.formats.sbml.document import decode_xml, root_element
from netuq.formats.sbml.sedml import time_course
from netuq.model.base import Model
from netuq.model.logic.network import LogicNetwork
from netuq.model.times import POINTS, natural_end

_SPECIFICATIONS = "http://identifiers.org/combine.specifications/"
_KINETIC_END = 100.0


def read(path: Path, **import_options: Any) -> Model:
    """The archive's only SBML model, or the one that is its master file or that its SED-ML simulates."""
    with open_archive(path) as archive:
        members = {_normal(name): name for name in archive.namelist() if not _is_clutter(name)}
        contents = {
            name: archive.read(member)
            for name, member in members.items()
            if not name.lower().endswith((".png", ".pdf", ".jpg", ".h5", ".csv", ".tsv"))
        }
    with located(path):
        name = _main_model(contents)
    with located(f"{path}, {name}"):

        def neighbour(relative: str) -> bytes:
            if (member := posixpath.join(posixpath.dirname(name), relative)) not in contents:
                raise InputError("The archive has no such file.")
            return contents[member]

        return sbml.from_text(decode_xml(contents[name]), path.stem, neighbour, **import_options)


def write(model: Model, path: Path) -> list[str]:
    """Write an archive with a time course of the default length."""
    if isinstance(model, LogicNetwork):
        save_archive(model, path)
        return []
    save_archive(model, path, until=_KINETIC_END)
    return [f"The archive runs the model to time {_KINETIC_END:g}. Choose another end with save_archive()."]


def save_archive(
    model: Model,
    path: PathLike,
    *,
    until: float | None = None,
    points: int = POINTS,
    readouts: Iterable[str] | None = None,
) -> None:
    """Write a COMBINE archive (.omex): the model as SBML, and a SED-ML time course with a table and a plot.

    The options are those of `simulate`. Tellurium executes the archive to the same numbers.
    """
    text = sbml.to_sbml(model)
    experiment = time_course(
        model, text, "model.xml", natural_end(model) if until is None else until, points, readouts
    )
    manifest = ElementTree.Element("omexManifest", xmlns=f"{_SPECIFICATIONS}omex-manifest")
    for location, kind in {".": "omex", "model.xml": "sbml", "simulation.sedml": "sed-ml"}.items():
        master = str(kind == "sed-ml").lower()
        ElementTree.SubElement(
            manifest, "content", location=location, format=_SPECIFICATIONS + kind, master=master
        )
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, root in {"manifest.xml": manifest, "simulation.sedml": experiment}.items():
            ElementTree.indent(root)
            archive.writestr(name, ElementTree.tostring(root, encoding="UTF-8", xml_declaration=True))
        archive.writestr("model.xml", text)


def _main_model(contents: dict[str, bytes]) -> str:
    models = [
        name
        for name, content in contents.items()
        if b"<sbml" in content[:65_536] and b"<sedML" not in content[:65_536]
    ]
    models = [name for name in models if contents[name].lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<")]
    if not models:
        raise InputError(f"The archive holds no SBML model. Its files are: {listed(contents) or 'none'}.")
    entries = [
        location
        for name in contents
        if posixpath.basename(name) == "manifest.xml"
        for location in _references(contents, name, "content", "location")
    ]
    masters = [name for name, entry in entries if entry.get("master") in ("true", "1")]
    experiments = [name for name, content in contents.items() if b"<sedML" in content[:65_536]]
    simulated = [source for name in experiments for source in _references(contents, name, "model", "source")]
    composed = [name for name in models if b"externalModelDefinition" in contents[name]]
    parts = [
        name
        for file in composed
        for name, _ in _references(contents, file, "externalModelDefinition", "source")
    ]
    for preferred in (masters, [name for name, _ in simulated], set(models).difference(parts)):
        if len(found := [name for name in models if name in preferred]) == 1:
            if any(
                name == found[0] and element.find("{*}listOfChanges/*") is not None
                for name, element in simulated
            ):
                warn(f"The archive's SED-ML changes {found[0]} for its runs. netuq reads it unchanged.")
            return found[0]
    raise InputError(f"The archive holds several models: {listed(models)}. Unpack it, and load one of them.")


def _references(
    contents: dict[str, bytes], name: str, tag: str, attribute: str
) -> list[tuple[str, ElementTree.Element]]:
    """The members that some elements of an XML member point to, each with its element."""
    with located(name):
        text = decode_xml(contents[name]).lstrip()
        root_element(text)
        try:
            root = ElementTree.fromstring(text)
        except ElementTree.ParseError as error:
            raise InputError(f"The XML is damaged: {error}.") from None
    found = []
    for element in root.iterfind(f".//{{*}}{tag}"):
        target = next((value for key, value in element.items() if key.rpartition("}")[2] == attribute), "")
        found.append((_normal(posixpath.join(posixpath.dirname(name), unquote(target).lstrip("/"))), element))
    return found


def _normal(name: str) -> str:
    return posixpath.normpath(name.replace("\\", "/"))


def _is_clutter(name: str) -> bool:
    return name.endswith("/") or name.startswith("__MACOSX/")
