"""Which photos are resized, recompressed or cropped copies of which.

Each copy gets one source, so that a crop which two shots share does not join them.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from photolode.core.threads import imap
from photolode.core.types import Array, Progress
from photolode.pipeline import copies
from photolode.pipeline.catalog import Photo
from photolode.pipeline.corpus import Corpus
from photolode.pipeline.verify import FIRM, VERIFIED, Matcher

_CANDIDATES = 20  # a photo's best pairs
_FEW_FEATURES, _ALIKE = 100, 0.8  # when two photos are compared as wholes although nothing verifies


class Source(NamedTuple):
    row: int
    placement: copies.Placement  # of the copy in it
    cropped: bool


def find_sources(
    corpus: Corpus,
    photos: dict[int, Photo],
    quality: Callable[[int], tuple[int, ...]],
    pixels: Callable[[int], Array | None],
    progress: Progress,
) -> dict[int, Source]:
    """All by row. Of two with one frame, the source has the higher `quality`. `pixels` is None if offline."""
    pairs = corpus.pairs.among(corpus.live)
    partners = defaultdict(list)
    for a, b in pairs.rows[pairs.ranks().min(axis=1) < _CANDIDATES].tolist():
        if a in photos and b in photos and not _shot_apart(photos[a], photos[b]):
            partners[a].append(b)

    def size(row: int) -> tuple[int, int]:
        return photos[row].width, photos[row].height

    def possible(a: int) -> list[tuple[int, Source]]:
        found, features = [], corpus.features(a)
        matches = corpus.matches(Matcher(features, len(corpus.vocabulary)), np.array(partners[a]))
        for b, match in matches.items():
            placed = None
            if len(match) >= VERIFIED:
                placed = copies.placement_of(match, max(size(a)), max(size(b)))
            if not placed and len(match) < 2 * FIRM and _may_be_bare_copies(corpus, a, b):
                placed = copies.IN_PLACE
            if not placed:
                continue
            ways = [(a, b, placed), (b, a, placed.reversed)]
            ways = [(part, whole, how) for part, whole, how in ways if how.fits(size(part), size(whole))]
            if len(ways) == 2:
                part, whole, how = min(ways, key=lambda way: quality(way[0]))
                found.append((part, Source(whole, how, False)))
            elif ways and placed is not copies.IN_PLACE:
                [(part, whole, how)] = ways
                if np.prod(size(part)) <= 2 * np.prod(size(whole)):  # a thumbnail replaces no sharp crop
                    found.append((part, Source(whole, how, True)))
        return found

    candidates = defaultdict(list)
    for done, found in enumerate(imap(possible, list(partners)), 1):
        for row, source in found:
            candidates[row].append(source)
        progress("Matching", done, len(partners))

    def confirmed(row: int) -> Source | None:
        if (part := pixels(row)) is not None:
            for source in sorted(candidates[row], key=lambda source: quality(source.row), reverse=True):
                whole = pixels(source.row)
                if whole is not None and copies.shows_the_same(part, whole, source.placement):
                    return source
        return None

    sources, groups = {}, DisjointSet(photos)
    for done, (row, best) in enumerate(zip(candidates, imap(confirmed, candidates), strict=True), 1):
        if best and groups.merge(row, best.row):
            sources[row] = best
        progress("Comparing", done, len(candidates))
    return sources


def _shot_apart(a: Photo, b: Photo) -> bool:
    """By the cameras' own clocks. An editor may drop the offset from UTC."""
    return bool(a.camera and b.camera and a.taken and b.taken and a.taken[:19] != b.taken[:19])


def _may_be_bare_copies(corpus: Corpus, a: int, b: int) -> bool:
    """Sky, fog or a thumbnail has too few features to verify."""
    if min(len(corpus.features(row).keys) for row in (a, b)) < _FEW_FEATURES:
        return True
    [vector] = corpus.vectors(np.array([a]))
    return bool(len(vector) and corpus.likeness(vector, np.array([b]))[0] >= _ALIKE)
