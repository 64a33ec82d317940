"""Tables of ground truth whose labels are headings: photos are listed under them, or ticked there."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby, islice, pairwise

from photolode.core.errors import InputError
from photolode.workflows.evaluation import truth_cells as cells
from photolode.workflows.evaluation.photo_names import PhotoNames, folded
from photolode.workflows.evaluation.truth_cells import Row, ends_as_photo, photos_in, stem, word
from photolode.workflows.evaluation.truth_labels import Labelled

_NO_LANDMARK = re.compile(  # a heading that says what its photos are for
    "|".join([*cells.PHOTO, *cells.QUERY, *cells.POSITIVE, *cells.NEGATIVE, "anchor"])
    + r"|(?:photo|image|img|picture|pic|file|filename|path|foto|bild|datei|imagen|immagine)(?:\d*|[ab])"
)
_MARKED = re.compile(r"label\s*:\s*(?=\S)", re.IGNORECASE)  # a heading that says it is a landmark's
_TICKS = {
    **dict.fromkeys(
        ["x", "×", "✓", "✔", "✔️", "✅", "☑", "√", "•", "*", "+", "ja", "oui", "sí", "wahr", "vrai"], True
    ),
    **dict.fromkeys([*cells.NOTHING, "☐", "nein", "non", "falsch", "faux"], False),
}
_SUM = re.compile("total|sum|count")
_REMARK = re.compile("(?:remark|note|comment|description)s?")


def upright(rows: list[Row], names: PhotoNames) -> list[Row]:
    """A table that has all its photos in one row, with their labels or ticks below, is turned on its side."""
    extended = any(ends_as_photo(cell) for row in rows for cell in row.cells)

    def count(row: Row) -> int:
        return sum(map(ends_as_photo if extended else names.knows, row.cells))

    found = list(islice((n for n, row in enumerate(rows) if count(row)), 2))
    if len(found) != 1 or count(top := rows[found[0]]) < 3 or found[0] == len(rows) - 1:
        return rows
    if len(below := rows[found[0] :]) * len(top.cells) > 100 * sum(len(row.cells) for row in below):
        return rows  # it is no grid, and would grow
    return [Row(n + 1, [row.at(n) for row in below], "column") for n in range(len(top.cells))]


class Grid:
    def __init__(self, rows: Sequence[Row], sample: Sequence[Row], names: PhotoNames) -> None:
        """`sample` holds rows that name a photo."""
        self._names = names
        self._extended = any(ends_as_photo(cell) for row in sample for cell in row.cells)
        start = next((n for n, row in enumerate(rows) if any(map(self._is_photo, row.cells))), 0)
        self._above, self._body = rows[max(0, start - cells.HEAD) : start], rows[start:]
        lines = {row.line for row in sample}
        self._sample = [row for row in self._body if row.line in lines]
        self._values: dict[int, list[str]] = {}
        for row in self._sample:
            for n in filter(row.has, range(len(row.cells))):
                self._values.setdefault(n, []).append(row.at(n))
        remarks = {
            n for row in self._above for n, cell in enumerate(row.cells) if _REMARK.fullmatch(word(cell))
        }
        self._values = {n: own for n, own in self._values.items() if n not in remarks}
        self._photos = [
            n for n, own in sorted(self._values.items()) if 2 * sum(map(self._is_photo, own)) > len(own)
        ]

    def labelled(self) -> list[Labelled] | None:
        """None for a table of another kind."""
        if len(self._photos) == 1:
            return self._ticked(self._photos[0])
        return self._listed() if self._photos else None

    def _is_photo(self, cell: str) -> bool:
        """Where photos have their extensions, a landmark may be called as one of them is."""
        if self._extended and (ends_as_photo(cell) or cell.isdigit()):
            return ends_as_photo(cell)
        return bool(photos_in(cell, self._names))

    def _header(self, columns: Sequence[int]) -> Row | None:
        """Of the rows above the photos, the last that tells most of these columns apart."""

        def merit(row: Row) -> int:
            return len({folded(row.at(n)) for n in columns} - {""})

        best = max(reversed(self._above), key=merit, default=None)
        return best if best and merit(best) >= min(2, len(columns)) else None

    def _listed(self) -> list[Labelled] | None:
        """A column of photos for each landmark."""
        columns = self._photos
        if any(self._describes_rows(own) for n, own in self._values.items() if n not in columns):
            return None
        if not (header := self._header(columns)):
            self._require_queries()
            return None
        headings = [header.at(n) for n in columns]
        roles = [own for own in map(word, headings) if _NO_LANDMARK.fullmatch(own)]
        if any(map(_MARKED.match, headings)):
            return list(self._under(header))
        if roles and (self._firsts_recur() or _are_roles(roles, headings)):
            return None
        if (roles and self._has_firsts()) or (all(headings) and self._may_be_pairs(headings)):
            if len(columns) == 2 and self._firsts_recur():
                return None
            raise InputError(
                f"{header.place} has {', '.join(map(repr, headings[:5]))}, which may be landmarks above "
                f"their photos, or queries beside their positives; for landmarks write 'label: {headings[0]}'"
                ", for queries call the columns query, positive, positive2 and so on"
            )
        return list(self._under(header))

    def _under(self, header: Row) -> Iterator[Labelled]:
        columns, interruption = set(self._photos), None
        for row in self._body:
            filled = [n for n, cell in enumerate(row.cells) if cell and row.has(n)]
            listed = {n: row.at(n) for n in filled if n in columns or ends_as_photo(row.at(n))}
            if not listed or row.cells == header.cells:  # a header recurs where files were joined
                continue
            may_be_missing = not self._extended and not all(map(str.isdigit, listed.values()))
            if not may_be_missing and not any(map(self._is_photo, listed.values())):
                interruption = interruption or row  # or else totals, which no photo follows
                continue
            if interruption:
                raise InputError(
                    f"{interruption.place} has {next(filter(None, interruption.cells))!r} and no photo; if "
                    "it begins other landmarks, give those columns of their own, and else delete it"
                )
            for n, cell in listed.items():
                if not header.at(n):
                    raise InputError(
                        f"{row.place} has {cell!r} in column {n + 1}, which has no heading in "
                        f"{header.place}; write its landmark's name there, or head pairs with query,positive"
                    )
                yield Labelled(row, cell, _MARKED.sub("", header.at(n), count=1))

    def _require_queries(self) -> None:
        """Without a header, two columns are pairs. More need a sign that each row belongs together."""
        if len(self._photos) < 3 or not self._has_firsts() or self._rows_are_queries():
            return
        top = self._sample[0]
        raise InputError(
            f"{top.place} has {', '.join(repr(top.at(n)) for n in self._photos[:3])} and no header, so each "
            "column may be a landmark, or each row a query with its positives; write each landmark's name "
            "above its column or before its row, or add the header query,positive"
        )

    def _rows_are_queries(self) -> bool:
        rows = [[row.at(n) for n in self._photos if row.has(n)] for row in self._sample]
        if any(
            not row.has(n)
            for row, own in zip(self._sample, rows, strict=True)
            for n in self._photos[: len(own)]
        ):
            return False  # a column ended, and left a gap
        firsts, others = {own[0] for own in rows}, {cell for own in rows for cell in own[1:]}
        in_order = sorted((_natural(cell), n) for n, own in enumerate(rows) for cell in own)
        return (
            any(len(above) < len(below) for above, below in pairwise(rows))  # a column would have a hole
            or any(len(set(self._values[n])) < len(self._values[n]) for n in self._photos)
            or 2 * len(firsts & others) > len(firsts)
            or not any(photos_in(cell, self._names) for cell in firsts)  # queries from elsewhere
            or len(list(groupby(n for _, n in in_order))) == len(rows)  # each row's names sort together
        )

    def _has_firsts(self) -> bool:
        """Pairs have a query in every row."""
        return len(self._values[self._photos[0]]) == len(self._sample)

    def _firsts_recur(self) -> bool:
        firsts = self._values[self._photos[0]]
        return 4 * len(set(firsts)) <= 3 * len(firsts)

    def _describes_rows(self, values: Sequence[str]) -> bool:
        """Whether a column may label or judge each row. Row numbers and odd remarks do not."""
        numbers = [int(value) for value in values if value.isdecimal() and len(value) < 10]
        if len(numbers) == len(values) > 1 and numbers == sorted(set(numbers)):
            return False
        return 2 * len(values) > len(self._sample)

    def _may_be_pairs(self, headings: Sequence[str]) -> bool:
        """Pairs mostly have the same queries again, or just one positive for each."""
        if not self._has_firsts():
            return False
        if any(re.match(rf"(?:{cells.LABEL[1]})(?![a-z])", folded(heading)) for heading in headings):
            return False
        if self._firsts_recur():
            return True
        if len(headings) == 2:
            last = next(row for row in reversed(self._body) if any(map(self._is_photo, row.cells)))
            return last.has(self._photos[0]) and last.has(self._photos[1])
        return len(others := set(map(stem, headings[1:]))) == 1 and stem(headings[0]) not in others

    def _ticked(self, photo: int) -> list[Labelled] | None:
        """A row for each photo, with a tick under each of its landmarks."""
        others = [
            n for n in range(max(len(row.cells) for row in (*self._above, *self._sample))) if n != photo
        ]
        header = self._header(others) or Row(0, [])
        if not (columns := self._tick_columns(others, header)):
            return None
        if self._is_photo(name := (top := self._body[0]).at(columns[0])):
            raise InputError(
                f"{top.place} has the photo {name!r} above ticks; list such pairs under the header "
                "query,positive, one in each row"
            )
        found = []
        for row in self._body:
            ticks, name = {n: _tick(row.at(n), header.at(n)) for n in columns}, row.at(photo)
            unclear = [n for n in columns if ticks[n] is None]
            if (
                row.cells == header.cells
                or _SUM.fullmatch(word(name))
                or (unclear and not self._is_photo(name))
            ):
                continue
            if unclear:
                n = unclear[0]
                raise InputError(
                    f"{row.place} has {row.at(n)!r} under {header.at(n) or n + 1!r}; "
                    "write x or 1 if the photo shows that, and else 0 or nothing"
                )
            labels = [header.at(n) or f"column {n + 1}" for n in columns if ticks[n]]
            found += [Labelled(row, name, label) for label in labels or [""]]
        return found

    def _tick_columns(self, among: Sequence[int], header: Row) -> list[int]:
        """Empty unless they are all that groups the photos."""
        found = []
        for n in among:
            values, heading = self._values.get(n, []), header.at(n)
            kinds = Counter(_tick(value, heading) for value in values)
            if (
                kinds[True] == len(self._sample)
                or _SUM.fullmatch(word(heading))
                or _REMARK.fullmatch(word(heading))
            ):
                continue  # it tells no photo from another
            counts = any(value.isdigit() and _tick(value, heading) is None for value in values)
            if (2 * kinds[None] < len(values) and not counts) if values else heading:
                found.append(n)
            elif self._groups_rows(values, heading):
                return []
        used = [n for n in found if n in self._values]
        return [] if not used or (len(used) == 1 and self._is_two_classes(used[0], header)) else found

    def _groups_rows(self, values: Sequence[str], heading: str) -> bool:
        is_called_so = bool(values and cells.LABELS.fullmatch(word(heading)))
        return is_called_so or (self._describes_rows(values) and len(set(values)) < len(values))

    def _is_two_classes(self, column: int, header: Row) -> bool:
        """For the one column of ticks: 0 and 1 may also be the names of two labels."""
        values, heading = self._values[column], header.at(column)
        if not heading or cells.LABELS.fullmatch(word(heading)):
            return True
        if {"0", "1"} <= set(values):
            row = next(row for row in self._sample if row.at(column) == "0")
            raise InputError(
                f"{row.place} has '0' under {heading!r}, which may be a label or may say that the photo "
                "does not show that; call the column label, or else leave such cells empty"
            )
        return False


def _are_roles(roles: Sequence[str], headings: Sequence[str]) -> bool:
    """Whether the headings say what the photos are for. One landmark of many may be called Anchor or Path."""
    if any(re.fullmatch(cells.QUERY[0], role) for role in roles):
        return True
    others = {stem(own) for own in headings if not re.fullmatch(cells.IGNORED[0], word(own))}
    others -= {"", *map(stem, roles)}
    return len(others) <= len(roles) and not (others and roles == ["anchor"])


def _natural(name: str) -> str:
    """Sorts 9.jpg before 10.jpg."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), folded(name))


@lru_cache(4096)
def _tick(cell: str, heading: str) -> bool | None:
    """None for a cell that is neither a tick nor the lack of one. Some repeat the heading for a tick."""
    if cell and folded(cell) == folded(heading):
        return True
    return {"positives": True, "negatives": False}.get(cells.verdict(cell) or "", _TICKS.get(folded(cell)))
