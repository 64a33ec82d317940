"""A first indexing in growing parts, so that there is soon something to look at."""

import os
import zlib
from collections.abc import Mapping

from photolode.pipeline.media.scan import Entry

_FIRST_ROUND, _GROWTH = 64, 8


class Rounds:
    """It picks a run's new files: at most a quarter of them, so that the vocabulary is retrained for all."""

    def __init__(self) -> None:
        self.size, self.held_back = _FIRST_ROUND, False

    def __call__(self, files: Mapping[str, Entry]) -> Mapping[str, Entry]:
        self.held_back = len(files) >= 4 * self.size
        if not self.held_back:
            return files
        # Folder by folder, for photos that match; in no order, for some variety.
        paths = sorted(files, key=lambda path: (zlib.crc32(os.fsencode(os.path.dirname(path))), path))
        chosen, self.size = paths[: self.size], self.size * _GROWTH
        return {path: files[path] for path in chosen}
