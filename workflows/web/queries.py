"""Searches as the pages ask them: from an upload or from a photo of the collection, whole or in a box."""

from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from photolode.core.errors import NotFoundError
from photolode.pipeline.media.decode import Box, UnreadablePhoto, clipped
from photolode.pipeline.models.describe import Describer, Description
from photolode.pipeline.search.query import Query as SearchQuery
from photolode.pipeline.search.ranking import explain
from photolode.pipeline.storage.catalog import Photo
from photolode.pipeline.storage.previews import Previews
from photolode.workflows.reading.inputs import unreadable
from photolode.workflows.reading.reader import Reader, as_hit
from photolode.workflows.reading.stored_query import indexed_row, stored_description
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

    def search(self, query: Query, k: int) -> schemas.SearchResults:
        description, own = self._description(query), getattr(query.source, "id", None)
        hits = [hit for hit in self._reader.search(description, k + bool(own)) if hit.id != own][:k]
        photos = self._reader.photos([hit.id for hit in hits])
        return schemas.SearchResults(
            width=description.width,
            height=description.height,
            hits=[
                schemas.Hit(**vars(hit), width=photo.width, height=photo.height)
                for hit in hits
                if (photo := photos.get(hit.id))
            ],
        )

    def match(self, query: Query, photo: Photo) -> schemas.Match:
        seen, (snapshot, row) = self._description(query), indexed_row(self._reader, photo)
        detailed = self._reader.detailed(snapshot, seen, [row])
        found = explain(detailed, SearchQuery.of(detailed, seen), row)
        x1, y1, x2, y2 = clipped(query.box or (0, 0, seen.width, seen.height), seen.width, seen.height)
        sides = np.repeat([max(x2 - x1, y2 - y1), max(photo.width, photo.height)], 2)
        hit = as_hit(photo, found, seen.extent)
        vector = snapshot.encoding.vector(seen.local, seen.vector)
        return schemas.Match(
            verified=found.verified,
            points=(found.match.points.astype(float) * sides + (x1, y1, 0, 0)).round(1).tolist(),
            region=hit.region,
            outline=hit.outline,
            likeness=snapshot.vectors.likeness(vector, np.array([row])).item() if len(vector) else None,
        )

    def size(self, query: Query) -> tuple[int, int]:
        """Of the whole photo. It is described for that, ready for the search that follows."""
        seen = self._description(query)
        return seen.width, seen.height

    def _description(self, query: Query) -> Description:
        if isinstance(query.source, Path):
            return self._from_file(query.source, query)
        if query.box:  # a detail has more features, and another vector, than it has as a part of the whole
            with suppress(NotFoundError):
                return self._from_file(self._previews.source(query.source), query)
        return stored_description(self._reader, query.source, query.box)

    def _from_file(self, path: Path, query: Query) -> Description:
        try:
            version = getattr(query.source, "sha256", None)
            return self._described(self._reader.describer(), path, version, query.box)
        except (UnreadablePhoto, PermissionError, ChildProcessError) as error:
            raise unreadable(query.name, error) from None


def _describe(describer: Describer, path: Path, version: str | None, box: Box | None) -> Description:
    return describer(str(path), box)
