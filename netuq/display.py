"""How the text and the tables of a result are shown in a notebook."""

from __future__ import annotations

import html
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

# A notebook stores what it shows, so a longer table is shown by its two ends.
_MOST_ROWS, _MOST_COLUMNS = 30, 16


def line_kind(line: str) -> str:
    """Whether a line of a finding or a summary is text, one of some items, or columns aligned by spaces."""
    if re.search(r"\S {2,}", line):
        return "columns"
    return "items" if line.startswith(" ") else "text"


def notebook_html(text: str, problems: Iterable[str], tables: Mapping[str, pd.DataFrame], made: str) -> str:
    """The sentences of `text`, the cautions, and every table, of which the first is unfolded."""
    parts = list(_paragraphs(text))
    parts += [f"<p><strong>Caution:</strong> {html.escape(problem)}</p>" for problem in problems]
    filled = {name: table for name, table in tables.items() if not table.empty}
    parts += [_table(name, table, unfolded=at == 0) for at, (name, table) in enumerate(filled.items())]
    if made:
        parts.append(f"<p><small>{html.escape(made)}</small></p>")
    # Without these classes, a notebook would read the text between two dollar signs as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def sentences(text: str) -> list[str]:
    """The lines of a finding or a summary, without its aligned columns."""
    # The header of a single column is only indented, and would pass for an item.
    text = re.sub(r"^ +\S+\n(?=.*\S {2,})", "", text, flags=re.MULTILINE)
    return [line for line in text.splitlines() if line.strip() and line_kind(line) != "columns"]


def _paragraphs(text: str) -> Iterator[str]:
    for kind, lines in groupby(sentences(text), line_kind):
        escaped = [html.escape(line.strip()) for line in lines]
        if kind == "items":
            yield f"<ul>{''.join(f'<li>{line}</li>' for line in escaped)}</ul>"
        else:
            yield f"<p>{'<br>'.join(escaped)}</p>"


def _table(name: str, table: pd.DataFrame, *, unfolded: bool) -> str:
    body = table.to_html(
        index=any(level is not None for level in table.index.names),
        max_rows=_MOST_ROWS if len(table) <= _MOST_ROWS else 10,
        max_cols=_MOST_COLUMNS,
        float_format=shown_number,
        na_rep="",
        border=0,
        show_dimensions="truncate",
    )
    title = html.escape(name.replace("_", " "))
    return f"<details{' open' if unfolded else ''}><summary>{title}</summary>{body}</details>"


def shown_number(value: float) -> str:
    """Four significant digits, but thousands and millions in full."""
    return f"{value:.0f}" if 1e3 <= abs(value) < 1e9 else f"{value:.4g}"
