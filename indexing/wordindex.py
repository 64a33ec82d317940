"""The inverted file of visual words, for the library's users."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Self

import numpy as np

from photolode.core import arrayfile
from photolode.core.checks import as_count, as_ids, as_vectors
from photolode.core.errors import InputError
from photolode.core.threads import blocks, imap
from photolode.core.topk import largest
from photolode.core.types import Array
from photolode.indexing.matchkernel import MatchKernel
from photolode.indexing.nested import Contents
from photolode.indexing.postings import MOST_IMAGES, Postings, Weights, mergeable
from photolode.indexing.scoring import Scorer
from photolode.indexing.storable import Loadable
from photolode.indexing.vocabulary import Bag, Vocabulary, each_image


class WordIndex(Loadable):
    """An image is an (n, d) array of local descriptors."""

    _KIND = "word index"

    def __init__(self, vocabulary: Vocabulary, *, scoring: str = "asmk-star") -> None:
        """`scoring` is "bow", "he", "asmk" or "asmk-star"."""
        if not isinstance(vocabulary, Vocabulary):
            raise InputError(f"expected a Vocabulary, got {type(vocabulary).__name__}")
        self._vocabulary = vocabulary
        self._kernel = MatchKernel(vocabulary._quantizer, scoring)
        self._parts: list[Postings] = []
        self._ready: tuple[Scorer, Array] | None = None  # with the ids of all parts

    def __len__(self) -> int:
        return sum(len(part.ids) for part in self._parts)

    @property
    def vocabulary(self) -> Vocabulary:
        return self._vocabulary

    @property
    def scoring(self) -> str:
        return self._kernel.name

    def fit(self, descriptors: Any) -> Self:
        """Learn the medians of "he" from some 20 descriptors a word. The other scorings need no fitting."""
        sample = self._checked(descriptors)
        if self._parts:
            raise InputError("this index already holds images; fit a new one")
        if self.scoring == "he":
            self._kernel = self._kernel.fitted(sample)
        return self

    def add(self, images: Iterable[Any], ids: Any = None) -> Self:
        """Keep images. Without `ids`, they are numbered on from `len(index)`."""
        bags = list(imap(lambda image: self._bag(image, 1), each_image(images)))
        names = as_ids(ids, len(bags), len(self))
        for some in blocks(len(bags), MOST_IMAGES):
            self._parts.append(Postings.of(bags[some], names[some]))
            if count := mergeable([len(part.ids) for part in self._parts], MOST_IMAGES):
                self._parts[-count:] = [Postings.merge(self._parts[-count:])]
        self._ready = None
        return self

    def search(self, descriptors: Any, k: int = 10, *, assignments: int = 1) -> tuple[Array, Array]:
        """The float32 scores, descending, and int64 ids of up to `k` images that score above zero.

        Each descriptor goes to its `assignments` nearest words. The ASMK paper takes 5.
        """
        bag, k = self._bag(descriptors, as_count(assignments, "assignments")), as_count(k, "k")
        if not self._parts:
            return np.empty(0, np.float32), np.empty(0, np.int64)
        scorer, ids = self._ready = self._ready or (
            Scorer(self._parts, Weights.of(self._parts, self._kernel), self._kernel),
            np.concatenate([part.ids for part in self._parts]),
        )
        rows, scores = scorer(bag)
        best = largest(scores, k)
        return scores[best], ids[rows[best]]

    def _contents(self) -> Contents:
        arrays, meta = self._kernel.contents()
        parts = arrayfile.grouped({str(n): part for n, part in enumerate(self._parts)})
        return arrays | parts, meta | {"parts": len(self._parts)}

    @classmethod
    def _restore(cls, file: arrayfile.ArrayFile) -> Self:
        index = cls(Vocabulary._restore(file))
        index._kernel = replace(MatchKernel.restore(file), vocabulary=index._kernel.vocabulary)
        index._parts = [file.group(Postings, str(n)) for n in range(file.meta["parts"])]
        return index

    def _bag(self, descriptors: Any, assignments: int) -> Bag:
        if self._kernel.needs_fit:
            raise InputError("Hamming embedding needs each word's medians: call fit with some descriptors")
        x, words = self._checked(descriptors), self._kernel.vocabulary
        return self._kernel.bag(x, words.encode(x, words.nearest(x, min(assignments, len(words)))))

    def _checked(self, descriptors: Any) -> Array:
        return as_vectors(descriptors, self.vocabulary.centers.shape[1], "descriptors")
