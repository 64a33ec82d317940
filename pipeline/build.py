"""Extend a corpus with described photos: segments, the global index, the graph's pairs.

Only files are written here. None is live until the caller commits the list that `finish` returns.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from photolode.core.threads import blocks, imap
from photolode.core.types import Array, Progress
from photolode.indexing import vectorindex
from photolode.indexing.factory import restore_index
from photolode.indexing.vocabulary import Bag, Vocabulary
from photolode.indexing.wordindex import Postings, mergeable
from photolode.pipeline import globalindex, segment
from photolode.pipeline.cache import DescriptionCache
from photolode.pipeline.compare import QUERY_WORDS, pairs_of
from photolode.pipeline.corpus import Corpus
from photolode.pipeline.features import FeatureTable
from photolode.pipeline.graph import Pairs
from photolode.pipeline.segment import Segment
from photolode.pipeline.store import Store, Stored

T = TypeVar("T")


class Builder:
    def __init__(
        self, store: Store, vocabulary: Vocabulary, live: set[int], global_index: str, network_weight: float
    ) -> None:
        """`live` are the photos that some file shows."""
        self._store, self._live, self._choice = store, np.fromiter(live, np.int64), global_index
        self._vocabulary, self._network_weight = vocabulary, network_weight
        self._files: list[Stored] = []
        self._segments: list[Segment] = []
        self._index: vectorindex.VectorIndex | None = None
        self._index_file: Stored | None = None
        self._trained_on = 0

    def take_over(
        self, files: Sequence[Stored], damaged: Sequence[Stored], compact: bool, progress: Progress
    ) -> None:
        """Build on `files`, without the photos of the `damaged`; to `compact`, with live photos only."""

        def mask(stored: Stored) -> Array:
            if stored in damaged or not compact:
                return np.full(stored.meta["photos"], stored not in damaged)
            return np.isin(Segment.read(self._store, stored, verify=False).postings.ids, self._live)

        ordered = segment.in_order(files)
        masks = list(map(mask, ordered))
        kept = np.concatenate([np.empty(0, bool), *masks])
        new_rows = np.where(kept, kept.cumsum() - 1, -1)
        for stored, own in zip(ordered, masks, strict=True):
            last = stored.meta["first_row"] + len(own) - 1
            if new_rows[last] == last:  # nothing has gone so far
                self._files.append(stored)
                self._segments.append(Segment.read(self._store, stored, verify=False))
                continue
            if own.any():
                self._append(Segment.read(self._store, stored, verify=True).subset(own, new_rows))
            progress("Compacting", last + 1, len(kept))
        for stored in files:
            if stored.kind == vectorindex.FILE_KIND and stored not in damaged:
                self._index, self._index_file = restore_index(self._store.read(stored)), stored
                self._trained_on = stored.meta["trained_on"]
        if self._index is not None and not kept.all():  # its ids are rows, so it is filled again
            self._index.remove(np.arange(len(kept)))
            self._index_file = None

    def add(self, photos: Sequence[int], cache: DescriptionCache, progress: Progress) -> None:
        """Index `photos`, a segment at a time; each is compared with its own segment and the earlier ones."""
        done = 0

        def step() -> None:
            nonlocal done
            done += 1
            progress("Matching", done, 2 * len(photos))

        for part in blocks(len(photos), segment.MOST_PHOTOS):
            self._add_segment(photos[part], cache, step)

    def finish(self) -> list[Stored]:
        """The segments, global index and summary of the new state."""
        if not self._segments:
            return []
        corpus = self._corpus(self._segments)
        if self._index is not None and not self._index_file:
            arrays, meta = self._index._contents()
            meta |= {"trained_on": self._trained_on, "local_share": self._index.local_share}
            self._index_file = self._store.write(vectorindex.FILE_KIND, arrays, meta)
        return [*self._files, *filter(None, [self._index_file]), corpus.write_summary(self._store)]

    def _add_segment(self, photos: Sequence[int], cache: DescriptionCache, step: Callable[[], None]) -> None:
        def encode(photo: int) -> tuple[Array, Bag, FeatureTable, Array]:
            local, vector = cache[photo]
            words = self._vocabulary._nearest_words(local.descriptors, QUERY_WORDS)
            assignments = self._vocabulary._encode(local.descriptors, words[:, :1])
            return words, assignments.bag, FeatureTable.of(local.frames, assignments), vector

        def match(i: int) -> Pairs:
            return pairs_of(corpus, first_row + i, cache[photos[i]][0], words[i], vectors[i])

        words, bags, tables, vectors = zip(*_stepping(imap(encode, photos), step), strict=True)
        new = Segment(
            Postings.of(bags, np.array(photos)), FeatureTable.join(tables), np.stack(vectors), Pairs.join([])
        )
        del bags, tables
        first_row = sum(map(len, self._segments))
        corpus = self._corpus([*self._segments, new])
        corpus.live[:] = True  # a deleted photo may come back, and then needs its pairs with these
        self._append(replace(new, pairs=Pairs.join(list(_stepping(imap(match, range(len(photos))), step)))))

    def _append(self, new: Segment) -> None:
        if count := mergeable([*map(len, self._segments), len(new)], segment.MOST_PHOTOS):
            older = [Segment.read(self._store, stored, verify=True) for stored in self._files[1 - count :]]
            new = Segment.merge([*older, new])
            del self._files[1 - count :], self._segments[1 - count :]
        self._files.append(new.write(self._store, sum(map(len, self._segments))))
        self._segments.append(Segment.read(self._store, self._files[-1], verify=False))

    def _corpus(self, segments: list[Segment]) -> Corpus:
        """With a global index that covers `segments`, retrained each time that they double."""
        ids = np.concatenate([part.postings.ids for part in segments])
        corpus = Corpus(self._vocabulary, segments, None, np.isin(ids, self._live), self._network_weight)
        scan = self._choice == "scan" or (self._choice == "auto" and len(ids) <= globalindex.SCAN_UP_TO)
        if scan or not segments[0].vectors.shape[1]:
            self._index = self._index_file = None
            return corpus
        if self._index is None or 2 * self._trained_on <= min(len(ids), globalindex.TRAINING_VECTORS):
            rows = np.random.default_rng(0).permutation(len(ids))[: globalindex.TRAINING_VECTORS]
            self._index, self._trained_on = globalindex.train(corpus.vectors(rows)), len(rows)
        missing = np.arange(len(self._index), len(ids))
        for part in blocks(len(missing), 65_536):
            self._index.add(corpus.vectors(missing[part]), missing[part])
            self._index_file = None
        corpus.global_index = self._index
        return corpus


def _stepping(items: Iterable[T], step: Callable[[], None]) -> Iterator[T]:
    for item in items:
        step()
        yield item
