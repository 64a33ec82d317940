"""What a query's verified hits say of it: its landmark, and where it was taken."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from photolode.core.types import Progress, StrPath
from photolode.pipeline import places
from photolode.pipeline.decode import fingerprint
from photolode.pipeline.landmarks import landmarks_of
from photolode.pipeline.verify import VERIFIED
from photolode.workflows.mining import ensure_mined, read_landmarks
from photolode.workflows.reader import Reader, query_file
from photolode.workflows.results import Hit, Location, Sighting, Witness

_HITS = 100
_SHOWN = 10


def verified_hits(reader: Reader, image: StrPath, box: Sequence[float] | None) -> list[Hit]:
    """Most inliers first."""
    hits = reader.search(reader.describe(image, box), _HITS)
    return sorted((hit for hit in hits if hit.verified), key=lambda hit: -hit.inliers)


def identify(reader: Reader, hits: Sequence[Hit], min_size: int, progress: Progress) -> Sighting | None:
    ensure_mined(reader, progress)
    with reader.store.transaction() as db:
        landmark_of = landmarks_of(db, [hit.id for hit in hits])
        landmarks = {found.id: found for found in read_landmarks(db, min_size, set(landmark_of.values()))}
    votes: Counter[int] = Counter()
    for hit in hits:
        if landmark_of.get(hit.id) in landmarks:
            votes[landmark_of[hit.id]] += _weight(hit)
    if not votes:
        return None
    [(best, weight)] = votes.most_common(1)
    evidence = [hit for hit in hits if landmark_of.get(hit.id) == best]
    if not _convinces(evidence):
        return None
    found, share = landmarks[best], weight / sum(map(_weight, hits))
    return Sighting(
        found.id, found.name, found.iconic, len(found.paths), found.place, share, evidence[:_SHOWN]
    )


def locate(reader: Reader, image: StrPath, hits: Sequence[Hit]) -> Location | None:
    """The photo's own position is never used, even when it is in the collection."""
    with query_file(image) as path:
        digest = reader.decoder.run(fingerprint, path)
    photos = reader.photos([hit.id for hit in hits])
    placed = [
        (hit, photo.position)
        for hit in hits
        if (photo := photos.get(hit.id)) and photo.position and photo.sha256 != digest
    ]
    if not placed:
        return None
    weights = np.array([_weight(hit) for hit, _ in placed], float)
    found = places.estimate(np.array([position for _, position in placed]), weights)
    used = [pair for pair, kept in zip(placed, found.used, strict=True) if kept]
    if not _convinces([hit for hit, _ in used]):
        return None
    # A weak match is one from further away, which the witnesses' spread cannot show when they are few.
    apart = places.GPS_ERROR * 100 / (used[0][0].inliers + 10)
    uncertainty = math.hypot(places.GPS_ERROR, found.spread, apart)
    evidence = [Witness(hit.id, hit.path, hit.inliers, *position) for hit, position in used[:_SHOWN]]
    return Location(
        round(found.latitude, 7), round(found.longitude, 7), round(uncertainty, 1), evidence, None
    )


def _weight(hit: Hit) -> int:
    """Inliers fall off quickly as two cameras move apart."""
    return hit.inliers**2


def _convinces(hits: Sequence[Hit]) -> bool:
    """One hit that barely verifies does not."""
    return len(hits) > 1 or hits[0].inliers >= VERIFIED + 2
