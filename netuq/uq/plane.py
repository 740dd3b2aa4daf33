"""`uq.plane`: validation accuracy over a grid of two quantities, such as an input and the threshold."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from netuq import limits
from netuq.engines.ensemble import Ensemble
from netuq.errors import InputError, require_count
from netuq.model.base import Model, require_model
from netuq.model.experiments import Experiments
from netuq.model.parameters import Parameter
from netuq.model.variation import Vary, design_of
from netuq.results import Result
from netuq.runtime.blocks import resumable
from netuq.sampling.designs import Design, Floats
from netuq.uq.accuracy.plans import described
from netuq.uq.accuracy.scoring import Scorer, score
from netuq.uq.layouts import GridDesign
from netuq.validation.assay import Assay, StudyOptions, split_options, varies
from netuq.validation.cautions import posterior_cautions, undetermined_problems
from netuq.validation.conventions import Conventions

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@resumable
def plane(
    model: Model,
    experiments: Experiments,
    *,
    over: Mapping[str, Sequence[float]],
    points: int = 41,
    vary: Vary | None = None,
    samples: int | None = None,
    seed: int | None = None,
    **options: Unpack[StudyOptions],
) -> AccuracyPlane:
    """Validate the model on a grid of `points` by `points`, as in Figure 4b of Cao et al. 2020.

    `over` gives two axes their low and high ends: `{"w(Stretch)": (0.1, 0.9), "threshold": (0.01, 0.09)}`. An
    axis is the threshold, a parameter, or a family or module whose members all take its value. With `vary`,
    each point is the mean over the same 100 `samples` of other parameters.
    """
    import pandas as pd

    require_model(model)
    scoring, running = split_options(options)
    threshold = Conventions.of(scoring).threshold_parameter
    if not isinstance(over, Mapping) or len(over) != 2:
        raise InputError(
            "A plane needs two axes, as in --over 'w(Stretch)=0.1:0.9' --over 'threshold=0.01:0.09'."
        )
    require_count("points", points, least=2)
    inner = None
    if vary is not None and varies(vary):
        inner = design_of(model, vary, samples=samples, seed=seed, default_samples=100, extra=[threshold])
    elif samples is not None:
        raise InputError(
            "`samples` counts the draws of `vary` at each point. Set the grid's size with `points`."
        )
    limits.require_within(
        "The number of samples", points**2 * len(inner or [0]), limits.SAMPLES, "Use fewer points or samples."
    )
    members = [(threshold,) if name.strip() == "threshold" else model.select(name) for name in over]
    axes = [
        _axis(name, ends, points, chosen) for (name, ends), chosen in zip(over.items(), members, strict=True)
    ]
    design = _grid(members, axes, inner)
    assay = Assay(model, experiments, scoring, design.names)
    ensemble = Ensemble(assay.job, design, scoring.get("engine", "auto"))
    scores = score(ensemble, Scorer(assay), running)
    correct, undetermined = (one.reshape(points**2, -1) for one in scores[:2])
    columns = dict(zip(over, design.points, strict=True)) | {
        "accuracy": correct.mean(axis=1) / len(experiments)
    }
    if inner is not None:
        columns["standard_error"] = np.array(
            [inner.standard_error(row / len(experiments)) for row in correct]
        )
    own = [chosen[0].value if len({one.value for one in chosen}) == 1 else np.nan for chosen in members]
    return AccuracyPlane(
        provenance=assay.provenance(ensemble.engine.name, getattr(inner, "seed", None)),
        table=pd.DataFrame(columns | {"failed": np.count_nonzero(undetermined, axis=1)}),
        nominal=(own[0], own[1]),
        title=f"Mean accuracy under {described(vary)}" if varies(vary) else "Validation accuracy",
        samples=len(design),
        cautions=undetermined_problems(undetermined) + posterior_cautions(vary),
    )


def _axis(name: str, ends: Sequence[float], points: int, members: tuple[Parameter, ...]) -> Floats:
    if not (np.shape(ends) == (2,) and all(isinstance(end, Real) for end in ends) and ends[0] < ends[1]):
        raise InputError(f"The axis {name} needs a low and then a high end, not {ends!r}.")
    values = np.linspace(ends[0], ends[1], points)
    for value in values:
        members[0].range.require(name, value)
    return values


def _grid(members: list[tuple[Parameter, ...]], axes: list[Floats], inner: Design | None) -> GridDesign:
    first, second = ({one.name for one in chosen} for chosen in members)
    if first == second:
        raise InputError("The two axes set the same parameters. Change one.")
    rows = {} if inner is None else {name: 2 + at for at, name in enumerate(inner.names)}
    # An axis overrides `vary`, and the narrower axis the wider.
    for axis in sorted((0, 1), key=lambda axis: -len(members[axis])):
        rows |= {one.name: axis for one in members[axis]}
    names = tuple(sorted(rows, key=lambda name: name == "threshold"))
    if inner is not None:
        limits.require_within(
            "The number of values in `vary`", len(inner) * len(inner.names), limits.KEPT_VALUES
        )
    columns = np.empty((0, 1)) if inner is None else inner.block(0, len(inner))
    points = np.array(np.meshgrid(*axes, indexing="ij")).reshape(2, -1)
    return GridDesign(names, points, columns, np.array([rows[name] for name in names]))


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class AccuracyPlane(Result):
    """`table` has a row per point of the grid, with the axes first. The model itself lies at `nominal`."""

    table: pd.DataFrame
    nominal: tuple[float, float]
    title: str
    samples: int
    cautions: list[str]

    def summary(self) -> str:
        (x, y), best = self.table.columns[:2], self.table.loc[self.table["accuracy"].idxmax()]
        return (
            f"{self.title} over {len(self.table):,} values of {x} and {y} runs from "
            f"{self.table['accuracy'].min():.1%} to {best['accuracy']:.1%}.\n"
            f"It reaches that at {x} = {best[x]:.4g} and {y} = {best[y]:.4g}."
        )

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
