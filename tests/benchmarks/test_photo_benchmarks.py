"""A quick run of each benchmark on photos. Their ground truth is planted, so the right scores are known."""

import ast
import json
import os
import re
from functools import partial
from pathlib import Path

import classify
import edits
import gpu
import hard_cases
import library
import photos
import positions
import program
import pytest
import scale
import screenshot
import spare_copies
import speed
import synthetic
import torch
import upkeep
import vocabularies
import web
import web_scale
from benchmark_runs import (  # noqa: F401
    figures,
    in_process,
    is_drawn,
    numbers,
    run,
    sets,
    table_rows,
    tiny_default_model,
)
from PIL import Image
from sample import write_photos

from photolode.core.cpu import PATH
from photolode.pipeline.build import training
from photolode.pipeline.build.settings import CLUSTERERS
from photolode.pipeline.index import global_index, segment
from photolode.workflows import Collection

pytestmark = pytest.mark.usefixtures("sets", "tiny_default_model")


@pytest.mark.full
def test_photos_watches_the_real_command_and_can_reuse_its_collection():
    said = run(photos, "holidays")
    [[_, indexed, _]], [[gigabytes]] = (
        figures(said, "indexing, s a photo"),
        figures(said, "indexing, peak GB"),
    )
    assert indexed == 4 and 0.05 < gigabytes < 5
    ranks = json.loads(Path("build/bench/holidays/queries-ranks.json").read_bytes())
    assert ranks[1][:2] == ["wall11-view0.jpg", "wall11-view1.jpg"]
    again = run(photos, "holidays", "--reuse")
    assert figures(again, "mAP, queries") == [[1]] and "indexing" not in again


@pytest.mark.usefixtures("in_process")
@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[] if name == "oxford-lopq" else pytest.mark.full) for name in photos.RUNS],
)
def test_each_run_of_photos(name):
    def unwatched(*arguments):
        program.run(*arguments)
        return 1, 0

    said = run(photos, name, watched=unwatched)
    assert figures(said, "mAP, ") == [[1]] * (2 if name.startswith("oxford") else 1)
    if name.endswith("-fast"):  # the tiny model is not known to the miner of patches
        assert "mining by iqmeans" in said and "mining by graph" not in said
    else:
        assert figures(said, "mining by graph, group F1") == [[1]]
    if name == "oxford-lopq":
        assert figures(said, "recall@10 before the re-rank") == [[1]]


@pytest.mark.full
def test_hard_cases(tiny_model):
    said = run(hard_cases, "--model", tiny_model, EDITED=2, SHOTS=(1, 2))
    assert Path("build/bench", f"oxford-{tiny_model.name}", "collection.lode").is_dir()
    assert figures(said, "mAP, original") == [[1, 1]]
    assert figures(said, "verified pairs that a mark made") == [[0, 6]]
    assert said.count("original first  ") == 2 * len(edits.QUERY_EDITS) + 1
    assert figures(said, "oxford, mirrored:") == figures(said, "holidays, mirrored:") == [[100]]
    assert figures(said, "foreign photos with no verified hit") == [[100, 10]]
    assert "{'right, with a mined landmark': 2}" in said
    assert figures(said, "group F1, pair precision") == [[1, 1]] * 2  # of few photos, and of bursts
    assert figures(said, "shots taken for duplicates") == [[0, 6]]
    [*_, [precision]], [*_, [recall, pairs]] = figures(said, "pair precision"), figures(said, "pair recall")
    assert precision == 1 and recall > 0.5 and pairs == 39


@pytest.mark.usefixtures("in_process")
@pytest.mark.parametrize("name", classify.SETS)
def test_classify(name):
    method, classes, known, new = {
        "oxford": ("local-nbnn", 2, 6, 2),
        "ukbench": ("nbnn", 2, 4, 2),
        "cifar10": ("pq", 2, 20, 4),
    }[name]
    said = run(classify, "--sets", name, "--methods", method)
    assert f"{name}: {classes} classes, {known} photos, {new} new ones" in said
    assert f"{new} right, 100.0%; 0 unlabelled" in said


def test_spare_copies():
    rows = table_rows(run(spare_copies, "london", "--model", "none"))
    counts = dict(zip(spare_copies.COLUMNS, map(int, rows["all plain copies"]), strict=True))
    assert counts.pop("original spare") == 0 and set(counts.values()) == {2}


@pytest.mark.full
def test_positions():
    said = run(positions)
    assert figures(said, "each left out: located") == [[7, 7]]
    assert figures(said, "every fourth left out: located") == [[1, 1]]
    assert said.count("7 in models of [7]; 21 pairs") == 2
    assert figures(said, "the same by pose: median and worst error, m")[0][1] < 1


@pytest.mark.full
def test_vocabularies(monkeypatch):
    monkeypatch.setattr(training, "MOST_WORDS", 128)
    rows = table_rows(run(vocabularies))
    assert all(numbers(rows[method][-1]) == [1, 1] for method in CLUSTERERS)
    words, distortions = ({method: rows[method][n] for method in CLUSTERERS} for n in (0, 3))
    assert words["kmeans"] == "128" and numbers(distortions["kmeans"]) < numbers(distortions["drvq"])


@pytest.mark.full
def test_scale(monkeypatch):
    monkeypatch.setattr(synthetic, "MOST_WORDS", 8192)
    monkeypatch.setattr(global_index, "SCAN_UP_TO", 100)
    monkeypatch.setattr(segment, "MOST_PHOTOS", 40)
    said = run(scale, "--share", 0.0006, QUERIES=3, CLUSTERS=20, MATCHED=1, WARM_UPS=[(10, 0), (10, 200)])
    assert figures(said, "up to 600: most segments, tiers, open files")[0][0] == 4
    assert "6,000 synthetic vectors" in said and figures(said, "find themselves first") == [[1]]
    assert [count for count, *_ in figures(said, "building")] == [600, 6, 60, 600]
    assert figures(said, "of its group, found in the first 20") == [[1]] * 4
    assert figures(said, "pair precision, recall") == [[1, 1]] * 3
    assert said.count("original 1.000, revisited-medium 1.000, group F1 1.000") == 3


@pytest.mark.full
@pytest.mark.usefixtures("in_process")
def test_gpu_on_torchs_cpu(request):
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    said = run(gpu, "--device", "cpu", "--set", "holidays", TURNS=1)
    assert said.count("× as fast") == 7
    assert max(map(float, re.findall(r"unit vectors +(\S+)", said))) < (0.1 if PATH.mixed_dot else 0.01)
    [[_, on_cpu, on_device]] = figures(said, "distortion with")
    assert on_cpu == on_device > 0
    assert min(numbers(re.search("given the nearest word(.*)", said)[1])) > 0.99
    assert figures(said, "mAP, queries") == [[1, 1]] * 2


@pytest.mark.full
@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="it pins workers to cores")
@pytest.mark.usefixtures("in_process")
def test_speed(request):
    request.addfinalizer(partial(os.sched_setaffinity, 0, os.sched_getaffinity(0)))
    said = run(speed, TREE_WORDS=16, TURNS=1)
    for name in ("index, s", "COLMAP's tree, verifying 100, ms", "query from a cold process, s"):
        assert len(figures(said, name)[0]) == 2
    assert "7 photos on one worker and on two" in said
    for name, quality in (("oxford", "standard"), ("fast", "fast"), ("few", "standard")):
        with Collection.open(f"build/bench/{name}.lode") as made:
            assert (made.status().photos, made.status().quality) == (7, quality)


@pytest.mark.full
@pytest.mark.usefixtures("in_process")
def test_upkeep():
    said = run(upkeep, BATCHES=2, FILES=150, KILL_AFTER=0)
    assert said.count("mAP original 1.000, revisited-medium 1.000") == 2
    written = ast.literal_eval(re.search("it wrote (.*)", said)[1])
    assert "segment" in written and sum(written.values()) < figures(said, "one photo more:")[0][1] / 2
    assert "150 unchanged files" in said and "decoders started: 0; torch imported: False" in said
    assert "killed after 1 photos: 0 kept" in said


@pytest.mark.full
def test_library(monkeypatch, tmp_path):
    write_photos(tmp_path / "others", [1] * 4, first_scene=50)
    monkeypatch.setenv("PHOTOLODE_DISTRACTORS", str(tmp_path / "others"))
    said = run(library, "--most", 22, "--batch", 4, ADDED=2, SHARE=2)
    assert [count for count, *_ in figures(said, "indexing")] == [10, 20]
    assert figures(said, "segments") == [[2], [2]] and said.count("all photos searchable") == 2
    assert figures(said, "photos afterwards") == [[22]] and "the same index: True" in said


@pytest.mark.full
def test_web():
    said = run(web, CROWDS=[(2, 1)])
    assert "search by each of the 7 photos" in said
    assert figures(said, "mAP of 4 photos: by id, as uploads") == [[1, 1]]
    assert re.search(r"2 clients for 1 s, statuses +\{200: \d+\}", said)
    assert "error None, 11 photos" in said


@pytest.mark.full
def test_web_scale(monkeypatch):
    monkeypatch.setattr(synthetic, "DIM", 128)  # as the tiny model has
    said = run(web_scale, PHOTOS=300, VISITS=1, JUMPS=2, COPIES=1, SCROLLED=0.2)
    assert figures(said, "photos") == [[307]] * 2 and "console" not in said
    [[shown, indexed]] = figures(said, "a photo that is copied in, median s")
    assert 0 < shown <= indexed and len(re.findall(r"requests, ms +median \d+", said)) == 10


@pytest.mark.full
def test_screenshot(tmp_path):
    published = screenshot.PICTURE.read_bytes()
    said = run(screenshot, "--out", picture := tmp_path / "search.jpg", VIEWS=3)
    assert "shows 3 hits" in said and is_drawn(picture)
    with Image.open(picture) as new, Image.open(screenshot.PICTURE) as old:
        assert new.size == old.size
    assert screenshot.PICTURE.read_bytes() == published
