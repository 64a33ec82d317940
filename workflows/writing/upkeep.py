"""`prune` and `relocate`: what only the user can tell a collection about its folders."""

import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from photolode.core.errors import InputError, NotFoundError, warn
from photolode.core.types import StrPath
from photolode.pipeline.build.survey import Library, Survey
from photolode.pipeline.index import segment
from photolode.pipeline.media.exclusions import Exclusions
from photolode.pipeline.media.scan import inside, offline_disks, offline_roots, resolve_folders
from photolode.pipeline.media.spellings import as_recorded
from photolode.pipeline.storage import catalog, photos
from photolode.pipeline.storage.frames import later_frames
from photolode.pipeline.storage.previews import Previews
from photolode.workflows.writing.write_session import WriteSession

_SAMPLE = 200  # files that are looked for in a root's new place


def prune(run: WriteSession, forget: Sequence[StrPath], dry_run: bool) -> dict[str, Any]:
    """Return the fields that a `PruneReport` adds."""
    before, library = run.entries, run.library
    folders = library.roots.union(offline_disks(library.disks))
    forgotten = [_known(folder, folders, parents=False) for folder in forget]
    roots, disks = library.roots.difference(forgotten), library.disks.keys() & forgotten
    library = replace(
        library, roots=roots, disks={d: kind for d, kind in library.disks.items() if d not in disks}
    )
    known = {
        p: entry for p, entry in before.items() if entry.root in roots and not (disks and inside(p, disks))
    }
    survey = Survey.of(library, roots, known, run.progress)
    # A photo that has only moved is not gone, and an edited one waits for `index`.
    edited = {
        p: known[p]._replace(root=e.root) for p, e in survey.unread.items() if p in known and known[p].photo
    }
    sidecars, others = run.tagging.sort_out(survey.unread, known)
    run.library, after = survey.completed(sidecars | edited | run.ingest.recognise(others))
    for folder in forgotten:
        if inside(folder, roots) and any(e.photo and inside(p, [folder]) for p, e in after.items()):
            warn(f"{folder} lies in an indexed folder, so its photos stay; `index --exclude` leaves them out")
    with run.store.transaction() as db:
        dropped, later = photos.digests(db).keys() - catalog.photos_in(after), later_frames(db)
        if dry_run:  # it holds no lock, so another run may have added photos meanwhile
            dropped -= photos.shown(db) - catalog.photos_in(before)
    damaged = [] if dry_run else run.visibly_damaged()
    if offline_roots(roots, roots):  # what a stopped run described may lie there
        sound = [stored for stored in run.files if run.store.is_whole(stored, verify=False)]
        dropped &= segment.photos_in(run.store, sound) | catalog.photos_in(before)
    if not dry_run:
        run.finish(after, damaged, dropped)
        with run.store.transaction() as db:
            known_digests = set(photos.digests(db).values())
        Previews(run.store, run.decoder).sweep(known_digests)
    gone = sorted(Path(path) for path, entry in before.items() if entry.photo in dropped)
    return {"dropped": len(dropped.difference(later)), "gone": gone}


def relocate(run: WriteSession, old: StrPath, new: StrPath) -> None:
    """`old` is a root, or a folder above some."""
    source, [target] = _known(old, run.library.roots, parents=True), resolve_folders([new])

    def moved(path: str) -> str:
        return str(target / Path(path).relative_to(source)) if inside(path, [source]) else path

    roots = {root: moved(root) for root in run.library.roots}
    moving = {path: entry for path, entry in run.entries.items() if roots[entry.root] != entry.root}
    for root in sorted(roots):
        paths = sorted(path for path, entry in moving.items() if entry.photo and entry.root == root)
        sample = paths[:: len(paths) // _SAMPLE + 1]
        absent = [moved(path) for path in sample if _size(moved(path)) != moving[path].size]
        if 2 * len(absent) > len(sample):
            cause = "has another size" if os.path.isfile(absent[0]) else "is not there"
            raise InputError(
                f"{roots[root]} does not hold the photos of {root}; for one, {absent[0]} {cause}"
            )
    staying = {path: entry for path, entry in run.entries.items() if path not in moving}
    disks = {moved(disk): kind for disk, kind in run.library.disks.items()}
    excluded = Exclusions(dict.fromkeys(map(moved, run.library.excluded.patterns)))
    run.library = Library(frozenset(roots.values()), disks, excluded)
    run.finish(
        {moved(path): entry._replace(root=roots[entry.root]) for path, entry in moving.items()} | staying
    )


def _known(folder: StrPath, roots: Collection[str], parents: bool) -> str:
    """A root's name as typed, though links may since have taken its place or gone."""
    typed = os.path.expanduser(folder)
    for root in roots:
        if Path(root) == Path(typed):  # it may be another system's, and no absolute path here
            return root
    for way in (os.path.abspath(typed), os.path.realpath(typed)) if typed else ():
        path = as_recorded(way, roots)
        if path in roots or (parents and any(inside(root, [path]) for root in roots)):
            return path
    raise NotFoundError(
        f"{typed!r} is not one of this collection's folders, which are: {', '.join(sorted(roots)) or 'none'}"
    )


def _size(path: str) -> int | None:
    return os.path.getsize(path) if os.path.isfile(path) else None
