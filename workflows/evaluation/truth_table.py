"""Ground truth in a CSV file: photos with labels, or queries with what they should find.

The collection tells what a file cannot: the separator is the one that sets photos' names apart, and a
column holds photos if its cells name some. Where two readings remain, the user is asked to choose.
"""

import csv
import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from photolode.core.errors import InputError
from photolode.workflows.evaluation.photo_names import PhotoNames, folded, has_extension
from photolode.workflows.evaluation.truth_cells import (
    HEAD,
    HEADING,
    IGNORED,
    LABEL,
    LABELS,
    NEGATIVE,
    NOTHING,
    PHOTO,
    POSITIVE,
    QUERY,
    SAMPLED,
    VERDICT,
    Row,
    ends_as_photo,
    photos_in,
    rows_of,
    stem,
    verdict,
    word,
)
from photolode.workflows.evaluation.truth_grids import Grid, upright
from photolode.workflows.evaluation.truth_labels import Labelled, groups_of
from photolode.workflows.evaluation.truth_rows import stacked, without_dittos

_FURTHER = re.compile("^(?:second(?:ary)?|2nd|third|3rd|other|additional|extra)")  # as in "second label"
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


def read(path: Path, text: str, names: PhotoNames, columns: Sequence[str] | None) -> Table:
    try:
        rows = without_dittos(upright(list(rows_of(text, names)), names), names)
        return _Sheet(rows if columns else stacked(rows, names), names).table(columns)
    except (InputError, csv.Error) as error:
        raise InputError(f"{path}: {error}") from None


class _Sheet:
    def __init__(self, rows: list[Row], names: PhotoNames) -> None:
        self._names, self._rows = names, rows
        self._sample = self._sampled(rows)
        self._named = Counter(n for row in self._sample for n, c in enumerate(row.cells) if self._photos(c))
        if not self._named:
            example = f", such as {rows[-1].cells[0]!r} in line {rows[-1].line}" if rows else ""
            raise InputError(f"no cell names a photo of the collection{example}")
        self._header, self._is_chosen = Row(0, []), False

    def table(self, chosen: Sequence[str] | None) -> Table:
        if not chosen and (labelled := Grid(self._rows, self._sample, self._names).labelled()):
            return self._table_of(labelled, may_list=False)
        self._find_header(chosen or ())
        if chosen:
            self._is_chosen = True
            first, second = map(self._chosen, chosen)
            if self._holds_photos(second, first):
                return self._queries(first, {second: "positives"})
            return self._groups([first], second)
        if (query := self._called(QUERY)) and (lists := self._lists(query[0])):
            return self._queries(query[0], lists)
        photo = self._photo_column([n for n in self._named if n not in self._called(LABEL)] or [*self._named])
        photos = [n for n in self._filled if n == photo or self._holds_photos(n, photo)]
        labels = [n for n in self._called(LABEL) if n != photo]
        rest = [n for n in self._filled if n not in photos]
        # Two columns of photos may also be two spellings of each, such as its name and its path.
        paired = [n for n in photos if n == photo or not self._repeats(n, photo)]
        if len(paired) > 1 and (labels or rest) in ([], self._verdicts(paired)):
            if not self._extended(photo) and all(row.at(paired[-1]).isdigit() for row in self._sample):
                raise InputError(
                    "its numbers may be labels or photos; add the header photo,label or query,positive"
                )
            if not self._header.cells and (
                row := next((r for r in self._sample if not r.at(paired[0])), None)
            ):
                raise InputError(
                    f"{row.place} has {next(filter(None, row.cells))!r} but nothing before it; put each "
                    "landmark's name above its photos, or the header query,positive above pairs"
                )
            kinds = dict.fromkeys(self._called(NEGATIVE), "negatives")
            kinds |= dict.fromkeys(self._called(IGNORED), "ignored")
            return self._queries(paired[0], {n: kinds.get(n, "positives") for n in paired[1:]})
        if len(paired) == 1:
            return self._groups([photo], self._label_column(labels or self._without_overflow(rest)))
        # A row for each landmark. Its name comes first, where no header says that it is one.
        texts = [n for n in rest if n < paired[0] and not all(row.at(n).isdigit() for row in self._sample)]
        if not labels and len(texts) != 1:
            raise InputError(
                f"cannot tell what the columns {self._shown(self._filled)} are; call that of the landmarks "
                f"label and any of remarks remark, or {_CHOOSE}"
            )
        label = self._label_column(labels or texts)
        self._require_one_table(paired, label, rest)
        is_once = len({row.at(label) for row in self._rows}) == len(self._rows)
        headings = "", stem(self._header.at(photo))
        return self._groups([n for n in paired if is_once or stem(self._header.at(n)) in headings], label)

    def _require_one_table(self, photos: Sequence[int], label: int, texts: Sequence[int]) -> None:
        """A second column of photos may have labels of its own, placed as those of the first are."""
        heading, texts = stem(self._header.at(label)), [n for n in texts if n > photos[0]]
        for n in photos[1:]:
            other = n + label - photos[0]
            is_label = stem(self._header.at(other)) == heading or LABELS.fullmatch(
                stem(self._header.at(other))
            )
            if other in texts and is_label and (row := next((r for r in self._sample if r.has(other)), None)):
                raise InputError(
                    f"{row.place} has {row.at(other)!r}, which may be the label of {row.at(n)!r}; head "
                    "tables side by side alike, as in photo,label,photo,label, or call that column remark"
                )

    def _find_header(self, chosen: Sequence[str]) -> None:
        """Above the first photo, the row with most of the words that headers use. Titles come before it."""
        start = 0
        words, best = {word(name) for name in chosen if not name.isdigit()}, (0, 0)
        for n, row in enumerate(islice(self._rows, HEAD)):
            if any(map(has_extension, row.cells)) and sum(map(bool, row.cells)) > 1:
                break
            if all(self._photos(row.at(column)) for column, _ in self._named.most_common(1)):
                break
            own = list(map(word, row.cells))
            merit = sum(one in words for one in own), sum(bool(HEADING.fullmatch(one)) for one in own)
            if any(merit) and merit >= best and sum(map(bool, own)) > 1:
                self._header, start, best = row, n + 1, merit
        heading = list(map(word, self._header.cells))
        self._rows = [  # a header recurs where files were joined
            row
            for row in self._rows[start:]
            if not heading or row.at(0) != self._header.at(0) or list(map(word, row.cells)) != heading
        ]
        self._filled = sorted({n for row in self._sample for n, cell in enumerate(row.cells) if cell})

    def _sampled(self, rows: Sequence[Row]) -> list[Row]:
        """Some that name a photo, with the fullest. They may be few, if the file is of a far larger set."""

        def names_one(row: Row) -> bool:
            return any(map(self._photos, row.cells))

        fullest = max(rows, key=lambda row: sum(map(bool, row.cells)), default=Row(0, []))
        some = list(filter(names_one, [*rows[:: len(rows) // SAMPLED + 1], fullest]))
        return some or list(islice(filter(names_one, rows), SAMPLED))

    def _photos(self, cell: str) -> list[str]:
        return photos_in(cell, self._names)

    def _called(self, patterns: Sequence[str]) -> list[int]:
        words = list(map(word, self._header.cells))
        found = ([n for n, own in enumerate(words) if re.fullmatch(pattern, own)] for pattern in patterns)
        return next(filter(None, found), [])

    def _chosen(self, name: str) -> int:
        words = list(map(word, self._header.cells))
        if words.count(word(name)) == 1:
            return words.index(word(name))
        if name.isdecimal() and int(name) - 1 in self._filled:
            return int(name) - 1
        raise InputError(f"no one column is {name!r}; those with values are {self._shown(self._filled)}")

    def _shown(self, columns: Sequence[int]) -> str:
        row = self._header if self._header.cells else self._sample[0]
        return ", ".join(f"{n + 1} ({row.at(n)!r})" for n in columns[:10])

    def _extended(self, column: int) -> bool:
        return any(ends_as_photo(row.at(column)) for row in self._sample)

    def _holds_photos(self, column: int, beside: int) -> bool:
        """Labels such as 1, 2, 3 name photos too if these are called 1.jpg, 2.jpg, 3.jpg."""
        expected = not self._header.at(column) or column in self._called(POSITIVE)
        if not (column in self._named or expected) or column in self._called(LABEL):
            return False
        cells = [row.at(column) for row in self._sample if row.at(column)]
        bare_numbers = self._extended(beside) and all(cell.isdigit() for cell in cells)
        mostly = 2 * sum(bool(self._photos(cell)) for cell in cells) > len(cells)
        return self._extended(column) or (mostly and not bare_numbers)

    def _photo_column(self, candidates: Sequence[int]) -> int:
        """Of a path and a bare name for each photo, the path says more."""

        def merit(n: int) -> tuple[bool, bool, bool, int]:
            paths = any(re.search(r"[/\\]", row.at(n)) for row in self._sample)
            return self._extended(n), n in self._called(PHOTO), paths, self._named[n]

        return max(candidates, key=merit)

    def _repeats(self, column: int, photo: int) -> bool:
        def bare(cell: str) -> str:
            return folded(PureWindowsPath(cell).stem if has_extension(cell) else cell)

        pairs = [(row.at(column), row.at(photo)) for row in self._sample]
        return all(bare(a) == bare(b) and (a in b or b in a) for a, b in pairs)

    def _label_column(self, columns: Sequence[int]) -> int:
        """Row numbers and remarks group nothing, and a class's number groups as its name does."""
        if len(columns) > 1 and set(columns[1:]) <= set(self._more_labels(columns[0])):
            return columns[0]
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

    def _without_overflow(self, columns: Sequence[int]) -> list[int]:
        """Those that only a few rows reach may hold more labels, but not the first."""
        return [n for n in columns if n == columns[0] or not self._is_overflow(n)]

    def _is_overflow(self, column: int) -> bool:
        return not self._header.at(column) and not all(row.at(column) for row in self._sample)

    def _more_labels(self, label: int) -> list[int]:
        """The columns that go on from `label`, as label2 does, or a second label after an unquoted comma."""
        known, found = {folded(row.at(label)) for row in self._rows}, []
        for n in range(label + 1, max(len(row.cells) for row in self._rows)):
            heading, rows = self._header.at(n), [row for row in self._rows if row.has(n)]
            if heading and _FURTHER.sub("", stem(heading)) != _FURTHER.sub("", stem(self._header.at(label))):
                break
            if not rows or any(folded(row.at(n)) not in known and self._photos(row.at(n)) for row in rows):
                break
            is_sparse = not all(row.has(n) for row in self._sample)
            recurs = any(folded(row.at(n)) in known for row in rows)
            if (recurs or is_sparse) if heading else (recurs and is_sparse):
                found.append(n)
            elif not heading and is_sparse:
                self._require_remarks(rows, label, n)
        return found

    def _require_remarks(self, rows: Sequence[Row], label: int, column: int) -> None:
        """Cells without a heading are passed over only if, as labels, they would change no group."""
        sizes = Counter(folded(row.at(label)) for row in self._rows)
        both = Counter((folded(row.at(label)), folded(row.at(column))) for row in rows)
        uses = Counter(folded(row.at(column)) for row in rows)
        for row in rows:
            first, more = folded(row.at(label)), folded(row.at(column))
            if uses[more] > 1 and both[first, more] != sizes[first]:
                raise InputError(
                    f"{row.place} has {row.at(column)!r} after its label; head its column label2 if it is a "
                    "label too or remark if it is none, or put a label that has a comma in quotes"
                )

    def _verdicts(self, taken: Container[int]) -> list[int]:
        """The column, if any, that says of each pair whether it is a match."""
        sure = [n for n in self._called(VERDICT[:1]) if n not in self._named]
        likely = self._called(VERDICT[1:]) if self._header.cells else self._filled
        for n in self._filled:
            kinds = Counter(verdict(row.at(n)) for row in self._sample)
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
        ignored = dict.fromkeys(self._called(IGNORED), "ignored")
        others = [n for n in self._filled if n not in (query, *ignored, *self._called(NEGATIVE))]
        photos = [n for n in others if self._holds_photos(n, query)]
        named = [n for n in self._called(POSITIVE) if n in photos]
        if not named and len(photos) > 1 and all(map(self._header.at, photos[1:])):
            raise InputError(f"the positives may be in any of the columns {self._shown(photos)}; {_CHOOSE}")
        unheaded = [n for n in photos if not self._header.at(n)]
        return (
            dict.fromkeys([*(named or photos), *unheaded], "positives") | ignored if named or photos else {}
        )

    def _body(self, photo: int, other: int) -> Iterator[Row]:
        """Without a known header, a title or header is told from a missing photo by having nothing of one."""
        values, begun = Counter(row.at(other) for row in self._rows), bool(self._header.cells)
        for row in self._rows:
            name, value = row.at(photo), row.at(other)
            begun = begun or self._names.knows(name) or bool(self._photos(value) and has_extension(value))
            if begun or has_extension(name) or (value and (values[value] > 1 or re.search(r"\d", name))):
                yield row

    def _groups(self, photos: Sequence[int], label: int) -> Table:
        rows, columns = list(self._body(photos[0], label)), [label, *self._more_labels(label)]
        written = [folded(row.at(label)) for row in rows if row.at(label)]
        # Merged cells, or a label typed once above its photos: row by row, no two photos would share one.
        carries_down = len(set(written)) == len(written) and not any(
            sum(len(self._photos(row.at(n))) for n in photos) > 1 for row in rows if row.at(label)
        )
        labelled, labels = [], [""]
        for row in rows:
            if row.at(label) or not carries_down:
                labels = [row.at(n) for n in columns if row.has(n)] or [row.at(label)]
            cells = [row.at(n) for n in photos if row.has(n)] or [""] * (not carries_down)
            labelled += [Labelled(row, cell, own) for cell in cells for own in labels]
        return self._table_of(labelled)

    def _table_of(self, labelled: Sequence[Labelled], may_list: bool = True) -> Table:
        if not (groups := groups_of(labelled, self._names, may_list)):
            raise InputError(_UNLABELLED)
        return Table(groups, {})

    def _queries(self, query: int, lists: dict[int, str]) -> Table:
        verdicts = self._verdicts([query, *lists])
        queries, spelling = defaultdict[str, Lists](Lists), dict[str | int, str]()
        for row in self._body(query, min(lists)):
            cells = {n: cell for n in lists if folded(cell := row.at(n)) not in NOTHING}
            if not (image := row.at(query)):
                for cell in cells.values():
                    self._names.leave_out(cell, f"has no query in {row.place}")
            elif cells or self._names.knows(image) or has_extension(image):
                own = queries[spelling.setdefault(self._names.identity(image), image)]
                for n, cell in cells.items():
                    kind = _judged(row, verdicts[0]) if verdicts and lists[n] == "positives" else lists[n]
                    getattr(own, kind).extend(self._photos(cell) or [cell])
        return Table({}, queries)


def _judged(row: Row, column: int) -> str:
    if not (kind := verdict(row.at(column))):
        raise InputError(f"{row.place} judges its pair as {row.at(column)!r}; expected 1, 0 or junk")
    return kind
