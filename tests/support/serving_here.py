"""The web app on a thread of this process, whose kernels are loaded already."""

import socket
import threading
from contextlib import closing, contextmanager

import httpx
from serving import Server, client_options

from photolode.workflows.explorer import Explorer
from photolode.workflows.web import TILES, tokens
from photolode.workflows.web.access import Access
from photolode.workflows.web.permits import READING
from photolode.workflows.web.server import SiteServer
from photolode.workflows.web.site import Site


@contextmanager
def serving_here(collection, port=0, follow=False, permits=READING):
    """As `serving("-c", collection, "--no-follow")`, but it does not mine, and has no process."""
    with (
        socket.create_server(("127.0.0.1", port)) as listener,
        closing(Site(Explorer.open(collection), TILES, permits)) as site,
    ):
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        token, _ = tokens.of_collection(site.photos.folder)
        server = SiteServer(site, Access.of("127.0.0.1", "127.0.0.1", []), token, log_config=None)
        site.monitor.start(follow)
        thread = threading.Thread(target=server.run, args=[[listener]])
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/?token={token}"
        thread.start()
        try:
            with httpx.Client(**client_options(url)) as http:
                yield Server(None, url, http)
        finally:
            server.should_exit = True
            thread.join()
