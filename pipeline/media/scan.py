"""Find the files under the roots, without opening them."""

import os
import stat
from collections import Counter, defaultdict
from collections.abc import Collection, Container, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from photolode.core.errors import NotFoundError, failure
from photolode.core.types import Progress, StrPath
from photolode.pipeline.media.cloud import IN_CLOUD, is_placeholder, stood_for, with_stood_for
from photolode.pipeline.media.containers import Frame, Source
from photolode.pipeline.media.exclusions import Exclusions, is_clutter
from photolode.pipeline.media.libraries import is_derived
from photolode.pipeline.media.spellings import as_recorded

LINKS_MARKER = ".photolode-links"  # in a folder that `export landmarks` has filled
JOURNAL = "photolode-journal.txt"  # in one that `duplicates --move-to` has filled
DATABASE = "collection.db"  # in a collection
_BESIDE_DATABASE = frozenset({"collection.copy", "arrays", ".lock"})  # Windows keeps no lock's file
_JUNCTION = 0xA0000003  # the tag of Windows' other kind of link to a folder


class Entry(NamedTuple):
    """What is known of a file: its photo, or the reason why it has none."""

    root: str
    size: int | None
    mtime_ns: int | None
    photo: int | None = None
    reason: str | None = None
    frames: tuple[tuple[int, float], ...] = ()  # a video's, with their seconds; the first is its `photo`

    @property
    def photos(self) -> list[int]:
        """All that it shows."""
        return [photo for photo, _ in self.frames] or [self.photo] if self.photo else []


def resolve_folders(folders: Iterable[StrPath], roots: Collection[str] = ()) -> list[str]:
    """Absolute paths, each checked to be a folder or one of the `roots`, which may be offline."""
    resolved = []
    for folder in folders:
        path = as_recorded(os.path.realpath(os.path.expanduser(folder)), roots)
        if not os.fspath(folder) or not (os.path.isdir(path) or path in roots):
            problem = "is a file; give the folder that holds it" if os.path.isfile(path) else "does not exist"
            raise NotFoundError(f"the photo folder {path if os.fspath(folder) else repr('')} {problem}")
        resolved.append(path)
    return resolved


def islink(path: str) -> bool:
    """Also for a junction, which `os.path.islink` takes for a folder."""
    with suppress(OSError):
        status = os.lstat(path)
        return stat.S_ISLNK(status.st_mode) or getattr(status, "st_reparse_tag", 0) == _JUNCTION
    return False


def offline_roots(roots: Iterable[str], with_photos: Container[str]) -> list[str]:
    """Those that are missing, or that had photos and now look like the mount point of an absent disk."""
    return sorted(
        root for root in roots if (_is_bare(root) if root in with_photos else not os.path.isdir(root))
    )


def offline_disks(disks: Mapping[str, str]) -> list[str]:
    """Of those from `disks_under`. A link that is itself gone was removed on purpose."""
    return offline_roots([path for path, kind in disks.items() if kind == "mount" or islink(path)], disks)


def disks_under(roots: Container[str], files: Iterable[str]) -> dict[str, str]:
    """The folders between `files` and their roots that can be unplugged: each a "link" or a "mount"."""
    folders: set[str] = set()
    for folder in set(map(os.path.dirname, files)):
        while folder not in roots and folder not in folders:
            folders.add(folder)
            folder = os.path.dirname(folder)
    return {f: "link" if islink(f) else "mount" for f in sorted(folders) if islink(f) or os.path.ismount(f)}


def _is_bare(root: str) -> bool:
    """Whether it shows no file at any depth."""
    folders = [root]
    while folders:
        with suppress(OSError), os.scandir(folders.pop()) as found:
            for entry in (entry for entry in found if not is_clutter(entry.name) or stood_for(entry.name)):
                if not entry.is_dir(follow_symlinks=False):
                    return False
                folders.append(entry.path)
    return True


def inside(path: str, folders: Iterable[str]) -> bool:
    return any(map(Path(path).is_relative_to, folders))


def scan(
    walked: Collection[str],
    roots: Collection[str],
    known: Mapping[str, Entry],
    unplugged: Iterable[str],
    excluded: Exclusions,
    progress: Progress,
) -> dict[str, Entry]:
    """The entries as they are now. One with neither photo nor reason is new or changed.

    A file belongs to the innermost of the `roots`. Known files of the roots that are not `walked` stay
    as they are, and so do those in a folder that is `unplugged` or cannot be listed. So do those that
    have gone to the cloud.
    """
    found: dict[str, Entry] = {}
    seen: set[str] = set(roots)
    for root in sorted(walked):
        for path, entry in _walk(root, seen, excluded):
            old = known.get(path)
            found[path] = old._replace(root=root) if old and _still_holds(old, entry) else entry
            if len(found) % 1000 == 0:
                progress("Scanning", len(found), 0)
    unlisted = {path for path, entry in found.items() if entry.size is None}.union(unplugged)

    @cache
    def fate(folder: str) -> tuple[str, bool]:
        """Its root, and whether its files were looked for."""
        if folder in roots:
            return folder, folder in walked and folder not in unlisted
        root, searched = fate(os.path.dirname(folder))
        return root, searched and folder not in unlisted

    gone = {}
    for path in known.keys() - found.keys():
        root, searched = fate(path if path in roots else os.path.dirname(path))
        if not searched:
            found[path] = known[path]._replace(root=root)
        elif _was_read(known[path]):
            gone[path] = known[path]
    if gone:
        found |= _moved_in_cloud(gone, {path: own for path, own in found.items() if own.reason == IN_CLOUD})
    return found


def _was_read(entry: Entry) -> bool:
    return entry.mtime_ns is not None and entry.reason != IN_CLOUD


def _still_holds(old: Entry, new: Entry) -> bool:
    """An edit that is only in the cloud shows once it is here, since the old size and time stay."""
    is_same = new.reason is None and (old.size, old.mtime_ns) == (new.size, new.mtime_ns)
    return (is_same or new.reason == IN_CLOUD) and _was_read(old)


def _moved_in_cloud(gone: Mapping[str, Entry], placeholders: Mapping[str, Entry]) -> dict[str, Entry]:
    """Their content cannot tell which of the files that are `gone` they are.

    So it goes by name, size and time; for one that was renamed, by size and time; and for a stub, which has
    neither, by name. Where files of different content would fit, none is taken.
    """

    def marks(path: str, entry: Entry) -> list[object]:
        name, stamp = os.path.basename(path), (entry.size, (entry.mtime_ns or 0) // 10**9)
        return [name] if entry.mtime_ns is None else [(name, stamp), stamp, name]

    fitting: dict[object, dict[object, Entry]] = defaultdict(dict)
    for path, entry in gone.items():
        for mark in marks(path, entry):
            fitting[mark][entry.photo or entry.reason] = entry
    claims = Counter(mark for path, entry in placeholders.items() for mark in marks(path, entry)[-2:])
    found = {}
    for path, entry in placeholders.items():
        for mark in marks(path, entry)[:2]:
            if len(fitting[mark]) == 1 and claims[mark] <= 1:
                [old] = fitting[mark].values()
                found[path] = old._replace(root=entry.root)
                break
    return found


def is_passed_over(path: str, root: str, excluded: Exclusions) -> bool:
    """Whether a walk from `root` leaves this file out on purpose."""
    real = os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
    return excluded.cover(path, root) or (is_derived(real) and not is_derived(root, is_folder=True))


def is_walked(path: str, root: str, excluded: Exclusions) -> bool:
    """Whether a walk from `root` would come to this path, which need not exist."""
    steps = [step for step in (Path(path), *Path(path).parents) if Path(root) in step.parents]
    return not is_passed_over(path, root, excluded) and not any(
        is_clutter(step.name)
        or _is_hidden(step)
        or any(os.path.exists(step / own) for own in (DATABASE, LINKS_MARKER, JOURNAL))
        for step in steps
    )


def sources_in(entries: Mapping[str, Entry], wanted: Container[int]) -> dict[int, Source]:
    """What to decode for each of the `wanted` photos that a file still holds as it was indexed."""
    found: dict[int, Source] = {}
    for path, entry in entries.items():
        if entry.photo and any(photo in wanted for photo in entry.photos) and is_as_indexed(path, entry):
            if entry.frames:
                found.update((photo, Frame(path, at)) for photo, at in entry.frames if photo in wanted)
            else:
                found[entry.photo] = path
    return found


def as_found(path: str, entry: Entry) -> Entry:
    """With the file's present size and time, which a copy to another disk may have changed.

    A placeholder has no time, so that it never passes for a file that may be read.
    """
    try:
        status = os.stat(path)
    except OSError:
        return entry
    return entry._replace(size=status.st_size, mtime_ns=None if is_placeholder(status) else time_of(status))


def is_as_indexed(path: str, entry: Entry) -> bool:
    """Whether the file is on this machine, with the entry's size and time."""
    return os.path.isfile(path) and as_found(path, entry) == entry


def time_of(status: os.stat_result) -> int:
    """Wrapped into SQLite's 64 bits: a wrong clock, or NTFS's year 1601, lies outside them."""
    return (status.st_mtime_ns + 2**63) % 2**64 - 2**63


def _walk(root: str, seen: set[str], excluded: Exclusions) -> Iterator[tuple[str, Entry]]:
    """Follow links, but not to a folder in `seen` or above `root`. Pass over clutter and our own.

    Pass over what photo managers derive, too, unless `root` itself lies in that.
    """
    folders, takes_derived = [(root, os.path.realpath(root))], is_derived(root, is_folder=True)
    linked: list[tuple[str, str]] = []  # last, so that a folder is known by its own name where it has one
    while folders or linked:
        folder, real = (folders or linked).pop()
        if folder != root and (real in seen or Path(root).is_relative_to(real)):
            continue
        seen.add(real)
        try:
            with os.scandir(folder) as listing:
                names = {own.name: own for own in listing}
        except OSError as error:
            yield folder, Entry(root, None, None, reason=f"cannot list this folder: {failure(error)}")
            continue
        is_filled_by_us = folder != root and (LINKS_MARKER in names or JOURNAL in names)
        if (DATABASE in names and not _BESIDE_DATABASE.isdisjoint(names)) or is_filled_by_us:
            continue
        for name in sorted(own for own in with_stood_for(names) if not is_clutter(own)):
            if excluded(path := os.path.join(folder, name)):
                seen.add(path)  # nor may a link lead into it
                continue
            try:
                is_folder, entry = _looked_at(root, names.get(name))
            except OSError as error:
                yield path, Entry(root, None, None, reason=failure(error))
                continue
            if not entry or (not takes_derived and is_derived(os.path.join(real, name), is_folder)):
                continue
            if not is_folder:
                yield path, entry
            elif islink(path):
                linked.append((path, os.path.realpath(path)))
            else:
                folders.append((path, os.path.join(real, name)))


def _looked_at(root: str, listed: os.DirEntry[str] | None) -> tuple[bool, Entry | None]:
    """Whether it is a folder; and its entry, unless it is hidden. One that is not `listed` has a stub."""
    if listed is None:
        return False, Entry(root, 0, None, reason=IN_CLOUD)
    if os.name == "nt":  # whose listing has a status. It may be out of date, but opens no placeholder.
        status = listed.stat(follow_symlinks=False)
        if _is_marked_hidden(status):
            return False, None
        if stat.S_ISREG(status.st_mode) and is_placeholder(status, is_listed=True):
            return False, Entry(root, status.st_size, time_of(status), reason=IN_CLOUD)
    status = os.stat(listed.path)
    entry = Entry(root, status.st_size, time_of(status))
    if not stat.S_ISREG(status.st_mode):
        return stat.S_ISDIR(status.st_mode), entry._replace(reason="not a regular file")
    return False, entry._replace(reason=IN_CLOUD) if is_placeholder(status) else entry


def _is_hidden(path: Path) -> bool:
    with suppress(OSError):
        return os.name == "nt" and _is_marked_hidden(path.lstat())
    return False


def _is_marked_hidden(status: os.stat_result) -> bool:
    return bool(getattr(status, "st_file_attributes", 0) & stat.FILE_ATTRIBUTE_HIDDEN)
