import numpy as np
import pytest

from photolode.core import InputError
from photolode.core.assign import assign
from photolode.indexing import Vocabulary, WordIndex

RNG = np.random.default_rng(0)
VOCABULARY = Vocabulary(RNG.normal(size=(60, 24)))
IMAGES = [RNG.normal(size=(n, 24)).astype(np.float32) for n in [0, *RNG.integers(1, 50, 700)]]
BAGS = [VOCABULARY.bag(image) for image in IMAGES]


def dense(bag):
    counts, signs = np.zeros(60), np.zeros((60, 128))
    counts[bag.words] = bag.counts
    signs[bag.words] = np.unpackbits(bag.signatures.view(np.uint8), axis=1, bitorder="little") * 2.0 - 1
    return counts, signs


def all_scores(index, bag, scoring):
    scores, ids = index.search(bag, k=len(index), scoring=scoring)
    assert (np.diff(scores) <= 0).all()
    return np.bincount(ids, scores, len(index))


def test_signatures_are_the_signs_of_summed_residuals():
    x = IMAGES[5].repeat(2, axis=0)[:-1] + np.float32(0.01)
    nearest = np.square(x[:, None] - VOCABULARY.centers).sum(axis=2).argsort(axis=1)[:, :3]
    sums = np.zeros((60, 24))
    np.add.at(sums, nearest, x[:, None] - VOCABULARY.centers[nearest])
    counts, signs = dense(VOCABULARY.bag(x, assignments=3))
    np.testing.assert_array_equal(counts, np.bincount(nearest.ravel(), minlength=60))
    np.testing.assert_array_equal(signs, np.sign(sums @ VOCABULARY._arrays["directions"]))


@pytest.mark.parametrize("scoring", ["tf-idf", "asmk*"])
def test_scores_equal_the_dense_formulas(scoring):
    index = WordIndex(60)
    for batch in np.array_split(np.arange(len(BAGS)), [500, 650, 660, 665, 666]):
        index.add([BAGS[i] for i in batch])
    counts, signs = map(np.array, zip(*map(dense, BAGS), strict=True))
    idf = np.log(len(BAGS) / np.maximum((counts > 0).sum(axis=0), 1)) * counts.any(axis=0)
    query = VOCABULARY.bag(IMAGES[7] + 0.3, assignments=2)
    own_counts, own_signs = dense(query)
    if scoring == "tf-idf":
        products, norms, own = counts * own_counts, counts**2, own_counts**2
    else:
        products, norms, own = (
            np.maximum((signs * own_signs).mean(axis=2), 0) ** 3,
            counts > 0,
            own_counts > 0,
        )
    expected = products @ idf**2 / np.sqrt(np.maximum((norms @ idf**2) * (own @ idf**2), 1e-20))
    np.testing.assert_allclose(all_scores(index, query, scoring), expected, atol=1e-5)


@pytest.mark.parametrize("scoring", ["tf-idf", "asmk*"])
def test_an_image_scores_one_against_itself(scoring):
    scores, ids = WordIndex(60).add(BAGS, ids=np.arange(len(BAGS)) + 1000).search(BAGS[9], 3, scoring)
    assert ids[0] == 1009 and scores[0] == pytest.approx(1, abs=1e-5) and scores[1] < 0.9


def test_bursts_do_not_change_asmk():
    index, burst = WordIndex(60).add(BAGS), VOCABULARY.bag(IMAGES[3].repeat(4, axis=0))
    np.testing.assert_array_equal(all_scores(index, burst, "asmk*"), all_scores(index, BAGS[3], "asmk*"))


def test_many_small_batches_stay_few_parts():
    index = WordIndex(60)
    for bag in BAGS[:200]:
        index.add([bag])
    assert len(index) == 200 and len(index._parts) <= 8


def test_a_large_vocabulary_finds_nearly_every_nearest_word():
    rng = np.random.default_rng(0)
    mixing = rng.normal(size=(8, 32))
    centers, x = (rng.normal(size=(n, 8)) @ mixing for n in (5000, 1000))
    assert (Vocabulary(centers)._nearest_words(x, 1)[:, 0] == assign(x, centers)[0]).mean() > 0.98


def test_empty_things_find_nothing():
    assert not len(WordIndex(60).search(BAGS[1])[1]) and not len(WordIndex(60).add(BAGS).search(BAGS[0])[1])
    assert Vocabulary(np.eye(2)).bag(np.eye(2), assignments=5).counts.tolist() == [2, 2]


def test_saving(tmp_path):
    index = WordIndex(60).add(BAGS[:600]).add(BAGS[600:])
    index.save(tmp_path / "index")
    VOCABULARY.save(tmp_path / "words")
    query = Vocabulary.load(tmp_path / "words").bag(IMAGES[4])
    np.testing.assert_array_equal(WordIndex.load(tmp_path / "index").search(query), index.search(BAGS[4]))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: VOCABULARY.bag(np.zeros((3, 5))), "24 columns, got 5"),
        (lambda: VOCABULARY.bag(np.full((3, 24), np.nan)), "holds NaN"),
        (lambda: WordIndex(5).add(BAGS), "this index is for 5 words"),
        (lambda: WordIndex(60).search(IMAGES[1]), "expected an image from Vocabulary.bag"),
        (lambda: WordIndex(60).search(BAGS[1], scoring="bm25"), r"one of asmk\*, tf-idf"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()
