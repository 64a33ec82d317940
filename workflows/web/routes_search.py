"""Search, and why a hit matched."""

from typing import Annotated

import fastapi
from fastapi import APIRouter, Depends, Request, Response

from photolode.core.errors import InputError
from photolode.pipeline.decode import Box, preview
from photolode.pipeline.previews import LARGE
from photolode.workflows.inputs import as_box
from photolode.workflows.web import MAX_HITS, schemas
from photolode.workflows.web.queries import Query
from photolode.workflows.web.replies import Json
from photolode.workflows.web.routes_photos import JPEG
from photolode.workflows.web.schemas import Id
from photolode.workflows.web.site import Served

router = APIRouter(tags=["search"])

Count = Annotated[int, fastapi.Query(ge=1, le=MAX_HITS, description="The most hits.")]
BoxText = Annotated[str | None, fastapi.Query(description="x1,y1,x2,y2 in pixels of the photo as displayed.")]

_BODY = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}


def _box(text: str | None) -> Box | None:
    return as_box(text) if text else None


def _query(site: Served, photo: Id | None = None, upload: str | None = None, box: BoxText = None) -> Query:
    if photo and not upload:
        found = site.photo(photo)
        return Query(found, _box(box), str(found.paths[0]))
    if upload and not photo:
        return Query(site.uploads.path(upload), _box(box), site.uploads[upload].name)
    raise InputError("give either photo, an id in the collection, or upload, an id from POST /api/search")


Asked = Annotated[Query, Depends(_query)]


@router.get("/search", response_model=schemas.Results)
async def search(site: Served, request: Request, query: Asked, k: Count = 20) -> Json:
    """Search with a photo of the collection, which is then no hit itself, or with an upload that was kept."""
    return Json(await site.searches.run(request, site.queries.search, query, k))


@router.post(
    "/search",
    response_model=schemas.Results,
    openapi_extra={"requestBody": {"required": True, "content": _BODY}},
)
async def search_upload(
    site: Served,
    request: Request,
    box: BoxText = None,
    k: Count = 20,
    name: Annotated[str, fastapi.Query(max_length=4096, description="For messages.")] = "that was sent",
    keep: Annotated[bool, fastapi.Query(description="Keep it, for other boxes and for /api/match.")] = False,
) -> Json:
    """Search with the photo that is the request's body."""
    region = _box(box)
    with site.searches.admitted():
        async with site.uploads.received(request) as path:
            found = await site.searches.in_turn(request, site.queries.search, Query(path, region, name), k)
            if keep:
                found.upload, size = path.name, path.stat().st_size
                site.uploads.keep(
                    schemas.Upload(
                        id=path.name, name=name, width=found.width, height=found.height, bytes=size
                    )
                )
    return Json(found)


@router.get("/match", response_model=schemas.Match)
async def match(site: Served, request: Request, query: Asked, hit: Id) -> Json:
    """The corresponding points of a query and one photo."""
    return Json(await site.searches.run(request, lambda: site.queries.match(query, site.photo(hit))))


@router.get("/uploads/{upload}", response_model=schemas.Upload)
def upload(site: Served, upload: str) -> Json:
    """An upload that was kept."""
    return Json(site.uploads[upload])


@router.get("/uploads/{upload}/preview", **JPEG)
async def upload_preview(site: Served, request: Request, upload: str) -> Response:
    """An upright JPEG of at most 1920 pixels."""
    path = str(site.uploads.path(upload))
    if request.headers.get("if-none-match") == (tag := f'"{upload}"'):
        return Response(status_code=304, headers={"etag": tag})
    made = await site.pictures.run(request, site.reader.decoder.run, preview, path, LARGE)
    return Response(made.jpeg, headers={"etag": tag}, media_type="image/jpeg")
