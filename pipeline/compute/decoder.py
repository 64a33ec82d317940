"""Worker processes that run `decode`, so that a decoder which crashes, hangs or eats memory costs one file.

They are plain subprocesses. `multiprocessing` would import the user's script again in each
worker, which fails unless the script guards its main code.
"""

import faulthandler
import os
import pickle
import subprocess
import sys
import time
import warnings
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from PIL import Image

T = TypeVar("T")

MOST_SECONDS = 120  # for one file
MOST_MEMORY = 4 << 30  # bytes in one worker, on Linux
_KEPT_BYTES = 31 << 20
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"}  # there is a worker for each core


class Decoder:
    """Keeps one worker for each thread that calls at the same time."""

    def __init__(self) -> None:
        # By process, since a forked child must not share its parent's pipes.
        self._idle: defaultdict[int, SimpleQueue[subprocess.Popen[bytes]]] = defaultdict(SimpleQueue)
        self._busy: set[subprocess.Popen[bytes]] = set()

    def run(self, function: Callable[..., T], *args: Any, patience: int = 1) -> T:
        """Return or raise what `function(*args)` does in a worker. `patience` multiplies its time."""
        worker = self._take() or _start()
        assert worker.stdin and worker.stdout
        self._busy.add(worker)
        began, seconds = time.monotonic(), MOST_SECONDS * patience
        try:
            pickle.dump((function, args, seconds), worker.stdin, pickle.HIGHEST_PROTOCOL)
            worker.stdin.flush()
            result = pickle.load(worker.stdout)
        except BaseException as error:
            _stop(worker)
            if isinstance(error, EOFError | OSError | pickle.UnpicklingError):
                hung = time.monotonic() - began >= seconds
                cause = f"hung on it for {seconds} s" if hung else "crashed on it"
                raise ChildProcessError(f"the decoder {cause}") from None
            raise
        finally:
            self._busy.discard(worker)
        self._idle[os.getpid()].put(worker)
        if isinstance(result, Exception):
            raise result
        return result

    def prepare(self) -> None:
        """Have a worker start now, while the caller gets ready to use it."""
        if (idle := self._idle[os.getpid()]).empty() and not self._busy:
            idle.put(_start())

    def interrupt(self) -> None:
        """End the calls that other threads are waiting for."""
        for worker in self._busy.copy():
            worker.kill()

    def close(self) -> None:
        while worker := self._take():
            _stop(worker)

    def _take(self) -> subprocess.Popen[bytes] | None:
        try:
            while (worker := self._idle[os.getpid()].get_nowait()).poll() is not None:
                _stop(worker)  # it was killed while it waited, which is no file's fault
            return worker
        except Empty:
            return None


def _start() -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,  # libtiff and libjpeg print their own complaints
        env=os.environ | _ONE_THREAD | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        process_group=0,  # Ctrl-C is for the parent; a worker ends when its input does
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),  # the same, on Windows
    )


def _stop(worker: subprocess.Popen[bytes]) -> None:
    with suppress(OSError), worker:  # a broken pipe, which Windows calls an invalid argument
        worker.kill()


def _serve() -> None:
    warnings.simplefilter("ignore")
    Image.MAX_IMAGE_PIXELS = None  # `decode` has its own limit
    if sys.platform == "linux":
        import resource

        with suppress(ValueError):  # the user's own limit is lower
            resource.setrlimit(resource.RLIMIT_DATA, (MOST_MEMORY, MOST_MEMORY))
    # glibc keeps freed blocks up to the largest size that it has seen, and otherwise maps each picture anew.
    bytes(_KEPT_BYTES)
    while sys.stdin.buffer.peek():  # type: ignore[union-attr]
        function, args, seconds = pickle.load(sys.stdin.buffer)
        faulthandler.dump_traceback_later(seconds, exit=True)  # its thread needs no GIL
        try:
            result = function(*args)
        except Exception as error:
            result = error
        faulthandler.cancel_dump_traceback_later()
        pickle.dump(result, sys.stdout.buffer, pickle.HIGHEST_PROTOCOL)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve()
