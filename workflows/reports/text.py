"""Results as short text, for terminals and pages alike."""

from photolode.workflows.results import Landmark, Place


def printable(text: object) -> str:
    """A file name may hold line breaks, terminal escapes or bytes that are no text: show them escaped."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def place(where: Place | None) -> str:
    return f"{where.latitude:.5f}, {where.longitude:.5f}" if where else ""


def dates(mark: Landmark) -> str:
    return " to ".join(dict.fromkeys(date[:10] for date in (mark.first_taken, mark.last_taken) if date))
