"""The files that belong to a photo by their names: a Live Photo's clip, a sidecar, a voice memo."""

import filecmp
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Container
from contextlib import suppress
from pathlib import Path

_CUT_AT = 46  # characters, to which Google Takeout cuts the name of a photo's JSON
_SPELLINGS = (  # of a companion's name, and the usual one
    (
        re.compile(r"^(.*)(\.\w+)(?:\.s[\w-]*)?(\(\d+\))\.json$"),
        r"\1\3\2.json",
    ),  # Takeout's, of a second namesake
    (re.compile(r"^img_o(\d+\.aae)$"), r"img_\1"),  # Apple's, of a portrait
    (re.compile(r"_(?:hevc|3)(\.mov)$"), r"\1"),  # a Live Photo's clip, out of iCloud or Photos
)


class Companions:
    def __init__(self, photos: Container[str]) -> None:
        """`photos`: the paths of the files that are photos themselves."""
        self._photos = photos
        self._folders: dict[Path, dict[str, list[Path]]] = {}

    def of(self, path: Path) -> list[Path]:
        """An OSError if its folder cannot be listed."""
        if path.parent not in self._folders:
            self._folders[path.parent] = self._listed(path.parent)
        keys = dict.fromkeys(map(_plain, (path.name, path.stem, path.name[:_CUT_AT])))
        return [found for key in keys for found in self._folders[path.parent].get(key, ())]

    def lacking(self, ours: Path, theirs: Path) -> list[Path]:
        """Those of `ours` of which `theirs` has no equal."""
        others = self.of(theirs)
        return [own for own in self.of(ours) if not any(_are_equal(own, other) for other in others)]

    def _listed(self, folder: Path) -> dict[str, list[Path]]:
        """By the name or the stem that they go with. "a.jpg.xmp" is not that of "a.png"."""
        with os.scandir(folder) as entries:
            files = [entry for entry in entries if entry.is_file()]
        photos, found = {_plain(file.name) for file in files if file.path in self._photos}, defaultdict(list)
        for file in (file for file in files if file.path not in self._photos):
            name = _plain(file.name)
            for spelling, usual in _SPELLINGS:
                name = spelling.sub(usual, name)
            starts = [name[: dot.start()] for dot in re.finditer(r"\.|$", name)]
            for start in photos.intersection(starts) or starts:
                found[start].append(Path(file.path))
        return found


def _are_equal(one: Path, other: Path) -> bool:
    with suppress(OSError):
        return one == other or filecmp.cmp(one, other, shallow=False)
    return False


def _plain(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
