"""Figures of what switching a gate or deleting a reaction does to accuracy."""

from textwrap import shorten

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from netuq.plots.panels import name_rows
from netuq.plots.style import BLUE, GREEN, GREY, RED, new_figure, styled

_MOST_ROWS = 30
SWITCHES = {"and": "AND to OR", "or": "OR to AND"}


@styled
def regression_figure(table: pd.DataFrame, samples: int, rate: float) -> Figure:
    """The largest effects of a switch, with their 95% intervals."""
    shown = table.head(_MOST_ROWS).sort_values("effect").reset_index()
    figure = new_figure(6.0, 1.6 + 0.19 * len(shown))
    axes = figure.subplots()
    for significant, rows in shown.groupby("significant"):
        label = f"Significant at a false discovery rate of {rate:g}" if significant else "Not significant"
        error, colour = 100 * (rows["high"] - rows["effect"]), BLUE if significant else GREY
        axes.errorbar(
            100 * rows["effect"], rows.index, xerr=error, fmt="o", markersize=4, color=colour, label=label
        )
    axes.axvline(0, color="black", linewidth=0.8)
    name_rows(axes, [f"{row.gate}: {SWITCHES[row.kind]}" for row in shown.itertuples()])
    axes.set_xlabel("Change in accuracy when switched (percentage points, 95% interval)")
    cut = "Effects of the switches"
    if len(shown) < len(table):
        cut = f"The largest {len(shown)} effects of {len(table)}"
    axes.set_title(f"{cut}, from {samples:,} samples")
    figure.legend(loc="outside lower center", ncols=2)
    return figure


@styled
def edits_figure(table: pd.DataFrame, nominal: int, total: int) -> Figure:
    """The edits at both ends of the ranking, each with the experiments that it gains and loses."""
    moving = table[table["gained"] + table["lost"] > 0]
    if cut := len(moving) > _MOST_ROWS:
        moving = pd.concat([moving.head(_MOST_ROWS // 2), moving.tail(_MOST_ROWS // 2)])
    labels = [
        f"{row.Index}: {shorten(row.rules, 40, placeholder='…') if row.kind == 'deletion' else row.kind}"
        for row in moving.itertuples()
    ]
    figure = new_figure(7.5, 1.6 + 0.19 * len(moving))
    axes, rows = figure.subplots(), range(len(moving))
    axes.barh(rows, moving["gained"], color=GREEN, label="Gained")
    axes.barh(rows, -moving["lost"], color=RED, label="Lost")
    axes.plot(moving["change"], rows, "o", color="black", markersize=3.5, label="Net change")
    axes.axvline(0, color="black", linewidth=0.8)
    if cut:
        axes.axhline(_MOST_ROWS // 2 - 0.5, color=GREY, linestyle=":", linewidth=0.8)
    name_rows(axes, labels, 8)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    axes.set_xlabel(f"Correct predictions, against {nominal} of {total}")
    title = f"The best and the worst of {len(table)} single edits"
    axes.set_title(title if len(moving) else "No edit changes a prediction")
    figure.legend(loc="outside lower right", ncols=3)
    return figure
