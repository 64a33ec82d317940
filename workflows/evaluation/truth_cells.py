"""A CSV file of ground truth as rows and cells, and what one cell says: a heading, photos or a verdict."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from photolode.core.errors import InputError
from photolode.workflows.evaluation.photo_names import PhotoNames, cut_after_extensions, folded, has_extension

SAMPLED, HEAD = 2000, 50  # rows that decide the layout; the first ones, among which the header is
# What a header calls each column, the surer names first.
PHOTO = (
    r"(?:photo|image|img|picture|file)?(?:path|filename)|(?:photo|image|img|picture|file)(?:name|id)?s?",
    "name|id",
)
LABEL = r"labels?\d*", r"(?:label|class|group|landmark|category|cluster|object|scene|tag)(?:name|id|e?s|\d*)"
LABELS = re.compile("|".join(LABEL))
QUERY = (r"query(?:photo|image|file|path|name|id)?",)
POSITIVE = (r"(?:positive|relevant|match(?:e(?=s))?|good|ok)(?:photo|image|file|path|name|id)?s?\d*",)
IGNORED = (r"(?:ignored?|junk)\d*",)
HEADING = re.compile(rf"(?:{'|'.join([*PHOTO, *LABEL, *QUERY, *POSITIVE, *IGNORED])})\d*")
NEGATIVE = (r"(?:negative|bad)s?\d*",)
VERDICT = r"(?:is)?(?:relevant|relevance|same|correct|judge?ment)", r"(?:is)?(?:match|positive)|label"
NOTHING = {"", "-", "na", "n/a", "#n/a", "nan", "null"}
DITTO = re.compile(r"""[-–— ]*(?:["“”„″〃»^↑]+|''|,,)[-–— ]*|(?:same |see )?as above|同上""", re.IGNORECASE)

_SEPARATORS = ",;\t|"
_SEPARATOR = re.compile(f"[{_SEPARATORS}]")
_VERDICTS = {
    **dict.fromkeys(["1", "yes", "y", "true", "good", "ok", "positive"], "positives"),
    **dict.fromkeys(["0", "no", "n", "false", "bad", "negative"], "negatives"),
    **dict.fromkeys(["junk", "ignore"], "ignored"),
}


class Row(NamedTuple):
    line: int
    cells: list[str]
    unit: str = "line"  # "column" in a table that was turned on its side

    @property
    def place(self) -> str:
        return f"{self.unit} {self.line}"

    def at(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""

    def has(self, column: int) -> bool:
        return folded(self.at(column)) not in NOTHING


def rows_of(text: str, names: PhotoNames) -> Iterator[Row]:
    """Those that are not empty."""
    separator = _separator(text, names)
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    line, unpaired = 1, text.count('"') % 2
    for cells in reader:
        if any(_lies_between_dittos(cell, separator) for cell in cells):
            raise InputError(
                f"""line {line} has a lone '"', which opens a quote; write the value that it stands for"""
            )
        if unpaired and any("\n" in cell for cell in cells):
            raise InputError(f"line {line} opens a quote that is not closed")
        if any(cells := [cell.strip() for cell in cells]):
            yield Row(line, cells)
        line = reader.line_num + 1


def _lies_between_dittos(cell: str, separator: str) -> bool:
    """Two marks typed in a text editor quote all from the end of one cell to the start of another."""
    if "\n" not in cell or separator not in cell:
        return False
    inner = cell if separator == " " else cell.strip(" ")
    return {inner[0], inner[-1]} - {"\n"} == {separator}


def _separator(text: str, names: PhotoNames) -> str:
    """The one that sets photos' names apart."""
    lines = text.split("\n")
    sample = lines[:: len(lines) // SAMPLED + 1]

    def split(own: Sequence[str], separator: str) -> list[list[str]]:
        short = (line for line in own if len(line) < csv.field_size_limit())
        rows = (next(csv.reader([line], delimiter=separator, skipinitialspace=True)) for line in short)
        return [cells for cells in rows if len(cells) > 1]

    def merit(separator: str) -> tuple[bool, int, int, int]:
        heads, rows = split(lines[:HEAD], separator), split(sample, separator)
        headed = any(sum(bool(HEADING.fullmatch(word(cell))) for cell in cells) > 1 for cells in heads)
        named = [next((cell for cell in cells if photos_in(cell, names)), "") for cells in rows]
        mixed = (cell for cells in rows for cell in cells if _SEPARATOR.search(cell))
        broken = sum(  # as "Tower;1.jpg" is, where the separator was missed
            len(photos_in(cell, names)) < 2 and any(map(names.knows, _SEPARATOR.split(cell)))
            for cell in mixed
        )
        strays = sum(other in name for name in named for other in _SEPARATORS)
        return headed, sum(map(bool, named)), -broken, -strays

    merits = {separator: merit(separator) for separator in _SEPARATORS}
    if any(merits[best := max(merits, key=merits.__getitem__)][:2]):
        return best
    return " " if merit(" ")[1] else max(_SEPARATORS, key=text.count)


def word(cell: str) -> str:
    """A heading as the patterns above take it."""
    return re.sub(r"\(.*\)|\[.*\]|[\W_]", "", folded(cell))


def stem(heading: str) -> str:
    """What "Photo 1" and "photo_2" have in common."""
    return word(heading).rstrip("0123456789")


def photos_in(cell: str, names: PhotoNames) -> list[str]:
    """The names in a cell that names a photo, or lists some; else nothing."""
    whole = names.knows(cell)
    if not whole or re.search(r"[/\\]", cell):
        parts = [part.strip(" []'\"") for part in cut_after_extensions(cell.rstrip(" ,;|"))]
        if len(parts) > 1 and all(map(has_extension, parts)) and any(map(names.knows, parts)):
            return parts
    for separator in (*_SEPARATORS, "\n", " "):
        if separator in cell or cell.startswith("["):
            parts = [name for part in cell.split(separator) if (name := part.strip(" []'\""))]
            known = sum(map(names.knows, parts))
            if (known and all(map(has_extension, parts))) or (not whole and 2 * known > len(parts)):
                return parts
    if whole:
        return [cell]
    parts = [name for part in re.split(r"[,;|+&\n]|\sand\s", cell) if (name := part.strip())]
    return parts if all(map(names.knows, parts)) else []


def ends_as_photo(cell: str) -> bool:
    return has_extension(cell.rstrip("]'\" ,;|"))


def verdict(cell: str) -> str | None:
    """The list that a pair with this mark belongs in."""
    with suppress(ValueError):
        cell = f"{float(cell.replace(',', '.')):g}"
    return _VERDICTS.get(folded(cell))
