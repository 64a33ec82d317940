"""Synthetic photos of walls in 3D, with known cameras, GPS and dates. Metres east, north and up."""

import cv2
import numpy as np
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base
from sample import wall

ORIGIN = np.array([-33.86, 151.21])
SIZE, FOCAL = (480, 360), 480
_METRES = np.array([111_195, 111_195 * np.cos(np.radians(ORIGIN[0]))])  # of a degree north, and east
# Far to near: the west and east end, and half the height.
_WALLS = [((-50, 60), (50, 66), 40), ((-24, 42), (-3, 48), 12), ((5, 46), (24, 38), 10)]


def degrees(east, north):
    return ORIGIN + np.array([north, east]) / _METRES


def metres(latitude, longitude):
    return ((np.array([latitude, longitude]) - ORIGIN) * _METRES)[::-1]


def heading(east, north):
    return np.degrees(np.arctan2(-east / 2, 50 - north)) % 360


def tags(position=None, taken=None):
    exif = Image.Exif()
    exif[Base.Model] = "Test camera"
    exif.get_ifd(IFD.Exif)[Base.FocalLengthIn35mmFilm] = 35
    if taken:
        exif.get_ifd(IFD.Exif)[Base.DateTimeOriginal] = taken
    if position is not None:
        north, east = (tuple(map(float, (d // 1, d * 60 // 1 % 60, d * 3600 % 60))) for d in np.abs(position))
        exif.get_ifd(IFD.GPSInfo).update(
            {
                GPS.GPSLatitudeRef: "NS"[int(position[0] < 0)],
                GPS.GPSLatitude: north,
                GPS.GPSLongitudeRef: "EW"[int(position[1] < 0)],
                GPS.GPSLongitude: east,
            }
        )
    return exif


def seen_from(east, north):
    sin, cos = np.sin(np.radians(heading(east, north))), np.cos(np.radians(heading(east, north)))
    rotation = np.array([[cos, -sin, 0], [0, 0, -1], [sin, cos, 0]])
    camera = np.array([[FOCAL, 0, SIZE[0] / 2], [0, FOCAL, SIZE[1] / 2], [0, 0, 1]]) @ rotation
    pixels = np.full((*SIZE[::-1], 3), 200, np.uint8)
    for n, (west_end, east_end, half) in enumerate(_WALLS):
        texture = cv2.resize(np.asarray(wall(50 + n)), None, None, half / 40, half / 40, cv2.INTER_AREA)
        along, down = (*np.subtract(east_end, west_end) / len(texture), 0), (0, 0, -2 * half / len(texture))
        plane = np.array([along, down, (west_end[0] - east, west_end[1] - north, half)]).T
        cv2.warpPerspective(texture, camera @ plane, SIZE, pixels, borderMode=cv2.BORDER_TRANSPARENT)
    return Image.fromarray(pixels)


def write_street(folder, gps=True):
    """Seven photos, each on its own day."""
    folder.mkdir(exist_ok=True)
    for n, east in enumerate(range(-15, 16, 5)):
        north = 3 * (n % 2)
        exif = tags(degrees(east, north) if gps else None, f"2020:05:{n + 1:02} 12:00:00")
        seen_from(east, north).save(folder / f"street{n}.jpg", quality=95, exif=exif)
    return folder
