import numpy as np
import pytest

from photolode.core import InputError
from photolode.core.assign import assign
from photolode.indexing import Vocabulary, WordIndex
from photolode.indexing.matchkernel import SELECTIVITY

SCORINGS = list(SELECTIVITY)
RNG = np.random.default_rng(0)
VOCABULARY = Vocabulary(RNG.normal(size=(60, 22)))
CENTERS, DIRECTIONS = VOCABULARY.centers, VOCABULARY._quantizer.arrays["directions"]
IMAGES = [RNG.normal(size=(n, 22)).astype(np.float32) for n in [0, *RNG.integers(1, 50, 700)]]
SAMPLE = RNG.normal(size=(3000, 22)).astype(np.float32)


def fitted(scoring):
    return WordIndex(VOCABULARY, scoring=scoring).fit(SAMPLE)


def by_word(x, assignments=1):
    nearest = np.square(x[:, None] - CENTERS).sum(axis=2).argsort(axis=1)[:, :assignments]
    return {word: x[(nearest == word).any(axis=1)] for word in np.unique(nearest)}


MEDIANS = {word: np.median(x @ DIRECTIONS[:, :64], axis=0) for word, x in by_word(SAMPLE).items()}


def match(scoring, word, x, y):
    """M(X_c, Y_c), as the papers write it."""
    if scoring == "bow":
        return len(x) * len(y)
    if scoring == "he":
        median = MEDIANS.get(word, CENTERS[word] @ DIRECTIONS[:, :64])
        ours, theirs = (own @ DIRECTIONS[:, :64] >= median for own in (x, y))
        h = (ours[:, None] != theirs).sum(axis=2)
        return (np.exp(-(h**2) / 16**2) * (h <= 24)).sum()
    a, b = ((own - CENTERS[word]).sum(axis=0) for own in (x, y))
    if scoring == "asmk-star":
        a, b = np.sign(a @ DIRECTIONS), np.sign(b @ DIRECTIONS)
    return max(a @ b / np.linalg.norm(a) / np.linalg.norm(b), 0) ** 3


def all_scores(index, image, assignments=1):
    scores, ids = index.search(image, k=len(index), assignments=assignments)
    assert (np.diff(scores) <= 0).all()
    return np.bincount(ids, scores, len(index))


@pytest.mark.parametrize("scoring", SCORINGS)
def test_scores_equal_the_formulas(scoring):
    index = fitted(scoring)
    for batch in np.array_split(np.arange(len(IMAGES)), [500, 650, 660, 665, 666]):
        index.add(IMAGES[i] for i in batch)
    images, query = list(map(by_word, IMAGES)), by_word(IMAGES[7] + np.float32(0.3), 2)
    holders = np.bincount([word for image in images for word in image], minlength=60)
    idf = np.log(len(images) / np.maximum(holders, 1)) * (holders > 0)

    def total(a, b):
        return sum(idf[word] ** 2 * match(scoring, word, a[word], b[word]) for word in a.keys() & b.keys())

    own = total(query, query)
    expected = [total(query, image) / max(np.sqrt(own * total(image, image)), 1e-10) for image in images]
    assert np.count_nonzero(expected) > 50
    np.testing.assert_allclose(all_scores(index, IMAGES[7] + np.float32(0.3), 2), expected, atol=3e-5)


@pytest.mark.parametrize("scoring", SCORINGS)
@pytest.mark.parametrize("image", [IMAGES[9], CENTERS[:20]], ids=["any", "without residuals"])
def test_an_image_scores_one_against_itself(scoring, image):
    scores, ids = fitted(scoring).add(IMAGES[10:]).add([image], ids=[5000]).search(image, 3)
    assert ids[0] == 5000 and scores[0] == pytest.approx(1, abs=2e-4) and scores[1] < 0.9


@pytest.mark.parametrize("scoring", ["asmk", "asmk-star"])
def test_asmk_keeps_one_entry_a_word_and_ignores_bursts(scoring):
    index = fitted(scoring).add(IMAGES)
    assert len(index._parts[0].rows) == sum(len(by_word(image)) for image in IMAGES)
    first, *others = by_word(IMAGES[3]).values()
    burst = np.vstack([first.repeat(4, axis=0), *others])
    np.testing.assert_allclose(all_scores(index, burst), all_scores(index, IMAGES[3]), atol=1e-6)


def test_hamming_embedding_halves_each_words_sample_with_every_bit():
    [lists] = fitted("he").add([SAMPLE])._parts
    signs = np.unpackbits(lists.signatures.view(np.uint8), axis=1).astype(int) * 2 - 1
    assert signs.shape == (len(SAMPLE), 64) and np.abs(np.add.reduceat(signs, lists.offsets[:-1])).max() <= 1


@pytest.mark.parametrize("words", [1, 400])
def test_short_signatures_score_by_their_formula_and_survive_decoding(words, tmp_path):
    rng = np.random.default_rng(0)
    short = Vocabulary(rng.normal(size=(words, 128)) * np.geomspace(20, 1, 128))._quantizer.shortened()
    x, nearest = short.centers[:1] + rng.normal(size=(2, 128)).astype(np.float32) / 4, np.zeros((2, 1), int)
    x[1] = (x[0] + x[1]) / 2
    signatures = short.encode(x, nearest).signatures
    assert signatures.shape == (2, 1)
    assert (short.encode(short.decode(nearest[:, 0], signatures, 1), nearest).signatures == signatures).all()
    if words > 1:
        directions = short.arrays["directions"]
        assert np.square(directions[:64]).sum() > 0.9 * np.square(directions).sum()
        short.save(tmp_path / "words")
        index = WordIndex(Vocabulary.load(tmp_path / "words"))
        index.add([x[:1], short.centers[1:2]])
        likeness = 1 - int(signatures[0, 0] ^ signatures[1, 0]).bit_count() / 32
        assert 0 < likeness < 1 and index.search(x[1:], 1)[0] == pytest.approx(likeness**3)


def test_many_small_batches_stay_few_parts():
    index = WordIndex(VOCABULARY)
    for image in IMAGES[:200]:
        index.add([image])
    assert len(index) == 200 and len(index._parts) <= 8


def test_a_large_vocabulary_finds_nearly_every_nearest_word():
    rng = np.random.default_rng(0)
    mixing = rng.normal(size=(8, 32))
    centers, x = (rng.normal(size=(n, 8)) @ mixing for n in (5000, 1000))
    assert (Vocabulary(centers).predict(x) == assign(x, centers)[0]).mean() > 0.98


@pytest.mark.parametrize("scoring", SCORINGS)
def test_empty_things_find_nothing(scoring):
    assert not len(fitted(scoring).search(IMAGES[1])[1])
    assert not len(fitted(scoring).add(IMAGES[:1]).search(IMAGES[1], assignments=100)[1])
    assert not len(fitted(scoring).add(IMAGES[:9]).search(IMAGES[0])[1])


@pytest.mark.parametrize("scoring", SCORINGS)
def test_saving(scoring, tmp_path):
    index = fitted(scoring).add(IMAGES[:60]).add(IMAGES[60:70])
    index.save(tmp_path / "index")
    loaded = WordIndex.load(tmp_path / "index").add(IMAGES[70:80])
    assert loaded.scoring == scoring
    np.testing.assert_array_equal(loaded.search(IMAGES[4]), index.add(IMAGES[70:80]).search(IMAGES[4]))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: VOCABULARY.predict(np.zeros((3, 5))), "22 columns, got 5"),
        (lambda: WordIndex(VOCABULARY).add([np.full((3, 22), np.nan)]), "holds NaN"),
        (lambda: WordIndex(VOCABULARY).add(IMAGES[1]), "pass one as"),
        (lambda: WordIndex(60), "expected a Vocabulary"),
        (lambda: WordIndex(VOCABULARY, scoring="he").add(IMAGES), "call fit"),
        (lambda: fitted("he").add(IMAGES[:3]).fit(SAMPLE), "already holds images"),
        (lambda: WordIndex(VOCABULARY, scoring="bm25"), "one of asmk-star, he, asmk, bow"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()
