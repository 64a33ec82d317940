"""`export xmp`: what it plans, writes, leaves alone and takes back."""

import errno
import os
import shutil
from pathlib import Path

import pytest
from conftest import photolode, photolode_json, scene
from sample import photo
from street import tags as exif
from systems import needs_links
from variants import dng
from xmp_samples import LUND, accept, bag, packet, read_by_exiftool, takeout

from photolode.pipeline.media.xmp import Packet
from photolode.pipeline.media.xmp_values import position_of
from photolode.workflows import Collection
from photolode.workflows.tags import exporting

ONE, LONE, OXFORD = "wall0-view0.jpg", "wall5-view0.jpg", (51.7534, -1.254)


@pytest.fixture
def named(filled):
    """The landmark of scene 0, which has six photos, is the Tower."""
    filled.name_landmark(filled.mine()[0].id, "Tower")
    return filled


def state(folder):
    return {
        path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.rglob("*") if path.is_file()
    }


def keywords(path):
    return Packet(path.read_bytes()).items("lr:hierarchicalSubject")


def position(path):
    return position_of(Packet(path.read_bytes()))


def reasons(done):
    return {own.path.name: own.reason for own in done.left_out}


def test_the_plan_is_what_is_written_and_a_second_run_changes_nothing(named, folder):
    accept(named, {folder / LONE: OXFORD})
    before, plan = state(folder), named.export_xmp()
    assert state(folder) == before and not plan.written
    assert {change.path.stem for change in plan.changes} == scene(0) | {LONE}
    assert named.export_xmp(write=True).changes == plan.changes
    after = state(folder)
    assert after.keys() - before.keys() == {change.path for change in plan.changes}
    assert before.items() <= after.items()
    for _ in range(2):
        again = named.export_xmp(write=True)
        assert (again.changes, again.unchanged, state(folder)) == ([], 7, after)
        assert named.index().skipped == []
    assert read_by_exiftool(folder / f"{ONE}.xmp")["XMP-lr:HierarchicalSubject"] == ["Landmarks|Tower"]
    assert named.tags(folder / LONE).position is None
    assert {change.action for change in named.export_xmp(write=True, remove=True).changes} == {"delete"}
    assert state(folder) == before


def test_it_takes_back_only_its_own(named, folder):
    (mine := folder / "WALL0-VIEW0.XMP").write_bytes(
        packet('xmp:Rating="3"', bag("lr:hierarchicalSubject", "A|B"))
    )
    correction, landmark = accept(named, {folder / ONE: OXFORD}), named.mine()[0].id
    named.export_xmp(write=True)
    assert not (folder / f"{ONE}.xmp").exists() and position(mine) == pytest.approx(OXFORD)
    named.name_landmark(landmark, "Keep, Old")
    named.undo_correction(correction)
    named.remove_from_landmark(landmark, [folder / "wall0-view1.jpg"])
    (folder / "wall0-view2.jpg").unlink()
    named.index()
    done = {change.path.name: change for change in named.export_xmp(write=True).changes}
    assert (done[mine.name].added, done[mine.name].removed) == (["Keep - Old"], ["Tower"])
    assert (keywords(mine), position(mine)) == (["A|B", "Landmarks|Keep - Old"], None)
    assert [done[f"wall0-view{n}.jpg.xmp"].action for n in (1, 2, 3)] == ["delete", "delete", "update"]


def test_the_sidecar_of_a_pruned_photo_goes_too(filled, folder):
    accept(filled, {folder / LONE: (51.7534017, -1.2540003)})
    filled.export_xmp(write=True)
    (folder / LONE).unlink()
    filled.prune()
    [change] = filled.export_xmp(write=True).changes
    assert (change.action, change.photo) == ("delete", None) and not list(folder.glob("*.xmp"))


def test_another_collection_leaves_them(named, folder, album, indexed, tmp_path):
    accept(named, {folder / LONE: OXFORD})
    named.export_xmp(write=True)
    with Collection.open(shutil.copytree(indexed, tmp_path / "other.lode")) as other:
        other.relocate(album, folder)
        other.index()
        assert other.export_xmp().changes == [] and other.tags(folder / LONE).position is None


def test_its_position_is_known_even_after_a_program_has_dropped_the_mark(named, folder):
    correction = accept(named, {folder / LONE: OXFORD})
    named.export_xmp(write=True)
    sidecar = folder / f"{LONE}.xmp"
    sidecar.write_bytes(packet('xmp:Rating="1" exif:GPSLatitude="51,45.204N" exif:GPSLongitude="1,15.24W"'))
    named.index()
    assert named.tags(folder / LONE).position is None and named.export_xmp().changes == []
    named.undo_correction(correction)
    named.export_xmp(write=True)
    assert Packet(sidecar.read_bytes()).names() == ["xmp:Rating"]


def test_no_position_of_a_camera_or_of_the_user_is_overruled(filled, folder):
    photo(7, 0).save(folder / "gps.jpg", exif=exif((2, 2)))
    (folder / "wall4-view0.jpg.json").write_bytes(takeout("wall4-view0.jpg"))
    filled.index()
    accept(
        filled, dict.fromkeys([folder / name for name in ("gps.jpg", "wall4-view0.jpg", ONE, LONE)], OXFORD)
    )
    (folder / f"{ONE}.xmp").write_bytes(packet(LUND))  # these three since the last `index`
    (folder / f"{LONE}.xmp").write_bytes(packet())
    (folder / "wall5-view0.xmp").write_bytes(packet(LUND))
    before, done = state(folder), filled.export_xmp(write=True)
    assert (
        state(folder) == before
        and reasons(done)[f"{ONE}.xmp"] == "no position is written, as it already has one"
    )


def test_a_raw_and_its_jpeg(filled, folder):
    for stem, gps in (("a", None), ("b", (2, 2))):
        (folder / f"{stem}.DNG").write_bytes(dng(photo(7, ord(stem)).resize((96, 64))))
        photo(7, ord(stem)).save(folder / f"{stem}.jpg", exif=exif(gps))
    filled.index()
    accept(filled, dict.fromkeys([folder / name for name in ("a.DNG", "a.jpg", "b.DNG", LONE)], OXFORD))
    assert {own.path.name for own in filled.export_xmp().changes} == {
        "a.DNG.xmp",
        "a.jpg.xmp",
        "b.DNG.xmp",
        f"{LONE}.xmp",
    }
    done = filled.export_xmp(write=True, naming="short")
    assert {own.path.name for own in done.changes} == {"a.xmp", "a.jpg.xmp", "wall5-view0.xmp"}
    assert reasons(done) == {"b.xmp": "no position is written, as b.jpg has one"}
    assert Packet((folder / "a.xmp").read_bytes()).text("photoshop:SidecarForExtension") == "DNG"
    assert filled.export_xmp(naming="short").changes == []


def test_embedded_keywords_stay_in_sight_and_copies_stay_spare(photos, tmp_path):
    (home := tmp_path / "p").mkdir()
    photo(0, 0).save(home / "a.jpg", xmp=packet('xmp:Rating="5"', bag("dc:subject", "cat")))
    shutil.copy(home / "a.jpg", home / "b.jpg")
    (home / "a.jpg").chmod(0o400)
    photos.index(home, model="none")
    accept(photos, {home / "a.jpg": OXFORD})
    photos.export_xmp(write=True)
    read = read_by_exiftool(home / "a.jpg.xmp")
    assert (read["XMP-dc:Subject"], read["XMP-xmp:Rating"]) == (["cat"], 5)
    assert (home / "a.jpg.xmp").stat().st_mode & 0o777 == 0o600
    photos.index()
    assert photos.tags(home / "a.jpg").rating.origin == "xmp"
    assert len(photos.duplicates()[0].copies) == 2


@needs_links
def test_what_is_left_out_and_why(named, folder, tmp_path):
    (bundle := folder / "Photos Library.photoslibrary/originals/0").mkdir(parents=True)
    shutil.copy(folder / ONE, bundle / "managed.jpg")
    named.index()
    (folder / "wall0-view1.xmp").write_bytes(packet()[:-30])
    (folder / "wall0-view2.xmp").write_bytes(packet())
    (folder / "wall0-view2.xmp").chmod(0o444)
    (tmp_path / "far.xmp").write_bytes(packet())
    (folder / "wall0-view3.xmp").symlink_to(tmp_path / "far.xmp")
    photo(8, 0).save(folder / "wall0-view4.jpg")
    before, done = state(folder), named.export_xmp(write=True)
    assert {change.path.stem for change in done.changes} == {ONE, "wall0-view5.jpg"}
    causes = "library of Apple Photos", "damaged XMP", "read-only", "is a link", "has changed"
    assert all(cause in own.reason for cause, own in zip(causes, done.left_out, strict=True))
    assert before.items() <= state(folder).items() and os.listdir(bundle) == ["managed.jpg"]


def test_filters_narrow_it_and_an_offline_folder_is_named(named, folder):
    (folder / "inner").mkdir()
    shutil.copy(folder / ONE, folder / "inner")
    named.index()
    assert [own.path for own in named.export_xmp(write=True, folder="inner").changes] == [
        folder / "inner" / f"{ONE}.xmp"
    ]
    folder.rename(folder.with_name("away"))
    done = named.export_xmp(write=True)
    assert done.changes == [] and "cannot be read" in reasons(done)[folder.name]


def test_a_full_disk_leaves_the_old_sidecar_whole(named, folder, monkeypatch):
    (folder / f"{ONE}.xmp").write_bytes(packet('xmp:Rating="3"'))
    before, write_bytes = state(folder), Path.write_bytes

    def half(path, data):
        if path.parent != folder:
            return write_bytes(path, data)
        write_bytes(path, data[:50])
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(Path, "write_bytes", half)
    done = photolode("export", "xmp", "--write", "-c", named.status().collection)
    assert done.returncode == 1 and "6 of the sidecars could not be written" in done.stderr
    assert "no space left" in done.stdout and state(folder) == before


def test_another_programs_write_in_between_is_not_lost(named, folder, monkeypatch):
    sidecar, replacing = folder / f"{ONE}.xmp", exporting.replacing

    def overtaken(path, like):
        if path == sidecar:
            sidecar.write_bytes(packet('xmp:Rating="3"'))
        return replacing(path, like)

    monkeypatch.setattr(exporting, "replacing", overtaken)
    done = named.export_xmp(write=True)
    assert (done.failed, len(done.changes), sidecar.read_bytes()) == (1, 5, packet('xmp:Rating="3"'))


def test_the_command(filled, folder):
    arguments = "export", "xmp", "-c", filled.status().collection
    landmark = filled.mine()[0].id
    assert "landmarks that you have named" in photolode(*arguments).stdout
    filled.name_landmark(landmark, "Tower")
    shown = photolode(*arguments).stdout
    assert (
        "6 to create" in shown
        and "+ Tower" in shown
        and "--write" in shown
        and not list(folder.glob("*.xmp"))
    )
    assert len(photolode_json(*arguments, "--write")["changes"]) == len(list(folder.glob("*.xmp"))) == 6
    assert photolode(*arguments).stdout == "Sidecars: nothing to change; 6 up to date.\n"


def test_a_rebuilt_collection_takes_back_what_the_old_one_wrote(named, folder, tmp_path):
    before = state(folder).keys()
    accept(named, {folder / LONE: OXFORD})
    named.export_xmp(write=True)
    named.export_corrections(tmp_path / "work.json")
    with Collection.open(tmp_path / "new.lode", create=True) as new:
        new.index(folder, model="none")
        new.import_corrections(tmp_path / "work.json")
        new.export_xmp(remove=True, write=True)
    assert state(folder).keys() == before
