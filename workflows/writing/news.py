"""Whether a change that the file system reports is worth a run of `index`."""

import os
from collections.abc import Iterable
from contextlib import suppress

from sqlite_utils import Database

from photolode.pipeline.compute.decoder import Decoder
from photolode.pipeline.media.cloud import IN_CLOUD, is_in_cloud
from photolode.pipeline.media.decode import UnreadablePhoto
from photolode.pipeline.media.digests import digest_of
from photolode.pipeline.media.exclusions import Exclusions
from photolode.pipeline.media.scan import inside, is_as_indexed, is_walked
from photolode.pipeline.media.sidecars import may_be_sidecar, read_sidecar
from photolode.pipeline.media.statements import SIDECAR
from photolode.pipeline.media.xmp import UnreadableSidecar
from photolode.pipeline.storage import catalog
from photolode.pipeline.storage.store import Store, get_setting


def roots_with_news(store: Store, decoder: Decoder, changes: Iterable[tuple[str, bool]]) -> set[str]:
    """Each change is a path, and whether it has newly appeared."""
    found: set[str] = set()
    with store.reading() as db:
        roots, excluded = catalog.roots(db), Exclusions(get_setting(db, "excluded") or ())
        for path, appeared in changes:
            root = max((root for root in roots if inside(path, [root])), key=len, default=None)
            if root and root not in found and root != path and is_walked(path, root, excluded):
                found |= {root} if _is_news(db, decoder, root, path, appeared) else set()
    return found


def _is_news(db: Database, decoder: Decoder, root: str, path: str, appeared: bool) -> bool:
    if os.path.isdir(path):
        return appeared
    if not (entry := catalog.entry_at(db, root, path)):
        return os.path.lexists(path) or catalog.has_files_in(db, root, path)
    if is_in_cloud(path):
        return False
    if entry.reason == IN_CLOUD:  # it has been downloaded, or deleted
        return True
    if is_as_indexed(path, entry):
        return False
    if entry.photo or entry.reason == SIDECAR or not os.path.isfile(path):
        return True
    with suppress(UnreadablePhoto, UnreadableSidecar, OSError):
        # A log or a download would else start run after run.
        return bool(read_sidecar(path) if may_be_sidecar(path) else digest_of(decoder, path))
    return False
