"""Indexing and mining in the background, in a process of their own that yields to searches."""

import json
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

from photolode.core.errors import BusyError
from photolode.workflows.reports.text import printable
from photolode.workflows.web.schemas import Job

THUMBNAILS = "Making thumbnails"  # the last stage, which gives way to a new job

_GRACE = 30  # seconds in which a stopped job may save its work
_MOST_WARNINGS = 20


@dataclass(frozen=True)
class Order:
    task: Literal["index", "mine"]
    folders: list[str] = field(default_factory=list)
    model: str | None = None
    quality: str | None = None


class Jobs:
    """One at a time."""

    def __init__(self, collection: Path) -> None:
        self.latest: Job | None = None
        self._collection, self._lock = collection, threading.RLock()
        self._running: tuple[subprocess.Popen[str], threading.Thread] | None = None

    def start(self, order: Order) -> Job:
        with self._lock:
            if self.latest and self.latest.running and self.latest.stage != THUMBNAILS:
                raise BusyError(f"the job {self.latest.task!r} is still running; try again when it ends")
            self.stop()
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", "photolode.workflows.web.worker", self._collection],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                start_new_session=True,  # Ctrl-C is for the server; a job ends when its input does
            )
            print(json.dumps(asdict(order)), file=process.stdin, flush=True)
            self.latest = job = Job(task=order.task)
            self._running = process, threading.Thread(target=_follow, args=(process, job))
            self._running[1].start()
            return job

    def stop(self) -> None:
        with self._lock:
            if not self._running:
                return
            (process, follower), self._running = self._running, None
            assert process.stdin
            with suppress(BrokenPipeError):
                process.stdin.close()
            try:
                follower.join(_GRACE)
            finally:
                process.kill()


def _follow(process: subprocess.Popen[str], job: Job) -> None:
    assert process.stdout
    with process.stdout as lines:
        for news in map(json.loads, lines):
            if "progress" in news:
                job.stage, job.done, job.total = news["progress"]
                continue
            [(kind, text)] = news.items()
            print(f"{kind.title()}: {printable(text)}", file=sys.stderr)
            if kind == "error":
                job.error = text
            else:
                job.warnings = list(dict.fromkeys([*job.warnings, text]))[:_MOST_WARNINGS]
    if (code := process.wait()) and not job.error:
        job.error = f"the job ended with status {code}; nothing that was stored is lost, and it can resume"
    job.running = False
