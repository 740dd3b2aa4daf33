"""The figure of a network that was trained on qualitative outcomes."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from netuq.plots.gates import SWITCHES
from netuq.plots.panels import name_rows
from netuq.plots.style import BLUE, GREY, RED, new_figure, styled

_MOST_GATES = 20


@styled
def outcomes_figure(scores: pd.DataFrame | None, gates: pd.DataFrame) -> Figure:
    """Accuracies, if there are any, above the likeliest switches, if there are any."""
    panels = [(_scores, scores, 2.1)] if scores is not None else []
    panels += [(_gates, gates, 0.9 + 0.18 * min(len(gates), _MOST_GATES))] if len(gates) else []
    heights = [height for _, _, height in panels]
    figure = new_figure(6.5, sum(heights) + 0.3)
    grid = figure.subplots(len(panels), squeeze=False, height_ratios=heights)
    for axes, (draw, table, _) in zip(grid[:, 0], panels, strict=True):
        draw(axes, table)
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def _scores(axes: Axes, scores: pd.DataFrame, /) -> None:
    for shift, column, colour in ((-0.2, "accuracy", BLUE), (0.2, "balanced_accuracy", GREY)):
        rows, label = [at + shift for at in range(len(scores))], column.replace("_", " ").capitalize()
        bars = axes.barh(rows, 100 * scores[column], 0.38, color=colour, label=label)
        axes.bar_label(bars, fmt="%.1f", padding=2, fontsize=8)
    names = scores.rename(index={"commonest": "commonest outcome"}).index
    name_rows(axes, [name.capitalize() for name in names])
    held_out = "held out" in scores.index
    title = f"{scores['total'].iloc[0]} rows, {'held out' if held_out else 'none held out'}"
    axes.set(xlim=(0, 108), xlabel="Predicted correctly (%)", title=title)


def _gates(axes: Axes, gates: pd.DataFrame) -> None:
    shown = gates.head(_MOST_GATES)
    rows = range(len(shown))
    axes.barh(rows, shown["probability"], 0.7, color=BLUE, label="Posterior")
    axes.plot(shown["prior"], rows, "|", color=RED, markersize=9, markeredgewidth=1.5, label="Prior")
    name_rows(axes, [f"{row.Index}: {SWITCHES[row.kind]}" for row in shown.itertuples()], 8)
    title = f"The likeliest {len(shown)} of {len(gates)} switches" if len(shown) < len(gates) else "Switches"
    axes.set(xlim=(0, 1), xlabel="Probability of the switch", title=title)
