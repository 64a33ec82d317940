"""TIFF in all its layouts, JPEG XL, RAW that cannot be developed, and files that are cut short."""

import io

import imagecodecs
import numpy as np
import pytest
import tifffile
from pictures import CLEAN, GREY, SYDNEY, assert_shows, tagged
from PIL import Image
from PIL.ExifTags import Base
from PIL.PngImagePlugin import PngInfo
from variants import (
    STORED,
    box,
    dng,
    encoded,
    jxl,
    nef_beyond_libraw,
    oriented,
    tiff,
    tiff_turned_by_xmp,
    xmp,
)

from photolode.pipeline.media.decode import UnreadablePhoto

RGB = np.asarray(CLEAN)
DEEP, DEEP_GREY, UNIT = RGB * np.uint16(257), GREY * np.uint16(257), RGB / np.float32(255)
LINEAR = np.where(UNIT <= 0.04045, UNIT / 12.92, ((UNIT + 0.055) / 1.055) ** 2.4).astype(np.float32)
CMYK, LAB, YCBCR = (np.asarray(CLEAN.convert(mode)) for mode in ("CMYK", "LAB", "YCbCr"))
ALPHA = np.tile(np.linspace(0, 1, 400), (300, 1))[..., None]
ON_WHITE = RGB * ALPHA + 255 * (1 - ALPHA)
BOX = 250, 20, 390, 120


def planar(values, photometric="rgb", **options):
    return tiff(np.moveaxis(values, 2, 0), photometric=photometric, planarconfig="separate", **options)


def with_alpha(values, white=65535, premultiplied=False):
    colours = np.atleast_3d(values) * (ALPHA if premultiplied else 1)
    return np.dstack([colours, white * ALPHA]).round().astype(values.dtype)


def paletted(kind):
    indexed = CLEAN.quantize()
    colours = np.zeros((3, np.iinfo(kind).max + 1), np.uint16)
    colours[:, :256] = np.reshape(indexed.getpalette(), (256, 3)).T * 257
    return tiff(np.asarray(indexed).astype(kind), colormap=colours)


def thumbnail_first(**options):
    with tifffile.TiffWriter(buffer := io.BytesIO()) as file:
        file.write(RGB[::8, ::8], subfiletype=1, **options)
        file.write(RGB)
    return buffer.getvalue()


def linear_with_its_profile():
    primaries = [0.64, 0.33, 0.3, 0.6, 0.15, 0.06]
    profile = imagecodecs.cms_profile("rgb", whitepoint=[0.3127, 0.329], primaries=primaries, gamma=1.0)
    return tiff(LINEAR, photometric="rgb", iccprofile=profile)


def with_highlights():
    values = UNIT.copy()
    values[0, :40], values[1, :40] = 30, np.nan
    return tiff(values, photometric="rgb")


def composite(channels, **said):
    return tiff(
        np.moveaxis(channels, 2, 0), imagej=True, metadata={"mode": "composite", "axes": "CYX", **said}
    )


def composite_in_its_own_colours():
    tables = [np.outer(colour, range(256)).astype(np.uint8) for colour in np.eye(3)[::-1]]
    return composite(RGB[..., ::-1] * np.uint16(5) + 100, LUTs=tables, Ranges=(100, 1375) * 3)


def jpeg_2000(values, compression=33004, **options):
    return tiff(values, photometric="rgb", compression=compression, tile=(128, 128), **options)


TIFFS = {
    "ImageJ composite 8": (lambda: composite(RGB), RGB),
    "ImageJ composite 16": (lambda: composite(DEEP), RGB),
    "ImageJ composite of two": (lambda: composite(DEEP[..., :2]), RGB * [1, 1, 0]),
    "ImageJ composite with tables": (composite_in_its_own_colours, RGB),
    "JPEG 2000, libvips's YCbCr": (lambda: jpeg_2000(YCBCR, software=False), RGB),
    "JPEG 2000, libvips's RGB": (lambda: jpeg_2000(RGB, software=False), RGB),
    "JPEG 2000, Aperio's YCbCr": (lambda: jpeg_2000(YCBCR, 33003), RGB),
    "JPEG 2000, another's RGB": (lambda: jpeg_2000(RGB // np.uint8([1, 4, 1])), RGB // [1, 4, 1]),
    "planar 8": (lambda: planar(RGB), RGB),
    "planar 16": (lambda: planar(DEEP), RGB),
    "planar 16, LZW": (lambda: planar(DEEP, compression="lzw", predictor=True), RGB),
    "planar 12 in 16, tiled": (lambda: planar(RGB * np.uint16(16), tile=(64, 64)), RGB),
    "planar float": (lambda: planar(UNIT), RGB),
    "min-is-white 8": (lambda: tiff(~GREY, photometric="miniswhite"), GREY),
    "min-is-white 16": (lambda: tiff(~DEEP_GREY, photometric="miniswhite"), GREY),
    "min-is-white float": (lambda: tiff(1 - GREY / np.float32(255), photometric="miniswhite"), GREY),
    "one bit": (lambda: tiff(GREY < 128, photometric="miniswhite"), 255 * (GREY >= 128)),
    "float 16": (lambda: tiff(UNIT.astype(np.float16), photometric="rgb"), RGB),
    "float 32": (lambda: tiff(UNIT, photometric="rgb", compression="zlib", predictor=True), RGB),
    "float 64": (lambda: tiff(RGB / 255, photometric="rgb"), RGB),
    "float to 255": (lambda: tiff(RGB.astype(np.float32), photometric="rgb"), RGB),
    "float with highlights": (with_highlights, RGB),
    "linear float": (linear_with_its_profile, RGB),
    "signed 8": (lambda: tiff((GREY.astype(int) - 128).astype(np.int8)), GREY),
    "signed 16": (lambda: tiff((DEEP.astype(int) - 32768).astype(np.int16), photometric="rgb"), RGB),
    "signed 16, positive": (lambda: tiff((DEEP_GREY // 2).astype(np.int16)), GREY),
    "32 bits": (lambda: tiff(RGB * np.uint32(0x01010101), photometric="rgb"), RGB),
    "16 in 32": (lambda: tiff(DEEP_GREY.astype(np.int32)), GREY),
    "BigTIFF": (lambda: tiff(RGB, bigtiff=True), RGB),
    "BigTIFF, big-endian": (lambda: tiff(RGB, bigtiff=True, byteorder=">"), RGB),
    "tiled": (lambda: tiff(RGB, tile=(48, 64)), RGB),
    "Zstandard": (lambda: tiff(RGB, compression="zstd"), RGB),
    "JPEG 2000": (lambda: tiff(RGB, compression="jpeg2000"), RGB),
    "alpha 8": (lambda: tiff(with_alpha(RGB, 255), extrasamples=[2]), ON_WHITE),
    "alpha 16": (lambda: tiff(with_alpha(DEEP), extrasamples=[2]), ON_WHITE),
    "premultiplied 8": (lambda: tiff(with_alpha(RGB, 255, True), extrasamples=[1]), ON_WHITE),
    "premultiplied 16": (lambda: planar(with_alpha(DEEP, premultiplied=True), extrasamples=[1]), ON_WHITE),
    "grey and alpha": (
        lambda: tiff(with_alpha(DEEP_GREY), photometric="minisblack", extrasamples=[2]),
        GREY[..., None] * ALPHA + 255 * (1 - ALPHA),
    ),
    "a scanner's infrared": (lambda: tiff(with_alpha(DEEP), photometric="rgb", extrasamples=[0]), RGB),
    "palette 8": (lambda: paletted(np.uint8), CLEAN.quantize().convert("RGB")),
    "palette 16": (lambda: paletted(np.uint16), CLEAN.quantize().convert("RGB")),
    "CMYK 16": (lambda: tiff(CMYK * np.uint16(257), photometric="separated"), RGB),
    "CMYK, planar": (lambda: planar(CMYK, "separated"), RGB),
    "Lab 16": (lambda: tiff((LAB.astype(np.uint16) << 8), photometric="cielab"), RGB),
    "YCbCr": (lambda: tiff(YCBCR, photometric="ycbcr", subsampling=(1, 1)), RGB),
    "YCbCr, LZW": (lambda: tiff(YCBCR, photometric="ycbcr", subsampling=(1, 1), compression="lzw"), RGB),
    "JPEG": (lambda: tiff(RGB, compression="jpeg", compressionargs={"level": 99}, subsampling=(1, 1)), RGB),
    "a thumbnail as the first page": (thumbnail_first, RGB),
    "the picture below a thumbnail": (lambda: thumbnail_first(subifds=1), RGB),
    "a scanner's, below a thumbnail": (
        lambda: thumbnail_first(subifds=1, extratags=[(Base.Make, "s", 0, "Nikon")]),
        RGB,
    ),
}


@pytest.mark.parametrize("name", TIFFS)
def test_tiff_layouts(decoded, name):
    write, expected = TIFFS[name]
    picture = decoded(write())
    assert_shows(picture, expected, tolerance=2)
    assert not picture.is_cut_short and not picture.is_first_of_several


@pytest.mark.parametrize(
    ("tags", "reason"),
    [
        ({"BitsPerSample": (24, 24, 24)}, "24-bit floats"),
        ({"PhotometricInterpretation": 32845, "Compression": 34676}, "LOGLUV"),
        ({"Compression": 32909}, "PIXARLOG"),
    ],
)
def test_a_tiff_that_cannot_be_decoded_is_not_called_damaged(decoded, tags, reason):
    file = io.BytesIO(tiff(UNIT, photometric="rgb", compression="zlib", predictor=True))
    with tifffile.TiffFile(file) as written:
        for name, value in tags.items():
            written.pages.first.tags[name].overwrite(value)
    with pytest.raises(UnreadablePhoto, match=f"^a kind of TIFF that is not supported: .*{reason}"):
        decoded(file.getvalue())


@pytest.mark.parametrize("orientation", STORED)
@pytest.mark.parametrize("values", [RGB, DEEP], ids=["8", "16"])
def test_a_tiff_is_turned_by_its_tag_or_else_by_xmp(decoded, values, orientation):
    packet, stored = xmp(6), STORED[orientation](values)
    both = tiff(stored, extratags=[(274, "H", 1, orientation), (700, "B", len(packet), packet)])
    for data in (tiff_turned_by_xmp(values, orientation), both):
        picture = decoded(data, box=BOX)
        assert (picture.width, picture.height) == CLEAN.size
        assert_shows(picture, CLEAN.crop(BOX), tolerance=0)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
@pytest.mark.parametrize(
    "spelling",
    ['<a tiff:Orientation="{}"/>', "<a tiff:Orientation='{}'/>", "<tiff:Orientation>{}</tiff:Orientation>"],
)
def test_orientation_in_xmp_alone(decoded, kind, spelling):
    (text := PngInfo()).add_itxt("XML:com.adobe.xmp", (packet := xmp(6, spelling)).decode())
    options = {"PNG": {"pnginfo": text}, "TIFF": {"tiffinfo": {700: packet}}}
    data = encoded(Image.fromarray(STORED[6](RGB)), kind, **options.get(kind, {"xmp": packet, "quality": 95}))
    assert_shows(decoded(data), CLEAN)


def test_a_deep_tiff_keeps_its_tags(decoded):
    tags = [(Base.Model, "s", 0, "Scanner"), (Base.DateTime, "s", 0, "2001:02:03 04:05:06")]
    for options in ({}, {"bigtiff": True}, {"byteorder": ">"}):
        found = decoded(tiff(DEEP, extratags=tags, **options)).metadata
        assert (found.camera, found.taken) == ("Scanner", "2001-02-03T04:05:06")


@pytest.mark.parametrize("step", [257, 16])
def test_16_bit_colour_in_png(decoded, step):
    assert_shows(decoded(imagecodecs.png_encode(RGB * np.uint16(step))), CLEAN, tolerance=1)


@pytest.mark.parametrize(
    ("values", "options", "expected"),
    [
        (RGB, {}, RGB),
        (RGB, {"distance": 0.3}, RGB),
        (GREY, {}, GREY),
        (LINEAR, {}, RGB),
        (with_alpha(RGB, 255), {}, ON_WHITE),
        (with_alpha(GREY, 255), {}, GREY[..., None] * ALPHA + 255 * (1 - ALPHA)),
        (np.stack([RGB, ~RGB]), {}, RGB),
    ],
    ids=["lossless", "lossy", "grey", "linear", "alpha", "grey and alpha", "frames"],
)
def test_jpeg_xl(decoded, values, options, expected):
    picture = decoded(jxl(values, **options))
    assert_shows(picture, expected, tolerance=3)
    assert picture.is_first_of_several == (values.ndim == 4)


@pytest.mark.parametrize("orientation", STORED)
def test_jpeg_xl_is_turned_once(decoded, orientation):
    """libjxl copies a JPEG's orientation into the codestream, and keeps it in EXIF too."""
    picture = decoded(imagecodecs.jpegxl_encode_jpeg(oriented(CLEAN, "JPEG", orientation)), box=BOX)
    assert (picture.width, picture.height) == CLEAN.size
    assert_shows(picture, CLEAN.crop(BOX))


def test_jpeg_xl_has_exif_plain_or_compressed(decoded):
    exif = bytes(4) + tagged({Base.Make: "Canon"}, place=SYDNEY)[6:]
    for tags in (box(b"Exif", exif), box(b"brob", b"Exif" + imagecodecs.brotli_encode(exif))):
        found = decoded(jxl(RGB, tags)).metadata
        assert (found.camera, found.latitude) == ("Canon", pytest.approx(-33.86))
    assert_shows(decoded(jxl(RGB, box(b"brob", b"Exif and junk"))), RGB)


def deep_jxl(signal, curve, bits=16):
    """imagecodecs calls all deep pictures linear, so the header's field is written anew."""
    code = jxl((signal * (2**bits - 1)).round().astype(np.uint16), bitspersample=bits)
    code = code[code.index(b"\xff\x0a") :]  # without its container
    stream = "".join(f"{byte:08b}"[::-1] for byte in code[:16])
    linear, intent = "01" + "0110", "10"
    start = stream.rindex("10100" + linear + intent) + 5  # after sRGB's white and primaries
    head = stream[:start] + {"sRGB": "011101", "PQ": "010111", "HLG": "11000000"}[curve] + intent + "001"
    head += "0" * (-len(head) % 8)
    rest = code[-(-(start + 11) // 8) :]
    return bytes(int(head[n : n + 8][::-1], 2) for n in range(0, len(head), 8)) + rest


@pytest.mark.parametrize("bits", [10, 16])
def test_deep_jpeg_xl(decoded, bits):
    assert_shows(decoded(deep_jxl(UNIT, "sRGB", bits)), RGB, tolerance=0.1)


@pytest.mark.parametrize("name", ["PQ", "HLG"])
def test_hdr_jpeg_xl_looks_like_the_ordinary_photo(decoded, name):
    if name == "PQ":
        root = (LINEAR * 0.0203) ** 0.1593017578125
        signal = ((0.8359375 + 18.8515625 * root) / (1 + 18.6875 * root)) ** 78.84375
    else:
        scene = LINEAR ** (1 / 1.2) * 0.265
        bright = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-6)) + 0.55991073
        signal = np.where(scene <= 1 / 12, np.sqrt(3 * scene), bright)
    assert_shows(decoded(deep_jxl(signal, name)), RGB, tolerance=3)


def test_the_size_of_a_jpeg_xl_is_checked_before_it_is_decoded(decoded):
    header = (0 | 3 << 1 | 49_999 << 3 | 1 << 33 | 1 << 36).to_bytes(5, "little")
    with pytest.raises(UnreadablePhoto, match="50000 x 50000 pixels, above the limit"):
        decoded(b"\xff\x0a" + header + bytes(100))


@pytest.mark.parametrize("orientation", [1, 3, 6, 8])
def test_a_raw_that_cannot_be_developed_shows_its_largest_preview(decoded, orientation):
    shot = CLEAN if orientation < 5 else CLEAN.transpose(Image.Transpose.TRANSPOSE)
    picture = decoded(nef_beyond_libraw(shot, orientation))
    assert (picture.width, picture.height, picture.metadata.camera) == (*shot.size, "NIKON Z 99")
    assert_shows(picture, shot)


def test_a_raw_whose_data_are_cut_short_needs_a_preview(decoded):
    cut = dng(CLEAN)[:50_000]
    assert_shows(decoded(cut + encoded(CLEAN, "JPEG", quality=95)), CLEAN)
    with pytest.raises(UnreadablePhoto, match="damaged image"):
        decoded(cut)


@pytest.mark.parametrize("share", [0.3, 0.9, 0.999])
@pytest.mark.parametrize("kind", ["HEIF", "open-ended HEIF", "AVIF", "JXL", "JXL in boxes", "TIFF"])
def test_a_file_that_is_cut_short_is_damaged(decoded, kind, share):
    others = {"JXL": lambda: jxl(RGB), "JXL in boxes": lambda: jxl(RGB, b""), "TIFF": lambda: planar(DEEP)}
    data = others.get(kind, lambda: encoded(CLEAN, kind[-4:], quality=90))()
    if kind == "open-ended HEIF":  # a box of length 0 runs to the end of the file
        data = data[: data.index(b"mdat") - 4] + bytes(4) + data[data.index(b"mdat") :]
    assert_shows(decoded(data), CLEAN)
    with pytest.raises(UnreadablePhoto, match="damaged image: it is cut short"):
        decoded(data[: int(share * len(data))])


@pytest.mark.parametrize("share", [0.3, 0.9, 0.99])
@pytest.mark.parametrize("kind", ["HEIF", "AVIF"])
def test_a_download_that_ends_in_zeros_is_damaged(decoded, kind, share):
    data = encoded(CLEAN, kind, quality=90)
    with pytest.raises(UnreadablePhoto, match="damaged image: it is cut short, and filled up with zeros"):
        decoded(data[: int(share * len(data))].ljust(len(data), b"\0"))


@pytest.mark.parametrize("kind", ["HEIF", "AVIF"])
@pytest.mark.parametrize("image", [CLEAN, Image.new("RGB", CLEAN.size)], ids=["photo", "black"])
def test_padding_is_no_damage(decoded, kind, image):
    data = encoded(image, kind, quality=90, exif=tagged({Base.Make: "Canon"}) + bytes(500))
    assert_shows(decoded(data + box(b"free", bytes(1000))), image)


def test_what_a_phone_appends_to_a_heic_may_be_anything(decoded):
    for tail in (box(b"mpvd", bytes(1000))[:500], b"SEFH and no box at all"):
        assert_shows(decoded(encoded(CLEAN, "HEIF", quality=90) + tail), CLEAN)


def test_a_jpeg_that_is_cut_short_is_read_and_says_so(decoded):
    data = encoded(CLEAN, "JPEG")
    assert (decoded(data).is_cut_short, decoded(data[: len(data) // 2]).is_cut_short) == (False, True)


def test_bits_are_those_of_the_file(decoded):
    for data, bits in [
        (encoded(CLEAN, "JPEG"), 8),
        (encoded(CLEAN, "PNG"), 8),
        (encoded(CLEAN, "AVIF"), 8),
        (encoded(CLEAN, "PPM"), 8),
        (encoded(CLEAN, "JPEG2000"), 8),
        (tiff(RGB), 8),
        (imagecodecs.png_encode(DEEP), 16),
        (imagecodecs.jpeg2k_encode(DEEP), 16),
        (imagecodecs.avif_encode(RGB * np.uint16(4), bitspersample=10, speed=10), 10),
        (b"P6 2 1 65535 " + bytes(range(12)), 16),
        (tiff(DEEP), 16),
        (tiff(UNIT, photometric="rgb"), 32),
        (jxl(DEEP), 16),
        (dng(CLEAN), 12),
    ]:
        assert decoded(data).bits == bits, data[:16]
