"""The measurements of the experiments on vectors, kept as they are made so that a stopped run can go on."""

import argparse
import json
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import published
from vector_sets import VectorSet

from photolode.core.arrayfile import replacing
from photolode.core.errors import InputError
from photolode.indexing import create_index

RANKS = (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000)  # the R at which recall is kept


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = published.arguments(description)
    parser.add_argument("--resume", action="store_true", help="keep what the last run measured")
    return parser


class Trials:
    """Results by the words that describe them, in `name`.json."""

    def __init__(self, out: Path, name: str, resume: bool) -> None:
        self._path = out / f"{name}.json"
        self._results = json.loads(self._path.read_bytes()) if resume and self._path.exists() else {}

    def get(self, key: str, measure: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        if key not in self._results:
            print(key, file=sys.stderr)
            self._results[key] = measure()
            with replacing(self._path) as partial:
                partial.write_text(json.dumps(self._results, indent=1))
        return self._results[key]

    def index(
        self, data: VectorSet, spec: str, searches: Sequence[dict[str, Any]], depth: int
    ) -> dict[str, Any]:
        """Under "recalls", for each of the `searches`, recall at the `RANKS` up to `depth`."""
        return self.get(f"{data}; {spec}; {searches}", lambda: _measure(data, spec, searches, depth))


def _measure(data: VectorSet, spec: str, searches: Sequence[dict[str, Any]], depth: int) -> dict[str, Any]:
    index = create_index(spec, data.base.shape[1]).fit(data.learn).add(data.base)
    curves = [data.recalls(index.search(data.queries, depth, **how)[1]) for how in searches]
    ids = len(index) + np.arange(len(data.queries))
    try:  # on the queries, which training did not see
        errors = index.add(data.queries, ids).reconstruct(ids) - data.queries
        distortion = float(np.square(errors).sum(axis=1).mean())
    except InputError:  # these codes stand for no vector
        distortion = None
    return {
        "recalls": [[curve[r - 1] for r in RANKS if r <= depth] for curve in curves],
        "distortion": distortion,
        "local_share": index.local_share,
        "model_bytes": index.model_bytes,
    }


def at(recalls: Sequence[float], ranks: Sequence[int] = (1, 10, 100)) -> list[float]:
    return [recalls[RANKS.index(r)] for r in ranks]


def shares(values: Sequence[float]) -> str:
    return " / ".join(map(published.share, values))
