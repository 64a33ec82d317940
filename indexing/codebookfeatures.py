"""Features for classification from a codebook of image patches (Coates, Lee & Ng 2011).

Each patch is normalised for brightness and contrast, ZCA-whitened, and encoded as `triangle` says. The
codebook is k-means, or the product of two small ones (Norouzi & Fleet 2013). PQ's two parts are the
patch's upper and lower half; ck-means learns the split, as a rotation.
"""

import math
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from photolode.clustering.lloyd import kmeans
from photolode.core import arrayfile
from photolode.core.checks import as_count, as_vectors, floats
from photolode.core.distance import matmul
from photolode.core.errors import InputError
from photolode.core.pca import fit_pca
from photolode.core.threads import blocks, imap
from photolode.core.types import F32, Progress, Reals, silent
from photolode.indexing import opq, triangle
from photolode.indexing.method import Model, is_floats
from photolode.indexing.nested import Contents, require
from photolode.indexing.pq import ProductQuantizer, sample
from photolode.indexing.storable import Loadable

CODEBOOKS = ("kmeans", "pq", "ckmeans")
MAX_WORDS = 65_536
MAX_PATCH_VALUES = 4096

_EIGENVALUE_FLOOR = 0.1
_PRODUCT_SAMPLE = 100_000  # patches; two small codebooks and a rotation need no more
_ROUNDS, _TRIAL_ROUNDS = 100, 10  # of ck-means


class CodebookFeatures(Loadable):
    """Features for a linear classifier, from a codebook of image patches (Coates, Lee & Ng 2011).

    Images are (n, height, width, channels) or grey (n, height, width), of any real type, on the scale 0 to
    255. Their sides are above `patch_size`. `progress` is called as `progress(stage, done, total)`.

    Args:
        codebook: "kmeans"; "ckmeans", as accurate and quicker to encode; or "pq", which also fits quickly.
        words: up to 65,536; for "pq" and "ckmeans" a square, as 1,600 is of 40.
            A larger codebook pays only with more labelled images.
        patch_size: a patch's side, in pixels.
        patches: the most that `fit` draws. Lower it for a quicker fit.
        seed: of the training.

    Raises:
        InputError: one of these is not valid.
    """

    _KIND = "codebook features"

    def __init__(
        self,
        codebook: str = "ckmeans",
        words: int = 1600,
        *,
        patch_size: int = 6,
        patches: int = 400_000,
        seed: int = 0,
    ) -> None:
        if codebook not in CODEBOOKS:
            raise InputError(f"codebook must be one of {', '.join(CODEBOOKS)}, got {codebook!r}")
        self.codebook, self.words = codebook, as_count(words, "words", least=2)
        self.patch_size, self.patches = as_count(patch_size, "patch_size", 2), as_count(patches, "patches")
        self.seed = as_count(seed, "seed", least=0)
        self._parts, self._centroids = (1, self.words) if codebook == "kmeans" else (2, math.isqrt(words))
        if words > MAX_WORDS:
            raise InputError(f"words is {words:,}, above the limit of {MAX_WORDS:,}")
        if self._centroids**self._parts != words:
            near = f"{self._centroids**2:,} or {(self._centroids + 1) ** 2:,}"
            raise InputError(f"words must be a square for {codebook}, such as {near}; got {words:,}")
        self._learnt: tuple[Model, triangle.Encoder] | None = None

    def fit(self, images: ArrayLike, *, progress: Progress = silent) -> Self:
        """Learn the whitening and the codebook from random patches of `images`, and return this model.

        Raises:
            InputError: the images have another shape or scale, or too few patches for the codebook.
        """
        rng = np.random.default_rng(self.seed)
        patches = self._drawn(self._checked(images), rng)
        pca = fit_pca(patches)
        projection = floats(pca.axes / np.sqrt(pca.variances + _EIGENVALUE_FLOOR) @ pca.axes.T)
        patches -= pca.mean
        if self.codebook == "kmeans":
            books = kmeans(matmul(patches, projection), self.words, rng, progress=progress).centers[None]
        else:
            white = matmul(sample(patches, _PRODUCT_SAMPLE, rng), projection)
            quantizer = _halves(white, self._centroids, rng)
            if self.codebook == "ckmeans":
                rotation, quantizer = _ckmeans(white, quantizer, rng, progress)
                projection = projection @ rotation
            books = floats(quantizer.codebooks.transpose(0, 2, 1))
        return self._take({"mean": pca.mean, "projection": projection, "codebooks": books})

    def encode(self, images: ArrayLike, *, progress: Progress = silent) -> F32:
        """Describe each of the `images`. Sums grow with the area, so compare images of one size.

        Returns:
            (n, 4 * words) float32: each word's activations, summed over each quadrant in reading order.

        Raises:
            InputError: the images lack the channels that `fit` saw, or the model has yet to be fitted.
        """
        (model, encoder), x = self._fitted("encode"), self._checked(images)
        if x.shape[3] != (channels := len(model["mean"]) // self.patch_size**2):
            raise InputError(f"images must have {channels} channels as in fit, got {x.shape[3]}")
        features = np.zeros((len(x), 4 * self.words), np.float32)
        parts = blocks(len(x), 16_384 // (x.shape[1] * x.shape[2]) + 1)
        for rows, _ in zip(parts, imap(lambda rows: encoder(x[rows], features[rows]), parts), strict=True):
            progress("Encoding", rows.stop, len(x))
        return features

    def _contents(self) -> Contents:
        names = "codebook", "words", "patch_size", "patches", "seed"
        return self._fitted("save")[0], {name: getattr(self, name) for name in names}

    @classmethod
    def _restore(cls, file: arrayfile.ArrayFile) -> Self:
        own, model = cls(**file.meta), file.arrays
        dim = len(model["mean"])
        require(dim > 0 and dim % own.patch_size**2 == 0 and dim % own._parts == 0)
        require(is_floats(model["mean"], dim) and is_floats(model["projection"], dim, dim))
        require(is_floats(model["codebooks"], own._parts, own._centroids, dim // own._parts))
        return own._take(model)

    def _take(self, model: Model) -> Self:
        arrays = (model[name] for name in ("mean", "projection", "codebooks"))
        self._learnt = model, triangle.Encoder(self.patch_size, *arrays)
        return self

    def _fitted(self, call: str) -> tuple[Model, triangle.Encoder]:
        if self._learnt is None:
            raise InputError(f"call fit before {call}")
        return self._learnt

    def _checked(self, images: ArrayLike) -> Reals:
        try:
            x = np.asarray(images)
        except ValueError:
            raise InputError("images must be of one size") from None
        x = x[..., None] if x.ndim == 3 else x
        if x.ndim != 4 or min(x.shape[1:3]) <= self.patch_size or not x.shape[3]:
            raise InputError(
                "images must have the shape (n, height, width, channels), "
                f"with sides above {self.patch_size}; got {np.shape(images)}"
            )
        as_vectors(x.reshape(len(x), math.prod(x.shape[1:])), name="images")
        return x

    def _drawn(self, images: Reals, rng: np.random.Generator) -> F32:
        """Distinct patches, normalised."""
        side, dim = self.patch_size, self.patch_size**2 * images.shape[3]
        if dim > MAX_PATCH_VALUES:
            raise InputError(f"a patch has {dim:,} values, above the limit of {MAX_PATCH_VALUES:,}")
        if dim % self._parts:
            raise InputError(f"{self.codebook} cannot halve a patch of {dim} values; take an even patch_size")
        windows = sliding_window_view(images, (side, side, images.shape[3]), axis=(1, 2, 3))
        places = math.prod(windows.shape[:3])
        if (count := min(places, self.patches)) < self._centroids:
            raise InputError(f"this codebook needs {self._centroids:,} training patches, got {count:,}")
        if images.max() <= 1:
            raise InputError("images must be on the scale 0 to 255, and none of these values is above 1")
        chosen = np.unravel_index(np.sort(rng.choice(places, count, replace=False)), windows.shape[:3])
        patches = floats(windows[chosen].reshape(count, dim))
        patches -= patches.mean(axis=1, keepdims=True)
        patches /= np.sqrt(np.einsum("ij,ij->i", patches, patches) / dim + triangle.CONTRAST_FLOOR)[:, None]
        return patches


def _halves(x: F32, centroids: int, rng: np.random.Generator) -> ProductQuantizer:
    books = [kmeans(floats(half), centroids, rng).centers.T for half in np.split(x, 2, axis=1)]
    return ProductQuantizer(floats(np.stack(books)))


def _ckmeans(
    x: F32, plain: ProductQuantizer, rng: np.random.Generator, progress: Progress
) -> tuple[F32, ProductQuantizer]:
    """As in `opq.fit_opq`, PQ's split and the parametric rotation are both tried, and the better goes on."""
    progress("Clustering", 0, _ROUNDS)
    balanced = opq.parametric_rotation(x, 2)
    starts = (
        (np.eye(x.shape[1], dtype=np.float32), plain),
        (balanced, _halves(matmul(x, balanced), plain.codebooks.shape[2], rng)),
    )
    trials = [opq.refine(x, matrix, books, _TRIAL_ROUNDS) for matrix, books in starts]
    rotation, quantizer, _ = min(trials, key=lambda trial: trial[2][-1])
    for done in range(_TRIAL_ROUNDS, _ROUNDS, _TRIAL_ROUNDS):
        progress("Clustering", done, _ROUNDS)
        rotation, quantizer, _ = opq.refine(x, rotation, quantizer, _TRIAL_ROUNDS)
    progress("Clustering", _ROUNDS, _ROUNDS)
    return rotation, quantizer
