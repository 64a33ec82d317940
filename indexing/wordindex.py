"""The inverted file of visual words, scored by tf-idf (Sivic & Zisserman 2003) or by ASMK*.

Both scores are Σ idf_c² · M(X_c, Y_c) over the shared words c, divided by the square roots of the
two images' self-scores, with idf_c = ln(N / N_c). For tf-idf, M is the product of the counts. For
ASMK* (Tolias, Avrithis & Jégou 2013), M = max(0, 1 - 2h / 128)³ at Hamming distance h.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from photolode.core import arrayfile
from photolode.core.checks import as_count, as_ids
from photolode.core.errors import InputError
from photolode.core.hamming import hamming_distances
from photolode.core.jit import kernel
from photolode.core.simd import at, prefetch
from photolode.core.threads import blocks, for_blocks, imap, share
from photolode.core.topk import largest
from photolode.core.types import Array, StrPath
from photolode.indexing.vocabulary import SIGNATURE_BITS, Bag, runs

FILE_KIND = "word index"
SCORINGS = ("asmk*", "tf-idf")
_MOST_IMAGES = 65_536  # in one `Postings`, whose rows are 16-bit
_SELECTIVITY = np.maximum(0, np.linspace(1, -1, SIGNATURE_BITS + 1, dtype=np.float32)) ** 3


@dataclass(frozen=True)
class Postings:
    """The inverted lists of some images. Word `words[i]` has the entries `offsets[i]:offsets[i + 1]`."""

    ids: Array  # (images,) int64
    words: Array  # int32, ascending: those that occur
    offsets: Array  # int64
    rows: Array  # (entries,) uint16 indices into `ids`
    counts: Array  # (entries,) uint16
    signatures: Array  # (entries, 2) uint64

    @classmethod
    def invert(cls, ids: Array, words: Array, rows: Array, counts: Array, signatures: Array) -> Self:
        order = np.argsort(words, kind="stable")
        offsets = runs(words[order])
        return cls(ids, words[order[offsets[:-1]]], offsets, rows[order], counts[order], signatures[order])

    @classmethod
    def of(cls, bags: Sequence[Bag], ids: Array) -> Self:
        rows = np.arange(len(bags)).astype(np.uint16).repeat([len(bag.words) for bag in bags])
        words, counts, signatures = map(
            np.concatenate, zip(*(vars(bag).values() for bag in bags), strict=True)
        )
        return cls.invert(ids, words, rows, counts, signatures)

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        firsts = np.cumsum([0] + [len(part.ids) for part in parts[:-1]]).tolist()
        columns = [
            (
                part.ids,
                part.words.repeat(np.diff(part.offsets)),
                part.rows + first,
                part.counts,
                part.signatures,
            )
            for part, first in zip(parts, firsts, strict=True)
        ]
        return cls.invert(*map(np.concatenate, zip(*columns, strict=True)))

    def subset(self, kept: Array) -> Self:
        """The images that the mask `kept` marks."""
        entries, words = kept[self.rows], self.words.repeat(np.diff(self.offsets))
        rows = (kept.cumsum() - 1).astype(np.uint16)[self.rows[entries]]
        return self.invert(
            self.ids[kept], words[entries], rows, self.counts[entries], self.signatures[entries]
        )


@dataclass(frozen=True)
class Weights:
    """What depends on all the images, and so changes with each one that is added."""

    images: Array  # (words,) int32: how many have each
    idf_squared: Array  # (words,) float32; 0 for a word that no image has
    self_scores: Array  # (2, images) float32, in the order of SCORINGS

    @classmethod
    def of(cls, parts: Sequence[Postings], words: int, unrelated: int = 0) -> Self:
        """As if there were also so many `unrelated` images, which share no word."""
        images = _images(parts, words)
        total = max(unrelated + sum(len(part.ids) for part in parts), 1)
        idf_squared = ((np.log(total / np.maximum(images, 1)) * (images > 0)) ** 2).astype(np.float32)
        found = imap(partial(_self_scores, idf_squared), parts)
        return cls(images, idf_squared, np.hstack([np.empty((2, 0), np.float32), *found]))

    def extended(self, part: Postings) -> Self:
        """With more images, under the idf of the earlier ones. That spares a pass over those."""
        scores = np.hstack([self.self_scores, _self_scores(self.idf_squared, part)])
        return type(self)(self.images + _images([part], len(self.images)), self.idf_squared, scores)


def _images(parts: Sequence[Postings], words: int) -> Array:
    images = np.zeros(words, np.int32)
    for part in parts:
        images[part.words] += np.diff(part.offsets)
    return images


def _self_scores(idf_squared: Array, part: Postings) -> Array:
    sums, offsets = np.zeros((_MOST_IMAGES, 2)), part.offsets.clip(0, len(part.rows))
    _add_self_scores(idf_squared[part.words], offsets, part.rows, part.counts, sums)
    return sums[: len(part.ids)].T.astype(np.float32, order="C")


class WordIndex:
    """Images as bags from a `Vocabulary` of `words` words."""

    def __init__(self, words: int) -> None:
        self.words = as_count(words, "words")
        self._parts: list[Postings] = []
        self._weights: Weights | None = None

    def __len__(self) -> int:
        return sum(len(part.ids) for part in self._parts)

    def add(self, bags: Iterable[Bag], ids: Any = None) -> Self:
        """Keep images. Without `ids`, they are numbered on from `len(index)`."""
        if isinstance(bags, Bag):
            raise InputError("add takes a list of bags; pass one as [bag]")
        bags = list(bags)
        names = as_ids(ids, len(bags), len(self))
        for bag in bags:
            self._check(bag)
        for images in blocks(len(bags), _MOST_IMAGES):
            self._parts.append(Postings.of(bags[images], names[images]))
            if count := mergeable([len(part.ids) for part in self._parts], _MOST_IMAGES):
                self._parts[-count:] = [Postings.merge(self._parts[-count:])]
        self._weights = None
        return self

    def search(self, bag: Bag, k: int = 10, scoring: str = "asmk*") -> tuple[Array, Array]:
        """The float32 scores, descending, and int64 ids of up to `k` images that score above zero."""
        self._check(bag)
        if scoring not in SCORINGS:
            raise InputError(f"scoring must be one of {', '.join(SCORINGS)}, got {scoring!r}")
        self._weights = self._weights or Weights.of(self._parts, self.words)
        scores = score(bag, self._parts, self._weights, scoring)
        best = largest(scores, as_count(k, "k"))
        best = best[scores[best] > 0]
        return scores[best], np.concatenate([np.empty(0, np.int64), *(part.ids for part in self._parts)])[
            best
        ]

    def save(self, path: StrPath) -> None:
        arrays = arrayfile.grouped({str(n): part for n, part in enumerate(self._parts)})
        arrayfile.write(path, FILE_KIND, arrays, {"words": self.words, "parts": len(self._parts)})

    @classmethod
    def load(cls, path: StrPath) -> Self:
        file = arrayfile.read(path, FILE_KIND)
        index = cls(file.meta["words"])
        index._parts = [file.group(Postings, str(n)) for n in range(file.meta["parts"])]
        return index

    def _check(self, bag: Bag) -> None:
        if not isinstance(bag, Bag):
            raise InputError(f"expected an image from Vocabulary.bag, got {type(bag).__name__}")
        if len(bag.words) and bag.words[-1] >= self.words:
            raise InputError(f"the bag has word {bag.words[-1]}, but this index is for {self.words} words")


def mergeable(sizes: Sequence[int], most: int) -> int:
    """How many of the last parts to merge, or 0, so that sizes keep halving and the parts stay few."""
    count = 1
    while (
        count < len(sizes)
        and sizes[-count - 1] < 2 * sum(sizes[-count:])
        and sum(sizes[-count - 1 :]) <= most
    ):
        count += 1
    return count if count > 1 else 0


def score(bag: Bag, parts: Sequence[Postings], weights: Weights, scoring: str = "asmk*") -> Array:
    """The score of every image, in the order of the parts' ids."""
    counted = scoring == "tf-idf"
    idf_squared = weights.idf_squared[bag.words]
    factors = idf_squared * bag.counts if counted else idf_squared
    sums = np.zeros(weights.self_scores.shape[1], np.float32)
    firsts = np.cumsum([0, *(len(part.ids) for part in parts)]).tolist()

    def work(own: slice) -> None:
        found = np.zeros(_MOST_IMAGES, np.float32)  # for any 16-bit row, so that a damaged one is harmless
        starts, ends = np.empty((2, len(bag.words)), np.int64)
        for part, first in zip(parts[own], firsts[own], strict=True):
            found[: len(part.ids)] = 0
            _find_lists(part.words, part.offsets, len(part.rows), bag.words, starts, ends)
            if counted:
                _add_counts(factors, starts, ends, part.rows, part.counts, found)
            else:
                _add_matches(
                    factors, starts, ends, part.rows, part.signatures, bag.signatures, _SELECTIVITY, found
                )
            sums[first : first + len(part.ids)] = found[: len(part.ids)]

    for_blocks(work, len(parts), share(len(parts), 1))
    own = (factors * bag.counts).sum() if counted else factors.sum()
    return sums / np.sqrt(np.maximum(own * weights.self_scores[SCORINGS.index(scoring)], 1e-20))


@kernel
def _find_lists(
    words: Array, offsets: Array, entries: int, wanted: Array, out_starts: Array, out_ends: Array
) -> None:
    """Both kinds of words ascend and are distinct, so each lies at most its own gap beyond the last."""
    low, last = 0, 0
    for i in range(len(wanted)):
        word = at(wanted, i)
        high = max(min(low + word - last, len(words)), low)
        if high > low and at(words, high - 1) < word:  # nearly every part has nearly every word
            low = high
        while low < high:
            middle = (low + high) >> 1
            low, high = (middle + 1, high) if at(words, middle) < word else (low, middle)
        out_starts[i] = out_ends[i] = 0
        if low < len(words) and at(words, low) == word:
            out_starts[i] = min(max(at(offsets, low), 0), entries)
            out_ends[i] = min(max(at(offsets, low + 1), 0), entries)
        last = word


@kernel
def _add_self_scores(factors: Array, offsets: Array, rows: Array, counts: Array, out: Array) -> None:
    for word in range(len(factors)):
        for entry in range(offsets[word], offsets[word + 1]):
            out[at(rows, entry), 0] += factors[word]
            out[at(rows, entry), 1] += factors[word] * at(counts, entry) * at(counts, entry)


@kernel
def _add_counts(factors: Array, starts: Array, ends: Array, rows: Array, counts: Array, out: Array) -> None:
    for word in range(len(factors)):
        for entry in range(starts[word], ends[word]):
            out[at(rows, entry)] += factors[word] * at(counts, entry)


@kernel
def _add_matches(
    factors: Array,
    starts: Array,
    ends: Array,
    rows: Array,
    signatures: Array,
    queries: Array,
    selectivity: Array,
    out: Array,
) -> None:
    distances = np.empty(256, np.uint64)
    for word in range(len(factors)):
        ahead = min(word + 2, len(factors) - 1)
        prefetch(rows, starts[ahead])
        for entry in range(starts[ahead], min(ends[ahead], starts[ahead] + 64), 4):
            prefetch(signatures, 2 * entry)
        for first in range(starts[word], ends[word], len(distances)):
            count = min(len(distances), ends[word] - first)
            hamming_distances(signatures, first, first + count, queries[word], distances)
            for i in range(count):
                out[at(rows, first + i)] += factors[word] * at(selectivity, at(distances, i))
