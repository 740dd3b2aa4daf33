"""Flattens a model of submodels (the comp package). Other files are read only from the model's own folder."""

from __future__ import annotations

import posixpath
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import libsbml

from netuq import limits
from netuq.errors import InputError, located
from netuq.formats.sbml.document import decode_xml, errors, parse_document, to_text

# The content of a file, by its path from the folder of the main model.
Neighbours = Callable[[str], bytes]


def is_composed(document: Any) -> bool:
    """Whether the document's model has submodels."""
    plugin = document.getModel().getPlugin("comp")
    return plugin is not None and plugin.getNumSubmodels() > 0


def flattened(document: Any, neighbours: Neighbours) -> str:
    """The text of one model that holds all submodels. Their IDs become `submodel__id`."""
    # libSBML opens whatever path a document names, so it is given only checked copies.
    with tempfile.TemporaryDirectory() as folder:
        copies = _Copies(Path(folder), neighbours)
        copies.redirect(document, "")
        limits.require_within("The number of submodels", copies.submodels(document, ""), limits.SUBMODELS)
        document.setLocationURI(f"file:{Path(folder, 'main.xml').as_posix()}")
        document.getErrorLog().clearLog()
        options = libsbml.ConversionProperties()
        options.addOption("flatten comp", True)
        options.addOption("performValidation", False)
        options.addOption("basePath", folder)
        if document.convert(options) != libsbml.LIBSBML_OPERATION_SUCCESS:
            causes = [error for error in errors(document) if "attempt to flatten" not in error]
            raise InputError(f"The submodels cannot be joined. {' '.join(causes[:3])}")
    return to_text(document)


class _Copies:
    """The files that a document refers to, checked and copied into one folder."""

    def __init__(self, folder: Path, neighbours: Neighbours) -> None:
        self._folder, self._neighbours = folder, neighbours
        self._names: dict[str, str] = {}
        self._documents: dict[str, Any] = {}
        self._counts: dict[tuple[int, str], int | None] = {}

    def redirect(self, document: Any, base: str) -> None:
        plugin = document.getPlugin("comp")
        for external in plugin.getListOfExternalModelDefinitions() if plugin is not None else ():
            source = external.getSource().removeprefix("file:").replace("\\", "/")
            path = posixpath.normpath(posixpath.join(base, source))
            if ":" in path or path.startswith(("/", "../")):
                raise InputError(
                    f"A submodel comes from '{external.getSource()}'. netuq reads only files in the "
                    "model's own folder, so put a copy there and give its name as the source."
                )
            external.setSource(self._names.get(path) or self._copy(path))

    def _copy(self, path: str) -> str:
        name = self._names[path] = f"{len(self._names)}.xml"
        limits.require_within("The number of files with submodels", len(self._names), limits.SUBMODEL_FILES)
        with located(f"the submodel file {path}"):
            document = self._documents[name] = parse_document(decode_xml(self._neighbours(path)))
            self.redirect(document, posixpath.dirname(path))
        (self._folder / name).write_text(to_text(document), encoding="utf-8")
        return name

    def submodels(self, document: Any, model_id: str, depth: int = 0) -> int:
        """How many submodels a model unfolds to. A few lines can define billions, or a circle."""
        key, plugin = (id(document), model_id), document.getPlugin("comp")
        if depth > limits.SUBMODEL_FILES:
            raise InputError(
                f"The submodel {model_id} contains itself, or nests more than {limits.SUBMODEL_FILES} deep."
            )
        if (count := self._counts.get(key)) is not None or plugin is None:
            return count or 0
        if (external := plugin.getExternalModelDefinition(model_id)) is not None:
            count = self.submodels(self._documents[external.getSource()], external.getModelRef(), depth + 1)
        else:
            model = plugin.getModelDefinition(model_id)
            if model is None and model_id not in ("", document.getModel().getId()):
                raise InputError(f"A submodel refers to the model '{model_id}', which is not defined.")
            parts = (document.getModel() if model is None else model).getPlugin("comp").getListOfSubmodels()
            count = sum(1 + self.submodels(document, part.getModelRef(), depth + 1) for part in parts)
        self._counts[key] = count
        return count
