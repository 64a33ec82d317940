"""One vector for an image from its local descriptors: VLAD, and the Fisher vector.

VLAD (Jégou, Douze, Schmid & Pérez 2010) sums each word's residuals. The Fisher vector (Perronnin, Sánchez &
Mensink 2010) holds the gradients of a diagonal Gaussian mixture by its means and deviations: for N
descriptors with posteriors γ and z = (x - μ_k) / σ_k, Σγz / (N√π_k) and Σγ(z² - 1) / (N√(2π_k)). Its
descriptors are first turned to their principal axes, since a diagonal mixture cannot model correlations.

Both then take a signed power and unit length and, if asked, the principal axes of the training images.
"""

from abc import abstractmethod
from collections.abc import Iterable
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from photolode.clustering.lloyd import kmeans, means
from photolode.core import arrayfile
from photolode.core.assign import assign
from photolode.core.checks import as_count, as_number, as_vectors, floats
from photolode.core.distance import matmul
from photolode.core.errors import InputError
from photolode.core.pca import fit_pca
from photolode.core.threads import blocks, imap
from photolode.core.types import F32, F64, Floats, Reals
from photolode.indexing.nested import Contents
from photolode.indexing.storable import Loadable
from photolode.indexing.vocabulary import each_image

SAMPLES_PER_WORD = 1000
_ROUNDS, _TOLERANCE = 50, 1e-4  # of EM; the least gain in a descriptor's log-likelihood
_LEAST_SPREAD = 1e-4  # of unit vectors along an axis; below it is rounding
_BLOCK = 4096  # descriptors


class Aggregator(Loadable):
    """What `VLAD` and `FisherVector` share. An image is an (n, d) array of descriptors, of any real type."""

    def __init__(self, words: int = 64, *, dim: int | None = None, power: float = 0.5, seed: int = 0) -> None:
        self.words, self.power = as_count(words, "words"), as_number(power, "power", 1)
        self.dim, self.seed = None if dim is None else as_count(dim, "dim"), as_count(seed, "seed", 0)
        self._arrays: dict[str, Floats] = {}

    def fit(self, images: Iterable[ArrayLike]) -> Self:
        """Learn the words and, with `dim`, the principal axes; return this model.

        Args:
            images: an (n, d) array of any real type for each image, with a row for each descriptor. n may
                differ between images, and d may not. With `dim`, give several times `dim` images: a few span
                so few axes that all other images look alike there, and the axes beyond those stay zero.

        Raises:
            InputError: the images differ in their columns or have fewer descriptors than `words`, or `dim`
                is longer than the whole vector.
        """
        checked = [as_vectors(image, name="an image's descriptors") for image in each_image(images)]
        if len({image.shape[1] for image in checked}) > 1:
            raise InputError("the images' descriptors must all have the same number of columns")
        if (total := sum(map(len, checked))) < self.words:
            raise InputError(f"{self.words} words need at least as many descriptors, got {total}")
        rng, kept = np.random.default_rng(self.seed), SAMPLES_PER_WORD * self.words / total
        sample = np.concatenate([image[rng.random(len(image)) < kept] for image in checked])
        fit_on_sample(self, sample, checked)
        return self

    def encode(self, images: Iterable[ArrayLike]) -> F32:
        """Turn each of the `images` into one vector.

        Args:
            images: an (n, d) array of any real type for each image. n may be 0, and d is as in `fit`.

        Returns:
            (images, dim or the whole length) float32 of unit length; zeros for one without descriptors.

        Raises:
            InputError: an image lacks the columns that `fit` saw, or the model has yet to be fitted.
        """
        if not self._arrays:
            raise InputError(f"fit this {type(self).__name__} before you encode with it")
        columns = len(self._arrays["origin"])
        found = imap(
            lambda image: self._encode(as_vectors(image, columns, "an image's descriptors")),
            each_image(images),
        )
        return np.fromiter(found, np.dtype((np.float32, self.dim or self._length)))

    def _contents(self) -> Contents:
        return self._arrays, {name: value for name, value in vars(self).items() if not name.startswith("_")}

    @classmethod
    def _restore(cls, file: arrayfile.ArrayFile) -> Self:
        model = cls(**file.meta)
        model._arrays = dict(file.arrays)
        return model

    def _encode(self, x: Reals) -> F32:
        if self.dim is None:
            return self._whole(x)
        if not len(x):
            return np.zeros(self.dim, np.float32)
        along = np.einsum("ij,j->i", self._arrays["axes"], self._whole(x) - self._arrays["mean"])
        return _unit(np.pad(along, (0, self.dim - len(along))))

    def _whole(self, x: Reals) -> F32:
        sums = self._sums(x).ravel()
        return _unit(np.sign(sums) * np.abs(sums) ** self.power)

    @property
    def _length(self) -> int:
        return self._sums(self._arrays["origin"][None]).size

    @abstractmethod
    def _learn(self, sample: Reals, rng: np.random.Generator) -> None: ...

    @abstractmethod
    def _sums(self, x: Reals) -> F64:
        """Before any normalisation."""


class VLAD(Aggregator):
    """One vector for an image, of `words` times d values: each word's summed residuals (Jégou et al. 2010).

    Args:
        words: of its small vocabulary. More words tell more images apart, in a longer vector.
        dim: the principal axes that are kept; None keeps the whole vector.
        power: from 0 to 1, the signed power that damps repeated patterns; 1 changes nothing.
        seed: of the training.

    Raises:
        InputError: one of these is out of its range.
    """

    _KIND = "vlad"

    def _learn(self, sample: Reals, rng: np.random.Generator) -> None:
        self._arrays["centers"] = kmeans(sample, self.words, rng).centers

    def _sums(self, x: Reals) -> F64:
        found, counts = means(x, assign(x, self._arrays["centers"])[0], self.words)
        return (found - self._arrays["centers"]) * counts[:, None]


class FisherVector(Aggregator):
    """One vector for an image, of 2 · `words` · `descriptor_dim` values (Perronnin et al. 2010).

    Args:
        words, dim, power, seed: as for `VLAD`, with its errors. A word is a Gaussian.
        descriptor_dim: the principal axes of the descriptors that are kept, as far as they have so many.
    """

    _KIND = "fisher vector"

    def __init__(
        self,
        words: int = 64,
        *,
        dim: int | None = None,
        power: float = 0.5,
        seed: int = 0,
        descriptor_dim: int = 64,
    ) -> None:
        super().__init__(words, dim=dim, power=power, seed=seed)
        self.descriptor_dim = as_count(descriptor_dim, "descriptor_dim")

    def _learn(self, sample: Reals, rng: np.random.Generator) -> None:
        pca = fit_pca(sample)
        spread = np.sqrt(pca.variances[0]) if pca.variances[0] > 1e-30 else 1  # so that squares suit float32
        self._arrays["turn"] = floats(pca.axes[:, : self.descriptor_dim] / spread)
        x = self._turned(sample)
        labels = kmeans(x, self.words, rng, rounds=10).labels
        moments, counts = means(np.c_[x, x * x], labels, self.words)
        sums, last = np.c_[counts, moments * counts[:, None]], -np.inf
        for _ in range(_ROUNDS):
            counts = np.maximum(sums[:, :1], 1e-10)
            centers, squares = np.hsplit(sums[:, 1:] / counts, 2)
            self._arrays |= {
                "weights": np.maximum(counts[:, 0] / len(x), 1e-6),
                "centers": centers,
                "variances": np.maximum(squares - centers**2, 1e-4),
            }
            sums, likelihood = self._expect(x)
            if likelihood - last < _TOLERANCE * len(x):
                break
            last = likelihood

    def _sums(self, x: Reals) -> F64:
        weights, centers, variances = (self._arrays[name] for name in ("weights", "centers", "variances"))
        counts, first, second = np.hsplit(self._expect(self._turned(x))[0], [1, 1 + centers.shape[1]])
        by_mean = (first - counts * centers) / np.sqrt(variances)
        by_deviation = (second - 2 * centers * first + counts * centers**2) / variances - counts
        return np.c_[by_mean, by_deviation / np.sqrt(2)] / (max(len(x), 1) * np.sqrt(weights)[:, None])

    def _turned(self, x: Reals) -> F32:
        return matmul(x - self._arrays["origin"], self._arrays["turn"])

    def _expect(self, x: F32) -> tuple[F64, float]:
        """Each Gaussian's Σγ, Σγx and Σγx² side by side; and the log-likelihood, up to a constant."""
        weights, centers, variances = (self._arrays[name] for name in ("weights", "centers", "variances"))
        offsets = np.log(weights) - (np.log(variances) + centers**2 / variances).sum(axis=1) / 2
        factors = np.c_[offsets, centers / variances, -0.5 / variances].T

        def work(rows: slice) -> tuple[F32, float]:
            powers = np.c_[np.ones(len(x[rows]), np.float32), x[rows], x[rows] ** 2]
            logs = matmul(powers, factors)
            peaks = logs.max(axis=1, keepdims=True)
            shares = np.exp(np.maximum(logs - peaks, -40))  # smaller ones would be slow denormals
            totals = shares.sum(axis=1, keepdims=True)
            return matmul((shares / totals).T, powers), float((peaks + np.log(totals)).sum(dtype=np.float64))

        sums, likelihood = np.zeros(factors.shape[::-1]), 0.0
        for own, part in imap(work, blocks(len(x), _BLOCK)):
            sums, likelihood = sums + own, likelihood + part
        return sums, likelihood


def fit_on_sample(model: Aggregator, sample: Reals, images: Iterable[Reals]) -> None:
    """Learn the words from the `sample`, and the axes from `images` that are read once and never held."""
    model._arrays = {"origin": sample.mean(axis=0, dtype=np.float64).astype(np.float32)}
    model._learn(sample, np.random.default_rng(model.seed))
    if model.dim is None:
        return
    if model.dim > (length := model._length):
        model._arrays = {}
        raise InputError(f"dim is {model.dim}, but the whole vector has only {length} values")
    from sklearn.utils.extmath import randomized_svd  # the covariance has up to 16,384² entries

    whole: F32 = np.fromiter(imap(model._whole, images), np.dtype((np.float32, length)))
    whole -= (mean := whole.mean(axis=0))
    _, spreads, axes = randomized_svd(whole, min(model.dim, len(whole)), n_iter=4, random_state=model.seed)
    model._arrays |= {"mean": mean, "axes": floats(axes[spreads > _LEAST_SPREAD])}


def _unit(vector: Floats) -> F32:
    return (vector / max(float(np.sqrt(np.square(vector, dtype=np.float64).sum())), 1e-30)).astype(np.float32)
