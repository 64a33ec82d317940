"""Extend a snapshot with described photos: segments, the global index, the graph's pairs.

Only files are written here. None is live until the caller commits the list that `finish` returns.
"""

import itertools
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TypeVar

import numpy as np

from photolode.core.segmented_array import SegmentedArray
from photolode.core.threads import blocks
from photolode.core.types import F32, I32, U8, Bools, Progress
from photolode.indexing import vectorindex
from photolode.indexing.postings import Postings, Weights, mergeable
from photolode.indexing.vocabulary import Bag
from photolode.pipeline.build.fast_matching import pairs_by_network
from photolode.pipeline.build.matching import pairs_of
from photolode.pipeline.compute.executor import Executor
from photolode.pipeline.features.patch_codes import Patches, PatchTable
from photolode.pipeline.features.table import FeatureTable
from photolode.pipeline.index import segment
from photolode.pipeline.index.encoding import Encoding
from photolode.pipeline.index.global_index import GlobalIndex, covering
from photolode.pipeline.index.graph import Graph
from photolode.pipeline.index.links import Links
from photolode.pipeline.index.pairs import Pairs
from photolode.pipeline.index.segment import Segment
from photolode.pipeline.index.snapshot import Snapshot, Summary
from photolode.pipeline.index.vector_set import UNRELATED, typical_cosine
from photolode.pipeline.models.presets import DescriberSettings
from photolode.pipeline.search.query import QUERY_WORDS, WORD_CELLS
from photolode.pipeline.storage.descriptions import DescriptionCache
from photolode.pipeline.storage.frames import all_frames
from photolode.pipeline.storage.store import Store, Stored

T = TypeVar("T")

_ENCODED_TOGETHER, _MATCHED_TOGETHER, _NEIGHBOURED_TOGETHER = 32, 16, 256  # photos in a worker's shard
_REWEIGHING = 1.125  # the growth after which idf is worked out again


class Builder:
    def __init__(
        self,
        store: Store,
        settings: DescriberSettings,
        encoding: Encoding,
        live: set[int],
        global_index: str,
        executor: Executor,
    ) -> None:
        """`live` are the photos that some file shows. `global_index` is the choice in `Options`."""
        self._store, self._settings, self._encoding, self._executor = store, settings, encoding, executor
        self._live, self._choice = np.fromiter(live, np.int64), global_index
        self._most = segment.MOST_VECTORS if settings.preset.defers_features else segment.MOST_PHOTOS
        self._files: list[Stored] = []
        self._segments: list[Segment] = []
        self._index: GlobalIndex | None = None
        self._weights: Weights | None = None
        self._weighed = 0
        with store.transaction() as db:
            self._frames = all_frames(db)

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

        def mask(stored: Stored) -> Bools:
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
                self._index = GlobalIndex.read(self._store, stored)
        if self._index and not kept.all():
            self._index.clear()

    def add(self, photos: Sequence[int], cache: DescriptionCache, progress: Progress) -> None:
        """Index `photos`, a segment at a time; each is compared with its own segment and the earlier ones."""
        done = 0

        def step() -> None:
            nonlocal done
            done += 1
            progress("Matching", done, 2 * len(photos))

        for part in blocks(len(photos), self._most):
            if self._settings.preset.defers_features:
                self._add_vectors(photos[part], cache)
                progress("Matching", part.stop, len(photos))
            else:
                self._add_segment(photos[part], cache.part(photos[part]), step)

    def finish(self) -> list[Stored]:
        """The segments, global index and summary of the new state."""
        if not self._segments:
            return []
        self._cover(self._segments)
        live = np.isin(np.concatenate([own.postings.ids for own in self._segments]), self._live)
        pairs = Pairs.join([own.pairs for own in self._segments])
        summary = self._summary(self._segments, live, self._weigh(self._segments), pairs)
        index = [self._index.saved(self._store, vectorindex.FILE_KIND, {})] if self._index else []
        return [*self._files, *index, summary.write(self._store)]

    def _add_segment(self, photos: Sequence[int], cache: DescriptionCache, step: Callable[[], None]) -> None:
        encode, first_row = (
            _Encoder(self._encoding, cache, self._executor.gpu()),
            sum(map(len, self._segments)),
        )
        encoded = _stepping(self._executor.map(encode, photos, _ENCODED_TOGETHER), step)
        words, bags, tables, vectors, patches = zip(*encoded, strict=True)
        new = Segment(
            Postings.of(bags, np.array(photos)),
            FeatureTable.join(tables),
            np.stack(vectors),
            Pairs.join([]),
            PatchTable.of(patches),
            Links.join([]),
        )
        del bags, tables
        stills = self._stills(snapshot := self._searchable(new))

        def match(job: tuple[int, int, I32]) -> tuple[Pairs, Links]:
            row, photo, own_words = job
            return pairs_of(snapshot, row, cache[photo].local, own_words, stills)

        jobs = zip(itertools.count(first_row), photos, words)
        pairs, links = zip(*_stepping(self._executor.map(match, jobs, _MATCHED_TOGETHER), step), strict=True)
        self._append(replace(new, pairs=Pairs.join(pairs), links=Links.join(links)))

    def _add_vectors(self, photos: Sequence[int], cache: DescriptionCache) -> None:
        _, vectors, patches = zip(*map(cache.__getitem__, photos), strict=True)
        new = replace(Segment.of_vectors(np.array(photos), np.stack(vectors)), patches=PatchTable.of(patches))
        snapshot, first_row = self._searchable(new), sum(map(len, self._segments))
        parts = [
            np.arange(own.start, own.stop) + first_row for own in blocks(len(new), _NEIGHBOURED_TOGETHER)
        ]
        pairs = self._executor.map(
            partial(pairs_by_network, snapshot, stills=self._stills(snapshot)), parts, 1
        )
        self._append(replace(new, pairs=Pairs.join(list(pairs))))

    def _stills(self, snapshot: Snapshot) -> Bools | None:
        """The rows that are no frames, if any are."""
        return np.isin(snapshot.ids, self._frames, invert=True) if self._frames else None

    def _searchable(self, new: Segment) -> Snapshot:
        """With all rows live: a deleted photo may come back, and then needs its pairs with these."""
        self._cover(segments := [*self._segments, new])
        size = sum(map(len, segments))
        # Weighing all photos anew for each segment would be quadratic.
        if self._weights and size <= _REWEIGHING * self._weighed:
            self._weights = self._weights.extended(new.postings, self._encoding.kernel)
        else:
            self._weights, self._weighed = self._weigh(segments), size
        summary = self._summary(segments, np.ones(size, bool), self._weights, Pairs.join([]))
        return Snapshot.of(self._settings, self._encoding, segments, summary, self._index)

    def _append(self, new: Segment) -> None:
        if count := mergeable([*map(len, self._segments), len(new)], self._most):
            older = [Segment.read(self._store, stored, verify=True) for stored in self._files[1 - count :]]
            new = Segment.merge([*older, new])
            del self._files[1 - count :], self._segments[1 - count :]
        self._files.append(new.write(self._store, sum(map(len, self._segments))))
        self._segments.append(Segment.read(self._store, self._files[-1], verify=False))

    def _cover(self, segments: Sequence[Segment]) -> None:
        """Bring the global index up to date with them."""
        vectors = SegmentedArray([(own.vectors,) for own in segments], list(map(len, segments)))
        choice = self._choice if segments[0].vectors.shape[1] else "scan"
        self._index = covering(self._index, vectors.take, sum(map(len, segments)), choice)

    def _weigh(self, segments: Sequence[Segment]) -> Weights:
        return Weights.of([own.postings for own in segments], self._encoding.kernel, UNRELATED)

    def _summary(self, segments: Sequence[Segment], live: Bools, weights: Weights, pairs: Pairs) -> Summary:
        typical = typical_cosine([own.vector_sum for own in segments], len(live))
        return Summary(live, weights, Graph.of(pairs, live), typical, self._settings.vector_weight)


class _Encoder:
    def __init__(self, encoding: Encoding, cache: DescriptionCache, device: str | None) -> None:
        self._encoding, self._vocabulary = encoding, encoding.kernel.vocabulary
        self._cache, self._device = cache, device

    def __call__(self, photo: int) -> tuple[I32, Bag, FeatureTable, F32, Patches]:
        local, vector, patches = self._cache[photo]
        words = self._nearest(local.descriptors, QUERY_WORDS)
        assignments = self._vocabulary.encode(local.descriptors, words[:, :1])
        bag = self._encoding.kernel.bag(local.descriptors, assignments)
        return (
            words,
            bag,
            FeatureTable.of(local.frames, assignments),
            self._encoding.vector(local, vector),
            patches,
        )

    @cached_property
    def _nearest(self) -> Callable[[U8, int], I32]:
        if not self._device:
            return partial(self._vocabulary.nearest, probes=WORD_CELLS)
        from photolode.pipeline.compute.accelerator import DeviceCenters

        return DeviceCenters(self._vocabulary.centers, self._device).nearest


def _stepping(items: Iterable[T], step: Callable[[], None]) -> Iterator[T]:
    for item in items:
        step()
        yield item
