"""What the commands share: options, JSON and tables on stdout, progress on stderr."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import click
import platformdirs
from click.shell_completion import CompletionItem
from tabulate import tabulate
from tqdm import tqdm

from photolode.core.types import Progress
from photolode.workflows import choices
from photolode.workflows.cli.terminal import with_wildcards
from photolode.workflows.reports.text import joined, jsonable, naming_collection, printable
from photolode.workflows.results import Place, Status, WaitingName

F = TypeVar("F", bound=Callable[..., Any])

_MOST_SHOWN = 20

PATH = click.Path(readable=False)  # it checks nothing, and has the shell complete file names


def paths_argument(name: str, metavar: str, required: bool = False) -> Callable[[F], F]:
    return click.argument(
        name, metavar=metavar, type=PATH, nargs=-1, required=required, callback=with_wildcards
    )


def names_or_paths(
    names: Sequence[str],
) -> Callable[[click.Context, click.Parameter, str], list[CompletionItem]]:
    """For the shell, which completes a file's name once no name fits."""

    def complete(context: click.Context, option: click.Parameter, typed: str) -> list[CompletionItem]:
        fitting = [CompletionItem(name) for name in names if name.startswith(typed)]
        return fitting or [CompletionItem(typed, type="file")]

    return complete


class Advice:
    """It makes the commands that a message advises act on the collection that the user has named."""

    collection: Path | None = None

    def __call__(self, message: object) -> str:
        return naming_collection(str(message), self.collection) if self.collection else str(message)


def _note_collection(context: click.Context, option: click.Parameter, path: Path) -> Path:
    if context.get_parameter_source("collection") is not click.core.ParameterSource.DEFAULT:
        context.ensure_object(Advice).collection = path
    return path


collection_option = click.option(
    "-c",
    "--collection",
    metavar="FOLDER",
    default=lambda: platformdirs.user_data_path("photolode", appauthor=False) / "default.lode",
    type=click.Path(path_type=Path, readable=False),
    callback=_note_collection,
    help="The collection. By default, one in your data folder.",
)
json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print one JSON document instead of a table."
)

model_option = click.option(
    "--model",
    metavar="NAME",
    shell_complete=names_or_paths([*choices.NETWORKS, *choices.MODELS_WITHOUT_WEIGHTS]),
    help=f"What makes the global vector: {', '.join(choices.NETWORKS)}; the Hugging Face id or the "
    f"folder of any image model; or, with no download, {', '.join(choices.MODELS_WITHOUT_WEIGHTS)}. "
    f"By default the collection's own, or else {choices.DEFAULT_MODEL}. Another describes all photos again.",
)
quality_option = click.option(
    "--quality",
    type=click.Choice(choices.QUALITIES, case_sensitive=False),
    help="fast shows the network a small picture, and leaves local features until a query needs them. "
    "high takes twice the features and shows the network more pixels. "
    "Another quality describes all photos again.",
)
html_option = click.option(
    "--html", metavar="FILE", type=PATH, help="Also write a report with pictures, as one file."
)
overwrite_option = click.option("--overwrite", is_flag=True, help="Replace what is there.")
min_size_option = click.option(
    "--min-size",
    metavar="N",
    type=click.IntRange(min=1),
    default=3,
    show_default=True,
    help="The fewest photos of a landmark.",
)

_FILTERS = {
    "folder": ("DIR", "Only the photos in this folder, by its path or its name. It may be repeated."),
    "since": ("DATE", "Only those taken from this year, month or day on, such as 2019-07."),
    "until": ("DATE", "Only those taken up to the end of this year, month or day."),
    "near": ("LAT,LON,METRES", "Only those whose position is this near to a point."),
    "place": ("NAME", "Only those taken in this town, region or country, such as 'Oxford, England'."),
    "camera": ("NAME", "Only those from cameras with these words in their names."),
    "rating": ("STARS", "Only those with at least so many stars, from 1 to 5."),
    "landmark": ("ID", "Only this landmark's photos, by its id or its name."),
}


def filter_options(command: Callable[..., None]) -> Callable[..., None]:
    """They arrive as the keywords of `Filters`."""
    for name, (metavar, words) in reversed(_FILTERS.items()):
        kind: dict[str, Any] = {"type": PATH, "multiple": True} if name == "folder" else {}
        command = click.option(f"--{name}", metavar=metavar, help=words, **kind)(command)
    return command


def print_json(result: Any) -> None:
    click.echo(json.dumps(result, default=jsonable, indent=2))


def place(where: Place | None) -> str:
    return joined(where.name, f"{where.latitude:.5f}, {where.longitude:.5f}") if where else ""


def print_status(status: Status, *more: tuple[str, object]) -> None:
    copies = f" in {status.files:,} files" if status.files != status.photos else ""
    local = "" if status.local_share is None else f", {status.local_share:.0%} of its models local"
    changing = f"{{model}}, quality {{quality}}; {status.changed_photos:,} of {status.photos:,} photos so far"
    rows = [
        ("collection", status.collection),
        *(("folder", f"{root} (offline)" if root in status.offline else root) for root in status.folders),
        *(("offline", disk) for disk in status.offline if disk not in status.folders),
        *(("excluded", pattern) for pattern in status.excluded),
        ("photos", f"{status.photos:,}{copies}"),
        *more,
        ("skipped files", f"{len(status.skipped):,}"),
        ("model", status.model or "-"),
        ("quality", f"{status.quality}, as a first pass" if status.first_pass else status.quality or "-"),
        *(("changing to", changing.format(**own)) for own in [status.changing_to] if own),
        *(("text model", f"{own}, for {status.text_photos:,} photos") for own in [status.text_model] if own),
        *(("imported", f"{name}, for {count:,} photos") for name, count in status.imported.items()),
        ("vocabulary", f"{status.words:,} words, from {status.vocabulary}" if status.vocabulary else "-"),
        ("scoring", status.scoring or "-"),
        ("global index", f"{status.global_index or '-'}{local}"),
        ("size", f"{status.search_bytes / 1e6:,.1f} MB, and {status.cache_bytes / 1e6:,.1f} MB of cache"),
    ]
    table(rows, ())
    print_some([(file.path, file.reason) for file in status.skipped], ("skipped", "reason"))
    print_waiting(status.waiting_names)


def print_waiting(names: Sequence[WaitingName]) -> None:
    rows = [(waiting.id, waiting.name, waiting.reason) for waiting in names]
    print_some(rows, ("landmark", "waiting name", "reason"))
    if rows:
        click.echo("A name returns with its landmark. To remove one: photolode name LANDMARK ''")


def print_some(rows: Sequence[Sequence[object]], headers: Sequence[str], numbers: int = 0) -> None:
    if rows:
        click.echo()
        table(rows[:_MOST_SHOWN], headers, numbers)
    if len(rows) > _MOST_SHOWN:
        click.echo(f"and {len(rows) - _MOST_SHOWN:,} more; --json lists them all")


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """A bar with the time left for each stage that lasts. In a log it is redrawn only now and then."""
    bars: dict[str, tqdm[Any]] = {}
    told: set[str] = set()
    interval = 0.2 if sys.stderr.isatty() else 15.0

    def close() -> None:
        while bars:
            bars.popitem()[1].close()

    def show(stage: str, done: int, total: int) -> None:
        if stage == choices.DOWNLOADING:
            size = f"The default one has {choices.TEXT_DOWNLOAD}"
            click.echo(f"{stage} from huggingface.co, once. {size}; Ctrl-C stops.", err=True)
            return
        if stage not in bars:
            close()
            if stage == choices.DETAILING and stage not in told:
                told.add(stage)
                click.echo("All photos can be searched now. Landmarks wait for the second pass.", err=True)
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
