"""The models, experiments and problems that a study names, each read once."""

from __future__ import annotations

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import netuq as nq
from netuq.analysis import keywords
from netuq.errors import InputError, Problems, joined, located
from netuq.files import PathLike
from netuq.formats.yaml import Section
from netuq.model.base import Model
from netuq.model.conditions import ConditionLike
from netuq.runtime.fingerprints import file_hash, fingerprint
from netuq.studies.file.descriptions import described, problem_methods
from netuq.studies.file.forms import Context, checked_options
from netuq.studies.folder.manifest import Input, assignments, reading_options


def _changed(model: Model, *, set: ConditionLike = None) -> Model:
    return model.set(set)


def _experiments(source: PathLike, *, control: str | None = None) -> nq.Experiments:
    return nq.load_experiments(source, control=control)


def _selected(experiments: nq.Experiments, *, groups: list[str] | None = None) -> nq.Experiments:
    return experiments.group(*groups) if groups else experiments


def _as_it_is(problem: nq.Problem) -> nq.Problem:
    return problem


class _Role(NamedTuple):
    """An input's type, the function that reads it, and what a study may then do to it."""

    type: type
    read: Callable[..., Any]
    edit: Callable[..., Any]


ROLES = {
    "model": _Role(Model, nq.load, _changed),
    "experiments": _Role(nq.Experiments, _experiments, _selected),
    "problem": _Role(nq.Problem, nq.load_problem, _as_it_is),
}


class Inputs:
    """Reads inputs as a section gives them, or else as the study's top level does."""

    def __init__(self, top: Section, folder: Path) -> None:
        self._top, self._context = top, Context(folder, {})
        self._read: dict[str, Any] = {}
        self.records: list[Input] = []

    def of(self, role: str, section: Section, key: str) -> Any:
        """The input under a section's key. A mapping without `file` amends the top level's."""
        given = _as_section(section, key)
        if "file" not in given:
            given = _amended(given, _as_section(self._top, role))
        identity = fingerprint((role, given.copy()))
        if identity not in self._read:
            self._read[identity] = self._loaded(role, given)
        return self._read[identity]

    def note(self, role: str, path: Path | str, value: object = None, description: str = "") -> None:
        """Record a file or a bundled name, and the fingerprint of what was read from it."""
        is_file = isinstance(path, Path) and path.is_file()
        folder = self._context.folder
        record = Input(
            role=role,
            source=Path(path).relative_to(folder).as_posix()
            if Path(path).is_relative_to(folder)
            else str(path),
            sha256=file_hash(Path(path)) if is_file else None,
            content=None if value is None else fingerprint(value),
            description=description,
            methods=" ".join(problem_methods(value)) if isinstance(value, nq.Problem) else "",
        )
        if record not in self.records:
            self.records.append(record)

    def _loaded(self, role: str, given: Section) -> Any:
        _, read, edit = ROLES[role]
        reading, editing = (dict(list(keywords(function).items())[1:]) for function in (read, edit))
        problems = Problems()
        given.refuse_unknown(["file", *reading, *editing], f"key of the {role}:", problems)
        options = checked_options(given, reading, self._context, problems)
        edits = checked_options(given, editing, self._context, problems)
        problems.raise_if_any()
        with located(given.place("file")):
            if not isinstance(given.get("file"), str):
                raise InputError(f"Name the {role}, here or at the top of the study: '{role}: FILE'.")
            source = self._source(given["file"])
            as_read = read(source, **options)
        with located(given.place(next(iter(edits), "file"))):
            value = edit(as_read, **edits)
        read_with = reading_options(given)
        details = [
            f"read with {read_with}" if read_with else "",
            f"in the groups {joined(edits['groups'])}" if edits.get("groups") else "",
            f"with {assignments(given['set'])}" if given.get("set") else "",
        ]
        # A model is described as its file has it, since its settings follow.
        subject = described(as_read if role == "model" else value)
        self.note(role, source, value, " ".join(filter(None, [subject, *details])))
        return value

    def _source(self, name: str) -> Path | str:
        """A path beside the study, or a bundled name. The current folder plays no part."""
        path = self._context.path(name)
        if not re.fullmatch(r"[\w-]{1,64}", name) or path.is_file():
            return path
        # A folder counts if it holds a model's tables or a problem, and not if it holds results.
        if any(path.glob("*species.[ct]sv")) or any(path.glob("*.y*ml")):
            return path
        if Path(name).is_file():
            raise InputError(f"'{name}' is in the current folder, but paths are relative to the study file.")
        return name


def _as_section(section: Section, key: str) -> Section:
    value = section.get(key)
    if isinstance(value, Section):
        return value
    made = Section(section.place(key))
    if key in section:
        made["file"] = value
    return made


def _amended(given: Section, base: Section) -> Section:
    merged = given.over(base)
    if "set" in given and "set" in base:
        merged["set"] = "; ".join(map(assignments, (base["set"], given["set"])))
    return merged
