"""The installed command as a user runs it, on any system: index, query, mine, export and serve."""

import json
import os
import shutil
import sqlite3
import subprocess
import time
from contextlib import closing

import pytest
from conftest import VIEWS, names, scene
from program import COMMAND
from sample import write_photos
from serving import serving
from web_album import ids_of

from photolode.pipeline.storage import safecopy

FOLDER, NAME = "Фото 写真 #1 100%", "Башня 東京"  # outside the code page 1252, and special in a URI


def run(*arguments, **environment):
    done = subprocess.run(
        [COMMAND, *map(str, arguments)], capture_output=True, timeout=900, env=os.environ | environment
    )
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    return done.stdout


def ask(*arguments):
    return json.loads(run(*arguments, "--json"))


def verified(hits):
    return names(hit["path"] for hit in hits if hit["verified"])


def eventually(holds):
    deadline = time.monotonic() + 300
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.2)


@pytest.fixture
def home(album, tmp_path):
    shutil.copytree(album, tmp_path / FOLDER / "photos")
    return tmp_path / FOLDER


@pytest.mark.full
@pytest.mark.parametrize("model", ["none", "the default"])
def test_index_twice_query_mine_and_export(home, query_photo, model, request):
    if model != "none":
        request.getfixturevalue("default_model")
    photos, here = home / "photos", ("-c", collection := home / "photos" / "c.lode")
    assert ask("index", photos, *here, *["--model", "none"] * (model == "none"))["added"] == sum(VIEWS)
    first = safecopy.read(collection)
    write_photos(photos / "later", [3], first_scene=9)
    report = ask("index", *here)
    assert (report["added"], report["skipped"]) == (3, [])  # nothing of the collection that lies among them
    assert safecopy.read(collection, verify=True).stamp != first.stamp
    with closing(sqlite3.connect(collection / "collection.db")) as db:
        live = {name for (name,) in db.execute("SELECT name FROM arrays WHERE name LIKE 'arrays/%'")}
    assert {f"arrays/{name}" for name in os.listdir(collection / "arrays")} == live

    assert verified(ask("query", query_photo, *here)) == scene(1)
    landmarks = ask("mine", *here)
    assert [names(own["paths"]) for own in landmarks[:3]] == [scene(0), scene(1), scene(2)]
    run("name", landmarks[0]["id"], NAME, *here)
    table = run("mine", "--html", home / "landmarks.html", *here).decode()
    assert NAME in table and FOLDER in table
    run("export", "landmarks", home / "landmarks.csv", *here)
    assert all(NAME in (home / name).read_text("utf-8") for name in ("landmarks.csv", "landmarks.html"))
    assert not ask("verify", "--photos", *here)["damaged"]


@pytest.mark.full
def test_serve_indexes_follows_and_answers_beside_another_writer(home, query_photo):
    photos, here = home / "photos", ("-c", home / "c.lode")
    with serving(photos, *here, "--model", "none") as server:
        assert server.settle()["error"] is None and server.get("/landmarks")["total"] == 4
        answer = server.http.post("/api/search", content=query_photo.read_bytes())
        assert verified(answer.json()["hits"]) == scene(1)
        assert server.http.get("/static/app.js").headers["content-type"].startswith("text/javascript")

        write_photos(photos / "later", [3], first_scene=9)  # while the server has the old files mapped
        eventually(lambda: server.get("/status")["photos"] == sum(VIEWS) + 3)
        assert server.settle()["error"] is None
        new = ids_of(server)["wall9-view0.jpg"]
        assert verified(server.get("/search", photo=new)["hits"]) == scene(9, 3) - {"wall9-view0.jpg"}
        assert server.http.get(f"/api/photos/{new}/thumbnail").content.startswith(b"\xff\xd8")

        assert len(ask("mine", *here)) == 5
        eventually(lambda: server.get("/landmarks")["total"] == 5)
    assert not ask("verify", *here)["damaged"]


def test_a_name_that_the_outputs_encoding_lacks_is_escaped(filled, folder):
    filled.relocate(folder, folder.rename(folder.with_name("Été 東")))
    assert b"\xc9t\xe9 \\u6771" in run("status", "-c", filled.status().collection, PYTHONIOENCODING="cp1252")
