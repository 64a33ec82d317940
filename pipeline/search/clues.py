"""All that speaks for or against two photos showing one thing, as a row of numbers for `verdict`.

Much of it is relative to the query's *surroundings*, the photos that were shortlisted for it. A window or a
dog's face that all of them have says nothing about any one. And each patch counts as far as it is *telling*:
a gable is in one place only, whereas road markings, cars and sky are much the same everywhere.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from photolode.core.types import F32, F64, Bools, Floats
from photolode.pipeline.features.patch_codes import Patches
from photolode.pipeline.features.patch_matching import PatchMatches
from photolode.pipeline.features.verification import Match

# Each clue, and whether more of it speaks for (1) or against (-1).
OF_FEATURES = {
    "inliers": 1,
    "close inliers": 1,  # by their signatures
    "lone inliers": 1,  # that no other match competes with
    "tentative matches": -1,  # from which chance could pick
    "lesser spread": 1,  # of the inliers, in the two photos
    "greater spread": 1,
    "stretch": -1,  # these three are the map's
    "turn": -1,
    "zoom": -1,
    "pasted": -1,  # the match is that of a watermark
    "words": 1,
    "photos": -1,  # in the collection, all of which had their chance
}
OF_VECTORS = {"cosine": 1, "near cosine": -1, "far cosine": -1, "document": -1}
OF_PATCHES = {
    "telling inliers": 1,  # the mean logarithm of the weights of the patches that they lie on
    "agreement": 1,  # the distinct matches that lie where the features' map puts them
    "distinct patches": 1,  # nearer here than in the surroundings
    "singular matches": 1,  # nearer here than in any other photo
    "distinct patch inliers": 1,
}
CLUES = OF_FEATURES | OF_VECTORS | OF_PATCHES
COLUMN = {name: n for n, name in enumerate(CLUES)}

_NEAR, _FAR = 8, 60  # places in the shortlist
# A small collection is filled up with photos of other things, which reach about so much.
_STRANGERS, _CHANCE_ALIKE, _CHANCE_COSINE = 10, 0.3, 0.1
_SINGULAR = 0.05  # the lead in likeness that makes a patch e times as singular
_LEAST_INLIERS = 3
_AGREEING = 0.1  # in shares of the longer side
_ONE_SCENE, _WIDE = 0.55, 0.3  # a cosine and a spread
_LEAD = {"distinct patches": 1, "distinct patch inliers": 0.7, "singular matches": 0.3}
_HALF_LEAD = 0.28


@dataclass(frozen=True)
class Surroundings:
    near_cosine: float
    far_cosine: float
    telling: F32  # the weight of each of the query's patches
    usual: F32  # how alike it is to its nearest in another photo
    rivalry: F32  # the sum that makes `_SINGULAR`'s weights into shares

    @classmethod
    def of(cls, cosines: F32, patches: PatchMatches, telling: F32) -> Self:
        alike = patches.alike[patches.present]
        strangers = np.full((_STRANGERS, alike.shape[1]), _CHANCE_ALIKE, np.float32)
        alike = np.concatenate([alike, strangers])
        return cls(
            _at_place(cosines, _NEAR),
            _at_place(cosines, _FAR),
            telling,
            alike.mean(axis=0),
            np.exp(alike / _SINGULAR).sum(axis=0),
        )

    def lead(self, patches: PatchMatches) -> F32:
        """(photos, patches): how much nearer each is there than is usual."""
        return np.maximum(patches.alike - self.usual, 0)

    def mean(self, values: Floats | Bools) -> Floats:
        """Of (photos, patches), over the patches as far as they are telling."""
        return np.einsum("ij,j->i", values, self.telling) / len(self.telling)

    def distinctness(self, patches: PatchMatches) -> dict[str, Floats]:
        """The clues that need no local features."""
        lead, singular = self.lead(patches), np.minimum(np.exp(patches.alike / _SINGULAR) / self.rivalry, 1)
        return {
            "distinct patches": self.mean(lead),
            "singular matches": np.sqrt(self.mean(singular * patches.mutual)),
            "distinct patch inliers": np.sqrt(self.mean(lead * patches.inlying)),
        }


def clues_of(
    matches: Sequence[Match],
    photos: int,
    has_network: bool,
    given: Mapping[str, Floats],
    query: Patches,
    patches: PatchMatches,
    around: Surroundings,
) -> F32:
    """(matches, CLUES). Some are `given`. The clues of patches are 0 where there are none."""
    found = {**given, **_of_features(matches), "photos": np.log(photos + _STRANGERS)}
    found |= {"near cosine": around.near_cosine, "far cosine": around.far_cosine}
    # A wall seen from the front is as rigid as a mark, but then the network agrees, or else it is wide.
    doubt = (_ONE_SCENE - given["cosine"]) / 0.3 if has_network else (_WIDE - found["greater spread"]) / 0.1
    found["pasted"] = given["pasted"] * doubt.clip(0, 1)
    if len(query):
        found |= _of_patches(matches, query, patches, around)
    clues = np.zeros((len(matches), len(CLUES)), np.float32)
    for name, values in found.items():
        clues[:, COLUMN[name]] = values
    clues[~patches.present, -len(OF_PATCHES) :] = 0
    return clues


def patches_evidence(clue: Callable[[str], Floats]) -> Floats:
    """From 0 to 1. `clue` gives those of `Surroundings.distinctness` by their names."""
    lead: Floats = np.sum([share * clue(name) for name, share in _LEAD.items()], axis=0)
    return lead**3 / (lead**3 + _HALF_LEAD**3)


def _maps_of(matches: Sequence[Match]) -> F64:
    """(matches, 2, 3); zero for one that has next to no inliers."""
    maps = np.array([match.map for match in matches]).reshape(-1, 2, 3)
    maps[[len(match) < _LEAST_INLIERS for match in matches]] = 0
    return maps


def _of_features(matches: Sequence[Match]) -> dict[str, Floats]:
    inliers = np.array(list(map(len, matches)))
    tentative, close, alone, ours, theirs = np.array([match.traits for match in matches]).T
    (a, b), (c, d) = _maps_of(matches)[:, :, :2].transpose(1, 2, 0)
    similar, mirrored = np.hypot(a + d, c - b) + 1e-9, np.hypot(a - d, b + c)
    mapped = inliers >= _LEAST_INLIERS
    return {
        "inliers": np.log(np.maximum(inliers, _LEAST_INLIERS)),
        "close inliers": np.log1p(close),
        "lone inliers": np.log1p(alone),
        "tentative matches": np.log(tentative + 10),
        "lesser spread": np.sqrt(np.minimum(ours, theirs)),
        "greater spread": np.sqrt(np.maximum(ours, theirs)),
        "stretch": np.where(mapped, mirrored / similar, 0.3),
        "turn": np.where(mapped, np.minimum(np.abs(np.arctan2(c - b, a + d)), 0.6), 0.6),
        "zoom": np.where(mapped, np.minimum(np.abs(np.log(similar / 2)), 1.5), 1.5),
    }


def _of_patches(
    matches: Sequence[Match], query: Patches, patches: PatchMatches, around: Surroundings
) -> dict[str, Floats]:
    inliers, lead = np.array(list(map(len, matches))), around.lead(patches)
    under = around.telling[query.at(np.concatenate([match.points[:, :2] for match in matches]))]
    places = np.c_[query.positions, np.ones(len(query))].T.astype(np.float32)
    carried = (_maps_of(matches).astype(np.float32).reshape(-1, 3) @ places).reshape(len(matches), 2, -1)
    gaps = (carried[:, 0] - patches.targets[..., 0]) ** 2 + (carried[:, 1] - patches.targets[..., 1]) ** 2
    owners = np.arange(len(matches)).repeat(inliers)
    return {
        "telling inliers": np.bincount(owners, np.log(under), len(matches)) / (inliers + 2),
        "agreement": np.sqrt(around.mean(lead * (patches.mutual & (gaps < _AGREEING**2))))
        * (inliers >= _LEAST_INLIERS),
        **around.distinctness(patches),
    }


def _at_place(cosines: F32, place: int) -> float:
    """The mean of those around that place from the top, and at least what chance gives."""
    best = np.sort(np.r_[np.maximum(cosines, _CHANCE_COSINE), np.full(2 * place, _CHANCE_COSINE)])[::-1]
    return float(best[place // 2 : 3 * place // 2].mean())
