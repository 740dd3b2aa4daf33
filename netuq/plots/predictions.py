"""Figures of predicted trajectories with their bands, and of a model against its data."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from netuq.plots.panels import colour, legend_below, name_rows, panel_grid, titled
from netuq.plots.style import BLUE, GREY, RED, styled

_REFERENCE: dict[str, Any] = {"color": "black", "linestyle": ":", "linewidth": 1.3}
_POINTS: dict[str, Any] = {"marker": "o", "markersize": 2.5, "linestyle": "", "markeredgewidth": 0}
_MOST_NAMED = 7


@styled
def prediction_figure(
    table: pd.DataFrame,
    labels: Mapping[str, str],
    signals: Mapping[str, pd.Series],
    measured: pd.DataFrame | None,
    level: float,
) -> Figure:
    """A panel for the signals, then one for each readout, or for each readout and scaled parameter."""
    scaled = "parameter" in table
    if table["time"].nunique() == 1:
        return _levels(table, level)
    panels = list(table.groupby(["readout", "parameter"] if scaled else ["readout"], sort=False))
    count = len(panels) + 1 if signals else len(panels)
    stacked = count <= 5
    size = (5.2, 1.25) if stacked else (2.6, 1.6)
    figure, grid = panel_grid(count, columns=1 if stacked else None, size=size, sharex=True)
    if signals:
        axes = grid.pop(0)
        for at, curve in enumerate(signals.values()):
            axes.plot(curve.index, curve, color=colour(at) if len(signals) > 1 else GREY)
        axes.set_title(f"signal {', '.join(signals)}", loc="left")
        if len(signals) > 1:
            axes.legend(axes.lines, list(signals))
    shades = dict(zip(table["change"].unique(), (RED, BLUE), strict=False)) if scaled else {"median": BLUE}
    for axes, (names, part) in zip(grid, panels, strict=False):
        for change, shade in shades.items():
            _band(axes, part[part["change"] == change] if scaled else part, shade)
        if measured is not None:
            points = measured[measured["observable"] == names[0]]
            axes.plot(points["time"], points["value"], color=RED, **_POINTS)
        axes.set_title(", scaling ".join([labels[names[0]], *names[1:]]), loc="left")
    for axes in figure.axes[-figure.axes[0].get_gridspec().ncols :]:  # type: ignore[union-attr]
        axes.set_xlabel("time")
    key: dict[str, Artist] = {label: Line2D([], [], color=shade) for label, shade in shades.items()}
    key[f"{level:.0%} band"] = Patch(color=GREY if scaled else BLUE, alpha=0.25, linewidth=0)
    if "reference" in table:
        key["reference"] = Line2D([], [], **_REFERENCE)
    if measured is not None and len(measured):
        key["measured"] = Line2D([], [], color=RED, **_POINTS)
    legend_below(figure, list(key.values()), list(key))
    return figure


def _band(axes: Axes, curve: pd.DataFrame, shade: str) -> None:
    finite, steady = curve[np.isfinite(curve["time"])], curve[np.isinf(curve["time"])]
    axes.fill_between(finite["time"], finite["low"], finite["high"], color=shade, alpha=0.25, linewidth=0)
    axes.plot(finite["time"], finite["median"], color=shade, linewidth=1.3)
    if "reference" in curve:
        axes.plot(finite["time"], finite["reference"], **_REFERENCE)
    for _, row in steady.iterrows():
        place = 1.08 * finite["time"].max()
        axes.plot([place] * 3, row[["low", "median", "high"]], marker="_", color=shade)
        axes.annotate("steady", (place, row["median"]), xytext=(4, 0), textcoords="offset points", fontsize=7)


def _levels(table: pd.DataFrame, level: float) -> Figure:
    """At a single time, a row for each readout."""
    shown = table.iloc[:150]
    figure, (axes,) = panel_grid(1, size=(6, 0.17 * len(shown)))
    names = shown[[key for key in ("readout", "parameter", "change") if key in shown]].agg(" ".join, axis=1)
    rows = range(len(shown))
    axes.hlines(rows, shown["low"], shown["high"], color=BLUE, linewidth=4, alpha=0.35)
    axes.plot(shown["median"], rows, "o", color=BLUE, markersize=4)
    if "reference" in shown:
        axes.plot(shown["reference"], rows, "k|")
    name_rows(axes, names, 8)
    time = table["time"].iloc[0]
    when = "At the steady state" if math.isinf(time) else f"At time {time:g}"
    cut = f" (the first {len(shown)} of {len(table)})" if len(shown) < len(table) else ""
    axes.set(title=when + cut, xlabel=f"median and {level:.0%} band")
    return figure


@styled
def fit_panels(
    table: pd.DataFrame, curves: pd.DataFrame, labels: Mapping[str, str], title: str, *, banded: bool
) -> Figure:
    """A panel for each observable: its data and `curves` over time, or else measured against predicted.

    Measurements that share a `series` lie on one curve.
    """
    timed = table["series"].isin(curves["series"]) & np.isfinite(table["time"])
    # Observables with one predicted value each would fill a page with panels that show nothing.
    single = table.groupby("observable")["predicted"].transform("nunique") == 1
    pooled = single & ~timed & (table["observable"][single].nunique() > 1)
    headings = table["observable"].map(labels).mask(pooled, "observables with one prediction each")
    panels = list(table.groupby([headings, table["observable"].mask(pooled, ""), timed], sort=False))
    conditions = table["condition"] if "condition" in table else pd.Series("", index=table.index)
    shades = {name: colour(at) for at, name in enumerate(conditions[timed].unique())}
    figure, grid = panel_grid(len(panels), size=(2.9, 2.1))
    for axes, ((heading, _, over_time), part) in zip(grid, panels, strict=False):
        axes.set_title(f"{heading}, steady state" if np.isinf(part["time"]).all() else heading, loc="left")
        if not over_time:
            _against_prediction(axes, part)
            continue
        for series, points in part.groupby("series"):
            shade = shades[conditions[points.index[0]]]
            _band(axes, curves[curves["series"] == series], shade)
            if not banded:
                once = points.drop_duplicates("time")
                axes.errorbar(
                    once["time"], once["predicted"], once["noise"], fmt="none", color=shade, alpha=0.5
                )
            axes.plot(points["time"], points["observed"], color=shade if len(shades) > 1 else RED, **_POINTS)
        axes.set_xlabel("time")
    lines = "median and 80% band" if banded else "model and noise"
    titled(figure, f"{title}: data" + (f", {lines}" if shades else " and model"))
    if 1 < len(shades) <= _MOST_NAMED:
        names = [name or "untouched" for name in shades]
        legend_below(figure, [Line2D([], [], color=shade) for shade in shades.values()], names)
    return figure


def _against_prediction(axes: Axes, part: pd.DataFrame) -> None:
    spread = part["noise"].where(part["noise"] > 0)
    axes.errorbar(part["predicted"], part["observed"], spread, color=BLUE, elinewidth=0.6, **_POINTS)
    ends = min(axes.get_xlim() + axes.get_ylim()), max(axes.get_xlim() + axes.get_ylim())
    axes.plot(ends, ends, color=GREY, linewidth=0.8)
    axes.set(xlabel="predicted", ylabel="measured", xlim=ends, ylim=ends)
