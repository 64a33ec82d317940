"""What every reader does: take the last commit's snapshot, describe a picture, and search for it."""

import math
import os
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np
from sqlite_utils import Database

from photolode.core.errors import BusyError, InputError, NotFoundError, warn
from photolode.core.threads import imap
from photolode.core.types import Bools, Floats, Ints, Progress, StrPaths
from photolode.pipeline.compute.decoder import Decoder
from photolode.pipeline.media.decode import UnreadablePhoto
from photolode.pipeline.media.digests import digest_of
from photolode.pipeline.models.presets import DescriberSettings
from photolode.pipeline.models.registry import MODELS, NO_MODEL
from photolode.pipeline.storage import catalog
from photolode.pipeline.storage.catalog import Photo
from photolode.pipeline.storage.frames import later_frames
from photolode.pipeline.storage.photos import any_described, text_describer
from photolode.pipeline.storage.photos import describer as recorded_describer
from photolode.pipeline.storage.previews import Previews
from photolode.pipeline.storage.store import ARRAYS, Damaged, Store, Stored, live_files
from photolode.workflows.filters import Filter
from photolode.workflows.inputs import Picture, as_box, files_of, query_file
from photolode.workflows.reading.file_names import FileNames
from photolode.workflows.reading.moments import Moments
from photolode.workflows.reading.scope import EVERYTHING, Scope
from photolode.workflows.results import Answer, Hit

if TYPE_CHECKING:
    from photolode.pipeline.features.sift import LocalFeatures
    from photolode.pipeline.index.snapshot import Snapshot
    from photolode.pipeline.models.describe import Describer, Description
    from photolode.pipeline.models.words import WordEmbedder
    from photolode.pipeline.search.ranking import Found

T = TypeVar("T")

_MOST_ROUNDS = 8  # of one ranking, where the frames of videos crowd other hits out


class Ranked(NamedTuple):
    hit: Hit
    found: "Found"


class ModelChanged(BusyError):
    def __init__(self) -> None:
        super().__init__("the collection has just changed its model or quality; try again")


def steadily(search: Callable[[], T]) -> T:
    """It is made once more if the collection's model changes between describing and ranking."""
    try:
        return search()
    except ModelChanged:
        return search()


class Reader:
    """Many threads may use one."""

    def __init__(self, store: Store) -> None:
        self.store, self.decoder = store, Decoder()
        self.previews = Previews(store, self.decoder)
        self._lock = threading.Lock()
        self._loaded: tuple[object, Snapshot | None] = None, None
        self._long: tuple[Snapshot, tuple[Ints, Floats]] | None = None
        self._moments: tuple[Snapshot, Moments] | None = None
        self._describer: Describer | None = None
        self._names: tuple[str, FileNames] | None = None
        self._words: tuple[DescriberSettings, WordEmbedder] | None = None
        self._words_lock = threading.Lock()

    def close(self) -> None:
        self.decoder.close()
        self._loaded, self._long, self._describer = (None, None), None, None
        self._names = self._words = self._moments = None

    def snapshot(self) -> "Snapshot | None":
        """The state of the last commit."""
        with self.store.reading() as db:
            return self._current(db)

    def photos(self, ids: Sequence[int]) -> dict[int, Photo]:
        """Without those that a writer has dropped since."""
        with self.store.transaction() as db:
            return catalog.photos(db, ids)

    def photo(self, number: int) -> Photo:
        if not (found := self.photos([number])):
            raise unknown_photo(number)
        return found[number]

    def photo_in(self, file: str) -> int | None:
        """The one that this file is an exact copy of."""
        with suppress(UnreadablePhoto, OSError):
            digest = digest_of(self.decoder, file)
            with self.store.transaction() as db:
                return catalog.photo_with(db, digest)
        return None

    def scope(self, wanted: Filter) -> Scope:
        if not wanted:
            return EVERYTHING
        with self.store.transaction() as db:
            found = Scope.of(db, wanted, self.file_names)
            # A filter judges a video as a whole, by its first frame.
            if found.photos is None or not (later := later_frames(db, found.photos.tolist())):
                return found
        return replace(found, photos=np.r_[found.photos, later])

    def moments(self, snapshot: "Snapshot") -> Moments:
        if not (known := self._moments) or known[0] is not snapshot:
            with self.store.transaction() as db:
                known = self._moments = snapshot, Moments.of(db, snapshot.ids)
        return known[1]

    def scope_or_warning(self, wanted: Filter) -> Scope:
        if (found := self.scope(wanted)).photos is not None and not len(found.photos):
            warn("no photo passes all the filters")
        return found

    def file_names(self) -> FileNames:
        version, known = self.store.version(), self._names
        if not known or known[0] != version:
            with self.store.transaction() as db:
                known = self._names = version, FileNames(db)
        return known[1]

    def word_embedder(self) -> "WordEmbedder | None":
        """None unless the collection keeps vectors for words."""
        from photolode.pipeline.models.words import load_word_embedder

        with self.store.transaction() as db:
            if not (settings := text_describer(db)):
                return None
        with self._words_lock:
            if not self._words or self._words[0] != settings:
                if settings.model not in MODELS:  # a fixed revision spares reading all its weights
                    settings.with_weights()
                self._words = settings, load_word_embedder(settings.model)
            return self._words[1]

    def describe(self, image: Picture, box: Sequence[float] | None = None) -> "Description":
        region = None if box is None else as_box(box)
        with query_file(image) as path:
            return self.describer()(path, region)

    def search(self, description: "Description", k: int, scope: Scope = EVERYTHING) -> list[Hit]:
        return [hit for hit, _ in self.ranked(description, k, scope)]

    def ranked(self, description: "Description", k: int, scope: Scope = EVERYTHING) -> list[Ranked]:
        """A video is one of them, by its best frame."""
        with self.store.reading() as db:
            if not (snapshot := self._current(db)):
                return []
            ranking = self.ranking(snapshot, description, k, allowed_rows(snapshot, scope))
            moments, rows = self.moments(snapshot), np.array([found.row for found in ranking], np.int64)
            verified = [found.row for found in ranking if found.proof]
            ranking = [ranking[place] for place in moments.firsts(rows)[:k]]
            others = moments.other_seconds((found.row for found in ranking), verified)
            ids = snapshot.ids[[found.row for found in ranking]].tolist()
            with db.atomic():
                photos = catalog.photos(db, ids)
        return [
            Ranked(
                as_hit(scope.seen_from_within(photos[photo]), found, description.extent, others[found.row]),
                found,
            )
            for photo, found in zip(ids, ranking, strict=True)
            if photo in photos
        ]

    def ranking(
        self, snapshot: "Snapshot", description: "Description", k: int, allowed: Bools | None
    ) -> list["Found"]:
        """Best first. It reaches `k` photos or videos, and so may hold more rows than that."""
        from photolode.pipeline.search.stages import SHORTLIST

        moments, depth = self.moments(snapshot), max(k, SHORTLIST)
        if not moments.are_frames.any():
            return self._best_rows(snapshot, description, k, allowed)
        found: list[Found] = []
        for _ in range(_MOST_ROUNDS):
            new = self._best_rows(snapshot, description, depth, allowed)
            found += new
            rows = np.array([own.row for own in found], np.int64)
            distinct = len(moments.firsts(rows))
            if distinct >= k or distinct == len(found) or len(new) < depth:
                break
            seen = moments.sharing(snapshot.ids[rows].tolist())
            allowed = (snapshot.live if allowed is None else allowed) & ~seen
        return sorted(found, key=lambda own: -own.score)

    def _best_rows(
        self, snapshot: "Snapshot", description: "Description", k: int, allowed: Bools | None
    ) -> list["Found"]:
        from photolode.pipeline.search.query import Query
        from photolode.pipeline.search.ranking import rank

        if allowed is not None and not allowed.any():
            return []
        snapshot = self.detailed(snapshot, description, allowed=allowed)
        return rank(snapshot, Query.of(snapshot, description, min(k, len(snapshot.live)), allowed))

    def detailed(
        self,
        snapshot: "Snapshot",
        description: "Description",
        also: Sequence[int] = (),
        allowed: Bools | None = None,
    ) -> "Snapshot":
        """With local features for the rows that are most like the description, and `also` for these."""
        ours, theirs = description.settings, snapshot.vectors.embedder
        if ours and (ours.model, ours.quality) != (theirs.model, theirs.quality):
            raise ModelChanged
        if not snapshot.preset.defers_features:
            return snapshot
        from photolode.pipeline.search.lazy_features import (
            DETAILED,
            long_rows,
            parts_and_wholes,
            with_features,
        )
        from photolode.pipeline.search.ranking import rank_by_vector

        if not (long := self._long) or long[0] is not snapshot:
            with self.store.transaction() as db:
                long = self._long = snapshot, long_rows(db, snapshot)
        further = parts_and_wholes(snapshot, long[1], description.vector, description.part_vectors)
        if allowed is None:
            near = rank_by_vector(snapshot, description.vector, DETAILED, description.patches)
        else:
            near = snapshot.vectors.nearest_among(description.vector, DETAILED, allowed)
        rows = [*near.tolist(), *further, *also]
        photos = self.photos(snapshot.ids[rows].tolist())
        known = {row: photo for row in rows if (photo := photos.get(snapshot.ids[row]))}
        features = dict(zip(known, imap(self.deferred_features, known.values()), strict=True))
        if not any(len(local.frames) for local in features.values()):
            return snapshot
        return with_features(snapshot, features)

    def deferred_features(self, photo: Photo) -> "LocalFeatures":
        from photolode.pipeline.search.lazy_features import features_of

        source = self.previews.source
        return features_of(self.store, photo, lambda: self.describer().features(photo.within(source(photo))))

    def answers(self, images: StrPaths, k: int, scope: Scope, progress: Progress) -> list[Answer]:
        def answer(path: Path) -> Answer:
            try:
                description = self.describe(path)
            except (InputError, OSError) as error:
                return Answer(query=path, hits=[], error=str(error))
            return Answer(query=path, hits=self.search(description, k, scope), error=None)

        paths, found = files_of(images, progress), []
        with self.describer().one_thread_each():
            for result in imap(lambda path: steadily(partial(answer, path)), paths):
                found.append(result)
                progress("Searching", len(found), len(paths))
        return found

    def describer(self) -> "Describer":
        from photolode.pipeline.models.describe import Describer

        with self._lock, self.store.transaction() as db:
            # An empty collection finds nothing, so it needs no network to say so.
            settings = (any_described(db) and recorded_describer(db)) or DescriberSettings.of(NO_MODEL)
            if not self._describer or self._describer.settings != settings:
                self._describer = Describer(settings, self.decoder)
            return self._describer

    def _current(self, db: Database) -> "Snapshot | None":
        from photolode.pipeline.index.snapshot import Snapshot

        with self._lock:
            state = _state(db)
            while state != self._loaded[0]:
                try:
                    self._loaded = state, Snapshot.read(self.store, *state)
                except Damaged:
                    with self.store.reading() as latest:  # `db` may be frozen at an earlier commit
                        tried, state = state, _state(latest)
                    if state == tried:  # else a writer replaced it
                        raise
            return self._loaded[1]


def _state(db: Database) -> tuple[list[Stored], DescriberSettings]:
    """All that a snapshot is read from."""
    return live_files(db, ARRAYS), recorded_describer(db) or DescriberSettings.of()


def allowed_rows(snapshot: "Snapshot", scope: Scope) -> Bools | None:
    return None if scope.photos is None else scope.holds(snapshot.ids) & snapshot.live


def unknown_photo(photo: int) -> NotFoundError:
    return NotFoundError(f"there is no photo {photo} in this collection")


def as_hit(
    photo: Photo, found: "Found", extent: tuple[float, float], other_seconds: Sequence[float] = ()
) -> Hit:
    region = outline = None
    if found.proof:
        side, (width, height) = max(photo.width, photo.height), extent
        left, top, right, bottom = (side * found.box).clip(0).tolist()
        edges = math.floor(left), math.floor(top), math.ceil(right), math.ceil(bottom)
        region = tuple(map(min, edges, (photo.width, photo.height) * 2))
        corners = found.match.carry(np.array([(0, 0), (width, 0), (width, height), (0, height)]))
        outline = [(round(x), round(y)) for x, y in (side * corners).tolist()]
    offline = not os.path.exists(photo.paths[0])
    return Hit(
        id=photo.id,
        path=photo.paths[0],
        paths=photo.paths,
        score=found.score,
        inliers=found.inliers,
        verified=bool(found.proof),
        confidence=found.confidence,
        verified_by=found.proof,
        offline=offline,
        region=region,
        outline=outline,
        second=photo.second,
        other_seconds=list(other_seconds),
    )
