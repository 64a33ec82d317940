"""Landmarks' places and dates, `identify`, `locate` and poses."""

import errno
import shutil
from functools import partial

import hardship
import numpy as np
import pycolmap
import pytest
import street
from conftest import names, photolode, photolode_json, scene
from sample import photo

from photolode.core import InputError, PhotolodeError
from photolode.workflows import Collection, collection


@pytest.fixture(scope="module")
def town(album, tmp_path_factory):
    """A collection with the street and the album, and a photo from 7 m east whose own GPS is wrong."""
    work = tmp_path_factory.mktemp("town")
    street.seen_from(7, 1).save(work / "query.jpg", quality=95, exif=street.tags((10, 10)))
    photo(77, 0).save(work / "other.jpg")
    with Collection.open(work / "town.lode", create=True) as photos:
        photos.index(street.write_street(work / "street"), album, model="none")
        yield photos, work


def test_a_landmark_has_views_a_place_and_dates(town):
    first, second, *_ = town[0].mine()
    assert np.hypot(*street.metres(first.place.latitude, first.place.longitude) - (0, 9 / 7)) < 0.2
    assert first.place.photos == 7 and first.place.radius == pytest.approx(10.1, abs=0.2)
    assert (first.first_taken, first.last_taken) == ("2020-05-01T12:00:00", "2020-05-07T12:00:00")
    assert sorted(path for view in first.views for path in view.paths) == sorted(first.paths)
    assert second.place is second.first_taken is None
    assert "2020-05-01 to 2020-05-07" in photolode("mine", "-c", town[1] / "town.lode").stdout


def test_identify(filled, folder, query_photo, tmp_path):
    seen = filled.identify(query_photo)  # it mines first
    assert names(hit.path for hit in seen.evidence) == scene(1) and (seen.photos, seen.share) == (5, 1)
    filled.name_landmark(seen.landmark, "Second wall")
    assert "Second wall" in photolode("identify", query_photo, "-c", tmp_path / "filled.lode").stdout
    photo(77, 0).save(tmp_path / "other.jpg")
    assert photolode_json("identify", tmp_path / "other.jpg", "-c", tmp_path / "filled.lode") is None
    assert filled.identify(folder / "wall4-view0.jpg") is filled.identify(query_photo, min_size=6) is None
    seen.iconic.unlink()
    filled.index()
    with pytest.warns(UserWarning, match="changed since they were mined"):
        later = filled.identify(query_photo)
    assert later.photos == 4 and later.iconic.exists()


def test_locate(town, query_photo):
    photos, work = town
    found = photos.locate(work / "query.jpg")
    assert np.hypot(*street.metres(found.latitude, found.longitude) - (7, 1)) < found.uncertainty < 20
    assert found.evidence[0].path.name in ("street4.jpg", "street5.jpg") and found.pose is None
    assert "street0.jpg" not in names(
        witness.path for witness in photos.locate(work / "street/street0.jpg").evidence
    )
    assert photos.locate(query_photo) is None
    with pytest.warns(UserWarning, match="no pose: the photo shows none"):
        assert photos.locate(work / "other.jpg", pose=True) is None
    assert "±" in photolode("locate", work / "query.jpg", "-c", work / "town.lode").stdout


def test_a_reconstruction_and_a_pose_in_it(town, tmp_path):
    photos, work = town
    path, landmark = work / "town.lode", photos.mine()[0].id
    model = photolode_json("reconstruct", landmark, "-o", tmp_path / "model", "-c", path)
    written = pycolmap.Reconstruction(tmp_path / "model/sparse/0")
    assert len(model["paths"]) == written.num_reg_images() == len(list(tmp_path.glob("model/images/*"))) == 7
    assert model["points"] == written.num_points3D() > 200
    with pytest.raises(InputError, match="--overwrite"):
        photos.reconstruct(landmark, output=tmp_path / "model")

    stages = []
    found = photos.locate(work / "query.jpg", pose=True, progress=lambda stage, *_: stages.append(stage))
    assert not stages and np.hypot(*street.metres(found.latitude, found.longitude) - (7, 1)) < 1
    assert found.pose.heading == pytest.approx(street.heading(7, 1), abs=2)
    assert found.pose.focal == pytest.approx(street.FOCAL, rel=0.05) and found.pose.rotation[1][2] < -0.99
    assert "heading" in photolode("locate", work / "query.jpg", "--pose", "-c", path).stdout
    assert not photos.verify().damaged


@pytest.mark.full
def test_a_full_disk_leaves_the_earlier_model(town, tmp_path, monkeypatch):
    def held():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    for name in ("points.ply", "sparse/0/cameras.bin", "images/photo-999.jpg", "images/photo-mine.jpg"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(b"earlier")
        (tmp_path / name).chmod(0o600)
    before = held()
    write = partial(town[0].reconstruct, town[0].mine()[0].id, output=tmp_path, overwrite=True)
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(shutil, "copyfile", full)
        write()
    assert held() == before
    write()
    assert [path.name for path, content in held().items() if content == b"earlier"] == ["photo-mine.jpg"]
    assert names(tmp_path.iterdir()) == {"images", "sparse", "points.ply"}
    replaced = [tmp_path / "points.ply", tmp_path / "sparse/0/cameras.bin", *tmp_path.glob("images/*")]
    assert {path.stat().st_mode & 0o777 for path in replaced} == {0o600}


@pytest.mark.full
def test_a_pose_in_a_collection_that_cannot_be_written(town, tmp_path):
    path, landmark = shutil.copytree(town[1] / "town.lode", tmp_path / "c.lode"), town[0].mine()[0].id
    shutil.rmtree(path / "cache")
    with hardship.no_permission(path) as prefix:
        done = hardship.run(prefix, "locate", town[1] / "query.jpg", "--pose", "-c", path)
        assert "heading" in done.stdout and "not kept for later" in done.stderr
        assert "no permission" in hardship.run(prefix, "reconstruct", str(landmark), "-c", path).stderr


@pytest.mark.full
def test_a_pose_without_gps_and_the_life_of_its_model(photos, town, tmp_path):
    def models():
        return list(tmp_path.glob("test.lode/cache/reconstruction-*"))

    folder = street.write_street(tmp_path / "street", gps=False)
    photos.index(folder, model="none")
    found = photos.locate(town[1] / "query.jpg", pose=True)
    assert found.latitude is found.pose.heading is None and found.pose.inliers > 50
    photo(0, 0).save(folder / "new.jpg")
    photos.index()
    photos.mine()
    assert len(models()) == 1
    (folder / "street3.jpg").unlink()
    photos.prune()
    assert not models()


def test_what_cannot_be_reconstructed(photos, tmp_path, monkeypatch):
    (folder := tmp_path / "one spot").mkdir()
    for quality in (70, 80, 90):
        photo(0, 0).save(folder / f"{quality}.jpg", quality=quality)
    photos.index(folder, model="none")
    [landmark] = photos.mine()
    with pytest.raises(PhotolodeError, match="give no 3D model"):
        photos.reconstruct(landmark.id)
    shutil.rmtree(folder)
    with pytest.raises(InputError, match="offline or unreadable"):
        photos.reconstruct(landmark.id)
    monkeypatch.setattr(collection, "find_spec", lambda name: None)
    with pytest.raises(PhotolodeError, match="pip install pycolmap"):
        photos.reconstruct(landmark.id)
