"""The two ways to learn classes from photos: NBNN on their RootSIFT, or an SVM on codebook features."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np
from PIL import Image

from photolode.core.arrayfile import ArrayFile
from photolode.core.types import F32, F64, I64, U8, Progress
from photolode.indexing import nested, svm
from photolode.indexing.codebookfeatures import CodebookFeatures
from photolode.indexing.method import is_floats
from photolode.indexing.nbnn import NBNN, LocalNBNN, chance_shares
from photolode.indexing.nested import require
from photolode.indexing.storable import contents_of, restore
from photolode.pipeline.features import sift

_SIFT = sift.SiftSettings()
_MOST_DESCRIPTORS = 5_000_000  # of all training photos; many photos each give fewer, their strongest
_UNIT = 512**2  # a RootSIFT descriptor's squared norm, in bytes

_LEAST_SIDE, _MOST_SIDE = 32, 64  # pixels, of the square that is encoded
_THINNEST = 4  # pixels of the reduced photo
_PLAIN = 2  # levels of 255; a photo whose colours span no more is blank
_MOST_CENTROIDS, _PATCHES_PER_WORD = 40, 20


@dataclass(frozen=True)
class Neighbours:
    model: NBNN | LocalNBNN

    side = _SIFT.side

    @staticmethod
    def extract(pixels: U8, photos: int = 1) -> U8:
        """For one of so many `photos` that are held together."""
        most = min(_SIFT.features, _MOST_DESCRIPTORS // photos)
        return sift.extract(pixels, replace(_SIFT, features=most)).descriptors

    @classmethod
    def fit(cls, method: str, photos: list[U8], labels: I64, progress: Progress) -> Self:
        return cls((NBNN() if method == "nbnn" else LocalNBNN()).fit(photos, labels, progress=progress))

    def scores(self, photos: list[U8]) -> F64:
        """(photos, classes); the highest wins. They start as minus the mean term of a unit-length descriptor.

        In local NBNN a class draws votes by its size alone, so its score is its lead over that share,
        in units of the spread that chance would give. With unequal sizes that departs from the paper.
        """
        votes = self.model.totals(photos) / [[-_UNIT * len(own)] for own in photos]
        if (shares := self._shares) is None:
            return votes
        return (votes - shares * votes.sum(axis=1, keepdims=True)) / np.sqrt(shares * (1 - shares))

    @cached_property
    def _shares(self) -> F64 | None:
        return chance_shares(self.model) if isinstance(self.model, LocalNBNN) else None

    def contents(self) -> nested.Contents:
        return contents_of(self.model)

    @classmethod
    def restored(cls, method: str, file: ArrayFile, classes: int) -> Self:
        model = restore(NBNN, file) if method == "nbnn" else restore(LocalNBNN, file)
        with nested.undamaged(file):
            require(len(model.classes_) == classes)
        return cls(model)


@dataclass(frozen=True)
class Patches:
    features: CodebookFeatures
    machine: svm.LinearSVM
    square: int  # the side to which each photo is squeezed

    side = _MOST_SIDE

    @staticmethod
    def extract(pixels: U8, photos: int = 1) -> U8:
        blank = min(pixels.shape[:2]) < _THINNEST or np.ptp(pixels, axis=(0, 1)).max() <= _PLAIN
        return pixels[:0] if blank else pixels

    @classmethod
    def fit(cls, method: str, photos: list[U8], labels: I64, progress: Progress) -> Self:
        square = max(int(np.median([max(pixels.shape[:2]) for pixels in photos])), _LEAST_SIDE)
        images = _squeezed(photos, square)
        centroids = min(math.isqrt(len(photos) * square**2 // _PATCHES_PER_WORD), _MOST_CENTROIDS)
        features = CodebookFeatures(method, centroids**2).fit(images, progress=progress)
        x = features.encode(images, progress=progress)
        return cls(features, svm.LinearSVM.fit(x, labels, svm.choose_cost(x, labels, progress)), square)

    def scores(self, photos: list[U8]) -> F32:
        return self.machine.scores(self.features.encode(_squeezed(photos, self.square)))

    def contents(self) -> nested.Contents:
        return nested.join([contents_of(self.features), (vars(self.machine), {})], square=self.square)

    @classmethod
    def restored(cls, method: str, file: ArrayFile, classes: int) -> Self:
        with nested.undamaged(file):
            first, second = nested.split(file)
            own = cls(restore(CodebookFeatures, first), svm.LinearSVM(**second.arrays), file.meta["square"])
            require(is_floats(own.machine.weights, 4 * own.features.words, classes))
            require(is_floats(own.machine.bias, classes) and own.square in range(_LEAST_SIDE, _MOST_SIDE + 1))
        return own


Learner: TypeAlias = Neighbours | Patches


def learner_of(method: str) -> type[Neighbours] | type[Patches]:
    return Neighbours if method.endswith("nbnn") else Patches


def _squeezed(photos: list[U8], side: int) -> U8:
    resized = (Image.fromarray(own).resize((side, side), Image.Resampling.BICUBIC) for own in photos)
    return np.stack(list(map(np.asarray, resized)))
