"""An original beside one file that was made from it, in the many ways that libraries know."""

import io
import struct
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import edits
import numpy as np
import pillow_heif
import tifffile
from PIL import Image, ImageCms, ImageDraw, ImageEnhance, ImageFilter, ImageOps
from PIL.ExifTags import IFD, Base

pillow_heif.register_heif_opener()

CLIP = b"\0\0\0\x18ftypmp42\0\0\0\0mp42isom\0\0\0\x48mdat" + bytes(range(64))
_RATED = (
    b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    b'<rdf:Description xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmp:Rating="5"/></rdf:RDF></x:xmpmeta>'
)
_KERNELS = [Image.Resampling.LANCZOS, Image.Resampling.BICUBIC, Image.Resampling.BILINEAR]


def display_p3() -> bytes:
    """An ICC profile: sRGB's, with Display P3's primaries."""
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    primaries = (0.5151, 0.2412, -0.0011), (0.2920, 0.6922, 0.0419), (0.1571, 0.0666, 0.7841)
    for name, primary in zip((b"rXYZ", b"gXYZ", b"bXYZ"), primaries, strict=True):
        (start,) = struct.unpack_from(">I", profile, profile.index(name) + 4)
        struct.pack_into(">3i", profile, start + 8, *(round(65536 * value) for value in primary))
    return bytes(profile)


def in_srgb(picture: Image.Image, profile: bytes) -> Image.Image:
    return ImageCms.profileToProfile(picture, io.BytesIO(profile), ImageCms.createProfile("sRGB"))


def camera_tags(size: tuple[int, int], second: int = 0, maker_notes: bool = False) -> Image.Exif:
    exif = Image.Exif()
    exif[Base.Make], exif[Base.Model] = "Acme", "Phone 1"
    inner = exif.get_ifd(IFD.Exif)
    inner[Base.DateTimeOriginal] = f"2021:06:05 {second // 3600:02}:{second // 60 % 60:02}:{second % 60:02}"
    if maker_notes:
        inner.update(
            {Base.MakerNote: b"Acme\0notes", Base.ExifImageWidth: size[0], Base.ExifImageHeight: size[1]}
        )
    return exif


def write_dng(path: Path, picture: Image.Image, taken: str | None) -> None:
    """Linear, from a camera whose colours are sRGB's."""
    from_xyz = [32406, -15372, -4986, -9689, 18758, 415, 557, -2040, 10570]
    tags: list[Any] = [(271, "s", 0, "Acme"), (272, "s", 0, "Phone 1"), (50706, "B", 4, (1, 4, 0, 0))]
    tags += [(50721, "2i", 9, [part for value in from_xyz for part in (value, 10_000)])]
    tags += [(50728, "2I", 3, (1, 1) * 3), *([(306, "s", 0, taken)] if taken else [])]
    linear = (65535 * (np.asarray(picture) / 255) ** 2.2).astype(np.uint16)
    tifffile.imwrite(path, linear, photometric=34892, planarconfig="contig", extratags=tags, metadata=None)


@dataclass
class Pair:
    """`scene` is what the camera saw. The two files get the `stems`, each with its format's ending."""

    scene: Image.Image
    stems: list[Path]
    rng: np.random.Generator
    exif: Image.Exif | None

    def pick(self, *choices: Any) -> Any:
        return choices[self.rng.integers(len(choices))]

    def frame(self) -> Image.Image:
        """The scene with a sensor's noise."""
        pixels = np.asarray(self.scene)
        noisy = pixels + self.rng.normal(0, self.rng.uniform(1, 3), (*pixels.shape[:2], 1))
        return Image.fromarray(noisy.round().clip(0, 255).astype(np.uint8))

    def original(self, ending: str | None = None, **options: Any) -> Image.Image:
        """Write it; return it as an editor opens it."""
        ending = ending or self.pick(*["jpg"] * 12, "png", "png", "tif", "webp")
        picture = self.pick(self.scene, self.frame(), self.frame())
        if ending in ("jpg", "webp"):
            options = {
                "quality": int(self.rng.integers(75, 99)),
                "subsampling": self.pick(0, 1, 2, 2),
            } | options
        exif = Image.Exif()
        exif.load(self.exif.tobytes() if self.exif else b"")
        if ending == "jpg" and self.exif and self.rng.random() < 0.25:  # the camera was held upright
            picture, exif[Base.Orientation] = picture.rotate(90, expand=True), 6
        if ending == "heic":
            options = {"quality": self.pick(50, 60, 80)} | {
                k: options[k] for k in options.keys() & {"icc_profile"}
            }
        self.first = self.stems[0].with_suffix(f".{ending}")
        picture.save(self.first, **options | ({"exif": exif.tobytes()} if exif else {}))
        return ImageOps.exif_transpose(Image.open(self.first)).convert("RGB")

    def copy(
        self, picture: Image.Image, ending: str = "jpg", low: int = 60, high: int = 96, **options: Any
    ) -> None:
        """Half of the copies keep all the original's EXIF."""
        if self.exif and self.rng.random() < 0.5:
            options["exif"] = self.exif.tobytes()
        self.second = self.stems[1].with_suffix(f".{ending}")
        Image.fromarray(np.asarray(picture)).save(
            self.second, quality=int(self.rng.integers(low, high)), **options
        )

    def scaled(self, picture: Image.Image, low: float, high: float) -> Image.Image:
        size = np.round(np.multiply(picture.size, self.rng.uniform(low, high))).astype(int).tolist()
        if self.rng.random() < 0.7:
            return picture.resize(size, self.pick(*_KERNELS))
        kernel = self.pick(cv2.INTER_AREA, cv2.INTER_AREA, cv2.INTER_LINEAR, cv2.INTER_CUBIC)
        return Image.fromarray(cv2.resize(np.asarray(picture), size, interpolation=kernel))


def _edit(edit: Callable[[Pair, Image.Image], Image.Image], *endings: str) -> Callable[[Pair], None]:
    return lambda pair: pair.copy(edit(pair, pair.original()), pair.pick(*endings or ["jpg", "jpg", "png"]))


def _grainy(pair: Pair, picture: Image.Image) -> Image.Image:
    grain = pair.rng.normal(0, pair.rng.uniform(1, 6), (picture.height, picture.width, 1))
    return Image.fromarray((np.asarray(picture) + grain).round().clip(0, 255).astype(np.uint8))


def _sharpened(pair: Pair, picture: Image.Image) -> Image.Image:
    return picture.filter(ImageFilter.UnsharpMask(pair.rng.uniform(0.7, 2), int(pair.rng.integers(30, 150))))


def _toned(pair: Pair, picture: Image.Image) -> Image.Image:
    tool = pair.pick(ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color)
    return tool(picture).enhance(1 + pair.pick(-1, 1) * pair.rng.uniform(0.1, 0.4))


def _retouched(pair: Pair, picture: Image.Image) -> Image.Image:
    x, y = (pair.rng.uniform(0.2, 0.8, 2) * picture.size).astype(int).tolist()
    colour = "white" if picture.convert("L").getpixel((x, y)) < 128 else "black"
    ImageDraw.Draw(picture).ellipse((x - 3, y - 3, x + 3, y + 3), colour)
    return picture


def _screenshot(pair: Pair, picture: Image.Image) -> Image.Image:
    shown = pair.pick(picture, pair.scaled(picture, 0.8, 1.4))
    screen = Image.new(
        "RGB", (shown.width + pair.pick(0, 120), shown.height + 200), pair.pick("black", "white")
    )
    screen.paste(shown, ((screen.width - shown.width) // 2, 90))
    ImageDraw.Draw(screen).text((20, 20), "12:30   Albums   Share   Edit", "grey", font_size=30)
    return screen


def _collage(pair: Pair, picture: Image.Image) -> Image.Image:
    sheet = (
        pair.scene.rotate(180).filter(ImageFilter.GaussianBlur(3)).resize((2 * picture.width, picture.height))
    )
    sheet.paste(picture, (pair.pick(0, picture.width), 0))
    return sheet


def _raw_and_jpeg(pair: Pair) -> None:
    taken = pair.exif and pair.exif.get_ifd(IFD.Exif)[Base.DateTimeOriginal]
    pair.first, pair.stems[1] = pair.stems[0].with_suffix(".dng"), pair.stems[0]
    write_dng(pair.first, frame := pair.frame(), taken or None)
    pair.copy(_sharpened(pair, ImageEnhance.Contrast(frame).enhance(1.15)), low=85)


def _display_p3(pair: Pair) -> None:
    pair.copy(in_srgb(pair.original(pair.pick("jpg", "heic"), icc_profile=display_p3()), display_p3()))


def _burst(pair: Pair) -> None:
    """From a tripod, of a scene in which nothing moves."""
    options = {"quality": int(pair.rng.integers(85, 97)), "exif": pair.exif.tobytes() if pair.exif else b""}
    pair.first, pair.second = (stem.with_suffix(".jpg") for stem in pair.stems)
    for path in (pair.first, pair.second):
        pair.frame().save(path, **options)


def _richer(extra: str) -> Callable[[Pair], None]:
    """The file to keep is the poorer picture, or the same one."""

    def make(pair: Pair) -> None:
        picture, exif = pair.frame(), camera_tags(pair.scene.size) if pair.exif else Image.Exif()
        pair.first, pair.second = (stem.with_suffix(".jpg") for stem in pair.stems)
        picture.save(pair.second, quality=90, exif=exif)
        if extra == "GPS":
            exif.get_ifd(IFD.GPSInfo).update({1: "N", 2: (51.0, 45.0, 0.0), 3: "W", 4: (1.0, 15.0, 0.0)})
        picture = pair.pick(picture, pair.scaled(picture, 0.5, 0.9))
        picture.save(pair.first, quality=90, exif=exif, xmp=_RATED if extra == "rating" else b"")
        if extra == "clip":
            pair.first.write_bytes(pair.first.read_bytes() + CLIP)
        elif extra.startswith("."):
            pair.first.with_suffix(extra).write_bytes(CLIP if extra == ".MOV" else _RATED)

    return make


PLAIN: dict[str, Callable[[Pair], None]] = {
    "saved again, lower": lambda pair: pair.copy(pair.original(), low=30, high=75),
    "saved again, any quality": lambda pair: pair.copy(pair.original("jpg"), low=75, high=101),
    "saved again as PNG": lambda pair: pair.copy(pair.original("jpg"), "png"),
    "saved again as WebP": lambda pair: pair.copy(pair.original(), "webp", 50, 90),
    "resized": _edit(lambda pair, picture: pair.scaled(picture, 0.3, 0.9), "jpg"),
    "resized, as PNG or WebP": _edit(lambda pair, picture: pair.scaled(picture, 0.3, 0.9), "png", "webp"),
}
OTHERS: dict[str, Callable[[Pair], None]] = {
    "enlarged": _edit(lambda pair, picture: pair.scaled(picture, 1.1, 2), "jpg", "jpg", "png", "webp"),
    "enlarged, with grain": _edit(lambda p, picture: _grainy(p, _sharpened(p, p.scaled(picture, 1.1, 2)))),
    "black and white": _edit(lambda pair, picture: picture.convert("L").convert("RGB")),
    "toned": _edit(_toned),
    "sharpened": _edit(_sharpened),
    "with grain": _edit(_grainy),
    "retouched": _edit(_retouched),
    "cropped": _edit(lambda pair, picture: edits.cropped(picture, pair.rng, pair.rng.uniform(0.4, 0.95))),
    "with a border": _edit(
        lambda p, picture: ImageOps.expand(picture, p.pick(4, 16, 30), p.pick("white", "black"))
    ),
    "screenshot": _edit(_screenshot, "png"),
    "collage": _edit(_collage),
    "RAW and JPEG": _raw_and_jpeg,
    "HEIC and JPEG": lambda pair: pair.copy(pair.original("heic"), low=80, high=99),
    "JPEG and its HEIC or AVIF": lambda pair: pair.copy(
        pair.original("jpg"), pair.pick("heic", "avif"), 50, 96
    ),
    "Display P3 and sRGB": _display_p3,
    "burst": _burst,
    "only one has GPS": _richer("GPS"),
    "only one has a rating": _richer("rating"),
    "only one has a motion clip": _richer("clip"),
    "only one has a MOV": _richer(".MOV"),
    "only one has a sidecar": _richer(".xmp"),
}


def write_pair(kind: str, source: Path, folder: Path, number: int, seed: int) -> tuple[Path, Path]:
    """The file that must never be spare, and the other. Their names and order tell nothing."""
    rng = np.random.default_rng([seed, number])
    scene = Image.fromarray(np.asarray(ImageOps.exif_transpose(Image.open(source)).convert("RGB")))
    if (style := rng.random()) < 0.6:  # the others keep the grid of the source's own compression
        scene = edits.shrunk(scene, round(max(scene.size) * rng.uniform(0.7, 0.95)))
    if style < 0.1:  # out of focus: it has no more detail than a smaller copy
        scene = scene.filter(ImageFilter.GaussianBlur(1.5))
    exif = camera_tags(scene.size, number, rng.random() < 0.5) if rng.random() < 0.5 else None
    pair = Pair(scene, [folder / f"{number}-{letter}" for letter in rng.permutation(["a", "b"])], rng, exif)
    (PLAIN | OTHERS)[kind](pair)
    return pair.first, pair.second
