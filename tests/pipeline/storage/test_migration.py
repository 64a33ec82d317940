"""A collection of an older format is migrated whole or not at all, whoever else has it open."""

import os
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest
from hardship import FORMAT_1, PHOTOLODE
from paths import STORED

from photolode.core import BusyError
from photolode.pipeline.storage import migrations, safecopy
from photolode.pipeline.storage.migrations import FORMAT, STEPS, migrate
from photolode.pipeline.storage.store import Store
from photolode.workflows import Collection, verify_collection


@pytest.fixture
def old(tmp_path):
    return shutil.copytree(FORMAT_1 / "collection", tmp_path / "old.lode")


def ask(folder, query):
    with closing(sqlite3.connect(folder / "collection.db")) as db:
        return db.execute(query).fetchall()


def formats(folder):
    """The database's, and its copy's."""
    return ask(folder, "PRAGMA user_version")[0][0], safecopy.read(folder).format


def is_whole(folder):
    with Collection.open(folder) as photos:
        found = photos.identify(FORMAT_1 / "photos/wall0/wall0-view0.jpg")
        return (photos.status().photos, found.name) == (4, "First wall")


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_each_format_has_a_fixture_that_becomes_what_a_new_one_is(number, photos, tmp_path):
    fixture = STORED / f"format-{number}/collection"
    assert fixture.is_dir(), "tests/stored/write.py makes it"
    old = shutil.copytree(fixture, tmp_path / "old.lode")
    assert not verify_collection(old).damaged and formats(old) == (number, number)
    assert is_whole(old) and formats(old) == (FORMAT, FORMAT)
    assert Store(old).check(thorough=True) is safecopy.Standing.SAME
    schema = "SELECT type, name, sql FROM sqlite_master ORDER BY name"
    assert ask(old, schema) == ask(photos.status().collection, schema)


def test_a_step_that_is_stopped_at_its_end_leaves_nothing_and_the_earlier_ones_stay(old, photos, monkeypatch):
    def stopped(db):
        db.execute("DROP TABLE named_photos")
        raise KeyboardInterrupt

    schema = "SELECT sql FROM sqlite_master ORDER BY name"
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setitem(STEPS, FORMAT + 1, stopped)
        patch.setattr(migrations, "FORMAT", FORMAT + 1)
        Collection.open(old)
    assert formats(old) == (FORMAT, FORMAT) and ask(old, schema) == ask(photos.status().collection, schema)


def test_it_is_read_but_not_migrated_under_another_writer(old):
    with (other := Store(old)).locked():
        photos = Collection.open(old)
        assert is_whole(old)
        with pytest.raises(BusyError):
            photos.name_landmark(1, "Too early")
        with other.commit() as db:
            db.execute("UPDATE settings SET value = '[\"later\"]' WHERE name = 'excluded'")
        assert photos.status().excluded == ["later"] and formats(old) == (1, 1)
    with photos:
        assert photos.name_landmark(1, "Now") == "Now" and formats(old) == (FORMAT, FORMAT)
        assert not photos.verify().damaged


@pytest.mark.parametrize("count", [2, pytest.param(4, marks=pytest.mark.full)])
def test_many_open_it_at_once(old, count):
    runs = [
        subprocess.Popen([PHOTOLODE, "status", "-c", old], stdout=subprocess.DEVNULL) for _ in range(count)
    ]
    assert [run.wait() for run in runs] == [0] * count
    assert formats(old) == (FORMAT, FORMAT) and is_whole(old) and not verify_collection(old).damaged


@pytest.mark.parametrize("name", ["collection.db", "collection.copy"])
@pytest.mark.parametrize("migrated", [False, True])
def test_a_repair_with_the_old_copy(old, name, migrated):
    if migrated:  # and killed before the copy was renewed
        migrate(1, Store(old).commit)
    os.truncate(old / name, 5000)
    assert [(d.path.name, d.repaired) for d in verify_collection(old, repair=True).damaged] == [(name, True)]
    assert formats(old) == (FORMAT, FORMAT) and is_whole(old) and not verify_collection(old).damaged
