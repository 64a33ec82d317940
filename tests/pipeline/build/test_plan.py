"""A plan says what has to be done, and does none of it."""

from dataclasses import replace

import pytest
from conftest import VIEWS

from photolode.core import NotFoundError
from photolode.pipeline.build.plan import Plan
from photolode.pipeline.build.settings import Options
from photolode.pipeline.storage import catalog
from photolode.pipeline.storage.store import Store, live_files


@pytest.fixture
def planned(indexed):
    store = Store.open(indexed)
    with store.transaction() as db:
        entries, files = catalog.entries(db), {stored.kind: stored for stored in live_files(db)}
    before = store.version(), set(indexed.rglob("*.bin"))

    def plan(without=0, damaged=(), dropped=(), **options):
        kept = {path: entry for path, entry in entries.items() if entry.photo != without}
        return Plan.of(store, kept, Options(**options), [files[kind] for kind in damaged], dropped)

    yield plan
    assert (store.version(), set(indexed.rglob("*.bin"))) == before


def test_a_deleted_photo_stays_until_it_is_dropped_or_all_is_rebuilt(planned):
    kept, dropped, rebuilt = planned(3), planned(3, dropped=[3]), planned(3, words=100)
    assert (kept.to_encode, kept.compacts, kept.forgotten) == (set(), False, [])
    assert (dropped.to_encode, dropped.compacts, dropped.forgotten) == (set(), True, [3])
    assert (len(rebuilt.to_encode), rebuilt.forgotten) == (sum(VIEWS) - 1, [3])


def test_another_scoring_keeps_the_words(planned):
    assert planned(scoring="bow").rebuild and planned(scoring="bow").words_suit
    assert not planned(words=100).words_suit and not planned(damaged=["vocabulary"]).words_suit


def test_photos_that_cannot_be_read(planned):
    with pytest.warns(match="it waits until they are back"):
        waiting = planned(words=100).without({3})
    assert waiting.overdue and not waiting.to_encode and 3 in waiting.live
    with pytest.raises(NotFoundError, match="cannot be rebuilt: 1 photos"):
        planned(damaged=["segment"]).without({3})
    known = frozenset(planned().live - {3})
    assert 3 not in replace(planned(), committed=known, indexed=known).without({3}).live
