"""`make verdict`: learn the document probe and all of `verdict`'s judges, and write them into the source.

Each step indexes the trials with what the steps before have learnt. For each set in `LEFT_OUT` it also writes
judges that have never seen that set, for `verdicts.py --left-out`.
"""

import argparse
import json
import shutil
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np
import pages
from asking import IGNORED, RIGHT, WRONG, Asked, ask
from groupings import Grouping
from labelled import COPY_INLIERS, Sets, Trial
from monotone import EITHER, fit
from sides import Sides
from sklearn.linear_model import LogisticRegression

from photolode.core.threads import imap
from photolode.pipeline.features.patch_codes import BITS
from photolode.pipeline.mining import merging, sighting
from photolode.pipeline.models import documents, registry
from photolode.pipeline.models.presets import PRESETS
from photolode.pipeline.search import clues, judging, ranking, stages, verdict

LEFT_OUT = "oxford", "holidays", "ukbench", "london", "gardens"
DISTRACTORS, MIXED, PAGES, LOOKS = 2400, 40, 400, 20
EACH = 2, 2, 5, 5, 10, 10, 15, 25, 25, 60, 120  # photos of a landmark, in the sparse trials
SIDED = 9, 9, 9, 9, 5, 5, 3, 3, 2, 2, 2, 2  # landmarks, in the trials with two sides of each
KINDS = (4, 5), (10, 6), (5, 30), (25, 12), (40, 3), (20, 2), (30, 5)  # kinds, and photos of each
HITS = 100
FEW_INLIERS, BEST_HITS, MOST_PATCHES = 6, 4, 30_000  # for the judge of a patch
PATCH_WEIGHTS = {"london": 1, "oxford": 0.5, "gardens": 0.2, "holidays": 0.15, "ukbench": 0.1}

Examples = tuple[np.ndarray, np.ndarray, np.ndarray]  # clues, labels, weights
Judges = dict[str | None, dict[str, verdict.Judge]]  # by the set that is left out


def trials_of(sets: Sets, mixed: int) -> list[Trial]:
    oxford, crowd, holidays = sets.oxford(), sets.crowd(), sets.grouped("holidays")
    kinds = [sets.of_a_kind(*size, n) for n, size in enumerate(KINDS, 1)]
    kinds = [trial for trial in kinds if trial.photos]
    return [
        *(sets.gardens(), sets.london(), sets.documents(LOOKS), sets.grouped("ukbench")),
        *(holidays, sets.marked(), sets.altered(holidays, 100)),
        *(oxford, sets.mirrored(), sets.without_landmark(oxford), crowd, sets.without_landmark(crowd)),
        *(sets.foreign(crowd, name, 50) for name in ("london", "holidays", "ukbench")),
        *(sets.sparse(each, seed) for seed, each in enumerate(EACH, 100)),
        *map(Sides.of(sets).trial, SIDED, count(100)),
        *kinds,
        *(sets.by_its_own(trial, 200) for trial in (*kinds, crowd)),
        *map(sets.mixed, range(mixed)),
    ]


def thinned(table: np.ndarray, labels: np.ndarray, is_plain: np.ndarray) -> Examples:
    """One in ten of the plainly wrong stands for the others."""
    is_plain = is_plain & (labels == WRONG)
    kept = (labels != IGNORED) & (~is_plain | (is_plain.cumsum() % 10 == 5))
    return table[kept], labels[kept], np.where(is_plain[kept], 10.0, 1)


def labels_of(asked: Asked, found: stages.Candidates) -> np.ndarray:
    is_copy = (found.inliers >= COPY_INLIERS) & (
        asked.question.image.parent.name not in ("photos", "queries")
    )
    is_distractor = not asked.question.positives and asked.question.image.parent.name != "pages"
    return np.where(is_copy & is_distractor, IGNORED, asked.labels[found.rows])


def patch_examples(asked: Asked) -> tuple[np.ndarray, np.ndarray]:
    """The bits of the query's patches; and (2, 2, patches): how much of the features' matches and of the
    patches' own lies on each, for the wrong hits and for the right."""
    found = stages.run([stages.compare_both_ways, judging.weigh], asked.snapshot, asked.query)
    query, rows, labels = found.probe.patches, found.rows.tolist(), labels_of(asked, found)
    if not len(query):
        return query.bits, np.empty((2, 2, 0))
    under = np.array(
        [np.bincount(query.at(found.matches[row].points[:, :2]), minlength=len(query)) for row in rows]
    )
    patches = found.weighed[rows[0]].patches
    lead, amounts = found.surroundings.lead(patches) * patches.inlying, np.zeros((2, 2, len(query)))
    for label in (WRONG, RIGHT):
        matched = under[(labels == label) & (found.inliers >= FEW_INLIERS)]
        amounts[0, label] = (matched / np.sqrt(matched.sum(axis=1, keepdims=True) * len(matched))).sum(axis=0)
        own = lead[labels == label]
        amounts[1, label] = own[np.argsort(-own.sum(axis=1))[:BEST_HITS]].sum(axis=0)
    return query.bits, amounts


def balanced(parts: Sequence[tuple[np.ndarray, np.ndarray]], weight: float) -> Examples:
    """Of a set. Its right and its wrong weigh the same, or the judge would learn to tell the sets apart."""
    bits, amounts = np.concatenate([own[0] for own in parts]), np.concatenate([own[1] for own in parts], 2)
    amounts = (amounts / np.maximum(amounts.sum(axis=2, keepdims=True), 1e-9)).sum(axis=0)
    labels, patches = np.nonzero(amounts)
    kept = slice(None, None, len(labels) // MOST_PATCHES + 1)
    labels, patches = labels[kept], patches[kept]
    return bits[patches], labels, weight * amounts[labels, patches] * kept.step


def pair_examples(asked: Asked) -> Examples:
    found = stages.run([stages.compare_both_ways, judging.weigh, stages.fuse], asked.snapshot, asked.query)
    table = np.array([found.weighed[row].clues for row in found.rows.tolist()])
    is_plain = (found.scores < np.sort(found.scores)[-20:][0]) & (found.inliers < 7)
    table, labels, weights = thinned(table, labels_of(asked, found), is_plain)
    # Many positives count less each: a pair is to be judged by itself, and not by its collection.
    return table, labels, weights * min(8 / max(np.count_nonzero(labels == RIGHT), 1), 1) ** 0.2


def hit_examples(asked: Asked) -> tuple[Examples, Examples]:
    """For the judge, and for its twin, whose own odds are those of the features."""
    found = stages.run([*ranking.SPREAD, *ranking.JUDGE], asked.snapshot, asked.query)
    table = np.array([found.judged[row].clues for row in found.rows.tolist()])
    plain = {
        row: own._replace(odds=verdict.features_odds(own.clues[None])[0])
        for row, own in found.weighed.items()
    }
    twin = judging.judge(asked.snapshot, asked.query, replace(found, weighed=plain))
    is_plain, labels = (
        (found.odds < -3.5) & (found.scores < 0.1 * found.scores.max()),
        labels_of(asked, found),
    )
    twins = np.array([twin.judged[row].clues for row in found.rows.tolist()])
    return thinned(table, labels, is_plain), thinned(twins, labels, is_plain)


def sighting_examples(trial: Trial, asked: Asked) -> Examples:
    """With the true groups for landmarks."""
    hits, group_of = (
        ranking.rank(asked.snapshot, asked.query),
        {n: i for i, own in enumerate(trial.groups) for n in own},
    )
    lead = sighting.leading(hits, np.array([group_of.get(asked.names[hit.row], -1) for hit in hits]))
    if not lead:
        return np.empty((0, len(sighting.SIGHTING_CLUES))), np.empty(0), np.empty(0)
    labels = asked.labels[np.isin(asked.names, trial.groups[lead.landmark])]
    if np.mean(labels == IGNORED) > 0.5:
        return lead.clues[None][:0], np.empty(0), np.empty(0)
    return lead.clues[None], np.array([np.mean(labels != WRONG) > 0.5]), np.ones(1)


def joined(parts: Iterable[Examples]) -> Examples:
    table, labels, weights = map(np.concatenate, zip(*parts, strict=True))
    return table, labels, weights


class Training:
    def __init__(self, sets: Sets, trials: Sequence[Trial], target: Path) -> None:
        self.sets, self.trials, self.target = sets, trials, target
        self.judges: Judges = {name: dict(verdict.judges()) for name in (None, *LEFT_OUT)}

    def gathered(self, work: Callable[[Trial, Asked], object], trials: Iterable[Trial]) -> dict[str, list]:
        """What `work` gives for each question, by the set that it comes from."""
        found = defaultdict(list)
        for trial in trials:
            with self.sets.indexed(trial) as photos:
                found[trial.origin] += ask(photos, trial.questions, HITS, lambda own, t=trial: work(t, own))
        return found

    def learn(
        self,
        name: str,
        signs: Mapping[str, int],
        heeded: Container[str],
        examples: Mapping[str, Sequence[Examples]],
        **size: float,
    ) -> None:
        chosen = np.array([sign * (clue in heeded) for clue, sign in signs.items()], float)

        def one(left_out: str | None) -> verdict.Judge:
            # The mixed trials draw on three sets.
            barred = {left_out, "mixed"} if left_out in ("oxford", "holidays", "ukbench") else {left_out}
            table, labels, weights = joined(
                own for origin in examples.keys() - barred for own in examples[origin]
            )
            return fit(table, chosen, labels, weights, **size)

        for left_out, judge in zip(self.judges, imap(one, self.judges), strict=True):
            self.judges[left_out][name] = judge
        verdict.judges()[name] = self.judges[None][name]
        print(
            f"{name}: from {sum(len(own[1]) for part in examples.values() for own in part):,} examples",
            flush=True,
        )
        self.write()

    def write(self) -> None:
        for left_out, judges in self.judges.items():
            path = (
                self.sets.out / f"without-{left_out}.json"
                if left_out
                else self.target / "search" / "verdict.json"
            )
            write_numbers(path, {name: vars(judge) for name, judge in judges.items()})

    def probe(self, made_up: int) -> None:
        """Holidays and UKBench are left to show that it takes no photo for a document."""
        network = registry.load(registry.DEFAULT_MODEL, PRESETS["standard"].network_area)

        def vector(n: int) -> np.ndarray:
            page = pages.document(n + 1000)
            return network(np.asarray(page if n % 3 else pages.photographed(page, np.random.default_rng(n))))

        parts = [np.array(list(imap(vector, range(made_up))))]
        for trial in self.trials:
            if trial.name in ("oxford", "london") or (trial.origin == "kinds" and not trial.collection):
                with self.sets.indexed(trial) as photos:
                    parts += photos._reader.snapshot().vectors.parts
        vectors = np.concatenate(parts)
        model = LogisticRegression(C=10, class_weight="balanced").fit(
            vectors, np.arange(len(vectors)) < made_up
        )
        learnt = {"direction": model.coef_[0].astype(np.float32), "offset": model.intercept_[0]}
        documents.probe().update(learnt)
        write_numbers(self.target / "models" / "documents.json", learnt)

    def patches(self) -> None:
        trials = [t for t in self.trials if t.origin in PATCH_WEIGHTS and t.name.startswith(t.origin)]
        found = self.gathered(lambda _, own: patch_examples(own), trials)
        found = {origin: [balanced(own, PATCH_WEIGHTS[origin])] for origin, own in found.items()}
        signs = dict.fromkeys(map(str, range(BITS)), EITHER)
        self.learn(verdict.TELLING, signs, signs, found, units=0, decay=0.05)

    def pairs(self) -> None:
        found = self.gathered(
            lambda _, own: pair_examples(own), (t for t in self.trials if t.origin != "mixed")
        )
        size = {"units": 4, "decay": 3e-4}
        photos = {
            origin: own for origin, own in found.items() if origin != "documents"
        }  # it cannot know them
        self.learn(verdict.FEATURES, clues.CLUES, clues.OF_FEATURES, photos, **size)
        self.learn(verdict.VECTORS, clues.CLUES, clues.OF_FEATURES | clues.OF_VECTORS, found, **size)
        self.learn(verdict.PATCHES, clues.CLUES, clues.CLUES, found, **size)
        for collection in self.sets.out.glob("*/collection.lode"):  # their pairs were judged by the old ones
            shutil.rmtree(collection)

    def hits(self) -> None:
        found, signs = self.gathered(lambda _, own: hit_examples(own), self.trials), judging.HIT_CLUES
        whole, twins = (
            {origin: [both[n] for both in own] for origin, own in found.items()} for n in range(2)
        )
        self.learn(verdict.HIT, signs, signs, whole, units=6, decay=4e-5)
        twins.pop("documents", None)
        heeded = [name for name in signs if name not in judging.OF_VECTORS]
        self.learn(verdict.HIT + verdict.TWIN, signs, heeded, twins, units=6, decay=2e-4)

    def merging(self) -> None:
        """First from what is proposed when the truth decides, then also when the judge itself does."""
        groupings, found = [], defaultdict(list)
        for trial in self.trials:
            if not trial.collection and (trial.groups or trial.origin == "kinds"):
                with self.sets.indexed(trial) as photos:
                    groupings.append((trial.origin, Grouping.of(trial, photos)))
        signs = merging.MERGING_CLUES
        for is_first in (True, False):
            for origin, grouping in groupings:
                table, labels, weights = grouping.examples(
                    None if is_first else verdict.judges()[verdict.MERGING]
                )
                # Many trials draw on Oxford's photos, and one alone on those of Holidays or UKBench.
                weight = min(400 / max(weights.sum(), 1), 1) ** 0.5 * (
                    4 if origin in ("holidays", "ukbench") else 1
                )
                found[origin].append((table, labels, weight * weights))
            self.learn(verdict.MERGING, signs, signs, found, units=6, decay=3e-4)
        self.learn(verdict.MERGING + verdict.TWIN, signs, merging.OF_MATCHES, found, units=4, decay=1e-3)

    def sightings(self) -> None:
        found, signs = (
            self.gathered(sighting_examples, (t for t in self.trials if t.groups)),
            sighting.SIGHTING_CLUES,
        )
        self.learn(verdict.SIGHTING, signs, signs, found, units=2, decay=3e-4)
        self.learn(verdict.SIGHTING + verdict.TWIN, signs, sighting.OF_HITS, found, units=2, decay=3e-4)


def write_numbers(path: Path, named: Mapping[str, object]) -> None:
    """To five digits, and a line for each name."""

    def rounded(value: object) -> object:
        if isinstance(value, dict):
            return {name: rounded(own) for name, own in value.items()}
        return list(map(rounded, value)) if np.ndim(value) else float(f"{value:.5g}")

    lines = (f"{json.dumps(name)}: {json.dumps(rounded(value))}" for name, value in named.items())
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def main() -> None:
    steps = ["probe", "patches", "pairs", "hits", "merging", "sightings"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--start", choices=steps, default=steps[0], help="keep what the steps before have learnt"
    )
    parser.add_argument("--out", type=Path, default=Path("build/training"), help="for collections")
    parser.add_argument("--target", type=Path, default=Path(__file__).parent.parent / "pipeline")
    options = parser.parse_args()
    sets = Sets(options.out, DISTRACTORS)
    training = Training(sets, trials_of(sets, MIXED), options.target)
    for left_out in LEFT_OUT if options.start != steps[0] else ():
        training.judges[left_out] = verdict.read_judges(options.out / f"without-{left_out}.json")
    for step in steps[steps.index(options.start) :]:
        training.probe(PAGES) if step == "probe" else getattr(training, step)()


if __name__ == "__main__":
    main()
