"""A server's token: where it is kept, and how its owner's other commands find it.

It lies in the collection, or in the user's state folder if the collection cannot keep a secret. A running
server also leaves it in that folder under its port, for a `query --url` that names no collection.
"""

import hashlib
import hmac
import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

from photolode.core.atomic import replacing
from photolode.core.errors import InputError
from photolode.workflows.web import TOKEN_VARIABLE

CHALLENGE, PROOF = "photolode-challenge", "photolode-proof"  # headers of a request and of its refusal

_FORM = re.compile(r"[\w.~+/=-]{16,}", re.ASCII)


def from_environment() -> str:
    """Empty if none is set."""
    if (token := os.environ.get(TOKEN_VARIABLE, "").strip()) and not _FORM.fullmatch(token):
        raise InputError(f"{TOKEN_VARIABLE} needs 16 or more letters, digits or signs of . _ ~ + / = -")
    return token


def of_collection(collection: Path) -> tuple[str, Path | None]:
    """Its token, which is drawn if it has none yet, and the file that keeps it, if any can."""
    for path in _places(collection):
        if token := _read(path):
            return token, path
    token = secrets.token_urlsafe(24)
    return token, next((path for path in _places(collection) if _write(path, token)), None)


@contextmanager
def left_for_clients(token: str, collection: Path, port: int) -> Iterator[None]:
    """While a server runs. Where it cannot be left, `candidates` still finds the collection's own."""
    _write(path := _state_folder() / f"{_name(collection)}.port-{port}", token)
    try:
        yield
    finally:
        with suppress(OSError):
            path.unlink()


def candidates(collection: Path, port: int, only_its_own: bool) -> set[str]:
    """The tokens that a server at `port` may have. Send one only after the server's `proof` of it."""
    left = _state_folder().glob(f"{_name(collection) if only_its_own else '*'}.port-{port}")
    return set(filter(None, map(_read, [*left, *_places(collection)])))


def proof(token: str, challenge: str, address: str, port: int) -> str:
    """That the server which listens there has the token. One elsewhere gains nothing by passing it on."""
    return derived(token, f"proof {address} {port} {challenge}")


def derived(token: str, purpose: str) -> str:
    """A value that tells nothing of the token, nor of the values for other purposes."""
    return hmac.new(token.encode(), purpose.encode(), "sha256").hexdigest()[:32]


def _state_folder() -> Path:
    return platformdirs.user_state_path("photolode", appauthor=False) / "tokens"


def _name(collection: Path) -> str:
    return hashlib.sha256(os.fsencode(collection)).hexdigest()[:16]


def _places(collection: Path) -> list[Path]:
    return [collection / "token", _state_folder() / _name(collection)]


def _is_mine(path: Path) -> bool:
    return os.name != "posix" or path.stat().st_uid == os.geteuid()


def _read(path: Path) -> str | None:
    """A token that others could read or have written is none."""
    with suppress(OSError):
        if _is_mine(path) and (os.name != "posix" or not path.stat().st_mode & 0o077):
            token = path.read_text("utf-8-sig", "replace").strip()
            return token if _FORM.fullmatch(token) else None
    return None


def _write(path: Path, token: str) -> bool:
    """Whether it is now kept in secret. The disk may be full, read-only, or without owners and modes."""
    with suppress(OSError):
        if path.exists() and not _is_mine(path):
            return False
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        path.unlink(missing_ok=True)  # so that the new file does not take on its mode
        with replacing(path) as partial:
            partial.touch(0o600)
            partial.chmod(0o600)
            partial.write_text(f"{token}\n", "utf-8")
        if _read(path) == token:
            return True
        path.unlink()
    return False
