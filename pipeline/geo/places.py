"""Where several positions, some of them wrong, say that a thing is."""

from dataclasses import dataclass

import numpy as np

from photolode.core.types import F64, Bools, Floats

EARTH_RADIUS = 6_371_009  # metres, the mean
GPS_ERROR = 10  # metres; what a phone's fix among buildings is good for

_NEARBY = 500  # metres within which photos of one thing are usually taken
_MOST_CENTRES = 256  # that are tried


@dataclass(frozen=True)
class Estimate:
    latitude: float
    longitude: float
    spread: float  # metres: the root of the weighted mean square distance of the positions `used`
    used: Bools  # a mask


def on_globe(degrees: Floats) -> F64:
    """(..., 2) latitudes and longitudes as (..., 3) metres from the Earth's centre."""
    north, east = np.moveaxis(np.radians(degrees), -1, 0)
    return EARTH_RADIUS * np.stack(
        [np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)], -1
    )


def in_degrees(point: F64) -> tuple[float, float]:
    x, y, z = point
    return float(np.degrees(np.arctan2(z, np.hypot(x, y)))), float(np.degrees(np.arctan2(y, x)))


def local_axes(origin: F64) -> F64:
    """The rows east and north, at a latitude and longitude."""
    north, east = np.radians(origin)
    return np.array(
        [
            [-np.sin(east), np.cos(east), 0],
            [-np.sin(north) * np.cos(east), -np.sin(north) * np.sin(east), np.cos(north)],
        ]
    )


def estimate(degrees: Floats, weights: F64) -> Estimate:
    """The weighted mean around the position with most weight nearby. Stray fixes are left out."""
    points = on_globe(degrees)
    centres = points[np.argsort(-weights, kind="stable")[:_MOST_CENTRES]]
    distances = max(
        (np.linalg.norm(points - centre, axis=1) for centre in centres),
        key=lambda own: weights @ (1 / (1 + (own / _NEARBY) ** 2)),
    )
    order = np.argsort(distances)
    median = distances[order[np.searchsorted(weights[order].cumsum(), weights.sum() / 2)]]
    used = distances <= np.clip(3 * median, _NEARBY, 40 * _NEARBY)  # a mountain is seen from far apart
    mean = np.average(points[used], axis=0, weights=weights[used])
    spread = np.sqrt(np.average(np.square(points[used] - mean).sum(axis=1), weights=weights[used]))
    return Estimate(*in_degrees(mean), float(spread), used)
