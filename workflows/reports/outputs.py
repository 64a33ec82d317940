"""Write users' files: whole or not at all, never over another unasked, and with their text kept as text."""

import csv
import os
import re
import shutil
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from photolode.core.atomic import copy_permissions, replacing
from photolode.core.errors import InputError, NotFoundError
from photolode.core.types import StrPath
from photolode.pipeline.media.scan import LINKS_MARKER
from photolode.pipeline.storage import catalog
from photolode.pipeline.storage.store import Store

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t(?:ember)?)?"
    r"|oct(?:ober)?|(?:nov|dec)(?:ember)?)"
)
# What a spreadsheet would run, or read as a number, date or truth value; and the guard itself.
_NOT_TEXT = re.compile(
    rf"\s*[=+\-@＝＋－＠'#]|[\t\r\n]|\s*(?:true|false)\s*$|(?=.*\d)(?>[\W\deT]|{_MONTH}|[ap]m)+$",
    re.IGNORECASE,
)
_NOT_IN_NAMES = re.compile(r'[<>:"/\\|?*\x00-\x1f]')
_NAME_BYTES = 200
_NO_PRIVILEGE = 1314  # Windows' ERROR_PRIVILEGE_NOT_HELD


def target(typed: StrPath, overwrite: bool, collection: Path | None, folder: bool = False) -> Path:
    """A path that may be written: no part or photo of the `collection`. An empty folder counts as none."""
    store = Store(collection) if collection else None
    path = Path(os.path.abspath(os.path.expanduser(typed)))
    if not os.fspath(typed):
        raise InputError("name a place to write to")
    if store and path.resolve().is_relative_to(store.folder):
        raise InputError(f"{path} is inside the collection; choose another place")
    if not path.parent.is_dir():
        raise NotFoundError(f"the folder {path.parent} does not exist")
    if os.path.lexists(path):
        if path.is_dir() != folder:
            raise InputError(f"{path} is {'no' if folder else 'a'} folder; choose another name")
        if not overwrite and (not folder or any(path.iterdir())):
            raise InputError(f"{path} exists; choose another name, or overwrite it with --overwrite")
    if store and os.path.lexists(path):
        with store.transaction() as db:
            entries = catalog.entries(db)
        if any(entries[known].photo for known in {str(path), str(path.resolve())} & entries.keys()):
            raise InputError(f"{path} is one of the collection's photos; choose another name")
    return path


def check_plot(path: Path) -> Path:
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"the name {path} must end in .png, .svg or .pdf")
    return path


def write_plot(path: Path, figure: "Figure") -> None:
    with replacing(path) as partial, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(partial, format=path.suffix[1:].lower(), dpi=130)


def write_text(path: Path, lines: Iterable[str]) -> None:
    with (
        replacing(path) as partial,
        partial.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file,
    ):
        file.writelines(lines)


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """With the mark by which Excel knows UTF-8."""
    with (
        replacing(path) as partial,
        partial.open("w", encoding="utf-8-sig", errors="surrogateescape", newline="") as file,
    ):
        csv.writer(file).writerow(header)
        csv.writer(file, quoting=csv.QUOTE_NONNUMERIC).writerows(map(_cell, row) for row in rows)


def _cell(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and _NOT_TEXT.match(value) else value


def file_name(text: str) -> str:
    """One that any system takes."""
    return os.fsencode(_NOT_IN_NAMES.sub("_", text))[:_NAME_BYTES].decode(errors="ignore").rstrip(". ")


def numbered(photo: Path, n: int, count: int) -> str:
    """A name by which the nth of `count` photos sorts in its place."""
    return file_name(f"{n:0{len(str(count))}} {photo.stem}") + file_name(photo.suffix[:8])


def write_links(path: Path, folders: Mapping[str, Sequence[Path]]) -> None:
    """A folder of numbered links for each name."""
    with _replacing_links(path) as (staging, old):
        # By the name's first word, the landmark's id: one that was renamed keeps its permissions too.
        earlier = {entry.name.partition(" ")[0]: entry for entry in old if entry.is_dir()}
        for name, photos in folders.items():
            (folder := staging / file_name(name)).mkdir()
            for n, photo in enumerate(photos, 1):
                _link(folder / numbered(photo, n, len(photos)), photo)
            if before := earlier.get(folder.name.partition(" ")[0]):
                copy_permissions(before, folder)


def write_linked_files(path: Path, links: Mapping[str, Path]) -> None:
    """A link under each name, which may lead through folders."""
    with _replacing_links(path) as (staging, _):
        for name, photo in links.items():
            (staging / name).parent.mkdir(parents=True, exist_ok=True)
            _link(staging / name, photo)


def _link(name: Path, photo: Path) -> None:
    """A hard one, where Windows keeps symbolic links from this user."""
    try:
        name.symlink_to(photo.resolve())
    except OSError as error:
        if getattr(error, "winerror", None) != _NO_PRIVILEGE:
            raise
        try:
            name.hardlink_to(photo.resolve())
        except OSError:
            raise InputError(
                f"cannot link to {photo}; choose a folder on its drive, or turn on Windows' Developer Mode"
            ) from None


def _is_link(path: Path) -> bool:
    """Whether deleting it loses nothing. A hard link's photo must still have another name."""
    return path.is_symlink() or (os.name == "nt" and path.stat().st_nlink > 1)


@contextmanager
def _replacing_links(path: Path) -> Iterator[tuple[Path, list[Path]]]:
    """A folder to fill, and what that will replace: an earlier export, and nothing else."""
    path = path.resolve()
    old = [entry for entry in path.glob("*") if entry.name != LINKS_MARKER]
    if old and not (path / LINKS_MARKER).exists():
        raise InputError(f"{path} is no earlier export of links; choose a new or empty folder")
    for found in path.rglob("*"):
        if (
            not _is_link(found)
            and not found.is_dir()
            and found.name not in (LINKS_MARKER, ".DS_Store", "Thumbs.db", "desktop.ini")
        ):
            raise InputError(f"{path} holds more than links, such as {found}; choose another folder")
    path.mkdir(exist_ok=True)
    (path / LINKS_MARKER).touch()
    with tempfile.TemporaryDirectory(prefix=".", dir=path) as staging:
        yield Path(staging), old
        for entry in old:
            (shutil.rmtree if entry.is_dir() and not entry.is_symlink() else os.unlink)(entry)
        for entry in Path(staging).iterdir():
            entry.rename(path / entry.name)
