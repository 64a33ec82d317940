"""Synthetic collections of any size, made from words, signatures and vectors without a picture.

They go through the real segments, indexes, verification, graph and store. Half of the photos are in planted
groups of 2 to 2,000. Each of those shows its group's points under a similarity transform of its own.
"""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Self

import numpy as np

from photolode.core.types import F32, I32, Ints, Reals, silent
from photolode.indexing import vocabulary
from photolode.indexing.matchkernel import MatchKernel
from photolode.pipeline.build.builder import Builder
from photolode.pipeline.build.settings import Options
from photolode.pipeline.build.training import MOST_WORDS
from photolode.pipeline.compute.executor import Executor
from photolode.pipeline.features.sift import NO_FEATURES, LocalFeatures
from photolode.pipeline.index.encoding import Encoding
from photolode.pipeline.media.metadata import Metadata
from photolode.pipeline.models.describe import Description
from photolode.pipeline.models.presets import DescriberSettings
from photolode.pipeline.storage.descriptions import Cached
from photolode.pipeline.storage.drafts import REBUILD, Draft, discard
from photolode.pipeline.storage.store import Change, Store, set_setting

DIM, THEMES = 384, 300
SEEN = 150  # of a group's points, in one photo; two photos then share some 60
_POINTS, _MISSED = 400, 0.3  # in a group; the share that falls to a neighbouring word
_SKEW = 0.6  # of the words' log-normal frequencies


class PlantedWords(vocabulary.WordQuantizer):
    """A descriptor's first bytes name its word, so that assignment, a part of describing, costs nothing."""

    def nearest(self, x: Reals, count: int, probes: int = 0) -> I32:
        own = np.ascontiguousarray(x[:, :4]).view(np.int32)
        return own % len(self) ^ np.arange(count, dtype=np.int32)  # a mirrored one names any


class World:
    """It stands in for the cache of descriptions. Photos past `photos` are queries, each of a group."""

    def __init__(self, photos: int, features: int) -> None:
        rng, self.photos, self.features = np.random.default_rng(0), photos, features
        sizes = (2 * rng.pareto(1.1, photos) + 2).clip(0, 2000).astype(int)
        planted = np.arange(photos).repeat(sizes.clip(0, (photos // 2 - sizes.cumsum() + sizes).clip(0)))
        self.group_of = rng.permutation(np.r_[planted, photos + np.arange(photos - len(planted))])
        self._asked = rng.choice(planted, 1000)
        self._spectrum = (np.arange(DIM, dtype=np.float32) + 10) ** -0.6
        self._themes = rng.standard_normal((THEMES, DIM), np.float32) + 0.4
        centers = rng.integers(70, 186, (MOST_WORDS if features else 1, 128), dtype=np.uint8)
        centers[:, :4] = np.arange(len(centers), dtype=np.int32)[:, None].view(np.uint8)
        self.words = PlantedWords.around(centers).shortened()
        shares = rng.lognormal(0, _SKEW, len(centers))
        self._by_frequency = rng.choice(len(centers), 1 << 22, p=shares / shares.sum())
        self._residuals = rng.normal(0, 14, (1 << 14, 128)).clip(-40, 40).astype(np.int8)
        self._residuals[:, :4] = 0
        self._noise = (self._residuals * 0.6).astype(np.int8)

    def group(self, photo: int) -> int:
        return self.group_of[photo - 1] if photo <= self.photos else self._asked[photo - self.photos]

    def part(self, photos: object) -> Self:
        return self

    def __getitem__(self, photo: int) -> Cached:
        group = int(self.group(photo))
        own, shared = np.random.default_rng([1, photo]), np.random.default_rng([2, group])
        vector = 0.7 * self._themes[group % THEMES] + shared.standard_normal(DIM, np.float32)
        vector = (vector + 0.7 * own.standard_normal(DIM, np.float32)) * self._spectrum
        vector /= np.linalg.norm(vector)
        if not self.features:
            return Cached(NO_FEATURES, vector)
        frames, words, residuals = self._points(own, self.features)
        if group < self.photos:
            seen, places = own.permutation(_POINTS)[:SEEN], own.permutation(self.features)[:SEEN]
            there, theirs, kinds = (part[seen] for part in self._points(shared, _POINTS))
            scale, turn = own.uniform(0.4, 0.7), own.normal(0, 0.1)
            moved = (there[:, 0] + 1j * there[:, 1] - 0.5 - 0.5j) * scale * np.exp(1j * turn) + 0.5 + 0.5j
            moved += own.normal(0, 0.004, (SEEN, 2)) @ [1, 1j]
            frames[places] = np.c_[moved.real, moved.imag, there[:, 2] * scale, there[:, 3] + turn]
            words[places] = theirs ^ (own.random(SEEN) < _MISSED) * own.integers(1, 8, SEEN)
            residuals[places] = kinds
        offsets = self._residuals[residuals] + self._noise[own.integers(len(self._noise), size=len(words))]
        return Cached(LocalFeatures(frames, self.words.centers[words] + offsets.view(np.uint8)), vector)

    def query(self, number: int) -> tuple[Description, set[int]]:
        """And the ids of its group's photos."""
        photo = self.photos + 1 + number
        positives = np.flatnonzero(self.group_of == self.group(photo)) + 1
        return Description(800, 800, (1, 1), *self[photo][:2], Metadata()), set(positives.tolist())

    def _points(self, rng: np.random.Generator, count: int) -> tuple[F32, Ints, Ints]:
        frames = rng.random((count, 4), np.float32) * np.float32([1, 1, 0.02, 2 * np.pi]) + [0, 0, 0.003, 0]
        words = self._by_frequency[rng.integers(len(self._by_frequency), size=count)]
        return frames.astype(np.float32), words, rng.integers(len(self._residuals), size=count)


def build(world: World, path: Path) -> None:
    """As `index` does once the photos are described and the vocabulary is trained."""
    store, ids = Store.open(path, create=True), range(1, world.photos + 1)
    settings = DescriberSettings.of("dinov2-small", "standard" if world.features else "fast")
    settings = replace(settings, network_weight=0.4)
    with store.writing():
        encoding = Encoding(MatchKernel(world.words))
        builder = Builder(Draft(store, REBUILD, {}), settings, encoding, "auto", Executor("cpu"), silent)
        builder.add(ids, world)
        files = [
            encoding.write(
                store, {"trained_on": world.photos * world.features, "choice": Options().vocabulary_choice}
            ),
            *builder.finish(ids),
        ]
        with store.commit(Change(files)) as db:
            discard(db, [REBUILD])
            set_setting(db, "describer", asdict(settings))
            db.execute("INSERT INTO roots VALUES (1, '/synthetic')")
            db.conn.executemany(
                "INSERT INTO photos (id, sha256, width, height, features) VALUES (?, ?, 800, 800, ?)",
                ((n, f"{n:064x}", world.features) for n in ids),
            )
            rows = ((f"{n // 1000}/{n}.jpg", n) for n in ids)
            db.conn.executemany("INSERT INTO files VALUES (1, ?, 1, 1, ?, NULL)", rows)
