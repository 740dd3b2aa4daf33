"""Runs work in numbered blocks, so that a seed gives the same numbers on any number of workers."""

from __future__ import annotations

import os
import secrets
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, TypedDict, TypeVar

import numpy as np

from netuq.errors import require_count
from netuq.files import PathLike
from netuq.runtime.checkpoints import Checkpoint, open_checkpoint
from netuq.runtime.workers import Arrays as Arrays
from netuq.runtime.workers import computed, connected

Block = TypeVar("Block")

# The checkpoint of the analysis that is running, which all its rounds and its seed share.
_CHECKPOINT: ContextVar[Checkpoint | None] = ContextVar("checkpoint", default=None)


class RunOptions(TypedDict, total=False):
    """Where and how blocks are run. `LongAnalysis` explains each. None of them changes a number."""

    workers: int | None
    executor: Any
    checkpoint: PathLike | None
    progress: bool | None


@contextmanager
def checkpointed(folder: PathLike | None, *, keep: bool = False) -> Iterator[None]:
    """Hold the blocks and the seed of the work inside in a folder: until it is complete, unless `keep`."""
    if folder is None or _CHECKPOINT.get():
        yield
        return
    with open_checkpoint(folder, keep=keep) as checkpoint:
        token = _CHECKPOINT.set(checkpoint)
        try:
            yield
        finally:
            _CHECKPOINT.reset(token)


def is_checkpointed() -> bool:
    """Whether the work that is running would resume after an interrupt."""
    return _CHECKPOINT.get() is not None


def choose_seed(seed: int | None) -> int:
    """The given seed, or a fresh one that the result can record."""
    if seed is None:
        checkpoint = _CHECKPOINT.get()
        return checkpoint.seed() if checkpoint else secrets.randbits(32)
    require_count("The seed", seed, least=0)
    return int(seed)


def block_generator(seed: int, *block: int) -> np.random.Generator:
    """The random stream of one block."""
    return np.random.Generator(np.random.SFC64(np.random.SeedSequence(seed, spawn_key=block)))


def worker_count(options: RunOptions) -> int:
    """How many local workers to use."""
    workers = options.get("workers")
    if workers is None:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    require_count("workers", workers)
    return workers


def run_blocks(
    task: Callable[[Block], Arrays],
    blocks: Sequence[Block],
    options: RunOptions,
    *,
    label: str,
    threads: bool,
) -> Iterator[Arrays]:
    """Yield `task(block)` for each block in order, with only a few results waiting at any time.

    `task` must pickle, and depend on nothing but itself and its block. With `threads`, local workers are
    threads, which suits compiled code that releases the GIL; otherwise they are processes.
    """
    workers = worker_count(options)
    with ExitStack() as stack:
        executor = stack.enter_context(connected(options.get("executor")))
        checkpoint, folder = _CHECKPOINT.get(), options.get("checkpoint")
        if checkpoint is None and folder is not None:
            checkpoint = stack.enter_context(open_checkpoint(folder))
        journal = stack.enter_context(checkpoint.journal((task, blocks))) if checkpoint else None
        missing = [block for at, block in enumerate(blocks) if at not in journal] if journal else blocks
        results = stack.enter_context(closing(computed(task, missing, executor, workers, threads)))
        advance = stack.enter_context(progress_bar(label, len(blocks), options))
        for position in range(len(blocks)):
            if journal and position in journal:
                result = journal.read(position)
            else:
                result = next(results)
                if journal:
                    journal.offer(position, result)
            yield result
            advance(1)


@contextmanager
def progress_bar(label: str, total: float, options: RunOptions) -> Iterator[Callable[[float], None]]:
    """Give a function that advances a bar on standard error, where the options ask for one."""
    wanted = options.get("progress")
    if not (sys.stderr.isatty() and total > 1 if wanted is None else wanted):
        yield lambda amount: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=wanted is None, redirect_stdout=False) as bar:
        yield partial(bar.advance, bar.add_task(escape(label), total=total))
