"""One run of `index`: scan, describe, build, and one commit that makes it all live."""

import os
import warnings
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

from photolode.core.errors import InputError
from photolode.core.types import Progress
from photolode.pipeline import catalog, weights
from photolode.pipeline.decoder import Decoder
from photolode.pipeline.describe import Describer, DescriberSettings
from photolode.pipeline.ingest import Ingest
from photolode.pipeline.options import Options
from photolode.pipeline.scan import scan, surviving_roots
from photolode.pipeline.store import ARRAYS, Change, Store, get_setting, live_files, set_setting


def update(
    store: Store,
    folders: list[str],
    model: str | None,
    chosen: Mapping[str, Any],
    decoder: Decoder,
    progress: Progress,
) -> int:
    """`chosen` are the `Options` that this run changes. Return how many photos were described."""
    with store.transaction() as db:
        known_roots, before, files = catalog.roots(db), catalog.entries(db), live_files(db, ARRAYS)
        recorded, previous = get_setting(db, "describer"), Options(**get_setting(db, "options") or {})
        overdue, cached = get_setting(db, "retraining_overdue"), live_files(db)
        photos = [photo for (photo,) in db.execute("SELECT id FROM photos")]
    if not folders and not known_roots:
        raise InputError("name a folder of photos to index")
    roots = surviving_roots(folders or known_roots, known_roots)
    for root in [] if folders else sorted(roots):
        if not os.path.isdir(root):
            warnings.warn(f"the photo folder {root} is not there; its photos stay as they were", stacklevel=3)

    options = replace(previous, **chosen)
    settings = DescriberSettings.from_json(recorded) if recorded else DescriberSettings()
    restart = not files and model not in (None, settings.model)
    if model:
        settings = DescriberSettings(model) if restart else settings.with_model(model)
    if chosen.get("global_index") == "lopq" and settings.model == weights.NO_MODEL:
        raise InputError("multi-LOPQ indexes global vectors, and --model none makes none")
    if chosen.get("words") and options.vocabulary_checksum is not None:
        raise InputError(
            f"the vocabulary {options.vocabulary} has its own size; to set --words, name a method"
        )
    describer = Describer(settings, decoder)

    def commit(change: Change, after: Mapping[str, catalog.Entry], overdue: bool) -> None:
        with store.commit(change) as db:
            catalog.update(db, roots, before, after)
            set_setting(db, "describer", asdict(describer.settings))
            set_setting(db, "options", asdict(options))
            set_setting(db, "retraining_overdue", overdue)

    if not files:  # there is no index to protect yet, and a bare `index` can then resume this run
        kept = {path: entry for path, entry in before.items() if entry.root in roots}
        commit(Change(removed=cached, forgotten=photos) if restart else Change(), kept, overdue=False)
        before = kept

    ingest = Ingest(store, describer, decoder, progress)
    after = scan(folders or roots, roots, before, progress)
    after |= ingest.read(
        {path: entry for path, entry in after.items() if not entry.photo and not entry.reason}
    )
    damaged = [file.name for file in files if not store.is_whole(file, verify=False)]
    if damaged:
        warnings.warn(
            f"{store.folder / damaged[0]} is missing or damaged; rebuilding the index", stacklevel=3
        )
    if damaged or overdue or options != previous or _photos(after) != _photos(before):
        from photolode.pipeline.refresh import refresh  # numba is slow to import, and most runs bring no news

        change, overdue = refresh(store, after, ingest, options, bool(damaged), progress)
        commit(change, after, overdue)
    else:
        commit(Change(), after, overdue=False)
    return ingest.described


def _photos(entries: Mapping[str, catalog.Entry]) -> set[int]:
    return {entry.photo for entry in entries.values() if entry.photo}
