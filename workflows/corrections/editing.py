"""Record a correction or take one back, and bring the landmarks and names into line in the same commit."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from sqlite_utils import Database

from photolode.core.errors import InputError, NotFoundError
from photolode.pipeline.index.snapshot import Snapshot
from photolode.pipeline.mining.ahead import take_layouts
from photolode.pipeline.storage import corrections, photos
from photolode.pipeline.storage.catalog import Photo
from photolode.pipeline.storage.corrections import OF_LANDMARKS, Former, Kind, Said, read_corrections
from photolode.pipeline.storage.landmarks import (
    as_mined,
    landmarks_of,
    members_of,
    names_of,
    unknown_landmark,
)
from photolode.pipeline.storage.name_lists import NameList, add_name, name_lists, names_listing, strike_off
from photolode.pipeline.storage.names import name_landmark
from photolode.pipeline.storage.store import Store
from photolode.workflows.corrections.listing import as_corrections
from photolode.workflows.corrections.naming import file_names, in_a_row
from photolode.workflows.corrections.results import Correction
from photolode.workflows.landmarks.settling import settle
from photolode.workflows.reading.reader import Reader

_BYSTANDERS = 256  # the most central photos, by which a landmark is listed when only a few others move


class _Mark(NamedTuple):
    id: int
    name: str | None
    photos: list[int]  # the most central first

    def __str__(self) -> str:
        return f'"{self.name}"' if self.name else f"landmark {self.id}"

    def without(self, gone: Iterable[int]) -> list[int]:
        left_out = set(gone)
        return [photo for photo in self.photos if photo not in left_out]


@contextmanager
def editor(reader: Reader) -> Iterator["Editor"]:
    """It works while another run writes."""
    reader.snapshot()  # so that the database is not held while that loads
    with reader.store.amending() as db:
        yield Editor(reader.store, db, reader.snapshot())
    take_layouts(reader.store, reader.describer, reader.store.amending)


class Editor:
    def __init__(self, store: Store, db: Database, snapshot: Snapshot | None) -> None:
        self._store, self.db, self._snapshot = store, db, snapshot

    def merge(self, ids: Sequence[int]) -> Correction:
        kept, *others = marks = sorted(map(self._mark, ids), key=lambda mark: not mark.name)
        summary = f"Merged {in_a_row(list(map(str, others)))} into {kept}"
        formers = {n: Former(mark.id, mark.name if n else None) for n, mark in enumerate(marks)}
        made = self._record("merge", summary, [mark.photos for mark in marks], formers)
        for mark in others:
            name_landmark(self.db, mark.id, None)
        self._vouch(kept)
        self.settle({kept.id: kept.photos})
        self._vouch(kept)
        return self._read(made)

    def split(self, landmark: int, chosen: Sequence[Photo]) -> Correction:
        mark = self._mark(landmark)
        leaving = self._members(mark, chosen)
        if len(staying := mark.without(leaving)) < 2 or len(leaving) < 2:
            raise InputError(f"each part of {mark} needs two photos or more; a single one can be removed")
        summary = f"Split {len(leaving):,} photos off {mark}"
        return self._part(self._record("split", summary, [staying, leaving], _of(mark)), mark, leaving)

    def remove(self, landmark: int, chosen: Sequence[Photo]) -> Correction:
        mark = self._mark(landmark)
        if not (staying := mark.without(leaving := self._members(mark, chosen))):
            raise InputError(f"those are all the photos of {mark}; dismiss it instead")
        summary, sides = f"Removed {file_names(_once(chosen))} from {mark}", [staying[:_BYSTANDERS], leaving]
        return self._part(self._record("remove", summary, sides, _of(mark)), mark, leaving)

    def add(self, landmark: int, chosen: Sequence[Photo]) -> Correction:
        mark = self._mark(landmark)
        held = landmarks_of(self.db, [photo.id for photo in chosen])
        if not (new := [photo for photo in _once(chosen) if held.get(photo.id) != landmark]):
            raise InputError(f"{mark} has {file_names(_once(chosen))} already")
        coming, sources = [photo.id for photo in new], []
        for source in map(self._mark_or_none, sorted(set(held.values()) - {landmark})):
            if source and source.name and not source.without(coming):
                raise InputError(f"that would take all the photos of {source}; merge the two instead")
            sources += [source] if source else []
        sides = [mark.photos[:_BYSTANDERS], coming, *(own.without(coming)[:_BYSTANDERS] for own in sources)]
        formers = _of(mark) | {n: Former(source.id, None) for n, source in enumerate(sources, 2)}
        made = self._record("add", f"Added {file_names(new)} to {mark}", sides, formers)
        for source in sources:
            self._vouch(source)
        strike_off(self.db, self._digests(coming))
        self.settle({own.id: own.without(coming) for own in (mark, *sources)})
        self._vouch(mark)
        return self._read(made)

    def cover(self, landmark: int, photo: Photo) -> Correction:
        mark = self._mark(landmark)
        sides = [mark.without(cover := self._members(mark, [photo]))[:_BYSTANDERS], cover]
        made = self._record("cover", f"Made {file_names([photo])} the cover of {mark}", sides, _of(mark))
        self.settle({mark.id: mark.photos})
        return self._read(made)

    def dismiss(self, landmark: int) -> Correction:
        mark = self._mark(landmark)
        made = self._record("dismiss", f"Dismissed {mark}", [mark.photos], {0: Former(mark.id, mark.name)})
        name_landmark(self.db, mark.id, None)
        strike_off(self.db, self._digests(mark.photos))
        self.settle()
        return self._read(made)

    def keep_apart(self, ids: Sequence[int]) -> Correction:
        marks = list(map(self._mark, ids))
        summary = f"Kept {in_a_row(list(map(str, marks)))} apart"
        made = self._record("apart", summary, [mark.photos for mark in marks], {})
        self.settle()
        return self._read(made)

    def keep_out(self, landmark: int, chosen: Sequence[Photo]) -> Correction:
        """As `remove`, for photos that may not be in it yet."""
        mark, ids = self._mark(landmark), [photo.id for photo in _once(chosen)]
        if not set(ids).isdisjoint(mark.photos):
            return self.remove(landmark, chosen)
        summary = f"Kept {file_names(_once(chosen))} out of {mark}"
        made = self._record("remove", summary, [mark.photos[:_BYSTANDERS], ids], _of(mark))
        self.settle()
        return self._read(made)

    def not_duplicates(self, chosen: Sequence[Photo]) -> Correction:
        """A photo that is given twice, or alone, is meant with its exact copies."""
        distinct, ids = _once(chosen), [photo.id for photo in chosen]
        with_copies = {n for before, n in zip(sorted(ids), sorted(ids)[1:], strict=False) if before == n}
        if not distinct[1:] and not distinct[0].paths[1:]:
            raise InputError("that takes two or more files")
        with_copies = with_copies if distinct[1:] else set(ids)
        subject = file_names(distinct) if distinct[1:] else f"the copies of {file_names(distinct)}"
        summary = f"Said that {subject} are not duplicates"
        return self._read(self._record("not-duplicates", summary, [set(ids) - with_copies, with_copies], {}))

    def undo(self, correction: int | None) -> Correction:
        history = read_corrections(self.db)
        if not (chosen := [said for said in history if correction in (None, said.id)]):
            which = "" if correction is None else f" {correction}"
            raise NotFoundError(f"there is no correction{which} to undo; `photolode correct list` lists them")
        said = chosen[-1]
        later = history[history.index(said) + 1 :]
        [before] = as_corrections(self.db, [said])
        corrections.delete_correction(self.db, said.id)
        if said.kind not in OF_LANDMARKS:
            return before
        if said.kind in ("merge", "add"):
            self._unbind(said, later)
        if said.kind == "split":
            self._rebind(said, later)
        if said.kind in ("split", "remove"):
            self._name_again(said)
        for side, (landmark, name) in said.formers.items():
            if name:
                add_name(self.db, NameList(name, said.sides[side], []), landmark, {})
        self.settle(
            {
                landmark: corrections.shown_ids(self.db, said.sides[side]).values()
                for side, (landmark, _) in said.formers.items()
                if landmark
            }
        )
        return before

    def settle(self, ids: Mapping[int, Iterable[int]] | None = None) -> None:
        settle(self._store, self.db, self._snapshot, ids)

    def _name_again(self, said: Said) -> None:
        """Photos that left a named landmark go back on its list, if the mining has them with its others."""
        landmark = said.formers[0].landmark if said.formers else None
        if not landmark or not (name := names_of(self.db).get(landmark)):
            return
        stayed, left = (set(corrections.shown_ids(self.db, said.sides[n]).values()) for n in (0, 1))
        mined = ({photo for photo, _ in group} for group in as_mined(self.db))
        back = sorted(photo for group in mined if group & stayed for photo in group & left)
        add_name(self.db, NameList(name, self._digests(back), []), landmark, {})

    def _unbind(self, said: Said, later: Sequence[Said]) -> None:
        """Names and `later` corrections list what this one has brought together as one landmark."""
        parts = [set(said.sides[n]) for n in sorted({0, 1, *(said.sides if said.kind == "merge" else ())})]
        for holder, _ in names_listing(self.db, parts[0]).most_common(1):
            brought = set().union(*parts[1:])
            if not brought.issuperset(name_lists(self.db)[holder].vouched):
                strike_off(self.db, brought, holder)
        for own in (own for own in later if own.kind in OF_LANDMARKS and own.kind != "dismiss"):
            has_chosen = own.kind in ("split", "add", "remove", "cover")
            cover = own.sides.get(1, []) if own.kind == "cover" else []
            for side in (side for n, side in own.sides.items() if n != 1 or not has_chosen):
                met = [part for part in parts if not part.isdisjoint(side + cover)]
                met.sort(key=lambda part: part.isdisjoint(cover))
                corrections.unlist(self.db, own.id, set().union(*met[1:]).intersection(side))

    def _rebind(self, said: Said, later: Sequence[Said]) -> None:
        """A `later` correction of the part that this one has split off is one of the whole landmark again."""
        part = set(said.sides[1])
        for own in later:
            if own.kind in ("split", "add", "remove", "cover") and not part.isdisjoint(own.sides[0]):
                corrections.list_sides(self.db, own.id, [said.sides[0]], {})
            elif own.kind in OF_LANDMARKS and any(not part.isdisjoint(side) for side in own.sides.values()):
                return

    def _part(self, made: int, mark: _Mark, leaving: Sequence[int]) -> Correction:
        """The id and the name stay with the photos that stay."""
        self._vouch(mark)
        strike_off(self.db, self._digests(leaving), mark.id)
        self.settle({mark.id: mark.without(leaving)})
        return self._read(made)

    def _vouch(self, mark: _Mark) -> None:
        """All the photos that it has now count as named."""
        if mark.name:
            name_landmark(self.db, mark.id, mark.name)

    def _mark(self, landmark: int) -> _Mark:
        if not (mark := self._mark_or_none(landmark)):
            raise unknown_landmark(landmark)
        return mark

    def _mark_or_none(self, landmark: int) -> _Mark | None:
        members = members_of(self.db, [landmark] * (landmark < 2**63)).get(landmark, [])
        name = names_of(self.db).get(landmark)
        return _Mark(landmark, name, [photo for photo, _ in members]) if members[1:] else None

    def _members(self, mark: _Mark, chosen: Sequence[Photo]) -> list[int]:
        inside = set(mark.photos)
        if strangers := [photo for photo in _once(chosen) if photo.id not in inside]:
            raise InputError(f"{mark} does not have {file_names(strangers)}")
        return [photo.id for photo in _once(chosen)]

    def _digests(self, ids: Iterable[int]) -> list[str]:
        return [digest for digest, _ in photos.digests_and_sizes(self.db, ids).values()]

    def _record(
        self, kind: Kind, summary: str, sides: Sequence[Iterable[int]], formers: Mapping[int, Former]
    ) -> int:
        made = corrections.begin_correction(self.db, kind, summary)
        corrections.list_sides(self.db, made, list(map(self._digests, sides)), formers)
        return made

    def _read(self, correction: int) -> Correction:
        return as_corrections(self.db, [own for own in read_corrections(self.db) if own.id == correction])[0]


def _of(mark: _Mark) -> dict[int, Former]:
    return {0: Former(mark.id, None)}


def _once(chosen: Sequence[Photo]) -> list[Photo]:
    return list({photo.id: photo for photo in chosen}.values())
