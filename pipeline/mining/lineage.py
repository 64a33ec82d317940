"""Of two files with one frame: whether the pixels of one make the other's needless. It runs in a decoder.

That takes two proofs. The source must account for every block of the copy. And something must show that it
came first, since an enlargement, or a file saved again at a high quality, accounts for its original too.
"""

import io
from bisect import bisect_left
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, JpegImagePlugin

from photolode.core.types import F32, U8
from photolode.pipeline.media.contents import Contents, converted, frame_length
from photolode.pipeline.media.decode import decode, opened
from photolode.pipeline.media.metadata import attempt, upright, xmp_orientation
from photolode.pipeline.mining import blocks

MOST_PIXELS = 120_000_000  # of a file that is compared; two of them fit into a decoder's memory

# Amounts are in grey levels.
_EXCESS, _RESIZED_EXCESS, _RESIZED_SHARE = 0.4, 0.7, 0.06  # the last of the picture's texture
_SPOT, _UNEVENNESS = 4.0, 3.0  # the worst block's excess; and times that of the 99th percentile
_TONE, _COLOUR, _SATURATION = 1.2, 2.5, 0.08  # the last is a share
_REAL_DETAIL = 0.3
# The share of its roundings that a JPEG may miss, and the source's real detail as a multiple of its excess.
_TIGHT = (0.09, 5), (0.18, 20)
_LOSSLESS_TIGHT = 1.3, 5  # the most excess, and the same multiple
_SUSPECT, _PROVEN = (0.04, 3.0), (0.1, 6.0)  # a grid's strength and certainty
_SUSPECT_IF_EXACT, _PROVEN_IN_PLACE = (0.12, 3.0), (0.8, 6.0)
_MANY = 300  # roundings, among which a grid could not hide
_EXACT, _MOST_MISSED = 0.06, 0.25  # shares of a JPEG's roundings
_NO_OWN_VALUES, _OWN_VALUES = 0.15, 0.6  # shares of those that an original has
_MOST_WEBP_PIXELS = 16_000_000  # that are saved again and again, to find the quality
_UNDOING = {6: 8, 8: 6}  # the other EXIF orientations undo themselves


@dataclass(frozen=True)
class Finding:
    """About one file, beside another."""

    kind: str  # how it differs, as `Copy.kind` says it
    reason: str  # a sentence without its full stop, in which {other} stands for the other's name
    is_redundant: bool = False  # the other holds all that it holds
    is_later: bool = False  # it seems made from the other, whatever was changed


def compare(paths: tuple[str, str], contents: tuple[Contents, Contents]) -> tuple[Finding, Finding] | None:
    """For each of two files with the same frame, the same way up. None if they are two shots."""
    a, b = map(_File, paths, contents)
    one, two = _Way(a, b), _Way(b, a)
    found = _judge(one, two), _judge(two, one)
    if one.is_resized or one.is_identical or contents[0].format != contents[1].format:
        return found
    if any(finding.is_later for finding in found):
        return found
    has_other_tables = contents[0].tables != contents[1].tables
    if has_other_tables and not all("Make" in own.tags for own in contents):
        return found
    # Frames from a tripod differ by their noise. A camera's choice of other tables, a flicker or too little
    # noise may come on top, but any two of those mean an edit.
    signs = has_other_tables, min(one.retouch, two.retouch) > 1
    return found if sum(signs) + (one.is_accounted_for or two.is_accounted_for) >= 2 else None


class _File:
    def __init__(self, path: str, contents: Contents) -> None:
        self.path, self.contents, self.picture = path, contents, decode(path, MOST_PIXELS)
        self.pixels, self.area = self.picture.pixels, self.picture.width * self.picture.height
        self.steps = np.array(contents.tables[0] if contents.tables else [0] * 64, np.float32)
        with opened(path) as photo:
            assert isinstance(photo, Image.Image)
            self._orientation = attempt(
                lambda: photo.getexif()[ExifTags.Base.Orientation]
            ) or xmp_orientation(photo)
            self.mode = photo.mode
            self.sampling = JpegImagePlugin.get_sampling(photo) if contents.tables else -1
            alpha = photo.convert("RGBA").getchannel("A") if photo.has_transparency_data else None
            self.is_transparent = alpha is not None and alpha.getextrema()[0] != 255

    def stored(self, pixels: U8) -> U8:
        """Upright pixels, turned as this file keeps its own, where its blocks begin at the top left."""
        if not self.contents.tables or self._orientation in (None, 1):
            return pixels
        return np.asarray(
            upright(Image.fromarray(pixels), _UNDOING.get(self._orientation, self._orientation))
        )

    @cached_property
    def brightness(self) -> U8:
        """As stored. A JPEG's is its own channel: the way through RGB clips it in vivid colours."""
        if self.contents.tables and self.mode == "RGB" and not self.picture.is_cut_short:
            with opened(self.path) as photo:
                assert isinstance(photo, Image.Image)
                photo.draft("L", photo.size)
                return np.asarray(photo.convert("L"))
        return self.stored(_grey(self.pixels))

    def is_saved_from(self, pixels: U8) -> bool:
        """Whether these, saved with this JPEG's settings, give just its pixels."""
        if not self.contents.tables or pixels.shape != self.pixels.shape or self.mode not in ("L", "RGB"):
            return False
        image, tables = Image.fromarray(self.stored(pixels)).convert(self.mode), self.contents.tables
        saved = _saved(image, "JPEG", qtables=list(map(list, tables)), subsampling=self.sampling)
        return np.array_equal(_pixels(saved), self.stored(self.pixels))

    def is_webp_of(self, pixels: U8) -> bool:
        """Likewise, also after a resize. WebP does not record its quality, but its length tells it."""
        if self.contents.format != "WEBP" or self.area > _MOST_WEBP_PIXELS:
            return False
        length = frame_length(Path(self.path).read_bytes())
        for kernel in blocks.KERNELS[: 1 if pixels.shape == self.pixels.shape else None]:
            save = cache(
                partial(_saved, Image.fromarray(pixels).resize(self.pixels.shape[1::-1], kernel), "WEBP")
            )
            near = bisect_left(range(101), length, key=lambda n: frame_length(save(quality=n).getvalue()))
            for quality in range(max(near - 1, 0), min(near + 2, 101)):
                if np.array_equal(_pixels(save(quality=quality)), self.pixels):
                    return True
        return False

    @property
    def beyond_rgb(self) -> str | None:
        """What it has that 8-bit RGB does not show."""
        if self.picture.bits > 8:
            return f"It has {self.picture.bits} bits a channel"
        if self.mode in ("CMYK", "LAB"):
            return f"Its colours are {self.mode}"
        return "It has transparent parts" if self.is_transparent else None

    @cached_property
    def is_grey(self) -> bool:
        return bool(np.ptp(self.pixels[::8, ::8], axis=2).max() <= 2)


class _Way:
    """The supposition that `copy` was made from `source`."""

    def __init__(self, copy: _File, source: _File) -> None:
        self.copy, self.source, self.is_resized = copy, source, copy.pixels.shape != source.pixels.shape
        self._given, profiles = source.pixels, (source.contents.profile, copy.contents.profile)
        self.retouch = _retouch(copy, self._given)
        if profiles[0] != profiles[1]:  # some programs convert the colours, and some only drop the profile
            moved = converted(source.pixels, *profiles)
            if (retouch := _retouch(copy, moved)) < self.retouch:
                self._given, self.retouch = moved, retouch

    @cached_property
    def fit(self) -> blocks.Fit:
        given = self.copy.stored(_grey(self._given))
        own = self.copy.brightness
        return blocks.fit(own, self.copy.steps, _toned(given, own) if self.retouch > 1 else given)

    @cached_property
    def is_identical(self) -> bool:
        return np.array_equal(self.copy.pixels, self.source.pixels)

    @cached_property
    def is_reproduced(self) -> bool:
        return self.copy.is_saved_from(self._given)

    @cached_property
    def is_webp_reproduced(self) -> bool:
        return self.copy.area <= self.source.area and self.retouch <= 1 and self.copy.is_webp_of(self._given)

    @cached_property
    def is_accounted_for(self) -> bool:
        """On the whole. Where the copy's own noise is not known, it must at least be no sharper."""
        fit = self.fit
        if not self.copy.contents.has_known_loss:
            return fit.sharpness <= 1.02 or self.is_webp_reproduced
        allowed = _RESIZED_EXCESS + _RESIZED_SHARE * fit.texture if self.is_resized else _EXCESS
        return fit.excess <= allowed and (fit.missed or 0) <= _MOST_MISSED

    @cached_property
    def has_a_spot(self) -> bool:
        """Whether a few blocks differ far more than the rest: in brightness or, as a red eye, in colour."""
        copy = self.copy
        planes = [(copy.brightness, copy.steps, self.fit.render)]
        size = np.maximum(np.array(copy.brightness.shape[::-1]) // 2, 1).tolist()  # as codecs keep colour
        ours, theirs = (_in_ycrcb(copy.stored(pixels), size) for pixels in (copy.pixels, self._given))
        steps = np.array(copy.contents.tables[-1], np.float32) if copy.contents.tables else copy.steps
        planes += [(ours[..., n], steps, partial(blocks.part_of, theirs[..., n])) for n in (1, 2)]
        for picture, steps, render in planes:
            excess = blocks.excess_by_block(picture, steps, render)
            if excess.max() > _SPOT + steps[:16].mean() / 8 + _UNEVENNESS * np.quantile(excess, 0.99):
                return True
        return False

    def source_is_on_grid(self, strength: float, certainty: float) -> bool:
        """That speaks against this way: the supposed source has been through the copy's compression."""
        return self.fit.grid >= strength and self.fit.certainty >= certainty


def _judge(way: _Way, back: _Way) -> Finding:
    copy, source = way.copy, way.source
    if way.is_identical:
        # Saving a JPEG changes some pixel, so a lossless file with its pixels was made from it.
        is_later = copy.contents.is_lossless and not source.contents.is_lossless
        is_alike = (
            copy.contents.is_lossless == source.contents.is_lossless
            and copy.contents.format == source.contents.format
        )
        proof = "It has the very pixels of {other}" if is_later or is_alike else None
    else:
        proof = _descent(way, back)
        is_later = bool(proof) or (
            copy.contents.is_lossless and back.source_is_on_grid(*_PROVEN) and not _descent(back, way)
        )
    if way.retouch > 1:
        if copy.is_grey != source.is_grey:
            shade = "black and white" if copy.is_grey else "colour"
            return Finding("edited", f"It is in {shade}, and {{other}} is not", is_later=copy.is_grey)
        return Finding("edited", "Its tones or colours differ from those of {other}", is_later=is_later)
    if copy.area > source.area:
        if is_later or (max(way.fit.novelty, _REAL_DETAIL) < back.fit.excess and not _descent(back, way)):
            return Finding(
                "enlarged", "It has more pixels than {other}, but no more real detail", is_later=True
            )
        return Finding("larger", "It has more pixels than {other}")
    kind = "resized" if way.is_resized else "recompressed"
    if obstacle := _obstacle(way):
        return Finding(kind, obstacle, is_later=is_later)
    if not proof:
        return Finding(kind, "Nothing shows that it was made from {other}")
    return Finding(kind, proof, is_redundant=True, is_later=is_later)


def _obstacle(way: _Way) -> str | None:
    """What the copy's pixels have that the source's lack."""
    copy, source = way.copy, way.source
    if source.picture.is_cut_short:
        return "It may hold what is missing from the damaged {other}"
    if copy.beyond_rgb:
        return copy.beyond_rgb
    if copy.contents.profile not in (None, source.contents.profile):
        return "It has a colour profile that {other} lacks"
    if way.is_identical or way.is_reproduced:
        return None
    if not way.is_accounted_for:
        return "It has detail that {other} lacks"
    return "It differs from {other} in one spot" if way.has_a_spot else None


def _descent(way: _Way, back: _Way) -> str | None:
    """What shows that the copy was made from the source, unless something shows the opposite."""
    copy, source = way.copy, way.source
    if way.is_reproduced != back.is_reproduced:
        # A JPEG that saving leaves as it is would also come out of any good copy of itself.
        if back.is_reproduced or (copy.is_saved_from(copy.pixels) and way.source_is_on_grid(*_SUSPECT)):
            return None
        return "Saving {other} with its quantisation tables gives its very pixels"
    if (is_copy := _by_roundings(way, back)) is not None:
        return "It is {other}, rounded again by its own quantisation tables" if is_copy else None
    # Noise that is too faint to spoil the roundings would leave the source plainly on the copy's grid.
    is_exact = way.fit.missed is not None and way.fit.missed <= _EXACT
    if way.source_is_on_grid(*_SUSPECT_IF_EXACT if is_exact else _SUSPECT) or _is_named_as_source(
        copy, source
    ):
        return None
    if way.is_resized:
        is_on_grid = back.source_is_on_grid(*_PROVEN)
    else:  # two tables' multiples also meet by chance, and an earlier compression leaves its grid too
        is_finer = np.median(copy.steps / source.steps.clip(1)) < 0.7
        is_on_grid = is_finer and back.source_is_on_grid(*_PROVEN_IN_PLACE)
    if is_on_grid:
        return "Its pixels lie on the quantisation grid of {other}"
    if _has_real_detail(way, back):
        return "It is a copy of {other}, without its finest real detail"
    missed = way.fit.missed
    if missed is not None and missed <= _TIGHT[-1][0] and back.fit.novelty >= _REAL_DETAIL:
        # Anybody can give a file tags, so they only tell the order where the pixels fit well.
        if _is_named_as_source(source, copy):
            return "It is a copy of {other}, whose pixel size its EXIF still gives"
        for tag, words in (("MakerNote", "maker notes"), ("Make", "make")):
            if tag in source.contents.tags and tag not in copy.contents.tags and missed <= _TIGHT[0][0]:
                return f"It is a copy of {{other}}, without the camera's {words}"
    if way.is_resized and missed is not None and missed <= _EXACT / 2 and way.fit.roundings.sum() >= _MANY:
        return "Resizing {other} and rounding by its quantisation tables gives it back"
    return "Saving {other} as WebP gives its very pixels" if way.is_webp_reproduced else None


def _by_roundings(way: _Way, back: _Way) -> bool | None:
    """Of two JPEGs of one size, whether the copy came second. None if their roundings do not tell.

    Rounding the finer file gives the coarser either way. But if the finer came first, it also has values
    that no rounding of the coarser gives.
    """
    if way.is_resized or not way.copy.contents.tables or not way.source.contents.tables:
        return None
    fine, coarse = sorted((way, back), key=lambda own: own.copy.steps.sum())
    small, large = fine.copy.steps[1:], coarse.copy.steps[1:]
    counts = fine.fit.roundings * (telling := large - small >= 3)
    if counts.sum() < _MANY or coarse.fit.missed is None or coarse.fit.missed > _EXACT / 2:
        return None
    share = fine.fit.misses[telling].sum() / (counts * (large - small - 1) / large.clip(1)).sum()
    return way is fine if share <= _NO_OWN_VALUES else way is coarse if share >= _OWN_VALUES else None


def _has_real_detail(way: _Way, back: _Way) -> bool:
    """Whether the source has more than its copy could give it.

    Grain that was added to an enlargement looks like detail too. But it shows when the enlargement is
    reduced again, while a true source gives its copy almost exactly.
    """
    detail, excess, missed = back.fit.novelty, way.fit.excess, way.fit.missed
    if detail < _REAL_DETAIL or not way.is_accounted_for:
        return False
    if way.copy.contents.is_lossless:
        return excess <= _LOSSLESS_TIGHT[0] and detail >= _LOSSLESS_TIGHT[1] * excess
    tiers = _TIGHT[1:] if missed is None else [tier for tier in _TIGHT if missed <= tier[0]]
    return bool(way.copy.contents.tables) and any(detail >= times * excess for _, times in tiers)


def _is_named_as_source(one: _File, other: _File) -> bool:
    size = tuple(sorted(one.pixels.shape[:2]))
    return other.area != one.area and other.contents.declared_size == size


def _retouch(copy: _File, given: U8) -> float:
    """How far tones and colours differ over wide areas, as a multiple of what compression explains."""
    ours, theirs = (cv2.cvtColor(p, cv2.COLOR_RGB2YCrCb) - 0.5 for p in _coarse(copy.pixels, given))
    tables = copy.contents.tables or ((16,),)
    allowed = np.array([_TONE + tables[0][0] / 16, *[_COLOUR + tables[-1][0] / 16] * 2])
    changes = np.abs(ours - theirs) / allowed
    # A dull picture's colours move little, but all one way.
    own, source = (coarse[..., 1:].ravel() for coarse in (ours, theirs))
    vividness = abs((own - source) @ source) / max(np.linalg.norm(source) * len(source) ** 0.5, 1)
    is_vivider = vividness > _SATURATION * source.std() and vividness > allowed[1] / 6
    broad = np.quantile(changes, 0.75, axis=(0, 1)).max()
    return float(max(broad, changes[..., 1:].max() / _UNEVENNESS, 2 * is_vivider))


def _toned(given: U8, own: U8) -> U8:
    """`given` under the curve that brings it nearest to `own`. Both are brightness."""
    wanted, had = (coarse.ravel() / 255 for coarse in _coarse(own, given))
    curve = np.linalg.lstsq(np.vander(had, 3), wanted, rcond=1e-3)[0]
    return (255 * np.polyval(curve, np.arange(256) / 255)).round().clip(0, 255).astype(np.uint8)[given]


def _grey(pixels: U8) -> U8:
    return np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), np.uint8)


def _in_ycrcb(pixels: U8, size: list[int]) -> U8:
    shrunk = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    return np.asarray(cv2.cvtColor(shrunk, cv2.COLOR_RGB2YCrCb), np.uint8)


def _coarse(ours: U8, theirs: U8) -> list[F32]:
    """The means of about a thousand areas, each of several blocks."""
    size = np.array(ours.shape[1::-1])
    size = np.maximum(size // max(24, round(size.prod() ** 0.5 / 32)), 1).tolist()
    return [
        cv2.resize(pixels, size, interpolation=cv2.INTER_AREA).astype(np.float32) for pixels in (ours, theirs)
    ]


def _saved(image: Image.Image, kind: str, **options: object) -> io.BytesIO:
    image.save(file := io.BytesIO(), kind, **options)
    return file


def _pixels(saved: io.BytesIO) -> U8:
    return np.asarray(Image.open(saved).convert("RGB"))
