"""The tables of a PEtab export, as version 1 has them."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any, NamedTuple

import pandas as pd

from netuq.errors import InputError, located
from netuq.formats.petab.formulas import formula_text
from netuq.model.maths import Formula, apply, substitute, symbols
from netuq.model.measurements import Measurement
from netuq.sampling.distributions import FROM_SCIPY
from netuq.training.problem.definition import ProblemDefinition
from netuq.training.problem.petab.model import ConditionKey, ExportedModel
from netuq.training.problem.priors import Estimated

# PEtab wants finite bounds, so an open end is cut where this share of the prior lies beyond it.
_TAIL = 1e-12
# Stands for a measurement's own standard deviation, and is 0 where it has none.
_SD = "(sd)"


class _Formula(NamedTuple):
    """A formula, and the names in it for which each measurement gives a value."""

    formula: Formula
    placeholders: list[str]


class Tables:
    """The four tables, and the model that goes with them."""

    has_periods = False

    def __init__(self, problem: ProblemDefinition) -> None:
        self.problem, self.model = problem, ExportedModel(problem, self.has_periods)
        # The IDs that some observable's formula names, and those that a measurement's cell does.
        self._in_formulas: set[str] = set()
        self._in_cells: set[str] = set()
        self.frames = {
            "observable": pd.DataFrame(map(self._observable, self._formulas)).set_index("observableId"),
            "measurement": pd.DataFrame(map(self._measurement, problem.data)),
            "parameter": pd.DataFrame(self._parameters()).set_index("parameterId"),
        }
        self._declare_unused()
        self.frames |= self._run_tables()

    def _run_tables(self) -> dict[str, pd.DataFrame]:
        """The tables that say how each run goes."""
        rows = [{"conditionId": self.model.condition_id(key), **c} for key, c in self.model.cells.items()]
        return {"condition": pd.DataFrame(rows).set_index("conditionId")}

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
        sid = self.model.fresh("observable", name)
        row = {"observableId": sid, "observableName": name}
        for kind, (formula, placeholders) in self._formulas[name].items():
            ids = {symbol: f"{kind}Parameter{at}_{sid}" for at, symbol in enumerate(placeholders, start=1)}
            formula = self._with_genes_as_sums(formula)
            ids |= {symbol: self.model.formula_id(symbol) for symbol in symbols(formula) if symbol not in ids}
            self._in_formulas.update(ids.values())
            with located(f"Observable '{name}'"):
                row[f"{kind}Formula"] = formula_text(substitute(formula, ids))
        return row | self._noise_columns(name, row)

    def _with_genes_as_sums(self, formula: Formula) -> Formula:
        """The exported model has a multi-valued gene only as the species of its levels."""
        genes = {name: self.problem.model.levels_of(name) for name in symbols(formula)}
        return substitute(formula, {name: apply("+", *levels) for name, levels in genes.items() if levels})

    def _noise_columns(self, name: str, row: dict[str, Any]) -> dict[str, Any]:
        reading = self.problem.readings[name]
        return {"observableTransformation": reading.transformation, "noiseDistribution": reading.distribution}

    def _run_columns(self, row: Measurement) -> dict[str, str]:
        before = ConditionKey(row.preequilibration, "before")
        return {
            "preequilibrationConditionId": self.model.condition_id(before) if before.name else "",
            "simulationConditionId": self.model.condition_id(ConditionKey.of(row)),
        }

    def _measurement(self, row: Measurement) -> dict[str, Any]:
        model, noise = self.model, self.problem.readings[row.observable].noise
        given = {_SD: row.sd or (noise if isinstance(noise, float) else 0.0), **dict(row.overrides)}
        cells = {
            "observableId": model.fresh("observable", row.observable),
            **self._run_columns(row),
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
        rows = [
            {"parameterId": model.parameter_id(each.name), **self._estimated(each)}
            for each in problem.estimated
        ]
        for name, value in problem.parameters.items():
            if ("parameter", name) in model.ids and name not in problem.names:
                rows.append({"parameterId": model.parameter_id(name), **self._fixed(value)})
        if not rows:
            raise InputError("PEtab needs at least one parameter. Give the problem a prior.")
        return rows

    def _fixed(self, value: float) -> dict[str, Any]:
        bounds = {"lowerBound": value, "upperBound": value}
        return {"parameterScale": "lin", **bounds, "nominalValue": value, "estimate": 0}

    def _estimated(self, parameter: Estimated) -> dict[str, Any]:
        return _prior(parameter)

    def _declare_unused(self) -> None:
        """PEtab allows no parameter or column that nothing uses, unless it is a parameter of the model."""
        in_conditions = {value for cells in self.model.cells.values() for value in cells.values()}
        for (kind, _), sid in self.model.ids.items():
            in_cells = kind == "parameter" and (sid in self._in_cells or sid in in_conditions)
            if kind in ("parameter", "column") and not (in_cells or sid in self._in_formulas):
                self.model.declared(sid)


def needs_version_2(parameter: Estimated) -> bool:
    """Whether PEtab 1 lacks a parameter's prior. It has a loguniform one only on a log scale."""
    return parameter.prior.family in FROM_SCIPY or (
        parameter.prior.family == "loguniform" and not parameter.log
    )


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
