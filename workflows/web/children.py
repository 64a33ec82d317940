"""The helper processes. Each reads a line of JSON, answers in such lines, and ends with its input."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, Self

from photolode.core.errors import PhotolodeError, in_plain_words
from photolode.workflows.web.pace import Pace

_APART_AND_BEHIND = 0  # Windows has neither `process_group` nor `nice`
if sys.platform == "win32":
    _APART_AND_BEHIND = subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.BELOW_NORMAL_PRIORITY_CLASS


class Child:
    def __init__(self, module: str, order: object) -> None:
        self.dismissed = False
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", f"photolode.workflows.web.{module}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            # Ctrl-C is for the server. In a session of its own, Linux would not heed its niceness.
            process_group=0,
            creationflags=_APART_AND_BEHIND,
        )
        with suppress(OSError):  # it has ended; Windows reports no broken pipe as one
            print(json.dumps(order), file=self._process.stdin, flush=True)

    def news(self) -> Iterator[tuple[str, Any]]:
        """Each kind with its content, until the process ends."""
        assert self._process.stdout
        with self._process.stdout as lines:
            yield from (json.loads(line) for line in lines if line.endswith("\n"))

    def dismiss(self) -> None:
        assert self._process.stdin
        self.dismissed = True
        with suppress(OSError):
            self._process.stdin.close()

    def status(self) -> int:
        code = self._process.wait()
        self.dismiss()
        return code

    def kill(self) -> None:
        self._process.kill()


class Parent:
    """The other end."""

    def __init__(self) -> None:
        self._channel, sys.stdout = sys.stdout, sys.stderr
        self.order, self._lock = json.loads(input()), threading.Lock()
        self._pace, self._told = Pace(), ("", 0.0)
        # On Windows, a library that loads looks at the standard input, and would wait behind our read of it.
        self._input = os.dup(0)
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), 0)

    def tell(self, kind: str, content: object) -> None:
        line = json.dumps([kind, content], default=os.fspath).encode() + b"\n"
        with self._lock, suppress(OSError):
            while line:
                line = line[os.write(self._channel.fileno(), line) :]

    def progress(self, stage: str, done: int, total: int) -> None:
        """A few times a second, with the time that the stage has left."""
        left = self._pace.seconds_left(stage, done, total, now := time.monotonic())
        if stage != self._told[0] or now > self._told[1] + 0.2 or done == total:
            self._told = stage, now
            self.tell("progress", (stage, done, total, left))

    def run(self, work: Callable[[Self], object]) -> None:
        """Behind other processes, until it is dismissed. Its warnings and its error are told."""
        if hasattr(os, "nice"):
            os.nice(10)
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, signal.default_int_handler)
        warnings.showwarning = lambda message, *_, **__: self.tell("warning", str(message))
        try:
            self.when_dismissed(lambda: signal.raise_signal(signal.SIGINT))
            work(self)
            signal.signal(signal.SIGINT, signal.SIG_IGN)
        except KeyboardInterrupt:
            sys.exit(130)
        except MemoryError as error:
            self.tell("error", f"out of memory: {error}")
        except (PhotolodeError, OSError) as error:
            self.tell("error", in_plain_words(error))

    def when_dismissed(self, react: Callable[[], object]) -> None:
        threading.Thread(target=lambda: (os.read(self._input, 1), react()), daemon=True).start()
