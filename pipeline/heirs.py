"""Which of the groups that a mining has found carry the user's names.

Two names are the user's word that two landmarks differ, so a group that holds both is divided between them.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set

import numpy as np
from scipy import sparse

from photolode.core.types import Array
from photolode.pipeline.corpus import Corpus
from photolode.pipeline.landmarks import Member
from photolode.pipeline.names import Name
from photolode.pipeline.verify import FIRM

_LATER_PHOTOS = 0.5  # the weight of all that a name lists, beside 1 for those that the user named
_SPREADING_ROUNDS = 30


def with_names(
    corpus: Corpus, found: Sequence[Array], view_of: Array, names: Sequence[Name], settled: Set[int]
) -> tuple[list[list[Member]], dict[int, int]]:
    """The landmarks, largest first; and for the places of those that carry a name, its landmark's id.

    `found` has each group's rows, most central first. The `settled` photos are in a landmark so far.
    """
    row_of = dict(zip(corpus.ids[corpus.live].tolist(), np.flatnonzero(corpus.live).tolist(), strict=True))
    group_of = {photo: n for n, rows in enumerate(found) for photo in corpus.ids[rows].tolist()}
    owned, anchors, claims = _owned(names), {}, defaultdict(list)
    for name in names:
        photos = owned[name.landmark]
        vouched = photos & name.vouched
        pinned = vouched if len(vouched) > 1 else photos
        anchors[name.landmark] = np.array(sorted(row_of[photo] for photo in pinned), int)
        if best := _best_group(name, photos, group_of, found):
            claims[best[1]].append((best[0], name.landmark))
    claiming = {landmark for rivals in claims.values() for _, landmark in rivals}
    if orphans := [name for name in names if name.departed and name.landmark not in claiming]:
        fresh = {photo: n for photo, n in group_of.items() if n not in claims and photo not in settled}
        for share, landmark, n in _replacements(corpus, orphans, fresh, found):
            claims[n].append((share, landmark))

    holder = np.zeros(len(corpus.live), int)  # each row's named landmark
    for n, rivals in claims.items():
        seeds = {landmark: np.intersect1d(anchors[landmark], found[n]) for _, landmark in rivals}
        seeds = {landmark: rows for landmark, rows in seeds.items() if len(rows) > 1}
        holder[found[n]] = (
            _divided(corpus, found[n], seeds) if len(seeds) > 1 else [*seeds, max(rivals)[1]][0]
        )
    for landmark, rows in anchors.items():  # whatever the matches say, none goes to another name
        holder[rows[holder[rows] > 0]] = landmark

    held = defaultdict(list)
    for n in claims:
        for landmark in np.unique(holder[found[n]]).tolist():
            held[landmark].append((found[n][holder[found[n]] == landmark], n))
    groups: list[tuple[Array, int | None]] = [(rows, None) for n, rows in enumerate(found) if n not in claims]
    for landmark, parts in held.items():
        rows = np.concatenate([own for own, _ in parts])
        untouched = len(parts) == 1 and len(rows) == len(found[parts[0][1]])
        if len(rows) > 1:
            groups.append((rows if untouched else _by_centrality(corpus, rows), landmark))
    groups.sort(key=lambda group: -len(group[0]))
    members = [list(map(Member, corpus.ids[rows].tolist(), view_of[rows].tolist())) for rows, _ in groups]
    return members, {n: landmark for n, (_, landmark) in enumerate(groups) if landmark}


def _owned(names: Sequence[Name]) -> dict[int, set[int]]:
    """Each name's photos, with none under two names.

    Two list the same photos where format 1 let one landmark swallow another, or where the user named a
    landmark again whose name it had lost. A swallowed one is at most half of what holds it now.
    """
    owner: dict[int, Name] = {}
    for name in sorted(names, key=lambda name: (name.dormant, -len(name.ranks))):
        for photo in name.ranks:
            rival = owner.setdefault(photo, name)
            swallowed = rival.text != name.text and 2 * len(name.ranks) <= len(rival.ranks)
            if (photo in name.vouched, swallowed) > (photo in rival.vouched, False):
                owner[photo] = name
    return {name.landmark: {photo for photo in name.ranks if owner[photo] is name} for name in names}


def _best_group(
    name: Name, photos: set[int], group_of: Mapping[int, int], found: Sequence[Array]
) -> tuple[float, int] | None:
    """The strength of a name's best claim, and that group's place.

    The name's photos must be half of the group, or the group must hold half of them. The last few photos
    from the fringe of a landmark may well show its neighbour, so they claim no group that is mostly others.
    """
    shared, vouched = (
        Counter(group_of[photo] for photo in own if photo in group_of)
        for own in (photos, photos & name.vouched)
    )
    central = {group_of.get(photo) for photo in photos if 2 * name.ranks[photo] < name.listed}
    claims = [
        (vouched[n] / max(name.listed_vouched, 1) + _LATER_PHOTOS * count / name.listed, n)
        for n, count in shared.items()
        if 2 * count >= min(len(photos), len(found[n]))
        if n in central or 3 * count >= max(name.listed, 4) or 2 * count > len(found[n])
    ]
    return max(claims, default=None)


def _replacements(
    corpus: Corpus, names: Sequence[Name], group_of: Mapping[int, int], found: Sequence[Array]
) -> Iterator[tuple[float, int, int]]:
    """Names whose photos have made way for crops or other shots: each claim's strength, landmark and group.

    Until `prune`, the index has the matches of a photo that is gone. Most of a name's photos and most of
    the group's must be firmly matched with each other. Only the photos in `group_of` count.
    """
    pairs = corpus.pairs
    pairs = pairs.subset((pairs.inliers >= FIRM) & np.not_equal(*corpus.live[pairs.rows].T))
    matches = defaultdict(list)
    for a, b in corpus.ids[pairs.rows].tolist():
        for gone, new in ((a, b), (b, a)):
            if new in group_of:
                matches[gone].append(new)
    for name in names:
        ours = Counter(n for gone in name.departed for n in {group_of[new] for new in matches[gone]})
        theirs = Counter(group_of[new] for new in {new for gone in name.departed for new in matches[gone]})
        shares = [(min(ours[n] / name.listed, theirs[n] / len(found[n])), n) for n in ours]
        if shares and (best := max(shares))[0] > 0.5:
            yield best[0], name.landmark, best[1]


def _divided(corpus: Corpus, rows: Array, seeds: Mapping[int, Array]) -> Array:
    """For each row, the landmark whose `seeds` a walk along the matches reaches first (Zhu et al. 2003).

    A row that no match connects with any goes by its global vector.
    """
    weights = _weights(corpus, rows)
    degrees = np.maximum(weights.sum(axis=1), 1e-30)[:, None]
    given = np.stack([np.isin(rows, own) for own in seeds.values()], axis=1).astype(float)
    fixed, shares = given.any(axis=1, keepdims=True), given
    for _ in range(_SPREADING_ROUNDS):
        shares = np.where(fixed, given, weights @ shares / degrees)
    if (unreached := ~shares.any(axis=1)).any():
        means = np.stack([corpus.vectors(own).mean(axis=0) for own in seeds.values()])
        shares[unreached] = corpus.vectors(rows[unreached]) @ means.T
    return np.array(list(seeds))[shares.argmax(axis=1)]


def _by_centrality(corpus: Corpus, rows: Array) -> Array:
    return rows[np.argsort(-_weights(corpus, rows).sum(axis=1), kind="stable")]


def _weights(corpus: Corpus, rows: Array) -> sparse.csr_array:
    """Of the matches among these rows, in their order."""
    chosen = np.zeros(len(corpus.live), bool)
    chosen[rows] = True
    return corpus.pairs.among(chosen).matrix(len(chosen))[rows][:, rows]
