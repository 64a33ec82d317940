"""The inverted file of visual words, for the library's users."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from photolode.core import arrayfile
from photolode.core.checks import as_count, as_ids, as_vectors
from photolode.core.errors import InputError
from photolode.core.threads import blocks, imap
from photolode.core.topk import largest
from photolode.core.types import F32, I64, Reals
from photolode.indexing.matchkernel import MatchKernel
from photolode.indexing.nested import Contents
from photolode.indexing.postings import MOST_IMAGES, Postings, Weights, mergeable
from photolode.indexing.scoring import Scorer
from photolode.indexing.storable import Loadable
from photolode.indexing.vocabulary import Bag, Vocabulary, each_image


class WordIndex(Loadable):
    """Image search by an inverted file of visual words. An image is an (n, d) array of local descriptors.

    Args:
        vocabulary: the words.
        scoring: "bow" is tf-idf, and the smallest. "he" is Hamming embedding, and needs `fit`. "asmk" keeps
            each word's summed residual, and "asmk-star" only 128 signs of it, in far less memory. With a
            collection's vocabulary it keeps 64.

    Raises:
        InputError: either is none of those.
    """

    _KIND = "word index"

    def __init__(self, vocabulary: Vocabulary, *, scoring: str = "asmk-star") -> None:
        if not isinstance(vocabulary, Vocabulary):
            raise InputError(f"expected a Vocabulary, got {type(vocabulary).__name__}")
        self._vocabulary = vocabulary
        self._kernel = MatchKernel(vocabulary._quantizer, scoring)
        self._parts: list[Postings] = []
        self._ready: tuple[Scorer, I64] | None = None  # with the ids of all parts

    def __len__(self) -> int:
        return sum(len(part.ids) for part in self._parts)

    @property
    def vocabulary(self) -> Vocabulary:
        """Its words."""
        return self._vocabulary

    @property
    def scoring(self) -> str:
        """ "bow", "he", "asmk" or "asmk-star"."""
        return self._kernel.name

    def fit(self, descriptors: ArrayLike) -> Self:
        """Learn the medians of "he", and return this index. The other scorings need no fitting.

        Args:
            descriptors: (n, d), some 20 for each word.

        Raises:
            InputError: they do not suit the vocabulary, or the index already holds images.
        """
        sample = self._checked(descriptors)
        if self._parts:
            raise InputError("this index already holds images; fit a new one")
        if self.scoring == "he":
            self._kernel = self._kernel.fitted(sample)
        return self

    def add(self, images: Iterable[ArrayLike], ids: ArrayLike | None = None) -> Self:
        """Keep `images`, each an (n, d) array of descriptors, and return this index.

        Args:
            ids: a signed 64-bit integer other than -1 for each. By default they run on from `len(index)`.

        Raises:
            InputError: an image or the ids are not valid, or "he" has yet to be fitted. Nothing is added.
        """
        bags = list(imap(lambda image: self._bag(image, 1), each_image(images)))
        names = as_ids(ids, len(bags), len(self))
        for some in blocks(len(bags), MOST_IMAGES):
            self._parts.append(Postings.of(bags[some], names[some]))
            if count := mergeable([len(part.ids) for part in self._parts], MOST_IMAGES):
                self._parts[-count:] = [Postings.merge(self._parts[-count:])]
        self._ready = None
        return self

    def search(self, descriptors: ArrayLike, k: int = 10, *, assignments: int = 1) -> tuple[F32, I64]:
        """Find up to `k` images that score above zero against an image's (n, d) `descriptors`.

        Args:
            assignments: the nearest words that each descriptor asks. For recall, ASMK's paper takes 5.

        Returns:
            Their float32 scores, descending, and their int64 ids, both of one dimension.

        Raises:
            InputError: an argument is not valid, or "he" has yet to be fitted.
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

    def _bag(self, descriptors: ArrayLike, assignments: int) -> Bag:
        if self._kernel.needs_fit:
            raise InputError("Hamming embedding needs each word's medians: call fit with some descriptors")
        x, words = self._checked(descriptors), self._kernel.vocabulary
        return self._kernel.bag(x, words.encode(x, words.nearest(x, min(assignments, len(words)))))

    def _checked(self, descriptors: ArrayLike) -> Reals:
        return as_vectors(descriptors, self.vocabulary.centers.shape[1], "descriptors")
