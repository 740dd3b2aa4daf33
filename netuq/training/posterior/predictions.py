"""What a posterior predicts under new signals, conditions and scaled parameters."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from netuq.engines.job import NOT_OK, NOT_OK_REMEDY
from netuq.errors import listed, require_choice
from netuq.results import Result

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr
    from matplotlib.figure import Figure


def bands(values: NDArray[np.float64], level: float) -> dict[str, NDArray[np.float64]]:
    """The median and the central band over the last axis. Draws that failed are NaN, and are left out."""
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

    `values` has the axes variant, readout, time and draw, and `reference` the first three. A variant is the
    name of a scaled parameter and its factor, or two empty texts. The band shows how uncertain the parameters
    are, if the model is right. It holds no measurement noise.
    """

    title: str
    times: NDArray[np.float64]
    readouts: tuple[str, ...]
    labels: Mapping[str, str]
    values: NDArray[np.float64]
    level: float
    variants: tuple[tuple[str, str], ...] = (("", ""),)
    reference: NDArray[np.float64] | None = None
    signals: Mapping[str, pd.Series] = field(default_factory=dict)
    measured: pd.DataFrame | None = None
    cautions: tuple[str, ...] = ()

    def __getitem__(self, readout: str) -> pd.DataFrame:
        require_choice("readout", readout, self.readouts)
        return self.table[self.table["readout"] == readout].drop(columns="readout").set_index("time")

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each readout and time, with the `median`, and the band from `low` to `high`."""
        import pandas as pd

        variant, readout, time = (axis.ravel() for axis in np.indices(self.values.shape[:3]))
        names = np.array(self.variants)[variant]
        labels = {"parameter": names[:, 0], "change": names[:, 1]} if len(self.variants) > 1 else {}
        curves = bands(self.values, self.level)
        if self.reference is not None:
            curves["reference"] = self.reference
        place = {"readout": np.array(self.readouts)[readout], "time": self.times[time]}
        return pd.DataFrame(labels | place | {name: curve.ravel() for name, curve in curves.items()})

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
        keys = [key for key in ("parameter", "change", "readout") if key in table]
        means = table.assign(**columns).groupby(keys, sort=False)[list(columns)].mean()
        return means.assign(error=means["error"] ** 0.5) if "error" in means else means

    @property
    def failed(self) -> int:
        """How many draws lack a value somewhere."""
        return int(np.isnan(self.values).any(axis=(0, 1, 2)).sum())

    def summary(self) -> str:
        span = f"{len(self.times)} times from {self.times[0]:g} to {self.times[-1]:g}"
        widths = self.widths.to_string(max_rows=24, float_format="{:.3g}".format)
        return (
            f"{self.values.shape[-1]:,} draws at {span}. Mean width of the {self.level:.0%} band:\n{widths}"
        )

    def finding(self) -> str:
        widths, band = self.widths.dropna(), f"{self.level:.0%} band"
        if widths.empty:
            return self.summary()
        if len(self.variants) > 1 or len(widths) > 8:
            lines = [f"The mean width of the {band}s is {_span(widths['width'], '.2g')}."]
        else:
            named = listed(f"{name} ({width:.2g})" for name, width in widths["width"].sort_values().items())
            lines = [f"The mean width of each {band}, the most certain prediction first: {named}."]
        if "covers" in widths:
            lines.append(f"The bands hold the reference for {_span(widths['covers'], '.0%')} of the time.")
        return "\n".join(lines)

    def methods(self) -> str:
        sentences = [
            f"Predictions are the pointwise medians and central {self.level:.0%} bands of trajectories "
            f"simulated from {self.values.shape[-1]:,} posterior draws."
        ]
        if settings := "; ".join(f"{name} {value}" for name, value in self.provenance.conventions.items()):
            sentences.append(f"They were made with {settings}.")
        if len(self.variants) > 1:
            names, changes = (dict.fromkeys(part) for part in zip(*self.variants, strict=True))
            sentences.append(
                f"Each of {listed(names)} in turn was taken {' and '.join(changes)} in every draw."
            )
        return " ".join(sentences)

    def headline(self) -> dict[str, Any]:
        facts = {"samples": self.values.shape[-1], "failed": self.failed, "level": self.level}
        curves = {name: curve[0] for name, curve in bands(self.values, self.level).items()}
        readouts = {
            r: {name: curve[at] for name, curve in curves.items()} for at, r in enumerate(self.readouts)
        }
        each = {"times": self.times, "readouts": readouts} if len(self.variants) == 1 else {}
        return facts | each | {"widths": self.widths.reset_index().to_dict("records")}

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"bands": self.table, "widths": self.widths}

    def arrays(self) -> xr.Dataset:
        import xarray as xr

        variants = [" ".join(variant).strip() for variant in self.variants]
        places = {"variant": variants, "readout": list(self.readouts), "time": self.times}
        return xr.Dataset({"values": ((*places, "draw"), self.values)}, places)

    def problems(self) -> list[str]:
        lost = (
            f"{self.failed:,} of {self.values.shape[-1]:,} draws {NOT_OK}, or gave an undefined "
            f"value. The bands leave them out. {NOT_OK_REMEDY}"
        )
        return [*self.cautions, *([lost] if self.failed else [])]

    def plot(self) -> Figure:
        """A panel for each readout, below the signals. The reference is dotted, and data are points."""
        from netuq.plots.panels import titled
        from netuq.plots.predictions import prediction_figure

        return titled(
            prediction_figure(self.table, self.labels, self.signals, self.measured, self.level), self.title
        )


def _span(values: pd.Series, style: str) -> str:
    return " to ".join(dict.fromkeys(format(end, style) for end in (values.min(), values.max())))
