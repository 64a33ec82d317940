"""Score inverted lists by any of the kernels in `matchkernel`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from photolode.core.hamming import hamming_distances
from photolode.core.jit import kernel, subroutine
from photolode.core.segmented_array import SegmentedArray
from photolode.core.simd import at, bits, load, lowest_bit, prefetch, splat
from photolode.core.threads import for_blocks, share
from photolode.core.types import F32, I16, I32, I64, U16, U64, Float32
from photolode.indexing.matchkernel import UNIT, MatchKernel
from photolode.indexing.postings import MOST_IMAGES, Postings, Weights
from photolode.indexing.vocabulary import Bag

_LANES = 32


class Scorer:
    """A bag's cost follows the entries of its words: a part without any is passed over."""

    def __init__(self, parts: Sequence[Postings], weights: Weights, match: MatchKernel) -> None:
        lists = [(part.words, part.offsets, part.rows, part.counts, part.signatures) for part in parts]
        self._lists = SegmentedArray(lists, [len(part.ids) for part in parts])
        self._weights, self._match = weights, match

    def __call__(self, bag: Bag) -> tuple[I64, F32]:
        """The images that score above zero, as ascending places among the parts' ids; and their scores."""
        firsts, parts, selectivity = self._lists.firsts, self._lists.parts, self._match.selectivity
        idf_squared = self._weights.idf_squared[bag.words]
        factors = idf_squared * bag.counts if self._match.name == "bow" else idf_squared
        matches = self._match.own_matches(bag.counts, bag.signatures)
        own = (idf_squared * matches if len(matches) else idf_squared).sum()
        entries, query = int(self._weights.images[bag.words].sum()), (bag.words, factors, bag.signatures)

        found: dict[int, tuple[I64, F32]] = {}

        def work(some: slice) -> None:
            most = min(entries, firsts[some.stop] - firsts[some.start])
            rows, sums = np.empty(most, np.int64), np.empty(most, np.float32)
            count = _sum_parts(parts, firsts, some.start, some.stop, query, selectivity, rows, sums)
            norms = own * self._weights.self_scores[rows[:count]]
            found[some.start] = rows[:count], sums[:count] / np.sqrt(np.maximum(norms, 1e-20))

        for_blocks(work, len(firsts) - 1, share(len(firsts) - 1, 1))
        rows, scores = zip(*(found[start] for start in sorted(found)), strict=True)
        return np.concatenate(rows), np.concatenate(scores)


@kernel
def _sum_parts(
    parts: Any,
    firsts: I64,
    start: int,
    stop: int,
    query: tuple[I32, F32, U64],
    selectivity: F32,
    out_rows: I64,
    out_sums: F32,
) -> int:
    wanted, factors, queries = query
    sums = np.zeros(MOST_IMAGES, np.float32)  # for any 16-bit row, so that a damaged one is harmless
    starts, ends = np.empty(len(wanted), np.int64), np.empty(len(wanted), np.int64)
    distances, count = np.empty(256, np.uint64), 0
    for part in range(start, stop):
        words, offsets, rows, counts, signatures = parts[part]
        if not _find_lists(words, offsets, len(rows), wanted, starts, ends):
            continue
        if len(selectivity):
            _add_matches(factors, starts, ends, rows, signatures, queries, selectivity, distances, sums)
        elif queries.shape[1]:
            _add_cosines(factors, starts, ends, rows, signatures.view(np.int16), queries.view(np.int16), sums)
        else:
            _add_counts(factors, starts, ends, rows, counts, sums)
        size = firsts[part + 1] - firsts[part]
        for top in range(0, size, _LANES):
            scored = bits(splat(np.float32(0), _LANES) < load(sums, top, _LANES))
            while scored:
                row, scored = top + lowest_bit(scored), scored & scored - 1
                if row < size and count < len(out_rows):
                    out_rows[count], out_sums[count] = firsts[part] + row, sums[row]
                    count += 1
                sums[row] = 0
    return count


@subroutine
def _find_lists(words: I32, offsets: I64, entries: int, wanted: I32, out_starts: I64, out_ends: I64) -> int:
    """Both kinds of words ascend and the stored ones are distinct, so each lies at most its own gap beyond
    the last. Return how many were there.
    """
    low, last, found = 0, 0, 0
    for i in range(len(wanted)):
        word, likely = at(wanted, i), low + at(wanted, min(i + 6, len(wanted) - 1)) - last
        prefetch(words, likely)
        prefetch(offsets, likely)
        high = max(min(low + word - last, len(words)), low)
        if high > low and at(words, high - 1) < word:  # nearly every part has nearly every word
            low = high
        elif high > low + 8 and at(words, high - 8) < word:
            low = high - 7
        while low < high:
            middle = (low + high) >> 1
            low, high = (middle + 1, high) if at(words, middle) < word else (low, middle)
        out_starts[i] = out_ends[i] = 0
        if low < len(words) and at(words, low) == word:
            out_starts[i] = min(max(at(offsets, low), 0), entries)
            out_ends[i] = min(max(at(offsets, low + 1), 0), entries)
            found += 1
        last = word
    return found


@subroutine
def _add_counts(factors: F32, starts: I64, ends: I64, rows: U16, counts: U16, out: F32) -> None:
    for word in range(len(factors)):
        for entry in range(starts[word], ends[word]):
            out[at(rows, entry)] += factors[word] * at(counts, entry)


@subroutine
def _add_cosines(
    factors: F32, starts: I64, ends: I64, rows: U16, residuals: I16, queries: I16, out: F32
) -> None:
    width = queries.shape[1]
    for word in range(len(factors)):
        for entry in range(starts[word], ends[word]):
            dot: Float32 = np.float32(0)
            for i in range(width):
                dot += np.float32(at(residuals, entry * width + i)) * at(queries, word * width + i)
            out[at(rows, entry)] += factors[word] * (max(dot, 0) / UNIT**2) ** 3


@subroutine
def _add_matches(
    factors: F32,
    starts: I64,
    ends: I64,
    rows: U16,
    signatures: U64,
    queries: U64,
    selectivity: F32,
    distances: U64,
    out: F32,
) -> None:
    for word in range(len(factors)):
        ahead = min(word + 2, len(factors) - 1)
        prefetch(rows, starts[ahead])
        for entry in range(starts[ahead], min(ends[ahead], starts[ahead] + 64), 4):
            prefetch(signatures, signatures.shape[1] * entry)
        for first in range(starts[word], ends[word], len(distances)):
            count = min(len(distances), ends[word] - first)
            hamming_distances(signatures, first, first + count, queries[word], distances)
            for i in range(count):
                out[at(rows, first + i)] += factors[word] * at(selectivity, at(distances, i))
