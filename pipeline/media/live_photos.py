"""A Live Photo's clip: a short video that lies beside a photo of the same name."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress

from photolode.pipeline.media.cloud import is_in_cloud
from photolode.pipeline.media.containers import container_of, stated_seconds

LIVE = "a Live Photo's clip"  # in place of a reason for skipping it
MOST_SECONDS = 6  # they last about three

_CLIP_ENDINGS = ".mov", ".mp4", ".mp"
_PHOTO_ENDINGS = ".jpg", ".jpeg", ".heic", ".heif", ".dng", ".avif", ".jxl"
_EXPORTED = re.compile(r"_(hevc|3)$")  # what iCloud and Apple's Photos add to a clip's name


def namesakes(paths: Iterable[str]) -> dict[str, list[str]]:
    """Each that is named like a clip, with those that are named like its photo, if there are any."""
    lowered = {path: path.lower() for path in paths}
    clips = {path: _stems(own) for path, own in lowered.items() if own.endswith(_CLIP_ENDINGS)}
    photos: dict[str, list[str]] = {stem: [] for stems in clips.values() for stem in stems}
    for path, own in lowered.items() if clips else ():
        if own.endswith(_PHOTO_ENDINGS) and (stem := own.rpartition(".")[0]) in photos:
            photos[stem].append(path)
    found = {clip: [photo for stem in stems for photo in photos[stem]] for clip, stems in clips.items()}
    return {clip: own for clip, own in found.items() if own}


def is_short_clip(path: str) -> bool:
    if is_in_cloud(path):
        return False
    with suppress(OSError), open(path, "rb") as file:
        return container_of(file) == "mov" and 0 < (stated_seconds(file) or 0) <= MOST_SECONDS
    return False


def _stems(clip: str) -> set[str]:
    """Google Takeout gives "a.MP" to the photo "a.MP.jpg"."""
    stem, ending = os.path.splitext(clip)
    return {stem, clip} if ending == ".mp" else {stem, _EXPORTED.sub("", stem)}
