"""The ratings, tags and comments that file managers keep in a file's extended attributes."""

import ctypes
import os
import sys
from contextlib import suppress
from pathlib import Path

_FINDERS = "com.apple.metadata:_kMDItemUserTags", "com.apple.metadata:kMDItemFinderComment"
_MOST_BYTES = 1 << 17


def manager_tags(path: Path) -> dict[str, bytes]:
    """Finder's on macOS, and on Linux those of any desktop. Each value is as it is stored."""
    if sys.platform == "darwin":
        return {name: value for name in _FINDERS if (value := _on_macos(path, name))}
    with suppress(OSError, AttributeError):
        names = [n for n in os.listxattr(path) if n.endswith((".rating", ".tags", ".comment"))]
        return {name: os.getxattr(path, name) for name in names}
    return {}


def _on_macos(path: Path, name: str) -> bytes:
    """Python has no `getxattr` there. Empty if the file has none of this name."""
    read, value = ctypes.CDLL(None).getxattr, ctypes.create_string_buffer(_MOST_BYTES)
    read.restype = ctypes.c_ssize_t
    length = read(os.fsencode(path), name.encode(), value, ctypes.c_size_t(_MOST_BYTES), 0, 0)
    return value.raw[: max(length, 0)]
