"""`make bench`: accuracy, time, memory and size on the photo sets in PHOTOLODE_DATA.

docs/benchmarks.md says how to lay the sets out. Rankings and clusters are also written as JSON.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from measures import average_precision, machine, mining_scores

from photolode.pipeline import globalindex
from photolode.pipeline.search import SHORTLIST
from photolode.workflows import Collection

# Each run's set, and its flags for `photolode index`.
RUNS = {
    "oxford": ("oxford", []),
    "oxford-lopq": ("oxford", ["--global-index", "lopq"]),
    "holidays": ("holidays", []),
    "ukbench": ("ukbench", []),
}


def show(name: str, value: str) -> None:
    print(f"  {name:<44}{value}", flush=True)


def index(photos: Path, collection: Path, flags: list[str]) -> None:
    """Run the command afresh, watching the memory of all its processes."""
    shutil.rmtree(collection, ignore_errors=True)
    command = [Path(sys.executable).with_name("photolode"), "index", photos, "-c", collection, *flags]
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(command, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(p.memory_info().rss for p in [process, *process.children(recursive=True)]))
        time.sleep(0.1)
    seconds = time.perf_counter() - start
    if process.returncode:
        sys.exit(process.returncode)
    with Collection.open(collection) as opened:
        status = opened.status()
    show("indexing, s a photo", f"{seconds / status.photos:.3f}  ({status.photos} in {seconds:.0f} s)")
    show("indexing, peak GB", f"{peak / 1e9:.2f}")
    show("on disk for search, KB a photo", f"{status.search_bytes / status.photos / 1000:.1f}")
    show("droppable cache, KB a photo", f"{status.cache_bytes / status.photos / 1000:.1f}")


def retrieval(photos: Collection, folder: Path, out: Path) -> None:
    truths = {path.stem: json.loads(path.read_bytes()) for path in sorted(folder.glob("*.json"))}
    del truths["groups"]

    def key(query: dict[str, Any]) -> tuple[Path, tuple[float, ...] | None]:
        return folder / query["image"], query["box"] and tuple(query["box"])

    queries = list(dict.fromkeys(key(query) for truth in truths.values() for query in truth))
    everything = photos.status().photos
    ranked = {query: [hit.path.name for hit in photos.query(*query, k=everything)] for query in queries}
    for name, truth in truths.items():
        ranks = [ranked[key(query)] for query in truth]
        (out / f"{name}-ranks.json").write_text(json.dumps(ranks))
        scores = [
            average_precision(r, q["positives"], q["ignore"]) for r, q in zip(ranks, truth, strict=True)
        ]
        show(f"mAP, {name}", f"{np.mean(scores):.3f}")

    describing, querying, vectors = 0.0, 0.0, []
    for query in queries:
        start = time.perf_counter()
        vectors.append(photos._describe(*query).vector)
        middle = time.perf_counter()
        photos.query(*query)
        describing, querying = describing + middle - start, querying + time.perf_counter() - middle
    times = f"{1000 * querying / len(queries):.0f} ms / {1000 * describing / len(queries):.0f} ms"
    show("a query / describing its photo", f"{querying / describing:.2f}  ({times})")
    code_recall(photos, np.array(vectors))


def code_recall(photos: Collection, vectors: np.ndarray) -> None:
    """How well multi-LOPQ's codes alone order the neighbours, before the exact re-rank."""
    corpus = photos._corpus()
    if not corpus or corpus.global_index is None:
        return
    lopq, count = corpus.global_index, len(corpus.live)
    exact = np.argsort(-vectors @ corpus.vectors(np.arange(count)).T, axis=1)[:, :10]
    candidates = globalindex.candidates_for(count, globalindex.RERANKED * SHORTLIST)
    same = exact[:, :, None] == lopq.search(vectors, 10, candidates=candidates)[1][:, None]
    show("global index", f"{lopq.spec}, {lopq.local_share:.0%} of models local, {candidates} candidates")
    show("recall@10 before the re-rank", f"{same[:, 0].any(axis=1).mean():.3f}")
    show("10-recall@10 before the re-rank", f"{same.any(axis=2).mean():.3f}")


def mining(photos: Collection, folder: Path, out: Path) -> None:
    clusters = [[path.name for path in landmark.paths] for landmark in photos.mine(min_size=2)]
    (out / "clusters.json").write_text(json.dumps(clusters))
    groups = list(json.loads((folder / "groups.json").read_bytes()).values())
    for name, value in mining_scores(groups, clusters).items():
        show(f"mining, {name}", f"{value:.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="*", help=f"any of {', '.join(RUNS)}; all by default")
    parser.add_argument("--model", help="as for photolode index")
    parser.add_argument("--out", type=Path, default=Path("build/bench"), help="for collections and results")
    parser.add_argument("--reuse", action="store_true", help="score the collections of an earlier run")
    options = parser.parse_args()
    if unknown := set(options.runs) - set(RUNS):
        parser.error(f"no such run: {', '.join(unknown)}")
    data = Path(os.environ.get("PHOTOLODE_DATA", "")).expanduser()
    if not any((data / name / "photos").is_dir() for name, _ in RUNS.values()):
        sys.exit("Set PHOTOLODE_DATA to a folder of photo sets; docs/benchmarks.md says how to get them.")
    print(machine())
    for run in options.runs or RUNS:
        name, flags = RUNS[run]
        if not (data / name).is_dir():
            print(f"{run}: not in PHOTOLODE_DATA")
            continue
        print(run, flush=True)
        out = options.out / "-".join(filter(None, [run, options.model and Path(options.model).name]))
        if not options.reuse:
            model = ["--model", options.model] if options.model else []
            index(data / name / "photos", out / "collection.lode", flags + model)
        with Collection.open(out / "collection.lode") as photos:
            retrieval(photos, data / name, out)
            mining(photos, data / name, out)


if __name__ == "__main__":
    main()
