"""The sample of `make run` and the manual: real photos that installed packages carry.

No package has several photos of one thing under a clear licence, so further views are derived from one.
"""

import shutil
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image

_SIZE = 720, 480


@dataclass(frozen=True)
class Source:
    """A photo in a package. `place` is the latitude and longitude that the sample gives it."""

    name: str
    package: str
    file: str
    credit: str
    views: int = 0
    place: tuple[float, float] | None = None

    def find(self) -> Path | None:
        if not (spec := find_spec(self.package)):
            return None
        path = Path(spec.origin or "").parent / self.file
        return path if path.is_file() else None


SOURCES = (
    Source(
        "tower", "sklearn", "datasets/images/china.jpg", "danielbuechele, CC BY 2.0", 5, (39.999, 116.268)
    ),
    Source("rocket", "skimage", "data/rocket.jpg", "SpaceX, public domain", 4, (28.562, -80.577)),
    Source("cup", "skimage", "data/coffee.png", "Rachel Michetti, CC0", 3),
    Source("flower", "sklearn", "datasets/images/flower.jpg", "danielbuechele or vultilion, CC BY 2.0", 2),
    Source("astronaut", "skimage", "data/astronaut.png", "NASA, public domain"),
    Source("camera", "skimage", "data/camera.png", "Lav Varshney, CC0"),
    Source("cat", "skimage", "data/chelsea.png", "Stefan van der Walt, CC0"),
    Source("galaxies", "skimage", "data/hubble_deep_field.jpg", "NASA, public domain"),
)


def view(pixels: np.ndarray, seed: int) -> Image.Image:
    """A part of the photo, under some perspective and light."""
    rng, whole = np.random.default_rng(seed), np.array(pixels.shape[1::-1])
    corners, share = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]), rng.uniform(0.6, 0.9)
    seen = (corners * share + rng.uniform(0, 0.1, (4, 2)) + rng.uniform(0, 0.9 - share, 2)) * whole
    homography = cv2.getPerspectiveTransform(seen.astype(np.float32), (corners * _SIZE).astype(np.float32))
    warped = cv2.warpPerspective(pixels, homography, _SIZE, flags=cv2.INTER_CUBIC) / 255
    lit = warped ** rng.uniform(0.7, 1.4) * (1 + rng.uniform(-0.12, 0.12) * np.array([1, 0, -1]))
    return Image.fromarray((255 * lit.clip(0, 1)).astype(np.uint8))


def write_sample(folder: Path) -> list[Source]:
    """Write `photos`, the query `tower.jpg` and the credits; return the sources, or none without a tower."""
    found = {source: path for source in SOURCES if (path := source.find())}
    if SOURCES[0] not in found:
        return []
    photos = folder / "photos"
    (photos / "uploads").mkdir(parents=True, exist_ok=True)
    for month, (source, path) in enumerate(found.items(), 1):
        with Image.open(path) as image:
            pixels = np.asarray(image.convert("RGB"))
        shots = {"photo": Image.fromarray(pixels)}
        shots |= {f"view{n}": view(pixels, n) for n in range(1, source.views + 1)}
        for day, (kind, shot) in enumerate(shots.items(), 1):
            shot.save(photos / f"{source.name}-{kind}.jpg", quality=92, exif=_tags(source, month, day))
        if source is SOURCES[0]:
            view(pixels, 0).save(folder / "tower.jpg", quality=92)
    shutil.copy(photos / "tower-view1.jpg", photos / "uploads/tower-view1-copy.jpg")
    with Image.open(photos / "tower-photo.jpg") as tower:
        tower.resize((420, 280), Image.Resampling.LANCZOS).save(
            photos / "uploads/tower-small.jpg", quality=75
        )
    credits = [f"{source.name}: {source.credit}; {source.package}/{source.file}\n" for source in found]
    (folder / "credits.txt").write_text("".join(credits), "utf-8")
    return list(found)


def _tags(source: Source, month: int, day: int) -> Image.Exif:
    """A made-up date and position, so that the timeline and the map have something to show."""
    exif = Image.Exif()
    taken = f"2024:{month:02}:{day:02} 12:00:00"
    exif[ExifTags.IFD.Exif] = {ExifTags.Base.DateTimeOriginal: taken}
    if source.place:
        latitude, longitude = source.place
        exif[ExifTags.IFD.GPSInfo] = {
            ExifTags.GPS.GPSLatitudeRef: "N" if latitude > 0 else "S",
            ExifTags.GPS.GPSLatitude: (abs(latitude), 0, 0),
            ExifTags.GPS.GPSLongitudeRef: "E" if longitude > 0 else "W",
            ExifTags.GPS.GPSLongitude: (abs(longitude), 0, 0.5 * day),  # a few steps further each day
        }
    return exif
