"""Results as HTML with their pictures inside: a report that is one file, or a notebook's output.

Both get sent on, so they hold no coordinates and no absolute paths.
"""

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
from photolode.pipeline.compute.decoder import Decoder
from photolode.pipeline.media.decode import Preview, UnreadablePhoto, preview
from photolode.workflows.reports import anonymous
from photolode.workflows.reports.text import dates, printable
from photolode.workflows.results import Answer, Copy, DuplicateGroup, Hit, Landmark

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
    reason: str = ""
    name: str = ""  # what the page calls the file; `_name_files` gives it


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
    sections = _notebook_sections(results)
    return _render(None, sections, NOTEBOOK_PICTURES, silent) if sections else None


def notebook_text(results: Sequence[Any]) -> str | None:
    """What a notebook saves beside the HTML. It would take the `repr`, with every path and place in it."""
    if not (sections := _notebook_sections(results)):
        return None
    _name_files(sections)
    lines = []
    for section in _shared_out(sections, NOTEBOOK_PICTURES):
        lines.append(_joined(section.title, section.note))
        lines += [f"  {_joined(own.caption, own.name, own.note, own.reason)}" for own in section.figures]
        if section.unshown:
            lines.append(f"  and {len(section.unshown):,} more")
    return "\n".join(map(printable, lines))


def _notebook_sections(results: Sequence[Any]) -> list[_Section]:
    if not results or not all(isinstance(r, Hit | Answer | Landmark | DuplicateGroup) for r in results):
        return []
    if len(results) > 1 and all(isinstance(result, Landmark) for result in results):
        return [_overview(results)]
    sections = _of_hits([result for result in results if isinstance(result, Hit)])
    for result in results[:NOTEBOOK_PICTURES]:
        if isinstance(result, Answer):
            sections += _of_answer(result, None)
        elif not isinstance(result, Hit):
            sections.append(_of_landmark(result) if isinstance(result, Landmark) else _of_copies(result))
    if (more := len(results) - NOTEBOOK_PICTURES) > 0 and not isinstance(results[-1], Hit):
        sections.append(_Section(f"and {more:,} more", "", []))
    return sections


def _joined(*facts: str | None) -> str:
    return " · ".join(filter(None, facts))


def _of_answer(answer: Answer, box: Sequence[float] | None) -> list[_Section]:
    error = answer.error and anonymous.without_folders(answer.error, answer.query)
    note = error or ("" if answer.hits else "No photo matches.")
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
    note = _joined(f"{len(mark.paths):,} photos", dates(mark))
    view_of = {path: n for n, view in enumerate(mark.views, 1) for path in view.paths}
    paths = dict.fromkeys([mark.iconic, *(view.iconic for view in mark.views), *mark.paths])
    return _Section(_title(mark), note, [_Figure(path, f"view {view_of[path]}") for path in paths])


def _overview(landmarks: Sequence[Landmark]) -> _Section:
    cards = [_Figure(mark.iconic, f"{len(mark.paths):,} photos", caption=_title(mark)) for mark in landmarks]
    return _Section("Iconic photos", f"{len(cards):,} in all, the largest landmark first.", cards)


def _title(mark: Landmark) -> str:
    return f"Landmark {mark.id}" + (f": {mark.name}" if mark.name else "")


def _of_copies(group: DuplicateGroup) -> _Section:
    def figure(copy: Copy, role: str) -> _Figure:
        note = _joined(role, copy.kind, f"{copy.width} × {copy.height}", f"{copy.bytes / 1e3:,.0f} KB")
        return _Figure(copy.path, note, reason=copy.reason)

    figures = [figure(copy, "spare" if n else "") for n, copy in enumerate(group.copies)]
    figures += [figure(copy, "version") for copy in group.versions]
    note = f"{group.spare_bytes / 1e6:,.1f} MB to spare" if group.copies[1:] else "None is spare."
    return _Section(f"{len(figures):,} files of one shot", note, figures)


def _name_files(sections: Sequence[_Section]) -> None:
    figures = [figure for section in sections for figure in section.figures]
    names = anonymous.short_names(figure.path for figure in figures)
    for figure in figures:
        figure.name = names[figure.path]


def _shared_out(sections: list[_Section], most: int) -> list[_Section]:
    """The sections, with `most` figures between them and the others unshown."""
    sizes = [len(section.figures) for section in sections]
    each = max(1, bisect(range(1, most + 1), most, key=lambda n: sum(min(size, n) for size in sizes)))
    for section in sections:
        room = min(each, most)
        section.figures, section.unshown = section.figures[:room], section.figures[room:]
        most -= len(section.figures)
    return sections


def _render(
    title: str | None, sections: list[_Section], most: int, progress: Progress, remote: Remote | None = None
) -> str:
    """A whole page if it has a title. The sections share `most` pictures; other photos are only named."""
    import jinja2

    _name_files(sections)
    shown = [figure for section in _shared_out(sections, most) for figure in section.figures]

    def fill(figure: _Figure) -> None:
        if remote and figure.photo:
            figure.picture = remote(figure.photo)
        elif figure.path.is_file():
            with suppress(UnreadablePhoto, OSError):
                figure.picture = decoder.run(preview, str(figure.path), _SIDE)
        if figure.picture:
            figure.picture = replace(figure.picture, jpeg=anonymous.without_profile(figure.picture.jpeg))

    with closing(Decoder()) as decoder:
        for done, _ in enumerate(imap(fill, shown, decoder.interrupt), 1):
            progress("Drawing", done, len(shown))
    source = (files(__package__) / "gallery.html").read_text("utf-8")
    template = jinja2.Template(source, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    page = template.render(title=title, sections=sections, base64=lambda data: b64encode(data).decode())
    return page.encode(errors="backslashreplace").decode()  # a file name need not be text
