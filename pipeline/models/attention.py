"""A transformer's self-attention as a kernel. Both of its products multiply in 16-bit integers."""

import math

import numpy as np

from photolode.core.distance import BLOCK, ROWS, new_block, six_from, store_tile, tile
from photolode.core.jit import kernel, subroutine
from photolode.core.lanemath import maximum, power_of_two
from photolode.core.simd import (
    absolute,
    alternating,
    as_floats,
    as_shorts,
    at,
    load,
    nearest_whole,
    smallest,
    splat,
    store,
    total,
    view,
)
from photolode.core.threads import for_blocks, share
from photolode.core.types import F32, I32

HEAD = 64  # the width of an attention head; all widths are multiples of it

_PAIRS = HEAD // 2
_FULL = 32_000.0  # a query's or key's norm, a value's range and the sum of the shares: products fit an int32
_SHARPNESS = math.log2(math.e) / math.sqrt(HEAD)


def attend(mixed: F32, askers: int) -> F32:
    """Self-attention for the first `askers` tokens. A row of `mixed` is a query, a key and a value."""
    out = new_block(askers, mixed.shape[1] // 3, zeroed=False)
    heads, padded, pairs = out.shape[1] // HEAD, -(-len(mixed) // BLOCK) * BLOCK, (len(mixed) + 1) // 2

    def work(own: slice) -> None:
        keys = new_block(padded * _PAIRS // BLOCK).view(np.int32).reshape(-1, _PAIRS, BLOCK)
        values = new_block(pairs * HEAD // BLOCK).view(np.int32).reshape(-1, pairs, BLOCK)
        _attend(mixed, own.start, own.stop, keys, values, new_block(ROWS, padded), out)

    for_blocks(work, heads, share(heads, 1))
    return out


@subroutine
def _round(mixed: F32, start: int, out: I32, place: int) -> float:
    """A query or a key as pairs; return their unit."""
    own = load(mixed, start, HEAD)
    unit = math.sqrt(total(own * own) + 1e-24) / _FULL
    store(out, place, view(as_shorts(nearest_whole(own * (1 / unit))), np.int32))
    return unit


@subroutine
def _round_values(mixed: F32, start: int, out: I32, out_units: F32, place: int) -> None:
    """BLOCK channels of the values. A pair holds two tokens, and each channel has its unit."""
    count, width = mixed.shape
    largest = splat(np.float32(1e-20), BLOCK)
    for token in range(count):
        largest = maximum(largest, absolute(load(mixed, token * width + start, BLOCK)))
    store(out_units, place, largest * (1 / _FULL**2))
    scales = _FULL / largest
    for pair in range(len(out)):
        even = load(mixed, 2 * pair * width + start, BLOCK) * scales
        odd = load(mixed, min(2 * pair + 1, count - 1) * width + start, BLOCK) * scales
        both = alternating(as_shorts(nearest_whole(even)), as_shorts(nearest_whole(odd)))
        store(out, pair * BLOCK, view(both, np.int32))


@subroutine
def _share_out(scores: F32, count: int, out: I32, place: int) -> None:
    """The softmax of the first `count`, as pairs. It writes zeros for the others."""
    scores[count:] = -1e9
    highest, sums = load(scores, 0, BLOCK), splat(np.float32(0), BLOCK)
    for i in range(BLOCK, len(scores), BLOCK):
        highest = maximum(highest, load(scores, i, BLOCK))
    shift = smallest(0 - highest)
    for i in range(0, len(scores), BLOCK):
        found = power_of_two(load(scores, i, BLOCK) + shift)
        store(scores, i, found)
        sums = sums + found
    scale = np.float32(_FULL) / total(sums)
    for i in range(0, len(scores), BLOCK):
        store(out, place + i // 2, view(as_shorts(load(scores, i, BLOCK) * scale + 0.5), np.int32))


@kernel
def _attend(
    mixed: F32, first: int, last: int, out_keys: I32, out_values: I32, out_scores: F32, out: F32
) -> None:
    (askers, width), padded, pairs = out.shape, out_scores.shape[1], out_values.shape[1]
    queries, key = np.empty((askers, _PAIRS), np.int32), np.empty(_PAIRS, np.int32)
    query_units, key_units = np.empty(askers, np.float32), np.zeros(padded, np.float32)
    zeros, value_units = np.zeros(max(askers, ROWS), np.int32), np.empty(HEAD, np.float32)
    sums = np.empty((ROWS, BLOCK), np.int32)
    shares = np.empty((ROWS + BLOCK, pairs), np.int32)  # each row's padding spills into the next ones
    for head in range(first, last):
        for token in range(len(mixed)):
            start = 3 * width * token + head * HEAD
            if token < askers:
                query_units[token] = _round(mixed, start, queries, token * _PAIRS) * _SHARPNESS
            key_units[token] = _round(mixed, start + width, key, 0)
            for i in range(_PAIRS):
                store(out_keys[token // BLOCK], i * BLOCK + token % BLOCK, load(key, i, 1))
        for part in range(HEAD // BLOCK):
            start = 2 * width + head * HEAD + part * BLOCK
            _round_values(mixed, start, out_values[part], value_units, part * BLOCK)
        for top in range(0, askers, ROWS):
            for part in range(len(out_keys)):
                store_tile(sums, tile(out_keys[part], queries, six_from(top, askers - 1), zeros))
                for r in range(ROWS):
                    units = load(key_units, part * BLOCK, BLOCK) * at(query_units, min(top + r, askers - 1))
                    store(
                        out_scores, r * padded + part * BLOCK, as_floats(load(sums, r * BLOCK, BLOCK)) * units
                    )
            for r in range(ROWS):
                _share_out(out_scores[r], len(mixed), shares, r * pairs)
            for part in range(HEAD // BLOCK):
                store_tile(sums, tile(out_values[part], shares, six_from(0, ROWS), zeros))
                for r in range(min(ROWS, askers - top)):
                    found = as_floats(load(sums, r * BLOCK, BLOCK)) * load(value_units, part * BLOCK, BLOCK)
                    store(out, (top + r) * width + head * HEAD + part * BLOCK, found)
