"""The triangle encoding of every patch of an image, summed over quadrants (Coates, Lee & Ng 2011).

A word's activation is max(0, mean(z) - z), for the unsquared distances z from the whitened patch to
all words. With two parts of h centroids, z_ij² = δ¹_i + δ²_j (Norouzi & Fleet 2013): h² words then
cost h d products and h² square roots, where a plain codebook costs h² d products and as many roots.
Both go through one kernel, in which a plain codebook is the case of one part.
"""

import numpy as np

from photolode.core.checks import floats
from photolode.core.distance import BLOCK, ROWS, new_block, six_from, tile
from photolode.core.jit import kernel, subroutine
from photolode.core.lanemath import maximum
from photolode.core.simd import at, load, splat, square_root, store
from photolode.core.types import F32, Reals

CONTRAST_FLOOR = 10.0  # added to a patch's variance, on the scale 0 to 255, so that noise stays small

_CHUNK = 8 * ROWS  # patches that meet each block of words while it is in the cache
_ROOTS = 8  # lanes; 16 are no faster, and would waste some on 40 centroids


class Encoder:
    def __init__(self, side: int, mean: F32, projection: F32, codebooks: F32) -> None:
        """A normalised patch x becomes `(x - mean) @ projection`. `codebooks` are (m, h, d / m)."""
        self._side, (self._parts, self._centroids, _) = side, codebooks.shape
        self._whitening = _panels(projection, -mean @ projection)
        books = [_panels(-2 * book.T, np.square(book).sum(axis=1)) for book in codebooks]
        self._books = books[0], books[-1]

    def __call__(self, images: Reals, out: F32) -> None:
        """(n, height, width, channels) into zeroed (n, 4 * words) float32."""
        gaps = new_block(self._parts * _CHUNK, len(self._books[0]) * BLOCK).reshape(self._parts, _CHUNK, -1)
        pooled = out.reshape(len(out), 4, -1)
        _encode(floats(images), self._side, self._whitening, self._books, self._centroids, pooled, gaps)


def _panels(matrix: F32, offset: F32) -> F32:
    """The map x @ matrix + offset, cut into blocks of columns as `tile` reads them."""
    whole = np.pad(np.vstack([matrix, offset]), ((0, 0), (0, -len(offset) % BLOCK)))
    panels = new_block(whole.size // BLOCK).reshape(-1, len(whole), BLOCK)
    panels[:] = whole.reshape(len(whole), -1, BLOCK).transpose(1, 0, 2)
    return panels


@subroutine
def _cut(image: F32, top: int, left: int, side: int, patch: F32) -> None:
    """Copy a patch, less its mean and over its deviation."""
    _, width, channels = image.shape
    run = side * channels
    for y in range(side):
        line, first = patch[y * run : (y + 1) * run], ((top + y) * width + left) * channels
        for i in range(run):
            line[i] = at(image, first + i)
    mean, spread = np.float32(0), np.float32(0)
    for i in range(len(patch)):
        mean += patch[i]
    mean /= np.float32(len(patch))
    for i in range(len(patch)):
        spread += (patch[i] - mean) * (patch[i] - mean)
    scale = np.float32(1 / np.sqrt(spread / len(patch) + CONTRAST_FLOOR))
    for i in range(len(patch)):
        patch[i] = (patch[i] - mean) * scale


@subroutine
def _apply(panels: F32, rows: F32, count: int, start: F32, out: F32) -> None:
    """`start[r]` plus the map of `rows[r]`, for the first `count` rows."""
    width = out.shape[1]
    for column in range(len(panels)):
        panel = panels[column]
        for top in range(0, count, ROWS):
            s0, s1, s2, s3, s4, s5 = tile(panel, rows, six_from(top, count - 1), start)
            offset, place = load(panel, rows.shape[1] * BLOCK, BLOCK), top * width + column * BLOCK
            store(out, place, s0 + offset)
            store(out, place + width, s1 + offset)
            store(out, place + 2 * width, s2 + offset)
            store(out, place + 3 * width, s3 + offset)
            store(out, place + 4 * width, s4 + offset)
            store(out, place + 5 * width, s5 + offset)


@subroutine
def _activate(first: F32, second: F32, centroids: int, z: F32, pooled: F32) -> None:
    """Add one patch's activations, from its squared distances in each part. `z` has lanes to spare."""
    zero = splat(np.float32(0), _ROOTS)
    for i in range(len(first)):
        for j in range(0, centroids, _ROOTS):
            store(z, i * centroids + j, square_root(maximum(load(second, j, _ROOTS) + at(first, i), zero)))
    mean = np.float32(0)
    for word in range(len(pooled)):
        mean += z[word]
    mean /= np.float32(len(pooled))
    for word in range(len(pooled)):
        pooled[word] += max(mean - z[word], np.float32(0))


@kernel
def _encode(
    images: F32, side: int, whitening: F32, books: tuple[F32, F32], centroids: int, out: F32, out_gaps: F32
) -> None:
    parts, dim = len(out_gaps), whitening.shape[1] - 1
    down, across = images.shape[1] - side + 1, images.shape[2] - side + 1
    patches, piece = np.empty((_CHUNK, dim), np.float32), np.empty((_CHUNK, dim // parts), np.float32)
    white = np.empty((_CHUNK, len(whitening) * BLOCK), np.float32)
    zeros, norms = np.zeros(_CHUNK, np.float32), np.empty(_CHUNK, np.float32)
    z = np.empty(out.shape[2] + _ROOTS, np.float32)
    for image in range(len(images)):
        for begin in range(0, down * across, _CHUNK):
            count = min(_CHUNK, down * across - begin)
            for r in range(count):
                _cut(images[image], (begin + r) // across, (begin + r) % across, side, patches[r])
            _apply(whitening, patches, count, zeros, white)
            for part in range(parts):
                for r in range(count):
                    source, target, norm = white[r, part * piece.shape[1] :], piece[r], np.float32(0)
                    for i in range(len(target)):
                        target[i] = source[i]
                        norm += source[i] * source[i]
                    norms[r] = norm
                _apply(books[part], piece, count, norms, out_gaps[part])
            for r in range(count):
                top, left = divmod(begin + r, across)
                first = out_gaps[0, r, :centroids] if parts == 2 else zeros[:1]
                quadrant = 2 * (2 * top >= down) + (2 * left >= across)
                _activate(first, out_gaps[parts - 1, r], centroids, z, out[image, quadrant])
