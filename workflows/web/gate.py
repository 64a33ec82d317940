"""Heavy work takes turns on a few threads. Past a short queue it is refused, so that memory stays bounded."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

from fastapi import HTTPException, Request
from starlette.requests import ClientDisconnect

T = TypeVar("T")


class Gate:
    """For use from the event loop."""

    def __init__(self, workers: int, room: int) -> None:
        self._pool, self._turns, self._room = ThreadPoolExecutor(workers), asyncio.Semaphore(workers), room

    @contextmanager
    def admitted(self) -> Iterator[None]:
        if not self._room:
            raise HTTPException(503, "the server is busy; try again in a moment", {"retry-after": "1"})
        self._room -= 1
        try:
            yield
        finally:
            self._room += 1

    async def in_turn(self, request: Request, work: Callable[..., T], *arguments: Any) -> T:
        """For a request that is admitted. What nobody waits for any more is not begun."""
        async with self._turns:
            if await request.is_disconnected():
                raise ClientDisconnect
            return await asyncio.wrap_future(self._pool.submit(work, *arguments))

    async def run(self, request: Request, work: Callable[..., T], *arguments: Any) -> T:
        with self.admitted():
            return await self.in_turn(request, work, *arguments)

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
