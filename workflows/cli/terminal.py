"""What a shell or a terminal leaves to the program on some systems: encodings and wildcards."""

import glob
import io
import os
import sys

import click


def accept_any_text() -> None:
    """No name may fail a command. Windows gives a pipe or a file a code page; we write UTF-8 there."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper) and stream.encoding.lower() != "utf-8":
            is_ours = os.name == "nt" and not os.environ.get("PYTHONIOENCODING")
            stream.reconfigure(encoding="utf-8" if is_ours else None, errors="backslashreplace")


def with_wildcards(
    context: click.Context, argument: click.Parameter, paths: tuple[str, ...]
) -> tuple[str, ...]:
    """For a list of paths, as Windows' shells expand none. click would expand patterns and names too."""
    if os.name != "nt":
        return paths
    return tuple(found for path in paths for found in _matching(path) or [path])


def _matching(path: str) -> list[str]:
    """No file on Windows has * or ? in its name, but many have brackets."""
    if {"*", "?"}.isdisjoint(path):
        return []
    return sorted(glob.glob(os.path.expanduser(path).replace("[", "[[]")))
