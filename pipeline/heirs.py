"""Which of the groups that a mining has found carry the user's names.

Two names are the user's word that two landmarks differ, so a group that holds both is divided between them.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from scipy import sparse

from photolode.core.types import Array
from photolode.pipeline.corpus import Corpus
from photolode.pipeline.landmarks import Member
from photolode.pipeline.names import Name

_LATER_PHOTOS = 0.5  # the weight of all that a name lists, beside 1 for those that the user named
_SPREADING_ROUNDS = 30


def with_names(
    corpus: Corpus, found: Sequence[Array], view_of: Array, names: Sequence[Name]
) -> tuple[list[list[Member]], dict[int, int]]:
    """The landmarks, largest first; and for the places of those that carry a name, its landmark's id.

    `found` has each group's rows, most central first.
    """
    row_of = dict(zip(corpus.ids[corpus.live].tolist(), np.flatnonzero(corpus.live).tolist(), strict=True))
    group_of = {photo: n for n, rows in enumerate(found) for photo in corpus.ids[rows].tolist()}
    owned, anchors, claims = _owned(names), {}, defaultdict(list)
    for name in names:
        photos = owned[name.landmark]
        vouched = photos & name.vouched
        anchors[name.landmark] = np.array(
            sorted(map(row_of.get, vouched if len(vouched) > 1 else photos)), int
        )
        if best := _best_group(name, photos, group_of, found):
            claims[best[1]].append((best[0], name.landmark))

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

    The name's photos must be half of the group, or the group must hold half of them. A last photo from the
    fringe of a landmark may well show its neighbour, and is no claim.
    """
    shared, vouched = (
        Counter(group_of[photo] for photo in own if photo in group_of)
        for own in (photos, photos & name.vouched)
    )
    central = {group_of.get(photo) for photo in photos if 2 * name.ranks[photo] < name.listed}
    claims = [
        (vouched[n] / max(name.listed_vouched, 1) + _LATER_PHOTOS * count / name.listed, n)
        for n, count in shared.items()
        if (count > 1 or n in central) and 2 * count >= min(len(photos), len(found[n]))
    ]
    return max(claims, default=None)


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
