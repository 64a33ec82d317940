"""Find the files under the roots, without opening them."""

import os
import stat
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

from photolode.core.errors import NotFoundError
from photolode.core.types import Progress, StrPath
from photolode.pipeline.catalog import Entry
from photolode.pipeline.store import DATABASE


def resolve_folders(folders: Iterable[StrPath]) -> list[str]:
    """Absolute paths, each checked to be a folder."""
    resolved = []
    for folder in folders:
        path = os.path.realpath(os.path.expanduser(folder))
        if not os.fspath(folder) or not os.path.isdir(path):
            problem = "is a file; give the folder that holds it" if os.path.isfile(path) else "does not exist"
            raise NotFoundError(f"the photo folder {path if os.fspath(folder) else repr('')} {problem}")
        resolved.append(path)
    return resolved


def surviving_roots(folders: Collection[str], roots: Collection[str]) -> set[str]:
    """A root that is gone from inside a folder to be walked was deleted, like any other subfolder."""
    present = [folder for folder in folders if os.path.isdir(folder)]
    return {root for root in {*folders, *roots} if os.path.isdir(root) or not _inside(root, present)}


def _inside(path: str, folders: Iterable[str]) -> bool:
    return any(map(Path(path).is_relative_to, folders))


def scan(
    folders: Collection[str], roots: Collection[str], known: Mapping[str, Entry], progress: Progress
) -> dict[str, Entry]:
    """The entries as they are now. One with neither photo nor reason is new or changed.

    `folders` are walked, with the `roots` inside them; a file belongs to the innermost root. Known
    files elsewhere stay as they are, and so do those in a folder that cannot be listed.
    """
    walked = {root for root in roots if os.path.isdir(root) and _inside(root, folders)}
    found: dict[str, Entry] = {}
    seen: set[str] = set(roots)
    for root in sorted(walked):
        for path, entry in _walk(root, seen):
            old = known.get(path)
            unchanged = (
                old and entry.reason is None and (old.size, old.mtime_ns) == (entry.size, entry.mtime_ns)
            )
            found[path] = old._replace(root=root) if old and unchanged else entry
            if len(found) % 1000 == 0:
                progress("Scanning", len(found), 0)
    unlisted = {path for path, entry in found.items() if entry.size is None}
    for path in known.keys() - found.keys():
        parents = [path, *map(str, Path(path).parents)]
        root = next(parent for parent in parents if parent in roots)
        if root not in walked or not unlisted.isdisjoint(parents):
            found[path] = known[path]._replace(root=root)
    return found


def failure(error: OSError) -> str:
    return (error.strerror or str(error)).lower()


def _walk(root: str, seen: set[str]) -> Iterator[tuple[str, Entry]]:
    """Follow links, but not to a folder in `seen` or above `root`. Pass over hidden files and collections."""
    folders = [root]
    linked: list[str] = []  # last, so that a folder is known by its own name where it has one
    while folders or linked:
        folder = (folders or linked).pop()
        real = os.path.realpath(folder)
        if folder != root and (real in seen or Path(root).is_relative_to(real)):
            continue
        seen.add(real)
        try:
            names = sorted(name for name in os.listdir(folder) if not name.startswith("."))
        except OSError as error:
            yield folder, Entry(root, None, None, reason=f"cannot list this folder: {failure(error)}")
            continue
        if DATABASE in names and os.path.exists(os.path.join(folder, ".lock")):
            continue
        for path in (os.path.join(folder, name) for name in names):
            try:
                status = os.stat(path)
            except OSError as error:
                yield path, Entry(root, None, None, reason=failure(error))
                continue
            if stat.S_ISDIR(status.st_mode):
                (linked if os.path.islink(path) else folders).append(path)
            else:
                reason = None if stat.S_ISREG(status.st_mode) else "not a regular file"
                yield path, Entry(root, status.st_size, status.st_mtime_ns, reason=reason)
