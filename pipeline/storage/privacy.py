"""Keep a collection to its owner: it holds thumbnails and positions.

The database is made private, and every other file takes its permissions from that, as SQLite's own do.
So whoever writes, root for one, leaves files that the owner can read.
"""

import os
import stat
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

_OTHERS = stat.S_IRWXG | stat.S_IRWXO


def is_open(path: Path) -> bool:
    """To others than its owner. Windows has no modes; there a user's own folders are private."""
    return os.name == "posix" and path.exists() and bool(path.stat().st_mode & _OTHERS)


def make_private(folder: Path, parts: Sequence[Path]) -> None:
    """Take all rights from others: to the folder, and to these files and folders in it, with their content.

    It costs nothing if the `parts` themselves are private, so each is closed after its content. What this
    user or the file system cannot change is left.
    """
    with suppress(OSError):
        _close(folder)
    for part in parts:
        with suppress(OSError):
            if not is_open(part):
                continue
            if part.is_dir() and not is_open(folder):  # else modes do not hold here, and a walk is in vain
                for parent, folders, files in os.walk(part):
                    for path in (Path(parent, name) for name in folders + files):
                        with suppress(OSError):
                            if not path.is_symlink():
                                _close(path)
            _close(part)


def make_folder(folder: Path, like: Path) -> None:
    """It and its missing parents, for those who may read the file `like`."""
    if folder.is_dir():
        return
    make_folder(folder.parent, like)
    folder.mkdir(0o700, exist_ok=True)
    if os.name == "posix":
        with suppress(OSError):
            model = like.stat()
            os.chown(folder, -1, model.st_gid)
            folder.chmod(0o700 | model.st_mode & 0o066 | (model.st_mode & 0o044) >> 2)
            os.chown(folder, model.st_uid, -1)


def _close(path: Path) -> None:
    if is_open(path):
        path.chmod(stat.S_IMODE(path.stat().st_mode) & ~_OTHERS)
