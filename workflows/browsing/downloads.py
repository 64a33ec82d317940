"""One landmark as a file to save."""

import io
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from photolode.core.errors import NotFoundError
from photolode.workflows.export import exports
from photolode.workflows.landmarks.mining import read_landmarks
from photolode.workflows.reading.reader import Reader
from photolode.workflows.reports import outputs
from photolode.workflows.reports.text import printable
from photolode.workflows.results import report_of_landmarks


def document(reader: Reader, landmark: int, form: str) -> bytes:
    """`form` is "html", "csv" or "geojson"."""
    with reader.store.transaction() as db:
        if form == "html":
            return report_of_landmarks(read_landmarks(db, 2, [landmark])).encode()
        with tempfile.TemporaryDirectory() as folder:
            exports.write_landmarks(db, path := Path(folder, "landmark"), form, 2, [landmark])
            return path.read_bytes()


class _Outlet(io.RawIOBase):
    """What `zipfile` has written since it was last taken."""

    def __init__(self) -> None:
        self._parts: list[bytes] = []

    def write(self, data: bytes) -> int:  # type: ignore[override]
        self._parts.append(data)
        return len(data)

    def take(self) -> bytes:
        parts, self._parts = self._parts, []
        return b"".join(parts)


def zipped(reader: Reader, ids: Sequence[int]) -> Iterator[bytes]:
    """The photos' own files, a megabyte at a time. Those that cannot be had are listed in missing.txt."""
    photos, outlet, missing = reader.photos(ids), _Outlet(), []
    with zipfile.ZipFile(outlet, "w") as archive:
        for n, photo in enumerate((photos[known] for known in ids if known in photos), 1):
            try:
                path = reader.previews.source(photo)
                entry = zipfile.ZipInfo.from_file(
                    path, outputs.numbered(path, n, len(ids)), strict_timestamps=False
                )
                source = path.open("rb")
            except (NotFoundError, OSError) as error:
                missing.append(f"{printable(error)}\n")
                continue
            with source, archive.open(entry, "w") as member:
                while chunk := source.read(1 << 20):
                    member.write(chunk)
                    yield outlet.take()
        if missing:
            archive.writestr("missing.txt", "".join(missing))
    yield outlet.take()
