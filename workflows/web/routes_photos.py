"""Lists of photos, and each one's facts and pictures."""

import os
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse

from photolode.core.errors import NotFoundError
from photolode.pipeline import catalog
from photolode.pipeline.landmarks import landmarks_of
from photolode.workflows.web import schemas
from photolode.workflows.web.replies import Json, attachment
from photolode.workflows.web.schemas import Id
from photolode.workflows.web.site import Served

router = APIRouter(tags=["photos"])

JPEG: dict[str, Any] = {"response_class": Response, "responses": {200: {"content": {"image/jpeg": {}}}}}


@router.get("/photos", response_model=schemas.Tiles)
def photos(site: Served, page: Annotated[schemas.FilteredPage, Query()]) -> Json:
    """The newest first, and the undated last."""
    ids = site.snapshot().select(page).ids
    found = site.reader.photos(shown := ids[page.offset :][: page.limit].tolist())
    tiles = [schemas.Tile(**found[n]._asdict(), path=found[n].paths[0]) for n in shown if n in found]
    return Json(schemas.Tiles(total=len(ids), photos=tiles))


@router.get("/months", response_model=schemas.Months)
def months(site: Served, wanted: Annotated[schemas.Filter, Query()]) -> Json:
    """How many of those photos each month has, in their order."""
    keys, counts = np.unique(
        site.snapshot().select(wanted).days.astype("M8[M]").view(int), return_counts=True
    )
    found = [
        schemas.Month(month=None if np.isnat(month) else str(month), photos=count)
        for month, count in zip(keys.view("M8[M]"), counts.tolist(), strict=True)
    ]
    return Json(schemas.Months(months=found[::-1]))


@router.get("/folders", response_model=schemas.Folders)
def folders(site: Served, parent: str | None = None) -> Json:
    """The folders with photos in `parent`, or without one the indexed folders."""
    return Json(schemas.Folders(folders=site.snapshot().folders_in(parent)))


@router.get("/photos/{photo}", response_model=schemas.Photo)
def photo(site: Served, photo: Id, wanted: Annotated[schemas.Filter, Query()]) -> Json:
    """One photo's facts."""
    found, ids = site.photo(photo), site.snapshot().select(wanted).ids
    with site.store.transaction() as db:
        landmark = landmarks_of(db, [photo]).get(photo)
        size = next((entry.size for entry in catalog.entries(db, photo).values()), None)
    group = site.snapshot().landmarks.get(landmark) if landmark else None
    latitude, longitude = found.position or (None, None)
    return Json(
        schemas.Photo(
            **found._asdict(),
            path=found.paths[0],
            offline=not os.path.exists(found.paths[0]),
            bytes=size,
            latitude=latitude,
            longitude=longitude,
            landmark=group.id if group else None,
            landmark_name=group.name if group else None,
            previous=next(iter(ids[:-1][ids[1:] == photo].tolist()), None),
            next=next(iter(ids[1:][ids[:-1] == photo].tolist()), None),
        )
    )


@router.get("/photos/{photo}/thumbnail", **JPEG)
async def thumbnail(site: Served, request: Request, photo: Id) -> Response:
    """An upright JPEG of at most 480 pixels."""
    found, jpeg = await run_in_threadpool(lambda: (own := site.photo(photo), site.previews.cached(own)))
    if request.headers.get("if-none-match") == (tag := f'"{found.sha256[:24]}"'):
        return Response(status_code=304, headers={"etag": tag})
    jpeg = jpeg or await site.pictures.run(request, site.previews.thumbnail, found)
    return Response(jpeg, headers={"etag": tag}, media_type="image/jpeg")


@router.get("/photos/{photo}/preview", **JPEG)
async def preview(site: Served, request: Request, photo: Id) -> Response:
    """An upright JPEG of at most 1920 pixels. Of an offline photo, the thumbnail if there is one."""
    found = await run_in_threadpool(site.photo, photo)
    if request.headers.get("if-none-match") == (tag := f'"{found.sha256[:24]}-large"'):
        return Response(status_code=304, headers={"etag": tag})
    try:
        jpeg = await site.pictures.run(request, site.previews.large, found)
    except NotFoundError:
        return await thumbnail(site, request, photo)
    return Response(jpeg, headers={"etag": tag}, media_type="image/jpeg")


@router.get("/photos/{photo}/file", response_class=FileResponse)
def file(site: Served, photo: Id) -> Response:
    """The photo's own file, to save."""
    path = site.previews.source(site.photo(photo))
    return FileResponse(
        path, headers=attachment(path.stem, path.suffix), media_type="application/octet-stream"
    )
