"""Where Windows treats files otherwise. On other systems, each of these does the plain thing."""

import os
import sys
import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

GUARDS_OPEN_FILES = os.name == "nt"
"""Whether a file that anyone has open or mapped can be neither replaced, renamed nor deleted."""

PATIENCE = 10.0  # seconds for which a reader, a virus scanner or a backup may hold a file


def once_free(action: Callable[[], T], seconds: float | None = None) -> T:
    """Try again while another program may have the file open. Windows reports that as a lack of rights."""
    end, pause = time.monotonic() + (PATIENCE if seconds is None else seconds), 0.002
    while GUARDS_OPEN_FILES and time.monotonic() < end:
        with suppress(PermissionError):
            return action()
        time.sleep(pause := min(1.5 * pause, 0.1))
    return action()


def delete(path: Path, seconds: float | None = None) -> None:
    """Also one that is marked read-only, which Windows refuses."""
    if os.name == "nt" and not os.access(path, os.W_OK):
        path.chmod(0o600)
    once_free(path.unlink, seconds)


def discard(path: Path) -> None:
    """Delete a file that nothing needs, if it is there. One that stays open waits for the next sweep."""
    with suppress(FileNotFoundError), suppress(PermissionError) if GUARDS_OPEN_FILES else nullcontext():
        delete(path, 0.2)


def allow_long_paths() -> None:
    """Lift the limit of 260 characters for this process. Else only an administrator can, for all of them.

    Windows keeps that choice as a bit in the process's environment block. Microsoft does not document the
    bit, but Go's runtime sets it in every program.
    """
    if sys.platform == "win32" and sys.getwindowsversion().build >= 15063:
        import ctypes

        block = ctypes.WinDLL("ntdll").RtlGetCurrentPeb
        block.restype = ctypes.POINTER(ctypes.c_uint8)
        block()[3] |= 0x80
