"""All that speaks for or against two photos showing one thing, as a row of numbers for `verdict`.

Much of it is relative to the query's *surroundings*, the photos that were shortlisted for it. A window or a
dog's face that all of them have says nothing about any one.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from photolode.core.types import F32, F64, Bools, Floats
from photolode.pipeline.features.patch_codes import Patches
from photolode.pipeline.features.patch_matching import OUTSIDE, PatchMatches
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
    "agreement": 1,  # of the patches that the features' map lays on each other
    "agreement at inliers": 1,
    "both maps agree": 1,
    "supported patches": 1,
    "near supported patches": -1,
    "distinct patches": 1,  # nearer here than in the surroundings
    "distinct matches": 1,
    "singular matches": 1,  # nearer here than in any other photo
    "patch inliers": 1,
    "alike patch inliers": 1,
    "distinct patch inliers": 1,
}
CLUES = OF_FEATURES | OF_VECTORS | OF_PATCHES
COLUMN = {name: n for n, name in enumerate(CLUES)}

_NEAR, _FAR = 8, 60  # places in the shortlist
# A small collection is filled up with photos of other things, which reach about so much.
_STRANGERS, _CHANCE_ALIKE, _CHANCE_COSINE, _CHANCE_SUPPORTED = 10, 0.3, 0.1, 0.03
_FULL_SUPPORT = 6
_SINGULAR = 0.05  # the lead in likeness that makes a patch e times as singular
_LEAST_INLIERS = 3
_ONE_SCENE, _WIDE = 0.55, 0.3  # a cosine and a spread


@dataclass(frozen=True)
class Surroundings:
    near_cosine: float
    far_cosine: float
    near_supported: float
    usual: F32  # how alike each of the query's patches is to its nearest in another photo
    rivalry: F32  # for each of them, the sum that makes `_SINGULAR`'s weights into shares

    @classmethod
    def of(cls, cosines: F32, patches: PatchMatches) -> Self:
        alike = patches.alike[patches.present]
        strangers = np.full((_STRANGERS, alike.shape[1]), _CHANCE_ALIKE, np.float32)
        alike = np.concatenate([alike, strangers])
        return cls(
            _at_place(cosines, _NEAR, _CHANCE_COSINE),
            _at_place(cosines, _FAR, _CHANCE_COSINE),
            _at_place(_supported(patches), _NEAR, _CHANCE_SUPPORTED),
            alike.mean(axis=0),
            np.exp(alike / _SINGULAR).sum(axis=0),
        )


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
        found |= _of_patches(patches, around) | _of_both(matches, query, patches)
    clues = np.zeros((len(matches), len(CLUES)), np.float32)
    for name, values in found.items():
        clues[:, COLUMN[name]] = values
    clues[~patches.present, -len(OF_PATCHES) :] = 0
    return clues


def maps_of(matches: Sequence[Match]) -> F64:
    """(matches, 2, 3); zero for one that has next to no inliers."""
    maps = np.array([match.map for match in matches]).reshape(-1, 2, 3)
    maps[[len(match) < _LEAST_INLIERS for match in matches]] = 0
    return maps


def _of_features(matches: Sequence[Match]) -> dict[str, Floats]:
    inliers = np.array(list(map(len, matches)))
    tentative, close, alone, ours, theirs = np.array([match.traits for match in matches]).T
    (a, b), (c, d) = maps_of(matches)[:, :, :2].transpose(1, 2, 0)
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


def _of_patches(patches: PatchMatches, around: Surroundings) -> dict[str, Floats | float]:
    lead, mutual = np.maximum(patches.alike - around.usual, 0), patches.support > 0
    inliers, singular = patches.inlying.sum(axis=1), np.exp(patches.alike / _SINGULAR)
    return {
        "supported patches": _supported(patches),
        "near supported patches": around.near_supported,
        "distinct patches": lead.mean(axis=1),
        "distinct matches": np.sqrt((mutual * lead**2).mean(axis=1)),
        "singular matches": np.sqrt((mutual * np.minimum(singular / around.rivalry, 1)).mean(axis=1)),
        "patch inliers": np.sqrt(inliers / lead.shape[1]),
        "alike patch inliers": ((patches.inlying * patches.alike).sum(axis=1) + 1) / (inliers + 3),
        "distinct patch inliers": np.sqrt((patches.inlying * lead).mean(axis=1)),
    }


def _of_both(matches: Sequence[Match], query: Patches, patches: PatchMatches) -> dict[str, Floats]:
    """What the network says where the features' map lies. Each mean is drawn a little towards chance."""
    rows, columns = query.codes.shape[:2]
    points = np.concatenate([match.points for match in matches])
    x, y = np.minimum(points[:, :2] * max(rows, columns), (columns - 1, rows - 1)).clip(0).astype(int).T
    held = np.zeros(patches.alike.shape, bool)
    held[np.arange(len(matches)).repeat(list(map(len, matches))), y * columns + x] = True
    inside, maps = patches.agreement > OUTSIDE, maps_of(matches).astype(np.float32)
    u, v = (
        (maps.reshape(-1, 3) @ np.c_[query.positions, np.ones(len(query))].T.astype(np.float32))
        .reshape(len(maps), 2, -1)
        .transpose(1, 0, 2)
    )
    near = (u - patches.targets[..., 0]) ** 2 + (v - patches.targets[..., 1]) ** 2 < 0.1**2

    def mean_over(chosen: Bools, drawn: int) -> Floats:
        return (chosen * patches.agreement).sum(axis=1) / (chosen.sum(axis=1) + drawn)

    return {
        "agreement": mean_over(inside, 8),
        "agreement at inliers": mean_over(inside & held, 2),
        "both maps agree": np.sqrt((inside & near & (patches.support > 0)).mean(axis=1)),
    }


def _supported(patches: PatchMatches) -> F32:
    support = (patches.support.clip(1, _FULL_SUPPORT + 1) - 1) * np.float32(1 / _FULL_SUPPORT)
    return np.sqrt((support * patches.alike**2).sum(axis=1) / max(support.shape[1], 1))


def _at_place(values: Floats, place: int, chance: float) -> float:
    """The mean of the values around that place from the top, and at least `chance`."""
    best = np.sort(np.r_[np.maximum(values, chance), np.full(2 * place, chance)])[::-1]
    return float(best[place // 2 : 3 * place // 2].mean())
