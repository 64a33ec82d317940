import numpy as np
from PIL import Image
from sample import photo

from photolode.pipeline.features import sift
from photolode.pipeline.features.layouts import Layouts, by_size, layout_of
from photolode.pipeline.features.table import frame_keys


def test_a_layout_fits_no_other_shot_and_no_other_picture_with_its_caption():
    def features(image):
        return by_size(frame_keys(sift.extract(np.asarray(image), sift.SiftSettings()).frames))

    ours, theirs = photo(0, 0), photo(1, 0)
    theirs.paste(ours.crop((0, 170, 400, 300)), (0, 170))
    known = Layouts([layout_of(features(ours)), layout_of(features(Image.new("RGB", (50, 50))))])
    assert [place for _, place in known.fitting(features(ours.reduce(3)), ours.size)] == [0]
    for other in (theirs, photo(0, 1), Image.new("RGB", ours.size)):
        assert not known.fitting(features(other), ours.size)
