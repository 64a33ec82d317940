"""The stages that reach verdicts: on each photo by itself, and then in the light of the others."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from photolode.core.topk import largest
from photolode.core.types import F32, Bools, Floats, Reals
from photolode.pipeline.features.verification import VERIFIED
from photolode.pipeline.index.links import Links, carried
from photolode.pipeline.index.pairs import UNPROVED, VERIFIED_CONFIDENCE
from photolode.pipeline.index.snapshot import Snapshot
from photolode.pipeline.models.documents import document_odds
from photolode.pipeline.search import chains, verdict
from photolode.pipeline.search.clues import COLUMN, Surroundings, clues_of
from photolode.pipeline.search.query import Candidates, Judged, Query, Weighed

OF_VECTORS = "like the sure", "near cosine", "document"
# The clues of a hit, as `clues.CLUES` has those of a pair.
HIT_CLUES = {
    "own odds": 1,
    "features' odds": 1,
    "close inliers": 1,
    "borne out": 1,
    "chain": 1,  # the best one's strength
    "short chain": 1,  # the same, if it has but one link
    "hops": -1,
    "share of support": 1,
    "sure links": 1,  # the share of its links that lead to sure hits
    "tie to the first": 1,  # the weakest link on the best way to the first hit, whatever parts they share
    "diffused": 1,
    "score": 1,
    "likely neighbours": 1,  # the share of its edges in the graph that lead to such hits
    "sure neighbours": 1,
    "chained neighbours": 1,
    "best odds": 1,  # these two say whether the thing is there at all
    "anchors": 1,
    "like the sure": 1,
    "near cosine": -1,
    "document": -1,
}

# What bears a hit out. Inliers count as far as they are telling, and an *anchor* is a sure hit with many.
_FEW_INLIERS, _ANCHOR_INLIERS = 7, 20
_PROVING_ODDS = 5.5
_SHORT_CHAIN, _MANY_ANCHORS = 1.0, 3
_CONFIDENCE_SHARE = 0.23  # of the final score
_MOST_DOUBT = 1.5
_STEPS = 6  # along the graph, from the sure hits
_EXPANDED = 8  # sure hits that stand in for the query
_LEAST_POINTS, _LEAST_ODDS, _LEAST_OVERLAP = 5, -1.5, 0.2  # of a match or chain that shows where the thing is


class _Grounds(NamedTuple):
    is_proof: Bools  # the rows whose own match is enough
    is_borne_out: Bools  # by that, or by a chain
    anchors: int


def weigh(snapshot: Snapshot, query: Query, found: Candidates) -> Candidates:
    """Match the patches of the rows that have been verified, and weigh each one's own clues."""
    if not (new := [row for row in found.matches if row not in found.weighed]):
        return found
    rows, matches, probe = np.array(new), [found.matches[row] for row in new], found.probe
    patches = snapshot.local.patch_matches(probe.patches, rows)
    cosines = snapshot.vectors.cosines(query.vector, rows)
    around = found.surroundings or Surroundings.of(cosines, patches, verdict.telling(snapshot, probe.patches))
    # Print matches print, whichever of the two is the document.
    as_document = document_odds(
        snapshot.vectors.embedder, np.r_[query.vector[None], snapshot.vectors.take(rows)]
    )
    given = {
        "pasted": np.array([found.mark_votes.get(row, 0) > 0 for row in new], float),
        "words": probe.word_shares(rows),
        "cosine": cosines,
        "document": verdict.chance(np.maximum(as_document[0], as_document[1:])),
    }
    clues = clues_of(
        matches,
        int(np.count_nonzero(snapshot.live)),
        snapshot.has_network,
        given,
        probe.patches,
        patches,
        around,
    )
    odds = verdict.pair_odds(snapshot, clues, patches.present).tolist()
    weighed = {row: Weighed(clues[n], odds[n], patches, n) for n, row in enumerate(new)}
    return replace(found, weighed={**found.weighed, **weighed}, surroundings=around)


def judge(snapshot: Snapshot, query: Query, found: Candidates) -> Candidates:
    """Keep the rows that have been weighed, and give each its confidence."""
    assert found.scores is not None
    found = found.subset(np.isin(found.rows, list(found.weighed)))
    if not (rows := found.rows.tolist()):
        return found
    odds = found.odds
    boxes, maps, shown = np.zeros((len(rows), 4)), np.zeros((len(rows), 2, 3)), np.zeros(len(rows), bool)
    for n in np.flatnonzero(odds > _LEAST_ODDS).tolist():
        if len(match := found.best_match(rows[n])) >= _LEAST_POINTS:
            boxes[n], maps[n], shown[n] = match.box, match.map, True
    boxes = carried(boxes, maps)
    links = snapshot.links_of(found.rows)
    led = chains.follow(links, np.where(shown, odds, -np.inf), boxes, maps)
    pairs = found.clue_table
    grounds = _grounds(found.telling_inliers(1), odds, led)
    clues = _hit_clues(snapshot, query, found, pairs, links, led, grounds)
    # The other photos can add to a match, but hardly take from it. They add nothing to print or to a mark.
    is_scene = (pairs[:, COLUMN["document"]] < 0.5) & ~(verdict.are_pasted(pairs) & snapshot.has_network)
    is_scene &= bool(len(found.probe.words) or len(found.probe.patches))  # nor to a blank query
    in_context = np.where(is_scene, verdict.odds(snapshot, verdict.HIT, clues), -np.inf)
    confidence = verdict.chance(np.maximum(in_context, odds - _MOST_DOUBT))
    is_weak = (odds < verdict.EVEN) | ((found.inliers < VERIFIED) & ~grounds.is_proof)
    chained = (led.overlap >= _LEAST_OVERLAP) & (is_weak | ~shown)
    boxes[chained], maps[chained] = led.boxes[chained], led.maps[chained]
    # However likely it is, a photo is not verified unless geometry bears that out and shows where.
    is_proved = grounds.is_borne_out & (shown | chained)
    confidence = np.where(is_proved, confidence, np.minimum(confidence, UNPROVED))
    judged = map(Judged, clues, confidence.tolist(), chained.tolist(), boxes, maps)
    return replace(found, judged=dict(zip(rows, judged, strict=True)))


def favour_the_sure(snapshot: Snapshot, query: Query, found: Candidates) -> Candidates:
    """Add each row's confidence to its score. All that are verified gain the same, and keep their order."""
    assert found.scores is not None
    confidence = np.array([found.judged[row].confidence for row in found.rows.tolist()])
    sure = np.minimum(confidence / VERIFIED_CONFIDENCE, 1) * (found.scores > 0)
    return replace(found, scores=(1 - _CONFIDENCE_SHARE) * found.scores + _CONFIDENCE_SHARE * sure)


def _grounds(telling_inliers: Floats, odds: Floats, led: chains.Chains) -> _Grounds:
    """By plain counts, which hold on a new kind of photo better than a judge does.

    Along a street or a corridor, each photo matches the next, and a long chain drifts off the query's thing.
    Only a thing that several photos show clearly is followed over more than one link. Otherwise one of them
    must show it beyond doubt, since the query may itself match a place only because that repeats along a way.
    """
    is_sure = odds >= chains.SURE
    anchors = int(np.count_nonzero((telling_inliers >= _ANCHOR_INLIERS) & is_sure))
    is_proof = ((telling_inliers >= _FEW_INLIERS) & is_sure) | (odds > _PROVING_ODDS)
    is_anchored = anchors >= _MANY_ANCHORS or (anchors > 0 and odds.max() > _PROVING_ODDS)
    by_short_chain = (led.hops == 1) & (led.strength > _SHORT_CHAIN) & is_anchored
    by_any_chain = (led.overlap >= _LEAST_OVERLAP) & (anchors >= _MANY_ANCHORS)
    return _Grounds(is_proof, is_proof | by_short_chain | by_any_chain, anchors)


def _hit_clues(
    snapshot: Snapshot,
    query: Query,
    found: Candidates,
    pairs: F32,
    links: Links,
    led: chains.Chains,
    grounds: _Grounds,
) -> F32:
    """`pairs` are the rows' own clues."""
    assert found.scores is not None
    odds = found.odds
    likely, best = verdict.chance(odds), np.sort(np.r_[odds, verdict.HOPELESS])[-2:]
    sure = likely * (odds >= chains.SURE)
    walk, reached = snapshot.graph.walk(found.rows), sure
    for _ in range(_STEPS):
        reached = np.maximum(sure, walk @ reached)
    expanded = largest(sure, min(_EXPANDED, int(np.count_nonzero(sure))))
    vectors = snapshot.vectors.take(found.rows)
    cosines = np.einsum("ij,kj->ik", vectors, np.r_[query.vector[None], vectors[expanded]])
    others = np.c_[np.ones(len(odds), bool), np.arange(len(odds))[:, None] != expanded]
    diffused = found.scores if found.diffused is None else found.diffused
    shares = {
        "diffused": diffused / max(diffused.max(), 1e-9),
        "score": found.scores / max(found.scores.max(), 1e-9),
        "likely neighbours": walk @ likely,
        "sure neighbours": walk @ reached,
        "chained neighbours": walk @ np.maximum(sure, led.strength > 1),
    }
    to_sure = (links.rows.min(axis=1) >= 0) & (sure[links.rows[:, 1]] > 0)
    named: dict[str, Reals] = {
        **{name: pairs[:, column] for name, column in COLUMN.items()},
        **{name: np.log(values + 0.01) for name, values in shares.items()},
        "own odds": odds.clip(-6, 12),
        "features' odds": verdict.features_odds(pairs),
        "borne out": grounds.is_borne_out,
        "chain": led.strength,
        "short chain": led.strength * (led.hops == 1),
        "hops": np.where(led.hops, led.hops, 4),
        "share of support": led.support / (led.links + 1),
        "sure links": np.bincount(links.rows[to_sure, 0], minlength=len(odds)) / (led.links + 2),
        "tie to the first": chains.ties(links, int(found.scores.argmax()), len(odds)),
        "best odds": np.where(odds == best[1], best[0], best[1]).clip(verdict.HOPELESS, 6),
        "anchors": np.full(len(odds), np.log1p(grounds.anchors)),
        "like the sure": (cosines * others).sum(axis=1) / others.sum(axis=1),
    }
    return np.stack([named[name] for name in HIT_CLUES], axis=1).astype(np.float32)
