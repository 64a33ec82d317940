"""All that a file's tags say of its photo, in EXIF, XMP, IPTC and comments: what deleting it would lose.

A tag counts unless it is known to describe only the encoding, so that one we have never seen is kept too.
"""

import hashlib
import re
from collections.abc import Iterator
from typing import TypeAlias
from xml.etree import ElementTree

from PIL import Image, IptcImagePlugin, TiffTags
from PIL.ExifTags import GPSTAGS, IFD, TAGS

from photolode.pipeline.media.metadata import attempt, read_metadata

Tags: TypeAlias = dict[str, frozenset[str]]
"""Each tag's values, by its name."""

_MOST_XMP = 4_000_000  # bytes that are parsed; a larger packet is compared as a whole
_RDF = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}"
_OF_THE_ENCODING = re.compile(
    r"(Exif)?Image(Width|Length|Height)|Pixel[XY]Dimension|(New)?SubfileType|Orientation|[XY]Resolution"
    r"|ResolutionUnit|(Compressed)?BitsPer\w+|Compression|Photometric\w+|Strip\w+|Tile\w+|RowsPerStrip"
    r"|Sample(sPerPixel|Format)|PlanarConfiguration|Predictor|FillOrder|PageNumber|YCbCr\w+"
    r"|JPEGTables|JpegIF\w+|ReferenceBlackWhite|WhitePoint|PrimaryChromaticities|Color(Space|Mode|Map)|Gamma"
    r"|InterColorProfile|ICCProfile|ComponentsConfiguration|(Exif|FlashPix|GPS)Version(ID)?|Exif\w*Offset"
    r"|GPSInfo|XMLPacket|IPTCNAA|(Processing)?Software|CreatorTool|xmptk|format|(Instance|\w*Document)ID"
    r"|DateTime|SubsecTime|OffsetTime|ModifyDate|MetadataDate|NativeDigest|LegacyIPTCDigest|about"
    r"|History|DerivedFrom|Padding|OffsetSchema|date:\w+|(exif|tiff|png|jpeg):.+|XML:com.adobe.xmp"
    r"|Raw profile type (exif|xmp|icc|icm)",
    re.IGNORECASE,
)
_ENCODERS_NOTE = re.compile(r"CREATOR: gd-jpeg|Lavc\d|Created with (The )?GIMP|Compressed by jpeg|AppleMark")
_IPTC = {5: "title", 25: "keywords", 80: "creator", 116: "copyright", 120: "caption"}
# Of Photoshop's: resolution, IPTC and its digest, JPEG quality, thumbnails, profile, version, EXIF and XMP.
_PLAIN_RESOURCES = 1005, 1028, 1061, 1030, 1033, 1036, 1039, 1057, 1058, 1060
_IN_WORDS = {
    "GPS": "GPS position",
    "Rating": "rating",
    "Date|Time(Original|Digitized)|^taken": "date",
    "^(Make|Model)$": "camera's name",
    "MakerNote": "maker notes",
    "^Region": "faces",
    "subject|keywords": "keywords",
    "description|caption|title|comment": "caption",
    "^(Artist|creator|rights|copyright)$": "credit",
}


def read_tags(photo: Image.Image, exif: Image.Exif) -> Tags:
    found: dict[str, set[str]] = {}
    for name, value in (
        *_of_exif(exif),
        *_of_iptc(photo),
        *_of_photoshop(photo),
        *_of_text(photo),
        *_of_xmp(photo),
    ):
        if not _OF_THE_ENCODING.fullmatch(name) and (text := _text(value)):
            found.setdefault(name, set()).add(text)
    return {name: frozenset(values) for name, values in found.items()}


def lacking(ours: Tags, theirs: Tags) -> list[str]:
    """In words: what `ours` say and `theirs` do not."""
    names = [name for name, values in ours.items() if not values <= theirs.get(name, frozenset())]
    known = [words for pattern, words in _IN_WORDS.items() if any(re.search(pattern, n, re.I) for n in names)]
    return known or [f"tag {name}" for name in sorted(names)[:3]]


def _of_exif(exif: Image.Exif) -> Iterator[tuple[str, object]]:
    yield "taken", read_metadata(exif).taken  # which may be DateTime, if that is the only one
    for names, tags in (
        (TAGS, attempt(dict, exif)),
        (TAGS, attempt(exif.get_ifd, IFD.Exif)),
        (GPSTAGS, attempt(exif.get_ifd, IFD.GPSInfo)),
    ):
        for tag, value in (tags or {}).items():
            name = names.get(tag) or TiffTags.lookup(tag).name.replace("unknown", str(tag))
            yield name, len(value) if name == "MakerNote" else value  # an editor moves the offsets in it


def _of_iptc(photo: Image.Image) -> Iterator[tuple[str, object]]:
    for (record, number), values in (attempt(IptcImagePlugin.getiptcinfo, photo) or {}).items():
        if record == 2 and number:  # the others describe the record itself
            name = _IPTC.get(number, f"IPTC {number}")
            yield from ((name, value) for value in (values if isinstance(values, list) else [values]))


def _of_photoshop(photo: Image.Image) -> Iterator[tuple[str, object]]:
    """Such as clipping paths."""
    resources = photo.info.get("photoshop") or {}
    return ((f"Photoshop {n}", value) for n, value in resources.items() if n not in _PLAIN_RESOURCES)


def _of_text(photo: Image.Image) -> Iterator[tuple[str, object]]:
    comments = [body for marker, body in getattr(photo, "applist", ()) if marker == "COM"]
    yield from (attempt(getattr, photo, "text") or {}).items()
    for comment in comments or [photo.info.get("comment")]:
        if not _ENCODERS_NOTE.match(_text(comment)):
            yield "comment", comment


def _of_xmp(photo: Image.Image) -> Iterator[tuple[str, object]]:
    packet = photo.info.get("xmp") or b""
    packet = (packet.encode() if isinstance(packet, str) else bytes(packet)).strip(b"\0 \r\n")
    plain = len(packet) <= _MOST_XMP and b"<!" not in packet  # without entities, parsing takes linear time
    root = attempt(ElementTree.fromstring, packet) if plain else None
    if root is None or (graph := next(root.iter(f"{_RDF}RDF"), None)) is None:
        yield "XMP", packet
        return
    for description in graph:
        yield from ((_local(key), value) for key, value in description.attrib.items())
        for own in description:
            items = own.findall(f"*/{_RDF}li") or [own]  # a list's, in any order
            yield from ((_local(own.tag), _whole(item)) for item in items)


def _whole(element: ElementTree.Element) -> str:
    """Its text, and all that it holds in order: a face's name counts only together with its place."""
    parts = []
    for inner in element.iter():
        named = [
            f"{_local(key)}={value}" for key, value in sorted(inner.attrib.items()) if _local(key) != "lang"
        ]
        parts += [*([_local(inner.tag)] if inner is not element else []), *named, (inner.text or "").strip()]
    return " ".join(filter(None, parts))


def _local(name: str) -> str:
    return name.rpartition("}")[2]


def _text(value: object) -> str:
    """Equal for equal values, however they are typed or padded. A long one becomes its hash."""
    if isinstance(value, tuple):
        text = " ".join(map(_text, value))
    elif isinstance(value, bytes | str) or value is None:
        text = (value.decode("latin-1") if isinstance(value, bytes) else value or "").strip("\0 \t\r\n")
    else:
        number = attempt(float, value)
        text = str(value) if number is None else f"{number:.9g}"
    return text if len(text) <= 200 else hashlib.sha256(text.encode(errors="replace")).hexdigest()
