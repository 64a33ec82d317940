"""Index in a process of its own, and note its steps, its commits, its memory and its cache."""

import subprocess
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil

from photolode.pipeline.storage.store import Store
from photolode.workflows import Collection

COMMIT = "commit"


@dataclass
class Run:
    events: list[tuple[float, str]] = field(default_factory=list)  # seconds, and a stage or `COMMIT`
    seconds: float = 0
    memory: int = 0  # bytes at most, with the decoders and without mapped files
    cache: int = 0  # bytes of descriptions at most

    def times(self, name: str) -> list[float]:
        return [moment for moment, own in self.events if own == name]

    def stages(self) -> dict[str, float]:
        """The time before a step counts for that step's stage."""
        spent, last = defaultdict[str, float](float), 0.0
        for moment, name in self.events:
            if name != COMMIT:
                spent[name], last = spent[name] + moment - last, moment
        return spent | {"the end": self.seconds - last}


def watched(
    photos: Path, collection: Path, batch: int | None, killed_at: tuple[str, int] | None = None
) -> Run:
    """`batch` is as for `scaled_down`. `killed_at` is a stage and a number of its steps."""
    run, start, ended, steps = Run(), time.perf_counter(), threading.Event(), defaultdict[str, int](int)

    def sample() -> None:
        while not ended.wait(0.5):
            with suppress(psutil.Error, OSError):
                memories = [own.memory_info() for own in (child, *child.children(recursive=True))]
                run.memory = max(run.memory, sum(own.rss - own.shared for own in memories))
                run.cache = max(run.cache, sum(own.stat().st_size for own in collection.glob("cache/*.bin")))

    command = [sys.executable, __file__, photos, collection, str(batch or 0)]
    with psutil.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        threading.Thread(target=sample, daemon=True).start()
        for name in map(str.strip, child.stdout):
            run.events.append((time.perf_counter() - start, name))
            steps[name] += 1
            if (name, steps[name]) == killed_at:
                child.kill()
                break
        if child.wait() and not killed_at:
            sys.exit(f"indexing {photos} failed")
    run.seconds = time.perf_counter() - start
    ended.set()
    return run


def _index(photos: str, collection: str, batch: int) -> None:
    commit = Store.commit

    @contextmanager
    def told(*arguments: Any) -> Iterator[Any]:
        with commit(*arguments) as db:
            yield db
        print(COMMIT, flush=True)

    Store.commit, limits = told, nullcontext()
    if batch:
        from miniature import scaled_down

        limits = scaled_down(batch)
    with limits, Collection.open(collection, create=True) as own:
        own.index(photos, progress=lambda stage, *_: print(stage, flush=True))


if __name__ == "__main__":
    _index(sys.argv[1], sys.argv[2], int(sys.argv[3]))
