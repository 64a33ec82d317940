"""A quick run of the verdicts' report and of their training, on planted photos."""

import json
import shutil

import pytest
import suggestions
import train_verdict
import verdicts
from benchmark_runs import figures, run, sets  # noqa: F401
from sample import photo, write_photos
from street import degrees, tags

from photolode.pipeline.models import documents
from photolode.pipeline.search import verdict


@pytest.fixture
def labelled(sets, default_model, monkeypatch, tmp_path):  # noqa: F811
    """With a street, a walk and distractors."""
    monkeypatch.setenv("PHOTOLODE_DATA", str(data := shutil.copytree(sets, tmp_path / "data")))
    monkeypatch.setenv("PHOTOLODE_DISTRACTORS", str(tmp_path / "kinds"))
    write_photos(tmp_path / "kinds" / "walls", [1] * 10, 60)
    shutil.rmtree(data / "london")
    for name, truth, first in (("london", "queries", 30), ("gardens", "night", 35)):
        queries = []
        for part in ("photos", "queries"):
            (data / name / part).mkdir(parents=True)
        for scene in range(first, first + 3):
            place, own = list(degrees(1000 * scene, 0)), f"{name}{scene}.jpg"
            photo(scene, 0).save(data / name / "photos" / own, exif=tags(place))
            photo(scene, 1).save(data / name / "queries" / own)
            queries.append(
                {"image": f"queries/{own}", "box": None, "positives": [own], "ignore": [], "position": place}
            )
        (data / name / f"{truth}.json").write_text(json.dumps(queries))


def test_the_report_takes_the_quality_fast(labelled):
    said = run(verdicts, "gardens", "--quality", "fast")
    assert figures(said, "verified that are right")[0][0] == 1


def test_the_report_finds_what_is_planted(labelled):
    said = run(verdicts, "oxford", "london", "gardens", "ukbench", FOREIGN=2)
    assert (
        figures(said, "mAP, original")[0][0] == figures(said, "verified that are right, original")[0][0] == 1
    )
    assert figures(said, "absent, with a verified hit: its building") == [[0, 2]]
    assert [own[:2] for own in figures(said, "group F1, pair precision")] == [[1, 1], [1, 1]]
    assert figures(said, "identify: right; among answers") == [[1, 1, 2]]
    assert figures(said, "locate: queries placed within 50 m") == [[1]]


@pytest.mark.full
def test_training_writes_judges_that_the_report_can_use(labelled, tmp_path):
    shipped = dict(verdict.judges())
    try:
        run(train_verdict, "--target", tmp_path / "source", MIXED=1, PAGES=5, LOOKS=2, EACH=(2,), SIDED=(2,))
    finally:
        verdict.judges.cache_clear()
        documents.probe.cache_clear()
    learnt = verdict.read_judges(tmp_path / "source/search/verdict.json")
    assert {name: own.linear.shape for name, own in learnt.items()} == {
        n: o.linear.shape for n, o in shipped.items()
    }
    assert not any((own.linear == shipped[name].linear).all() for name, own in learnt.items())
    assert len(json.loads((tmp_path / "source/models/documents.json").read_text())["direction"]) == 384
    said = run(
        verdicts, "sparse", "sides", "kinds", "crowd", "--left-out", "build/training", SEEDS=1, FOREIGN=1
    )
    assert figures(said, "distractors") == [[10]] and figures(said, "mAP, original")[0][0] == 1
    assert figures(said, "photos in landmarks: documents")[0][0] == 0


def test_answers_to_suggestions_do_no_harm(labelled):
    said = run(suggestions, "--seeds", "0", EACH=(3,))
    assert figures(said, "group F1, 3 each: before, after") == [[1, 1]]
    assert figures(said, "answers, 3 each: all, yes")[0][1] == 0
