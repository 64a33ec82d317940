"""What a transformer sees in each patch of a picture, in 32 bytes: the signs of the patch's token.

Two patches of one thing keep most of their signs by night and in another season, where SIFT finds nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from photolode.core.types import F32, F64, I32, I64, U8, U64, Bools, Floats

BITS = 256
WORDS = BITS // 64
MOST_PATCHES = 4096  # of one picture
_SHARED = 0.5  # so much of the picture's mean token is taken off; it stands for the light and the camera


@dataclass(frozen=True)
class Patches:
    codes: U64  # (rows, columns, WORDS)

    def __len__(self) -> int:
        return self.codes.size // WORDS

    @classmethod
    def of(cls, tokens: F32) -> Self:
        """From (rows, columns, width)."""
        kept = tokens[..., np.arange(BITS) * tokens.shape[2] // BITS]
        signs = kept > _SHARED * kept.mean(axis=(0, 1))
        return cls(np.ascontiguousarray(np.packbits(signs, axis=2)).view(np.uint64))

    @property
    def bits(self) -> U8:
        """(patches, BITS)."""
        return np.unpackbits(self.codes.reshape(-1, WORDS).view(np.uint8), axis=1)

    def at(self, points: Floats) -> I64:
        """The patch under each of (n, 2) `positions`."""
        rows, columns = self.codes.shape[:2]
        x, y = (points * max(rows, columns)).clip(0, (columns - 1, rows - 1)).astype(int).T
        return y * columns + x

    @cached_property
    def positions(self) -> F64:
        """(patches, 2): x and y of their middles, in shares of the longer side."""
        rows, columns = self.codes.shape[:2]
        return (np.stack(np.divmod(np.arange(len(self)), columns)[::-1], axis=1) + 0.5) / max(rows, columns)

    def mirrored(self) -> Self:
        """The network says much the same of a patch and of its mirror image."""
        return type(self)(np.ascontiguousarray(self.codes[:, ::-1]))

    def within(self, x1: float, y1: float, x2: float, y2: float) -> Self:
        """Those that lie mostly in a box, which is given in shares of the longer side."""
        side = max(self.codes.shape[:2])
        codes = self.codes[round(y1 * side) : round(y2 * side), round(x1 * side) : round(x2 * side)]
        return type(self)(np.ascontiguousarray(codes if codes.size else NO_PATCHES.codes))


NO_PATCHES = Patches(np.empty((0, 0, WORDS), np.uint64))


@dataclass(frozen=True)
class PatchTable:
    """Photo i has the codes `offsets[i]:offsets[i + 1]`, row after row of `columns[i]`. It may have none."""

    offsets: I64
    columns: I32
    codes: U64  # (n, WORDS)

    @classmethod
    def of(cls, photos: Sequence[Patches]) -> Self:
        return cls(
            np.cumsum([0, *map(len, photos)], dtype=np.int64),
            np.array([own.codes.shape[1] for own in photos], np.int32),
            np.concatenate([own.codes.reshape(-1, WORDS) for own in photos]),
        )

    @classmethod
    def blank(cls, photos: int) -> Self:
        return cls(
            np.zeros(photos + 1, np.int64), np.zeros(photos, np.int32), np.empty((0, WORDS), np.uint64)
        )

    @classmethod
    def join(cls, tables: Sequence[Self]) -> Self:
        counts = np.concatenate([np.diff(table.offsets) for table in tables])
        columns, codes = [table.columns for table in tables], [table.codes for table in tables]
        return cls(np.append(0, counts.cumsum()), np.concatenate(columns), np.concatenate(codes))

    def photo(self, row: int) -> Patches:
        """A copy, which keeps no file open."""
        codes = self.codes[slice(*self.offsets[row : row + 2])]
        return Patches(codes.reshape(-1, self.columns[row], WORDS).copy()) if len(codes) else NO_PATCHES

    def subset(self, kept: Bools) -> Self:
        """The photos that the mask `kept` marks."""
        counts = np.diff(self.offsets)
        codes = self.codes[kept.repeat(counts)]
        return type(self)(np.append(0, counts[kept].cumsum()), self.columns[kept], codes)
