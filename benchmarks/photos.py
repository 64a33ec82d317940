"""`make bench`: accuracy, time, memory and size on the photo sets in PHOTOLODE_DATA.

docs/benchmarks.md says how to lay the sets out. Rankings and clusters are also written as JSON.
"""

import json
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
from measures import machine, mean_average_precision, mined_names, mining_scores, rankings, show
from parts import parser_of
from program import COMMAND
from sets import data_folder, distinct_queries, read_groups, read_truths, run_folder

from photolode.pipeline.index import global_index
from photolode.pipeline.mining import by_patches
from photolode.pipeline.search.stages import SHORTLIST
from photolode.workflows import Collection

# Each run's set, and its flags for `photolode index`.
RUNS = {
    "oxford": ("oxford", []),
    "oxford-lopq": ("oxford", ["--global-index", "lopq"]),
    "oxford-high": ("oxford", ["--quality", "high"]),
    "oxford-fast": ("oxford", ["--quality", "fast"]),
    **{f"oxford-{name}": ("oxford", ["--scoring", name]) for name in ("asmk", "he", "bow")},
    "holidays": ("holidays", []),
    "ukbench": ("ukbench", []),
    **{f"{name}-fast": (name, ["--quality", "fast"]) for name in ("holidays", "ukbench")},
}


def watched(*arguments: object) -> tuple[float, int]:
    """Run the command; return its seconds, and the peak bytes of all its processes together."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen([COMMAND, *map(str, arguments)], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(p.memory_info().rss for p in [process, *process.children(recursive=True)]))
        time.sleep(0.1)
    if process.returncode:
        sys.exit(process.returncode)
    return time.perf_counter() - start, peak


def index(photos: Path, collection: Path, flags: list[str]) -> None:
    shutil.rmtree(collection, ignore_errors=True)
    seconds, peak = watched("index", photos, "-c", collection, *flags)
    with Collection.open(collection) as opened:
        status = opened.status()
    show("indexing, s a photo", f"{seconds / status.photos:.3f}  ({status.photos} in {seconds:.0f} s)")
    show("indexing, peak GB", f"{peak / 1e9:.2f}")
    show("on disk for search, KB a photo", f"{status.search_bytes / status.photos / 1000:.1f}")
    show("droppable cache, KB a photo", f"{status.cache_bytes / status.photos / 1000:.1f}")


def retrieval(photos: Collection, folder: Path, out: Path) -> None:
    truths = read_truths(folder)
    queries = distinct_queries(truths)
    ranked = rankings(photos, queries)
    for name, truth in truths.items():
        (out / f"{name}-ranks.json").write_text(json.dumps([ranked[query] for query, _, _ in truth]))
        show(f"mAP, {name}", f"{mean_average_precision(truth, ranked):.3f}")

    describing, querying, vectors = 0.0, 0.0, []
    for query in queries:
        start = time.perf_counter()
        vectors.append(photos._reader.describe(*query).vector)
        middle = time.perf_counter()
        photos.query(*query)
        describing, querying = describing + middle - start, querying + time.perf_counter() - middle
    times = f"{1000 * querying / len(queries):.0f} ms / {1000 * describing / len(queries):.0f} ms"
    show("a query / describing its photo", f"{querying / describing:.2f}  ({times})")
    code_recall(photos, np.array(vectors))


def code_recall(photos: Collection, vectors: np.ndarray) -> None:
    """How well multi-LOPQ's codes alone order the neighbours, before the exact re-rank."""
    snapshot = photos._reader.snapshot()
    if not snapshot or snapshot.vectors.index is None:
        return
    lopq, count = snapshot.vectors.index.lopq, len(snapshot.live)
    exact = np.argsort(-vectors @ snapshot.vectors.take(np.arange(count)).T, axis=1)[:, :10]
    candidates = global_index.candidates_for(count, global_index.RERANKED * SHORTLIST)
    same = exact[:, :, None] == lopq.search(vectors, 10, candidates=candidates)[1][:, None]
    show("global index", f"{lopq.spec}, {lopq.local_share:.0%} of models local, {candidates} candidates")
    show("recall@10 before the re-rank", f"{same[:, 0].any(axis=1).mean():.3f}")
    show("10-recall@10 before the re-rank", f"{same.any(axis=2).mean():.3f}")


def mining(photos: Collection, folder: Path, out: Path) -> None:
    groups = list(read_groups(folder).values())
    status = photos.status()
    has_graph = status.quality != "fast" or by_patches.suits(photos._reader.snapshot())
    for method in ["graph"] * has_graph + ["iqmeans"] * bool(status.global_index):
        clusters = mined_names(photos, method=method)
        (out / f"{method}-clusters.json").write_text(json.dumps(clusters))
        for name, value in mining_scores(groups, clusters).items():
            show(f"mining by {method}, {name}", f"{value:.3f}")


def main() -> None:
    parser = parser_of(__doc__, RUNS)
    parser.add_argument("--model", help="as for photolode index")
    parser.add_argument("--out", type=Path, default=Path("build/bench"), help="for collections and results")
    parser.add_argument("--reuse", action="store_true", help="score the collections of an earlier run")
    options = parser.parse_args()
    data = data_folder(*(name for name, _ in RUNS.values()))
    print(machine())
    for run in options.parts:
        name, flags = RUNS[run]
        if not (data / name).is_dir():
            print(f"{run}: not in PHOTOLODE_DATA")
            continue
        print(run, flush=True)
        out = run_folder(options.out, run, options.model)
        if not options.reuse:
            model = ["--model", options.model] if options.model else []
            index(data / name / "photos", out / "collection.lode", flags + model)
        with Collection.open(out / "collection.lode") as photos:
            retrieval(photos, data / name, out)
            mining(photos, data / name, out)


if __name__ == "__main__":
    main()
