"""Heat maps, rankings and dose-response curves."""

import math
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from numpy.typing import NDArray

from netuq.plots.panels import name_rows
from netuq.plots.style import BLUE, DIVERGING, RED, new_figure, styled

_UNDETERMINED = "#8C8C8C"
_MOST_NUMBERED = 16
_MOST_RANKED = 20
# The colours span at least this, so that a solver's noise never looks like an effect.
_LEAST_RANGE = 1e-4


def leading(sizes: NDArray[np.float64], most: int) -> NDArray[np.intp]:
    """Every position if there are at most `most`. Otherwise those of the `most` / 2 largest, in order."""
    return np.sort(np.argsort(-sizes, kind="stable")[: most if len(sizes) <= most else most // 2])


@styled
def heat_map(
    table: pd.DataFrame,
    probability: NDArray[np.float64] | None,
    *,
    sure: float,
    title: str,
    quantity: str,
    absent: NDArray[np.bool_] | None = None,
) -> Figure:
    """A signed table. An entry that is NaN is grey, unless it is `absent`.

    A dot marks a visible entry whose sign has a `probability` below `sure`.
    """
    absent = np.zeros(table.shape, dtype=bool) if absent is None else absent
    values, count = np.where(absent, 0, table.to_numpy(dtype=float)), max(table.shape)
    numbered = count <= _MOST_NUMBERED
    cell = 0.46 if numbered else min(0.25, max(0.105, 9 / count), 30 / count)
    font = min(9.0, 62 * cell)
    rows, columns = _short(table.index), _short(table.columns)
    left, below = (0.5 + 0.009 * font * max(map(len, names)) for names in (rows, columns))
    width, height = cell * len(columns), cell * len(rows)
    figure = new_figure(max(5.0, width + left + 1.3), max(2.2, height + 0.6) + below + 0.3)
    axes = figure.subplots()
    reach = max(_LEAST_RANGE, np.nanmax(np.abs(values), initial=0))
    colours = mpl.colormaps[DIVERGING].with_extremes(bad=_UNDETERMINED)
    image = axes.imshow(values, cmap=colours, vmin=-reach, vmax=reach, interpolation="nearest", aspect="auto")
    axes.set_xticks(range(len(columns)), columns, rotation=90, size=font)
    axes.set_yticks(range(len(rows)), rows, size=font)
    axes.tick_params(length=0, pad=2)
    axes.spines[:].set(visible=True, linewidth=0.5)
    axes.set(xlabel=str(table.columns.name).capitalize(), ylabel=str(table.index.name).capitalize())
    axes.set_title(title, wrap=True)
    # Faint lines lead the eye from an entry to its labels.
    step = 1 if numbered else 5
    lines: dict[str, Any] = {"color": "black", "alpha": 0.12, "linewidth": 0.5}
    axes.hlines(np.arange(step, len(rows), step) - 0.5, -0.5, len(columns) - 0.5, **lines)
    axes.vlines(np.arange(step, len(columns), step) - 0.5, -0.5, len(rows) - 0.5, **lines)
    figure.colorbar(image, ax=axes, label=quantity, shrink=min(1.0, 3 / height), pad=0.15 / max(3.0, width))

    visible = np.abs(values) >= 0.01 * reach
    if numbered:
        _number(axes, values, visible, reach)
    keys: list[Artist] = []
    if np.isnan(values).any():
        keys.append(Patch(color=_UNDETERMINED, label="Undetermined"))
    if probability is not None and (doubtful := visible & (probability < sure)).any():
        y, x = np.nonzero(doubtful)
        aside = 0.33 if numbered else 0
        axes.plot(x + aside, y - aside, "o", color="black", markersize=min(3, 18 * cell), markeredgewidth=0)
        label = f"Sign holds in under {sure:.0%} of samples"
        keys.append(Line2D([], [], marker="o", linestyle="", color="black", markersize=3, label=label))
    if keys:
        figure.legend(handles=keys, loc="outside lower center", ncols=2)
    return figure


def _number(axes: Axes, values: NDArray[np.float64], visible: NDArray[np.bool_], reach: float) -> None:
    style = ".2f" if 0.2 <= reach < 10 else ".2g"
    for row, column in np.argwhere(visible):
        value = values[row, column]
        colour = "white" if abs(value) > 0.6 * reach else "black"
        axes.text(column, row, f"{value:{style}}", ha="center", va="center", size=7, color=colour)


def _short(names: Iterable[object]) -> list[str]:
    return [name if len(name) <= 28 else f"{name[:17]}…{name[-10:]}" for name in map(str, names)]


@styled
def rankings_figure(*rankings: pd.DataFrame) -> Figure:
    """The top of each ranking as bars. Its first column is the measure, whose interval may follow."""
    figure = new_figure(4.2 * len(rankings), 1.2 + 0.2 * min(_MOST_RANKED, max(map(len, rankings))))
    for axes, ranking in zip(figure.subplots(1, len(rankings), squeeze=False)[0], rankings, strict=True):
        top, name = ranking.head(_MOST_RANKED), ranking.columns[0]
        axes.barh(range(len(top)), top[name], height=0.7, color=BLUE)
        name_rows(axes, _short(top.index))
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
            down, across, at, xscale="log" if log else "linear", title=_short([name])[0]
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
