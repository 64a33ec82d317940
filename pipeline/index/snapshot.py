"""A collection's searchable state: its segments under one vocabulary, and what derives from them all."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from photolode.core.arrayfile import grouped
from photolode.core.assign import nearest
from photolode.core.segmented_array import SegmentedArray
from photolode.core.topk import largest
from photolode.core.types import Array
from photolode.indexing import vectorindex, vocabulary
from photolode.indexing.factory import restore_index
from photolode.indexing.postings import Weights
from photolode.indexing.scoring import Scorer
from photolode.indexing.vocabulary import Bag, Vocabulary
from photolode.pipeline.features.table import FeatureTable
from photolode.pipeline.features.verification import Match, Matcher
from photolode.pipeline.index import global_index
from photolode.pipeline.index.encoding import Encoding
from photolode.pipeline.index.graph import Graph
from photolode.pipeline.index.pairs import Pairs
from photolode.pipeline.index.segment import Segment, in_order
from photolode.pipeline.storage.store import Store, Stored

SUMMARY = "summary"
_UNRELATED = 10  # photos that are counted in, for collections of a few that share every word or subject


@dataclass
class Snapshot:
    encoding: Encoding
    segments: list[Segment]
    global_index: vectorindex.VectorIndex | None  # its ids are rows; None for the plain scan
    live: Array  # (rows,) bool: whether a file still shows the photo
    network_weight: float  # the global vectors' share of the evidence

    @classmethod
    def read(cls, store: Store, files: Sequence[Stored]) -> Self | None:
        """None before any photo is indexed. Segments are mapped unread, so that opening stays quick."""
        single = {stored.kind: stored for stored in files}
        if SUMMARY not in single:
            return None
        summary, index = store.read(single[SUMMARY]), single.get(vectorindex.FILE_KIND)
        snapshot = cls(
            Encoding.restore(store.read(single[vocabulary.FILE_KIND])),
            [Segment.read(store, stored, verify=False) for stored in in_order(files)],
            restore_index(store.read(index)) if index else None,
            summary.arrays["live"],
            summary.meta["network_weight"],
        )
        snapshot.weights, snapshot.graph = (
            summary.group(Weights, "weights"),
            summary.group(Graph, "graph"),
        )
        snapshot.typical_cosine = summary.meta["typical_cosine"]
        return snapshot

    def write_summary(self, store: Store) -> Stored:
        """What `read` would otherwise work out from every segment."""
        arrays = grouped({"weights": self.weights, "graph": self.graph}) | {"live": self.live}
        return store.write(
            SUMMARY, arrays, {"typical_cosine": self.typical_cosine, "network_weight": self.network_weight}
        )

    @cached_property
    def ids(self) -> Array:
        return np.concatenate([segment.postings.ids for segment in self.segments])

    @property
    def pairs(self) -> Pairs:
        return Pairs.join([segment.pairs for segment in self.segments])

    @cached_property
    def weights(self) -> Weights:
        postings = [segment.postings for segment in self.segments]
        return Weights.of(postings, self.encoding.kernel, _UNRELATED)

    @cached_property
    def graph(self) -> Graph:
        return Graph.of(self.pairs, self.live)

    @cached_property
    def typical_cosine(self) -> float:
        """Of two photos picked at random, which differs from network to network."""
        total = sum(segment.vector_sum for segment in self.segments)
        return float(np.square(total).sum() / (len(self.live) + _UNRELATED) ** 2)

    @property
    def vocabulary(self) -> Vocabulary:
        return self.encoding.kernel.vocabulary

    @property
    def has_network(self) -> bool:
        """Only then are the global vectors a second opinion on what the local features say."""
        return self.network_weight > 0 and not self.encoding.aggregator

    @property
    def has_vectors_only(self) -> bool:
        return self.network_weight == 1

    def word_scores(self, bag: Bag) -> tuple[Array, Array]:
        """The rows that score above zero, ascending, and those scores."""
        return self._scorer(bag)

    def nearest(self, vector: Array, count: int) -> Array:
        """The `count` live rows of largest cosine, best first."""
        [rows] = self.candidates(vector[None], count)
        rows = np.sort(rows[(rows >= 0) & self.live[rows]])
        return rows[largest(self.cosines(vector, rows), count)]

    def candidates(self, vectors: Array, count: int) -> Array:
        """For each vector, rows that hold about its `count` nearest live ones; -1 is none."""
        size = len(self.live)
        if self.global_index is None:
            found = [nearest(vectors, segment.vectors, count + self._passed)[1] for segment in self.segments]
            return np.hstack(
                [own + (own >= 0) * first for own, first in zip(found, self._vectors.firsts, strict=False)]
            )
        wanted = global_index.RERANKED * count * size // max(size - self._passed, 1)
        codes = global_index.candidates_for(size, wanted)
        return self.global_index.search(vectors, min(wanted, size), candidates=codes)[1]

    def vectors(self, rows: Array) -> Array:
        return self._vectors.take(rows)

    def cosines(self, vector: Array, rows: Array) -> Array:
        return np.einsum("ij,j->i", self.vectors(rows), vector)

    def likeness(self, vector: Array, rows: Array) -> Array:
        return self.likeness_of(self.cosines(vector, rows))

    def likeness_of(self, cosines: Array) -> Array:
        """Scaled so that two photos picked at random have 0."""
        return (cosines - self.typical_cosine) / (1 - self.typical_cosine)

    def matches(self, matcher: Matcher, rows: Array) -> dict[int, Match]:
        return dict(zip(rows.tolist(), matcher.verify(self._features, rows), strict=True))

    def features(self, row: int) -> FeatureTable:
        [holder], [own] = self._features.locate(np.array([row]))
        return self.segments[holder].features.photo(own)

    def row_of(self, photo: int) -> int | None:
        """None unless the photo is live."""
        rows = np.flatnonzero((self.ids == photo) & self.live)
        return int(rows[0]) if len(rows) else None

    @cached_property
    def _passed(self) -> int:
        """Rows that may be near a vector and yet are no candidates: the dead, and those whose own is zero."""
        wanted = self.live
        if self.encoding.aggregator:
            wanted = wanted & (np.concatenate([np.diff(own.features.offsets) for own in self.segments]) > 0)
        return len(wanted) - int(np.count_nonzero(wanted))

    @cached_property
    def _scorer(self) -> Scorer:
        return Scorer([segment.postings for segment in self.segments], self.weights, self.encoding.kernel)

    @cached_property
    def _vectors(self) -> SegmentedArray:
        return SegmentedArray(
            [(segment.vectors,) for segment in self.segments], list(map(len, self.segments))
        )

    @cached_property
    def _features(self) -> SegmentedArray:
        return FeatureTable.segmented([segment.features for segment in self.segments])
