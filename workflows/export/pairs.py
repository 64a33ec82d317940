"""The pairs of photos that are worth matching, as COLMAP and hloc read them."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from photolode.core.errors import InputError, warn
from photolode.core.types import Progress, StrPath
from photolode.pipeline.media.scan import resolve_folders
from photolode.pipeline.storage import catalog
from photolode.workflows.export.exports import mask_of, photos_by_row
from photolode.workflows.filters import Filter
from photolode.workflows.reading.reader import Reader
from photolode.workflows.reading.scope import Scope
from photolode.workflows.reports import outputs
from photolode.workflows.results import ExportReport

_UNLISTABLE = re.compile(r"\s|^#")  # both programs split a line at white space, and COLMAP has comments


def export_pairs(
    reader: Reader,
    typed: StrPath,
    root: StrPath | None,
    queries: StrPath | None,
    per_photo: int,
    wanted: Filter,
    overwrite: bool,
    progress: Progress,
) -> ExportReport:
    path = outputs.target(typed, overwrite, reader.store.folder)
    snapshot, paths = photos_by_row(reader, scope := reader.scope(wanted))
    asking = [] if queries is None else resolve_folders([queries])
    with reader.store.transaction() as db:
        roots = catalog.roots(db)
    if not root and len({Path(own).anchor.lower() for own in roots + asking}) > 1:
        raise InputError(
            "the photos are on several drives, and all names start from one folder; give a --root"
        )
    folder = Path(os.path.realpath(os.path.expanduser(root)) if root else os.path.commonpath(roots + asking))
    if asking and not Path(asking[0]).is_relative_to(folder):
        raise InputError(
            f"the queries are not in {folder}, from which all names start; give a --root above both"
        )

    def is_usable(own: Path) -> bool:
        return own.is_relative_to(folder) and not any(map(own.is_relative_to, asking))

    def name_of(own: Path) -> str:
        return own.relative_to(folder).as_posix()

    files = {
        row: min(usable, key=lambda own: bool(_UNLISTABLE.search(name_of(own))))
        for row, copies in paths.items()
        if (usable := list(filter(is_usable, copies)))
    }
    if not files:
        raise InputError(
            f"none of the photos is in {folder}" + ", and outside the queries' folder" * bool(asking)
        )
    if asking:
        file_of = {int(snapshot.ids[row]): own for row, own in files.items()}
        answers = reader.answers(asking, per_photo, Scope(np.array(list(file_of)), scope.folders), progress)
        if failed := [answer.error for answer in answers if answer.error]:
            if len(failed) == len(answers):
                raise InputError(failed[0])
            warn(f"{len(failed):,} of the query files are left out; for one, {failed[0]}")
        pairs = [(answer.query, file_of[hit.id]) for answer in answers for hit in answer.hits]
    else:
        chosen = snapshot.pairs.among(mask_of(snapshot, list(files))).for_matching(per_photo)
        pairs = [(files[a], files[b]) for a, b in chosen.rows.tolist()]
    given = {own: name_of(own) for own in (*files.values(), *(query for query, _ in pairs))}
    listable, written = _listable(given.values()), [path]
    if renamed := [name for name, new in listable.items() if new != name]:
        links = outputs.target(
            path.with_name(f"{path.stem}-images"), overwrite, reader.store.folder, folder=True
        )
        outputs.write_linked_files(links, {listable[name]: own for own, name in given.items()})
        written.append(links)
        warn(
            f"a list of pairs cannot hold a name with a space or a leading #, and {len(renamed):,} photos "
            f"have one, such as {renamed[0]!r}; so give COLMAP or hloc these links as its images: {links}"
        )
    outputs.write_text(path, (f"{listable[given[a]]} {listable[given[b]]}\n" for a, b in pairs))
    return ExportReport(paths=written, count=len(pairs))


def _listable(names: Iterable[str]) -> dict[str, str]:
    """Each under a name of its own, also where a disk ignores case. Those that change least choose first."""
    found = {name: name for name in names}
    taken = {name.casefold() for name in found}
    for name in sorted(
        filter(_UNLISTABLE.search, found), key=lambda own: (len(_UNLISTABLE.findall(own)), own)
    ):
        stem, ending = os.path.splitext(_UNLISTABLE.sub("_", name))
        while (stem + ending).casefold() in taken:
            stem += "_"
        found[name] = stem + ending
        taken.add(found[name].casefold())
    return found
