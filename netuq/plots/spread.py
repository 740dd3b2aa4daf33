"""Figures of a model's outputs over samples, from a table of `output`, `time`, quantiles and `nominal`."""

import pandas as pd
from matplotlib.figure import Figure

from netuq.plots.panels import MOST_TIME_PANELS, name_rows, time_panels
from netuq.plots.style import BLUE, RED, new_figure, styled

_MOST_ROWS = 40
_BANDS = (("q2.5", "q97.5", 0.25, "95% of samples"), ("q25", "q75", 0.55, "50%"))


@styled
def intervals_figure(table: pd.DataFrame, title: str) -> Figure:
    """A row for each of the most uncertain outputs at one time."""
    shown = table.nlargest(_MOST_ROWS, "sd").sort_values("median", ascending=False).reset_index()
    figure = new_figure(6.5, 1.7 + 0.17 * len(shown))
    axes = figure.subplots()
    axes.use_sticky_edges = False
    for low, high, alpha, label in _BANDS:
        axes.barh(
            shown.index, shown[high] - shown[low], 0.7, shown[low], color=BLUE, alpha=alpha, label=label
        )
    axes.plot(shown["median"], shown.index, "|", color="black", label="Median")
    axes.plot(shown["nominal"], shown.index, "o", color=RED, markersize=3, label="Model as given")
    name_rows(axes, shown["output"], 8)
    axes.set_xlabel(f"Value at time {table['time'].iloc[0]:g}" if "time" in table else "Steady state")
    axes.set_title(title + _cut(len(shown), len(table)), wrap=True)
    figure.legend(loc="outside lower center", ncols=4)
    return figure


@styled
def bands_figure(table: pd.DataFrame, title: str) -> Figure:
    """A panel against time for each of the most uncertain outputs."""
    outputs = table.groupby("output", sort=False)
    widest = outputs["sd"].max().fillna(0).nlargest(MOST_TIME_PANELS).index
    shown = [(name, rows) for name, rows in outputs if name in widest]
    figure, panels = time_panels(len(shown))
    for axes, (name, rows) in zip(panels, shown, strict=True):
        for low, high, alpha, label in _BANDS:
            axes.fill_between(
                rows["time"], rows[low], rows[high], color=BLUE, alpha=alpha, linewidth=0, label=label
            )
        axes.plot(rows["time"], rows["median"], color="black", linewidth=1, label="Median")
        axes.plot(rows["time"], rows["nominal"], "--", color=RED, linewidth=1, label="Model as given")
        axes.set_ylabel(name)
    figure.suptitle(title + _cut(len(shown), outputs.ngroups), fontsize=10, wrap=True)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure


def _cut(shown: int, total: int) -> str:
    return f"\nThe {shown} most uncertain of {total} readouts" if shown < total else ""
