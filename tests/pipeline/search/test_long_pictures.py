"""A part of a panorama or a scrolling screenshot finds the whole, and the whole finds its parts."""

import io

import numpy as np
import pytest
from conftest import names, save_tiny_dinov2, verified
from PIL import Image
from sample import photo, write_photos
from variants import row_of

from photolode.pipeline.compute.decoder import Decoder
from photolode.pipeline.features.verification import VERIFIED
from photolode.pipeline.media.decode import decode, preview
from photolode.pipeline.models.describe import Describer
from photolode.pipeline.models.presets import DescriberSettings
from photolode.pipeline.search import lazy_features
from photolode.workflows import Collection

WHOLES = {"tall.jpg": range(10, 26), "wide.jpg": range(30, 36), "other.jpg": range(40, 56)}


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    write_photos(folder := tmp_path_factory.mktemp("long"), [2, 1, 1])
    for name, scenes in WHOLES.items():
        row_of(scenes, tall=name != "wide.jpg").save(folder / name, quality=90)
    for scene in (11, 24, 33):
        photo(scene, 1).save(folder / f"part{scene}.jpg")
    return folder


@pytest.fixture(scope="module", params=["standard", "fast"])
def indexed(request, pictures, tmp_path_factory):
    home = tmp_path_factory.mktemp("indexed")
    model = save_tiny_dinov2(home / "model") if request.param == "fast" else "none"
    with Collection.open(home / "c.lode", create=True) as photos:
        photos.index(pictures, model=model, quality=request.param)
        yield photos


@pytest.mark.parametrize(
    ("scene", "whole", "corner"), [(10, "tall", (0, 0)), (25, "tall", (0, 4500)), (32, "wide", (800, 0))]
)
def test_a_part_finds_the_whole_and_its_place(indexed, tmp_path, scene, whole, corner):
    photo(scene, 0).save(tmp_path / "part.jpg")
    first, *others = indexed.query(tmp_path / "part.jpg")
    assert (first.path.stem, first.verified, any(hit.verified for hit in others)) == (whole, True, False)
    assert np.abs(np.subtract(first.outline[0], corner)).max() <= 4


def test_the_whole_finds_its_parts_and_no_other_long_picture(indexed, pictures):
    assert verified(indexed, pictures / "tall.jpg") == {"tall.jpg", "part11.jpg", "part24.jpg"}
    assert verified(indexed, pictures / "wide.jpg") == {"wide.jpg", "part33.jpg"}


def test_a_box_on_the_whole_finds_that_part_alone(indexed, pictures):
    hits = indexed.query(pictures / "tall.jpg", box=(0, 4200, 400, 4500))
    assert names(hit.path for hit in hits if hit.verified) == {"tall.jpg", "part24.jpg"}


def test_the_quality_fast_verifies_wholes_and_parts_that_are_not_near(indexed, pictures, monkeypatch):
    monkeypatch.setattr(lazy_features, "DETAILED", 1)
    assert "tall.jpg" in verified(indexed, pictures / "part24.jpg")
    assert "part33.jpg" in verified(indexed, pictures / "wide.jpg")


@pytest.mark.parametrize("indexed", ["standard"], indirect=True)
def test_a_long_picture_has_no_neighbours_but_the_verified(indexed):
    snapshot = indexed._reader.snapshot()
    is_long = np.array([snapshot.local.features(row).length > 1 for row in range(len(snapshot.live))])
    inliers = snapshot.pairs.inliers[is_long[snapshot.pairs.rows].any(axis=1)]
    assert is_long.sum() == len(WHOLES) and len(inliers) == 6 and inliers.min() >= VERIFIED


@pytest.mark.full
def test_the_longest_picture_is_still_found(photos, tmp_path):
    write_photos(tmp_path / "in", [1, 1])
    row_of(range(10, 70)).save(tmp_path / "in" / "scroll.png")
    photos.index(tmp_path / "in", model="none")
    photo(66, 0).save(tmp_path / "part.jpg")
    assert (
        verified(photos, tmp_path / "part.jpg")
        == verified(photos, tmp_path / "in" / "scroll.png")
        == {"scroll.png"}
    )


@pytest.mark.parametrize(
    ("size", "box", "shape"),
    [
        ((1080, 2400), None, (800, 360)),  # a phone's screen is of ordinary shape
        ((3000, 2000), (0, 0, 3000, 300), (80, 800)),  # and so is any box in such a photo
        ((6000, 1200), None, (600, 3000)),
        ((6000, 1200), (0, 0, 1600, 1200), (600, 800)),
        ((300, 3000), None, (3000, 300)),
        ((640, 32_000), None, (12_800, 256)),
    ],
)
def test_the_size_at_which_a_picture_is_described(tmp_path, size, box, shape):
    Image.new("L", size).save(path := tmp_path / "a.png")
    assert decode(str(path), 800, box, longest=12_800).pixels.shape[:2] == shape
    assert max(decode(str(path), 800, box).pixels.shape) == 800


def test_features_are_in_proportion(tmp_path):
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (200, 1100), np.uint8))
    noise.resize((3300, 600)).save(tmp_path / "long.png")
    describer = Describer(DescriberSettings.of("none"), decoder := Decoder())
    assert len(describer(str(tmp_path / "long.png")).local.frames) == 1300 * 3300 // 800
    assert len(describer(str(tmp_path / "long.png"), (0, 0, 800, 600)).local.frames) == 1300
    decoder.close()


def test_a_thumbnail_is_no_sliver(pictures):
    assert Image.open(io.BytesIO(preview(str(pictures / "tall.jpg"), 480).jpeg)).size == (240, 2880)
