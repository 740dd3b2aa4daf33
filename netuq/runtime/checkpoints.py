"""Keeps finished blocks on disk, so that an interrupted analysis goes on where it stopped."""

from __future__ import annotations

import io
import json
import secrets
import struct
import time
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np

from netuq.errors import InputError
from netuq.files import PathLike, read_text, write_text
from netuq.results import package_versions
from netuq.runtime.fingerprints import fingerprint, source_hash
from netuq.runtime.workers import Arrays

LOCK = ".netuq-lock"
_SEED = "netuq-seed"
_JOURNALS = "netuq-*.blocks"
# The head of a record: its block's position, its length, and the checksum of both position and content.
_HEAD = struct.Struct("<QQI")
# Past the free seconds, storing takes at most this share of the time. A block that is left out for that
# reason is about as quick to compute again.
_FREE_SECONDS = 0.05
_SHARE = 0.02


def work_hash(work: object) -> str:
    """The fingerprint of some work, together with the code that would do it."""
    return fingerprint((work, source_hash(), package_versions()))


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    """Turn a fault of the disk into a message that says how to go on."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write to {folder}: {error.strerror or error}. Once that is mended, run the same "
            "command again: it resumes."
        ) from None


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Make a folder, and keep other runs out of it. The lock ends with the process, however that ends."""
    from filelock import FileLock, Timeout

    lock = FileLock(folder / LOCK, timeout=0)
    with writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except Timeout:
            raise InputError(
                f"Another run of netuq is writing to {folder}. Wait for it, or choose another folder."
            ) from None
    try:
        yield
    finally:
        lock.release()


class Journal:
    """The blocks of one task, appended to one file. A torn or damaged record ends it."""

    def __init__(self, file: BinaryIO, folder: Path) -> None:
        self._file, self._folder = file, folder
        self._places: dict[int, tuple[int, int]] = {}
        size, end = file.seek(0, io.SEEK_END), file.seek(0)
        while end + _HEAD.size <= size:
            position, length, checksum = _HEAD.unpack(file.read(_HEAD.size))
            start = end + _HEAD.size
            if not 0 < length <= size - start or _checksum(position, file.read(length)) != checksum:
                break
            self._places[position], end = (start, length), start + length
        file.truncate(end)
        self._opened, self._spent = time.monotonic(), 0.0

    def __contains__(self, position: int) -> bool:
        return position in self._places

    def read(self, position: int) -> Arrays:
        """The block at a position that the journal holds."""
        start, length = self._places[position]
        self._file.seek(start)
        content, arrays = io.BytesIO(self._file.read(length)), {}
        for name, dtype, shape, order in json.loads(content.readline()):
            data = content.read(int(np.prod(shape)) * np.dtype(dtype).itemsize)
            arrays[name] = np.frombuffer(data, dtype).reshape(shape, order=order).copy(order)
        return arrays

    def offer(self, position: int, block: Arrays) -> None:
        """Store a block, unless storing has had its share of the time."""
        if self._spent > _FREE_SECONDS + _SHARE * (time.monotonic() - self._opened):
            return
        started = time.thread_time()
        content = _encoded(block)
        with writing_to(self._folder):
            self._file.write(_HEAD.pack(position, len(content), _checksum(position, content)) + content)
            self._file.flush()
        self._spent += time.thread_time() - started


def _checksum(position: int, content: bytes) -> int:
    return zlib.crc32(content, position % 2**32)


def _encoded(block: Arrays) -> bytes:
    """A line of JSON, then the bytes of each array. Their order in memory is kept, as sums depend on it."""
    arrays = {name: np.asarray(array) for name, array in block.items()}
    if any(array.dtype.hasobject or array.dtype.names for array in arrays.values()):
        raise TypeError("A block holds plain arrays of numbers or text")
    index = [
        (name, array.dtype.str, array.shape, "F" if array.flags.fnc else "C")
        for name, array in arrays.items()
    ]
    return b"".join([json.dumps(index).encode(), b"\n", *(array.tobytes("A") for array in arrays.values())])


class Checkpoint:
    """A folder of journals, each named by the hash of its work, so that none can be stale."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._used: list[Path] = []

    def seed(self) -> int:
        """The seed of an analysis that was given none. It stays until the analysis is complete."""
        file = self.folder / _SEED
        if not (file.is_file() and read_text(file).isdecimal()):
            write_text(file, str(secrets.randbits(32)))
        return int(read_text(file))

    @contextmanager
    def journal(self, work: object) -> Iterator[Journal]:
        """The journal of some work: a task with its engine and seed, and its blocks."""
        self._used.append(self.folder / _JOURNALS.replace("*", work_hash(work)[:32]))
        with writing_to(self.folder):
            file = self._used[-1].open("a+b")
        try:
            with writing_to(self.folder):
                journal = Journal(file, self.folder)
            yield journal
        finally:
            # After a full disk, closing tries the failed write again.
            with suppress(OSError):
                file.close()

    def clear(self) -> None:
        """Delete what this analysis stored. Another's journals stay, and the seed with them."""
        for file in self._used:
            file.unlink(missing_ok=True)
        if not any(self.folder.glob(_JOURNALS)):
            (self.folder / _SEED).unlink(missing_ok=True)


@contextmanager
def open_checkpoint(path: PathLike, *, keep: bool = False) -> Iterator[Checkpoint]:
    """The checkpoint of one analysis. Unless kept, it is cleared if the block ends without an exception."""
    folder = Path(path)
    if folder.is_file():
        raise InputError(f"A checkpoint is a folder, and {folder} is a file. Choose another name.")
    is_ours = not folder.exists() or (folder / LOCK).exists()
    with ExitStack() as unlocked, locked(folder):
        unlocked.callback(_remove_if_unused, folder, is_ours)
        checkpoint = Checkpoint(folder)
        yield checkpoint
        if not keep:
            with writing_to(folder):
                checkpoint.clear()


def _remove_if_unused(folder: Path, is_ours: bool) -> None:
    if not any(folder.glob("netuq-*")):
        with suppress(OSError):
            (folder / LOCK).unlink(missing_ok=True)
            if is_ours:
                folder.rmdir()
