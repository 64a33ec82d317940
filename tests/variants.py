"""One picture in the forms that cameras, scanners and editors leave behind."""

import io

import numpy as np
import pillow_heif
import tifffile
from PIL import Image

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


def encoded(image, kind, **options):
    if kind == "HEIF":
        pillow_heif.register_heif_opener()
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
        "lab.tiff": encoded(image.convert("LAB"), "TIFF"),
        "pages.TIF": encoded(image, "TIFF", save_all=True, append_images=[blank.copy()]),
        **{f"a.{kind.lower()}": encoded(image, kind) for kind in ("WEBP", "AVIF", "GIF", "BMP")},
        "phone.HEIC": oriented(image, "HEIF", 6),
        "camera.dng": dng(image, 8),
        **{f"turned {n}.jpg": oriented(image, "JPEG", n) for n in STORED},
    }
