"""Bring the searchable files up to date with the photos: extend them, or retrain and rebuild them all."""

import warnings
from collections.abc import Mapping

from photolode.core.types import Progress
from photolode.indexing import vocabulary
from photolode.pipeline import cache, segment, training
from photolode.pipeline.build import Builder
from photolode.pipeline.catalog import Entry
from photolode.pipeline.ingest import Ingest
from photolode.pipeline.store import Change, Store, Stored, live_files


def refresh(
    store: Store, entries: dict[str, Entry], ingest: Ingest, global_index: str, progress: Progress
) -> Change:
    """Write what the `entries` need; nothing is live until the change is committed.

    A new photo whose description is lost and cannot be made again is taken out of `entries`.
    """
    files, features = _state(store)
    words_file = next((stored for stored in files if stored.kind == vocabulary.FILE_KIND), None)
    indexed = {
        photo
        for stored in segment.in_order(files)
        for photo in segment.Segment.read(store, stored, verify=False).postings.ids.tolist()
    }
    live = {entry.photo for entry in entries.values() if entry.photo}
    rebuild = not words_file or training.is_outgrown(
        words_file.meta["trained_on"], sum(map(features.__getitem__, live))
    )
    wanted = live if rebuild else live - indexed
    described = _descriptions(store, wanted, entries, ingest)
    missing = {photo for photo in wanted if photo not in described}
    if unreachable := missing & indexed:
        example = next(path for path, entry in entries.items() if entry.photo in unreachable)
        warnings.warn(
            f"the vocabulary is due for retraining, but {len(unreachable)} photos are neither cached nor "
            f"readable, such as {example}; a later run will retrain it once they are back",
            stacklevel=2,
        )
        rebuild = False
    for path in [path for path, entry in entries.items() if entry.photo in missing - indexed]:
        del entries[path]
    live -= missing - indexed

    files, features = _state(store)
    photos = sorted(live if rebuild else live - indexed)
    if rebuild and photos:
        counts = {photo: features[photo] for photo in photos}
        words = training.train_vocabulary(described, counts, progress)
        meta = {"words": len(words), "trained_on": sum(counts.values())}
        words_file = store.write(vocabulary.FILE_KIND, words._arrays, meta)
    if not words_file:
        return Change()
    words = vocabulary.Vocabulary._restore(store.read(words_file))
    builder = Builder(store, words, [] if rebuild else files, live, global_index)
    builder.add(photos, described, progress)
    kept = [words_file, *builder.finish()]
    if not training.is_final(words_file.meta["trained_on"]):  # else nothing will read the cache again
        kept += [stored for stored in files if stored.kind == cache.KIND and stored not in described.lost]
    return Change(
        added=[stored for stored in kept if stored not in files],
        removed=[stored for stored in files if stored not in kept],
        forgotten=sorted(features.keys() - live) if rebuild else (),
    )


def _state(store: Store) -> tuple[list[Stored], dict[int, int]]:
    """The live files, and each photo's number of features."""
    with store.transaction() as db:
        return live_files(db), dict(db.execute("SELECT id, features FROM photos").fetchall())


def _descriptions(
    store: Store, wanted: set[int], entries: Mapping[str, Entry], ingest: Ingest
) -> cache.DescriptionCache:
    """The cache, refilled from the photos where it was dropped."""
    described = cache.DescriptionCache(store, _state(store)[0], wanted)
    lost = {
        path: entry
        for path, entry in entries.items()
        if entry.photo in wanted and entry.photo not in described
    }
    if not lost:
        return described
    ingest.read(lost, again=True)
    return cache.DescriptionCache(store, _state(store)[0], wanted)
