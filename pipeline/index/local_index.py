"""The parts of the photos as a search reads them: their words, their features' geometry, their patches."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from photolode.core.segmented_array import SegmentedArray
from photolode.core.types import F32, I64, Ints
from photolode.indexing.matchkernel import MatchKernel
from photolode.indexing.postings import Postings, Weights
from photolode.indexing.scoring import Scorer
from photolode.indexing.vocabulary import Bag, WordQuantizer
from photolode.pipeline.features.patch_codes import Patches, PatchTable
from photolode.pipeline.features.patch_matching import PatchMatches, match_patches, segmented
from photolode.pipeline.features.table import FeatureTable
from photolode.pipeline.features.verification import Match, Matcher


@dataclass(frozen=True, eq=False)
class LocalIndex:
    kernel: MatchKernel
    postings: Sequence[Postings]
    tables: Sequence[FeatureTable]
    weights: Weights
    patch_tables: Sequence[PatchTable]

    @property
    def vocabulary(self) -> WordQuantizer:
        return self.kernel.vocabulary

    @property
    def has_patches(self) -> bool:
        return any(len(table.codes) for table in self.patch_tables)

    def scores(self, bag: Bag) -> tuple[I64, F32]:
        """The rows whose words score above zero, ascending, and those scores."""
        return self._scorer(bag)

    def matches(self, matcher: Matcher, rows: Ints) -> dict[int, Match]:
        return dict(zip(rows.tolist(), matcher.verify(self._rows, rows), strict=True))

    def segments_of(self, rows: Ints) -> I64:
        return self._patch_rows.locate(rows)[0]

    def features(self, row: int) -> FeatureTable:
        [holder], [own] = self._rows.locate(np.array([row]))
        return self.tables[holder].photo(own)

    def patch_matches(self, query: Patches, rows: Ints) -> PatchMatches:
        return match_patches(query, self._patch_rows, rows)

    def patches(self, row: int) -> Patches:
        [holder], [own] = self._patch_rows.locate(np.array([row]))
        return self.patch_tables[holder].photo(own)

    @cached_property
    def _patch_rows(self) -> SegmentedArray:
        return segmented(self.patch_tables)

    @cached_property
    def _scorer(self) -> Scorer:
        return Scorer(self.postings, self.weights, self.kernel)

    @cached_property
    def _rows(self) -> SegmentedArray:
        return FeatureTable.segmented(self.tables)
