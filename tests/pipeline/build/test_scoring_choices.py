from photolode.indexing.matchkernel import SELECTIVITY
from photolode.pipeline.build.settings import SCORINGS


def test_the_commands_offer_every_scoring():
    assert set(SCORINGS) == set(SELECTIVITY)
