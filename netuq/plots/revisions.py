"""The figure of the revisions that outcomes call for."""

from textwrap import shorten

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from netuq.plots.panels import name_rows
from netuq.plots.style import BLUE, GREEN, RED, new_figure, styled


@styled
def revisions_figure(groups: pd.DataFrame, tried: int, unrevised: float) -> Figure:
    """The best revision of each group: its evidence, and the experiments that it mends and breaks."""
    labels = [
        shorten(row.revision, 52, placeholder="…")
        + (f" (+{row.members - 1:,} alike)" if row.members > 1 else "")
        for row in groups.itertuples()
    ]
    figure, rows = new_figure(8.5, 1.7 + 0.22 * len(groups)), range(len(groups))
    evidence, effects = figure.subplots(1, 2, sharey=True)
    evidence.barh(rows, groups["evidence"], color=BLUE)
    evidence.set_xlabel("Evidence (log likelihood ratio)")
    effects.barh(rows, groups["mended"], color=GREEN, label="Mended")
    effects.barh(rows, -groups["broken"], color=RED, label="Broken")
    effects.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    effects.xaxis.set_major_formatter(lambda count, _: f"{abs(count):g}")
    effects.set_xlabel("Experiments")
    for axes in (evidence, effects):
        axes.axvline(0, color="black", linewidth=0.8)
    name_rows(evidence, labels, 8)
    chance = "below 0.001" if unrevised < 0.001 else f"{unrevised:.2g}"
    figure.suptitle(f"The best of {tried:,} revisions. The probability that none is needed is {chance}")
    figure.legend(loc="outside lower right", ncols=2)
    return figure
