"""The photos of one folder per class, and what each method of `classify` keeps of a photo."""

import os
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from pathlib import Path
from typing import TypeAlias

import numpy as np

from photolode.core.errors import InputError, failure
from photolode.core.threads import imap
from photolode.core.types import U8, Progress, StrPath
from photolode.pipeline.compute.decoder import Decoder
from photolode.pipeline.media.decode import UnreadablePhoto, decode
from photolode.pipeline.media.exclusions import Exclusions, is_clutter
from photolode.pipeline.media.scan import resolve_folders, scan

MAX_CLASSES, MAX_FILES = 5_000, 50_000

Extract: TypeAlias = Callable[[U8], U8]
"""From (h, w, 3) pixels to what a method needs of them, which is empty if they show nothing."""


def list_classes(folder: StrPath, progress: Progress) -> tuple[dict[Path, list[Path]], dict[Path, str]]:
    """Each folder in `folder` with its files at any depth; and the other files, with their reasons."""
    [root] = resolve_folders([folder])
    inside = (Path(root, name) for name in sorted(os.listdir(root)) if not is_clutter(name))
    classes: dict[Path, list[Path]] = {path: [] for path in inside if os.path.isdir(path)}
    if len(classes) < 2:
        held = f"only {next(iter(classes)).name!r}" if classes else "none"
        raise InputError(f"{root} must hold a folder for each of at least two classes, and holds {held}")
    if len(classes) > MAX_CLASSES:
        raise InputError(f"{root} holds {len(classes):,} class folders, above the limit of {MAX_CLASSES:,}")

    def counted(stage: str, done: int, total: int) -> None:
        if done > MAX_FILES:
            raise InputError(f"{root} holds more than the limit of {MAX_FILES:,} files; learn from fewer")
        progress(stage, done, total)

    found, others = scan([root], [root], {}, (), Exclusions(()), counted), {}
    counted("Scanning", len(found), 0)
    for name, entry in sorted(found.items()):
        own = classes.get(Path(root, *Path(name).relative_to(root).parts[:1]))
        if entry.reason or own is None:
            others[Path(name)] = entry.reason or "not in a class folder"
        else:
            own.append(Path(name))
    return classes, others


def read_photos(paths: Iterable[Path], side: int, extract: Extract) -> Generator[U8 | str, None, None]:
    """What `extract` makes of each photo at up to `side` pixels, or the reason why there is nothing."""

    def read(path: Path) -> U8 | str:
        try:
            if path.stat() and not path.is_file():  # opening a pipe would wait for ever
                return "not a regular file"
            pixels = decoder.run(decode, os.fspath(path), side).pixels
        except UnreadablePhoto as error:
            return str(error)
        except (OSError, MemoryError) as error:
            return failure(error) if isinstance(error, OSError) else "out of memory"
        found = extract(pixels)
        return found if np.size(found) else "no features: it is too plain or too small"

    with closing(Decoder()) as decoder:
        yield from imap(read, paths, decoder.interrupt)
