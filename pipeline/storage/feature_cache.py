"""The bound of `cache/features`, where the quality fast keeps the local features that queries have needed.

The files lie in 256 folders by their photos' hashes, which spread evenly. Each folder keeps to its share of
the bound, so that making room never lists more than a few files.
"""

import os
from contextlib import suppress
from pathlib import Path

MOST_BYTES = 10**9

_FOLDERS = 256


def used(path: Path) -> None:
    """Let that file stay longer than the others."""
    with suppress(OSError):
        os.utime(path)


def make_room(new: Path) -> None:
    """Remove the files beside a `new` one that were used longest ago. Other readers may do so too."""
    others, room = [], MOST_BYTES // _FOLDERS
    for path in new.parent.glob("*.bin"):
        with suppress(OSError):
            stat = path.stat()
            others.append((path == new, stat.st_mtime_ns, stat.st_size, path))
    for is_new, _, size, path in sorted(others, reverse=True):
        if (room := room - size) < 0 and not is_new:
            with suppress(OSError):
                path.unlink()
