"""The files that belong to a photo by their names: a Live Photo's clip, a sidecar, a voice memo."""

import filecmp
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Container
from contextlib import suppress
from pathlib import Path

from photolode.pipeline.media.cloud import require_local
from photolode.pipeline.media.takeout import TakeoutFolder

_CUT_AT = 46  # characters, to which Google Takeout cuts the name of a photo's JSON
_MOST_READ = 16_000_000  # characters
_SIDECAR_FOLDERS = "CaptureOne/Settings*", ".comments"  # the second is gThumb's
_FINDER_TAGS = re.compile(r"kMDItem(UserTags|FinderComment|StarRating)")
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
        self._folders: dict[Path, tuple[dict[str, list[Path]], TakeoutFolder]] = {}

    def of(self, path: Path) -> list[Path]:
        """An OSError if its folder cannot be listed."""
        if path.parent not in self._folders:
            self._folders[path.parent] = self._listed(path.parent)
        keys = dict.fromkeys(map(_plain, (path.name, path.stem, path.name[:_CUT_AT])))
        by_start, takeout = self._folders[path.parent]
        found = [file for key in keys for file in by_start.get(key, ())]
        json = takeout.of(path.name)  # such as the original's, for an edited photo
        return list(dict.fromkeys([*found, path.with_name(json)])) if json else found

    def lacking(self, ours: Path, theirs: Path) -> list[Path]:
        """Those of `ours` of which `theirs` has no equal."""
        others = self.of(theirs)
        return [own for own in self.of(ours) if not any(_are_equal(own, other) for other in others)]

    def _listed(self, folder: Path) -> tuple[dict[str, list[Path]], TakeoutFolder]:
        """By the name or the stem that they go with. "a.jpg.xmp" is not that of "a.png"."""
        with os.scandir(folder) as entries:
            files = [Path(entry.path) for entry in entries if entry.is_file()]
        takeout = TakeoutFolder(
            [own.name for own in files if own.suffix.lower() == ".json"], lambda name: None
        )
        files += [file for own in _SIDECAR_FOLDERS for file in folder.glob(f"{own}/*") if file.is_file()]
        photos, found = {_plain(file.name) for file in files if str(file) in self._photos}, defaultdict(list)
        for file in (file for file in files if str(file) not in self._photos):
            starts = _starts(file)
            for start in photos.intersection(starts) or starts:
                found[start].append(file)
        return found, takeout


def _starts(file: Path) -> list[str]:
    """The names and stems of the photos that it may speak of."""
    name = _plain(file.name)
    if name in (".picasa.ini", "picasa.ini"):  # one for the folder, with a section for each photo
        return list(map(_plain, re.findall(r"^\[(.+)\]", _start_of(file), re.MULTILINE)))
    if name.startswith("._"):  # macOS writes one for nearly every file on a foreign disk
        return [name[2:]] if _FINDER_TAGS.search(_start_of(file)) else []
    for spelling, usual in _SPELLINGS:
        name = spelling.sub(usual, name)
    return [name[: dot.start()] for dot in re.finditer(r"\.|$", name)]


def _start_of(file: Path) -> str:
    with require_local(file).open(encoding="utf-8-sig", errors="replace") as text:
        return text.read(_MOST_READ)


def _are_equal(one: Path, other: Path) -> bool:
    with suppress(OSError):
        return one == other or filecmp.cmp(require_local(one), require_local(other), shallow=False)
    return False


def _plain(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
