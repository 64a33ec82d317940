"""A trial's collection as the miner sees it, with the truth about what it proposes to merge."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from asking import IGNORED, RIGHT, WRONG, names_of
from labelled import COPY_INLIERS, Trial, name_of
from scipy import sparse

from photolode.core.types import silent
from photolode.pipeline.index.vector_set import VectorSet
from photolode.pipeline.mining.by_graph import views_of
from photolode.pipeline.mining.merging import MERGING_CLUES, Edges, Proposals, merged
from photolode.pipeline.mining.whereabouts import Whereabouts
from photolode.pipeline.search.verdict import Judge
from photolode.workflows import Collection

_BEST_ODDS, _INLIERS, _SIZE = map(list(MERGING_CLUES).index, ("best odds", "most inliers", "our size"))


@dataclass(frozen=True)
class Grouping:
    views: np.ndarray
    edges: Edges
    vectors: VectorSet
    names: np.ndarray
    truth: np.ndarray  # each row's group, or -1
    is_distractor: np.ndarray

    @classmethod
    def of(cls, trial: Trial, photos: Collection) -> Self:
        snapshot, names = photos._reader.snapshot(), names_of(photos)
        pairs = snapshot.pairs.among(snapshot.live)
        group_of = {name: n for n, group in enumerate(trial.groups) for name in group}
        return cls(
            views_of(pairs, Whereabouts.of(snapshot.ids, []), silent),
            Edges.of(pairs),
            snapshot.vectors,
            names,
            np.array([group_of.get(name, -1) for name in names]),
            np.isin(names, [name_of(path) for path in trial.photos if path.parent.name != "photos"]),
        )

    def labels_of(self, groups: np.ndarray, proposals: Proposals) -> np.ndarray:
        """An unlabelled photo of Oxford may show any of its landmarks, and a distractor shows none."""
        sizes, a, b = np.bincount(groups), proposals.ours, proposals.theirs
        counts = sparse.csr_array((1.0 * (self.truth >= 0), (groups, self.truth.clip(0))))
        main = np.where(counts.max(axis=1).toarray().ravel() >= sizes / 3, counts.argmax(axis=1), -1)
        strange = np.bincount(groups, self.is_distractor) > sizes / 2
        known = (main[a] >= 0) & (main[b] >= 0) | (strange[a] != strange[b])
        known |= strange[a] & strange[b] & (proposals.clues[:, _INLIERS] <= np.log(COPY_INLIERS))
        return np.where(known, np.where((main[a] == main[b]) & (main[a] >= 0), RIGHT, WRONG), IGNORED)

    def examples(self, judge: Judge | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The clues, labels and weights of what is proposed while this judge, or else the truth, decides."""
        seen = []

        def noting(groups: np.ndarray, proposals: Proposals) -> np.ndarray:
            labels = self.labels_of(groups, proposals)
            seen.append(np.c_[proposals.clues, labels][labels != IGNORED])
            return (
                judge(proposals.clues) if judge else (labels == RIGHT) * (proposals.clues[:, _BEST_ODDS] + 8)
            )

        merged(self.views, self.edges, self.vectors, noting)
        table = np.concatenate(seen)
        table = table[np.unique(table[:, [0, 1, _BEST_ODDS, -1]], axis=0, return_index=True)[1]]  # each once
        return table[:, :-1], table[:, -1], np.exp(0.75 * table[:, _SIZE])
