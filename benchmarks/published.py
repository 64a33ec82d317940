"""What the `paper_*` experiments share: their arguments, and a report of tables with one plot."""

import argparse
from collections.abc import Iterable, Sequence
from pathlib import Path

from matplotlib.figure import Figure
from measures import machine
from tabulate import tabulate


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--out", type=Path, default=Path("build/published"), help="for the report, the plot and cached data"
    )
    return parser


class Report:
    """Markdown that goes to stdout and to `name`.md as it is written, so a stopped run keeps its tables."""

    def __init__(self, out: Path, name: str) -> None:
        out.mkdir(parents=True, exist_ok=True)
        self._path = out / f"{name}.md"
        self._path.write_text("")
        self.say(machine())

    def say(self, text: str) -> None:
        print(text, end="\n\n", flush=True)
        with self._path.open("a", encoding="utf-8") as file:
            print(text, end="\n\n", file=file)

    def table(self, headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        self.say(tabulate(rows, headers, "github", disable_numparse=True))

    def plot(self, figure: Figure, caption: str) -> None:
        figure.savefig(image := self._path.with_suffix(".png"), dpi=100)
        self.say(f"![{caption}]({image.name})")


def share(value: float) -> str:
    """0.25 as .250."""
    return f"{value:.3f}".removeprefix("0")
