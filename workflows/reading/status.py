"""A collection's state, without reading its vectors and features."""

from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
from sqlite_utils import Database

from photolode.core.errors import warn
from photolode.pipeline.models.registry import NO_MODEL, TEXT
from photolode.pipeline.storage import catalog, drafts, frames
from photolode.pipeline.storage.descriptions import STAGED
from photolode.pipeline.storage.landmarks import count_landmarks
from photolode.pipeline.storage.names import waiting_names
from photolode.pipeline.storage.photos import (
    describer,
    is_first_pass,
    next_describer,
    text_describer,
    unshown,
)
from photolode.pipeline.storage.sources import offline_folders
from photolode.pipeline.storage.store import ARRAYS, CACHE, Damaged, Store, Stored, get_setting, live_files
from photolode.workflows.results import Skipped, Status, WaitingName


def read_status(store: Store) -> Status:
    with store.transaction() as db:
        photos, files = catalog.counts(db)
        settings, (videos, key_frames) = describer(db), frames.counts(db)
        model, quality = (settings.model, settings.quality) if settings else (None, None)
        stored, cached = live_files(db, ARRAYS), live_files(db, CACHE)
        meta = {file.kind: file.meta for file in stored}
        index, roots = meta.get("vector index", {}), catalog.roots(db)
        words = {} if settings and settings.preset.defers_features else meta.get("vocabulary", {})
        text, waiting, sets = text_describer(db), next_describer(db), _photos_in_sets(store, db, stored)
        return Status(
            collection=store.folder,
            photos=photos,
            files=files,
            videos=videos,
            frames=key_frames,
            unread_videos=catalog.unread_videos(db),
            in_cloud=catalog.in_cloud(db),
            skipped=[Skipped(path=Path(path), reason=reason) for path, reason in catalog.skipped(db)],
            folders=list(map(Path, roots)),
            offline=list(map(Path, offline_folders(db))),
            excluded=get_setting(db, "excluded") or [],
            model=model,
            quality=quality,
            vocabulary=words["choice"]["vocabulary"] if words else None,
            words=words.get("words", 0),
            scoring=words.get("scoring"),
            global_index=None if model in (None, NO_MODEL) else index.get("spec", "scan"),
            local_share=index.get("local_share"),
            text_model=text.model if text else None,
            text_photos=sets.pop(TEXT, 0),
            imported=sets,
            changing_to={"model": waiting.model, "quality": waiting.quality} if waiting else None,
            changed_photos=_changed_photos(store, db) if waiting else 0,
            first_pass=is_first_pass(db),
            landmarks=count_landmarks(db),
            waiting_names=[WaitingName(id=n, name=name, reason=why) for n, name, why in waiting_names(db)],
            search_bytes=store.database.stat().st_size + sum(file.size for file in stored),
            cache_bytes=sum(file.size for file in cached if (store.folder / file.name).exists()),
        )


def first_pass_of(store: Store, db: Database) -> tuple[int, int] | None:
    """While a first pass stands in: the photos that the second has described, and all of them."""
    return (_changed_photos(store, db), catalog.counts(db)[0]) if is_first_pass(db) else None


def warn_of_first_pass(store: Store) -> None:
    with store.transaction() as db:
        if is_first_pass(db):
            warn("the first indexing has not ended, so this may miss some photos, details and crops")


def _changed_photos(store: Store, db: Database) -> int:
    """Those that the next describer has in its cache or in its draft."""
    ids = [np.array(own.meta["photos"]) for own in live_files(db, CACHE) if own.kind == STAGED]
    for stored in drafts.files_of(db, drafts.SWITCH):
        with suppress(Damaged):  # or merged just now
            ids += (
                [store.read(stored, verify=False).arrays["postings/ids"]] if stored.kind == "segment" else []
            )
    found = np.concatenate([np.empty(0, np.int64), *ids])
    return len(np.setdiff1d(found, unshown(db) + frames.later_frames(db)))


def _photos_in_sets(store: Store, db: Database, files: list[Stored]) -> dict[str, int]:
    parts = [stored for stored in files if "set" in stored.meta and "rows" in stored.meta]
    counts, gone = Counter[str](), unshown(db) + frames.later_frames(db) if parts else []
    for part in parts:
        counts[part.meta["set"]] += part.meta["rows"]
        with suppress(Damaged):  # or replaced just now
            ids = store.read(part, verify=False).arrays["ids"] if gone else np.empty(0)
            counts[part.meta["set"]] -= int(np.isin(ids, gone).sum())
    return dict(sorted(counts.items()))
