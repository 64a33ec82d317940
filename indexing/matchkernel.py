"""The match kernels of Tolias, Avrithis & Jégou 2013: what an image keeps of each word that it has.

Two images score Σ idf_c² · M(X_c, Y_c) over their shared words c, divided by the square roots of their
self-scores, with idf_c = ln(N / N_c).

    bow        M is the product of the counts, so the score is tf-idf's cosine (Sivic & Zisserman 2003).
    he         Hamming embedding (Jégou, Douze & Schmid 2008). Each descriptor has 64 bits: whether it lies
               above its word's median along each direction. M sums exp(-h² / 16²) over the pairs at
               distance h ≤ 24.
    asmk       The word's residuals are summed to a unit vector, kept as 16-bit integers. M = max(0, u)³ at
               cosine u.
    asmk-star  ASMK*. That sum keeps the b signs of the vocabulary's signatures, and u = 1 - 2h / b.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from photolode.core.arrayfile import ArrayFile
from photolode.core.distance import matmul
from photolode.core.errors import InputError
from photolode.core.jit import kernel
from photolode.core.simd import popcount
from photolode.core.threads import for_blocks
from photolode.core.types import F32, I64, U16, U64, Reals
from photolode.indexing.nested import Contents
from photolode.indexing.vocabulary import SIGNATURE_BITS, Assignments, Bag, WordQuantizer, by_label

UNIT = 32_767  # the length of an ASMK residual
_HE_BITS, _HE_THRESHOLD, _HE_SIGMA = 64, 24, 16
_HAMMING = np.arange(SIGNATURE_BITS + 1, dtype=np.float32)
SELECTIVITY = {  # M, by Hamming distance, for the kernels that have one
    "asmk-star": np.maximum(0, 1 - 2 * _HAMMING / SIGNATURE_BITS) ** 3,
    "he": np.exp(-np.square(_HAMMING / _HE_SIGMA)) * (_HAMMING <= _HE_THRESHOLD),
    "asmk": np.empty(0, np.float32),
    "bow": np.empty(0, np.float32),
}


@dataclass(frozen=True)
class MatchKernel:
    vocabulary: WordQuantizer
    name: str = "asmk-star"
    medians: F32 | None = None  # (words, 64) once "he" is fitted

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or self.name not in SELECTIVITY:
            raise InputError(f"scoring must be one of {', '.join(SELECTIVITY)}, got {self.name!r}")

    @property
    def needs_fit(self) -> bool:
        return self.name == "he" and self.medians is None

    @cached_property
    def selectivity(self) -> F32:
        own = SELECTIVITY[self.name]
        return own[:: SIGNATURE_BITS // self.vocabulary.bits].copy() if self.name == "asmk-star" else own

    def fitted(self, sample: Reals) -> Self:
        """With each word's medians. A word without a descriptor in the sample keeps its centre."""
        words = self.vocabulary.nearest(sample, 1)[:, 0]
        order, starts = by_label(words, len(self.vocabulary))
        medians = self._embedded(self.vocabulary.centers)

        def work(some: slice) -> None:
            own = starts[some.start : some.stop + 1]
            _medians(self._embedded(sample[order[own[0] : own[-1]]]), own - own[0], medians[some])

        for_blocks(work, len(medians), 1024)
        return replace(self, medians=medians)

    def bag(self, x: Reals, found: Assignments) -> Bag:
        """Of the descriptors `x`, which the vocabulary has encoded as `found`."""
        binary = found.bag
        if self.name == "asmk-star":
            return binary
        if self.name == "bow":
            return replace(binary, signatures=np.empty((len(binary.words), 0), np.uint64))
        starts = np.searchsorted(found.words, binary.words)
        if self.name == "he":
            assert self.medians is not None
            above = self._embedded(x)[found.descriptors] >= self.medians[found.words]
            counts = np.zeros(len(above), np.uint16)
            counts[starts] = binary.counts
            return Bag(found.words, counts, np.packbits(above, axis=1, bitorder="little").view(np.uint64))
        residuals = np.subtract(x[found.descriptors], self.vocabulary.centers[found.words], dtype=np.float32)
        sums = np.add.reduceat(residuals, starts, dtype=np.float64)
        sums[~sums.any(axis=1)] = 1  # as the sign of 0 is +1
        unit = np.zeros((len(sums), -(-x.shape[1] // 4) * 4), np.int16)
        unit[:, : x.shape[1]] = (sums * (UNIT / np.linalg.norm(sums, axis=1, keepdims=True))).round()
        return replace(binary, signatures=unit.view(np.uint64))

    def own_matches(self, counts: U16, signatures: U64) -> F32:
        """Each entry's part of M(X_c, X_c), for a bag or inverted lists. It is empty if that is always 1."""
        if self.name == "he":
            _pair_sums(counts, signatures, SELECTIVITY["he"], sums := np.zeros(len(counts), np.float32))
            return sums
        return np.square(counts, dtype=np.float32) if self.name == "bow" else np.empty(0, np.float32)

    def contents(self) -> Contents:
        """The arrays and meta of a file that holds it, with its vocabulary."""
        medians = {} if self.medians is None else {"medians": self.medians}
        return self.vocabulary.arrays | medians, {"scoring": self.name}

    @classmethod
    def restore(cls, file: ArrayFile) -> Self:
        return cls(WordQuantizer.restore(file), file.meta["scoring"], file.arrays.get("medians"))

    def _embedded(self, x: Reals) -> F32:
        return matmul(x, self.vocabulary.arrays["directions"][:, :_HE_BITS])


@kernel
def _medians(x: F32, starts: I64, out: F32) -> None:
    for word in range(len(out)):
        if starts[word] < starts[word + 1]:
            for column in range(out.shape[1]):
                out[word, column] = np.median(x[starts[word] : starts[word + 1], column])


@kernel
def _pair_sums(counts: U16, signatures: U64, selectivity: F32, out: F32) -> None:
    for first in range(len(counts)):
        last = min(first + counts[first], len(counts))
        for i in range(first, last):
            for j in range(first, last):
                out[first] += selectivity[popcount(signatures[i, 0] ^ signatures[j, 0])]
