"""Worker processes that run `decode`, so that a decoder's crash costs one file.

They are plain subprocesses. `multiprocessing` would import the user's script again in each
worker, which fails unless the script guards its main code.
"""

import os
import pickle
import subprocess
import sys
import warnings
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from PIL import Image

T = TypeVar("T")


class Decoder:
    """Keeps one worker for each thread that calls at the same time."""

    def __init__(self) -> None:
        # By process, since a forked child must not share its parent's pipes.
        self._idle: defaultdict[int, SimpleQueue[subprocess.Popen[bytes]]] = defaultdict(SimpleQueue)

    def run(self, function: Callable[..., T], *args: Any) -> T:
        """Return or raise what `function(*args)` does in a worker."""
        worker = self._take() or _start()
        assert worker.stdin and worker.stdout
        try:
            pickle.dump((function, args), worker.stdin, pickle.HIGHEST_PROTOCOL)
            worker.stdin.flush()
            result = pickle.load(worker.stdout)
        except BaseException as error:
            _stop(worker)
            if isinstance(error, EOFError | BrokenPipeError | pickle.UnpicklingError):
                raise ChildProcessError("the decoder crashed on it") from None
            raise
        self._idle[os.getpid()].put(worker)
        if isinstance(result, Exception):
            raise result
        return result

    def close(self) -> None:
        while worker := self._take():
            _stop(worker)

    def _take(self) -> subprocess.Popen[bytes] | None:
        try:
            return self._idle[os.getpid()].get_nowait()
        except Empty:
            return None


def _start() -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,  # libtiff and libjpeg print their own complaints
        env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "OPENBLAS_NUM_THREADS": "1"},
        start_new_session=True,  # Ctrl-C is for the parent; a worker ends when its input does
    )


def _stop(worker: subprocess.Popen[bytes]) -> None:
    with suppress(BrokenPipeError), worker:
        worker.kill()


def _serve() -> None:
    warnings.simplefilter("ignore")
    Image.MAX_IMAGE_PIXELS = None  # `decode` has its own limit
    while sys.stdin.buffer.peek():  # type: ignore[union-attr]
        function, args = pickle.load(sys.stdin.buffer)
        try:
            result = function(*args)
        except Exception as error:
            result = error
        pickle.dump(result, sys.stdout.buffer, pickle.HIGHEST_PROTOCOL)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve()
