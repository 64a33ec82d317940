"""Running `index` again, on folders that change."""

import os
import shutil

import pytest
from conftest import VIEWS, names, scene, verified
from sample import photo, write_photos

from photolode.pipeline.build import training
from photolode.workflows import Collection


def files_of(photos, kind):
    return set(photos.status().collection.glob(f"*/{kind}-*"))


def test_only_new_photos_are_described(photos, folder, query_photo):
    assert photos.index(folder, model="none").described == sum(VIEWS)
    everything, old = files_of(photos, "*"), files_of(photos, "vocabulary") | files_of(photos, "segment")
    assert photos.index(folder).described == 0 and files_of(photos, "*") == everything
    photo(1, 5).save(folder / "wall1-view5.jpg")
    (folder / "moved").mkdir()
    (folder / "wall1-view0.jpg").rename(folder / "moved" / "wall1-view0.jpg")
    report = photos.index(folder)
    assert (report.described, report.photos) == (1, sum(VIEWS) + 1) and old < files_of(photos, "*")
    assert verified(photos, query_photo) == scene(1, 6)
    assert all(hit.path.exists() for hit in photos.query(query_photo))
    assert scene(1, 6) in [names(landmark.paths) for landmark in photos.mine()]


def test_changed_deleted_and_returning_files(photos, folder, tiny_model, query_photo, tmp_path):
    photos.index(folder, model=tiny_model)
    photo(0, 9).save(folder / "wall1-view0.jpg")
    gone = (folder / "wall1-view1.jpg").rename(tmp_path / "wall1-view1.jpg")
    assert photos.index().photos == sum(VIEWS) - 1
    assert verified(photos, query_photo) == scene(1) - {"wall1-view0.jpg", gone.name}
    assert [len(landmark.paths) for landmark in photos.mine()] == [7, 4, 3, 3]
    gone.rename(folder / gone.name)
    assert photos.index().described == 0 and gone.name in verified(photos, query_photo)
    assert photos.prune(forget=folder).photos == 0 and photos.query(query_photo) == photos.mine() == []


def test_folders_inside_folders(photos, folder, tmp_path):
    [[inner]] = write_photos(folder / "inner", [1], first_scene=8)
    [[other]] = write_photos(tmp_path / "other", [1], first_scene=9)
    photos.index(inner.parent, other.parent, model="none")
    for folders in ([folder], [inner.parent], [folder, folder], [tmp_path], []):
        report = photos.index(*folders)
        assert (report.photos, report.files, report.skipped) == (sum(VIEWS) + 2, sum(VIEWS) + 2, [])
    inner.unlink()
    (inner.parent / "notes.txt").write_text("so that the folder is not empty")
    assert photos.index(other.parent).photos == sum(VIEWS) + 2
    assert photos.index(folder).photos == sum(VIEWS) + 1


def test_a_renamed_folder_gives_paths_that_exist(filled, folder, query_photo):
    assert filled.index(folder.rename(folder.with_name("renamed"))).described == 0
    found = [hit.path for hit in filled.query(query_photo)] + filled.mine()[0].paths
    assert {path.parent.name for path in found} == {"renamed"}


def test_a_photo_that_returns_meets_those_added_meanwhile(filled, folder, tmp_path):
    away = (folder / "wall4-view0.jpg").rename(tmp_path / "wall4-view0.jpg")
    photo(4, 1).save(folder / "wall4-view1.jpg")
    filled.index()
    away.rename(folder / away.name)
    filled.index()
    assert scene(4, 2) in [names(landmark.paths) for landmark in filled.mine(min_size=2)]


def test_replacing_the_photos_does_not_grow_the_collection(photos, tmp_path):
    sizes = []
    for turn in range(7):
        shutil.rmtree(tmp_path / "inbox", ignore_errors=True)
        write_photos(tmp_path / "inbox", [3], first_scene=turn)
        sizes.append(photos.index(tmp_path / "inbox", model="none").cache_bytes)
    assert max(sizes) < 3 * sizes[0]


def test_a_folder_that_cannot_be_listed_keeps_its_photos(filled, folder, monkeypatch):
    write_photos(folder / "locked", [2], first_scene=8)
    filled.index()
    scandir = os.scandir

    def refuse(path):
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", refuse)
        report = filled.index()
    assert report.photos == sum(VIEWS) + 2
    assert [file.reason for file in report.skipped] == ["cannot list this folder: permission denied"]
    assert filled.index().skipped == []


def test_growth_retrains_and_keeps_ids(photos, tmp_path, album, query_photo):
    write_photos(tmp_path / "first", [4], first_scene=7)
    words = photos.index(tmp_path / "first", model="none").words
    [before] = photos.mine()
    photos.name_landmark(before.id, "The first wall")
    first_hit = photos.query(before.iconic)[0]
    report = photos.index(album)
    assert (
        report.words > 2 * words
        and report.described == sum(VIEWS)
        and len(files_of(photos, "vocabulary")) == 1
    )
    assert verified(photos, query_photo) == scene(1) and photos.query(before.iconic)[0].id == first_hit.id
    after = photos.mine()
    assert [(found.id, found.name, set(found.paths)) for found in after if found.name] == [
        (before.id, "The first wall", set(before.paths))
    ]
    assert len({found.id for found in after}) == 5
    assert photos.mine(min_size=6) == after[:1] and photos.mine() == after


def test_one_photo_at_a_time(photos, album, tmp_path, query_photo):
    (tmp_path / "daily").mkdir()
    for path in sorted(album.iterdir()):
        shutil.copy(path, tmp_path / "daily")
        assert photos.index(tmp_path / "daily", model="none").described == 1
    assert len(files_of(photos, "segment")) <= 3 and verified(photos, query_photo) == scene(1)
    assert [names(landmark.paths) for landmark in photos.mine()] == [scene(n) for n in range(4)]


@pytest.mark.parametrize("offline", [pytest.param(False, marks=pytest.mark.full), True])
def test_a_dropped_cache_is_refilled_when_retraining_needs_it(photos, tmp_path, album, query_photo, offline):
    write_photos(tmp_path / "first", [3], first_scene=7)
    first = photos.index(tmp_path / "first", model="none")
    shutil.rmtree(first.collection / "cache")
    assert photos.status().cache_bytes == 0
    if offline:
        (tmp_path / "first").rename(tmp_path / "away")
        with pytest.warns(UserWarning, match="3 photos are neither cached nor readable"):
            report = photos.index(album)
        assert report.words == first.words and report.photos == sum(VIEWS) + 3
        (tmp_path / "away").rename(tmp_path / "first")
    report = photos.index(tmp_path / "first", album)
    assert report.words > first.words and report.described == 3 + (0 if offline else sum(VIEWS))
    assert verified(photos, query_photo) == scene(1)
    assert verified(photos, tmp_path / "first" / "wall7-view0.jpg") == scene(7, 3)


def test_a_full_vocabulary_needs_no_cache(photos, folder, monkeypatch):
    monkeypatch.setattr(training, "MOST_WORDS", 500)
    assert photos.index(folder, model="none").words == 500 and not files_of(photos, "descriptions")
    [[path]] = write_photos(folder, [1], first_scene=8)
    assert photos.index().cache_bytes == 0 and verified(photos, path) == {path.name}


def test_a_reader_follows_the_writer(photos, folder, query_photo):
    with Collection.open(photos.status().collection) as reader:
        assert reader.query(query_photo) == []
        photos.index(folder, model="none")
        assert verified(reader, query_photo) == scene(1)
        photo(1, 5).save(folder / "wall1-view5.jpg")
        photos.index()
        assert verified(reader, query_photo) == scene(1, 6)
