"""What the API takes and gives. The docstrings become /openapi.json."""

from datetime import date
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from photolode.workflows.results import DuplicateGroup, Place, Skipped, WaitingName

Id = Annotated[int, Field(ge=1, lt=2**63)]
Offset = Annotated[int, Field(ge=0, lt=2**63)]
Limit = Annotated[int, Field(ge=1, le=1000)]
Bounds = tuple[float, float, float, float]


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


class SkippedFiles(Schema):
    total: int
    files: list[Skipped]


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


class Folder(Schema):
    path: str
    name: str
    photos: int


class Folders(Schema):
    folders: list[Folder]


class Month(Schema):
    month: str | None
    """Such as 2019-07; null for the photos without a date."""
    photos: int


class Months(Schema):
    months: list[Month]


class PhotoCard(Schema):
    id: int
    path: Path
    width: int
    """In pixels, as displayed."""
    height: int
    taken: str | None
    """ISO 8601, by the camera's clock."""


class PhotoCards(Schema):
    total: int
    photos: list[PhotoCard]


class Photo(PhotoCard):
    paths: list[Path]
    """Every copy."""
    offline: bool
    bytes: int | None
    camera: str | None
    latitude: float | None
    longitude: float | None
    landmark: int | None
    landmark_name: str | None


class Neighbours(Schema):
    previous: int | None
    next: int | None


class Upload(Schema):
    id: str
    name: str
    width: int
    height: int
    bytes: int


class Hit(Schema):
    id: int
    path: Path
    paths: list[Path]
    score: float
    """From 0 to 1."""
    inliers: int
    """Points that agree on one map from the query to this photo."""
    verified: bool
    """Whether those are too many for chance."""
    offline: bool
    region: tuple[int, int, int, int] | None
    """x1, y1, x2, y2 around them, if verified."""
    outline: list[tuple[int, int]] | None
    """Where the query's corners fall, if verified."""
    width: int
    height: int


class SearchResults(Schema):
    width: int
    """Of the whole query photo."""
    height: int
    hits: list[Hit]


class Match(Schema):
    verified: bool
    points: list[tuple[float, float, float, float]]
    """x and y in the whole query photo, then in the hit; in displayed pixels."""
    region: tuple[int, ...] | None
    outline: list[tuple[int, int]] | None
    likeness: float | None
    """Of the global vectors, if there are any: 0 for two photos picked at random, 1 for the same."""


class LandmarkCard(Schema):
    id: int
    name: str | None
    photos: int
    iconic_id: int
    """The photo that matches the others best."""
    place: Place | None
    first_taken: str | None
    last_taken: str | None


class LandmarkCards(Schema):
    total: int
    landmarks: list[LandmarkCard]


class Landmark(LandmarkCard):
    view_ids: list[list[int]]
    """The photos of each side or detail: the largest view first, and in each the most central photo."""


class Naming(Schema):
    name: str | None
    """Null or blank takes the name away."""


class Node(Schema):
    id: int
    view: int
    """Its place in the landmark's `view_ids`."""
    x: float
    """From 0 to 1."""
    y: float


class Edge(Schema):
    source: int
    target: int
    inliers: int
    verified: bool


class Graph(Schema):
    nodes: list[Node]
    edges: list[Edge]


class Pin(Schema):
    id: int
    latitude: float
    longitude: float
    uncertainty: float | None
    """Metres, for a position that is estimated from matching photos; null for the photo's own GPS."""


class Pile(Schema):
    latitude: float
    longitude: float
    photos: int
    estimated: int
    """Of those."""
    cover: int
    """A photo's id."""
    bounds: Bounds
    """South, west, north, east."""


class Places(Schema):
    bounds: Bounds | None
    """South, west, north, east of every photo with a position, also outside the window."""
    total: int
    """Photos in the window."""
    estimated: int
    """Of those."""
    photos: list[Pin]
    piles: list[Pile]
    landmarks: list[LandmarkCard]
    """The largest in the window."""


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
