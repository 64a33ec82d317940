"""Walk the photo folders, and say which files are as they were and which have to be read."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from photolode.core.errors import warn
from photolode.core.types import Progress
from photolode.pipeline.media import raw_heic
from photolode.pipeline.media.exclusions import Exclusions
from photolode.pipeline.media.scan import Entry, disks_under, inside, offline_disks, offline_roots, scan


@dataclass(frozen=True)
class Library:
    """Where a collection's photos lie."""

    roots: frozenset[str] = frozenset()
    disks: Mapping[str, str] = field(default_factory=dict)  # other disks under those, each with its kind
    excluded: Exclusions = field(default_factory=lambda: Exclusions(()))


@dataclass(frozen=True)
class Survey:
    library: Library
    known: Mapping[str, Entry]  # the entries before the walk
    settled: Mapping[str, Entry]  # files that need no reading
    unread: Mapping[str, Entry]  # those that are new or changed
    unseen_disks: Mapping[str, str]  # offline, or outside the walk

    @classmethod
    def of(
        cls, library: Library, folders: Collection[str], known: Mapping[str, Entry], progress: Progress
    ) -> Self:
        """Of the roots in `folders`. No file is opened."""
        roots, excluded = library.roots, library.excluded
        wanted = {root for root in roots if inside(root, folders)}
        offline = offline_roots(wanted, {entry.root for entry in known.values() if entry.photo})
        unplugged = [
            disk
            for disk in offline_disks(library.disks)
            if inside(disk, wanted) and not inside(disk, offline)
            if not excluded.cover(disk, max((root for root in roots if inside(disk, [root])), key=len))
        ]
        for root in offline + unplugged:
            warn(f"the photo folder {root} is missing or empty; its photos stay, as offline")
        walked = wanted.difference(offline)
        found = scan(walked, roots, known, unplugged, excluded, progress)
        worth_a_try = {None} | {extra.reason for extra in raw_heic.EXTRAS if extra.is_installed}
        unread = {
            path: entry._replace(reason=None)
            for path, entry in found.items()
            if not entry.photo and entry.reason in worth_a_try and entry.root in walked
        }
        unseen = {
            disk: kind
            for disk, kind in library.disks.items()
            if disk in unplugged or inside(disk, offline) or not inside(disk, wanted)
        }
        return cls(library, known, {p: e for p, e in found.items() if p not in unread}, unread, unseen)

    def completed(self, read: Mapping[str, Entry]) -> tuple[Library, dict[str, Entry]]:
        """The library and all its entries, given what reading the `unread` files has made of them."""
        found, known = {**self.settled, **read}, self.known
        # A fault that may pass, such as a bad cable, must not cost a photo that is already known.
        faulty = [p for p, entry in found.items() if entry.mtime_ns is None and p in known and known[p].photo]
        if faulty:
            example = f"{faulty[0]}: {found[faulty[0]].reason}"
            warn(f"{len(faulty):,} known files cannot be read now and stay as they were, such as {example}")
        found |= {path: known[path]._replace(root=found[path].root) for path in faulty}
        photos = [path for path, entry in found.items() if entry.photo]
        disks = {d: k for d, k in self.unseen_disks.items() if any(p.startswith(d + os.sep) for p in photos)}
        return replace(self.library, disks=disks | disks_under(self.library.roots, photos)), found
