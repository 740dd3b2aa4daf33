"""Figures of a model's outputs over samples, from a table of `output`, `time`, quantiles and `nominal`."""

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from netuq.plots.panels import MOST_TIME_PANELS, name_rows, time_panels
from netuq.plots.style import BLUE, GREEN, GREY, RED, new_figure, styled

_MOST_ROWS = 40
_BANDS = (("q2.5", "q97.5", 0.25, "95% of samples"), ("q25", "q75", 0.55, "50%"))


@styled
def intervals_figure(table: pd.DataFrame, title: str) -> Figure:
    """A row for each of the most uncertain outputs at one time. Those that are all or none get shares."""
    shown = table.nlargest(_MOST_ROWS, "sd").sort_values("median", ascending=False)
    is_split = shown.reindex(columns=["share_high"])["share_high"].notna()
    kinds = (_draw_intervals, shown[~is_split]), (_draw_shares, shown[is_split])
    parts = [(draw, rows.reset_index()) for draw, rows in kinds if len(rows)] or [(_draw_intervals, shown)]
    figure = new_figure(6.5, 1.1 + 0.6 * len(parts) + 0.17 * len(shown))
    heights = [len(rows) + 1 for _, rows in parts]
    panels = figure.subplots(len(parts), squeeze=False, height_ratios=heights)[:, 0]
    when = f"Value at time {table['time'].iloc[0]:g}" if "time" in table else "Steady state"
    for axes, (draw, rows) in zip(panels, parts, strict=True):
        draw(axes, rows, when)
        name_rows(axes, rows["output"], 8)
    panels[0].set_title(title + _cut(len(shown), len(table)), wrap=True)
    figure.legend(loc="outside lower center", ncols=4)
    return figure


def _draw_intervals(axes: Axes, rows: pd.DataFrame, when: str) -> None:
    axes.use_sticky_edges = False
    for low, high, alpha, label in _BANDS:
        axes.barh(rows.index, rows[high] - rows[low], 0.7, rows[low], color=BLUE, alpha=alpha, label=label)
    axes.plot(rows["median"], rows.index, "|", color="black", label="Median")
    axes.plot(rows["nominal"], rows.index, "o", color=RED, markersize=3, label="Model as given")
    axes.set_xlabel(when)


def _draw_shares(axes: Axes, rows: pd.DataFrame, when: str) -> None:
    high = rows["share_high"]
    axes.barh(rows.index, high, 0.7, color=GREEN, label="High")
    axes.barh(rows.index, 1 - high, 0.7, high, color=GREY, alpha=0.3, label="Low")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.set(xlim=(0, 1), xlabel=f"{when}, all or none: share of samples")


@styled
def bands_figure(table: pd.DataFrame, title: str) -> Figure:
    """A panel against time for each of the most uncertain outputs: bands, or a share if it is all or none."""
    outputs = table.groupby("output", sort=False)
    widest = outputs["sd"].max().fillna(0).nlargest(MOST_TIME_PANELS).index
    shown = [(name, rows) for name, rows in outputs if name in widest]
    figure, panels = time_panels(len(shown))
    keys: dict[str, Artist] = {}
    for axes, (name, rows) in zip(panels, shown, strict=True):
        if "share_high" in rows and rows["share_high"].notna().any():
            middle = (rows["low_level"].iloc[0] + rows["high_level"].iloc[0]) / 2
            axes.plot(rows["time"], rows["share_high"], color=GREEN, label="Share of samples")
            axes.yaxis.set_major_formatter(PercentFormatter(1))
            axes.set(ylabel=f"{name} above {middle:.2g}", ylim=(-0.02, 1.02))
        else:
            _draw_bands(axes, rows)
            axes.set_ylabel(name)
        handles, labels = axes.get_legend_handles_labels()
        keys |= dict(zip(labels, handles, strict=True))
    figure.suptitle(title + _cut(len(shown), outputs.ngroups), fontsize=10, wrap=True)
    figure.legend(keys.values(), keys, loc="outside lower center", ncols=4)
    return figure


def _draw_bands(axes: Axes, rows: pd.DataFrame) -> None:
    for low, high, alpha, label in _BANDS:
        axes.fill_between(
            rows["time"], rows[low], rows[high], color=BLUE, alpha=alpha, linewidth=0, label=label
        )
    axes.plot(rows["time"], rows["median"], color="black", linewidth=1, label="Median")
    axes.plot(rows["time"], rows["nominal"], "--", color=RED, linewidth=1, label="Model as given")


def _cut(shown: int, total: int) -> str:
    return f"\nThe {shown} most uncertain of {total} readouts" if shown < total else ""
