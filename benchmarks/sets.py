"""The data in PHOTOLODE_DATA, laid out as docs/benchmarks.md says."""

import json
import os
import sys
from pathlib import Path

Query = tuple[Path, tuple[float, ...] | None]  # an image and its box
Truth = list[tuple[Query, list[str], list[str]]]  # each query, its positives, and the photos to ignore


def data_folder(*sets: str) -> Path:
    """Exit unless it holds one of `sets`."""
    data = Path(os.environ.get("PHOTOLODE_DATA", "")).expanduser()
    if not any((data / name).exists() for name in sets):
        sys.exit(
            f"Set PHOTOLODE_DATA to a folder that holds {sets[0]}; docs/benchmarks.md says how to get it."
        )
    return data


def run_folder(out: Path, run: str, model: str | None) -> Path:
    """For a run's collection and results. `model` is a name or a folder, and None for the default."""
    return out / (f"{run}-{Path(model).name}" if model else run)


def read_groups(folder: Path) -> dict[str, list[str]]:
    """The file names of each landmark or object."""
    return json.loads((folder / "groups.json").read_bytes())


def read_truths(folder: Path) -> dict[str, Truth]:
    return {
        path.stem: [
            ((folder / q["image"], q["box"] and tuple(q["box"])), q["positives"], q["ignore"])
            for q in json.loads(path.read_bytes())
        ]
        for path in sorted(folder.glob("*.json"))
        if path.stem != "groups"
    }


def distinct_queries(truths: dict[str, Truth]) -> list[Query]:
    return list(dict.fromkeys(query for truth in truths.values() for query, _, _ in truth))
