"""Searches as the pages ask them: from an upload or from a photo of the collection, whole or in a box."""

from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from photolode.core.errors import NotFoundError
from photolode.pipeline.catalog import Photo
from photolode.pipeline.decode import Box, UnreadablePhoto, clipped
from photolode.pipeline.describe import Describer, Description
from photolode.pipeline.metadata import Metadata
from photolode.pipeline.previews import Previews
from photolode.pipeline.search import explain
from photolode.pipeline.sift import LocalFeatures
from photolode.workflows.inputs import unreadable
from photolode.workflows.reader import Reader, as_hit
from photolode.workflows.web import schemas


@dataclass(frozen=True)
class Query:
    source: Photo | Path  # a path is an upload's
    box: Box | None
    name: str


class Queries:
    def __init__(self, reader: Reader, previews: Previews) -> None:
        self._reader, self._previews = reader, previews
        self._described = lru_cache(32)(_describe)  # a match view follows its search

    def search(self, query: Query, k: int) -> schemas.Results:
        description, own = self._description(query), getattr(query.source, "id", None)
        hits = [hit for hit in self._reader.search(description, k + bool(own)) if hit.id != own][:k]
        photos = self._reader.photos([hit.id for hit in hits])
        return schemas.Results(
            width=description.width,
            height=description.height,
            hits=[
                schemas.Hit(**vars(hit), width=photo.width, height=photo.height)
                for hit in hits
                if (photo := photos.get(hit.id))
            ],
        )

    def match(self, query: Query, photo: Photo) -> schemas.Match:
        seen, corpus = self._description(query), self._reader.corpus()
        if not corpus or (row := corpus.row_of(photo.id)) is None:
            raise unknown_photo(photo.id)
        found = explain(
            self._reader.detailed(corpus, seen, [row]), seen.local, seen.vector, seen.extent[0], row
        )
        x1, y1, x2, y2 = _region(query, seen)
        sides = np.repeat([max(x2 - x1, y2 - y1), max(photo.width, photo.height)], 2)
        hit = as_hit(photo, found, seen.extent)
        vector = corpus.encoding.vector(seen.local, seen.vector)
        return schemas.Match(
            verified=found.verified,
            points=(found.match.points.astype(float) * sides + (x1, y1, 0, 0)).round(1).tolist(),
            region=hit.region,
            outline=hit.outline,
            likeness=corpus.likeness(vector, np.array([row])).item() if len(vector) else None,
        )

    def _description(self, query: Query) -> Description:
        if isinstance(query.source, Path):
            return self._from_file(query.source, query)
        whole = self._recalled(query.source)
        if not query.box:
            return whole
        try:  # a detail has more features, and another vector, than it has as a part of the whole
            return self._from_file(self._previews.source(query.source), query)
        except NotFoundError:
            return _cropped(whole, _region(query, whole))

    def _from_file(self, path: Path, query: Query) -> Description:
        try:
            version = getattr(query.source, "sha256", None)
            return self._described(self._reader.describer(), path, version, query.box)
        except (UnreadablePhoto, PermissionError, ChildProcessError) as error:
            raise unreadable(query.name, error) from None

    def _recalled(self, photo: Photo) -> Description:
        """From the index alone: several times as quick as describing, and the file may be offline."""
        corpus = self._reader.corpus()
        if not corpus or (row := corpus.row_of(photo.id)) is None:
            raise unknown_photo(photo.id)
        if corpus.has_vectors_only:
            local = self._reader.deferred_features(photo)
        else:
            local = corpus.features(row).recalled(corpus.vocabulary)
        side = max(photo.width, photo.height)
        extent, vector = (photo.width / side, photo.height / side), corpus.vectors(np.array([row]))[0]
        return Description(photo.width, photo.height, extent, local, vector, Metadata())


def unknown_photo(photo: int) -> NotFoundError:
    return NotFoundError(f"there is no photo {photo} in this collection")


def _describe(describer: Describer, path: Path, version: str | None, box: Box | None) -> Description:
    return describer(str(path), box)


def _region(query: Query, seen: Description) -> tuple[int, int, int, int]:
    return clipped(query.box or (0, 0, seen.width, seen.height), seen.width, seen.height)


def _cropped(whole: Description, region: tuple[int, int, int, int]) -> Description:
    x1, y1, x2, y2 = np.divide(region, max(whole.width, whole.height))
    side = max(x2 - x1, y2 - y1)
    extent = (x2 - x1) / side, (y2 - y1) / side
    frames = ((whole.local.frames - (x1, y1, 0, 0)) / (side, side, side, 1)).astype(np.float32)
    inside = ((frames[:, :2] >= 0) & (frames[:, :2] < extent)).all(axis=1)
    return replace(whole, extent=extent, local=LocalFeatures(frames, whole.local.descriptors).subset(inside))
