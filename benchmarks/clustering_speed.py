"""`make bench-clustering`: the clustering methods on a million SIFT descriptors, against Faiss's k-means.

Both run on the same threads and from the same centres, and Faiss does not sample the data.
Distortion is the mean squared distance of all points to their exactly nearest centre.
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import faiss
import numpy as np
from matplotlib.figure import Figure
from measures import machine, peer
from sets import read_sift

import photolode.clustering as clustering
from photolode.clustering.clusterer import Clusterer
from photolode.core import set_threads
from photolode.core.assign import assign
from photolode.core.threads import thread_count


@dataclass(frozen=True)
class Run:
    centers: np.ndarray
    seconds: float
    round: float  # the median
    setup: float = 0.0  # before the first round

    def distortion(self, x: np.ndarray) -> float:
        return float(assign(x, self.centers)[1].mean(dtype=np.float64))


def ours(model: Clusterer, x: np.ndarray) -> Run:
    start, ticks = time.perf_counter(), []
    model.random_state = 0
    model.fit(
        x, progress=lambda stage, *_: stage == "Clustering" and ticks.append(time.perf_counter() - start)
    )
    return Run(
        model.cluster_centers_, time.perf_counter() - start, float(np.median(np.diff(ticks))), ticks[0]
    )


def theirs(x: np.ndarray, centers: np.ndarray, rounds: int) -> Run:
    floats = x.astype(np.float32)
    model = faiss.Kmeans(
        128, len(centers), niter=rounds, max_points_per_centroid=10**9, min_points_per_centroid=1
    )
    start = time.perf_counter()
    model.train(floats, init_centroids=centers.astype(np.float32))
    seconds = time.perf_counter() - start
    return Run(model.centroids, seconds, seconds / rounds)


def exact(x: np.ndarray, options: argparse.Namespace) -> None:
    x = x[:200_000]
    turns = [
        (theirs(x, x[:4096], 10), ours(clustering.KMeans(4096, init=x[:4096], max_iter=10, tol=0), x))
        for _ in range(2)
    ]
    other, own = (min(side, key=lambda run: run.seconds) for side in zip(*turns, strict=True))
    print(
        f"KMeans, 200k x 4,096: a round {own.round:.2f} s, Faiss {other.round:.2f} s, "
        f"{other.round / own.round:.2f}x; "
        f"10 rounds and the final labels {own.seconds:.1f} s, Faiss's 10 rounds {other.seconds:.1f} s, "
        f"{other.seconds / own.seconds:.2f}x; distortion {own.distortion(x) / other.distortion(x) - 1:+.3%}"
    )


def large(x: np.ndarray, options: argparse.Namespace) -> None:
    start = {"n_clusters": 65_536, "init": x[:65_536], "max_iter": 3, "tol": 0}
    other = theirs(x, start["init"], 1)
    # `exact` shows that our k-means ends where Faiss's does, so it stands in for the further rounds.
    reference = None if options.speed_only else clustering.KMeans(**start).fit(x).inertia_ / len(x)
    for method in (clustering.AKM, clustering.RAKM):
        own = ours(method(**start), x)
        loss = f"; distortion after 3 rounds {own.distortion(x) / reference - 1:+.2%}" if reference else ""
        print(
            f"{method.__name__}, 1M x 65,536: a round {own.round:.1f} s, Faiss {other.round:.1f} s, "
            f"{other.round / own.round:.1f}x{loss}"
        )


def methods(x: np.ndarray, options: argparse.Namespace) -> None:
    k, start = 10_000, {"init": x[:10_000], "max_iter": 10}
    other = theirs(x, x[:k], 1)
    models = {"IQ-means": clustering.IQMeans(k, grid_size=512, **start)}
    if not options.speed_only:
        models |= {
            "dynamic IQ-means": clustering.DynamicIQMeans(k, grid_size=512, **start),
            "Cell-KM": clustering.CellKMeans(k, grid_size=512, max_iter=10),
            "ranked retrieval": clustering.RankedRetrieval(k, **start),
            "HKM": clustering.HKM(k, max_iter=10),
            "DRVQ": clustering.DRVQ(k),
            "AGM": clustering.AGM(k, n_neighbors=50, **start),
            "AKM": clustering.AKM(k, **start),
            "RAKM": clustering.RAKM(k, **start),
            "k-means": clustering.KMeans(k, **start),
        }
    print(f"1M x 10,000, 10 rounds; Faiss takes {other.round:.1f} s a round")
    print("| method | clusters | before the rounds, s | a round, s | against Faiss | all, s | distortion |")
    figure = Figure(figsize=(7, 4.2), layout="constrained")
    axes = figure.subplots(
        subplot_kw={"xscale": "log", "xlabel": "seconds for the whole fit", "ylabel": "distortion"}
    )
    for name, model in models.items():
        own = ours(model, x)
        distortion = own.distortion(x)
        rounds = "| |" if name in ("HKM", "DRVQ") else f"{own.round:.2f} | {other.round / own.round:.1f}× |"
        print(
            f"| {name} | {len(own.centers):,} | {own.setup:.1f} | "
            f"{rounds} {own.seconds:.1f} | {distortion:,.0f} |"
        )
        axes.plot(
            own.seconds,
            distortion,
            linestyle="",
            label=f"{name}, k = {len(own.centers):,}",
            marker="osD^v<>PX*"[len(axes.lines)],
        )
    if not options.speed_only:
        figure.legend(loc="outside right center", frameon=False, fontsize="small")
        options.plot.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(options.plot, dpi=130, metadata={"Software": None})


def scaling(x: np.ndarray, options: argparse.Namespace) -> None:
    def seconds(make: Callable[[], Clusterer], rows: int, threads: int) -> float:
        set_threads(threads)
        return min(ours(make(), x[:rows]).seconds for _ in range(2))

    for name, make in {
        "KMeans": lambda: clustering.KMeans(1024, max_iter=2, tol=0),
        "AKM": lambda: clustering.AKM(10_000, max_iter=1, tol=0),
        "IQMeans": lambda: clustering.IQMeans(10_000, grid_size=512),
    }.items():
        one, two, tenth = seconds(make, len(x), 1), seconds(make, len(x), 2), seconds(make, len(x) // 10, 2)
        print(f"{name}: two threads {one / two:.2f}x one; ten times the points {two / tenth:.1f}x the time")
    set_threads(None)


def main() -> None:
    parts = {part.__name__: part for part in (exact, large, methods, scaling)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=f"any of {', '.join(parts)}")
    parser.add_argument("--speed-only", action="store_true", help="only the ratios to Faiss")
    parser.add_argument("--plot", type=Path, default=Path("build/bench/clustering.png"))
    options = parser.parse_args()
    x = read_sift()
    faiss.omp_set_num_threads(thread_count())
    print(machine(), peer(), sep="\n")
    for name in clustering.__all__:  # compile the kernels before any clock runs
        model = getattr(clustering, name)(64)
        model.set_params(
            **{"checks": 32} if name.endswith("AKM") else {"sizes": (8, 1100)} if name == "DRVQ" else {}
        )
        model.fit(x[:2000, : 4 if name == "DRVQ" else 128].copy())
    for part in options.parts:
        parts[part](x, options)


if __name__ == "__main__":
    main()
