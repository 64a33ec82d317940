"""`Pairs.among(live).edges()` as each photo's list, for collections whose pairs do not fit in memory.

It goes twice through the photos, a block at a time. The first pass finds each photo's *bars*: how good a pair
must be to rank among its few, its nearest and its likely best. The second keeps the pairs that clear them.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np

from photolode.core.jit import kernel, subroutine
from photolode.core.types import F32, I32, I64, Bools
from photolode.indexing.postings import cuts
from photolode.pipeline.index.pairs import ALWAYS_KEPT, LIKELY, MOST_LIKELY, NEIGHBOURS, Pairs, edge_weights

_BLOCK = 1 << 24  # pairs' ends, at 12 bytes each

_Lists = tuple[I64, I64, I32, F32, F32]  # each row's start and end; the other rows, evidence and confidence


def edges_of(parts: Sequence[Pairs], live: Bools) -> tuple[I64, I32, F32]:
    """Each row's number of edges; and row after row, their other ends and their weights."""
    counts, places = np.zeros(len(live), np.int64), np.full(len(live), -1, np.int64)
    for part in parts:
        _count(part.rows, live, counts)
    offsets = np.append(0, counts.cumsum())
    spans = list(pairwise(cuts(offsets, _BLOCK)))

    @lru_cache(1)
    def lists(first: int, end: int) -> _Lists:
        starts, size = offsets[first:end] - offsets[first], offsets[end] - offsets[first]
        found = (
            starts.copy(),
            np.empty(size, np.int32),
            np.empty(size, np.float32),
            np.empty(size, np.float32),
        )
        for part in parts:
            _fill(part.rows, part.evidence, part.confidence, live, first, found)
        _once_each(starts, places, found)
        return starts, *found

    bars = np.empty((len(live), 3), np.int64)
    for first, end in spans:
        _find_bars(lists(first, end), np.array([ALWAYS_KEPT, NEIGHBOURS, MOST_LIKELY]), bars[first:end])
    others, weights = [], []
    for first, end in reversed(spans):
        _, _, other, evidence, confidence = own = lists(first, end)
        _choose(own, first, bars, LIKELY, counts[first:end], kept := np.zeros(len(other), bool))
        others.append(other[kept])
        weights.append(edge_weights(evidence[kept], confidence[kept]))
    lists.cache_clear()
    neighbours = np.concatenate([np.empty(0, np.int32), *others[::-1]])
    del others
    return counts, neighbours, np.concatenate([np.empty(0, np.float32), *weights[::-1]])


@kernel
def _count(rows: I32, live: Bools, out: I64) -> None:
    for pair in range(len(rows)):
        a, b = rows[pair, 0], rows[pair, 1]
        if live[a] and live[b]:
            out[a] += 1
            out[b] += 1


@kernel
def _fill(
    rows: I32, evidence: F32, confidence: F32, live: Bools, first: int, out: tuple[I64, I32, F32, F32]
) -> None:
    ends, others, evidences, confidences = out
    for pair in range(len(rows)):
        for side in range(2):
            own, other = rows[pair, side] - first, rows[pair, 1 - side]
            if 0 <= own < len(ends) and live[own + first] and live[other]:
                place = ends[own]
                others[place], evidences[place], confidences[place] = other, evidence[pair], confidence[pair]
                ends[own] = place + 1


@kernel
def _once_each(starts: I64, out_places: I64, out: tuple[I64, I32, F32, F32]) -> None:
    """With the better figures of a pair's two directions. The places end as -1 again."""
    ends, others, evidence, confidence = out
    for row in range(len(starts)):
        end = starts[row]
        for i in range(starts[row], ends[row]):
            other, own, sure = others[i], evidence[i], confidence[i]
            if out_places[other] < 0:
                out_places[other], others[end], evidence[end], confidence[end] = end, other, 0, 0
                end += 1
            place = out_places[other]
            evidence[place], confidence[place] = max(evidence[place], own), max(confidence[place], sure)
        ends[row] = end
        for i in range(starts[row], end):
            out_places[others[i]] = -1


@subroutine
def _standing(evidence_bits: int, other: int) -> np.int64:
    """Among a photo's pairs: by evidence, and then the earlier row first."""
    return np.int64(evidence_bits) << 32 | 0xFFFF_FFFF - np.int64(other)


@kernel
def _find_bars(lists: _Lists, ranks: I64, out: I64) -> None:
    """The standing of each row's pair at each of the ascending `ranks`, or -1 if it has too few."""
    starts, ends, others, evidence, _ = lists
    bits, best = evidence.view(np.int32), np.empty(ranks[-1] + 1, np.int64)
    for row in range(len(starts)):
        count = 0
        for i in range(starts[row], ends[row]):
            own, place = _standing(bits[i], others[i]), count
            while place and best[place - 1] < own:
                best[place] = best[place - 1]
                place -= 1
            best[place], count = own, min(count + 1, ranks[-1])
        for n in range(len(ranks)):
            out[row, n] = best[ranks[n] - 1] if count >= ranks[n] else -1


@kernel
def _choose(lists: _Lists, first: int, bars: I64, likely: float, out_counts: I64, out_kept: Bools) -> None:
    starts, ends, others, evidence, confidence = lists
    bits = evidence.view(np.int32)
    for n in range(len(starts)):
        row, count = first + n, 0
        for i in range(starts[n], ends[n]):
            other = others[i]
            here, there = _standing(bits[i], other), _standing(bits[i], row)
            out_kept[i] = (
                (here >= bars[row, 0] or there >= bars[other, 0])
                or (here >= bars[row, 1] and there >= bars[other, 1])
                or (confidence[i] >= likely and (here >= bars[row, 2] or there >= bars[other, 2]))
            )
            count += out_kept[i]
        out_counts[n] = count
