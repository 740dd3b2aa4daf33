"""The look that all figures share."""

import io
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec

import matplotlib as mpl
from matplotlib.figure import Figure

from netuq.files import PathLike, buffered

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#F0E442")
BLUE, RED, GREEN = COLOURS[:3]
GREY = "#777777"
DIVERGING = "RdBu_r"

_STYLE: dict[Any, Any] = {
    "axes.prop_cycle": mpl.rcsetup.cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "font.size": 9,
    "legend.frameon": False,
    # A name with dollar signs is text, not mathematics.
    "text.parse_math": False,
    # Journals refuse matplotlib's Type 3 fonts, and their text cannot be edited.
    "pdf.fonttype": 42,
    "svg.hashsalt": "netuq",
}
# With the salt above, the same figure gives the same file.
_UNDATED = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}

Arguments = ParamSpec("Arguments")


class _Figure(Figure):
    """A figure that shows in a notebook without pyplot and its global state."""

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png", dpi=110)
        return buffer.getvalue()


def new_figure(width: float = 6.0, height: float = 3.8) -> Figure:
    """An empty figure of that size in inches. Call it inside a `styled` function."""
    return _Figure(figsize=(width, height), layout="constrained")


def styled(draw: Callable[Arguments, Figure]) -> Callable[Arguments, Figure]:
    """Draw with netuq's style, and leave the user's matplotlib settings alone."""

    @wraps(draw)
    def with_style(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Figure:
        with mpl.rc_context(_STYLE):
            return draw(*args, **kwargs)

    return with_style


def save_figure(figure: Figure, path: PathLike) -> None:
    """Write a figure in the format of the path's suffix."""
    with buffered(path) as buffer:
        buffer.write(figure_bytes(figure, Path(path).suffix))


def figure_bytes(figure: Figure, suffix: str) -> bytes:
    """The content of a figure's file with that suffix."""
    kind, buffer = suffix[1:].lower(), io.BytesIO()
    with mpl.rc_context(_STYLE):
        figure.savefig(buffer, format=kind, dpi=160, metadata=_UNDATED.get(kind))
    return buffer.getvalue()
