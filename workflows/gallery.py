"""Results as HTML with their pictures inside: a report that is one file, or a notebook's output."""

from base64 import b64encode
from bisect import bisect
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from importlib.resources import files
from pathlib import Path
from typing import Any

from photolode.core.threads import imap
from photolode.core.types import Progress, silent
from photolode.pipeline.decode import Preview, UnreadablePhoto, preview
from photolode.pipeline.decoder import Decoder
from photolode.workflows.results import Answer, DuplicateGroup, Hit, Landmark
from photolode.workflows.text import dates, place

REPORT_PICTURES, NOTEBOOK_PICTURES = 2000, 60

_SIDE = 320  # pixels

Remote = Callable[[int], Preview | None]  # by the photo's id


@dataclass
class _Figure:
    path: Path
    note: str = ""
    box: Sequence[float] | None = None  # in displayed pixels
    photo: int | None = None
    picture: Preview | None = None
    caption: str | None = None  # instead of the file's name


@dataclass
class _Section:
    title: str
    note: str
    figures: list[_Figure]
    unshown: list[_Figure] = field(default_factory=list)
    folded: bool = False


def of_answers(
    answers: Sequence[Answer], box: Sequence[float] | None, progress: Progress, remote: Remote | None
) -> str:
    sections = [section for answer in answers for section in _of_answer(answer, box)]
    return _render("Search results", sections, REPORT_PICTURES, progress, remote)


def of_landmarks(landmarks: Sequence[Landmark], progress: Progress = silent) -> str:
    sections = list(map(_of_landmark, landmarks))
    if len(sections) > 1:
        sections = [_overview(landmarks), *(replace(section, folded=True) for section in sections)]
    return _render("Landmarks", sections, REPORT_PICTURES, progress)


def for_notebook(results: Sequence[Any]) -> str | None:
    """None, for which a notebook shows the text, unless all are results with pictures."""
    if not results or not all(isinstance(r, Hit | Answer | Landmark | DuplicateGroup) for r in results):
        return None
    if len(results) > 1 and all(isinstance(result, Landmark) for result in results):
        return _render(None, [_overview(results)], NOTEBOOK_PICTURES, silent)
    sections = _of_hits([result for result in results if isinstance(result, Hit)])
    for result in results[:NOTEBOOK_PICTURES]:
        if isinstance(result, Answer):
            sections += _of_answer(result, None)
        elif not isinstance(result, Hit):
            sections.append(_of_landmark(result) if isinstance(result, Landmark) else _of_copies(result))
    if (more := len(results) - NOTEBOOK_PICTURES) > 0 and not isinstance(results[-1], Hit):
        sections.append(_Section(f"and {more:,} more", "", []))
    return _render(None, sections, NOTEBOOK_PICTURES, silent)


def _of_answer(answer: Answer, box: Sequence[float] | None) -> list[_Section]:
    note = answer.error or ("" if answer.hits else "No photo matches.")
    query = _Section(f"Query: {answer.query.name}", note, [_Figure(answer.query, box=box)])
    return [query, *_of_hits(answer.hits)]


def _of_hits(hits: Sequence[Hit]) -> list[_Section]:
    verified = _Section("Verified", "The frame holds the points that match.", [])
    similar = _Section("Only similar", "Too few points match to be sure.", [])
    for rank, hit in enumerate(hits, 1):
        note = f"#{rank} · score {hit.score:.2f} · {hit.inliers} points"
        (verified if hit.verified else similar).figures.append(_Figure(hit.path, note, hit.region, hit.id))
    return [section for section in (verified, similar) if section.figures]


def _of_landmark(mark: Landmark) -> _Section:
    facts = f"{len(mark.paths):,} photos", place(mark.place), dates(mark)
    note = " · ".join(filter(None, facts))
    view_of = {path: n for n, view in enumerate(mark.views, 1) for path in view.paths}
    paths = dict.fromkeys([mark.iconic, *(view.iconic for view in mark.views), *mark.paths])
    return _Section(_title(mark), note, [_Figure(path, f"view {view_of[path]}") for path in paths])


def _overview(landmarks: Sequence[Landmark]) -> _Section:
    cards = [_Figure(mark.iconic, f"{len(mark.paths):,} photos", caption=_title(mark)) for mark in landmarks]
    return _Section("Iconic photos", f"{len(cards):,} in all, the largest landmark first.", cards)


def _title(mark: Landmark) -> str:
    return f"Landmark {mark.id}" + (f": {mark.name}" if mark.name else "")


def _of_copies(group: DuplicateGroup) -> _Section:
    figures = [
        _Figure(copy.path, f"{copy.kind} · {copy.width} × {copy.height} · {copy.bytes / 1e3:,.0f} KB")
        for copy in group.copies
    ]
    return _Section(f"{len(figures)} copies", f"{group.spare_bytes / 1e6:,.1f} MB to spare", figures)


def _render(
    title: str | None, sections: list[_Section], most: int, progress: Progress, remote: Remote | None = None
) -> str:
    """A whole page if it has a title. The sections share `most` pictures; other photos are only named."""
    import jinja2

    sizes = [len(section.figures) for section in sections]
    each = max(1, bisect(range(1, most + 1), most, key=lambda n: sum(min(size, n) for size in sizes)))
    shown: list[_Figure] = []
    for section in sections:
        room = min(each, most - len(shown))
        section.figures, section.unshown = section.figures[:room], section.figures[room:]
        shown += section.figures

    def fill(figure: _Figure) -> None:
        if remote and figure.photo:
            figure.picture = remote(figure.photo)
        elif figure.path.is_file():
            with suppress(UnreadablePhoto, OSError):
                figure.picture = decoder.run(preview, str(figure.path), _SIDE)

    with closing(Decoder()) as decoder:
        for done, _ in enumerate(imap(fill, shown, decoder.interrupt), 1):
            progress("Drawing", done, len(shown))
    source = (files(__package__) / "gallery.html").read_text("utf-8")
    template = jinja2.Template(source, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    page = template.render(title=title, sections=sections, base64=lambda data: b64encode(data).decode())
    return page.encode(errors="backslashreplace").decode()  # a file name need not be text
