"""`make faults`: a kill, a full disk and an I/O error at each write step of each job, then random kills.

After each, the collection must open and verify, be wholly as before the job or wholly as after it, and
be completed by the next run. The photos are synthetic. It needs `fork`.
`move_faults.py` does the same for moving spare files.
"""

import argparse
import errno
import os
import random
import shutil
import signal
import sqlite3
import tempfile
import time
import traceback
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any
from unittest.mock import patch

from miniature import scaled_down
from sample import write_photos
from write_steps import Step, watch

from photolode.core import PhotolodeError
from photolode.pipeline.storage import drafts
from photolode.pipeline.storage.store import THUMBNAILS, Store, live_files
from photolode.workflows import Collection, verify_collection

FAULTS = ("kill", "full disk", "I/O error")
JOBS = ("first index", "index", "index that retrains", "large index", "prune", "mine", "migration")
FORMAT_1 = Path(__file__).parent.parent / "tests/stored/format-1"
DONE, REFUSED, CRASHED = 0, 1, 2  # a child's exit status


class Job:
    """A collection, its changed photos, and the call that takes them up."""

    required = frozenset({"create", "sync", "rename", "SQLite write"})  # else the hooks do not work

    def __init__(self, name: str, work: Path) -> None:
        self.name, self.photos, self.start, self.path = name, work / "photos", work / "start", work / "c.lode"
        first, second = write_photos(self.photos, [3, 2])
        self.query = shutil.copy(second[0], work)
        if name != "first index":
            with Collection.open(self.start, create=True) as photos:
                photos.index(self.photos, model="none")
                photos.name_landmark(photos.mine(2)[1].id, "Second wall")
                first[0].unlink()
                first[1].rename(self.photos / "moved.jpg")
                if name != "prune":
                    write_photos(self.photos, [6 if "retrains" in name else 2], first_scene=2)
                if name == "mine":
                    photos.index()
        self._record()

    def _record(self) -> None:
        self.reset()
        self.before = self.state()
        self.run()
        self.after = self.state()
        assert self.before != self.after

    def reset(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
        if self.start.exists():
            shutil.copytree(self.start, self.path)

    def run(self) -> None:
        with Collection.open(self.path, create=True) as photos:
            if "index" in self.name:
                photos.index(self.photos, model="none")
            else:
                getattr(photos, self.name)()

    def state(self) -> Any:
        """All that a user can see, from a collection that verifies."""
        if not Store(self.path).exists():
            return [], [], []
        with Collection.open(self.path) as photos, Store(self.path).transaction() as db:
            assert not (damaged := photos.verify().damaged), damaged
            files = db.execute("SELECT path, sha256 FROM files JOIN photos ON id = photo ORDER BY 1")
            marks = db.execute("SELECT * FROM landmarks JOIN landmark_photos ON id = landmark ORDER BY photo")
            return files.fetchall(), marks.fetchall(), photos.query(self.query)

    def fork(self, step: Step | None = None) -> int:
        """Run in a child, from the start."""
        self.reset()
        if child := os.fork():
            return child
        try:
            if step:
                watch(self.path, step)
            self.run()
        except (PhotolodeError, OSError):
            os._exit(REFUSED)
        except BaseException:
            traceback.print_exc()
            os._exit(CRASHED)
        os._exit(DONE)

    def steps(self) -> list[str]:
        with tempfile.TemporaryFile("w+") as log:
            assert _wait(self.fork(lambda name: print(name, file=log, flush=True))) == DONE
            log.seek(0)
            return log.read().splitlines()

    def check(self, status: int) -> str:
        """Return what the fault left."""
        state = self.state()
        assert status != CRASHED, "the job ended in an error that users would see as a traceback"
        assert state == self.after or (state == self.before and status != DONE), (status, state)
        self.run()
        assert self.state() == self.after
        with Store(self.path).transaction() as db:
            live = {self.path / stored.name for stored in live_files(db)}
        assert {*self.path.glob("*/*"), *self.path.glob(".*.partial")} - {self.path / THUMBNAILS} == live
        return "as before" if state == self.before else "as after"


class Migration(Job):
    """Opening a collection of format 1. What users see is the same before and after."""

    def __init__(self, name: str, work: Path) -> None:
        self.name, self.start, self.path = name, FORMAT_1 / "collection", work / "c.lode"
        self.query = FORMAT_1 / "photos/wall0/wall0-view0.jpg"
        self.reset()
        self.before = self.after = self.state()

    def run(self) -> None:
        Collection.open(self.path).close()

    def check(self, status: int) -> str:
        with closing(sqlite3.connect(self.path / "collection.db")) as db:
            (version,) = db.execute("PRAGMA user_version").fetchone()
        assert status != REFUSED, "it must be read even if it cannot be migrated"
        assert not verify_collection(self.path).damaged
        with Store(self.path).writing():  # only a writer clears up
            pass
        super().check(status)
        return "as before" if version == 1 else "as after"


class Large(Job):
    """With limits so low that a few photos take turns, make tiers and save a draft at every chance."""

    def __init__(self, name: str, work: Path) -> None:
        self.name, self.photos, self.start, self.path = name, work / "photos", work / "start", work / "c.lode"
        self.query = shutil.copy(write_photos(self.photos, [3, 4])[1][0], work)
        self._record()

    def run(self) -> None:
        with scaled_down(2), patch.object(drafts, "CHECKPOINT_SECONDS", -1):
            super().run()


def failing(fault: str, at: int) -> Callable[[str], None]:
    """A full disk stays full, though files can still be removed; an I/O error passes."""
    count = -1

    def step(name: str) -> None:
        nonlocal count
        count += 1
        if fault == "kill" and count == at:
            os.kill(os.getpid(), signal.SIGKILL)
        if fault == "full disk" and count >= at and "remove" not in name:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        if fault == "I/O error" and count == at:
            raise OSError(errno.EIO, os.strerror(errno.EIO))

    return step


def _wait(child: int) -> int:
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def at_steps(job: Job, every: int) -> Counter[str]:
    steps, left = job.steps(), Counter[str]()
    assert job.required <= set(steps), steps
    for n, fault in enumerate(FAULTS):
        for at in range(n * every // len(FAULTS), len(steps), every):
            try:
                status = _wait(job.fork(failing(fault, at)))
                if fault == "kill" and status == DONE:
                    continue  # this run was shorter: no seal is written in the clock's tick of a commit
                assert fault != "kill" or status == -signal.SIGKILL
                left[job.check(status)] += 1
            except Exception as error:
                error.add_note(f"{job.name}: {fault} at step {at}, {steps[at]}")
                raise
    print(f"{job.name}: {len(steps)} steps, {left.total()} faults survived, {dict(left)}", flush=True)
    return left


def at_random(job: Job, kills: int, rng: random.Random) -> None:
    """A kill that comes too late is not counted."""
    child, began = job.fork(), time.perf_counter()
    _wait(child)
    seconds, left = time.perf_counter() - began, Counter[str]()
    while left.total() < kills:
        child = job.fork()
        time.sleep(rng.uniform(0, seconds))
        os.kill(child, signal.SIGKILL)
        if (status := _wait(child)) != DONE:
            left[job.check(status)] += 1
    print(f"{job.name}: {kills} random kills survived, {dict(left)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=JOBS, help=f"any of: {', '.join(JOBS)}")
    parser.add_argument("--every", type=int, default=1, help="take every n-th step")
    parser.add_argument("--kills", type=int, default=20, help="at random times, for each job")
    options = parser.parse_args()
    for name in options.jobs:
        with tempfile.TemporaryDirectory() as work:
            job = {"migration": Migration, "large index": Large}.get(name, Job)(name, Path(work).resolve())
            assert at_steps(job, options.every)["as before"]
            at_random(job, options.kills, random.Random(0))


if __name__ == "__main__":
    main()
