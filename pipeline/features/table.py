"""What verification keeps of a photo's local features: 16 bytes each.

A key holds, from the top: the word (23 bits), x and y (12 each, in 4096ths of the photo's longer
side), the diameter (8, in 16ths of an octave below that side) and the angle (8). Beside it is the
64-bit signature of the feature's residual. Under a vocabulary of format 1, that has 128 bits.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from photolode.core.segmented_array import SegmentedArray
from photolode.core.types import F32, F64, I64, U64, Bools
from photolode.indexing.vocabulary import Assignments, WordQuantizer
from photolode.pipeline.features.sift import LocalFeatures

WORD_SHIFT = 40
FINEST = 147  # no diameter of a picture of up to 1,024 pixels is coded higher; only long ones are larger
_TYPICAL_RESIDUAL = 14  # of a descriptor from its word along one direction, in bytes


def frame_keys(frames: F32) -> I64:
    """The keys of `LocalFeatures.frames`, without words."""
    x, y, size, angle = frames.T
    fields = (
        ((x * 4096).clip(0, 4095), 28),
        ((y * 4096).clip(0, 4095), 16),
        ((-16 * np.log2(size)).round().clip(0, 255), 8),
        ((angle * (128 / np.pi)).round() % 256, 0),
    )
    return np.sum([values.astype(np.int64) << shift for values, shift in fields], axis=0)


@dataclass(frozen=True)
class FeatureTable:
    """Photo i has the features `offsets[i]:offsets[i + 1]`, by ascending word."""

    offsets: I64  # int64
    keys: I64  # (n,) int64
    signatures: U64  # (n, 1) or (n, 2) uint64

    @classmethod
    def of(cls, frames: F32, assignments: Assignments) -> Self:
        """One photo, from its `LocalFeatures.frames`."""
        keys = assignments.words.astype(np.int64) << WORD_SHIFT | frame_keys(frames)[assignments.descriptors]
        return cls(np.array([0, len(keys)]), keys, assignments.signatures)

    @classmethod
    def join(cls, tables: Sequence[Self]) -> Self:
        counts = np.concatenate([np.diff(table.offsets) for table in tables])
        keys, signatures = [table.keys for table in tables], [table.signatures for table in tables]
        return cls(np.append(0, counts.cumsum()), np.concatenate(keys), np.concatenate(signatures))

    @classmethod
    def segmented(cls, tables: Sequence[Self]) -> SegmentedArray:
        """Like `join` without a copy, for verification."""
        parts = [(table.offsets, table.keys, table.signatures) for table in tables]
        return SegmentedArray(parts, [len(table.offsets) - 1 for table in tables])

    def photo(self, row: int) -> Self:
        own = slice(*self.offsets[row : row + 2])
        return type(self)(np.array([0, len(self.keys[own])]), self.keys[own], self.signatures[own])

    @property
    def positions(self) -> F64:
        """(n, 2), in shares of the photo's longer side."""
        return (np.stack([self.keys >> 28 & 4095, self.keys >> 16 & 4095], axis=1) + 0.5) / 4096

    @property
    def length(self) -> float:
        """Of one photo: 1, or for a long one about how many times 1,024 pixels it was described at."""
        return 2 ** ((int((self.keys >> 8 & 255).max(initial=FINEST)) - FINEST) / 16)

    def restored(self, vocabulary: WordQuantizer) -> LocalFeatures:
        """Features that encode to nearly these keys: each word, moved along the signs of its signature.

        Their strengths are not stored, so the largest come first.
        """
        size, angle = 2 ** ((self.keys >> 8 & 255) / -16), (self.keys & 255) * (np.pi / 128)
        words = (self.keys >> WORD_SHIFT).clip(0, len(vocabulary) - 1)
        descriptors = vocabulary.decode(words, self.signatures, _TYPICAL_RESIDUAL)
        frames = np.c_[self.positions, size, angle].astype(np.float32)
        local = LocalFeatures(frames, descriptors.round().clip(0, 255).astype(np.uint8))
        return local.subset(np.argsort(-size, kind="stable"))

    def subset(self, kept: Bools) -> Self:
        """The photos that the mask `kept` marks."""
        counts = np.diff(self.offsets)
        features = kept.repeat(counts)
        return type(self)(np.append(0, counts[kept].cumsum()), self.keys[features], self.signatures[features])
