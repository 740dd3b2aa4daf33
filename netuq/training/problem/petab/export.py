"""Writes a problem as PEtab, for pyPESTO, COPASI and others."""

from __future__ import annotations

from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import petab.v1 as petab

from netuq.errors import InputError, listed, located, warn
from netuq.files import PathLike, read_text, write_text
from netuq.formats import yaml
from netuq.formats.petab.reader import read_petab
from netuq.training.problem.definition import ProblemDefinition
from netuq.training.problem.petab.check import compare_export
from netuq.training.problem.petab.periods import Version2Tables
from netuq.training.problem.petab.tables import Tables, needs_version_2
from netuq.training.problem.plan import make_plan


def save_petab(problem: ProblemDefinition, path: PathLike, version: int | None = None) -> list[str]:
    """Write `NAME.yaml`, and beside it `NAME_model.xml`, `NAME_parameters.tsv` and the other tables."""
    target = Path(path)
    if target.suffix.lower() not in (".yaml", ".yml"):
        raise InputError(f"A problem is saved as PEtab, so {target} must end in .yaml.")
    if not problem.data:
        raise InputError("PEtab cannot hold a problem without measurements.")
    earlier = read_text(target) if target.is_file() else ""
    if earlier.strip() and "format_version" not in earlier:
        raise InputError(f"Saving would replace {target}, which is not PEtab. Choose another name.")
    export, lost = _tables(problem, version), _losses(problem)
    tables = export.frames
    names = {kind: f"{target.stem}_{kind}s.tsv" for kind in tables} | {"sbml": f"{target.stem}_model.xml"}
    for name in names.values():
        if target.with_name(name).exists() and name not in earlier:
            raise InputError(
                f"Saving {target} would replace {name}, which is no part of it. Choose another name."
            )
    # Everything is made and checked before anything is replaced, and the YAML file goes last.
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_text(folder / names["sbml"], export.model.editor.finished().sbml)
        (_write_version_2 if export.has_periods else _write_version_1)(tables, names, folder / target.name)
        with located("Reading the export back"):
            written = folder / target.name
            content = yaml.parse(read_text(written), str(written), "It is not PEtab.")
            back = ProblemDefinition(**read_petab(written, content)._asdict(), name=target.stem)
            make_plan(back, back.data)
        if not compare_export(problem, back):
            lost.append(f"{problem.name} does not run at its nominal values, so the export is unchecked.")
        for name in (*names.values(), target.name):
            write_text(target.with_name(name), (folder / name).read_text(encoding="utf-8"))
    # Version 1 has no experiments, so those of an export that it has replaced would be left behind.
    if (experiments := f"{target.stem}_experiments.tsv") in earlier.split() and "experiment" not in tables:
        target.with_name(experiments).unlink(missing_ok=True)
    for sentence in lost:
        warn(sentence)
    return lost


def _tables(problem: ProblemDefinition, version: int | None) -> Tables:
    lacking = [each for each in problem.estimated if needs_version_2(each)]
    if version not in (None, 1, 2):
        raise InputError(f"The version of PEtab must be 1 or 2, not {version!r:.40}.")
    if version == 1 and lacking:
        name, prior = lacking[0].name, lacking[0].prior
        remedy = f", or add {name} to log_scale" if prior.family == "loguniform" else ""
        raise InputError(f"PEtab 1 cannot hold the prior {prior} of {name}. Save with version=2{remedy}.")
    return Version2Tables(problem) if version == 2 or lacking else Tables(problem)


def _write_version_1(tables: dict[str, pd.DataFrame], names: dict[str, str], path: Path) -> None:
    for kind, table in tables.items():
        getattr(petab, f"write_{kind}_df")(table, path.with_name(names[kind]))
    order = ("sbml", "condition", "measurement", "parameter", "observable")
    petab.create_problem_yaml(*(path.with_name(names[kind]) for kind in order), path)


def _write_version_2(tables: dict[str, pd.DataFrame], names: dict[str, str], path: Path) -> None:
    from petab import v2

    for kind, table in tables.items():
        getattr(v2, f"write_{kind}_df")(table, path.with_name(names[kind]))
    files = {f"{kind}_files": [names[kind]] for kind in tables}
    model = {"model": {"location": names["sbml"], "language": "sbml"}}
    v2.ProblemConfig.model_validate({"model_files": model, **files}).to_yaml(path)


def _losses(problem: ProblemDefinition) -> list[str]:
    used = {name for row in problem.data for name in (row.condition, row.preequilibration)}
    # As in `mutant; dose=5`.
    used |= {name.partition(";")[0].strip() for name in used}
    unused = {
        "observables": [name for name in problem.observables if name not in problem.data.observables],
        "conditions": [name for name in problem.conditions if name not in used],
    }
    return [
        f"The export leaves out these {kind}, which no measurement uses: {listed(names)}."
        for kind, names in unused.items()
        if names
    ]
