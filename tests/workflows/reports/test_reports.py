"""`--html`, `--url` and the notebook."""

import base64
import io
import json
import os
import re
import socket
from pathlib import Path
from types import SimpleNamespace

import pytest
from conftest import photolode, photolode_json, photolode_process
from PIL import Image, ImageCms

from photolode.workflows import Collection
from photolode.workflows.reports import anonymous, gallery
from photolode.workflows.results import Copy, DuplicateGroup, report_of_landmarks


def pictures(page):
    found = re.findall(r'"data:image/jpeg;base64,([^"]+)"', page)
    return [Image.open(io.BytesIO(base64.b64decode(data))).size for data in found]


def assert_private(page, *folders):
    """Neither the text nor the pictures tell where a photo was taken or where it lies."""
    text = re.sub(r'"data:image/jpeg;base64,[^"]+"', "", page)
    assert not re.search(r"\d\.\d{3}", text)
    assert not any(secret in text for folder in folders for secret in (str(folder), Path(folder).parent.name))
    for data in re.findall(r'"data:image/jpeg;base64,([^"]+)"', page):
        assert [marker for marker, _ in Image.open(io.BytesIO(base64.b64decode(data))).applist] == ["APP0"]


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
    done = photolode_process(
        "query", query_photo, "--json", "--url", server.url, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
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


def test_landmarks_are_sent_on_without_places_or_paths(server, collection, tmp_path, monkeypatch):
    [folder] = server.get("/status")["folders"]
    found = photolode_json("mine", "-c", collection, "--html", report := tmp_path / "landmarks.html")
    placed = next(mark for mark in found if mark["place"])
    assert_private(report.read_text(), folder)
    assert_private(server.http.get(f"/api/landmarks/{placed['id']}/export?format=html").text, folder)
    with Collection.open(collection) as photos:
        marks = photos.mine()
    for mark in marks:
        saved = [mark._repr_html_()]
        vars(type(mark))["_repr_pretty_"](mark, SimpleNamespace(text=saved.append), False)  # as IPython asks
        assert_private("".join(saved), folder)
        assert saved[1].startswith(f"Landmark {mark.id}")
    monkeypatch.setattr(gallery, "REPORT_PICTURES", 2)
    assert_private(page := report_of_landmarks(marks), folder)
    assert len(pictures(page)) == 2 and all(Path(path).name in page for path in placed["paths"])


@pytest.mark.parametrize("remote", [False, True])
def test_answers_are_sent_on_without_paths(server, collection, query_photo, tmp_path, remote):
    (folder := tmp_path / "my queries/it's\there").mkdir(parents=True)
    (folder / "broken.jpg").write_text("notes")
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    with Image.open(query_photo) as image:
        image.save(folder / "tagged.jpg", icc_profile=profile, comment=str(folder), xmp=bytes(folder))
    where = ["--url", server.url] if remote else ["-c", collection]
    photolode_json("query", folder, "-k", 3, *where, "--html", report := tmp_path / "hits.html")
    assert_private(page := report.read_text(), folder, *server.get("/status")["folders"])
    assert len(pictures(page)) == 4 and "cannot read the query photo broken.jpg: " in page


@pytest.mark.parametrize(
    "expected",
    [
        {"/srv/ann/Pictures/a/1.jpg": "a/1.jpg", "/srv/ann/Pictures/b/1.jpg": "b/1.jpg", "/x/2.jpg": "2.jpg"},
        {"/srv/ann/1.jpg": "1.jpg", "/srv/ann/Pictures/1.jpg": "Pictures/1.jpg"},
        {"/srv/ann/Pictures/1.jpg": "Pictures/1.jpg", "/mnt/disk/Pictures/1.jpg": "disk/Pictures/1.jpg"},
        {"/home/bob/1.jpg": "1.jpg", "/Users/eve/1.jpg": "1.jpg (2)", "/media/bob/SD/1.jpg": "SD/1.jpg"},
        {"/pics/a/1.jpg": "a/1.jpg", "/copy/a/1.jpg": "a/1.jpg (2)", "/1.jpg": "1.jpg"},
    ],
)
def test_files_are_told_apart_without_the_home_folder(expected, monkeypatch):
    monkeypatch.setenv("HOME", "/srv/ann")
    assert list(anonymous.short_names(map(Path, [*expected, *expected])).values()) == list(expected.values())


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("cannot read /my home/a.jpg: I/O error", "cannot read a.jpg: I/O error"),
        ("[Errno 28] No space left: '/tmp/my server/0af3'", "[Errno 28] No space left: '0af3'"),
        (r"cannot open C:\Users\Ann Lee\b.jpg", "cannot open b.jpg"),
    ],
)
def test_a_message_names_no_folder(message, shown):
    assert anonymous.without_folders(message, Path("/my home/a.jpg")) == shown


def test_versions_follow_the_copies_each_with_its_reason(album):
    best, small, raw = (
        Copy(
            id=n, path=album / f"wall0-view{n}.jpg", kind=kind, width=4, height=3, bytes=9, reason=f"<why {n}"
        )
        for n, kind in enumerate(["best", "resized", "raw"])
    )
    page = DuplicateGroup(copies=[best, small], spare_bytes=2_500_000, versions=[raw])._repr_html_()
    assert re.findall(r"<small>(.*?) · 4 × 3.*?&lt;why (\d)", page) == [
        ("best", "0"),
        ("spare · resized", "1"),
        ("version · raw", "2"),
    ]
    assert len(pictures(page)) == 3 and "2.5 MB to spare" in page
    page = DuplicateGroup(copies=[best], spare_bytes=0, versions=[raw])._repr_html_()
    assert "2 files of one shot" in page and "None is spare." in page and "to spare" not in page
