"""Models within models, in one array file: part i's arrays are "i/name", and its settings `parts[i]`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, TypeAlias

from photolode.core.arrayfile import ArrayFile
from photolode.core.errors import FormatError
from photolode.core.types import AnyArray

Contents: TypeAlias = tuple[dict[str, AnyArray], dict[str, Any]]


def join(parts: Sequence[Contents], **meta: Any) -> Contents:
    arrays = {f"{i}/{name}": array for i, (own, _) in enumerate(parts) for name, array in own.items()}
    return arrays, meta | {"parts": [settings for _, settings in parts]}


def split(file: ArrayFile) -> list[ArrayFile]:
    parts = [replace(file, meta=settings, arrays={}) for settings in file.meta["parts"]]
    for name, array in file.arrays.items():
        number, _, rest = name.partition("/")
        parts[int(number)].arrays[rest] = array
    return parts


@contextmanager
def undamaged(file: ArrayFile) -> Iterator[None]:
    """For a block that builds a model from `file`: what is missing or does not fit there is damage."""
    try:
        yield
    except FormatError:
        raise
    except (LookupError, TypeError, ValueError):
        raise FormatError(f"{file.path} is damaged: its arrays do not suit its settings") from None


def require(condition: object) -> None:
    """Within `undamaged`, say what must be true of the file."""
    if not condition:
        raise ValueError
