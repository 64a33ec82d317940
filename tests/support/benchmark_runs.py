"""Tiny generated data in the layout of PHOTOLODE_DATA, and a way to run a benchmark on it."""

import io
import json
import re
import shutil
import sys
import zipfile
from contextlib import nullcontext, redirect_stdout
from unittest import mock

import numpy as np
import program
import pytest
from commands import photolode
from huggingface_hub import constants as hub
from PIL import Image
from sample import photo, write_photos
from street import write_street
from vector_data import squared

from photolode.core.vectorfile import write_vectors
from photolode.pipeline.models.registry import DEFAULT_MODEL, MODELS


@pytest.fixture
def sets(built_once, monkeypatch, tmp_path):
    """PHOTOLODE_DATA, not to be changed. What a script writes to `build` goes to `tmp_path`."""
    monkeypatch.setenv("PHOTOLODE_DATA", str(data := built_once("sets", _write_sets)))
    monkeypatch.chdir(tmp_path)
    return data


@pytest.fixture
def tiny_default_model(tiny_model, monkeypatch, tmp_path):
    """The tiny model in the default one's place in Hugging Face's cache, here and in new processes."""
    cache, model = tmp_path / "hub", MODELS[DEFAULT_MODEL]
    repository = cache / f"models--{model.repository.replace('/', '--')}"
    shutil.copytree(tiny_model, repository / "snapshots" / model.revision)
    for name, value in (("HF_HUB_CACHE", str(cache)), ("HF_HUB_OFFLINE", "1")):
        monkeypatch.setenv(name, value)
        monkeypatch.setattr(hub, name, value)


@pytest.fixture
def in_process(monkeypatch):
    """The `photolode` commands of a script run in this process, which saves seconds for each."""

    def run_here(*arguments):
        done = photolode(*arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout

    monkeypatch.setattr(program, "run", run_here)


def run(script, *arguments, **constants):
    """What a script's `main` prints, with other values for its `constants`."""
    argv = [script.__file__, *map(str, arguments)]
    with (
        mock.patch.multiple(script, **constants) if constants else nullcontext(),
        mock.patch.object(sys, "argv", argv),
        redirect_stdout(io.StringIO()) as printed,
    ):
        try:
            script.main()
        finally:
            print(printed.getvalue(), file=sys.stderr)  # pytest shows it beside a failure
    return printed.getvalue()


def figures(text, name):
    """The numbers that follow `name`, for each line that starts with it."""
    lines = [line.strip() for line in text.splitlines()]
    found = [numbers(line.removeprefix(name)) for line in lines if line.startswith(name)]
    assert found, f"no line starts with {name!r}"
    return found


def numbers(text):
    return [float(number.replace(",", "")) for number in re.findall(r"(?:\d[\d,]*)?\.?\d+", text)]


def table_rows(text):
    """The rows of all its tables, by their first cell; of equal ones, the first."""
    lines = [line for line in text.splitlines() if line.startswith("| ")]
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]
    return {row[0]: row[1:] for row in reversed(rows)}


def is_drawn(path):
    with Image.open(path) as picture:
        return len(picture.getcolors(1 << 24)) > 100


def _write_sets(data):
    """No two sets share a scene, and every query has a right answer that is easy to find."""
    _write_oxford(data / "oxford")
    for name, views, first_scene in (("holidays", [2, 2], 10), ("ukbench", [3, 3], 20)):
        groups = _write_groups(data / name, views, first_scene)
        queries = [_query(f"photos/{first}", others, ignore=[first]) for first, *others in groups]
        (data / name / "queries.json").write_text(json.dumps(queries))
    write_photos(data / "london/photos", [1, 1], 30)
    write_street(data / "gps")
    _write_cifar(data / "cifar10.zip")
    _write_sift(data / "sift")


def _write_groups(folder, views, first_scene):
    groups = [[path.name for path in paths] for paths in write_photos(folder / "photos", views, first_scene)]
    (folder / "groups.json").write_text(json.dumps({f"thing{n}": names for n, names in enumerate(groups)}))
    return groups


def _query(image, positives, box=None, ignore=()):
    return {"image": image, "box": box, "positives": positives, "ignore": ignore}


def _write_oxford(folder):
    """Two landmarks of three photos, each with a query of its own, and one photo of nothing else."""
    groups = _write_groups(folder, [3, 3], 0)
    write_photos(folder / "photos", [1], len(groups))
    (folder / "queries").mkdir()
    queries = []
    for scene, group in enumerate(groups):
        photo(scene, 99).save(folder / (image := f"queries/query{scene}.jpg"), quality=90)
        queries.append(_query(image, group, box=[20, 20, 380, 280] if scene else None))
    for protocol in ("original", "revisited-medium"):
        (folder / f"{protocol}.json").write_text(json.dumps(queries))


def _write_cifar(path):
    """Noisy stripes, which run across or down."""
    rng = np.random.default_rng(0)
    with zipfile.ZipFile(path, "w") as archive:
        for part, count in (("train", 10), ("test", 2)):
            for name, place in zip(("across", "down"), np.indices((32, 32)), strict=True):
                for n in range(count):
                    stripes = 128 + 80 * np.sin(place * rng.uniform(0.8, 1.2) + n)
                    pixels = (stripes[..., None] + rng.uniform(-20, 20, (32, 32, 3))).astype(np.uint8)
                    with archive.open(f"{part}/{name}/{n}.jpg", "w") as file:
                        Image.fromarray(pixels).save(file, "JPEG")


def _write_sift(folder):
    """2,100 vectors. Each of the 20 queries lies close to one of them."""
    rng = np.random.default_rng(0)
    base = (128 + rng.normal(0, 8, (2100, 12)) @ rng.normal(size=(12, 128))).clip(2, 253).round()
    queries = base[:20] + rng.integers(-2, 3, (20, 128))
    folder.mkdir()
    write_vectors(folder / "base.bvecs", base.astype(np.uint8))
    write_vectors(folder / "query.bvecs", queries.astype(np.uint8))
    write_vectors(folder / "groundtruth.ivecs", squared(queries, base).argsort()[:, :10])
