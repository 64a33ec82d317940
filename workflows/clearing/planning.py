"""Decide which files of the groups move, and where to. It only reads."""

import itertools
import os
import uuid
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cache
from os.path import lexists
from pathlib import Path

from photolode.core.errors import InputError
from photolode.core.types import Progress, StrPath
from photolode.pipeline.media.cloud import is_in_cloud
from photolode.pipeline.media.exclusions import caseless
from photolode.pipeline.media.libraries import managing_app
from photolode.pipeline.media.scan import JOURNAL, inside, is_as_indexed
from photolode.pipeline.media.sidecars import is_echoed
from photolode.pipeline.storage import catalog
from photolode.pipeline.storage.catalog import Photo
from photolode.pipeline.storage.moved import Moves
from photolode.workflows.clearing.belongings import Belongings
from photolode.workflows.clearing.facts import Facts, digest_of, is_plain
from photolode.workflows.clearing.journal import Record
from photolode.workflows.clearing.reporting import Stays, staying
from photolode.workflows.clearing.results import StayingFile
from photolode.workflows.reading.reader import Reader

_OF_THE_FOLDER = ".picasa.ini", "picasa.ini"


@dataclass(frozen=True)
class Companion:
    record: Record
    twin: Path | None  # the kept file's companion with the same bytes; None if `export xmp` wrote all of it
    users: list[Path]  # the other spare files that it belongs to, which leave first


@dataclass(frozen=True)
class Spare:
    record: Record
    companions: list[Companion] = field(default_factory=list)

    @property
    def records(self) -> list[Record]:
        return [self.record, *(companion.record for companion in self.companions)]


def as_folder(typed: StrPath) -> Path:
    if not os.fspath(typed):
        raise InputError("the folder for spare files needs a name")
    return Path(os.path.realpath(os.path.expanduser(typed)))


def check_destination(folder: Path, collection: Path) -> None:
    for own in (folder, *folder.parents):
        if lexists(own) and not own.is_dir():
            raise InputError(f"{own} is a file; spare files need a folder")
        if lexists(own / JOURNAL):
            raise InputError(f"{own} holds spare files already; to add to them, name {own.parent}")
    if folder.is_relative_to(collection):
        raise InputError(f"{folder} lies in the collection; choose another folder for spare files")
    if app := managing_app(str(folder / JOURNAL)):
        raise InputError(f"{folder} lies in a library of {app}; choose another folder for spare files")


def plan(
    reader: Reader, pairs: Collection[tuple[Path, Path]], folder: Path, moves: Moves, progress: Progress
) -> tuple[list[Spare], list[StayingFile]]:
    """Each of the `pairs` is a spare file and the file that is kept in its place."""
    if not pairs:
        return [], []
    planner, found, stayed = _Planner(reader, pairs, folder, moves), {}, []
    for spare, kept in pairs:
        try:
            found[spare] = planner.checked(spare, kept)
        except (Stays, OSError) as error:
            stayed.append(staying(spare, error))
    spares = []
    for done, (spare, kept) in enumerate(found.items(), 1):
        try:
            spares.append(planner.placed(spare, kept))
        except (Stays, OSError) as error:
            stayed.append(staying(spare, error))
        progress("Planning", done, len(found))
    return spares, stayed


class _Planner:
    def __init__(
        self, reader: Reader, pairs: Collection[tuple[Path, Path]], folder: Path, moves: Moves
    ) -> None:
        from photolode.pipeline.mining.kinship import Kinship  # numba is slow to import

        self._folder, self._moves, self._keepers = folder, moves, {kept for _, kept in pairs}
        with reader.store.transaction() as db:
            self._entries, self._roots = catalog.entries(db), catalog.roots(db)
            known = (self._entries.get(str(path)) for pair in pairs for path in pair)
            self._photos = catalog.photos(db, {entry.photo for entry in known if entry and entry.photo})
        self._kinship = Kinship(self._entries, reader.decoder)
        self._belongings = Belongings(self._entries)
        self._disk, self._is_shelf = cache(_disk_of), cache(self._may_fill)
        self._placed: set[Path] = set()
        self._taken: set[str] = set()

    def checked(self, spare: Path, kept: Path) -> Path:
        """Return `kept` if what was found of the two still holds, as far as that shows without reading."""
        from photolode.pipeline.mining.kinship import EXACT

        for path, name in ((spare, "It"), (kept, f"The kept file, {kept},")):
            entry = self._entries.get(str(path))
            if is_in_cloud(path):
                raise Stays(f"{name} is only in the cloud.")
            if not entry or not entry.photo or not is_as_indexed(str(path), entry):
                raise Stays(f"{name} has changed or is gone.")
        if spare in self._keepers:
            raise Stays("It is kept in the place of another file.")
        if spare.is_symlink():
            raise Stays("It is a link, which takes no room and might not work in another place.")
        if any(lexists(above / JOURNAL) for above in kept.resolve().parents):
            raise Stays(f"The kept file, {kept}, lies among files that were moved away as spare.")
        for path in (spare, kept):
            self._kinship.paths(self._photo(path))  # which finds the links to it, also outside any filter
        if not (finding := self._kinship.for_file(EXACT, spare, kept)).is_redundant:
            raise Stays(f"{finding.reason.replace('{other}', kept.name, 1)}.")
        return kept

    def placed(self, spare: Path, kept: Path) -> Spare:
        root = self._entries[str(spare)].root
        companions = self._leaving_with(spare, kept)
        shelf = self._shelf_for(root, [spare, *companions])

        def record(path: Path, facts: Facts) -> Record:
            entry = self._entries.get(str(path))
            return Record(
                shelf=shelf,
                token=uuid.uuid4().hex,
                owner=self._moves.owner,
                run=self._moves.run,
                root=root,
                path=path.relative_to(root).as_posix(),
                photo=spare.relative_to(root).as_posix(),
                disk=self._disk(path.parent),
                kept=str(kept),
                kept_sha256=self._photo(kept).sha256,
                skipped=entry.reason if entry else None,
                facts=facts,
            )

        found = Spare(record(spare, Facts.of(spare, self._photo(spare).sha256)))
        for path, (facts, twin, users) in companions.items():
            found.companions.append(Companion(record(path, facts), twin, users))
        self._placed.add(spare)
        return found

    def _photo(self, path: Path) -> Photo:
        return self._photos[self._entries[str(path)].photo or 0]

    def _leaving_with(self, spare: Path, kept: Path) -> dict[Path, tuple[Facts, Path | None, list[Path]]]:
        """Its companions that no staying photo uses. One of several spare files leaves with the last."""
        found = {}
        for path in self._belongings.of(spare):
            if path.name.lower() in _OF_THE_FOLDER:
                continue
            facts, users = Facts.of(path), self._belongings.others_using(path, spare)
            theirs = (own for own in self._belongings.of(kept) if own.stat().st_size == facts.size)
            twins = [own for own in theirs if digest_of(own) == facts.sha256]
            if not twins and not is_echoed(path, self._belongings.of(kept), bool(self._photo(kept).position)):
                raise Stays(f"It has the companion {path.name}, and {kept.name} has none like it.")
            is_needed = any(twin.resolve() == path.resolve() for twin in twins)
            if is_plain(path) and not is_needed and self._placed.issuperset(users):
                found[path] = facts, next(iter(twins), None), users
        return found

    def _shelf_for(self, root: str, paths: list[Path]) -> Path:
        """The first on which all their names are free, also where letter case does not count."""
        name = Path(root).name or "Photos"
        shelves = (self._folder / (f"{name} ({n})" if n > 1 else name) for n in itertools.count(1))
        for shelf in filter(self._is_shelf, shelves):
            places = [shelf / path.relative_to(root) for path in paths]
            keys = {caseless(str(place)) for place in places}
            if self._taken.isdisjoint(keys) and not any(map(lexists, places)):
                break
        self._taken |= keys
        return shelf

    def _may_fill(self, shelf: Path) -> bool:
        """A journal would hide the photos of any other folder from `index`."""
        if any(inside(root, [str(shelf)]) for root in self._roots) or os.path.islink(shelf):
            return False
        if not lexists(shelf) or lexists(shelf / JOURNAL):
            return True
        return shelf.is_dir() and os.access(shelf, os.R_OK) and not os.listdir(shelf)


def _disk_of(folder: Path) -> str:
    real = folder.resolve()
    return str(next((own for own in (real, *real.parents) if os.path.ismount(own)), real.anchor))
