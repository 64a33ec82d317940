"""What the network alone says of some photos, by their vectors and their patches.

The quality fast links its photos in this way, and picks those whose local features a query will read.
"""

from typing import NamedTuple

import numpy as np

from photolode.core.types import F32, Ints
from photolode.pipeline.features.patch_codes import Patches
from photolode.pipeline.index.pairs import UNPROVED
from photolode.pipeline.index.snapshot import Snapshot
from photolode.pipeline.search import verdict
from photolode.pipeline.search.clues import Surroundings, patches_evidence

GLANCED = 60  # photos, the nearest by their vectors

_PATCHES_SHARE = 0.6
# The logarithm of the odds that two photos show one thing.
_BY_COSINE, _BY_INLYING, _BY_SINGULAR, _AGAINST = 6, 20, 20, 9.8


class Glance(NamedTuple):
    evidence: F32  # from 0 to 1
    confidence: F32  # never that of a verified pair


def glance(snapshot: Snapshot, vector: F32, patches: Patches, rows: Ints) -> Glance:
    """Of the `rows`, which are each other's surroundings. Without patches, the vectors' likeness is all."""
    cosines = snapshot.vectors.cosines(vector, rows)
    if not snapshot.local.has_patches:
        return Glance(snapshot.vectors.likeness_of(cosines).clip(0, 1), np.zeros_like(cosines))
    alike = cosines.clip(0, 1)  # so that a pair counts the same whatever else the collection holds
    by_vector = (1 - _PATCHES_SHARE) * alike
    if not len(patches):  # a long picture has none
        return Glance(by_vector, np.zeros_like(alike))
    matches = snapshot.local.patch_matches(patches, rows)
    around = Surroundings.of(cosines, matches, verdict.telling(snapshot, patches))
    clues = around.distinctness(matches)
    evidence = by_vector + _PATCHES_SHARE * patches_evidence(clues.__getitem__)
    odds = _BY_COSINE * alike + _BY_INLYING * around.mean(matches.inlying) - _AGAINST
    confidence = UNPROVED * verdict.chance(odds + _BY_SINGULAR * clues["singular matches"])
    confidence *= snapshot.vectors.embedder.has_default_weights  # the odds are known for no others
    return Glance(evidence.astype(np.float32), confidence.astype(np.float32))
