"""What the stages of a search hand on: the query, its features as the index sees them, and the candidates."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import NamedTuple, Self

import numpy as np

from photolode.core.types import F32, F64, I32, I64, Bools, Floats, Ints
from photolode.pipeline.features.patch_codes import NO_PATCHES, Patches
from photolode.pipeline.features.patch_matching import PatchMatches
from photolode.pipeline.features.sift import LocalFeatures
from photolode.pipeline.features.table import FeatureTable
from photolode.pipeline.features.verification import MOST_ENTRIES, VERIFIED, Match, Matcher
from photolode.pipeline.index.snapshot import Snapshot
from photolode.pipeline.models.describe import Description
from photolode.pipeline.search.clues import COLUMN, Surroundings

QUERY_WORDS = 5  # for each descriptor; a stored photo has 1
WORD_CELLS = 8  # of the vocabulary, in which they are sought; twice as many gain nothing

# The most entries of the inverted lists that are read, whatever the collection's size. A query's are
# enough for all its words up to 75,000 photos. The graph has many other paths, and can do with fewer.
QUERY_ENTRIES, GRAPH_ENTRIES = 16_000_000, 1_500_000

# The score above the median that counts half. It follows how widely each scoring spreads unrelated photos.
_HALF_WORDS = {"asmk-star": 0.001, "asmk": 0.0025, "he": 0.007, "bow": 0.15}
_PATCHES_PER_INLIER = 2  # that place a thing as well


@dataclass(frozen=True)
class Query:
    local: LocalFeatures
    words: I32  # (features, QUERY_WORDS): the nearest of each
    vector: F32  # empty without a model
    width: float = 1  # in shares of the longer side
    k: int = 0  # the hits that are wanted
    own_row: int = -1  # for a photo of the collection that seeks its pairs
    patches: Patches = NO_PATCHES
    # The live rows that may be hits, unless all may. The others are still compared, as they bear on verdicts.
    allowed: Bools | None = None

    @classmethod
    def of(cls, snapshot: Snapshot, seen: Description, k: int = 0, allowed: Bools | None = None) -> Self:
        vector = snapshot.encoding.vector(seen.local, seen.vector)
        return cls(
            seen.local,
            nearest_words(snapshot, seen.local),
            vector,
            seen.extent[0],
            k,
            patches=seen.patches,
            allowed=allowed,
        )


class Probe:
    """A query's features, maybe mirrored or without a watermark's, and each row's score for their words."""

    def __init__(
        self, snapshot: Snapshot, query: Query, local: LocalFeatures, words: I32, mirrored: bool = False
    ) -> None:
        words = words[:, : max(MOST_ENTRIES // max(len(words), 1), 1)]  # a panorama has too many for all
        self.local, self.words, self.mirrored = local, words, mirrored
        self.patches = query.patches.mirrored() if mirrored else query.patches
        kernel, vocabulary = snapshot.local.kernel, snapshot.local.vocabulary
        self._half = _HALF_WORDS[kernel.name]
        projected = vocabulary.project(local.descriptors)
        assignments = vocabulary.encode_projected(projected, words)
        table = FeatureTable.of(local.frames, assignments)
        self.matcher, self.length = Matcher(table, len(vocabulary)), table.length
        # In a small vocabulary, further words would drown each word's own descriptors in the residual's sum.
        scored = words[:, : max(len(vocabulary) // max(len(words), 1), 1)]
        if kernel.name == "bow":  # with no signature to reject them, further words add only noise
            scored = scored[:, :1]
        # Nearer words come first, and among them those of stronger features.
        spent = snapshot.local.weights.images[scored.T].cumsum().reshape(scored.T.shape).T
        scored = np.where(spent <= (QUERY_ENTRIES if query.own_row < 0 else GRAPH_ENTRIES), scored, -1)
        if not np.array_equal(scored, words):
            assignments = vocabulary.encode_projected(projected, scored)
        rows, scores = snapshot.local.scores(kernel.bag(local.descriptors, assignments))
        allowed = snapshot.live[rows] & (rows != query.own_row)
        self.rows, self.scores = rows[allowed], scores[allowed] - _median(scores, len(snapshot.live))

    def word_scores(self, rows: Ints) -> Floats:
        """Above the median of all rows."""
        if not len(self.rows):
            return np.zeros(len(rows), self.scores.dtype)
        places = np.searchsorted(self.rows[:-1], rows)
        return (self.scores[places] * (self.rows[places] == rows)).clip(0)

    def word_shares(self, rows: Ints) -> Floats:
        """Those scores, from 0 to 1."""
        scores = self.word_scores(rows)
        return scores / (scores + self._half)


class Weighed(NamedTuple):
    """What a row's own photo says of it."""

    clues: F32  # as `clues.CLUES` names them
    odds: float  # the logarithm of the odds that it shows the query's thing
    patches: PatchMatches  # it is the photo at `place` of these
    place: int


class Judged(NamedTuple):
    """What all the candidates together say of a row."""

    clues: F32  # as `judging.HIT_CLUES` names them
    confidence: float
    is_chained: bool  # whether these two come from a chain of matches, and not from its own
    box: F64  # x1, y1, x2, y2 in its photo
    map: F64  # as a `Match`'s


@dataclass(frozen=True)
class Candidates:
    """The rows that are still in the running, and what is known of them so far."""

    probe: Probe
    rows: I64 = field(default_factory=lambda: np.empty(0, np.int64))
    likeness: F32 = field(default_factory=lambda: np.empty(0, np.float32))  # of each row's vector
    matches: Mapping[int, Match] = field(default_factory=dict)  # of the rows that have been verified
    mark_votes: Mapping[int, int] = field(default_factory=dict)  # from `watermarks.witnesses`
    weighed: Mapping[int, Weighed] = field(default_factory=dict)  # of verified rows
    surroundings: Surroundings | None = None
    judged: Mapping[int, Judged] = field(default_factory=dict)
    diffused: Floats | None = None  # what reaches each row through the graph
    source: int = -1  # the row that the query was cut from
    scores: Floats | None = None  # from 0 to 1

    @classmethod
    def none(cls, snapshot: Snapshot, query: Query) -> Self:
        """What a search starts from."""
        return cls(Probe(snapshot, query, query.local, query.words))

    @cached_property
    def inliers(self) -> I32:
        """Of each row; 0 until it is verified."""
        counts = [len(match.points) for match in self.matches.values()]
        return np.array([*counts, 0], np.int32)[self._places_in(self.matches)]

    @cached_property
    def odds(self) -> F64:
        """Of each row, by its own clues; none until it is weighed."""
        return np.array([own.odds for own in self.weighed.values()] + [-np.inf])[
            self._places_in(self.weighed)
        ]

    @cached_property
    def clue_table(self) -> F32:
        """(rows, CLUES); 0 until a row is weighed."""
        known = [own.clues for own in self.weighed.values()]
        return np.array([*known, np.zeros(len(COLUMN), np.float32)])[self._places_in(self.weighed)]

    def _places_in(self, known: Collection[int]) -> I64:
        """Of each row, or -1. Diffusion brings ten times as many rows as are known, so none is looked up."""
        keys = np.fromiter(chain(known, [np.iinfo(np.int64).max]), np.int64)
        order = keys.argsort()
        places = order[np.searchsorted(keys, self.rows, sorter=order)]
        return np.where(keys[places] == self.rows, places, -1)

    def subset(self, kept: Bools | Ints) -> Self:
        diffused, scores = (None if own is None else own[kept] for own in (self.diffused, self.scores))
        return replace(
            self, rows=self.rows[kept], likeness=self.likeness[kept], diffused=diffused, scores=scores
        )

    def clues(self, name: str) -> F32:
        """Of each row; 0 until it is weighed."""
        return self.clue_table[:, COLUMN[name]]

    def telling_inliers(self, most: float) -> Floats:
        """Of each row. One counts for less on a patch that tells little, and for `most` at best."""
        return np.minimum(np.exp(self.clues("telling inliers")), most) * self.inliers

    def best_match(self, row: int) -> Match:
        """Of a row that is weighed: that of its features, or where those are few that of its patches."""
        match, (*_, patches, place) = self.matches[row], self.weighed[row]
        if len(match) >= VERIFIED or _PATCHES_PER_INLIER * len(match) >= patches.inlying[place].sum():
            return match
        return patches.match(place, self.probe.patches)


def nearest_words(snapshot: Snapshot, local: LocalFeatures, count: int = QUERY_WORDS) -> I32:
    return snapshot.local.vocabulary.nearest(local.descriptors, count, WORD_CELLS)


def _median(scores: Floats, count: int) -> float:
    """Of a sample, when the rest of `count` are zero."""
    place, step = (count - 1) // 2 - (count - len(scores)), len(scores) // 4096 + 1
    return float(np.partition(scores[::step], place // step)[place // step]) if place >= 0 else 0
