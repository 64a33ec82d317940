"""A photo as people really save it gives the pixels of the clean one."""

import io
import os
import struct
import zlib

import numpy as np
import pytest
from pictures import CLEAN, GREY, SYDNEY, assert_shows, tagged
from PIL import Image
from PIL.ExifTags import GPS, Base
from sample import photo
from variants import STORED, dng, encoded, oriented, tiff

from photolode.core import InputError
from photolode.pipeline.media.decode import UnreadablePhoto, decode, decode_with_thumbnail, fingerprint
from photolode.pipeline.media.metadata import Metadata
from photolode.pipeline.models.describe import Describer
from photolode.pipeline.models.presets import DescriberSettings


@pytest.mark.parametrize("orientation", STORED)
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF", "HEIF"])
def test_orientations_with_a_box_in_displayed_pixels(decoded, kind, orientation):
    picture = decoded(oriented(CLEAN, kind, orientation), box=(250, 20, 390, 120))
    assert (picture.width, picture.height) == CLEAN.size
    assert_shows(picture, CLEAN.crop((250, 20, 390, 120)))


@pytest.mark.parametrize("orientation", [1, 3, 6, 8])
@pytest.mark.parametrize("side", [800, 70])
def test_raw_is_developed_upright(decoded, orientation, side):
    picture = decoded(dng(CLEAN, orientation), side, (250, 20, 390, 120))
    assert (picture.width, picture.height, picture.metadata.camera) == (*CLEAN.size, "Maker Raw One")
    expected = CLEAN.crop((250, 20, 390, 120)).resize(picture.pixels.shape[1::-1])
    assert np.corrcoef(picture.pixels.ravel(), np.ravel(expected))[0, 1] > 0.95  # LibRaw picks the exposure


@pytest.mark.parametrize(
    ("mode", "kind"),
    [("CMYK", "JPEG"), ("CMYK", "TIFF"), ("LAB", "TIFF"), ("RGBA", "PNG"), ("RGB", "GIF"), ("RGB", "BMP")],
)
def test_colour_modes(decoded, mode, kind):
    assert_shows(decoded(encoded(CLEAN.convert(mode), kind)), CLEAN, tolerance=7)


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
def test_grey_of_any_depth(decoded, values, kind):
    assert_shows(decoded(encoded(Image.fromarray(values), kind)), GREY, tolerance=1)


@pytest.mark.parametrize("step", [257, 64, 16, 4])
@pytest.mark.parametrize("options", [{}, {"byteorder": ">"}, {"compression": "zlib"}, {"tile": (64, 64)}])
def test_colour_of_any_depth_in_16_bits(decoded, step, options):
    assert_shows(decoded(tiff(np.asarray(CLEAN) * np.uint16(step), **options)), CLEAN, tolerance=1)


def test_black_on_transparent_stays_visible(decoded):
    drawing = np.zeros((*GREY.shape, 4), np.uint8)
    drawing[..., 3] = 255 - GREY
    assert_shows(decoded(encoded(Image.fromarray(drawing), "PNG")), GREY, tolerance=1)


def test_a_large_photo_is_reduced_and_its_box_keeps_detail(decoded):
    data = encoded(CLEAN.resize((4000, 3000)), "JPEG")
    picture = decoded(data, side=400)
    assert (picture.width, picture.height) == (4000, 3000)
    assert_shows(picture, CLEAN)
    assert_shows(
        decoded(data, 400, (1000, 1000, 1400, 1200)),
        CLEAN.resize((4000, 3000)).crop((1000, 1000, 1400, 1200)),
    )


@pytest.mark.parametrize("mode", ["RGBA", "P", "I;16"])
def test_a_large_photo_is_converted_in_strips(decoded, mode):
    large = CLEAN.convert("L").resize((3601, 2701))
    stored = Image.fromarray(np.asarray(large) * np.uint16(257)) if mode == "I;16" else large.convert(mode)
    assert_shows(decoded(encoded(stored, "TIFF"), side=400), GREY, tolerance=3)


def test_a_jpeg_without_its_end_and_one_with_broken_exif(decoded):
    assert_shows(decoded(encoded(CLEAN, "JPEG", quality=95)[:-2]), CLEAN)
    assert_shows(
        decoded(encoded(CLEAN, "JPEG", quality=95, exif=b"Exif\0\0II*\0\xff\xff\xff\x7fjunk")), CLEAN
    )


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF", "HEIF"])
def test_date_camera_and_place(decoded, kind):
    exif = tagged(
        {Base.Make: "NIKON CORPORATION", Base.Model: "NIKON D90  ", Base.DateTime: "2020:01:01 00:00:00"},
        {Base.DateTimeOriginal: "2009:07:04 18:30:05", Base.OffsetTimeOriginal: "+10:00"},
        SYDNEY,
    )
    assert decoded(encoded(CLEAN, kind, exif=exif)).metadata == Metadata(
        "2009-07-04T18:30:05+10:00", "NIKON D90", pytest.approx(-33.86), pytest.approx(151.2125)
    )


@pytest.mark.parametrize(
    ("typed", "taken"),
    [
        ("2009-07-04T18:30:05", "2009-07-04T18:30:05"),
        ("2009/7/4 8:30", "2009-07-04T08:30:00"),
        ("2009:07:04", "2009-07-04T00:00:00"),
        ("0000:00:00 00:00:00", None),
        ("    :  :     :  :  ", None),
        ("2009:02:30 10:00:00", None),
    ],
)
def test_dates_as_cameras_spell_them(decoded, typed, taken):
    exif = tagged({Base.Make: "Canon"}, {Base.DateTimeOriginal: typed})
    assert decoded(encoded(CLEAN, "JPEG", exif=exif)).metadata == Metadata(taken, "Canon")


@pytest.mark.parametrize(
    "fault",
    [
        {GPS.GPSLatitude: (0, 0, 0), GPS.GPSLongitude: (0, 0, 0)},
        {GPS.GPSStatus: "V"},
        {GPS.GPSLatitude: (95, 0, 0)},
    ],
)
def test_a_receiver_without_a_fix_gives_no_place(decoded, fault):
    assert decoded(encoded(CLEAN, "JPEG", exif=tagged(place=SYDNEY | fault))).metadata == Metadata()


def test_no_damage_to_exif_costs_the_photo(decoded):
    exif = tagged({Base.Make: "Canon"}, {Base.DateTimeOriginal: "2009:07:04 18:30:05"}, SYDNEY)
    small = CLEAN.reduce(8)
    data = encoded(small, "JPEG", exif=exif, quality=100, subsampling=0)
    for place in range(data.index(exif) + 6, data.index(exif) + len(exif)):
        for byte in (b"\0", b"\5", b"\xff"):
            assert_shows(decoded(data[:place] + byte + data[place + 1 :]), small)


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
def test_what_is_no_photo_has_a_reason(decoded, data, reason):
    with pytest.raises(UnreadablePhoto, match=reason):
        decoded(data)


def test_200_megapixels_are_within_the_limit(decoder, tmp_path):
    (tmp_path / "large.png").write_bytes(png_claiming(20_000, 10_000))
    assert len(decoder.run(fingerprint, str(tmp_path / "large.png"))) == 64


def test_a_file_above_the_limit_is_not_read(decoder, tmp_path):
    (path := tmp_path / "huge.jpg").write_bytes(encoded(CLEAN, "JPEG"))
    os.truncate(path, 5 * 10**9)
    with pytest.raises(UnreadablePhoto, match=r"5\.0 GB, above the limit of 4 GB"):
        decoder.run(fingerprint, str(path))


@pytest.mark.parametrize("box", [(500, 0, 600, 50), (0, 0, 450, 300), (-20, 0, 50, 50), (400, 0, 401, 9)])
def test_a_box_outside_the_photo(decoded, box):
    with pytest.raises(InputError, match="outside the photo, which is 400 x 300"):
        decoded(encoded(CLEAN, "PNG"), box=box)


def test_a_box_that_overshoots_by_rounding(decoded):
    assert_shows(decoded(encoded(CLEAN, "PNG"), box=(-0.5, 0, 400.5, 301)), CLEAN, tolerance=0)


@pytest.mark.parametrize("kind", ["JPEG", "HEIF"])
@pytest.mark.parametrize("orientation", [1, 6])
def test_a_large_photo_is_indexed_with_nearly_its_filtered_pixels(kind, orientation, tmp_path):
    (path := tmp_path / "large").write_bytes(oriented(photo(0, 0).resize((1010, 757)), kind, orientation))
    careful, (hasty, _) = decode(str(path), 200), decode_with_thumbnail(str(path), 200, 200)
    assert hasty.pixels.shape == careful.pixels.shape == (150, 200, 3)
    assert 0 < np.abs(np.int16(hasty.pixels) - careful.pixels).mean() < 3


def test_a_photo_that_its_decoder_does_not_reduce_is_filtered_for_indexing_too(tmp_path):
    photo(0, 0).resize((250, 190)).save(path := tmp_path / "sharp.jpg")
    indexed, _ = decode_with_thumbnail(str(path), 200, 200)
    np.testing.assert_array_equal(indexed.pixels, decode(str(path), 200).pixels)


@pytest.mark.parametrize(("side", "size"), [(800, (480, 360)), (1024, (480, 360)), (400, (400, 300))])
def test_a_thumbnail_shows_the_photo_without_moire(side, size, tmp_path):
    clean = photo(0, 0).resize((side, side * 3 // 4))
    stripes = np.where(np.arange(side) % 2, 20, -20)[:, None] * (side > 480)
    Image.fromarray((np.asarray(clean) + stripes).clip(0, 255).astype(np.uint8)).save(
        path := tmp_path / "a.png"
    )
    thumbnail = Image.open(io.BytesIO(decode_with_thumbnail(str(path), side, side)[1]))
    assert thumbnail.size == size
    wanted = clean.resize(size, Image.Resampling.HAMMING).convert("L")
    assert np.abs(np.int16(thumbnail.convert("L")) - wanted).mean() < 7  # 10 if it were merely sampled


def test_a_large_photo_has_the_same_features_in_the_index_and_as_a_query(decoder, tmp_path):
    photo(0, 0).resize((2016, 1512)).save(path := tmp_path / "large.jpg")
    describer = Describer(DescriberSettings.of("none"), decoder)
    indexed, asked = describer.begin(str(path)).description, describer(str(path))
    assert len(indexed.local.frames) > 100
    np.testing.assert_array_equal(indexed.local.frames, asked.local.frames)
