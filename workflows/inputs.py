"""Check what a user asks with: query photos, folders of them, boxes and words."""

import math
import os
import re
import tempfile
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from numbers import Real
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

import numpy as np
from PIL import Image

from photolode.core.checks import as_paths
from photolode.core.errors import InputError, NotFoundError, failure, warn
from photolode.core.types import AnyArray, Progress, StrPath, StrPaths
from photolode.pipeline.media import cloud
from photolode.pipeline.media.decode import Box, UnreadablePhoto
from photolode.pipeline.media.exclusions import Exclusions
from photolode.pipeline.media.in_memory import save_for_decoding
from photolode.pipeline.media.raw_heic import EXTRAS
from photolode.pipeline.media.scan import scan

Picture: TypeAlias = StrPath | Image.Image | bytes | bytearray | memoryview | BinaryIO | AnyArray
Example: TypeAlias = Picture | tuple[Picture, Sequence[float] | None]  # with its box

MAX_EXAMPLES = 32  # of each kind, in one search
MAX_TEXT = 1000  # characters


def as_examples(given: Example | Iterable[Example], name: str) -> list[tuple[Picture, Box | None]]:
    def has_box(own: Any) -> bool:
        if not isinstance(own, tuple) or len(own) != 2:
            return False
        return own[1] is None or (
            isinstance(own[1], tuple | list | np.ndarray) and all(isinstance(n, Real) for n in own[1])
        )

    is_one = (
        has_box(given)
        or isinstance(given, str | bytes | bytearray | memoryview)
        or hasattr(given, "__array__")
        or hasattr(given, "read")
    )
    listed: list[Any] = [given] if is_one or not isinstance(given, Iterable) else list(given)
    if len(listed) > MAX_EXAMPLES:
        raise InputError(f"{name} takes up to {MAX_EXAMPLES} examples, not {len(listed):,}")
    pairs = [own if has_box(own) else (own, None) for own in listed]
    return [(picture, None if box is None else as_box(box)) for picture, box in pairs]


def as_words(text: object) -> str:
    if not isinstance(text, str):
        raise InputError(f"words are text, not {type(text).__name__}")
    if len(text) > MAX_TEXT:
        raise InputError(f"a search takes up to {MAX_TEXT:,} characters, not {len(text):,}")
    if not (words := " ".join(re.sub("[\0\ud800-\udfff]", " ", text).split())):
        raise InputError("there are no words to search for")
    return unicodedata.normalize("NFC", words)


@contextmanager
def query_file(image: Picture) -> Iterator[str]:
    """Its absolute path, for a block that decodes it; what goes wrong is put in the user's terms."""
    if not isinstance(image, str | os.PathLike):
        with (
            tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
            explaining_unreadable("that was given"),
        ):
            save_for_decoding(image, saved := Path(folder, "query"))
            yield str(saved)
        return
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
    here = [Path(own) for own, entry in files.items() if entry.reason != cloud.IN_CLOUD]
    if not here:
        raise NotFoundError(cloud.advice(len(files), f"{path} holds no other"))
    if len(here) < len(files):
        warn(cloud.advice(len(files) - len(here), "left out"))
    return sorted(here)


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
