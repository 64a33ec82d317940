"""Roots that go offline or move, large losses, exclusions, and landmarks' names."""

import os
import shutil

import pytest
from conftest import VIEWS, names, scene, verified
from sample import photo, write_photos
from systems import needs_links

from photolode.core import InputError, NotFoundError, PhotolodeError


def delete(folder, *scenes):
    for name in set().union(*map(scene, scenes)):
        (folder / name).unlink()


@pytest.mark.parametrize("left", [None, [], [".DS_Store", "lost+found"]])
def test_a_missing_or_empty_root_loses_nothing(filled, folder, query_photo, left):
    away = folder.rename(folder.with_name("unplugged"))
    if left is not None:
        folder.mkdir()
        for name in left:
            (folder / name).touch()
    for run in (filled.index, lambda: filled.index(folder), filled.prune):
        with pytest.warns(UserWarning, match="missing or empty"):
            report = run()
        assert (report.photos, report.offline) == (sum(VIEWS), [folder])
    assert verified(filled, query_photo) == scene(1) and all(hit.offline for hit in filled.query(query_photo))
    shutil.rmtree(folder, ignore_errors=True)
    away.rename(folder)
    report = filled.index()
    assert (report.described, report.offline) == (0, []) and not filled.query(query_photo)[0].offline


@pytest.mark.parametrize(
    "kind",
    [
        *(pytest.param(own, marks=needs_links) for own in ("link", "dangling link")),
        "mount",
        "mount that vanishes",
    ],
)
def test_a_disk_within_a_root_loses_nothing(filled, folder, tmp_path, monkeypatch, kind):
    place = folder / "archive"
    disk = tmp_path / "disk" if "link" in kind else place
    write_photos(disk / "2019", [2], first_scene=8)
    if "link" in kind:
        place.symlink_to(disk)
    monkeypatch.setattr(os.path, "ismount", lambda path: path == str(place) and any(place.rglob("*.jpg")))
    filled.index()
    away = disk.rename(tmp_path / "away")
    if kind in ("link", "mount"):
        (disk / "2026").mkdir(parents=True)
    for run in (filled.index, filled.prune):
        with pytest.warns(UserWarning, match="archive is missing or empty"):
            report = run()
        assert (report.photos, report.offline) == (sum(VIEWS) + 2, [place])
    with pytest.warns(UserWarning, match="not checked, .*: 2 of"):
        assert not filled.verify(photos=True).damaged
    report = filled.prune(forget=place)
    assert (report.photos, report.dropped, report.offline) == (sum(VIEWS), 2, []) and away.exists()


def test_a_stopped_run_waits_for_its_disk(photos, folder, tmp_path):
    def interrupt(stage, done, total):
        if stage == "Describing" and done == 12:
            raise KeyboardInterrupt

    write_photos(tmp_path / "first", [2], first_scene=8)
    photos.index(tmp_path / "first", model="none")
    with pytest.raises(KeyboardInterrupt):
        photos.index(folder, progress=interrupt)
    away = folder.rename(tmp_path / "away")
    write_photos(tmp_path / "first", [4], first_scene=9)  # enough for a retraining
    with pytest.warns(UserWarning, match="missing or empty"):
        assert (photos.index().photos, photos.prune().dropped) == (6, 0)
    away.rename(folder)
    assert photos.index().described == sum(VIEWS) - 12


def test_deleting_copies_is_no_loss(filled, folder, album):
    shutil.copytree(album, folder / "backup")
    filled.index()
    shutil.rmtree(folder / "backup")
    assert filled.index().files == sum(VIEWS)


def test_prune_leaves_an_edited_photo_to_index(filled, folder):
    with (folder / "wall4-view0.jpg").open("ab") as file:
        file.write(b"a new tag")
    assert (filled.prune().photos, filled.index().described) == (sum(VIEWS), 1)


def test_a_time_beyond_64_bits(photos, tmp_path):
    [[path]] = write_photos(tmp_path / "photos", [1])
    os.utime(path, ns=(0, 2**63 + 10**9))
    assert (photos.index(path.parent, model="none").photos, photos.index().described) == (1, 0)


def test_a_name_outlasts_tagging_and_a_retraining_without_its_photos(photos, tmp_path):
    folder = tmp_path / "photos"
    named, _ = write_photos(folder, [3, 2])
    photos.index(folder, model="none")
    photos.name_landmark(photos.mine()[0].id, "Wall")
    for path in named:
        path.write_bytes(path.read_bytes() + b"a new tag")
    assert photos.index().described == 3 and photos.mine()[0].name == "Wall"
    write_photos(folder, [2] * 6, first_scene=2)
    words = photos.status().words
    assert photos.index(exclude="wall0-*").words > words and not photos.mine()
    photos.index(unexclude="wall0-*")
    assert photos.mine()[0].name == "Wall" and not photos.verify().damaged


def test_a_root_inside_another_is_offline_until_it_is_forgotten(filled, folder):
    write_photos(folder / "disk", [2], first_scene=8)
    filled.index(folder / "disk", folder)
    shutil.rmtree(folder / "disk")
    with pytest.warns(UserWarning, match="disk is missing"):
        assert filled.index(folder).photos == sum(VIEWS) + 2
    report = filled.prune(forget=folder / "disk")
    assert (report.photos, report.folders, report.dropped) == (sum(VIEWS), [folder], 2)


@pytest.mark.parametrize("global_index", ["scan", pytest.param("lopq", marks=pytest.mark.full)])
def test_a_large_loss_needs_prune_which_frees_its_space(
    photos, folder, query_photo, tiny_model, global_index
):
    full = photos.index(folder, model=tiny_model, global_index=global_index)
    delete(folder, 0, 2)
    with pytest.raises(PhotolodeError, match=r"10 of the 20 photos in .* `photolode prune`"):
        photos.index()
    planned = photos.prune(dry_run=True)
    assert (planned.photos, planned.dropped, names(planned.gone)) == (20, 10, scene(0) | scene(2))
    report = photos.prune()
    assert (report.photos, report.dropped, report.gone) == (10, 10, planned.gone)
    assert report.search_bytes < 0.8 * full.search_bytes and report.cache_bytes < 0.6 * full.cache_bytes
    assert verified(photos, query_photo) == scene(1) and not photos.verify().damaged
    assert [names(landmark.paths) for landmark in photos.mine()] == [scene(1), scene(3)]
    assert photos.prune().dropped == 0 == photos.index().described


def test_moving_or_editing_everything_is_no_loss(filled, folder):
    (folder / "2019").mkdir()
    for path in folder.glob("*.jpg"):
        path.rename(folder / "2019" / path.name)
    assert filled.prune(dry_run=True).dropped == 0 == filled.index().described
    for path in folder.glob("*/*.jpg"):
        path.write_bytes(path.read_bytes() + b"a new tag")
    report = filled.index()
    assert report.photos == report.added == report.removed == sum(VIEWS)


def test_a_copy_is_one_photo_with_two_paths(filled, folder):
    copy = shutil.copy(folder / "wall4-view0.jpg", folder / "COPY.JPG")
    report = filled.index()
    assert (report.described, report.photos, report.files) == (0, sum(VIEWS), sum(VIEWS) + 1)
    assert names(filled.query(copy)[0].paths) == {"COPY.JPG", "wall4-view0.jpg"}


def test_a_known_photo_outlasts_a_read_error(filled, folder, monkeypatch):
    def failing(*arguments):
        raise OSError(5, "Input/output error")

    os.utime(folder / "wall4-view0.jpg", (0, 0))
    monkeypatch.setattr(filled._writer_decoder, "run", failing)
    with pytest.warns(UserWarning, match="wall4-view0.jpg: input/output error"):
        assert filled.index().photos == sum(VIEWS)


def test_relocate_follows_a_folder_above_the_roots(photos, album, tmp_path, query_photo):
    shutil.copytree(album, tmp_path / "old" / "a")
    write_photos(tmp_path / "old" / "b", [2], first_scene=8)
    photos.index(*tmp_path.glob("old/*"), model="none", exclude=tmp_path / "old/a/wall5-view0.jpg")
    new = (tmp_path / "old").rename(tmp_path / "new")
    with pytest.raises(InputError, match="does not hold the photos of"):
        photos.relocate(tmp_path / "old", album)
    with pytest.raises(NotFoundError, match="not one of this collection's folders"):
        photos.relocate(tmp_path / "ol", new)
    (new / "b").rename(tmp_path / "b")
    with pytest.raises(InputError, match="new/b does not hold the photos of"):
        photos.relocate(tmp_path / "old", new)
    (tmp_path / "b").rename(new / "b")
    status = photos.relocate(tmp_path / "old", new)
    assert (status.folders, status.offline) == ([new / "a", new / "b"], [])
    assert photos.query(query_photo)[0].path.parent == new / "a"
    report = photos.index()
    assert (report.described, report.photos) == (0, sum(VIEWS) + 1)


def test_relocate_onto_a_root_that_was_indexed_meanwhile(filled, folder):
    new = folder.rename(folder.with_name("new"))
    filled.index(new)
    status = filled.relocate(folder, new)
    assert (status.folders, status.photos, status.files) == ([new], sum(VIEWS), sum(VIEWS))


def test_clutter_is_passed_over(photos, tmp_path):
    [[kept]] = write_photos(tmp_path / "photos", [1])
    for name in ("@eaDir/a.jpg", ".thumbnails/b.jpg", "._c.jpg", "$RECYCLE.BIN/d.jpg", "P.lrdata/e.jpg"):
        (kept.parent / name).parent.mkdir(exist_ok=True)
        shutil.copy(kept, kept.parent / name)
    report = photos.index(kept.parent, model="none")
    assert (report.files, report.skipped) == (1, [])


@pytest.mark.parametrize("pattern", ["Trip [2010]", "trip [2010]/", "TRIP*", "*/trip*/*.JPG", "wall8-*"])
def test_an_exclusion_is_remembered_until_it_is_taken_back(photos, tmp_path, pattern):
    write_photos(tmp_path / "photos", [1])
    write_photos(tmp_path / "photos" / "Trip [2010]", [6], first_scene=8)
    photos.index(tmp_path / "photos", model="none")
    assert photos.index(exclude=pattern).photos == 1 == photos.index().photos
    report = photos.index(unexclude=pattern)
    assert (report.photos, report.described, report.excluded) == (7, 0, [])


def test_mistaken_patterns(photos, tmp_path):
    write_photos(tmp_path / "photos", [1])
    with pytest.warns(UserWarning, match="nothing matches the excluded pattern 'scnas'"):
        photos.index(tmp_path / "photos", model="none", exclude="scnas")
    with pytest.raises(InputError, match="'scans' is not excluded; the patterns are: 'scnas'"):
        photos.index(unexclude="scans")
    with pytest.raises(InputError, match="names no file or folder"):
        photos.index(exclude="")


def test_a_name_waits_for_its_landmark(filled, folder):
    small = filled.mine()[3]
    filled.name_landmark(small.id, "  Ψ <b>wall</b> ")
    filled.index(exclude="wall3-*")
    assert [landmark.name for landmark in filled.mine()] == [None] * 3 and filled.status().landmarks == 3
    photo(3, 3).save(folder / "wall3-view3.jpg")
    filled.index(unexclude="wall3-*")
    [back] = [landmark for landmark in filled.mine() if landmark.name]
    assert (back.id, back.name, names(back.paths)) == (small.id, "Ψ <b>wall</b>", scene(3, 4))
    for name, cause in [("x" * 501, "at most 500"), ("a\x1b[31m", "control character")]:
        with pytest.raises(InputError, match=cause):
            filled.name_landmark(small.id, name)
    filled.name_landmark(small.id, "")
    assert not any(landmark.name for landmark in filled.mine())


def test_the_photos_are_never_written_to(photos, tmp_path):
    write_photos(folder := tmp_path / "photos", [3, 1])

    def looks():
        return {
            path: (path.stat().st_mtime_ns, path.stat().st_ctime_ns) for path in [folder, *folder.iterdir()]
        }

    before = looks()
    photos.index(folder, model="none")
    photos.mine()
    photos.verify(repair=True, photos=True)
    photos.prune(forget=folder)
    assert looks() == before
