"""Ways to keep a command from writing, each where this machine offers it."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from paths import STORED

FORMAT_1 = STORED / "format-1"
PHOTOLODE = Path(sys.executable).with_name("photolode")
IS_ROOT = hasattr(os, "geteuid") and os.geteuid() == 0


def held_to_modes():
    """What to put before a command, so that permissions hold for root as well."""
    if not IS_ROOT:
        return []
    prefix = ["setpriv", "--bounding-set=-dac_override,-dac_read_search,-fowner"]
    if not shutil.which("setpriv") or subprocess.run([*prefix, "true"]).returncode:
        pytest.skip("root may write anywhere")
    return prefix


def run(prefix, *arguments):
    return subprocess.run([*prefix, PHOTOLODE, *arguments], capture_output=True, text=True, timeout=600)


@contextmanager
def small_disk(folder):
    folder.mkdir()
    if not IS_ROOT or subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", folder]).returncode:
        pytest.skip("cannot mount a disk")
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


@contextmanager
def full_disk(disk):
    with suppress(OSError), (disk / "filler").open("wb", 0) as file:
        while True:
            file.write(bytes(4096))
    yield []
    (disk / "filler").unlink()


@contextmanager
def read_only_disk(disk):
    subprocess.run(["mount", "-o", "remount,ro", disk], check=True)
    yield []
    subprocess.run(["mount", "-o", "remount,rw", disk], check=True)


@contextmanager
def no_permission(disk):
    prefix = held_to_modes()
    subprocess.run(["chmod", "-R", "a-w", disk], check=True)
    try:
        yield prefix
    finally:
        subprocess.run(["chmod", "-R", "u+w", disk], check=True)


@contextmanager
def no_room_anywhere(disk):
    """Not in the temporary folder, nor in numba's cache."""
    yield ["sh", "-c", 'ulimit -f 0; exec "$@"', "sh"]
