"""Fill or replace a vector set beside the main one.

Vectors gather in the cache, so that a stopped run resumes. One commit then makes them all serve.
"""

from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np

from photolode.core.errors import warn
from photolode.core.threads import blocks, imap
from photolode.core.types import F32, I64, Progress
from photolode.indexing.postings import mergeable
from photolode.pipeline.compute.executor import Executor
from photolode.pipeline.index import segment
from photolode.pipeline.index.global_index import covering
from photolode.pipeline.index.vector_set import INDEX, PART, VectorSet, index_of, parts_of
from photolode.pipeline.media.decode import UnreadablePhoto
from photolode.pipeline.media.scan import Entry, is_as_indexed
from photolode.pipeline.models.describe import Describer
from photolode.pipeline.storage import catalog
from photolode.pipeline.storage.store import ARRAYS, CACHE, Change, Store, Stored, live_files

CHECKPOINT_PHOTOS = 512


def fill(
    store: Store,
    name: str,
    describer: Describer,
    entries: Mapping[str, Entry],
    global_index: str,
    executor: Executor,
    progress: Progress,
) -> None:
    """Give the set a vector for each photo that it lacks and that can be read. It needs the writer's lock."""
    about = {"set": name, "embedder": asdict(describer.settings)}
    with store.transaction() as db:
        files = [stored for stored in live_files(db) if stored.meta.get("set") == name]
    same = [s for s in files if s.kind == PART and s.meta["embedder"] == about["embedder"]]
    parts, drafts = parts_of(same, name), list(filter(store.is_whole, parts_of(same, name, CACHE)))
    live, done = catalog.photos_in(entries), _photos(store, [*parts, *drafts])
    paths = {
        e.photo: p for p, e in entries.items() if e.photo and e.photo not in done and is_as_indexed(p, e)
    }

    for part in blocks(len(wanted := list(paths)), CHECKPOINT_PHOTOS):
        made = executor.stream(partial(_embedded, describer), [paths[photo] for photo in wanted[part]], 8)
        if found := {n: vector for n, vector in zip(wanted[part], made, strict=True) if vector is not None}:
            drafts.append(_write(store, about, 0, np.array(list(found)), np.stack([*found.values()]), CACHE))
            with store.commit(Change(drafts[-1:])):
                done.update(found)
        progress("Describing", part.stop, len(wanted))

    if lacking := _photos(store, parts_of(files, name)) & (live - done):
        warn(f"the vectors {name!r} keep their old model until {len(lacking):,} photos can be read again")
        return
    index = index_of(store, files, parts)
    for draft in drafts:
        parts = _appended(store, about, parts, draft)
    if parts:
        vectors = VectorSet.read(store, parts, name, np.array(list(live)))
        index = covering(index, vectors.take, len(vectors.ids), global_index)
    listed = files + [stored for stored in drafts if stored not in files]
    meta = {"set": name, "parts": [stored.name for stored in parts]}
    kept = [*parts, index.saved(store, INDEX, meta)] if index else parts
    if {stored.name for stored in kept} != {stored.name for stored in listed}:
        with store.commit(Change([s for s in kept if s not in listed], [s for s in listed if s not in kept])):
            pass


def without(store: Store, files: Sequence[Stored], photos: Set[int]) -> Iterator[Stored]:
    """The sets' files among these, written again where they hold one of the `photos`.

    A set whose index no longer suits its parts is scanned, until `fill` gives it another.
    """
    for stored in files:
        if stored.kind == INDEX or (stored.kind == PART and not photos):
            yield stored
        elif stored.kind == PART and store.is_whole(stored):
            arrays = store.read(stored, verify=False).arrays
            kept = np.isin(arrays["ids"], list(photos), invert=True)
            if kept.all():
                yield stored
            elif kept.any():
                place, order = stored.name.partition("/")[0], stored.meta["order"]
                yield _write(store, stored.meta, order, arrays["ids"][kept], arrays["vectors"][kept], place)


def _embedded(describer: Describer, paths: Iterable[str]) -> Generator[F32 | None, None, None]:
    def attempt(path: str) -> F32 | None:
        with suppress(UnreadablePhoto, OSError, MemoryError):  # the next run tries again
            return describer.vector(path)
        return None

    with describer.one_thread_each():
        yield from imap(attempt, paths, describer.decoder.interrupt)


def _appended(store: Store, about: dict[str, Any], parts: list[Stored], draft: Stored) -> list[Stored]:
    """Merged with the last parts, as segments are."""
    sizes = [stored.meta["rows"] for stored in (*parts, draft)]
    staying = len(sizes) - max(mergeable(sizes, segment.MOST_VECTORS), 1)
    merged = [store.read(stored).arrays for stored in (*parts[staying:], draft)]
    ids, vectors = (np.concatenate([own[key] for own in merged]) for key in ("ids", "vectors"))
    order = parts[staying - 1].meta["order"] + 1 if staying else 0
    return [*parts[:staying], _write(store, about, order, ids, vectors, ARRAYS)]


def _write(store: Store, about: dict[str, Any], order: int, ids: I64, vectors: F32, place: str) -> Stored:
    arrays = {"ids": ids, "vectors": vectors, "sum": vectors.sum(axis=0, dtype=np.float64)}
    return store.write(PART, arrays, about | {"order": order, "rows": len(ids)}, place)


def _photos(store: Store, parts: Sequence[Stored]) -> set[int]:
    return {n for part in parts for n in store.read(part, trusted=["vectors"]).arrays["ids"].tolist()}
