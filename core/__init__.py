"""Kernels and what all of Photolode shares. Names outside `__all__` are private."""

from photolode.core.errors import FormatError, InputError, NotFoundError, PhotolodeError
from photolode.core.threads import set_threads

__all__ = ["FormatError", "InputError", "NotFoundError", "PhotolodeError", "set_threads"]
