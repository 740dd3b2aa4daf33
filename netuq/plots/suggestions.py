"""The best candidate experiments."""

import textwrap
from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from netuq.plots.panels import name_rows
from netuq.plots.style import BLUE, GREY, new_figure, styled


@styled
def suggestions_figure(parts: Mapping[str, pd.DataFrame], quantity: str) -> Figure:
    """A panel of bars per table, with a row's `size` and `error`. What is `measured` already is grey."""
    heights = [len(part) + 1 for part in parts.values()]
    figure = new_figure(7.5, 0.9 + 0.3 * len(parts) + 0.22 * sum(heights))
    panels = figure.subplots(len(parts), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    for axes, (title, part) in zip(panels, parts.items(), strict=True):
        rows, colours = np.arange(len(part)), np.where(part["measured"], GREY, BLUE).tolist()
        axes.barh(rows, part["size"], 0.7, xerr=part["error"], color=colours, error_kw={"linewidth": 0.8})
        name_rows(axes, [name if len(name) <= 64 else f"{name[:40]}…{name[-23:]}" for name in part.index])
        axes.set_title(title)
    panels[-1].set_xlim(left=0)
    panels[-1].set_xlabel(textwrap.fill(f"{quantity} (± standard error)", 70))
    return figure
