"""A study file, checked and with its inputs read: all that can be known before the work starts."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from netuq.analysis import Analysis, Keyword, keywords, result_type
from netuq.bundled import file_or_bundled
from netuq.catalogue import ANALYSES
from netuq.errors import InputError, Problems, located, require_choice, require_count
from netuq.files import PathLike, read_text
from netuq.formats.yaml import Section, parse
from netuq.options import LongAnalysis
from netuq.results import Result
from netuq.studies.file.forms import Context, Reference, checked_options
from netuq.studies.file.inputs import ROLES, Inputs
from netuq.studies.folder.manifest import Input
from netuq.studies.folder.saving import Kept

_NAME = re.compile(r"(?!(?:con|prn|aux|nul|com\d|lpt\d)$)[a-z0-9][\w-]{0,63}", re.ASCII | re.IGNORECASE)
# The keys of every entry, beside the options of its analysis.
_WORDS = dict.fromkeys(("run", "name", "title", "note", "section"), Keyword((str,), None))
_ENTRY_KEYS = _WORDS | {"figures": Keyword((tuple[str, ...],), None), "arrays": Keyword((bool,), True)}


@dataclass(frozen=True, kw_only=True)
class Heading:
    """The top level of a study, apart from its inputs and analyses."""

    title: str = ""
    description: str = ""
    seed: int | None = None
    figure_formats: tuple[Literal["png", "pdf", "svg"], ...] = ("png",)
    references: tuple[str, ...] = ()


@dataclass(frozen=True)
class Step:
    """One analysis. `arguments` are ready for its declaration, but for each `Reference` among them."""

    name: str
    run: str
    title: str
    note: str
    section: str
    kept: Kept
    place: str
    arguments: Mapping[str, Any]
    # What the file says, for the record.
    written: Mapping[str, Any]

    @property
    def declaration(self) -> type[Analysis[Result]]:
        """The class that declares the analysis."""
        return ANALYSES[self.run].declaration

    @property
    def needs(self) -> list[str]:
        """The earlier analyses whose results it takes."""
        return [value.name for value in leaves(self.arguments) if isinstance(value, Reference)]


@dataclass(frozen=True)
class Study:
    """A study that is ready to run."""

    file: Path
    text: str
    heading: Heading
    steps: tuple[Step, ...]
    inputs: tuple[Input, ...]


def leaves(value: object) -> Iterator[object]:
    """The values inside nested lists and mappings."""
    if type(value) in (list, tuple) or isinstance(value, dict):
        for item in value.values() if isinstance(value, dict) else value:  # type: ignore[attr-defined]
            yield from leaves(item)
    else:
        yield value


def bundled_studies() -> dict[str, Path]:
    """The file of each bundled study, by name."""
    return {path.stem: path for path in sorted(Path(__file__).parents[1].glob("*.yaml"))}


def load_study(source: PathLike) -> Study:
    """Read and check a study, given as a path or a bundled name. One error lists all its faults."""
    file = file_or_bundled(source, "study", bundled_studies())
    text = read_text(file)
    top = parse(text, str(source), "It is not a study file. `netuq init MODEL` writes one to start from.")
    problems, folder = Problems(), file.absolute().parent
    top.refuse_unknown([*keywords(Heading), *ROLES, "defaults", "analyses"], "key", problems)
    heading = Heading(**checked_options(top, keywords(Heading), Context(folder, {}), problems))
    with problems.at(top.place("seed")):
        require_count("The seed", heading.seed or 0, least=0)
    problems.raise_if_any()
    planner = _Planner(top, folder, Inputs(top, folder))
    planner.add_all()
    return Study(file, text, heading, tuple(planner.steps), tuple(planner.inputs.records))


@dataclass
class _Planner:
    top: Section
    folder: Path
    inputs: Inputs
    steps: list[Step] = field(default_factory=list)
    types: dict[str, type] = field(default_factory=dict)
    problems: Problems = field(default_factory=Problems)
    offered: set[str] = field(default_factory=set)

    @property
    def defaults(self) -> Section:
        defaults = self.top.get("defaults") or Section("")
        if not isinstance(defaults, Section):
            raise InputError(f"{self.top.place('defaults')}: defaults takes options, as in 'until: 40'.")
        return defaults

    def add_all(self) -> None:
        entries, place = self.top.get("analyses"), self.top.place("analyses")
        if not (isinstance(entries, list) and entries):
            raise InputError(
                f"{place}: a study needs a list of analyses, each starting like '- run: validate'."
            )
        for role in filter(self.top.__contains__, ROLES):
            with self.problems.at(""):
                self.inputs.of(role, self.top, role)
        self.problems.raise_if_any()
        for entry in entries:
            with self.problems.at(""):
                self.add(entry if isinstance(entry, Section) else _bare(entry, place))
        if not self.problems.messages:
            self.defaults.refuse_unknown(sorted(self.offered), "option of these analyses:", self.problems)
        # A fault in the defaults is met once for each analysis.
        self.problems.messages = list(dict.fromkeys(self.problems.messages))
        self.problems.raise_if_any()

    def add(self, entry: Section) -> str:
        if "run" not in entry:
            meant = next((key for key in entry if key in ANALYSES or sorted(key.lower()) == [*"nru"]), "")
            kind = meant if meant in ANALYSES else entry.get(meant, "validate")
            raise InputError(f"{entry.start}: an analysis needs the key 'run', as in '- run: {kind}'.")
        with located(entry.place("run")):
            require_choice("analysis", entry["run"], list(ANALYSES))
        run, analysis = entry["run"], ANALYSES[entry["run"]]
        wanted = options_of(run)
        if "network" in wanted and "model" in entry and "network" not in entry:
            # The function calls its model a network, and a study need not know that.
            entry = entry.over(Section(""))
            entry["network"], entry.places["network"] = entry.pop("model"), entry.place("model")
        for key in entry.keys() & keywords(LongAnalysis).keys():
            raise InputError(
                f"{entry.place(key)}: a study does not say where it runs. Give that to `netuq run`."
            )
        entry.refuse_unknown([*_ENTRY_KEYS, *wanted], f"key of {run}:", self.problems)
        supplied = self._supplied(entry, wanted)
        plain = {key: keyword for key, keyword in wanted.items() if key not in supplied}
        self.offered.update(plain)
        given = entry.over(self.defaults, only=plain)
        context = Context(self.folder, self.types)
        options = checked_options(given, plain, context, self.problems)
        words = checked_options(entry, _ENTRY_KEYS, context, self.problems)
        for path in leaves(options):
            if isinstance(path, Path):
                self.inputs.note("table", path)
        with located(entry.place("name")):
            name = self._name(words.get("name"), run)
        section = words.get("section", self.steps[-1].section if self.steps else "")
        title = words.get("title") or (f"{analysis.title}: {name}" if "name" in words else analysis.title)
        if "title" not in words and any(step.title == title for step in self.steps):
            title += f" ({1 + sum(step.run == run for step in self.steps)})"
        written = {key: value for key, value in given.items() if key not in _WORDS}
        kept = Kept(words.get("figures"), words.get("arrays", True))
        labels = name, run, title, words.get("note", ""), section
        self.steps.append(Step(*labels, kept, entry.start, supplied | options, written))
        self.types[name] = result_type(analysis.declaration)
        return name

    def _name(self, name: str | None, run: str) -> str:
        taken = {earlier.lower() for earlier in self.types}
        if name is None:
            stem = re.sub(r"[._]", "-", run)
            names = (stem if count == 1 else f"{stem}-{count}" for count in range(1, len(taken) + 2))
            return next(free for free in names if free not in taken)
        if not _NAME.fullmatch(name):
            raise InputError(
                f"'{name[:80]}' must name a folder. Use letters, digits, '-' and '_', or a title."
            )
        if name.lower() in taken:
            raise InputError(f"An earlier analysis is named '{name}' too. Give each its own name.")
        return name

    def _supplied(self, entry: Section, wanted: Mapping[str, Keyword]) -> dict[str, Any]:
        """The arguments that are inputs, and the earlier results that the entry leaves unsaid."""
        supplied: dict[str, Any] = {}
        context = Context(self.folder, self.types)
        for key, keyword in wanted.items():
            roles = [role for role in ROLES if keyword.classes(ROLES[role].type)]
            earlier = [name for kind in keyword.classes(Result) for name in context.supplying(kind)]
            if roles and entry.get(key) in earlier:
                supplied[key] = Reference(entry[key])
            elif roles and (key in entry or keyword.required):
                supplied[key] = self._input(key if key in roles else roles[0], entry, key)
            elif keyword.required and key not in entry and (kinds := keyword.classes(Result)):
                supplied[key] = Reference(self._latest(kinds[0], entry, key))
        return supplied

    def _input(self, role: str, entry: Section, key: str) -> Any:
        name = entry.get(key)
        if role == "model" and isinstance(name, str) and hasattr(self.types.get(name), "best_model"):
            return Reference(name, fitted=True)
        return self.inputs.of(role, entry, key)

    def _latest(self, kind: type, entry: Section, key: str) -> str:
        if names := Context(self.folder, self.types).supplying(kind):
            return names[-1]
        if key == "validation":
            return self.add(_bare("validate", entry.start))
        raise InputError(f"{entry.start}: {entry['run']} needs a {key}, and no earlier analysis gives one.")


def _bare(run: object, place: str) -> Section:
    """An entry that is only the name of its analysis."""
    entry = Section(place)
    entry["run"] = run
    return entry


def options_of(run: str) -> dict[str, Keyword]:
    """What a study may give an analysis: all but where it runs."""
    declared = keywords(ANALYSES[run].declaration)
    return {key: keyword for key, keyword in declared.items() if key not in keywords(LongAnalysis)}
