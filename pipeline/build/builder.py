"""Extend a draft of the index with described photos: segments, the global index, the graph's pairs.

Only files are written here. None is live until the caller commits the list that `finish` returns.
"""

import itertools
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TypeVar

import numpy as np

from photolode.core.segmented_array import SegmentedArray
from photolode.core.threads import batches, blocks
from photolode.core.types import I32, I64, U8, Bools, Progress
from photolode.indexing.postings import Postings, Weights
from photolode.indexing.vocabulary import Bag
from photolode.pipeline.build import results
from photolode.pipeline.build.fast_matching import pairs_by_network
from photolode.pipeline.build.matching import pairs_of
from photolode.pipeline.build.results import Result
from photolode.pipeline.build.tiers import Tiers
from photolode.pipeline.compute.executor import Executor
from photolode.pipeline.features.patch_codes import Patches, PatchTable
from photolode.pipeline.features.table import FeatureTable
from photolode.pipeline.index import global_index, segment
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
from photolode.pipeline.storage.drafts import Draft
from photolode.pipeline.storage.frames import all_frames
from photolode.pipeline.storage.store import Stored

T = TypeVar("T")

ALWAYS_WEIGHED = 50_000  # photos, up to which idf is always that of them all
_REWEIGHING = 1.125  # beyond, the growth after which it is worked out again
_ENCODED_TOGETHER, _MATCHED_TOGETHER, _NEIGHBOURED_TOGETHER = 32, 16, 256  # photos in a worker's shard


def batches_of(
    draft: Draft, settings: DescriberSettings, photos: Sequence[int], with_rest: bool = True
) -> list[list[int]]:
    """The photos of each new segment. The one that the draft has begun comes first."""
    size = segment.MOST_VECTORS if settings.preset.defers_features else segment.MOST_PHOTOS
    begun = draft.notes.get("batch", [])
    taken = set(begun) if set(begun).issubset(photos) else set()
    others = batches((photo for photo in photos if photo not in taken), size)
    return [begun] * bool(taken) + [batch for batch in others if with_rest or len(batch) == size]


class Builder:
    def __init__(
        self,
        draft: Draft,
        settings: DescriberSettings,
        encoding: Encoding,
        choice: str,
        executor: Executor,
        progress: Progress,
    ) -> None:
        """Go on from the `draft`. `choice` is the global index in `Options`."""
        self._draft, self._store, self._settings, self._encoding = draft, draft.store, settings, encoding
        self._choice, self._executor, self._progress = choice, executor, progress
        self._tiers, self._index = Tiers(draft, progress), GlobalIndex.read(draft.store, draft.files)
        self._weights: Weights | None = None
        self._weighed = 0

    def weigh_as(self, summary: Summary) -> None:
        """That of its first rows, which spares a pass over them."""
        self._weights, self._weighed = summary.weights, summary.weighed or len(summary.live)

    def add(self, photos: Sequence[int], cache: DescriptionCache) -> None:
        """Index `photos`, a batch at a time; each is compared with its own batch and all earlier photos."""
        done, is_fast = 0, self._settings.preset.defers_features

        def step(by: int = 1) -> None:
            nonlocal done
            done += by
            self._progress("Matching", done, (1 if is_fast else 2) * len(photos))

        self._tiers.merge()
        for batch in batches_of(self._draft, self._settings, photos):
            self._begin(batch)
            new = (self._of_vectors if is_fast else self._of_features)(batch, cache.part(batch), step)
            self._tiers.append(new, [results.KIND], batch=[])
            del new
            self._draft.save_if_due()
            self._tiers.merge()

    def finish(self, live: Iterable[int]) -> list[Stored]:
        """The segments, global index and summary of the new state, in which files show the `live` photos."""
        if not self._tiers.segments:
            return []
        self._tiers.merge()
        self._begin([])
        self._cover(segments := self._tiers.segments)
        self._draft.save_if_due()
        marks = np.isin(np.concatenate([own.postings.ids for own in segments]), np.fromiter(live, np.int64))
        summary = self._summary(segments, marks, Graph.of([own.pairs for own in segments], marks))
        return [*self._draft.of_kind(segment.KIND, *global_index.KINDS), summary.write(self._store)]

    def _begin(self, batch: list[int]) -> None:
        """What the draft has of another batch is dropped."""
        if self._draft.notes.get("batch", []) != batch:
            self._index = index = self._index and self._index.within(self._store, len(self._tiers))
            self._draft.change([*global_index.KINDS, results.KIND], index.files if index else (), batch=batch)

    def _of_features(self, photos: list[int], cache: DescriptionCache, step: Callable[..., None]) -> Segment:
        encode = _Encoder(self._encoding, cache, self._executor.gpu())
        encoded = list(_stepping(self._mapped("encoded", encode, photos, _ENCODED_TOGETHER), step))
        new = Segment(
            Postings.of([Bag(*own[1:4]) for own in encoded], np.array(photos)),
            FeatureTable.join([FeatureTable(*own[4:7]) for own in encoded]),
            np.stack([own[7] for own in encoded]),
            Pairs.join([]),
            PatchTable.of([Patches(own[8]) for own in encoded]),
            Links.join([]),
        )
        jobs = list(zip(itertools.count(len(self._tiers)), photos, (own[0] for own in encoded)))
        del encoded
        stills = self._stills(snapshot := self._searchable(new))

        def match(job: tuple[int, int, I32]) -> Result:
            row, photo, own_words = job
            pairs, links = pairs_of(snapshot, row, cache[photo].local, own_words, stills)
            return *vars(pairs).values(), *vars(links).values()

        found = list(_stepping(self._mapped("matched", match, jobs, _MATCHED_TOGETHER), step))
        pairs, links = [Pairs(*own[:4]) for own in found], [Links(*own[4:]) for own in found]
        return replace(new, pairs=Pairs.join(pairs), links=Links.join(links))

    def _of_vectors(self, photos: list[int], cache: DescriptionCache, step: Callable[..., None]) -> Segment:
        _, vectors, patches = zip(*map(cache.__getitem__, photos), strict=True)
        new = replace(Segment.of_vectors(np.array(photos), np.stack(vectors)), patches=PatchTable.of(patches))
        stills = self._stills(snapshot := self._searchable(new))
        rows = len(self._tiers) + np.arange(len(new))
        jobs, pairs = [rows[some] for some in blocks(len(new), _NEIGHBOURED_TOGETHER)], []

        def neighbours(own: I64) -> Result:
            return tuple(vars(pairs_by_network(snapshot, own, stills)).values())

        for own, found in zip(jobs, self._mapped("neighboured", neighbours, jobs, 1), strict=True):
            pairs.append(Pairs(*found))
            step(len(own))
        return replace(new, pairs=Pairs.join(pairs))

    def _mapped(
        self, stage: str, work: Callable[[T], Result], jobs: Sequence[T], shard: int
    ) -> Iterator[Result]:
        def rest(left: Sequence[T]) -> Generator[Result, None, None]:
            return self._executor.map(work, left, shard)

        return results.resumed(self._draft, stage, rest, jobs)

    def _stills(self, snapshot: Snapshot) -> Bools | None:
        """The rows that are no frames, if any are."""
        with self._store.transaction() as db:
            frames = all_frames(db)
        return np.isin(snapshot.ids, frames, invert=True) if frames else None

    def _searchable(self, new: Segment) -> Snapshot:
        """With all rows live: a deleted photo may come back, and then needs its pairs with these."""
        self._cover(segments := [*self._tiers.segments, new])
        self._draft.save_if_due()
        size = sum(map(len, segments))
        summary = self._summary(segments, np.ones(size, bool), Graph.without_edges(size))
        return Snapshot.of(self._settings, self._encoding, segments, summary, self._index)

    def _cover(self, segments: Sequence[Segment]) -> None:
        """Bring the global index up to date with them."""
        vectors = SegmentedArray([(own.vectors,) for own in segments], list(map(len, segments)))
        choice = self._choice if segments[0].vectors.shape[1] else "scan"
        self._index = index = covering(
            self._store, self._index, vectors.take, int(vectors.firsts[-1]), choice
        )
        self._draft.change(global_index.KINDS, index.files if index else ())

    def _weigh(self, segments: Sequence[Segment]) -> Weights:
        """Weighing all photos anew for each batch would be quadratic."""
        size, known = sum(map(len, segments)), self._weights
        lacking = size - len(known.self_scores) if known else size
        is_fresh = self._weighed == size or ALWAYS_WEIGHED < size <= _REWEIGHING * self._weighed
        if not (known and is_fresh and lacking in (0, len(segments[-1]))):
            known = Weights.of([own.postings for own in segments], self._encoding.kernel, UNRELATED)
            self._weighed = size
        elif lacking:
            known = known.extended(segments[-1].postings, self._encoding.kernel)
        self._weights = known
        return known

    def _summary(self, segments: Sequence[Segment], live: Bools, graph: Graph) -> Summary:
        weights, typical = self._weigh(segments), typical_cosine([s.vector_sum for s in segments], len(live))
        return Summary(live, weights, graph, typical, self._settings.vector_weight, self._weighed)


class _Encoder:
    def __init__(self, encoding: Encoding, cache: DescriptionCache, device: str | None) -> None:
        self._encoding, self._vocabulary = encoding, encoding.kernel.vocabulary
        self._cache, self._device = cache, device

    def __call__(self, photo: int) -> Result:
        """Its nearest words, the fields of its `Bag` and its `FeatureTable`, its vector, its patches."""
        local, vector, patches = self._cache[photo]
        words = self._nearest(local.descriptors, QUERY_WORDS)
        assignments = self._vocabulary.encode(local.descriptors, words[:, :1])
        bag = self._encoding.kernel.bag(local.descriptors, assignments)
        table, vector = FeatureTable.of(local.frames, assignments), self._encoding.vector(local, vector)
        return words, *vars(bag).values(), *vars(table).values(), vector, patches.codes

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
