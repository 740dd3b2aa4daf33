"""The models, experiments and problems that a study names, each read once."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import netuq as nq
from netuq.analysis import keywords
from netuq.errors import InputError, Problems, joined, listed, located
from netuq.files import PathLike
from netuq.formats.yaml import Section
from netuq.model.base import Model
from netuq.model.conditions import ConditionLike
from netuq.model.maths import Formula, to_infix
from netuq.model.parameters import REACTION_KINDS
from netuq.runtime.fingerprints import file_hash, fingerprint
from netuq.studies.file.forms import Context, checked_options
from netuq.studies.folder.manifest import Input, assignments, reading_options

# Of a formula or a condition that the methods spell out.
_LONGEST = 120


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
            methods=" ".join(_problem_methods(value)) if isinstance(value, nq.Problem) else "",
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
        details = [
            f"read with {reading_options(given)}" if reading_options(given) else "",
            f"in the groups {joined(edits['groups'])}" if edits.get("groups") else "",
            f"with {assignments(given['set'])}" if given.get("set") else "",
        ]
        # A model is described as its file has it, since its settings follow.
        subject = _described(as_read if role == "model" else value)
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


def _problem_methods(problem: nq.Problem) -> Iterator[str]:
    """What the likelihood rests on, which no analysis states."""
    observables = [
        f"{name} as {_short(each.formula)}"
        + ("" if each.noise is None else f" with {each.distribution} noise of {_short(each.noise)}")
        + ("" if each.transformation == "lin" else f" on the {each.transformation} scale")
        for name, each in problem.unscaled_readings.items()
        if name in problem.data.observables
    ]
    if observables:
        yield f"The problem {problem.name} modelled the measurements of {listed(observables)}."
    if any(row.sd is not None for row in problem.data):
        yield "A measurement with its own standard deviation had that as its noise."
    if problem.signals:
        yield f"Its inputs were {assignments(dict(problem.signals))}."
    conditions = {name: assignments(given) for name, given in problem.conditions.items()}
    if named := [f"{name} ({text})" for name, text in conditions.items() if 0 < len(text) <= _LONGEST]:
        yield f"Its conditions included {listed(named)}."


def _short(formula: Formula) -> str:
    return text if len(text := to_infix(formula)) <= _LONGEST else "its given formula"


def _shared_values(model: Model) -> str:
    """Those that every regulated reaction has. A Boolean model's file lacks them."""
    reactions = model.reactions if isinstance(model, nq.LogicNetwork) else ()
    values = {
        kind: {getattr(each, kind) for each in reactions if not each.is_input} for kind in REACTION_KINDS
    }
    shared = [f"{kind}={min(found):g}" for kind, found in values.items() if len(found) == 1]
    return f"; {', '.join(shared)} in each regulated reaction" if shared else ""


def _described(value: object) -> str:
    if isinstance(value, nq.LogicNetwork | nq.KineticModel):
        kind = "logic network" if value.kind == "logic" else "kinetic model"
        size = f"{len(value.species_ids)} species, {len(value.reactions)} reactions"
        return f"the {kind} {value.name} ({size}{_shared_values(value)})"
    if isinstance(value, nq.Experiments):
        return f"{len(value)} experimental outcomes ({value.name})"
    if isinstance(value, nq.Problem):
        return f"{_described(value.model)} with {len(value.data)} measurements"
    return ""
