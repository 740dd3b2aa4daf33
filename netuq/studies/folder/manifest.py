"""manifest.json: what a result folder holds, and how it was made."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, ValidationError

from netuq.errors import InputError
from netuq.files import read_text
from netuq.results import Uncertainty

FORMAT = "netuq-results"
FORMAT_VERSION = 1
MANIFEST = "manifest.json"
REPORT = "report.html"

# netuq reads and deletes the files that a manifest lists, so none may lie outside its folder.
_Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*$")]
_FileName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*\.[a-z]+$")]


class Input(BaseModel):
    """A file or a bundled name. `content` is the fingerprint of all that was read through it."""

    role: str
    source: str
    sha256: str | None
    content: str | None
    description: str
    methods: str = ""


class Table(BaseModel):
    """A CSV file, with the pandas type of each column. The first `index` columns label the rows."""

    file: _FileName
    rows: int
    index: int
    types: list[str]


class Record(BaseModel):
    """One analysis. Its files are in the folder `name`, and `key` is the hash of all that it depends on."""

    name: _Name
    run: str
    title: str
    note: str = ""
    section: str = ""
    options: dict[str, Any] = {}
    key: str = ""
    status: Literal["done", "failed", "left out"] = "done"
    finding: str = ""
    summary: str = ""
    methods: str = ""
    headline: dict[str, Any] = {}
    uncertainties: list[Uncertainty] = []
    problems: list[str] = []
    engine: str | None = None
    seed: int | None = None
    conventions: dict[str, Any] = {}
    tables: dict[str, Table] = {}
    figures: dict[str, _FileName] = {}
    arrays: _FileName | None = None
    model: _FileName | None = None
    files: dict[_FileName, str] = {}

    @property
    def settings(self) -> str:
        """What this analysis alone changes in the model."""
        model = self.options.get("model", self.options.get("network"))
        return assignments(model.get("set")) if isinstance(model, dict) else ""


class Manifest(BaseModel):
    """A study's results. `earlier` are those of former runs whose files are still in the folder."""

    format: str = FORMAT
    format_version: int = FORMAT_VERSION
    complete: bool = False
    title: str
    description: str = ""
    seed: int
    versions: dict[str, str]
    inputs: list[Input]
    cautions: list[str] = []
    references: list[str] = []
    study: str
    report: str | None = None
    analyses: list[Record] = []
    earlier: list[Record] = []


def assignments(settings: object) -> str:
    """What a study gives under `set`, as text."""
    if isinstance(settings, dict):
        return "; ".join(f"{name}={value}" for name, value in settings.items())
    return str(settings or "")


def reading_options(given: Mapping[str, object]) -> str:
    """How a study has a model read, as text. Each result states its dialect and its control itself."""
    others = ("file", "set", "groups", "dialect", "control")
    return ", ".join(f"{key}={value}" for key, value in given.items() if key not in others)


def read_manifest(folder: Path) -> Manifest:
    """The manifest of a result folder."""
    path = folder / MANIFEST
    try:
        content = json.loads(read_text(path))
    except (json.JSONDecodeError, RecursionError):
        content = None
    if not (isinstance(content, dict) and content.get("format") == FORMAT):
        raise InputError(f"{path} is not a manifest of netuq's, or is damaged. Choose another folder.")
    if content.get("format_version") != FORMAT_VERSION:
        raise InputError(
            f"{folder} has format version {content.get('format_version')}, and this netuq reads version "
            f"{FORMAT_VERSION}. Upgrade netuq, or choose another folder."
        )
    try:
        return Manifest.model_validate(content)
    except ValidationError as error:
        where = ".".join(map(str, error.errors()[0]["loc"]))
        raise InputError(f"{path} is damaged at {where}. Run the study into another folder.") from None
