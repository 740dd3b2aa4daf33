"""Writes a problem as PEtab version 1, for pyPESTO, COPASI and others."""

from __future__ import annotations

import math
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import pandas as pd
import petab.v1 as petab

from netuq.errors import InputError, listed, located, warn
from netuq.files import PathLike, read_text, write_text
from netuq.formats import yaml
from netuq.formats.petab.formulas import formula_text
from netuq.formats.petab.reader import read_petab
from netuq.model.maths import Formula, apply, substitute, symbols
from netuq.model.measurements import Measurement
from netuq.training.problem.definition import ProblemDefinition
from netuq.training.problem.petab_check import compare_export
from netuq.training.problem.petab_model import ConditionKey, ExportedModel
from netuq.training.problem.plan import make_plan
from netuq.training.problem.priors import Estimated

# PEtab wants finite bounds, so an open end is cut where this share of the prior lies beyond it.
_TAIL = 1e-12
# Stands for a measurement's own standard deviation, and is 0 where it has none.
_SD = "(sd)"


def save_petab(problem: ProblemDefinition, path: PathLike) -> list[str]:
    """Write `NAME.yaml`, and beside it `NAME_model.xml`, `NAME_parameters.tsv` and the other tables."""
    target = Path(path)
    if target.suffix.lower() not in (".yaml", ".yml"):
        raise InputError(f"A problem is saved as PEtab, so {target} must end in .yaml.")
    if not problem.data:
        raise InputError("PEtab cannot hold a problem without measurements.")
    earlier = read_text(target) if target.is_file() else ""
    if earlier.strip() and "format_version" not in earlier:
        raise InputError(f"Saving would replace {target}, which is not PEtab. Choose another name.")
    export, lost = _Tables(problem), _losses(problem)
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
        for kind, table in tables.items():
            getattr(petab, f"write_{kind}_df")(table, folder / names[kind])
        order = ("sbml", "condition", "measurement", "parameter", "observable")
        petab.create_problem_yaml(*(folder / names[kind] for kind in order), folder / target.name)
        with located("Reading the export back"):
            written = folder / target.name
            content = yaml.parse(read_text(written), str(written), "It is not PEtab.")
            back = ProblemDefinition(**read_petab(written, content)._asdict(), name=target.stem)
            make_plan(back, back.data)
        if not compare_export(problem, back):
            lost.append(f"{problem.name} does not run at its nominal values, so the export is unchecked.")
        for name in (*names.values(), target.name):
            write_text(target.with_name(name), (folder / name).read_text(encoding="utf-8"))
    for sentence in lost:
        warn(sentence)
    return lost


def _losses(problem: ProblemDefinition) -> list[str]:
    used = {name for row in problem.data for name in (row.condition, row.preequilibration)}
    unused = {
        "observables": [name for name in problem.observables if name not in problem.data.observables],
        "conditions": [name for name in problem.conditions if name not in used],
    }
    return [
        f"The export leaves out these {kind}, which no measurement uses: {listed(names)}."
        for kind, names in unused.items()
        if names
    ]


class _Formula(NamedTuple):
    """A formula, and the names in it for which each measurement gives a value."""

    formula: Formula
    placeholders: list[str]


class _Tables:
    """The four tables, and the model that goes with them."""

    def __init__(self, problem: ProblemDefinition) -> None:
        self.problem, self.model = problem, ExportedModel(problem)
        # The IDs that some observable's formula names, and those that a measurement's cell does.
        self._in_formulas: set[str] = set()
        self._in_cells: set[str] = set()
        conditions = [
            {"conditionId": self.model.condition_id(key), **c} for key, c in self.model.cells.items()
        ]
        self.frames = {
            "condition": pd.DataFrame(conditions).set_index("conditionId"),
            "observable": pd.DataFrame(map(self._observable, self._formulas)).set_index("observableId"),
            "measurement": pd.DataFrame(map(self._measurement, problem.data)),
            "parameter": pd.DataFrame(self._parameters()).set_index("parameterId"),
        }
        self._declare_unused()

    @cached_property
    def _formulas(self) -> dict[str, dict[str, _Formula]]:
        """For each measured observable, its two formulas by PEtab's word for them."""
        found = {}
        for name in self.problem.data.observables:
            rows, reading = (
                [row for row in self.problem.data if row.observable == name],
                self.problem.readings[name],
            )
            noise = reading.noise or 0.0
            if all(row.sd for row in rows) or (any(row.sd for row in rows) and isinstance(noise, float)):
                noise = _SD
            elif any(row.sd for row in rows):
                noise = apply("piecewise", _SD, apply(">", _SD, 0), noise)
            replaced = {_SD, *(symbol for row in rows for symbol, _ in row.overrides)}
            found[name] = {
                kind: _Formula(formula, [symbol for symbol in symbols(formula) if symbol in replaced])
                for kind, formula in (("observable", reading.formula), ("noise", noise))
            }
        return found

    def _observable(self, name: str) -> dict[str, Any]:
        reading, sid = self.problem.readings[name], self.model.fresh("observable", name)
        row = {"observableId": sid, "observableName": name}
        for kind, (formula, placeholders) in self._formulas[name].items():
            ids = {symbol: f"{kind}Parameter{at}_{sid}" for at, symbol in enumerate(placeholders, start=1)}
            ids |= {symbol: self.model.formula_id(symbol) for symbol in symbols(formula) if symbol not in ids}
            self._in_formulas.update(ids.values())
            with located(f"Observable '{name}'"):
                row[f"{kind}Formula"] = formula_text(substitute(formula, ids))
        return row | {
            "observableTransformation": reading.transformation,
            "noiseDistribution": reading.distribution,
        }

    def _measurement(self, row: Measurement) -> dict[str, Any]:
        model, noise = self.model, self.problem.readings[row.observable].noise
        given = {_SD: row.sd or (noise if isinstance(noise, float) else 0.0), **dict(row.overrides)}
        before = ConditionKey(row.preequilibration, "before")
        cells = {
            "observableId": model.fresh("observable", row.observable),
            "preequilibrationConditionId": model.condition_id(before) if before.name else "",
            "simulationConditionId": model.condition_id(ConditionKey.of(row)),
            "time": row.time,
            "measurement": row.value,
        }
        for kind, (_, placeholders) in self._formulas[row.observable].items():
            values = [given.get(name, name) for name in placeholders]
            texts = [model.formula_id(v) if isinstance(v, str) else repr(float(v)) for v in values]
            self._in_cells.update(texts)
            cells[f"{kind}Parameters"] = ";".join(texts)
        return cells

    def _parameters(self) -> list[dict[str, Any]]:
        problem, model = self.problem, self.model
        rows = [{"parameterId": model.parameter_id(each.name), **_prior(each)} for each in problem.estimated]
        for name, value in problem.parameters.items():
            if ("parameter", name) in model.ids and name not in problem.names:
                row = {"parameterScale": "lin", "lowerBound": value, "upperBound": value, "estimate": 0}
                rows.append({"parameterId": model.parameter_id(name), "nominalValue": value, **row})
        if not rows:
            raise InputError("PEtab needs at least one parameter. Give the problem a prior.")
        return rows

    def _declare_unused(self) -> None:
        """PEtab allows no parameter or column that nothing uses, unless it is a parameter of the model."""
        in_conditions = {value for cells in self.model.cells.values() for value in cells.values()}
        for (kind, _), sid in self.model.ids.items():
            in_cells = kind == "parameter" and (sid in self._in_cells or sid in in_conditions)
            if kind in ("parameter", "column") and not (in_cells or sid in self._in_formulas):
                self.model.declared(sid)


def _prior(parameter: Estimated) -> dict[str, Any]:
    prior = parameter.prior
    low, high = prior.support
    if not math.isfinite(low) or (low == 0 and parameter.log):
        low = float(prior.quantile(_TAIL))
    if not math.isfinite(high):
        high = float(prior.quantile(1 - _TAIL))
    a, b = prior.support if prior.shape == "uniform" else (prior.a, prior.b)
    if prior.logarithmic == parameter.log:
        kind = f"parameterScale{prior.shape.title()}"
        a, b = (math.log(a), math.log(b)) if prior.family == "loguniform" else (a, b)
    elif prior.family == "loguniform":
        raise InputError(
            f"PEtab has a loguniform prior only on a log scale. Add {parameter.name} to log_scale."
        )
    else:
        kind = f"log{prior.shape.title()}" if prior.logarithmic else prior.shape
    return {
        "parameterScale": "log" if parameter.log else "lin",
        "lowerBound": low,
        "upperBound": high,
        "nominalValue": parameter.nominal,
        "estimate": 1,
        "objectivePriorType": kind,
        "objectivePriorParameters": f"{a!r};{b!r}",
    }
