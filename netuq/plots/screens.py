"""Rankings and dose-response curves."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from itertools import cycle, product

import pandas as pd
from matplotlib.figure import Figure

from netuq.plots.heat_maps import short
from netuq.plots.panels import legend_below, name_rows, panel_grid
from netuq.plots.style import BLUE, COLOURS, RED, new_figure, styled

_MOST_RANKED = 20


@styled
def rankings_figure(*rankings: pd.DataFrame) -> Figure:
    """The top of each ranking as bars. Its first column is the measure, whose interval may follow."""
    figure = new_figure(4.2 * len(rankings), 1.2 + 0.2 * min(_MOST_RANKED, max(map(len, rankings))))
    for axes, ranking in zip(figure.subplots(1, len(rankings), squeeze=False)[0], rankings, strict=True):
        top, name = ranking.head(_MOST_RANKED), ranking.columns[0]
        axes.barh(range(len(top)), top[name], height=0.7, color=BLUE)
        name_rows(axes, short(top.index, 28))
        if f"{name}_low" in top:
            axes.hlines(range(len(top)), top[f"{name}_low"], top[f"{name}_high"], color="black", linewidth=1)
        part = f": the top {len(top)} of {len(ranking):,}" if len(top) < len(ranking) else ""
        axes.set(title=f"{name.capitalize()} of {top.index.name}s{part}", xlabel="Sum of absolute changes")
        axes.set_xlim(left=0)
    return figure


@styled
def curves_figure(
    curves: Sequence[tuple[str, pd.DataFrame]], dosed: str, title: str, *, log: bool, interval: float | None
) -> Figure:
    """A panel for each named table of `level` by dose, with a band if there is an `interval`.

    A table of `up` and `down` gives the two sweeps instead.
    """
    across = min(4, math.ceil(math.sqrt(len(curves))))
    down = math.ceil(len(curves) / across)
    figure = new_figure(max(5.0, 2.3 * across), max(3.4, 0.9 + 1.8 * down))
    for at, (name, curve) in enumerate(curves, start=1):
        axes = figure.add_subplot(
            down, across, at, xscale="log" if log else "linear", title=short([name], 28)[0]
        )
        if "up" in curve:
            axes.plot(curve.index, curve["up"], ">-", color=BLUE, markersize=3.5, label="Dose rising")
            axes.plot(curve.index, curve["down"], "<--", color=RED, markersize=3.5, label="Dose falling")
            if at == 1:
                axes.legend()
        else:
            marker = "o" if len(curve) <= 50 else ""
            axes.plot(curve.index, curve["level"], color=BLUE, marker=marker, markersize=2.5)
        if interval is not None:
            axes.fill_between(
                curve.index, curve["level_low"], curve["level_high"], color=BLUE, alpha=0.2, linewidth=0
            )
        # Each axis reaches 0, so that a flat curve looks flat, and every dose, so that a gap shows.
        axes.update_datalim([(curve.index[0], 0), (curve.index[-1], 0)])
        axes.autoscale_view()
    figure.suptitle(textwrap.fill(title, int(12 * figure.get_figwidth())), size=10)
    figure.supxlabel(dosed, size=9)
    figure.supylabel("Level" if interval is None else f"Level: mean and {100 * interval:g}% interval", size=9)
    return figure


@styled
def family_figure(
    panels: Mapping[str, Mapping[str, pd.DataFrame]],
    title: str,
    x: str,
    y: str,
    *,
    log: bool = False,
    same_scale: bool = False,
) -> Figure:
    """Named panels of named curves. A curve's first column is the line, and the next two are its band."""
    figure, grid = panel_grid(len(panels), size=(2.6, 2.1))
    if same_scale:
        for axes in grid[1:]:
            axes.sharey(grid[0])
    styles = list(product(["-", "--", ":"], COLOURS[:-1]))
    for axes, (name, curves) in zip(grid, panels.items(), strict=False):
        for (label, curve), (line, colour) in zip(curves.items(), cycle(styles)):
            mean, *band = curve.to_numpy().T
            axes.plot(curve.index, mean, line, color=colour, marker=".", markersize=3, label=label)
            if band:
                axes.fill_between(curve.index, *band[:2], color=colour, alpha=0.15, linewidth=0)
        axes.set(title=short([name], 28)[0], xscale="log" if log else "linear", xlabel=x)
    handles, labels = grid[0].get_legend_handles_labels()
    legend_below(figure, handles, short(labels))
    figure.set_figheight(figure.get_figheight() + 0.08 * len(labels))
    figure.suptitle(textwrap.fill(title, int(12 * figure.get_figwidth())), size=10)
    figure.supylabel(y, size=9)
    return figure
