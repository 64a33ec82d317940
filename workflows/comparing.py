"""`compare`: which files of one folder are in another, as copies or as other shots of the same thing."""

import hashlib
import os
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path

import numpy as np

from photolode.core.errors import InputError, NotFoundError, failure, warn
from photolode.core.threads import imap
from photolode.core.types import Progress, StrPath, silent
from photolode.pipeline.build.settings import IndexSettings
from photolode.pipeline.compute.decoder import Decoder
from photolode.pipeline.media import cloud
from photolode.pipeline.media.containers import is_video
from photolode.pipeline.media.decode import Picture, UnreadablePhoto, decode, fingerprint
from photolode.pipeline.media.elongation import MOST
from photolode.pipeline.media.exclusions import Exclusions
from photolode.pipeline.media.scan import Entry, inside, is_as_indexed, resolve_folders, scan
from photolode.pipeline.storage import catalog
from photolode.pipeline.storage.catalog import Photo
from photolode.pipeline.storage.photos import describer
from photolode.pipeline.storage.store import Store
from photolode.pipeline.storage.tags import by_the_camera
from photolode.workflows.reading.reader import Ranked, Reader
from photolode.workflows.reading.scope import Scope
from photolode.workflows.results import Comparison, Counterpart, PicturedList

_LISTED, _HITS, _TRIED = 5, 20, 4  # counterparts of a file; its hits; those whose pixels are compared
_NOTES = re.compile(r"\._.*|\.DS_Store|Thumbs\.db|desktop\.ini", re.IGNORECASE)
_NEARLY_ALL = 0.95  # of a picture's area or pixels


def compare(
    first: StrPath,
    second: StrPath,
    *,
    collection: StrPath | None = None,
    model: StrPath | None = None,
    quality: str | None = None,
    progress: Progress = silent,
) -> list[Comparison]:
    """Return, for each file in the folder `first`, whether the folder `second` holds it. Neither is changed.

    Only the verdict "identical" means that a file is backed up. Videos and other files that are no photos
    are looked for by their bytes alone.

    Args:
        collection: index `second` into this collection, so that the next comparison is quick. By default
            that is done in a temporary one, and only if some photo has no identical file there.
        model, quality: as for `Collection.index`.
        progress: called as `progress(stage, done, total)`.

    Raises:
        NotFoundError: a folder does not exist, or `first` holds no file.
        InputError: both are one folder.
    """
    roots, settings = resolve_folders([first, second]), IndexSettings.of(second, model=model, quality=quality)
    if os.path.samefile(*roots):
        raise InputError(
            f"{roots[0]} is on both sides; `photolode duplicates` finds the copies within a folder"
        )
    ours, theirs = (scan([root], roots, {}, (), Exclusions(()), progress) for root in roots)
    if not ours:
        raise NotFoundError(f"the folder {roots[0]} holds no file")
    if unread := sorted(path for path, entry in theirs.items() if entry.size is None):
        warn(f"{len(unread):,} files or folders cannot be read, such as {unread[0]}")
    if away := sum(entry.reason == cloud.IN_CLOUD for entry in (ours | theirs).values()):
        warn(cloud.advice(away, "not compared"))
    if hidden := _passed_over(roots[0], roots[1], ours):
        warn(f"not compared, as hidden files or previews: {len(hidden):,} in {roots[0]}, such as {hidden[0]}")
    if collection is not None and Store(collection).exists():
        _require_same_model(Store.open(collection), settings)
    found = {own.path: own for own in _by_bytes(ours, theirs, progress)}
    with ExitStack() as held:
        decoder = held.enter_context(closing(Decoder()))
        left = [own.path for own in found.values() if own.verdict == "missing" and not own.error]
        for path, fault in zip(left, imap(partial(_fault_of, decoder), left, decoder.interrupt), strict=True):
            found[path] = Comparison(path=path, verdict="missing", matches=[], error=fault)
        if (left := [path for path in left if not found[path].error]) and theirs:
            from photolode.workflows.writing.update import update

            if (home := collection) is None:
                home = held.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
            store = Store.open(home, create=True)
            pick = _without_videos if collection is None else dict
            update(store, decoder, settings, progress, pick, passes="single")
            reader = held.enter_context(closing(Reader(store)))
            found |= {own.path: own for own in _by_content(reader, left, theirs, progress)}
    return PicturedList(found[path] for path in sorted(found))


def _without_videos(files: Mapping[str, Entry]) -> Mapping[str, Entry]:
    """A frame is no photo's counterpart, so describing them would only cost time."""
    return {path: entry for path, entry in files.items() if not is_video(path)}


def _passed_over(root: str, other: str, listed: Mapping[str, Entry]) -> list[str]:
    """Without the notes that systems leave in every folder."""
    paths = (
        os.path.join(folder, name)
        for folder, _, names in os.walk(root)
        for name in names
        if not _NOTES.fullmatch(name)
    )
    inner = os.path.join(other, "") if inside(other, [root]) else "\0"
    return sorted(path for path in paths if path not in listed and not path.startswith(inner))


def _require_same_model(store: Store, settings: IndexSettings) -> None:
    with store.transaction() as db:
        recorded = describer(db)
    if recorded and settings.describer(recorded) != recorded:
        raise InputError(
            f"{store.folder} has the model {recorded.model} and the quality {recorded.quality}, which a "
            "comparison does not change; leave --model and --quality out"
        )


def _by_bytes(
    ours: Mapping[str, Entry], theirs: Mapping[str, Entry], progress: Progress
) -> Iterator[Comparison]:
    """Both sides are read now, since a backup may have rotted. Only files of equal size need to be."""

    def hashed(path: str) -> bytes | OSError:
        try:
            with open(path, "rb") as file:
                return hashlib.file_digest(file, "sha256").digest()
        except OSError as error:
            return error

    one, other = (
        {path: entry.size for path, entry in side.items() if not entry.reason} for side in (ours, theirs)
    )
    sizes, digests = set(one.values()) & set(other.values()), {}
    paths = [path for path, size in (one | other).items() if size in sizes]
    for path, outcome in zip(paths, imap(hashed, paths), strict=True):
        digests[path] = outcome
        progress("Reading", len(digests), len(paths))
    holders = defaultdict(list)
    for path in sorted(other.keys() & digests.keys()):
        holders[digests[path]].append(path)
    for path, entry in ours.items():
        digest = digests.get(path)
        error = failure(digest) if isinstance(digest, OSError) else entry.reason
        matches = [
            Counterpart(path=Path(own), kind="linked", reason="It is this very file, under another name.")
            if os.path.samefile(path, own)
            else Counterpart(path=Path(own), kind="identical", reason="It has the same bytes.")
            for own in (holders.get(digest, []) if digest and not error else [])[: 10 * _LISTED]
        ]
        yield _comparison(Path(path), matches, error)


def _fault_of(decoder: Decoder, path: Path) -> str | None:
    try:
        decoder.run(fingerprint, str(path))
    except (UnreadablePhoto, OSError) as error:
        return failure(error) if isinstance(error, OSError) else str(error)
    return None


def _by_content(
    reader: Reader, paths: list[Path], theirs: Mapping[str, Entry], progress: Progress
) -> Iterator[Comparison]:
    with reader.store.transaction() as db:
        there = {
            p: e.photo
            for p, e in catalog.entries(db).items()
            if e.photo and not e.frames and p in theirs and is_as_indexed(p, e)
        }
    scope = Scope(np.array(list(there.values()), np.int64), frozenset(map(os.path.dirname, there)))
    snapshot = reader.snapshot()
    documents = set(snapshot.ids[snapshot.vectors.documents()].tolist()) if snapshot else set()

    def look_for(path: Path) -> Comparison:
        try:
            hits = reader.ranked(reader.describe(path), _HITS, scope)
            return _comparison(path, list(_counterparts(reader, path, hits, documents)), None)
        except (InputError, OSError) as error:
            return _comparison(path, [], str(error).removeprefix(f"cannot read the query photo {path}: "))

    with (
        reader.describer().one_thread_each(),
        closing(imap(look_for, paths, reader.decoder.interrupt)) as found,
    ):
        for done, own in enumerate(found, 1):
            yield own
            progress("Comparing", done, len(paths))


def _counterparts(
    reader: Reader, path: Path, hits: list[Ranked], documents: set[int]
) -> Iterator[Counterpart]:
    from photolode.pipeline.features.placement import WORKING_SIDE
    from photolode.pipeline.features.same_shot import shared_shot
    from photolode.pipeline.mining.overlaps import are_shot_apart

    def picture(file: Path) -> Picture:
        return reader.decoder.run(decode, str(file), WORKING_SIDE, None, MOST * WORKING_SIDE)

    ours, photos = picture(path), reader.photos([hit.id for hit, _ in hits])
    with reader.store.transaction() as db:
        photos = by_the_camera(db, photos)
    own = Photo(0, [path], "", ours.width, ours.height, ours.metadata.taken, ours.metadata.camera, None)
    tried = [*hits[:1], *sorted(hits[1:], key=lambda ranked: -ranked.hit.inliers)[: _TRIED - 1]]
    for hit, found in hits:
        shared, photo = None, photos[hit.id]
        if any(hit is other for other, _ in tried) and not are_shot_apart(own, photo):
            with suppress(UnreadablePhoto, OSError):
                theirs = picture(hit.path)
                shared = shared_shot(ours.pixels, theirs.pixels, found.features)
        if shared and not (shared.is_marked and hit.id in documents):  # two invoices differ only in places
            pixels = (photo.width * photo.height * shared.theirs) / (ours.width * ours.height * shared.ours)
            changes = {
                "is damaged": theirs.is_cut_short,
                "shows only a part": shared.ours < _NEARLY_ALL,
                "shows more": shared.theirs < _NEARLY_ALL,
                "has fewer pixels": pixels < _NEARLY_ALL,
                "has more pixels": pixels > 1 / _NEARLY_ALL,
                "differs in places": shared.is_marked,
            }
            how = " and ".join(change for change, holds in changes.items() if holds) or "has other bytes"
            yield Counterpart(path=hit.path, kind="copy", reason=f"It is the same shot, but {how}.")
        elif hit.verified:
            yield Counterpart(
                path=hit.path, kind="same_thing", reason="It is another shot of the same thing."
            )


def _comparison(path: Path, matches: list[Counterpart], error: str | None) -> Comparison:
    closest = sorted(matches, key=lambda own: ["identical", "linked", "copy", "same_thing"].index(own.kind))
    verdict = closest[0].kind if closest else "missing"
    return Comparison(path=path, verdict=verdict, matches=closest[:_LISTED], error=error)
