import numpy as np
import pytest
from conftest import blobs
from scipy import sparse

from photolode.clustering import HKM
from photolode.core import FormatError, InputError, arrayfile
from photolode.indexing import VocabularyTree


@pytest.mark.parametrize("levels", [1, 2])
def test_the_vocabulary_trees_score_is_the_dense_l1(levels):
    tree, images = HKM(64, branching=4, random_state=0).fit(blobs()), np.split(blobs(600), 30)
    counts = np.array([np.bincount(tree.decision_path(x)[:, -levels:].ravel(), minlength=85) for x in images])
    vectors = counts * np.log(30 / np.maximum((counts > 0).sum(axis=0), 1))
    vectors /= vectors.sum(axis=1, keepdims=True)
    distances, found = VocabularyTree(tree, levels=levels).add(images).search(images[4], k=30)
    assert found[0] == 4 and (np.diff(distances) >= 0).all()
    assert distances.dtype == np.float32 and found.dtype == np.int64
    np.testing.assert_allclose(distances, np.abs(vectors - vectors[4]).sum(axis=1)[found], atol=1e-6)


@pytest.fixture
def tree():
    return HKM(50, branching=4, random_state=0).fit(blobs())


IMAGES = np.split(blobs(600), 30)


def test_a_vocabulary_tree_grows_across_searches_and_files(tree, tmp_path):
    whole, index = VocabularyTree(tree, levels=2).add(IMAGES), VocabularyTree(tree, levels=2)
    tree.fit(-blobs())  # which must not reach the indexes
    for batch in ([], IMAGES[:1], iter(IMAGES[1:12]), IMAGES[12:]):
        assert len(index.add(batch).search(IMAGES[4], 99)[1]) == len(index)
        index.save(tmp_path / "index")
        index = VocabularyTree.load(tmp_path / "index")
    assert len(index) == 30 and index.search(IMAGES[4])[1][0] == 4
    np.testing.assert_array_equal(index.search(IMAGES[4], 30), whole.search(IMAGES[4], 30))


def test_a_vocabulary_trees_ids_and_empty_images(tree):
    index = VocabularyTree(tree).add(IMAGES[:2], ids=[2**40, -7])
    assert index.search(IMAGES[1], 1)[1].tolist() == [-7]
    distances, ids = index.add([IMAGES[0][:0], IMAGES[3]]).search(IMAGES[3])
    assert ids[0] == 3 and distances[ids == 2] == 2 and sorted(ids) == [-7, 2, 3, 2**40]
    assert index.search(IMAGES[0][:0])[0].tolist() == [2] * 4


def test_adding_to_a_vocabulary_tree_copies_nothing_that_it_holds(tree, monkeypatch):
    index, stacked, stack = VocabularyTree(tree), [], sparse.vstack
    monkeypatch.setattr(sparse, "vstack", lambda *a: stacked.append(stack(*a)) or stacked[-1])
    for image in IMAGES:
        index.add([image])
    assert sum(part.shape[0] for part in stacked) == len(index) == 30


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda index, tree: VocabularyTree(HKM()), "a fitted HKM"),
        (lambda index, tree: VocabularyTree(tree.cluster_centers_), "a fitted HKM"),
        (lambda index, tree: VocabularyTree(tree, levels=0), "levels must be"),
        (lambda index, tree: index.add(IMAGES[0]), "a list of images"),
        (lambda index, tree: index.add([IMAGES[0], np.eye(3)]), "descriptors must have 12 columns"),
        (lambda index, tree: index.add(IMAGES[:2], ids=[1]), "ids must be 2"),
        (lambda index, tree: index.search(IMAGES[0], 0), "k must be"),
    ],
)
def test_a_vocabulary_tree_refuses_bad_input_and_stays_whole(tree, call, message):
    index = VocabularyTree(tree).add(IMAGES[:3])
    with pytest.raises(InputError, match=message):
        call(index, tree)
    assert len(index) == len(index.search(IMAGES[0])[1]) == 3


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("images/nodes", lambda a: a + 1000),
        ("images/offsets", lambda a: a[::-1]),
        ("images/counts", lambda a: a[1:]),
        ("images/counts", np.zeros_like),
        ("images/ids", np.float32),
        ("children", np.ones_like),
    ],
)
def test_a_vocabulary_tree_checks_its_file(tree, name, change, tmp_path):
    VocabularyTree(tree).add(IMAGES).save(path := tmp_path / "index")
    file = arrayfile.read(path, "vocabulary tree")
    arrayfile.write(path, file.kind, file.arrays | {name: change(file.arrays[name])}, file.meta)
    with pytest.raises(FormatError, match=f"index is damaged: .*'{name}'"):
        VocabularyTree.load(path)
