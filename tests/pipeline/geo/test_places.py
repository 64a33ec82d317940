import numpy as np
import pytest

from photolode.pipeline.geo import places


def test_a_place_withstands_stray_fixes_and_the_date_line():
    found = places.estimate(
        np.array([(0, 179.9999), (0, -179.9999), (0, 180), (48, 2), (0.1, 180)]), np.ones(5)
    )
    assert found.used.tolist() == [True, True, True, False, False] and found.spread < 10
    assert abs(found.longitude) == pytest.approx(180) and found.latitude == pytest.approx(0)
