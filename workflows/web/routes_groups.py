"""Landmarks, places and duplicates."""

from itertools import islice
from typing import Annotated, Literal

import numpy as np
from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse

from photolode.workflows.landmarks.atlas import Atlas
from photolode.workflows.landmarks.mining import Group, give_name
from photolode.workflows.web import downloads, schemas
from photolode.workflows.web.layout import graph_of
from photolode.workflows.web.replies import Json, attachment
from photolode.workflows.web.schemas import Id, Limit, Offset
from photolode.workflows.web.site import Served

stable, pages = APIRouter(), APIRouter()

Degrees = Annotated[float, Query(allow_inf_nan=False)]

_PILE = 76 / 256  # of a tile's width
_MAPPED_LANDMARKS = 50


@stable.get("/landmarks", response_model=schemas.LandmarkCards)
def landmarks(site: Served, min_size: Id = 3, offset: Offset = 0, limit: Limit = 200) -> Json:
    """As last mined, largest first."""
    found = [group for group in site.listing().landmarks.values() if len(group.photos) >= min_size]
    return Json(schemas.LandmarkCards(total=len(found), landmarks=list(map(_card, found[offset:][:limit]))))


@stable.get("/landmarks/{landmark}", response_model=schemas.Landmark)
def landmark(site: Served, landmark: Id) -> Json:
    """One landmark, with its views."""
    group = site.listing().landmark(landmark)
    return Json(schemas.Landmark(**dict(_card(group)), view_ids=group.views))


@stable.patch("/landmarks/{landmark}", response_model=schemas.Naming)
def rename(site: Served, landmark: Id, naming: schemas.Naming) -> Json:
    """Name a landmark. That also works while indexing runs."""
    return Json(schemas.Naming(name=give_name(site.reader, landmark, naming.name)))


@pages.get("/landmarks/{landmark}/graph", response_model=schemas.Graph)
async def graph(
    site: Served, request: Request, landmark: Id, limit: Annotated[int, Query(ge=2, le=150)] = 48
) -> Json:
    """The strongest matches among the most central photos of each view, laid out in a plane."""
    return Json(
        await site.surveys.run(
            request, lambda: graph_of(site.reader.snapshot(), site.listing().landmark(landmark).views, limit)
        )
    )


@pages.get("/landmarks/{landmark}/export", response_class=Response)
async def export(
    site: Served, request: Request, landmark: Id, format: Literal["zip", "csv", "geojson", "html"] = "zip"
) -> Response:
    """A file to save: the photos themselves, a table, the place, or a report with pictures."""

    def prepare() -> Response:
        group = site.listing().landmark(landmark)
        headers, kind = (
            attachment(group.name or f"Landmark {landmark}", f".{format}"),
            downloads.TYPES[format],
        )
        if format == "zip":
            return StreamingResponse(downloads.zipped(site, group.photos), 200, headers, kind)
        return Response(downloads.document(site, landmark, format), 200, headers, kind)

    return await site.surveys.run(request, prepare)


@pages.get("/places", response_model=schemas.Places)
async def places(
    site: Served,
    request: Request,
    south: Degrees = -90,
    west: Degrees = -180,
    north: Degrees = 90,
    east: Degrees = 180,
    zoom: Annotated[float, Query(ge=0, le=24, description="The world is 256 × 2^zoom pixels wide.")] = 2,
    offset: Offset = 0,
    limit: Limit = 200,
) -> Json:
    """The photos and landmarks in a window, and the photos also in piles that suit a map of that zoom."""

    def survey() -> schemas.Places:
        world = site.atlas()
        seen = world.within((south, west), (north, east))
        marks = (
            group
            for group in site.listing().landmarks.values()
            if (at := group.place) and south <= at.latitude <= north and west <= at.longitude <= east
        )
        return schemas.Places(
            bounds=_bounds(world) if len(world.ids) else None,
            total=len(seen.ids),
            estimated=int(np.isfinite(seen.uncertainty).sum()),
            photos=[_pin(seen, n) for n in range(len(seen.ids))[offset:][:limit]],
            piles=[_pile(seen.subset(own)) for own in seen.piles(_PILE / 2**zoom)],
            landmarks=list(map(_card, islice(marks, _MAPPED_LANDMARKS))),
        )

    return Json(await site.surveys.run(request, survey))


@pages.get("/duplicates", response_model=schemas.DuplicateGroups)
def duplicates(site: Served, offset: Offset = 0, limit: Limit = 200) -> Json:
    """Groups of files that hold one shot, most bytes to spare first. The first call starts the search."""
    found = site.duplicates.state(site.listing().files_digest)
    found.groups = found.groups[offset:][:limit]
    return Json(found)


@pages.post("/duplicates", response_model=schemas.DuplicateGroups, status_code=202)
def find_duplicates_again(site: Served) -> Json:
    """Start that search anew, as after deleting some files."""
    return Json(site.duplicates.state(site.listing().files_digest, again=True), 202)


def _card(group: Group) -> schemas.LandmarkCard:
    return schemas.LandmarkCard(
        id=group.id,
        name=group.name,
        photos=len(group.photos),
        iconic_id=group.photos[0],
        place=group.place,
        first_taken=group.first_taken,
        last_taken=group.last_taken,
    )


def _bounds(atlas: Atlas) -> schemas.Bounds:
    return *atlas.degrees.min(axis=0).tolist(), *atlas.degrees.max(axis=0).tolist()


def _pin(atlas: Atlas, n: int) -> schemas.Pin:
    (latitude, longitude), metres = atlas.degrees[n], atlas.uncertainty[n]
    uncertainty = None if np.isnan(metres) else round(metres, 1)
    return schemas.Pin(id=int(atlas.ids[n]), latitude=latitude, longitude=longitude, uncertainty=uncertainty)


def _pile(atlas: Atlas) -> schemas.Pile:
    latitude, longitude = atlas.degrees.mean(axis=0)
    return schemas.Pile(
        latitude=latitude,
        longitude=longitude,
        photos=len(atlas.ids),
        estimated=int(np.isfinite(atlas.uncertainty).sum()),
        cover=int(atlas.ids[0]),
        bounds=_bounds(atlas),
    )
