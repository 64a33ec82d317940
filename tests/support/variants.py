"""One picture in the forms that cameras, scanners and editors leave behind."""

import io

import imagecodecs
import numpy as np
import pillow_heif
import tifffile
from PIL import Image
from sample import photo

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
_QUICKLY = {"AVIF": {"speed": 10}, "HEIF": {"enc_params": {"preset": "ultrafast"}}}


def encoded(image, kind, **options):
    if kind == "HEIF":
        pillow_heif.register_heif_opener()
    options = _QUICKLY.get(kind, {}) | options
    image.save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


def oriented(image, kind, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    options = {} if kind == "TIFF" else {"quality": 95}
    stored = Image.fromarray(STORED[orientation](np.asarray(image)))
    return encoded(stored, kind, exif=exif.tobytes(), **options)


def tiff(values, **options):
    tifffile.imwrite(buffer := io.BytesIO(), values, **options)
    return buffer.getvalue()


def dng(image, orientation=1):
    """A 12-bit Bayer mosaic from a camera whose colours are sRGB's."""
    linear = (STORED[orientation](np.asarray(image)) / 255) ** 2.2
    rows, columns = np.indices(linear.shape[:2])
    mosaic = (4095 * linear[rows, columns, rows % 2 + columns % 2]).astype(np.uint16)
    from_xyz = [32406, -15372, -4986, -9689, 18758, 415, 557, -2040, 10570]
    tags = [
        (271, "s", 0, "Maker"),
        (272, "s", 0, "Raw One"),
        (274, "H", 1, orientation),
        (33421, "H", 2, (2, 2)),  # the mosaic's pattern: its size, then its colours
        (33422, "B", 4, (0, 1, 1, 2)),
        (50706, "B", 4, (1, 4, 0, 0)),  # DNGVersion
        (50717, "H", 1, 4095),  # WhiteLevel
        (50721, "2i", 9, [part for value in from_xyz for part in (value, 10_000)]),
        (50728, "2I", 3, (1, 1) * 3),  # AsShotNeutral
    ]
    return tiff(mosaic, photometric="cfa", extratags=tags)


def xmp(orientation, spelling='<rdf:Description tiff:Orientation="{}"/>'):
    return f'<x:xmpmeta xmlns:x="adobe:ns:meta/">{spelling.format(orientation)}</x:xmpmeta>'.encode()


def tiff_turned_by_xmp(values, orientation, **options):
    packet = xmp(orientation)
    return tiff(STORED[orientation](values), extratags=[(700, "B", len(packet), packet)], **options)


def box(kind, content):
    return (8 + len(content)).to_bytes(4) + kind + content


def jxl(values, *boxes, **options):
    """With `boxes`, in a container."""
    code = bytes(imagecodecs.jpegxl_encode(values, usecontainer=False, effort=1, **options))
    start = box(b"JXL ", b"\r\n\x87\n") + box(b"ftyp", b"jxl \0\0\0\0jxl ")
    return start + b"".join(boxes) + box(b"jxlc", code) if boxes else code


def nef_beyond_libraw(image, orientation=1):
    """A thumbnail, two JPEG previews as the sensor lay, and a mosaic in an unknown compression."""
    stored = Image.fromarray(STORED[orientation](np.asarray(image)))
    tags = [(271, "s", 0, "NIKON CORPORATION"), (272, "s", 0, "NIKON Z 99"), (274, "H", 1, orientation)]
    with tifffile.TiffWriter(buffer := io.BytesIO()) as file:
        file.write(np.asarray(stored.reduce(8)), subfiletype=1, subifds=1, extratags=tags)
        file.write(np.zeros((64, 64), np.uint16), photometric="cfa")
    buffer.seek(0)
    with tifffile.TiffFile(buffer) as file:
        file.pages[0].pages[0].tags["Compression"].overwrite(34_999)
    return buffer.getvalue() + encoded(stored.reduce(2), "JPEG") + encoded(stored, "JPEG", quality=95)


def row_of(scenes, tall=True):
    """A scrolling screenshot, or a panorama, of one photo of each scene."""
    return Image.fromarray(np.concatenate([np.asarray(photo(scene, 0)) for scene in scenes], axis=1 - tall))


def variants(image):
    """File names and their bytes."""
    rgb, grey, blank = np.asarray(image), np.asarray(image.convert("L")), Image.new("RGB", image.size)
    jpeg = encoded(image, "JPEG", quality=90)
    return {
        "progressive.JPG": encoded(image, "JPEG", progressive=True),
        "cmyk.jpeg": encoded(image.convert("CMYK"), "JPEG"),
        "grey.jpg": encoded(image.convert("L"), "JPEG"),
        "cut.jpg": jpeg[: len(jpeg) * 3 // 4],
        "pair.mpo": encoded(image, "MPO", save_all=True, append_images=[blank]),
        "really a jpeg.png": jpeg,
        "no extension": encoded(image, "PNG"),
        "deep.png": encoded(Image.fromarray(grey * np.uint16(257)), "PNG"),
        "palette.png": encoded(image.quantize(), "PNG"),
        "alpha.png": encoded(image.convert("RGBA"), "PNG"),
        "16.tif": tiff(rgb * np.uint16(257)),
        "12 in 16.tif": tiff(rgb * np.uint16(16)),
        "planar.tif": tiff(
            np.moveaxis(rgb * np.uint16(257), 2, 0), photometric="rgb", planarconfig="separate"
        ),
        "a.jxl": jxl(rgb),
        "new camera.nef": nef_beyond_libraw(image, 6),
        "lab.tiff": encoded(image.convert("LAB"), "TIFF"),
        "pages.TIF": encoded(image, "TIFF", save_all=True, append_images=[blank.copy()]),
        **{f"a.{kind.lower()}": encoded(image, kind) for kind in ("WEBP", "AVIF", "GIF", "BMP")},
        "phone.HEIC": oriented(image, "HEIF", 6),
        "camera.dng": dng(image, 8),
        **{f"turned {n}.jpg": oriented(image, "JPEG", n) for n in STORED},
    }
