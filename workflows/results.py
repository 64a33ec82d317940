"""What `Collection` returns. The commands print the same fields as JSON."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Hit:
    id: int  # the photo's, for as long as it is in the collection
    path: Path  # the first of `paths`
    paths: list[Path]  # every copy
    score: float  # from 0 to 1; higher is better
    inliers: int  # features that agree on one map from the query to this photo
    verified: bool  # whether those are too many for chance
    offline: bool  # whether no copy is there now


@dataclass(frozen=True)
class Landmark:
    id: int  # kept when the collection is mined again
    name: str | None  # the user's
    iconic: Path  # the photo that matches the others best
    paths: list[Path]  # one for each photo, the most central first


@dataclass(frozen=True)
class Skipped:
    path: Path
    reason: str


@dataclass(frozen=True)
class Status:
    collection: Path
    photos: int  # distinct contents
    files: int  # that show them, copies included
    skipped: list[Skipped]
    roots: list[Path]
    offline: list[Path]  # the roots, and disks linked or mounted in them, that are missing or empty now
    excluded: list[str]  # the patterns
    model: str | None  # None before the first `index`
    vocabulary: str | None  # the method, or the file that it was given
    words: int  # in the vocabulary
    global_index: str | None  # "scan" or multi-LOPQ's spec; None without global vectors
    local_share: float | None  # of multi-LOPQ's rows and columns that have models of their own
    landmarks: int  # of any size, as last mined
    search_bytes: int
    cache_bytes: int


@dataclass(frozen=True)
class IndexReport(Status):
    described: int  # the photos that this run had to describe
    added: int  # that it made searchable
    removed: int  # that no file shows any more


@dataclass(frozen=True)
class PruneReport(Status):
    dropped: int  # photos of which nothing is kept now, those that earlier runs found gone included
    gone: list[Path]  # the files that showed them until this run


@dataclass(frozen=True)
class Damage:
    path: Path
    reason: str
    repaired: bool = False


@dataclass(frozen=True)
class VerifyReport:
    collection: Path
    checked: int  # files
    damaged: list[Damage]
