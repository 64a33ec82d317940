"""`query --url`: the searches of a `Collection`, answered by a running server."""

import http.client
import json
import os
import secrets
import threading
import time
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlencode, urlsplit

from photolode.core.errors import InputError, NotFoundError, PhotolodeError
from photolode.core.types import Progress, StrPath
from photolode.pipeline.media.decode import Preview
from photolode.pipeline.media.scan import failure
from photolode.workflows.reading.inputs import as_box, files_of, query_file
from photolode.workflows.reports.text import printable
from photolode.workflows.results import Answer, Hit
from photolode.workflows.web import MAX_HITS, MAX_UPLOAD, TOKEN_VARIABLE, tokens

_PATIENCE = 300  # seconds, for an answer or for a busy server
_CONNECTIONS: dict[str, type[http.client.HTTPConnection]] = {
    "http": http.client.HTTPConnection,
    "https": http.client.HTTPSConnection,
}


class Client:
    def __init__(self, url: str, collection: Path | None = None, only_that: bool = False) -> None:
        """`url` as `serve` prints it, or as a browser shows it.

        Without a token there or in the environment, it takes that of the user's own server at this port, or
        that of `collection`. With `only_that`, the server must be that collection's.
        """
        try:
            parts = urlsplit(url.strip() if "://" in url else f"http://{url.strip()}")
            kind = _CONNECTIONS[parts.scheme]
            if not (host := (parts.hostname or "").encode("idna").decode()):
                raise ValueError
            self._connection = kind(host, parts.port or kind.default_port, timeout=_PATIENCE)
        except (ValueError, LookupError, http.client.InvalidURL):
            raise InputError(f"--url takes an address such as http://127.0.0.1:8765, got {url!r}") from None
        self._name, self._lock = f"{parts.scheme}://{parts.netloc}", threading.Lock()
        token = parse_qs(parts.query).get("token", [os.environ.get(TOKEN_VARIABLE, "")])[0].strip()
        self._token, self._expected = ascii(token)[1:-1], collection if only_that else None
        self._stored = (
            tokens.candidates(collection, self._connection.port, only_that)
            if collection and not token
            else None
        )
        self._sizes: dict[int, tuple[int, int]] = {}

    def close(self) -> None:
        self._connection.close()

    def query(self, image: StrPath, *, box: Sequence[float] | None = None, k: int) -> list[Hit]:
        asked: dict[str, Any] = {"box": ",".join(map(str, as_box(box)))} if box else {}
        if k > MAX_HITS:
            raise PhotolodeError(f"a server gives at most {MAX_HITS:,} hits")
        with query_file(image) as path:
            if os.path.getsize(path) > MAX_UPLOAD:
                raise InputError(f"{path} is above a server's limit of {MAX_UPLOAD // 1_000_000} MB")
            body = Path(path).read_bytes()
        reply = self._ask("POST", f"/api/search?{urlencode(asked | {'k': k, 'name': printable(path)})}", body)
        try:
            hits = json.loads(reply)["hits"]
            self._sizes |= {hit["id"]: (hit["width"], hit["height"]) for hit in hits}
            return list(map(_hit, hits))
        except (ValueError, LookupError, TypeError):
            raise PhotolodeError(f"{self._name} is no Photolode server") from None

    def query_many(self, images: Sequence[StrPath], *, k: int, progress: Progress) -> list[Answer]:
        paths, found = [path for image in images for path in files_of(image, progress)], []
        for path in paths:
            try:
                found.append(Answer(query=path, hits=self.query(path, k=k), error=None))
            except (InputError, OSError) as error:
                found.append(Answer(query=path, hits=[], error=str(error)))
            progress("Searching", len(found), len(paths))
        return found

    def thumbnail(self, photo: int) -> Preview | None:
        """Of one of the hits so far."""
        try:
            return Preview(self._ask("GET", f"/api/photos/{photo}/thumbnail"), *self._sizes[photo])
        except NotFoundError:
            return None

    def _ask(self, method: str, path: str, body: bytes | None = None) -> bytes:
        deadline = time.monotonic() + _PATIENCE
        while True:
            try:
                with self._lock:
                    if self._stored is not None and not self._connection.sock:
                        self._token = self._proven_token(self._stored)
                    headers = {"authorization": f"Bearer {self._token}"} if self._token else {}
                    self._connection.request(method, path, body, headers)
                    response = self._connection.getresponse()
                    reply = response.read()
            except OSError as error:
                cause = f"cannot reach {self._name}: {failure(error)}; `photolode serve` prints its address"
                raise PhotolodeError(cause) from None
            except http.client.HTTPException:
                raise PhotolodeError(f"{self._name} is no Photolode server") from None
            if response.status == 200:
                return reply
            if response.status != 503 or not response.getheader("retry-after") or time.monotonic() > deadline:
                raise self._refusal(response.status, reply, method)
            time.sleep(1)

    def _proven_token(self, stored: set[str]) -> str:
        """Anyone may listen at a port, so a stored token goes only over a connection that has proved it."""
        self._connection.connect()
        challenge, peer = secrets.token_hex(16), self._connection.sock.getpeername()[:2]
        self._connection.request("HEAD", "/api/status", headers={tokens.CHALLENGE: challenge})
        with self._connection.getresponse() as response:
            response.read()
        for token in stored if self._connection.sock else ():
            if response.getheader(tokens.PROOF) == tokens.proof(token, challenge, *peer):
                return token
        if self._expected:
            self._connection.close()
            raise PhotolodeError(
                f"{self._name} does not prove that it serves {self._expected}; leave out -c, or set "
                f"{TOKEN_VARIABLE} to the server's token"
            )
        return ""

    def _refusal(self, status: int, reply: bytes, method: str) -> PhotolodeError:
        try:
            cause = str(json.loads(reply)["detail"])
        except (ValueError, LookupError, TypeError):
            return PhotolodeError(f"{self._name} answers with status {status}, and is no Photolode server")
        if status == 400:
            return InputError(cause)
        return (NotFoundError if (status, method) == (404, "GET") else PhotolodeError)(
            f"{self._name}: {cause}"
        )


def _hit(given: dict[str, Any]) -> Hit:
    """The server may be newer or older, so a field that `Hit` gains needs a default."""
    typed: dict[str, Any] = {
        "path": Path(given["path"]),
        "paths": list(map(Path, given["paths"])),
        "region": given["region"] and tuple(given["region"]),
        "outline": given["outline"] and list(map(tuple, given["outline"])),
    }
    return Hit(**{field.name: given[field.name] for field in fields(Hit) if field.name in given} | typed)
