"""Scores of rankings and of clusters against ground truth. Photos are any hashable values.

Average precision is that of Philbin et al. 2007, "Object retrieval with large vocabularies and fast
spatial matching": ignored photos are deleted from the ranking, and the area is summed by trapezoids.
"""

from collections import Counter
from collections.abc import Container, Hashable, Iterable
from dataclasses import dataclass
from math import comb

import numpy as np

from photolode.core.types import Floats, Ints

RECALL_STEPS = 100


@dataclass(frozen=True, kw_only=True)
class MiningScores:
    """How well the landmarks agree with the true groups. Each runs from 0 to 1, and higher is better."""

    group_f1: float  # for each true group, the F1 of its best cluster; their mean
    pair_precision: float  # of the pairs of labelled photos that share a cluster, those that share a group
    pair_recall: float  # and the other way round
    labelled_share: float  # of the photos in clusters that hold a labelled one


def ranks_of(
    ranked: Iterable[Hashable], positives: Container[Hashable], ignored: Container[Hashable]
) -> Ints:
    """Where the positives stand, from 0, once repeats and the ignored photos are deleted."""
    return np.flatnonzero([photo in positives for photo in dict.fromkeys(ranked) if photo not in ignored])


def average_precision(ranks: Ints, positives: int) -> float:
    """Of the `positives`, those without a rank were never found."""
    earlier = np.arange(len(ranks))
    before = np.divide(earlier, ranks, out=np.ones(len(ranks)), where=ranks > 0)
    return float((before + (earlier + 1) / (ranks + 1)).sum() / (2 * positives))


def precision_at(ranks: Ints, k: int) -> float:
    return int(np.count_nonzero(ranks < k)) / k


def precision_curve(ranks: Ints, positives: int) -> Floats:
    """For each recall of 0, 0.01, ... 1, the best precision at that recall or above; 0 if none reaches it."""
    precisions = np.append(np.arange(1, len(ranks) + 1) / (ranks + 1), 0)
    needed = -(-np.arange(RECALL_STEPS + 1) * positives // RECALL_STEPS)
    return np.maximum.accumulate(precisions[::-1])[::-1][(needed - 1).clip(0, len(ranks))]


def mining_scores(
    groups: Iterable[Iterable[Hashable]], clusters: Iterable[Iterable[Hashable]]
) -> MiningScores | None:
    """None unless some group has two photos.

    A photo counts in the last of its groups and in the first of its clusters, and one photo is no cluster.
    Photos without a group may well show a landmark, so only `labelled_share` sees them.
    """
    group_of = {photo: n for n, group in enumerate(groups) for photo in group}
    sizes = Counter(group_of.values())
    if not (true_pairs := _pairs(sizes.values())):
        return None
    f1 = dict.fromkeys(sizes, 0.0)
    taken: set[Hashable] = set()
    overlaps, labelled, swept = list[int](), list[int](), 0
    for cluster in clusters:
        if len(own := {photo for photo in cluster if photo not in taken}) > 1:
            taken |= own
            shares = Counter(group_of[photo] for photo in own if photo in group_of)
            overlaps.extend(shares.values())
            labelled.append(shares.total())
            swept += len(own) * bool(shares)
            for group, shared in shares.items():
                f1[group] = max(f1[group], 2 * shared / (sizes[group] + labelled[-1]))
    return MiningScores(
        group_f1=float(np.mean([score for group, score in f1.items() if sizes[group] > 1])),
        pair_precision=_pairs(overlaps) / max(_pairs(labelled), 1),
        pair_recall=_pairs(overlaps) / true_pairs,
        labelled_share=sum(labelled) / max(swept, 1),
    )


def _pairs(sizes: Iterable[int]) -> int:
    return sum(comb(size, 2) for size in sizes)
