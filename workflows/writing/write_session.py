"""What every writer does: take the last commit, change it in memory, and make that live in one step."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict
from functools import cached_property
from typing import TYPE_CHECKING, Any

from photolode.core.errors import warn
from photolode.core.types import Progress
from photolode.pipeline.build.ingest import Arrived, Ingest
from photolode.pipeline.build.settings import Options
from photolode.pipeline.build.site import Site
from photolode.pipeline.build.survey import Library
from photolode.pipeline.build.tagging import Tagging
from photolode.pipeline.build.turns import Turns, sample_first
from photolode.pipeline.compute.decoder import Decoder
from photolode.pipeline.compute.executor import Executor
from photolode.pipeline.media.exclusions import Exclusions
from photolode.pipeline.media.scan import Entry
from photolode.pipeline.mining.ahead import take_layouts
from photolode.pipeline.models.describe import Describer
from photolode.pipeline.models.presets import DescriberSettings
from photolode.pipeline.storage import catalog, drafts, hashed_files, photos, tags
from photolode.pipeline.storage.names import Succession
from photolode.pipeline.storage.store import (
    ARRAYS,
    Change,
    Store,
    Stored,
    get_setting,
    live_files,
    set_setting,
)

if TYPE_CHECKING:
    from photolode.pipeline.build.plan import Plan


class WriteSession:
    """It needs the lock. `library`, `options`, both describers and `is_first_pass` may be replaced."""

    def __init__(
        self, store: Store, decoder: Decoder, progress: Progress, executor: Executor | None = None
    ) -> None:
        self.store, self.decoder, self.progress = store, decoder, progress
        self._executor, self.tagging = executor or Executor("cpu"), Tagging(store, decoder, progress)
        with store.transaction() as db:
            self.entries, self.files = catalog.entries(db), live_files(db, ARRAYS)
            excluded = Exclusions(get_setting(db, "excluded") or ())
            self.library = Library(frozenset(catalog.roots(db)), get_setting(db, "disks") or {}, excluded)
            self.options = Options(**get_setting(db, "options") or {})
            self.next_describer, self.is_first_pass = photos.next_describer(db), photos.is_first_pass(db)
            self._overdue = bool(get_setting(db, "retraining_overdue"))
            recorded = photos.describer(db)
        self.describer = Describer(recorded or DescriberSettings.of(), decoder)
        self._saved, self._built_with = recorded and self._state(), self._options

    @cached_property
    def ingest(self) -> Ingest:
        return Ingest(self.store, self.describer, self._executor, self.progress)

    def read(
        self, files: Mapping[str, Entry], damaged: Sequence[Stored], arrived: Arrived | None
    ) -> dict[str, Entry]:
        """As `Ingest.read`. Many new photos are indexed on the way, into a draft that `finish` takes up."""

        def plan(coming: Collection[int]) -> "Plan":
            from photolode.pipeline.build.plan import Plan

            return Plan.of(self.store, self.entries, self._options, damaged, coming=coming)

        return self.ingest.read(sample_first(files), arrived=arrived, turn=Turns(self._site, plan))

    def finish(
        self,
        entries: Mapping[str, Entry],
        damaged: Sequence[Stored] = (),
        dropped: Collection[int] = (),
        redescribed: Collection[int] = (),
    ) -> None:
        """Make the searchable files suit `entries`, and commit. The other arguments are as in a `Plan`."""
        change, succession, before = Change(), None, catalog.photos_in(self.entries)
        ended: Collection[str] = ()
        news = damaged or dropped or redescribed or before != catalog.photos_in(entries)
        if news or self._overdue or self._options != self._built_with:  # rarely; numba is slow to import
            from photolode.pipeline.build.execute import execute, gather
            from photolode.pipeline.build.plan import Plan
            from photolode.pipeline.mining.following import follow

            plan = Plan.of(self.store, entries, self._options, damaged, dropped, redescribed)
            construction, described = gather(self._site, plan, self.ingest)
            change, ended = execute(self._site, construction, described), construction.superseded
            entries, self._overdue = construction.plan.entries, construction.plan.overdue
            del construction, described
            succession = follow(self.store, self.describer, before, entries, change, damaged)
        self.commit(entries, change, succession, self.tagging.news(self.entries, entries), ended)
        take_layouts(self.store, lambda: self.describer, self.store.commit)

    def commit(
        self,
        entries: Mapping[str, Entry],
        change: Change,
        succession: Succession | None = None,
        said: tags.News | None = None,
        ended: Collection[str] = (),
    ) -> None:
        """If anything has changed. The searchable files must already suit `entries`. `ended` are drafts."""
        roots, settings = state = self._state()
        if state != self._saved or entries != self.entries or change != Change() or said or ended:
            with self.store.commit(change) as db:
                catalog.update(db, roots, self.entries, entries)
                hashed_files.clear_settled(db)
                drafts.discard(db, [*ended, *[drafts.SWITCH] * (not self.next_describer)])
                if succession:
                    succession.record(db)
                if said:
                    tags.record(db, said)
                for name, value in settings.items():
                    set_setting(db, name, value)
            self._saved, self.entries = state, dict(entries)

    def visibly_damaged(self) -> list[Stored]:
        """What shows without reading the arrays."""
        damaged = [stored for stored in self.files if not self.store.is_whole(stored, verify=False)]
        if damaged:
            warn(f"{self.store.folder / damaged[0].name} is missing or damaged; rebuilding it")
        return damaged

    @property
    def _options(self) -> Options:
        """A first pass leaves the choice of a vocabulary to the second."""
        return self.options.suited(self.describer.settings)

    @property
    def _site(self) -> Site:
        return Site(self.store, self.describer, self._executor, self.progress)

    def _state(self) -> tuple[frozenset[str], dict[str, Any]]:
        return self.library.roots, {
            "describer": asdict(self.describer.settings),
            "next_describer": self.next_describer and asdict(self.next_describer),
            "first_pass": self.is_first_pass,
            "options": asdict(self.options),
            "excluded": list(self.library.excluded.patterns),
            "disks": dict(self.library.disks),
            "retraining_overdue": self._overdue,
        }
