"""The folder that spare files are moved to, and its journals.

It holds a *shelf* for each indexed folder: a private folder of the same name, in which the files have their
old paths. Each shelf has a journal with a line for each file, written before that file moves. A line says
what was meant to happen; what did happen is always read from the disks. A line counts only if its checksum
fits, so damage costs no more than that line.
"""

import json
import os
import re
import zlib
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, fields
from os.path import lexists
from pathlib import Path, PurePosixPath
from typing import Any

import filelock

from photolode.core.atomic import replacing
from photolode.core.errors import BusyError, FormatError
from photolode.core.syncing import to_disk
from photolode.pipeline.media.exclusions import is_clutter
from photolode.pipeline.media.scan import JOURNAL
from photolode.workflows.clearing import transfer
from photolode.workflows.clearing.facts import Facts

_FORMAT = 1
_LOCK = ".photolode-lock"
_NOTE = b"# Photolode moved the files in this folder. `photolode duplicates --undo FOLDER` puts them back.\n"
_LINE = re.compile(rb"([0-9a-f]{8}) (\{.*\})\s*")


@dataclass(frozen=True)
class Record:
    """One file. All but the `shelf` is its line in the journal."""

    shelf: Path
    token: str  # its own, at random
    owner: str  # stands for the collection
    run: int  # a later one has a higher number
    root: str  # the indexed folder
    path: str  # from there, and from the shelf
    photo: str  # that of the photo whose companion it is; or its own
    disk: str  # where the disk that it lay on is mounted
    kept: str  # the file that made it spare
    kept_sha256: str
    skipped: str | None  # why the collection listed it as no photo
    facts: Facts

    @property
    def home(self) -> Path:
        return Path(self.root, self.path)

    @property
    def away(self) -> Path:
        return self.shelf / self.path

    @property
    def is_photo(self) -> bool:
        return self.photo == self.path

    @property
    def is_away(self) -> bool:
        """Whether any of it is on the shelf, or on its way."""
        return lexists(self.away) or any(transfer.is_under_way(p, self.token) for p in (self.home, self.away))


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Several collections may share a folder, and an undo may have none."""
    try:
        held = filelock.FileLock(folder / _LOCK).acquire(timeout=0)
    except filelock.Timeout:
        raise BusyError(f"another run is moving files to or from {folder}; try again when it ends") from None
    with held:
        try:
            yield
        finally:
            with suppress(OSError):
                (folder / _LOCK).unlink()


def shelves(folder: Path) -> list[Path]:
    """Those in it; or the folder itself, if it is one."""
    if os.path.isfile(folder / JOURNAL):
        return [folder]
    inner = sorted(folder.iterdir()) if folder.is_dir() else []
    return [own for own in inner if not own.is_symlink() and os.path.isfile(own / JOURNAL)]


def read(folder: Path) -> list[Record]:
    """The sound lines, in the order of their runs."""
    lines = ((shelf, line) for shelf in shelves(folder) for line in _lines(shelf))
    found = {record.token: record for record in (_parsed(*own) for own in lines) if record}
    return sorted(found.values(), key=lambda record: record.run)


def by_photo(records: Iterable[Record]) -> list[list[Record]]:
    """Each photo, followed by its companions."""
    found = defaultdict(list)
    for record in records:
        found[record.run, record.root, record.photo].append(record)
    return [sorted(own, key=lambda record: not record.is_photo) for own in found.values()]


def append(records: Iterable[Record]) -> None:
    by_shelf = defaultdict(list)
    for record in records:
        by_shelf[record.shelf].append(_line(record))
    for shelf, lines in by_shelf.items():
        transfer.make_folder(shelf, 0o700)
        with transfer.opened(shelf / JOURNAL, os.O_WRONLY | os.O_CREAT | os.O_APPEND) as file:
            start = b"\n" if os.fstat(file).st_size else _NOTE  # the last line may have been cut short
            transfer.write_all(file, start + b"".join(lines))
            to_disk(file)
        transfer.sync(shelf)


def strike(chosen: Iterable[Path], tokens: Container[str]) -> None:
    """Take these lines out of the `chosen` shelves' journals. A shelf that is then empty goes."""
    for shelf in chosen:
        with suppress(OSError):  # a line too many does no harm
            lines = [(line, _parsed(shelf, line)) for line in _lines(shelf)]
            left = [(line, record) for line, record in lines if not (record and record.token in tokens)]
            for stale in shelf.glob(f".{'[0-9a-f]' * 32}.partial"):  # a journal that was being rewritten
                stale.unlink()
            for folder, _, _ in os.walk(shelf, topdown=False):
                with suppress(OSError):
                    os.rmdir(folder)
            if os.listdir(shelf) == [JOURNAL] and not any(record for _, record in left):
                (shelf / JOURNAL).unlink()
                shelf.rmdir()
            elif len(left) < len(lines):
                with replacing(shelf / JOURNAL) as partial:
                    partial.write_bytes(b"".join(line + b"\n" for line, _ in left))


def strays(folder: Path, records: Iterable[Record]) -> list[Path]:
    """The files on its shelves of which no line speaks."""
    own = shelves(folder)
    known = {record.away for record in records} | {shelf / JOURNAL for shelf in own}
    files = (Path(top, name) for shelf in own for top, _, names in os.walk(shelf) for name in names)
    return sorted(
        file for file in files if file not in known and (not is_clutter(file.name) or _is_set_aside(file))
    )


def _is_set_aside(file: Path) -> bool:
    return file.name.startswith(".photolode-") and not file.name.endswith((".partial", _LOCK))


def _lines(shelf: Path) -> list[bytes]:
    return [line for line in (shelf / JOURNAL).read_bytes().splitlines() if line]


def _line(record: Record) -> bytes:
    values = {"format": _FORMAT} | {name: own for name, own in asdict(record).items() if name != "shelf"}
    text = json.dumps(values).encode()
    return b"%08x %s\n" % (zlib.crc32(text), text)


def _parsed(shelf: Path, line: bytes) -> Record | None:
    if not (parts := _LINE.fullmatch(line)) or int(parts[1], 16) != zlib.crc32(parts[2]):
        return None
    try:
        values = json.loads(parts[2])
        is_newer = values.pop("format") > _FORMAT
        record = None if is_newer else Record(shelf, **values | {"facts": Facts(**values["facts"])})
    except (ValueError, TypeError, KeyError, RecursionError):
        return None
    if not record:
        raise FormatError(f"{shelf / JOURNAL} comes from a newer Photolode; upgrade to use this folder")
    return record if _has_its_types(record) and _has_its_types(record.facts) and _is_sound(record) else None


def _has_its_types(value: Any) -> bool:
    kinds: list[tuple[str, Any]] = [(f.name, getattr(f.type, "__origin__", f.type)) for f in fields(value)]
    return all(isinstance(getattr(value, name), kind) for name, kind in kinds)


def _is_sound(record: Record) -> bool:
    """Whether its path leads to a place on the shelf, and to one in its root."""
    path = Path(record.path)
    return (
        record.token.isalnum()
        and "\0" not in record.root + record.path + record.disk
        and os.path.isabs(record.root)
        and bool(path.name)
        and not path.anchor
        and ".." not in path.parts
        and PurePosixPath(record.path) != PurePosixPath(JOURNAL)
    )
