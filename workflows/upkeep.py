"""`prune` and `relocate`: what only the user can tell a collection about its folders."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from photolode.core.errors import InputError, NotFoundError
from photolode.core.types import StrPath
from photolode.pipeline import catalog
from photolode.pipeline.exclusions import Exclusions
from photolode.pipeline.scan import inside, resolve_folders
from photolode.workflows.revision import Revision

_SAMPLE = 200  # files that are looked for in a root's new place


def prune(run: Revision, forget: Sequence[StrPath], dry_run: bool) -> dict[str, Any]:
    """Return the fields that a `PruneReport` adds."""
    known_roots, before = set(run.roots), run.entries
    for folder in forget:
        run.roots.discard(_known(folder, known_roots, parents=False))
    known = {path: entry for path, entry in before.items() if entry.root in run.roots}
    # New files are hashed, since a photo that has only moved is not gone.
    after = run.look(run.roots, known, run.ingest.recognise)
    with run.store.transaction() as db:
        dropped = {photo for (photo,) in db.execute("SELECT id FROM photos")} - catalog.photos_in(after)
    if not dry_run:
        run.finish(after, run.visibly_damaged(), compact=bool(dropped))
    gone = sorted(Path(path) for path, entry in before.items() if entry.photo in dropped)
    return {"dropped": len(dropped), "gone": gone}


def relocate(run: Revision, old: StrPath, new: StrPath) -> None:
    """`old` is a root, or a folder above some."""
    source, [target] = _known(old, run.roots, parents=True), resolve_folders([new])

    def moved(path: str) -> str:
        under = path == source or path.startswith(os.path.join(source, ""))
        return os.path.normpath(os.path.join(target, os.path.relpath(path, source))) if under else path

    roots = {root: moved(root) for root in run.roots}
    moving = {path: entry for path, entry in run.entries.items() if roots[entry.root] != entry.root}
    photos = sorted(path for path, entry in moving.items() if entry.photo)
    sample = photos[:: len(photos) // _SAMPLE + 1]
    absent = [moved(path) for path in sample if _size(moved(path)) != moving[path].size]
    if 2 * len(absent) > len(sample):
        raise InputError(f"{target} does not hold the photos of {source}; for one, {absent[0]} is not there")
    staying = {path: entry for path, entry in run.entries.items() if path not in moving}
    run.roots = set(roots.values())
    run.excluded = Exclusions(dict.fromkeys(map(moved, run.excluded.patterns)))
    run.finish(
        {moved(path): entry._replace(root=roots[entry.root]) for path, entry in moving.items()} | staying
    )


def _known(folder: StrPath, roots: Collection[str], parents: bool) -> str:
    """A root's name as typed, though links may since have taken its place or gone."""
    typed = os.path.expanduser(folder)
    for path in (os.path.abspath(typed), os.path.realpath(typed)) if typed else ():
        if path in roots or (parents and any(inside(root, [path]) for root in roots)):
            return path
    raise NotFoundError(
        f"{typed!r} is not one of this collection's folders, which are: {', '.join(sorted(roots)) or 'none'}"
    )


def _size(path: str) -> int | None:
    return os.path.getsize(path) if os.path.isfile(path) else None
