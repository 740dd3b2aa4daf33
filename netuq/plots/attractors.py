"""Figures of attractors and of cell fates."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from numpy.typing import NDArray

from netuq.plots.panels import colour, legend_below, name_rows, panel_grid, titled
from netuq.plots.style import BLUE, RED, new_figure, styled

_MOST_ATTRACTORS, _MOST_SPECIES = 24, 40
# A species that swings by more than this share of its full level is marked.
_SWINGING = 0.02


@styled
def attractors_figure(
    table: pd.DataFrame, levels: pd.DataFrame, swings: NDArray[np.float64], title: str, quantity: str
) -> Figure:
    """Bars of the attractors' shares, beside their `levels` from 0 to 1, for the species that differ most."""
    shown, count = table.head(_MOST_ATTRACTORS), min(len(table), _MOST_ATTRACTORS)
    if not count:
        figure = new_figure(5, 1)
        figure.suptitle(f"{title}: none was found", fontsize=10)
        return figure
    values, swings = levels.to_numpy()[:count], swings[:count]
    telling = (np.ptp(values, axis=0) if count > 1 else values[0]) + swings.max(axis=0)
    columns = np.sort(np.argsort(-telling, kind="stable")[:_MOST_SPECIES])
    if len(columns) < len(telling) and (differing := telling[columns] > _SWINGING).any():
        columns = columns[differing]
    names = [str(name)[:24] for name in levels.columns[columns]]
    measures = {"share": "Share of starts"}
    if "probability" in shown:
        measures = {"probability": "Probability that it exists"} | measures
    widths = [2.0] * len(measures) + [max(1.8, 0.2 * len(columns))]
    figure = new_figure(sum(widths) + 2.6, max(2.6, 1.4 + 0.28 * count + 0.07 * max(map(len, names))))
    *bars, grid = figure.subplots(1, len(widths), width_ratios=widths, sharey=True)
    for axes, (name, label) in zip(bars, measures.items(), strict=True):
        axes.barh(range(count), shown[name], 0.7, color=np.where(shown["kind"] == "cycle", RED, BLUE))
        axes.hlines(range(count), shown[f"{name}_low"], shown[f"{name}_high"], color="black", linewidth=1)
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=None if count > 8 else 0))
        axes.set(xlabel=label, xlim=(0, None))
    image = grid.imshow(values[:, columns], cmap="Blues", vmin=min(0, values.min()), vmax=1, aspect="auto")
    grid.set_xticks(range(len(names)), names, rotation=90, fontsize=8)
    rows, places = np.nonzero(swings[:, columns] > _SWINGING)
    if len(rows):
        grid.plot(places, rows, "o", color=RED, markeredgecolor="white", markersize=5, label="Oscillates")
        figure.legend(loc="outside lower right")
    figure.colorbar(image, ax=grid).set_label(quantity.replace(", ", ",\n"), fontsize=8)
    labels = [
        f"{number}: {kind}" + ("" if np.isnan(period) else f", period {period:.3g}")
        for number, kind, period in zip(shown.index, shown["kind"], shown["period"], strict=True)
    ]
    name_rows(bars[0], labels)
    if count < len(table):
        title += f", the first {count} of {len(table):,}"
    if len(columns) < levels.shape[1]:
        title += f", with the {len(columns)} species that {'differ most' if count > 1 else 'are most active'}"
    figure.suptitle(title, fontsize=10)
    return figure


@styled
def fates_figure(phenotypes: Mapping[str, pd.DataFrame], title: str) -> Figure:
    """A panel for each table of `probability`, `low` and `high` by mutant and input."""
    index = next(iter(phenotypes.values())).index
    mutants, inputs = index.unique("mutant"), index.unique("input")
    across, thickness = min(4, len(phenotypes)), 0.8 / len(inputs)
    size = 2.0 + 1.2 / across, min(40.0, 0.5 + len(mutants) * (0.1 + 0.16 * len(inputs)))
    figure, panels = panel_grid(len(phenotypes), columns=across, size=size, sharex=True)
    for place, (axes, (name, table)) in enumerate(zip(panels, phenotypes.items(), strict=False)):
        for at, input_ in enumerate(inputs):
            part, rows = (
                table.xs(input_, level="input"),
                np.arange(len(mutants)) - 0.4 + (at + 0.5) * thickness,
            )
            axes.barh(rows, part["probability"], thickness, color=colour(at), label=input_)
            axes.hlines(rows, part["low"], part["high"], color="black", linewidth=1)
        name_rows(axes, mutants)
        axes.tick_params(labelleft=place % across == 0)
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.set(title=name, xlim=(0, 1), xticks=[0, 0.5, 1], xlabel="Share of cells")
    if len(inputs) > 1:
        legend_below(figure, panels[0].containers, list(inputs))  # type: ignore[arg-type]
    return titled(figure, title)
