"""Synthetic photos for `make run` and the tests: drawn walls, each seen from several places."""

from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw

SIZE = 400, 300
_WALL = 800


@lru_cache(32)
def wall(scene: int) -> Image.Image:
    """A picture full of corners, which differs wholly from scene to scene."""
    rng = np.random.default_rng(scene)
    tint = rng.integers(40, 216, 3)
    image = Image.new("RGB", (_WALL, _WALL), tuple(tint.tolist()))
    draw = ImageDraw.Draw(image)
    for reach in np.sort(rng.integers(6, 60, 900))[::-1]:
        corners = rng.uniform(0, _WALL, 2) + rng.uniform(-reach, reach, (rng.integers(3, 7), 2))
        colour = (tint + rng.normal(0, 60) + rng.normal(0, 20, 3)).clip(0, 255).astype(int)
        draw.polygon(corners.ravel().tolist(), tuple(colour.tolist()))
    return image


def photo(scene: int, view: int) -> Image.Image:
    """The wall under some perspective, exposure and noise."""
    rng = np.random.default_rng([scene, view])
    frame = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32) * SIZE
    seen = (frame - frame.mean(axis=0)) * rng.uniform(1.1, 1.5) + _WALL / 2
    seen += rng.uniform(-50, 50, 2) + rng.uniform(-25, 25, (4, 2))
    homography = cv2.getPerspectiveTransform(seen.astype(np.float32), frame.astype(np.float32))
    pixels = cv2.warpPerspective(np.asarray(wall(scene)), homography, SIZE)
    exposed = pixels * rng.uniform(0.75, 1.1) + rng.normal(0, 3, pixels.shape)
    return Image.fromarray(exposed.clip(0, 255).astype(np.uint8))


def write_photos(folder: Path, views: list[int], first_scene: int = 0) -> list[list[Path]]:
    """`views[i]` photos of scene i; return their paths, scene by scene."""
    folder.mkdir(parents=True, exist_ok=True)
    groups = []
    for scene, count in enumerate(views, first_scene):
        groups.append([folder / f"wall{scene}-view{view}.jpg" for view in range(count)])
        for view, path in enumerate(groups[-1]):
            photo(scene, view).save(path, quality=90)
    return groups
