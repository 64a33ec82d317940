"""What the API takes, and what it gives beside `browsing.results`. The docstrings become /openapi.json."""

from datetime import date
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from photolode.workflows.results import DuplicateGroup, WaitingName
from photolode.workflows.web import MAX_SELECTED

Id = Annotated[int, Field(ge=1, lt=2**63)]
Offset = Annotated[int, Field(ge=0, lt=2**63)]
Limit = Annotated[int, Field(ge=1, le=1000)]
Task = Literal["index", "mine", "prune", "words"]


class Schema(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class Refusal(Schema):
    detail: str
    """The cause, in one line."""


class Status(Schema):
    collection: Path
    photos: int
    """Distinct contents."""
    files: int
    skipped_count: int
    """Files that show no photo."""
    folders: list[Path]
    offline: list[Path]
    """The folders and disks that are missing or empty now."""
    model: str | None
    text_model: str | None
    """Null if words can find only names."""
    text_photos: int
    """That words can find by their content."""
    mined: Literal["never", "outdated", "current"]
    waiting_names: list[WaitingName]


class Settings(Schema):
    tiles: str
    """Where the map's tiles come from, once a user turns them on."""
    max_upload: int
    """Bytes."""
    max_examples: int
    """Photos in one search."""
    text_download: str
    """The size of the text model."""


class Outcome(Schema):
    added: int = 0
    """Photos."""
    removed: int = 0
    skipped: int = 0
    """Files that this job was the first to skip."""
    landmarks: int | None = None
    """Of three or more photos, if it mined."""


class Job(Schema):
    id: int
    task: Task
    asked: bool
    """False if the server began it, to follow the folders."""
    running: bool = True
    stage: str = "Starting"
    done: int = 0
    total: int = 0
    """0 where it is not known."""
    seconds_left: int | None = None
    """In this stage."""
    outcome: Outcome = Outcome()
    ended: float | None = None
    """Seconds since 1970."""
    warnings: list[str] = []
    error: str | None = None


class NewJob(Schema):
    task: Task
    """index reads the folders again; mine finds the landmarks again; prune accepts the losses;
    words downloads the text model and describes the photos with it.
    """
    gone: int = 0
    """For prune: the photos in all losses, as the user was told."""
    forget: str | None = None
    """For prune, in place of that: an offline folder to give up."""


class Loss(Schema):
    folder: str
    gone: int
    """Photos."""
    had: int


class FirstPass(Schema):
    photos: int
    """That can be browsed and searched."""
    detailed: int
    """Of those, the ones that the second pass has described."""


class Activity(Schema):
    version: str
    """It changes with the files, the index and the landmarks, whichever process writes them."""
    offline: list[str]
    """The folders and disks that are missing or empty."""
    arriving: int
    """Photos that can be seen, but not yet found."""
    first_pass: FirstPass | None
    """Null unless a large first run has only its quick index so far."""
    losses: list[Loss]
    """So many photos are gone that indexing leaves these folders as they were."""
    following: bool
    """Whether changes in the folders are taken up unasked."""
    warnings: list[str]
    """About watching the collection and its folders."""
    job: Job | None
    """This server's latest."""
    earlier: list[Job]
    """The last few that changed something or failed, the latest first."""


class Filter(Schema):
    folder: str | None = None
    """A `path` from /api/folders; it includes the folders within."""
    since: date | None = None
    """The first day, by the camera's clock."""
    until: date | None = None
    """The last day."""
    landmark: Id | None = None
    camera: str | None = None
    near: str | None = None
    """Latitude, longitude and metres."""
    place: str | None = None
    """A town, a region or a country."""
    rating: str | None = None
    """The fewest stars."""


class FilteredPage(Filter):
    offset: Offset = 0
    limit: Limit = 200


class Upload(Schema):
    id: str
    name: str
    width: int
    height: int
    bytes: int


class Photos(Schema):
    photos: Annotated[list[Id], Field(min_length=1, max_length=MAX_SELECTED)]


class Selection(Schema):
    id: str
    gone: list[int]
    """Those of its photos that have left the collection."""


class Naming(Schema):
    name: str | None
    """Null or blank takes the name away."""


class DuplicateGroups(Schema):
    ready: bool = False
    """Until it is, ask again; the next four fields give the progress."""
    stage: str = "Starting"
    done: int = 0
    steps: int = 0
    seconds_left: int | None = None
    total: int = 0
    """Groups."""
    spare_bytes: int = 0
    groups: list[DuplicateGroup] = []
    warnings: list[str] = []
    error: str | None = None
