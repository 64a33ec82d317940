"""`make bench-suggestions`: what ten answers to the suggested merges do for sparse Oxford's landmarks.

The labels answer in the user's place. They say yes if most photos of both sides show one building.
"""

import argparse
import shutil
import tempfile
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from labelled import Sets, Trial
from measures import machine, mined_names, mining_scores, show

from photolode.workflows import Collection, Suggestion

ANSWERS, EACH = 10, (5, 10, 25)


def answer(photos: Collection, asked: Suggestion, building_of: Mapping[str, int]) -> bool:
    marks = {mark.id: mark.paths for mark in photos.landmarks(2)}
    larger, smaller = (
        Counter(building_of[path.name] for path in marks.get(side.landmark or 0, side.paths)).most_common(1)[
            0
        ][0]
        for side in (asked.larger, asked.smaller)
    )
    assert asked.larger.landmark
    if asked.smaller.landmark:
        act = photos.merge_landmarks if larger == smaller else photos.keep_landmarks_apart
        act([asked.larger.landmark, asked.smaller.landmark])
    else:
        move = photos.add_to_landmark if larger == smaller else photos.remove_from_landmark
        move(asked.larger.landmark, asked.smaller.paths)
    return larger == smaller


def answered(sets: Sets, trial: Trial) -> list[float]:
    """Group F1 and pair precision, mined before and after; the answers, and how many were yes."""
    building_of = {name: n for n, group in enumerate(trial.groups) for name in group}
    with sets.indexed(trial) as photos:
        original = photos.status().collection
    with (
        tempfile.TemporaryDirectory() as home,
        Collection.open(shutil.copytree(original, f"{home}/c")) as photos,
    ):
        before, answers = mining_scores(trial.groups, mined_names(photos)), list[bool]()
        while len(answers) < ANSWERS and (best := photos.suggest_merges(1)):
            answers.append(answer(photos, best[0], building_of))
        after = mining_scores(trial.groups, mined_names(photos))
    scores = [own[name] for name in ("group F1", "pair precision") for own in (before, after)]
    return [*scores, len(answers), sum(answers)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2], help="of the draws")
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("build/verdicts/shipped/standard"),
        help="its collections are used again",
    )
    options = parser.parse_args()
    sets = Sets(options.out)
    print(machine())
    for each in EACH:
        found = np.mean([answered(sets, sets.sparse(each, seed)) for seed in options.seeds], axis=0)
        show(f"group F1, {each} each: before, after", "{:.3f}, {:.3f}".format(*found[:2]))
        show(f"pair precision, {each} each: before, after", "{:.3f}, {:.3f}".format(*found[2:4]))
        show(f"answers, {each} each: all, yes", "{:.1f}, {:.1f}".format(*found[4:]))


if __name__ == "__main__":
    main()
