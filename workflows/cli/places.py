"""The commands about places: `towns`, `trips` and `geotag`."""

from pathlib import Path
from typing import Any

import click

from photolode.workflows.cli import console
from photolode.workflows.collection import Collection
from photolode.workflows.places.results import SOURCES, VAGUE, WITHIN, Acceptance, GeotagReport
from photolode.workflows.reports.text import dates

_MOST_TOWNS = 4  # of a trip, in the table


@click.command(epilog="Example: photolode towns --since 2019 -c pictures.lode")
@console.collection_option
@console.filter_options
@console.json_option
def towns(collection: Path, as_json: bool, **filters: Any) -> None:
    """List the towns where photos were taken. The names are from GeoNames (CC BY 4.0)."""
    with Collection.open(collection) as photos:
        found = photos.towns(**filters)
    if as_json:
        return console.print_json(found)
    rows = [(f"{len(town.paths):,}", town.name, town.country) for town in found]
    console.table(rows, ("photos", "place", "country"), numbers=1, empty="No photo has a position in a town.")


@click.command(epilog="Example: photolode trips --place Italy -c pictures.lode")
@console.collection_option
@click.option(
    "--min-size",
    metavar="N",
    type=click.IntRange(min=1),
    default=3,
    show_default=True,
    help="The fewest photos of a trip.",
)
@console.filter_options
@console.json_option
def trips(collection: Path, min_size: int, as_json: bool, **filters: Any) -> None:
    """Group the photos into trips away from home, the latest first.

    With filters, a trip is listed if one of its photos passes them.
    """
    with Collection.open(collection) as photos:
        found = photos.trips(min_size, **filters)
    if as_json:
        return console.print_json(found)
    rows = [
        (f"{len(trip.paths):,}", dates(trip.first_day, trip.last_day), trip.name, _towns(trip.places))
        for trip in found
    ]
    empty = f"No trip has {min_size} or more photos. A trip needs photos with dates and positions."
    console.table(rows, ("photos", "days", "trip", "towns"), numbers=1, empty=empty)


def _towns(places: list[str]) -> str:
    names, more = [name.partition(",")[0] for name in places], len(places) - _MOST_TOWNS
    return ", ".join(names[:_MOST_TOWNS]) + f" and {more:,} more" * (more > 0)


@click.command(epilog="Example: photolode geotag --gpx walk.gpx --offset +02:00 --accept -c pictures.lode")
@console.paths_argument("files", "[PHOTO]...")
@console.collection_option
@click.option(
    "--gpx",
    metavar="FILE",
    type=console.PATH,
    multiple=True,
    help="A track, or a folder of them. It may be repeated.",
)
@click.option(
    "--offset",
    metavar="TIME",
    help="How far the camera's clock was ahead of UTC, such as +02:00 or -4:57:30, or its time zone, such as "
    "Europe/London. By default photos with known positions settle it, or else the tags.",
)
@click.option(
    "--within",
    metavar="METRES",
    type=click.FloatRange(min=0, min_open=True),
    default=WITHIN,
    show_default=True,
    help="The largest uncertainty of a proposal.",
)
@click.option(
    "--source",
    "sources",
    type=click.Choice(SOURCES, case_sensitive=False),
    multiple=True,
    help="Go by this alone. It may be repeated.",
)
@click.option("--accept", is_flag=True, help="Store the proposals, as one correction that can be undone.")
@console.filter_options
@console.json_option
def geotag(
    files: tuple[str, ...],
    collection: Path,
    gpx: tuple[str, ...],
    offset: str | None,
    within: float,
    sources: tuple[str, ...],
    accept: bool,
    as_json: bool,
    **filters: Any,
) -> None:
    """Propose positions for the photos without GPS, or for each PHOTO.

    They come from matching photos, from the same camera's photos minutes apart, and from GPX tracks. No file
    is changed.
    """
    with Collection.open(collection) as photos:
        report = photos.geotag(
            files or None, gpx=gpx, offset=offset, within=within, sources=sources or SOURCES, **filters
        )
        stored = photos.accept_positions(report) if accept else None
    if as_json:
        return console.print_json(vars(report) | {"accepted": stored})
    _print_report(report, stored)


def _print_report(report: GeotagReport, stored: Acceptance | None) -> None:
    if not report.unplaced:
        return click.echo("None of these photos lacks a position.")
    rows = [
        (
            f"{own.uncertainty:,.0f} m",
            own.source,
            f"{own.latitude:.5f}, {own.longitude:.5f}",
            own.place or "",
            own.path,
        )
        for own in report.proposals
    ]
    console.table(rows, ("within", "source", "position", "place", "photo"), numbers=1, empty="No proposal.")
    clocks = [
        (f"{own.photos:,}", own.day, own.camera or "-", own.offset or "?", own.reason)
        for own in report.clocks
    ]
    console.print_some(clocks, ("photos", "track", "camera", "offset", "why"), numbers=1)
    if any(own.suggestion for own in report.clocks):
        click.echo("Give the offset with --offset; --camera and --since choose the photos that it is for.")
    console.print_some(
        [(path,) for path in report.conflicting], ("its sources disagree; --source picks one",)
    )
    click.echo(f"\nProposed for {len(rows):,} of {report.unplaced:,} without a position.", nl=False)
    if stored and stored.correction:
        click.echo(f" Accepted {stored.photos:,}, as correction {stored.correction}.")
    else:
        click.echo(" Nothing is stored until you add --accept." * bool(rows and not stored))
    if report.vaguer:
        click.echo(f"--within {VAGUE} shows {report.vaguer:,} more, of less certainty.")


COMMANDS: list[click.Command] = [towns, trips, geotag]
