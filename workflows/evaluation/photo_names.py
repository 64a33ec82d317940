"""Tell which of a collection's photos a user's name for it means, or say why that cannot be told."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from photolode.pipeline.media.scan import Entry

_ENDING = (
    r"\.(?:jpe?g|jfif|jxl|png|tiff?|webp|avif|gif|bmp|p[bgpn]m|jp2|j2k|hei[cf]"
    r"|dng|cr[23]|nef|arw|orf|raf|rw2)"
)
_EXTENSION = re.compile(f"{_ENDING}$", re.IGNORECASE)
_BETWEEN_NAMES = re.compile(rf"({_ENDING})['\"]?[\s,;|+&]+(?:and\s+)?", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class LeftOut:
    """A name or query of the truth that is in no score."""

    name: str  # as the truth has it
    reason: str  # in words


def folded(text: str) -> str:
    """Equal for spellings that differ only in letter case, in white space or in how accents are composed."""
    return " ".join(unicodedata.normalize("NFC", unicodedata.normalize("NFD", text).casefold()).split())


def has_extension(name: str) -> bool:
    return bool(_EXTENSION.search(name))


def cut_after_extensions(text: str) -> list[str]:
    """The names in a list that may mix its separators."""
    return _BETWEEN_NAMES.sub("\\1\0", text).split("\0")


def _parts(name: str) -> list[str]:
    return [part for part in name.replace("\\", "/").split("/") if part not in ("", ".", "..")]


class Endings:
    """Paths by their last parts. A level is sorted out when it is first asked for, so that a file name
    which recurs in ten thousand folders costs no more than any other."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._paths: dict[tuple[str, ...], list[str]] = defaultdict(list)
        self._split: set[tuple[str, ...]] = set()
        bare: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for path in paths:
            name = folded(_parts(path)[-1])
            self._paths[name,].append(path)
            bare[os.path.splitext(name)[0],].append(path)
        self._paths = {**bare, **self._paths}  # a whole name goes before one that lacks its extension

    def longest(self, name: str) -> tuple[list[str], int]:
        """The paths that end in most of the name's parts, and the number of those parts."""
        key: tuple[str, ...] = ()
        for part in map(folded, reversed(_parts(name))):
            if key and key not in self._split:
                self._split.add(key)
                for path in self._paths[key]:
                    if above := _parts(path)[: -len(key)]:
                        self._paths.setdefault((*key, folded(above[-1])), []).append(path)
            if (*key, part) not in self._paths:
                break
            key = (*key, part)
        return self._paths.get(key, []), len(key)

    def whole(self, name: str) -> list[str]:
        """The paths that end in all of the name; of several, those that spell it just so."""
        paths, length = self.longest(name)
        if length < len(parts := _parts(name)):
            return []
        if len(paths) == 1:
            return paths
        spelt = [p for p in paths if parts in (_parts(p)[-length:], _parts(os.path.splitext(p)[0])[-length:])]
        return spelt or paths


class PhotoNames:
    def __init__(
        self, entries: Mapping[str, Entry], base: Path, by_content: Callable[[str], int | None]
    ) -> None:
        """`base` is where relative names start. `by_content` gives the photo that a file is a copy of."""
        self.entries, self._base, self._by_content = entries, base, by_content
        self._endings = Endings(entries)
        self._found: dict[str, int | str] = {}
        self._askers: dict[str, list[str]] = defaultdict(list)  # the names that were taken for each file
        self._guessed: dict[str, str] = {}  # the file, for each name that only `_moved` could place
        self._at_top: dict[tuple[str, int], list[str]] = {}
        self.left_out: dict[LeftOut, None] = {}  # in the order met

    def leave_out(self, name: str, reason: str) -> None:
        self.left_out[LeftOut(name=name, reason=reason)] = None

    def knows(self, name: str) -> bool:
        """Whether some file is called so, whatever its folder."""
        return any(self._endings.longest(last)[1] for last in _parts(_plain(name))[-1:])

    def photo(self, name: str) -> int | None:
        """The photo's id. A name that has none is noted in `left_out`."""
        if isinstance(found := self._cached(name), str):
            self.leave_out(name, found)
            return None
        return found

    def photos(self, names: Iterable[str]) -> frozenset[int]:
        return frozenset(photo for name in names if (photo := self.photo(name)))

    def identity(self, name: str) -> int | str:
        """Equal for two spellings of one query, which may be a file outside the collection."""
        if (place := self.place(name)) not in self.entries and os.path.isfile(place):
            return place
        return found if isinstance(found := self._cached(name), int) else folded(place)

    def place(self, name: str) -> str:
        """Where the name leads if it is taken as a path."""
        return os.path.normpath(os.path.join(self._base, os.path.expanduser(_plain(name))))

    def photo_at(self, path: str) -> int | None:
        """The photo that this file shows, wherever it lies."""
        entry = self.entries.get(path) or self.entries.get(os.path.realpath(path))
        return entry.photo if entry else self._by_content(path)

    def retract_guesses(self) -> bool:
        """Where only `train` is indexed, `test/1.jpg` looks like `train/1.jpg` from another machine, until
        the truth names them both. If that was so, the truth must be read again."""

        def fit(name: str) -> int:
            return self._endings.longest(_plain(name))[1]

        guessed, self._guessed, retracted = self._guessed, {}, False
        for name, path in guessed.items():
            for other in self._askers[path]:
                pairs = zip(_upwards(name), _upwards(other), strict=False)
                if other != name and any(a != b for a, b in pairs) and fit(other) >= fit(name):
                    self._found[name] = f"matches no photo but {path}, which {other} names too"
                    retracted = True
        return retracted

    def _cached(self, name: str) -> int | str:
        """The photo, or the reason why there is none."""
        if name not in self._found:
            self._found[name] = self._look_up(name)
        return self._found[name]

    def _look_up(self, name: str) -> int | str:
        place = self.place(name)
        paths = [place] if place in self.entries else self._endings.whole(_plain(name))
        if len(self._photos_in(paths)) != 1 and (os.path.isfile(place) or os.path.islink(place)):
            if photo := self.photo_at(place):
                return photo
            if not paths:
                return "is a file that the collection has not indexed"
        guessed = [] if paths else self._moved(_plain(name))
        if len(photos := self._photos_in(paths := paths or guessed)) == 1:
            self._askers[paths[0]].append(name)
            if guessed:
                self._guessed[name] = paths[0]
            return photos.pop()
        if photos:
            one, other, *_ = {self.entries[p].photo: p for p in paths if self.entries[p].photo}.values()
            return f"matches {len(photos):,} photos, such as {one} and {other}; give more of its path"
        if paths:
            return f"was skipped by `index`: {self.entries[paths[0]].reason}"
        if re.search("[\udc80-\udcff]", name):
            return "matches no photo, and is not UTF-8; save the file as UTF-8"
        return "matches no photo"

    def _photos_in(self, paths: Iterable[str]) -> set[int]:
        return {photo for path in paths if (photo := self.entries[path].photo)}

    def _moved(self, name: str) -> list[str]:
        """For a path from another machine: only what lies above the indexed folder may differ.

        Else `cats/1.jpg`, when it is missing, would be taken for `dogs/1.jpg`.
        """

        def depth(path: str) -> int:
            return len(_parts(path)) - len(_parts(self.entries[path].root))

        paths, length = self._endings.longest(name)
        if not paths:
            return []
        if (key := (paths[0], length)) not in self._at_top:
            self._at_top[key] = [path for path in paths if depth(path) <= length]
        in_another = folded(_parts(name)[-length - 1]) in self._folders
        return [path for path in self._at_top[key] if not in_another or depth(path) < length]

    @cached_property
    def _folders(self) -> set[str]:
        """The names of the indexed folders and of those in them."""
        found = {(os.path.dirname(path), entry.root) for path, entry in self.entries.items()}
        return {folded(part) for own, root in found for part in _parts(own)[len(_parts(root)) - 1 :]}


def _upwards(name: str) -> list[str]:
    """Its folders, from the innermost."""
    return list(map(folded, _parts(_plain(name))[-2::-1]))


def _plain(name: str) -> str:
    """Without the quotes of "copy as path" and the escapes of a link, and with slashes."""
    name = name.strip().strip('"')
    return (unquote(name[7:]) if name.lower().startswith("file://") else name).replace("\\", "/")
