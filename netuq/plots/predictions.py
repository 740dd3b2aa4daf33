"""Figures of predicted trajectories with their bands, and of a model against its data."""

import math
from collections.abc import Collection, Mapping
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import AutoLocator, LogLocator, NullFormatter

from netuq.plots.panels import colour, legend_below, name_rows, panel_grid
from netuq.plots.style import BLUE, COLOURS, GREY, RED, styled

_REFERENCE: dict[str, Any] = {"color": "black", "linestyle": ":", "linewidth": 1.3}
_POINTS: dict[str, Any] = {"marker": "o", "markersize": 3.5, "linestyle": "", "markeredgewidth": 0}
_MARKS: dict[str, tuple[str, dict[str, Any]]] = {
    "": ("measured", {}),
    "<": ("below this limit", {"marker": "v", "markersize": 5}),
    ">": ("above this limit", {"marker": "^", "markersize": 5}),
}
_MOST_NAMED, _MOST_COMPARED = 24, 6
# A logarithmic axis reaches this far below its top, unless there are data further down.
_DEPTH = 1e-3
# By readout: its label, and whether its axis is logarithmic.
Scales = Mapping[str, tuple[str, bool]]


@styled
def prediction_figure(
    table: pd.DataFrame,
    scales: Scales,
    signals: Mapping[tuple[str, str], pd.Series],
    measured: pd.DataFrame | None,
    band: str,
    time_unit: str,
    features: Collection[str],
) -> Figure:
    """A panel for the signals, then one for each readout, with the conditions overlaid.

    Where parameters are scaled in turn, each has its own panels, and its two changes are overlaid.
    `features` are the same at all times, so they are drawn as a range for each condition.
    """
    if table["time"].nunique() == 1:
        return _levels(table, scales, band)
    overlaid = "change" if "change" in table else "condition"
    keys = [key for key in ("readout", "parameter", "condition") if key in table and key != overlaid]
    if overlaid not in table:
        table = table.assign(condition="median" if band else "model")
    panels = list(table.groupby(keys, sort=False))
    shades = _shades(table[overlaid].unique())
    count = len(panels) + 1 if signals else len(panels)
    stacked = count <= 5
    size = (5.2, 1.4) if stacked else (2.6, 1.6)
    figure, grid = panel_grid(count, columns=1 if stacked else None, size=size, sharex=not features)
    if signals:
        _signals(grid.pop(0), signals, shades)
    timed = list(figure.axes)
    for axes, ((readout, *rest), part) in zip(grid, panels, strict=False):
        label, logarithmic = scales[readout]
        axes.set_title(f"{label}, scaling {', '.join(rest)}" if rest else label, loc="left")
        if readout in features:
            once = part.drop_duplicates(overlaid)
            _ranges(axes, once, once[overlaid], [shades[name] for name in once[overlaid]])
            timed.remove(axes)
            continue
        for name, curve in part.groupby(overlaid, sort=False):
            _band(axes, curve, shades[name])
        points = None if measured is None else measured[measured["observable"] == readout]
        for name, own in () if points is None else points.groupby("condition"):
            draw_points(axes, own["time"], own, shades[name] if len(shades) > 1 else RED)
        if logarithmic:
            _log_axis(axes, part["high"], None if points is None else points["value"])
    for axes in timed[-figure.axes[0].get_gridspec().ncols :]:  # type: ignore[union-attr]
        axes.set_xlabel(time_label(time_unit))
    key = _key(shades, band, measured)
    if "reference" in table:
        key["reference"] = Line2D([], [], **_REFERENCE)
    legend_below(figure, list(key.values()), list(key))
    return figure


def time_label(unit: str) -> str:
    """The label of an axis of time."""
    return f"time ({unit})" if unit else "time"


def _shades(names: Collection[str]) -> dict[str, Any]:
    """A colour each. More than the palette holds take theirs in order from a scale."""
    if len(names) < len(COLOURS):
        return {name: colour(at) for at, name in enumerate(names)}
    return dict(zip(names, map(tuple, colormaps["viridis"](np.linspace(0, 0.9, len(names)))), strict=True))


def key_of_marks(points: pd.DataFrame, shade: Any) -> dict[str, Artist]:
    """What each kind of mark of `draw_points` means."""
    marks = (_MARKS[sign] for sign in sorted(_censoring(points).unique()))
    return {meaning: Line2D([], [], color=shade, **_POINTS | style) for meaning, style in marks}


def _key(shades: Mapping[str, Any], band: str, measured: pd.DataFrame | None) -> dict[str, Artist]:
    named = shades if len(shades) <= _MOST_NAMED else {f"each of {len(shades)} conditions": GREY}
    key: dict[str, Artist] = {name: Line2D([], [], color=shade) for name, shade in named.items()}
    if band:
        key[band] = Patch(color=GREY if len(shades) > 1 else BLUE, alpha=0.25, linewidth=0)
    return key if measured is None else key | key_of_marks(measured, GREY if len(shades) > 1 else RED)


def _censoring(points: pd.DataFrame) -> pd.Series:
    return points.reindex(columns=["censored"])["censored"].astype(object).fillna("")


def draw_points(axes: Axes, places: pd.Series, points: pd.DataFrame, shade: Any) -> None:
    """Each `value` as a dot, or as a triangle if it is `censored`."""
    signs = _censoring(points).to_numpy()
    for sign in dict.fromkeys(signs):
        style = _POINTS | _MARKS[sign][1]
        axes.plot(places[signs == sign], points["value"][signs == sign], color=shade, **style)


def _signals(axes: Axes, signals: Mapping[tuple[str, str], pd.Series], shades: Mapping[str, Any]) -> None:
    """Each in the colour of its condition, if the conditions differ in them."""
    names = list(dict.fromkeys(name for _, name in signals))
    styles: dict[str, Any] = dict(zip(names, cycle(("-", "--", ":", "-.")), strict=False))
    for (condition, name), curve in signals.items():
        axes.plot(curve.index, curve, color=shades.get(condition, GREY), linestyle=styles[name])
    axes.set_title(f"signal {', '.join(names)}", loc="left")
    if len(names) > 1:
        axes.legend([Line2D([], [], color=GREY, linestyle=style) for style in styles.values()], names)


def _log_axis(axes: Axes, levels: pd.Series, data: pd.Series | None) -> None:
    """A level that starts from 0 or decays towards it would otherwise stretch the axis without end."""
    if not (levels > 0).any():
        return
    axes.set_yscale("log")
    measured = [] if data is None else data.tolist()
    floor = min(measured) / 5 if measured else _DEPTH * levels.max()
    if axes.get_ylim()[0] < floor:
        axes.set_ylim(floor, 1.4 * max([levels.max(), *measured]))
    _plain_ticks(axes.yaxis, *axes.get_ylim())


def _plain_ticks(axis: Axis, low: float, high: float) -> None:
    """Enough ticks on a logarithmic axis, however short, as plain numbers."""
    if high < 100 * low:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)) if high > 5 * low else AutoLocator())
    axis.set_major_formatter(lambda value, _: f"{value:g}")
    axis.set_minor_formatter(NullFormatter())


def _band(axes: Axes, curve: pd.DataFrame, shade: Any) -> None:
    finite, steady = curve[np.isfinite(curve["time"])], curve[np.isinf(curve["time"])]
    axes.fill_between(finite["time"], finite["low"], finite["high"], color=shade, alpha=0.25, linewidth=0)
    axes.plot(finite["time"], finite["median"], color=shade, linewidth=1.3)
    if "reference" in curve:
        axes.plot(finite["time"], finite["reference"], **_REFERENCE)
    for _, row in steady.iterrows():
        place = 1.08 * finite["time"].max()
        axes.plot([place] * 3, row[["low", "median", "high"]], marker="_", color=shade)
        axes.annotate("steady", (place, row["median"]), xytext=(4, 0), textcoords="offset points", fontsize=7)


def _levels(table: pd.DataFrame, scales: Scales, band: str) -> Figure:
    """At a single time, a row for each readout, or a panel for each of a few that compares the conditions."""
    shown, time = table.iloc[:150], table["time"].iloc[0]
    when = "At the steady state" if math.isinf(time) else f"At time {time:g}"
    when += f" (the first {len(shown)} of {len(table)})" if len(shown) < len(table) else ""
    keys = [key for key in ("condition", "parameter", "change") if key in shown]
    if keys and shown["readout"].nunique() <= _MOST_COMPARED:
        parts = shown.groupby("readout", sort=False)
        panels = {f"{when}: {scales[str(name)][0]}": part for name, part in parts}
    else:
        panels, keys = {when: shown}, ["readout", *keys]
    height = 0.17 * max(map(len, panels.values())) + (0.6 if len(panels) > 1 else 0)
    figure, grid = panel_grid(len(panels), columns=1, size=(6, height))
    for axes, (title, part) in zip(grid, panels.items(), strict=True):
        _ranges(axes, part, part[keys].agg(" ".join, axis=1), [BLUE] * len(part))
        axes.set_title(title)
    grid[-1].set_xlabel(f"median and {band}" if band else "level")
    return figure


def _ranges(axes: Axes, table: pd.DataFrame, names: pd.Series, shades: list[Any]) -> None:
    rows = range(len(table))
    axes.hlines(rows, table["low"], table["high"], colors=shades, linewidth=4, alpha=0.35)
    axes.scatter(table["median"], rows, 16, color=shades)
    if "reference" in table:
        axes.plot(table["reference"], rows, "k|")
    name_rows(axes, names, 8)


@styled
def fit_panels(
    table: pd.DataFrame,
    curves: Mapping[int, pd.DataFrame],
    scales: Scales,
    line: str,
    band: str,
    time_unit: str,
) -> Figure:
    """A panel for each observable: its data and `curves` over time, or else measured against predicted.

    Measurements that share a `series` lie on one curve. `line` and `band` say what a curve shows.
    """
    timed = table["series"].isin(list(curves)) & np.isfinite(table["time"])
    labels = {name: label for name, (label, _) in scales.items()}
    # Observables with one predicted value each would fill a page with panels that show nothing.
    single = table.groupby("observable")["predicted"].transform("nunique") == 1
    pooled = single & ~timed & (table["observable"][single].nunique() > 1)
    headings = table["observable"].map(labels).mask(pooled, "observables with one prediction each")
    panels = list(table.groupby([headings, table["observable"].mask(pooled, ""), timed], sort=False))
    protocols = table.reindex(columns=["condition", "preequilibration"], fill_value="")
    conditions = protocols["condition"].replace("", "untouched")
    if protocols["preequilibration"].nunique() > 1:
        conditions += protocols["preequilibration"].map(lambda name: name and f" after {name}")
    shades = _shades(conditions[timed].unique())
    figure, grid = panel_grid(len(panels), columns=2 if len(panels) == 4 else None, size=(2.9, 2.1))
    for axes, ((heading, _, over_time), part) in zip(grid, panels, strict=False):
        axes.set_title(f"{heading}, steady state" if np.isinf(part["time"]).all() else heading, loc="left")
        logarithmic = all(scales[name][1] for name in part["observable"].unique())
        if not over_time:
            _against_prediction(axes, part, logarithmic)
            continue
        for series, points in part.groupby("series"):
            shade = shades[conditions[points.index[0]]]
            _band(axes, curves[series], shade)
            draw_points(axes, points["time"], points, shade if len(shades) > 1 else RED)
        if logarithmic:
            highs = pd.concat(curves[series]["high"] for series in part["series"].unique())
            _log_axis(axes, highs, part["value"])
        axes.set_xlabel(time_label(time_unit))
    if shades:
        key = _key(shades if len(shades) > 1 else {line: BLUE}, band, table[timed])
        legend_below(figure, list(key.values()), list(key))
    return figure


def _against_prediction(axes: Axes, part: pd.DataFrame, logarithmic: bool) -> None:
    axes.vlines(part["expected"], part["low"], part["high"], color=BLUE, linewidth=0.6)
    draw_points(axes, part["expected"], part, BLUE)
    if logarithmic:
        axes.set(xscale="log", yscale="log")
    ends = min(axes.get_xlim() + axes.get_ylim()), max(axes.get_xlim() + axes.get_ylim())
    axes.plot(ends, ends, color=GREY, linewidth=0.8)
    axes.set(xlabel="predicted", ylabel="measured, with its noise", xlim=ends, ylim=ends)
    for axis in (axes.xaxis, axes.yaxis) if logarithmic else ():
        _plain_ticks(axis, *ends)
