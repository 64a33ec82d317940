"""HEIC at a smaller size, and the library that decodes it."""

import io
import sys
from importlib.util import find_spec

import numpy as np
import pytest
from PIL import Image
from sample import photo
from variants import STORED, encoded

from photolode.pipeline.media.decode import UnreadablePhoto, decode
from photolode.pipeline.media.heic import Heic
from photolode.pipeline.media.raw_heic import HEIC

PHOTO = photo(0, 0).resize((24, 18)).resize((640, 480))  # smooth, as libheif's thumbnails are not filtered


def with_thumbnails(orientation=1, image=PHOTO, sides=(72, 200)):
    exif = Image.Exif()
    exif[0x0112] = orientation
    stored = Image.fromarray(STORED[orientation](np.asarray(image)))
    return encoded(stored, "HEIF", exif=exif.tobytes(), quality=95, thumbnails=list(sides))


def drafted(data, size):
    (image := Heic(io.BytesIO(data))).draft("RGB", size)
    promised = image.size
    image.load()
    assert image.size == promised
    return image


def assert_shows_the_photo(image):
    assert np.abs(np.float32(PHOTO.resize(image.size)) - image).mean() < 6


@pytest.mark.parametrize("orientation", [1, 3, 6])
@pytest.mark.parametrize(("asked", "given"), [(60, 72), (104, 200), (204, 320), (324, 640)])
def test_the_smallest_thumbnail_that_is_large_enough_serves(orientation, asked, given):
    image = drafted(with_thumbnails(orientation), (asked, asked * 3 // 4))
    assert image.size == (given, given * 3 // 4)
    assert_shows_the_photo(image)


def test_a_thumbnail_that_is_not_turned_as_its_picture_is_passed_over():
    data = bytearray(with_thumbnails(3, sides=[200]))
    table = data.index(b"ipma") - 4
    last = table + int.from_bytes(data[table : table + 4]) - 1
    data[last] = 0  # the thumbnail's last property, its turn
    image = drafted(bytes(data), (120, 90))
    assert image.size == (160, 120)
    assert_shows_the_photo(image)


def test_a_damaged_thumbnail_costs_nothing():
    data = with_thumbnails(sides=[200])
    stated = b"ispe" + bytes(4) + (200).to_bytes(4) + (150).to_bytes(4)
    assert data.count(stated) == 1
    image = drafted(data.replace(stated, stated[:8] + (400).to_bytes(4) + (300).to_bytes(4)), (120, 90))
    assert image.size == (160, 120)
    assert_shows_the_photo(image)


@pytest.mark.parametrize("factor", [2, 4, 8])
def test_a_draft_is_the_mean_of_the_whole_pictures_pixels(factor):
    data = encoded(PHOTO.resize((333, 251)), "HEIF")
    found, whole = drafted(data, (333 // factor, 251 // factor)), drafted(data, None)
    assert np.abs(np.int16(whole.reduce(factor)) - found).max() <= 1


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("side", [100, 300, 640])
def test_the_default_install_reads_heic(orientation, side, monkeypatch, tmp_path):
    (path := tmp_path / "phone.heic").write_bytes(with_thumbnails(orientation))
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    assert HEIC.installed_module == "pi_heif"
    picture = decode(str(path), side)
    assert (picture.width, picture.height, picture.pixels.shape[1]) == (640, 480, side)
    assert_shows_the_photo(Image.fromarray(picture.pixels))


@pytest.mark.parametrize("rare_part", ["a track", "a derived picture"])
def test_the_default_decoder_gets_only_what_cameras_write(rare_part, monkeypatch, tmp_path):
    data = with_thumbnails(sides=[200])
    if rare_part == "a track":
        data += (8).to_bytes(4) + b"moov"
    else:  # its EXIF becomes an item of a kind that libheif would compose
        data = data.replace(b"Exif", b"iden", 1)
    (path := tmp_path / "rare.heic").write_bytes(data)
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(UnreadablePhoto, match="composed HEIC needs pillow-heif"):
        decode(str(path), 640)


def test_an_animation_is_read_with_the_extra(tmp_path):
    (path := tmp_path / "rare.heic").write_bytes(with_thumbnails() + (8).to_bytes(4) + b"moov")
    assert_shows_the_photo(Image.fromarray(decode(str(path), 640).pixels))


def test_the_library_that_still_gets_fixes_is_preferred():
    assert find_spec("pi_heif") and HEIC.installed_module == "pillow_heif"
