"""Compare one picture with a snapshot: both shortlists, verification, and fusion.

*Evidence*, from 0 to 1, fuses the three signals. Each is first brought to that range by itself,
so that one set of weights serves every size of collection.
"""

import numpy as np

from photolode.core.topk import largest
from photolode.core.types import Array
from photolode.pipeline.features.sift import LocalFeatures
from photolode.pipeline.features.table import FeatureTable
from photolode.pipeline.features.verification import MOST_ENTRIES, VERIFIED, Match, Matcher
from photolode.pipeline.index.pairs import NEIGHBOURS, Pairs
from photolode.pipeline.index.snapshot import Snapshot
from photolode.pipeline.search import watermarks

QUERY_WORDS = 5  # for each descriptor; a stored photo has 1
WORD_CELLS = 8  # of the vocabulary, in which they are sought; twice as many gain nothing
SHORTLIST = 100  # photos from each index

# The most entries of the inverted lists that are read, whatever the collection's size. A query's are
# enough for all its words up to 75,000 photos. The graph has many other paths, and can do with fewer.
QUERY_ENTRIES, GRAPH_ENTRIES = 16_000_000, 1_500_000

_WORDS_SHARE = 1 / 3  # of the local evidence; the rest is the inliers'
# The score above the median that counts half. It follows how widely each scoring spreads unrelated photos.
_HALF_WORDS = {"asmk-star": 0.001, "asmk": 0.0025, "he": 0.007, "bow": 0.15}
_CHANCE_INLIERS, _HALF_INLIERS = 4, 10  # what unrelated photos reach; the excess that counts half
_MOST_MARKS = 3  # one match shows one mark, so each takes a round


class Comparison:
    """A picture, without its watermarks, against a snapshot."""

    def __init__(
        self,
        snapshot: Snapshot,
        local: LocalFeatures,
        words: Array,
        vector: Array,
        own_row: int | None = None,
    ) -> None:
        """`words`: each descriptor's nearest. `own_row`: the picture's row, if it is in the snapshot."""
        self._snapshot, self._own_row = snapshot, -1 if own_row is None else own_row
        self.vector = snapshot.encoding.vector(local, vector)
        self._entries = QUERY_ENTRIES if own_row is None else GRAPH_ENTRIES
        words = words[:, : max(MOST_ENTRIES // max(len(words), 1), 1)]  # a panorama has too many for all
        self._compare(local, words)
        for _ in range(_MOST_MARKS):
            kept = ~watermarks.on_marks(snapshot, local, self.vector, self.matches, self.length)
            if kept.all():
                break
            local, words = local.subset(kept), words[kept]
            self._compare(local, words)

    def _compare(self, local: LocalFeatures, words: Array) -> None:
        kernel, vocabulary, self._features = (
            self._snapshot.encoding.kernel,
            self._snapshot.vocabulary,
            len(words),
        )
        projected = vocabulary._project(local.descriptors)
        assignments = vocabulary._encode_projected(projected, words)
        table = FeatureTable.of(local.frames, assignments)
        self._matcher, self.length = Matcher(table, len(vocabulary)), table.length
        # In a small vocabulary, further words would drown each word's own descriptors in the residual's sum.
        scored = words[:, : max(len(vocabulary) // max(len(words), 1), 1)]
        if kernel.name == "bow":  # with no signature to reject them, further words add only noise
            scored = scored[:, :1]
        # Nearer words come first, and among them those of stronger features.
        spent = self._snapshot.weights.images[scored.T].cumsum().reshape(scored.T.shape).T
        if not np.array_equal(scored := np.where(spent <= self._entries, scored, -1), words):
            assignments = vocabulary._encode_projected(projected, scored)
        rows, scores = self._snapshot.word_scores(kernel.bag(local.descriptors, assignments))
        allowed = self._snapshot.live[rows] & (rows != self._own_row)
        self._scored, self._scores = (
            rows[allowed],
            scores[allowed] - _median(scores, len(self._snapshot.live)),
        )
        self.matches: dict[int, Match] = {}
        self.rows, self._inliers = np.empty(0, np.int64), np.empty(0, np.int32)  # verified so far, ascending
        self.verify(self.shortlist(SHORTLIST))

    @property
    def attainable(self) -> float:
        """The evidence of the picture's own copy: sky or fog has few features to show."""
        weight = self._snapshot.network_weight
        return weight + (1 - weight) * float(_geometry(self._features)) if weight else 1

    def shortlist(self, count: int) -> Array:
        """The best `count` rows of each index, ascending."""
        rows = self._scored[largest(self._scores, count)]
        # A word that every photo has weighs nothing, so in a tiny collection even a copy may not score.
        if len(rows) < count and np.count_nonzero(self._snapshot.live) <= count:
            rows = np.flatnonzero(self._snapshot.live)
        if len(self.vector):
            rows = np.union1d(rows, self._snapshot.nearest(self.vector, count))
        return np.sort(rows[rows != self._own_row])

    def word_scores(self, rows: Array) -> Array:
        """The words' score above the median of all rows."""
        return _look_up(self._scored, self._scores, rows).clip(0)

    def verify(self, rows: Array) -> None:
        if new := [row for row in rows.tolist() if row not in self.matches]:
            self.matches |= self._snapshot.matches(self._matcher, np.array(sorted(new)))
            self.rows = np.array(ascending := sorted(self.matches))
            self._inliers = np.array([len(self.matches[row].points) for row in ascending], np.int32)

    def inliers(self, rows: Array) -> Array:
        """0 for a row that is not verified yet."""
        return _look_up(self.rows, self._inliers, rows)

    def evidence(self, rows: Array, likeness: Array | None = None) -> Array:
        """`likeness` is the snapshot's for these rows, if that is at hand."""
        words = self.word_scores(rows)
        local = _WORDS_SHARE * words / (words + _HALF_WORDS[self._snapshot.encoding.kernel.name])
        local = local + (1 - _WORDS_SHARE) * _geometry(self.inliers(rows))
        if not len(self.vector):
            return local
        alike = self._snapshot.likeness(self.vector, rows) if likeness is None else likeness
        weight = self._snapshot.network_weight
        # Below the typical cosine, a slight slope still orders the tail of a long ranking.
        return (1 - weight) * local + weight * np.clip(np.maximum(alike, 1e-3 * np.exp(alike)), 0, 1)


def pairs_of(snapshot: Snapshot, row: int, local: LocalFeatures, words: Array, vector: Array) -> Pairs:
    """What a photo of the snapshot adds to the graph: its verified pairs and its nearest neighbours."""
    found = Comparison(snapshot, local, words, vector, own_row=row)
    others = found.rows
    inliers, evidence = found.inliers(others), found.evidence(others).astype(np.float32)
    # A long picture shares many words with any photo, so only verified pairs count for it.
    nearest = largest(evidence, NEIGHBOURS).tolist() if found.length == 1 else []
    nearest = [n for n in nearest if inliers[n] >= VERIFIED or snapshot.features(others[n]).length == 1]
    kept = np.union1d(np.flatnonzero(inliers >= VERIFIED), np.array(nearest, np.int64))
    rows = np.stack([np.full(len(others), row), others], axis=1).astype(np.int32)
    return Pairs(rows, inliers, evidence).subset(kept[evidence[kept] > 0])


def pairs_by_vector(snapshot: Snapshot, rows: Array) -> Pairs:
    """What photos without local features add to the graph: their nearest neighbours."""
    vectors = snapshot.vectors(rows)
    others = snapshot.candidates(vectors, NEIGHBOURS + 1)
    near = snapshot.vectors(others.clip(0).ravel()).reshape(*others.shape, -1)
    alike = snapshot.likeness_of(np.einsum("ijk,ik->ij", near, vectors))
    alike[(others < 0) | (others == rows[:, None])] = 0
    best = np.argsort(-alike, axis=1, kind="stable")[:, :NEIGHBOURS]
    others, alike = (np.take_along_axis(table, best, axis=1).ravel() for table in (others, alike))
    ends = np.stack([rows.repeat(best.shape[1]), others], axis=1).astype(np.int32)
    return Pairs(ends, np.zeros(len(ends), np.int32), alike.clip(0, 1).astype(np.float32)).subset(alike > 0)


def _look_up(ascending: Array, values: Array, rows: Array) -> Array:
    """0 for a row that is not among them."""
    if not len(values):
        return np.zeros(len(rows), values.dtype)
    places = np.searchsorted(ascending[:-1], rows)
    return values[places] * (ascending[places] == rows)


def _median(scores: Array, count: int) -> float:
    """Of a sample, when the rest of `count` are zero."""
    place, step = (count - 1) // 2 - (count - len(scores)), len(scores) // 4096 + 1
    return float(np.partition(scores[::step], place // step)[place // step]) if place >= 0 else 0


def _geometry(inliers: Array | int) -> Array:
    excess = np.maximum(np.subtract(inliers, _CHANCE_INLIERS), 0)
    return excess / (excess + _HALF_INLIERS)
