"""One run of `index`: scan, describe, build, and one commit that makes it all live."""

import os
import warnings
from dataclasses import asdict

from photolode.core.errors import InputError
from photolode.core.types import Progress
from photolode.pipeline import catalog, weights
from photolode.pipeline.decoder import Decoder
from photolode.pipeline.describe import Describer, DescriberSettings
from photolode.pipeline.ingest import Ingest
from photolode.pipeline.scan import scan
from photolode.pipeline.store import Change, Store, get_setting, set_setting


def update(
    store: Store,
    folders: list[str],
    model: str | None,
    global_index: str | None,
    decoder: Decoder,
    progress: Progress,
) -> int:
    """Return how many photos were described."""
    with store.transaction() as db:
        roots, before = catalog.roots(db), catalog.entries(db)
        recorded, recorded_index = get_setting(db, "describer"), get_setting(db, "global_index")
        has_photos = db.table("photos").count > 0
    if not folders and not roots:
        raise InputError("name a folder of photos to index")
    for root in [] if folders else roots:
        if not os.path.isdir(root):
            warnings.warn(f"the photo folder {root} is not there; its photos stay as they were", stacklevel=3)
    settings = DescriberSettings.from_json(recorded) if recorded else DescriberSettings()
    if model:
        settings = settings.with_model(model) if has_photos else DescriberSettings(model)
    if global_index == "lopq" and settings.model == weights.NO_MODEL:
        raise InputError("multi-LOPQ indexes global vectors, and --model none makes none")
    global_index = global_index or recorded_index or "auto"
    describer = Describer(settings, decoder)
    ingest = Ingest(store, describer, decoder, progress)

    after = scan(folders or roots, {*roots, *folders}, before, progress)
    after |= ingest.read(
        {path: entry for path, entry in after.items() if not entry.photo and not entry.reason}
    )
    live = {entry.photo for entry in after.values()}
    if (
        live - {None} == {entry.photo for entry in before.values()} - {None}
        and global_index == recorded_index
    ):
        change = Change()
    else:
        from photolode.pipeline.refresh import (
            refresh,
        )  # numba is slow to import, and most nights bring no news

        change = refresh(store, after, ingest, global_index, progress)
    with store.commit(change) as db:
        catalog.update(db, folders, before, after)
        set_setting(db, "describer", asdict(describer.settings))
        set_setting(db, "global_index", global_index)
    return ingest.described
