import numpy as np

from photolode.core.types import silent
from photolode.pipeline.classify import learners


def test_a_large_class_does_not_win_by_its_size_alone():
    rng = np.random.default_rng(0)
    large, small, clutter = (rng.integers(256, size=(n, 16), dtype=np.uint8) for n in (5000, 100, 300))
    learner = learners.Neighbours.fit("local-nbnn", [large, small], np.arange(2), silent)
    new = [np.vstack([own[:15], clutter]) for own in (large, small)]
    assert learner.model.predict(new) == [0, 0]
    assert learner.scores([np.vstack([large[:300], clutter]), new[1]]).argmax(axis=1).tolist() == [0, 1]
