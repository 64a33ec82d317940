"""A large first run is useful early: a first pass indexes all the photos in the quality fast.

That index is whole and live. The second pass is a change of quality like any other, to the one that was
asked for. So nothing half built is ever searched.
"""

from typing import NamedTuple

from photolode.core.types import Progress
from photolode.pipeline.compute.executor import Executor
from photolode.pipeline.media.cloud import is_in_cloud
from photolode.pipeline.media.scan import inside
from photolode.pipeline.models import registry
from photolode.pipeline.models.describe import Describer
from photolode.pipeline.models.presets import DescriberSettings
from photolode.pipeline.storage import photos
from photolode.pipeline.storage.sources import offline_folders
from photolode.pipeline.storage.store import Change
from photolode.workflows.choices import DETAILING
from photolode.workflows.writing.write_session import WriteSession

LEAST_FILES = 2048  # fewer take only minutes in one pass


class SecondPass(NamedTuple):
    described: int
    lacking: list[str]  # the files that it waits for
    has_left_out: bool  # files that could not be read again, and are now new to the collection


def begin_if_large(run: WriteSession, files: int) -> None:
    """Before it reads so many `files`. A network that takes one size alone would be no quicker."""
    wanted = run.describer.settings
    if files < LEAST_FILES or run.files or wanted.preset.defers_features:
        return
    if wanted.fingerprint or not wanted.has_weights or not registry.embedder_of(wanted.model).takes_any_size:
        return
    with run.store.transaction() as db:
        if photos.any_described(db):  # by a stopped run in one pass
            return
    run.next_describer, run.is_first_pass = wanted.with_weights(), True
    run.describer = Describer(DescriberSettings.of(wanted.model, "fast").with_weights(), run.decoder)
    run.commit(run.entries, Change())


def complete(run: WriteSession, executor: Executor) -> SecondPass:
    """It waits for an offline folder and for the cloud, but not for a file that is gone or unreadable."""
    from photolode.pipeline.build.switching import switch

    assert run.next_describer
    describer, described, has_left_out = Describer(run.next_describer, run.decoder), 0, False
    while True:
        count, lacking = switch(run.store, describer, run.options, run.entries, executor, _told(run.progress))
        described += count
        with run.store.transaction() as db:
            offline = offline_folders(db) if lacking else []
        if not lacking or any(inside(path, offline) or is_in_cloud(path) for path in lacking):
            return SecondPass(described, lacking, has_left_out)
        run.finish({path: run.entries[path] for path in sorted(run.entries.keys() - lacking)})
        has_left_out = True


def _told(progress: Progress) -> Progress:
    return lambda stage, done, total: progress(DETAILING if stage == "Describing" else stage, done, total)
