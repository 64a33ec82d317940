"""The real server and a real browser, for the benchmarks and the tests."""

import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import httpx
from playwright.sync_api import Browser, sync_playwright
from program import COMMAND

_QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@dataclass
class Server:
    process: subprocess.Popen[str]
    url: str  # as it was printed, with the token
    http: httpx.Client

    def get(self, path: str, **query: Any) -> Any:
        answer = self.http.get(f"/api{path}", params=query)
        assert answer.is_success, answer.text
        return answer.json()

    def settle(self) -> dict[str, Any] | None:
        """Wait for the background job, and return it."""
        while (job := self.get("/activity")["job"]) and job["running"]:
            time.sleep(0.1)
        return job


def client_options(url: str) -> dict[str, Any]:
    """For an httpx client of the server that printed this address."""
    headers = {"authorization": f"Bearer {httpx.URL(url).params['token']}"}
    return {"base_url": url.partition("?")[0], "headers": headers, "timeout": 300, "trust_env": False}


@contextmanager
def serving(*arguments: object, **options: Any) -> Iterator[Server]:
    """`photolode serve` on a free port; `options` are those of `Popen`."""
    command = [COMMAND, "serve", "--port", "0", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            assert process.stdout
            url = process.stdout.readline().rstrip().removeprefix("Photolode is at ")
            assert url, "the server did not start"
            with httpx.Client(**client_options(url)) as http:
                yield Server(process, url, http)
        finally:
            process.terminate()


@contextmanager
def chromium() -> Iterator[Browser]:
    """The system's, or else the one that `playwright install chromium` fetched."""
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=_QUIET)
