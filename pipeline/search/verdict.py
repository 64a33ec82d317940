"""From clues to a calibrated confidence: the one place that says what is verified.

Each *judge* is a small monotone network, in which more of a clue that speaks for a thing can never lower the
odds. `benchmarks/train_verdict.py` learns them all, and writes `verdict.json`.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from importlib.resources.abc import Traversable
from typing import Any, Self

import numpy as np

from photolode.core.types import F32, F64, Bools, Floats, Reals
from photolode.pipeline.features.patch_codes import Patches
from photolode.pipeline.index.pairs import odds_by_inliers
from photolode.pipeline.index.snapshot import Snapshot
from photolode.pipeline.search.clues import COLUMN

TELLING = "telling"  # the judge of a patch, by its bits: whether matches there tend to be right
# The judges of a pair, by what they go by beside the local features.
FEATURES, VECTORS, PATCHES = "features", "vectors", "patches"
# Those of a hit, of two groups and of a query's landmark. Each has a twin that does without the network.
HIT, MERGING, SIGHTING = "hit", "merging", "sighting"
TWIN = " without the network"
EVEN, HOPELESS = 0.0, -3.0  # logarithms of odds

_PASTED = 0.8  # from which that clue leaves no doubt
_MANY_PATCHES = 3  # a patch's odds count as often as this, since a thing has several


@dataclass(frozen=True)
class Judge:
    lowest: F64  # (clues,): these two bound what it has seen, and so what it heeds
    highest: F64
    linear: F64  # (clues,)
    hidden: F64  # (clues, units)
    thresholds: F64  # (units,)
    shares: F64  # (units,)
    offset: F64  # ()

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        return cls(**{name: np.array(values, float) for name, values in stored.items()})

    def __call__(self, clues: Reals) -> F64:
        """The logarithm of the odds, for each row."""
        x = clues.clip(self.lowest, self.highest)
        units = np.logaddexp(0, np.einsum("ij,jk->ik", x, self.hidden) + self.thresholds)
        return np.einsum("ij,j->i", x, self.linear) + np.einsum("ij,j->i", units, self.shares) + self.offset


@cache
def judges() -> dict[str, Judge]:
    return read_judges(files(__package__) / "verdict.json")


def read_judges(path: Traversable) -> dict[str, Judge]:
    return {name: Judge.from_json(own) for name, own in json.loads(path.read_bytes()).items()}


def telling(snapshot: Snapshot, patches: Patches) -> F32:
    """The weight of each patch, from 0 to 2."""
    is_known = snapshot.vectors.embedder.has_default_weights
    odds = judges()[TELLING](patches.bits) if is_known else np.zeros(len(patches))
    return 2 * chance(_MANY_PATCHES * odds).astype(np.float32)


def features_odds(clues: Floats) -> F64:
    """With no second opinion, a handful of inliers stays doubtful: a poor vocabulary gives as many."""
    return np.minimum(judges()[FEATURES](clues), odds_by_inliers(np.exp(clues[:, COLUMN["inliers"]]) + 0.5))


def are_pasted(clues: Floats) -> Bools:
    return clues[:, COLUMN["pasted"]] > _PASTED


def pair_odds(snapshot: Snapshot, clues: Floats, patched: Bools) -> F64:
    """A network that the judges have not learnt from can only lower the odds.

    A large watermark has inliers enough to outweigh any clue, so the odds of a pasted match are cut off.
    """
    if not snapshot.has_network:
        return features_odds(clues)
    found = judges()[PATCHES](clues)
    if not patched.all():
        found = np.where(patched, found, judges()[VECTORS](clues))
    found = np.where(are_pasted(clues), np.minimum(found, HOPELESS), found)
    return found if is_calibrated(snapshot) else np.minimum(found, features_odds(clues))


def odds(snapshot: Snapshot, judge: str, clues: Floats) -> F64:
    """By `HIT`, `MERGING` or `SIGHTING`."""
    return judges()[judge if has_patches(snapshot) else judge + TWIN](clues)


def is_calibrated(snapshot: Snapshot) -> bool:
    return snapshot.vectors.embedder.has_default_weights and not snapshot.preset.defers_features


def has_patches(snapshot: Snapshot) -> bool:
    """Of the default network. A collection of format 1 has none until it is indexed again."""
    return is_calibrated(snapshot) and snapshot.local.has_patches


def chance(odds: Floats | float) -> F64:
    """From the logarithm of the odds."""
    return np.exp(-np.logaddexp(0, -np.asarray(odds, float)))
