"""The match graph, and diffusion over it (Zhou et al. 2003; Iscen, Tolias, Avrithis, Furon & Chum 2017)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from photolode.core.jit import kernel
from photolode.core.simd import at
from photolode.core.topk import largest
from photolode.core.types import F32, F64, I32, I64, Bools, Floats
from photolode.pipeline.index.edges import edges_of
from photolode.pipeline.index.pairs import SHARPNESS, Pairs

_ALPHA = 0.93
# Added to each degree. Without it, normalising makes the one weak edge of two lone photos as strong
# as any, and a little score that reaches them echoes between the two.
_LEAK = 0.3**SHARPNESS
_STEPS, _TOLERANCE = 50, 1e-5  # of the conjugate gradients
_REACH = 2000  # photos; diffusion sees no more, whatever the collection's size
_MOST_NARROW = 2**31 - 1


@dataclass(frozen=True)
class Graph:
    """D^-½ W D^-½ in compressed rows."""

    offsets: I32  # int64 if the edges are too many for that
    neighbours: I32
    weights: F32

    @classmethod
    def of(cls, pairs: Pairs | Sequence[Pairs], live: Bools) -> Self:
        """The `pairs` may be in parts, which are not copied."""
        counts, neighbours, weights = edges_of([pairs] if isinstance(pairs, Pairs) else pairs, live)
        offsets = np.append(0, counts.cumsum())
        offsets = offsets.astype(np.int32 if offsets[-1] <= _MOST_NARROW else np.int64)
        _normalise(offsets, neighbours, _LEAK, weights)
        return cls(offsets, neighbours, weights)

    @classmethod
    def without_edges(cls, rows: int) -> Self:
        return cls(np.zeros(rows + 1, np.int32), np.empty(0, np.int32), np.empty(0, np.float32))

    def walk(self, rows: I64) -> "Walk":
        """The share of each row's edges that leads to each of the other `rows`."""
        places = np.zeros(len(self.offsets) - 1, np.int32)
        places[rows] = np.arange(1, len(rows) + 1)
        starts, others, weights = _among(self.offsets, self.neighbours, self.weights, rows, places)
        shares = weights[: starts[-1]] / _degrees(self.offsets, self.weights, rows).repeat(np.diff(starts))
        return Walk(np.arange(len(rows)).repeat(np.diff(starts)), others[: starts[-1]], shares)

    def diffuse(self, seeds: I64, strengths: Floats) -> tuple[I64, F32]:
        """Solve (I - αS) f = y around the `seeds`; return those rows, ascending, and f."""
        whole = self.offsets, self.neighbours, self.weights
        places = np.zeros(len(self.offsets) - 1, np.int32)  # above 0 for a row that is reached
        rings, flow, room = [seeds.astype(np.int64)], strengths.astype(np.float64), _REACH - len(seeds)
        places[seeds] = 1
        while len(rings[-1]) and room > 0:
            rows, inflow = _inflow(*whole, rings[-1], flow, places)
            best = largest(inflow, room)
            rings.append(rows[best])
            places[rings[-1]], flow, room = 1, inflow[best], room - len(best)
        reached = np.sort(np.concatenate(rings))
        places[reached] = np.arange(1, len(reached) + 1)
        source = np.zeros(len(reached), np.float32)
        source[places[seeds] - 1] = strengths
        return reached, np.maximum(_solve(*_among(*whole, reached, places), source), 0)


@dataclass(frozen=True)
class Walk:
    """A sparse square matrix. Importing scipy's would take longer than a query."""

    rows: I64
    columns: I32
    shares: F64

    def __matmul__(self, values: Floats) -> F64:
        return np.bincount(self.rows, self.shares * values[self.columns], len(values)).astype(float)


@kernel
def _normalise(offsets: I32, neighbours: I32, leak: float, out_weights: F32) -> None:
    scale = np.empty(len(offsets) - 1, np.float32)
    for row in range(len(scale)):
        degree = leak
        for edge in range(offsets[row], offsets[row + 1]):
            degree += out_weights[edge]
        scale[row] = 1 / np.sqrt(degree)
    for row in range(len(scale)):
        for edge in range(offsets[row], offsets[row + 1]):
            out_weights[edge] *= scale[row] * scale[neighbours[edge]]


@kernel
def _degrees(offsets: I32, weights: F32, rows: I64) -> F64:
    found = np.full(len(rows), 1e-9)
    for i, row in enumerate(rows):
        for edge in range(offsets[row], offsets[row + 1]):
            found[i] += weights[edge]
    return found


@kernel
def _inflow(
    offsets: I32, neighbours: I32, weights: F32, ring: I64, flow: F64, out_places: I32
) -> tuple[I64, F64]:
    """The rows next to the `ring` whose place is 0, and what flows into each. Their places end as 0 again."""
    most = count = 0
    for row in ring:
        most += offsets[row + 1] - offsets[row]
    rows, inflow = np.empty(most, np.int64), np.zeros(most)
    for i, row in enumerate(ring):
        for edge in range(offsets[row], offsets[row + 1]):
            other, amount = neighbours[edge], flow[i] * weights[edge]
            if out_places[other] == 0 and amount > 0:
                rows[count], out_places[other] = other, -1 - count
                count += 1
            if out_places[other] < 0:
                inflow[-1 - out_places[other]] += amount
    for row in rows[:count]:
        out_places[row] = 0
    return rows[:count], inflow[:count]


@kernel
def _among(offsets: I32, neighbours: I32, weights: F32, rows: I64, places: I32) -> tuple[I64, I32, F32]:
    """The graph of these `rows` alone. `places` number them from 1."""
    most = count = 0
    for row in rows:
        most += offsets[row + 1] - offsets[row]
    starts, others, kept = (
        np.zeros(len(rows) + 1, np.int64),
        np.empty(most, np.int32),
        np.empty(most, np.float32),
    )
    for i, row in enumerate(rows):
        for edge in range(offsets[row], offsets[row + 1]):
            others[count], kept[count] = places[neighbours[edge]] - 1, weights[edge]
            count += others[count] >= 0
        starts[i + 1] = count
    return starts, others, kept


@kernel
def _solve(offsets: I64, neighbours: I32, weights: F32, source: F32) -> F32:
    """By conjugate gradients."""
    found, rest, direction, image = np.zeros_like(source), source.copy(), source.copy(), source.copy()
    size = 0.0
    for value in source:
        size += np.float64(value) ** 2
    enough = _TOLERANCE**2 * size
    for _ in range(_STEPS):
        if size <= enough:
            break
        curve, before, size = 0.0, size, 0.0
        for row in range(len(source)):
            near = np.float32(0)
            for edge in range(offsets[row], offsets[row + 1]):
                near += at(weights, edge) * at(direction, at(neighbours, edge))
            image[row] = direction[row] - _ALPHA * near
            curve += np.float64(direction[row]) * image[row]
        for row in range(len(source)):
            found[row] += before / curve * direction[row]
            rest[row] -= before / curve * image[row]
            size += np.float64(rest[row]) ** 2
        for row in range(len(source)):
            direction[row] = rest[row] + size / before * direction[row]
    return found
