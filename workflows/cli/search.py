"""The commands that start from a picture: `query`, `identify` and `locate`."""

import os
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import click

from photolode.core.errors import InputError
from photolode.workflows.cli import console
from photolode.workflows.collection import Collection
from photolode.workflows.inputs import Box, four_numbers
from photolode.workflows.preflight import folder_of
from photolode.workflows.reports import outputs
from photolode.workflows.reports.text import percent, printable
from photolode.workflows.results import Answer, Hit, Location, report_of_answers

if TYPE_CHECKING:
    from photolode.workflows.web.client import Client

_ONLY_SIMILAR = "No photo is verified to show this; these are only similar."


def _parse_box(context: click.Context, option: click.Parameter, text: str | None) -> Box | None:
    try:
        return None if text is None else four_numbers(text)
    except InputError as error:
        raise click.BadParameter(str(error)) from None


_box_option = click.option(
    "--box", metavar="X1,Y1,X2,Y2", callback=_parse_box, help="The part to look for, in displayed pixels."
)


@click.command(epilog="Example: photolode query tower.jpg --box 40,10,380,600 -c pictures.lode")
@click.argument("images", type=console.PATH, metavar="IMAGE...", nargs=-1, required=True)
@console.collection_option
@_box_option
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
    k: int,
    batch: bool,
    url: str | None,
    html: str | None,
    overwrite: bool,
    as_json: bool,
) -> None:
    """Find the photos that show what IMAGE shows, best first.

    Give several images, or a folder of them, to search for each.
    """
    batch = batch or len(images) > 1 or os.path.isdir(os.path.expanduser(images[0]))
    if batch and box:
        raise click.UsageError("--box is for one image, without --batch")
    photos = Collection.open(collection) if url is None else _client(url, collection)
    with closing(photos), console.progress_bars() as progress:
        report = None if html is None else outputs.target(html, overwrite, None if url else collection)
        hits = [] if batch else photos.query(images[0], box=box, k=k)
        answers = photos.query_many(images, k=k, progress=progress) if batch else []
        if report:
            shown = answers or [Answer(query=Path(images[0]).expanduser().absolute(), hits=hits, error=None)]
            remote = None if isinstance(photos, Collection) else photos.thumbnail
            outputs.write_text(report, [report_of_answers(shown, box, progress, remote)])
    if as_json:
        console.print_json(answers if batch else hits)
        if hits and not any(hit.verified for hit in hits):
            click.echo(_ONLY_SIMILAR, err=True)
    elif not batch:
        _print_hits(hits)
    else:
        for answer in answers:
            click.echo(printable(answer.query))
            if answer.error:
                click.echo(f"Skipped: {printable(answer.error)}")
            else:
                _print_hits(answer.hits)
            click.echo()
    if answers and all(answer.error for answer in answers):
        raise click.ClickException(str(answers[0].error))


@click.command(epilog="Example: photolode identify tower.jpg -c pictures.lode")
@click.argument("image", type=console.PATH)
@console.collection_option
@_box_option
@console.min_size_option
@console.json_option
def identify(image: str, collection: Path, box: Box | None, min_size: int, as_json: bool) -> None:
    """Say which of the collection's landmarks IMAGE shows, if any."""
    with Collection.open(collection) as photos, console.progress_bars() as progress:
        seen = photos.identify(image, box=box, min_size=min_size, progress=progress)
    if as_json:
        console.print_json(seen)
    elif not seen:
        click.echo(f"It shows none of the landmarks with {min_size} or more photos.")
    else:
        rows = [
            ("landmark", seen.landmark if seen.verified else f"probably {seen.landmark}"),
            ("name", seen.name or "-"),
            ("photos", f"{seen.photos:,}"),
            ("iconic photo", seen.iconic),
            ("place", console.place(seen.place) or "-"),
            ("confidence", f"{percent(seen.confidence)}, {'verified' if seen.verified else 'not verified'}"),
            ("share", f"{seen.share:.0%} of the evidence"),
        ]
        console.table(rows, ())
        click.echo()
        _print_hits(seen.evidence, warns=False)


@click.command(epilog="Example: photolode locate scan.jpg --pose -c pictures.lode")
@click.argument("image", type=console.PATH)
@console.collection_option
@click.option("--pose", is_flag=True, help="Also find the camera in the landmark's 3D model; needs pycolmap.")
@console.json_option
def locate(image: str, collection: Path, pose: bool, as_json: bool) -> None:
    """Estimate where IMAGE was taken, from the matching photos that have GPS."""
    with Collection.open(collection) as photos, console.progress_bars() as progress:
        found = photos.locate(image, pose=pose, progress=progress)
    if as_json:
        console.print_json(found)
    elif found:
        _print_location(found)
    else:
        click.echo("No position: no photo with GPS matches it well, or those that do lie far apart.")


def _client(url: str, collection: Path) -> "Client":
    from photolode.workflows.web.client import Client

    source = click.get_current_context().get_parameter_source("collection")
    return Client(url, folder_of(collection), only_that=source is click.core.ParameterSource.COMMANDLINE)


def _print_location(found: Location) -> None:
    known = found.latitude is not None
    position = f"{found.latitude:.6f}, {found.longitude:.6f} ± {found.uncertainty:,.0f} m" if known else "-"
    rows: list[tuple[str, object]] = [("position", position)]
    if pose := found.pose:
        rows += [
            ("landmark", f"{pose.landmark}, by {pose.inliers:,} of its 3D points"),
            ("camera at", ", ".join(f"{value:.2f}" for value in pose.center)),
            ("heading", "-" if pose.heading is None else f"{pose.heading:.0f}°"),
            ("focal length", f"{pose.focal:,.0f} px"),
        ]
    console.table(rows, ())
    witnesses = [
        (w.inliers, percent(w.confidence), f"{w.latitude:.6f}, {w.longitude:.6f}", w.path)
        for w in found.evidence
    ]
    console.print_some(witnesses, ("inliers", "confidence", "taken at", "photo"), numbers=2)


def _print_hits(hits: Sequence[Hit], warns: bool = True) -> None:
    if warns and hits and not any(hit.verified for hit in hits):
        click.echo(_ONLY_SIMILAR)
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
        empty="No photo matches.",
    )


def _with_copies(hit: Hit) -> str:
    copies = len(hit.paths) - 1
    others = f" (+{copies} {'copy' if copies == 1 else 'copies'})" if copies else ""
    return f"{hit.path}{others}{' (offline)' if hit.offline else ''}"
