"""What the commands share: options, JSON and tables on stdout, progress on stderr."""

import json
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, is_dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import platformdirs
from tabulate import tabulate
from tqdm import tqdm

from photolode.core.types import Progress
from photolode.pipeline import options, weights
from photolode.workflows.results import Landmark, Place, Status, VerifyReport

if TYPE_CHECKING:
    from photolode.workflows.recall import Curve

_MOST_SHOWN = 20
_RECALLS = (0.5, 0.8, 0.9, 0.95, 0.99)

collection_option = click.option(
    "-c",
    "--collection",
    metavar="FOLDER",
    default=lambda: platformdirs.user_data_path("photolode", appauthor=False) / "default.lode",
    type=click.Path(path_type=Path),
    help="The collection. By default, one in your data folder.",
)
json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print one JSON document instead of a table."
)

model_option = click.option(
    "--model",
    metavar="NAME",
    help=f"What makes the global vector: {', '.join(weights.REPOSITORIES)} or a folder of such weights; or, "
    f"with no download, {', '.join(weights.WITHOUT_WEIGHTS)}. "
    f"By default the collection's own, or else {weights.DEFAULT_MODEL}.",
)
quality_option = click.option(
    "--quality",
    type=click.Choice(options.QUALITIES, case_sensitive=False),
    help="fast indexes a small global vector alone, and leaves local features until a query needs them. "
    "high takes twice the features and shows the network more pixels. A collection keeps its quality.",
)
html_option = click.option("--html", metavar="FILE", help="Also write a report with pictures, as one file.")
overwrite_option = click.option("--overwrite", is_flag=True, help="Replace what is there.")
min_size_option = click.option(
    "--min-size",
    metavar="N",
    type=click.IntRange(min=1),
    default=3,
    show_default=True,
    help="The fewest photos of a landmark.",
)


def printable(text: object) -> str:
    """A file name may hold line breaks, terminal escapes or bytes that are no text: show them escaped."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def print_json(result: Any) -> None:
    def plain(value: Any) -> Any:
        return asdict(value) if is_dataclass(value) and not isinstance(value, type) else os.fspath(value)

    click.echo(json.dumps(result, default=plain, indent=2))


def place(where: Place | None) -> str:
    return f"{where.latitude:.5f}, {where.longitude:.5f}" if where else ""


def dates(mark: Landmark) -> str:
    return " to ".join(dict.fromkeys(date[:10] for date in (mark.first_taken, mark.last_taken) if date))


def print_status(status: Status, *more: tuple[str, object]) -> None:
    copies = f" in {status.files:,} files" if status.files != status.photos else ""
    local = "" if status.local_share is None else f", {status.local_share:.0%} of its models local"
    rows = [
        ("collection", status.collection),
        *(("folder", f"{root} (offline)" if root in status.offline else root) for root in status.roots),
        *(("offline", disk) for disk in status.offline if disk not in status.roots),
        *(("excluded", pattern) for pattern in status.excluded),
        ("photos", f"{status.photos:,}{copies}"),
        *more,
        ("skipped files", f"{len(status.skipped):,}"),
        ("model", status.model or "-"),
        ("quality", status.quality or "-"),
        ("vocabulary", f"{status.words:,} words, from {status.vocabulary}" if status.vocabulary else "-"),
        ("scoring", status.scoring or "-"),
        ("global index", f"{status.global_index or '-'}{local}"),
        ("size", f"{status.search_bytes / 1e6:,.1f} MB, and {status.cache_bytes / 1e6:,.1f} MB of cache"),
    ]
    table(rows, ())
    print_some([(file.path, file.reason) for file in status.skipped], ("skipped", "reason"))


def print_some(rows: Sequence[Sequence[object]], headers: Sequence[str]) -> None:
    if rows:
        click.echo()
        table(rows[:_MOST_SHOWN], headers)
    if len(rows) > _MOST_SHOWN:
        click.echo(f"and {len(rows) - _MOST_SHOWN:,} more; --json lists them all")


def print_damage(report: VerifyReport) -> None:
    click.echo(f"{report.checked:,} files checked, {len(report.damaged) or 'none'} damaged.")
    rows = [(found.path, found.reason, "yes" if found.repaired else "no") for found in report.damaged]
    print_some(rows, ("damaged", "reason", "repaired"))


def print_fields(result: Any) -> None:
    def shown(value: object) -> object:
        return (
            f"{value:,.6g}" if isinstance(value, float) else f"{value:,}" if isinstance(value, int) else value
        )

    table([(name.replace("_", " "), shown(v)) for name, v in vars(result).items() if v is not None], ())


def print_neighbours(found: Sequence[dict[str, list[Any]]]) -> None:
    rows = [
        (query, rank, neighbour, f"{distance:.6g}")
        for query, own in enumerate(found)
        for rank, (neighbour, distance) in enumerate(zip(own["ids"], own["distances"], strict=True), 1)
    ]
    table(rows, ("query", "#", "id", "distance"), numbers=4, empty="No neighbours.")


def print_curves(curves: Sequence["Curve"]) -> None:
    click.echo("Queries a second, at each recall:")
    rows = [
        (
            *(f"{speed:,.0f}" if (speed := curve.speed_at(recall)) else "-" for recall in _RECALLS),
            f"{curve.points[-1].recall:.3f} at {curve.points[-1].queries_per_second:,.0f}",
            f"{curve.library}: {curve.spec}",
        )
        for curve in curves
    ]
    table(
        rows, (*(f"{recall:.2f}" for recall in _RECALLS), "best recall", "index"), numbers=len(_RECALLS) + 1
    )


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """A bar with the time left for each stage that lasts. In a log it is redrawn only now and then."""
    bars: dict[str, tqdm[Any]] = {}
    interval = 0.2 if sys.stderr.isatty() else 15.0

    def close() -> None:
        while bars:
            bars.popitem()[1].close()

    def show(stage: str, done: int, total: int) -> None:
        if stage not in bars:
            close()
            shape = (
                "{desc}: {percentage:3.0f}%|{bar:24}| {n:,}/{total:,}, {remaining} left"
                if total
                else "{desc}: {n:,} files"
            )
            bars[stage] = tqdm(
                desc=stage,
                total=total,
                initial=done,
                bar_format=shape,
                delay=1,
                smoothing=0.05,
                mininterval=interval,
                maxinterval=60,
            )
        bars[stage].update(done - bars[stage].n)
        if done == total:
            close()

    try:
        yield show
    finally:
        close()


def table(
    rows: Iterable[Sequence[object]], headers: Sequence[str], numbers: int = 0, empty: str = ""
) -> None:
    """The first `numbers` columns are aligned to the right."""
    cells = [[printable(cell) for cell in row] for row in rows]
    style = "simple" if headers else "plain"
    click.echo(
        tabulate(cells, headers, style, disable_numparse=True, colalign=["right"] * numbers)
        if cells
        else empty
    )
