"""Listen, start the first job, and serve until stopped."""

import errno
import ipaddress
import socket
import threading
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import urlencode

import uvicorn

from photolode.core.errors import InputError, PhotolodeError
from photolode.pipeline.scan import failure
from photolode.pipeline.store import Store
from photolode.workflows.mining import mining_state
from photolode.workflows.web.access import Access, tiles_origin
from photolode.workflows.web.app import create_app
from photolode.workflows.web.jobs import Order
from photolode.workflows.web.site import Site


def run(
    collection: Path,
    order: Order | None,
    host: str,
    port: int,
    more_names: Sequence[str],
    token: str,
    tiles: str,
    announce: Callable[[str], None],
) -> None:
    """All is checked before a collection is made. `announce` gets the address to open."""
    tiles_origin(tiles)
    with _listen(host := host.strip("[] "), port) as listener:
        address, port = listener.getsockname()[:2]
        access = Access.of(host, address, more_names, token)
        with closing(Site(Store.open(collection, create=bool(order)), tiles)) as site:
            with site.store.transaction() as db:
                unmined = mining_state(db) == "never"
            if order or unmined:
                site.jobs.start(order or Order("mine"))
            config = uvicorn.Config(
                create_app(site, access),
                lifespan="off",
                ws="none",
                log_level="warning",
                access_log=False,
                server_header=False,
                timeout_keep_alive=60,
                timeout_graceful_shutdown=5,
            )
            (warming := threading.Thread(target=site.warm_up)).start()
            with suppress(KeyboardInterrupt):
                threading.Thread(
                    target=announce, args=[_url(host, address, port, access)], daemon=True
                ).start()
                uvicorn.Server(config).run([listener])
            warming.join()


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


def _url(host: str, address: str, port: int, access: Access) -> str:
    name = socket.gethostname() if ipaddress.ip_address(address).is_unspecified else host
    query = f"?{urlencode({'token': access.token})}" if access.token else ""
    return f"http://{f'[{name}]' if ':' in name else name}:{port}/{query}"
