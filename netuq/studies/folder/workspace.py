"""A result folder while a study writes to it. Killed at any point, it still knows which files are netuq's."""

from __future__ import annotations

import hashlib
import shutil
import threading
from collections.abc import Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path

from netuq.errors import InputError, warn
from netuq.runtime.fingerprints import file_hash
from netuq.studies.folder.manifest import MANIFEST, REPORT, Manifest, Record, read_manifest

_KEY_LENGTH = 32


def former_manifest(folder: Path, names: Iterable[str]) -> Manifest | None:
    """The manifest of an earlier run, if any. A folder with others' files in the way is refused."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Choose a folder for the results.")
    former = read_manifest(folder) if (folder / MANIFEST).exists() else None
    ours = {REPORT, *(earlier.name for earlier in former.analyses + former.earlier)} if former else set()
    for path in (folder / name for name in (REPORT, *names) if name not in ours):
        if path.is_symlink() or (
            any(path.iterdir()) if path.is_dir() and path.name != REPORT else path.exists()
        ):
            raise InputError(f"{path} is not netuq's, and is in the way. Move it, or choose another folder.")
    return former


class Workspace:
    """Files are made aside, listed in the manifest, and only then moved into place."""

    def __init__(self, folder: Path, manifest: Manifest, former: Manifest | None) -> None:
        self.folder, self.manifest = folder, manifest
        self._hidden = folder / ".netuq-work"
        self._stages, self._committing = self._hidden / "stage", threading.Lock()
        if former:
            manifest.earlier, manifest.report = former.analyses + former.earlier, former.report

    def reusable(self, name: str, key: str) -> Record | None:
        """The record of an earlier run of the same analysis, if its files are as they were written."""
        for record in self.manifest.earlier:
            same = (record.name, record.key, record.status) == (name, key, "done")
            if same and all(_is(self.folder / name / file, hash_) for file, hash_ in record.files.items()):
                return record
        return None

    def begin(self, reused: list[Record]) -> None:
        """Take the old report away, as it may no longer hold, and list what is already done."""
        _clear(self.folder / REPORT, self.manifest.report)
        names = {record.name for record in reused}
        self.manifest.report, self.manifest.analyses = None, reused
        self.manifest.earlier = [
            earlier for earlier in self.manifest.earlier if earlier.name not in names and earlier.files
        ]
        self._save()
        shutil.rmtree(self._stages, ignore_errors=True)

    def checkpoint(self, key: str) -> Path:
        """Where the blocks of an analysis go."""
        return self._hidden / key[:_KEY_LENGTH]

    def drop_checkpoints(self, keys: Iterable[str]) -> None:
        """Delete the blocks of these analyses."""
        for key in keys:
            shutil.rmtree(self.checkpoint(key), ignore_errors=True)

    def stage(self, name: str) -> Path:
        """An empty folder for the files in the making of an analysis, or of the report."""
        stage = self._stages / name
        shutil.rmtree(stage, ignore_errors=True)
        stage.mkdir(parents=True)
        return stage

    def commit(self, record: Record) -> None:
        """Put the staged files of an analysis in the place of its earlier ones. Any thread may do so."""
        with self._committing:
            self._commit(record)

    def _commit(self, record: Record) -> None:
        target, manifest = self.folder / record.name, self.manifest
        replaced = [earlier for earlier in manifest.earlier if earlier.name == record.name]
        known = {file: hash_ for earlier in replaced for file, hash_ in earlier.files.items()}
        for file in known | record.files:
            _clear(target / file, known.get(file))
        manifest.earlier = [earlier for earlier in manifest.earlier if earlier.name != record.name]
        manifest.analyses.append(record)
        self._save()
        for file in record.files:
            target.mkdir(exist_ok=True)
            (self._stages / record.name / file).replace(target / file)

    def finish(self, report: str, kept: Iterable[str]) -> None:
        """Write the report, and delete the blocks of all analyses but those with the `kept` keys."""
        content, staged = report.encode(), self.stage(REPORT) / REPORT
        staged.write_bytes(content)
        self.manifest.report = hashlib.sha256(content).hexdigest()
        self._save()
        _clear(self.folder / REPORT, None)
        staged.replace(self.folder / REPORT)
        self.manifest.complete = True
        self._save()
        blocks = set(self._hidden.glob("[0-9a-f]" * _KEY_LENGTH)) - set(map(self.checkpoint, kept))
        for folder in (*blocks, self._stages):
            shutil.rmtree(folder, ignore_errors=True)
        with suppress(OSError):
            self._hidden.rmdir()

    def _save(self) -> None:
        self._hidden.mkdir(exist_ok=True)
        staged = self._hidden / MANIFEST
        staged.write_text(self.manifest.model_dump_json(indent=1) + "\n", encoding="utf-8")
        staged.replace(self.folder / MANIFEST)


def _is(path: Path, hash_: str | None) -> bool:
    return path.is_file() and file_hash(path) == hash_


def _clear(path: Path, hash_: str | None) -> None:
    """Free a path. A file that is not as netuq wrote it is someone's work, and is kept under another name."""
    if _is(path, hash_):
        path.unlink()
    elif path.exists():
        names = (path.with_suffix(f".kept-{number}{path.suffix}") for number in count(1))
        aside = path.rename(next(name for name in names if not name.exists()))
        warn(f"{path} is not as netuq wrote it, so it is kept as {aside.name}.")
