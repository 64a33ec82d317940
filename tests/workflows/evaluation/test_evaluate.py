"""The measures, and `evaluate` on real collections."""

import json
import re
import shutil
from dataclasses import astuple
from itertools import combinations

import numpy as np
import pytest
from click.testing import CliRunner
from conftest import scene
from paths import ROOT

from photolode.core.errors import InputError, NotFoundError
from photolode.workflows import Collection
from photolode.workflows.cli.main import photolode
from photolode.workflows.evaluation import metrics

MANUAL = (ROOT / "docs/evaluate.md").read_text("utf-8")
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def test_a_ranking_worked_by_hand():
    ranks = metrics.ranks_of(["a", "junk", "x", "a", "b", "y"], {"a", "b", "lost"}, {"junk"})
    assert ranks.tolist() == [0, 2]
    assert metrics.average_precision(ranks, 3) == pytest.approx((1 + (1 / 2 + 2 / 3) / 2) / 3)
    assert [metrics.precision_at(ranks, k) for k in (1, 2, 10)] == [1, 0.5, 0.2]
    assert metrics.precision_curve(ranks, 3).tolist() == [1] * 34 + [2 / 3] * 33 + [0] * 34
    assert metrics.precision_curve(np.array([1, 2]), 2).tolist() == [2 / 3] * 101
    nothing = metrics.ranks_of([], {"a"}, ())
    assert metrics.average_precision(nothing, 1) == 0 and not metrics.precision_curve(nothing, 1).any()


def test_overlapping_groups_and_clusters():
    scores = metrics.mining_scores(["abc", "cde", "f"], ["abx", "ad", "cde", "yz"])
    assert astuple(scores) == (1, 1, 1, 5 / 6)
    assert astuple(metrics.mining_scores(["ab"], [])) == (0, 0, 0, 0)
    assert metrics.mining_scores(["a", "b"], ["ab"]) is None


def test_pair_scores_against_counting_every_pair():
    group, cluster = np.random.default_rng(0).integers(5, size=(2, 60))
    scores = metrics.mining_scores(
        *([np.flatnonzero(own == n) for n in range(5)] for own in (group, cluster))
    )
    true, joined = np.array(
        [[own[a] == own[b] for a, b in combinations(range(60), 2)] for own in (group, cluster)]
    )
    assert (scores.pair_precision, scores.pair_recall) == pytest.approx(
        (true[joined].mean(), joined[true].mean())
    )


def run(collection, *truth, **options):
    with Collection.open(collection) as photos:
        return photos.evaluate(*truth, **options)


@pytest.fixture
def labels(tmp_path):
    """Scenes 2 and 3, with one photo of scene 0 that is wrongly said to show scene 3."""
    rows = [(name, n) for n in (2, 3) for name in sorted(scene(n))] + [("wall0-view0.jpg", 3)]
    (path := tmp_path / "labels.csv").write_text("".join(f"{name},{label}\n" for name, label in rows))
    return path


def test_scores_are_those_of_the_collections_own_rankings(indexed, album, labels):
    result = run(indexed, labels, k=[3, 1])
    classes = {"2": scene(2), "3": scene(3) | {"wall0-view0.jpg"}}
    with Collection.open(indexed) as photos:
        for own in result.queries:
            ranked = [hit.path.name for hit in photos.query(own.query, k=20) if hit.path != own.query]
            ranks = np.flatnonzero([name in classes[own.label] for name in ranked])
            assert own.average_precision == metrics.average_precision(ranks, 3)
    worst = result.queries[0]
    assert worst.query == album / "wall0-view0.jpg" and worst.first_wrong.name in scene(0)
    assert [own.average_precision for own in result.queries[4:]] == [1] * 4
    assert result.mean_average_precision == np.mean([own.average_precision for own in result.queries])
    assert list(result.precision_at) == [1, 3] and result.precision_at[1] == 7 / 8
    assert astuple(result.mining) == pytest.approx(((1 + 6 / 7) / 2, 1, 9 / 12, 8 / 13))


def test_a_sample_follows_its_seed_and_the_depth_cuts(indexed, labels):
    drawn = [run(indexed, labels, sample=2, seed=seed, k=1, depth=1) for seed in (1, 1, 2)]
    assert drawn[0] == drawn[1] != drawn[2] and (len(drawn[0].queries), drawn[0].available) == (2, 8)
    assert max(own.found for result in drawn for own in result.queries) == 1
    alone = run(indexed, labels, sample=0)
    assert alone.mining == drawn[0].mining and alone.mean_average_precision is None


def test_queries_outside_the_collection(indexed, query_photo, tmp_path):
    for stem, query in (("a_1", "oxc1_query 10.5 10.5 390 290"), ("a_2", "query 0 0 900 9"), ("a_3", "lost")):
        (tmp_path / f"{stem}_query.txt").write_text(query)
        (tmp_path / f"{stem}_good.txt").write_text("\n".join(name[:-4] for name in [*scene(1), "gone.jpg"]))
    with pytest.warns(UserWarning, match="3 left out, such as gone: matches no photo"):
        result = run(indexed, tmp_path, query_photos=query_photo.parent)
    [only] = result.queries
    assert (only.query, only.label, only.positives, only.average_precision) == (query_photo, "a_1", 5, 1)
    assert "reaches outside" in result.left_out[-1].reason
    with pytest.raises(InputError, match="--query-photos"):
        run(indexed, tmp_path)


def test_a_query_that_is_not_ignored_counts_as_wrong(indexed, album, tmp_path):
    shutil.copy(album / "wall3-view0.jpg", tmp_path / "copy.jpg")
    positives = sorted(scene(3))[1:]
    (tmp_path / "q.json").write_text(json.dumps([{"image": "copy.jpg", "positives": positives}]))
    with pytest.warns(UserWarning, match="finding themselves counts as wrong"):
        assert run(indexed, tmp_path / "q.json").precision_at[1] == 0
    (tmp_path / "q.csv").write_text("query,positive\n" + "".join(f"copy.jpg,{name}\n" for name in positives))
    assert run(indexed, tmp_path / "q.csv").mean_average_precision == 1


def test_classes_outside_the_collection_are_known_by_content(indexed, album, query_photo, tmp_path):
    (tmp_path / "x/deeper").mkdir(parents=True)
    shutil.copy(album / "wall3-view0.jpg", tmp_path / "x/wall0-view0.jpg")
    shutil.copy(album / "wall3-view1.jpg", tmp_path / "x/deeper/renamed.jpg")
    (tmp_path / "x/link.jpg").symlink_to(album / "wall3-view2.jpg")
    (tmp_path / "x/notes.txt").write_text("no photo")
    shutil.copy(query_photo, tmp_path / "x/wall1-view0.jpg")
    with pytest.warns(UserWarning, match=r"1 left out, such as .*wall1-view0\.jpg: is a file that"):
        result = run(indexed, tmp_path)
    assert {own.query.name for own in result.queries} == scene(3) and result.mean_average_precision == 1


@pytest.mark.parametrize("quality", ["standard", "fast"])
def test_folders_with_copies_online_and_offline(quality, album, photos, tmp_path, request):
    for n, name in enumerate([*sorted(scene(2)), *sorted(scene(1, 4))]):
        (folder := tmp_path / "sorted" / name[:5]).mkdir(parents=True, exist_ok=True)
        shutil.copy(album / name, folder / f"ukbench{n:05}.jpg")
    shutil.copy(album / name, folder / "copy.jpg")
    model = request.getfixturevalue("tiny_model") if quality == "fast" else "none"
    photos.index(folder.parent, model=model, quality=quality)
    result = photos.evaluate(folder.parent, k=4)
    assert [own.positives for own in result.queries] == [3] * 8
    assert (result.mean_average_precision, result.precision_at) == (1, {4: 0.75})
    assert photos.evaluate(naming="ukbench").precision_at[4] == 1  # there the query counts
    folder.parent.rename(tmp_path / "unplugged")
    with pytest.warns(UserWarning, match="8 of the queries are offline"):
        assert photos.evaluate(folder.parent).mean_average_precision == 1
    with pytest.raises(InputError, match=r"--quality fast|--model none"):
        photos.evaluate(folder.parent, method="graph" if quality == "fast" else "iqmeans")


def test_landmarks_and_names_stay(indexed, labels, tmp_path):
    with Collection.open(shutil.copytree(indexed, tmp_path / "c.lode")) as photos:
        photos.name_landmark(photos.mine()[0].id, "Wall")
        with photos._store.transaction() as db:
            before = list(db.conn.iterdump())
        assert photos.evaluate(labels, sample=1).mining
        with photos._store.transaction() as db:
            assert list(db.conn.iterdump()) == before


def test_a_name_stays_text_in_the_plot(indexed, album, tmp_path):
    shutil.copy(album / "wall0-view0.jpg", tmp_path / "_$x^$ 塔.jpg")
    (tmp_path / "q.csv").write_text("query,positive\n_$x^$ 塔.jpg,wall3-view0.jpg\n", "utf-8")
    run(indexed, tmp_path / "q.csv", plot=tmp_path / "p.SVG")
    assert "_$x^$ 塔.jpg" in (tmp_path / "p.SVG").read_text("utf-8")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"naming": "holidays"}, "name the truth"),
        ({"k": 0}, "k must be"),
        ({"depth": 5}, "depth must be a whole number of at least 10"),
        ({"columns": "ab"}, "columns are two"),
        ({"method": "kmeans"}, "graph or iqmeans"),
        ({"plot": "p.txt"}, "must end in"),
        ({"query_photos": "nowhere"}, "does not exist"),
    ],
)
def test_bad_options_are_refused(indexed, labels, options, message):
    with pytest.raises((InputError, NotFoundError), match=message):
        run(indexed, labels, **options)


def test_a_truth_without_queries_is_refused(indexed, album, photos, tmp_path):
    (tmp_path / "t.csv").write_text("wall0-view0.jpg,a\nwall0-view1.jpg,b\n")
    for truth, message in ((album, "neither"), (tmp_path / "no", "not exist"), (tmp_path / "t.csv", "two")):
        with pytest.raises((InputError, NotFoundError), match=message):
            run(indexed, truth)
    with pytest.raises(InputError, match="holds no photos"):
        photos.evaluate(album)


def test_the_command(indexed, labels, tmp_path):
    def invoke(*more):
        return CliRunner().invoke(photolode, list(map(str, ["evaluate", labels, "-c", indexed, *more])))

    plot = "--plot", tmp_path / "p.png"
    found = json.loads(invoke(*plot, "-k", "2", "--sample", "1", "--columns", "1,2", "--json").stdout)
    assert list(found["precision_at"]) == ["2"] and len(found["queries"]) == 1 and len(found["curve"]) == 101
    assert all(f"`{field}`" in MANUAL for field in (*found, *found["mining"], *found["queries"][0]))
    assert plot[1].read_bytes().startswith(b"\x89PNG") and "--overwrite" in str(invoke(*plot).exception)
    assert invoke("--naming", "ukbench").exit_code == 2
    labels.write_text(labels.read_text() + "gone\x1b.jpg,2\n")
    with pytest.warns(UserWarning, match="1 left out"):
        shown = invoke(*plot, "--overwrite").stdout
    assert re.search(r"precision at 1 +0\.875", shown) and re.search(
        r"gone\\x1b\.jpg +matches no photo", shown
    )
    assert re.search(r"wall0-view0\.jpg .*wall0-view[1-5]\.jpg", shown)
