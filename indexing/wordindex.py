"""The inverted file of visual words, for the library's users."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np

from photolode.core import arrayfile
from photolode.core.checks import as_count, as_ids
from photolode.core.errors import InputError
from photolode.core.threads import blocks
from photolode.core.topk import largest
from photolode.core.types import Array, StrPath
from photolode.indexing.postings import MOST_IMAGES, Postings, Weights, mergeable
from photolode.indexing.scoring import SCORINGS, Scorer
from photolode.indexing.vocabulary import Bag

FILE_KIND = "word index"


class WordIndex:
    """Images as bags from a `Vocabulary` of `words` words."""

    def __init__(self, words: int) -> None:
        self.words = as_count(words, "words")
        self._parts: list[Postings] = []
        self._ready: tuple[Scorer, Array] | None = None  # with the ids of all parts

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
        for images in blocks(len(bags), MOST_IMAGES):
            self._parts.append(Postings.of(bags[images], names[images]))
            if count := mergeable([len(part.ids) for part in self._parts], MOST_IMAGES):
                self._parts[-count:] = [Postings.merge(self._parts[-count:])]
        self._ready = None
        return self

    def search(self, bag: Bag, k: int = 10, scoring: str = "asmk*") -> tuple[Array, Array]:
        """The float32 scores, descending, and int64 ids of up to `k` images that score above zero."""
        self._check(bag)
        if scoring not in SCORINGS:
            raise InputError(f"scoring must be one of {', '.join(SCORINGS)}, got {scoring!r}")
        k = as_count(k, "k")
        if not self._parts:
            return np.empty(0, np.float32), np.empty(0, np.int64)
        scorer, ids = self._ready = self._ready or (
            Scorer(self._parts, Weights.of(self._parts, self.words)),
            np.concatenate([part.ids for part in self._parts]),
        )
        rows, scores = scorer(bag, scoring)
        best = largest(scores, k)
        return scores[best], ids[rows[best]]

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
