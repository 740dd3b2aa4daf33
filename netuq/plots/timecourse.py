"""Figures of time courses and steady states that stay readable with hundreds of species."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from netuq.plots.style import BLUE, COLOURS, GREY, new_figure, styled

# One for each colour that shows well on white.
_MOST_LINES = len(COLOURS) - 1
_MOST_ROWS = 150
_ROW_INCHES = 0.105


@styled
def time_course(
    table: pd.DataFrame, signals: Mapping[str, pd.Series], title: str, *, activities: bool
) -> Figure:
    """A line for each column of a table indexed by time. Of many, those that move most, and a heat map."""
    many = table.shape[1] > _MOST_LINES
    rows = min(table.shape[1], _MOST_ROWS)
    heights = [0.9, 2.8] if signals else [2.8]
    if many:
        heights.append(max(1.2, _ROW_INCHES * rows))
    figure = new_figure(7.5, sum(heights) + 0.9)
    panels = list(figure.subplots(len(heights), sharex=True, height_ratios=heights, squeeze=False)[:, 0])
    panels[0].set_title(title)
    panels[-1].set_xlabel("time")
    if signals:
        axes = panels.pop(0)
        lines = [
            axes.plot(values.index, values, color=GREY if len(signals) == 1 else None)[0]
            for values in signals.values()
        ]
        axes.set_ylabel("signal")
        axes.legend(lines, list(signals), loc="upper left", bbox_to_anchor=(1, 1))
    order = np.argsort(-(table.max() - table.min()).fillna(0).to_numpy(), kind="stable")
    _lines(panels[0], table, np.sort(order[:_MOST_LINES]), "activity" if activities else "value")
    if many:
        _heat_map(figure, panels[1], table.iloc[:, np.sort(order[:rows])], table.shape[1], activities)
    if len(table) > 1:
        panels[0].set_xlim(table.index[0], table.index[-1])
    return figure


def _lines(axes: Axes, table: pd.DataFrame, chosen: np.ndarray, quantity: str) -> None:
    shown, many = table.iloc[:, chosen], len(chosen) < table.shape[1]
    axes.set_ylabel(quantity)
    if len(chosen):
        lines = axes.plot(table.index, shown.to_numpy(), marker="o" if len(table) < 12 else "", markersize=3)
        heading = f"The {len(chosen)} of {table.shape[1]}\nthat move most" if many else None
        axes.legend(lines, list(map(_short, shown)), title=heading, loc="upper left", bbox_to_anchor=(1, 1))


def _heat_map(figure: Figure, axes: Axes, table: pd.DataFrame, total: int, activities: bool) -> None:
    """A row for each column, the earliest to respond on top."""
    values = np.nan_to_num(table.to_numpy().T, posinf=0, neginf=0)
    change = np.abs(values - values[:, :1])
    largest = change.max(axis=1, keepdims=True)
    halfway = np.where(
        largest[:, 0] > 1e-9 * np.abs(values).max(), (change >= largest / 2).argmax(axis=1), len(table)
    )
    order = np.argsort(halfway, kind="stable")
    if not activities:
        values = values / np.maximum(np.abs(values).max(axis=1, keepdims=True), 1e-300)
    limits = {"vmin": min(0, values.min()), "vmax": max(1, values.max())}
    mesh = axes.pcolormesh(
        table.index, np.arange(len(order)), values[order], cmap="Blues", rasterized=True, **limits
    )
    axes.set_yticks(range(len(order)), [_short(table.columns[at]) for at in order], fontsize=6.5)
    axes.tick_params(axis="y", length=0)
    axes.set_ylim(len(order) - 0.5, -0.5)
    which = "All" if total == len(order) else f"The {len(order)} of {total} that move most"
    axes.set_title(f"{which}, the earliest to respond first", loc="left", fontsize=9)
    share = min(1, 16 / len(order))
    label = "activity" if activities else "share of its own peak"
    figure.colorbar(mesh, cax=axes.inset_axes((1.02, 1 - share, 0.025, share)), label=label)


@styled
def levels(values: pd.Series, title: str, *, activities: bool) -> Figure:
    """A bar for each value, the largest first, in as many columns as it takes."""
    shown = values.sort_values(ascending=False, kind="stable").iloc[: 2 * _MOST_ROWS]
    columns = max(1, -(-len(shown) // 50))
    rows = max(1, -(-len(shown) // columns))
    figure = new_figure(2.0 + 2.4 * columns, 1.2 + 0.16 * rows)
    for column, axes in enumerate(figure.subplots(1, columns, sharex=True, squeeze=False)[0]):
        part = shown.iloc[column * rows : (column + 1) * rows]
        axes.barh(range(len(part)), part, color=BLUE)
        axes.set_yticks(range(len(part)), list(map(_short, part.index)), fontsize=8)
        axes.set(ylim=(rows - 0.4, -0.6), xlabel="activity" if activities else "value")
    cut = f" (the highest {len(shown)} of {len(values)})" if len(shown) < len(values) else ""
    figure.suptitle(title + cut, fontsize=10)
    return figure


def _short(name: str) -> str:
    return name if len(name) <= 28 else f"{name[:27]}…"
