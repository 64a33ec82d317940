"""Nobody loses anything by deleting what `duplicates` calls spare."""

import os
import shutil
from functools import partial

import numpy as np
import pytest
import spare_copies
import tifffile
from copy_pairs import CLIP, OTHERS, PLAIN, camera_tags, display_p3, in_srgb
from PIL import Image, ImageDraw, ImageFilter, PngImagePlugin
from PIL.ExifTags import IFD, Base
from sample import SIZE, photo
from variants import encoded

from photolode.workflows import Collection


def xmp(properties):
    return (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        '<rdf:Description xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:xmp="http://ns.adobe.com/xap/1.0/">'
        f"{properties}</rdf:Description></rdf:RDF></x:xmpmeta>"
    ).encode()


def exif(**values):
    tags = camera_tags(SIZE)
    tags.get_ifd(IFD.Exif).update({Base[name]: value for name, value in values.items()})
    return tags


def with_iptc(jpeg):
    record = b"\x1c\x02\x19\x00\x06Oxford\0"
    body = b"Photoshop 3.0\x008BIM\x04\x04\0\0" + (len(record) - 1).to_bytes(4) + record
    return jpeg[:2] + b"\xff\xed" + (len(body) + 2).to_bytes(2) + body + jpeg[2:]


def with_path(jpeg):
    body = b"Photoshop 3.0\x008BIM\x07\xd0\0\0\0\0\0\x02ab"
    return jpeg[:2] + b"\xff\xed" + (len(body) + 2).to_bytes(2) + body + jpeg[2:]


def faces(*names):
    items = (f'<rdf:li dc:Name="{name}" dc:x="{x}"/>' for x, name in enumerate(names))
    return xmp(f"<dc:Regions><rdf:Bag>{''.join(items)}</rdf:Bag></dc:Regions>")


def with_a_red_eye(picture):
    pixels = np.array(picture.convert("YCbCr"))
    pixels[150:158, 200:208, 2] += 80
    return Image.fromarray(pixels, "YCbCr").convert("RGB")


def titled():
    (text := PngImagePlugin.PngInfo()).add_text("Title", "The wall")
    return text


def holed(picture):
    (picture := picture.convert("RGBA")).putpixel((5, 5), (*picture.getpixel((5, 5))[:3], 250))
    return picture


def dotted(picture):
    ImageDraw.Draw(picture := picture.copy()).rectangle((200, 150, 202, 152), "white", "black")
    return picture


jpeg, png = partial(encoded, kind="JPEG", quality=60), partial(encoded, kind="PNG")

# What is made of a good JPEG, whether that is spare, and a part of the reason.
MADE = {
    "plain.jpg": (jpeg, True, "quantisation tables"),
    "finer.jpg": (partial(jpeg, quality=98), True, "quantisation tables"),
    "lossless.png": (png, True, "very pixels"),
    "sent.webp": (partial(encoded, kind="WEBP"), True, "as WebP"),
    "half.jpg": (lambda p: jpeg(p.reduce(2), quality=85), True, "real detail"),
    "tool.jpg": (partial(jpeg, xmp=xmp("<xmp:CreatorTool>Editor</xmp:CreatorTool>")), True, "tables"),
    "rated.jpg": (partial(jpeg, xmp=xmp("<xmp:Rating>4</xmp:Rating>")), False, "lacks its rating"),
    "keyword.jpg": (
        partial(jpeg, xmp=xmp("<dc:subject><rdf:Bag><rdf:li>Oxford</rdf:li></rdf:Bag></dc:subject>")),
        False,
        "lacks its keywords",
    ),
    "unheard of.jpg": (partial(jpeg, xmp=xmp("<dc:mood>glad</dc:mood>")), False, "lacks its tag mood"),
    "broken xmp.jpg": (partial(jpeg, xmp=b"<x:xmpmeta"), False, "lacks its tag XMP"),
    "iptc.jpg": (lambda p: with_iptc(jpeg(p)), False, "lacks its keywords"),
    "path.jpg": (lambda p: with_path(jpeg(p)), False, "lacks its tag Photoshop 2000"),
    "comment.jpg": (partial(jpeg, comment="Granny"), False, "lacks its caption"),
    "dated.jpg": (partial(jpeg, exif=exif()), False, "lacks its date"),
    "titled.png": (partial(png, pnginfo=titled()), False, "lacks its caption"),
    "motion.jpg": (lambda p: jpeg(p, progressive=True) + CLIP, False, "a motion clip"),
    "gain.jpg": (lambda p: jpeg(p) + jpeg(p.reduce(4)), False, "a further picture"),
    "appended.png": (lambda p: png(p) + b"an archive", False, "appended data"),
    "wide.jpg": (partial(jpeg, icc_profile=display_p3()), False, "colour profile"),
    "holed.png": (lambda p: png(holed(p)), False, "transparent"),
    "ink.tif": (lambda p: encoded(p.convert("CMYK"), "TIFF"), False, "CMYK"),
    "doubled.jpg": (lambda p: jpeg(p.resize((800, 600)), quality=90), False, "no more real detail"),
    "brighter.jpg": (lambda p: jpeg(p.point(lambda v: v + 12)), False, "tones or colours"),
    "sharper.png": (
        lambda p: png(p.filter(ImageFilter.UnsharpMask(1, 40))),
        False,
        "detail that the best lacks",
    ),
}


@pytest.fixture(scope="module")
def advice(tmp_path_factory):
    """For each file's name: the first of its group, whether it is spare, and why."""
    (folder := tmp_path_factory.mktemp("made") / "photos").mkdir()

    def original(name, **options):
        photo(len(os.listdir(folder)), 0).save(
            path := folder / f"source of {name}.jpg", quality=90, **options
        )
        return Image.open(path)

    for name, (make, _, _) in MADE.items():
        (folder / name).write_bytes(make(original(name)))
    tifffile.imwrite(folder / "deep.tif", np.asarray(original("deep.tif")) * np.uint16(257))
    (folder / "dotted.jpg").write_bytes(jpeg(dotted(original("dotted.jpg"))))
    in_srgb(original("srgb", icc_profile=display_p3()), display_p3()).save(
        folder / "srgb.jpg", icc_profile=None
    )
    original("bracket", exif=exif(ExposureTime=0.01)).save(
        folder / "bracket.jpg", exif=exif(ExposureTime=0.02)
    )
    for name, ours, theirs in (("equal", b"1", b"1"), ("unequal", b"1", b"2")):
        shutil.copy(original(name).filename, folder / f"the {name} one's other copy.jpg")
        (folder / f"source of {name}.XMP").write_bytes(ours)
        (folder / f"the {name} one's other copy.jpg.xmp").write_bytes(theirs)
    original("faces", xmp=faces("Ann", "Bob")).save(folder / "faces.jpg", xmp=faces("Bob", "Ann"))
    small = partial(Image.Image.resize, size=(300, 225), resample=Image.Resampling.LANCZOS)
    small(with_a_red_eye(original("eye", exif=exif()))).save(folder / "eye.jpg", quality=85)
    smoothed = original("smoothed", exif=exif()).filter(ImageFilter.MedianFilter(3))
    small(smoothed).save(folder / "smoothed.jpg", quality=85)
    (scan := photo(100, 0)).save(folder / "scan.png")
    scan.resize((800, 600)).save(folder / "tagged scan.jpg", quality=95, exif=exif())
    with Collection.open(folder.parent / "c.lode", create=True) as photos:
        photos.index(folder, model="none")
        return {
            file.path.name: (group.copies[0].path.name, file in group.copies[1:], file.reason)
            for group in photos.duplicates()
            for file in group.copies + group.versions
        }


@pytest.mark.parametrize("name", MADE)
def test_what_is_made_of_a_photo_is_spare_only_if_it_adds_nothing(advice, name):
    _, is_spare, cause = MADE[name]
    assert advice[name][:2] == (f"source of {name}.jpg", is_spare) and cause in advice[name][2]


def test_depth_is_kept(advice):
    assert advice["deep.tif"][1:] == (False, "It has 16 bits a channel.")


def test_a_wide_gamut_photo_and_its_conversion_are_one_shot(advice):
    assert advice["srgb.jpg"][:2] == ("source of srgb.jpg", True)


@pytest.mark.parametrize("name", ["dotted.jpg", "eye.jpg", "smoothed.jpg", "scan.png", "faces.jpg"])
def test_a_slight_edit_or_a_tagged_enlargement_makes_nothing_spare(advice, name):
    spare = {own for own, (_, is_spare, _) in advice.items() if is_spare}
    assert spare and not [own for own in spare if name.partition(".")[0] in own]


def test_another_exposure_is_another_shot(advice):
    assert "bracket.jpg" not in advice


def test_a_sidecar_counts_by_its_content(advice):
    assert advice["the equal one's other copy.jpg"][1]
    assert advice["the unequal one's other copy.jpg"][1:] == (
        False,
        "It has the companion the unequal one's other copy.jpg.xmp, and the best has none like it.",
    )


@pytest.mark.full
def test_the_benchmark_finds_no_original_spare(tmp_path):
    sources = [tmp_path / f"{n}.png" for n in range(2 * (2 * len(PLAIN) + len(OTHERS)))]
    for n, path in enumerate(sources):
        photo(n, 0).save(path)
    counts = spare_copies.measure(sources, tmp_path, 0, "none")
    assert counts["all"]["pairs"] == len(sources) and counts["all"]["original spare"] == 0
    assert counts["all plain copies"]["other spare"] >= 0.9 * counts["all plain copies"]["pairs"]
    assert counts["burst"]["listed together"] == 0
    for kind in ("RAW and JPEG", "black and white", "with a border", "cropped", "enlarged"):
        assert (counts[kind]["original first"], counts[kind]["other spare"]) == (2, 0), kind
