"""Make what was written outlast a power cut."""

import os
import sys
from contextlib import suppress


def to_disk(descriptor: int) -> None:
    """On macOS, `fsync` leaves the data in the drive's own cache, which may write it in any order."""
    os.fsync(descriptor)
    if sys.platform == "darwin":
        import fcntl

        with suppress(OSError):  # network shares do not offer it
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
