"""The figure of a network that was trained on qualitative outcomes."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from netuq.plots.gates import SWITCHES
from netuq.plots.panels import name_rows
from netuq.plots.style import BLUE, GREY, RED, new_figure, styled

_MOST_GATES = 20


@styled
def outcomes_figure(
    scores: pd.DataFrame | None, reliability: pd.DataFrame | None, gates: pd.DataFrame, edges: pd.DataFrame
) -> Figure:
    """Accuracies, the reliability of forecasts, and the likeliest edges and switches, if there are any."""
    panels = [(_scores, scores, 2.1)] if scores is not None else []
    panels += [(_reliability, reliability, 2.8)] if reliability is not None else []
    panels += [(_edges, edges, 0.9 + 0.18 * min(len(edges), _MOST_GATES))] if len(edges) else []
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


def _reliability(axes: Axes, bins: pd.DataFrame) -> None:
    from scipy.stats import beta

    hits = bins["observed"] * bins["count"]
    low, high = (beta.ppf(share, hits + 0.5, bins["count"] - hits + 0.5) for share in (0.05, 0.95))
    axes.plot([0, 1], [0, 1], "--", color=GREY, linewidth=1, label="Perfect")
    axes.vlines(bins["forecast"], low, high, color=BLUE, linewidth=1, label="90% interval")
    axes.plot(bins["forecast"], bins["observed"], "o", color=BLUE, label="Forecasts, counted")
    for forecast, observed, count in bins[["forecast", "observed", "count"]].itertuples(index=False):
        axes.annotate(str(count), (forecast, observed), (5, -8), textcoords="offset points", fontsize=8)
    axes.set(xlim=(-0.03, 1.06), ylim=(-0.08, 1.03), title="Reliability of the forecasts")
    axes.set(xlabel="Forecast probability of an outcome", ylabel="Share that was observed")


def _gates(axes: Axes, gates: pd.DataFrame) -> None:
    shown = gates.head(_MOST_GATES)
    _probabilities(axes, shown, [f"{row.Index}: {SWITCHES[row.kind]}" for row in shown.itertuples()])
    title = f"The likeliest {len(shown)} of {len(gates)} switches" if len(shown) < len(gates) else "Switches"
    axes.set(xlabel="Probability of the switch", title=title)


def _edges(axes: Axes, edges: pd.DataFrame) -> None:
    shown = edges.head(_MOST_GATES)
    _probabilities(axes, shown, list(shown.index))
    axes.set(xlabel="Probability of the edge", title="Candidate edges")


def _probabilities(axes: Axes, table: pd.DataFrame, names: list[str]) -> None:
    rows = range(len(table))
    axes.barh(rows, table["probability"], 0.7, color=BLUE, label="Posterior")
    axes.plot(table["prior"], rows, "|", color=RED, markersize=9, markeredgewidth=1.5, label="Prior")
    name_rows(axes, names, 8)
    axes.set_xlim(0, 1)
