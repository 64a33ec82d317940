"""From labelled photos to groups. The other labels tell whether a cell holds one or several."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from photolode.core.errors import InputError
from photolode.workflows.evaluation.photo_names import PhotoNames, folded
from photolode.workflows.evaluation.truth_cells import DITTO, NOTHING, Row, ends_as_photo, photos_in

_LIST = re.compile(r"""\[[^][]*\]|\{[^{}]*\}|\(['"].*['"],?\)""")  # as Python, JSON or SQL prints one
_ITEM = re.compile(r"""'([^']*)'|"([^"]*)"|([^\s,;'"][^,;]*)""")
_SURE = re.compile(r"[;|\n；｜]")  # these are seldom part of a name
_UNSURE = re.compile(r",(?!0+$)|[/+&，、／＋＆]|\s(?:and|or)\s", re.IGNORECASE)  # 1,0 is a number
_EITHER = re.compile(r"\sor\s", re.IGNORECASE)  # the photo may show both, or the writer was in doubt
_WORD = re.compile(
    r"[和与與及或とや]|(?:(?![和与與及或とや])[\w.-])+"
)  # a dash joins, as the messages advise
_CONJUNCTION = re.compile(
    "and|or|with|plus|vs\\.?|und|oder|et|ou|en|och|og|eller|[eoyiи]|или|[和与與及或とや]"
)
_LONGEST = 30  # words in a label that is searched for others
_DITTO_WORD = re.compile(r"dit+o\.?|do\.|idem|id\.|ibid\.?|s\. ?o\.", re.IGNORECASE)  # or else a name
_DATE = re.compile(r"\d+/\d+/\d+")


class Labelled(NamedTuple):
    row: Row
    photos: str  # a cell
    label: str  # a cell


def groups_of(labelled: Sequence[Labelled], names: PhotoNames, may_list: bool = True) -> dict[str, list[str]]:
    """The names of each label's photos. Without `may_list`, a cell is one label whatever it holds."""
    places: dict[str, str] = {}
    for row, _, label in labelled:
        places.setdefault(label, row.place)
    labels = _labels_in(places) if may_list else {cell: [cell] * bool(cell) for cell in places}
    groups, spelling = defaultdict[str, list[str]](list), dict[str, str]()
    for row, cell, label in labelled:
        if not labels[label]:
            if names.knows(cell) or ends_as_photo(cell):
                names.leave_out(cell, f"has no label in {row.place}")
        elif not cell:
            names.leave_out(" ".join(label.split()), f"labels no photo in {row.place}")
        for own in labels[label] if cell else ():
            spelt = spelling.setdefault(folded(own), " ".join(own.split()))
            groups[spelt] += photos_in(cell, names) or [cell]
    return dict(groups)


def _labels_in(places: dict[str, str]) -> dict[str, list[str]]:
    """For each cell, of which `places` says where it first stands."""
    for cell, place in places.items():
        if DITTO.fullmatch(cell) or _DITTO_WORD.fullmatch(cell):
            raise InputError(
                f"{place} has {cell!r}, which may stand for a label above it; write that label, "
                f"or {cell + ' 1'!r} if it is a label itself"
            )
    found = {cell: _listed(cell) for cell in places}
    for separator in (_SURE, _UNSURE):
        where: dict[str, str] = {}
        for cell, own in found.items():
            for text in own:
                where.setdefault(text, places[cell])
        pieces = _split(where, separator)
        found = {cell: [part for text in own for part in pieces[text]] for cell, own in found.items()}
    known = {_words(label): label for own in found.values() for label in own}
    for cell, own in found.items():
        for label in own:
            if len(set(parts := _made_of(_words(label), known))) > 1:
                raise _unclear(places[cell], label, parts)
    return found


def _words(label: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(folded(label)))


def _made_of(words: tuple[str, ...], known: dict[tuple[str, ...], str]) -> list[str]:
    """The other labels that make up this one, with only signs or conjunctions between them; else nothing."""
    if len(words) > _LONGEST:
        return []
    reached: dict[int, list[str]] = {0: []}  # by the number of words that they cover
    for start, word in enumerate(words):
        if start not in reached:
            continue
        for end in range(start + 1, len(words) + bool(start)):
            if words[start:end] in known:
                reached.setdefault(end, [*reached[start], known[words[start:end]]])
        if 0 < start < len(words) - 1 and _CONJUNCTION.fullmatch(word):
            reached.setdefault(start + 1, reached[start])
    return reached.get(len(words), [])


def _listed(cell: str) -> list[str]:
    return _tidy(map("".join, _ITEM.findall(cell[1:-1])) if _LIST.fullmatch(cell) else [cell])


def _tidy(parts: Iterable[str]) -> list[str]:
    return [part.strip() for part in parts if folded(part) not in NOTHING]


def _split(places: dict[str, str], separator: re.Pattern[str]) -> dict[str, list[str]]:
    """Labels that also stand alone are split. "Christ Church, Oxford" and "All Souls, Oxford" are not."""
    pieces = {
        text: [text] if _DATE.fullmatch(text) else _tidy(separator.split(text)) or [text] for text in places
    }
    alone = {folded(own[0]) for own in pieces.values() if len(own) == 1}
    uses, is_first = defaultdict[str, set[tuple[str, ...]]](set), defaultdict[str, set[bool]](set)
    for own in pieces.values():
        for n, part in enumerate(folded_parts := tuple(map(folded, own))):
            uses[part].add(folded_parts)
            is_first[part].add(n == 0)

    def labels(text: str) -> list[str]:
        own, sure = list(map(folded, pieces[text])), separator is _SURE
        if len(own) == 1:
            return pieces[text]
        if (not alone.isdisjoint(own)) if sure else (alone.issuperset(own) and not _EITHER.search(text)):
            return pieces[text]
        if any(part in alone or len((uses if sure else is_first)[part]) > 1 for part in own):
            raise _unclear(places[text], text, pieces[text])
        return [text]

    return {text: labels(text) for text in places}


def _unclear(place: str, text: str, parts: Sequence[str]) -> InputError:
    return InputError(
        f"{place} has {text!r}, which may be one label or {len(parts)}; write {' - '.join(parts)!r} for one, "
        "or give the photo a row for each"
    )
