"""The global vectors' index: multi-LOPQ sized to the collection, or none while a plain scan is faster."""

import math

import numpy as np

from photolode.core.types import Array
from photolode.indexing.factory import create_index
from photolode.indexing.lopq import points_for_local_model
from photolode.indexing.vectorindex import VectorIndex

SCAN_UP_TO = 8192  # photos
TRAINING_VECTORS = 500_000
RERANKED = 2  # times the photos wanted are fetched by their codes, then ranked exactly

_DIM = 128
_BLOCKS = {4: 64, 8: 32}  # by bits: 32 bytes a photo either way
_HEADROOM = 2  # cells are uneven, so the mean one needs more than a local model's minimum


def spec_for(count: int, dim: int) -> str:
    """The finest grid whose rows and columns still get models of their own from `count` vectors."""
    kept = min(_DIM, dim // 4 * 4)

    def side_bits(bits: int) -> int:
        side = min(count / (_HEADROOM * points_for_local_model(kept // 2, bits)), math.sqrt(count))
        return int(math.log2(max(side, 1)))

    bits = 8 if side_bits(8) >= 5 else 4
    return f"PCA{kept},IMI2x{side_bits(bits)},LOPQ{math.gcd(_BLOCKS[bits], kept)}x{bits}"


def train(sample: Array) -> VectorIndex:
    index = create_index(spec_for(*sample.shape), sample.shape[1])
    least = index._method.traits.least_points
    return index.fit(np.resize(sample, (least, sample.shape[1])) if len(sample) < least else sample)


def candidates_for(count: int, wanted: int) -> int:
    """How many codes a search measures."""
    return max(4 * wanted, round(20 * math.sqrt(count)))
