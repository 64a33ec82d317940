"""Visual words: from an image's local descriptors to words and binary signatures.

A signature holds the signs of a residual along 128 random orthogonal directions, or 64 chosen ones. In a
`Bag` the residuals of each word are summed first, as ASMK* does (Tolias, Avrithis & Jégou 2013).

To find a descriptor's words without measuring them all, the words are themselves clustered into
cells, and only the nearest cells are searched.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from photolode.clustering.lloyd import kmeans
from photolode.core import arrayfile
from photolode.core.assign import Centers
from photolode.core.bytesearch import MOST_COLUMNS, ByteCenters
from photolode.core.checks import as_vectors
from photolode.core.distance import matmul
from photolode.core.errors import InputError
from photolode.core.jit import kernel
from photolode.core.pca import fit_pca, random_directions
from photolode.core.simd import bits, load, prefetch, splat
from photolode.core.threads import for_blocks, share
from photolode.core.types import F32, I32, I64, U16, U64, AnyArray, Direct, Ints, Reals, StrPath
from photolode.indexing.nested import Contents
from photolode.indexing.storable import Loadable

FILE_KIND = "vocabulary"
SIGNATURE_BITS, SHORT_BITS = 128, 64
_EVENING = 0.15  # the power of its variance by which an axis is divided
_ARRAYS = "centers", "cell_centers", "cell_of", "directions"
_PROBES = 16
_EXACT_UP_TO = 2048  # words


def runs(words: Ints) -> I64:
    """Where each run of equal words starts, and then the length."""
    return np.append(np.flatnonzero(np.diff(words, prepend=-1)), len(words))


def by_label(labels: Ints, count: int) -> tuple[I64, I64]:
    """The rows in the order of their labels, and where in it each of `count` labels starts; then the end."""
    order = np.argsort(labels, kind="stable")
    return order, np.searchsorted(labels[order], np.arange(count + 1))


def each_image(images: Iterable[ArrayLike]) -> Iterable[ArrayLike]:
    """Refuse one image's descriptors where several images are due."""
    if isinstance(images, np.ndarray) and images.ndim == 2:
        raise InputError("expected a list of images; pass one as [descriptors]")
    return images


@dataclass(frozen=True)
class Bag:
    """An image's entries in the inverted lists: one a word, or for Hamming embedding one a descriptor."""

    words: I32  # (n,) ascending
    counts: U16  # (n,) the word's descriptors, at its first entry; 0 at any others
    signatures: U64  # (n, width) as the match kernel makes them


@dataclass(frozen=True)
class Assignments:
    """An image's (descriptor, word) pairs, by ascending word."""

    words: I32  # (n,)
    descriptors: I32  # (n,) row numbers
    signatures: U64  # (n, bits / 64) of each pair's own residual
    bag: Bag  # for ASMK*


class Vocabulary(Loadable):
    """Visual words, which turn local descriptors into numbers. `len` counts them.

    Args:
        centers: (words, d), such as the `cluster_centers_` of an `AKM`. Word i is row i. They are copied.
        seed: of the signatures' random directions, and of the cells that speed up a large vocabulary.

    Raises:
        InputError: `centers` is empty, or no matrix of finite numbers.
    """

    _KIND = FILE_KIND

    def __init__(self, centers: ArrayLike, *, seed: int = 0) -> None:
        centers = as_vectors(centers, name="centers")
        if not len(centers):
            raise InputError("a vocabulary needs at least one word")
        self._quantizer = WordQuantizer.around(centers, seed)

    def __len__(self) -> int:
        return len(self.centers)

    @property
    def centers(self) -> Direct:
        """(words, d): uint8 if they were given so, else float32."""
        return self._quantizer.centers

    def predict(self, descriptors: ArrayLike) -> I32:
        """The word of each of the (n, d) `descriptors`.

        Returns:
            (n,) int32. Above 2,048 words only some cells are searched, which may miss the nearest word.

        Raises:
            InputError: `descriptors` is no matrix of finite numbers with the columns of the centres.
        """
        return self._quantizer.nearest(as_vectors(descriptors, self.centers.shape[1], "descriptors"), 1)[:, 0]

    def _contents(self) -> Contents:
        return self._quantizer.arrays, {}

    @classmethod
    def _restore(cls, file: arrayfile.ArrayFile) -> Self:
        vocabulary = cls.__new__(cls)
        vocabulary._quantizer = WordQuantizer.restore(file)
        return vocabulary


class WordQuantizer:
    """What does the work of a `Vocabulary`, for callers whose arrays are already checked."""

    def __init__(self, arrays: dict[str, AnyArray]) -> None:
        self.arrays = arrays  # those of a vocabulary's file

    def __len__(self) -> int:
        return len(self.centers)

    @classmethod
    def around(cls, centers: Reals, seed: int = 0) -> Self:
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

    def shortened(self) -> Self:
        """With signatures of half the size, which lose little: they mix only the words' principal axes.

        Along the lesser axes, a residual is mostly the noise between two views of one point.
        """
        rng, dim = np.random.default_rng(0), self.centers.shape[1]
        if len(self) <= 2 * dim or dim < SHORT_BITS:  # too few to show their axes
            directions = random_directions(dim, SHORT_BITS, rng)
        else:
            found = fit_pca(self.centers)
            variances = found.variances[:SHORT_BITS].clip(1e-3 * found.variances[0])
            mixing = random_directions(SHORT_BITS, SHORT_BITS, rng)
            directions = matmul(found.axes[:, :SHORT_BITS] * (variances[-1] / variances) ** _EVENING, mixing)
            directions /= np.linalg.norm(directions, axis=0)
        return type(self)(self.arrays | {"directions": directions})

    @classmethod
    def restore(cls, file: arrayfile.ArrayFile) -> Self:
        return cls({name: file.arrays[name] for name in _ARRAYS})

    def save(self, path: StrPath) -> None:
        """Write the file that `Vocabulary.load` opens."""
        arrayfile.write(path, FILE_KIND, self.arrays)

    @property
    def centers(self) -> Direct:
        return self.arrays["centers"]

    @property
    def bits(self) -> int:
        """Of a signature."""
        return self.arrays["directions"].shape[1]

    @cached_property
    def _finder(self) -> tuple[Centers, Centers, I64, I32]:
        """The cells, the words, where each cell starts in the last array, and the words by cell."""
        cells, cell_of = self.arrays["cell_centers"], self.arrays["cell_of"]
        order, offsets = by_label(cell_of, len(cells))
        return Centers(cells), Centers(self.centers), offsets, order.astype(np.int32)

    @cached_property
    def _byte_finder(self) -> tuple[ByteCenters, ByteCenters]:
        cells = self.arrays["cell_centers"].round().astype(np.uint8)
        return ByteCenters(cells), ByteCenters(
            self.centers.view(np.uint8), self.arrays["cell_of"], len(cells)
        )

    @cached_property
    def _projected(self) -> F32:
        return self.project(self.centers)

    @cached_property
    def _unprojection(self) -> F32:
        return np.ascontiguousarray(np.linalg.pinv(self.arrays["directions"]))

    def nearest(self, x: Reals, count: int, probes: int = _PROBES) -> I32:
        """(n, count) int32, nearest first; -1 where the searched cells held too few."""
        probes = min(probes, len(self.arrays["cell_centers"]))
        if x.dtype == self.centers.dtype == np.uint8 and x.shape[1] <= MOST_COLUMNS:
            (coarse, fine), found = self._byte_finder, np.empty((len(x), count), np.int32)

            def work(rows: slice) -> None:
                part = x[rows].view(np.uint8)
                found[rows] = fine.nearest(part, count, coarse.nearest(part, probes)[1])[1]

            for_blocks(work, len(x), min(share(len(x), 128), 8192))
            return found
        cells, words, offsets, members = self._finder
        probed = cells.nearest(x, probes)[1]
        return words.nearest_in_cells(x, count, probed, offsets, members)[1].astype(np.int32)

    def project(self, x: Reals) -> F32:
        return matmul(x, self.arrays["directions"])

    def encode(self, x: Reals, nearest: Ints) -> Assignments:
        return self.encode_projected(self.project(x), nearest)

    def encode_projected(self, x: F32, nearest: Ints) -> Assignments:
        keys = np.sort((nearest.astype(np.int64) << 32 | np.arange(len(x))[:, None]).ravel())
        keys = keys[np.searchsorted(keys, 0) :]
        words, rows = (keys >> 32).astype(np.int32), keys.astype(np.int32)
        starts = runs(words)
        single, summed = (np.empty((n, self.bits // 64), np.uint64) for n in (len(words), len(starts) - 1))
        _sign(x, self._projected, words, rows, starts, single, summed)
        counts = np.minimum(np.diff(starts), 65_535).astype(np.uint16)
        return Assignments(words, rows, single, Bag(words[starts[:-1]], counts, summed))

    def decode(self, words: Ints, signatures: U64, step: float) -> F32:
        """Descriptors with these words and signatures, whose residuals are `step` along each direction."""
        signs = np.unpackbits(np.ascontiguousarray(signatures).view(np.uint8), axis=1, bitorder="little")
        steps = signs * np.float32(2 * step) - np.float32(step)
        return self.centers[words] + matmul(steps, self._unprojection)


@kernel
def _sign(x: F32, centers: F32, words: I32, rows: I32, starts: I64, out_single: U64, out_summed: U64) -> None:
    """`x` and `centers` are projected. Pairs `starts[i]:starts[i + 1]` share a word."""
    zero, width = splat(np.float32(0), 64), x.shape[1]
    for run in range(len(out_summed)):
        for line in range(0, width, 16):
            ahead = np.int64(words[starts[min(run + 4, len(out_summed) - 1)]])
            prefetch(centers, ahead * width + line)
        for half in range(width // 64):
            center = load(centers, np.int64(words[starts[run]]) * width + 64 * half, 64)
            summed = zero
            for pair in range(starts[run], starts[run + 1]):
                residual = load(x, np.int64(rows[pair]) * width + 64 * half, 64) - center
                out_single[pair, half] = bits(zero <= residual)
                summed = summed + residual
            out_summed[run, half] = bits(zero <= summed)
