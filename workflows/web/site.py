"""What one server keeps between requests."""

import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Annotated, TypeVar

import numpy as np
from fastapi import Depends, Request
from PIL import Image

from photolode.core.errors import PhotolodeError, in_plain_words
from photolode.core.threads import thread_count
from photolode.pipeline.storage import safecopy
from photolode.pipeline.storage.catalog import Photo
from photolode.pipeline.storage.previews import Previews
from photolode.pipeline.storage.store import Store
from photolode.workflows.landmarks.atlas import Atlas
from photolode.workflows.reading.reader import Reader
from photolode.workflows.reading.stored_query import unknown_photo
from photolode.workflows.reports.text import printable
from photolode.workflows.web.finder import DuplicateFinder
from photolode.workflows.web.gate import Gate
from photolode.workflows.web.jobs import Jobs
from photolode.workflows.web.listing import Listing
from photolode.workflows.web.queries import Queries, Query
from photolode.workflows.web.schemas import Filter
from photolode.workflows.web.uploads import Uploads

T = TypeVar("T")

SEARCHES = 32  # that may run or wait


class Site:
    def __init__(self, store: Store, tiles: str) -> None:
        self.store, self.tiles, self.reader = store, tiles, Reader(store)
        self.previews = Previews(store, self.reader.decoder)
        self.queries = Queries(self.reader, self.previews)
        self.uploads, self.jobs, self.duplicates = Uploads(), Jobs(store.folder), DuplicateFinder(self.reader)
        self.searches = Gate(min(thread_count(), 4), SEARCHES)
        self.pictures = Gate(min(thread_count(), 8), 256)
        self.surveys = Gate(2, 32)  # maps, graphs and exports
        self._listing = _latest(lambda: Listing(store))
        self._atlas = _latest(lambda: Atlas.read(self.reader))

    def version(self) -> str:
        with self.store.transaction() as db:
            return str(safecopy.stamps(db)[0])

    def listing(self) -> Listing:
        return self._listing(self.version())

    def atlas(self) -> Atlas:
        return self._atlas(self.listing().files_digest)

    def photo(self, number: int) -> Photo:
        if not (found := self.reader.photos([number])):
            raise unknown_photo(number)
        return found[number]

    def warm_up(self) -> None:
        """Load the lists, the kernels and any network, so that the first requests need not."""
        try:
            self.listing().select(Filter())
            self.listing().folders_in(None)
            if self.reader.snapshot():
                with tempfile.TemporaryDirectory() as folder:
                    noise = np.random.default_rng(0).integers(256, size=(64, 64), dtype=np.uint8)
                    Image.fromarray(noise).resize((256, 256)).save(path := Path(folder, "noise.png"))
                    self.queries.search(Query(path, None, path.name), 1)
        except (PhotolodeError, OSError) as error:
            print(f"Warning: {printable(in_plain_words(error))}", file=sys.stderr)

    def close(self) -> None:
        with suppress(KeyboardInterrupt):  # a second Ctrl-C does not wait for the job
            self.jobs.stop()
        for part in (self.duplicates, self.searches, self.pictures, self.surveys, self.uploads, self.reader):
            part.close()


def _latest(make: Callable[[], T]) -> Callable[[object], T]:
    """`make` is called again only for another key, and by one thread at a time."""
    cached, lock = lru_cache(1)(lambda key: make()), threading.Lock()

    def get(key: object) -> T:
        with lock:
            return cached(key)

    return get


async def _site_of(request: Request) -> Site:
    return request.app.state.site


Served = Annotated[Site, Depends(_site_of)]
