"""What `Collection` returns, and how a notebook or a report lays that out.

The commands print the same fields as JSON. Later versions may add fields. Paths are absolute, and pixels are
those of a photo as displayed: upright, from its top left.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, TypeVar

from photolode.core.types import Progress, silent
from photolode.workflows.reports import anonymous, gallery
from photolode.workflows.reports.gallery import Figure, Section
from photolode.workflows.reports.text import dates, joined, landmark_label, percent

T = TypeVar("T")

_KINDS_OF_HIT = {
    "verified": ("Verified", "The frame holds what matches."),
    "similar": ("Only similar", "Nothing proves that they show the same thing."),
    **dict.fromkeys(["landmark", "file", "folder"], ("By name", "Of their landmark, file or folder.")),
    "tags": ("By tags", "Their keywords or captions hold the words."),
    "place": ("By place", "They were taken there."),
    "content": ("By content", "They seem to show this."),
    "nearest": ("Only the nearest", "The words fit them poorly."),
    "vector": ("Nearest vectors", "The score is the cosine."),
}


class Pictured:
    """A notebook shows it as thumbnails."""

    def _repr_html_(self) -> str | None:
        sections = _notebook_sections(self)
        return gallery.notebook_html(sections) if sections else None

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """In place of the `repr`, which a notebook would save with all its paths and coordinates."""
        printer.text(gallery.notebook_text(_notebook_sections(self)) or repr(self))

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
    verified: bool  # whether it surely shows what the query shows: its `confidence` is 0.9 or more
    confidence: float | None = None  # the chance that it does, from 0 to 1; None without an example photo
    verified_by: Literal["features", "patches", "chain"] | None = None  # a chain leads over other photos
    offline: bool  # whether no copy is there now
    region: tuple[int, ...] | None  # x1, y1, x2, y2 around what matches, in displayed pixels; if verified
    outline: list[tuple[int, int]] | None  # where the query's corners fall, clockwise from top left; likewise
    second: float | None = None  # in a video: the time of its best frame, which the other fields are about
    other_seconds: list[float] = field(default_factory=list)  # of its further verified frames, in their order
    example: int | None = None  # the place of the example that those are about, if there are several
    # Without an example photo: the name that holds the words; the "content", or only "nearest"; or a "vector"
    matched_by: (
        Literal["landmark", "file", "folder", "tags", "place", "content", "nearest", "vector"] | None
    ) = None


@dataclass(frozen=True, kw_only=True)
class Answer(Pictured):
    """The hits for one of several queries."""

    query: Path  # the file that was searched for
    hits: list[Hit]  # best first; none after an `error`
    error: str | None  # why this file could not be searched for


@dataclass(frozen=True, kw_only=True)
class Place:
    """Where a landmark's photos were taken."""

    latitude: float  # degrees north
    longitude: float  # degrees east
    radius: float  # metres: how far from there its photos were typically taken
    photos: int  # whose positions agree on it
    name: str | None = None  # such as "Oxford, England"; None far from any town


@dataclass(frozen=True, kw_only=True)
class View:
    """Photos of one side or detail of a landmark."""

    iconic: Path  # the first of `paths`
    paths: list[Path]  # one for each photo, the most central first


@dataclass(frozen=True, kw_only=True)
class Landmark(Pictured):
    """Photos that show one thing."""

    id: int  # kept when the collection is mined again
    name: str | None  # the user's, from `name_landmark`
    guess: str | None = None  # what it seems to be, such as "stone bridge"; None without `index(text=True)`
    iconic: Path  # the photo that matches the others best
    paths: list[Path]  # one for each photo, the most central first
    views: list[View]  # its sides and details, largest first; each photo is in one
    place: Place | None  # None if no photo has GPS
    first_taken: str | None  # ISO 8601, by the camera's clock; None if no photo has a date
    last_taken: str | None  # likewise


@dataclass(frozen=True, kw_only=True)
class Sighting:
    """A landmark that a query shows."""

    landmark: int  # its id
    name: str | None  # the user's
    iconic: Path  # the photo that matches its others best
    photos: int  # how many it has
    place: Place | None  # None if none of them has GPS
    verified: bool  # whether it is sure: a hit is verified, and the `confidence` is 0.9 or more
    confidence: float  # the chance that the query shows it, from 0.6 to 1
    share: float  # of the evidence, from 0 to 1; low when the query shows other things too
    evidence: list[Hit]  # up to ten of its verified photos, most inliers first; or else its best ones


@dataclass(frozen=True, kw_only=True)
class Witness:
    """A photo with GPS that matches the query."""

    id: int  # the photo's
    path: Path  # of one of its copies
    inliers: int  # features that it shares with the query
    confidence: float  # the chance, by this match alone, that both show one thing
    latitude: float  # degrees north
    longitude: float  # degrees east


@dataclass(frozen=True, kw_only=True)
class Pose:
    """A camera in the frame of a landmark's reconstruction."""

    landmark: int  # its id
    center: list[float]  # x, y, z; in metres if the reconstruction has a place
    rotation: list[list[float]]  # 3 × 3, from that frame to the camera's: x right, y down, z forward
    focal: float  # the focal length, in pixels
    heading: float | None  # degrees clockwise from north, if the reconstruction has a place
    inliers: int  # the 3D points that agree with it


@dataclass(frozen=True, kw_only=True)
class Location:
    """Where a query was taken."""

    latitude: float | None  # degrees north; these three are None only for a pose in a landmark without GPS
    longitude: float | None  # degrees east
    uncertainty: float | None  # metres
    evidence: list[Witness]  # up to ten, most inliers first
    pose: Pose | None  # if it was asked for and found
    place: str | None = None  # such as "Oxford, England"; None far from any town


@dataclass(frozen=True, kw_only=True)
class Reconstruction:
    """A landmark's 3D model."""

    landmark: int  # its id
    photos: int  # how many were tried
    paths: list[Path]  # of those that have a camera in it
    points: int  # how many 3D points it has
    reprojection_error: float  # the mean, in pixels
    latitude: float | None  # degrees north of its origin; with one, x, y and z are metres east, north and up
    longitude: float | None  # degrees east
    output: Path | None  # the folder that got it in COLMAP's format


@dataclass(frozen=True, kw_only=True)
class Copy:
    """One file of a `DuplicateGroup`."""

    id: int  # the photo's; equal for exact copies
    path: Path  # of this file
    kind: str  # "best" for the first; else how it differs, such as "exact", "resized", "edited" or "raw"
    width: int  # pixels
    height: int  # pixels
    bytes: int  # the file's size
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
class ImportReport:
    """What `import_vectors` took up."""

    name: str  # of the set
    dimension: int  # of its vectors
    count: int  # of the photos that got one
    left_out: list["Skipped"]  # the paths, as given, whose vectors were not taken


@dataclass(frozen=True, kw_only=True)
class Counterpart:
    """A file of the second folder that holds what one of the first does."""

    path: Path  # of the file
    kind: Literal["identical", "linked", "copy", "same_thing"]  # as a `Comparison`'s verdict
    reason: str  # in words


@dataclass(frozen=True, kw_only=True)
class Comparison(Pictured):
    """Whether a file of the first folder is in the second."""

    path: Path  # of the file
    # The same bytes in another file; the same file, by a link; the same shot, changed; another shot of it
    verdict: Literal["identical", "linked", "copy", "same_thing", "missing"]
    matches: list[Counterpart]  # up to five, the closest first
    error: str | None  # why only its bytes could be looked for, or not even those


@dataclass(frozen=True, kw_only=True)
class Skipped:
    """A file that is no readable photo."""

    path: Path  # of the file
    reason: str  # in words


@dataclass(frozen=True, kw_only=True)
class WaitingName:
    """A name whose landmark is not listed just now. It returns when the landmark does."""

    id: int  # the landmark's; giving that an empty name removes this one
    name: str  # the user's
    reason: str  # in words: why the landmark is not listed


@dataclass(frozen=True, kw_only=True)
class Status:
    """What a collection holds."""

    collection: Path  # its folder
    photos: int  # distinct contents
    files: int  # that show them, copies included
    videos: int = 0  # of those photos: a video counts as one
    frames: int = 0  # the key frames by which those videos are searched
    unread_videos: int = 0  # files that wait for the extra `video`
    in_cloud: int = 0  # files that are not indexed, since they are only in the cloud
    skipped: list[Skipped]  # by path
    folders: list[Path]  # that were indexed
    offline: list[Path]  # the folders, and disks linked or mounted in them, that are missing or empty now
    excluded: list[str]  # the patterns
    model: str | None  # None before the first `index`
    quality: str | None  # None before the first `index`
    vocabulary: str | None  # the method, or the file that it was given
    words: int  # in the vocabulary
    scoring: str | None  # of the words; None without any
    global_index: str | None  # "scan" or multi-LOPQ's spec; None without global vectors
    local_share: float | None  # of multi-LOPQ's rows and columns that have models of their own
    text_model: str | None = None  # None unless photos are described for words
    text_photos: int = 0  # that words can find by their content
    imported: dict[str, int] = field(default_factory=dict)  # the photos in each set of imported vectors
    changing_to: dict[str, str] | None = (
        None  # the `model` and `quality` that take over once all is described
    )
    changed_photos: int = 0  # that those have described so far
    first_pass: bool = False  # whether the quality fast only stands in, until a large first run is done
    landmarks: int  # of any size, as last mined
    waiting_names: list[WaitingName]  # whose landmarks are not listed
    search_bytes: int  # of the database and of the files that a search needs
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

    path: Path  # of the file
    reason: str  # in words
    repaired: bool = False  # whether this run has restored or rebuilt it


@dataclass(frozen=True, kw_only=True)
class VerifyReport:
    """What `verify` found."""

    collection: Path  # its folder
    checked: int  # how many files
    damaged: list[Damage]  # empty if all is well


def report_of_answers(
    answers: Sequence[Answer], box: Sequence[float] | None, progress: Progress, remote: gallery.Remote | None
) -> str:
    sections = [section for answer in answers for section in _of_answer(answer, box)]
    return gallery.report("Search results", sections, progress, remote)


def report_of_landmarks(landmarks: Sequence[Landmark], progress: Progress = silent) -> str:
    sections = list(map(section_of_landmark, landmarks))
    if len(sections) > 1:
        sections = [_overview(landmarks), *(replace(section, folded=True) for section in sections)]
    return gallery.report("Landmarks", sections, progress)


def report_of_hits(title: str, hits: Sequence[Hit], progress: Progress, remote: gallery.Remote | None) -> str:
    return gallery.report(
        "Search results",
        [Section(title, "" if hits else "No photo matches.", []), *_of_hits(hits)],
        progress,
        remote,
    )


def report_of_comparisons(comparisons: Sequence[Comparison], progress: Progress) -> str:
    return gallery.report("Comparison", _of_comparisons(comparisons), progress)


def _notebook_sections(shown: Pictured) -> list[Section]:
    """Empty unless all that is shown has pictures."""
    results: Sequence[Any] = shown if isinstance(shown, list) else [shown]
    if results and all(isinstance(result, Comparison) for result in results):
        return _of_comparisons(results)[: gallery.NOTEBOOK_PICTURES]
    if not results or not all(isinstance(r, Hit | Answer | Landmark | DuplicateGroup) for r in results):
        return []
    if len(results) > 1 and all(isinstance(result, Landmark) for result in results):
        return [_overview(results)]
    sections = _of_hits([result for result in results if isinstance(result, Hit)])
    for result in results[: gallery.NOTEBOOK_PICTURES]:
        if isinstance(result, Answer):
            sections += _of_answer(result, None)
        elif not isinstance(result, Hit):
            sections.append(
                section_of_landmark(result) if isinstance(result, Landmark) else _of_copies(result)
            )
    if (more := len(results) - gallery.NOTEBOOK_PICTURES) > 0 and not isinstance(results[-1], Hit):
        sections.append(Section(f"and {more:,} more", "", []))
    return sections


def _of_answer(answer: Answer, box: Sequence[float] | None) -> list[Section]:
    error = answer.error and anonymous.without_folders(answer.error, answer.query)
    note = error or ("" if answer.hits else "No photo matches.")
    query = Section(f"Query: {answer.query.name}", note, [Figure(answer.query, box=box)])
    return [query, *_of_hits(answer.hits)]


def _of_hits(hits: Sequence[Hit]) -> list[Section]:
    sections: dict[str, Section] = {}
    for rank, hit in enumerate(hits, 1):
        title, remark = _KINDS_OF_HIT[hit.matched_by or ("verified" if hit.verified else "similar")]
        sure = None if hit.confidence is None else f"{percent(hit.confidence)} sure"
        note = joined(
            f"#{rank}", f"score {hit.score:.2f}", None if hit.matched_by else f"{hit.inliers} points", sure
        )
        sections.setdefault(title, Section(title, remark, [])).figures.append(
            Figure(hit.path, note, hit.region, hit.id, second=hit.second)
        )
    return sorted(sections.values(), key=lambda section: section.title != "Verified")


def _of_comparisons(comparisons: Sequence[Comparison]) -> list[Section]:
    """What needs a look comes first: the missing files, then each match beside its photo."""

    def all_of(*verdicts: str) -> list[Comparison]:
        return [own for verdict in verdicts for own in comparisons if own.verdict == verdict]

    def pair(own: Comparison) -> Section:
        theirs = [
            Figure(other.path, "in the second folder", reason=other.reason) for other in own.matches[:3]
        ]
        title = "A changed copy" if own.verdict == "copy" else "Another shot"
        return Section(f"{title}: {own.path.name}", "", [Figure(own.path, "in the first folder"), *theirs])

    def listed(title: str, verdict: str, folded: bool) -> list[Section]:
        figures = [
            Figure(own.path, anonymous.without_folders(own.error or "", own.path)) for own in all_of(verdict)
        ]
        return [
            Section(title, f"{len(figures):,} of {len(comparisons):,} files", figures, folded=folded)
        ] * bool(figures)

    return [
        *listed("Not in the second folder", "missing", False),
        *map(pair, all_of("copy", "same_thing")),
        *listed("Only linked to there", "linked", True),
        *listed("There with the same bytes", "identical", True),
    ]


def section_of_landmark(mark: Landmark) -> Section:
    note = joined(f"{len(mark.paths):,} photos", dates(mark.first_taken, mark.last_taken))
    view_of = {path: n for n, view in enumerate(mark.views, 1) for path in view.paths}
    paths = dict.fromkeys([mark.iconic, *(view.iconic for view in mark.views), *mark.paths])
    return Section(_title(mark), note, [Figure(path, f"view {view_of[path]}") for path in paths])


def _overview(landmarks: Sequence[Landmark]) -> Section:
    cards = [Figure(mark.iconic, f"{len(mark.paths):,} photos", caption=_title(mark)) for mark in landmarks]
    return Section("Iconic photos", f"{len(cards):,} in all, the largest landmark first.", cards)


def _title(mark: Landmark) -> str:
    return f"Landmark {mark.id}" + (f": {label}" if (label := landmark_label(mark.name, mark.guess)) else "")


def _of_copies(group: DuplicateGroup) -> Section:
    def figure(copy: Copy, role: str) -> Figure:
        note = joined(role, copy.kind, f"{copy.width} × {copy.height}", f"{copy.bytes / 1e3:,.0f} KB")
        return Figure(copy.path, note, reason=copy.reason)

    figures = [figure(copy, "spare" if n else "") for n, copy in enumerate(group.copies)]
    figures += [figure(copy, "version") for copy in group.versions]
    note = f"{group.spare_bytes / 1e6:,.1f} MB to spare" if group.copies[1:] else "None is spare."
    return Section(f"{len(figures):,} files of one shot", note, figures)
