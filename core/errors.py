"""Errors and warnings, whose message is one line that a user can act on."""

import warnings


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


class PhotolodeWarning(UserWarning):
    """The job was done, but not all of it as asked."""


def warn(message: str) -> None:
    warnings.warn(message, PhotolodeWarning, stacklevel=2)
