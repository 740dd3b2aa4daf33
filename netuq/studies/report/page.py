"""report.html: one page that works offline, made from a result folder alone."""

from __future__ import annotations

import base64
import hashlib
import struct
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from netuq.display import line_kind, shown_number
from netuq.files import flat_table
from netuq.studies.folder.results import SavedResult, StudyResults
from netuq.studies.report.methods import methods_of
from netuq.studies.report.verdict import verdict_of

_PAGE = Path(__file__).parent
# A page holds this much of a table, so that it stays quick to open and to send.
_MOST_COLUMNS, _MOST_CELLS = 120, 15_000
_FIRST_ROWS = 100
# It holds files of up to this size, and this many bytes of them in all, so that it can still be mailed.
_LARGEST_FILE, _ALL_FILES = 1_000_000, 8_000_000
# CSS pixels for each pixel of a figure, which is drawn finer than a screen needs.
_FIGURE_SCALE = 0.75


class _Figure(NamedTuple):
    name: str
    file: str
    data: str
    width: int
    height: int


class _Table(NamedTuple):
    name: str
    file: str
    headers: list[str]
    numeric: list[bool]
    rows: list[list[str]]
    all_rows: int
    all_columns: int

    @property
    def is_whole(self) -> bool:
        """Whether the page has every row. A part of a table would sort to a false best value."""
        return len(self.rows) == self.all_rows


def render_report(results: StudyResults) -> str:
    """The page. Every text from a model, a table or the study is escaped."""
    from jinja2 import Environment, StrictUndefined

    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"paragraphs": _paragraphs, "blocks": _blocks, "words": _words, "plain": _plain}
    template, style, script = (
        (_PAGE / f"page.{suffix}").read_text(encoding="utf-8") for suffix in ("jinja", "css", "js")
    )
    methods, references = methods_of(results.manifest)
    return environment.from_string(template).render(
        manifest=results.manifest,
        results=list(results.values()),
        verdict=verdict_of(results.manifest),
        files=_embedded(results),
        study_file=_data_address(results.manifest.study.encode()),
        figures_of=_figures,
        tables_of=_tables,
        methods=methods,
        references=references,
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _embedded(results: StudyResults) -> dict[str, str]:
    """The address of each file that the page holds, by its path in the folder. The smallest come first."""
    files = [result.folder / file for result in results.values() for file in result.record.files]
    addresses, room = {}, _ALL_FILES
    # A PNG file is in the page already, as its figure.
    for size, path in sorted((path.stat().st_size, path) for path in files if path.suffix != ".png"):
        if size <= min(room, _LARGEST_FILE):
            addresses[path.relative_to(results.folder).as_posix()] = _data_address(path.read_bytes())
            room -= size
    return addresses


def _data_address(content: bytes) -> str:
    return f"data:application/octet-stream;base64,{base64.b64encode(content).decode()}"


def _figures(result: SavedResult) -> list[_Figure]:
    figures = []
    for name, path in result.figures().items():
        content = path.read_bytes()
        width, height = (round(pixels * _FIGURE_SCALE) for pixels in struct.unpack(">II", content[16:24]))
        figures.append(_Figure(name, path.name, base64.b64encode(content).decode(), width, height))
    return figures


def _tables(result: SavedResult) -> list[_Table]:
    tables = []
    for name, facts in result.record.tables.items():
        columns = min(len(facts.types), _MOST_COLUMNS)
        most = _MOST_CELLS // max(1, columns)
        table = flat_table(result.table(name, rows=facts.rows if facts.rows <= most else _FIRST_ROWS))
        table = table.iloc[:, :columns]
        numeric = [dtype.kind in "iuf" for dtype in table.dtypes]
        rows = [list(map(_cell, row)) for row in table.astype(object).where(table.notna(), "").to_numpy()]
        headers = list(map(str, table.columns))
        tables.append(_Table(name, facts.file, headers, numeric, rows, facts.rows, len(facts.types)))
    return tables


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return shown_number(value)
    return str(value)


def _paragraphs(text: str) -> list[str]:
    return [line for line in text.splitlines() if line.strip()]


def _blocks(text: str) -> list[tuple[str, list[str]]]:
    return [(kind, list(lines)) for kind, lines in groupby(_paragraphs(text), line_kind)]


def _words(name: str) -> str:
    text = name.replace("_", " ")
    return text[:1].upper() + text[1:]


def _plain(value: Any) -> str:
    """An option much as the study file gives it."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_plain(item)}" for key, item in value.items()) + "}"
    return f"[{', '.join(map(_plain, value))}]" if isinstance(value, list) else str(value)
