"""What `Collection` returns. The commands print the same fields as JSON. Later versions may add fields."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")


class Pictured:
    """A notebook shows it as thumbnails."""

    def _repr_html_(self) -> str | None:
        from photolode.workflows.reports.gallery import for_notebook

        return for_notebook(self if isinstance(self, list) else [self])

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """In place of the `repr`, which a notebook would save with all its paths and coordinates."""
        from photolode.workflows.reports.gallery import notebook_text

        printer.text(notebook_text(self if isinstance(self, list) else [self]) or repr(self))

    def __init_subclass__(cls) -> None:
        """IPython prefers a dataclass's own `__repr__` to a `_repr_pretty_` that it inherits."""
        super().__init_subclass__()
        cls._repr_pretty_ = Pictured._repr_pretty_  # type: ignore[method-assign]


class PicturedList(Pictured, list[T]):
    def __getitem__(self, index: Any) -> Any:
        found = super().__getitem__(index)
        return PicturedList(found) if isinstance(index, slice) else found


@dataclass(frozen=True, kw_only=True)
class Hit(Pictured):
    """A photo that a query found."""

    id: int  # the photo's, for as long as it is in the collection
    path: Path  # the first of `paths`
    paths: list[Path]  # every copy
    score: float  # from 0 to 1; higher is better
    inliers: int  # features that agree on one map from the query to this photo
    verified: bool  # whether those are too many for chance
    offline: bool  # whether no copy is there now
    region: tuple[int, ...] | None  # x1, y1, x2, y2 around the inliers, in displayed pixels; if verified
    outline: list[tuple[int, int]] | None  # where the query's corners fall, clockwise from its top left


@dataclass(frozen=True, kw_only=True)
class Answer(Pictured):
    """The hits for one of several queries."""

    query: Path
    hits: list[Hit]
    error: str | None  # why this file could not be searched for


@dataclass(frozen=True, kw_only=True)
class Place:
    """Where a landmark's photos were taken."""

    latitude: float  # degrees north
    longitude: float  # degrees east
    radius: float  # metres: how far from there its photos were typically taken
    photos: int  # whose positions agree on it


@dataclass(frozen=True, kw_only=True)
class View:
    """Photos of one side or detail of a landmark."""

    iconic: Path
    paths: list[Path]


@dataclass(frozen=True, kw_only=True)
class Landmark(Pictured):
    """Photos that show one thing."""

    id: int  # kept when the collection is mined again
    name: str | None  # the user's
    iconic: Path  # the photo that matches the others best
    paths: list[Path]  # one for each photo, the most central first
    views: list[View]  # its sides and details, largest first; each photo is in one
    place: Place | None
    first_taken: str | None  # ISO 8601, by the camera's clock
    last_taken: str | None


@dataclass(frozen=True, kw_only=True)
class Sighting:
    """A landmark that a query shows."""

    landmark: int
    name: str | None
    iconic: Path
    photos: int
    place: Place | None
    share: float  # of the weight of all verified hits; low when the query shows other things too
    evidence: list[Hit]  # its photos with most inliers


@dataclass(frozen=True, kw_only=True)
class Witness:
    """A photo with GPS that is verified to show what the query shows."""

    id: int
    path: Path
    inliers: int
    latitude: float
    longitude: float


@dataclass(frozen=True, kw_only=True)
class Pose:
    """A camera in the frame of a landmark's reconstruction."""

    landmark: int
    center: list[float]  # x, y, z
    rotation: list[list[float]]  # from that frame to the camera's: x right, y down, z forward
    focal: float  # displayed pixels
    heading: float | None  # degrees clockwise from north, if the reconstruction has a place
    inliers: int  # 3D points


@dataclass(frozen=True, kw_only=True)
class Location:
    """Where a query was taken."""

    latitude: float | None  # these three are None only for a pose in a landmark without GPS
    longitude: float | None
    uncertainty: float | None  # metres
    evidence: list[Witness]
    pose: Pose | None


@dataclass(frozen=True, kw_only=True)
class Reconstruction:
    """A landmark's 3D model."""

    landmark: int
    photos: int  # that were tried
    paths: list[Path]  # of those that have a camera in it
    points: int
    reprojection_error: float  # the mean, in pixels
    latitude: float | None  # of its origin; with one, x, y and z are metres east, north and up
    longitude: float | None
    output: Path | None


@dataclass(frozen=True, kw_only=True)
class Copy:
    """One file of a `DuplicateGroup`."""

    id: int  # equal for exact copies
    path: Path
    kind: str  # "best" for the first; else how it differs, such as "exact", "resized", "edited" or "raw"
    width: int
    height: int
    bytes: int
    reason: str = ""  # in words: why it is the best, is spare, or has to stay


@dataclass(frozen=True, kw_only=True)
class DuplicateGroup(Pictured):
    """Files that hold one shot."""

    copies: list[Copy]  # the one to keep, then those that it makes spare
    spare_bytes: int  # of `copies[1:]`
    versions: list[Copy] = field(default_factory=list)  # files of the shot that the first cannot replace


@dataclass(frozen=True, kw_only=True)
class ExportReport:
    """What an export wrote."""

    paths: list[Path]  # what was written
    count: int  # of landmarks, vectors, edges, pairs or words


@dataclass(frozen=True, kw_only=True)
class Skipped:
    """A file that is no readable photo."""

    path: Path
    reason: str


@dataclass(frozen=True, kw_only=True)
class WaitingName:
    """A name whose landmark is not listed just now. It returns when the landmark does."""

    id: int  # the landmark's; giving that an empty name removes this one
    name: str
    reason: str


@dataclass(frozen=True, kw_only=True)
class Status:
    """What a collection holds."""

    collection: Path
    photos: int  # distinct contents
    files: int  # that show them, copies included
    skipped: list[Skipped]
    folders: list[Path]
    offline: list[Path]  # the folders, and disks linked or mounted in them, that are missing or empty now
    excluded: list[str]  # the patterns
    model: str | None  # None before the first `index`
    quality: str | None
    vocabulary: str | None  # the method, or the file that it was given
    words: int  # in the vocabulary
    scoring: str | None  # of the words; None without any
    global_index: str | None  # "scan" or multi-LOPQ's spec; None without global vectors
    local_share: float | None  # of multi-LOPQ's rows and columns that have models of their own
    landmarks: int  # of any size, as last mined
    waiting_names: list[WaitingName]
    search_bytes: int
    cache_bytes: int  # of the descriptions and 3D models


@dataclass(frozen=True, kw_only=True)
class IndexReport(Status):
    """The status after `index`, and what that changed."""

    described: int  # the photos that this run had to describe
    added: int  # that it made searchable
    removed: int  # that no file shows any more


@dataclass(frozen=True, kw_only=True)
class PruneReport(Status):
    """The status after `prune`, and what that dropped."""

    dropped: int  # photos of which nothing is kept now, those that earlier runs found gone included
    gone: list[Path]  # the files that showed them until this run


@dataclass(frozen=True, kw_only=True)
class Damage:
    """A file that is not as it was written."""

    path: Path
    reason: str
    repaired: bool = False


@dataclass(frozen=True, kw_only=True)
class VerifyReport:
    """What `verify` found."""

    collection: Path
    checked: int  # files
    damaged: list[Damage]
