"""`uq.plane`: validation accuracy over a grid of two quantities, such as an input and the threshold."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np

from netuq import limits
from netuq.analysis import Option, analysis
from netuq.engines.ensemble import Ensemble
from netuq.errors import InputError, require_count
from netuq.model.base import require_model
from netuq.model.parameters import Parameter
from netuq.model.variation import design_of, without_deleted
from netuq.options import name_and_value
from netuq.results import Result
from netuq.sampling.designs import Design, Floats
from netuq.uq.accuracy.scoring import Scorer, score
from netuq.uq.data_errors import span
from netuq.uq.layouts import GridDesign
from netuq.uq.options import ScoredModel, VaryOptions, number
from netuq.validation.assay import Assay, varies
from netuq.validation.cautions import posterior_cautions

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class AccuracyPlane(Result):
    """`table` has a row per point of the grid, with the axes first. The model itself lies at `nominal`."""

    table: pd.DataFrame
    nominal: tuple[float, float]
    title: str
    procedure: list[str]
    samples: int
    cautions: list[str]

    def summary(self) -> str:
        (x, y), best = self.table.columns[:2], self.table.loc[self.table["accuracy"].idxmax()]
        return (
            f"{self.title} over {len(self.table):,} values of {x} and {y} runs from "
            f"{self.table['accuracy'].min():.1%} to {best['accuracy']:.1%}.\n"
            f"It reaches that at {x} = {best[x]:.4g} and {y} = {best[y]:.4g}."
        )

    def finding(self) -> str:
        if self.table["accuracy"].nunique() == 1:
            return f"Across the grid, accuracy is {self.table['accuracy'].iloc[0]:.1%}."
        best = " and ".join(f"{name} = {value:.4g}" for name, value in self.headline()["best"].items())
        accuracy = span(self.table["accuracy"], ".1%")
        return f"Across the grid, accuracy ranges from {accuracy}.\nIt is highest at {best}."

    def methods(self) -> str:
        axes = (self.table[name] for name in self.table.columns[:2])
        grid = " and ".join(
            f"{axis.nunique()} even values of {axis.name} from {span(axis, 'g')}" for axis in axes
        )
        return " ".join([f"Validation was repeated on a grid of {grid}.", *self.procedure])

    def headline(self) -> dict[str, Any]:
        accuracy = self.table["accuracy"]
        best = self.table.iloc[accuracy.argmax(), :2].to_dict()
        counts = {"samples": self.samples, "failed": int(self.table["failed"].sum())}
        return counts | {"lowest": accuracy.min(), "highest": accuracy.max(), "best": best}

    def problems(self) -> list[str]:
        return self.cautions

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"plane": self.table}

    def plot(self) -> Figure:
        """Accuracy as colour, with its contours."""
        from netuq.plots.accuracy import plane_figure

        return plane_figure(self.table, self.nominal, self.title)


def _parse_axes(texts: Sequence[str]) -> dict[str, list[float]]:
    axes = dict(name_and_value("--over", text) for text in texts)
    return {
        name: [number("--over NAME=LOW:HIGH", end) for end in ends.split(":")] for name, ends in axes.items()
    }


@dataclass(kw_only=True)
class PlaneAnalysis(VaryOptions, ScoredModel[AccuracyPlane]):
    """Validate the model on a grid of two quantities, as in Figure 4b of Cao et al. 2020.

    An axis is the threshold, a parameter, or a family or module whose members all take its value. With
    `vary`, each point is the mean over the same samples of other parameters, 100 by default.
    """

    over: Annotated[
        Mapping[str, Sequence[float]],
        Option(
            "The low and high ends of each of two axes, as in 'threshold=0.01:0.09'.",
            metavar="NAME=LOW:HIGH",
            parse=_parse_axes,
        ),
    ]
    points: Annotated[int, Option("How many values each axis has.")] = 41

    def prepare(self) -> Callable[[], AccuracyPlane]:
        model, over, threshold = self.model, self.over, self.threshold_parameter(self.model)
        require_model(model)
        if not isinstance(over, Mapping) or len(over) != 2:
            raise InputError(
                "A plane needs two axes, as in --over 'w(Stretch)=0.1:0.9' --over 'threshold=0.01:0.09'."
            )
        require_count("points", self.points, least=2)
        inner = None
        if self.vary is not None and varies(self.vary):
            inner = design_of(
                model, self.vary, samples=self.samples, seed=self.seed, default_samples=100, extra=[threshold]
            )
        elif self.samples is not None:
            raise InputError(
                "`samples` counts the draws of `vary` at each point. Set the grid's size with `points`."
            )
        count = self.points**2 * len(inner or [0])
        limits.require_within("The number of samples", count, limits.SAMPLES, "Use fewer points or samples.")
        members = [
            (threshold,) if name.strip() == threshold.name else without_deleted(model.select(name))
            for name in over
        ]
        axes = [
            _axis(name, over[name], self.points, chosen) for name, chosen in zip(over, members, strict=True)
        ]
        design = _grid(members, axes, inner, threshold.name)
        assay = Assay(model, self.experiments, self, design.names)
        ensemble = Ensemble(assay.job, design, self.engine)
        nominal = _shared_value(members[0]), _shared_value(members[1])
        return partial(self._score, assay, ensemble, design.points, inner, nominal)

    def _score(
        self,
        assay: Assay,
        ensemble: Ensemble,
        points: Floats,
        inner: Design | None,
        nominal: tuple[float, float],
    ) -> AccuracyPlane:
        import pandas as pd

        scores, total = score(ensemble, Scorer(assay), self.running), len(self.experiments)
        correct, undetermined = (counts.reshape(self.points**2, -1) for counts in scores[:2])
        columns = dict(zip(self.over, points, strict=True)) | {"accuracy": correct.mean(axis=1) / total}
        procedure = [assay.methods()]
        if inner is not None:
            columns["standard_error"] = np.array([inner.standard_error(row / total) for row in correct])
            procedure += ["Each point is the mean over the same samples.", *self.sampling_methods(inner)]
        return AccuracyPlane(
            provenance=assay.provenance(ensemble.engine.name, getattr(inner, "seed", None)),
            table=pd.DataFrame(columns | {"failed": np.count_nonzero(undetermined, axis=1)}),
            nominal=nominal,
            title="Validation accuracy" if inner is None else f"Mean accuracy under {self.varied}",
            procedure=[*procedure, "The value on an axis took the place of any other."],
            samples=ensemble.count,
            cautions=scores.problems(assay) + posterior_cautions(self.vary),
        )


plane = analysis(PlaneAnalysis, "plane")


def _shared_value(members: Sequence[Parameter]) -> float:
    return members[0].value if len({member.value for member in members}) == 1 else np.nan


def _axis(name: str, ends: Sequence[float], points: int, members: Sequence[Parameter]) -> Floats:
    if not (np.shape(ends) == (2,) and all(isinstance(end, Real) for end in ends) and ends[0] < ends[1]):
        raise InputError(f"The axis {name} needs a low and then a high end, not {ends!r}.")
    values = np.linspace(ends[0], ends[1], points)
    for value in values:
        members[0].range.require(name, value)
    return values


def _grid(
    members: list[Sequence[Parameter]], axes: list[Floats], inner: Design | None, last: str
) -> GridDesign:
    first, second = ({member.name for member in chosen} for chosen in members)
    if first == second:
        raise InputError("The two axes set the same parameters. Change one.")
    rows = {} if inner is None else {name: 2 + at for at, name in enumerate(inner.names)}
    # An axis overrides `vary`, and the narrower axis the wider.
    for axis in sorted((0, 1), key=lambda axis: -len(members[axis])):
        rows |= {member.name: axis for member in members[axis]}
    names = tuple(sorted(rows, key=lambda name: name == last))
    if inner is not None:
        limits.require_within(
            "The number of values in `vary`", len(inner) * len(inner.names), limits.KEPT_VALUES
        )
    columns = np.empty((0, 1)) if inner is None else inner.block(0, len(inner))
    points = np.array(np.meshgrid(*axes, indexing="ij")).reshape(2, -1)
    return GridDesign(names, points, columns, np.array([rows[name] for name in names]))
