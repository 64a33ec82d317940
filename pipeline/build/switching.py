"""Change a collection's model or quality.

The photos are described again into batches of their own, and a new index is built beside the old one, which
serves meanwhile. One commit makes it live. Photos keep their ids, and so their landmarks.
"""

import shutil
from collections.abc import Mapping
from dataclasses import asdict, replace

from photolode.core.types import Progress
from photolode.indexing.vocabulary import FILE_KIND as VOCABULARY
from photolode.pipeline.build.execute import execute, taken_up
from photolode.pipeline.build.ingest import Ingest
from photolode.pipeline.build.plan import Plan
from photolode.pipeline.build.settings import Options
from photolode.pipeline.build.site import Site
from photolode.pipeline.build.turns import Turns, oldest_first
from photolode.pipeline.compute.executor import Executor
from photolode.pipeline.index import segment
from photolode.pipeline.media.scan import Entry, is_as_indexed
from photolode.pipeline.models.describe import Describer
from photolode.pipeline.storage import descriptions, drafts, photos
from photolode.pipeline.storage.descriptions import STAGED, DescriptionCache
from photolode.pipeline.storage.store import CACHE, FEATURES, Change, Store, Stored, live_files, set_setting


def switch(
    store: Store,
    describer: Describer,
    options: Options,
    entries: Mapping[str, Entry],
    executor: Executor,
    progress: Progress,
) -> tuple[int, list[str]]:
    """For a writer that has committed the `entries`.

    Return the number of photos that it described, and the files without which it cannot take over.
    """
    site = Site(store, describer, executor, progress, staged=True)
    ingest = Ingest(store, describer, executor, progress, staged=True)
    settings, options = describer.settings, options.suited(describer.settings)
    plan = replace(  # the old index's number of descriptors says nothing of the new one's
        Plan.of(store, entries, options),
        descriptors=0,
        words_suit=False,
        rebuild=True,
        vectors_only=settings.preset.defers_features,
    )
    *_, due = taken_up(site, plan)
    paths = {e.photo: p for p, e in entries.items() if due.intersection(e.photos) and is_as_indexed(p, e)}
    files = oldest_first({path: entries[path] for path in paths.values()})
    ingest.read(files, again=True, frames=due, turn=Turns(site, lambda _: plan))
    (construction, cache, due), live = taken_up(site, plan), plan.live
    if lacking := sorted(path for path, entry in entries.items() if due.intersection(entry.photos)):
        return ingest.described, lacking
    change = execute(site, construction, cache)
    with store.transaction() as db:
        batches = [stored for stored in live_files(db, CACHE) if stored.kind in (STAGED, descriptions.KIND)]
    added = [stored for stored in change.added if stored.kind != descriptions.KIND]
    if any(plan.keeps_descriptions(stored) for stored in added if stored.kind == VOCABULARY):
        added += _promoted(store, batches, live)
    counts = segment.feature_counts(store, added)
    with store.commit(Change(added, [*change.removed, *batches], change.forgotten)) as db:
        drafts.discard(db, construction.superseded)
        photos.set_feature_counts(db, counts)
        photos.mark_checked(db, live)
        set_setting(db, "describer", asdict(settings))
        set_setting(db, "options", asdict(options))
        set_setting(db, "retraining_overdue", False)
        set_setting(db, "next_describer", None)
        set_setting(db, "first_pass", False)
    if not settings.preset.defers_features:
        shutil.rmtree(store.folder / FEATURES, ignore_errors=True)
    return ingest.described, []


def _promoted(store: Store, batches: list[Stored], live: set[int]) -> list[Stored]:
    """The staged ones, as those that a retraining reads."""
    cache = DescriptionCache(store, batches, live, STAGED)
    shares = (
        {n for n in own.meta["photos"] if n in live and n in cache} for own in batches if own.kind == STAGED
    )
    return [descriptions.write_batch(store, {n: cache[n] for n in sorted(own)}) for own in shares if own]
