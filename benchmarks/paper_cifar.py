"""CIFAR-10 from k-means, PQ and ck-means codebooks, beside Norouzi & Fleet 2013.

It reads `cifar-10-batches-bin` in PHOTOLODE_DATA, or else the stand-in `cifar10.zip`.
"""

import sys
import time
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image
from published import Report, arguments
from sets import data_folder
from threadpoolctl import threadpool_limits

from photolode.core import arrayfile
from photolode.indexing import svm
from photolode.indexing.codebookfeatures import CodebookFeatures

PAPER = {
    ("kmeans", 1600): 77.9,
    ("ckmeans", 1600): 78.2,
    ("pq", 1600): 75.9,
    ("kmeans", 4000): 79.6,
    ("ckmeans", 4096): 79.7,
    ("pq", 4096): 78.2,
}
NAMES = {"kmeans": "k-means", "ckmeans": "ck-means", "pq": "PQ"}
RECORD = 1 + 3 * 32 * 32  # of the binary version: a label, then three planes

Labelled = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Trial:
    features: CodebookFeatures
    right: np.ndarray  # for each test image
    cost: float
    fit_seconds: float

    @property
    def name(self) -> str:
        words = self.features.words
        size = f"{words:,}" if self.features.codebook == "kmeans" else f"{round(words**0.5)}²"
        return f"{NAMES[self.features.codebook]} {size}"

    @property
    def paper(self) -> float:
        return PAPER[self.features.codebook, self.features.words]


def read_batches(paths: list[Path]) -> Labelled:
    for path in paths:
        if not path.is_file() or path.stat().st_size % RECORD:
            sys.exit(f"{path} is missing or cut short; unpack the binary version of CIFAR-10 again.")
    records = np.concatenate([np.fromfile(path, np.uint8) for path in paths]).reshape(-1, RECORD)
    images = records[:, 1:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
    return np.ascontiguousarray(images), records[:, 0].astype(int)


def read_archive(path: Path, part: str) -> Labelled:
    with zipfile.ZipFile(path) as archive:
        names = sorted(n for n in archive.namelist() if n.startswith(f"{part}/") and not n.endswith("/"))
        images = np.stack([Image.open(archive.open(name)).convert("RGB") for name in names])
    return images, np.unique([name.split("/")[1] for name in names], return_inverse=True)[1]


def read_cifar() -> tuple[Path, Labelled, Labelled]:
    """Its source, the training set and the test set."""
    data = data_folder("cifar-10-batches-bin", "cifar10.zip")
    if (public := data / "cifar-10-batches-bin").is_dir():
        training = [public / f"data_batch_{n}.bin" for n in range(1, 6)]
        return public, read_batches(training), read_batches([public / "test_batch.bin"])
    archive = data / "cifar10.zip"
    return archive, read_archive(archive, "train"), read_archive(archive, "test")


def run_trial(
    codebook: str, words: int, training: Labelled, test: Labelled, stem: Path, resume: bool
) -> Trial:
    kept, scored = stem.with_suffix(".features"), stem.with_suffix(".scores")
    if not (resume and scored.exists()):
        began = time.process_time()
        features = CodebookFeatures(codebook, words).fit(training[0])
        seconds, x = time.process_time() - began, features.encode(training[0])
        machine = svm.LinearSVM.fit(x, training[1], cost := svm.choose_cost(x, training[1]))
        del x
        right = machine.scores(features.encode(test[0])).argmax(axis=1) == test[1]
        features.save(kept)
        arrayfile.write(scored, "trial", {"right": right}, {"cost": cost, "fit_seconds": seconds})
    file = arrayfile.read(scored, "trial")
    return Trial(CodebookFeatures.load(kept), file.arrays["right"], **file.meta)


def milliseconds(jobs: list[Callable[[], object]], images: int) -> np.ndarray:
    """CPU time an image. The jobs take turns, so that they meet the same load, and each one's best counts."""

    def seconds(job: Callable[[], object]) -> float:
        began = time.process_time()
        job()
        return time.process_time() - began

    return np.min([[seconds(job) for job in jobs] for _ in range(9)], axis=0) * 1000 / images


def bare_products(words: int, images: int) -> Callable[[], object]:
    """Only the matrix product of patches and words, by BLAS: a floor for any k-means encoder built on it."""
    patches, book = np.ones((27 * 27, 108), np.float32), np.ones((108, words), np.float32)
    out = patches @ book
    return lambda: [np.matmul(patches, book, out=out) for _ in range(images)]


def mean_and_error(outcomes: np.ndarray) -> tuple[float, float]:
    """In points, with the standard error over the test images."""
    return 100 * outcomes.mean(), 100 * outcomes.std(ddof=1) / np.sqrt(len(outcomes))


def comparison(a: Trial, b: Trial) -> list[str]:
    gap, error = mean_and_error(a.right.astype(int) - b.right)
    order = "the same" if gap * (a.paper - b.paper) > 0 else "differs"
    doubt = ", within two errors" if abs(gap) <= 2 * error else ""
    return [f"{a.name} − {b.name}", f"{gap:+.2f} ± {error:.2f}", f"{a.paper - b.paper:+.1f}", order + doubt]


def draw(trials: list[Trial], times: np.ndarray) -> Figure:
    figure = Figure(figsize=(10, 3.2), layout="constrained")
    ours, paper, speed = figure.subplots(1, 3, sharey=True)
    for row, (trial, spent) in enumerate(zip(trials, times, strict=True)):
        colour, (accuracy, error) = f"C{row % 3}", mean_and_error(trial.right)
        ours.errorbar(accuracy, row, xerr=error, fmt="o", color=colour)
        paper.plot(trial.paper, row, "o", color=colour)
        speed.barh(row, spent, 0.6, color=colour)
    reach = max(np.ptp(axes.get_xlim()) for axes in (ours, paper)) / 2
    for axes in (ours, paper):  # one scale, so that gaps compare
        axes.set_xlim(np.mean(axes.get_xlim()) + np.array([-reach, reach]))
        axes.grid(alpha=0.3)
    ours.set_yticks(range(len(trials)), [trial.name for trial in trials])
    ours.set(title="Photolode", xlabel="accuracy, %, with its standard error", ylim=(len(trials) - 0.5, -0.5))
    paper.set(title="Norouzi & Fleet 2013", xlabel="accuracy, %")
    speed.set(title="Photolode's encoding", xlabel="CPU ms an image")
    return figure


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument(
        "--resume", action="store_true", help="keep the codebooks that an earlier run finished"
    )
    chosen = parser.parse_args()
    source, training, test = read_cifar()
    report = Report(chosen.out, "cifar")
    kind = "the public CIFAR-10" if source.is_dir() else "a stand-in for the public CIFAR-10"
    report.say(f"{source.name}, {kind}: {len(training[1]):,} training and {len(test[1]):,} test images.")
    trials = []
    for codebook, words in PAPER:
        print(f"{codebook}, {words} words", file=sys.stderr)
        stem = chosen.out / f"{source.stem}-{codebook}-{words}"
        trials.append(run_trial(codebook, words, training, test, stem, chosen.resume))
    timed = test[0][:50]
    jobs: list[Callable[[], object]] = [partial(trial.features.encode, timed) for trial in trials]
    jobs += [bare_products(words, len(timed)) for codebook, words in PAPER if codebook == "kmeans"]
    with threadpool_limits(1):
        times = milliseconds(jobs, len(timed))
    report.table(
        ["codebook", "accuracy, %", "paper", "encoding, ms an image", "codebook's fit, s", "C × features"],
        [
            [
                trial.name,
                "{:.2f} ± {:.1f}".format(*mean_and_error(trial.right)),
                trial.paper,
                f"{spent:.2f}",
                f"{trial.fit_seconds:.0f}",
                f"{trial.cost:g}",
            ]
            for trial, spent in zip(trials, times[:6], strict=True)
        ],
    )
    report.say("BLAS's bare product for k-means takes {:.2f} and {:.2f} ms an image.".format(*times[6:]))
    pairs = [
        pair for size in (trials[:3], trials[3:]) for pair in combinations([size[1], size[0], size[2]], 2)
    ]
    pairs += zip(trials[3:], trials[:3], strict=True)
    report.table(["difference", "points, paired", "paper", "order"], [comparison(*pair) for pair in pairs])
    report.plot(draw(trials, times[:6]), "Accuracy beside the paper's, and the time to encode")


if __name__ == "__main__":
    main()
