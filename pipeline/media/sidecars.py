"""Read a sidecar, and say which of a folder's sidecars speak of which photo."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from photolode.pipeline.media.cloud import require_local
from photolode.pipeline.media.exclusions import caseless
from photolode.pipeline.media.statements import MOST_BYTES, Statement
from photolode.pipeline.media.takeout import TakeoutFolder, read_takeout
from photolode.pipeline.media.xmp import Packet, UnreadableSidecar
from photolode.pipeline.media.xmp_marks import only_repeats_the_photo, said_by_others, take_back_all

_RAW = frozenset(
    {
        *(".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dcr", ".dng", ".erf", ".iiq", ".kdc", ".mrw", ".nef"),
        *(".nrw", ".orf", ".pef", ".raf", ".raw", ".rw2", ".rwl", ".sr2", ".srf", ".srw", ".x3f"),
    }
)
_BESIDE_RAW = frozenset({".jpg", ".jpeg", ".heic", ".heif", ".hif"})  # what else a camera makes of one shot
_CLIPS = frozenset({".mov", ".mp4"})


def is_xmp(path: str) -> bool:
    return path[-4:].lower() == ".xmp"


def may_be_sidecar(path: str) -> bool:
    return path[-5:].lower().endswith((".xmp", ".json"))


def is_raw(name: str) -> bool:
    return _extension(name) in _RAW


def start_of(path: str) -> bytes:
    """All of it, unless it is above the limit; then one byte more than that."""
    with open(require_local(path), "rb") as file:
        return file.read(min(os.fstat(file.fileno()).st_size, MOST_BYTES) + 1)


def read_sidecar(path: str) -> Statement | None:
    """None for JSON that is not Takeout's. It raises `UnreadableSidecar` or `OSError`."""
    data = start_of(path)
    if is_xmp(path):
        return said_by_others(Packet(data), "sidecar")
    return read_takeout(os.path.basename(path), data) if len(data) <= MOST_BYTES else None


def is_echoed(file: Path, others: Iterable[Path], is_placed: bool) -> bool:
    """Whether it is a sidecar that holds only what `export xmp` wrote, and a copy of its photo has that too.

    `others` are that copy's companions, and `is_placed` says whether its tags have a position.
    """
    with suppress(UnreadableSidecar, OSError):
        if not is_xmp(file.name):
            return False
        names, has_position = take_back_all(packet := Packet(start_of(str(file))))
        for other in (own for own in others if is_xmp(own.name)):
            their_names, has_theirs = take_back_all(Packet(start_of(str(other))))
            names, is_placed = names - their_names, is_placed or has_theirs
        return only_repeats_the_photo(packet) and not names and (is_placed or not has_position)
    return False


class Folder:
    """All names are those of files in it, in any letter case."""

    def __init__(
        self, photos: Iterable[str], sidecars: Iterable[str], about: Callable[[str], str | None]
    ) -> None:
        """`about` gives that field of a sidecar's statement."""
        self._about, self._json = about, list[str]()
        self._xmp: dict[str, list[str]] = defaultdict(list)
        self._by_stem: dict[str, list[str]] = defaultdict(list)
        for name in sorted(sidecars):
            (self._xmp[caseless(name[:-4])] if is_xmp(name) else self._json).append(name)
        self._photos = set(photos)
        self._caseless = set(map(caseless, self._photos))
        for name in sorted(self._photos):
            self._by_stem[_stem(name)].append(name)

    def sidecars_of(self, photo: str) -> list[str]:
        takeout = self._takeout.of(photo) if self._json else None
        return [*self.xmp_of(photo), *filter(None, [takeout])]

    def xmp_of(self, photo: str) -> list[str]:
        """First "a.jpg.xmp", then "a.xmp"."""
        full = self._xmp.get(caseless(photo), [])
        # Where "a.jpg" and "a.JPG" both exist, each has the sidecar that is spelt like it.
        if sum(caseless(own) == caseless(photo) for own in self.namesakes(photo)) > 1:
            full = [name for name in full if name[:-4] == photo]
        short = [] if _stem(photo) in self._caseless else self._xmp.get(_stem(photo), [])
        return full + [name for name in short if photo in self._owners(name)]

    def namesakes(self, name: str) -> list[str]:
        """The photos that differ from this file only in their extensions."""
        return self._by_stem.get(_stem(name), [])

    def _owners(self, short: str) -> list[str]:
        """It is for all the files of one shot, unless it names one. Of other namesakes it may be any's."""
        photos = self.namesakes(short)
        photos = [name for name in photos if name[: -len(_extension(name))] == short[:-4]] or photos
        if photos[1:] and (extension := self._about(short)):
            photos = [name for name in photos if _extension(name)[1:] == extension.lower()] or photos
        is_one_shot = set(map(_extension, photos)) <= _RAW | _BESIDE_RAW | _CLIPS
        return photos if is_one_shot or not photos[1:] else list(filter(is_raw, photos))

    @cached_property
    def _takeout(self) -> TakeoutFolder:
        return TakeoutFolder(self._json, self._about)


def _stem(name: str) -> str:
    return caseless(os.path.splitext(name)[0])


def _extension(name: str) -> str:
    return os.path.splitext(name)[1].lower()
