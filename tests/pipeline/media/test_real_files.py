"""Files as archives really hold them, through the whole of `index` and `query`."""

import os
import sqlite3
import sys
from contextlib import closing

import pytest
from conftest import photolode_json, photolode_process
from PIL import Image
from PIL.PngImagePlugin import PngInfo
from sample import photo, write_photos
from variants import dng, encoded, oriented, variants

from photolode.pipeline.models.describe import Describer
from photolode.workflows import Collection


def test_each_variant_finds_the_original_first(indexed, album, tmp_path):
    original = album / "wall2-view1.jpg"
    with Collection.open(indexed) as photos, Image.open(original) as image:
        for name, data in variants(image).items():
            (tmp_path / name).write_bytes(data)
            assert photos.query(tmp_path / name, k=1)[0].path == original, name


@pytest.mark.full
def test_each_variant_is_indexed(photos, tmp_path):
    (tmp_path / "in").mkdir()
    for name, data in (files := variants(photo(2, 1))).items():
        (tmp_path / "in" / name).write_bytes(data)
    assert photos.index(tmp_path / "in", model="none").files == len(files)
    assert [len(landmark.paths) for landmark in photos.mine()] == [len(set(files.values()))]


def test_missing_extras_are_reported_once_and_read_when_they_come(tmp_path):
    write_photos(folder := tmp_path / "photos", [1])
    for view in (0, 1):
        (folder / f"{view}.heic").write_bytes(oriented(photo(8, view), "HEIF", 1))
        (folder / f"{view}.dng").write_bytes(dng(photo(9, view)))
    (tmp_path / "sitecustomize.py").write_text(
        "import sys; sys.modules.update(pi_heif=None, pillow_heif=None, rawpy=None)"
    )
    without = {"env": os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}}
    done = photolode_process("index", folder, "--model", "none", "-c", tmp_path / "c.lode", **without)
    assert done.returncode == 0 and [line for line in done.stderr.splitlines() if "pip" in line] == [
        "Warning: 2 HEIC files are skipped; to read them: pip install pillow-heif",
        "Warning: 2 camera RAW files are skipped; to read them: pip install rawpy",
    ]
    assert (
        "pip install rawpy"
        in photolode_process("query", folder / "0.dng", "-c", tmp_path / "c.lode", **without).stderr
    )
    report = photolode_json("index", "-c", tmp_path / "c.lode")
    assert (report["described"], report["skipped"]) == (4, [])


def test_date_and_camera_are_stored(photos, tmp_path):
    exif = Image.Exif()
    exif.update({0x010F: "Canon", 0x0110: "Canon EOS 5D", 0x0132: "2011:05:06 07:08:09", 0x0112: 6})
    (tmp_path / "in").mkdir()
    photo(0, 0).save(tmp_path / "in" / "a.jpg", exif=exif)
    with closing(
        sqlite3.connect(photos.index(tmp_path / "in", model="none").collection / "collection.db")
    ) as db:
        assert db.execute("SELECT width, height, taken, camera, latitude FROM photos").fetchall() == [
            (300, 400, "2011-05-06T07:08:09", "Canon EOS 5D", None)
        ]


def grow(path, decoder):
    with open(path, "ab") as file:
        file.write(b"the rest of a download")


def crash(path, decoder):
    decoder.run(os.abort)


def refuse(path, decoder):
    raise PermissionError(13, "Permission denied")


@pytest.mark.parametrize(
    ("mishap", "reason"),
    [
        (grow, "it changed while it was read"),
        (crash, "the decoder crashed on it"),
        (refuse, "permission denied"),
    ],
)
def test_a_mishap_costs_one_file_for_one_run(photos, tmp_path, monkeypatch, mishap, reason):
    def describe(self, path, real=Describer.begin):
        if path.endswith("wall1-view2.jpg"):
            mishap(path, self.decoder)
        return real(self, path)

    write_photos(folder := tmp_path / "photos", [2, 3])
    with monkeypatch.context() as patch:
        patch.setattr(Describer, "begin", describe)
        report = photos.index(folder, model="none")
    assert report.photos == 4 and [file.reason for file in report.skipped] == [reason]
    report = photos.index()
    assert (report.described, report.skipped) == (1, [])


def test_metadata_that_cannot_be_parsed_never_costs_the_photo(photos, tmp_path):
    image, exif, text = photo(0, 0), Image.Exif(), PngInfo()
    exif.update({0x0110: "Camera", 0x011A: 72.0, 0x0128: 2})  # Model, XResolution, ResolutionUnit
    text.add_text("history", "x" * 3_000_000, zip=True)
    resolution = bytes.fromhex("011a 0005 00000001"), bytes.fromhex("011a 0007 00000001")
    files = {
        "a.jpg": encoded(image, "JPEG", exif=exif).replace(*resolution),
        "b.png": encoded(image, "PNG", exif=exif).replace(b"Camera", b"Damage"),
        "c.png": encoded(image, "PNG", pnginfo=text),
        "d.avif": encoded(image, "AVIF", exif=exif).replace(b"MM\0*", b"????"),
    }
    assert resolution[1] in files["a.jpg"] and b"????" in files["d.avif"]
    (tmp_path / "in").mkdir()
    for name, data in files.items():
        (tmp_path / "in" / name).write_bytes(data)
    report = photos.index(tmp_path / "in", model="none")
    assert (report.skipped, [len(landmark.paths) for landmark in photos.mine()]) == ([], [4])
    with closing(sqlite3.connect(report.collection / "collection.db")) as db:
        assert db.execute("SELECT camera FROM photos ORDER BY id").fetchone() == ("Camera",)
