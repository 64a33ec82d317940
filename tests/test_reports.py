"""`--html`, `--url` and the notebook."""

import base64
import io
import json
import re
import socket

import pytest
from conftest import photolode, photolode_json
from PIL import Image

from photolode.workflows import Collection, gallery


def pictures(page):
    found = re.findall(r'"data:image/jpeg;base64,([^"]+)"', page)
    return [Image.open(io.BytesIO(base64.b64decode(data))).size for data in found]


@pytest.fixture
def collection(server):
    return server.get("/status")["collection"]


@pytest.mark.parametrize("remote", [False, True])
def test_a_query_report_is_one_file_with_names_as_text(server, collection, query_photo, tmp_path, remote):
    where = ["--url", server.url] if remote else ["-c", collection]
    hits = photolode_json("query", query_photo, "-k", 5, *where, "--html", tmp_path / "hits.html")
    page = (tmp_path / "hits.html").read_text()
    assert len(pictures(page)) == 1 + len(hits) == 6
    assert "&lt;img src=x" in page and "<img src=x" not in page and not re.search("https?:|<script", page)


def test_a_report_replaces_no_file_unasked(collection, tmp_path):
    (report := tmp_path / "landmarks.html").write_text("mine")
    done = photolode("mine", "-c", collection, "--html", report)
    assert done.returncode == 1 and "--overwrite" in done.stderr and report.read_text() == "mine"
    found = photolode_json("mine", "-c", collection, "--html", report, "--overwrite")
    assert len(pictures(report.read_text())) == sum(1 + len(mark["paths"]) for mark in found)


def test_a_server_answers_the_command_as_the_collection_does(
    server, collection, query_photo, album, tmp_path
):
    (broken := tmp_path / "broken.jpg").write_text("notes")
    for arguments in ([query_photo, "--box", "10,10,300,200"], [album / "wall2-view0.jpg", broken, "-k", 4]):
        local = photolode_json("query", *arguments, "-c", collection)
        assert local and photolode_json("query", *arguments, "--url", server.url) == local


def test_asking_a_server_loads_no_kernels(server, query_photo):
    done = photolode(
        "query", query_photo, "--json", "--url", server.url, env={"PYTHONPROFILEIMPORTTIME": "1"}
    )
    assert json.loads(done.stdout) and "click" in done.stderr
    assert not re.search(r"\| +(torch|numba|cv2|fastapi)$", done.stderr, re.MULTILINE)


def test_a_server_that_is_not_there(query_photo):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        done = photolode("query", query_photo, "--url", f"127.0.0.1:{unused.getsockname()[1]}")
    assert done.returncode == 1 and "cannot reach http://127.0.0.1" in done.stderr
    assert "--url takes" in photolode("query", query_photo, "--url", "ftp://").stderr


def test_results_show_as_thumbnails_in_a_notebook(collection, query_photo, monkeypatch):
    with Collection.open(collection) as photos:
        hits, copies, marks = photos.query(query_photo, k=5), photos.duplicates(), photos.mine()
    assert [len(pictures(shown._repr_html_())) for shown in (marks, marks[0])] == [
        len(marks),
        len(marks[0].paths),
    ]
    assert pictures(hits._repr_html_()) == [(320, 240)] * 5 and "<img src=x" not in hits._repr_html_()
    assert [len(pictures(shown._repr_html_())) for shown in (hits[0], hits[:2], copies)] == [1, 2, 3]
    assert hits[:0]._repr_html_() is None and hits == list(hits)
    monkeypatch.setattr(gallery, "NOTEBOOK_PICTURES", 3)
    assert len(pictures(page := hits._repr_html_())) == 3 and "and 2 more" in page
