"""Check what a user asks with: query photos, folders of them, and boxes."""

import math
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from photolode.core.checks import as_paths
from photolode.core.errors import InputError, NotFoundError, failure
from photolode.core.types import Progress, StrPath, StrPaths
from photolode.pipeline.media.decode import Box, UnreadablePhoto
from photolode.pipeline.media.exclusions import Exclusions
from photolode.pipeline.media.raw_heic import EXTRAS
from photolode.pipeline.media.scan import scan


@contextmanager
def query_file(image: StrPath) -> Iterator[str]:
    """Its absolute path, for a block that decodes it; what goes wrong is put in the user's terms."""
    if not isinstance(image, str | os.PathLike):
        raise InputError(f"a query is the path of a photo, not {type(image).__name__}")
    path = Path(os.path.expanduser(image)).absolute()
    if not path.is_file():
        raise NotFoundError(
            f"the query photo {path} {'is not a file' if path.exists() else 'does not exist'}"
        )
    with explaining_unreadable(path):
        yield str(path)


@contextmanager
def explaining_unreadable(name: object) -> Iterator[None]:
    try:
        yield
    except (UnreadablePhoto, PermissionError, ChildProcessError) as error:
        reason = failure(error) if isinstance(error, OSError) else error
        cure = "".join(f"; pip install {extra.package}" for extra in EXTRAS if extra.reason == str(reason))
        raise InputError(f"cannot read the query photo {name}: {reason}{cure}") from None


def files_of(images: StrPaths, progress: Progress) -> list[Path]:
    """The files that are named, and those in the folders that are."""
    return [path for image in as_paths(images) for path in _files_at(image, progress)]


def _files_at(image: StrPath, progress: Progress) -> list[Path]:
    path = os.path.abspath(os.path.expanduser(image))
    if not os.fspath(image) or not os.path.exists(path):
        raise NotFoundError(
            f"the query photo or folder {path if os.fspath(image) else repr('')} does not exist"
        )
    if not os.path.isdir(path):
        return [Path(path)]
    if not (files := scan([path], [path], {}, (), Exclusions(()), progress)):
        raise NotFoundError(f"the query folder {path} holds no file")
    return sorted(map(Path, files))


def four_numbers(box: Sequence[float] | str) -> Box:
    parts = re.split(r"\s*[,;]\s*|\s+", box.strip(" ()[]")) if isinstance(box, str) else box
    try:
        x1, y1, x2, y2 = map(float, parts)
    except (TypeError, ValueError):
        raise InputError(f"a box is four numbers, x1,y1,x2,y2; got {box!r}") from None
    return x1, y1, x2, y2


def as_box(box: Sequence[float] | str) -> Box:
    x1, y1, x2, y2 = four_numbers(box)
    if not (-math.inf < x1 < x2 < math.inf and -math.inf < y1 < y2 < math.inf):
        raise InputError(f"the box {x1:g},{y1:g},{x2:g},{y2:g} is empty: it needs x1 < x2 and y1 < y2")
    return x1, y1, x2, y2
