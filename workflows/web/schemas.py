"""What the API takes, and what it gives beside `browsing.results`. The docstrings become /openapi.json."""

from datetime import date
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from photolode.workflows.results import DuplicateGroup, WaitingName

Id = Annotated[int, Field(ge=1, lt=2**63)]
Offset = Annotated[int, Field(ge=0, lt=2**63)]
Limit = Annotated[int, Field(ge=1, le=1000)]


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
    mined: Literal["never", "outdated", "current"]
    waiting_names: list[WaitingName]


class Settings(Schema):
    tiles: str
    """Where the map's tiles come from, once a user turns them on."""
    max_upload: int
    """Bytes."""


class Job(Schema):
    task: Literal["index", "mine"]
    running: bool = True
    stage: str = "Starting"
    done: int = 0
    total: int = 0
    """0 where it is not known."""
    warnings: list[str] = []
    error: str | None = None


class NewJob(Schema):
    task: Literal["index", "mine"]
    """index reads the collection's folders again; mine finds its landmarks again."""


class Activity(Schema):
    version: str
    """It changes with every commit, by any process."""
    job: Job | None
    """This server's latest."""


class Filter(Schema):
    folder: str | None = None
    """A `path` from /api/folders; it includes the folders within."""
    since: date | None = None
    """The first day, by the camera's clock."""
    until: date | None = None
    """The last day."""
    landmark: Id | None = None


class FilteredPage(Filter):
    offset: Offset = 0
    limit: Limit = 200


class Upload(Schema):
    id: str
    name: str
    width: int
    height: int
    bytes: int


class Naming(Schema):
    name: str | None
    """Null or blank takes the name away."""


class DuplicateGroups(Schema):
    ready: bool = False
    """Until it is, ask again; the next three fields give the progress."""
    stage: str = "Starting"
    done: int = 0
    steps: int = 0
    total: int = 0
    """Groups."""
    spare_bytes: int = 0
    groups: list[DuplicateGroup] = []
    warnings: list[str] = []
    error: str | None = None
