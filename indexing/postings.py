"""Inverted lists of visual words, and the weights that follow from all of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from photolode.core.jit import kernel
from photolode.core.simd import at
from photolode.core.threads import imap
from photolode.core.types import F32, F64, I32, I64, U16, U64, Bools
from photolode.indexing.matchkernel import MatchKernel
from photolode.indexing.vocabulary import Bag, runs

MOST_IMAGES = 65_536  # in one `Postings`, whose rows are 16-bit


@dataclass(frozen=True)
class Postings:
    """The inverted lists of some images. Word `words[i]` has the entries `offsets[i]:offsets[i + 1]`."""

    ids: I64  # (images,)
    words: I32  # ascending: those that occur
    offsets: I64
    rows: U16  # (entries,) indices into `ids`
    counts: U16  # (entries,)
    signatures: U64  # (entries, width)

    @classmethod
    def invert(cls, ids: I64, words: I32, rows: U16, counts: U16, signatures: U64) -> Self:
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

    def subset(self, kept: Bools) -> Self:
        """The images that the mask `kept` marks."""
        entries, words = kept[self.rows], self.words.repeat(np.diff(self.offsets))
        rows = (kept.cumsum() - 1).astype(np.uint16)[self.rows[entries]]
        return self.invert(
            self.ids[kept], words[entries], rows, self.counts[entries], self.signatures[entries]
        )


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
            images[part.words] += np.add.reduceat(part.counts > 0, part.offsets[:-1], dtype=np.int32)
        else:
            images[part.words] += np.diff(part.offsets)
    return images


def _self_scores(idf_squared: F32, match: MatchKernel, part: Postings) -> F32:
    sums, offsets = np.zeros(MOST_IMAGES), part.offsets.clip(0, len(part.rows))
    own = match.own_matches(part.counts, part.signatures)
    _add_self_scores(idf_squared[part.words], offsets, part.rows, own, sums)
    return sums[: len(part.ids)].astype(np.float32)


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
def _add_self_scores(factors: F32, offsets: I64, rows: U16, own: F32, out: F64) -> None:
    for word in range(len(factors)):
        for entry in range(offsets[word], offsets[word + 1]):
            out[at(rows, entry)] += factors[word] * (at(own, entry) if len(own) else 1)
