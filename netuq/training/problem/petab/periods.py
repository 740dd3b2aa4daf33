"""The tables of a PEtab 2 export: each pair of pre-equilibration and condition is an experiment."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache, cached_property
from typing import Any

import pandas as pd

from netuq.errors import located
from netuq.formats.petab.formulas import formula_text
from netuq.model.doses import as_number
from netuq.model.kinetic.model import KineticModel
from netuq.model.maths import Formula, at_time, substitute, symbols
from netuq.model.measurements import Measurement
from netuq.training.problem.petab.model import ConditionKey
from netuq.training.problem.petab.tables import Tables
from netuq.training.problem.priors import Estimated

_Changes = dict[str, Formula]


class Version2Tables(Tables):
    """The five tables, and the model that goes with them."""

    has_periods = True

    @cached_property
    def _written(self) -> KineticModel:
        return self.model.editor.finished()

    @cached_property
    def _start_values(self) -> Callable[[ConditionKey, str], Formula]:
        return cache(self._expanded)

    def _run_tables(self) -> dict[str, pd.DataFrame]:
        conditions: dict[str, _Changes] = {}
        periods = []
        for row in {self._experiment(row): row for row in self.problem.data}.values():
            for time, name, changes in self._periods(row):
                conditions[name] = changes
                periods.append((self._experiment(row), time, name if changes else ""))
        with located("A condition"):
            rows = [
                (name, sid, formula_text(x)) for name, each in conditions.items() for sid, x in each.items()
            ]
        return {
            "condition": pd.DataFrame(rows, columns=["conditionId", "targetId", "targetValue"]),
            "experiment": pd.DataFrame(periods, columns=["experimentId", "time", "conditionId"]),
        }

    def _experiment(self, row: Measurement) -> str:
        name = (
            f"{row.condition or 'e0'}_after_{row.preequilibration}" if row.preequilibration else row.condition
        )
        return self.model.fresh("experiment", name or "e0", (row.preequilibration, row.condition))

    def _periods(self, row: Measurement) -> list[tuple[float, str, _Changes]]:
        """The start of each period of a row's experiment, its condition's ID, and what that changes."""
        model, key, experiment = self.model, ConditionKey.of(row), self._experiment(row)
        first, periods = self._cells(key), []
        if row.preequilibration:
            before = ConditionKey(row.preequilibration, "before")
            periods.append((-math.inf, model.condition_id(before), self._cells(before)))
            first = self._restored(before, key) | first
        for number, (time, changes) in enumerate(
            [(0.0, first), *sorted(model.periods[key].items())], start=1
        ):
            periods.append((time, model.fresh("period", f"{experiment}_period{number}"), changes))
        return periods

    def _cells(self, key: ConditionKey) -> _Changes:
        return {sid: x for sid, x in self.model.cells[key].items() if isinstance(x, str) or not math.isnan(x)}

    def _restored(self, before: ConditionKey, after: ConditionKey) -> _Changes:
        """In PEtab 2 a constant stays as the pre-equilibration had it, so the next period must state it."""
        model = self._written
        candidates = dict.fromkeys([*self._cells(before), *dict(model.equations.initial_assignments)])
        return {
            sid: self._start_values(after, sid)
            for sid in candidates
            if sid in model.ids
            and sid not in model.variables
            and self._start_values(after, sid) != self._start_values(before, sid)
        }

    def _expanded(self, key: ConditionKey, sid: str) -> Formula:
        """A symbol's value at the start of a condition, in numbers and the parameters of the table."""
        if sid in self.frames["parameter"].index:
            return sid
        formula = self._cells(key).get(sid, self._written.initial_formulas.get(sid, math.nan))
        values = {name: self._start_values(key, name) for name in symbols(formula)}
        return as_number(at_time(substitute(formula, values), 0.0))

    def _noise_columns(self, name: str, row: dict[str, Any]) -> dict[str, Any]:
        reading, sid = self.problem.readings[name], row["observableId"]
        columns = {
            "noiseDistribution": ("" if reading.transformation == "lin" else "log-") + reading.distribution
        }
        if reading.transformation == "log10":
            columns["noiseFormula"] = f"log(10) * ({row['noiseFormula']})"
        for kind, (_, placeholders) in self._formulas[name].items():
            numbers = range(1, len(placeholders) + 1)
            columns[f"{kind}Placeholders"] = ";".join(f"{kind}Parameter{at}_{sid}" for at in numbers)
        return columns

    def _run_columns(self, row: Measurement) -> dict[str, str]:
        return {"experimentId": self._experiment(row)}

    def _fixed(self, value: float) -> dict[str, Any]:
        return {"lowerBound": math.nan, "upperBound": math.nan, "nominalValue": value, "estimate": "false"}

    def _estimated(self, parameter: Estimated) -> dict[str, Any]:
        prior = parameter.prior
        arguments = (prior.a,) if prior.family == "rayleigh" else (prior.a, prior.b)
        return {
            "lowerBound": prior.support[0],
            "upperBound": prior.support[1],
            "nominalValue": parameter.nominal,
            "estimate": "true",
            "priorDistribution": ("log-" if prior.logarithmic else "") + prior.shape,
            "priorParameters": ";".join(repr(float(value)) for value in arguments),
        }
