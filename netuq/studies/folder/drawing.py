"""Draws the figures of a finished analysis in another process, while the next analysis runs."""

from __future__ import annotations

import pickle
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from netuq.runtime.workers import follow_parent
from netuq.studies.folder.manifest import Record
from netuq.studies.folder.saving import Draft
from netuq.studies.folder.workspace import Workspace


class Drawer:
    """Commits each draft as soon as its figures are drawn. Only this process writes to the folder."""

    def __init__(self, space: Workspace, process: Any, thread: ThreadPoolExecutor) -> None:
        self._space, self._process, self._thread = space, process, thread
        self._pending: list[tuple[Draft, Future[bool]]] = []

    def add(self, draft: Draft) -> None:
        """Draw and commit a draft, now or soon."""
        # A commit over earlier files may warn, and the warning would be put down to the next analysis.
        is_new = not (self._space.folder / draft.record.name).exists()
        packed = _packed(draft) if self._process and draft.figures and is_new else None
        if packed is None:
            self._space.commit(draft.drawn())
        else:
            self._pending.append((draft, self._thread.submit(self._commit, draft, packed)))

    def uncommitted(self, *, wait: bool = False) -> list[Record]:
        """The records that still wait for their figures. A commit that failed raises its error here."""
        while self._pending and (wait or self._pending[0][1].done()):
            draft, committed = self._pending.pop(0)
            if not committed.result():
                self._space.commit(draft.drawn())
        return [draft.record for draft, _ in self._pending]

    def _commit(self, draft: Draft, packed: bytes) -> bool:
        try:
            contents = self._process.submit(_drawn, packed).result()
        except Exception:
            # The main thread draws them instead, and raises the error if the fault is the figure's.
            return False
        for path, content in contents.items():
            path.write_bytes(content)
        self._space.commit(draft.with_files())
        return True


@contextmanager
def drawing(space: Workspace, aside: bool) -> Iterator[Drawer]:
    """A drawer, with its own process if `aside`. What it was given is committed even after an error."""
    process = None
    if aside:
        from loky import ProcessPoolExecutor

        process = ProcessPoolExecutor(1, initializer=follow_parent)
    try:
        with ThreadPoolExecutor(1) as thread:
            drawer = Drawer(space, process, thread)
            yield drawer
            drawer.uncommitted(wait=True)
    finally:
        if process:
            process.shutdown(kill_workers=True)


def _packed(draft: Draft) -> bytes | None:
    import cloudpickle
    import matplotlib as mpl

    settings = {key: mpl.rcParams[key] for key in mpl.rcParams if key != "backend"}
    try:
        return bytes(cloudpickle.dumps((draft.figures, settings)))
    except (pickle.PicklingError, TypeError):
        return None


def _drawn(packed: bytes) -> dict[Path, bytes]:
    import matplotlib as mpl

    from netuq.plots.style import figure_bytes

    figures, settings = pickle.loads(packed)
    with mpl.rc_context(settings):
        return {path: figure_bytes(figure, path.suffix) for path, figure in figures.items()}
