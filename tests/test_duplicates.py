import os
import shutil

import edits
import numpy as np
import pytest
import street
from conftest import photolode
from PIL import Image, ImageDraw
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


def test_a_photo_without_features(photos, tmp_path, tiny_model):
    (folder := tmp_path / "skies").mkdir()
    for name, colour in (("dawn", (250, 150, 90)), ("noon", (90, 150, 250))):
        sky = Image.fromarray(
            (np.linspace(0.5, 1, 300)[:, None, None] * np.full((400, 3), colour)).astype(np.uint8)
        )
        sky.save(folder / f"{name}.jpg")
    sky.reduce(2).save(folder / "small.jpg")
    photos.index(folder, model=tiny_model)
    assert listed(photos) == [{"noon.jpg": "best", "small.jpg": "resized"}]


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
