"""What `Explorer` takes and returns. The web app sends it as it is, and the docstrings explain its API."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from photolode.workflows.inputs import Box
from photolode.workflows.results import Place, Skipped

Bounds = tuple[float, float, float, float]


class Documented:
    """pydantic reads a field's docstring, or its metadata if a subclass inherits the field."""

    __pydantic_config__: ClassVar = {"use_attribute_docstrings": True}


@dataclass
class Query:
    source: int | Path
    """A photo of the collection, or an upload."""
    box: Box | None
    name: str | None = None
    """An upload's, for messages."""


@dataclass
class SkippedFiles(Documented):
    total: int
    files: list[Skipped]


@dataclass
class Folder(Documented):
    path: str
    name: str
    photos: int


@dataclass
class Folders(Documented):
    folders: list[Folder]


@dataclass
class Month(Documented):
    month: str | None
    """Such as 2019-07; null for the photos without a date."""
    photos: int


@dataclass
class Months(Documented):
    months: list[Month]


@dataclass
class PhotoCard(Documented):
    id: int
    path: Path
    width: int = field(metadata={"description": "In pixels, as displayed."})
    height: int
    taken: str | None = field(metadata={"description": "ISO 8601, by the camera's clock."})


@dataclass
class PhotoCards(Documented):
    total: int
    photos: list[PhotoCard]


@dataclass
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


@dataclass
class Neighbours(Documented):
    previous: int | None
    next: int | None


@dataclass
class Hit(Documented):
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


@dataclass
class SearchResults(Documented):
    width: int
    """Of the whole query photo."""
    height: int
    hits: list[Hit]


@dataclass
class Match(Documented):
    verified: bool
    points: list[tuple[float, float, float, float]]
    """x and y in the whole query photo, then in the hit; in displayed pixels."""
    region: tuple[int, ...] | None
    outline: list[tuple[int, int]] | None
    likeness: float | None
    """Of the global vectors, if there are any: 0 for two photos picked at random, 1 for the same."""


@dataclass
class LandmarkCard(Documented):
    id: int
    name: str | None
    photos: int
    iconic_id: int = field(metadata={"description": "The photo that matches the others best."})
    place: Place | None
    first_taken: str | None
    last_taken: str | None


@dataclass
class LandmarkCards(Documented):
    total: int
    landmarks: list[LandmarkCard]


@dataclass
class Landmark(LandmarkCard):
    view_ids: list[list[int]]
    """The photos of each side or detail: the largest view first, and in each the most central photo."""


@dataclass
class Node(Documented):
    id: int
    view: int
    """Its place in the landmark's `view_ids`."""
    x: float
    """From 0 to 1."""
    y: float


@dataclass
class Edge(Documented):
    source: int
    target: int
    inliers: int
    verified: bool


@dataclass
class Graph(Documented):
    nodes: list[Node]
    edges: list[Edge]


@dataclass
class Pin(Documented):
    id: int
    latitude: float
    longitude: float
    uncertainty: float | None
    """Metres, for a position that is estimated from matching photos; null for the photo's own GPS."""


@dataclass
class Pile(Documented):
    latitude: float
    longitude: float
    photos: int
    estimated: int
    """Of those."""
    cover: int
    """A photo's id."""
    bounds: Bounds
    """South, west, north, east."""


@dataclass
class Places(Documented):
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
