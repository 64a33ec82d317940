"""What only some systems offer."""

import os
import sys
import tempfile
from pathlib import Path

import pytest

IS_WINDOWS = os.name == "nt"
# A name that is no Unicode, where there can be one.
NO_UNICODE = os.fsdecode(b"caf\xe9") if sys.platform == "linux" else "caf\xe9"


def _can_link():
    """Windows keeps that from most users, and Wine only pretends."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            (link := Path(folder, "link")).symlink_to("nothing")
        except OSError:
            return False
        return link.is_symlink()


CAN_LINK = _can_link()
needs_links = pytest.mark.skipif(not CAN_LINK, reason="makes symbolic links")
needs_attributes = pytest.mark.skipif(not hasattr(os, "setxattr"), reason="sets extended attributes")


def posix_only(what):
    return pytest.mark.skipif(IS_WINDOWS, reason=f"Windows has no {what}")


def windows_only(what):
    return pytest.mark.skipif(not IS_WINDOWS, reason=f"only Windows has {what}")
