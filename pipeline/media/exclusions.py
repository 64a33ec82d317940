"""What a scan passes over: hidden files, the folders of thumbnails and trash, and the user's patterns."""

import glob
import os
import unicodedata
from collections.abc import Iterable
from pathlib import PurePath

from photolode.core.checks import as_paths
from photolode.core.errors import InputError
from photolode.core.types import StrPaths

_CLUTTER = frozenset(
    {
        *("@eadir", "#recycle", "#snapshot"),  # Synology
        *("@recycle", "@__thumb", "@recently-snapshot"),  # QNAP
        *("$recycle.bin", "recycler", "system volume information", "thumbs.db", "desktop.ini"),
        *("__macosx", "lost+found"),
    }
)
_PREVIEWS = ".lrdata"  # Lightroom's folders


def is_clutter(name: str) -> bool:
    lower = name.lower()
    return name.startswith(".") or lower in _CLUTTER or lower.endswith(_PREVIEWS)


def caseless(name: str) -> str:
    """The same for any letter case, and whether accents are stored apart, as on macOS, or not."""
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", name).casefold())


def as_patterns(typed: StrPaths) -> list[str]:
    """One pattern or several, as a collection records them."""
    patterns = []
    for given in as_paths(typed):
        pattern = PurePath(os.path.expanduser(given))
        if not pattern.name:
            raise InputError(f"the pattern {os.fspath(given)!r} names no file or folder")
        if pattern.is_absolute() or ".." in pattern.parts:  # as roots are recorded
            pattern = PurePath(os.path.realpath(pattern.parent), pattern.name)
        patterns.append(str(pattern))
    return patterns


class Exclusions:
    """A pattern matches the end of a path, in any letter case and Unicode form. `*` stays within one name."""

    def __init__(self, patterns: Iterable[str] = ()) -> None:
        self.patterns = list(patterns)
        self.used: set[str] = set()

    def __call__(self, path: str) -> bool:
        if not self.patterns:
            return False
        folded = PurePath(caseless(path))
        # Brackets in "Trip [2010]" are more often meant as they stand.
        found = [
            pattern
            for pattern, own in zip(self.patterns, map(caseless, self.patterns), strict=True)
            if folded.match(own) or folded.match(glob.escape(own))
        ]
        self.used.update(found)
        return bool(found)

    def cover(self, path: str, root: str) -> bool:
        """Whether a walk from `root` passes over `path`, or over a folder on the way to it."""
        while len(path) > len(root) and not self(path):
            path = os.path.dirname(path)
        return len(path) > len(root)
