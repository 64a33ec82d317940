"""One run of `index`: scan, describe, build, and one commit that makes it all live."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

from photolode.core.errors import InputError, PhotolodeError, warn
from photolode.core.types import Progress, StrPath
from photolode.pipeline.build.options import DEVICES, check_together
from photolode.pipeline.build.rereading import reread, settle
from photolode.pipeline.compute.executor import Executor
from photolode.pipeline.media import raw_heic
from photolode.pipeline.media.exclusions import Exclusions, caseless
from photolode.pipeline.media.scan import Entry, is_passed_over, resolve_folders
from photolode.pipeline.models.describe import Describer, DescriberSettings
from photolode.pipeline.storage import catalog
from photolode.pipeline.storage.store import Change, Store, live_files
from photolode.workflows.writing.write_session import WriteSession

LARGE_SHARE, FEW_PHOTOS = 0.3, 5  # a run may drop this share of a root's photos, or fewer than so many


def hire(store: Store, device: str, scheduler: str | None, progress: Progress) -> Executor:
    """Its caller closes it."""
    if device not in DEVICES:
        raise InputError(f"device must be one of {', '.join(DEVICES)}, got {device!r}")
    if scheduler is None:
        executor = Executor(device)
        if device != "auto":
            executor.gpu()  # one that is missing is refused before any work
        return executor
    if not scheduler.strip():  # Dask would start a cluster of its own
        raise InputError("the scheduler's address is empty")
    if not find_spec("distributed"):
        raise PhotolodeError("a scheduler needs Dask: pip install 'dask[distributed]'")
    from photolode.pipeline.compute.dask_executor import DaskExecutor

    return DaskExecutor(scheduler.strip(), store.folder, device, progress)


def update(
    run: WriteSession,
    named: Sequence[StrPath],
    model: str | None,
    quality: str | None,
    chosen: Mapping[str, Any],
    exclude: list[str],
    unexclude: list[str],
    pick: Callable[[Mapping[str, Entry]], Mapping[str, Entry]] = dict,
) -> dict[str, Any]:
    """`chosen` are the `Options` that this run changes. Return the counts of an `IndexReport`.

    New files that `pick` leaves out wait for a later run.
    """
    folders = resolve_folders(named, run.roots)
    if not folders and not run.roots:
        raise InputError("name a folder of photos to index")
    options, settings = replace(run.options, **chosen), run.describer.settings
    asked = model or settings.model, quality or settings.quality
    restart = not run.files and asked != (settings.model, settings.quality)
    settings = DescriberSettings.of(*asked) if restart else settings.with_model(asked[0])
    if settings.quality != asked[1]:
        raise InputError(
            f"this collection was made with --quality {settings.quality} and cannot mix in {quality}; "
            "index into a new collection"
        )
    check_together(chosen, options, settings.model, settings.quality)
    run.describer, run.excluded = (
        Describer(settings, run.decoder),
        _patterns(run.excluded, exclude, unexclude),
    )
    run.roots.update(folders)
    if not run.files:  # there is no index yet that would have to match them
        run.options = options
    run.commit(run.entries, _everything(run) if restart else Change())  # a bare `index` can now resume

    before, run.options = run.entries, options
    after = run.look(folders or run.roots, before, lambda files: run.ingest.read(pick(files)))
    for pattern in sorted(set(exclude) - run.excluded.used):
        warn(f"nothing matches the excluded pattern {pattern!r} so far")
    _refuse_large_loss(before, after, run.excluded)
    after, checked, redescribed = reread(run.store, after, run.ingest, run.decoder, run.progress)
    run.finish(after, run.visibly_damaged(), redescribed=redescribed)
    settle(run.store, checked)
    reasons = Counter(entry.reason for entry in after.values())
    for extra in raw_heic.EXTRAS:
        if reasons[extra.reason] and not extra.is_installed:
            count = reasons[extra.reason]
            warn(f"{count:,} {extra.format} files are skipped; to read them: pip install {extra.package}")
    old, new = catalog.photos_in(before), catalog.photos_in(after)
    return {"described": run.ingest.described, "added": len(new - old), "removed": len(old - new)}


def _patterns(known: Exclusions, exclude: list[str], unexclude: list[str]) -> Exclusions:
    patterns = {caseless(pattern): pattern for pattern in [*known.patterns, *exclude]}
    for key, pattern in {caseless(pattern): pattern for pattern in unexclude}.items():
        if not patterns.pop(key, None):
            listed = ", ".join(map(repr, patterns.values())) or "none"
            raise InputError(f"{pattern!r} is not excluded; the patterns are: {listed}")
    return Exclusions(patterns.values())


def _everything(run: WriteSession) -> Change:
    """What an interrupted first run described."""
    with run.store.transaction() as db:
        return Change(removed=live_files(db), forgotten=[n for (n,) in db.execute("SELECT id FROM photos")])


def _refuse_large_loss(before: Mapping[str, Entry], after: Mapping[str, Entry], excluded: Exclusions) -> None:
    """A file that was moved, edited or passed over is no loss, nor is one of which a copy is left."""
    left = catalog.photos_in(after)
    had = Counter(root for root, _ in {(entry.root, entry.photo) for entry in before.values() if entry.photo})
    lost = {
        (entry.root, entry.photo)
        for path, entry in before.items()
        if entry.photo and entry.photo not in left and not (path in after and after[path].photo)
        if not is_passed_over(path, entry.root, excluded)
    }
    for root, count in sorted(Counter(root for root, _ in lost).items()):
        if count >= FEW_PHOTOS and count > LARGE_SHARE * had[root]:
            raise PhotolodeError(
                f"{count:,} of the {had[root]:,} photos in {root} are gone, so the index was left as it is; "
                "if you deleted them, run `photolode prune`"
            )
