"""Inverted lists of visual words, and the weights that follow from all of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Self

import numpy as np

from photolode.core.jit import kernel
from photolode.core.simd import at
from photolode.core.threads import imap
from photolode.core.types import F32, F64, I32, I64, U16, U32, U64, Ints
from photolode.indexing.matchkernel import MatchKernel
from photolode.indexing.vocabulary import Bag, runs

MOST_IMAGES = 65_536  # in a `Postings` whose rows are 16-bit; those of a larger one have 32 bits

_WEIGHED_TOGETHER = 1 << 22  # entries


@dataclass(frozen=True)
class Postings:
    """The inverted lists of some images. Word `words[i]` has the entries `offsets[i]:offsets[i + 1]`."""

    ids: I64  # (images,)
    words: I32  # ascending: those that occur
    offsets: I64
    rows: U16 | U32  # (entries,) indices into `ids`, ascending within a list
    counts: U16  # (entries,)
    signatures: U64  # (entries, width)

    @classmethod
    def invert(cls, ids: I64, words: I32, rows: U16 | U32, counts: U16, signatures: U64) -> Self:
        order = np.argsort(words, kind="stable")
        offsets = runs(words[order])
        return cls(ids, words[order[offsets[:-1]]], offsets, rows[order], counts[order], signatures[order])

    @classmethod
    def of(cls, bags: Sequence[Bag], ids: I64) -> Self:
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

    def pieces(self, entries: int) -> Iterator[Self]:
        """Runs of whole lists with about so many entries each. Nothing large is copied."""
        offsets = np.maximum.accumulate(self.offsets.clip(0, len(self.rows)))
        for first, end in pairwise(cuts(offsets, entries)):
            own = slice(offsets[first], offsets[end])
            lists = self.words[first:end], offsets[first : end + 1] - own.start
            yield type(self)(self.ids, *lists, self.rows[own], self.counts[own], self.signatures[own])


def row_type(images: int) -> np.dtype[np.uint16 | np.uint32]:
    return np.dtype(np.uint16 if images <= MOST_IMAGES else np.uint32)


def cuts(offsets: Ints, entries: int) -> list[int]:
    """The lists, from the first to past the last, at which to cut runs of about so many entries."""
    inner = np.searchsorted(offsets, np.arange(entries, offsets[-1], entries))
    return np.unique(np.r_[0, inner, len(offsets) - 1]).tolist()


@dataclass(frozen=True)
class Weights:
    """What depends on all the images, and so changes with each one that is added."""

    images: I32  # (words,) how many have each
    idf_squared: F32  # (words,) float32; 0 for a word that no image has
    self_scores: F32  # (images,)

    @classmethod
    def of(cls, parts: Sequence[Postings], match: MatchKernel, unrelated: int = 0) -> Self:
        """As if there were also so many `unrelated` images, which share no word."""
        images = _images(parts, match)
        total = max(unrelated + sum(len(part.ids) for part in parts), 1)
        idf_squared = ((np.log(total / np.maximum(images, 1)) * (images > 0)) ** 2).astype(np.float32)
        found = imap(partial(_self_scores, idf_squared, match), parts)
        return cls(images, idf_squared, np.concatenate([np.empty(0, np.float32), *found]))

    def extended(self, part: Postings, match: MatchKernel) -> Self:
        """With more images, under the idf of the earlier ones. That spares a pass over those."""
        scores = np.r_[self.self_scores, _self_scores(self.idf_squared, match, part)]
        return type(self)(self.images + _images([part], match), self.idf_squared, scores)


def _images(parts: Sequence[Postings], match: MatchKernel) -> I32:
    images = np.zeros(len(match.vocabulary), np.int32)
    for part in parts:
        if match.name == "he":
            for own in part.pieces(_WEIGHED_TOGETHER):
                images[own.words] += np.add.reduceat(own.counts > 0, own.offsets[:-1], dtype=np.int32)
        else:
            images[part.words] += np.diff(part.offsets)
    return images


def _self_scores(idf_squared: F32, match: MatchKernel, part: Postings) -> F32:
    sums = np.zeros(len(part.ids) + 1)  # the last takes any damaged row
    for own in part.pieces(_WEIGHED_TOGETHER):
        matches = match.own_matches(own.counts, own.signatures)
        _add_self_scores(idf_squared[own.words], own.offsets, own.rows, matches, sums)
    return sums[:-1].astype(np.float32)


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


@kernel
def _add_self_scores(factors: F32, offsets: I64, rows: U16 | U32, own: F32, out: F64) -> None:
    for word in range(len(factors)):
        for entry in range(offsets[word], offsets[word + 1]):
            row = min(int(at(rows, entry)), len(out) - 1)
            out[row] += factors[word] * (at(own, entry) if len(own) else 1)
