"""On a full disk or a read-only collection all can be read, and a write says what is wrong."""

import json
import os
import random
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext

import hardship
import pytest
from conftest import names, photolode, scene
from hardship import FORMAT_1

from photolode.core import BusyError, PhotolodeError
from photolode.pipeline.storage import database, frozen
from photolode.pipeline.storage.database import DatabaseFile
from photolode.pipeline.storage.pages import Pages
from photolode.pipeline.storage.store import Store
from photolode.workflows import Collection

pytestmark = pytest.mark.skipif(os.name != "posix", reason="mounts, modes and limits")

CAUSES = {
    "full_disk": "the disk is full",
    "read_only_disk": "the disk is read-only",
    "no_permission": "you have no permission",
    "no_room_anywhere": "a file would be larger",
}

# A commit that is only in the log, and after it half of another.
KILLED = """
import os, sys
from photolode.pipeline.storage.store import Store, set_setting
store = Store.open(sys.argv[1])
with store.writing(), store.reading():
    with store.commit() as db:
        set_setting(db, "excluded", ["committed"])
    with store.commit() as db:
        db.execute("PRAGMA cache_size = 1")
        set_setting(db, "excluded", ["never committed"] * 50_000)
        os._exit(0)
"""

# Each commit gives all rows the next number, and some close the log.
COUNTING = """
import itertools, sqlite3, sys, time
for n in itertools.count(1):
    db = sqlite3.connect(sys.argv[1])
    for _ in range(n % 3 + 1):
        with db:
            db.execute("UPDATE t SET n = n + 1, filler = randomblob(abs(random() % 3000))")
    db.close()
    time.sleep(n % 4 / 200)
"""


@pytest.fixture(params=CAUSES)
def trouble(request, tmp_path):
    """A folder, what makes it unwritable for a while, and the words for that."""
    found = getattr(hardship, request.param), CAUSES[request.param]
    if request.param.endswith("disk"):
        with hardship.small_disk(tmp_path / "disk") as disk:
            yield disk, *found
    else:
        yield tmp_path / "disk", *found


def run(prefix, *arguments):
    return hardship.run(prefix, *arguments) if prefix else photolode(*arguments)


slow_where_it_takes_processes = pytest.mark.parametrize(
    "trouble", [c if "disk" in c else pytest.param(c, marks=pytest.mark.full) for c in CAUSES], indirect=True
)


def answer(prefix, *arguments):
    done = run(prefix, *arguments, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@slow_where_it_takes_processes
def test_all_can_be_read_and_a_write_says_why_not(trouble, indexed, query_photo, tmp_path):
    disk, unwritable, cause = trouble
    c = "-c", shutil.copytree(indexed, disk / "c.lode")
    with unwritable(disk) as prefix:
        assert answer(prefix, "status", *c)["photos"] == 20
        assert names(h["path"] for h in answer(prefix, "query", query_photo, *c) if h["verified"]) == scene(1)
        assert answer(prefix, "identify", query_photo, *c)["photos"] == len(scene(1))  # it was never mined
        assert answer(prefix, "duplicates", *c) == [] == answer(prefix, "verify", *c)["damaged"]
        if unwritable is not hardship.no_room_anywhere:
            assert answer(prefix, "export", "landmarks", tmp_path / "marks.csv", *c)["count"] == 4
            done = run(prefix, "export", "graph", disk / "edges.csv", *c)
            assert done.returncode == 1 and cause in done.stderr and "edges.csv" in done.stderr
        for write in (["mine"], ["index", query_photo.parent]):
            done = run(prefix, *write, *c)
            assert done.returncode == 1 and f"Error: cannot write to {c[1]}: {cause}" in done.stderr
    assert len(answer([], "mine", *c)) == 4 and not answer([], "verify", *c)["damaged"]


@pytest.mark.parametrize("keeps_index", [pytest.param(True, marks=pytest.mark.full), False])
def test_a_commit_that_a_kill_left_in_the_log_is_seen(trouble, indexed, keeps_index):
    disk, unwritable, _ = trouble
    path = shutil.copytree(indexed, disk / "c.lode")
    subprocess.run([sys.executable, "-c", KILLED, path], check=True)
    assert b"committed" not in (path / "collection.db").read_bytes()
    assert b"never committed" in (path / "collection.db-wal").read_bytes()
    if not keeps_index:
        (path / "collection.db-shm").unlink()
    with unwritable(disk) as prefix:
        assert answer(prefix, "status", "-c", path)["excluded"] == ["committed"]
    assert answer([], "status", "-c", path)["excluded"] == ["committed"]


@slow_where_it_takes_processes
def test_format_1_answers_unmigrated(trouble):
    disk, unwritable, _ = trouble
    path = shutil.copytree(FORMAT_1 / "collection", disk / "c")
    query = FORMAT_1 / "photos/wall0/wall0-view0.jpg"
    with unwritable(disk) as prefix:
        assert answer(prefix, "status", "-c", path)["photos"] == 4
        assert answer(prefix, "identify", query, "-c", path)["name"] == "First wall"
    assert (path / "collection.db").read_bytes() == (FORMAT_1 / "collection/collection.db").read_bytes()


def test_damage_is_still_found(indexed, tmp_path):
    path = shutil.copytree(indexed, tmp_path / "c.lode")
    file = path / "collection.db"
    file.write_bytes(file.read_bytes().replace(b"wall1-view1", b"wall1-viewX"))
    with hardship.no_permission(path) as prefix:
        assert "collection.db is damaged" in run(prefix, "status", "-c", path).stderr
        assert "1 damaged" in run(prefix, "verify", "-c", path).stdout
        assert "no permission" in run(prefix, "verify", "--repair", "-c", path).stderr


@pytest.fixture
def unconnectable(monkeypatch):
    """SQLite fails in this process as it does where it cannot write, while other processes go on."""

    def fail(self):
        error = sqlite3.OperationalError("unable to open database file")
        error.sqlite_errorcode = sqlite3.SQLITE_CANTOPEN
        raise error

    monkeypatch.setattr(DatabaseFile, "_connect", fail)


def test_no_torn_state_is_read_beside_a_writer(unconnectable, tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "t.db")) as db, db:
        db.executescript("PRAGMA journal_mode = WAL; CREATE TABLE t (n, filler)")
        db.executemany("INSERT INTO t VALUES (0, ?)", [[b""]] * 200)

    def watch(file):
        seen = [0]
        while len(set(seen)) < 40:
            with file.for_reading() as db, db.atomic():
                [(n, rows)] = map(dict.values, db.query("SELECT n, count(*) FROM t GROUP BY n"))
                assert rows == 200 and n >= seen[-1]
                assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
            seen.append(n)

    with subprocess.Popen([sys.executable, "-c", COUNTING, path]) as writer, ThreadPoolExecutor() as pool:
        try:
            list(pool.map(watch, [DatabaseFile(path)] * 3))
        finally:
            writer.kill()


@pytest.mark.parametrize("in_log", [False, True])
def test_a_large_one_is_read_in_place_or_else_from_a_temporary_copy(
    unconnectable, monkeypatch, tmp_path, in_log
):
    monkeypatch.setattr(database, "SMALL", 0)
    monkeypatch.setattr(frozen, "SMALL", 0)
    monkeypatch.setattr(frozen, "_MOST_IN_MEMORY", 0)
    file = DatabaseFile(tmp_path / "t.db")
    with closing(sqlite3.connect(file.path, isolation_level=None)) as writer:
        writer.executescript("PRAGMA journal_mode = WAL; CREATE TABLE t AS SELECT 1")
        if not in_log:
            writer.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        with (
            nullcontext() if in_log else pytest.raises(BusyError, match="wrote to"),
            file.for_reading() as db,
        ):
            found = db.execute("SELECT * FROM t").fetchall()
            writer.executescript("INSERT INTO t VALUES (zeroblob(9000)); PRAGMA wal_checkpoint")
    assert found == [(1,)]


def test_the_log_is_played_as_sqlite_plays_it(tmp_path):
    """Logs that grow and shrink the database and begin anew, each cut off or flipped somewhere."""
    rng, copy = random.Random(0), tmp_path / "copy.db"
    with closing(sqlite3.connect(live := tmp_path / "live.db", isolation_level=None)) as db:
        db.executescript("PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 0; CREATE TABLE t (a)")
        steps = ["INSERT INTO t VALUES (randomblob(9000))"] * 4
        steps += ["DELETE FROM t WHERE rowid % 2", "VACUUM", "PRAGMA wal_checkpoint(RESTART)"]
        for n in range(120):
            db.execute(step := rng.choice(steps)).fetchall()
            log = bytearray(live.with_name("live.db-wal").read_bytes())
            if n % 3 == 1 and "checkpoint" not in step:
                del log[rng.randrange(len(log)) :]
            elif n % 3 == 2 and "checkpoint" not in step:
                log[rng.randrange(len(log))] ^= 1
            shutil.copy(live, copy)
            copy.with_name("copy.db-wal").write_bytes(log)
            ours = b"".join(Pages.of(copy))
            with closing(sqlite3.connect(copy)) as reference:
                assert ours == reference.serialize()


def test_an_old_sqlite_is_refused_before_anything_is_made(monkeypatch, indexed, tmp_path):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    for attempt in (lambda: Collection.open(tmp_path / "new", create=True), lambda: Store.open(indexed)):
        with pytest.raises(PhotolodeError, match=r"SQLite .* is older than 3\.35"):
            attempt()
    assert not (tmp_path / "new").exists()
