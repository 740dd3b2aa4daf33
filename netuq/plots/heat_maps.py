"""Heat maps of screens: clustered, scaled by the effects that matter, and without what does not move."""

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

from netuq.errors import counted, listed
from netuq.plots.style import DIVERGING, GREY, new_figure, styled

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

_UNDETERMINED = "#8C8C8C"
_MOST_NUMBERED = 16
_BEST_KEPT = 10
# The colours span at least this, so that a solver's noise never looks like an effect.
_LEAST_RANGE = 1e-4
# An entry below this share of the colours' range looks white.
_VISIBLE = 0.02
# With many effects, the colours end at this quantile of them, so that a few large ones hide no others.
_MANY_EFFECTS, _QUANTILE = 50, 0.95


@styled
def heat_map(
    table: pd.DataFrame,
    probability: Floats | None,
    *,
    sure: float,
    title: str,
    quantity: str,
    most: int = 120,
    fold: tuple[bool, bool] = (True, True),
    clustered: tuple[bool, bool] = (True, True),
    own: Mask | None = None,
    absent: Mask | None = None,
    scores: pd.DataFrame | None = None,
    key: str = "",
) -> Figure:
    """A signed table. An entry that is NaN is grey, unless it is `absent`.

    A dot marks a visible entry whose sign has a `probability` below `sure`. A target's effect on itself is
    `own`, and plays no part in the scale. Past `most` rows or columns, the `most` / 2 largest are shown.
    `scores` are drawn as bars beside the rows: their first column, and an interval if two more follow.
    `fold` and `clustered` are for the rows and the columns, and the `key` explains the labels.
    """
    nowhere = np.zeros(table.shape, dtype=bool)
    own, absent = (nowhere if mask is None else mask for mask in (own, absent))
    values = np.where(absent, 0, table.to_numpy(dtype=float))
    effects = np.where(own, 0, values)
    if not (np.abs(effects) > _LEAST_RANGE).any():
        effects = values
    reach = _reach(effects)
    # The best rows stay in view, however much larger the effects of the worst are.
    best = [] if scores is None else np.flatnonzero(scores.iloc[:_BEST_KEPT, 0] > 0).tolist()
    rows, rows_left_out = _shown(effects, reach, table.index, most, fold[0], clustered[0], best)
    columns, columns_left_out = _shown(effects[rows].T, reach, table.columns, most, fold[1], clustered[1])
    cells = np.ix_(rows, columns)
    values, own, table = values[cells], own[cells], table.iloc[rows, columns]

    numbered = max(table.shape) <= _MOST_NUMBERED
    height, width = (
        0.46 if numbered else min(0.25, max(0.11, 9 / count), 30 / count) for count in table.shape
    )
    height = min(height, 0.3 if numbered else 0.15 if len(rows) > 30 else 0.25)
    if scores is not None and not numbered:
        height, width = min(height, 0.125), min(width, 0.19)
    font = min(9.0, 60 * min(height, width))
    left, below = (0.5 + 0.008 * font * max(map(len, short(names))) for names in table.axes)
    across, down, beside = width * len(columns), height * len(rows), 0 if scores is None else 1.6
    total = max(5.5, across + left + beside + 1.2)
    note = textwrap.fill(
        " ".join(dict.fromkeys([key, *rows_left_out, *columns_left_out])).strip(), int(17 * total)
    )
    title = "\n".join(textwrap.fill(line, int(12 * total)) for line in title.splitlines())
    lines = 0.18 * len(title.splitlines()) + 0.13 * len(note.splitlines())
    figure = new_figure(total, max(1.6, down) + below + lines + 0.4)
    if scores is None:
        axes = last = figure.subplots()
    else:
        axes, last = figure.subplots(1, 2, sharey=True, width_ratios=[max(across, 1.0), beside - 0.2])
        _draw_scores(last, scores.iloc[rows], font)
    colours = mpl.colormaps[DIVERGING].with_extremes(bad=_UNDETERMINED)
    image = axes.imshow(values, cmap=colours, vmin=-reach, vmax=reach, interpolation="nearest", aspect="auto")
    _label(axes, table, font, step=1 if numbered else 5)
    figure.suptitle(title, size=10)
    beyond = "both" if (np.abs(values) > reach).any() else "neither"
    shrink, pad = min(1.0, 3 / down), 0.15 / max(3.0, across)
    figure.colorbar(image, ax=last, label=quantity, shrink=shrink, pad=pad, extend=beyond, aspect=25)

    visible = np.abs(values) >= _VISIBLE * reach
    keys: list[Artist] = []
    if numbered:
        _number(axes, values, visible, reach)
    elif own.any():
        keys.append(_mark(axes, own, 0, "The target itself", marker="x", color=GREY, markersize=36 * height))
    if np.isnan(values).any():
        keys.append(Patch(color=_UNDETERMINED, label="Undetermined"))
    if probability is not None and (doubtful := visible & (probability[cells] < sure)).any():
        label, aside = f"Sign holds in under {sure:.0%} of samples", 0.36 if numbered else 0
        keys.append(_mark(axes, doubtful, aside, label, marker=".", color="black", markersize=3))
    if keys or note:
        look: dict[str, Any] = {"title_fontsize": 7, "fontsize": 8, "loc": "outside lower center", "ncols": 3}
        figure.legend(handles=keys or [Patch(visible=False, label=" ")], title=note or None, **look)
    return figure


def short(names: Iterable[object], most: int = 44) -> list[str]:
    """Labels, with the middle of a long one left out."""
    return [name if len(name) <= most else f"{name[: most - 11]}…{name[-10:]}" for name in map(str, names)]


def _reach(effects: Floats) -> float:
    """Where the colours end."""
    sizes = np.abs(effects[~np.isnan(effects)])
    largest = sizes.max(initial=0)
    sizes = sizes[sizes > max(_LEAST_RANGE, 0.001 * largest)]
    return float(max(_LEAST_RANGE, np.quantile(sizes, _QUANTILE) if len(sizes) > _MANY_EFFECTS else largest))


def _shown(
    effects: Floats,
    reach: float,
    names: pd.Index,
    most: int,
    fold: bool,
    clustered: bool,
    kept: Sequence[int] = (),
) -> tuple[NDArray[np.intp], list[str]]:
    """The rows to draw in their order, and sentences about the others."""
    noun, notes, shown = str(names.name).split()[0], [], np.arange(len(names))
    visible = (np.abs(effects) >= _VISIBLE * reach).any(axis=1)
    # A row that is mostly undetermined is not known to be still.
    still = ~visible & (np.isnan(effects).mean(axis=1) < 0.5)
    still[list(kept)] = False
    if fold and visible.any() and still.any():
        which = f": {listed(short(names[still]))}" if still.sum() <= 4 else ""
        notes.append(
            f"Not shown: {counted(still.sum(), noun)} with no change above {_VISIBLE * reach:.2g}{which}."
        )
        shown = shown[~still]
    clipped = np.nan_to_num(effects).clip(-reach, reach)
    if still.all():
        notes.append(f"Nothing changes by more than {_VISIBLE * reach:.2g}.")
    if len(shown) > most:
        which = f"{most // 2}" if still.all() else f"the {most // 2} strongest"
        notes.append(f"These are {which} of {counted(len(shown), noun)}.")
        sizes = np.abs(clipped).sum(axis=1)
        sizes[list(kept)] = np.inf
        shown = np.sort(shown[np.argsort(-sizes[shown], kind="stable")[: most // 2]])
    if clustered and len(shown) > 2:
        from scipy.cluster.hierarchy import leaves_list, linkage
        from scipy.spatial.distance import pdist

        # Roots keep the weak effects from all looking alike beside the strong ones.
        profiles = np.sign(clipped[shown]) * np.sqrt(np.abs(clipped[shown]))
        shown = shown[leaves_list(linkage(pdist(profiles), "ward", optimal_ordering=True))]
    return shown, notes


def _label(axes: Axes, table: pd.DataFrame, font: float, step: int) -> None:
    rows, columns = table.shape
    axes.set_xticks(range(columns), short(table.columns), rotation=90, size=font)
    axes.set_yticks(range(rows), short(table.index), size=font)
    axes.tick_params(length=0, pad=2)
    axes.spines[:].set(visible=True, linewidth=0.5)
    axes.set(xlabel=str(table.columns.name).capitalize(), ylabel=str(table.index.name).capitalize())
    # Faint lines lead the eye from an entry to its labels.
    lines: dict[str, Any] = {"color": "black", "alpha": 0.12, "linewidth": 0.5}
    axes.hlines(np.arange(step, rows, step) - 0.5, -0.5, columns - 0.5, **lines)
    axes.vlines(np.arange(step, columns, step) - 0.5, -0.5, rows - 0.5, **lines)


def _draw_scores(axes: Axes, scores: pd.DataFrame, font: float) -> None:
    name, *interval = scores.columns
    axes.barh(range(len(scores)), scores[name], height=0.7, color="#B5B5B5")
    if interval:
        axes.hlines(range(len(scores)), *(scores[end] for end in interval), color="black", linewidth=0.8)
    axes.locator_params(axis="x", nbins=3)
    axes.axvline(0, color="black", linewidth=0.5)
    axes.spines["left"].set_visible(False)
    axes.tick_params(left=False, labelleft=False, labelsize=font)
    axes.set_xlabel(textwrap.fill(name, 26), size=8)


def _mark(axes: Axes, cells: Mask, aside: float, label: str, **look: Any) -> Line2D:
    y, x = np.nonzero(cells)
    return axes.plot(x + aside, y - aside / 1.5, linestyle="", markeredgewidth=0.6, label=label, **look)[0]


def _number(axes: Axes, values: Floats, visible: Mask, reach: float) -> None:
    style = ".2f" if 0.2 <= reach < 10 else ".2g"
    for row, column in np.argwhere(visible):
        value = values[row, column]
        colour = "white" if abs(value) > 0.6 * reach else "black"
        axes.text(column, row, f"{value:{style}}", ha="center", va="center", size=7, color=colour)
