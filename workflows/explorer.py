"""The door for the web app: a `Collection`, with what its pages need besides. It is not public."""

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from sqlite_utils import Database

from photolode.core.types import Progress, StrPath
from photolode.pipeline.build.settings import IndexSettings
from photolode.pipeline.media.decode import LARGE, preview
from photolode.pipeline.storage import catalog
from photolode.pipeline.storage.catalog import Photo
from photolode.pipeline.storage.corrections import corrections_digest
from photolode.pipeline.storage.landmarks import landmarks_digest
from photolode.pipeline.storage.sources import offline_folders
from photolode.pipeline.storage.store import ARRAYS, get_setting, live_files
from photolode.pipeline.storage.tags import tags_version
from photolode.workflows.browsing.atlas import Atlas
from photolode.workflows.browsing.downloads import Downloads
from photolode.workflows.browsing.geography import Geography
from photolode.workflows.browsing.graph_layout import graph_of
from photolode.workflows.browsing.listing import Listing
from photolode.workflows.browsing.queries import Queries
from photolode.workflows.browsing.results import Bounds, Graph, Pin, Places
from photolode.workflows.browsing.timeline import Arrivals, Timeline
from photolode.workflows.browsing.videos import Videos
from photolode.workflows.clearing.review import Review
from photolode.workflows.collection import Collection, Embed
from photolode.workflows.corrections.results import Suggestion
from photolode.workflows.landmarks import mining
from photolode.workflows.reading.status import first_pass_of
from photolode.workflows.writing.news import roots_with_news
from photolode.workflows.writing.rounds import Rounds
from photolode.workflows.writing.thumbnails import make_thumbnails
from photolode.workflows.writing.update import LargeLossError, Loss, Passes, Pick, describe_for_words, update

__all__ = ["Explorer", "LargeLossError", "Loss", "Photo"]

T = TypeVar("T")

_SUGGESTED = 10


class Versions(NamedTuple):
    """Each changes with what it names. Most commits of a long run change none."""

    files: str
    landmarks: str
    arrays: str


class Explorer(Collection):
    """Photos and landmarks go by their ids. An unknown one raises `NotFoundError`."""

    def __init__(self, path: StrPath, *, create: bool = False, model: Embed | None = None) -> None:
        super().__init__(path, create=create, model=model)
        self.folder, self.arrivals = self._store.folder, Arrivals(self._reader)
        self.queries, self.downloads = (
            Queries(self._reader, self.arrivals),
            Downloads(self._reader, self.arrivals),
        )
        self.videos, self.review = Videos(self._reader, self.arrivals), Review(self._reader)
        self.versions = _Latest(self._store.version, self._reading(_versions))
        indexed = _Latest(lambda: self.versions().files, self._reading(Timeline.read))
        self._timeline = _Latest(
            lambda: (self.arrivals.version, self.versions().files), lambda: self.arrivals.among(indexed())
        )
        self._groups = _Latest(lambda: self.versions()[:2], self._reading(_groups))
        self._atlas = _Latest(self.versions, lambda: Atlas.read(self._reader))
        self.geography = Geography(self._reader, self._atlas)
        self.first_pass = _Latest(self._store.version, self._reading(partial(first_pass_of, self._store)))
        self.suggestions = _Latest(self.versions, self._suggest)
        self.listing = Listing(self._reader, self.arrivals, self._timeline, self._groups)

    def prepare_lists(self) -> None:
        """So that no request has to."""
        self._timeline(), self._groups(), self._atlas()

    def prepare_graphs(self) -> None:
        """The first one loads its libraries."""
        for landmark in list(self._groups())[-1:]:
            self.landmark_graph(landmark, 2)

    def is_indexed(self) -> bool:
        return self._reader.snapshot() is not None

    def mining_state(self) -> mining.MiningState:
        return mining.mining_state(self._reader)

    def is_mining_due(self) -> bool:
        """Without being asked for."""
        return self.mining_state() == "never" and not self.first_pass()

    def folders(self) -> tuple[list[str], list[str]]:
        """The indexed ones; and those, or the disks in them, that are offline."""
        with self._store.transaction() as db:
            return catalog.roots(db), offline_folders(db)

    def folders_with_news(self, changes: Iterable[tuple[str, bool]]) -> set[str]:
        """Each change is a path, and whether it has newly appeared."""
        return roots_with_news(self._store, self._reader.decoder, changes)

    def places(self, bounds: Bounds, zoom: float, offset: int, limit: int) -> Places:
        page = slice(offset, offset + limit)
        return self._atlas().window(bounds, zoom, page, self.listing.landmarks_within(bounds))

    def position(self, photo: int) -> Pin | None:
        return self._atlas().pin(self.arrivals.photo(photo).id)

    def landmark_graph(self, landmark: int, most: int) -> Graph:
        return graph_of(self._reader.snapshot(), self.listing.group(landmark).views, most)

    def corrections_as_json(self) -> str:
        from photolode.workflows.corrections.exchange import exported

        return exported(self._reader)[0]

    def content_digest(self, photo: int) -> str:
        return self.arrivals.photo(photo).sha256

    def cached_thumbnail(self, photo: int) -> tuple[str, bytes | None]:
        """With its `content_digest`. Nothing is decoded."""
        digest = self.content_digest(photo)
        return digest, self._reader.previews.cached(digest)

    def thumbnail(self, photo: int) -> bytes:
        return self._reader.previews.best_thumbnail(self.arrivals.photo(photo))

    def preview(self, source: int | Path) -> bytes:
        """A large JPEG of a photo or of an upload."""
        if isinstance(source, Path):
            return self._reader.decoder.run(preview, str(source), LARGE).jpeg
        return self._reader.previews.large(self.arrivals.photo(source))

    def file(self, photo: int) -> Path:
        """One that still holds the photo."""
        return self._reader.previews.source(self.arrivals.photo(photo))

    def require_writable(self) -> None:
        self._store.require_writable()

    def unasked(self) -> AbstractContextManager[None]:
        """While this lasts, other writers wait for this one, and are not refused."""
        return self._store.unasked()

    def index_in_rounds(
        self,
        folders: Sequence[str],
        model: str | None,
        quality: str | None,
        text: bool | None,
        deleted: Mapping[str, int],
        progress: Progress,
        arrived: Callable[[Photo], None],
        committed: Callable[[int, int, int], None],
    ) -> None:
        """As `index`. `committed` is told how many photos each round has added, removed and newly skipped."""
        # In a collection with photos, a file that is held back might have moved, and would count as lost.
        with self._store.transaction() as db:
            rounds = None if catalog.counts(db)[0] else Rounds(progress)
        settings, skipped = IndexSettings(folders, model, quality, text=text), self._reading(catalog.skipped)

        def run(told: Progress, pick: Pick, passes: Passes) -> None:
            before = skipped()
            counts = update(self._store, self._reader.decoder, settings, told, pick, arrived, deleted, passes)
            committed(counts["added"], counts["removed"], len(set(skipped()).difference(before)))

        run(rounds.progress if rounds else progress, rounds or dict, "first")
        while rounds and rounds.held_back:
            run(rounds.progress, rounds, "first")
        if self.first_pass():
            run(progress, dict, "both")

    def make_thumbnails(self, progress: Progress) -> None:
        """Those that the cache lacks in their full size."""
        make_thumbnails(self._store, self._reader.decoder, progress, coarse=False)

    def describe_for_words(self, progress: Progress) -> None:
        """The photos that lack that, if the collection has a text model."""
        describe_for_words(self._store, self._reader.decoder, IndexSettings(), progress)

    def _suggest(self) -> list[Suggestion]:
        """As `suggest_merges`, but it never mines."""
        from photolode.workflows.corrections.suggesting import suggest

        return suggest(self._reader, _SUGGESTED)

    def _reading(self, read: Callable[[Database], T]) -> Callable[[], T]:
        def run() -> T:
            with self._store.transaction() as db:
                return read(db)

        return run


def _versions(db: Database) -> Versions:
    arrays = hash(tuple(stored.name for stored in live_files(db, ARRAYS)))
    landmarks = hash((landmarks_digest(db), str(get_setting(db, "mined")), corrections_digest(db)))
    return Versions(catalog.files_digest(db) + tags_version(db), f"{landmarks:x}", f"{arrays:x}")


def _groups(db: Database) -> dict[int, mining.Group]:
    return {group.id: group for group in mining.read_groups(db, 2)}


class _Latest(Generic[T]):
    """What `make` gives. That is called again only once `key` gives another, and by one thread at a time."""

    def __init__(self, key: Callable[[], object], make: Callable[[], T]) -> None:
        self._key, self._make, self._lock = key, make, threading.Lock()
        self._made: tuple[object, T] | None = None

    def __call__(self) -> T:
        if (made := self._made) and made[0] == self._key():
            return made[1]
        with self._lock:
            key = self._key()
            if not self._made or self._made[0] != key:
                self._made = key, self._make()
            return self._made[1]
