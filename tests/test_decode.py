"""A photo as people really save it gives the pixels of the clean one."""

import io
import os
import struct
import zlib

import numpy as np
import pytest
from PIL import Image
from sample import photo

from photolode.core import InputError
from photolode.pipeline.decode import UnreadablePhoto, decode, fingerprint
from photolode.pipeline.decoder import Decoder

CLEAN = photo(0, 0)
GREY = np.asarray(CLEAN.convert("L"))
# How a camera stores the picture under each EXIF orientation.
STORED = {
    1: lambda a: a,
    2: np.fliplr,
    3: lambda a: np.rot90(a, 2),
    4: np.flipud,
    5: lambda a: a.swapaxes(0, 1),
    6: np.rot90,
    7: lambda a: np.rot90(a, 2).swapaxes(0, 1),
    8: lambda a: np.rot90(a, -1),
}


@pytest.fixture(scope="module")
def decoder():
    workers = Decoder()
    yield workers
    workers.close()


@pytest.fixture
def read(decoder, tmp_path):
    def run(data, side=800, box=None):
        (tmp_path / "no extension").write_bytes(data)
        return decoder.run(decode, str(tmp_path / "no extension"), side, box)

    return run


def encoded(image, kind, **options):
    image.save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


def assert_shows(picture, expected, tolerance=5):
    expected = np.asarray(expected, float)
    assert picture.pixels.dtype == np.uint8 and picture.pixels.shape == (*expected.shape[:2], 3)
    assert np.abs(picture.pixels - np.atleast_3d(expected)).mean() <= tolerance


@pytest.mark.parametrize("orientation", STORED)
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF"])
def test_orientations_with_a_box_in_displayed_pixels(read, kind, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    options = {} if kind == "TIFF" else {"quality": 95}
    data = encoded(Image.fromarray(STORED[orientation](np.asarray(CLEAN))), kind, exif=exif, **options)
    picture = read(data, box=(250, 20, 390, 120))
    assert (picture.width, picture.height) == CLEAN.size
    assert_shows(picture, CLEAN.crop((250, 20, 390, 120)))


@pytest.mark.parametrize(
    ("mode", "kind"),
    [("CMYK", "JPEG"), ("CMYK", "TIFF"), ("LAB", "TIFF"), ("RGBA", "PNG"), ("RGB", "GIF"), ("RGB", "BMP")],
)
def test_colour_modes(read, mode, kind):
    assert_shows(read(encoded(CLEAN.convert(mode), kind)), CLEAN, tolerance=7)


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (GREY, "PNG"),
        (GREY * np.uint16(257), "PNG"),
        (GREY * np.uint16(257), "TIFF"),
        (GREY * np.uint16(16), "TIFF"),
        (GREY / np.float32(255), "TIFF"),
    ],
)
def test_grey_of_any_depth(read, values, kind):
    assert_shows(read(encoded(Image.fromarray(values), kind)), GREY, tolerance=1)


def test_black_on_transparent_stays_visible(read):
    drawing = np.zeros((*GREY.shape, 4), np.uint8)
    drawing[..., 3] = 255 - GREY
    assert_shows(read(encoded(Image.fromarray(drawing), "PNG")), GREY, tolerance=1)


def test_a_large_photo_is_reduced_and_its_box_keeps_detail(read):
    data = encoded(CLEAN.resize((4000, 3000)), "JPEG")
    picture = read(data, side=400)
    assert (picture.width, picture.height) == (4000, 3000)
    assert_shows(picture, CLEAN)
    assert_shows(
        read(data, 400, (1000, 1000, 1400, 1200)), CLEAN.resize((4000, 3000)).crop((1000, 1000, 1400, 1200))
    )


@pytest.mark.parametrize("mode", ["RGBA", "P", "I;16"])
def test_a_large_photo_is_converted_in_strips(read, mode):
    large = CLEAN.convert("L").resize((3601, 2701))
    stored = Image.fromarray(np.asarray(large) * np.uint16(257)) if mode == "I;16" else large.convert(mode)
    assert_shows(read(encoded(stored, "TIFF"), side=400), GREY, tolerance=3)


def test_a_jpeg_without_its_end_and_one_with_broken_exif(read):
    assert_shows(read(encoded(CLEAN, "JPEG", quality=95)[:-2]), CLEAN)
    assert_shows(read(encoded(CLEAN, "JPEG", quality=95, exif=b"Exif\0\0II*\0\xff\xff\xff\x7fjunk")), CLEAN)


def png_claiming(width, height):
    data = encoded(CLEAN, "PNG")
    header = b"IHDR" + struct.pack(">II", width, height) + data[24:29]
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "empty file"),
        (b"just some text", "not an image"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "not an image"),
        (encoded(CLEAN, "JPEG")[:100], "damaged image"),
        (encoded(CLEAN, "PNG")[:60], "damaged image"),
        (encoded(CLEAN, "PNG")[:60] + bytes(2000) + encoded(CLEAN, "PNG")[2060:], "damaged image"),
        (png_claiming(50_000, 50_000), "above the limit of 400 megapixels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_photo_has_a_reason(read, data, reason):
    with pytest.raises(UnreadablePhoto, match=reason):
        read(data)


def test_200_megapixels_are_within_the_limit(decoder, tmp_path):
    (tmp_path / "large.png").write_bytes(png_claiming(20_000, 10_000))
    assert len(decoder.run(fingerprint, str(tmp_path / "large.png"))) == 64


@pytest.mark.parametrize("box", [(500, 0, 600, 50), (0, 0, 450, 300), (-20, 0, 50, 50), (400, 0, 401, 9)])
def test_a_box_outside_the_photo(read, box):
    with pytest.raises(InputError, match="outside the photo, which is 400 x 300"):
        read(encoded(CLEAN, "PNG"), box=box)


def test_a_box_that_overshoots_by_rounding(read):
    assert_shows(read(encoded(CLEAN, "PNG"), box=(-0.5, 0, 400.5, 301)), CLEAN, tolerance=0)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="forks")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_forked_child_starts_its_own_worker(decoder):
    ours = decoder.run(os.getpid)
    if not (child := os.fork()):
        os._exit(decoder.run(os.getpid) == ours)
    assert os.waitpid(child, 0)[1] == 0


def test_a_crash_costs_one_call(decoder):
    with pytest.raises(ChildProcessError, match="crashed"):
        decoder.run(os._exit, 1)
    assert decoder.run(os.getpid) != os.getpid()
