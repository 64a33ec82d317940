"""Ground truth in a CSV file: photos with labels, or queries with what they should find.

The collection tells what a file cannot: the separator is the one that sets photos' names apart, and a
column holds photos if its cells name some. Where two readings remain, the user is asked to choose.
"""

import csv
import io
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from photolode.core.errors import InputError
from photolode.workflows.photo_names import PhotoNames, folded, has_extension

_SEPARATORS = ",;\t|"
_SAMPLED, _HEAD = 2000, 50  # rows that decide the layout; the first ones, among which the header is
# What a header calls each column, the surer names first.
_PHOTO = (
    r"(?:photo|image|img|picture|file)?(?:path|filename)|(?:photo|image|img|picture|file)(?:name|id)?",
    "name|id",
)
_LABEL = "label", r"(?:label|class|group|landmark|category|cluster|object|scene|tag)(?:name|id)?"
_QUERY = (r"query(?:photo|image|file|path|name|id)?",)
_POSITIVE = (r"(?:positive|relevant|match(?:e(?=s))?|good|ok)(?:photo|image|file|path|name|id)?s?\d*",)
_IGNORED = (r"(?:ignored?|junk)\d*",)
_NEGATIVE = (r"(?:negative|bad)s?\d*",)
_VERDICT = (r"label|relevant|relevance|match|positive|same|correct|judge?ment",)
_VERDICTS = {
    **dict.fromkeys(["1", "1.0", "yes", "y", "true", "good", "ok", "positive"], "positives"),
    **dict.fromkeys(["0", "0.0", "no", "n", "false", "bad", "negative"], "negatives"),
    **dict.fromkeys(["junk", "ignore"], "ignored"),
}
_NO_LABEL = {"", "-", "na", "n/a", "#n/a", "nan", "null"}
_CHOOSE = "choose with --columns PHOTO,LABEL or --columns QUERY,POSITIVE, by header or by number from 1"


@dataclass
class Lists:
    positives: list[str] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    negatives: list[str] = field(default_factory=list)  # as every photo is that is not listed


class Table(NamedTuple):
    """One of the two is empty."""

    groups: dict[str, list[str]]
    queries: dict[str, Lists]


class _Row(NamedTuple):
    line: int
    cells: list[str]

    def at(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


def read(path: Path, text: str, names: PhotoNames, columns: Sequence[str] | None) -> Table:
    try:
        return _Sheet(list(_rows(text, _separator(text, names))), names).table(columns)
    except (InputError, csv.Error) as error:
        raise InputError(f"{path}: {error}") from None


def _rows(text: str, separator: str) -> Iterator[_Row]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    line = 1
    for cells in reader:
        if any("\n" in cell for cell in cells) and text.count('"') % 2:
            raise InputError(f"line {line} opens a quote that is not closed")
        if any(cells := [cell.strip() for cell in cells]):
            yield _Row(line, cells)
        line = reader.line_num + 1


def _separator(text: str, names: PhotoNames) -> str:
    lines = text.split("\n")
    sample = [line for line in lines[:: len(lines) // _SAMPLED + 1] if len(line) < csv.field_size_limit()]

    def merit(separator: str) -> tuple[int, int]:
        rows = (next(csv.reader([line], delimiter=separator, skipinitialspace=True)) for line in sample)
        named = [next(filter(names.knows, cells), "") for cells in rows if len(cells) > 1]
        return sum(map(bool, named)), -sum(other in name for name in named for other in _SEPARATORS)

    merits = {separator: merit(separator) for separator in _SEPARATORS}
    if merits[best := max(merits, key=merits.__getitem__)][0]:
        return best
    if merit(" ")[0]:
        return " "
    return max(_SEPARATORS, key=text.count)  # the photos may still be in a list, or in rows not sampled


def _word(cell: str) -> str:
    return re.sub(r"\(.*\)|\[.*\]|[\W_]", "", folded(cell))


class _Sheet:
    def __init__(self, rows: list[_Row], names: PhotoNames) -> None:
        self._names, self._rows = names, rows
        sample = rows[:: len(rows) // _SAMPLED + 1]
        self._named = Counter(n for row in sample for n, cell in enumerate(row.cells) if self._photos(cell))
        if not self._named:
            example = f", such as {rows[-1].cells[0]!r} in line {rows[-1].line}" if rows else ""
            raise InputError(f"no cell names a photo of the collection{example}")
        self._header, self._start = _Row(0, []), 0

    def table(self, chosen: Sequence[str] | None) -> Table:
        self._find_header(chosen or ())
        if chosen:
            first, second = map(self._chosen, chosen)
            if self._holds_photos(second, first):
                return self._queries(first, {second: "positives"}, None)
            return self._groups(first, second)
        if query := self._called(_QUERY):
            lists = self._lists(query[0])
            if lists:
                verdicts = [n for n in self._called(_VERDICT) if n not in lists]
                return self._queries(query[0], lists, verdicts[0] if verdicts else None)
        labels = self._called(_LABEL)
        candidates = [n for n in sorted(self._named) if n not in labels] or sorted(self._named)
        photo = self._photo_column(candidates)
        if labels := [n for n in labels if n != photo]:
            others = [n for n in candidates if n != photo and self._holds_photos(n, photo)]
            if others and all(folded(row.at(labels[0])) in _VERDICTS for row in self._sample):
                photo, other, *_ = sorted([photo, *others])
                return self._queries(photo, {other: "positives"}, labels[0])
            return self._groups(photo, self._only(labels))
        rest = [n for n in self._filled if n != photo]
        if rest and all(self._holds_photos(n, photo) for n in rest):
            if not self._extended(photo) and all(row.at(rest[0]).isdigit() for row in self._sample):
                raise InputError(
                    "its numbers may be labels or photos; add the header photo,label or query,positive"
                )
            photo, *rest = self._filled
            return self._queries(photo, dict.fromkeys(rest, "positives"), None)
        return self._groups(photo, self._only(rest))

    def _find_header(self, chosen: Sequence[str]) -> None:
        """Above the first photo, the row with most of the words that headers use. Titles come before it."""
        known = "|".join([*_PHOTO, *_LABEL, *_QUERY, *_POSITIVE, *_IGNORED])
        words, best = {_word(name) for name in chosen if not name.isdigit()}, (0, 0)
        for n, row in enumerate(islice(self._rows, _HEAD)):
            if any(has_extension(cell) and self._photos(cell) for cell in row.cells):
                break
            if all(self._photos(row.at(column)) for column, _ in self._named.most_common(1)):
                break
            own = list(map(_word, row.cells))
            merit = sum(word in words for word in own), sum(bool(re.fullmatch(known, word)) for word in own)
            if any(merit) and merit >= best and sum(map(bool, own)) > 1:
                self._header, self._start, best = row, n + 1, merit
        heading = list(map(_word, self._header.cells))
        self._rows = [  # a header recurs where files were joined
            row
            for row in self._rows[self._start :]
            if not heading or row.at(0) != self._header.at(0) or list(map(_word, row.cells)) != heading
        ]
        sample = self._rows[:: len(self._rows) // _SAMPLED + 1]
        self._sample = [row for row in sample if any(self._photos(row.at(n)) for n in self._named)]
        self._filled = sorted({n for row in self._sample for n, cell in enumerate(row.cells) if cell})

    def _photos(self, cell: str) -> list[str]:
        """The names in a cell that names a photo, or lists some; else nothing."""
        for separator in (*_SEPARATORS, "\n", " "):
            parts = [name for part in cell.split(separator) if (name := part.strip(" []'\""))]
            if len(parts) > 1 and any(map(self._names.knows, parts[:-1])) and not self._is_one(cell, parts):
                return parts
        return [cell] if self._names.knows(cell) else []

    def _is_one(self, cell: str, parts: Sequence[str]) -> bool:
        """`tower copy.jpg` is one name, even beside a photo that is called `tower`."""
        return has_extension(parts[-1]) != has_extension(parts[0]) or (
            self._names.knows(cell) and not any("/" in part or "\\" in part for part in parts[1:])
        )

    def _called(self, patterns: Sequence[str]) -> list[int]:
        words = list(map(_word, self._header.cells))
        found = ([n for n, word in enumerate(words) if re.fullmatch(pattern, word)] for pattern in patterns)
        return next(filter(None, found), [])

    def _chosen(self, name: str) -> int:
        words = list(map(_word, self._header.cells))
        if words.count(_word(name)) == 1:
            return words.index(_word(name))
        if name.isdecimal() and int(name) - 1 in self._filled:
            return int(name) - 1
        raise InputError(f"no one column is {name!r}; those with values are {self._shown(self._filled)}")

    def _shown(self, columns: Sequence[int]) -> str:
        row = self._header if self._header.cells else self._sample[0]
        return ", ".join(f"{n + 1} ({row.at(n)!r})" for n in columns[:10])

    def _extended(self, column: int) -> bool:
        return any(has_extension(row.at(column).rstrip("]'\"")) for row in self._sample)

    def _holds_photos(self, column: int, beside: int) -> bool:
        """Labels such as 1, 2, 3 name photos too if these are called 1.jpg, 2.jpg, 3.jpg."""
        if column not in self._named or column in self._called(_LABEL):
            return False
        cells = [row.at(column) for row in self._sample if row.at(column)]
        bare_numbers = self._extended(beside) and all(cell.isdigit() for cell in cells)
        mostly = 2 * sum(bool(self._photos(cell)) for cell in cells) > len(cells)
        return self._extended(column) or (mostly and not bare_numbers)

    def _photo_column(self, candidates: Sequence[int]) -> int:
        """Of a path and a bare name for each photo, the path says more."""

        def merit(n: int) -> tuple[bool, bool, bool, int]:
            paths = any(re.search(r"[/\\]", row.at(n)) for row in self._sample)
            return self._extended(n), n in self._called(_PHOTO), paths, self._named[n]

        return max(candidates, key=merit)

    def _only(self, labels: Sequence[int]) -> int:
        if not labels:
            raise InputError("it has photos but no labels; add a column of them")
        if len(labels) > 1:
            raise InputError(f"the label may be in any of the columns {self._shown(labels)}; {_CHOOSE}")
        return labels[0]

    def _lists(self, query: int) -> dict[int, str]:
        """The columns of photos beside the queries', and the field of `Lists` for each."""
        ignored = dict.fromkeys(self._called(_IGNORED), "ignored")
        others = [n for n in self._filled if n not in (query, *ignored, *self._called(_NEGATIVE))]
        photos = [n for n in others if self._holds_photos(n, query)]
        named = [n for n in self._called(_POSITIVE) if n in self._named and n not in self._called(_VERDICT)]
        named += [n for n in self._called(_POSITIVE) if n in photos and n not in named]
        if not named and len(photos) > 1 and all(map(self._header.at, photos[1:])):
            raise InputError(f"the positives may be in any of the columns {self._shown(photos)}; {_CHOOSE}")
        unheaded = [n for n in photos if not self._header.at(n)]
        return (
            dict.fromkeys([*(named or photos), *unheaded], "positives") | ignored if named or photos else {}
        )

    def _body(self, photo: int, other: int) -> Iterator[_Row]:
        """Without a known header, a title or header is told from a missing photo by having nothing of one."""
        values, begun = Counter(row.at(other) for row in self._rows), bool(self._header.cells)
        for row in self._rows:
            name, value = row.at(photo), row.at(other)
            begun = begun or self._names.knows(name) or bool(self._photos(value) and has_extension(value))
            if begun or has_extension(name) or (value and (values[value] > 1 or re.search(r"\d", name))):
                yield row

    def _groups(self, photo: int, label: int) -> Table:
        groups, spelling = defaultdict(list), dict[str, str]()
        for row in self._body(photo, label):
            name, value = row.at(photo), " ".join(row.at(label).split())
            if folded(value) in _NO_LABEL:
                if self._names.knows(name) or has_extension(name):
                    self._names.leave_out(name, f"has no label in line {row.line}")
            elif name:
                groups[spelling.setdefault(folded(value), value)] += self._photos(name) or [name]
            else:
                self._names.leave_out(value, f"labels no photo in line {row.line}")
        if not groups:
            raise InputError("it has photos but no labels; add a column of them")
        return Table(groups, {})

    def _queries(self, query: int, lists: dict[int, str], verdict: int | None) -> Table:
        queries, spelling = defaultdict[str, Lists](Lists), dict[str | int, str]()
        for row in self._body(query, min(lists)):
            cells = {n: cell for n in lists if folded(cell := row.at(n)) not in _NO_LABEL}
            if not (image := row.at(query)):
                for cell in cells.values():
                    self._names.leave_out(cell, f"has no query in line {row.line}")
            elif cells or self._names.knows(image) or has_extension(image):
                own = queries[spelling.setdefault(self._names.identity(image), image)]
                for n, cell in cells.items():
                    kind = lists[n] if verdict is None or lists[n] == "ignored" else _judged(row, verdict)
                    getattr(own, kind).extend(self._photos(cell) or [cell])
        return Table({}, queries)


def _judged(row: _Row, column: int) -> str:
    if not (kind := _VERDICTS.get(folded(row.at(column)))):
        raise InputError(f"line {row.line} judges its pair as {row.at(column)!r}; expected 1, 0 or junk")
    return kind
