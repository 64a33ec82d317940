"""Ground truth without photos: a catalog stands in for the collection."""

from pathlib import Path

import pytest

from photolode.pipeline.media.scan import Entry
from photolode.workflows.evaluation.photo_names import PhotoNames
from photolode.workflows.evaluation.truth import read_truth

FILES = ["a/Café 1.jpg", "a/t2.jpg", "a/t3.JPG", "b/u1.jpg", "b/u2.png", "stray.jpg"]


def names_of(files=FILES, base="/nowhere", root="/pics"):
    """Photos are numbered from 1, unless `files` maps each to its number."""
    numbers = files if isinstance(files, dict) else {file: n for n, file in enumerate(files, 1)}
    entries = {f"{root}/{f}": Entry(root, 1, 1, n, None if n else "empty file") for f, n in numbers.items()}
    return PhotoNames(entries, Path(base), lambda path: None)


@pytest.fixture
def read(tmp_path):
    def run(content, files=FILES, columns=None, name="truth.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        names = names_of(files, tmp_path)
        return read_truth(tmp_path / name, names, None, columns), {o.name: o.reason for o in names.left_out}

    return run


def asked(truth):
    return [(q.image, set(q.positives), set(q.ignored)) for q in truth.questions]
