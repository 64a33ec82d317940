"""The door for the web app: a `Collection`, with what its pages need besides. It is not public."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

from photolode.core.errors import NotFoundError
from photolode.core.threads import blocks, imap
from photolode.core.types import Progress, StrPath
from photolode.pipeline.build.settings import IndexSettings
from photolode.pipeline.media.decode import preview
from photolode.pipeline.storage.previews import LARGE
from photolode.workflows.browsing import downloads
from photolode.workflows.browsing.atlas import Atlas
from photolode.workflows.browsing.graph_layout import graph_of
from photolode.workflows.browsing.listing import Listing
from photolode.workflows.browsing.queries import Queries
from photolode.workflows.browsing.results import Bounds, Graph, Places
from photolode.workflows.collection import Collection
from photolode.workflows.landmarks import mining
from photolode.workflows.landmarks.duplicates import find_duplicates
from photolode.workflows.results import DuplicateGroup
from photolode.workflows.writing.rounds import Rounds
from photolode.workflows.writing.update import update

T = TypeVar("T")


class Explorer(Collection):
    """Photos and landmarks go by their ids. An unknown one raises `NotFoundError`."""

    def __init__(self, path: StrPath, *, create: bool = False) -> None:
        super().__init__(path, create=create)
        self.folder, self.queries = self._store.folder, Queries(self._reader)
        self._listing = _latest(lambda: Listing(self._reader))
        self._atlas = _latest(lambda: Atlas.read(self._reader))

    def version(self) -> str:
        """It changes with every commit, by any process."""
        return self._store.version()

    def is_indexed(self) -> bool:
        return self._reader.snapshot() is not None

    def mining_state(self) -> mining.MiningState:
        return mining.mining_state(self._reader)

    def listing(self) -> Listing:
        return self._listing(self.version())

    def places(self, bounds: Bounds, zoom: float, offset: int, limit: int) -> Places:
        listing, page = self.listing(), slice(offset, offset + limit)
        return self._atlas(listing.files_digest).window(bounds, zoom, page, listing.landmarks_within(bounds))

    def landmark_graph(self, landmark: int, most: int) -> Graph:
        return graph_of(self._reader.snapshot(), self.listing().group(landmark).views, most)

    def landmark_document(self, landmark: int, form: str) -> bytes:
        return downloads.document(self._reader, landmark, form)

    def landmark_zip(self, landmark: int) -> Iterator[bytes]:
        return downloads.zipped(self._reader, self.listing().group(landmark).photos)

    def duplicates_with_warnings(
        self, progress: Progress, warn: Callable[[str], None]
    ) -> list[DuplicateGroup]:
        return find_duplicates(self._reader, progress, warn)

    def content_digest(self, photo: int) -> str:
        return self._reader.photo(photo).sha256

    def cached_thumbnail(self, photo: int) -> tuple[str, bytes | None]:
        """With its `content_digest`. Nothing is decoded."""
        found = self._reader.photo(photo)
        return found.sha256, self._reader.previews.cached(found)

    def thumbnail(self, photo: int) -> bytes:
        return self._reader.previews.thumbnail(self._reader.photo(photo))

    def preview(self, source: int | Path) -> bytes:
        """A large JPEG of a photo or of an upload."""
        if isinstance(source, Path):
            return self._reader.decoder.run(preview, str(source), LARGE).jpeg
        return self._reader.previews.large(self._reader.photo(source))

    def file(self, photo: int) -> Path:
        """One that still holds the photo."""
        return self._reader.previews.source(self._reader.photo(photo))

    def index_in_rounds(
        self, folders: Sequence[str], model: str | None, quality: str | None, progress: Progress
    ) -> None:
        """As `index`. It decodes in the readers' processes, which the thumbnails need next."""
        # In a collection with photos, a file that is held back might have moved, and would count as lost.
        rounds = None if self.is_indexed() else Rounds()
        settings = IndexSettings(folders, model, quality)
        while True:
            update(self._store, self._reader.decoder, settings, progress, rounds or dict)
            if not (rounds and rounds.held_back):
                return

    def make_thumbnails(self, progress: Callable[[int, int], None]) -> None:
        """Those that are not cached yet, the newest photos' first."""
        ids = self.listing().select()[0].tolist()

        def make(part: slice) -> int:
            for photo in self._reader.photos(ids[part]).values():
                if not self._store.thumbnail(photo.sha256).exists():
                    with suppress(NotFoundError):
                        self._reader.previews.thumbnail(photo)
            return part.stop

        for done in imap(make, blocks(len(ids), 8)):
            progress(done, len(ids))


def _latest(make: Callable[[], T]) -> Callable[[object], T]:
    """`make` is called again only for another key, and by one thread at a time."""
    cached, lock = lru_cache(1)(lambda key: make()), threading.Lock()

    def get(key: object) -> T:
        with lock:
            return cached(key)

    return get
