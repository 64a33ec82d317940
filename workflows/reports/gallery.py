"""Sections of photos as HTML with the pictures inside: a report that is one file, or a notebook's output.

Both get sent on, so they hold no coordinates and no absolute paths.
"""

from base64 import b64encode
from bisect import bisect
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from importlib.resources import files
from pathlib import Path

from photolode.core.threads import imap
from photolode.core.types import Progress, silent
from photolode.pipeline.compute.decoder import Decoder
from photolode.pipeline.media.cloud import is_in_cloud
from photolode.pipeline.media.containers import Frame
from photolode.pipeline.media.decode import Preview, UnreadablePhoto, preview
from photolode.workflows.reports import anonymous
from photolode.workflows.reports.text import clock, joined, printable

REPORT_PICTURES, NOTEBOOK_PICTURES = 2000, 60

_SIDE = 320  # pixels

Remote = Callable[[int], tuple[bytes, int, int] | None]  # a JPEG, and its photo's width and height, by id


@dataclass
class Figure:
    path: Path
    note: str = ""
    box: Sequence[float] | None = None  # in displayed pixels
    photo: int | None = None
    picture: Preview | None = None
    caption: str | None = None  # instead of the file's name
    reason: str = ""
    second: float | None = None  # of a video's frame
    name: str = ""  # what the page calls the file; `_name_files` gives it


@dataclass
class Section:
    title: str
    note: str
    figures: list[Figure]
    unshown: list[Figure] = field(default_factory=list)
    folded: bool = False


def report(title: str, sections: list[Section], progress: Progress, remote: Remote | None = None) -> str:
    """With `remote`, the figures that name a photo get their pictures from there."""
    return _render(title, sections, REPORT_PICTURES, progress, remote)


def notebook_html(sections: list[Section]) -> str:
    return _render(None, sections, NOTEBOOK_PICTURES, silent)


def notebook_text(sections: list[Section]) -> str:
    """What a notebook saves beside the HTML."""
    _name_files(sections)
    lines = []
    for section in _shared_out(sections, NOTEBOOK_PICTURES):
        lines.append(joined(section.title, section.note))
        lines += [f"  {joined(own.caption, own.name, own.note, own.reason)}" for own in section.figures]
        if section.unshown:
            lines.append(f"  and {len(section.unshown):,} more")
    return "\n".join(map(printable, lines))


def _name_files(sections: Sequence[Section]) -> None:
    figures = [figure for section in sections for figure in section.figures]
    names = anonymous.short_names(figure.path for figure in figures)
    for figure in figures:
        figure.name = names[figure.path] + ("" if figure.second is None else f" at {clock(figure.second)}")


def _shared_out(sections: list[Section], most: int) -> list[Section]:
    """The sections, with `most` figures between them and the others unshown."""
    sizes = [len(section.figures) for section in sections]
    each = max(1, bisect(range(1, most + 1), most, key=lambda n: sum(min(size, n) for size in sizes)))
    for section in sections:
        room = min(each, most)
        section.figures, section.unshown = section.figures[:room], section.figures[room:]
        most -= len(section.figures)
    return sections


def _render(
    title: str | None, sections: list[Section], most: int, progress: Progress, remote: Remote | None = None
) -> str:
    """A whole page if it has a title. The sections share `most` pictures; other photos are only named."""
    import jinja2

    _name_files(sections)
    shown = [figure for section in _shared_out(sections, most) for figure in section.figures]

    def fill(figure: Figure) -> None:
        if remote and figure.photo:
            figure.picture = Preview(*sent) if (sent := remote(figure.photo)) else None
        elif figure.path.is_file() and not is_in_cloud(figure.path):
            with suppress(UnreadablePhoto, OSError):
                path = str(figure.path)
                source = path if figure.second is None else Frame(path, figure.second)
                figure.picture = decoder.run(preview, source, _SIDE)
        if figure.picture:
            figure.picture = replace(figure.picture, jpeg=anonymous.without_profile(figure.picture.jpeg))

    with closing(Decoder()) as decoder:
        for done, _ in enumerate(imap(fill, shown, decoder.interrupt), 1):
            progress("Drawing", done, len(shown))
    source = (files(__package__) / "gallery.html").read_text("utf-8")
    template = jinja2.Template(source, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    page = template.render(title=title, sections=sections, base64=lambda data: b64encode(data).decode())
    return page.encode(errors="backslashreplace").decode()  # a file name need not be text
