"""Extend a snapshot with described photos: segments, the global index, the graph's pairs.

Only files are written here. None is live until the caller commits the list that `finish` returns.
"""

import itertools
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TypeVar

import numpy as np

from photolode.core.threads import blocks
from photolode.core.types import Array, Progress
from photolode.indexing import vectorindex
from photolode.indexing.factory import restore_index
from photolode.indexing.postings import Postings, Weights, mergeable
from photolode.indexing.vocabulary import Bag
from photolode.pipeline.compute.executor import Executor
from photolode.pipeline.features.table import FeatureTable
from photolode.pipeline.index import global_index, segment
from photolode.pipeline.index.encoding import Encoding
from photolode.pipeline.index.pairs import Pairs
from photolode.pipeline.index.segment import Segment
from photolode.pipeline.index.snapshot import Snapshot
from photolode.pipeline.search.compare import QUERY_WORDS, WORD_CELLS, pairs_by_vector, pairs_of
from photolode.pipeline.storage.descriptions import DescriptionCache
from photolode.pipeline.storage.store import Store, Stored

T = TypeVar("T")

_ENCODED_TOGETHER, _MATCHED_TOGETHER, _NEIGHBOURED_TOGETHER = 32, 16, 256  # photos in a worker's shard
_REWEIGHING = 1.125  # the growth after which idf is worked out again


class Builder:
    def __init__(
        self,
        store: Store,
        encoding: Encoding,
        live: set[int],
        global_index: str,
        network_weight: float,
        executor: Executor,
    ) -> None:
        """`live` are the photos that some file shows. A `network_weight` of 1 indexes their vectors alone."""
        self._executor, self._most = (
            executor,
            segment.MOST_VECTORS if network_weight == 1 else segment.MOST_PHOTOS,
        )
        self._store, self._live, self._choice = store, np.fromiter(live, np.int64), global_index
        self._encoding, self._network_weight = encoding, network_weight
        self._files: list[Stored] = []
        self._segments: list[Segment] = []
        self._index: vectorindex.VectorIndex | None = None
        self._index_file: Stored | None = None
        self._weights: Weights | None = None
        self._trained_on = self._weighed = 0

    def take_over(
        self,
        files: Sequence[Stored],
        damaged: Sequence[Stored],
        compact: bool,
        progress: Progress,
        outdated: Collection[int] = (),
    ) -> None:
        """Build on `files`, without the `outdated` photos and those of the `damaged` files.

        To `compact`, keep live photos only.
        """

        def mask(stored: Stored) -> Array:
            if stored in damaged or not (compact or outdated):
                return np.full(stored.meta["photos"], stored not in damaged)
            ids = Segment.read(self._store, stored, verify=False).postings.ids
            return np.isin(ids, list(outdated), invert=True) & (np.isin(ids, self._live) | (not compact))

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

        for part in blocks(len(photos), self._most):
            if self._network_weight == 1:
                self._add_vectors(photos[part], cache)
                progress("Matching", part.stop, len(photos))
            else:
                self._add_segment(photos[part], cache.part(photos[part]), step)

    def finish(self) -> list[Stored]:
        """The segments, global index and summary of the new state."""
        if not self._segments:
            return []
        snapshot = self._snapshot(self._segments)
        snapshot.live = np.isin(snapshot.ids, self._live)
        if self._index is not None and not self._index_file:
            arrays, meta = self._index._contents()
            meta |= {"trained_on": self._trained_on, "local_share": self._index.local_share}
            self._index_file = self._store.write(vectorindex.FILE_KIND, arrays, meta)
        return [*self._files, *filter(None, [self._index_file]), snapshot.write_summary(self._store)]

    def _add_segment(self, photos: Sequence[int], cache: DescriptionCache, step: Callable[[], None]) -> None:
        encode, first_row = (
            _Encoder(self._encoding, cache, self._executor.gpu()),
            sum(map(len, self._segments)),
        )
        encoded = _stepping(self._executor.map(encode, photos, _ENCODED_TOGETHER), step)
        words, bags, tables, vectors = zip(*encoded, strict=True)
        new = Segment(
            Postings.of(bags, np.array(photos)), FeatureTable.join(tables), np.stack(vectors), Pairs.join([])
        )
        del bags, tables
        snapshot = self._searchable(new)

        def match(job: tuple[int, int, Array]) -> Pairs:
            row, photo, own_words = job
            return pairs_of(snapshot, row, cache[photo][0], own_words, snapshot.vectors(np.array([row]))[0])

        jobs = zip(itertools.count(first_row), photos, words)
        found = _stepping(self._executor.map(match, jobs, _MATCHED_TOGETHER), step)
        self._append(replace(new, pairs=Pairs.join(list(found))))

    def _add_vectors(self, photos: Sequence[int], cache: DescriptionCache) -> None:
        new = Segment.of_vectors(np.array(photos), np.stack([cache[photo][1] for photo in photos]))
        snapshot, first_row = self._searchable(new), sum(map(len, self._segments))
        parts = [
            np.arange(own.start, own.stop) + first_row for own in blocks(len(new), _NEIGHBOURED_TOGETHER)
        ]
        pairs = self._executor.map(partial(pairs_by_vector, snapshot), parts, 1)
        self._append(replace(new, pairs=Pairs.join(list(pairs))))

    def _searchable(self, new: Segment) -> Snapshot:
        """With all rows live: a deleted photo may come back, and then needs its pairs with these."""
        snapshot = self._snapshot([*self._segments, new])
        # Weighing all photos anew for each segment would be quadratic.
        if self._weights and len(snapshot.live) <= _REWEIGHING * self._weighed:
            snapshot.weights = self._weights.extended(new.postings, self._encoding.kernel)
        else:
            self._weighed = len(snapshot.live)
        self._weights = snapshot.weights
        snapshot.typical_cosine  # noqa: B018 - once here, and not by every worker
        return snapshot

    def _append(self, new: Segment) -> None:
        if count := mergeable([*map(len, self._segments), len(new)], self._most):
            older = [Segment.read(self._store, stored, verify=True) for stored in self._files[1 - count :]]
            new = Segment.merge([*older, new])
            del self._files[1 - count :], self._segments[1 - count :]
        self._files.append(new.write(self._store, sum(map(len, self._segments))))
        self._segments.append(Segment.read(self._store, self._files[-1], verify=False))

    def _snapshot(self, segments: list[Segment]) -> Snapshot:
        """With a global index that covers `segments`, retrained each time that they double."""
        size = sum(map(len, segments))
        snapshot = Snapshot(self._encoding, segments, None, np.ones(size, bool), self._network_weight)
        scan = self._choice == "scan" or (self._choice == "auto" and size <= global_index.SCAN_UP_TO)
        if scan or not segments[0].vectors.shape[1]:
            self._index = self._index_file = None
            return snapshot
        if self._index is None or 2 * self._trained_on <= min(size, global_index.TRAINING_VECTORS):
            rows = np.random.default_rng(0).permutation(size)[: global_index.TRAINING_VECTORS]
            self._index, self._trained_on = global_index.train(snapshot.vectors(rows)), len(rows)
        missing = np.arange(len(self._index), size)
        for part in blocks(len(missing), 65_536):
            self._index.add(snapshot.vectors(missing[part]), ids=missing[part])
            self._index_file = None
        self._index._laid_out()  # once here, and not by every worker
        snapshot.global_index = self._index
        return snapshot


class _Encoder:
    def __init__(self, encoding: Encoding, cache: DescriptionCache, device: str | None) -> None:
        self._encoding, self._vocabulary = encoding, encoding.kernel.vocabulary
        self._cache, self._device = cache, device

    def __call__(self, photo: int) -> tuple[Array, Bag, FeatureTable, Array]:
        local, vector = self._cache[photo]
        words = self._nearest(local.descriptors, QUERY_WORDS)
        assignments = self._vocabulary._encode(local.descriptors, words[:, :1])
        bag = self._encoding.kernel.bag(local.descriptors, assignments)
        return words, bag, FeatureTable.of(local.frames, assignments), self._encoding.vector(local, vector)

    @cached_property
    def _nearest(self) -> Callable[[Array, int], Array]:
        if not self._device:
            return partial(self._vocabulary._nearest_words, probes=WORD_CELLS)
        from photolode.pipeline.compute.accelerator import DeviceCenters

        return DeviceCenters(self._vocabulary.centers, self._device).nearest


def _stepping(items: Iterable[T], step: Callable[[], None]) -> Iterator[T]:
    for item in items:
        step()
        yield item
