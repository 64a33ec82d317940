import os
import shutil

import copy_pairs
import edits
import numpy as np
import pytest
import street
from conftest import photolode
from PIL import Image, ImageDraw, ImageOps
from PIL.ExifTags import IFD, Base
from sample import SIZE, photo


def listed(photos):
    """Each group's files with their kinds, the first one first."""
    return [{file.path.name: file.kind for file in g.copies + g.versions} for g in photos.duplicates()]


def test_copies_are_grouped_and_other_views_are_not(filled, folder, tmp_path):
    source = folder / "wall0-view0.jpg"
    original = Image.open(source)
    shutil.copy(source, folder / "wall0-view0 (copy).jpg")
    original.save(folder / "poor.jpg", quality=20)
    original.rotate(90, expand=True).save(folder / "turned.jpg", quality=60)
    original.resize((240, 180)).save(folder / "small.png")
    original.crop((90, 50, 330, 260)).save(folder / "part.webp")
    (folder / "link.jpg").symlink_to(source)
    os.link(folder / "wall1-view0.jpg", folder / "hard link.jpg")
    filled.index()
    before = sorted(folder.iterdir())
    [group] = filled.duplicates()
    assert [(copy.path.name, copy.kind) for copy in group.copies] == [
        ("wall0-view0.jpg", "best"),
        ("wall0-view0 (copy).jpg", "exact"),
        ("poor.jpg", "recompressed"),
        ("small.png", "resized"),
    ]
    assert {file.path.name: file.kind for file in group.versions} == {
        "turned.jpg": "turned",
        "part.webp": "cropped",
    }
    assert group.spare_bytes == sum(copy.path.stat().st_size for copy in group.copies[1:])
    printed = photolode("duplicates", "-c", tmp_path / "filled.lode").stdout
    assert f"spare  {folder}/small.png" in printed and f"keep   {folder}/part.webp" in printed
    assert "It is a crop of the best." in printed and "3 files are spare" in printed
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
    assert listed(photos) == [{"2.jpg": "best", "framed.jpg": "framed"}]
    assert photos.duplicates()[0].spare_bytes == 0


def test_an_enlarged_crop_is_a_version(photos, tmp_path):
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
    assert len(group) == 2 and "bare.png" in group and photos.duplicates()[0].spare_bytes == 0


def test_a_file_that_has_gone_or_changed_is_no_backup(photos, folder):
    assert photos.duplicates() == []
    for n in range(2):
        shutil.copy(folder / f"wall{n}-view0.jpg", folder / f"copy{n}.jpg")
    photos.index(folder, model="none")
    assert len(listed(photos)) == 2
    (folder / "copy0.jpg").unlink()
    (folder / "copy1.jpg").write_text("spoilt")
    with pytest.warns(UserWarning, match="offline, in the cloud, changed or unreadable: 2 files"):
        assert listed(photos) == []


def test_a_file_that_rotted_under_its_old_size_and_time_is_no_backup(filled, folder):
    kept = folder / "a.jpg"
    shutil.copy(folder / "wall0-view0.jpg", kept)
    filled.index()
    assert listed(filled) == [{"a.jpg": "best", "wall0-view0.jpg": "exact"}]
    data, status = bytearray(kept.read_bytes()), kept.stat()
    data[len(data) // 2] ^= 1
    kept.write_bytes(data)
    os.utime(kept, ns=(status.st_atime_ns, status.st_mtime_ns))
    with pytest.warns(UserWarning, match="unreadable: .*a.jpg"):
        assert listed(filled) == []


def test_a_version_with_spare_copies_has_a_group_of_its_own(photos, tmp_path):
    (folder := tmp_path / "versions").mkdir()
    photo(0, 0).save(folder / "colour.jpg", quality=90)
    Image.open(folder / "colour.jpg").convert("L").save(folder / "grey.jpg", quality=85)
    for name in ("colour", "grey"):
        shutil.copy(folder / f"{name}.jpg", folder / f"{name} 2.jpg")
    photos.index(folder, model="none")
    assert listed(photos) == [
        {"colour.jpg": "best", "colour 2.jpg": "exact", "grey.jpg": "edited"},
        {"grey.jpg": "best", "grey 2.jpg": "exact", "colour.jpg": "original"},
    ]


def test_each_frame_of_a_burst_keeps_its_own_raw_file_and_export(photos, tmp_path):
    (folder := tmp_path / "burst").mkdir()
    rng, exif = np.random.default_rng(0), copy_pairs.camera_tags(SIZE)
    for n in range(3):
        frame = copy_pairs.Pair(photo(0, 0), [], rng, None).frame()
        frame.save(folder / f"{n}.jpg", quality=95, exif=exif)
        copy_pairs.write_dng(folder / f"{n}.dng", frame, "2021:06:05 00:00:00")
        Image.open(folder / f"{n}.jpg").save(folder / f"sent{n}.jpg", quality=70)
    photos.index(folder, model="none")
    assert sorted(listed(photos), key=sorted) == [
        {f"{n}.jpg": "best", f"sent{n}.jpg": "recompressed", f"{n}.dng": "raw"} for n in range(3)
    ]


def test_a_managed_library_neither_has_spare_files_nor_makes_any(photos, tmp_path):
    (originals := tmp_path / "Pictures/Photos Library.photoslibrary/originals/0").mkdir(parents=True)
    for path in (originals / "A.jpeg", originals / "B.jpeg", tmp_path / "Pictures/my own photo.jpg"):
        photo(0, 0).save(path, quality=90)
    Image.open(path).reduce(2).save(originals / "C.jpeg", quality=90)
    photos.index(tmp_path / "Pictures", model="none")
    [group] = photos.duplicates()
    assert [file.path for file in group.copies] == [path] and len(group.versions) == 3
    assert all("Apple Photos" in file.reason for file in group.versions)


@pytest.mark.parametrize("older", ["a.png", "b.png"])
def test_of_two_files_with_the_very_same_pixels_the_older_is_kept(photos, tmp_path, older):
    (folder := tmp_path / "twins").mkdir()
    for name, level in (("a.png", 1), ("b.png", 9)):
        photo(0, 0).save(folder / name, compress_level=level)
    os.utime(folder / older, (10**9, 10**9))
    photos.index(folder, model="none")
    [group] = photos.duplicates()
    assert group.copies[0].path.name == older and len(group.copies) == 2


def test_which_of_exact_copies_stays(photos, tmp_path):
    pairs = [("2017/the old one.jpg", "new/a.jpg"), ("2017/the only safe one.jpg", "Trash/b.jpg")]
    pairs += [("2017/the linked one.jpg", "new/c.jpg")]
    for scene, pair in enumerate(pairs):
        for path in (tmp_path / "all" / name for name in pair):
            path.parent.mkdir(parents=True, exist_ok=True)
            photo(scene, 0).save(path)
    os.utime(tmp_path / "all" / pairs[0][0], (10**9, 10**9))
    (tmp_path / "all/link.jpg").symlink_to(tmp_path / "all" / pairs[2][0])
    photos.index(tmp_path / "all", model="none")
    spare = [copy.path.name for group in photos.duplicates() for copy in group.copies[1:]]
    assert sorted(spare) == ["a.jpg", "b.jpg", "c.jpg"]


def test_a_copy_that_was_saved_twice_is_a_version(photos, tmp_path):
    (folder := tmp_path / "twice").mkdir()
    photo(0, 0).save(folder / "original.jpg", quality=80)
    edits.recompressed(Image.open(folder / "original.jpg"), 20).save(folder / "poor.jpg", quality=90)
    photos.index(folder, model="none")
    assert listed(photos) == [{"original.jpg": "best", "poor.jpg": "recompressed"}]
    assert photos.duplicates()[0].spare_bytes == 0
