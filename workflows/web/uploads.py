"""Query photos that were sent to the server. The latest are kept for a while, for boxes and matches."""

import asyncio
import secrets
import tempfile
from collections import OrderedDict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cached_property
from pathlib import Path

from fastapi import HTTPException, Request

from photolode.core.errors import NotFoundError
from photolode.core.windows import discard
from photolode.workflows.web import MAX_UPLOAD
from photolode.workflows.web.schemas import Upload

KEPT, KEPT_BYTES = 100, 1_000_000_000
PATIENCE = 30  # seconds without a byte


class Uploads:
    """It is changed from the event loop alone."""

    def __init__(self) -> None:
        self._kept: OrderedDict[str, Upload] = OrderedDict()

    @cached_property
    def _folder(self) -> tempfile.TemporaryDirectory[str]:
        """Made for the first upload, so that a server also starts on a full disk."""
        return tempfile.TemporaryDirectory(prefix="photolode-", ignore_cleanup_errors=True)

    def __getitem__(self, key: str) -> Upload:
        if not (found := self._kept.get(key)):
            raise NotFoundError("that upload is no longer kept; choose the photo again")
        return found

    def path(self, key: str) -> Path:
        return Path(self._folder.name, self[key].id)

    @asynccontextmanager
    async def received(self, request: Request) -> AsyncIterator[Path]:
        """The request's body as a file, whose name is its id. It is removed unless the block keeps it."""
        too_large = HTTPException(413, f"a photo may have at most {MAX_UPLOAD // 1_000_000} MB")
        if int(request.headers.get("content-length", 0)) > MAX_UPLOAD:
            raise too_large
        if request.headers.get("content-type", "").lower().startswith("multipart/"):
            raise HTTPException(415, "send the photo's bytes as the whole body, not as a form")
        path, chunks = Path(self._folder.name, secrets.token_hex(12)), request.stream()
        try:
            with path.open("wb") as file:
                while chunk := await _next(chunks):
                    if file.tell() + len(chunk) > MAX_UPLOAD:
                        raise too_large
                    file.write(chunk)
            yield path
        finally:
            if path.name not in self._kept:
                discard(path)

    def keep(self, upload: Upload) -> None:
        self._kept[upload.id] = upload
        while len(self._kept) > KEPT or sum(own.bytes for own in self._kept.values()) > KEPT_BYTES:
            discard(Path(self._folder.name, self._kept.popitem(last=False)[0]))

    def close(self) -> None:
        if "_folder" in vars(self):
            self._folder.cleanup()


async def _next(chunks: AsyncIterator[bytes]) -> bytes:
    try:
        async with asyncio.timeout(PATIENCE):
            return await anext(chunks, b"")
    except TimeoutError:
        raise HTTPException(408, f"the upload stalled for {PATIENCE} s") from None
