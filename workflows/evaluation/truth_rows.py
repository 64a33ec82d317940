"""Shorthand in a table of ground truth is written out: ditto marks, and tables that stand side by side."""

import re
from itertools import islice

from photolode.workflows.evaluation.photo_names import PhotoNames
from photolode.workflows.evaluation.truth_cells import (
    DITTO,
    HEAD,
    LABEL,
    QUERY,
    Row,
    ends_as_photo,
    photos_in,
    stem,
)

_KEY = re.compile("|".join([*LABEL, *QUERY]))  # a heading of which each table has its own


def without_dittos(rows: list[Row], names: PhotoNames) -> list[Row]:
    """A mark takes the cell above it. One that has only the header above it stays."""
    if not any(DITTO.fullmatch(cell) for row in rows for cell in row.cells):
        return rows
    start = next((n for n, row in enumerate(rows) if _has_photo(row, names)), len(rows))
    written = rows[: start + 1]
    for row in rows[start + 1 :]:
        cells = [written[-1].at(n) if DITTO.fullmatch(cell) else cell for n, cell in enumerate(row.cells)]
        written.append(row._replace(cells=cells))
    return written


def stacked(rows: list[Row], names: PhotoNames) -> list[Row]:
    """Tables side by side, as under photo,label,photo,label, are put one below the other."""
    for n, header in enumerate(islice(rows, HEAD)):
        if any(map(ends_as_photo, header.cells)):
            break
        if not (blocks := _blocks(header)):
            continue
        tables: list[list[Row]] = [[] for _ in blocks]
        for row in rows[n + 1 :]:
            for table, block in zip(tables, blocks, strict=True):
                if block.start >= len(row.cells):
                    break
                if any(cells := row.cells[block]):
                    table.append(row._replace(cells=cells))
        outside = (
            row._replace(cells=row.cells[: blocks[0].start] + row.cells[blocks[-1].stop :])
            for row in rows[n + 1 :]
        )
        if not any(ends_as_photo(cell) for row in outside for cell in row.cells) and all(
            any(_has_photo(row, names) for row in table) for table in tables if table
        ):
            return [header._replace(cells=header.cells[blocks[0]]), *(row for own in tables for row in own)]
    return rows


def _blocks(header: Row) -> list[slice]:
    """The columns of each table, if the same headings come twice or more."""
    stems = list(map(stem, header.cells))
    last = {own: n for n, own in enumerate(stems)}
    first = next((own for n, own in enumerate(stems) if own and last[own] > n), None)
    starts = [n for n, own in enumerate(stems) if own == first]
    if not starts:
        return []
    headings = stems[starts[0] : starts[1]]
    while not headings[-1]:  # an empty column sets the tables apart
        headings.pop()
    blocks = [slice(start, start + len(headings)) for start in starts]
    is_table = len(headings) > 1 and any(map(_KEY.fullmatch, headings))
    return blocks if is_table and all(stems[block] == headings for block in blocks) else []


def _has_photo(row: Row, names: PhotoNames) -> bool:
    return any(ends_as_photo(cell) or photos_in(cell, names) for cell in row.cells)
