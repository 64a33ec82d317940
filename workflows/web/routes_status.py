"""The collection's state, and the background job."""

from typing import Any

from fastapi import APIRouter

from photolode.workflows.browsing import results
from photolode.workflows.web import MAX_UPLOAD, schemas
from photolode.workflows.web.jobs import Order
from photolode.workflows.web.replies import Json
from photolode.workflows.web.schemas import Limit, Offset
from photolode.workflows.web.site import Served

stable, pages = APIRouter(), APIRouter()


@stable.get("/status", response_model=schemas.Status)
def status(site: Served) -> Json:
    """What the collection holds."""
    found = site.photos.status()
    own: dict[str, Any] = {"skipped_count": len(found.skipped), "mined": site.photos.mining_state()}
    return Json(schemas.Status(**vars(found) | own))


@pages.get("/settings", response_model=schemas.Settings)
def settings(site: Served) -> Json:
    """What the pages need to know of this server."""
    return Json(schemas.Settings(tiles=site.tiles, max_upload=MAX_UPLOAD))


@pages.get("/skipped", response_model=results.SkippedFiles)
def skipped(site: Served, offset: Offset = 0, limit: Limit = 200) -> Json:
    """The files that show no photo, each with its reason."""
    return Json(site.photos.listing().skipped(offset, limit))


@pages.get("/activity", response_model=schemas.Activity)
def activity(site: Served) -> Json:
    """The background job's progress. It is cheap enough to ask every second."""
    job = site.jobs.latest and site.jobs.latest.model_copy()  # first, so that the version is no older
    return Json(schemas.Activity(version=site.photos.version(), job=job))


@pages.post("/jobs", response_model=schemas.Job, status_code=202)
def start_job(site: Served, job: schemas.NewJob) -> Json:
    """Index or mine in the background. While a job runs, another gets 409."""
    return Json(site.jobs.start(Order(job.task)), 202)
