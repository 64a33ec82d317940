"""How the files of two overlapping photos stand to each other, going by all that they hold now."""

import math
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from photolode.core.types import U8
from photolode.pipeline.compute.decoder import Decoder
from photolode.pipeline.features import overlay, placement
from photolode.pipeline.media.companions import Companions
from photolode.pipeline.media.contents import RAW, Contents, read_contents
from photolode.pipeline.media.decode import UnreadablePhoto, decode, fingerprint
from photolode.pipeline.media.filetags import lacking
from photolode.pipeline.media.libraries import managing_app
from photolode.pipeline.media.manager_tags import manager_tags
from photolode.pipeline.media.name_dates import day_in
from photolode.pipeline.media.scan import Entry, as_found
from photolode.pipeline.media.sidecars import is_echoed
from photolode.pipeline.mining import lineage
from photolode.pipeline.mining.lineage import Finding
from photolode.pipeline.mining.overlaps import Overlap, are_namesakes, moment, share_of
from photolode.pipeline.storage.catalog import Photo

T = TypeVar("T")

Findings: TypeAlias = tuple[Finding, Finding]

EXACT = Finding("exact", "It has the same bytes as {other}", is_redundant=True)

_TRASH = re.compile(
    r"\W*(trash(es)?|(recycle )?bin|(recently )?deleted( items| photos)?|to[ _-]?delete)", re.I
)
_DAY = 86_400 * 10**9  # nanoseconds
_AS_SHARP = 0.95
_LEAST_FRAMED = 0.55  # of a border's or a screen's area; what holds a photo in less is another picture


class Kinship:
    """Many threads may use one. It only reads."""

    def __init__(self, entries: Mapping[str, Entry], decoder: Decoder) -> None:
        self._entries, self._decoder = entries, decoder
        self._companions = Companions({path for path, entry in entries.items() if entry.photo})
        self._paths: dict[int, list[Path]] = {}
        self._photo_at: dict[Path, Photo] = {}
        self._links: dict[Path, Path] = {}  # another name of the same file
        self._found: dict[tuple[int, int], Findings | None] = {}
        self._contents, self._pixels = lru_cache(256)(self._read_contents), lru_cache(64)(self._read_pixels)
        self._digest, self.manager = cache(lambda path: self._read(fingerprint, path)), cache(managing_app)
        self.unread: set[Path] = set()

    def paths(self, photo: Photo) -> list[Path]:
        """A file that is gone or has changed is nobody's backup, and a link to a file is no second one."""
        if photo.id not in self._paths:
            found: dict[object, Path] = {}
            self._photo_at |= dict.fromkeys(photo.paths, photo)
            for path in sorted(photo.paths, key=lambda path: (path.is_symlink(), len(path.name), path)):
                entry = self._entries[str(path)]
                try:
                    status, _ = path.stat(), self._companions.of(path)
                except OSError:
                    status = None
                if status and as_found(str(path), entry) == entry:
                    if (first := found.setdefault((status.st_dev, status.st_ino or path), path)) != path:
                        self._links[first] = path
                else:
                    self.unread.add(path)
            self._paths[photo.id] = list(found.values())
        return self._paths[photo.id]

    def size(self, path: Path) -> int:
        return self._entries[str(path)].size or 0

    def seniority(self, photo: Photo, path: Path) -> tuple[int, int]:
        """When its bytes were first written, as far as files tell; and the day on which this file was."""
        times = {own: self._entries[str(own)].mtime_ns or 0 for own in photo.paths}
        return min(times.values()), times[path] // _DAY

    def is_intact(self, photo: Photo, path: Path) -> bool:
        """Whether it has the bytes that were indexed. Size and time outlast rot, and some taggers."""
        if self._digest(path) != photo.sha256:
            self.unread.add(path)
        return path not in self.unread

    def promise(self, photo: Photo) -> tuple[int, ...]:
        """Of being the source of another, without reading it."""
        return bool(photo.camera), photo.width * photo.height, self.size(photo.paths[0])

    def wealth(self, photo: Photo, path: Path) -> tuple[int, ...]:
        """Sorts the files of a shot where nothing shows which came first."""
        own = self._contents(self.paths(photo)[0]) or Contents("")
        by_camera = own.format == RAW, "MakerNote" in own.tags, bool(photo.camera)
        extras = len(own.attachments) + len(self._companions.of(path))
        picture = own.profile is not None, photo.width * photo.height, own.bits
        return *by_camera, *picture, extras, len(own.tags)

    def findings(self, overlap: Overlap) -> Findings | None:
        """For the part and for the whole. None if they are two shots, or cannot be read."""
        if (key := (overlap.part.id, overlap.whole.id)) not in self._found:
            self._found[key] = self._examine(overlap)
        return self._found[key]

    def for_file(self, finding: Finding, path: Path, other: Path) -> Finding:
        """A finding about a photo, for one of its `paths` beside one of the other's."""
        if app := self.manager(str(path)):
            reason = f"It belongs to a library of {app}, where only that program may delete it"
            return Finding(finding.kind, reason, is_later=finding.is_later)
        if not finding.is_redundant:
            return finding
        if app := self.manager(str(other)):
            reason = f"{{other}} is in a library of {app}, which may move it to the cloud"
        elif link := self._links.get(path):
            reason = f"The link {link.name} leads to it"
        elif _is_thrown_away(other) and not _is_thrown_away(path):
            reason = "{other} is in a trash folder"
        elif _has_the_only_date(path, other, self._photo_at[other]):
            reason = "Its name has a date that {other} lacks"
        elif own := self.lacking(path, other):
            reason = f"It has the companion {own[0].name}, and {{other}} has none like it"
        elif not manager_tags(path).items() <= manager_tags(other).items():
            reason = "It has a file manager's tags that {other} lacks"
        else:
            return finding
        return replace(finding, reason=reason, is_redundant=False)

    def lacking(self, path: Path, other: Path) -> list[Path]:
        """The companions of a file that hold something which `other` and its companions do not."""
        theirs, is_placed = self._companions.of(other), bool(self._photo_at[other].position)
        return [own for own in self._companions.lacking(path, other) if not is_echoed(own, theirs, is_placed)]

    def _examine(self, overlap: Overlap) -> Findings | None:
        photos = overlap.part, overlap.whole
        if not all(map(self.paths, photos)):
            return None
        paths = [self.paths(photo)[0] for photo in photos]
        a, b = map(self._contents, paths)
        if not a or not b or _are_exposed_apart(a, b):
            return None
        has_raw = RAW in (a.format, b.format)
        if has_raw and are_namesakes(*photos) and paths[0].suffix.lower() != paths[1].suffix.lower():
            return _beside_raw(a, b), _beside_raw(b, a)
        if not overlap.placement or a.format == b.format == RAW:
            return None
        part, whole = map(self._pixels, paths)
        if part is None or whole is None or not (alike := overlay.likeness(part, whole, overlap.placement)):
            return None
        is_close = alike is overlay.Likeness.CLOSE
        if has_raw:
            return _beside_raw(a, b), _beside_raw(b, a)
        if not is_close and not all(map(moment, photos)):
            return None
        if not overlap.is_same_frame or overlap.placement.is_turned:
            return self._by_frame(overlap, part, whole)
        if max(photo.width * photo.height for photo in photos) > lineage.MOST_PIXELS:
            unknown = Finding("other", "It or {other} has too many pixels to compare them all")
            return (unknown, unknown) if is_close else None
        try:
            found = self._decoder.run(lineage.compare, tuple(map(str, paths)), (a, b))
        except (UnreadablePhoto, OSError, MemoryError):
            self.unread.update(paths)
            return None
        if found and not is_close:  # the same second and a proof of descent: no passer-by, but a retouch
            one, two = (
                Finding("edited", "It differs from {other} in places", is_later=f.is_later) for f in found
            )
            return (one, two) if one.is_later or two.is_later else None
        return found and (_with_contents(found[0], a, b), _with_contents(found[1], b, a))

    def _by_frame(self, overlap: Overlap, part: U8, whole: U8) -> Findings | None:
        """A crop, a border or a turn is somebody's work, so it is never spare."""
        assert overlap.placement
        if overlap.is_same_frame:
            turned = Finding("turned", "It is turned against {other}")
            return turned, turned
        is_by_camera = bool(overlap.part.camera and not overlap.whole.camera)
        if not is_by_camera and not overlay.is_inset(part, whole, overlap.placement):
            if not moment(overlap.whole) and self._is_finer(overlap, part):
                return None
            cropped = Finding("cropped", "It is a crop of {other}", is_later=True)
            return cropped, Finding("other", "It shows more than {other}")
        if share_of(overlap.part, overlap.whole, overlap.placement) < _LEAST_FRAMED:
            return None
        framed = Finding("framed", "It holds {other} within a border or a screen", is_later=True)
        return Finding("other", "It is the photo that {other} holds"), framed

    def _is_finer(self, overlap: Overlap, part: U8) -> bool:
        """Whether the whole holds the part without its detail, as a collage does."""
        assert overlap.placement
        sizes = [(photo.width, photo.height) for photo in (overlap.part, overlap.whole)]
        if overlap.placement.scale * max(sizes[1]) >= _AS_SHARP * max(sizes[0]):
            return False
        box = overlap.placement.carry((0, 0, *sizes[0]), *sizes).clip(0, sizes[1]).ravel().tolist()
        held = self._read(decode, self.paths(overlap.whole)[0], placement.WORKING_SIDE, tuple(box))
        return not held or overlay.has_more_detail(part, held.pixels)

    def _read_contents(self, path: Path) -> Contents | None:
        return self._read(read_contents, path)

    def _read_pixels(self, path: Path) -> U8 | None:
        picture = self._read(decode, path, placement.WORKING_SIDE)
        return None if not picture or picture.is_first_of_several else picture.pixels

    def _read(self, function: Callable[..., T], path: Path, *args: Any) -> T | None:
        with suppress(UnreadablePhoto, OSError, MemoryError):
            return self._decoder.run(function, str(path), *args)
        self.unread.add(path)
        return None


def _beside_raw(own: Contents, other: Contents) -> Finding:
    if own.format == RAW:
        return Finding("raw", "It is a camera's RAW file, which nothing replaces")
    return Finding("developed", "It is a finished picture, and {other} is RAW", is_later=True)


def _with_contents(finding: Finding, own: Contents, other: Contents) -> Finding:
    """Having all its pixels is not enough."""
    if not finding.is_redundant:
        return finding
    if only := [name for digest, name in own.attachments.items() if digest not in other.attachments]:
        reason = f"It holds {only[0]}, and {{other}} does not"
    elif only := lacking(own.tags, other.tags):
        reason = f"{{other}} lacks its {', '.join(only)}"
    else:
        return finding
    return replace(finding, reason=reason, is_redundant=False)


def _are_exposed_apart(a: Contents, b: Contents) -> bool:
    """As the frames of a bracket are. Programs round these values."""
    shared = a.exposure.keys() & b.exposure.keys()
    return not all(math.isclose(a.exposure[tag], b.exposure[tag], rel_tol=0.1) for tag in shared)


def _has_the_only_date(path: Path, other: Path, others_photo: Photo) -> bool:
    """Of the days in several names, the earliest counts, unless the tags have a time."""
    day, theirs = day_in(path.name), day_in(other.name)
    return bool(day and "T" not in (others_photo.taken or "") and (not theirs or day < theirs))


def _is_thrown_away(path: Path) -> bool:
    return any(_TRASH.fullmatch(name) for name in path.parent.parts)
