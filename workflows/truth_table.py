"""Ground truth in a CSV file: photos with labels, or queries with what they should find.

The collection tells what a file cannot: the separator is the one that sets photos' names apart, and a
column holds photos if its cells name some. Where two readings remain, the user is asked to choose.
"""

import csv
import io
import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from photolode.core.errors import InputError
from photolode.workflows.photo_names import PhotoNames, folded, has_extension

_SEPARATORS = ",;\t|"
_SAMPLED, _HEAD = 2000, 50  # rows that decide the layout; the first ones, among which the header is
# What a header calls each column, the surer names first.
_PHOTO = (
    r"(?:photo|image|img|picture|file)?(?:path|filename)|(?:photo|image|img|picture|file)(?:name|id)?s?",
    "name|id",
)
_LABEL = "label", r"(?:label|class|group|landmark|category|cluster|object|scene|tag)(?:name|id)?"
_QUERY = (r"query(?:photo|image|file|path|name|id)?",)
_POSITIVE = (r"(?:positive|relevant|match(?:e(?=s))?|good|ok)(?:photo|image|file|path|name|id)?s?\d*",)
_IGNORED = (r"(?:ignored?|junk)\d*",)
_HEADING = re.compile("|".join([*_PHOTO, *_LABEL, *_QUERY, *_POSITIVE, *_IGNORED]))
_NEGATIVE = (r"(?:negative|bad)s?\d*",)
_VERDICT = r"(?:is)?(?:relevant|relevance|same|correct|judge?ment)", r"(?:is)?(?:match|positive)|label"
_VERDICTS = {
    **dict.fromkeys(["1", "yes", "y", "true", "good", "ok", "positive"], "positives"),
    **dict.fromkeys(["0", "no", "n", "false", "bad", "negative"], "negatives"),
    **dict.fromkeys(["junk", "ignore"], "ignored"),
}
_NO_LABEL = {"", "-", "na", "n/a", "#n/a", "nan", "null"}
_UNLABELLED = "it has photos but no labels; add a column of them"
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
    line, unpaired = 1, text.count('"') % 2
    for cells in reader:
        if unpaired and any("\n" in cell for cell in cells):
            raise InputError(f"line {line} opens a quote that is not closed")
        if any(cells := [cell.strip() for cell in cells]):
            yield _Row(line, cells)
        line = reader.line_num + 1


def _separator(text: str, names: PhotoNames) -> str:
    lines = text.split("\n")
    sample = lines[:: len(lines) // _SAMPLED + 1]

    def split(own: Sequence[str], separator: str) -> list[list[str]]:
        short = (line for line in own if len(line) < csv.field_size_limit())
        rows = (next(csv.reader([line], delimiter=separator, skipinitialspace=True)) for line in short)
        return [cells for cells in rows if len(cells) > 1]

    def merit(separator: str) -> tuple[bool, int, int]:
        heads = split(lines[:_HEAD], separator)
        headed = any(sum(bool(_HEADING.fullmatch(_word(cell))) for cell in cells) > 1 for cells in heads)
        named = [next(filter(names.knows, cells), "") for cells in split(sample, separator)]
        strays = sum(other in name for name in named for other in _SEPARATORS)
        return headed, sum(map(bool, named)), -strays

    merits = {separator: merit(separator) for separator in _SEPARATORS}
    if any(merits[best := max(merits, key=merits.__getitem__)][:2]):
        return best
    return " " if merit(" ")[1] else max(_SEPARATORS, key=text.count)


def _word(cell: str) -> str:
    return re.sub(r"\(.*\)|\[.*\]|[\W_]", "", folded(cell))


class _Sheet:
    def __init__(self, rows: list[_Row], names: PhotoNames) -> None:
        self._names, self._rows = names, rows
        self._sample = self._sampled(rows)
        self._named = Counter(n for row in self._sample for n, c in enumerate(row.cells) if self._photos(c))
        if not self._named:
            example = f", such as {rows[-1].cells[0]!r} in line {rows[-1].line}" if rows else ""
            raise InputError(f"no cell names a photo of the collection{example}")
        self._header, self._is_chosen = _Row(0, []), False

    def table(self, chosen: Sequence[str] | None) -> Table:
        self._find_header(chosen or ())
        if chosen:
            self._is_chosen = True
            first, second = map(self._chosen, chosen)
            if self._holds_photos(second, first):
                return self._queries(first, {second: "positives"})
            return self._groups(first, second)
        if (query := self._called(_QUERY)) and (lists := self._lists(query[0])):
            return self._queries(query[0], lists)
        photo = self._photo_column(
            [n for n in self._named if n not in self._called(_LABEL)] or [*self._named]
        )
        photos = [n for n in self._filled if n == photo or self._holds_photos(n, photo)]
        labels = [n for n in self._called(_LABEL) if n != photo]
        rest = [n for n in self._filled if n not in photos]
        # Two columns of photos may also be two spellings of each, such as its name and its path.
        paired = [n for n in photos if n == photo or not self._repeats(n, photo)]
        if len(paired) > 1 and (labels or rest) in ([], self._verdicts(paired)):
            if not self._extended(photo) and all(row.at(paired[-1]).isdigit() for row in self._sample):
                raise InputError(
                    "its numbers may be labels or photos; add the header photo,label or query,positive"
                )
            return self._queries(paired[0], dict.fromkeys(paired[1:], "positives"))
        if len(paired) > 1 and not labels:
            raise InputError(f"cannot tell what the columns {self._shown(self._filled)} are; {_CHOOSE}")
        return self._groups(photo, self._label_column(labels or rest))

    def _find_header(self, chosen: Sequence[str]) -> None:
        """Above the first photo, the row with most of the words that headers use. Titles come before it."""
        start = 0
        words, best = {_word(name) for name in chosen if not name.isdigit()}, (0, 0)
        for n, row in enumerate(islice(self._rows, _HEAD)):
            if any(map(has_extension, row.cells)) and sum(map(bool, row.cells)) > 1:
                break
            if all(self._photos(row.at(column)) for column, _ in self._named.most_common(1)):
                break
            own = list(map(_word, row.cells))
            merit = sum(word in words for word in own), sum(bool(_HEADING.fullmatch(word)) for word in own)
            if any(merit) and merit >= best and sum(map(bool, own)) > 1:
                self._header, start, best = row, n + 1, merit
        heading = list(map(_word, self._header.cells))
        self._rows = [  # a header recurs where files were joined
            row
            for row in self._rows[start:]
            if not heading or row.at(0) != self._header.at(0) or list(map(_word, row.cells)) != heading
        ]
        self._filled = sorted({n for row in self._sample for n, cell in enumerate(row.cells) if cell})

    def _sampled(self, rows: Sequence[_Row]) -> list[_Row]:
        """Some that name a photo, with the fullest. They may be few, if the file is of a far larger set."""

        def names_one(row: _Row) -> bool:
            return any(map(self._photos, row.cells))

        fullest = max(rows, key=lambda row: sum(map(bool, row.cells)), default=_Row(0, []))
        some = list(filter(names_one, [*rows[:: len(rows) // _SAMPLED + 1], fullest]))
        return some or list(islice(filter(names_one, rows), _SAMPLED))

    def _photos(self, cell: str) -> list[str]:
        """The names in a cell that names a photo, or lists some; else nothing."""
        whole = self._names.knows(cell)
        for separator in (*_SEPARATORS, "\n", " "):
            if separator in cell or cell.startswith("["):
                parts = [name for part in cell.split(separator) if (name := part.strip(" []'\""))]
                known = sum(map(self._names.knows, parts))
                if (known and all(map(has_extension, parts))) or (not whole and 2 * known > len(parts)):
                    return parts
        return [cell] if whole else []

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
        expected = not self._header.at(column) or column in self._called(_POSITIVE)
        if not (column in self._named or expected) or column in self._called(_LABEL):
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

    def _repeats(self, column: int, photo: int) -> bool:
        def stem(cell: str) -> str:
            return folded(PureWindowsPath(cell).stem if has_extension(cell) else cell)

        pairs = [(row.at(column), row.at(photo)) for row in self._sample]
        return all(stem(a) == stem(b) and (a in b or b in a) for a, b in pairs)

    def _label_column(self, columns: Sequence[int]) -> int:
        """Row numbers and remarks group nothing, and a class's number groups as its name does."""
        if len(columns) > 1:
            groupings: dict[tuple[int, ...], int] = {}
            for n in columns:
                firsts: dict[str, int] = {}
                own = tuple(firsts.setdefault(row.at(n), row.line) for row in self._rows if row.at(n))
                if len(firsts) < len(own):
                    groupings.setdefault(own, n)
            columns = list(groupings.values()) or columns
        if len(columns) > 1:
            raise InputError(f"the label may be in any of the columns {self._shown(columns)}; {_CHOOSE}")
        if not columns:
            raise InputError(_UNLABELLED)
        return columns[0]

    def _verdicts(self, taken: Container[int]) -> list[int]:
        """The column, if any, that says of each pair whether it is a match."""
        sure = [n for n in self._called(_VERDICT[:1]) if n not in self._named]
        likely = self._called(_VERDICT[1:]) if self._header.cells else self._filled
        for n in self._filled:
            kinds = Counter(_verdict(row.at(n)) for row in self._sample)
            if n in taken or (n not in sure and 2 * kinds[None] >= kinds.total()):
                continue
            if n in (sure or likely):
                return [n]
            if not sure and not self._is_chosen and kinds["negatives"] and not kinds[None]:
                raise InputError(
                    f"column {self._shown([n])} may judge the pairs; call it relevant, or else {_CHOOSE}"
                )
        return []

    def _lists(self, query: int) -> dict[int, str]:
        """The columns of photos beside the queries', and the field of `Lists` for each."""
        ignored = dict.fromkeys(self._called(_IGNORED), "ignored")
        others = [n for n in self._filled if n not in (query, *ignored, *self._called(_NEGATIVE))]
        photos = [n for n in others if self._holds_photos(n, query)]
        named = [n for n in self._called(_POSITIVE) if n in photos]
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
        groups, spelling = defaultdict[str, list[str]](list), dict[str, str]()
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
            raise InputError(_UNLABELLED)
        return Table(groups, {})

    def _queries(self, query: int, lists: dict[int, str]) -> Table:
        verdicts = self._verdicts([query, *lists])
        queries, spelling = defaultdict[str, Lists](Lists), dict[str | int, str]()
        for row in self._body(query, min(lists)):
            cells = {n: cell for n in lists if folded(cell := row.at(n)) not in _NO_LABEL}
            if not (image := row.at(query)):
                for cell in cells.values():
                    self._names.leave_out(cell, f"has no query in line {row.line}")
            elif cells or self._names.knows(image) or has_extension(image):
                own = queries[spelling.setdefault(self._names.identity(image), image)]
                for n, cell in cells.items():
                    kind = _judged(row, verdicts[0]) if verdicts and lists[n] == "positives" else lists[n]
                    getattr(own, kind).extend(self._photos(cell) or [cell])
        return Table({}, queries)


def _verdict(cell: str) -> str | None:
    with suppress(ValueError):
        cell = f"{float(cell.replace(',', '.')):g}"
    return _VERDICTS.get(folded(cell))


def _judged(row: _Row, column: int) -> str:
    if not (kind := _verdict(row.at(column))):
        raise InputError(f"line {row.line} judges its pair as {row.at(column)!r}; expected 1, 0 or junk")
    return kind
