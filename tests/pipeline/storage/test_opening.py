"""Opening reads little of a database, however large, and still notices what has been done to it."""

import os
import shutil
import sqlite3
import subprocess
import sys
import time
import tracemalloc
from contextlib import closing
from pathlib import Path

import hardship
import pytest

from photolode.core import FormatError
from photolode.pipeline.storage import checking, safecopy
from photolode.pipeline.storage.store import Store
from photolode.workflows import Collection, verify_collection

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


@pytest.fixture
def store(tmp_path):
    store = Store.open(shutil.copytree(hardship.FORMAT_1 / "collection", tmp_path / "c.lode"))
    settle(store.folder)
    return store


def settle(folder):
    time.sleep(0.02)  # no seal is made in the clock's tick of the last write
    Store.open(folder)


def by_hand(database, script):
    with closing(sqlite3.connect(database)) as db:
        db.executescript(script)


def garble_name(database):
    database.write_bytes(database.read_bytes().replace(b"First wall", b"Firsu wall"))


def name(folder):
    with Collection.open(folder) as photos:
        return photos.mine()[0].name


def bytes_read(folder):
    def so_far():
        return int(Path("/proc/self/io").read_text().split()[1])

    before = so_far()
    with Collection.open(folder) as photos:
        assert photos.status().photos == 4
    return so_far() - before


@on_linux
@pytest.mark.parametrize(
    ("megabytes", "compares_rows"), [(24, True), pytest.param(2200, False, marks=pytest.mark.full)]
)
def test_neither_reading_nor_memory_grows_with_it(store, megabytes, compares_rows, request):
    small = min(bytes_read(store.folder) for _ in range(2))
    request.addfinalizer(lambda: shutil.rmtree(store.folder))
    request.addfinalizer(tracemalloc.stop)
    tracemalloc.start()
    with store.writing(), store.commit() as db:
        db.execute("CREATE TABLE padding (bytes)")
        db.conn.executemany("INSERT INTO padding VALUES (zeroblob(1000000))", [()] * megabytes)
    assert store.database.stat().st_size > megabytes * 10**6 and bytes_read(store.folder) < small + 20_000
    if compares_rows:
        by_hand(store.database, "CREATE INDEX mine ON photos (taken)")
        settle(store.folder)
        assert bytes_read(store.folder) < small + 50_000
    os.truncate(store.database, 5000)
    assert [damage.repaired for damage in verify_collection(store.folder, repair=True).damaged] == [True]
    assert tracemalloc.get_traced_memory()[1] < 12 << 20
    tracemalloc.stop()
    assert name(store.folder) == "First wall"


def test_a_copied_collection_is_compared_once(store, tmp_path, monkeypatch):
    settle(elsewhere := shutil.copytree(store.folder, tmp_path / "elsewhere"))
    monkeypatch.delattr(checking, "_compare")
    assert Store.open(elsewhere).version() == store.version()


@pytest.mark.parametrize("harm", ["edited", "edited in the log", "overwritten", "replaced", "cut", "older"])
def test_a_reader_notices_though_the_time_is_put_back(store, harm):
    path, older = store.database, store.database.read_bytes()
    with store.amending() as db:
        db.execute("UPDATE landmarks SET name = 'First wall too'")
    settle(store.folder)
    then = path.stat()
    with closing(sqlite3.connect(path)) as other:
        if harm == "edited in the log":
            other.executescript("UPDATE files SET size = 1")
        elif harm == "edited":
            by_hand(path, "UPDATE files SET size = 1")
        elif harm == "overwritten":
            garble_name(path)
        elif harm == "replaced":
            garble_name(twin := Path(shutil.copy(path, path.with_name("twin"))))
            twin.replace(path)
        else:
            path.write_bytes(older if harm == "older" else path.read_bytes()[:-4096])
        os.utime(path, ns=(then.st_atime_ns, then.st_mtime_ns))
        with pytest.raises(FormatError, match=r"collection\.db is damaged"):
            Collection.open(store.folder)


@pytest.mark.parametrize("write", [Collection.mine, lambda photos: photos.name_landmark(1, "Other")])
def test_a_silent_flip_stops_a_writer_and_then_everyone(store, write, monkeypatch):
    mark, copy = checking.fingerprint(store.database), safecopy.read(store.folder)
    monkeypatch.setattr(checking, "fingerprint", lambda _: mark)
    garble_name(store.database)
    with Collection.open(store.folder) as photos, pytest.raises(FormatError, match="is damaged"):
        write(photos)
    with pytest.raises(FormatError, match="is damaged"):
        Collection.open(store.folder)
    assert safecopy.read(store.folder, verify=True) == copy
    assert verify_collection(store.folder, repair=True).damaged and name(store.folder) == "First wall"


@pytest.mark.parametrize("commits", [0, 1])
def test_a_name_that_flips_under_a_writer_does_not_reach_the_copy(store, commits):
    with pytest.raises(FormatError, match="is damaged"), store.writing():
        with store.commit():
            pass
        garble_name(store.database)
        for _ in range(commits):
            with store.commit():
                pass
    assert verify_collection(store.folder, repair=True).damaged and name(store.folder) == "First wall"


@on_linux
def test_reading_its_bytes_drops_no_lock_and_leaks_no_descriptor(store):
    visit = "import sqlite3, sys; db = sqlite3.connect(sys.argv[1]); db.execute('VACUUM'); db.close()"
    with closing(sqlite3.connect(store.database)) as own:
        own.execute("PRAGMA user_version")
        store.check(thorough=True)
        subprocess.run([sys.executable, "-c", visit, store.database], check=True)
        assert (store.folder / "collection.db-wal").exists()  # who thinks to be the last one removes it
    store.version()
    assert store.database not in [link.resolve() for link in Path("/proc/self/fd").iterdir()]
