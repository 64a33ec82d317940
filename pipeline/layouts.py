"""A picture's layout: where its largest local features lie, with their sizes and angles.

That is enough to know the picture in another file, which may be retagged, recompressed, resized or turned. It
holds no pixels and no descriptors, and does not depend on the vocabulary. Another shot of the same thing has
another layout, unless the camera stood still.
"""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from photolode.core.types import Array

_KEPT, _SEARCHED = 96, 256  # the largest features: in a layout, and of a picture that is compared with it
# How far a feature may move in a copy, in the units of `by_size`.
_TOLERANCE = np.array([24, 24, 4, 8])
_RANGE = np.array([8192, 8192, 512, 256])  # all four wrap around, though only an angle gets that far
# Of a layout's features, over half recur in a copy, and a few in a hundred in any other picture.
_LEAST_FEATURES, _LEAST_SHARE = 8, 0.3
_LEAST_SHARE_OF_QUARTER = 0.2  # a logo or a caption on two pictures agrees in one part only


def by_size(keys: Array) -> Array:
    """(n, 4), the largest first, from one photo's keys in a `FeatureTable`.

    The columns are x and y in 4096ths of the longer side, the diameter in 16ths of an octave below that
    side, and the angle in 256ths of a turn.
    """
    features = np.stack([keys >> 28 & 4095, keys >> 16 & 4095, keys >> 8 & 255, keys & 255], axis=1)
    return features[np.lexsort(features.T[[3, 1, 0, 2]])]


def layout_of(features: Array) -> bytes:
    return features[:_KEPT].astype("<u2").tobytes()


class Layouts:
    """Many threads may search one."""

    def __init__(self, layouts: Sequence[bytes]) -> None:
        self._features = [np.frombuffer(layout, "<u2").reshape(-1, 4) for layout in layouts]
        self._counts = np.array([len(own) for own in self._features])
        self._starts = self._counts.cumsum() - self._counts
        self._owners = np.arange(len(layouts)).repeat(self._counts)
        self._tree = _tree(np.concatenate(self._features))

    def fitting(self, features: Array, size: tuple[int, int]) -> list[tuple[float, int]]:
        """The layouts of the picture that has these features and this width and height.

        Each is given as the share of its features that recur, and its place.
        """
        return [fit for turned in _turned(features[:_SEARCHED], size) for fit in self._recurring(turned)]

    def _recurring(self, features: Array) -> list[tuple[float, int]]:
        near = self._tree.sparse_distance_matrix(_tree(features), 1, p=np.inf, output_type="ndarray")
        agreeing = np.unique(near["i"])
        places, votes = np.unique(self._owners[agreeing], return_counts=True)
        shares = votes / np.minimum(self._counts[places], len(features))  # a tiny copy has fewer
        enough = (votes >= _LEAST_FEATURES) & (shares >= _LEAST_SHARE)
        return [
            (share, place)
            for share, place in zip(shares[enough].tolist(), places[enough].tolist(), strict=True)
            if _all_over(
                self._features[place][: len(features)],
                agreeing[self._owners[agreeing] == place] - self._starts[place],
            )
        ]


def _all_over(features: Array, agreeing: Array) -> bool:
    """Whether enough of the features agree in each of four parts of the picture that hold equally many."""
    halves = np.array_split(features[:, 0].argsort(), 2)
    quarters = [part for half in halves for part in np.array_split(half[features[half, 1].argsort()], 2)]
    return all(np.isin(quarter, agreeing).mean() >= _LEAST_SHARE_OF_QUARTER for quarter in quarters)


def _tree(features: Array) -> KDTree:
    return KDTree(features % _RANGE / _TOLERANCE, boxsize=_RANGE / _TOLERANCE)


def _turned(features: Array, size: tuple[int, int]) -> list[Array]:
    """As they are, and after each quarter turn of the picture, which is what a new orientation tag does."""
    width, height = (round(4096 * side / max(size)) for side in size)
    turns = [features]
    for side in (height, width, height):
        x, y, octaves, angle = turns[-1].T
        turns.append(np.stack([side - y, x, octaves, angle + 64], axis=1))
    return turns
