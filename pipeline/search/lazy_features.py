"""Local features for a snapshot that holds global vectors alone: made when a query needs them, and cached."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

import numpy as np
from sqlite_utils import Database

from photolode.clustering.lloyd import kmeans
from photolode.core import arrayfile
from photolode.core.errors import FormatError, NotFoundError
from photolode.core.threads import imap
from photolode.core.types import Array
from photolode.indexing.matchkernel import MatchKernel
from photolode.indexing.postings import Postings, Weights
from photolode.indexing.scoring import Scorer
from photolode.indexing.vocabulary import Assignments, Bag, Vocabulary
from photolode.pipeline.features.sift import NO_FEATURES, LocalFeatures
from photolode.pipeline.features.table import FeatureTable
from photolode.pipeline.features.verification import Match, Matcher
from photolode.pipeline.index.encoding import Encoding
from photolode.pipeline.index.snapshot import Snapshot
from photolode.pipeline.media.decode import UnreadablePhoto
from photolode.pipeline.media.elongation import LONG, elongation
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
        return LocalFeatures(**{name: a.copy() for name, a in arrayfile.read(path, _KIND).arrays.items()})
    try:
        local = extract()
    except (NotFoundError, UnreadablePhoto, OSError, MemoryError):
        return NO_FEATURES
    with suppress(OSError):  # a full disk only costs the time to make them again
        store.make_folder(path.parent)
        arrayfile.write(path, _KIND, vars(local), like=store.database)
    return local


def long_rows(db: Database, snapshot: Snapshot) -> tuple[Array, Array]:
    """The live rows that are long pictures, and how many photos each counts as."""
    query = "SELECT id, width, height FROM photos WHERE max(width, height) > ? * min(width, height)"
    counts = {photo: elongation(width, height) for photo, width, height in db.execute(query, [LONG])}
    rows = np.flatnonzero(np.isin(snapshot.ids, list(counts)) & snapshot.live)
    return rows, np.array([counts[photo] for photo in snapshot.ids[rows].tolist()])


def parts_and_wholes(
    snapshot: Snapshot, long: tuple[Array, Array], vector: Array, part_vectors: Sequence[Array]
) -> list[int]:
    """Further rows to verify. A long picture's vector is the mean of its tiles', so it is near to none."""
    rows, counts = long
    order = np.argsort(-snapshot.cosines(vector, rows), kind="stable")
    wholes = rows[order[counts[order].cumsum() <= _LONG_DETAILED]].tolist()
    return wholes + [row for part in part_vectors for row in snapshot.nearest(part, _PART_DETAILED).tolist()]


class Detailed(Snapshot):
    """For one query: some rows have local features, under a small vocabulary of their own."""

    def __init__(self, whole: Snapshot, features: Mapping[int, LocalFeatures], network_weight: float) -> None:
        words = _vocabulary(np.concatenate([local.descriptors for local in features.values()]))
        kernel = MatchKernel(words)
        super().__init__(Encoding(kernel), whole.segments, whole.global_index, whole.live, network_weight)
        self.graph, self.typical_cosine, self.ids = whole.graph, whole.typical_cosine, whole.ids

        def encode(local: LocalFeatures) -> tuple[Assignments, FeatureTable]:
            found = words._encode(local.descriptors, words._nearest_words(local.descriptors, 1))
            return found, FeatureTable.of(local.frames, found)

        self._rows = np.array(sorted(features))
        assignments, self._tables = zip(*imap(encode, [features[row] for row in self._rows]), strict=True)
        self._places = {row: n for n, row in enumerate(self._rows.tolist())}
        postings = [Postings.of([own.bag for own in assignments], self._rows)]
        self.weights = Weights.of(postings, kernel, unrelated=len(features))
        self._scorer, self._features = (
            Scorer(postings, self.weights, kernel),
            FeatureTable.segmented(self._tables),
        )
        self._vectors = whole._vectors

    def word_scores(self, bag: Bag) -> tuple[Array, Array]:
        places, scores = self._scorer(bag)
        by_chance = scores.min() if len(scores) == len(self._rows) > 1 else 0
        return self._rows[places], scores - by_chance

    def matches(self, matcher: Matcher, rows: Array) -> dict[int, Match]:
        known = [row for row in rows.tolist() if row in self._places]
        found = matcher.verify(self._features, np.array([self._places[row] for row in known], np.int64))
        return dict.fromkeys(rows.tolist(), _NO_MATCH) | dict(zip(known, found, strict=True))

    def features(self, row: int) -> FeatureTable:
        return self._tables[self._places[row]]


def _vocabulary(descriptors: Array) -> Vocabulary:
    if not (words := min(_WORDS, len(descriptors) // _SAMPLES_PER_WORD)):
        return Vocabulary(np.zeros((1, 128), np.uint8))
    sample = descriptors[:: len(descriptors) // (words * _SAMPLES_PER_WORD)]
    return Vocabulary(kmeans(sample, words, np.random.default_rng(0), 2).centers.round().astype(np.uint8))
