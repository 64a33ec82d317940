"""`make bench-hard`: marks, edited and foreign queries, few photos, bursts and duplicates.

Every case is built from the sets in PHOTOLODE_DATA. The collections of `make bench` are used again.
"""

import argparse
import shutil
from collections import Counter
from collections.abc import Iterable
from itertools import combinations
from pathlib import Path

import edits
import numpy as np
from measures import machine, mean_average_precision, mined_names, mining_scores, rankings, show
from parts import parser_of
from PIL import Image
from sets import data_folder, distinct_queries, read_groups, read_truths, run_folder

from photolode.workflows import Collection

EDITED = 100  # photos of each set, for each edit of a query
SHOTS = (1, 5, 15, 30)  # in each of a landmark's bursts


class Bench:
    def __init__(self, options: argparse.Namespace) -> None:
        self.data, self.out, self.model = data_folder("oxford"), options.out, options.model
        self.oxford, self.rng = self.data / "oxford", np.random.default_rng(options.seed)
        self.groups = list(read_groups(self.oxford).values())
        self.landmark_of = {name: n for n, group in enumerate(self.groups) for name in group}
        self.reuse = options.reuse

    def photos(self, name: str, count: int | None = None) -> list[Path]:
        paths = sorted((self.data / name / "photos").iterdir())
        return [paths[i] for i in self.rng.permutation(len(paths))[:count]]

    def folder(self, name: str) -> Path:
        shutil.rmtree(path := self.out / "hard" / name, ignore_errors=True)
        path.mkdir(parents=True)
        return path

    def indexed(self, run: str, photos: Path, fresh: bool = True) -> Collection:
        path = run_folder(self.out, run, self.model) / "collection.lode"
        if fresh and not self.reuse:
            shutil.rmtree(path, ignore_errors=True)
        collection = Collection.open(path, create=True)
        collection.index(photos, model=self.model)
        return collection

    def clean(self, name: str = "oxford") -> Collection:
        return self.indexed(name, self.data / name / "photos", fresh=False)

    def edited(self, path: Path, edit: edits.Edit, to: Path) -> Path:
        edit(Image.open(path).convert("RGB"), self.rng).save(to, quality=90)
        return to


def accuracy(bench: Bench, photos: Collection, queries: dict[Path, Path]) -> dict[str, float]:
    truths = read_truths(bench.oxford)
    asked = {(image, box): (queries.get(image, image), box) for image, box in distinct_queries(truths)}
    found = rankings(photos, asked.values())
    ranked = {query: found[instead] for query, instead in asked.items()}
    scores = {f"mAP, {name}": mean_average_precision(truth, ranked) for name, truth in truths.items()}
    return scores | mining_scores(bench.groups, mined_names(photos))


def verified_pairs(photos: Collection) -> set[frozenset[str]]:
    snapshot = photos._reader.snapshot()
    pairs, known = snapshot.pairs.among(snapshot.live), photos._reader.photos(snapshot.ids.tolist())
    ends = snapshot.ids[pairs.rows[pairs.verified]].tolist()
    return {frozenset(known[photo].paths[0].name for photo in pair) for pair in ends}


def marks(bench: Bench) -> None:
    """Five marks, on a third of the photos and of the queries."""
    folder, asked, mark_of = bench.folder("marks"), bench.folder("marked-queries"), {}
    for n, path in enumerate(bench.photos("oxford")):
        if n % 3:
            shutil.copy(path, folder)
        else:
            mark_of[path.name] = edits.MARKS[n // 3 % len(edits.MARKS)]
            bench.edited(path, mark_of[path.name], folder / path.name)
    queries = {
        path: bench.edited(path, edits.MARKS[n % len(edits.MARKS)], asked / path.name)
        for n, path in enumerate(sorted((bench.oxford / "queries").iterdir())[::3])
    }
    with bench.clean() as clean, bench.indexed("oxford-marks", folder) as marked:
        before, after = accuracy(bench, clean, {}), accuracy(bench, marked, queries)
        old, new = verified_pairs(clean), verified_pairs(marked)
    for name in before:
        show(name, f"{before[name]:.3f} clean, {after[name]:.3f} marked")
    blamed = [(a, b) for a, b in new - old if a in mark_of and mark_of[a] is mark_of.get(b)]
    # An unlabelled photo counts as a landmark of its own, so this is an upper bound.
    false = Counter(
        mark_of[a].__name__ for a, b in blamed if bench.landmark_of.get(a, a) != bench.landmark_of.get(b, b)
    )
    show("verified pairs that a mark made", f"{false.total() / len(new):.2%} of {len(new):,}: {dict(false)}")


def edited_queries(bench: Bench) -> None:
    folder = bench.folder("queries")
    for name in ("oxford", "holidays"):
        with bench.clean(name) as photos:
            for label, edit in edits.QUERY_EDITS.items():
                originals = bench.photos(name, EDITED)
                answers = photos.query_many(
                    [bench.edited(path, edit, folder / path.name) for path in originals], k=1
                )
                first = [answer.query.name in [hit.path.name for hit in answer.hits] for answer in answers]
                show(f"{name}, {label}: original first", f"{np.mean(first):.0%}")


def foreign_queries(bench: Bench) -> None:
    with bench.clean() as photos:
        foreign = bench.photos("holidays", 100) + bench.photos("ukbench", 50)
        refused = [not any(hit.verified for hit in answer.hits) for answer in photos.query_many(foreign)]
        show("foreign photos with no verified hit", f"{np.mean(refused):.1%} of {len(foreign)}")
        marks = {mark.id: mark for mark in photos.mine()}
        show(
            "foreign photos with no landmark",
            f"{np.mean([not photos.identify(path) for path in foreign[::2]]):.1%}",
        )
        outcomes = Counter[str]()
        for query, positives, ignored in read_truths(bench.oxford)["revisited-medium"]:
            shown = {
                number
                for number, mark in marks.items()
                if np.isin([path.name for path in mark.paths], positives + ignored).mean() >= 0.5
            }
            seen = photos.identify(*query)
            answer = "none" if not seen else "right" if seen.landmark in shown else "wrong"
            outcomes[f"{answer}, {'with' if shown else 'without'} a mined landmark"] += 1
        show("oxford's queries identified", str(dict(outcomes)))


def score_groups(photos: Collection, groups: list[list[str]], queries: Iterable[Path]) -> None:
    group_of = {name: group for group in groups for name in group}
    truth = [((path, None), sorted({*group_of[path.name]} - {path.name}), [path.name]) for path in queries]
    ranked = rankings(photos, [query for query, _, _ in truth])
    show("mAP", f"{mean_average_precision(truth, ranked):.3f}")
    show(
        "the query itself first",
        f"{np.mean([names[0] == query[0].name for query, names in ranked.items()]):.0%}",
    )
    scores = mining_scores(groups, mined_names(photos))
    show("group F1, pair precision", f"{scores['group F1']:.3f}, {scores['pair precision']:.3f}")


def some_of(bench: Bench, landmarks: int, each: int) -> list[list[Path]]:
    """Of the largest landmarks."""
    paths, largest = bench.photos("oxford"), np.argsort([-len(group) for group in bench.groups])[:landmarks]
    return [[path for path in paths if bench.landmark_of.get(path.name) == n][:each] for n in largest]


def few_photos(bench: Bench) -> None:
    """Five photos of each of five landmarks, and five others."""
    folder, groups = bench.folder("few"), some_of(bench, 5, 5)
    copied = [Path(shutil.copy(path, folder)) for group in groups for path in group]
    for path in bench.photos("holidays", 5):
        shutil.copy(path, folder)
    with bench.indexed("few", folder) as photos:
        score_groups(photos, [[path.name for path in group] for group in groups], copied)


def bursts(bench: Bench) -> None:
    """Four scenes of each of four landmarks, each shot 1, 5, 15 or 30 times."""
    folder, groups = bench.folder("bursts"), []
    for scenes in some_of(bench, 4, len(SHOTS)):
        shots = [(path, n) for path, count in zip(scenes, SHOTS, strict=True) for n in range(count)]
        groups.append([bench.edited(path, edits.next_shot, folder / f"{n}-{path.name}") for path, n in shots])
    with bench.indexed("bursts", folder) as photos:
        score_groups(
            photos, [[path.name for path in group] for group in groups], [p for g in groups for p in g[::5]]
        )
        show(
            "shots taken for duplicates",
            f"{sum(len(group.copies) - 1 for group in photos.duplicates())} of {sum(map(len, groups))}",
        )


def duplicates(bench: Bench) -> None:
    """200 photos: 120 with two edited copies and 20 exact ones, and 30 with two further shots."""
    folder, source_of, kinds = bench.folder("duplicates"), {}, list(edits.COPY_EDITS.items())
    originals = bench.photos("oxford", 100) + bench.photos("holidays", 50) + bench.photos("ukbench", 50)
    for n, path in enumerate(originals[i] for i in bench.rng.permutation(len(originals))):
        share = n / len(originals)
        source_of[Path(shutil.copy(path, folder / f"{n}-original.jpg")).name] = n
        if share < 0.1:
            source_of[Path(shutil.copy(path, folder / f"{n}-copy of the original.jpg")).name] = n
        for copy in range(2):
            kind, edit = kinds[(n + copy) % len(kinds)]
            if share < 0.6:
                source_of[bench.edited(path, edit, folder / f"{n}-{kind}.jpg").name] = n
            elif share < 0.75:
                bench.edited(path, edits.next_shot, folder / f"{n}-shot {copy}.jpg")
    with bench.indexed("duplicates", folder) as photos:
        groups = [[copy.path.name for copy in group.copies + group.versions] for group in photos.duplicates()]
    found = {frozenset(pair) for group in groups for pair in combinations(group, 2)}
    true = {frozenset((a, b)) for a, b in combinations(source_of, 2) if source_of[a] == source_of[b]}
    show("pair precision", f"{len(found & true) / len(found):.3f}  {sorted(map(sorted, found - true))[:5]}")
    show("pair recall", f"{len(found & true) / len(true):.3f} of {len(true)}")
    show(
        "the original first",
        f"{np.mean(['original' in group[0] for group in groups]):.0%} of {len(groups)} groups",
    )


def main() -> None:
    cases = {
        case.__name__: case
        for case in (marks, edited_queries, foreign_queries, few_photos, bursts, duplicates)
    }
    parser = parser_of(__doc__, cases)
    parser.add_argument("--model", help="as for photolode index")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path("build/bench"))
    parser.add_argument("--reuse", action="store_true", help="keep the collections of an earlier run")
    options = parser.parse_args()
    print(machine())
    for name in options.parts:
        print(name, flush=True)
        cases[name](Bench(options))


if __name__ == "__main__":
    main()
