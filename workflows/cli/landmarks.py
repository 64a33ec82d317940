"""The commands about landmarks: `mine`, `name` and `reconstruct`."""

from collections.abc import Sequence
from pathlib import Path

import click

from photolode.workflows.choices import MINING_METHODS, RECONSTRUCTED_PHOTOS
from photolode.workflows.cli import console
from photolode.workflows.collection import Collection
from photolode.workflows.reports import outputs
from photolode.workflows.reports.text import dates, landmark_label
from photolode.workflows.results import report_of_landmarks


@click.command(epilog="Example: photolode mine --min-size 5 -c pictures.lode")
@console.collection_option
@console.min_size_option
@click.option(
    "--method",
    type=click.Choice(MINING_METHODS, case_sensitive=False),
    help="graph, the default, uses the matches. iqmeans clusters the global vectors alone, and is the "
    "default where --quality fast has another network than the default one.",
)
@console.html_option
@console.overwrite_option
@console.json_option
def mine(
    collection: Path, min_size: int, method: str | None, html: str | None, overwrite: bool, as_json: bool
) -> None:
    """Group the photos into landmarks, largest first."""
    with Collection.open(collection) as photos, console.progress_bars() as progress:
        report = None if html is None else outputs.target(html, overwrite, collection)
        landmarks = photos.mine(min_size=min_size, method=method, progress=progress)
        waiting = photos.status().waiting_names
        if report:
            outputs.write_text(report, [report_of_landmarks(landmarks, progress)])
    if as_json:
        return console.print_json(landmarks)
    columns: dict[str, Sequence[object]] = {
        "landmark": [mark.id for mark in landmarks],
        "photos": [len(mark.paths) for mark in landmarks],
        "views": [len(mark.views) for mark in landmarks],
        "name": [landmark_label(mark.name, mark.guess) for mark in landmarks],
        "place": [console.place(mark.place) for mark in landmarks],
        "taken": [dates(mark.first_taken, mark.last_taken) for mark in landmarks],
        "iconic photo": [mark.iconic for mark in landmarks],
    }
    shown = {header: cells for header, cells in columns.items() if any(cells)}
    empty = f"No landmark has {min_size} or more photos."
    console.table(zip(*shown.values(), strict=True), list(shown), numbers=3, empty=empty)
    listed = {mark.id for mark in landmarks}
    console.print_waiting([name for name in waiting if name.id not in listed])


@click.command(epilog="Example: photolode name 3 'Radcliffe Camera' -c pictures.lode")
@click.argument("landmark", type=click.IntRange(min=1))
@click.argument("name")
@console.collection_option
@console.json_option
def name(landmark: int, name: str, collection: Path, as_json: bool) -> None:
    """Name a LANDMARK, by its id from `mine` or `status`. An empty NAME takes the name away."""
    with Collection.open(collection) as photos:
        stored = photos.name_landmark(landmark, name)
    if as_json:
        console.print_json({"id": landmark, "name": stored})


@click.command(epilog="Example: photolode reconstruct 3 --output radcliffe -c pictures.lode")
@click.argument("landmark", type=click.IntRange(min=1))
@console.collection_option
@click.option(
    "-o",
    "--output",
    metavar="DIR",
    type=console.PATH,
    help="Also write the model and its images here, for COLMAP.",
)
@click.option(
    "--max-photos",
    metavar="N",
    type=click.IntRange(min=2),
    default=RECONSTRUCTED_PHOTOS,
    show_default=True,
    help="Take this many of the most central photos.",
)
@console.overwrite_option
@console.json_option
def reconstruct(
    landmark: int, collection: Path, output: str | None, max_photos: int, overwrite: bool, as_json: bool
) -> None:
    """Build a LANDMARK's 3D model from its verified pairs. It needs pycolmap."""
    with Collection.open(collection) as photos, console.progress_bars() as progress:
        model = photos.reconstruct(
            landmark, output=output, max_photos=max_photos, overwrite=overwrite, progress=progress
        )
    if as_json:
        return console.print_json(model)
    rows = [
        ("registered", f"{len(model.paths):,} of {model.photos:,} photos"),
        ("points", f"{model.points:,}"),
        ("mean error", f"{model.reprojection_error:.2f} px"),
        ("origin", "-" if model.latitude is None else f"{model.latitude:.6f}, {model.longitude:.6f}"),
        ("written to", model.output or "-"),
    ]
    console.table(rows, ())
