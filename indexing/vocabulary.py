"""Visual words: from an image's local descriptors to words and binary signatures.

A signature holds the signs of a residual along 128 random orthogonal directions. In a `Bag` the
residuals of each word are summed first, as ASMK* does (Tolias, Avrithis & Jégou 2013).

To find a descriptor's words without measuring them all, the words are themselves clustered into
cells, and only the nearest cells are searched.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from photolode.clustering.lloyd import kmeans
from photolode.core import arrayfile
from photolode.core.assign import Centers
from photolode.core.bytesearch import MOST_COLUMNS, ByteCenters
from photolode.core.checks import as_vectors
from photolode.core.distance import matmul
from photolode.core.errors import InputError
from photolode.core.jit import kernel
from photolode.core.pca import random_directions
from photolode.core.simd import bits, load, prefetch, splat
from photolode.core.threads import for_blocks, share
from photolode.core.types import Array, StrPath
from photolode.indexing.nested import Contents
from photolode.indexing.storable import Loadable

FILE_KIND = "vocabulary"
SIGNATURE_BITS = 128
_ARRAYS = "centers", "cell_centers", "cell_of", "directions"
_PROBES = 16
_EXACT_UP_TO = 2048  # words


def runs(words: Array) -> Array:
    """Where each run of equal words starts, and then the length."""
    return np.append(np.flatnonzero(np.diff(words, prepend=-1)), len(words))


def each_image(images: Iterable[Any]) -> Iterable[Any]:
    """Refuse one image's descriptors where several images are due."""
    if isinstance(images, np.ndarray) and images.ndim == 2:
        raise InputError("expected a list of images; pass one as [descriptors]")
    return images


@dataclass(frozen=True)
class Bag:
    """An image's entries in the inverted lists: one a word, or for Hamming embedding one a descriptor."""

    words: Array  # (n,) int32, ascending
    counts: Array  # (n,) uint16: the word's descriptors, at its first entry; 0 at any others
    signatures: Array  # (n, width) uint64, as the match kernel makes them


@dataclass(frozen=True)
class Assignments:
    """An image's (descriptor, word) pairs, by ascending word."""

    words: Array  # (n,) int32
    descriptors: Array  # (n,) int32 row numbers
    signatures: Array  # (n, 2) uint64, of each pair's own residual
    bag: Bag  # for ASMK*


class Vocabulary(Loadable):
    """Word i is `centers[i]`: for instance the `cluster_centers_` of an `AKM`."""

    _KIND = FILE_KIND

    def __init__(self, centers: Any, *, seed: int = 0) -> None:
        centers = as_vectors(centers, name="centers")
        if not len(centers):
            raise InputError("a vocabulary needs at least one word")
        self._quantizer = WordQuantizer.around(centers, seed)

    def __len__(self) -> int:
        return len(self.centers)

    @property
    def centers(self) -> Array:
        return self._quantizer.centers

    def predict(self, descriptors: Any) -> Array:
        """The int32 word of each of (n, d) descriptors."""
        return self._quantizer.nearest(as_vectors(descriptors, self.centers.shape[1], "descriptors"), 1)[:, 0]

    def _contents(self) -> Contents:
        return self._quantizer.arrays, {}

    @classmethod
    def _restore(cls, file: arrayfile.ArrayFile) -> Self:
        vocabulary = cls.__new__(cls)
        vocabulary._quantizer = WordQuantizer.restore(file)
        return vocabulary

    def __getattr__(self, name: str) -> Any:  # TRANSITIONAL
        if name == "_quantizer" or name.startswith("__"):
            raise AttributeError(name)
        return getattr(self._quantizer, name)


class WordQuantizer:
    """What does the work of a `Vocabulary`, for callers whose arrays are already checked."""

    def __init__(self, arrays: dict[str, Array]) -> None:
        self.arrays = arrays  # those of a vocabulary's file

    def __len__(self) -> int:
        return len(self.centers)

    @classmethod
    def around(cls, centers: Array, seed: int = 0) -> Self:
        """Cluster the words into cells, and draw the directions of the signatures."""
        rng = np.random.default_rng(seed)
        cells = 1 if len(centers) <= _EXACT_UP_TO else round(2 * math.sqrt(len(centers)))
        coarse = kmeans(centers, cells, rng, rounds=10)
        arrays = {
            "centers": centers.astype(np.uint8 if centers.dtype == np.uint8 else np.float32, order="C"),
            "cell_centers": coarse.centers,
            "cell_of": coarse.labels,
            "directions": random_directions(centers.shape[1], SIGNATURE_BITS, rng),
        }
        return cls(arrays)

    @classmethod
    def restore(cls, file: arrayfile.ArrayFile) -> Self:
        return cls({name: file.arrays[name] for name in _ARRAYS})

    def save(self, path: StrPath) -> None:
        """Write the file that `Vocabulary.load` opens."""
        arrayfile.write(path, FILE_KIND, self.arrays)

    @property
    def centers(self) -> Array:
        return self.arrays["centers"]

    @cached_property
    def _finder(self) -> tuple[Centers, Centers, Array, Array]:
        """The cells, the words, where each cell starts in the last array, and the words by cell."""
        cells, cell_of = self.arrays["cell_centers"], self.arrays["cell_of"]
        order = np.argsort(cell_of, kind="stable")
        offsets = np.searchsorted(cell_of[order], np.arange(len(cells) + 1))
        return Centers(cells), Centers(self.centers), offsets, order.astype(np.int32)

    @cached_property
    def _byte_finder(self) -> tuple[ByteCenters, ByteCenters]:
        cells = self.arrays["cell_centers"].round().astype(np.uint8)
        return ByteCenters(cells), ByteCenters(self.centers, self.arrays["cell_of"], len(cells))

    @cached_property
    def _projected(self) -> Array:
        return self.project(self.centers)

    def nearest(self, x: Array, count: int, probes: int = _PROBES) -> Array:
        """(n, count) int32, nearest first; -1 where the searched cells held too few."""
        probes = min(probes, len(self.arrays["cell_centers"]))
        if x.dtype == self.centers.dtype == np.uint8 and x.shape[1] <= MOST_COLUMNS:
            (coarse, fine), found = self._byte_finder, np.empty((len(x), count), np.int32)

            def work(rows: slice) -> None:
                found[rows] = fine.nearest(x[rows], count, coarse.nearest(x[rows], probes)[1])[1]

            for_blocks(work, len(x), min(share(len(x), 128), 8192))
            return found
        cells, words, offsets, members = self._finder
        probed = cells.nearest(x, probes)[1]
        return words.nearest_in_cells(x, count, probed, offsets, members)[1].astype(np.int32)

    def project(self, x: Array) -> Array:
        return matmul(x, self.arrays["directions"])

    def encode(self, x: Array, nearest: Array) -> Assignments:
        return self.encode_projected(self.project(x), nearest)

    def encode_projected(self, x: Array, nearest: Array) -> Assignments:
        keys = np.sort((nearest.astype(np.int64) << 32 | np.arange(len(x))[:, None]).ravel())
        keys = keys[np.searchsorted(keys, 0) :]
        words, rows = (keys >> 32).astype(np.int32), keys.astype(np.int32)
        starts = runs(words)
        single, summed = np.empty((len(words), 2), np.uint64), np.empty((len(starts) - 1, 2), np.uint64)
        _sign(x, self._projected, words, rows, starts, single, summed)
        counts = np.minimum(np.diff(starts), 65_535).astype(np.uint16)
        return Assignments(words, rows, single, Bag(words[starts[:-1]], counts, summed))

    def decode(self, words: Array, signatures: Array, step: float) -> Array:
        """Descriptors with these words and signatures, whose residuals are `step` along each direction."""
        signs = np.unpackbits(np.ascontiguousarray(signatures).view(np.uint8), axis=1, bitorder="little")
        steps = signs * np.float32(2 * step) - np.float32(step)
        return self.centers[words] + matmul(steps, np.ascontiguousarray(self.arrays["directions"].T))

    _nearest_words, _project, _encode = nearest, project, encode  # TRANSITIONAL
    _encode_projected, _decode = encode_projected, decode  # TRANSITIONAL


@kernel
def _sign(
    x: Array, centers: Array, words: Array, rows: Array, starts: Array, out_single: Array, out_summed: Array
) -> None:
    """`x` and `centers` are projected. Pairs `starts[i]:starts[i + 1]` share a word."""
    zero = splat(np.float32(0), 64)
    for run in range(len(out_summed)):
        for line in range(0, SIGNATURE_BITS, 16):
            prefetch(
                centers, np.int64(words[starts[min(run + 4, len(out_summed) - 1)]]) * SIGNATURE_BITS + line
            )
        for half in range(2):
            center, summed = (
                load(centers, np.int64(words[starts[run]]) * SIGNATURE_BITS + 64 * half, 64),
                zero,
            )
            for pair in range(starts[run], starts[run + 1]):
                residual = load(x, np.int64(rows[pair]) * SIGNATURE_BITS + 64 * half, 64) - center
                out_single[pair, half] = bits(zero <= residual)
                summed = summed + residual
            out_summed[run, half] = bits(zero <= summed)
