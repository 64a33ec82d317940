"""The installed `photolode` command, run as a user would."""

import shutil
import subprocess
import sysconfig
from pathlib import Path

COMMAND = Path(sysconfig.get_path("scripts"), "photolode")


def run(*arguments: object) -> bytes:
    """What it prints."""
    return subprocess.check_output([COMMAND, *map(str, arguments)])


def index_afresh(photos: Path, collection: Path, *flags: object) -> Path:
    shutil.rmtree(collection, ignore_errors=True)
    run("index", photos, "-c", collection, *flags)
    return collection
