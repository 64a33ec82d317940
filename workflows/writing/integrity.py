"""`verify`: check every byte of a collection, and make again what is damaged."""

import hashlib
from collections.abc import Iterator
from contextlib import ExitStack, closing, nullcontext, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from photolode.core.errors import BusyError, UnwritableError, failure, warn
from photolode.core.threads import imap
from photolode.core.types import Progress, StrPath, silent
from photolode.pipeline.compute.decoder import Decoder
from photolode.pipeline.compute.executor import Executor
from photolode.pipeline.media.scan import is_as_indexed
from photolode.pipeline.models.registry import TEXT
from photolode.pipeline.storage import catalog, safecopy
from photolode.pipeline.storage.photos import digests, shown
from photolode.pipeline.storage.safecopy import Standing
from photolode.pipeline.storage.store import CACHE, Damaged, Store, Stored, live_files
from photolode.workflows.results import Damage, VerifyReport


def verify_collection(
    path: StrPath, *, repair: bool = False, photos: bool = False, progress: Progress = silent
) -> VerifyReport:
    """Check the database and every stored file. It also works on a collection too damaged to open.

    Args:
        path: the collection's folder.
        repair: restore the database from its copy, and rebuild the other files.
        photos: also read the photos, and name those whose content changed while size and time did not.
        progress: called as `progress(stage, done, total)`.

    Returns:
        How many files were checked, and each that is damaged.

    Raises:
        NotFoundError: there is no collection at `path`.
        BusyError: another run is writing to it.
        OSError: `repair` cannot write there.
        FormatError: it comes from a newer Photolode, or is beyond repair.
    """
    store = Store(path)
    store.require()
    with ExitStack() as held:
        try:
            held.enter_context(store.locked())
        except UnwritableError:
            if repair:
                raise
            return _without_lock(store, photos, progress)
        return _verify(store, repair, photos, progress)


def _without_lock(store: Store, photos: bool, progress: Progress) -> VerifyReport:
    """Where this user cannot write, another still may, and remove a file that was listed."""

    def state() -> str | None:
        with suppress(Damaged):
            return store.version()
        return None

    before, report = state(), _verify(store, False, photos, progress)
    if report.damaged and state() != before:
        raise BusyError(f"another run wrote to {store.folder} meanwhile; try again when it ends")
    return report


def _verify(store: Store, repair: bool, photos: bool, progress: Progress) -> VerifyReport:
    found = _database_damage(store)
    if any(damage.path == store.database for damage in found):
        if not repair:  # its list of files cannot be trusted
            return VerifyReport(collection=store.folder, checked=2, damaged=found)
        store.restore_database()
    with store.transaction() as db:
        files = [
            stored  # the cache is the user's to delete
            for stored in live_files(db)
            if not stored.name.startswith(CACHE) or (store.folder / stored.name).exists()
        ]
    faults = list(_file_damage(store, files, progress)) or list(_mismatch(store, files))
    found += [damage for _, damage in faults]
    if repair and found:
        _rebuild(store, [stored for stored, _ in faults], progress)
        found = [replace(damage, repaired=True) for damage in found]
    read, rotten = _photo_damage(store, progress) if photos else (0, [])
    return VerifyReport(collection=store.folder, checked=2 + len(files) + read, damaged=found + rotten)


def _database_damage(store: Store) -> list[Damage]:
    found, copy = [], store.folder / safecopy.NAME
    try:
        standing = store.check(thorough=True)
    except Damaged as error:
        found.append(Damage(path=store.database, reason=error.reason))
    else:
        if standing is Standing.TOUCHED:
            found.append(Damage(path=store.database, reason=standing.value))
        elif standing is Standing.AHEAD and not copy.exists():  # the first run was stopped
            return []
    if reason := safecopy.damage(store.folder):
        found.append(Damage(path=copy, reason=reason))
    return found


def _file_damage(store: Store, files: list[Stored], progress: Progress) -> Iterator[tuple[Stored, Damage]]:
    for done, stored in enumerate(files, 1):
        try:
            store.read(stored)
        except Damaged as error:
            yield stored, Damage(path=error.path, reason=error.reason)
        progress("Verifying", done, len(files))


def _mismatch(store: Store, files: list[Stored]) -> Iterator[tuple[Stored, Damage]]:
    """Whether whole files also offer just the photos that the database lists."""
    segments = sorted((file for file in files if file.kind == "segment"), key=lambda f: f.meta["first_row"])
    for summary in (file for file in files if file.kind == "summary"):
        ids = np.concatenate([store.read(file, verify=False).arrays["postings/ids"] for file in segments])
        live = store.read(summary).arrays["live"]
        with store.transaction() as db:
            listed = sorted(shown(db))
        if len(live) != len(ids) or sorted(ids[live].tolist()) != listed:
            yield (
                summary,
                Damage(path=store.folder / summary.name, reason="its photos are not those of the database"),
            )


def _rebuild(store: Store, damaged: list[Stored], progress: Progress) -> None:
    from photolode.pipeline.build.text_vectors import fill
    from photolode.workflows.writing.write_session import WriteSession

    store.renew_copy(verify=True)
    with store.revising(), closing(Decoder()) as decoder:
        if damaged:
            run = WriteSession(store, decoder, progress)
            run.finish(dict(run.entries), damaged)
        if any(stored.meta.get("set") == TEXT for stored in damaged):
            fill(store, decoder, Executor("cpu"), nullcontext, progress)


def _photo_damage(store: Store, progress: Progress) -> tuple[int, list[Damage]]:
    """Files that are gone, offline or edited are the business of `index`."""
    with store.transaction() as db:
        entries, known = catalog.entries(db), digests(db)
    wanted = {path: known[entry.photo] for path, entry in sorted(entries.items()) if entry.photo}
    paths = [path for path in wanted if is_as_indexed(path, entries[path])]
    if unread := len(wanted) - len(paths):
        warn(f"not checked, as offline, in the cloud, gone or edited: {unread:,} of the photo files")

    def fault(path: str) -> str | None:
        try:
            with open(path, "rb") as file:
                same = hashlib.file_digest(file, "sha256").hexdigest() == wanted[path]
        except OSError as error:
            return failure(error)
        return None if same else "its content has changed, though its size and time have not"

    found = []
    for done, (path, reason) in enumerate(zip(paths, imap(fault, paths), strict=True), 1):
        found += [Damage(path=Path(path), reason=reason)] if reason else []
        progress("Reading", done, len(paths))
    return len(paths), found
