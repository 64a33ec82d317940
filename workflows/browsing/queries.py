"""Searches as the pages ask them: with uploads, photos of the collection, boxes in those, and words."""

import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import fields
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

import numpy as np
from PIL import Image

from photolode.core.errors import NotFoundError
from photolode.pipeline.media.containers import Source
from photolode.pipeline.media.decode import Box, clipped
from photolode.pipeline.models.describe import Describer, Description
from photolode.pipeline.search.query import Query as SearchQuery
from photolode.pipeline.search.ranking import explain
from photolode.pipeline.storage.photos import text_describer
from photolode.workflows.browsing import results
from photolode.workflows.browsing.results import Query
from photolode.workflows.browsing.timeline import Arrivals
from photolode.workflows.filters import Filter
from photolode.workflows.inputs import explaining_unreadable
from photolode.workflows.reading.reader import Reader, as_hit, steadily
from photolode.workflows.reading.stored_query import indexed_row, stored_description
from photolode.workflows.results import Hit

H = TypeVar("H", bound=results.Hit)


class Queries:
    def __init__(self, reader: Reader, shown: Arrivals) -> None:
        self._reader, self._shown = reader, shown
        self._described = lru_cache(32)(_describe)  # a match view follows its search

    def search(self, query: Query, k: int, wanted: Filter) -> results.SearchResults:
        def once() -> results.SearchResults:
            seen = self._description(query)
            hits = self._reader.search(seen, k, self._reader.scope(wanted))
            return results.SearchResults(
                width=seen.width, height=seen.height, hits=self._with_sizes(results.Hit, hits)
            )

        return steadily(once)

    def ask(
        self, like: Sequence[Query], unlike: Sequence[Query], text: str | None, wanted: Filter, k: int
    ) -> results.Hits:
        """No example is a hit."""
        from photolode.workflows.reading.asking import Question, answer

        def once() -> list[Hit]:
            seen = (list(map(self._description, side)) for side in (like, unlike))
            return answer(self._reader, Question(next(seen), next(seen), text, scope, own), k)

        scope, own = (
            self._reader.scope(wanted),
            {q.source for q in (*like, *unlike) if isinstance(q.source, int)},
        )
        with self._reader.store.transaction() as db:
            model = text_describer(db)
        return results.Hits(self._with_sizes(results.AnyHit, steadily(once)), model.model if model else None)

    def match(self, query: Query, hit_id: int) -> results.Match:
        seen, photo = self._description(query), self._reader.photo(hit_id)
        snapshot, row = indexed_row(self._reader, photo)
        detailed = self._reader.detailed(snapshot, seen, [row])
        found = explain(detailed, SearchQuery.of(detailed, seen), row)
        x1, y1, x2, y2 = clipped(query.box or (0, 0, seen.width, seen.height), seen.width, seen.height)
        sides = np.repeat([max(x2 - x1, y2 - y1), max(photo.width, photo.height)], 2)
        hit = as_hit(photo, found, seen.extent)
        vector = snapshot.encoding.vector(seen.local, seen.vector)
        return results.Match(
            verified=hit.verified,
            confidence=found.confidence,
            verified_by=found.proof,
            points=(found.match.points.astype(float) * sides + (x1, y1, 0, 0)).round(1).tolist(),
            region=hit.region,
            outline=hit.outline,
            likeness=snapshot.vectors.likeness(vector, np.array([row])).item() if len(vector) else None,
        )

    def size(self, query: Query) -> tuple[int, int]:
        """Of the whole photo. It is described for that, ready for the search that follows."""
        seen = self._description(query)
        return seen.width, seen.height

    def warm_up(self) -> None:
        """Load the kernels and any network, so that the first search need not."""
        if self._reader.snapshot():
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
                noise = np.random.default_rng(0).integers(256, size=(64, 64), dtype=np.uint8)
                Image.fromarray(noise).resize((256, 256)).save(path := Path(folder, "noise.png"))
                self.search(Query(path, None, path.name), 1, Filter())
            self.ask([], [], "a photo", Filter(), 1)

    def _with_sizes(self, kind: type[H], hits: Sequence[Hit]) -> list[H]:
        photos = self._reader.photos([hit.id for hit in hits])
        known = (photos[hit.id]._asdict() | vars(hit) for hit in hits if hit.id in photos)
        return [kind(**{field.name: own[field.name] for field in fields(kind)}) for own in known]

    def _description(self, query: Query) -> Description:
        if isinstance(query.source, Path):
            return self._from_file(str(query.source), None, query.box, query.name)
        photo, snapshot = self._shown.photo(query.source), self._reader.snapshot()
        if not snapshot or snapshot.row_of(photo.id) is None:  # it has only just been read
            path = photo.within(self._reader.previews.source(photo))
            return self._from_file(path, photo.sha256, query.box, photo.paths[0])
        if query.box:  # a detail has more features, and another vector, than it has as a part of the whole
            with suppress(NotFoundError):
                path = photo.within(self._reader.previews.source(photo))
                return self._from_file(path, photo.sha256, query.box, photo.paths[0])
        return stored_description(self._reader, photo, query.box)

    def _from_file(self, path: Source, version: str | None, box: Box | None, name: object) -> Description:
        with explaining_unreadable(name):
            return self._described(self._reader.describer(), path, version, box)


def _describe(describer: Describer, path: Source, version: str | None, box: Box | None) -> Description:
    return describer(path, box)
