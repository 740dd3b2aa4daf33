"""Figures of a best fit: the waterfall of its starts, its residuals, and profile likelihoods."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from netuq.plots.panels import legend_below, panel_grid, titled
from netuq.plots.predictions import draw_points, key_of_marks, time_label
from netuq.plots.style import BLUE, GREY, RED, new_figure, styled


@styled
def waterfall_figure(starts: pd.DataFrame, hit: float, maximised: str, title: str) -> Figure:
    """How far `below_best` each start ended, the best first. A step is an optimum that several found."""
    figure = new_figure()
    axes, ranks = figure.subplots(), np.arange(1, len(starts) + 1)
    kinds = {
        "reached the best": (starts["hit"], RED),
        "converged elsewhere": (~starts["hit"] & (starts["status"] == "converged"), BLUE),
        "given up": (~starts["hit"] & (starts["status"] == "given up"), GREY),
    }
    for label, (rows, shade) in kinds.items():
        if rows.any():
            below = starts["below_best"][rows]
            axes.plot(ranks[rows], below, ".", color=shade, markersize=4, label=f"{label} ({rows.sum():,})")
    finite = starts["below_best"][np.isfinite(starts["below_best"])]
    failed = f" ({len(starts) - len(finite):,} failed)" if len(finite) < len(starts) else ""
    axes.set_yscale("symlog", linthresh=hit, linscale=0.5)
    axes.yaxis.set_major_formatter("{x:g}")
    axes.set(title=title, xlabel=f"start, the best first{failed}", ylabel=f"{maximised} below the best")
    axes.set_ylim(-hit / 3, max(10.0, 3 * min(finite.max(), 1e3 * finite.quantile(0.75) + 1e3)))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend(loc="best", markerscale=2)
    return figure


@styled
def residuals_figure(table: pd.DataFrame, title: str, time_unit: str) -> Figure:
    """A panel per `observable`, with each `residual` over `time`, or else over the prediction."""
    groups = table.groupby("observable", sort=False)
    figure, panels = panel_grid(len(groups), size=(2.8, 2.0))
    for axes, (name, part) in zip(panels, groups, strict=False):
        along = "time" if np.isfinite(part["time"]).all() and part["time"].nunique() > 1 else "predicted"
        axes.axhspan(-2, 2, color=GREY, alpha=0.15, linewidth=0)
        axes.axhline(0, color=GREY, linewidth=0.8)
        draw_points(axes, part[along], part.assign(value=part["residual"]), BLUE)
        reach = 1.1 * max(3.0, part["residual"].abs().max())
        axes.set(
            title=str(name), xlabel=time_label(time_unit) if along == "time" else along, ylim=(-reach, reach)
        )
    figure.supylabel("(measured - predicted) / noise", fontsize=9)
    if "censored" in table:
        key = key_of_marks(table, BLUE)
        legend_below(figure, list(key.values()), list(key))
    return titled(figure, f"{title}: residuals")


@styled
def profiles_figure(
    table: pd.DataFrame, curves: pd.DataFrame, fall: float, level: float, title: str
) -> Figure:
    """A panel per row of `table`, with the `fall` of the log-likelihood over the parameter's `value`."""
    figure, panels = panel_grid(len(table), size=(2.5, 2.0))
    for axes, (name, row) in zip(panels, table.iterrows(), strict=False):
        curve = curves[curves["parameter"] == name]
        ends = curve["value"].min(), curve["value"].max()
        low, high = np.where(row[["low", "high"]].isna(), ends, row[["low", "high"]])
        handles = [
            *axes.plot(curve["value"], curve["fall"], ".-", color=BLUE, markersize=3, linewidth=1),
            *axes.plot(row["best"], 0, "o", color=RED, markersize=4),
            axes.axhline(fall, color="black", linestyle="--", linewidth=0.8),
            axes.axvspan(low, high, color=BLUE, alpha=0.1, linewidth=0),
        ]
        axes.set(title=f"{name}\n{row['verdict']}", ylim=(-0.08 * fall, 1.6 * fall))
        if row["log"] and ends[1] > 20 * ends[0]:
            axes.set_xscale("log")
            axes.xaxis.set_major_locator(LogLocator(numticks=4))
            axes.xaxis.set_minor_formatter(NullFormatter())
        else:
            axes.xaxis.set_major_locator(MaxNLocator(3))
        axes.xaxis.set_major_formatter("{x:g}")
    figure.supylabel("fall in log-likelihood", fontsize=9)
    legend_below(figure, handles, ["profile", "best fit", "threshold", f"{100 * level:g}% interval"])
    return titled(figure, f"{title}: profile likelihoods")
