"""Compare one picture with a corpus: both shortlists, verification, fusion, then diffusion.

*Evidence*, from 0 to 1, fuses the three signals. Each is first brought to that range by itself,
so that one set of weights serves every network and every size of collection.
"""

from dataclasses import dataclass

import numpy as np

from photolode.core.topk import largest
from photolode.core.types import Array
from photolode.pipeline.corpus import Corpus
from photolode.pipeline.features import FeatureTable
from photolode.pipeline.graph import NEIGHBOURS, SHARPNESS, Pairs
from photolode.pipeline.sift import LocalFeatures
from photolode.pipeline.verify import VERIFIED, Matcher

QUERY_WORDS = 5  # for each descriptor; a stored photo has 1
SHORTLIST = 100  # photos from each index

_COSINE_WEIGHT, _WORDS_WEIGHT, _INLIERS_WEIGHT = 0.3, 0.25, 0.45
_HALF_WORDS = 0.002  # the ASMK* score above the median that counts half
_CHANCE_INLIERS, _HALF_INLIERS = 4, 10  # what unrelated photos reach; the excess that counts half
_SEEDS = 10
_DIFFUSED_SHARE, _COPY_SHARE = 0.8, 0.1


@dataclass(frozen=True)
class Ranking:
    """Best first."""

    rows: Array
    scores: Array  # from 0 to 1
    inliers: Array


class Comparison:
    """A picture against a corpus. `rows` are those verified so far, ascending."""

    def __init__(
        self, corpus: Corpus, local: LocalFeatures, words: Array, vector: Array, own_row: int | None = None
    ) -> None:
        """`words`: each descriptor's nearest. `own_row`: the picture's row, if it is in the corpus."""
        self._corpus, self._vector = corpus, vector
        assignments = corpus.vocabulary._encode(local.descriptors, words)
        self._matcher = Matcher(FeatureTable.of(local.frames, assignments), len(corpus.vocabulary))
        # In a small vocabulary, further words would drown each word's own descriptors in the residual's sum.
        if (most := max(len(corpus.vocabulary) // max(len(words), 1), 1)) < words.shape[1]:
            assignments = corpus.vocabulary._encode(local.descriptors, words[:, :most])
        scores = corpus.word_scores(assignments.bag)
        self.word_scores = np.maximum(scores - np.quantile(scores, 0.5, method="lower"), 0)
        self._allowed = corpus.live.copy()
        if own_row is not None:
            self._allowed[own_row] = False
        self.rows, self.inliers = np.empty(0, np.int64), np.empty(0, np.int32)
        self.verify(self.shortlist(SHORTLIST))

    def shortlist(self, count: int) -> Array:
        """The best `count` rows of each index, ascending."""
        rows = largest(np.where(self._allowed, self.word_scores, -1), count)
        if len(self._vector):
            rows = np.union1d(rows, self._corpus.nearest(self._vector, count))
        return np.sort(rows[self._allowed[rows]])

    def verify(self, rows: Array) -> None:
        new = np.setdiff1d(rows, self.rows)
        inliers = np.concatenate([self.inliers, self._corpus.inliers(self._matcher, new)])
        self.rows, order = np.unique(np.concatenate([self.rows, new]), return_index=True)
        self.inliers = inliers[order]

    def inliers_of(self, rows: Array) -> Array:
        """0 for a row that is not verified yet."""
        return _values_at(rows, self.rows, self.inliers)

    def evidence(self, rows: Array) -> Array:
        words = self.word_scores[rows]
        local = _WORDS_WEIGHT * words / (words + _HALF_WORDS)
        local = local + _INLIERS_WEIGHT * _geometry(self.inliers_of(rows))
        if not len(self._vector):
            return local / (1 - _COSINE_WEIGHT)
        typical = self._corpus.typical_cosine
        alike = (self._corpus.cosines(self._vector, rows) - typical) / (1 - typical)
        # Below the typical cosine, a slight slope still orders the tail of a long ranking.
        return local + _COSINE_WEIGHT * np.clip(np.maximum(alike, 1e-3 * np.exp(alike)), 0, 1)


def pairs_of(corpus: Corpus, row: int, local: LocalFeatures, words: Array, vector: Array) -> Pairs:
    """What a photo of the corpus adds to the graph: its verified pairs and its nearest neighbours."""
    found = Comparison(corpus, local, words, vector, own_row=row)
    evidence = found.evidence(found.rows).astype(np.float32)
    kept = np.union1d(np.flatnonzero(found.inliers >= VERIFIED), largest(evidence, NEIGHBOURS))
    rows = np.stack([np.full(len(found.rows), row), found.rows], axis=1).astype(np.int32)
    return Pairs(rows, found.inliers, evidence).subset(kept[evidence[kept] > 0])


def rank(corpus: Corpus, local: LocalFeatures, vector: Array, k: int) -> Ranking:
    """The best `k` rows for a query. Those without any evidence are left out."""
    if not corpus.live.any():
        return Ranking(np.empty(0, np.int64), np.empty(0), np.empty(0, np.int32))
    found = Comparison(
        corpus, local, corpus.vocabulary._nearest_words(local.descriptors, QUERY_WORDS), vector
    )
    evidence = found.evidence(found.rows)
    seeds = largest(evidence, _SEEDS)
    reached, spread = corpus.graph.diffuse(found.rows[seeds], evidence[seeds] ** SHARPNESS)
    spread = evidence.max() * np.sqrt(spread / max(spread.max(), 1e-30))
    rows = np.union1d(reached, found.shortlist(k) if k > SHORTLIST else found.rows)
    diffused = _values_at(rows, reached, spread)
    # A picture of sky or fog has few features, and its own copy cannot show more evidence than this.
    attainable = _COSINE_WEIGHT + (1 - _COSINE_WEIGHT) * _geometry(len(local.frames)) if len(vector) else 1

    def scores() -> Array:
        direct = found.evidence(rows)
        blend = _DIFFUSED_SHARE * diffused + (1 - _DIFFUSED_SHARE) * direct
        # Diffusion favours a landmark's central photos; a near-certain match must still come first.
        blend = blend + (1 - blend) * np.minimum(direct / attainable, 1) ** 4
        # Evidence saturates within a burst of shots. The plain word score is high only for the photo itself.
        return (1 - _COPY_SHARE) * blend + _COPY_SHARE * np.minimum(found.word_scores[rows], 1)

    found.verify(rows[largest(scores(), max(k, SHORTLIST))])  # diffusion finds photos that no shortlist had
    final = scores()
    best = largest(final, k)
    best = best[final[best] > 0]
    return Ranking(rows[best], final[best], found.inliers_of(rows[best]))


def _geometry(inliers: Array | int) -> Array:
    excess = np.maximum(np.subtract(inliers, _CHANCE_INLIERS), 0)
    return excess / (excess + _HALF_INLIERS)


def _values_at(rows: Array, known: Array, values: Array) -> Array:
    """The values of the ascending `known` rows, and 0 for other rows."""
    places = np.searchsorted(known, rows)
    return np.where(np.append(known, -1)[places] == rows, np.append(values, 0)[places], 0)
