"""Bring the searchable files up to date with the photos: extend them, or retrain and rebuild them all."""

import warnings
from collections.abc import Mapping

from photolode.core import arrayfile
from photolode.core.errors import InputError, NotFoundError
from photolode.core.types import Progress
from photolode.indexing import vocabulary
from photolode.pipeline import cache, segment, training
from photolode.pipeline.build import Builder
from photolode.pipeline.catalog import Entry
from photolode.pipeline.ingest import Ingest
from photolode.pipeline.options import Options
from photolode.pipeline.store import Change, Store, Stored, live_files


def refresh(
    store: Store,
    entries: dict[str, Entry],
    ingest: Ingest,
    options: Options,
    damaged: bool,
    progress: Progress,
) -> tuple[Change, bool]:
    """Write what the `entries` need; nothing is live until the change is committed.

    Also return whether a retraining had to be put off. A new photo whose description is lost and cannot
    be made again is taken out of `entries`.
    """
    files, features = _state(store)
    words_file = next((stored for stored in files if stored.kind == vocabulary.FILE_KIND), None)
    segments = (
        []
        if damaged
        else [segment.Segment.read(store, file, verify=False) for file in segment.in_order(files)]
    )
    indexed = {photo for part in segments for photo in part.postings.ids.tolist()}
    live = {entry.photo for entry in entries.values() if entry.photo}
    rebuild = due = damaged or _needs_another(words_file, options, sum(features.values()))
    wanted = live if rebuild else live - indexed
    described = _descriptions(store, wanted, entries, ingest)
    missing = {photo for photo in wanted if photo not in described}
    if unreachable := missing if damaged else missing & indexed:
        example = next(path for path, entry in entries.items() if entry.photo in unreachable)
        cause = f"{len(unreachable)} photos are neither cached nor readable, such as {example}"
        if damaged:
            raise NotFoundError(f"the index cannot be rebuilt: {cause}")
        warnings.warn(
            f"the vocabulary is due for retraining, but {cause}; it waits until they are back", stacklevel=2
        )
        rebuild = False
    for path in [path for path, entry in entries.items() if entry.photo in missing - indexed]:
        del entries[path]
    live -= missing - indexed

    files, features = _state(store)
    photos = sorted(live if rebuild else live - indexed)
    if rebuild and not photos:
        return Change(removed=files, forgotten=list(features)), False
    if rebuild:
        counts = {photo: features[photo] for photo in photos}
        if options.vocabulary_checksum is None:
            words = training.train_vocabulary(described, counts, options, progress)
        elif (
            words_file
            and words_file.meta["choice"] == options.vocabulary_choice
            and store.is_whole(words_file)
        ):
            words = vocabulary.Vocabulary._restore(
                store.read(words_file)
            )  # the given file may be gone by now
        else:
            given = arrayfile.read(options.vocabulary, vocabulary.FILE_KIND)
            if given.checksum != options.vocabulary_checksum:
                raise InputError(
                    f"{options.vocabulary} has changed; name it again with --vocabulary to take it"
                )
            words = vocabulary.Vocabulary._restore(given)
        meta = {"words": len(words), "trained_on": sum(counts.values()), "choice": options.vocabulary_choice}
        words_file = store.write(vocabulary.FILE_KIND, words._arrays, meta)
    assert words_file
    words = vocabulary.Vocabulary._restore(store.read(words_file))
    builder = Builder(store, words, [] if rebuild else files, live, options.global_index)
    builder.add(photos, described, progress)
    kept = [words_file, *builder.finish()]
    if due != rebuild or not training.is_final(_learnt_from(words_file, options, sum(features.values()))):
        batches = [stored for stored in files if stored.kind == cache.KIND and stored not in described.lost]
        kept += [stored for stored in batches if not (rebuild and live.isdisjoint(stored.meta["photos"]))]
    change = Change(
        added=[stored for stored in kept if stored not in files],
        removed=[stored for stored in files if stored not in kept],
        forgotten=sorted(features.keys() - live) if rebuild else (),
    )
    return change, due and not rebuild


def _needs_another(words_file: Stored | None, options: Options, descriptors: int) -> bool:
    if not words_file or words_file.meta["choice"] != options.vocabulary_choice:
        return True
    return training.is_outgrown(_learnt_from(words_file, options, descriptors), descriptors)


def _learnt_from(words_file: Stored, options: Options, descriptors: int) -> int:
    """A vocabulary that was given counts as learnt from all there is, and so is never outgrown."""
    return words_file.meta["trained_on"] if options.vocabulary_checksum is None else descriptors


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
