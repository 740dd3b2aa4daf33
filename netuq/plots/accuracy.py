"""Figures of validation accuracy."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.container import BarContainer
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter

from netuq.plots.panels import colour
from netuq.plots.style import BLUE, GREEN, RED, new_figure, styled

_MOST_BARS = 70


@styled
def validation_figure(groups: pd.DataFrame, confusion: pd.DataFrame) -> Figure:
    """Accuracy by group, beside the confusion matrix."""
    figure = new_figure(8.5, max(3.0, 1.2 + 0.25 * len(groups)))
    left, right = figure.subplots(1, 2, width_ratios=(1.3, 1))
    rows = np.arange(len(groups))
    left.barh(rows, groups["accuracy"], height=0.6, color=BLUE, tick_label=groups.index)
    guessing = "Always guessing the group's commonest outcome"
    left.vlines(groups["guessing_accuracy"], rows - 0.38, rows + 0.38, color="black", label=guessing)
    for at, row in enumerate(groups.itertuples()):
        left.text(1.03, at, f"{row.correct}/{row.total}", va="center")
    figure.legend(loc="outside lower left")
    title = f"{groups['correct'].sum()} of {groups['total'].sum()} experiments predicted"
    left.set(xlim=(0, 1.2), xticks=np.linspace(0, 1, 5), xlabel="Accuracy", title=title)
    left.xaxis.set_major_formatter(PercentFormatter(1))
    spare = max(0, 3 - len(groups)) / 2
    left.set_ylim(len(groups) - 0.5 + spare, -0.5 - spare)

    counts = confusion.to_numpy()
    right.imshow(counts, cmap="Blues", vmin=0)
    for (row, column), count in np.ndenumerate(counts):
        shade = "white" if count > counts.max() / 2 else "black"
        right.text(column, row, count, ha="center", va="center", color=shade)
    right.set_xticks(range(counts.shape[1]), confusion.columns)
    right.set_yticks(range(counts.shape[0]), confusion.index)
    right.set(xlabel="Predicted", ylabel="Observed", title="Experiments by outcome")
    right.spines[:].set_visible(False)
    right.tick_params(length=0)
    return figure


@styled
def accuracy_histogram(distribution: pd.DataFrame, nominal: float, title: str) -> Figure:
    """The distribution of accuracy over samples, beside that of the model as it stands."""
    figure = new_figure()
    draw_histogram(figure.subplots(), distribution, nominal, title)
    return figure


def draw_histogram(axes: Axes, distribution: pd.DataFrame, nominal: float, title: str) -> None:
    """Draw a table of `accuracy` and `share`, with a row for every possible number correct."""
    share = distribution["share"].to_numpy()
    bars = _draw_bars(axes, share, _seen(share, nominal), BLUE)
    labels = [f"Samples: mean {distribution['accuracy'] @ share:.1%}", f"Model as given: {nominal:.1%}"]
    axes.legend([bars, _draw_nominal(axes, nominal)], labels, loc="upper left")
    # Room for the legend, in which no share above 100% is marked.
    axes.margins(y=0.25)
    axes.set_yticks([tick for tick in axes.get_yticks() if tick <= min(1, axes.get_ylim()[1])])
    axes.set(xlabel="Validation accuracy", ylabel="Share of samples")
    axes.set_title(title, wrap=True)


@styled
def comparison_figure(distributions: pd.DataFrame, nominal: pd.Series) -> Figure:
    """A histogram for each case on one axis of accuracy, beside their cumulative distributions."""
    shares = {label: rows["share"].to_numpy() for label, rows in distributions.groupby("case", sort=False)}
    counts = _seen(np.max(list(shares.values()), axis=0), *nominal)
    figure = new_figure(9.0, max(3.8, 0.8 + 0.85 * len(shares)))
    halves = figure.add_gridspec(1, 2, width_ratios=(1.15, 1))
    left, right = figure.add_subfigure(halves[0]), figure.add_subfigure(halves[1])
    panels, cumulative = left.subplots(len(shares), sharex=True, squeeze=False)[:, 0], right.subplots()
    for number, (axes, (label, share)) in enumerate(zip(panels, shares.items(), strict=True)):
        shade, accuracy = colour(number), np.linspace(0, 1, len(share))
        _draw_bars(axes, share, counts, shade)
        marker = _draw_nominal(axes, nominal[label])
        axes.set_title(f"{label}: mean {accuracy @ share:.1%}", loc="left", fontsize=9, pad=3)
        cumulative.step(accuracy, share.cumsum(), where="post", color=shade, linestyle="-:"[number // 7 % 2])
    panels[-1].set_xlabel("Validation accuracy")
    left.supylabel("Share of samples", fontsize=9)
    cumulative.set(
        xlim=panels[0].get_xlim(), xlabel="Validation accuracy", ylabel="Cumulative share of samples"
    )
    _percent_axes(cumulative)
    names = [*shares, "Model as given (left)"]
    right.legend([*cumulative.lines, marker], names, loc="outside upper center", ncols=2, fontsize=8)
    return figure


@styled
def data_figure(distribution: pd.DataFrame, nominal: float, title: str) -> Figure:
    """Resampled accuracy as bars, under the exact distribution for each type of error and for both."""
    figure = new_figure(6.5, 4.2)
    axes = figure.subplots()
    exact = {
        "type_I_only": ("Type I only", BLUE),
        "type_II_only": ("Type II only", RED),
        "probability": ("Both", GREEN),
    }
    rows = distribution.iloc[_seen(distribution[list(exact)].max(axis=1).to_numpy(), nominal)]
    accuracy, width = rows["accuracy"], 0.9 / (len(distribution) - 1)
    axes.bar(accuracy, rows["share"], width, color=GREEN, alpha=0.3, label="Both, resampled")
    for column, (label, shade) in exact.items():
        mean = distribution["accuracy"] @ distribution[column]
        axes.plot(accuracy, rows[column], "o-", color=shade, markersize=3, label=f"{label}: mean {mean:.1%}")
    _draw_nominal(axes, nominal).set_label(f"As reported: {nominal:.1%}")
    axes.set(xlabel="Validation accuracy", ylabel="Probability", title=title)
    _percent_axes(axes)
    figure.legend(loc="outside lower center", ncols=3)
    return figure


@styled
def plane_figure(table: pd.DataFrame, nominal: tuple[float, float], title: str) -> Figure:
    """Accuracy over the table's first two columns, with contours."""
    x, y = table.columns[:2]
    grid = table.pivot(index=y, columns=x, values="accuracy")
    figure = new_figure(6.0, 4.5)
    axes = figure.subplots()
    mesh = axes.pcolormesh(grid.columns, grid.index, grid, cmap="viridis", rasterized=True)
    figure.colorbar(mesh, label="Accuracy", format=PercentFormatter(1))
    if np.ptp(grid.to_numpy()):
        levels = np.asarray(MaxNLocator(10, steps=[1, 2, 5, 10]).tick_values(*mesh.get_clim()))
        shades = np.where(np.asarray(mesh.norm(levels)) > 0.6, "black", "white").tolist()
        lines = axes.contour(grid.columns, grid.index, grid, levels, colors=shades, linewidths=0.7)
        axes.clabel(lines, fmt=lambda level: f"{100 * level:g}%", fontsize=8)
    if grid.columns[0] <= nominal[0] <= grid.columns[-1] and grid.index[0] <= nominal[1] <= grid.index[-1]:
        axes.plot(*nominal, "o", color="white", markeredgecolor="black", label="Model as given")
        figure.legend(loc="outside lower right")
    axes.set(xlabel=x, ylabel=y)
    axes.set_title(title, wrap=True)
    return figure


def _percent_axes(axes: Axes) -> None:
    """Label both axes in per cent, at round values."""
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10]))
        axis.set_major_formatter(lambda value, _: f"{round(100 * value, 6) + 0:g}%")


def _seen(share: np.ndarray, *nominal: float) -> np.ndarray:
    """The numbers correct that a figure should span: all but the farthest tails, and a margin."""
    total = len(share) - 1
    seen = [*np.flatnonzero(share > 1e-4), *(round(accuracy * total) for accuracy in nominal)]
    return np.arange(max(0, min(seen) - 2), min(total, max(seen) + 2) + 1)


def _draw_bars(axes: Axes, share: np.ndarray, counts: np.ndarray, shade: str) -> BarContainer:
    # Each bar holds the same whole number of counts, or the histogram would show stripes.
    per_bar, total = -(-len(counts) // _MOST_BARS), len(share) - 1
    heights = np.add.reduceat(share[counts], range(0, len(counts), per_bar))
    _percent_axes(axes)
    return axes.bar(
        (counts[::per_bar] + (per_bar - 1) / 2) / total, heights, 0.9 * per_bar / total, color=shade
    )


def _draw_nominal(axes: Axes, nominal: float) -> Line2D:
    return axes.axvline(nominal, color="black", linestyle="--", linewidth=1)
