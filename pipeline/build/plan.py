"""Decide whether the searchable files are extended, or retrained and rebuilt. Nothing is written here."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from photolode.core.errors import NotFoundError, warn
from photolode.indexing.vocabulary import FILE_KIND as VOCABULARY
from photolode.pipeline.build import training
from photolode.pipeline.build.settings import Options
from photolode.pipeline.index import segment
from photolode.pipeline.media.scan import Entry
from photolode.pipeline.storage import catalog, descriptions, photos
from photolode.pipeline.storage.store import Store, Stored, live_files


@dataclass(frozen=True)
class Plan:
    entries: Mapping[str, Entry]  # the files, as they are to be
    options: Options
    damaged: Sequence[Stored]  # what these held is made again
    dropped: frozenset[int]  # photos of which nothing is to be kept
    redescribed: frozenset[int]  # photos that are indexed anew
    committed: frozenset[int]  # photos that a file showed at the last commit
    indexed: frozenset[int]  # photos that a sound segment holds, live or not
    descriptors: int  # of the photos that the index will hold
    vocabulary: Stored | None  # today's file
    words_suit: bool  # whether its words are whole, as asked for, and not outgrown
    rebuild: bool  # whether all photos are encoded anew
    vectors_only: bool  # whether the index holds no local features
    size: int  # the photos that it will hold
    overdue: bool = False  # whether a rebuild has to be put off

    @classmethod
    def of(
        cls,
        store: Store,
        entries: Mapping[str, Entry],
        options: Options,
        damaged: Sequence[Stored] = (),
        dropped: Collection[int] = (),
        redescribed: Collection[int] = (),
        coming: Collection[int] = (),
    ) -> Self:
        """`coming` are described photos that the `entries` do not have yet."""
        with store.transaction() as db:
            files, features, committed = live_files(db), photos.feature_counts(db), photos.shown(db)
            settings = photos.describer(db)
        words = next((stored for stored in files if stored.kind == VOCABULARY), None)
        indexed = segment.photos_in(store, [s for s in files if s not in damaged]).difference(redescribed)
        held = catalog.photos_in(entries).union(indexed.difference(dropped), features.keys() & coming)
        descriptors = sum(features[n] for n in held)
        suits = (
            words is not None
            and words not in damaged
            and words.meta["choice"] == options.vocabulary_choice
            and not training.is_outgrown(_learnt_from(words, options, descriptors), descriptors)
        )
        return cls(
            entries,
            options,
            damaged,
            frozenset(dropped),
            frozenset(redescribed),
            frozenset(committed),
            frozenset(() if words in damaged else indexed),
            descriptors,
            words,
            words_suit=suits,
            rebuild=not (words and suits and words.meta["scoring"] == options.scoring),
            vectors_only=bool(settings and settings.preset.defers_features),
            size=len(held),
        )

    @property
    def live(self) -> set[int]:
        return catalog.photos_in(self.entries)

    @property
    def to_encode(self) -> set[int]:
        return self.live if self.rebuild else self.live - self.indexed

    @property
    def compacts(self) -> bool:
        """Whether photos that no file shows leave the index."""
        return self.rebuild or bool(self.dropped)

    @property
    def forgotten(self) -> list[int]:
        """The photos of which nothing is left afterwards."""
        return sorted(self.dropped | (self.indexed - self.live if self.rebuild else set()))

    def outgrows(self, vocabulary: Stored) -> bool:
        learnt = _learnt_from(vocabulary, self.options, self.descriptors)
        return training.is_outgrown(learnt, self.descriptors)

    def ends_training(self, vocabulary: Stored | None, sample: Mapping[int, int]) -> bool:
        """Whether no retraining is to come after that vocabulary, or else after one from the `sample`.

        The sample holds each photo's number of descriptors.
        """
        if self.vectors_only:  # a small collection keeps them all the same, for repairs
            return self.size >= descriptions.MOST_WAITING
        if not (vocabulary := vocabulary or (self.vocabulary if self.words_suit else None)):
            return training.is_final(sum(sample.values()))
        descriptors = max(self.descriptors, vocabulary.meta["trained_on"])
        return training.is_final(_learnt_from(vocabulary, self.options, descriptors))

    def keeps_descriptions(self, vocabulary: Stored) -> bool:
        """Whether a retraining is still to come, once that is the vocabulary."""
        return self.overdue or not self.ends_training(vocabulary, {})

    def without(self, missing: set[int]) -> Self:
        """For photos that are neither cached nor readable: new ones are left out, and a rebuild waits."""
        if lost := missing & (self.committed - self.indexed):
            raise NotFoundError(
                f"the index cannot be rebuilt: {self._unreachable(lost)}; bring them back, or drop them "
                "with `photolode prune`, which takes `--forget DIR` for an offline folder"
            )
        if waiting := missing & self.indexed:
            cause = self._unreachable(waiting)
            warn(f"a retraining or another scoring is due, but {cause}; it waits until they are back")
        new = missing - self.indexed
        entries = {path: entry for path, entry in self.entries.items() if new.isdisjoint(entry.photos)}
        overdue = self.overdue or bool(waiting)
        return replace(self, entries=entries, rebuild=self.rebuild and not waiting, overdue=overdue)

    def _unreachable(self, lost: set[int]) -> str:
        example = next(path for path, entry in self.entries.items() if lost.intersection(entry.photos))
        return f"{len(lost):,} photos are neither cached nor readable, such as {example}"


def _learnt_from(vocabulary: Stored, options: Options, descriptors: int) -> int:
    """A vocabulary that was given, with nothing learnt around it, is never outgrown."""
    learns = options.vocabulary_checksum is None or options.scoring == "he" or vocabulary.meta["aggregator"]
    return vocabulary.meta["trained_on"] if learns else descriptors
