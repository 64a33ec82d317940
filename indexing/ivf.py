"""The inverted file (Jégou, Douze & Schmid 2011): IVFADC, I-OPQ and LOPQ, and lists of plain vectors.

A batch of queries is searched cell by cell, so that a cell's codes, rotation and codebooks are read
from memory once for all its visitors. Each query's nearest cell goes first, since what it finds there
rules out most of the rest.
"""

from abc import abstractmethod
from collections.abc import Callable

import numpy as np

from photolode.core import adc, fastscan
from photolode.core.assign import assign, nearest
from photolode.core.checks import floats
from photolode.core.distance import squared_distance
from photolode.core.jit import kernel
from photolode.core.screen import sort_visitors
from photolode.core.threads import for_blocks, share
from photolode.core.topk import Nearest, new_heaps, offer, pack, results
from photolode.core.types import F32, I32, I64, U8, U32, Direct, Progress, Reals
from photolode.indexing.entries import Entries, Layout, Rows
from photolode.indexing.exhaustive import ExhaustivePQ
from photolode.indexing.flat import VQ, Flat, coarse_centers
from photolode.indexing.lopq import CellQuantizers, Coding
from photolode.indexing.method import Method, Model, Options, Traits, check_blocks
from photolode.indexing.pq import POINTS_PER_CENTROID, sample

_OPTIONS = {"probes": 16}
_BATCH = 4096  # queries
_FEW = 4  # so few queries lose more by a second pass than they gain from its order

Scan = Callable[[I64, I32, I64], None]
"""Takes the offsets and rows of each cell's visitors, and their heaps."""


class _Inverted(Method):
    @abstractmethod
    def _scanner(self, model: Model, entries: Entries, queries: F32, rough: bool) -> Scan: ...

    def search(self, model: Model, entries: Entries, queries: Reals, k: int, options: Options) -> Nearest:
        heaps, centers = new_heaps(len(queries), k), model["centers"]

        def work(rows: slice) -> None:
            batch = floats(queries[rows])
            cells = nearest(batch, centers, min(options["probes"], len(centers)))[1]
            scan = self._scanner(model, entries, batch, options["rough"])
            for visits in (cells[:, :1], cells[:, 1:]) if len(batch) >= _FEW else (cells,):
                scan(*_visitors(np.ascontiguousarray(visits), len(centers)), heaps[rows])

        for_blocks(work, len(queries), min(share(len(queries), 16), _BATCH))
        return results(heaps)


class ResidualIVF(_Inverted):
    """Lists hold the codes of residuals, so a query needs a table for each cell."""

    def __init__(self, dim: int, cells: int, coding: Coding) -> None:
        check_blocks(coding.m, dim)
        self.dim, self._cells, self._coding = dim, cells, coding
        least, most = max(cells, 2**coding.bits), coding.most_points(cells, dim)
        self.traits = Traits(Layout(cells, interleaved=coding.bits == 4), _OPTIONS, coding.m, least, most)

    def fit(self, x: Reals, rng: np.random.Generator, progress: Progress) -> Model:
        centers = coarse_centers(x, self._cells, rng, progress)
        if not self._coding.local_rotations:
            x = sample(x, POINTS_PER_CENTROID << self._coding.bits, rng)
        return CellQuantizers.fit(x, centers, assign(x, centers)[0], self._coding, rng, progress).as_model()

    def is_sound(self, model: Model) -> bool:
        return CellQuantizers.within(model).is_sound(self._cells, self.dim, self._coding)

    def encode(self, model: Model, x: Reals) -> Rows:
        cells = assign(x, model["centers"])[0]
        return {"cells": cells, "codes": CellQuantizers.within(model).encode(x, cells)}

    def decode(self, model: Model, rows: Rows) -> F32:
        return CellQuantizers.within(model).decode(rows["cells"], rows["codes"])

    def local_share(self, model: Model) -> float | None:
        local = CellQuantizers.within(model).is_local(self._coding)
        return float(local.mean()) if self._coding.local_rotations else None

    def _scanner(self, model: Model, entries: Entries, queries: F32, rough: bool) -> Scan:
        fixed = queries, CellQuantizers.within(model), entries["offsets"], entries["codes"]
        if self._coding.bits == 8:
            return lambda *visits: _scan_bytes(*fixed, *visits)
        tables = fastscan.new_tables(1, self._coding.m)
        return lambda starts, visitors, heaps: _scan_nibbles(*fixed, rough, starts, visitors, heaps, tables)


class PlainIVF(_Inverted):
    """Lists hold whole vectors, or their 4-bit codes, for which one table serves a query in every cell."""

    def __init__(self, cells: int, inner: Flat | ExhaustivePQ) -> None:
        self.dim, self._inner, self._coarse = inner.dim, inner, VQ(inner.dim, cells)
        own, coarse = inner.traits, self._coarse.traits
        least, most = max(own.least_points, cells), max(own.most_points, coarse.most_points)
        self.traits = Traits(Layout(cells, own.layout.interleaved), _OPTIONS, own.blocks, least, most)

    def fit(self, x: Reals, rng: np.random.Generator, progress: Progress) -> Model:
        centers = coarse_centers(x, self.traits.layout.cells, rng, progress)
        return {"centers": centers} | self._inner.fit(x, rng, progress)

    def is_sound(self, model: Model) -> bool:
        return self._coarse.is_sound(model) and self._inner.is_sound(model)

    def encode(self, model: Model, x: Reals) -> Rows:
        return self._coarse.encode(model, x) | self._inner.encode(model, x)

    def decode(self, model: Model, rows: Rows) -> F32:
        return self._inner.decode(model, rows)

    def _scanner(self, model: Model, entries: Entries, queries: F32, rough: bool) -> Scan:
        if isinstance(self._inner, Flat):
            return lambda *visits: _scan_vectors(queries, entries["offsets"], entries["vectors"], *visits)
        tables = fastscan.query_tables(self._inner.rotated(model, queries), model["codebooks"], rough)
        return lambda *visits: _scan_with(tables, entries["offsets"], entries["codes"], rough, *visits)


@kernel
def _visitors(cells: I64, count: int) -> tuple[I64, I32]:
    starts, visitors = np.zeros(count + 2, np.int64), np.empty(cells.size, np.int32)
    sort_visitors(cells, starts, visitors)
    return starts, visitors


@kernel
def _scan_bytes(
    queries: F32,
    quantizers: adc.CellModels,
    offsets: U32,
    codes: U8,
    starts: I64,
    visitors: I32,
    out_heaps: I64,
) -> None:
    table, scratch = np.empty((codes.shape[1], 256), np.float32), np.empty((2, queries.shape[1]), np.float32)
    for cell in range(len(offsets) - 1):
        first, last = adc.span(offsets, cell)
        for q in visitors[starts[cell] : starts[cell + (first < last)]]:
            adc.fill_cell_table(queries[q], quantizers, cell, scratch, table)
            adc.scan(table, codes, first, last, out_heaps[q])


@kernel
def _scan_nibbles(
    queries: F32,
    quantizers: adc.CellModels,
    offsets: U32,
    groups: U8,
    rough: bool,
    starts: I64,
    visitors: I32,
    out_heaps: I64,
    out_tables: fastscan.Tables,
) -> None:
    sums, scratch = np.empty(fastscan.GROUP, np.uint16), np.empty((2, queries.shape[1]), np.float32)
    for cell in range(len(offsets) - 1):
        first, last = adc.span(offsets, cell)
        for q in visitors[starts[cell] : starts[cell + (first < last)]]:
            adc.fill_cell_table(queries[q], quantizers, cell, scratch, out_tables[0][0])
            fastscan.round_table(out_tables, 0, rough)
            fastscan.scan(out_tables, 0, groups, first, last, rough, out_heaps[q], sums)


@kernel
def _scan_with(
    tables: fastscan.Tables, offsets: U32, groups: U8, rough: bool, starts: I64, visitors: I32, out_heaps: I64
) -> None:
    sums = np.empty(fastscan.GROUP, np.uint16)
    for cell in range(len(offsets) - 1):
        first, last = adc.span(offsets, cell)
        for q in visitors[starts[cell] : starts[cell + 1]]:
            fastscan.scan(tables, q, groups, first, last, rough, out_heaps[q], sums)


@kernel
def _scan_vectors(
    queries: F32, offsets: U32, vectors: Direct, starts: I64, visitors: I32, out_heaps: I64
) -> None:
    for cell in range(len(offsets) - 1):
        for q in visitors[starts[cell] : starts[cell + 1]]:
            heap = out_heaps[q]
            for row in range(*adc.span(offsets, cell)):
                offer(heap, pack(squared_distance(queries, q, vectors, row), row))
