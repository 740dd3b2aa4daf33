"""Reading within the size limit, and writing so that no file is left half written."""

from __future__ import annotations

import csv
import io
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from netuq import limits
from netuq.errors import InputError
from netuq.overwriting import note_input

if TYPE_CHECKING:
    import pandas as pd

PathLike = str | os.PathLike[str]

_SCRATCH = ".netuq-"
# A spreadsheet runs a cell that starts like this, unless an apostrophe stands in front.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def read_bytes(path: PathLike) -> bytes:
    """The content of a file that exists and is within the size limit."""
    note_input(Path(path))
    try:
        limits.require_within(f"The size of {path} in bytes", Path(path).stat().st_size, limits.FILE_BYTES)
        return Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def read_text(path: PathLike) -> str:
    """The content of a UTF-8 file, with or without a byte-order mark."""
    try:
        return read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: this is not UTF-8 text. Save the file as UTF-8.") from None


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Give a scratch path with the same suffix, which becomes `path` only if the block succeeds."""
    target = Path(path)
    if target.name.startswith(_SCRATCH):
        # The block around this one replaces the real file, and names it in an error.
        yield target
        return
    scratch = target.with_name(f"{_SCRATCH}{uuid.uuid4().hex}{target.suffix}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        scratch.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error.strerror or error}.") from None
    finally:
        if scratch.exists():
            scratch.unlink()


@contextmanager
def buffered(path: PathLike) -> Iterator[io.BytesIO]:
    """Give a buffer that is then written to `path`. It is for libraries that a full disk would crash."""
    buffer = io.BytesIO()
    yield buffer
    with replacing(path) as scratch:
        scratch.write_bytes(buffer.getbuffer())


def write_text(path: PathLike, text: str) -> None:
    """Write UTF-8 text, all of it or none."""
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")


def guard_cell(cell: object) -> object:
    """Keep a spreadsheet from reading text as a formula."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def unguard_cell(cell: str) -> str:
    """Undo `guard_cell`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def flat_table(table: pd.DataFrame) -> pd.DataFrame:
    """A table with its index, if that is named, as its first columns."""
    named = any(name is not None for name in table.index.names)
    return table.reset_index(drop=not named, allow_duplicates=True)


def write_table(path: PathLike, table: pd.DataFrame) -> None:
    """Write CSV, or TSV for the suffix `.tsv`. A named index comes first, and text stays text."""
    flat = flat_table(table).rename(columns=guard_cell)
    for position, dtype in enumerate(flat.dtypes):
        if dtype.kind not in "biuf":
            column = flat.iloc[:, position]
            # A long table repeats a few names, and hardly ever has one to guard.
            if any(map(_FORMULA.match, {cell for cell in column.tolist() if isinstance(cell, str)})):
                flat.isetitem(position, column.map(guard_cell))
    rows_at_once = 1 + 2**18 // max(1, flat.shape[1])
    # The csv module writes numbers several times faster than pandas does.
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(
            file, delimiter="\t" if scratch.suffix.lower() == ".tsv" else ",", lineterminator="\n"
        )
        writer.writerow(flat.columns)
        for first in range(0, len(flat), rows_at_once):
            writer.writerows(flat.iloc[first : first + rows_at_once].to_numpy(object, na_value="").tolist())
