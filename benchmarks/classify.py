"""The accuracy of `photolode classify`, run as a user would, on the sets in PHOTOLODE_DATA.

oxford: its landmarks are the classes, and its whole query photos are new. ukbench: three photos of
each object are learnt, and the fourth is new. cifar10: the folders train and test of cifar10.zip.
"""

import argparse
import json
import resource
import tempfile
import zipfile
from collections.abc import Iterable
from pathlib import Path

import program
from measures import machine
from sets import data_folder, read_groups, read_truths

from photolode.workflows.classifier import METHODS

Labels = dict[Path, str]


def link(classes: Path, name: str, photos: Iterable[Path]) -> None:
    (classes / name).mkdir(parents=True)
    for photo in photos:
        (classes / name / photo.name).symlink_to(photo.resolve())


def oxford(classes: Path) -> Labels:
    """A query's class is the group that holds most of its positives. Some queries have no group."""
    folder, labels = data_folder("oxford") / "oxford", {}
    groups = read_groups(folder)
    for name, photos in groups.items():
        link(classes, name, (folder / "photos" / photo for photo in photos))
    for truth in read_truths(folder).values():
        for (image, _), positives, _ in truth:
            shared, name = max((len({*positives} & {*photos}), name) for name, photos in groups.items())
            if 2 * shared > len(positives):
                labels[image] = name
    return labels


def ukbench(classes: Path) -> Labels:
    folder, labels = data_folder("ukbench") / "ukbench", {}
    for name, photos in read_groups(folder).items():
        link(classes, name, (folder / "photos" / photo for photo in photos[:-1]))
        labels[folder / "photos" / photos[-1]] = name
    return labels


def cifar10(classes: Path) -> Labels:
    with zipfile.ZipFile(data_folder("cifar10.zip") / "cifar10.zip") as archive:
        archive.extractall(classes.parent)
    (classes.parent / "train").rename(classes)
    return {path: path.parent.name for path in sorted(classes.parent.glob("test/*/*"))}


SETS = {make.__name__: make for make in (oxford, ukbench, cifar10)}


def classify(*arguments: object) -> tuple[dict[str, list[dict[str, str]]], float]:
    """The command's JSON, and the CPU time of all its processes."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    output = program.run("classify", *arguments, "--json")
    return json.loads(output), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    chosen = parser.parse_args()
    print(machine())
    for name in chosen.sets:
        with tempfile.TemporaryDirectory() as scratch:
            classes, saved = Path(scratch, "classes"), Path(scratch, "saved")
            labels = SETS[name](classes)
            sizes = f"{len([*classes.iterdir()])} classes, {len([*classes.glob('*/*')]):,} photos"
            print(f"{name}: {sizes}, {len(labels):,} new ones")
            for method in chosen.methods:
                _, learning = classify(classes, "--method", method, "--save", saved, "--overwrite")
                answer, labelling = classify(saved, *labels)
                found = [prediction["label"] for prediction in answer["predictions"]]
                right = sum(a == b for a, b in zip(found, labels.values(), strict=True))
                print(
                    f"  {method:<11}{right:,} right, {right / len(labels):.1%}; "
                    f"{found.count(None)} unlabelled; "
                    f"CPU {learning:.0f} s to learn, {labelling:.0f} s to label; "
                    f"{saved.stat().st_size / 1e6:.1f} MB",
                    flush=True,
                )


if __name__ == "__main__":
    main()
