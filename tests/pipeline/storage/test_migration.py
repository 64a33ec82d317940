"""A collection of an older format is migrated whole or not at all, whoever else has it open."""

import os
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest
from hardship import FORMAT_1, PHOTOLODE

from photolode.core import BusyError
from photolode.pipeline.storage import safecopy
from photolode.pipeline.storage.migrations import FORMAT, MIGRATIONS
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
    return ask(folder, "PRAGMA user_version")[0][0], safecopy.format_of(safecopy.read(folder))


def is_whole(folder):
    with Collection.open(folder) as photos:
        found = photos.identify(FORMAT_1 / "photos/wall0/wall0-view0.jpg")
        return (photos.status().photos, found.name) == (4, "First wall")


def test_opening_migrates_it_to_what_a_new_one_is(old, photos):
    assert not verify_collection(old).damaged and formats(old) == (1, 1)
    assert is_whole(old) and formats(old) == (FORMAT, FORMAT)
    assert Store(old).check() is safecopy.Standing.SAME
    schema = "SELECT type, name FROM sqlite_master ORDER BY name"
    assert ask(old, schema) == ask(photos.status().collection, schema)


def test_a_migration_that_is_stopped_at_its_end_leaves_nothing(old, monkeypatch):
    def stopped(db, apply=MIGRATIONS.apply):
        apply(db)
        raise KeyboardInterrupt

    before = ask(old, "SELECT * FROM sqlite_master")
    monkeypatch.setattr(MIGRATIONS, "apply", stopped)
    with pytest.raises(KeyboardInterrupt):
        Collection.open(old)
    assert formats(old) == (1, 1) and ask(old, "SELECT * FROM sqlite_master") == before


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


def test_many_open_it_at_once(old):
    runs = [subprocess.Popen([PHOTOLODE, "status", "-c", old], stdout=subprocess.DEVNULL) for _ in range(4)]
    assert [run.wait() for run in runs] == [0] * 4
    assert formats(old) == (FORMAT, FORMAT) and is_whole(old) and not verify_collection(old).damaged


@pytest.mark.parametrize("name", ["collection.db", "collection.copy"])
@pytest.mark.parametrize("migrated", [False, True])
def test_a_repair_with_the_old_copy(old, name, migrated):
    if migrated:  # and killed before the copy was renewed
        with Store(old).commit() as db:
            MIGRATIONS.apply(db)
    os.truncate(old / name, 5000)
    assert [(d.path.name, d.repaired) for d in verify_collection(old, repair=True).damaged] == [(name, True)]
    assert formats(old) == (FORMAT, FORMAT) and is_whole(old) and not verify_collection(old).damaged
