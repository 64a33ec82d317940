"""Colour GIST (Oliva & Torralba 2001), in the 960 dimensions of GIST1M (Douze et al. 2009).

A 32 × 32 picture is whitened and its local contrast evened out. Each of its 3 channels then meets 20 Gabor
filters, and each response's magnitude is averaged in 4 × 4 cells. Cells vary fastest, channels slowest.
"""

import numpy as np
from scipy import fft

from photolode.core.threads import blocks, imap

SIDE = 32
ORIENTATIONS = (8, 8, 4)  # at each scale, the finest first
_CELLS = 4
_CUTOFF = 4  # cycles a picture, below which whitening removes the signal
_MARGIN = 5  # pixels, mirrored around a picture so that whitening does not wrap around


def gist(pictures: np.ndarray) -> np.ndarray:
    """(n, 32, 32, 3) values from 0 to 255, to (n, 960) float32."""
    bank = _gabor_bank()

    def describe(rows: slice) -> np.ndarray:
        spectra = fft.fft2(_prefiltered(pictures[rows].transpose(0, 3, 1, 2)))
        energy = np.abs(fft.ifft2(spectra[:, :, None] * bank, overwrite_x=True))
        return (pool.T @ energy @ pool).reshape(len(energy), -1)

    pool = np.eye(_CELLS, dtype=np.float32).repeat(SIDE // _CELLS, axis=0) * _CELLS / SIDE
    return np.concatenate(list(imap(describe, blocks(len(pictures), 4))))


def _frequencies(side: int) -> np.ndarray:
    """Of each term of a 2-D transform, in cycles a pixel: x as the real part and y as the imaginary."""
    steps = fft.fftfreq(side)
    return steps + 1j * steps[:, None]


def _gabor_bank() -> np.ndarray:
    """(20, 32, 32) transfer functions: Gaussians in the radius and the angle of the frequency."""
    frequencies = _frequencies(SIDE)
    filters = []
    for scale, count in enumerate(ORIENTATIONS):
        radial = 3.5 * np.square(np.abs(frequencies) / (0.3 / 1.85**scale) - 1)
        for turn in np.arange(count) * np.pi / count:
            angular = np.pi * count**2 / 32 * np.square(np.angle(frequencies * np.exp(1j * turn)))
            filters.append(np.exp(-radial - angular))
    return np.array(filters, np.float32)


def _prefiltered(channels: np.ndarray) -> np.ndarray:
    """(n, 3, 32, 32). One contrast, that of the channels' mean, divides all three."""
    side = SIDE + 2 * _MARGIN
    low_pass = np.exp2(-np.square(np.abs(_frequencies(side)) * side / _CUTOFF)).astype(np.float32)

    def blurred(planes: np.ndarray) -> np.ndarray:
        return fft.ifft2(fft.fft2(planes) * low_pass).real

    logs = np.pad(np.log1p(channels, dtype=np.float32), [(0, 0)] * 2 + [(_MARGIN, _MARGIN)] * 2, "symmetric")
    detail = logs - blurred(logs)
    contrast = np.sqrt(np.abs(blurred(np.square(detail.mean(axis=1, keepdims=True)))))
    return (detail / (0.2 + contrast))[..., _MARGIN:-_MARGIN, _MARGIN:-_MARGIN]
