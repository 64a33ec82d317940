"""Scores of rankings and clusters against ground truth, and the machine's name."""

import platform
import re
from collections.abc import Iterable
from dataclasses import astuple
from pathlib import Path
from typing import Any

import numpy as np
from sets import Query, Truth

from photolode.core.cpu import PATH
from photolode.core.threads import thread_count
from photolode.workflows import Collection
from photolode.workflows.evaluation import metrics


def average_precision(ranked: list[str], positives: list[str], ignore: list[str]) -> float:
    wanted = set(positives)
    return metrics.average_precision(metrics.ranks_of(ranked, wanted, set(ignore)), len(wanted))


def mean_average_precision(truth: Truth, ranked: dict[Query, list[str]]) -> float:
    return float(np.mean([average_precision(ranked[query], *labels) for query, *labels in truth]))


def mining_scores(groups: list[list[str]], clusters: list[list[str]]) -> dict[str, float]:
    """By the names that docs/evaluate.md defines."""
    titles = "group F1", "pair precision", "pair recall", "labelled share"
    scores = metrics.mining_scores(groups, clusters)
    return dict(zip(titles, astuple(scores), strict=True)) if scores else {}


def rankings(photos: Collection, queries: Iterable[Query]) -> dict[Query, list[str]]:
    """For each query, the names of all the photos that it finds, best first."""
    count = photos.status().photos
    return {query: [hit.path.name for hit in photos.query(*query, k=count)] for query in queries}


def mined_names(photos: Collection, **options: Any) -> list[list[str]]:
    """The file names in each landmark of two photos or more. `options` are those of `Collection.mine`."""
    return [[path.name for path in landmark.paths] for landmark in photos.mine(2, **options)]


def show(name: str, value: str) -> None:
    print(f"  {name:<52}{value}", flush=True)


def machine() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return f"{named[1] if named else platform.processor()}, {PATH.name} kernels, threads: {thread_count()}"


def peer() -> str:
    """Faiss's build, and the kernel that its BLAS chose: on a CPU that it does not know, a slow one."""
    import faiss
    from threadpoolctl import threadpool_info

    blas = [pool.get("architecture") for pool in threadpool_info() if "faiss" in pool["filepath"]]
    kernel = ", ".join(filter(None, blas)) or "unknown"
    return f"Faiss {faiss.__version__}, {faiss.SIMDConfig.get_level_name()}, BLAS kernel: {kernel}"
