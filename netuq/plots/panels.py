"""Figures that are a grid of small panels."""

import math
from collections.abc import Collection, Sequence

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from netuq.plots.style import COLOURS, new_figure, styled

MOST_PANELS = 36
MOST_TIME_PANELS = 12
_LEGEND_ROW = 0.19


def panel_grid(
    count: int, *, columns: int | None = None, size: tuple[float, float] = (2.5, 1.8), sharex: bool = False
) -> tuple[Figure, list[Axes]]:
    """That many panels, or the first 36, row by row. The figure says so if some are left out."""
    shown = min(count, MOST_PANELS)
    columns = min(shown, columns or (shown if shown <= 4 else math.ceil(math.sqrt(shown))))
    rows = math.ceil(shown / columns)
    figure = new_figure(max(4.5, size[0] * columns + 0.4), max(2.8, size[1] * rows + 0.8))
    panels = list(figure.subplots(rows, columns, squeeze=False, sharex=sharex).ravel())
    for spare in panels[shown:]:
        spare.remove()
    for axes in panels[shown - columns : shown]:
        axes.tick_params(labelbottom=True)
    if shown < count:
        figure.suptitle(f"The first {shown} of {count}", fontsize=10)
    return figure, panels[:shown]


def time_panels(count: int) -> tuple[Figure, list[Axes]]:
    """That many larger panels, each with time along it."""
    columns = 2 if count == 4 else min(count, 3)
    size = max(3.0, 6.1 / columns), 2.6 if count <= columns else 2.2
    figure, panels = panel_grid(count, columns=columns, size=size, sharex=True)
    for axes in panels[-columns:]:
        axes.set_xlabel("time")
    return figure, panels


@styled
def titled(figure: Figure, title: str) -> Figure:
    """The figure with a title, in front of what it says about panels left out."""
    figure.suptitle(". ".join(filter(None, (title, figure.get_suptitle()))), fontsize=10)
    return figure


def name_rows(axes: Axes, names: Collection[str], fontsize: float = 9) -> None:
    """Label the rows at 0, 1, 2 and so on, with the first at the top."""
    axes.set_yticks(range(len(names)), names, fontsize=fontsize)
    axes.set_ylim(len(names) - 0.4, -0.6)


def legend_below(figure: Figure, handles: Sequence[Artist], labels: Sequence[str]) -> None:
    """One legend for all panels, in as many columns as fit. The figure grows by its further rows."""
    width = 0.6 + 0.065 * max(map(len, labels))
    columns = max(1, int(figure.get_figwidth() / width))
    figure.legend(handles, labels, loc="outside lower center", ncols=columns)
    figure.set_figheight(figure.get_figheight() + _LEGEND_ROW * (math.ceil(len(labels) / columns) - 1))


def colour(position: int) -> str:
    """The colour of the series at that position. It is never yellow, which is too pale for a line."""
    return COLOURS[position % (len(COLOURS) - 1)]
