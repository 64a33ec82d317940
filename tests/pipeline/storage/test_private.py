"""A collection is its owner's alone, and an export is as open as the one that it replaces."""

import errno
import os
import shutil
import stat
from pathlib import Path

import numpy as np
import pytest
from hardship import FORMAT_1, IS_ROOT, held_to_modes, run

from photolode.core.atomic import replacing
from photolode.core.vectorfile import write_vectors
from photolode.indexing import load_index
from photolode.pipeline.storage.previews import Previews
from photolode.pipeline.storage.store import Store
from photolode.workflows import Collection, verify_collection

pytestmark = pytest.mark.skipif(os.name != "posix", reason="modes")
as_root = pytest.mark.skipif(not IS_ROOT, reason="gives files away")

OTHER = 4321  # a user, and a group


@pytest.fixture(autouse=True)
def open_umask():
    before = os.umask(0o002)
    yield
    os.umask(before)


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def everything(folder):
    return [folder, *folder.rglob("*")]


def not_private(folder):
    return [path for path in everything(folder) if mode(path) != (0o700 if path.is_dir() else 0o600)]


def opened_up(source, folder):
    for path in everything(shutil.copytree(source, folder)):
        path.chmod(0o755 if path.is_dir() else 0o644)
    return folder


def make_a_thumbnail(photos):
    Previews(photos._store, photos._reader.decoder).thumbnail(photos._reader.photos([1])[1])


@pytest.mark.parametrize("exists", [False, True])
def test_a_new_collection_and_its_caches(tmp_path, query_photo, tiny_model, exists):
    path = tmp_path / "c.lode"
    if exists:
        path.mkdir()
    with Collection.open(path, create=True) as photos, Store(path).reading():
        photos.index(FORMAT_1 / "photos", model=tiny_model, quality="fast")
        photos.query(query_photo)
        make_a_thumbnail(photos)
        assert all(any(path.glob(p)) for p in ("*-wal", "cache/features/*/*", "cache/thumbnails/*/*"))
        assert not not_private(path)
    (path / "collection.db").unlink()
    assert verify_collection(path, repair=True).damaged and not not_private(path)


@pytest.mark.parametrize("opening", [Store.open, verify_collection])
def test_an_existing_one_is_closed_and_nothing_outside_it(tmp_path, opening):
    path, outside = opened_up(FORMAT_1 / "collection", tmp_path / "c.lode"), tmp_path / "outside.jpg"
    (path / "cache").rename(cache := tmp_path / "on another disk")
    (path / "cache").symlink_to(cache)
    (cache / "thumbnails/ab").mkdir(parents=True)
    for file in (cache / "thumbnails/ab/abc.jpg", outside):
        file.touch()
    (link := cache / "link").symlink_to(outside)
    opening(path)
    assert not not_private(path) and not_private(cache) == [link] and mode(outside) == 0o664


@as_root
def test_another_users_collection_stays_theirs(indexed, tmp_path):
    path = shutil.copytree(indexed, tmp_path / "c.lode")
    for own in everything(path):
        os.chown(own, OTHER, OTHER)
    done = run(held_to_modes(), "status", "-c", path)
    assert done.returncode == 1 and "private to its owner" in done.stderr
    with Collection.open(path) as photos:
        photos.mine()
        make_a_thumbnail(photos)
    assert {own.stat().st_uid for own in everything(path)} == {OTHER} and not not_private(path)


@as_root
def test_another_users_open_collection_is_read_and_left_open(tmp_path):
    path = opened_up(FORMAT_1 / "collection", tmp_path / "c.lode")
    for own in everything(path):
        os.chown(own, OTHER, OTHER)
    before = {own: own.stat().st_mode for own in everything(path)}
    assert run(held_to_modes(), "status", "-c", path).returncode == 0
    assert {own: own.stat().st_mode for own in everything(path)} == before


def test_a_disk_without_modes_works_and_is_mentioned(tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EPERM, os.strerror(errno.EPERM))

    (path := tmp_path / "c.lode").mkdir()
    for name in ("chmod", "chown"):
        monkeypatch.setattr(os, name, refuse)
    with pytest.warns(UserWarning, match="keeps no permissions"):
        Store.open(path, create=True)
    with Collection.open(path) as photos:
        assert photos.index(FORMAT_1 / "photos", model="none").photos == 4


@pytest.mark.parametrize("kept", [0o600, 0o640, 0o444, 0o666])
def test_an_overwritten_export_keeps_its_mode_and_a_new_one_follows_the_umask(tmp_path, kept):
    (out := tmp_path / "out").mkdir()
    with Collection.open(shutil.copytree(FORMAT_1 / "fisher", tmp_path / "c.lode")) as photos:

        def export():
            photos.export_landmarks(out / "marks.csv", overwrite=True)
            photos.export_landmarks(out / "marks.geojson", overwrite=True)
            photos.export_vectors(out / "v.npy", overwrite=True)
            photos.export_graph(out / "graph.csv", overwrite=True)
            photos.export_pairs(out / "pairs.txt", overwrite=True)
            photos.export_vocabulary(out / "words.bin", overwrite=True)
            load_index(FORMAT_1 / "0.index").save(out / "saved.index")
            write_vectors(out / "found.npy", np.eye(3))
            return [mode(file) for file in out.iterdir()]

        assert export() == [0o664] * 9
        for file in out.iterdir():
            file.chmod(kept)
        assert export() == [kept] * 9


def test_overwritten_folders_of_links_keep_their_modes(tmp_path):
    with Collection.open(shutil.copytree(FORMAT_1 / "collection", tmp_path / "c.lode")) as photos:
        photos.export_landmarks(out := tmp_path / "links")
        [inner] = filter(Path.is_dir, out.iterdir())
        assert mode(out) == mode(inner) == 0o775
        out.chmod(0o750)
        inner.chmod(0o700)
        photos.name_landmark(1, "Renamed")
        photos.export_landmarks(out, overwrite=True)
    assert (mode(out), mode(out / "1 Renamed")) == (0o750, 0o700)


def test_a_file_is_no_more_open_while_it_is_written(tmp_path):
    (path := tmp_path / "export").touch(0o640)
    os.utime(path, (0, 0))
    if IS_ROOT:
        os.chown(path, OTHER, OTHER)
    before = path.stat()
    with replacing(path) as partial:
        assert mode(partial) == 0o600
    after = path.stat()
    assert (after.st_mode, after.st_uid, after.st_gid) == (before.st_mode, before.st_uid, before.st_gid)
    assert after.st_mtime > 0
