"""The result of a sensitivity analysis."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from textwrap import shorten
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from netuq.errors import listed
from netuq.model.readouts import missing_sentences
from netuq.results import Result
from netuq.runtime.blocks import Arrays
from netuq.uq.chaos import POOR_FIT
from netuq.validation.cautions import NOT_CORRECT, cause_sentences

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_MEASURES = {
    "pearson": "Pearson importance, |r|",
    "sobol": "total Sobol index",
    "morris": "mean size of the elementary effects",
    "chaos": "total Sobol index from polynomial chaos",
}
_METHODS = {
    "pearson": "The index was the size of the Pearson correlation over {:,} samples [Cao].",
    "sobol": "First-order and total Sobol indices [Saltelli] were estimated with SALib [Herman], from "
    "{:,} base samples of a scrambled Sobol sequence, with 95% bootstrap intervals.",
    "morris": "The index was the mean size of Morris's elementary effects along {:,} trajectories from SALib "
    "[Herman], with random steps of 25% to 75% of each distribution.",
    "chaos": "Sobol indices were computed from the coefficients of an expansion.",
}
_ROUGH = 0.25


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Sensitivity(Result):
    """The influence of each factor (a parameter, module or family) on each output.

    `factors` and `described` hold the columns that describe those. `indices` are arrays with axes output and
    factor, the main measure first; an `_error` is the half-width of a 95% interval. An output whose status is
    `constant` or `failed` has NaN for each. If the outputs are `scored`, the first sums up the others.
    """

    method: str
    by: str
    factors: Mapping[str, list[str]]
    described: Mapping[str, Any]
    indices: Arrays
    base_samples: int
    evaluations: int
    scored: bool
    procedure: list[str]
    causes: NDArray[np.int64]
    cautions: list[str]

    @property
    def measure(self) -> str:
        """The name of the index by which factors are ranked."""
        return next(iter(self.indices))

    @cached_property
    def outputs(self) -> pd.DataFrame:
        """A row per output: its mean, standard deviation and status, and the samples with a failed run."""
        import pandas as pd

        return pd.DataFrame(self.described)

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row per output and factor. Each output's most influential factor comes first."""
        import pandas as pd

        order = np.argsort(-self.indices[self.measure], axis=1, kind="stable")
        output = np.repeat(np.arange(len(order)), order.shape[1])
        return pd.DataFrame(
            {name: np.asarray(self.described[name])[output] for name in self._output_columns}
            | {name: np.array(column, dtype=object)[order.ravel()] for name, column in self.factors.items()}
            | {name: index[output, order.ravel()] for name, index in self.indices.items() if index.ndim == 2}
            | {"status": self.described["status"][output]}
        )

    @cached_property
    def ranking(self) -> pd.DataFrame:
        """A row per factor, the most influential first, averaged over the outputs that have indices.

        Where there are several outputs, Morris's effects are first divided by each one's standard deviation.
        """
        import pandas as pd

        rows, indices = self._ranked_outputs, {}
        scale = self.described["sd"][rows, None] if self.method == "morris" and self._several else 1.0
        for name, index in self.indices.items():
            if index.ndim == 2 and not (self._several and name.endswith("_error")):
                indices[name] = (index[rows] / scale).mean(axis=0) if len(rows) else np.nan
        table = pd.DataFrame({**self.factors, **indices}).set_index(next(iter(self.factors)))
        return table.sort_values(self.measure, ascending=False, kind="stable")

    @cached_property
    def by_group(self) -> pd.DataFrame:
        """The main measure of single parameters, summed up by module and family, or only `by` one of them."""
        keys = ["module", "family"] if self.by == "parameter" else [self.by]
        groups = self.ranking.groupby(keys)[self.measure]
        return groups.agg(parameters="size", mean="mean", median="median", largest="max").sort_values(
            "mean", ascending=False
        )

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """Second-order indices, if asked for, with a row per output and pair of factors."""
        import pandas as pd

        if "second" not in self.indices:
            return pd.DataFrame()
        names = np.array(next(iter(self.factors.values())), dtype=object)
        output, first, second = np.nonzero(np.triu(np.ones(self.indices["second"].shape), 1))
        return pd.DataFrame(
            {name: np.asarray(self.described[name])[output] for name in self._output_columns}
            | {"factor": names[first], "other": names[second]}
            | {name: self.indices[name][output, first, second] for name in ("second", "second_error")}
        )

    def summary(self) -> str:
        status = self.described["status"]
        subject = f"{len(status):,} outputs" if self._several else self.described["output"][0]
        lines = [
            f"The sensitivity of {subject} to {len(self.ranking):,} factors, "
            f"from {self.evaluations:,} samples."
        ]
        if len(self._ranked_outputs):
            errors = self._errors.map(" ± {:.2g}".format)
            top = listed(
                f"{self._label(name)} {value:.3g}{errors.get(name, '')}"
                for name, value in self._leaders.head(6).items()
            )
            averaged = " (averaged over outputs)" if self._several else ""
            lines.append(f"By {_MEASURES[self.method]}{averaged}: {top}.")
        if (status == "constant").any():
            lines.append(f"Constant, and so without indices: {self._named(status == 'constant')}.")
        if self.method == "chaos" and len(self._ranked_outputs):
            error = self.described["held_out_error"][self._ranked_outputs].max()
            size = f"at most {error:.2%}" if self._several else f"{error:.2%}"
            lines.append(f"The expansion's held-out error is {size} of the standard deviation.")
        return "\n".join(lines)

    def finding(self) -> str:
        leaders = [self._label(name) for name in self._leaders.index[self._leaders > 0][:3]]
        if not leaders:
            return self.summary()
        subject = "Accuracy is" if self.scored else "The outputs are"
        rest = f", followed by {' and '.join(leaders[1:])}" if len(leaders) > 1 else ""
        kind = "" if self.by == "parameter" else f"the {self.by} "
        return f"{subject} most sensitive to {kind}{leaders[0]}{rest}."

    def methods(self) -> str:
        subject = "accuracy" if self.scored else "the model's outputs"
        if self.scored and self.method == "chaos":
            subject = "the predicted changes, weighted by their variance"
        factors = "Parameters" if self.by == "parameter" else f"Parameters, grouped by {self.by},"
        sentences = [
            f"{factors} were ranked by their influence on {subject}.",
            _METHODS[self.method].format(self.base_samples),
        ]
        if "second" in self.indices:
            sentences.append("Second-order indices were estimated for each pair.")
        if self._several:
            scaled = ", each divided by the output's standard deviation" if self.method == "morris" else ""
            sentences.append(f"The ranking is the mean of the outputs' indices{scaled}.")
        return " ".join([*sentences, *self.procedure])

    def headline(self) -> dict[str, Any]:
        status = self.described["status"]
        return {
            "samples": self.evaluations,
            "failed": int(self.described["failed"].max()),
            "outputs": {name: int((status == name).sum()) for name in ("ok", "constant", "failed")},
            "measure": self.measure,
            "ranking": self._leaders.to_dict(),
        }

    @property
    def _unexplained(self) -> NDArray[np.bool_]:
        # For independent parameters, the squared correlations add up to the R^2 of a linear model.
        explained = np.nansum(self.indices["correlation"] ** 2, axis=1)
        return np.asarray((self.described["status"] == "ok") & (explained < 0.5))

    def problems(self) -> list[str]:
        problems, broken = list(self.cautions), self.described["status"] == "failed"
        effect = f"These have no indices: {self._named(broken)}." if broken.any() else NOT_CORRECT
        problems += cause_sentences(self.causes, self.evaluations, effect)
        absent = np.asarray(self.described["output"])[self.described["status"] == "absent"].tolist()
        problems += missing_sentences(absent, "in some samples", "It has no indices. Try narrower ranges.")
        if len(errors := self._errors) > 1 and errors.iloc[0] > _ROUGH * self._leaders.iloc[0]:
            grouping = ", or group the parameters with `by`" if self.by == "parameter" else ""
            problems.append(
                f"The leading index is uncertain by {errors.iloc[0] / self._leaders.iloc[0]:.0%} of "
                f"its size, so the order is rough. Use more samples{grouping}."
            )
        if self.method == "pearson" and (curved := self._unexplained).any():
            problems.append(
                f"Correlations explain less than half of the variance of {self._named(curved)}, so a "
                "parameter with a small one may still matter. With distributions, use the method sobol."
            )
        if self.method == "chaos" and (poor := self.described["held_out_error"] > POOR_FIT).any():
            problems.append(
                f"The expansion's held-out error is above {POOR_FIT:.0%} for {self._named(poor)}. "
                "Raise the order, or use the method sobol."
            )
        return problems

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {"indices": self.table, "outputs": self.outputs}
        if len(self.outputs) > 1:
            tables["ranking"] = self.ranking
        if "second" in self.indices:
            tables["pairs"] = self.pairs
        if "parameter" not in self.factors:
            return tables
        groups = {"groups": self.by_group}
        return tables | groups if self.by == "parameter" else groups | tables

    def plot(self) -> Figure:
        """The most influential factors: bars for one output, a heat map for several, lines over time."""
        return next(iter(self._drawings().values()))()

    def figures(self) -> dict[str, Figure]:
        return {name: draw() for name, draw in self._drawings().items()}

    def _drawings(self) -> dict[str, Callable[[], Figure]]:
        from netuq.plots import sensitivity as plots

        label = _MEASURES[self.method]
        if not len(self._ranked_outputs):
            return {"figure": lambda: plots.notice("\n".join([self.summary(), *self.problems()]))}
        labels = {name: self._label(name) for name in self.ranking.index}
        ranking, measure, factor = self.ranking.rename(index=labels), self.measure, self.ranking.index.name
        table = self.table.assign(**{factor: self.table[factor].map(labels)})
        if not self._several:
            main = partial(plots.ranking_figure, ranking, measure, label, self.described["output"][0])
        elif len(set(self.described.get("time", ()))) > 1:
            main = partial(plots.courses_figure, table, ranking.index, measure, label)
        else:
            main = partial(plots.matrix_figure, table, ranking.index, measure, label)
        if "parameter" not in self.factors or len(ranking.groupby(["module", "family"])) < 2:
            return {"figure": main}
        modules = partial(plots.modules_figure, ranking, measure, label)
        if self.by == "parameter":
            return {"figure": main, "modules": modules}
        return {"modules": modules, "figure": main}

    def _label(self, factor: str) -> str:
        """A factor's name, with the rule of the reaction that it belongs to."""
        rule = self.ranking["rule"].get(factor) if "rule" in self.factors else None
        return f"{factor} [{shorten(rule, 40, placeholder='…')}]" if rule else factor

    @property
    def _output_columns(self) -> list[str]:
        return [name for name in ("output", "time") if name in self.described]

    @property
    def _several(self) -> bool:
        return not self.scored and len(self.described["status"]) > 1

    @property
    def _ranked_outputs(self) -> Any:
        return np.flatnonzero(self.described["status"][: 1 if self.scored else None] == "ok")

    @property
    def _leaders(self) -> pd.Series:
        if self.by in (self.ranking.index.name, "parameter"):
            return self.ranking[self.measure]
        return self.by_group["mean"]

    @property
    def _errors(self) -> pd.Series:
        """The error of each factor's main measure, in order. It is empty where there is none."""
        name = f"{self.measure}_error"
        return self.ranking[name] if name in self.ranking else self._leaders.iloc[:0]

    def _named(self, chosen: Any) -> str:
        rows = self.outputs[chosen]
        if "time" not in rows:
            return listed(rows["output"])
        spans = rows.groupby("output", sort=False)["time"]
        return listed(
            f"{name} at time {times.iloc[0]:g}" if len(times) == 1 else f"{name} at {len(times)} times"
            for name, times in spans
        )
