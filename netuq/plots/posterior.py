"""Figures of a posterior's draws: marginals, traces and pairs."""

from collections.abc import Mapping, Sequence
from textwrap import wrap
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from numpy.typing import NDArray

from netuq.plots.panels import colour, legend_below, name_rows, panel_grid
from netuq.plots.style import BLUE, GREY, new_figure, styled
from netuq.sampling.distributions import Distribution

_PRIOR = "#d9d9d9"


class Marginal(NamedTuple):
    """A parameter's prior, whether its axis is logarithmic, its values under each posterior, and its rule."""

    prior: Distribution
    log: bool
    draws: dict[str, NDArray[np.float64]]
    rule: str = ""


@styled
def marginals_figure(panels: Mapping[str, Marginal], titles: Sequence[str]) -> Figure:
    """A histogram of each parameter under each posterior, over the density of its prior."""
    rules = {name: wrap(panel.rule, 26, max_lines=2, placeholder=" …") for name, panel in panels.items()}
    height = 1.45 + 0.15 * max(map(len, rules.values()), default=0)
    figure, grid = panel_grid(len(panels), size=(2.2, height))
    for axes, (name, marginal) in zip(grid, panels.items(), strict=False):
        _marginal(axes, marginal, titles)
        axes.set(title="\n".join([name, *rules[name]]), yticks=[], ylim=(0, None))
        axes.spines["left"].set_visible(False)
    lines = [Line2D([], [], color=colour(at)) for at in range(len(titles))]
    legend_below(figure, [Patch(color=_PRIOR), *lines], ["prior", *titles])
    return figure


def _marginal(axes: Axes, marginal: Marginal, titles: Sequence[str]) -> None:
    scaled, natural = (np.log, np.exp) if marginal.log else (np.positive, np.positive)
    draws = {title: scaled(values) for title, values in marginal.draws.items()}
    every = np.concatenate(list(draws.values()))
    low, high = np.nanmin(every), np.nanmax(every)
    # Show the prior around the draws, but not so much of it that they shrink to a line.
    ends, margin = scaled(marginal.prior.quantile([0.001, 0.999])), 2 * (high - low) or 1.0
    grid = np.linspace(np.clip(ends[0], low - margin, low), np.clip(ends[1], high, high + margin), 200)
    density = np.exp(marginal.prior.log_density(natural(grid)) + (grid if marginal.log else 0))
    axes.fill_between(natural(grid), density, color=_PRIOR, linewidth=0)
    for title, values in draws.items():
        heights, edges = np.histogram(values[np.isfinite(values)], bins=36, density=True)
        axes.stairs(heights, natural(edges), color=colour(titles.index(title)), linewidth=1.2)
    if marginal.log and grid[-1] - grid[0] > 3:
        axes.set_xscale("log")
        _plain_powers(axes)


def _plain_powers(axes: Axes) -> None:
    from matplotlib.ticker import LogLocator, NullLocator

    axes.xaxis.set_major_locator(LogLocator(numticks=5))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter(lambda x, _: f"{x:g}" if 1e-3 <= x <= 1e4 else f"1e{np.log10(x):.0f}")


@styled
def traces_figure(traces: Mapping[str, NDArray[np.float64]]) -> Figure:
    """A panel for each array, which has a row per chain."""
    figure, grid = panel_grid(len(traces), columns=2, size=(4.2, 1.15), sharex=True)
    for axes, (label, chains) in zip(grid, traces.items(), strict=False):
        draws = np.arange(0, chains.shape[1], max(1, chains.shape[1] // 400))
        axes.plot(draws, chains[:, draws].T, linewidth=0.4, alpha=0.6, rasterized=True)
        axes.set(ylabel=_within_a_panel(label), xmargin=0)
    figure.supxlabel("draw (a colour for each chain)", fontsize=9)
    return figure


@styled
def pairs_figure(columns: Mapping[str, NDArray[np.float64]]) -> Figure:
    """A scatter plot for each pair, and a histogram of each one on the diagonal."""
    size, labels = len(columns), list(columns)
    wrapped = [_within_a_panel(label) for label in labels]
    margin = 0.14 * max(label.count("\n") for label in wrapped)
    figure = new_figure(2.2 + 0.9 * size, 1.9 + 0.9 * size)
    # A constrained layout takes seconds for this many panels.
    figure.set_layout_engine("none")
    inch = 1 / figure.get_figheight()
    left, bottom = (0.7 + margin) * inch, (0.6 + margin) * inch
    grid = figure.add_gridspec(size, size, left=left, bottom=bottom, right=0.98, top=0.98)
    for row, column in zip(*np.tril_indices(size), strict=True):
        axes = figure.add_subplot(grid[int(row), int(column)])
        x, y = columns[labels[column]], columns[labels[row]]
        if row == column:
            axes.stairs(*np.histogram(x, bins=30), fill=True, color=BLUE)
            axes.set_yticks([])
        else:
            step = max(1, len(x) // 2000)
            axes.plot(x[::step], y[::step], ".", color=BLUE, markersize=1.5, alpha=0.25, rasterized=True)
            axes.set_ylabel(wrapped[row] if column == 0 else "")
        axes.set_xlabel(wrapped[column] if row == size - 1 else "")
        axes.set_xlim(axes.xaxis.get_major_locator().nonsingular(x.min(), x.max()))
        axes.locator_params(nbins=3)
        axes.tick_params(labelsize=7, labelleft=bool(column == 0), labelbottom=bool(row == size - 1))
    return figure


def _within_a_panel(label: str) -> str:
    """Lines end after an underscore where they can, as they would at a space."""
    return "\n".join(wrap(label.replace("_", "_ "), 15)).replace("_ ", "_")


@styled
def ranking_figure(ranking: pd.DataFrame) -> Figure:
    """How far each model is behind the best, with two standard errors of that difference."""
    figure = new_figure(5.5, 1.3 + 0.35 * len(ranking))
    axes = figure.subplots()
    axes.axvline(0, color=GREY, linewidth=0.8, linestyle=":")
    axes.errorbar(
        ranking["difference"], range(len(ranking)), xerr=2 * ranking["difference_se"], fmt="o", color=BLUE
    )
    name_rows(axes, ranking.index)
    axes.set_xlabel("difference in elpd from the best model, with 2 standard errors")
    axes.set_title("Prediction of observations left out (further right is better)", loc="left")
    return figure
