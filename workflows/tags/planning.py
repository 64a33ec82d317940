"""Which sidecars are to change, and how. It goes by the folders as they are now, and writes nothing."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from photolode.core.errors import failure
from photolode.pipeline.media.cloud import IN_CLOUD, is_in_cloud, require_local, with_stood_for
from photolode.pipeline.media.decode import UnreadablePhoto
from photolode.pipeline.media.embedded import Embedded
from photolode.pipeline.media.exclusions import caseless, is_clutter
from photolode.pipeline.media.libraries import is_derived, managing_app
from photolode.pipeline.media.reopening import embedded_in
from photolode.pipeline.media.scan import is_as_indexed
from photolode.pipeline.media.sidecars import Folder, is_raw, is_xmp, may_be_sidecar, read_sidecar, start_of
from photolode.pipeline.media.statements import SIDECAR, Position, is_same_spot, without_position
from photolode.pipeline.media.xmp import NAMESPACES, UnreadableSidecar
from photolode.pipeline.media.xmp_merge import Merged, Wanted, as_keyword, merge
from photolode.pipeline.storage import catalog, tags
from photolode.pipeline.storage.accepted import accepted_positions
from photolode.pipeline.storage.landmarks import members_of, names_of
from photolode.workflows.reading.reader import Reader
from photolode.workflows.reading.scope import Scope

_MARK = NAMESPACES["photolode"].encode()
_HAS_POSITION = "no position is written, as it already has one"


class Target(NamedTuple):
    sidecar: str
    files: list[str]  # the photos that it is for; none if they are gone
    namesakes: list[str]  # all that some program may read it for
    others: list[str]  # their other sidecars
    exists: bool


@dataclass(frozen=True)
class Step:
    target: Target
    photos: list[int]
    old: bytes | None = None
    merged: Merged | None = None  # None if nothing is to be in it, or it is left out
    names: Sequence[str] = ()  # that it is to hold
    left_out: tuple[str, str] | None = None  # a path, and why


class Planner:
    """Many threads may use one."""

    def __init__(self, reader: Reader, scope: Scope, short: bool, remove: bool) -> None:
        self._decoder, self._scope, self._short = reader.decoder, scope, short
        with reader.store.transaction() as db:
            self._entries = catalog.entries(db)
            names, placed = {} if remove else names_of(db), tags.with_position(db)
            self._names = {
                member.photo: as_keyword(names[landmark])
                for landmark, members in members_of(db, names).items()
                for member in members
            }
            accepted = {} if remove else accepted_positions(db)
            self.exported_names, self.exported_positions = (
                tags.exported_names(db),
                tags.exported_positions(db),
            )
        self._positions = {
            photo: (round(own.latitude, 7), round(own.longitude, 7))
            for photo, own in accepted.items()
            if photo not in placed
        }
        self._ever_written = {at for own in self.exported_positions.values() for at in own}
        self._own_names = self.exported_names.union(self._names.values())
        self._chosen = None if scope.photos is None else set(scope.photos.tolist())
        self.folders: dict[str, list[str]] = defaultdict(list)  # with the names of their photos
        for path, entry in self._entries.items():
            if entry.photo or (entry.reason == SIDECAR and is_xmp(path)):
                self.folders[os.path.dirname(path)] += [os.path.basename(path)] * bool(entry.photo)

    def has_work_in(self, folder: str) -> bool:
        return any(self._is_due(os.path.join(folder, name)) for name in self.folders[folder])

    def targets(self, folder: str) -> Iterator[Target]:
        """An OSError if the folder cannot be listed."""
        if not (self.exported_names or self.exported_positions or self.has_work_in(folder)):
            return
        at = partial(os.path.join, folder)
        listed = [name for name in sorted(with_stood_for(os.listdir(folder))) if not is_clutter(name)]
        sidecars, others = list(filter(is_xmp, listed)), [name for name in listed if not is_xmp(name)]
        there = set(self.folders[folder]).intersection(others)
        found = Folder(there.union(filter(is_raw, others)), sidecars, lambda name: _about(at(name)))
        taken, owners = set(map(caseless, sidecars)), defaultdict(list)
        for name in sorted(self.folders[folder]):
            own = found.xmp_of(name) if name in there else []
            if not own and self._is_due(at(name)):
                own = [self._new_name(name, found, taken)]
            for sidecar in own:
                owners[sidecar].append(name)
        existing = set(sidecars)
        for sidecar, names in owners.items():
            if any(self._is_chosen(at(name)) for name in names):
                namesakes = names if is_full(sidecar, names[0]) else found.namesakes(sidecar)
                beside = {own for name in namesakes for own in found.xmp_of(name)} - {sidecar}
                paths = ([at(name) for name in own] for own in (names, namesakes, sorted(beside)))
                yield Target(at(sidecar), next(paths), next(paths), next(paths), sidecar in existing)
        if self._chosen is None:  # a file that is only not indexed keeps what its sidecar has
            files = (name for name in others if not may_be_sidecar(name))
            starts = {caseless(own) for name in files for own in (name, os.path.splitext(name)[0])}
            for sidecar in sorted(existing - owners.keys()):
                if caseless(sidecar[:-4]) not in starts:
                    yield Target(at(sidecar), [], [], [], True)

    def step(self, target: Target) -> Step:
        photos = [photo for path in target.files if (photo := self._entries[path].photo)]
        stills = [self._entries[path].photo for path in target.files if not self._entries[path].frames]
        names = sorted({self._names[photo] for photo in stills if photo in self._names})
        position = next((self._positions[photo] for photo in stills if photo in self._positions), None)
        written = [at for photo in photos for at in self.exported_positions.get(photo, ())]
        is_wanted = bool(names or position)
        try:
            if target.exists and not os.path.isfile(require_local(target.sidecar)):
                raise UnreadableSidecar("not a regular file")
            old = start_of(target.sidecar) if target.exists else None
        except (OSError, UnreadableSidecar) as error:
            return Step(target, photos, left_out=(target.sidecar, _cause(error)) if is_wanted else None)
        if not (is_wanted or written or _MARK in (old or b"")):
            return Step(target, photos)
        if obstacle := self._obstacle(target):
            return Step(target, photos, left_out=obstacle)

        def is_own(at: Position, is_marked: bool) -> bool:
            return any(is_same_spot(at, own) for own in written) or (is_marked and at in self._ever_written)

        embedded = cache(lambda path: self._decoder.run(embedded_in, require_local(path)))
        stills_first = sorted(target.files, key=lambda path: bool(self._entries[path].frames))
        try:
            note = self._other_position(target, embedded, written) if position else None
            wanted = Wanted(names, None if note else position)
            is_short = not target.exists and not is_full(target.sidecar, target.files[0])
            extension = os.path.splitext(target.files[0])[1][1:] if is_short else None
            merged = merge(old, wanted, lambda: embedded(stills_first[0]), self._own_names, is_own, extension)
        except UnreadableSidecar as error:
            return Step(target, photos, left_out=(target.sidecar, str(error)))
        except (UnreadablePhoto, OSError) as error:
            return Step(target, photos, left_out=(target.files[0], _cause(error)))
        if merged.is_changed and (reason := _unwritable(target)):
            return Step(target, photos, left_out=(target.sidecar, reason))
        note = note or (_HAS_POSITION if merged.keeps_other_position else None)
        return Step(target, photos, old, merged, names, (target.sidecar, note) if note else None)

    def _is_chosen(self, path: str) -> bool:
        chosen = self._chosen
        return chosen is None or (self._entries[path].photo in chosen and self._scope.has_file(Path(path)))

    def _is_due(self, path: str) -> bool:
        entry = self._entries[path]
        has_news = entry.photo in self._names or entry.photo in self._positions
        return has_news and not entry.frames and self._is_chosen(path)

    def _new_name(self, photo: str, folder: Folder, taken: set[str]) -> str:
        """Of a RAW and its JPEG, Lightroom gives "a.xmp" to the RAW."""
        namesakes, short = folder.namesakes(photo), os.path.splitext(photo)[0] + ".xmp"
        is_first = [photo] in (namesakes, list(filter(is_raw, namesakes)))
        return short if self._short and is_first and caseless(short) not in taken else photo + ".xmp"

    def _obstacle(self, target: Target) -> tuple[str, str] | None:
        for path in (*target.files, target.sidecar):
            if app := managing_app(path):
                return path, f"it is in a library of {app}, where only that program may write"
            if is_derived(path):
                return path, "it is among a photo manager's previews"
        for path in target.files:
            if is_in_cloud(path):
                return path, IN_CLOUD
            if not is_as_indexed(path, self._entries[path]):
                return path, "it has changed, moved or gone since it was indexed"
        return None

    def _other_position(
        self, target: Target, embedded: Callable[[str], Embedded], written: list[Position]
    ) -> str | None:
        """Why the accepted one may not be written: programs would let it overrule a file's own."""
        for path in (*target.namesakes, *target.others):
            if (entry := self._entries.get(path)) and entry.frames:
                continue
            name = os.path.basename(path)
            try:
                said = [read_sidecar(path)] if is_xmp(path) else embedded(path).statements
            except (UnreadablePhoto, UnreadableSidecar, OSError):
                return f"no position is written, as {name} cannot be read, and may have one"
            if any(own and without_position(own, written).position for own in said):
                return f"no position is written, as {name} has one"
        return None


def is_full(sidecar: str, photo: str) -> bool:
    """Whether it is named like "a.jpg.xmp"."""
    return caseless(sidecar[:-4]) == caseless(photo)


def _about(sidecar: str) -> str | None:
    with suppress(UnreadableSidecar, OSError):
        return said.about if os.path.isfile(sidecar) and (said := read_sidecar(sidecar)) else None
    return None


def _unwritable(target: Target) -> str | None:
    if os.path.islink(target.sidecar):
        return "it is a link, and the file that it leads to may serve other photos"
    if target.exists and not (os.access(target.sidecar, os.W_OK) and os.stat(target.sidecar).st_mode & 0o222):
        return "it is read-only"
    return None if os.access(os.path.dirname(target.sidecar), os.W_OK) else "its folder is read-only"


def _cause(error: Exception) -> str:
    return failure(error) if isinstance(error, OSError) else str(error)
