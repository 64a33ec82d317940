"""Move one file, so that no fault loses it and no other file is replaced.

On one disk that is a rename which fails if the name is taken. Otherwise the file is copied, synced and
compared before the copy gets its name, and only then is the source removed. On the way a file may have one of
three hidden names, which are made from a token that the journal holds:

- `partial`: a copy that is being written.
- `leaving`: the source, set aside, so that what is compared for the last time is what is removed.
- `placing`: a whole file that is being written under its final name, on a file system which can neither
  rename without replacing nor link.

`tidy` clears those away after a run that ended at any step.
"""

import ctypes
import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from os.path import lexists
from pathlib import Path
from typing import Any

from photolode.core import atomic
from photolode.core.syncing import to_disk
from photolode.core.windows import delete, once_free
from photolode.workflows.clearing.facts import (
    BLOCK,
    UNSUPPORTED,
    Facts,
    are_twins,
    if_supported,
    is_start_of,
)

_STATES = "partial", "leaving", "placing"
_PATIENCE = 1.0  # seconds for a file that another program has open; a viewer may keep it for hours
_HERE, _NO_REPLACE = -100, 1  # Linux's AT_FDCWD and RENAME_NOREPLACE
_EXCLUSIVE, _ACL_AND_ATTRIBUTES = 4, 1 | 4  # macOS's RENAME_EXCL, and COPYFILE_ACL | COPYFILE_XATTR


def move(source: Path, target: Path, token: str, facts: Facts) -> None:
    """A copy is marked with the `facts`. After an OSError, `tidy` has to follow."""
    make_folder(target.parent)
    if _renamed(source, target):
        sync(target.parent)
        sync(source.parent)
        return
    if not _linked(source, target):
        partial = _hidden(target, token, "partial")
        _copy(source, partial, facts)
        _publish(partial, target, token)
    remove_twin(source, target, token)


def remove_twin(path: Path, twin: Path, token: str) -> None:
    """If the two prove to differ, or to be one file under two names, it stays, and that is an OSError."""
    sync(twin.parent)
    leaving = _hidden(path, token, "leaving")
    once_free(lambda: path.rename(leaving), _PATIENCE)
    if not _dropped(leaving, twin):
        _publish(leaving, path, token)
        raise OSError("it changed while it was being moved")


def tidy(one: Path, other: Path, token: str) -> None:
    """Afterwards the file is whole under one of the two names, or under both."""
    for path, far in ((one, other), (other, one)):
        partial, leaving, placing = (_hidden(path, token, state) for state in _STATES)
        if lexists(partial) and lexists(far):
            delete(partial)
        if lexists(placing) and is_start_of(path, placing):
            delete(path)
        for whole in filter(lexists, (leaving, placing)):
            if not _dropped(whole, path) and not _dropped(whole, far):
                _publish(whole, path, token)


def is_under_way(path: Path, token: str) -> bool:
    return any(lexists(_hidden(path, token, state)) for state in _STATES)


def make_folder(folder: Path, mode: int = 0o777) -> None:
    """With its parents, and so that it outlasts a power cut."""
    if not folder.is_dir():
        if folder != folder.parent:
            make_folder(folder.parent)
        folder.mkdir(mode)
        sync(folder.parent)


def sync(path: Path) -> None:
    """A file or a folder."""
    with if_supported():
        atomic.sync(path)


@contextmanager
def opened(path: Path, flags: int) -> Iterator[int]:
    """A new file is private."""
    descriptor = os.open(path, flags | getattr(os, "O_BINARY", 0), 0o600)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def write_all(descriptor: int, data: bytes) -> None:
    while data:
        data = data[os.write(descriptor, data) :]


def _hidden(path: Path, token: str, state: str) -> Path:
    return path.with_name(f".photolode-{token}.{state}")


def _copy(source: Path, target: Path, facts: Facts) -> None:
    with source.open("rb") as file, opened(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL) as copy:
        while block := file.read(BLOCK):
            write_all(copy, block)
        if sys.platform == "darwin":  # where Python knows no extended attributes
            _call(_library().fcopyfile, target, file.fileno(), copy, None, _ACL_AND_ATTRIBUTES)
        facts.mark(target)
        to_disk(copy)
        if hasattr(os, "posix_fadvise"):  # so that the disk is compared, and not the cache
            os.posix_fadvise(copy, 0, 0, os.POSIX_FADV_DONTNEED)
    if os.name == "nt":  # which may set a file's time as late as it is closed
        facts.mark(target)
    if not are_twins(target, source):
        raise OSError("its copy did not come out the same")


def _publish(whole: Path, path: Path, token: str) -> None:
    """Give one of our hidden files a name in its folder."""
    if _renamed(whole, path):
        return
    if not _linked(whole, path):
        if lexists(path):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(path))
        whole = whole.rename(_hidden(path, token, "placing"))
        sync(path.parent)
        _copy(whole, path, Facts.of(whole))
    sync(path.parent)
    delete(whole)


def _dropped(hidden: Path, twin: Path) -> bool:
    if not are_twins(hidden, twin):
        return False
    sync(twin)
    sync(twin.parent)
    delete(hidden)
    return True


def _renamed(source: Path, target: Path) -> bool:
    """False if that cannot be done in a way that leaves an existing `target` alone."""
    try:
        _rename_exclusively(source, target)
    except OSError as error:
        if error.errno not in (errno.EXDEV, *UNSUPPORTED) or isinstance(error, PermissionError):
            raise
        return False
    return True


def _linked(source: Path, target: Path) -> bool:
    try:
        os.link(source, target)
    except OSError as error:
        if error.errno not in (errno.EXDEV, errno.EMLINK, *UNSUPPORTED):
            raise
        return False
    return True


def _rename_exclusively(source: Path, target: Path) -> None:
    if os.name == "nt":  # which never replaces
        return once_free(lambda: os.rename(source, target), _PATIENCE)
    old, new = os.fsencode(source), os.fsencode(target)
    sys.audit("os.rename", source, target, -1, -1)
    if hasattr(_library(), "renameat2"):
        return _call(_library().renameat2, target, _HERE, old, _HERE, new, _NO_REPLACE)
    if hasattr(_library(), "renamex_np"):
        return _call(_library().renamex_np, target, old, new, _EXCLUSIVE)
    raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))


def _call(function: Any, target: Path, *arguments: object) -> None:
    if function(*arguments):
        raise OSError(code := ctypes.get_errno(), os.strerror(code), str(target))


@cache
def _library() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)
