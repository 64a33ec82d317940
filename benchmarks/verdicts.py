"""`make bench-verdicts`: how far "verified", landmarks, `identify` and `locate` can be trusted.

Beside ours stand the network alone, and HDBSCAN on its vectors at the setting that is best for each row.
With `--left-out`, each set is judged by what `train_verdict.py` has learnt without it.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from asking import IGNORED, RIGHT, Asked, ask, names_of
from labelled import Question, Sets, Trial
from measures import average_precision, machine, mined_names, mining_scores, show
from parts import parser_of
from sides import Sides
from sklearn.cluster import HDBSCAN

from photolode.core.threads import imap
from photolode.pipeline.geo.places import on_globe
from photolode.pipeline.models.presets import PRESETS
from photolode.pipeline.search import ranking, verdict
from photolode.pipeline.storage.landmarks import ranked_groups
from photolode.workflows import Collection

HITS, RANKED = 100, 1100  # that count for calibration; and for everything else
SEEDS, FOREIGN = 3, 100
FEWEST = 30  # hits in a tenth, for it to count
_SETTINGS = list(product((2, 3, 5, 10), (1, 2, 3), ("eom", "leaf")))  # HDBSCAN's
_MANY = 5000  # photos from which it tries only the setting that is best for Oxford alone


class Outcome(NamedTuple):
    question: Question
    positives: int
    ours: list[str]
    network: list[str]
    labels: np.ndarray  # of our hits, as are the rest
    confidence: np.ndarray
    verified: np.ndarray


def outcome_of(asked: Asked) -> Outcome:
    hits = ranking.rank(asked.snapshot, asked.query)
    rows, near = [hit.row for hit in hits], asked.snapshot.vectors.nearest(asked.query.vector, asked.query.k)
    return Outcome(
        asked.question,
        asked.positives,
        asked.names[rows].tolist(),
        asked.names[near].tolist(),
        asked.labels[rows],
        np.array([hit.confidence for hit in hits]),
        np.array([bool(hit.proof) for hit in hits], bool),
    )


class Bench:
    def __init__(self, sets: Sets, left_out: Path | None) -> None:
        self.sets, self._left_out, self.pooled = sets, left_out, list[Outcome]()

    @contextmanager
    def opened(self, trial: Trial) -> Iterator[Collection]:
        shipped = dict(verdict.judges())
        if self._left_out and (path := self._left_out / f"without-{trial.origin}.json").exists():
            verdict.judges().update(verdict.read_judges(path))
        try:
            with self.sets.indexed(trial) as photos:
                yield photos
        finally:
            verdict.judges().update(shipped)

    def asked(self, photos: Collection, questions: Iterable[Question], k: int = HITS) -> list[Outcome]:
        """They also count for the calibration of all sets together."""
        self.pooled += (found := ask(photos, questions, k, outcome_of))
        return found


def show_ranking(name: str, outcomes: Sequence[Outcome]) -> None:
    def mean(side: str) -> float:
        labelled = [(getattr(own, side), own.question) for own in outcomes if own.positives]
        return float(np.mean([average_precision(names, q.positives, q.ignore) for names, q in labelled]))

    show(name, f"{mean('ours'):.3f}   network {mean('network'):.3f}")


def show_first(name: str, outcomes: Sequence[Outcome]) -> None:
    ours, network = np.mean(
        [[side[0] in o.question.positives for side in (o.ours, o.network)] for o in outcomes], 0
    )
    show(name, f"{ours:.3f}   network {network:.3f}")


def show_verified(name: str, outcomes: Sequence[Outcome]) -> None:
    labels = np.concatenate([own.labels[own.verified] for own in outcomes])
    right, judged = np.count_nonzero(labels == RIGHT), np.count_nonzero(labels != IGNORED)
    each = np.mean(
        [np.count_nonzero(o.labels[o.verified] == RIGHT) / o.positives for o in outcomes if o.positives]
    )
    pooled = right / sum(own.positives for own in outcomes)
    show(f"verified that are right{name}", f"{right / max(judged, 1):.3f} of {judged}")
    show(f"positives that are verified{name}", f"{pooled:.3f}; by query {each:.3f}")


def show_absent(name: str, outcomes: Sequence[Outcome]) -> None:
    show(
        f"absent, with a verified hit: {name}",
        f"{sum(own.verified.any() for own in outcomes)} of {len(outcomes)}",
    )


def show_calibration(outcomes: Sequence[Outcome]) -> None:
    labels, confidence = (
        np.concatenate([getattr(o, part)[:HITS] for o in outcomes]) for part in ("labels", "confidence")
    )
    tenths = np.where(labels == IGNORED, -1, np.minimum(confidence * 10, 9).astype(int))
    gaps = [
        f"{np.mean(labels[own] - confidence[own]):+.2f}"
        if np.count_nonzero(own := tenths == n) >= FEWEST
        else "-"
        for n in range(10)
    ]
    show("share right less confidence, by tenth", " ".join(gaps))


def clusterings(photos: Collection, groups: Sequence[Sequence[str]]) -> np.ndarray:
    """Group F1 and pair precision: ours, and then HDBSCAN's at each setting."""
    snapshot, names = photos._reader.snapshot(), names_of(photos)
    vectors = snapshot.vectors.take(np.arange(len(names)))
    distances = np.sqrt(np.maximum(2 - 2 * (vectors @ vectors.T), 0), dtype=float)
    found = [mined_names(photos)]
    for least, samples, method in _SETTINGS if len(names) < _MANY else [(5, 2, "eom")]:
        model = HDBSCAN(
            least, samples, metric="precomputed", cluster_selection_method=method, copy=len(names) < _MANY
        )
        labels = model.fit_predict(distances)
        found.append([names[rows].tolist() for rows in ranked_groups(labels, np.zeros(len(labels)))])
    scores = [mining_scores(groups, clusters) for clusters in found]
    return np.array([(own["group F1"], own["pair precision"]) for own in scores])


def show_mining(name: str, scores: np.ndarray) -> None:
    best = scores[1:][scores[1:, 0].argmax()]
    show(
        f"group F1, pair precision{name}", "{:.3f}, {:.3f}   HDBSCAN {:.3f}, {:.3f}".format(*scores[0], *best)
    )


def identified(photos: Collection, questions: Sequence[Question]) -> np.ndarray:
    """For each, whether there is an answer, and whether it is right: most of its photos show the thing."""
    marks = {mark.id: [path.name for path in mark.paths] for mark in photos.mine()}

    def one(q: Question) -> tuple[bool, bool]:
        seen = photos.identify(q.image, q.box)
        return bool(seen), bool(seen) and np.isin(
            marks[seen.landmark], list(q.positives | q.ignore)
        ).mean() >= 0.5

    return np.array(list(imap(one, questions)), bool).reshape(-1, 2)


def show_identified(name: str, found: np.ndarray) -> None:
    answers, right = found.sum(axis=0)
    show(
        f"identify{name}: right; among answers",
        f"{right / max(len(found), 1):.3f}; {right / max(answers, 1):.3f} of {len(found)}",
    )


def oxford(bench: Bench, trial: Trial | None = None) -> None:
    sets, trial = bench.sets, trial or bench.sets.oxford()
    with bench.opened(trial) as photos:
        for truth in sorted(
            path.stem for path in (sets.data / "oxford").glob("*.json") if path.stem != "groups"
        ):
            outcomes = ask(photos, sets.questions("oxford", truth), RANKED, outcome_of)
            show_ranking(f"mAP, {truth}", outcomes)
            if "hard" not in truth:
                show_verified(f", {truth}", outcomes)
        present, absent = (
            bench.asked(photos, own.questions) for own in (trial, sets.without_landmark(trial))
        )
        show_absent("its building", absent)
        for name in filter(sets.has, ("london", "holidays", "ukbench")):
            absent += (found := bench.asked(photos, sets.foreign(trial, name, FOREIGN).questions))
            show_absent(name, found)
        show_calibration(present + absent)
        show_verified(", mirrored", ask(photos, sets.mirrored().questions, RANKED, outcome_of))
        show_mining("", clusterings(photos, trial.groups))
        show_identified("", identified(photos, trial.questions))


def crowd(bench: Bench) -> None:
    if not bench.sets.distractors:
        return print("  not run: set PHOTOLODE_DISTRACTORS")
    show("distractors", f"{len(bench.sets.distractors):,}")
    oxford(bench, trial := bench.sets.crowd())
    with bench.opened(trial) as photos:
        show_absent(
            "a distractor", ask(photos, bench.sets.by_its_own(trial, FOREIGN).questions, HITS, outcome_of)
        )
        own = {path.name for path in bench.sets.photos("oxford")}
        sizes = [
            len(mark.paths) for mark in photos.mine() if own.isdisjoint(path.name for path in mark.paths)
        ]
    show(
        "landmarks of distractors; their photos; largest",
        f"{len(sizes)}; {sum(sizes)}; {max(sizes, default=0)}",
    )


def sparse(bench: Bench) -> None:
    """Three more photos of each landmark are kept out for `identify`."""
    groups, folder = bench.sets.groups("oxford"), bench.sets.data / "oxford" / "photos"
    for each in (5, 10, 25):
        scores, named, outcomes = [], [], []
        for seed in range(SEEDS):
            trial, rng = bench.sets.sparse(each, seed), np.random.default_rng(seed)
            kept_out = [
                Question(folder / name, None, frozenset(group))
                for group, chosen in zip(groups, trial.groups, strict=True)
                for name in rng.permutation(sorted(set(group) - set(chosen)))[:3]
            ]
            with bench.opened(trial) as photos:
                scores.append(clusterings(photos, trial.groups))
                named.append(identified(photos, kept_out))
                outcomes += bench.asked(photos, trial.questions) if not seed else []
        show_mining(f", {each} each", np.mean(scores, axis=0))
        show_identified(f", {each} each", np.concatenate(named))
        show_verified(f", {each} each", outcomes)


def sides(bench: Bench) -> None:
    """All of Oxford's landmarks, each from two sides."""
    with bench.opened(bench.sets.oxford()):
        drawn, scores, outcomes = Sides.of(bench.sets), [], []
    for seed in range(SEEDS):
        with bench.opened(trial := drawn.trial(len(drawn.pools), seed)) as photos:
            scores.append(clusterings(photos, trial.groups))
            outcomes += bench.asked(photos, trial.questions)
    show_mining("", np.mean(scores, axis=0))
    show_verified("", outcomes)


def grouped(bench: Bench, name: str) -> None:
    with bench.opened(trial := bench.sets.grouped(name)) as photos:
        show_ranking("mAP", outcomes := bench.asked(photos, trial.questions))
        show_verified("", outcomes)
        show_calibration(outcomes)
        show_mining("", clusterings(photos, trial.groups))


def gardens(bench: Bench) -> None:
    with bench.opened(trial := bench.sets.gardens()) as photos:
        show_first("recall@1 by night", outcomes := bench.asked(photos, trial.questions))
        show_verified("", outcomes)
        show_calibration(outcomes)


def london(bench: Bench) -> None:
    with bench.opened(trial := bench.sets.london()) as photos:
        show_first("recall@1 within 25 m", outcomes := bench.asked(photos, trial.questions))
        show_verified("", outcomes)
        show_calibration(outcomes)
        located = list(imap(lambda question: photos.locate(question.image), trial.questions))
    answers = [(at, q.position) for at, q in zip(located, trial.questions, strict=True) if at]
    ends = np.array([[(at.latitude, at.longitude), truth] for at, truth in answers]).reshape(-1, 2, 2)
    errors, count = np.linalg.norm(np.diff(on_globe(ends), axis=1)[:, 0], axis=1), max(len(answers), 1)
    show("locate: queries placed within 50 m", f"{np.sum(errors < 50) / len(located):.3f}")
    show("locate: answers within 100 m", f"{np.sum(errors < 100) / count:.3f} of {len(answers)}")
    show(
        "locate: answers within their uncertainty",
        f"{np.sum(errors < [at.uncertainty for at, _ in answers]) / count:.3f}",
    )


def kinds(bench: Bench) -> None:
    """Small collections of dogs, aeroplanes and the like, and of documents."""
    trials = [trial for each in (5, 20) if (trial := bench.sets.of_a_kind(8, each, 10 + each)).photos]
    for trial in [*trials, bench.sets.documents(10)]:
        with bench.opened(trial) as photos:
            absent = [question for question in trial.questions if not question.positives]
            show_absent(trial.name, bench.asked(photos, absent))
            mined = sum(len(mark.paths) for mark in photos.mine())
            show(f"photos in landmarks: {trial.name}", f"{mined} of {len(trial.photos)}")


def main() -> None:
    parts = {own.__name__: own for own in (oxford, sparse, sides, gardens, london, kinds, crowd)}
    parts |= {name: lambda bench, name=name: grouped(bench, name) for name in ("holidays", "ukbench")}
    parser = parser_of(__doc__, parts)
    parser.add_argument("--left-out", type=Path, metavar="FOLDER", help="the --out of train_verdict.py")
    parser.add_argument("--quality", choices=PRESETS, default="standard")
    parser.add_argument("--distractors", type=int, help="only so many")
    parser.add_argument(
        "--out", type=Path, default=Path("build/verdicts"), help="its collections are used again"
    )
    options = parser.parse_args()
    out = options.out / ("left-out" if options.left_out else "shipped") / options.quality
    bench = Bench(Sets(out, options.distractors, options.quality), options.left_out)
    print(machine())
    for name in options.parts:
        print(name, flush=True)
        parts[name](bench)
    print("all together")
    show_calibration(bench.pooled)


if __name__ == "__main__":
    main()
