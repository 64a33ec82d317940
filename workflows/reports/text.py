"""Values as text, for terminals, pages and JSON."""

import os
from typing import Any


def printable(text: object) -> str:
    """A file name may hold line breaks, terminal escapes or bytes that are no text: show them escaped."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def jsonable(value: Any) -> Any:
    """The `default` of `json.dumps`, for paths and results."""
    return os.fspath(value) if isinstance(value, os.PathLike) else vars(value)


def percent(chance: float) -> str:
    """Rounded down, so that what falls short of a threshold never shows as reaching it."""
    return f"{min(int(100 * chance), 99)}%"


def joined(*facts: str | None) -> str:
    return " · ".join(filter(None, facts))


def dates(*taken: str | None) -> str:
    return " to ".join(dict.fromkeys(date[:10] for date in taken if date))
