"""k-means by ranked retrieval (Broder, Garcia-Pueyo, Josifovski, Vassilvitskii & Venkatesan 2014).

The points are indexed once, and the centres are the queries. The paper searches sparse text; this
is the dense form of Avrithis et al. 2015, on a kd-forest.
"""

import numpy as np
from numpy.typing import ArrayLike

from photolode.clustering import lloyd
from photolode.clustering.clusterer import Clusterer, Seed, labelled, seeds
from photolode.core import topk
from photolode.core.assign import Centers
from photolode.core.checks import as_count
from photolode.core.kdforest import KDForest
from photolode.core.threads import blocks
from photolode.core.types import F32, I32, Progress, Reals


class RankedRetrieval(Clusterer):
    """k-means by ranked retrieval (Broder et al. 2014), in which the centres search for the points.

    Each round every centre fetches its nearest points, and a point goes to the closest that fetched it.

    Points that none fetched sit the round out, and get their nearest centre at the end. A centre
    without points stays put. The forest reads uint8 or float32 data in place, and copies other types.

    Args:
        n_clusters, init, max_iter, random_state: see `Clusterer`.
        n_neighbors: the points that a centre fetches; n / k by default. Raise it to leave fewer out.
        n_trees: the trees of the forest over the points. Each takes memory for all rows.
        checks: the points that a centre measures; 10 times `n_neighbors` by default. Raise it for recall.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        n_neighbors: int | None = None,
        n_trees: int = 10,
        checks: int | None = None,
        init: str | ArrayLike = "random",
        max_iter: int = 20,
        random_state: Seed = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.n_neighbors = n_neighbors
        self.n_trees = n_trees
        self.checks = checks
        self.init = init
        self.max_iter = max_iter
        self.random_state = random_state

    def _fit(self, x: Reals, rng: np.random.Generator, progress: Progress) -> lloyd.Clustering:
        centers, rounds = seeds(self.init, self.n_clusters, x, rng), as_count(self.max_iter, "max_iter")
        wanted = -(-len(x) // len(centers)) if self.n_neighbors is None else self.n_neighbors
        wanted = min(as_count(wanted, "n_neighbors"), len(x))
        checks = as_count(10 * wanted if self.checks is None else self.checks, "checks")
        forest = KDForest(x, as_count(self.n_trees, "n_trees"), rng, leaf_size=16)
        for done in range(rounds):
            progress("Clustering", done, rounds + 1)
            means, counts = lloyd.means(x, fetch(forest, centers, wanted, checks), len(centers))
            centers = np.where(counts[:, None] > 0, means, centers)
        progress("Clustering", rounds, rounds + 1)
        labels, exact = fetch(forest, centers, wanted, checks), Centers(centers)
        unfetched = np.flatnonzero(labels < 0)
        for part in blocks(len(unfetched), 65_536):
            labels[unfetched[part]] = exact.assign(x[unfetched[part]])[0]
        progress("Clustering", rounds + 1, rounds + 1)
        return labelled(x, centers, labels, rounds)


def fetch(forest: KDForest, centers: F32, wanted: int, checks: int) -> I32:
    """Each point's closest centre among those that fetch it, or -1."""
    distances, points = forest.search(centers, wanted, checks)
    claims = topk.keys(distances, np.arange(len(centers))[:, None])
    best = np.full(len(forest.points) + 1, np.iinfo(np.int64).max)  # the last place takes the -1s
    np.minimum.at(best, points.ravel(), claims.ravel())
    return best[:-1].astype(np.int32)
