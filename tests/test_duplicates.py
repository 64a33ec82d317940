import os
import shutil

import edits
import numpy as np
import pytest
import street
from conftest import photolode
from PIL import Image, ImageDraw, ImageOps
from PIL.ExifTags import IFD, Base
from sample import photo


def listed(photos):
    return [{copy.path.name: copy.kind for copy in group.copies} for group in photos.duplicates()]


def test_copies_are_grouped_and_other_views_are_not(photos, folder, tmp_path):
    source = folder / "wall0-view0.jpg"
    original = Image.open(source)
    shutil.copy(source, folder / "wall0-view0 (copy).jpg")
    edits.recompressed(original, 20).save(folder / "poor.png")
    original.rotate(90, expand=True).save(folder / "turned.jpg", quality=60)
    original.resize((240, 180)).save(folder / "small.png")
    original.crop((90, 50, 330, 260)).save(folder / "part.webp")
    (folder / "link.jpg").symlink_to(source)
    os.link(folder / "wall1-view0.jpg", folder / "hard link.jpg")
    photos.index(folder, model="none")
    before = sorted(folder.iterdir())
    [group] = photos.duplicates()
    assert [(copy.path.name, copy.kind) for copy in group.copies] == [
        ("wall0-view0.jpg", "best"),
        ("wall0-view0 (copy).jpg", "exact"),
        ("poor.png", "recompressed"),
        ("turned.jpg", "recompressed"),
        ("part.webp", "cropped"),
        ("small.png", "resized"),
    ]
    assert group.spare_bytes == sum(copy.path.stat().st_size for copy in group.copies[1:])
    assert "small.png" in photolode("duplicates", "-c", tmp_path / "test.lode").stdout
    assert sorted(folder.iterdir()) == before


def test_shots_from_a_tripod_stay_apart(photos, tmp_path):
    (folder := tmp_path / "tripod").mkdir()
    rng, still = np.random.default_rng(0), photo(0, 0)
    for n in range(4):
        edits.next_shot(still, rng).save(folder / f"burst{n}.jpg", quality=90)
        photo(1, 0).save(folder / f"timed{n}.jpg", exif=street.tags(taken=f"2020:05:01 12:00:0{n}"))
    for n in range(2):
        ImageDraw.Draw(visited := photo(2, 0)).ellipse((300, 100 + 60 * n, 315, 140 + 60 * n), "black")
        visited.save(folder / f"visitor{n}.jpg", quality=90)
    visited.crop((0, 0, 250, 300)).save(folder / "of either.jpg", quality=90)
    photos.index(folder, model="none")
    [group] = listed(photos)
    assert list(group.values()) == ["best", "cropped"] and "of either.jpg" in group


def test_photos_without_features(photos, tmp_path, tiny_model):
    (folder := tmp_path / "skies").mkdir()
    rng = np.random.default_rng(0)
    for n in range(2):
        Image.fromarray(np.uint8(255 * (rng.random((1200, 1600)) < 1e-4))).save(folder / f"stars{n}.png")
        Image.eval(photo(n, 0), lambda level: level // 40).save(folder / f"dark{n}.png")
        clouds = Image.fromarray(rng.integers(150, 165, (18, 24), np.uint8)).resize((400, 300))
        clouds.save(folder / f"clouds{n}.jpg", quality=95)
    clouds.reduce(2).save(folder / "small.jpg", quality=90)
    photos.index(folder, model=tiny_model)
    assert listed(photos) == [{"clouds1.jpg": "best", "small.jpg": "resized"}]


def test_what_holds_a_photo_but_cannot_replace_it(photos, tmp_path):
    (folder := tmp_path / "uses").mkdir()
    pictures = [photo(n, 0) for n in range(5)]
    for n, picture in enumerate(pictures[:4]):
        picture.save(folder / f"{n}.jpg", exif=street.tags() if n == 2 else b"")
    Image.fromarray(np.hstack(pictures[:2])).resize((600, 225)).save(folder / "collage.jpg")
    ImageOps.expand(pictures[2], 20, "white").save(folder / "framed.jpg")
    pictures[3].resize((400, 400)).save(folder / "squashed.jpg")
    for n in range(2):
        pictures[4].save(folder / f"pages{n}.tif", save_all=True, append_images=[photo(n, 1)])
    photos.index(folder, model="none")
    assert listed(photos) == []


def test_an_enlarged_crop_is_a_copy(photos, tmp_path):
    (folder := tmp_path / "zoomed").mkdir()
    photo(0, 0).save(folder / "whole.png")
    photo(0, 0).crop((60, 40, 380, 280)).resize((480, 360)).save(folder / "zoomed.jpg", quality=85)
    photos.index(folder, model="none")
    assert listed(photos) == [{"whole.png": "best", "zoomed.jpg": "cropped"}]
    hits = photos.query(folder / "whole.png")
    assert [(hit.path.name, hit.verified) for hit in hits] == [("whole.png", True), ("zoomed.jpg", True)]


def test_forms_that_differ_in_a_few_digits(photos, tmp_path):
    (folder := tmp_path / "forms").mkdir()
    for total in ("138.00", "936.50"):
        form, words = (
            Image.new("L", (1240, 1750), 255),
            np.random.default_rng(0).integers(10**9, size=(20, 5)),
        )
        text = "\n".join([*(" ".join(map(hex, line)) for line in words), f"Total {total}"])
        ImageDraw.Draw(form).text((100, 100), text, font_size=30, spacing=40)
        form.save(folder / f"{total}.png")
    form.resize((900, 1270)).save(folder / "scan.jpg")
    photos.index(folder, model="none")
    assert listed(photos) == [{"936.50.png": "best", "scan.jpg": "resized"}]


def test_a_copy_without_a_time_joins_no_two_shots(photos, tmp_path):
    (folder := tmp_path / "timed").mkdir()
    photo(0, 0).save(folder / "bare.png")
    for fraction in ("10", "35"):
        exif = street.tags(taken="2020:05:01 12:00:00")
        exif.get_ifd(IFD.Exif)[Base.SubsecTimeOriginal] = fraction
        photo(0, 0).save(folder / f"{fraction}.jpg", exif=exif)
    photos.index(folder, model="none")
    [group] = listed(photos)
    assert len(group) == 2 and group["bare.png"] == "recompressed"


def test_a_file_that_has_gone_or_changed_is_no_backup(photos, folder):
    assert photos.duplicates() == []
    for n in range(2):
        shutil.copy(folder / f"wall{n}-view0.jpg", folder / f"copy{n}.jpg")
    photos.index(folder, model="none")
    assert len(listed(photos)) == 2
    (folder / "copy0.jpg").unlink()
    (folder / "copy1.jpg").write_text("spoilt")
    with pytest.warns(UserWarning, match="offline, changed or unreadable: 2 files"):
        assert listed(photos) == []
