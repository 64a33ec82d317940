"""A landmark, or any photos, as a file to save."""

import io
import tempfile
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from photolode.core.errors import NotFoundError, failure
from photolode.core.types import silent
from photolode.pipeline.storage.catalog import Photo
from photolode.pipeline.storage.positions import standing
from photolode.pipeline.storage.sources import sources
from photolode.workflows.browsing import results
from photolode.workflows.browsing.timeline import Arrivals
from photolode.workflows.export import exports
from photolode.workflows.landmarks.mining import read_landmarks
from photolode.workflows.reading.reader import Reader
from photolode.workflows.reports import gallery, outputs
from photolode.workflows.reports.text import dates, printable
from photolode.workflows.results import section_of_landmark

_CAUSES = 100


class Downloads:
    def __init__(self, reader: Reader, shown: Arrivals) -> None:
        self._reader, self._shown = reader, shown

    def missing(self, ids: Sequence[int]) -> results.Missing:
        causes = [str(found) for found in self._files(ids) if not isinstance(found, Path)]
        return results.Missing(len(causes), causes[:_CAUSES])

    def zipped(self, ids: Sequence[int]) -> Iterator[bytes]:
        """Their files. Those that cannot be had are named in missing.txt; if none can, it raises."""
        files = self._files(ids)
        if not any(isinstance(found, Path) for found in files):
            raise NotFoundError(f"none of the files can be had: {files[0]}")
        return _zip(files)

    def of_photos(self, ids: Sequence[int], form: str) -> bytes:
        """`form` is "html" or "csv"."""
        known = self._shown.photos(ids)
        photos = [known[n] for n in ids if n in known]
        if form == "csv":
            with self._reader.store.transaction() as db:
                accepted = standing(db, list(known))
            rows = ((str(photo.paths[0]), *exports.photo_cells(photo, accepted)) for photo in photos)
            return _written(lambda path: outputs.write_csv(path, ("path", *exports.PHOTO_COLUMNS), rows))
        figures = [
            gallery.Figure(photo.paths[0], dates(photo.taken), photo=photo.id, second=photo.second)
            for photo in photos
        ]
        return self._report("Photos", gallery.Section(f"{len(photos):,} selected", "", figures), known)

    def of_landmark(self, landmark: int, ids: Sequence[int], form: str) -> bytes:
        """`ids` are its photos. `form` is "html", "csv" or "geojson"."""
        with self._reader.store.transaction() as db:
            if form != "html":
                return _written(lambda path: exports.write_landmarks(db, path, form, 2, [landmark]))
            [found] = read_landmarks(db, 2, [landmark])
        return self._report("Landmarks", section_of_landmark(found), self._shown.photos(ids))

    def _report(self, title: str, section: gallery.Section, photos: dict[int, Photo]) -> bytes:
        """With the thumbnails, which are also there for offline photos."""
        previews, at = self._reader.previews, {path: n for n, own in photos.items() for path in own.paths}
        for figure in section.figures:
            figure.photo = figure.photo or at.get(figure.path)

        def picture(number: int) -> tuple[bytes, int, int] | None:
            with suppress(NotFoundError):
                return previews.best_thumbnail(photo := photos[number]), photo.width, photo.height
            return None

        return gallery.report(title, [section], silent, picture).encode()

    def _files(self, ids: Sequence[int]) -> list[Path | NotFoundError]:
        """Frames of one video share its file."""
        known = self._shown.photos(ids)
        ids = list({(n in known and known[n].video) or n: n for n in ids}.values())
        found = sources(self._reader.store, self._reader.decoder, [known[n] for n in ids if n in known])
        return [
            next(found) if n in known else NotFoundError(f"photo {n} has left the collection") for n in ids
        ]


def _written(write: Callable[[Path], object]) -> bytes:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        write(path := Path(folder, "download"))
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


def _zip(files: Sequence[Path | NotFoundError]) -> Iterator[bytes]:
    """A megabyte at a time."""
    outlet, missing = _Outlet(), [str(cause) for cause in files if not isinstance(cause, Path)]
    with zipfile.ZipFile(outlet, "w") as archive:
        for n, path in enumerate(files, 1):
            if not isinstance(path, Path):
                continue
            try:
                name = outputs.numbered(path, n, len(files))
                entry, source = (
                    zipfile.ZipInfo.from_file(path, name, strict_timestamps=False),
                    path.open("rb"),
                )
            except OSError as error:
                missing.append(f"{path} cannot be read: {failure(error)}")
                continue
            with source, archive.open(entry, "w") as member:
                while chunk := source.read(1 << 20):
                    member.write(chunk)
                    yield outlet.take()
        if missing:
            archive.writestr("missing.txt", "".join(f"{printable(cause)}\n" for cause in missing))
    yield outlet.take()
