"""A collection's landmarks, vectors and graph, in the forms that other programs read."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from sqlite_utils import Database

from photolode.core.atomic import replacing
from photolode.core.errors import InputError, warn
from photolode.core.threads import blocks
from photolode.core.types import Bools, Progress, StrPath
from photolode.pipeline.storage import catalog
from photolode.pipeline.storage.accepted import Accepted
from photolode.pipeline.storage.landmarks import members_of
from photolode.pipeline.storage.photos import is_first_pass
from photolode.pipeline.storage.positions import standing
from photolode.workflows.choices import LANDMARK_FORMATS
from photolode.workflows.filters import Filter
from photolode.workflows.landmarks.mining import ensure_mined, read_landmarks
from photolode.workflows.reading.reader import Reader
from photolode.workflows.reading.scope import EVERYTHING, Scope
from photolode.workflows.reports import outputs
from photolode.workflows.results import ExportReport, Landmark

if TYPE_CHECKING:
    from photolode.pipeline.index.snapshot import Snapshot

PHOTO_COLUMNS = "year", "month", "day", "latitude", "longitude", "uncertainty"

_FORMAT_OF = {".csv": "csv", ".geojson": "geojson", ".json": "geojson", "": "links"}


def landmarks(
    reader: Reader,
    typed: StrPath,
    form: str | None,
    min_size: int,
    wanted: Filter,
    overwrite: bool,
    progress: Progress,
) -> ExportReport:
    suffix = "" if os.path.isdir(os.path.expanduser(typed)) else Path(typed).suffix.lower()
    if (form := form.lower() if form else _FORMAT_OF.get(suffix, suffix)) not in LANDMARK_FORMATS:
        raise InputError(
            f"unknown format {form!r}; choose one of {', '.join(LANDMARK_FORMATS)} with --format"
        )
    path = outputs.target(typed, overwrite, reader.store.folder, folder=form == "links")
    ensure_mined(reader, progress)
    scope = reader.scope_or_warning(wanted)
    with reader.store.transaction() as db:
        found = write_landmarks(db, path, form, min_size, scope=scope)
    if form == "geojson" and (unplaced := sum(mark.place is None for mark in found)):
        warn(f"{unplaced:,} of the landmarks have no GPS, and will not show on a map")
    return ExportReport(paths=[path], count=len(found))


def write_landmarks(
    db: Database,
    path: Path,
    form: str,
    min_size: int,
    only: Sequence[int] | None = None,
    scope: Scope = EVERYTHING,
) -> list[Landmark]:
    found = read_landmarks(db, min_size, only, scope)
    if form == "links":
        outputs.write_links(path, {f"{mark.id} {mark.name or ''}": mark.paths for mark in found})
    elif form == "geojson":
        document = {"type": "FeatureCollection", "features": list(map(_feature, found))}
        outputs.write_text(path, [json.dumps(document, default=os.fspath, indent=1), "\n"])
    else:
        photos = catalog.photos(db, [m.photo for group in members_of(db, only).values() for m in group])
        header = "landmark", "name", "view", "rank", "path", *PHOTO_COLUMNS, "place"
        outputs.write_csv(path, header, _rows(found, list(photos.values()), standing(db, list(photos))))
    return found


def _feature(mark: Landmark) -> dict[str, Any]:
    """RFC 7946: the longitude comes first, and a feature without a place has a null geometry."""
    place = mark.place
    facts = {
        name: getattr(mark, name)
        for name in ("name", "guess", "iconic", "first_taken", "last_taken", "paths")
    }
    return {
        "type": "Feature",
        "id": mark.id,
        "geometry": place and {"type": "Point", "coordinates": [place.longitude, place.latitude]},
        "properties": facts
        | {"photos": len(mark.paths), "radius": place and place.radius, "place": place and place.name},
    }


def _rows(
    found: Sequence[Landmark], photos: Sequence[catalog.Photo], accepted: Mapping[int, Accepted]
) -> Iterator[Sequence[object]]:
    photo_at = {path: photo for photo in photos for path in photo.paths}
    for mark in found:
        view_of = {path: n for n, view in enumerate(mark.views, 1) for path in view.paths}
        for rank, path in enumerate(mark.paths, 1):
            cells = photo_cells(photo_at[path], accepted)
            yield mark.id, mark.name, view_of[path], rank, str(path), *cells, mark.place and mark.place.name


def photo_cells(photo: catalog.Photo, accepted: Mapping[int, Accepted]) -> Sequence[object]:
    """Under `PHOTO_COLUMNS`. Only an `accepted` position has an uncertainty."""
    date = map(int, photo.taken[:10].split("-")) if photo.taken else [None] * 3
    if at := accepted.get(photo.id):
        return *date, at.latitude, at.longitude, round(at.uncertainty)
    return *date, *(photo.position or [None] * 2), None


def vectors(reader: Reader, typed: StrPath, wanted: Filter, overwrite: bool) -> ExportReport:
    if Path(typed).suffix.lower() != ".npy":
        raise InputError(f"the name {os.fspath(typed)!r} must end in .npy")
    path = outputs.target(typed, overwrite, reader.store.folder)
    table = outputs.target(path.with_suffix(".csv"), overwrite, reader.store.folder)
    snapshot, paths = photos_by_row(reader, reader.scope(wanted))
    if not (dim := snapshot.vectors.dimension):
        raise InputError("this collection was made with --model none, and has no global vectors")
    rows = np.array(list(paths), np.int64)
    with replacing(path) as partial, partial.open("wb") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "<f4", "fortran_order": False, "shape": (len(rows), dim)}
        )
        for part in blocks(len(rows), 65_536):
            file.write(snapshot.vectors.take(rows[part]).astype("<f4").tobytes())
        listed = ((n, int(snapshot.ids[row]), str(own[0])) for n, (row, own) in enumerate(paths.items()))
        outputs.write_csv(table, ("row", "id", "path"), listed)
    return ExportReport(paths=[path, table], count=len(rows))


def graph(reader: Reader, typed: StrPath, wanted: Filter, overwrite: bool) -> ExportReport:
    path = outputs.target(typed, overwrite, reader.store.folder)
    snapshot, paths = photos_by_row(reader, reader.scope(wanted))
    pairs = snapshot.pairs.among(mask_of(snapshot, list(paths))).edges()
    edges = (
        (str(paths[a][0]), str(paths[b][0]), round(float(weight), 4), int(inliers), int(verified))
        for (a, b), inliers, weight, verified in zip(
            pairs.rows, pairs.inliers, pairs.evidence, pairs.verified, strict=True
        )
    )
    outputs.write_csv(path, ("source", "target", "weight", "inliers", "verified"), edges)
    return ExportReport(paths=[path], count=len(pairs.rows))


def vocabulary(reader: Reader, typed: StrPath, overwrite: bool) -> ExportReport:
    if not (snapshot := reader.snapshot()):
        raise InputError("this collection has no vocabulary yet; index some photos first")
    if snapshot.preset.defers_features:
        with reader.store.transaction() as db:
            if is_first_pass(db):
                raise InputError("the vocabulary comes with the second pass of `photolode index`")
        raise InputError("a collection of the quality fast has no vocabulary")
    snapshot.local.vocabulary.save(path := outputs.target(typed, overwrite, reader.store.folder))
    return ExportReport(paths=[path], count=len(snapshot.local.vocabulary))


def photos_by_row(reader: Reader, scope: Scope) -> tuple["Snapshot", dict[int, list[Path]]]:
    """The paths of each live row, as far as they are in the `scope`. A frame has no file, and is left out."""
    if not (snapshot := reader.snapshot()) or not snapshot.live.any():
        raise InputError("this collection has no photos; index some first")
    with reader.store.transaction() as db:
        stills = snapshot.live & ~reader.moments(snapshot).are_frames
        paths = catalog.paths_of(db, snapshot.ids[stills & scope.holds(snapshot.ids)].tolist())
    if not stills.any():
        raise InputError("this collection has only videos, and this export leaves those out")
    rows = {
        row: list(filter(scope.has_file, paths.get(n, ()))) for row, n in enumerate(snapshot.ids.tolist())
    }
    if not any(rows.values()):
        raise InputError("no photo passes all the filters")
    return snapshot, {row: own for row, own in rows.items() if own}


def mask_of(snapshot: "Snapshot", rows: list[int]) -> Bools:
    return np.isin(np.arange(len(snapshot.live)), rows)
