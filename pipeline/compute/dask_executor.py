"""An `Executor` of Dask's workers, which see the photos and the collection under the same paths as we do.

Workers only read. What they return is written and committed by this process, so a shard that is run
again after a worker's death changes nothing.
"""

import logging
import math
import os
import socket
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import cache, lru_cache, partial
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import distributed

from photolode.core import arrayfile
from photolode.core.errors import PhotolodeError
from photolode.core.threads import blocks, serially
from photolode.core.types import U8, Progress
from photolode.pipeline.compute import job_pickle
from photolode.pipeline.compute.executor import Executor, J, T

if TYPE_CHECKING:
    from photolode.clustering.lloyd import Spread

CONNECTING_SECONDS = 10
_RECOUNTING_SECONDS = 5  # workers may come and go
_AHEAD = 3  # shards in flight for each of the workers' threads
_MOST_PARTS = 16  # of a sample: each sends back the sums of nearly every cluster

_unpacked, _unpacking = lru_cache(2)(job_pickle.unpack), threading.Lock()
_own_version = cache(partial(version, "photolode"))
_LOG = logging.getLogger("distributed")


class DaskExecutor(Executor):
    def __init__(
        self, address: str, scratch: Callable[[], Path], like: Path | None, device: str, progress: Progress
    ) -> None:
        """`scratch` gives a folder that the workers see. Files there are made as private as `like`."""
        super().__init__(device)
        self._address, self._progress = address, progress
        self._scratch, self._like, self._version = scratch, like, version("photolode")
        self._log_level = _LOG.level
        _LOG.setLevel(logging.CRITICAL)  # it logs each error that it raises
        try:
            distributed.comm.resolve_address(address)  # a client with a malformed one never closes
            self._client = distributed.Client(address, timeout=CONNECTING_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            _LOG.setLevel(self._log_level)
            cause = error.__cause__ if isinstance(error.__cause__, OSError) else error
            raise PhotolodeError(
                f"cannot reach a Dask scheduler at {address} ({str(cause).rpartition('Error: ')[2]}); "
                "`dask scheduler` prints its address, such as tcp://HOST:8786"
            ) from error

    def gpu(self) -> str | None:
        """Workers may differ, so it must have been asked for by name."""
        return None if self.device in ("auto", "cpu") else self.device

    def stream(
        self, job: Callable[[Iterable[J]], Generator[T, None, None]], items: Iterable[J], shard: int
    ) -> Generator[T, None, None]:
        running: deque[distributed.Future] = deque()
        path, packed, known, asked = self._new_file(), None, 0, -math.inf

        def threads() -> int:
            nonlocal known, asked
            if time.monotonic() > asked + _RECOUNTING_SECONDS:
                with self._explaining():
                    known, asked = self._threads(), time.monotonic()
            return known

        try:
            for number, part in enumerate(shards(items, shard, threads)):
                packed = packed or job_pickle.pack(job, path, self._like)
                with self._explaining():
                    task = self._version, packed, path, part
                    running.append(self._client.submit(_work, _Task(task), pure=False, priority=-number))
                while len(running) >= _AHEAD * known:
                    yield from self._result(running.popleft())
            while running:
                yield from self._result(running.popleft())
        finally:
            running.clear()  # Dask drops a task that nobody holds
            with suppress(OSError):
                path.unlink()

    def spread(self) -> "Spread":
        with self._explaining():
            parts = min(self._threads(), _MOST_PARTS)
        return lambda work, rows: self.map(work, blocks(rows, -(-rows // parts)), 1)

    def hold(self, array: U8) -> U8:
        """The store sweeps its file away when the run ends."""
        arrayfile.write(
            path := self._new_file(), job_pickle.KIND, {"held": array}, like=self._like, synced=False
        )
        return arrayfile.read(path, job_pickle.KIND, verify=False).arrays["held"]

    def failed_to_open(self, path: str) -> None:
        if os.access(path, os.R_OK):
            raise PhotolodeError(
                f"a Dask worker cannot open {path}; it needs the photos under the same paths"
            )

    def close(self) -> None:
        with suppress(OSError):
            self._client.close(CONNECTING_SECONDS)
        _LOG.setLevel(self._log_level)

    def _new_file(self) -> Path:
        return self._scratch() / f"{job_pickle.KIND}-{uuid.uuid4().hex}.bin"

    def _threads(self) -> int:
        while not (threads := sum(self._client.nthreads().values())):
            self._progress("Waiting for Dask workers", 0, 0)
            with suppress(TimeoutError):
                self._client.wait_for_workers(1, timeout=1)
        return threads

    def _result(self, future: distributed.Future) -> list[Any]:
        with self._explaining():
            while not future.done():
                try:
                    future.exception(CONNECTING_SECONDS)  # `result` would raise the job's TimeoutError too
                except TimeoutError:
                    self._threads()
                    workers = self._client.scheduler_info(n_workers=-1)["workers"].values()
                    if workers and all(worker["status"] == "paused" for worker in workers):
                        raise PhotolodeError(
                            "Dask has paused every worker for its memory, in which it counts mapped files; "
                            "start them with --memory-limit 0"
                        ) from None
            return future.result()

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        kept = "what was described is kept, and `index` resumes there"
        try:
            yield
        except distributed.KilledWorker:
            raise PhotolodeError(
                f"one shard has killed several Dask workers; see their logs; {kept}"
            ) from None
        except Exception as error:
            if isinstance(error, CancelledError) or self._client.status != "running":
                raise PhotolodeError(f"lost the Dask scheduler at {self._address}; {kept}") from error
            raise


def shards(items: Iterable[J], most: int, threads: Callable[[], int]) -> Iterator[list[J]]:
    """They shrink towards the end, so that all the workers' `threads` finish together."""
    source = iter(items)
    waiting = deque(islice(source, 1))
    while waiting:
        count = threads()
        waiting.extend(islice(source, max(most * count + 1 - len(waiting), 0)))
        yield [waiting.popleft() for _ in range(min(most, math.ceil(len(waiting) / count)))]


class _Task:
    """Dask searches lists and tuples for tasks of its own, and a path may look like one's name."""

    def __init__(self, parts: tuple[Any, ...]) -> None:
        self.parts = parts


def _work(task: _Task) -> list[Any]:
    wanted, packed, path, items = task.parts
    worker = f"a Dask worker on {socket.gethostname()}"
    if (own := _own_version()) != wanted:
        raise PhotolodeError(f"{worker} has Photolode {own}, and this is {wanted}")
    if not os.access(path, os.R_OK):
        raise PhotolodeError(f"{worker} cannot read {path.parent.parent}; mount it there under the same path")
    with _unpacking:
        job = _unpacked(packed, path)
    with serially():
        return list(job(items))
