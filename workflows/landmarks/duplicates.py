"""`duplicates`: the files that hold one shot, and which of them are spare. It only reads."""

from collections import defaultdict
from collections.abc import Iterator

from photolode.core.errors import warn
from photolode.core.types import Progress
from photolode.pipeline.mining.constraints import told_apart
from photolode.pipeline.mining.kinship import Kinship
from photolode.pipeline.mining.overlaps import find_overlaps
from photolode.pipeline.mining.shots import File, Tie, find_shots
from photolode.pipeline.storage import catalog
from photolode.pipeline.storage.corrections import corrected_ids, read_corrections
from photolode.pipeline.storage.tags import by_the_camera
from photolode.workflows.reading.reader import Reader
from photolode.workflows.reading.scope import Scope
from photolode.workflows.reading.status import warn_of_first_pass
from photolode.workflows.results import Copy, DuplicateGroup


def find_duplicates(reader: Reader, scope: Scope, progress: Progress) -> list[DuplicateGroup]:
    """Those with most bytes to spare first. Files outside the `scope` are as if they were not there."""
    if not (snapshot := reader.snapshot()):
        return []
    warn_of_first_pass(reader.store)
    with reader.store.transaction() as db:
        photos = catalog.photos(db, snapshot.ids[snapshot.live & scope.holds(snapshot.ids)].tolist())
        photos = by_the_camera(db, photos)
        kinship = Kinship(catalog.entries(db), reader.decoder)
        apart = told_apart(read_corrections(db, ["not-duplicates"]), corrected_ids(db))
    photos = {
        n: own._replace(paths=paths)
        for n, own in photos.items()
        if own.second is None and (paths := list(filter(scope.has_file, own.paths)))
    }
    by_row = {row: photos[n] for row, n in enumerate(snapshot.ids.tolist()) if n in photos}
    shots = find_shots(photos, find_overlaps(snapshot, by_row, progress), kinship, progress, apart)
    groups: list[DuplicateGroup] = []
    for done, shot in enumerate(shots, 1):
        groups += _groups(shot, kinship)
        progress("Ranking", done, len(shots))
    if unread := kinship.unread:
        count = f"{len(unread):,} files, such as " if len(unread) > 1 else ""
        warn(f"left out, as offline, in the cloud, changed or unreadable: {count}{min(unread)}")
    return sorted(groups, key=lambda group: (-group.spare_bytes, group.copies[0].path))


def _groups(shot: list[File], kinship: Kinship) -> Iterator[DuplicateGroup]:
    """One for each file that makes others spare; or else one, with the likeliest original first."""

    def standing(file: File) -> tuple[int, ...]:
        return not kinship.manager(str(file.path)), not file.is_later, *kinship.wealth(file.photo, file.path)

    def listed(file: File, kind: str, reason: str) -> Copy:
        photo = file.photo
        return Copy(
            id=photo.id,
            path=file.path,
            kind=kind,
            width=photo.width,
            height=photo.height,
            bytes=kinship.size(file.path),
            reason=reason,
        )

    spares: dict[File, list[File]] = defaultdict(list)
    for file in sorted(shot, key=lambda file: file.plainness):
        spares[file.keeper] += [file] if file.source else []
    keepers = sorted(spares, key=standing, reverse=True) if len(spares) > 1 else list(spares)
    for first in [keeper for keeper in keepers if spares[keeper]] or keepers[:1]:
        own = sorted(
            spares[first],
            key=lambda f: (f.photo.id == first.photo.id, kinship.promise(f.photo)),
            reverse=True,
        )
        copies = [listed(file, *_as_spare(file, first)) for file in own]
        yield DuplicateGroup(
            copies=[listed(first, "best", _as_first(first, shot, len(copies))), *copies],
            spare_bytes=sum(copy.bytes for copy in copies),
            versions=[listed(file, *_as_version(file, first, shot)) for file in keepers if file is not first],
        )


def _as_first(first: File, shot: list[File], spare: int) -> str:
    if spare:
        return f"It has all the pixels, tags and companions of the spare {'file' if spare == 1 else 'files'}."
    if not first.is_later and any(file.is_later for file in shot):
        return "It seems to be the original. It cannot replace its versions, so none is spare."
    return "No file of this shot can replace another, so none is spare."


def _as_spare(file: File, first: File) -> tuple[str, str]:
    """Its kind and its reason."""
    assert file.source
    if file.photo.id == first.photo.id:
        kind = "exact"
    else:
        kind = "recompressed" if file.photo[3:5] == first.photo[3:5] else "resized"
    return kind, _in_words(file.source.ours.reason, file.source.other, first)


def _as_version(file: File, first: File, shot: list[File]) -> tuple[str, str]:
    ties = [tie for tie in file.ties if tie.other in shot] or [
        Tie(other, tie.theirs, tie.ours, tie.is_same_frame)
        for other in shot
        for tie in other.ties
        if tie.other is file
    ]
    tie = min(ties, key=lambda tie: (tie.other is not first, bool(tie.other.source)))
    if tie.theirs.is_later and not file.is_later and tie.ours.kind != "raw":
        return "original", _in_words("{other} seems to be made from it", tie.other, first)
    return tie.ours.kind, _in_words(tie.ours.reason, tie.other, first)


def _in_words(reason: str, other: File, first: File) -> str:
    name = (
        other.path.name if other is not first else "The best" if reason.startswith("{other}") else "the best"
    )
    return reason.replace("{other}", name, 1) + "."
