"""Kernels and what all of Photolode shares. Names outside `__all__` are private."""

from photolode.core.errors import (
    BusyError,
    FormatError,
    InputError,
    NotFoundError,
    PhotolodeError,
    PhotolodeWarning,
)
from photolode.core.threads import set_threads
from photolode.core.types import Progress

__all__ = [
    "BusyError",
    "FormatError",
    "InputError",
    "NotFoundError",
    "PhotolodeError",
    "PhotolodeWarning",
    "Progress",
    "set_threads",
]
