"""Which photos are resized, recompressed or cropped copies of which.

Each copy gets one source, so that a crop which two shots share does not join them.
"""

import re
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
from photolode.pipeline.decode import Box
from photolode.pipeline.verify import FIRM, VERIFIED, Matcher

_CANDIDATES = 20  # a photo's best pairs
_AS_SHARP = 0.95
_FEW_FEATURES, _ALIKE = 100, 0.8  # when two photos are compared as wholes although nothing verifies


class Source(NamedTuple):
    row: int
    placement: copies.Placement  # of the copy in it
    cropped: bool


def find_sources(
    corpus: Corpus,
    photos: dict[int, Photo],
    quality: Callable[[int], tuple[int, ...]],
    pixels: Callable[[int, Box | None], Array | None],
    progress: Progress,
) -> dict[int, Source]:
    """All by row. Of two with one frame, the source has the higher `quality`. `pixels` may fail."""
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
                if photos[whole].camera or not photos[part].camera:  # or else it is framed, not cropped
                    found.append((part, Source(whole, how, True)))
        return found

    candidates = defaultdict(list)
    for done, found in enumerate(imap(possible, list(partners)), 1):
        for row, source in found:
            candidates[row].append(source)
        progress("Matching", done, len(partners))

    def can_replace(source: Source, row: int) -> bool:
        """A thumbnail or a collage holds a photo, but not its detail."""
        part, whole = size(row), size(source.row)
        if not source.cropped or source.placement.scale * max(whole) >= _AS_SHARP * max(part):
            return True
        box = copies.middle(*part)
        corners = source.placement.carry(box, part, whole).round().clip(0, whole)
        ours, theirs = pixels(row, box), pixels(source.row, tuple(corners.ravel().tolist()))
        return ours is not None and theirs is not None and copies.is_enlarged(ours, theirs)

    def confirmed(row: int) -> Source | None:
        if (part := pixels(row, None)) is not None:
            for source in sorted(candidates[row], key=lambda source: quality(source.row), reverse=True):
                whole = pixels(source.row, None) if can_replace(source, row) else None
                if whole is not None and copies.shows_the_same(part, whole, source.placement):
                    return source
        return None

    sources, groups = {}, DisjointSet(photos)
    dated = dict(photos)  # for each group's root, its photo with the finest time stamp
    for done, (row, best) in enumerate(zip(candidates, imap(confirmed, candidates), strict=True), 1):
        if best:
            ends = dated[groups[row]], dated[groups[best.row]]
            if not _shot_apart(*ends) and groups.merge(row, best.row):
                sources[row], dated[groups[row]] = best, max(ends, key=lambda photo: len(_moment(photo)))
        progress("Comparing", done, len(candidates))
    return sources


def _shot_apart(a: Photo, b: Photo) -> bool:
    return not _moment(a).startswith(_moment(b)) and not _moment(b).startswith(_moment(a))


def _moment(photo: Photo) -> str:
    """By the camera's clock, or empty. An editor may drop the second's fraction and the offset from UTC."""
    return re.sub(r"[+-]\d\d:\d\d$", "", photo.taken) if photo.camera and photo.taken else ""


def _may_be_bare_copies(corpus: Corpus, a: int, b: int) -> bool:
    """Sky, fog or a thumbnail has too few features to verify."""
    few = min(len(corpus.features(row).keys) for row in (a, b)) < _FEW_FEATURES
    if few and not corpus.has_vectors_only:
        return True
    [vector] = corpus.vectors(np.array([a]))
    return bool(len(vector) and corpus.likeness(vector, np.array([b]))[0] >= _ALIKE)
