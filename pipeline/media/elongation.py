"""Panoramas and scrolling screenshots. Each counts as a row of ordinary photos, and gets as many pixels."""

from photolode.core.types import U8

LONG = 2.5  # the ratio of the sides above which a picture is long; phone screens and cinema stay below
MOST = 16  # photos that it counts as; beyond about 21:1 its short side shrinks

_ORDINARY = 4 / 3


def is_long(width: float, height: float) -> bool:
    return max(width, height) > LONG * min(width, height)


def elongation(width: float, height: float) -> float:
    """How many photos it counts as: 1, or from about 2 up to `MOST`."""
    return min(max(width, height) / min(width, height) / _ORDINARY, MOST) if is_long(width, height) else 1


def tiles(pixels: U8) -> list[U8]:
    """A long picture's nearly square stretches, from end to end; an ordinary one whole."""
    height, width = pixels.shape[:2]
    if not is_long(width, height):
        return [pixels]
    count, length = round(_ORDINARY * elongation(width, height)), max(width, height)
    cuts = [slice(n * length // count, (n + 1) * length // count) for n in range(count)]
    return [pixels[cut] if height > width else pixels[:, cut] for cut in cuts]
