"""The index that a `Plan` asks for, as far as this run and the interrupted ones before it have got."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict

import numpy as np

from photolode.core import arrayfile
from photolode.core.errors import InputError, NotFoundError
from photolode.core.types import I64, Bools
from photolode.indexing.vocabulary import FILE_KIND as VOCABULARY
from photolode.indexing.vocabulary import WordQuantizer
from photolode.pipeline.build import training
from photolode.pipeline.build.builder import Builder, batches_of
from photolode.pipeline.build.compaction import take_over
from photolode.pipeline.build.plan import Plan
from photolode.pipeline.build.site import Site
from photolode.pipeline.index import global_index, segment
from photolode.pipeline.index.encoding import Encoding
from photolode.pipeline.index.snapshot import SUMMARY, Summary
from photolode.pipeline.storage import photos
from photolode.pipeline.storage.descriptions import DescriptionCache
from photolode.pipeline.storage.drafts import EXTENSION, REBUILD, SWITCH, Draft
from photolode.pipeline.storage.store import ARRAYS, Stored, live_files

_BUILT_ON = VOCABULARY, segment.KIND, *global_index.KINDS


class Construction:
    """Nothing is written before `add` or `finish`. `plan` may be replaced by one with fewer new photos."""

    def __init__(self, site: Site, plan: Plan) -> None:
        self.plan, self.settings, self._site, self._store = plan, site.settings, site, site.store
        with site.store.transaction() as db:
            self._live = [] if plan.rebuild else live_files(db, ARRAYS)
        basis = {
            "describer": asdict(self.settings),
            "vocabulary": plan.options.vocabulary_choice,
            "scoring": plan.options.scoring,
            "on": [s.name for s in self._live if s.kind in _BUILT_ON and s not in plan.damaged],
        }
        name = SWITCH if site.staged else REBUILD if plan.rebuild else EXTENSION
        self.draft = Draft(site.store, name, basis)
        if any(map(self._is_outgrown, self.draft.of_kind(VOCABULARY))):
            self.draft.clear()
        self._leaving = {*plan.forgotten, *plan.redescribed.difference(self.draft.notes.get("renewed", ()))}
        if held := segment.photos_in(site.store, self.draft.files):
            with site.store.transaction() as db:
                self._leaving |= held - photos.feature_counts(db).keys()  # pruned meanwhile
        self.done = held - self._leaving  # the photos that the draft has
        self._builder: Builder | None = None

    @property
    def vocabulary(self) -> Stored | None:
        """None until a rebuild has trained it."""
        return next(iter(self.draft.of_kind(VOCABULARY)), None) if self.plan.rebuild else self.plan.vocabulary

    @property
    def superseded(self) -> set[str]:
        """The drafts that the commit of this index ends."""
        return {self.draft.name, EXTENSION} | (set() if self.plan.overdue else {REBUILD})

    def full_batches(self, waiting: Collection[int]) -> list[int]:
        """Those of the `waiting` photos that come first and fill whole segments."""
        return [n for own in batches_of(self.draft, self.settings, sorted(waiting), False) for n in own]

    def add(self, new: Sequence[int], described: DescriptionCache) -> None:
        """A rebuild learns its vocabulary from the first photos that it is given."""
        with self.draft.guarded():
            if not self.vocabulary:
                self._train(new, described)
            self._begun().add(new, described)
        self.done.update(new)

    def finish(self) -> list[Stored]:
        """All that search needs, for the plan's photos."""
        assert self.vocabulary
        with self.draft.guarded():
            return [self.vocabulary, *self._begun().finish(self.plan.live)]

    def _is_outgrown(self, vocabulary: Stored) -> bool:
        """A describer that has yet to take over cannot know the number of descriptors, so photos count."""
        if not self._site.staged:
            return self.plan.outgrows(vocabulary)
        learnt = vocabulary.meta["trained_on"]
        return training.is_outgrown(learnt, learnt * self.plan.size // max(self.draft.notes["size"], 1))

    def _begun(self) -> Builder:
        if self._builder:
            return self._builder
        assert self.vocabulary
        plan, site, is_new = self.plan, self._site, "renewed" not in self.draft.notes
        leaving = np.fromiter(self._leaving, np.int64)
        staying = np.fromiter(plan.live, np.int64) if plan.compacts and not plan.rebuild else None

        def keep(ids: I64) -> Bools:
            return np.isin(ids, leaving, invert=True) & (staying is None or np.isin(ids, staying))

        files, renewed = self._live if is_new else self.draft.files, sorted(plan.redescribed)
        is_whole = take_over(self.draft, files, plan.damaged, keep, site.progress, renewed=renewed)
        encoding = Encoding.restore(self._store.read(self.vocabulary))
        self._builder = Builder(
            self.draft, self.settings, encoding, plan.options.global_index, site.executor, site.progress
        )
        for stored in self._live if is_new and is_whole else ():
            if stored.kind == SUMMARY and stored not in plan.damaged and self._store.is_whole(stored):
                self._builder.weigh_as(Summary.read(self._store, stored))
        return self._builder

    def _train(self, new: Sequence[int], described: DescriptionCache) -> None:
        counts, options = training.learnt_photos(new, described.feature_counts()), self.plan.options
        words, seen = self._words(described, counts)
        learnt = training.train_encoding(words, described, counts, options.scoring, self.settings.model)
        stored = learnt.write(self._store, {"trained_on": seen, "choice": options.vocabulary_choice})
        self.draft.change([training.CENTERS], [stored], size=self.plan.size)
        self.draft.save_if_due()

    def _words(self, described: DescriptionCache, counts: Mapping[int, int]) -> tuple[WordQuantizer, int]:
        """The vocabulary for a rebuild, and the descriptors that it counts as having seen."""
        store, site = self._store, self._site
        old, options, seen = self.plan.vocabulary, self.plan.options, sum(counts.values())
        if options.vocabulary_checksum is None:
            if old and self.plan.words_suit:  # only the scoring changes
                return WordQuantizer.restore(store.read(old)), old.meta["trained_on"]
            words = training.train_vocabulary(
                described, counts, options, site.executor, site.progress, self.draft
            )
            return words, seen
        if old and old.meta["choice"] == options.vocabulary_choice and store.is_whole(old):
            return WordQuantizer.restore(store.read(old)), seen  # the given file may be gone by now
        if not os.path.isfile(options.vocabulary):
            raise NotFoundError(
                f"the vocabulary {options.vocabulary} is gone; run `photolode index --vocabulary` with its "
                "new place, or with a method"
            )
        given = arrayfile.read(options.vocabulary, VOCABULARY)
        if given.checksum != options.vocabulary_checksum:
            raise InputError(f"{options.vocabulary} has changed; name it again with --vocabulary to take it")
        return WordQuantizer.restore(given), seen
