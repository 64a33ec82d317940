"""Where the two photos of a likely pair lie on each other, so that a search can follow a chain of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from photolode.core.types import F32, F64, I32, Bools, Floats, Ints
from photolode.pipeline.features.verification import Match

_LEAST_AREA = 1e-9


@dataclass(frozen=True)
class Links:
    """By ascending first row. Positions are in shares of each photo's longer side."""

    rows: I32  # (n, 2)
    odds: F32  # the logarithm of the odds that both show one thing
    boxes: F32  # (n, 4): x1, y1, x2, y2 around what is shared, in the first photo
    maps: F32  # (n, 2, 3): affine, from the first photo to the second

    @classmethod
    def of(cls, row: int, others: Ints, odds: Floats, matches: Sequence[Match]) -> Self:
        return cls(
            np.c_[np.full(len(others), row), others].astype(np.int32),
            odds.astype(np.float32),
            np.array([match.box for match in matches], np.float32).reshape(-1, 4),
            np.array([match.map for match in matches], np.float32).reshape(-1, 2, 3),
        )

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        nothing = cls.of(0, np.empty(0, int), np.empty(0), [])
        return cls(
            *map(np.concatenate, zip(*(vars(part).values() for part in (nothing, *parts)), strict=True))
        )

    def subset(self, chosen: Bools | Ints) -> Self:
        places = np.flatnonzero(chosen) if chosen.dtype == bool else chosen
        return type(self)(*(values.take(places, axis=0) for values in vars(self).values()))

    def found_by(self, rows: Ints) -> Self:
        """Those that have one of these rows first."""
        starts, ends = (
            np.searchsorted(self.rows[:, 0], rows.astype(np.int32), side) for side in ("left", "right")
        )
        counts = ends - starts
        return self.subset(np.arange(counts.sum()) + (ends - counts.cumsum()).repeat(counts))

    def both_ways(self) -> Self:
        (a, b, x), (c, d, y) = self.maps.transpose(1, 2, 0)
        back = np.array([[d, -b, b * y - d * x], [-c, a, c * x - a * y]]) / np.maximum(
            a * d - b * c, _LEAST_AREA
        )
        boxes = carried(self.boxes, self.maps).astype(np.float32)
        return self.join([self, type(self)(self.rows[:, ::-1], self.odds, boxes, back.transpose(2, 0, 1))])


def carried(boxes: Floats, maps: Floats) -> F64:
    """Each box under its map, upright and with about the area that it has there."""
    middles, halves = (boxes[:, :2] + boxes[:, 2:]) / 2, (boxes[:, 2:] - boxes[:, :2]) / 2
    middles = np.einsum("nij,nj->ni", maps[:, :, :2], middles) + maps[:, :, 2]
    halves = np.sqrt(np.einsum("nij,nj->ni", maps[:, :, :2] ** 2, halves**2))
    return np.c_[middles - halves, middles + halves].astype(float)


def area(boxes: Floats) -> F64:
    return (boxes[:, 2:] - boxes[:, :2]).clip(0).prod(axis=1) + _LEAST_AREA
