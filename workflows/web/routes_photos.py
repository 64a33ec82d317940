"""Lists of photos, and each one's facts and pictures."""

import os
from functools import partial
from typing import Annotated

import numpy as np
from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse

from photolode.core.errors import NotFoundError
from photolode.pipeline.storage import catalog
from photolode.pipeline.storage.landmarks import landmarks_of
from photolode.workflows.web import schemas
from photolode.workflows.web.replies import JPEG, Json, attachment, picture
from photolode.workflows.web.schemas import Id
from photolode.workflows.web.site import Served

stable, pages = APIRouter(), APIRouter()

_ANY_FILE = "application/octet-stream"


@pages.get("/photos", response_model=schemas.PhotoCards)
def photos(site: Served, page: Annotated[schemas.FilteredPage, Query()]) -> Json:
    """The newest first, and the undated last."""
    ids = site.listing().select(page).ids
    found = site.reader.photos(shown := ids[page.offset :][: page.limit].tolist())
    cards = [schemas.PhotoCard(**found[n]._asdict(), path=found[n].paths[0]) for n in shown if n in found]
    return Json(schemas.PhotoCards(total=len(ids), photos=cards))


@pages.get("/months", response_model=schemas.Months)
def months(site: Served, wanted: Annotated[schemas.Filter, Query()]) -> Json:
    """How many of those photos each month has, in their order."""
    keys, counts = np.unique(site.listing().select(wanted).days.astype("M8[M]").view(int), return_counts=True)
    found = [
        schemas.Month(month=None if np.isnat(month) else str(month), photos=count)
        for month, count in zip(keys.view("M8[M]"), counts.tolist(), strict=True)
    ]
    return Json(schemas.Months(months=found[::-1]))


@pages.get("/folders", response_model=schemas.Folders)
def folders(site: Served, parent: str | None = None) -> Json:
    """The folders with photos in `parent`, or without one the indexed folders."""
    return Json(schemas.Folders(folders=site.listing().folders_in(parent)))


@stable.get("/photos/{photo}", response_model=schemas.Photo)
def photo(site: Served, photo: Id) -> Json:
    """One photo's facts."""
    found = site.photo(photo)
    with site.store.transaction() as db:
        landmark = landmarks_of(db, [photo]).get(photo)
        size = next((entry.size for entry in catalog.entries(db, photo).values()), None)
    group = site.listing().landmarks.get(landmark) if landmark else None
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
        )
    )


@pages.get("/photos/{photo}/neighbours", response_model=schemas.Neighbours)
def neighbours(site: Served, photo: Id, wanted: Annotated[schemas.Filter, Query()]) -> Json:
    """The photos before and after it, among those that the filter leaves."""
    ids = site.listing().select(wanted).ids
    return Json(
        schemas.Neighbours(
            previous=next(iter(ids[:-1][ids[1:] == photo].tolist()), None),
            next=next(iter(ids[1:][ids[:-1] == photo].tolist()), None),
        )
    )


@stable.get("/photos/{photo}/thumbnail", **JPEG)
async def thumbnail(site: Served, request: Request, photo: Id) -> Response:
    """An upright JPEG of at most 480 pixels."""
    found, jpeg = await run_in_threadpool(lambda: (own := site.photo(photo), site.previews.cached(own)))

    async def make() -> bytes:
        return jpeg or await site.pictures.run(request, site.previews.thumbnail, found)

    return await picture(request, found.sha256[:24], make)


@stable.get("/photos/{photo}/preview", **JPEG)
async def preview(site: Served, request: Request, photo: Id) -> Response:
    """An upright JPEG of at most 1920 pixels. Of an offline photo, the thumbnail if there is one."""
    found = await run_in_threadpool(site.photo, photo)
    make = partial(site.pictures.run, request, site.previews.large, found)
    try:
        return await picture(request, f"{found.sha256[:24]}-large", make)
    except NotFoundError:
        return await thumbnail(site, request, photo)


@stable.get(
    "/photos/{photo}/file", response_class=FileResponse, responses={200: {"content": {_ANY_FILE: {}}}}
)
def file(site: Served, photo: Id) -> Response:
    """The photo's own file, to save."""
    path = site.previews.source(site.photo(photo))
    return FileResponse(path, headers=attachment(path.stem, path.suffix), media_type=_ANY_FILE)
