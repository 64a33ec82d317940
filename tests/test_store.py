"""An interrupted run leaves the last good collection, and damage is named."""

import itertools
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from conftest import VIEWS
from sample import write_photos

from photolode.core import FormatError, InputError, NotFoundError, PhotolodeError
from photolode.pipeline.store import Store, live_files
from photolode.workflows import Collection

# Indexes a folder, and is killed just before or after its n-th write of a file or of the catalog.
DYING = """
import os, signal, sys
from photolode.core import arrayfile
from photolode.pipeline import catalog
from photolode.workflows import Collection

left = int(sys.argv[3])

def step():
    global left
    left -= 1
    if left < 0:
        os.kill(os.getpid(), signal.SIGKILL)

def mortal(function):
    return lambda *args: (step(), function(*args), step())[1]

arrayfile.write, catalog.update = mortal(arrayfile.write), mortal(catalog.update)
Collection.open(sys.argv[1]).index(sys.argv[2])
"""


def assert_no_leftovers(path):
    with Store(path).transaction() as db:
        assert set(path.glob("*/*")) == {path / stored.name for stored in live_files(db)}


@pytest.mark.parametrize("retrains", [False, True])
def test_a_kill_at_each_write(retrains, tmp_path, query_photo):
    write_photos(tmp_path / "old", [3], first_scene=1)
    new = len(write_photos(tmp_path / "new", [5 if retrains else 2], first_scene=2)[0])
    with Collection.open(tmp_path / "good.lode", create=True) as photos:
        words = photos.index(tmp_path / "old", model="none").words
        hits = photos.query(query_photo)
    for step in itertools.count():
        path = shutil.copytree(tmp_path / "good.lode", tmp_path / f"{step}.lode")
        code = subprocess.call([sys.executable, "-c", DYING, path, tmp_path / "new", str(step)])
        if code == 0:
            break
        assert code == -signal.SIGKILL
        with Collection.open(path) as photos:
            assert photos.status().photos == 3 and photos.query(query_photo) == hits
            report = photos.index(tmp_path / "new")
            assert report.photos == 3 + new and (report.words > words) == retrains
            assert report.described == (new if step < 2 else 0)
        assert_no_leftovers(path)
    assert step == (10 if retrains else 8)


@pytest.mark.parametrize("changes_model", [False, True])
def test_ctrl_c_keeps_what_was_described(photos, album, tiny_model, changes_model):
    def interrupt(stage, done, total):
        if (stage, done) == ("Describing", 7):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        photos.index(album, model=tiny_model if changes_model else "none", progress=interrupt)
    assert photos.status().photos == 0
    report = photos.index(model="none") if changes_model else photos.index()
    assert (report.photos, report.model) == (sum(VIEWS), "none")
    assert report.described == sum(VIEWS) - (0 if changes_model else 7)


def test_a_second_writer_is_refused_while_readers_go_on(indexed, query_photo):
    with Store(indexed).writing(), Collection.open(indexed) as photos:
        with pytest.raises(PhotolodeError, match="another run is writing"):
            photos.index()
        assert photos.query(query_photo)


def test_opening_what_is_no_collection(tmp_path):
    with pytest.raises(NotFoundError, match="no collection at"):
        Collection.open(tmp_path / "absent")
    (tmp_path / "mine.txt").write_text("keep")
    for path in (tmp_path, tmp_path / "mine.txt"):
        with pytest.raises(InputError, match="exists and is no collection"):
            Collection.open(path, create=True)
    assert os.listdir(tmp_path) == ["mine.txt"]


@pytest.fixture
def copy(indexed, tmp_path):
    return shutil.copytree(indexed, tmp_path / "a 100% odd? name#.lode")


@pytest.mark.parametrize("kind", ["segment", "vocabulary", "summary"])
@pytest.mark.parametrize("damage", [lambda path: os.truncate(path, 5000), os.unlink])
def test_a_cut_or_missing_file_is_named_and_rebuilt(copy, query_photo, kind, damage):
    [path] = copy.glob(f"arrays/{kind}-*")
    damage(path)
    with Collection.open(copy) as photos, pytest.raises(PhotolodeError, match=f"{path.name}.*index again"):
        photos.query(query_photo)
    with Collection.open(copy) as photos, pytest.warns(UserWarning, match=path.name):
        assert photos.index().described == 0 and photos.query(query_photo)[0].verified


def test_a_newer_format_and_a_damaged_database(copy):
    with closing(sqlite3.connect(copy / "collection.db")) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(FormatError, match="format 99"):
        Collection.open(copy)
    (copy / "collection.db").write_bytes(b"x" * 5000)
    with pytest.raises(PhotolodeError, match=r"collection\.db: file is not a database"):
        Collection.open(copy, create=True)
