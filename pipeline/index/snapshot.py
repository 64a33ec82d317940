"""A collection's searchable state at one commit. It never changes, so any number of threads may share it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from photolode.core.arrayfile import grouped
from photolode.core.types import I64, Bools
from photolode.indexing import vocabulary
from photolode.indexing.postings import Weights
from photolode.pipeline.index.encoding import Encoding
from photolode.pipeline.index.global_index import GlobalIndex
from photolode.pipeline.index.graph import Graph
from photolode.pipeline.index.links import Links
from photolode.pipeline.index.local_index import LocalIndex
from photolode.pipeline.index.pairs import Pairs
from photolode.pipeline.index.segment import Segment, in_order
from photolode.pipeline.index.vector_set import MAIN, PART, VectorSet
from photolode.pipeline.models.presets import DescriberSettings, Preset
from photolode.pipeline.storage.store import Store, Stored

SUMMARY = "summary"


@dataclass(frozen=True)
class Summary:
    """What follows from all the segments together. It is stored, so that opening need not read them."""

    live: Bools  # (rows,): whether a file still shows the photo
    weights: Weights
    graph: Graph
    typical_cosine: float
    network_weight: float
    weighed: int = 0  # the rows from which idf was worked out; 0 is all

    @classmethod
    def read(cls, store: Store, stored: Stored) -> Self:
        file = store.read(stored)
        return cls(
            file.arrays["live"], file.group(Weights, "weights"), file.group(Graph, "graph"), **file.meta
        )

    def write(self, store: Store) -> Stored:
        arrays = grouped({"weights": self.weights, "graph": self.graph}) | {"live": self.live}
        meta = {name: getattr(self, name) for name in ("typical_cosine", "network_weight", "weighed")}
        return store.write(SUMMARY, arrays, meta)


@dataclass(frozen=True, eq=False)
class Snapshot:
    encoding: Encoding
    segments: Sequence[Segment]
    local: LocalIndex
    vectors: VectorSet  # the main set
    graph: Graph
    network_weight: float  # that set's share of the evidence
    other_sets: Mapping[str, VectorSet] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        settings: DescriberSettings,
        encoding: Encoding,
        segments: Sequence[Segment],
        summary: Summary,
        index: GlobalIndex | None,
    ) -> Self:
        postings, tables = [own.postings for own in segments], [own.features for own in segments]
        ids, blank = np.concatenate([own.ids for own in postings]), 0
        if encoding.aggregator:  # which has nothing to aggregate for a photo without features
            features = np.concatenate([np.diff(own.offsets) for own in tables])
            blank = int(np.count_nonzero(features[summary.live] == 0))
        parts = [own.vectors for own in segments]
        vectors = VectorSet(settings, parts, ids, summary.live, summary.typical_cosine, index, blank)
        local = LocalIndex(
            encoding.kernel, postings, tables, summary.weights, [own.patches for own in segments]
        )
        return cls(encoding, tuple(segments), local, vectors, summary.graph, summary.network_weight)

    @classmethod
    def read(cls, store: Store, files: Sequence[Stored], settings: DescriberSettings) -> Self | None:
        """None before any photo is indexed. Segments are mapped unread, so that opening stays quick."""
        single = {stored.kind: stored for stored in files}
        if SUMMARY not in single:
            return None
        main = cls.of(
            settings,
            Encoding.restore(store.read(single[vocabulary.FILE_KIND])),
            [Segment.read(store, stored, verify=False) for stored in in_order(files)],
            Summary.read(store, single[SUMMARY]),
            GlobalIndex.read(store, files),
        )
        names = sorted({stored.meta["set"] for stored in files if stored.kind == PART})
        others = {name: VectorSet.read(store, files, name, main.ids[main.live]) for name in names}
        return replace(main, other_sets=others)

    @property
    def vector_sets(self) -> Mapping[str, VectorSet]:
        return {MAIN: self.vectors, **self.other_sets}

    @property
    def preset(self) -> Preset:
        return self.vectors.embedder.preset

    @property
    def ids(self) -> I64:
        """The photo in each row."""
        return self.vectors.ids

    @property
    def live(self) -> Bools:
        """Whether a file still shows it."""
        return self.vectors.live

    @property
    def pairs(self) -> Pairs:
        return Pairs.join([segment.pairs for segment in self.segments])

    @property
    def has_network(self) -> bool:
        """Only then are the global vectors a second opinion on what the local features say."""
        return self.network_weight > 0 and not self.encoding.aggregator

    def links_of(self, rows: I64) -> Links:
        """Both ways, between the places of the `rows`, which ascend. Any other photo is -1."""
        holders = np.unique(self.local.segments_of(rows)).tolist()
        links = Links.join([self.segments[n].links.found_by(rows) for n in holders])
        places = np.searchsorted(rows[:-1], links.rows)
        return replace(links, rows=np.where(rows[places] == links.rows, places, -1)).both_ways()

    def row_of(self, photo: int) -> int | None:
        """None unless the photo is live."""
        rows = np.flatnonzero((self.ids == photo) & self.live)
        return int(rows[0]) if len(rows) else None
