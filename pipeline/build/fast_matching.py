"""What a new photo adds to the graph under the quality fast."""

import numpy as np

from photolode.core.topk import largest
from photolode.core.types import I64, Bools
from photolode.pipeline.build.matching import pairs_by_vector
from photolode.pipeline.index.pairs import NEIGHBOURS, Pairs
from photolode.pipeline.index.snapshot import Snapshot
from photolode.pipeline.search.glancing import GLANCED, glance


def pairs_by_network(snapshot: Snapshot, rows: I64, stills: Bools | None = None) -> Pairs:
    """Of the nearest by their vectors, the best by their patches too. The `rows` ascend."""
    if not snapshot.local.has_patches:
        return pairs_by_vector(snapshot.vectors, rows, stills)
    near = pairs_by_vector(snapshot.vectors, rows, stills, GLANCED)
    ends, found = np.split(near.rows, np.searchsorted(near.rows[:, 0], rows[1:])), []
    for row, vector, own in zip(rows.tolist(), snapshot.vectors.take(rows), ends, strict=True):
        seen = glance(snapshot, vector, snapshot.local.patches(row), own[:, 1].astype(np.int64))
        pairs = Pairs(own, np.zeros(len(own), np.int32), *seen)
        found.append(pairs.subset(largest(seen.evidence, NEIGHBOURS)))
    return Pairs.join(found)
