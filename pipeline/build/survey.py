"""Walk the photo folders, and say which files are as they were and which have to be read."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from photolode.core.errors import warn
from photolode.core.types import Progress
from photolode.pipeline.media import cloud, raw_heic
from photolode.pipeline.media.containers import VIDEO
from photolode.pipeline.media.exclusions import Exclusions
from photolode.pipeline.media.live_photos import LIVE, is_short_clip, namesakes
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
        """Of the roots in `folders`. No file is opened, except to tell a new Live Photo's clip."""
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
        live = _live_clips(found, known)
        found |= {path: Entry(*found[path][:3], reason=LIVE) for path in live}
        worth_a_try = {None, LIVE} | {own.reason for own in (*raw_heic.EXTRAS, VIDEO) if own.is_installed}
        unread = {
            path: entry._replace(reason=None)
            for path, entry in found.items()
            if not entry.photo and entry.reason in worth_a_try and entry.root in walked and path not in live
        }
        for path in [path for path in unread if found[path].reason and cloud.is_in_cloud(path)]:
            found[path] = unread.pop(path)._replace(reason=cloud.IN_CLOUD)
        if waiting := sum(e.reason == cloud.IN_CLOUD and e.root in walked for e in found.values()):
            warn(cloud.advice(waiting, "not indexed"))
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


def _live_clips(found: Mapping[str, Entry], known: Mapping[str, Entry]) -> set[str]:
    """A clip whose photo has gone is a video like any other, and the other way round."""
    may_be_photo = {None, cloud.IN_CLOUD, *(extra.reason for extra in raw_heic.EXTRAS)}

    def is_live(clip: str, photos: list[str]) -> bool:
        reason, photos = found[clip].reason, [path for path in photos if found[path].reason in may_be_photo]
        if not photos or reason not in (None, LIVE, VIDEO.reason):
            return False
        is_new = any(found[path] != known.get(path) for path in (clip, *photos))
        return reason == LIVE or (is_new and is_short_clip(clip))

    return {clip for clip, photos in namesakes(found).items() if is_live(clip, photos)}
