"""Where blocks are computed: threads, processes, a user's executor, or a Dask cluster."""

from __future__ import annotations

import ctypes
import logging
import os
import pickle
import platform
import signal
import threading
import time
import uuid
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any, NamedTuple

from numpy.typing import NDArray

from netuq.errors import InputError, MissingExtraError, SimulationError, warn
from netuq.runtime.fingerprints import source_hash

# Plain arrays, so that a block can cross to another machine or be stored without pickle.
Arrays = dict[str, NDArray[Any]]
Task = Callable[[Any], Arrays]

_CONNECT_SECONDS = 4
_BATCH_BYTES = 2**23
_RESTARTS = 2
# Options of glibc's mallopt.
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3

# The state of a worker: the tasks that it has unpacked, and a lock for those that threads cannot share.
_UNPACKED: dict[str, Task] = {}
_UNPACKING, _ONE_AT_A_TIME = threading.Lock(), threading.RLock()


class WorkersLostError(SimulationError):
    """The work stopped through no fault of the model."""

    def __str__(self) -> str:
        return f"{super().__str__()} Run it again: a study, or an analysis with a checkpoint, resumes."


class _Done(NamedTuple):
    results: list[Arrays]
    seconds: float


def _compute(task: Task, threads: bool, batch: Sequence[Any]) -> _Done:
    with nullcontext() if threads else _ONE_AT_A_TIME:
        start = time.perf_counter()
        return _Done([task(block) for block in batch], time.perf_counter() - start)


def _compute_packed(key: str, packed: bytes | None, threads: bool, batch: Sequence[Any]) -> _Done | None:
    """Runs on a worker. None means that it has yet to be sent the task."""
    with _UNPACKING:
        if key not in _UNPACKED:
            if packed is None:
                return None
            _UNPACKED[key] = pickle.loads(packed)
            for old in list(_UNPACKED)[:-2]:
                del _UNPACKED[old]
        task = _UNPACKED[key]
    return _compute(task, threads, batch)


def _compute_remotely(source: str, key: str, packed: bytes, threads: bool, batch: Sequence[Any]) -> bytes:
    if source != source_hash():
        raise InputError(
            "A Dask worker has another version of netuq. Install this one there, and restart it."
        )
    with _reusing_memory():
        # In one piece, or Dask would measure and pack each small array on its own.
        return pickle.dumps(_compute_packed(key, packed, threads, batch))


@contextmanager
def _reusing_memory() -> Iterator[None]:
    """Dask has glibc give each freed array back to the system. Getting it again can double a block's time."""
    eager = os.environ.get("MALLOC_TRIM_THRESHOLD_", "")
    if not (eager.isdecimal() and platform.libc_ver()[0] == "glibc"):
        yield
        return
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_TRIM_THRESHOLD, 2**28)
    mallopt(_MMAP_THRESHOLD, 2**25)
    try:
        yield
    finally:
        mallopt(_TRIM_THRESHOLD, int(eager))
        mallopt(_MMAP_THRESHOLD, 2**17)


class _Threads:
    """Workers that share our memory."""

    # How long a batch of blocks should take, to hide the cost of handing it over.
    batch_seconds = 0.02

    def __init__(self, executor: Any, task: Task, threads: bool, slots: int) -> None:
        self.executor, self.task, self.threads, self._slots = executor, task, threads, slots

    def slots(self) -> int:
        return self._slots

    def submit(self, batch: Sequence[Any]) -> Any:
        return self.executor.submit(_compute, self.task, self.threads, batch)

    def result(self, future: Any, batch: Sequence[Any]) -> _Done:
        done: _Done = future.result()
        return done

    def abandon(self, futures: list[Any]) -> None:
        for future in futures:
            future.cancel()


class _Processes(_Threads):
    """Workers that cannot be addressed. The first batches carry the task, and any that found it missing."""

    batch_seconds = 0.1

    def __init__(self, executor: Any, task: Task, threads: bool, slots: int) -> None:
        import cloudpickle

        super().__init__(executor, task, threads, slots)
        self.key, self.packed, self._copies = uuid.uuid4().hex, cloudpickle.dumps(task), slots

    def submit(self, batch: Sequence[Any]) -> Any:
        packed, self._copies = self.packed if self._copies else None, max(0, self._copies - 1)
        return self.executor.submit(_compute_packed, self.key, packed, self.threads, batch)

    def result(self, future: Any, batch: Sequence[Any]) -> _Done:
        while (done := future.result()) is None:
            self._copies += 1
            future = self.submit(batch)
        return _Done(*done)


class _OwnProcesses(_Processes):
    """Workers that netuq started, and so need not wait for."""

    def abandon(self, futures: list[Any]) -> None:
        if not all(future.done() for future in futures):
            self.executor.shutdown(kill_workers=True)


class _Cluster(_Processes):
    """Dask's workers. The task is the result of a job, which unlike scattered data outlives any worker."""

    batch_seconds = 0.4

    def __init__(self, client: Any, task: Task, threads: bool) -> None:
        super().__init__(client, task, threads, 0)
        self._counted = -1.0
        with self._reporting_losses(), warnings.catch_warnings():
            if not client.nthreads():
                warn("The Dask scheduler has no workers yet. The analysis waits for one.")
            warnings.filterwarnings("ignore", "Sending large graph")
            self._sent = client.submit(bytes, self.packed, key=f"netuq-task-{self.key}")

    def slots(self) -> int:
        # Workers come and go, as a queueing system starts them.
        if time.monotonic() > self._counted + 1:
            with self._reporting_losses():
                self._slots, self._counted = sum(self.executor.nthreads().values()), time.monotonic()
        return max(1, self._slots)

    def submit(self, batch: Sequence[Any]) -> Any:
        # Bound in a partial, or Dask would search the blocks for jobs of its own.
        work = partial(_compute_remotely, source_hash(), self.key, threads=self.threads, batch=batch)
        with self._reporting_losses():
            return self.executor.submit(work, self._sent, key=f"netuq{self.key[:6]}x-{uuid.uuid4().hex}")

    def result(self, future: Any, batch: Sequence[Any]) -> _Done:
        with self._reporting_losses():
            return _Done(*pickle.loads(future.result()))

    @contextmanager
    def _reporting_losses(self) -> Iterator[None]:
        from distributed import KilledWorker

        try:
            yield
        except KilledWorker:
            raise WorkersLostError("Dask workers keep dying, perhaps for want of memory.") from None
        except Exception as error:
            if isinstance(error, CancelledError | OSError) or self.executor.status != "running":
                raise WorkersLostError("The connection to the Dask scheduler was lost.") from None
            raise


def _in_order(pool: _Threads, blocks: Sequence[Any]) -> Generator[Arrays]:
    """Keep every worker busy, with few results waiting. Timing sets the size of a batch, and no number."""
    waiting: deque[tuple[Any, Sequence[Any]]] = deque()
    sent, size = 0, 1
    try:
        while waiting or sent < len(blocks):
            slots = pool.slots()
            while sent < len(blocks) and len(waiting) <= 3 * slots:
                batch = blocks[sent : sent + max(1, min(size, (len(blocks) - sent) // (3 * slots)))]
                waiting.append((pool.submit(batch), batch))
                sent += len(batch)
            results, seconds = pool.result(*waiting[0])
            waiting.popleft()
            nbytes = sum(getattr(array, "nbytes", 8) for result in results for array in result.values())
            growth = min(pool.batch_seconds / max(seconds, 1e-6), _BATCH_BYTES / max(nbytes, 1), 8)
            size = int(len(results) * growth)
            yield from results
    finally:
        pool.abandon([future for future, _ in waiting])


def follow_parent() -> None:
    """Runs on a new worker, which leaves Ctrl-C to its parent, and ends if that is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    parent = os.getppid()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _on_own_processes(task: Task, blocks: Sequence[Any], workers: int) -> Generator[Arrays]:
    # loky starts workers without fork, and without running the user's script again.
    from loky import get_reusable_executor

    done = restarts = 0
    while done < len(blocks):
        executor = get_reusable_executor(max_workers=workers, initializer=follow_parent)
        try:
            for result in _in_order(_OwnProcesses(executor, task, False, workers), blocks[done:]):
                done, restarts = done + 1, 0
                yield result
        except BrokenExecutor:
            restarts += 1
            if restarts > _RESTARTS:
                raise WorkersLostError("Worker processes keep dying, perhaps for want of memory.") from None


def computed(
    task: Task, blocks: Sequence[Any], executor: Any, workers: int, threads: bool
) -> Generator[Arrays]:
    """Yield the result of each block in order, from an executor or else from that many local workers."""
    if executor is None:
        workers = min(workers, len(blocks))
        if workers <= 1:
            yield from map(task, blocks)
        elif threads:
            with ThreadPoolExecutor(workers) as own:
                yield from _in_order(_Threads(own, task, threads, workers), blocks)
        else:
            yield from _on_own_processes(task, blocks, workers)
    elif hasattr(executor, "nthreads"):
        yield from _in_order(_Cluster(executor, task, threads), blocks)
    else:
        kind = _Threads if isinstance(executor, ThreadPoolExecutor) else _Processes
        try:
            yield from _in_order(
                kind(executor, task, threads, getattr(executor, "_max_workers", workers)), blocks
            )
        except BrokenExecutor:
            raise WorkersLostError("A worker died, which ends this kind of executor.") from None


@contextmanager
def connected(executor: Any) -> Iterator[Any]:
    """The executor itself, or a client for the address of a Dask scheduler."""
    if not isinstance(executor, str):
        if executor is not None and not hasattr(executor, "submit"):
            raise InputError(
                "executor takes a Dask client, a scheduler's address or a concurrent.futures executor, "
                f"not a {type(executor).__name__}."
            )
        if hasattr(executor, "nthreads") and executor.status == "closed":
            raise WorkersLostError("The Dask client is closed.")
        yield executor
        return
    # Given no address, Dask would start a cluster of its own.
    if ":" not in executor:
        raise InputError(f"'{executor}' is not a scheduler's address. Write it as tcp://HOST:PORT.")
    client = _client(executor)
    try:
        yield client
    finally:
        # A client that has lost its scheduler logs a traceback as it closes.
        log = logging.getLogger("distributed.client")
        was_disabled, log.disabled = log.disabled, True
        client.close()
        log.disabled = was_disabled


def _client(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise MissingExtraError("A scheduler needs Dask. Install netuq with its extra 'dask'.") from None
    attempt: Future[Any] = Future()

    def connect() -> None:
        try:
            attempt.set_result(Client(address, timeout=_CONNECT_SECONDS, set_as_default=False))
        except Exception as error:
            attempt.set_exception(error)

    # In a thread, because Dask waits for ever on a port that accepts the connection and then says nothing.
    threading.Thread(target=connect, daemon=True).start()
    try:
        return attempt.result(_CONNECT_SECONDS + 1)
    except Exception:
        raise InputError(
            f"Cannot reach a Dask scheduler at {address}. Check that it runs, and that the address reads "
            "tcp://HOST:PORT."
        ) from None
