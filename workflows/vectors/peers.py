"""Indexes behind one interface for `vectors bench`: ours, and those of Faiss and ScaNN where installed."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from photolode.core.checks import floats
from photolode.core.errors import warn
from photolode.core.threads import blocks, thread_count
from photolode.core.types import F32, Ints, Progress, Reals, silent
from photolode.indexing import create_index
from photolode.indexing.factory import traits_of

Search = Callable[[Reals, int, dict[str, Any]], Ints]
"""`(queries, k, options)` to ids. The options are those of `VectorIndex.search`."""


@dataclass(frozen=True)
class Peer:
    library: str
    spec: str
    options: tuple[str, ...]  # that trade speed for recall
    search: Search


def photolode_index(spec: str, base: Reals, metric: str, progress: Progress = silent) -> Peer:
    index = create_index(spec, base.shape[1], metric=metric)
    index.fit(base, progress=progress).add(base, progress=progress)
    options = tuple(name for name in traits_of(index.spec, index.dim).options if name != "symmetric")
    return Peer("Photolode", index.spec, options, lambda x, k, chosen: index.search(x, k, **chosen)[1])


def faiss_index(spec: str, base: Reals, metric: str) -> Peer | None:
    """None for a spec that Faiss does not know, or cannot train on `base`."""
    import faiss

    faiss.omp_set_num_threads(thread_count())
    try:  # "np" turns off polysemous training, which is slow and of no use here
        index = faiss.index_factory(base.shape[1], re.sub(r"(\bPQ\d+)(?=,|$)", r"\1np", spec))
        index.train(_prepared(base[:: len(base) // 4_000_000 + 1], metric))
    except RuntimeError:
        warn(f"Faiss cannot build {spec} on these vectors, and is left out")
        return None
    for rows in blocks(len(base), 1 << 20):
        index.add(_prepared(base[rows], metric))
    lists = faiss.try_extract_index_ivf(index)
    options = ("candidates",) if "IMI" in spec else ("probes",) if lists else ()

    def search(queries: Reals, k: int, chosen: dict[str, int]) -> Ints:
        if "candidates" in chosen:  # as many cells as would hold four times that many, if all were even
            lists.max_codes = chosen["candidates"]
            lists.nprobe = min(math.ceil(4 * chosen["candidates"] * lists.nlist / len(base)), lists.nlist)
        if "probes" in chosen:
            lists.nprobe = chosen["probes"]
        if "shortlist" in chosen:
            index.k_factor = chosen["shortlist"] / k
        return index.search(_prepared(queries, metric), k)[1]

    return Peer("Faiss", spec, (*options, "shortlist") if hasattr(index, "k_factor") else options, search)


def scann_index(base: Reals, metric: str, leaves: int) -> Peer:
    """A tree, 4 bits for two dimensions and a re-rank, as ScaNN's guide advises."""
    import scann

    cosine, threads = metric == "cosine", thread_count()
    builder = scann.scann_ops_pybind.builder(
        _prepared(base, metric), 10, "dot_product" if cosine else "squared_l2"
    )
    builder = builder.tree(leaves, 1, training_sample_size=min(len(base), 256 * leaves))
    builder = builder.score_ah(2, anisotropic_quantization_threshold=0.2 if cosine else math.nan)
    searcher = builder.reorder(100).set_n_training_threads(threads).build()
    searcher.set_num_threads(threads)

    def search(queries: Reals, k: int, chosen: dict[str, int]) -> Ints:
        run = searcher.search_batched if thread_count() == 1 else searcher.search_batched_parallel
        return run(_prepared(queries, metric), k, chosen["shortlist"], min(chosen["probes"], leaves))[0]

    return Peer("ScaNN", f"{leaves} leaves", ("probes", "shortlist"), search)


def _prepared(x: Reals, metric: str) -> F32:
    rows = floats(x)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True) if metric == "cosine" else rows
