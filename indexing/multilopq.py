"""Multi-LOPQ (Kalantidis & Avrithis 2014) on the inverted multi-index (Babenko & Lempitsky 2012).

Each half of a vector has K coarse centroids, which make K² cells. A model for each cell would not
fit, so there is one for each row and each column: a vector's code is its first half under its row's
model, then its second half under its column's. A query rotates itself and builds a table once for
each row and column that it meets.
"""

from dataclasses import fields
from typing import ClassVar

import numpy as np

from photolode.core.adc import fill_table, sum_bytes, sum_nibbles
from photolode.core.checks import floats
from photolode.core.distance import row_times_matrix, squared_distance
from photolode.core.jit import kernel, subroutine
from photolode.core.multisequence import visit_cells
from photolode.core.simd import prefetch
from photolode.core.threads import for_blocks
from photolode.core.topk import distance_of, new_heaps, offer, pack, results
from photolode.core.types import Array
from photolode.indexing.lopq import LocalQuantizers
from photolode.indexing.vectorindex import Method

_PARTS = [field.name for field in fields(LocalQuantizers)]


class MultiLOPQ(Method):
    options: ClassVar[dict[str, int]] = {"candidates": 10_000}
    blocks = 2

    def __init__(self, side: int, m: int, bits: int, local_codebooks: bool) -> None:
        self.dim_multiple, self.least_points = m, max(side, 2**bits)
        self._side, self._m, self._bits, self._local_codebooks = side, m, bits, local_codebooks

    def fit(self, x: Array, rng: np.random.Generator) -> dict[str, Array]:
        halves = [
            LocalQuantizers.fit(half, self._side, self._m // 2, self._bits, rng, self._local_codebooks)
            for half in np.split(x, 2, axis=1)
        ]
        return {f"{part}_{h}": getattr(half, part) for h, half in enumerate(halves) for part in _PARTS}

    def encode(self, model: dict[str, Array], x: Array) -> dict[str, Array]:
        (row, first), (column, second) = map(LocalQuantizers.encode, _halves(model), np.split(x, 2, axis=1))
        return {"cells": row * self._side + column, "codes": np.hstack([first, second])}

    def store(self, model: dict[str, Array], rows: dict[str, Array]) -> dict[str, Array]:
        order = np.argsort(rows["cells"], kind="stable")
        offsets = np.zeros(self._side**2 + 1, np.uint32)
        cells, counts = np.unique(rows["cells"], return_counts=True)
        offsets[cells + 1] = counts
        return {
            "offsets": offsets.cumsum(out=offsets),
            "codes": rows["codes"][order],
            "ids": rows["ids"][order],
        }

    def rows(self, stored: dict[str, Array]) -> dict[str, Array]:
        counts = np.diff(stored["offsets"])
        cells = np.flatnonzero(counts).astype(np.int32)
        return {"cells": cells.repeat(counts[cells]), "codes": stored["codes"], "ids": stored["ids"]}

    def decode(self, model: dict[str, Array], rows: dict[str, Array]) -> Array:
        labels, codes = np.divmod(rows["cells"], self._side), np.split(rows["codes"], 2, axis=1)
        return np.hstack(list(map(LocalQuantizers.decode, _halves(model), labels, codes)))

    def search(
        self, model: dict[str, Array], stored: dict[str, Array], queries: Array, k: int, **options: int
    ) -> tuple[Array, Array]:
        heaps = new_heaps(len(queries), k)
        halves = tuple(tuple(model[f"{part}_{h}"] for part in _PARTS) for h in (0, 1))
        target = min(options["candidates"], len(stored["ids"]))

        def work(rows: slice) -> None:
            split = floats(queries[rows]).reshape(-1, queries.shape[1] // 2)
            _search(split, halves, stored["offsets"], stored["codes"], target, heaps[rows])

        for_blocks(work, len(queries), 64)
        return results(heaps)

    def local_share(self, model: dict[str, Array]) -> float:
        return float(np.mean([half.is_local for half in _halves(model)]))


def _halves(model: dict[str, Array]) -> list[LocalQuantizers]:
    return [LocalQuantizers(*(model[f"{part}_{h}"] for part in _PARTS)) for h in (0, 1)]


@subroutine
def _build_table(query: Array, half: tuple[Array, ...], label: int, scratch: Array, out: Array) -> None:
    centers, rotations, codebooks, rotation_of, codebook_of = half
    for i in range(len(query)):
        scratch[0, i] = query[i] - centers[label, i]
    row_times_matrix(scratch[0], rotations[rotation_of[label]], scratch[1])
    fill_table(scratch[1], codebooks[codebook_of[label]], out)


@subroutine
def _scan_cell(first: Array, second: Array, m: int, codes: Array, start: int, end: int, heap: Array) -> None:
    size = codes.shape[1] // 2
    bound = distance_of(heap[0])
    for row in range(start, end):
        if first.shape[1] == 256:
            distance = sum_bytes(first, m, codes, 2 * row * size)
            if distance <= bound:
                distance += sum_bytes(second, m, codes, (2 * row + 1) * size)
        else:
            distance = sum_nibbles(first, m, codes, 2 * row * size, 1)
            distance += sum_nibbles(second, m, codes, (2 * row + 1) * size, 1)
        if distance <= bound:
            offer(heap, pack(distance, row))
            bound = distance_of(heap[0])


@kernel
def _search(
    split: Array,
    halves: tuple[tuple[Array, ...], ...],
    offsets: Array,
    codes: Array,
    target: int,
    out_heaps: Array,
) -> None:
    """`split` has query q's halves in rows 2q and 2q + 1; `halves` has the fields of `LocalQuantizers`."""
    side, width = halves[0][0].shape
    _, m, _, entries = halves[0][2].shape
    keys, slots = np.empty((2, side), np.int64), np.empty((2, side), np.int64)
    done, queue = np.empty(side, np.int64), np.empty(side, np.int64)
    cells = np.empty(min(target, side * side), np.int64)
    tables = np.empty((2 * min(side, target), m, entries), np.float32)
    scratch = np.empty((2, width), np.float32)
    for q in range(len(out_heaps)):
        for h in range(2):
            for label in range(side):
                keys[h, label] = pack(squared_distance(split, 2 * q + h, halves[h][0], label), label)
            keys[h].sort()
        count = visit_cells(keys[0], keys[1], offsets, target, done, queue, cells)
        slots[:] = -1
        built = 0
        for c in range(count):
            prefetch(codes, np.int64(offsets[cells[min(c + 2, count - 1)]]) * codes.shape[1])
            labels = divmod(cells[c], side)
            for h in range(2):
                if slots[h, labels[h]] < 0:
                    _build_table(split[2 * q + h], halves[h], labels[h], scratch, tables[built])
                    slots[h, labels[h]] = built
                    built += 1
            first, second = tables[slots[0, labels[0]]], tables[slots[1, labels[1]]]
            start, end = int(offsets[cells[c]]), int(offsets[cells[c] + 1])
            if m == 8:  # a constant lets LLVM unroll the usual size
                _scan_cell(first, second, 8, codes, start, end, out_heaps[q])
            else:
                _scan_cell(first, second, m, codes, start, end, out_heaps[q])
