"""What a query's verified hits say of it: its landmark, and where it was taken."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from photolode.core.types import Floats, Progress, StrPath
from photolode.pipeline.features.verification import VERIFIED
from photolode.pipeline.geo import places
from photolode.pipeline.media.decode import fingerprint
from photolode.pipeline.storage.landmarks import landmarks_of
from photolode.workflows.inputs import query_file
from photolode.workflows.landmarks.mining import ensure_mined, read_landmarks
from photolode.workflows.reading.reader import Reader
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
            votes[landmark_of[hit.id]] += _weight(hit.inliers)
    if not votes:
        return None
    [(best, weight)] = votes.most_common(1)
    evidence = [hit for hit in hits if landmark_of.get(hit.id) == best]
    if not _convinces([hit.inliers for hit in evidence]):
        return None
    found, share = landmarks[best], weight / sum(_weight(hit.inliers) for hit in hits)
    return Sighting(
        landmark=found.id,
        name=found.name,
        iconic=found.iconic,
        photos=len(found.paths),
        place=found.place,
        share=share,
        evidence=evidence[:_SHOWN],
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
    if not (found := witnessed(np.array([at for _, at in placed]), [hit.inliers for hit, _ in placed])):
        return None
    used = list(compress(placed, found.used))
    evidence = [
        Witness(id=hit.id, path=hit.path, inliers=hit.inliers, latitude=north, longitude=east)
        for hit, (north, east) in used[:_SHOWN]
    ]
    return Location(
        latitude=round(found.latitude, 7),
        longitude=round(found.longitude, 7),
        uncertainty=round(found.spread, 1),
        evidence=evidence,
        pose=None,
    )


def witnessed(degrees: Floats, inliers: Sequence[int]) -> places.Estimate | None:
    """Where a photo was taken that matches others at these positions. The spread is its uncertainty."""
    found = places.estimate(degrees, np.array(list(map(_weight, inliers)), float))
    if not _convinces(used := list(compress(inliers, found.used))):
        return None
    # A weak match is one from further away, which the witnesses' spread cannot show when they are few.
    apart = places.GPS_ERROR * 100 / (max(used) + 10)
    return replace(found, spread=math.hypot(places.GPS_ERROR, found.spread, apart))


def _weight(inliers: int) -> int:
    """Inliers fall off quickly as two cameras move apart."""
    return inliers**2


def _convinces(inliers: Sequence[int]) -> bool:
    """One hit that barely verifies does not."""
    return len(inliers) > 1 or inliers[0] >= VERIFIED + 2
