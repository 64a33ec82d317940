"""One account of how things stand, which every open page follows."""

import asyncio
import threading
import time
from collections.abc import AsyncIterator, Collection

from photolode.core.errors import PhotolodeError, in_plain_words
from photolode.workflows.explorer import Explorer
from photolode.workflows.reports.text import naming_collection
from photolode.workflows.web.follower import Follower
from photolode.workflows.web.jobs import Jobs
from photolode.workflows.web.replies import as_json
from photolode.workflows.web.schemas import Activity, FirstPass

_LOOK, _TELL, _ALIVE = 1, 0.2, 20  # seconds between looks at the disks, messages, and signs of life


class Monitor:
    def __init__(self, photos: Explorer) -> None:
        self._photos, self._due, self._closed = photos, threading.Event(), False
        self.jobs = Jobs(photos, self.look_soon)
        self._follower: Follower | None = None
        self._version, self._streams = "", 0
        self._offline: list[str] = []
        self._faults: list[str] = []
        self._first_pass: FirstPass | None = None
        self._look()

    def start(self, follow: bool = False, known: Collection[str] = ()) -> None:
        """With `follow`, the folders are indexed now, except the `known` ones, and whenever they change."""
        self._follower = Follower(self._photos, self.jobs, known) if follow else None
        self._look()
        threading.Thread(target=self._run, daemon=True).start()  # a disk that hangs must not hold up the end

    def look_soon(self) -> None:
        self._due.set()

    def activity(self) -> Activity:
        """As at the last look. It touches no disk."""
        job, earlier, losses = self.jobs.state()
        return Activity(
            version=self._version,
            offline=self._offline,
            arriving=len(self._photos.arrivals),
            first_pass=self._first_pass,
            losses=[loss for loss in losses if loss.folder not in self._offline],
            following=bool(self._follower),
            warnings=self._faults + (self._follower.warnings if self._follower else []),
            job=job,
            earlier=earlier,
        )

    async def events(self) -> AsyncIterator[bytes]:
        """Server-sent events: the activity now, and again whenever it differs."""
        told, due = b"", 0.0
        self._streams += 1
        try:
            while not self._closed:
                if (now := as_json(self.activity())) != told or time.monotonic() > due:
                    told, due = now, time.monotonic() + _ALIVE
                    yield b"data: " + now + b"\n\n"
                await asyncio.sleep(_TELL)
        finally:
            self._streams -= 1

    def stop(self) -> None:
        """End the streams, which the server would else wait for."""
        self._closed = True
        self._due.set()

    def close(self) -> None:
        self.stop()
        if self._follower:
            self._follower.close()
        self.jobs.close()

    def _run(self) -> None:
        while not self._closed:
            self._look()
            self._due.wait(_LOOK)
            self._due.clear()

    def _look(self) -> None:
        try:
            folders, offline = self._photos.folders()
            if offline != self._offline:
                self._offline = offline
                self.jobs.forget_warnings()
            if self._follower and not self._closed:
                self._follower.watch(folders, offline)
            version = "".join(self._photos.versions())
            if version != self._version and self._streams:
                self._photos.prepare_lists()
            detailed, photos = self._photos.first_pass() or (0, 0)
            self._first_pass = FirstPass(photos=photos, detailed=detailed) if photos else None
            self._version, self._faults = version, []
        except (PhotolodeError, OSError) as error:
            self._faults = [naming_collection(in_plain_words(error), self._photos.folder)]
