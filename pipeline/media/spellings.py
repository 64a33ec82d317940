"""One folder has many spellings where a disk ignores letter case, and more on Windows."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from photolode.pipeline.media.exclusions import caseless

_LONG_DRIVE, _LONG_SHARE = re.compile(r"^\\\\\?\\(?=\w:)"), "\\\\?\\UNC\\"  # prefixes of Windows' long paths


def as_recorded(path: str, roots: Iterable[str]) -> str:
    """An absolute path, spelt like the `roots` as far as it runs along one of them."""
    if os.name == "nt":
        path = _LONG_DRIVE.sub("", path.replace(_LONG_SHARE, "\\\\"))
    ways = sorted({way for root in roots for way in (Path(root), *Path(root).parents)}, key=str)
    for typed in (Path(path), *Path(path).parents):
        namesakes = [way for way in ways if caseless(str(way)) == caseless(str(typed))]
        for way in sorted(namesakes, key=lambda way: str(way) != str(typed)):
            with suppress(OSError):
                if way == typed or way.samefile(typed):
                    return str(way / Path(path).relative_to(typed))
    return str(Path(path))  # which ends the name of a share with a backslash, as its files' folder has it
