"""Write a file whole or not at all, and open to no more people than the one that it replaces."""

import os
import shutil
import sys
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO

from photolode.core.syncing import to_disk
from photolode.core.windows import discard, once_free

_FOLDER_TOO = 0x2000  # _O_OBTAIN_DIR, of Windows' C library


@contextmanager
def replacing(path: Path, like: Path | None = None, synced: bool = True) -> Iterator[Path]:
    """An empty file to write. When the block ends, it is synced and takes the place of `path`.

    It is private until then, and gets the permissions of `like`, by default those of the file that it
    replaces. If there is none, the umask decides. A cache whose reader checks it need not be `synced`.
    """
    partial, like = path.with_name(f".{uuid.uuid4().hex}.partial"), like or path
    try:
        known = like.is_file()
        partial.touch(0o600 if known else 0o666, exist_ok=False)
        yield partial
        with partial.open("r+b") as file:
            if known:
                copy_permissions(like, partial)
            if synced:
                to_disk(file.fileno())
        once_free(lambda: partial.replace(path))
        if synced:
            sync(path.parent)
    except OSError as error:
        if not error.errno or error.filename not in (None, partial, str(partial)):
            raise
        raise OSError(error.errno, error.strerror, str(path)) from error  # a full disk's error names no file
    finally:
        with suppress(OSError):
            discard(partial)


def copy_permissions(source: Path, target: Path) -> None:
    """Owner, group, mode and access list, as far as this user and the file system allow."""
    with suppress(OSError):
        model = source.stat()
        if os.name == "posix":
            with suppress(OSError):
                os.chown(target, -1, model.st_gid)
                os.chown(target, model.st_uid, -1)
        if target.stat().st_gid == model.st_gid:
            shutil.copystat(source, target)
            os.utime(target)
        else:  # another group must not come into that one's rights
            target.chmod(model.st_mode & 0o707)


def trial_file(folder: Path) -> IO[bytes]:
    """A new file that is gone once it is closed, by which to learn whether the folder can be written."""
    if sys.platform == "win32":  # where `tempfile` takes a refusal for a taken name, and tries 2 billion more
        return open(folder / f".{uuid.uuid4().hex}.partial", "xb", opener=_open_until_closed)
    return tempfile.TemporaryFile(dir=folder)


def _open_until_closed(path: str, flags: int) -> int:
    return os.open(path, flags | getattr(os, "O_TEMPORARY", 0))


def sync(path: Path) -> None:
    """Make a file, or the names in a folder, outlast a power cut. On Windows, not every disk allows it."""
    is_posix = os.name == "posix"
    with nullcontext() if is_posix else suppress(OSError):
        descriptor = os.open(path, os.O_RDONLY if is_posix else os.O_RDWR | _FOLDER_TOO)
        try:
            to_disk(descriptor)
        finally:
            os.close(descriptor)
