"""Bring the searchable files up to date with the photos: extend them, or retrain and rebuild them all."""

import os
from collections.abc import Mapping, Sequence

from photolode.core import arrayfile
from photolode.core.errors import InputError, NotFoundError, warn
from photolode.core.types import Progress
from photolode.indexing import vocabulary
from photolode.pipeline.build import training
from photolode.pipeline.build.builder import Builder
from photolode.pipeline.build.ingest import Ingest
from photolode.pipeline.build.options import Options
from photolode.pipeline.compute.executor import Executor
from photolode.pipeline.index import segment
from photolode.pipeline.index.encoding import Encoding
from photolode.pipeline.media.scan import Entry, as_found
from photolode.pipeline.models.describe import DescriberSettings
from photolode.pipeline.storage import catalog, descriptions
from photolode.pipeline.storage.landmarks import RECONSTRUCTION
from photolode.pipeline.storage.store import Change, Store, Stored, get_setting, live_files


def refresh(
    store: Store,
    entries: dict[str, Entry],
    ingest: Ingest,
    options: Options,
    damaged: Sequence[Stored],
    dropped: set[int],
    redescribed: set[int],
    executor: Executor,
    progress: Progress,
) -> tuple[Change, bool]:
    """Write what the `entries` need; nothing is live until the change is committed.

    What the `damaged` files held is made again, the `redescribed` photos are indexed anew, and nothing is
    kept of the `dropped` photos.
    Also return whether a retraining had to be put off. A new photo whose description is lost and cannot
    be made again is taken out of `entries`.
    """
    files, features = _state(store)
    words_file = next((stored for stored in files if stored.kind == vocabulary.FILE_KIND), None)
    indexed = segment.photos_in(store, [stored for stored in files if stored not in damaged]) - redescribed
    live, compact = catalog.photos_in(entries), bool(dropped)
    descriptors = sum(features[photo] for photo in live | indexed - dropped)
    suited = None if words_file in damaged or _needs_another(words_file, options, descriptors) else words_file
    rebuild = due = not suited or suited.meta["scoring"] != options.scoring
    if words_file in damaged:
        indexed = set()
    wanted = live if rebuild else live - indexed
    described = _descriptions(store, wanted, entries, ingest)
    missing = {photo for photo in wanted if photo not in described}
    with store.transaction() as db:
        committed = {photo for (photo,) in db.execute("SELECT photo FROM files")}
        settings = DescriberSettings.from_json(get_setting(db, "describer"))
    if lost := missing & committed - indexed:
        raise NotFoundError(
            f"the index cannot be rebuilt: {_unreachable(lost, entries)}; bring them back, or drop them "
            "with `photolode prune`, which takes `--forget DIR` for an offline folder"
        )
    if waiting := missing & indexed:
        cause = _unreachable(waiting, entries)
        warn(f"a retraining or another scoring is due, but {cause}; it waits until they are back")
        rebuild = False
    missing -= indexed
    for path in [path for path, entry in entries.items() if entry.photo in missing]:
        del entries[path]
    live -= missing

    files, features = _state(store)
    # What a stopped run described waits for its folder.
    pending = features.keys() - indexed - live - dropped
    forgotten = sorted(dropped | (indexed - live if rebuild else set()))
    spoilt = [*described.lost, *damaged]
    batches = [stored for stored in files if stored.kind == descriptions.KIND and stored not in spoilt]
    models = [
        stored
        for stored in files
        if stored.kind == RECONSTRUCTION
        and stored not in damaged
        and set(forgotten).isdisjoint(stored.meta["photos"])
    ]
    if (rebuild or compact) and not live:
        return _change(files, list(descriptions.compacted(store, batches, pending)), forgotten), False
    photos = sorted(live if rebuild else live - indexed)
    if rebuild:
        counts = {photo: features[photo] for photo in photos}
        if suited and options.vocabulary_checksum is None:  # only the scoring changes
            words, seen = vocabulary.Vocabulary._restore(store.read(suited)), suited.meta["trained_on"]
        else:
            words = _new_vocabulary(store, words_file, described, counts, options, executor, progress)
            seen = sum(counts.values())
        learnt = training.train_encoding(words, described, counts, options.scoring, settings.model)
        words_file = learnt.write(store, {"trained_on": seen, "choice": options.vocabulary_choice})
    assert words_file
    encoding = Encoding.restore(store.read(words_file))
    builder = Builder(store, encoding, live, options.global_index, settings.vector_weight, executor)
    builder.take_over([] if rebuild else files, damaged, compact, progress, redescribed)
    builder.add(photos, described, progress)
    kept = [words_file, *builder.finish(), *models]
    if due != rebuild or not training.is_final(_learnt_from(words_file, options, descriptors)):
        kept += descriptions.compacted(store, batches, live | pending) if rebuild or compact else batches
    else:
        kept += descriptions.compacted(store, batches, pending)
    return _change(files, kept, forgotten), due and not rebuild


def _change(files: list[Stored], kept: list[Stored], forgotten: list[int]) -> Change:
    added, removed = (
        [file for file in kept if file not in files],
        [file for file in files if file not in kept],
    )
    return Change(added, removed, forgotten or ())


def _unreachable(photos: set[int], entries: Mapping[str, Entry]) -> str:
    example = next(path for path, entry in entries.items() if entry.photo in photos)
    return f"{len(photos):,} photos are neither cached nor readable, such as {example}"


def _new_vocabulary(
    store: Store,
    words_file: Stored | None,
    described: descriptions.DescriptionCache,
    counts: Mapping[int, int],
    options: Options,
    executor: Executor,
    progress: Progress,
) -> vocabulary.Vocabulary:
    if options.vocabulary_checksum is None:
        return training.train_vocabulary(described, counts, options, executor, progress)
    if words_file and words_file.meta["choice"] == options.vocabulary_choice and store.is_whole(words_file):
        return vocabulary.Vocabulary._restore(store.read(words_file))  # the given file may be gone by now
    if not os.path.isfile(options.vocabulary):
        raise NotFoundError(
            f"the vocabulary {options.vocabulary} is gone; run `photolode index --vocabulary` with its new "
            "place, or with a method"
        )
    given = arrayfile.read(options.vocabulary, vocabulary.FILE_KIND)
    if given.checksum != options.vocabulary_checksum:
        raise InputError(f"{options.vocabulary} has changed; name it again with --vocabulary to take it")
    return vocabulary.Vocabulary._restore(given)


def _needs_another(words_file: Stored | None, options: Options, descriptors: int) -> bool:
    if not words_file or words_file.meta["choice"] != options.vocabulary_choice:
        return True
    return training.is_outgrown(_learnt_from(words_file, options, descriptors), descriptors)


def _learnt_from(words_file: Stored, options: Options, descriptors: int) -> int:
    """A vocabulary that was given, with nothing learnt around it, is never outgrown."""
    learns = options.vocabulary_checksum is None or options.scoring == "he" or words_file.meta["aggregator"]
    return words_file.meta["trained_on"] if learns else descriptors


def _state(store: Store) -> tuple[list[Stored], dict[int, int]]:
    """The live files, and each photo's number of features."""
    with store.transaction() as db:
        return live_files(db), dict(db.execute("SELECT id, features FROM photos").fetchall())


def _descriptions(
    store: Store, wanted: set[int], entries: Mapping[str, Entry], ingest: Ingest
) -> descriptions.DescriptionCache:
    """The cache, refilled from the photos where it was dropped."""
    described = descriptions.DescriptionCache(store, _state(store)[0], wanted)
    lost = {
        path: entry
        for path, entry in entries.items()
        if entry.photo in wanted and entry.photo not in described
    }
    if not lost:
        return described
    ingest.read({path: as_found(path, entry) for path, entry in lost.items()}, again=True)
    return descriptions.DescriptionCache(store, _state(store)[0], wanted)
