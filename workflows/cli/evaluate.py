"""The `evaluate` command."""

from pathlib import Path
from typing import Any

import click

from photolode.workflows import Evaluation
from photolode.workflows.choices import EVALUATED_QUERIES, EVALUATED_RANKS, MINING_METHODS, NAMINGS
from photolode.workflows.cli import console
from photolode.workflows.collection import Collection

_WORST_SHOWN = 10


@click.command(epilog="Example: photolode evaluate labels.csv --plot precision.png -c pictures.lode")
@click.argument("truth", type=console.PATH, required=False)
@console.collection_option
@click.option(
    "--naming",
    type=click.Choice(NAMINGS, case_sensitive=False),
    help="Instead of TRUTH: the photos are named as in this set.",
)
@click.option(
    "--query-photos",
    metavar="DIR",
    type=console.PATH,
    help="Holds the query photos that are not in the collection.",
)
@click.option(
    "--columns",
    metavar="PHOTO,LABEL",
    help="The CSV file's two columns, or those of query and positive; by header, or by number from 1.",
)
@click.option(
    "-k",
    metavar="N",
    type=click.IntRange(min=1),
    multiple=True,
    help="Take the precision at this rank; repeat it for more. By default 1, 5 and 10.",
)
@click.option(
    "--depth",
    metavar="N",
    type=click.IntRange(min=1),
    help=f"The photos ranked for a query. By default {EVALUATED_RANKS:,}, or twice its positives if more.",
)
@click.option(
    "--sample",
    metavar="N",
    type=click.IntRange(min=0),
    default=EVALUATED_QUERIES,
    show_default=True,
    help="The most queries, drawn at random. 0 scores mining alone.",
)
@click.option("--seed", metavar="N", type=click.IntRange(min=0), default=0, help="For the sample.")
@click.option("--method", type=click.Choice(MINING_METHODS, case_sensitive=False), help="As for `mine`.")
@click.option(
    "--plot", metavar="FILE", type=console.PATH, help="Draw precision against recall, as .png, .svg or .pdf."
)
@console.overwrite_option
@console.json_option
def evaluate(
    truth: str | None,
    collection: Path,
    columns: str | None,
    k: tuple[int, ...],
    as_json: bool,
    **choices: Any,
) -> None:
    """Score searching and mining against your own ground truth.

    TRUTH is a folder with a subfolder for each class; a CSV file of photos and labels, or of queries and
    positives; a folder of Oxford's text files; or JSON. Landmarks and their names stay as they are.
    """
    if (truth is None) == (choices["naming"] is None):
        raise click.UsageError("give either TRUTH, a folder or a file, or --naming")
    chosen = None if columns is None else columns.split(",")
    with Collection.open(collection) as photos, console.progress_bars() as progress:
        result = photos.evaluate(truth, columns=chosen, k=k or None, progress=progress, **choices)
    (console.print_json if as_json else _print_evaluation)(result)


def _print_evaluation(result: Evaluation) -> None:
    asked = len(result.queries)
    scores = {"mAP": result.mean_average_precision}
    scores |= {f"precision at {k}": value for k, value in result.precision_at.items()}
    if result.mining:
        for name, value in vars(result.mining).items():
            scores[f"mining, {name.replace('_', ' ').replace('f1', 'F1')}"] = value
    rows = [
        ("read as", f"{result.format}, in {result.groups:,} groups" if result.groups else result.format),
        ("queries", f"{asked:,}" if asked == result.available else f"{asked:,} of {result.available:,}"),
        ("left out", f"{len(result.left_out):,}"),
        *((name, f"{value:.3f}") for name, value in scores.items() if value is not None),
    ]
    console.table(rows, ())
    worst = [
        (
            f"{q.average_precision:.3f}",
            f"{q.found:,} of {q.positives:,}",
            q.label or "",
            q.query,
            q.first_wrong or "",
        )
        for q in result.queries[:_WORST_SHOWN]
        if q.average_precision < 1
    ]
    if worst:
        click.echo()
        console.table(worst, ("AP", "found", "label", "worst queries", "first wrong photo"), numbers=2)
    console.print_some([(own.name, own.reason) for own in result.left_out], ("left out", "reason"))
