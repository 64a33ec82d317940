"""Who is answered, and what is refused."""

import asyncio
import http.client
import socket
from contextlib import ExitStack, closing

import httpx
import pytest
from conftest import photolode
from serving import client_options
from serving_here import serving_here

from photolode.workflows.web import MAX_UPLOAD, uploads
from photolode.workflows.web.access import Access
from photolode.workflows.web.site import SEARCHES


def begin_upload(server, path="/api/search", **headers):
    connection = http.client.HTTPConnection("127.0.0.1", server.http.base_url.port, timeout=20)
    connection.putrequest("POST", path)
    connection.putheader("authorization", server.http.headers["authorization"])
    for name, value in headers.items():
        connection.putheader(name.replace("_", "-"), value)
    connection.endheaders()
    return connection


@pytest.mark.parametrize(
    ("host", "status"),
    [("localhost:1", 200), ("[::1]", 200), ("photos.example", 403), ("localhost.example", 403), ("", 403)],
)
def test_only_its_own_names_are_answered(server, host, status):
    assert server.url.startswith("http://127.0.0.1:")
    for path in ("/", "/api/status", "/static/app.js"):
        assert server.http.get(path, headers={"host": host}).status_code == status


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "https://photos.example"},
        {"origin": "null"},
        {"origin": "http://127.0.0.1:1"},
        {"sec-fetch-site": "same-site"},
    ],
)
def test_another_sites_page_can_neither_write_nor_read(server, headers):
    before = server.get("/landmarks")
    path = f"/api/landmarks/{before['landmarks'][0]['id']}"
    assert server.http.patch(path, json={"name": "theirs"}, headers=headers).status_code == 403
    assert server.http.post("/api/jobs", json={"task": "mine"}, headers=headers).status_code == 403
    assert server.http.get("/api/photos/1/thumbnail", headers=headers).status_code == 403
    assert server.get("/landmarks") == before


def test_another_site_may_link_to_a_page(server):
    answer = server.http.get(
        "/landmarks", headers={"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"}
    )
    assert answer.status_code == 200 and "default-src 'self'" in answer.headers["content-security-policy"]


@pytest.mark.parametrize("path", ["/static/%2e%2e/app.py", "/static/..%2fapp.py", "/api/photos/%2e%2e/file"])
def test_nothing_is_served_by_path(server, path):
    assert server.http.get(path).status_code in (404, 422)


def test_the_names_beyond_this_machine():
    assert not Access.of("localhost", "127.0.0.1", []).knows("192.0.2.7:8765")
    exposed = Access.of("0.0.0.0", "0.0.0.0", [])
    assert exposed.knows("192.0.2.7:8765") and not exposed.knows("photos.example")
    assert Access.of("127.0.0.1", "127.0.0.1", ["Photos.Example"]).knows("photos.example:443")


@pytest.mark.parametrize("path", ["/api/search", "/api/uploads"])
def test_a_large_upload_is_refused_before_it_is_sent(server, path):
    with closing(begin_upload(server, path, content_length=MAX_UPLOAD + 1)) as connection:
        answer = connection.getresponse()
        assert answer.status == 413 and b"256 MB" in answer.read()


def test_an_upload_of_no_stated_size_is_refused_at_the_limit(server):
    with closing(begin_upload(server, transfer_encoding="chunked")) as connection:
        for _ in range(MAX_UPLOAD // 2**20 + 1):
            connection.send(b"100000\r\n" + bytes(2**20) + b"\r\n")
        assert connection.getresponse().status == 413


def test_a_silent_client_does_not_keep_the_server_from_stopping(filled, monkeypatch):
    monkeypatch.setattr(uploads, "PATIENCE", 3600)
    with ExitStack() as clients:
        with serving_here(filled.status().collection) as own:
            silent = clients.enter_context(closing(begin_upload(own, content_length=1000)))
            assert own.get("/status")["photos"]
        assert silent.getresponse().status >= 500


def test_other_wrong_bodies(server):
    assert server.http.post("/api/search", files={"file": b"photo"}).status_code == 415
    assert server.http.patch("/api/landmarks/1", json={"name": "x" * 70_000}).status_code == 413
    for body in (b"{", b"[]", b'{"name": 3}', b"\xff", b'{"name": "\\ud800"}'):
        answer = server.http.patch(
            "/api/landmarks/1", content=body, headers={"content-type": "application/json"}
        )
        assert answer.is_client_error and answer.json()["detail"]


def test_overload_is_refused_and_passes(server):
    waiting = [begin_upload(server, content_length=1000) for _ in range(SEARCHES)]
    assert server.get("/status")["photos"]
    refused = server.http.get("/api/search?photo=1")
    for connection in waiting:
        connection.close()
    assert refused.status_code == 503 and refused.headers["retry-after"]

    async def crowd():
        async with httpx.AsyncClient(**client_options(server.url)) as web:
            return await asyncio.gather(*(web.get("/api/search?photo=1") for _ in range(16)))

    alone = server.get("/status") and server.get("/search", photo=1)
    assert [answer.json() for answer in asyncio.run(crowd())] == [alone] * 16


def test_a_port_in_use_gets_one_line_and_makes_no_collection(album, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = photolode("serve", album, "-c", tmp_path / "c.lode", "--port", port)
    assert done.returncode == 1 and f"port {port} is in use" in done.stderr and done.stderr.count("\n") == 1
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "no collection"),
        (["missing"], "missing"),
        ([".", "--tiles", "tiles.png"], "--tiles takes"),
        ([".", "--allow-host", "a b"], "--allow-host takes"),
        (["--model", "none"], "name a folder"),
    ],
)
def test_a_wrong_start_is_told_the_cause(tmp_path, arguments, cause):
    done = photolode("serve", *arguments, "-c", "c.lode", "--port", 0, cwd=tmp_path)
    assert done.returncode in (1, 2) and cause in done.stderr and not list(tmp_path.iterdir())
