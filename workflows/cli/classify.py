"""The `classify` command."""

import os
from collections.abc import Sequence
from pathlib import Path

import click

from photolode.core.errors import InputError, NotFoundError
from photolode.workflows.classifier import METHODS, Classifier, Prediction
from photolode.workflows.cli import console
from photolode.workflows.inputs import files_of
from photolode.workflows.reports import outputs


@click.command(epilog="Example: photolode classify buildings/ new/ --save buildings.classifier")
@click.argument("classes", type=console.PATH)
@console.paths_argument("images", "[IMAGE]...")
@click.option(
    "--method",
    type=click.Choice(METHODS, case_sensitive=False),
    help="local-nbnn, the default, and nbnn know particular things, such as a building. The others know "
    "kinds of things, by a linear SVM on the features of that codebook.",
)
@click.option(
    "--save", metavar="FILE", type=console.PATH, help="Keep what was learnt, to give as CLASSES another time."
)
@console.overwrite_option
@console.json_option
def classify(
    classes: str,
    images: tuple[str, ...],
    method: str | None,
    save: str | None,
    overwrite: bool,
    as_json: bool,
) -> None:
    """Learn from one folder per class, and label each IMAGE, or each photo in such a folder.

    CLASSES is the folder that holds the class folders, or a file from --save.
    """
    if not images and save is None:
        raise click.UsageError("give photos to label after CLASSES, or --save FILE")
    source = Path(os.path.abspath(os.path.expanduser(classes)))
    if not classes or not source.exists():
        named = source if classes else repr("")
        raise NotFoundError(f"the folder of classes or saved file {named} does not exist")
    with console.progress_bars() as progress:
        files = files_of(images, progress)  # a typo costs no training
        target = None if save is None else outputs.target(save, overwrite, None)
        if target in files:
            raise InputError(f"{target} is one of the photos to label; choose another name")
        if source.is_dir():
            classifier = Classifier(method or METHODS[0]).fit(source, progress=progress)
        elif method not in (None, (classifier := Classifier.load(source)).method):
            raise InputError(f"{source} was learnt by {classifier.method}; {method} needs the class folders")
        if target:
            classifier.save(target)
        predictions = classifier.predict(images, progress=progress)
    if as_json:
        learnt = {name: getattr(classifier, name) for name in ("method", "classes", "skipped")}
        console.print_json(learnt | {"predictions": predictions})
    else:
        _print(classifier, predictions)
    if predictions and all(found.error for found in predictions):
        raise click.ClickException(
            f"no photo could be labelled; {predictions[0].path}: {predictions[0].error}"
        )


def _print(classifier: Classifier, predictions: Sequence[Prediction]) -> None:
    photos = sum(classifier.classes.values())
    click.echo(f"{len(classifier.classes):,} classes, learnt from {photos:,} photos by {classifier.method}.")
    if not predictions:
        console.print_some([(name, f"{n:,}") for name, n in classifier.classes.items()], ("class", "photos"))
    if labelled := [(f"{p.margin:.4f}", p.label, p.runner_up, p.path) for p in predictions if not p.error]:
        click.echo()
        console.table(labelled, ("margin", "label", "runner-up", "photo"), numbers=1)
    console.print_some([(p.path, p.error) for p in predictions if p.error], ("not labelled", "reason"))
    console.print_some(
        [(file.path, file.reason) for file in classifier.skipped], ("not learnt from", "reason")
    )
