"""Listen, start the first job, and serve until stopped."""

import errno
import ipaddress
import socket
import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, closing, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import uvicorn

from photolode.core.errors import InputError, PhotolodeError, UnwritableError, failure, warn
from photolode.workflows.explorer import Explorer
from photolode.workflows.web import tokens
from photolode.workflows.web.access import Access, tiles_origin
from photolode.workflows.web.app import create_app
from photolode.workflows.web.order import Order
from photolode.workflows.web.permits import Permits
from photolode.workflows.web.site import Site


class SiteServer(uvicorn.Server):
    def __init__(self, site: Site, access: Access, token: str, **logging: Any) -> None:
        config = uvicorn.Config(
            create_app(site, access, token),
            lifespan="off",
            ws="none",
            server_header=False,
            timeout_keep_alive=60,
            timeout_graceful_shutdown=5,  # a browser may hold a connection open without ever using it
            **logging,
        )
        super().__init__(config)
        self._site = site

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._site.monitor.stop()
        await super().shutdown(sockets)


def run(
    collection: Path,
    order: Order | None,
    follow: bool,
    host: str,
    port: int,
    more_names: Sequence[str],
    tiles: str,
    permits: Permits,
    announce: Callable[[str, Path | None], AbstractContextManager[None]],
) -> None:
    """All is checked before a collection is made.

    It serves inside `announce`, which gets the address to open and the file that keeps the token, if any.
    """
    tiles_origin(tiles)
    chosen = tokens.from_environment()
    with _listen(host := host.strip("[] "), port) as listener:
        address, port = listener.getsockname()[:2]
        access = Access.of(host, address, more_names)
        with closing(Site(Explorer.open(collection, create=bool(order)), tiles, permits)) as site:
            token, kept_in = (chosen, None) if chosen else tokens.of_collection(site.photos.folder)
            if not (chosen or kept_in):
                warn(
                    "the token cannot be saved, as the disk is full or read-only; it holds for this run only"
                )
            _begin(site, order, follow)
            server = SiteServer(site, access, token, log_level="warning", access_log=False)
            (warming := threading.Thread(target=site.warm_up)).start()
            with (
                suppress(KeyboardInterrupt),
                tokens.left_for_clients(token, site.photos.folder, port),
                announce(_url(host, address, port, token), kept_in),
            ):
                server.run([listener])
            warming.join()


def _begin(site: Site, order: Order | None, follow: bool) -> None:
    try:
        site.photos.require_writable()
    except UnwritableError:
        follow = False
    if order or site.photos.is_mining_due():
        site.jobs.start(order or Order("mine"))
    site.monitor.start(follow, order.folders if order else ())


def _listen(host: str, port: int) -> socket.socket:
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, *_, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
        listener = socket.create_server(address[:2], family=family, backlog=1024)
    except (socket.gaierror, UnicodeError):
        raise InputError(f"cannot listen on {host!r}: it is no address or known name") from None
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise PhotolodeError(
                f"port {port} is in use; choose another with --port, or any with --port 0"
            ) from None
        raise PhotolodeError(f"cannot listen on {host}, port {port}: {failure(error)}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # else each answer waits 40 ms for an ACK
    return listener


def _url(host: str, address: str, port: int, token: str) -> str:
    name = socket.gethostname() if ipaddress.ip_address(address).is_unspecified else host
    return f"http://{f'[{name}]' if ':' in name else name}:{port}/?{urlencode({'token': token})}"
