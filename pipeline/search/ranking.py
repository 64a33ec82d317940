"""Rank a snapshot for a query: compare it, as it is or mirrored, then diffuse over the graph."""

from dataclasses import dataclass

import numpy as np

from photolode.core.threads import beside
from photolode.core.topk import largest
from photolode.core.types import Array
from photolode.pipeline.features.placement import placement_of
from photolode.pipeline.features.sift import LocalFeatures
from photolode.pipeline.features.verification import FIRM, VERIFIED, Match
from photolode.pipeline.index.pairs import SHARPNESS
from photolode.pipeline.index.snapshot import Snapshot
from photolode.pipeline.search.compare import QUERY_WORDS, SHORTLIST, WORD_CELLS, Comparison

_SEEDS = 10
_DIFFUSED_SHARE, _COPY_SHARE = 0.85, 0.1
_PART = 0.6  # of a long picture's side, the most that counts as a part of it
_TIED = 0.95  # of the most inliers
_PROBED_FEATURES = 400  # the strongest, which tell whether the mirror image is worth a comparison


@dataclass(frozen=True)
class Found:
    row: int
    score: float  # from 0 to 1
    match: Match
    verified: bool


def rank(snapshot: Snapshot, local: LocalFeatures, vector: Array, width: float, k: int) -> list[Found]:
    """The best `k` rows for a query that is `width` shares wide. Those without any evidence are left out."""
    if not snapshot.live.any():
        return []
    found, mirrored = _better_way_round(snapshot, local, vector, width)
    if not found.matches:
        return []
    others = found.shortlist(k) if k > SHORTLIST else found.rows
    rows, diffused = _diffused(snapshot, found.rows, found.evidence(found.rows), others)
    source, likeness = _source(snapshot, found), snapshot.likeness(found.vector, rows)

    def scores() -> Array:
        direct = found.evidence(rows, likeness)
        blend = _DIFFUSED_SHARE * diffused + (1 - _DIFFUSED_SHARE) * direct
        # Diffusion favours a landmark's central photos; a near-certain match must still come first.
        blend = blend + (1 - blend) * np.minimum(direct / found.attainable, 1) ** 4
        blend[rows == source] = 1
        # Evidence saturates within a burst of shots. The plain word score is high only for the photo itself.
        return (1 - _COPY_SHARE) * blend + _COPY_SHARE * np.minimum(found.word_scores(rows), 1)

    found.verify(rows[largest(scores(), max(k, SHORTLIST))])  # diffusion finds photos that no shortlist had
    final = scores()
    best = largest(final, k)
    best = best[final[best] > 0]
    found.verify(rows[best])
    verified = are_verified(snapshot, found.vector, rows[best], found.inliers(rows[best])).tolist()
    return [
        Found(row, score, found.matches[row].mirrored(width) if mirrored else found.matches[row], sure)
        for row, score, sure in zip(rows[best].tolist(), final[best].tolist(), verified, strict=True)
    ]


def rank_by_vector(snapshot: Snapshot, vector: Array, k: int) -> Array:
    """The best `k` rows without local features: a fifth are the nearest, and the rest come by diffusion."""
    near = snapshot.nearest(vector, max(k, _SEEDS))
    if not len(near):
        return near
    rows, diffused = _diffused(snapshot, near, snapshot.likeness(vector, near).clip(0), near)
    diffused[np.isin(rows, near[: k // 5 + 1])] = np.inf
    order = np.r_[rows[largest(diffused, int(np.count_nonzero(diffused)))], near]
    return order[np.sort(np.unique(order, return_index=True)[1])][:k]


def explain(snapshot: Snapshot, local: LocalFeatures, vector: Array, width: float, row: int) -> Found:
    """One row's match, as `rank` finds it. The score is its own evidence, without the graph's."""
    found, mirrored = _better_way_round(snapshot, local, vector, width)
    found.verify(rows := np.array([row]))
    match = found.matches[row].mirrored(width) if mirrored else found.matches[row]
    verified = are_verified(snapshot, found.vector, rows, found.inliers(rows)).item()
    return Found(row, found.evidence(rows).item(), match, verified)


def are_verified(snapshot: Snapshot, vector: Array, rows: Array, inliers: Array) -> Array:
    """Railings and print reach a few inliers by chance, in photos that the network finds quite unlike."""
    return inliers >= np.where(snapshot.has_network & (snapshot.likeness(vector, rows) < 0), FIRM, VERIFIED)


def _diffused(snapshot: Snapshot, rows: Array, evidence: Array, others: Array) -> tuple[Array, Array]:
    """The rows that the best of these reach, with the `others`, ascending; and what reaches each."""
    seeds = largest(evidence, _SEEDS)
    reached, spread = snapshot.graph.diffuse(rows[seeds], evidence[seeds] ** SHARPNESS)
    rows = np.union1d(reached, others)
    diffused = np.zeros(len(rows))
    diffused[np.searchsorted(rows, reached)] = evidence.max() * np.sqrt(spread / max(spread.max(), 1e-30))
    return rows, diffused


def _source(snapshot: Snapshot, found: Comparison) -> int:
    """The row that the query was cut from, or -1. To the network, another may look more like the detail.

    A panorama's words are mostly those of its other parts, so among such pictures the inliers decide.
    """

    def is_part_of_long(row: int) -> bool:
        return np.abs(found.matches[row].map[:, :2]).max() < _PART and snapshot.features(row).length > 1

    def is_cut_from(row: int, enlarged: float = 1) -> bool:
        match, enlarged = found.matches[row], max(enlarged, 1)
        larger = Match(match.points * np.array([1, 1, enlarged, enlarged], np.float32), match.map * enlarged)
        return len(match) >= 2 * FIRM and bool(placement_of(larger))

    best = int(found.rows[found.word_scores(found.rows).argmax()])
    if is_cut_from(best) and not is_part_of_long(best):
        return best
    firm = found.rows[found.inliers(found.rows) >= 2 * FIRM].tolist()
    # To three pixels, since a long picture's positions are stored no better.
    long = [
        row for row in filter(is_part_of_long, firm) if is_cut_from(row, snapshot.features(row).length / 3)
    ]
    if not long:
        return -1
    inliers = found.inliers(rows := np.array(long))
    rows = rows[inliers >= _TIED * inliers.max()]
    return int(rows[found.word_scores(rows).argmax()])


def _better_way_round(
    snapshot: Snapshot, local: LocalFeatures, vector: Array, width: float
) -> tuple[Comparison, bool]:
    """A symmetric building also matches its mirror image, so that has to win by far."""

    def words_of(features: LocalFeatures) -> Array:
        return snapshot.vocabulary._nearest_words(features.descriptors, QUERY_WORDS, WORD_CELLS)

    def promise(features: LocalFeatures, words: Array) -> float:
        found = snapshot.vocabulary._encode(features.descriptors, words[:, :1])
        rows, scores = snapshot.word_scores(snapshot.encoding.kernel.bag(features.descriptors, found))
        return scores[snapshot.live[rows]].max(initial=0)

    def most_inliers(found: Comparison) -> int:
        return found.inliers(found.rows).max(initial=0)

    def best_words(found: Comparison) -> float:
        return found.word_scores(found.rows).max(initial=0)

    def is_promising() -> bool:
        strongest = local.subset(slice(_PROBED_FEATURES))
        probe = strongest.mirrored(width)
        found = snapshot.vocabulary._nearest_words(probe.descriptors, 1, WORD_CELLS)
        return promise(probe, found) > promise(strongest, words[:_PROBED_FEATURES])

    words = words_of(local)
    with beside(is_promising) as outcome:
        direct, promising = Comparison(snapshot, local, words, vector), outcome()
    if promising:
        mirror = local.mirrored(width)
        other = Comparison(snapshot, mirror, words_of(mirror), vector)
        firmer = most_inliers(other) >= max(FIRM, 2 * most_inliers(direct))
        if firmer and best_words(other) > 2 * best_words(direct):
            return other, True
    return direct, False
