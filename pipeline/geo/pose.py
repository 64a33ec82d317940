"""A landmark in 3D: set it on the globe, keep what registering a new photo needs, and register one."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pycolmap

from photolode.core.assign import nearest
from photolode.core.types import F32, F64, I32, I64, U8
from photolode.pipeline.geo import places
from photolode.pipeline.geo.colmap import Workspace

_RATIO = 0.8  # Lowe's
_LEAST_INLIERS = 20
_LEAST_BASELINE = 1.5  # times the GPS error: the cameras' spread from which their fixes give a direction


@dataclass(frozen=True)
class Anchor:
    """Where a model's x, y, z are metres east, north and up from."""

    latitude: float
    longitude: float
    error: float  # metres: how far the cameras typically lie from their own fixes
    spread: float  # metres: the cameras' own, about the origin

    def position(self, center: F64) -> tuple[float, float]:
        origin = np.array([self.latitude, self.longitude])
        return places.in_degrees(places.on_globe(origin) + center[:2] @ places.local_axes(origin))

    def uncertainty(self, center: F64) -> float:
        """Fixes of one walk share their error, so more of them do not average it away."""
        error = max(self.error, places.GPS_ERROR / 2)
        return float(error * np.hypot(1, np.linalg.norm(center[:2]) / self.spread))


def anchor(model: Any, fixes: Mapping[str, tuple[float, float]]) -> Anchor | None:
    """Level `model`, and turn, scale and shift it onto the `fixes` of its images if they allow that.

    The cameras give the vertical, since the fixes along a street would leave it free to roll.
    """
    images = [model.image(n) for n in model.reg_image_ids()]
    rotations = np.array([image.cam_from_world().rotation.matrix() for image in images])
    sideways, down = rotations[:, 0], rotations[:, 1].mean(axis=0)
    # People tilt a camera but seldom roll it. Where all face one way, their mean has to decide the tilt.
    up = -np.linalg.solve(sideways.T @ sideways / len(images) + 0.02 * np.eye(3), down)
    up /= np.linalg.norm(up)
    east = np.cross(rotations[0, 2], up)
    east /= np.linalg.norm(east)
    model.transform(_similarity(1, np.stack([east, np.cross(up, east), up]), np.zeros(3)))
    placed = [image for image in images if image.name in fixes]
    if len(placed) < 3:
        return None
    degrees = np.array([fixes[image.name] for image in placed])
    middle = places.estimate(degrees, np.ones(len(placed)))
    origin, centres = (
        np.array([middle.latitude, middle.longitude]),
        np.array([i.projection_center() for i in placed]),
    )
    metres = (places.on_globe(degrees) - places.on_globe(origin)) @ places.local_axes(origin).T
    ours, theirs, weights = centres[:, :2] @ [1, 1j], metres @ [1, 1j], middle.used.astype(float)
    for _ in range(10):  # least squares, reweighted against stray fixes
        centre, goal = np.average(ours, weights=weights), np.average(theirs, weights=weights)
        factor = (weights * (theirs - goal) * (ours - centre).conj()).sum() / max(
            weights @ np.abs(ours - centre) ** 2, 1e-12
        )
        misses = np.abs(factor * (ours - centre) + goal - theirs)
        weights = middle.used / (1 + (misses / places.GPS_ERROR) ** 2)
    spread = np.sqrt(np.average(np.abs(factor * (ours - centre)) ** 2, weights=weights))
    if spread < _LEAST_BASELINE * max(np.median(misses), places.GPS_ERROR / 2):
        return None
    cos, sin, shift = factor.real / abs(factor), factor.imag / abs(factor), goal - factor * centre
    turn, height = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]]), abs(factor) * centres[:, 2].mean()
    model.transform(_similarity(abs(factor), turn, np.array([shift.real, shift.imag, -height])))
    return Anchor(middle.latitude, middle.longitude, float(np.median(misses)), float(spread))


def _similarity(scale: float, rotation: F64, shift: F64) -> Any:
    return pycolmap.Sim3d(scale, pycolmap.Rotation3d(rotation), shift)


@dataclass(frozen=True)
class Camera:
    rotation: F64
    center: F64
    focal: float  # in shares of the longer side
    inliers: int


@dataclass(frozen=True)
class Scene:
    """Photo i saw the `points` numbered `seen[offsets[i]:offsets[i + 1]]`, with those `descriptors`."""

    photos: I64
    offsets: I64
    seen: I32
    descriptors: U8  # (observations, 128) uint8
    points: F64  # (n, 3)

    @classmethod
    def of(cls, model: Any, workspace: Workspace, photo_of: Mapping[str, int]) -> Self:
        numbers = {point: n for n, point in enumerate(model.point3D_ids())}
        photos, seen, descriptors = [], [], []
        for image in map(model.image, model.reg_image_ids()):
            own = image.get_observation_point2D_idxs()
            photos.append(photo_of[image.name])
            seen.append(np.array([numbers[image.point2D(i).point3D_id] for i in own], np.int32))
            descriptors.append(workspace.features(image.name)[2][own])
        points = np.array([model.point3D(point).xyz for point in numbers])
        offsets = np.cumsum([0, *map(len, seen)])
        return cls(np.array(photos), offsets, np.concatenate(seen), np.concatenate(descriptors), points)

    def register(self, camera: Any, pixels: F32, descriptors: U8, photos: Iterable[int]) -> Camera | None:
        """From an image's features, matched with what these `photos` saw."""
        links = [np.empty((0, 2), np.int64)]
        for place in np.flatnonzero(np.isin(self.photos, list(photos))):
            own = slice(*self.offsets[place : place + 2])
            if len(descriptors) and own.stop - own.start > 1:
                distances, found = nearest(descriptors, self.descriptors[own], 2)
                clear = np.flatnonzero(distances[:, 0] < _RATIO**2 * distances[:, 1])
                links.append(np.c_[clear, self.seen[own][found[clear, 0]]])
        features, points = np.unique(np.concatenate(links), axis=0).T
        if len(points) < _LEAST_INLIERS:
            return None
        search = pycolmap.AbsolutePoseEstimationOptions(
            estimate_focal_length=not camera.has_prior_focal_length
        )
        search.ransac.max_error, search.ransac.random_seed = 0.006 * max(camera.width, camera.height), 0
        refine = pycolmap.AbsolutePoseRefinementOptions(refine_focal_length=True)
        fit = pycolmap.estimate_and_refine_absolute_pose(
            pixels[features], self.points[points], camera, search, refine
        )
        if not fit or (inliers := len(np.unique(points[fit["inlier_mask"]]))) < _LEAST_INLIERS:
            return None
        pose, focal = fit["cam_from_world"], camera.focal_length / max(camera.width, camera.height)
        return Camera(pose.rotation.matrix(), pose.inverse().translation, focal, inliers)
