"""The stages that reach verdicts: on each photo by itself, and then in the light of the others."""

from dataclasses import replace

import numpy as np

from photolode.core.topk import largest
from photolode.core.types import F32, F64, I64, Bools, Floats
from photolode.pipeline.index.links import Links, carried
from photolode.pipeline.index.pairs import UNPROVED
from photolode.pipeline.index.snapshot import Snapshot
from photolode.pipeline.models.documents import document_odds
from photolode.pipeline.search import chains, verdict, watermarks
from photolode.pipeline.search.clues import COLUMN, Surroundings, clues_of, maps_of
from photolode.pipeline.search.query import Candidates, Judged, Query, Weighed

OF_VECTORS = "like the sure", "cosine", "near cosine", "far cosine", "document"
# The clues of a hit, as `clues.CLUES` has those of a pair.
HIT_CLUES = {
    "own odds": 1,
    "chain": 1,  # the best one's odds, times its overlap
    "overlap": 1,
    "hops": -1,
    "support": 1,
    "share of support": 1,
    "diffused": 1,
    "score": 1,
    "sure hits": 1,  # their number: whether the thing is there at all, and how often
    "likely neighbours": 1,  # the share of its edges in the graph that lead to such hits
    "sure neighbours": 1,
    "chained neighbours": 1,
    "close inliers": 1,
    "document": -1,
    **dict.fromkeys(("best odds", "links", "rank", "photos"), verdict.EITHER),
    **dict.fromkeys(OF_VECTORS[:-1], verdict.EITHER),
}

# What bears a hit out: the logarithm of its odds by the features alone, by all its own clues or by a chain.
_FEATURES_ODDS, _PROVING_ODDS, _CHAIN_ODDS = 1.0, 3.5, 2.0
_CHAIN_ANCHORS, _MANY_ANCHORS = 2, 7  # hits that are sure by their features: for a strong chain, and for any
_MOST_DOUBT = 1.5
_STEPS = 6  # along the graph, from the sure hits
_EXPANDED = 8  # sure hits that stand in for the query
_LEAST_POINTS, _LEAST_ODDS, _LEAST_OVERLAP = 5, -1.5, 0.2  # of a match or chain that shows where the thing is


def weigh(snapshot: Snapshot, query: Query, found: Candidates) -> Candidates:
    """Match the patches of the rows that have been verified, and weigh each one's own clues."""
    if not (new := [row for row in found.matches if row not in found.weighed]):
        return found
    rows, matches, probe = np.array(new), [found.matches[row] for row in new], found.probe
    patches = snapshot.local.patch_matches(probe.patches, rows, maps_of(matches))
    cosines = snapshot.vectors.cosines(query.vector, rows)
    around = found.surroundings or Surroundings.of(cosines, patches)
    own = dict(zip(new, matches, strict=True))
    marked = watermarks.witnesses(snapshot, probe.local, query.vector, own, probe.length)
    given = {
        "pasted": np.array([marked.get(row, 0) > 0 for row in new], float),
        "words": probe.word_shares(rows),
        "cosine": cosines,
        "document": verdict.chance(document_odds(snapshot.vectors.embedder, query.vector[None])),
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
    led = chains.follow(_links_of(snapshot, found.rows), np.where(shown, odds, -np.inf), boxes, maps)
    pairs = np.array([found.weighed[row].clues for row in rows])
    clues = _hit_clues(snapshot, query, found, pairs, led)
    # The other photos can add to a match, but hardly take from it. Documents all match each other a little.
    in_context = np.where(
        pairs[:, COLUMN["document"]] < 0.5, verdict.odds(snapshot, verdict.HIT, clues), -np.inf
    )
    confidence = verdict.chance(np.maximum(in_context, odds - _MOST_DOUBT))
    chained = (led.overlap >= _LEAST_OVERLAP) & ((odds < verdict.EVEN) | ~shown)
    boxes[chained], maps[chained] = led.boxes[chained], led.maps[chained]
    # However likely it is, a photo is not verified unless geometry bears that out and shows where.
    confidence = np.where(
        _are_borne_out(odds, pairs, led) & (shown | chained), confidence, np.minimum(confidence, UNPROVED)
    )
    judged = map(Judged, clues, confidence.tolist(), chained.tolist(), boxes, maps)
    return replace(found, judged=dict(zip(rows, judged, strict=True)))


def _are_borne_out(odds: F64, pairs: F32, led: chains.Chains) -> Bools:
    """In the end by local features. On a new kind of photo, the judges trust the network too far."""
    by_features = verdict.features_odds(pairs)
    anchors = np.count_nonzero((by_features > _FEATURES_ODDS) & (odds >= chains.SURE))
    return (
        (by_features > _FEATURES_ODDS)
        | ((odds > _PROVING_ODDS) & (by_features > verdict.EVEN))
        | ((led.odds * led.overlap > _CHAIN_ODDS) & (anchors >= _CHAIN_ANCHORS))
        | ((led.overlap >= _LEAST_OVERLAP) & (anchors >= _MANY_ANCHORS))
    )


def _links_of(snapshot: Snapshot, rows: I64) -> Links:
    """Both ways, by the places of the `rows`, which ascend."""
    firsts = np.cumsum([0, *map(len, snapshot.segments)])
    holders = np.unique(np.searchsorted(firsts, rows, "right") - 1)
    links = Links.join([snapshot.segments[n].links.found_by(rows) for n in holders.tolist()])
    places = np.searchsorted(rows[:-1], links.rows)
    return replace(links, rows=np.where(rows[places] == links.rows, places, -1)).both_ways()


def _hit_clues(snapshot: Snapshot, query: Query, found: Candidates, pairs: F32, led: chains.Chains) -> F32:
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
        "chained neighbours": walk @ np.maximum(sure, led.odds * led.overlap > 1),
    }
    named: dict[str, Floats] = {
        **{name: pairs[:, column] for name, column in COLUMN.items()},
        **{name: np.log(values + 0.01) for name, values in shares.items()},
        "own odds": odds.clip(-6, 12),
        "best odds": np.where(odds == best[1], best[0], best[1]).clip(verdict.HOPELESS, 6),
        "chain": led.odds * led.overlap,
        "overlap": led.overlap,
        "hops": np.where(led.hops, led.hops, 4),
        "support": np.log1p(led.support),
        "share of support": led.support / (led.links + 1),
        "links": np.log1p(led.links),
        "sure hits": np.full(len(odds), np.log1p(sure.sum())),
        "rank": np.log1p(np.argsort(np.argsort(-found.scores, kind="stable"))),
        "like the sure": (cosines * others).sum(axis=1) / others.sum(axis=1),
    }
    return np.stack([named[name] for name in HIT_CLUES], axis=1).astype(np.float32)
