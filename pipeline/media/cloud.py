"""Placeholders: files that OneDrive, iCloud and the like list, and download once they are read."""

import os
from collections.abc import Collection
from contextlib import suppress
from typing import TypeVar

from photolode.core.types import StrPath

P = TypeVar("P", bound=StrPath)

IN_CLOUD = "it is only in the cloud"  # in place of a reason for skipping it
VARIABLE = "PHOTOLODE_CLOUD"
REMEDY = f"have OneDrive or iCloud keep the folder on this device, or set {VARIABLE}=download"

_OFFLINE, _RECALL_ON_OPEN, _RECALL_ON_DATA_ACCESS = 0x1000, 0x40000, 0x400000  # Windows' attributes
_DATALESS = 0x40000000  # macOS's flag
_STUB = ".icloud"  # before macOS 14, the hidden ".a.jpg.icloud" takes the place of "a.jpg"


def is_placeholder(status: os.stat_result, is_listed: bool = False) -> bool:
    """None is, once the user has asked for downloads.

    One of Windows' bits has this meaning only in a status that `is_listed` by its folder.
    """
    marks = _OFFLINE | _RECALL_ON_DATA_ACCESS | _RECALL_ON_OPEN * is_listed
    is_marked = getattr(status, "st_file_attributes", 0) & marks or getattr(status, "st_flags", 0) & _DATALESS
    return bool(is_marked) and os.environ.get(VARIABLE, "").strip().lower() != "download"


def stood_for(name: str) -> str | None:
    """The name of the file of which this is the stub, if it is one."""
    return name[1 : -len(_STUB)] or None if name.startswith(".") and name.endswith(_STUB) else None


def with_stood_for(names: Collection[str]) -> set[str]:
    """A folder's names, and those of the files that its stubs stand for."""
    return {*names, *filter(None, map(stood_for, names))}


def is_in_cloud(path: StrPath) -> bool:
    with suppress(OSError):
        return is_placeholder(os.stat(path))
    folder, name = os.path.split(path)
    return os.path.lexists(os.path.join(folder, f".{name}{_STUB}"))


def require_local(path: P) -> P:
    """The path, for opening a file that the user has not named; or an OSError."""
    if is_in_cloud(path):
        raise OSError(IN_CLOUD)
    return path


def advice(count: int, outcome: str) -> str:
    files = "1 file is" if count == 1 else f"{count:,} files are"
    return f"{files} only in the cloud and {outcome}; {REMEDY}"
