"""A name stays with the pictures that it names, and only the user removes it."""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from conftest import names, photolode, photolode_json, scene
from hardship import no_permission
from paths import STORED
from PIL import ExifTags, Image
from sample import photo, wall, write_photos

from photolode.core import NotFoundError
from photolode.pipeline.mining import following
from photolode.pipeline.storage import names as name_lists
from photolode.workflows import Collection, WaitingName

NAMED = {"First": scene(2, 4), "Second": scene(4, 4)}  # walls that even the tiny model tells apart


@pytest.fixture
def walls(tmp_path):
    """Where `plain`, `either` and `joined` have their photos."""
    return tmp_path / "walls"


@pytest.fixture
def copy_of(built_once, tmp_path):
    """`copy_of(name, fill)` opens a copy of what `fill(collection, folder)` made, and of that folder."""

    def open_copy(name, fill):
        def build(home):
            with Collection.open(home / "c.lode", create=True) as photos:
                fill(photos, home / "walls")

        home = built_once(name, build)
        shutil.copytree(home, tmp_path, dirs_exist_ok=True)
        photos = opened.enter_context(Collection.open(tmp_path / "c.lode"))
        photos.relocate(home / "walls", tmp_path / "walls")
        return photos

    with ExitStack() as opened:
        yield open_copy


def name_walls(photos, **mining):
    for mark in photos.mine(**mining):
        for name, files in NAMED.items():
            if names(mark.paths) == files:
                photos.name_landmark(mark.id, name)
    assert named(photos, **mining) == NAMED
    return photos


def index_walls(photos, folder, model="none", quality="standard"):
    write_photos(folder, [0, 0, 4, 0, 4])
    photos.index(folder, model=model, quality=quality)


def index_and_name(photos, folder, **options):
    index_walls(photos, folder, **options)
    name_walls(photos)


@pytest.fixture
def plain(copy_of):
    return copy_of("named walls", index_and_name)


@pytest.fixture(params=["standard", "fast"])
def either(request, copy_of):
    if request.param == "standard":
        return request.getfixturevalue("plain")
    model = request.getfixturevalue("tiny_model")
    return copy_of("named walls, fast", partial(index_and_name, model=model, quality="fast"))


def named(photos, **mining):
    return {mark.name: names(mark.paths) for mark in photos.mine(2, **mining) if mark.name}


def waiting(photos):
    return {name.name: name.reason for name in photos.status().waiting_names}


def shrink(path, to=None):
    Image.open(path).resize((240, 180), Image.Resampling.LANCZOS).save(to or path, quality=75)


def retag(path):
    path.write_bytes(path.read_bytes() + b"a new tag")


def rows(photos, query):
    with closing(sqlite3.connect(photos.status().collection / "collection.db")) as db:
        return db.execute(query).fetchall()


@pytest.mark.filterwarnings("ignore:the photos have changed")
@pytest.mark.parametrize("encoded_again", [pytest.param(False, marks=pytest.mark.full), True])
def test_names_follow_the_pictures_when_the_numbers_shift(either, walls, encoded_again):
    either.name_landmark(next(mark.id for mark in either.mine() if mark.name == "Second"), None)
    paths, before = sorted(walls.iterdir()), {mark.id: names(mark.paths) for mark in either.mine()}
    contents = [path.read_bytes() for path in paths]
    now = dict(zip(paths, paths[4:] + paths[:4], strict=True))
    for path, content in zip(now.values(), contents, strict=True):
        path.write_bytes(content)
        if encoded_again:
            Image.open(path).copy().save(path, quality=80)

    def shifted(files):
        return {now[walls / name].name for name in files}

    either.index()
    assert either.identify(now[paths[0]]).name == "First"
    assert named(either) == {"First": shifted(NAMED["First"])}
    assert {mark.id: names(mark.paths) for mark in either.mine()} == {
        n: shifted(f) for n, f in before.items()
    }


def test_another_wall_in_the_same_files_gets_no_name(either, walls):
    for view in range(4):
        photo(3, view).save(walls / f"wall2-view{view}.jpg")  # to the tiny model, the same wall
    either.index()
    assert waiting(either) == {"First": "its photos are gone"}
    assert named(either) == {"Second": NAMED["Second"]} and list(waiting(either)) == ["First"]


def test_photos_shrunk_in_place(either, walls):
    for path in walls.iterdir():
        shrink(path)
    assert not either.index().waiting_names and named(either) == NAMED


def test_photos_cropped_in_place(plain, walls):
    for name in NAMED["First"]:
        Image.open(walls / name).crop((60, 20, 360, 270)).save(walls / name)
    plain.index()
    assert named(plain) == NAMED == named(plain)


def test_photos_turned_and_shrunk_while_the_vocabulary_changes(plain, walls):
    (tags := Image.Exif())[ExifTags.Base.Orientation] = 6
    for path in walls.iterdir():
        Image.open(path).reduce(2).save(path, exif=tags)
    plain.index(words=300)
    assert named(plain) == NAMED


@pytest.mark.parametrize("steps", ["index prune", "prune index", "prune mine index", "index mine prune"])
def test_photos_retagged_and_renamed(plain, walls, steps):
    for path in sorted(walls.glob("wall2-*")):
        retag(path.rename(path.with_name(f"new-{path.name}")))
    for step in steps.split():
        getattr(plain, step)()
    assert named(plain) == NAMED | {"First": {f"new-{name}" for name in NAMED["First"]}}


def test_copies_that_were_indexed_before_their_originals_left(either, walls):
    for name in NAMED["First"]:
        shrink(walls / name, walls / f"small-{name}")
    either.index()
    for name in NAMED["First"]:
        (walls / name).unlink()
    either.prune()
    assert named(either)["First"] == {f"small-{name}" for name in NAMED["First"]}


def test_a_forgotten_folder_returns_as_small_copies(either, walls, tmp_path):
    assert either.prune(forget=walls).photos == 0
    assert not named(either) and set(waiting(either)) == set(NAMED)
    (tmp_path / "small").mkdir()
    for path in walls.iterdir():
        shrink(path, tmp_path / "small" / path.name)
    either.index(tmp_path / "small")
    assert named(either) == NAMED and not waiting(either)


def test_an_emptied_collection_keeps_its_names_under_another_quality(plain, walls, tiny_model):
    plain.prune(forget=walls)
    for path in walls.iterdir():
        retag(path)
    plain.index(walls, model=tiny_model, quality="fast")
    assert named(plain) == NAMED


def test_a_repair_keeps_what_a_name_remembers(plain, walls):
    plain.index(exclude="wall2-*")
    for path in (plain.status().collection / "arrays").iterdir():
        path.unlink()
    plain.verify(repair=True)
    for name in NAMED["First"]:
        shrink(walls / name)
    plain.index(unexclude="wall2-*")
    assert named(plain) == NAMED


def write_bridges(folder, count=12):
    """Photos of both walls, side by side, from mostly one to mostly the other."""
    for n in range(count):
        both = np.hstack([photo(2, 10 + n), photo(4, 10 + n)])
        left = 100 + 200 * n // count
        Image.fromarray(both[:, left : left + 400]).save(folder / f"both{n}.jpg", quality=90)


@pytest.mark.parametrize("method", ["graph", pytest.param("iqmeans", marks=pytest.mark.full)])
def test_two_names_keep_two_landmarks_apart(photos, walls, tiny_model, tmp_path, method):
    index_walls(photos, walls, model=tiny_model if method == "iqmeans" else "none")
    unnamed = shutil.copytree(photos.status().collection, tmp_path / "unnamed.lode")
    name_walls(photos, method=method)
    write_bridges(walls)
    with Collection.open(unnamed) as control:
        control.index()
        assert names(control.mine(method=method)[0].paths) >= NAMED["First"] | NAMED["Second"]
    photos.index()
    found = named(photos, method=method)
    assert found["First"] >= NAMED["First"] | {"both0.jpg"}
    assert found["Second"] >= NAMED["Second"] | {"both11.jpg"}
    assert named(photos, method=method) == found and not waiting(photos)


def join_walls(photos, folder):
    write_photos(folder, [3], first_scene=2)
    photos.index(folder, model="none")
    photos.name_landmark(photos.mine()[0].id, "First")
    write_photos(folder, [7], first_scene=4)
    write_bridges(folder)
    photos.index()
    assert named(photos)["First"] > scene(2, 3) | scene(4, 7)


@pytest.fixture
def joined(copy_of):
    """A named wall, to which later photos have joined another."""
    return copy_of("joined walls", join_walls)


def test_a_name_goes_with_the_named_photos_when_a_landmark_splits(joined):
    joined.index(exclude="both*")
    assert named(joined) == {"First": scene(2, 3)}


@pytest.mark.parametrize("pruned", [False, True])
def test_photos_that_a_mining_added_carry_no_name(joined, pruned):
    joined.index(exclude=["both*", "wall2-*"])
    if pruned:
        joined.prune()
    assert not named(joined) and waiting(joined) == {"First": "its photos are gone"}
    joined.index(unexclude="wall2-*")
    assert named(joined) == {"First": scene(2, 3)}


def test_naming_again_vouches_for_the_photos_that_a_mining_added(joined):
    joined.name_landmark(joined.mine()[0].id, "Both")
    joined.index(exclude=["both*", "wall2-*"])
    assert named(joined) == {"Both": scene(4, 7)}


def marked(image, mark):
    """In a wide frame, or under a lattice that covers half of it."""
    y, x = np.mgrid[:300, :400]
    covered = (
        (np.minimum(x, 399 - x) < 70) | (np.minimum(y, 299 - y) < 55)
        if mark == "frame"
        else (x // 80 + y // 100) % 2 == 0
    )
    return Image.composite(wall(9).crop((0, 0, 400, 300)), image, Image.fromarray(covered))


@pytest.mark.parametrize("quality", ["standard", "fast"])
@pytest.mark.parametrize("mark", ["frame", pytest.param("lattice", marks=pytest.mark.full)])
@pytest.mark.parametrize("together", [pytest.param(4, marks=pytest.mark.full), 1])
def test_a_frame_or_a_watermark_passes_no_name_on(photos, tmp_path, tiny_model, quality, mark, together):
    [_, album] = write_photos(tmp_path / "walls", [4, 4], first_scene=2)
    for view, path in enumerate(album):
        marked(photo(4, view), mark).save(path, quality=90)
    model = tiny_model if quality == "fast" else "none"
    photos.index(tmp_path / "walls", model=model, quality=quality)
    [first] = [found.id for found in photos.mine(2) if names(found.paths) == names(album)]
    photos.name_landmark(first, "First")
    for path in album:
        Image.open(path).copy().save(path, quality=70)
    photos.index()
    assert named(photos) == {"First": names(album)}
    for view, path in enumerate(album, 1):
        marked(photo(5, view), mark).save(path, quality=90)
        if view % together == 0:
            photos.index()
    assert not named(photos) and waiting(photos) == {"First": "its photos are gone"}


def test_a_vector_alone_must_be_nearer_than_the_names_other_pictures():
    def framed(*own):
        vector = np.array([10, *own], np.float32)
        return vector / np.linalg.norm(vector)

    known = np.stack([framed(1, 0, 0), framed(1, 0, 0), framed(0, 1, 0)])
    [least] = following._least_cosines(known[:1], known)
    assert 0.95 < known[0] @ framed(0, 0, 1) < least < known[0] @ framed(1, 0, 0.3)


def test_a_dry_run_of_prune_needs_no_writing(plain, walls):
    (gone := walls / "wall2-view0.jpg").unlink()
    collection = plain.status().collection
    with no_permission(collection) as prefix:
        command = [
            Path(sys.executable).with_name("photolode"),
            "prune",
            "--dry-run",
            "--json",
            "-c",
            collection,
        ]
        done = subprocess.run([*prefix, *command], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["gone"] == [str(gone)] and plain.prune().gone == [gone]


@pytest.mark.parametrize(("left", "inherits"), [(slice(None, 2), True), (slice(-2, None), False)])
def test_the_last_photos_of_a_name_pass_it_on_unless_they_are_its_fringe(photos, tmp_path, left, inherits):
    write_photos(tmp_path / "walls", [8])
    photos.index(tmp_path / "walls", model="none")
    [mark] = photos.mine()
    photos.name_landmark(mark.id, "First")
    for n, path in enumerate(set(mark.paths) - set(mark.paths[left])):
        photo(0, 20 + n).save(path)
    photos.index()
    photos.prune()
    assert (bool(named(photos)), bool(waiting(photos))) == (inherits, not inherits)


def test_a_waiting_name_is_shown_until_the_user_removes_it(plain, walls):
    [first] = [mark.id for mark in plain.mine() if mark.name == "First"]
    for view, reason in enumerate([None, "its landmark has only 2 photos", "only one of its photos is left"]):
        (walls / f"wall2-view{view}.jpg").unlink()
        assert plain.prune().waiting_names == (
            [WaitingName(id=first, name="First", reason=reason)] * bool(reason)
        )
    collection = plain.status().collection
    assert "First" in photolode("mine", "-c", collection).stdout
    assert "First" in photolode("status", "-c", collection).stdout
    assert photolode_json("status", "-c", collection)["waiting_names"] == [
        {"id": first, "name": "First", "reason": reason}
    ]
    assert rows(plain, "SELECT count(layout), max(length(layout)) FROM named_photos") == [(3, 768)]
    assert photolode("name", first, "", "-c", collection).returncode == 0
    assert not waiting(plain) and not rows(plain, f"SELECT * FROM named_photos WHERE landmark = {first}")
    with pytest.raises(NotFoundError, match="no landmark"):
        plain.name_landmark(first, "Again")


def test_a_name_remembers_a_bounded_number_of_photos(plain, walls, monkeypatch):
    monkeypatch.setattr(name_lists, "MOST_GONE", 2)
    plain.prune(forget=walls)
    assert rows(plain, "SELECT count(*) FROM named_photos") == [(4,)]
    plain.index(walls)
    assert named(plain) == NAMED


def test_a_name_of_format_1_outlasts_its_offline_photos(tmp_path):
    stored = shutil.copytree(STORED / "format-1", tmp_path / "stored")
    with Collection.open(stored / "collection") as photos:
        photos.prune(forget=photos.status().folders[0])
        assert list(waiting(photos)) == ["First wall"]
        for path in (stored / "photos").glob("*/*.jpg"):
            Image.open(path).resize((160, 120), Image.Resampling.LANCZOS).save(path, quality=90)
        photos.index(stored / "photos")
        assert named(photos) == {"First wall": scene(0, 3)}
