"""Structure from motion by COLMAP (Schönberger & Frahm 2016), through the extra `pose`.

COLMAP gets upright JPEG copies, so it reads all that Photolode reads and its pixels are displayed pixels.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

import pycolmap
from PIL import Image
from PIL.ExifTags import IFD, Base

from photolode.core.threads import blocks, thread_count
from photolode.core.types import F32, U8, Progress, silent
from photolode.pipeline.media.decode import Picture

SIDE = 1600

_MOST_OF_THEM = 0.7


class Workspace:
    """A folder in COLMAP's usual layout: images/, database.db and sparse/."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.images, self.database = folder, folder / "images", folder / "database.db"
        self.images.mkdir(parents=True)

    def add(self, name: str, picture: Picture) -> None:
        """Photos of one camera, size and focal length will share their calibration."""
        exif = Image.Exif()
        if picture.focal_35mm:
            exif.get_ifd(IFD.Exif)[Base.FocalLengthIn35mmFilm] = picture.focal_35mm
            exif[Base.Make] = exif[Base.Model] = picture.metadata.camera or "unknown"
        Image.fromarray(picture.pixels).save(self.images / name, quality=95, exif=exif)

    def extract(self, progress: Progress = silent) -> None:
        names = sorted(path.name for path in self.images.iterdir())
        options = pycolmap.FeatureExtractionOptions(num_threads=thread_count())
        with _quiet():
            pycolmap.Database.open(self.database).close()
            pycolmap.import_images(self.database, self.images)  # at once, or only a batch shares its cameras
            for part in blocks(len(names), 4 * thread_count()):
                pycolmap.extract_features(self.database, self.images, names[part], extraction_options=options)
                progress("Describing for COLMAP", part.stop, len(names))

    def match(self, pairs: Iterable[tuple[str, str]], progress: Progress = silent) -> None:
        lines, listed = [f"{a} {b}\n" for a, b in pairs], self.folder / "pairs.txt"
        options = pycolmap.FeatureMatchingOptions(num_threads=thread_count())
        geometry = pycolmap.TwoViewGeometryOptions()
        geometry.ransac.random_seed = 0
        with _quiet():
            for part in blocks(len(lines), 64 * thread_count()):
                listed.write_text("".join(lines[part]))
                pairing = pycolmap.ImportedPairingOptions(match_list_path=listed)
                pycolmap.match_image_pairs(self.database, options, pairing, geometry)
                progress("Matching for COLMAP", part.stop, len(lines))
        listed.write_text("".join(lines))

    def solve(self, progress: Progress = silent) -> list[Any]:
        """COLMAP's reconstructions, the largest first."""
        total = len(list(self.images.iterdir()))
        best = self._attempt({}, "Reconstructing", total, progress)
        if not best or best[0].num_reg_images() < _MOST_OF_THEM * total:
            with pycolmap.Database.open(self.database) as own:
                guessed = not all(camera.has_prior_focal_length for camera in own.read_all_cameras())
            again = self._attempt(_for_a_walk(guessed), "Reconstructing again", total, progress)
            best = max(best, again, key=lambda models: [model.num_reg_images() for model in models])
        return best

    def _attempt(self, changes: dict[str, Any], stage: str, total: int, progress: Progress) -> list[Any]:
        options = {"num_threads": thread_count(), "random_seed": 0, "min_model_size": 3} | changes
        registered = count(3)
        with _quiet():
            models = pycolmap.incremental_mapping(
                self.database,
                self.images,
                self.folder / "attempts",
                pycolmap.IncrementalPipelineOptions(options),
                next_image_callback=lambda: progress(stage, min(next(registered), total - 1), total),
            )
        progress(stage, total, total)
        return sorted(models.values(), key=lambda model: -model.num_reg_images())

    def features(self, name: str) -> tuple[Any, F32, U8]:
        """An image's camera as first guessed, its points in pixels, and their descriptors."""
        with pycolmap.Database.open(self.database) as own:
            image = own.read_image_with_name(name)
            points, descriptors = own.read_keypoints(image.image_id), own.read_descriptors(image.image_id)
            return own.read_camera(image.camera_id), points[:, :2], descriptors.data.copy()


def _for_a_walk(calibrate: bool) -> dict[str, Any]:
    """COLMAP's defaults want steps sideways. A walk ahead has narrow angles and hides the focal length."""
    return {
        "ba_refine_focal_length": calibrate,
        "ba_refine_extra_params": False,
        "structure_less_registration_fallback": False,
        "triangulation": {"ignore_two_view_tracks": False, "min_angle": 0.5},
        "mapper": {
            "init_max_forward_motion": 1.0,
            "init_min_tri_angle": 4.0,
            "filter_min_tri_angle": 0.5,
            "abs_pose_min_num_inliers": 15,
            "abs_pose_refine_focal_length": calibrate,
            "abs_pose_refine_extra_params": False,
        },
    }


@contextmanager
def _quiet() -> Iterator[None]:
    level, pycolmap.logging.minloglevel = pycolmap.logging.minloglevel, int(pycolmap.logging.FATAL)
    try:
        yield
    finally:
        pycolmap.logging.minloglevel = level
