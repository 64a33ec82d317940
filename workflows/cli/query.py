"""The command `query`."""

import os
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from photolode.core.errors import InputError
from photolode.core.vectorfile import read_vectors
from photolode.workflows.cli import console
from photolode.workflows.collection import Collection
from photolode.workflows.inputs import Box, four_numbers
from photolode.workflows.preflight import folder_of
from photolode.workflows.reports import outputs
from photolode.workflows.reports.text import clock, percent, printable
from photolode.workflows.results import Answer, Hit, report_of_answers, report_of_hits

if TYPE_CHECKING:
    from photolode.workflows.web.client import Client


def _parse_box(context: click.Context, option: click.Parameter, text: str | None) -> Box | None:
    try:
        return None if text is None else four_numbers(text)
    except InputError as error:
        raise click.BadParameter(str(error)) from None


box_option = click.option(
    "--box", metavar="X1,Y1,X2,Y2", callback=_parse_box, help="The part to look for, in displayed pixels."
)


@click.command(epilog="Example: photolode query tower.jpg --box 40,10,380,600 -c pictures.lode")
@console.paths_argument("images", "[IMAGE]...")
@console.collection_option
@box_option
@click.option("--text", metavar="WORDS", help="Search with words; or, beside a photo, favour what fits them.")
@click.option(
    "--like", metavar="FILE", type=console.PATH, multiple=True, help="A further example, in the same query."
)
@click.option(
    "--unlike", metavar="FILE", type=console.PATH, multiple=True, help="An example of what is not wanted."
)
@click.option("--vector", metavar="FILE", type=console.PATH, help="Search with the vector in this .npy file.")
@click.option(
    "--vectors", metavar="NAME", help="For --vector: the imported set, or main. By default any that suits."
)
@console.filter_options
@click.option(
    "-k", metavar="N", type=click.IntRange(min=1), default=20, show_default=True, help="The most hits."
)
@click.option("--batch", is_flag=True, help="Answer as for several images, even if there is one.")
@click.option(
    "--url",
    help="Ask the `photolode serve` at this address, which has everything loaded. Your own needs no token; "
    "for another, set PHOTOLODE_TOKEN.",
)
@console.html_option
@console.overwrite_option
@console.json_option
def query(
    images: tuple[str, ...],
    collection: Path,
    box: Box | None,
    text: str | None,
    like: tuple[str, ...],
    unlike: tuple[str, ...],
    vector: str | None,
    vectors: str | None,
    batch: bool,
    url: str | None,
    html: str | None,
    overwrite: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Find the photos that show what IMAGE shows, or that fit some words, best first.

    Give several images, or a folder of them, to search for each.
    """
    batch = batch or len(images) > 1 or any(os.path.isdir(os.path.expanduser(own)) for own in images)
    examples, worded, is_vector = [*images, *like], text is not None, vector is not None
    mixed = like or unlike or (examples and worded)
    for is_wrong, cause in (
        (
            not (examples or worded or is_vector),
            "give an IMAGE, --text WORDS or --vector FILE to search with",
        ),
        (box and (batch or not images), "--box is for one image, without --batch"),
        (
            batch and (mixed or not images),
            "several images are searched for one by one; --like makes one query of them",
        ),
        (is_vector and (examples or unlike or worded), "--vector goes with no photo and no words"),
        (vectors is not None and not is_vector, "--vectors is for --vector"),
        (url is not None and (mixed or is_vector), "--url takes either one image at a time, or words"),
    ):
        if is_wrong:
            raise click.UsageError(cause)
    photos: Any = Collection.open(collection) if url is None else _client(url, collection)
    options |= {"unlike": unlike} if unlike else {}
    with closing(photos), console.progress_bars() as progress:
        report = None if html is None else outputs.target(html, overwrite, None if url else collection)
        answers, hits = photos.query_many(images, progress=progress, **options) if batch else [], []
        if vector is not None:
            hits = photos.query_vector(read_vectors(vector), vectors=vectors, **options)
        elif not examples:
            hits = photos.query_text(text, **options)
        elif mixed:
            hits = photos.query([(examples[0], box), *examples[1:]], text=text, **options)
        elif not batch:
            hits = photos.query(images[0], box=box, **options)
        if report:
            remote = None if url is None else photos.thumbnail
            if examples:
                shown = answers or [
                    Answer(query=Path(examples[0]).expanduser().absolute(), hits=hits, error=None)
                ]
                page = report_of_answers(shown, box, progress, remote)
            else:
                page = report_of_hits(f"Words: {text}" if worded else "A vector", hits, progress, remote)
            outputs.write_text(report, [page])
    if batch:
        return _print_answers(answers, as_json)
    nothing = "Nothing fits these words." if worded and not examples else "No photo matches."
    if caveat := _caveat(hits) or (nothing if as_json and worded and not hits else None):
        click.echo(caveat, err=as_json)
    return console.print_json(hits) if as_json else print_hits(hits, nothing)


def _client(url: str, collection: Path) -> "Client":
    from photolode.workflows.web.client import Client

    source = click.get_current_context().get_parameter_source("collection")
    return Client(url, folder_of(collection), only_that=source is click.core.ParameterSource.COMMANDLINE)


def _print_answers(answers: Sequence[Answer], as_json: bool) -> None:
    for answer in () if as_json else answers:
        click.echo(printable(answer.query))
        if answer.error:
            click.echo(f"Skipped: {printable(answer.error)}")
        else:
            if caveat := _caveat(answer.hits):
                click.echo(caveat)
            print_hits(answer.hits)
        click.echo()
    if as_json:
        console.print_json(answers)
    if answers and all(answer.error for answer in answers):
        raise click.ClickException(str(answers[0].error))


def _caveat(hits: Sequence[Hit]) -> str | None:
    if hits and all(hit.matched_by == "nearest" for hit in hits):
        return "No photo clearly fits these words; these are only the nearest."
    if hits and not any(hit.verified or hit.matched_by for hit in hits):
        return "No photo is verified to show this; these are only similar."
    return None


def print_hits(hits: Sequence[Hit], empty: str = "No photo matches.") -> None:
    if hits and hits[0].matched_by:
        found = [(n, f"{hit.score:.3f}", hit.matched_by, _with_copies(hit)) for n, hit in enumerate(hits, 1)]
        return console.table(found, ("#", "score", "by", "photo"), numbers=2)
    rows = [
        (
            rank,
            f"{hit.score:.3f}",
            hit.inliers,
            "-" if hit.confidence is None else percent(hit.confidence),
            "verified" if hit.verified else "similar",
            ",".join(map(str, hit.region or ())),
            _with_copies(hit),
        )
        for rank, hit in enumerate(hits, 1)
    ]
    console.table(
        rows,
        ("#", "score", "inliers", "confidence", "match", "region", "photo"),
        numbers=4,
        empty=empty,
    )


def _with_copies(hit: Hit) -> str:
    copies = len(hit.paths) - 1
    others = f" (+{copies} {'copy' if copies == 1 else 'copies'})" if copies else ""
    moment = "" if hit.second is None else f" at {clock(hit.second)}"
    return f"{hit.path}{moment}{others}{' (offline)' if hit.offline else ''}"
