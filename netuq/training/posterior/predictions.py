"""What a posterior predicts under new signals, conditions and scaled parameters."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from netuq.engines.job import NOT_OK, NOT_OK_REMEDY
from netuq.errors import listed, require_choice
from netuq.model.measurements import Observable
from netuq.model.readouts import has_feature, missing_sentences
from netuq.results import Result

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr
    from matplotlib.figure import Figure


def band_name(level: float, *, noise: bool) -> str:
    """As in '80% band with measurement noise'."""
    return f"{level:.0%} band {'with' if noise else 'without'} measurement noise"


def axis_of(name: str, reading: Observable, unit: str) -> tuple[str, bool]:
    """What a figure calls an observable, and whether its axis is logarithmic, as its noise is."""
    label = replace(reading, transformation="lin").label(name)
    return f"{label} ({unit})" if unit else label, reading.transformation != "lin"


def bands(
    values: NDArray[np.float64], level: float, noisy: NDArray[np.float64] | None = None
) -> dict[str, NDArray[np.float64]]:
    """The median and the central band over the last axis. Draws that failed are NaN, and are left out.

    With `noisy` values, the band is theirs.
    """
    if noisy is not None:
        return bands(noisy, level) | {"median": bands(values, level)["median"]}
    shares = [0.5, (1 - level) / 2, (1 + level) / 2]
    ordered = np.sort(values, axis=-1)
    last = np.maximum((~np.isnan(values)).sum(axis=-1, keepdims=True) - 1, 0)
    # As nanquantile, which is a Python loop over the other axes.
    places = last * np.array(shares)
    below, above = (np.take_along_axis(ordered, f(places).astype(int), -1) for f in (np.floor, np.ceil))
    with np.errstate(invalid="ignore"):
        found = np.where(below == above, below, below + (above - below) * (places % 1))
    return dict(zip(("median", "low", "high"), np.moveaxis(found, -1, 0), strict=True))


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Prediction(Result):
    """Trajectories of posterior draws, with their median and a band that holds the share `level` of them.

    `values` has the axes variant, readout, time and draw, and `reference` the first three. A variant has a
    `condition` if there are several, and a `parameter` and its `change` if those are scaled in turn.
    `axes` has the label of each readout, and whether its axis is logarithmic.
    `predicted` says which readouts each variant has. The band shows how uncertain the parameters are, if the
    model is right. If it holds the measurement noise too, it is that of `noisy`.
    """

    title: str
    times: NDArray[np.float64]
    readouts: tuple[str, ...]
    axes: Mapping[str, tuple[str, bool]]
    time_unit: str
    values: NDArray[np.float64]
    level: float
    variants: tuple[Mapping[str, str], ...]
    predicted: NDArray[np.bool_]
    signals: Mapping[tuple[str, str], pd.Series]
    measured: pd.DataFrame | None
    cautions: tuple[str, ...]
    # By variant and draw.
    ended_well: NDArray[np.bool_]
    noisy: NDArray[np.float64] | None = None
    reference: NDArray[np.float64] | None = None

    def __getitem__(self, readout: str) -> pd.DataFrame:
        require_choice("readout", readout, self.readouts)
        return self.table[self.table["readout"] == readout].drop(columns="readout").set_index("time")

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each readout and time, with the `median`, and the band from `low` to `high`."""
        import pandas as pd

        variant, readout, time = (axis.ravel() for axis in np.indices(self.values.shape[:3]))
        labels = {key: np.array([each[key] for each in self.variants])[variant] for key in self.variants[0]}
        curves = self._bands | ({} if self.reference is None else {"reference": self.reference})
        place = {"readout": np.array(self.readouts)[readout], "time": self.times[time]}
        table = pd.DataFrame(labels | place | {name: curve.ravel() for name, curve in curves.items()})
        return table[self.predicted[variant, readout]].reset_index(drop=True)

    @property
    def band(self) -> str:
        """What the band is, in words."""
        return band_name(self.level, noise=self.noisy is not None)

    @property
    def _has_band(self) -> bool:
        return self.values.shape[-1] > 1 or self.noisy is not None

    @cached_property
    def _bands(self) -> dict[str, NDArray[np.float64]]:
        return bands(self.values, self.level, self.noisy)

    @cached_property
    def widths(self) -> pd.DataFrame:
        """Each band's mean `width`. With a reference: the root mean square `error` of the median, and the
        share of times at which the band `covers` the reference."""
        table = self.table
        columns = {"width": table["high"] - table["low"]}
        if self.reference is not None:
            columns["error"] = (table["median"] - table["reference"]) ** 2
            slack = 1e-9 * table["reference"].abs()
            columns["covers"] = table["reference"].between(table["low"] - slack, table["high"] + slack)
        keys = [*self.variants[0], "readout"]
        means = table.assign(**columns).groupby(keys, sort=False)[list(columns)].mean()
        return means.assign(error=means["error"] ** 0.5) if "error" in means else means

    @property
    def failed(self) -> int:
        """How many draws lack a value somewhere, other than a feature that does not exist."""
        curves = self.predicted & ~np.array(list(map(has_feature, self.readouts)))
        return int((np.isnan(self.values)[curves].any(axis=(0, 1)) | ~self.ended_well.all(axis=0)).sum())

    def summary(self) -> str:
        return "\n".join([self._curves_summary(), *self._feature_lines()])

    def _feature_lines(self) -> list[str]:
        """The median and the band of each feature, which is the same at every time."""
        lines = []
        for variant, at in np.argwhere(self.predicted):
            curve = self._bands["median"][variant, at]
            if has_feature(self.readouts[at]) and (curve == curve[0]).all():
                low, high = (self._bands[end][variant, at, 0] for end in ("low", "high"))
                band = f" ({low:.4g} to {high:.4g})" if self._has_band else ""
                name = ", ".join([self.readouts[at], *self.variants[variant].values()])
                lines.append(f"{name}: {curve[0]:.4g}{band}")
        return lines[:24]

    def _curves_summary(self) -> str:
        span = f"{len(self.times)} times from {self.times[0]:g} to {self.times[-1]:g}"
        if not self._has_band:
            ends = self.table.groupby([*self.variants[0], "readout"], sort=False)["median"]
            levels = ends.agg(["first", "min", "max", "last"]).to_string(
                max_rows=24, float_format="{:.3g}".format
            )
            return f"One set of values, so there is no band, at {span}:\n{levels}"
        widths = self.widths.to_string(max_rows=24, float_format="{:.3g}".format)
        return f"{self.values.shape[-1]:,} draws at {span}. Mean width of the {self.band}:\n{widths}"

    def finding(self) -> str:
        widths, band = self.widths.dropna(), self.band
        if widths.empty or not self._has_band:
            return self.summary()
        if len(self.variants) > 1 or len(widths) > 8:
            lines = [f"The mean width of each {band} is {_span(widths['width'], '.2g')}."]
        else:
            named = listed(f"{name} ({width:.2g})" for name, width in widths["width"].sort_values().items())
            lines = [f"The mean width of each {band}, the most certain prediction first: {named}."]
        if "covers" in widths:
            lines.append(f"The bands hold the reference for {_span(widths['covers'], '.0%')} of the time.")
        return "\n".join(lines)

    def methods(self) -> str:
        sentences = [
            f"Predictions are the pointwise median and central {self.band}, of trajectories simulated from "
            f"{self.values.shape[-1]:,} posterior draws."
        ]
        if self.values.shape[-1] == 1:
            band = f", with its central {self.band}" if self._has_band else ""
            sentences = [f"Predictions are the trajectories of the best fit{band}."]
        if settings := "; ".join(f"{name} {value}" for name, value in self.provenance.conventions.items()):
            sentences.append(f"They were made with {settings}.")
        if "parameter" in self.variants[0]:
            names, changes = (self.table[key].unique() for key in ("parameter", "change"))
            sentences.append(
                f"Each of {listed(names)} in turn was taken {' and '.join(changes)} in every draw."
            )
        return " ".join(sentences)

    def headline(self) -> dict[str, Any]:
        facts: dict[str, Any] = {"samples": self.values.shape[-1], "failed": self.failed, "level": self.level}
        facts["noise"] = self.noisy is not None
        if len(self.variants) == 1:
            facts |= {"times": self.times, "readouts": self._curves(0)}
        elif "parameter" not in self.variants[0]:
            conditions = {each["condition"]: self._curves(at) for at, each in enumerate(self.variants)}
            facts |= {"times": self.times, "conditions": conditions}
        return facts | {"widths": self.widths.reset_index().to_dict("records")}

    def _curves(self, variant: int) -> dict[str, Any]:
        return {
            self.readouts[at]: {name: curve[variant, at] for name, curve in self._bands.items()}
            for at in np.flatnonzero(self.predicted[variant])
        }

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"bands": self.table, "widths": self.widths}

    def arrays(self) -> xr.Dataset:
        import xarray as xr

        variants = [" ".join(variant.values()) for variant in self.variants]
        places = {"variant": variants, "readout": list(self.readouts), "time": self.times}
        return xr.Dataset({"values": ((*places, "draw"), self.values)}, places)

    def problems(self) -> list[str]:
        lost = (
            f"{self.failed:,} of {self.values.shape[-1]:,} draws {NOT_OK}, or gave an undefined "
            f"value. The bands leave them out. {NOT_OK_REMEDY}"
        )
        problems = [*self.cautions, *([lost] if self.failed else [])]
        for at, name in enumerate(self.readouts):
            absent = np.isnan(self.values[:, at, -1]) & self.ended_well
            if has_feature(name) and (count := absent.any(axis=0).sum()):
                where = f"in {count:,} of {self.values.shape[-1]:,} draws"
                problems += missing_sentences([name], where, "Its band describes only the others.")
        return problems

    def plot(self) -> Figure:
        """A panel for each readout, below the signals. The reference is dotted, and data are points."""
        from netuq.plots.panels import titled
        from netuq.plots.predictions import prediction_figure

        band = self.band if self._has_band else ""
        medians = self._bands["median"]
        same_at_all_times = np.isclose(medians, medians[..., :1], rtol=0, atol=0, equal_nan=True)
        features = [
            name
            for at, name in enumerate(self.readouts)
            if has_feature(name) and same_at_all_times[:, at].all()
        ]
        figure = prediction_figure(
            self.table, self.axes, self.signals, self.measured, band, self.time_unit, features
        )
        return titled(figure, self.title)


def _span(values: pd.Series, style: str) -> str:
    return " to ".join(dict.fromkeys(format(end, style) for end in (values.min(), values.max())))
