"""How far training is: a bar on a terminal, and a line now and then in the log of a batch job."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from netuq.runtime.blocks import RunOptions, progress_bar

SECONDS_BETWEEN_LINES = 20.0


class Progress:
    """The stages of one training. `status` is what the last diagnostics said."""

    def __init__(self, options: RunOptions) -> None:
        self.options, self.status = options, ""
        self._started = self._written = time.monotonic()

    @contextmanager
    def stage(self, label: str, total: float) -> Iterator[Callable[[float], None]]:
        """Give a function that is told of the work done, out of `total`."""
        if sys.stderr.isatty() or self.options.get("progress") is False:
            with progress_bar(
                f"{label}. {self.status}" if self.status else label, total, self.options
            ) as bar:
                yield bar
            return
        done = 0.0

        def advance(amount: float) -> None:
            nonlocal done
            done += amount
            if time.monotonic() - self._written >= SECONDS_BETWEEN_LINES:
                self._write(f"{label}, {min(done / total, 1):.0%} done")

        if self.options.get("progress"):
            self._write(label)
        yield advance

    def _write(self, text: str) -> None:
        self._written = time.monotonic()
        line = f"[{self._written - self._started:.0f} s] {text}. {self.status}"
        print(line.rstrip(), file=sys.stderr, flush=True)
