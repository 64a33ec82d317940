"""A clean picture, and what it takes to compare a decoded file with it."""

import numpy as np
from PIL import Image
from PIL.ExifTags import GPS, IFD
from sample import photo

CLEAN = photo(0, 0)
GREY = np.asarray(CLEAN.convert("L"))
SYDNEY = {
    GPS.GPSLatitudeRef: "S",
    GPS.GPSLatitude: (33, 51, 36),
    GPS.GPSLongitudeRef: "E",
    GPS.GPSLongitude: (151, 12.75, 0),
}


def assert_shows(picture, expected, tolerance=5):
    expected = np.asarray(expected, float)
    assert picture.pixels.dtype == np.uint8 and picture.pixels.shape == (*expected.shape[:2], 3)
    assert np.abs(picture.pixels - np.atleast_3d(expected)).mean() <= tolerance


def tagged(main=(), details=(), place=()):
    exif = Image.Exif()
    exif.update(dict(main) | {IFD.Exif: dict(details), IFD.GPSInfo: dict(place)})
    return exif.tobytes()
