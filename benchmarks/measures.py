"""Scores of rankings and clusters against ground truth, and the machine's name."""

import platform
import re
from pathlib import Path

import numpy as np
from sets import Query, Truth

from photolode.core.cpu import PATH
from photolode.core.threads import thread_count


def average_precision(ranked: list[str], positives: list[str], ignore: list[str]) -> float:
    """Oxford's: ignored photos are deleted first, and precision is averaged over both sides of each hit."""
    ranks = np.flatnonzero(np.isin([name for name in ranked if name not in ignore], positives))
    earlier = np.arange(len(ranks))
    before = np.divide(earlier, ranks, out=np.ones(len(ranks)), where=ranks > 0)
    return float((before + (earlier + 1) / (ranks + 1)).sum() / (2 * len(positives)))


def mean_average_precision(truth: Truth, ranked: dict[Query, list[str]]) -> float:
    return float(np.mean([average_precision(ranked[query], *labels) for query, *labels in truth]))


def mining_scores(groups: list[list[str]], clusters: list[list[str]]) -> dict[str, float]:
    """Over the labelled photos, for disjoint clusters. docs/benchmarks.md defines the figures."""
    last = {name: n for n, group in enumerate(groups) for name in group}  # a few show two landmarks
    groups = [[name for name in group if last[name] == n] for n, group in enumerate(groups)]
    shared = np.array([[len({*group} & {*cluster}) for cluster in clusters] for group in groups])
    sizes, labelled = np.array([len(group) for group in groups]), shared.sum(axis=0)
    f1 = (2 * shared / (sizes[:, None] + labelled)).max(axis=1, initial=0)
    right = (shared * (shared - 1)).sum()
    members = sum(len(cluster) for cluster, count in zip(clusters, labelled, strict=True) if count)
    return {
        "group F1": f1[sizes > 1].mean(),
        "pair precision": right / max((labelled * (labelled - 1)).sum(), 1),
        "pair recall": right / (sizes * (sizes - 1)).sum(),
        "labelled share": labelled.sum() / max(members, 1),
    }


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
