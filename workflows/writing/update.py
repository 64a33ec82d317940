"""One run of `index`: scan, describe, build, and one commit that makes it all live."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal, NamedTuple

from photolode.core.errors import InputError, PhotolodeError, warn
from photolode.core.types import Progress, silent
from photolode.pipeline.build.ingest import Arrived
from photolode.pipeline.build.rereading import reread, settle
from photolode.pipeline.build.settings import IndexSettings, Options
from photolode.pipeline.build.survey import Survey
from photolode.pipeline.compute.decoder import Decoder
from photolode.pipeline.compute.executor import Executor
from photolode.pipeline.media import cloud, raw_heic
from photolode.pipeline.media.containers import VIDEO
from photolode.pipeline.media.exclusions import Exclusions, caseless
from photolode.pipeline.media.live_photos import LIVE
from photolode.pipeline.media.scan import Entry, inside, is_passed_over, resolve_folders
from photolode.pipeline.models.describe import Describer
from photolode.pipeline.models.presets import DescriberSettings
from photolode.pipeline.storage import catalog, photos
from photolode.pipeline.storage.descriptions import STAGED
from photolode.pipeline.storage.sources import offline_folders
from photolode.pipeline.storage.store import CACHE, Change, Store, live_files
from photolode.workflows.writing import first_pass
from photolode.workflows.writing.write_session import WriteSession

Pick = Callable[[Mapping[str, Entry]], Mapping[str, Entry]]
Passes = Literal["both", "first", "single"]

LARGE_SHARE, FEW_PHOTOS = 0.3, 5  # a run may drop this share of a root's photos, or fewer than so many


class Loss(NamedTuple):
    folder: str
    gone: int  # photos
    had: int


class LargeLossError(PhotolodeError):
    def __init__(self, losses: Sequence[Loss]) -> None:
        super().__init__(losses)
        each = (f"{gone:,} of the {had:,} photos in {folder}" for folder, gone, had in losses)
        self.losses, self.cause = losses, f"{' and '.join(each)} are gone, so the index was left as it is"

    def __str__(self) -> str:
        return f"{self.cause}; if you deleted them, run `photolode prune`"


def update(
    store: Store,
    decoder: Decoder,
    settings: IndexSettings,
    progress: Progress,
    pick: Pick = dict,
    arrived: Arrived | None = None,
    deleted: Mapping[str, int] | None = None,
    passes: Passes = "both",
) -> dict[str, Any]:
    """Return the counts of an `IndexReport`.

    New files that `pick` leaves out wait for a later run. `deleted` is how many of each root's photos the
    user has said to be gone for good. A large first run takes "both" `passes`, or the "first" for now, or
    does all in a "single" one.
    """
    with closing(_executor(store, settings, progress)) as executor, store.writing():
        run, described = WriteSession(store, decoder, progress, executor), 0
        before, folders = run.entries, _begin(run, settings)
        if run.next_describer and not run.is_first_pass:  # new photos wait, or they would be described twice
            from photolode.pipeline.build.switching import switch

            _take_up(run, run.library.roots, partial(_known, run), None, deleted)
            options = settings.applied(run.options.suited(run.next_describer), run.next_describer)
            describer = Describer(run.next_describer, decoder)
            described, lacking = switch(store, describer, options, run.entries, executor, progress)
            described += run.ingest.described
            _report_waiting(store, lacking, "keeps its old model and quality")
            run = WriteSession(store, decoder, progress, executor)
        if not run.is_first_pass:
            run.options = settings.applied(run.options, run.describer.settings)
        _take_up(run, folders or run.library.roots, pick, arrived, deleted, may_pass_twice=passes != "single")
        if run.is_first_pass and passes != "first":
            second = first_pass.complete(run, executor)
            _report_waiting(store, second.lacking, "stays in the quality fast")
            described = max(run.ingest.described, second.described)
            run = WriteSession(store, decoder, progress, executor)
            if second.has_left_out:
                _take_up(run, run.library.roots, pick, arrived, deleted)
        for pattern in sorted(set(settings.exclude) - run.library.excluded.used):
            warn(f"nothing matches the excluded pattern {pattern!r} so far")
    reasons = Counter(entry.reason for entry in run.entries.values())
    for extra in raw_heic.EXTRAS:
        if (count := reasons[extra.reason]) and not extra.is_installed:
            warn(f"{count:,} {extra.format} files are skipped; to read them: pip install {extra.package}")
    if (count := reasons[VIDEO.reason]) and not VIDEO.is_installed:
        warn(VIDEO.advice(count))
    old, new = ({entry.photo for entry in own.values() if entry.photo} for own in (before, run.entries))
    return {"described": described + run.ingest.described, "added": len(new - old), "removed": len(old - new)}


def describe_for_words(store: Store, decoder: Decoder, settings: IndexSettings, progress: Progress) -> None:
    """The second step of `index`, in a collection that keeps vectors for words. It takes the lock itself."""
    with store.transaction() as db:
        if not photos.text_describer(db):
            return
    from photolode.pipeline.build.text_vectors import fill
    from photolode.pipeline.mining.guesses import renew_guesses

    lock = partial(store.writing, wait=True)
    with closing(_executor(store, settings, progress)) as executor:
        fill(store, decoder, executor, lock, progress)
    renew_guesses(store, lock)


def check_first_run(store: Store, settings: IndexSettings) -> None:
    """Raise what `update` would for a new collection, so that a mistake leaves no empty one behind."""
    resolve_folders(settings.folders)
    settings.applied(Options(), settings.describer(DescriberSettings.of()))
    _executor(store, settings, silent).close()


def _executor(store: Store, settings: IndexSettings, progress: Progress) -> Executor:
    if settings.scheduler is None:
        executor = Executor(settings.device)
        if settings.device != "auto":
            executor.gpu()  # one that is missing is refused before any work
        return executor
    if not find_spec("distributed"):
        raise PhotolodeError("a scheduler needs Dask: pip install 'dask[distributed]'")
    from photolode.pipeline.compute.dask_executor import DaskExecutor

    def scratch() -> Path:
        store.make_folder(folder := store.folder / CACHE)
        return folder

    return DaskExecutor(settings.scheduler, scratch, store.database, settings.device, progress)


def _begin(run: WriteSession, settings: IndexSettings) -> list[str]:
    """Take the settings up and commit them, so that a bare `index` can resume. Return their folders."""
    folders, recorded = resolve_folders(settings.folders, run.library.roots), run.describer.settings
    if not folders and not run.library.roots:
        raise InputError("name a folder of photos to index")
    wanted, change = settings.describer(run.next_describer or recorded), Change()
    options = settings.applied(run.options, wanted)
    excluded = _patterns(run.library.excluded, settings)
    run.library = replace(run.library, roots=run.library.roots.union(folders), excluded=excluded)
    if run.files or (run.is_first_pass and wanted == run.next_describer):
        change = _choose_describer(run, wanted)
        run.is_first_pass = run.is_first_pass and bool(run.next_describer)
        run.options = options if run.is_first_pass else run.options
    else:  # there is no index yet that the choices would have to match
        run.options, run.describer = options.suited(wanted), Describer(wanted, run.decoder)
        run.next_describer, run.is_first_pass = None, False
        if wanted != recorded:  # what an interrupted first run described is of no use
            with run.store.transaction() as db:
                change = Change(removed=live_files(db), forgotten=list(photos.digests(db)))
    run.commit(run.entries, change)
    if settings.text is not None:
        from photolode.pipeline.build.text_vectors import choose_text_model

        choose_text_model(run.store, settings.text, settings.text_model, run.progress)
    return folders


def _choose_describer(run: WriteSession, wanted: DescriberSettings) -> Change:
    """Another than today's must load before it is noted. What was staged for a third is dropped."""
    recorded, waiting = run.describer.settings, run.next_describer
    if wanted == (waiting or recorded):
        return Change()
    if wanted.quality == recorded.quality and recorded.is_of_model(wanted.model, wanted.fingerprint):
        run.describer, run.next_describer = (
            Describer(replace(recorded, model=wanted.model), run.decoder),
            None,
        )
    else:
        (trial := Describer(wanted, run.decoder)).load()
        run.next_describer = trial.settings
    with run.store.transaction() as db:
        return Change(removed=[stored for stored in live_files(db, CACHE) if stored.kind == STAGED])


def _report_waiting(store: Store, lacking: Sequence[str], meanwhile: str) -> None:
    if not lacking:
        return
    with store.transaction() as db:
        offline = [own for own in offline_folders(db) if any(inside(path, [own]) for path in lacking)]
    if offline:
        cause = f"bring {offline[0]} back, or give it up with `photolode prune --forget FOLDER`"
    elif in_cloud := next(filter(cloud.is_in_cloud, lacking), None):
        cause = f"{in_cloud} is only in the cloud, so {cloud.REMEDY}"
    else:
        cause = f"make {lacking[0]} readable, or leave it out with `photolode index --exclude PATTERN`"
    files = "1 more file" if len(lacking) == 1 else f"{len(lacking):,} more files"
    warn(f"the collection {meanwhile} until {files} can be read; {cause}; then index again")


def _known(run: WriteSession, files: Mapping[str, Entry]) -> Mapping[str, Entry]:
    """Those that were edited, moved or copied."""
    recognised = run.ingest.recognise(files)
    return {path: entry for path, entry in files.items() if path in run.entries or path in recognised}


def _take_up(
    run: WriteSession,
    folders: Collection[str],
    pick: Pick,
    arrived: Arrived | None,
    deleted: Mapping[str, int] | None,
    may_pass_twice: bool = False,
) -> None:
    survey = Survey.of(run.library, folders, run.entries, run.progress)
    sidecars, others = run.tagging.sort_out(survey.unread, run.entries)
    if may_pass_twice:
        first_pass.begin_if_large(run, len(others))
    damaged = run.visibly_damaged()
    run.library, after = survey.completed(sidecars | run.read(pick(others), damaged, arrived))
    _refuse_large_loss(run.entries, after, run.library.excluded, deleted or {})
    after, checked, redescribed = reread(run.store, after, run.ingest, run.decoder, run.progress)
    run.finish(after, damaged, redescribed=redescribed)
    settle(run.store, checked)


def _patterns(known: Exclusions, settings: IndexSettings) -> Exclusions:
    patterns = {caseless(pattern): pattern for pattern in [*known.patterns, *settings.exclude]}
    for key, pattern in {caseless(pattern): pattern for pattern in settings.unexclude}.items():
        if not patterns.pop(key, None):
            listed = ", ".join(map(repr, patterns.values())) or "none"
            raise InputError(f"{pattern!r} is not excluded; the patterns are: {listed}")
    return Exclusions(patterns.values())


def _refuse_large_loss(
    before: Mapping[str, Entry], after: Mapping[str, Entry], excluded: Exclusions, deleted: Mapping[str, int]
) -> None:
    """A file that was moved, edited or passed over is no loss, nor is one of which a copy is left."""
    left = catalog.photos_in(after)
    had = Counter(root for root, _ in {(entry.root, entry.photo) for entry in before.values() if entry.photo})
    lost = {
        (entry.root, entry.photo)
        for path, entry in before.items()
        if entry.photo and entry.photo not in left and not (path in after and after[path].photo)
        if not (path in after and after[path].reason == LIVE)  # its photo has arrived
        if not is_passed_over(path, entry.root, excluded)
    }
    losses = [
        Loss(root, count, had[root])
        for root, count in sorted(Counter(root for root, _ in lost).items())
        if count >= FEW_PHOTOS and count > LARGE_SHARE * had[root]
    ]
    if any(loss.gone > deleted.get(loss.folder, 0) for loss in losses):
        raise LargeLossError(losses)
