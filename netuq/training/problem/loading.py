"""Reads a problem: a bundled one, a problem file of netuq's own, or PEtab."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pydantic

from netuq.bundled import bundled_folder
from netuq.errors import InputError, located, unknown
from netuq.files import PathLike, read_text
from netuq.formats import yaml
from netuq.formats.registry import bundled_models, load
from netuq.formats.tables.measurements import load_measurements
from netuq.model.base import Model
from netuq.model.measurements import Measurements, Observable
from netuq.training.problem.definition import NOISE_ADVICE, ProblemDefinition
from netuq.training.problem.problem import Problem


class _Strict(pydantic.BaseModel, extra="forbid", coerce_numbers_to_str=True):
    pass


class _Observable(_Strict):
    formula: str
    noise: float | str | None = None
    transformation: str = "lin"
    distribution: str = "normal"


class Description(_Strict):
    """The arguments of a `Problem` but for its model and data, as plain values."""

    priors: dict[str, str] = {}
    observables: dict[str, _Observable] = {}
    noise: float | str | None = None
    conditions: dict[str, str | dict[str, float | str]] = {}
    signals: dict[str, float | str] = {}
    parameters: dict[str, float] = {}
    log_scale: list[str] | None = None
    batches: dict[str, str] = {}
    limits: dict[str, float | list[float]] = {}

    @pydantic.field_validator("observables", mode="before")
    @classmethod
    def _bare_formulas(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        full = {name: {"formula": each} if isinstance(each, str) else each for name, each in given.items()}
        # Without a formula, an observable is the variable of its name.
        return {
            name: {"formula": name} | each if isinstance(each, dict) else each for name, each in full.items()
        }

    def arguments(self) -> dict[str, Any]:
        """The same, ready for `Problem`."""
        given = self.model_dump(include=set(Description.model_fields))
        return given | {
            "observables": {name: Observable(**fields) for name, fields in given["observables"].items()}
        }


class _ProblemFile(Description):
    model: str
    set: str | dict[str, float] = {}
    measurements: str | list[str]
    only: list[str] | None = None
    cell_line: str | None = None


def bundled_problems() -> dict[str, Path]:
    """The file of each bundled problem, by name."""
    return {
        path.stem: path for path in sorted((bundled_folder("validation_data") / "problems").glob("*.yaml"))
    }


def load_problem(
    source: PathLike | Model, *, midas: PathLike | None = None, cell_line: str | None = None
) -> Problem:
    """A problem by its bundled name, such as `cascade-k4`, or from a YAML file: PEtab's, or netuq's own.

    With `midas`, a data file of CellNOpt, the source is a network, and its weights are to be estimated.
    A file with several cell lines needs a `cell_line`.
    """
    if midas is not None:
        from netuq.training.problem.midas import midas_problem

        return midas_problem(source, midas, cell_line)
    if isinstance(source, Model) or cell_line is not None:
        raise InputError("A network, or a cell line, needs its MIDAS file. Add midas=FILE (--midas FILE).")
    path = _problem_path(source)
    content = _content(path)
    if "format_version" not in content:
        return _from_file(path, content)
    from netuq.formats.petab.reader import read_petab

    return Problem(**read_petab(path, content)._asdict(), name=path.stem)


def _content(path: Path) -> dict[str, Any]:
    if path.suffix.lower() == ".nc":
        raise InputError(f"{path} is a posterior. Give the problem that it was trained on.")
    remedy = "It is not a problem. Give the YAML file of a PEtab problem, or a problem file."
    return yaml.parse(read_text(path), str(path), remedy)


def _problem_path(source: PathLike) -> Path:
    path, bundled = Path(source), bundled_problems()
    if str(source) in bundled and not path.is_file():
        return bundled[str(source)]
    if path.is_dir():
        found = sorted(file for file in path.glob("*.y*ml") if file.suffix in (".yaml", ".yml"))
        if len(found) != 1:
            raise InputError(f"The folder {path} holds {len(found)} YAML files. Name the problem's own file.")
        return found[0]
    if not (path.exists() or path.suffix or len(path.parts) > 1):
        raise InputError(f"There is no file '{source}'. {unknown('bundled problem', source, bundled)}")
    return path


def _validated(content: Mapping[str, Any]) -> _ProblemFile:
    try:
        return _ProblemFile.model_validate(content)
    except pydantic.ValidationError as error:
        fault = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
        if fault["type"] == "extra_forbidden" and len(fault["loc"]) == 1:
            raise unknown("key", fault["loc"][0], _ProblemFile.model_fields) from None
        if fault["loc"][0] == "conditions" and len(fault["loc"]) > 1 and fault["input"] is None:
            name = fault["loc"][1]
            raise InputError(
                f"The condition '{name}' is empty. Indent its assignments below it, or write "
                f"'{name}: {{}}' for the untouched model."
            ) from None
        if fault["loc"][0] == "noise":
            raise InputError(NOISE_ADVICE) from None
        if fault["loc"][0] == "priors" and len(fault["loc"]) > 1:
            name = fault["loc"][1]
            raise InputError(
                f"The prior of {name} must be a distribution, as in '{name}: uniform(0, 1)'."
            ) from None
        raise InputError(f"{'.'.join(map(str, fault['loc'][:3]))}: {fault['msg']}.") from None


def _from_file(path: Path, content: Mapping[str, Any]) -> Problem:
    with located(path):
        file = _validated(content)
        beside = path.parent / file.model
        model = load(file.model if file.model in bundled_models() and not beside.is_file() else beside)
        names = [file.measurements] if isinstance(file.measurements, str) else file.measurements
        # Without its data, a problem can already say which names a column may have.
        stated = ProblemDefinition(model, **file.arguments())
        tables = (
            load_measurements(
                path.parent / name,
                model,
                limits=file.limits,
                observables=file.observables,
                cell_line=file.cell_line,
                signals=stated.signals,
                parameters=stated.column_parameters,
            )
            for name in names
        )
        data = sum(tables, Measurements())
        data = data if file.only is None else data.only(file.only)
        return Problem(model.set(file.set), data, name=path.stem, **file.arguments())
