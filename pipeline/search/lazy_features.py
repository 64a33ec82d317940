"""Local features for a snapshot that holds global vectors alone: made when a query needs them, and cached."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from sqlite_utils import Database

from photolode.clustering.lloyd import kmeans
from photolode.core import arrayfile
from photolode.core.errors import FormatError, NotFoundError
from photolode.core.threads import imap
from photolode.core.types import F32, F64, I64, U8, Floats, Ints
from photolode.indexing.matchkernel import MatchKernel
from photolode.indexing.postings import Postings, Weights
from photolode.indexing.vocabulary import Assignments, Bag, WordQuantizer
from photolode.pipeline.features.sift import NO_FEATURES, LocalFeatures
from photolode.pipeline.features.table import FeatureTable
from photolode.pipeline.features.verification import Match, Matcher
from photolode.pipeline.index.local_index import LocalIndex
from photolode.pipeline.index.snapshot import Snapshot
from photolode.pipeline.media.decode import UnreadablePhoto
from photolode.pipeline.media.elongation import LONG, elongation
from photolode.pipeline.storage import feature_cache, photos
from photolode.pipeline.storage.catalog import Photo
from photolode.pipeline.storage.store import Store

DETAILED = 50  # photos that a query verifies
_LONG_DETAILED = 64  # and long pictures, until they count as so many photos
_PART_DETAILED = 5  # and photos for each tile of a long query

_KIND = "features"
_WORDS, _SAMPLES_PER_WORD = 1024, 8
_NO_MATCH = Match(np.empty((0, 4), np.float32), np.zeros((2, 3)))


def features_of(store: Store, photo: Photo, extract: Callable[[], LocalFeatures]) -> LocalFeatures:
    """None, for a photo that was never needed before and cannot be read now."""
    path = store.features(photo.sha256)
    with suppress(NotFoundError, FormatError):
        feature_cache.used(path)
        return LocalFeatures(**{name: a.copy() for name, a in arrayfile.read(path, _KIND).arrays.items()})
    try:
        local = extract()
    except (NotFoundError, UnreadablePhoto, OSError, MemoryError):
        return NO_FEATURES
    with suppress(OSError):  # a full disk only costs the time to make them again
        store.make_folder(path.parent)
        arrayfile.write(path, _KIND, vars(local), like=store.database)
        feature_cache.make_room(path)
    return local


def long_rows(db: Database, snapshot: Snapshot) -> tuple[I64, F64]:
    """The live rows that are long pictures, and how many photos each counts as."""
    counts = {photo: elongation(*size) for photo, size in photos.longer_than(db, LONG).items()}
    rows = np.flatnonzero(np.isin(snapshot.ids, list(counts)) & snapshot.live)
    return rows, np.array([counts[photo] for photo in snapshot.ids[rows].tolist()])


def parts_and_wholes(
    snapshot: Snapshot, long: tuple[Ints, Floats], vector: F32, part_vectors: Sequence[F32]
) -> list[int]:
    """Further rows to verify. A long picture's vector is the mean of its tiles', so it is near to none."""
    rows, counts = long
    order = np.argsort(-snapshot.vectors.cosines(vector, rows), kind="stable")
    wholes = rows[order[counts[order].cumsum() <= _LONG_DETAILED]].tolist()
    return wholes + [
        row for part in part_vectors for row in snapshot.vectors.nearest(part, _PART_DETAILED).tolist()
    ]


def with_features(snapshot: Snapshot, features: Mapping[int, LocalFeatures]) -> Snapshot:
    """For one query: these rows have local features, under a small vocabulary of their own."""
    words = _vocabulary(np.concatenate([local.descriptors for local in features.values()]))
    kernel, rows = MatchKernel(words), np.array(sorted(features))

    def encode(local: LocalFeatures) -> tuple[Assignments, FeatureTable]:
        found = words.encode(local.descriptors, words.nearest(local.descriptors, 1))
        return found, FeatureTable.of(local.frames, found)

    assignments, tables = zip(*imap(encode, [features[row] for row in rows]), strict=True)
    postings = [Postings.of([own.bag for own in assignments], rows)]
    weights = Weights.of(postings, kernel, unrelated=len(features))
    local = _SomeRows(
        kernel,
        postings,
        tables,
        weights,
        snapshot.local.patch_tables,
        {row: n for n, row in enumerate(rows.tolist())},
    )
    return replace(snapshot, local=local, network_weight=snapshot.vectors.embedder.network_weight)


@dataclass(frozen=True, eq=False)
class _SomeRows(LocalIndex):
    places: Mapping[int, int]  # of each row's table

    def scores(self, bag: Bag) -> tuple[I64, F32]:
        places, scores = super().scores(bag)
        by_chance = scores.min() if len(scores) == len(self.places) > 1 else 0
        return self.postings[0].ids[places], scores - by_chance

    def matches(self, matcher: Matcher, rows: Ints) -> dict[int, Match]:
        known = [row for row in rows.tolist() if row in self.places]
        found = super().matches(matcher, np.array([self.places[row] for row in known], np.int64))
        return dict.fromkeys(rows.tolist(), _NO_MATCH) | dict(zip(known, found.values(), strict=True))

    def features(self, row: int) -> FeatureTable:
        return self.tables[self.places[row]]


def _vocabulary(descriptors: U8) -> WordQuantizer:
    if not (words := min(_WORDS, len(descriptors) // _SAMPLES_PER_WORD)):
        return WordQuantizer.around(np.zeros((1, 128), np.uint8))
    sample = descriptors[:: len(descriptors) // (words * _SAMPLES_PER_WORD)]
    return WordQuantizer.around(
        kmeans(sample, words, np.random.default_rng(0), 2).centers.round().astype(np.uint8)
    )
