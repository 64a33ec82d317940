"""What happens to photos in the wild: marks that are stamped on them, and edits of their copies."""

import io
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

Edit = Callable[[Image.Image, np.random.Generator], Image.Image]


def _written(
    photo: Image.Image, text: str, places: list[tuple[float, float]], size: float, **style: object
) -> Image.Image:
    layer = Image.new("RGBA", photo.size)
    font = ImageFont.load_default(round(size * max(photo.size)))
    for x, y in places:
        ImageDraw.Draw(layer).text((x * photo.width, y * photo.height), text, font=font, **style)
    return Image.alpha_composite(photo.convert("RGBA"), layer).convert("RGB")


def signature(photo: Image.Image, rng: np.random.Generator) -> Image.Image:
    """Outlined text, in whichever lower corner."""
    x, anchor = [(0.02, "ld"), (0.98, "rd")][rng.integers(2)]
    outline = {"stroke_width": 2, "stroke_fill": "black"}
    return _written(
        photo, "© Travel Photography 2011", [(x, 0.98)], 0.04, fill="white", anchor=anchor, **outline
    )


def date_stamp(photo: Image.Image, rng: np.random.Generator) -> Image.Image:
    text = f"2006/08/{rng.integers(10, 14)} {rng.integers(10, 19)}:{rng.integers(10, 60)}"
    outline = {"stroke_width": 1, "stroke_fill": "black"}
    return _written(photo, text, [(0.95, 0.95)], 0.04, fill=(255, 150, 20), anchor="rd", **outline)


def watermark(photo: Image.Image, rng: np.random.Generator) -> Image.Image:
    """Half transparent, and repeated across the picture."""
    places = [(0.3, 0.15), (0.6, 0.5), (0.35, 0.85)]
    style = {"fill": (255, 255, 255, 150), "stroke_width": 1, "stroke_fill": (0, 0, 0, 100)}
    return _written(photo, "stockpicture.example", places, 0.055, anchor="mm", **style)


def logo(photo: Image.Image, rng: np.random.Generator) -> Image.Image:
    """An opaque badge, of any size and in any corner."""
    badge, fixed = Image.new("RGB", (300, 300), "white"), np.random.default_rng(1)
    draw = ImageDraw.Draw(badge)
    for centre in fixed.uniform(30, 270, (40, 2)):
        draw.polygon(
            (centre + fixed.uniform(-35, 35, (3, 2))).ravel().tolist(),
            tuple(fixed.integers(0, 220, 3).tolist()),
        )
    draw.text(
        (150, 150),
        "CITY\nNEWS",
        "black",
        ImageFont.load_default(80),
        "mm",
        stroke_width=3,
        stroke_fill="white",
    )
    side, stamped = round(rng.uniform(0.13, 0.2) * max(photo.size)), photo.copy()
    corner = [10 + rng.integers(2) * (length - side - 20) for length in photo.size]
    stamped.paste(badge.resize((side, side), Image.Resampling.LANCZOS), (int(corner[0]), int(corner[1])))
    return stamped


def frame(photo: Image.Image, rng: np.random.Generator) -> Image.Image:
    """A border of ornaments over the picture's edge, with a caption."""
    framed, width, fixed = photo.copy(), round(0.05 * max(photo.size)), np.random.default_rng(2)
    draw = ImageDraw.Draw(framed)
    draw.rectangle((0, 0, *photo.size), outline=(235, 225, 200), width=width)
    edges = [(x, 0) for x in range(0, photo.width, width)]
    edges += [(x, y) for y in range(width, photo.height - width, width) for x in (0, photo.width - width)]
    for corner in edges:
        draw.polygon((corner + fixed.uniform(0.1, 0.9, (5, 2)) * width).ravel().tolist(), (90, 50, 20))
    return _written(
        framed, "Greetings from our summer holiday", [(0.5, 0.995)], 0.035, fill="black", anchor="md"
    )


MARKS: list[Edit] = [signature, date_stamp, watermark, logo, frame]


def cropped(photo: Image.Image, rng: np.random.Generator, area: float) -> Image.Image:
    """To a share of its area, anywhere."""
    size = np.round(np.array(photo.size) * area**0.5).astype(int)
    corner = rng.integers(0, photo.size - size + 1)
    return photo.crop((*corner.tolist(), *(corner + size).tolist()))


def shrunk(photo: Image.Image, side: int) -> Image.Image:
    return ImageOps.contain(photo, (side, side), Image.Resampling.LANCZOS)


def recompressed(photo: Image.Image, quality: int, kind: str = "JPEG") -> Image.Image:
    photo.save(file := io.BytesIO(), kind, quality=quality)
    return Image.open(file).convert("RGB")


def next_shot(photo: Image.Image, rng: np.random.Generator) -> Image.Image:
    """Of a burst: the hand has shaken or the camera stood still, and something in the scene has moved."""
    moved, size = photo.copy(), np.array(photo.size)
    patch = np.round(max(photo.size) * rng.uniform([0.05, 0.12], [0.1, 0.2])).astype(int)
    source, target = (rng.uniform([0.1, 0.4], [0.8, 0.7], (2, 2)) * size).astype(int)
    moved.paste(photo.crop((*source.tolist(), *(source + patch).tolist())), tuple(target.tolist()))
    if rng.random() < 0.7:
        shift = tuple(rng.normal(0, 0.005 * size).tolist())
        moved = moved.rotate(rng.normal(0, 0.7), Image.Resampling.BICUBIC, translate=shift)
    pixels = np.asarray(ImageOps.crop(moved, round(0.03 * max(photo.size)))) * rng.uniform(0.95, 1.05)
    return Image.fromarray((pixels + rng.normal(0, 2, pixels.shape)).clip(0, 255).astype(np.uint8))


QUERY_EDITS: dict[str, Edit] = {
    "turned by 90°": lambda photo, rng: photo.rotate(int(rng.choice([90, 270])), expand=True),
    "mirrored": lambda photo, _: ImageOps.mirror(photo),
    "cropped to a tenth": lambda photo, rng: cropped(photo, rng, 0.1),
    "shrunk to 200 px": lambda photo, _: shrunk(photo, 200),
    "JPEG quality 5": lambda photo, _: recompressed(photo, 5),
}
COPY_EDITS: dict[str, Edit] = {
    "resized": lambda photo, rng: shrunk(photo, round(max(photo.size) * rng.uniform(0.25, 0.9))),
    "recompressed": lambda photo, rng: recompressed(
        photo, int(rng.integers(10, 60)), rng.choice(["JPEG", "WEBP"])
    ),
    "cropped": lambda photo, rng: cropped(photo, rng, rng.uniform(0.25, 0.9)),
    "all three": lambda photo, rng: recompressed(shrunk(cropped(photo, rng, rng.uniform(0.5, 0.9)), 400), 40),
}
