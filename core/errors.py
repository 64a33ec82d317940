"""Errors and warnings, whose message is one line that a user can act on."""

import errno
import os
import warnings
from typing import Self

from photolode.core import windows

WRITE_FAULTS = {
    errno.ENOSPC: "the disk is full",
    errno.EDQUOT: "the disk is full as far as your quota goes",
    errno.EFBIG: "a file would be larger than this disk or your limits allow",
    errno.EROFS: "the disk is read-only",
    errno.EACCES: "you have no permission to write there",
    errno.EPERM: "you have no permission to write there",
}


class PhotolodeError(Exception):
    """The job could not be done; the message says why."""


class InputError(PhotolodeError, ValueError):
    """An argument, array or file is not what the call needs."""


class NotFoundError(PhotolodeError, FileNotFoundError):
    """A folder, photo, collection or model is not there."""


class FormatError(PhotolodeError, ValueError):
    """A stored file is damaged, or comes from a newer Photolode."""


class BusyError(PhotolodeError):
    """Another run is writing to the collection. Try again later."""


class UnwritableError(PhotolodeError, OSError):
    """The disk is full or read-only, or permission is lacking. `errno` tells which."""

    @classmethod
    def at(cls, path: object, fault: int) -> Self:
        return cls(fault, os.strerror(fault), str(path))

    def __str__(self) -> str:
        return f"cannot write to {self.filename}: {WRITE_FAULTS[self.errno or 0]}"


class PhotolodeWarning(UserWarning):
    """The job was done, but not all of it as asked."""


def in_plain_words(error: Exception) -> str:
    """Its message, unless it is the system's own about a full disk, a read-only one or a permission."""
    if isinstance(error, PhotolodeError) or not isinstance(error, OSError):
        return str(error)
    if error.errno in (errno.EACCES, errno.EPERM):  # which reading may meet as well
        return refusal(f"to use {error.filename}") if error.filename else str(error)
    if error.errno in WRITE_FAULTS:
        return f"cannot write {error.filename or 'a file'}: {WRITE_FAULTS[error.errno]}"
    if "No usable temporary directory" in str(error):
        return "cannot write a temporary file: the disk is full or read-only; TMPDIR can name another"
    return str(error)


def refusal(of_what: str) -> str:
    """Windows gives the same error for a file that is in use."""
    return (
        f"you have no permission {of_what}" + ", or another program has it open" * windows.GUARDS_OPEN_FILES
    )


def failure(error: OSError) -> str:
    """The system's cause alone, such as "connection refused"."""
    return (error.strerror or str(error)).lower().removesuffix(".")


def warn(message: str) -> None:
    warnings.warn(message, PhotolodeWarning, stacklevel=2)
