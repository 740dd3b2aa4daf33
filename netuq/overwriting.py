"""Which existing files may be written over: never an input of the command, and by a result only a result.

A table has no room for a mark that says who wrote it, and a time course looks just like measurements. So the
cache holds the hash of each saved result. One that it does not know, say from another computer, is told by
its outline, which must be that of the new result.
"""

from __future__ import annotations

import hashlib
import os
import re
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

from netuq.caches import cache_folder
from netuq.errors import InputError

_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")
_SAMPLE_BYTES = 2**22
# More digits than anyone types or an instrument reports.
_COMPUTED_NUMBER = re.compile(rb"\.\d{12}")
# XlsxWriter states this, and a spreadsheet program that saves the workbook again states its own.
_XLSXWRITER = b'lastEdited="4" lowestEdited="4" rupBuild="4505"'


@dataclass
class _Command:
    inputs: list[Path] = field(default_factory=list)
    outputs: list[Path] = field(default_factory=list)


_command: ContextVar[_Command | None] = ContextVar("command", default=None)


@contextmanager
def separate_command() -> Iterator[None]:
    """Inside, no file is both read and saved. What is read inside is forgotten afterwards."""
    token = _command.set(_Command())
    try:
        yield
    finally:
        _command.reset(token)


def note_input(path: Path) -> None:
    """Note that a file is being read."""
    if command := _command.get():
        _refuse_among(path, command.outputs)
        command.inputs.append(path)
    if path.suffix.lower() in _TABLE_SUFFIXES:
        # A result that serves as measurements or as a design has become data.
        with suppress(OSError):
            _record_of(path).unlink()


def note_output(path: Path) -> None:
    """Note that a file will be saved. A command may say so at its start, to be refused before the work."""
    if command := _command.get():
        _refuse_among(path, command.inputs)
        command.outputs.append(path)


def require_room_for_result(path: Path, result: Path | None = None) -> None:
    """Refuse to save a result over a file of the user's. `result` is the new file, once that is written."""
    note_output(path)
    if not _may_hold_data(path) or _is_recorded(path):
        return
    refusal = (
        f"{path} is an input or another file of yours, as far as netuq can tell, and a result replaces only "
        "an earlier result. Give the result another name, or delete that file."
    )
    outline = _outline(path)
    if outline is None:
        raise InputError(refusal)
    if result is not None and outline != _outline(result):
        if _command.get():
            # The command ends here, and its work would end with it.
            kept = shutil.move(result, Path(tempfile.mkdtemp(prefix="netuq-")) / path.name)
            refusal += f" For now, the result is in {kept}."
        raise InputError(refusal)


def record_result(path: Path) -> None:
    """Remember that a file is a result. A posterior is a trained model, and gives way only to another."""
    with suppress(OSError):
        if _may_hold_data(path) and not (path.suffix.lower() == ".nc" and _outline(path) == "posterior"):
            record = _record_of(path)
            record.parent.mkdir(parents=True, exist_ok=True)
            record.write_bytes(_hash(path))


def _refuse_among(path: Path, others: list[Path]) -> None:
    for other in others:
        with suppress(OSError):
            if path.samefile(other):
                raise InputError(f"{path} is an input of this command. Give the result another name.")


def _may_hold_data(path: Path) -> bool:
    suffixes = (*_TABLE_SUFFIXES, ".json", ".nc")
    return path.suffix.lower() in suffixes and path.is_file() and path.stat().st_size > 0


def _record_of(path: Path) -> Path:
    return cache_folder() / "results" / hashlib.sha256(os.fsencode(os.path.realpath(path))).hexdigest()


def _hash(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _is_recorded(path: Path) -> bool:
    try:
        return _record_of(path).read_bytes() == _hash(path)
    except OSError:
        return False


def _outline(path: Path) -> object:
    """What stays the same when an analysis is run again, or None if the file is clearly no result."""
    try:
        if path.suffix.lower() == ".xlsx":
            return _sheet_names(path)
        if path.suffix.lower() == ".nc":
            import h5py  # type: ignore[import-untyped]

            with h5py.File(path) as arrays:
                return "posterior" if "netuq_format" in arrays.attrs else sorted(arrays)
        with path.open("rb") as file:
            start = file.read(_SAMPLE_BYTES)
    except (OSError, KeyError, RuntimeError, zipfile.BadZipFile):
        return None
    if path.suffix.lower() == ".json":
        return "headline" if b'"versions": {"netuq"' in start else None
    if not _COMPUTED_NUMBER.search(start):
        return None
    lines = start.splitlines()
    # Measurements can have the header of a time course, but their noise shows in the first row.
    return lines[:2] if lines[0].lower().startswith(b"time") else lines[:1]


def _sheet_names(path: Path) -> list[bytes] | None:
    with zipfile.ZipFile(path) as archive:
        with archive.open("xl/workbook.xml") as member:
            book = member.read(_SAMPLE_BYTES)
        with archive.open("xl/sharedStrings.xml") as member:
            is_model = b">Species information<" in member.read(_SAMPLE_BYTES)
    return re.findall(rb'<sheet name="([^"]*)"', book) if _XLSXWRITER in book and not is_model else None
