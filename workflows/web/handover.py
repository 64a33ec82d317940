"""Give the user an address with the token in it, and show it to no other user of the machine."""

import os
import stat
import sys
import tempfile
import time
import webbrowser
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from html import escape
from pathlib import Path
from threading import Thread

from photolode.core.errors import failure, warn
from photolode.core.windows import discard

_BROWSER_START = 120  # seconds for which the file that leads a browser in is kept


def is_output_private() -> bool:
    """A log file that takes stdout is made so, if it is the user's to change."""
    found = os.fstat(sys.stdout.fileno())
    if os.name != "posix" or not stat.S_ISREG(found.st_mode) or not found.st_mode & 0o077:
        return True
    try:
        os.fchmod(sys.stdout.fileno(), found.st_mode & 0o700)
    except OSError:
        return False
    return not os.fstat(sys.stdout.fileno()).st_mode & 0o077  # some disks keep no modes


@contextmanager
def browser_at(address: str) -> Iterator[None]:
    """Every user can read a browser's command line, so that names a private file which leads to `address`.

    The file lies in the home folder, unhidden: a browser that is a snap may read no other.
    """
    with ExitStack() as leftovers:
        try:
            descriptor, name = tempfile.mkstemp(".html", "photolode-open-", Path.home())
            leftovers.callback(discard, Path(name))
            with open(descriptor, "w", encoding="utf-8") as file:
                file.write(f'<!doctype html><meta http-equiv="refresh" content="0; url={escape(address)}">')
        except OSError as error:
            warn(f"cannot write in {Path.home()} ({failure(error)}), so the browser may ask for the token")
            Thread(target=webbrowser.open, args=[address.partition("?")[0]], daemon=True).start()
        else:
            Thread(target=_open_and_remove, args=[Path(name)], daemon=True).start()
        yield


def _open_and_remove(page: Path) -> None:
    webbrowser.open(page.as_uri())
    time.sleep(_BROWSER_START)
    discard(page)
