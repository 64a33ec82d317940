"""The stages of a search. Each takes the snapshot, the query and the candidates, and gives new candidates.

*Evidence*, from 0 to 1, fuses four signals: shared words, inliers, the vectors' likeness and the patches'.
Each is first brought to that range by itself, so that one set of weights serves every size of collection.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from photolode.core.threads import beside
from photolode.core.topk import largest
from photolode.core.types import F64, I32, I64, Floats, Reals
from photolode.pipeline.features.placement import placement_of
from photolode.pipeline.features.sift import LocalFeatures
from photolode.pipeline.features.verification import FIRM, Match
from photolode.pipeline.index.pairs import SHARPNESS
from photolode.pipeline.index.snapshot import Snapshot
from photolode.pipeline.search import verdict, watermarks
from photolode.pipeline.search.clues import patches_evidence
from photolode.pipeline.search.query import Candidates, Probe, Query, nearest_words

Stage: TypeAlias = Callable[[Snapshot, Query, Candidates], Candidates]

SHORTLIST = 100  # photos from each index
SEEDS = 6  # of the diffusion

_MOST_MARKS = 3  # one match shows one mark, so each takes a round
_PROBED_FEATURES = 400  # the strongest, which tell whether the mirror image is worth a comparison
_WORDS_SHARE = 1 / 3  # of the local evidence; the rest is the inliers'
_CHANCE_INLIERS, _HALF_INLIERS = 4, 10  # what unrelated photos reach; the excess that counts half
_MOST_TELLING = 1.3  # what an inlier may count for
_PATCHES_SHARE = 0.55
_DIFFUSED_SHARE, _COPY_SHARE = 0.92, 0.1
_SURE_SHARE = 0.25  # of a seed's strength, for its confidence
_PART = 0.6  # of a long picture's side, the most that counts as a part of it
_TIED = 0.95  # of the most inliers


def run(
    stages: Iterable[Stage], snapshot: Snapshot, query: Query, found: Candidates | None = None
) -> Candidates:
    found = found or Candidates.none(snapshot, query)
    for stage in stages:
        found = stage(snapshot, query, found)
    return found


def among(snapshot: Snapshot, query: Query, found: Candidates, rows: I64) -> Candidates:
    """With these rows, which are yet to be scored."""
    likeness = snapshot.vectors.likeness(query.vector, rows)
    return replace(found, rows=rows, likeness=likeness, diffused=None, scores=None)


def including(snapshot: Snapshot, query: Query, found: Candidates, row: int) -> Candidates:
    """With one more row, which diffusion has not reached."""
    if row in found.rows:
        return found
    place = np.searchsorted(found.rows, row)
    diffused = None if found.diffused is None else np.insert(found.diffused, place, 0)
    more = among(snapshot, query, found, np.insert(found.rows, place, row))
    return fuse(snapshot, query, replace(more, diffused=diffused))


def shortlist(snapshot: Snapshot, query: Query, found: Candidates) -> Candidates:
    """The best rows by their words, and those by their vectors."""
    return among(snapshot, query, found, _shortlisted(snapshot, query, found.probe, SHORTLIST))


def verify(snapshot: Snapshot, query: Query, found: Candidates) -> Candidates:
    """Match the rows' geometry with the query's. Once they have scores, only that of the best."""
    if found.scores is None:
        return verify_rows(snapshot, query, found, found.rows.tolist())
    best = largest(found.scores, max(query.k, SHORTLIST) if query.allowed is None else SHORTLIST)
    if query.allowed is not None:
        within = np.flatnonzero(query.allowed[found.rows])
        best = np.r_[best, within[largest(found.scores[within], max(query.k, SHORTLIST))]]
    return verify_rows(snapshot, query, found, found.rows[best].tolist())


def verify_rows(snapshot: Snapshot, query: Query, found: Candidates, rows: Iterable[int]) -> Candidates:
    if not (new := sorted(set(rows).difference(found.matches))):
        return found
    probe = found.probe
    matches = snapshot.local.matches(probe.matcher, np.array(new))
    votes = watermarks.witnesses(snapshot, probe.local, query.vector, matches, probe.length)
    return replace(found, matches={**found.matches, **matches}, mark_votes={**found.mark_votes, **votes})


def drop_watermarks(snapshot: Snapshot, query: Query, found: Candidates) -> Candidates:
    """Start again without the features that the matches show to lie on a mark."""
    for _ in range(_MOST_MARKS):
        old = found.probe
        kept = ~watermarks.on_marks(old.local, found.matches, found.mark_votes, old.length)
        if kept.all():
            break
        probe = Probe(snapshot, query, old.local.subset(kept), old.words[kept], old.mirrored)
        found = run((shortlist, verify), snapshot, query, Candidates(probe))
    return found


COMPARE = shortlist, verify, drop_watermarks


def compare_both_ways(snapshot: Snapshot, query: Query, found: Candidates) -> Candidates:
    """`COMPARE` the query or its mirror image. That must win by far, as a symmetric building fits both."""

    def promise(local: LocalFeatures, words: I32) -> float:
        assignments = snapshot.local.vocabulary.encode(local.descriptors, words[:, :1])
        rows, scores = snapshot.local.scores(snapshot.local.kernel.bag(local.descriptors, assignments))
        return scores[snapshot.live[rows]].max(initial=0)

    def is_promising() -> bool:
        strongest = query.local.subset(slice(_PROBED_FEATURES))
        mirror = strongest.mirrored(query.width)
        ours = promise(strongest, query.words[:_PROBED_FEATURES])
        return promise(mirror, nearest_words(snapshot, mirror, 1)) > ours

    def best_words(own: Candidates) -> float:
        return own.probe.word_scores(own.rows).max(initial=0)

    with beside(is_promising) as outcome:
        direct, promising = run(COMPARE, snapshot, query, found), outcome()
    if not promising:
        return direct
    mirror = query.local.mirrored(query.width)
    probe = Probe(snapshot, query, mirror, nearest_words(snapshot, mirror), mirrored=True)
    other = run(COMPARE, snapshot, query, Candidates(probe))
    firmer = other.inliers.max(initial=0) >= max(FIRM, 2 * direct.inliers.max(initial=0))
    return other if firmer and best_words(other) > 2 * best_words(direct) else direct


def find_source(snapshot: Snapshot, query: Query, found: Candidates) -> Candidates:
    """The row that the query was cut from. To the network, another may look more like the detail.

    A panorama's words are mostly those of its other parts, so among such pictures the inliers decide.
    """

    def length(row: int) -> float:
        return snapshot.local.features(row).length

    def is_part_of_long(row: int) -> bool:
        return np.abs(found.matches[row].map[:, :2]).max() < _PART and length(row) > 1

    def is_cut_from(row: int, enlarged: float = 1) -> bool:
        match, enlarged = found.matches[row], max(enlarged, 1)
        larger = Match(match.points * np.array([1, 1, enlarged, enlarged], np.float32), match.map * enlarged)
        return len(match) >= 2 * FIRM and bool(placement_of(larger))

    def best_by_words(rows: I64) -> int:
        return int(rows[found.probe.word_scores(rows).argmax()])

    if not len(found.rows):
        return found
    if is_cut_from(best := best_by_words(found.rows)) and not is_part_of_long(best):
        return replace(found, source=best)
    firm = found.rows[found.inliers >= 2 * FIRM].tolist()
    # To three pixels, since a long picture's positions are stored no better.
    if not (long := [row for row in filter(is_part_of_long, firm) if is_cut_from(row, length(row) / 3)]):
        return found
    inliers = np.array([len(found.matches[row]) for row in long])
    return replace(found, source=best_by_words(np.array(long)[inliers >= _TIED * inliers.max()]))


def fuse(snapshot: Snapshot, query: Query, found: Candidates) -> Candidates:
    """Score each row by its evidence, and by what diffusion has brought it, if that has run."""
    words, weight = found.probe.word_scores(found.rows), snapshot.network_weight
    shares = found.probe.word_shares(found.rows)

    def local(inliers: Reals) -> F64:
        return _WORDS_SHARE * shares + (1 - _WORDS_SHARE) * _geometry(inliers)

    def with_vectors(evidence: F64) -> F64:
        # Below the typical cosine, a slight slope still orders the tail of a long ranking.
        alike = np.clip(np.maximum(found.likeness, 1e-3 * np.exp(found.likeness)), 0, 1)
        return (1 - weight) * evidence + weight * alike if len(query.vector) else evidence

    evidence = plain = with_vectors(local(found.inliers))
    if len(found.probe.patches):
        telling = local(found.telling_inliers(_MOST_TELLING))
        # A turned or tiny copy has other patches, and some photos have none: there the features speak.
        by_patches = np.maximum(patches_evidence(found.clues), telling**3)
        evidence = (1 - _PATCHES_SHARE) * with_vectors(telling) + _PATCHES_SHARE * by_patches
    if found.diffused is None:
        return replace(found, scores=evidence)
    blend = _DIFFUSED_SHARE * found.diffused + (1 - _DIFFUSED_SHARE) * evidence
    # Diffusion favours a landmark's central photos; a near-certain match must still come first. That is one
    # with the evidence of the picture's own copy, which is less for sky or fog, with their few features.
    attainable = weight + (1 - weight) * float(_geometry(len(found.probe.words))) if weight else 1
    blend = blend + (1 - blend) * np.minimum(plain / attainable, 1) ** 4
    blend[found.rows == found.source] = 1
    # Evidence saturates within a burst of shots. The plain word score is high only for the photo itself.
    return replace(found, scores=(1 - _COPY_SHARE) * blend + _COPY_SHARE * np.minimum(words, 1))


def diffuse(snapshot: Snapshot, query: Query, found: Candidates) -> Candidates:
    """Add the rows that the best ones reach through the match graph, which no shortlist may have had."""
    if found.scores is None or not len(found.rows):
        return found
    others = _shortlisted(snapshot, query, found.probe, query.k) if query.k > SHORTLIST else found.rows
    strengths = (1 - _SURE_SHARE) * found.scores + _SURE_SHARE * verdict.chance(found.odds)
    rows, diffused = spread(snapshot, found.rows, strengths, others)
    diffused *= found.scores.max() / max(diffused.max(), 1e-30)
    return replace(among(snapshot, query, found, rows), diffused=diffused)


def keep_best(snapshot: Snapshot, query: Query, found: Candidates) -> Candidates:
    """The best `k` rows, best first, without those that have no evidence at all."""
    assert found.scores is not None
    scores = found.scores if query.allowed is None else found.scores * query.allowed[found.rows]
    best = largest(scores, query.k)
    return found.subset(best[scores[best] > 0])


def spread(snapshot: Snapshot, rows: I64, evidence: Floats, others: I64) -> tuple[I64, F64]:
    """The rows that the best of these reach, with the `others`, ascending; and what reaches each."""
    seeds = largest(evidence, SEEDS)
    reached, flow = snapshot.graph.diffuse(rows[seeds], evidence[seeds] ** SHARPNESS)
    rows = np.union1d(reached, others)
    diffused = np.zeros(len(rows))
    diffused[np.searchsorted(rows, reached)] = evidence.max() * np.sqrt(flow / max(flow.max(), 1e-30))
    return rows, diffused


def _shortlisted(snapshot: Snapshot, query: Query, probe: Probe, count: int) -> I64:
    """The best `count` rows of each index, and as many of the allowed ones; ascending."""
    rows = probe.rows[largest(probe.scores, count)]
    # A word that every photo has weighs nothing, so in a tiny collection even a copy may not score.
    if len(rows) < count and np.count_nonzero(snapshot.live) <= count:
        rows = np.flatnonzero(snapshot.live)
    if len(query.vector):
        rows = np.union1d(rows, snapshot.vectors.nearest(query.vector, count))
    if query.allowed is not None:
        within = np.flatnonzero(query.allowed[probe.rows])
        rows = np.union1d(rows, probe.rows[within[largest(probe.scores[within], count)]])
        if len(query.vector):
            rows = np.union1d(rows, snapshot.vectors.nearest_among(query.vector, count, query.allowed))
    return np.sort(rows[rows != query.own_row])


def _geometry(inliers: Reals | int) -> F64:
    excess = np.maximum(np.subtract(inliers, _CHANCE_INLIERS), 0)
    return excess / (excess + _HALF_INLIERS)
