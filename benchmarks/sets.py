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
    if not any((data / name).is_dir() for name in sets):
        sys.exit(
            f"Set PHOTOLODE_DATA to a folder that holds {sets[0]}; docs/benchmarks.md says how to get it."
        )
    return data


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
