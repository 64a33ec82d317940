"""What the benchmarks need to time a method fairly."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from photolode import clustering
from photolode.clustering.clusterer import Clusterer
from photolode.core import set_threads
from photolode.core.assign import assign


@dataclass(frozen=True)
class Run:
    centers: np.ndarray
    seconds: float
    round: float  # the median
    setup: float = 0.0  # before the first round

    def distortion(self, x: np.ndarray) -> float:
        return float(assign(x, self.centers)[1].mean(dtype=np.float64))


def seconds(call: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - start


def fit_timed(model: Clusterer, x: np.ndarray, clock: Callable[[], float] = time.perf_counter) -> Run:
    start, ticks = clock(), []
    model.random_state = 0
    model.fit(x, progress=lambda stage, *_: stage == "Clustering" and ticks.append(clock() - start))
    return Run(model.cluster_centers_, clock() - start, float(np.median(np.diff(ticks))), ticks[0])


def warm_up(x: np.ndarray) -> None:
    """Compile the clustering kernels for such data, before any clock runs."""
    for name in sorted(set(clustering.__all__) - {"Clusterer"}):
        model = getattr(clustering, name)(64)
        model.set_params(
            **{"checks": 32} if name.endswith("AKM") else {"sizes": (8, 1100)} if name == "DRVQ" else {}
        )
        model.fit(x[:2000, : 4 if name == "DRVQ" else 128].copy())


@contextmanager
def one_thread() -> Iterator[None]:
    set_threads(1)
    try:
        with threadpool_limits(1):
            yield
    finally:
        set_threads(None)
