"""Lower the limits of `index`, so that a few photos go through all that a large collection does."""

from collections.abc import Iterator
from contextlib import contextmanager
from unittest.mock import patch

from photolode.pipeline.build import ingest, training
from photolode.pipeline.index import segment
from photolode.pipeline.storage import descriptions, streaming
from photolode.workflows.writing import first_pass


@contextmanager
def scaled_down(batch: int) -> Iterator[None]:
    """A new segment has `batch` photos, and a turn twice as many. The first turn's vocabulary is final."""
    with (
        patch.multiple(segment, MOST_PHOTOS=batch, MOST_VECTORS=batch),
        patch.object(first_pass, "LEAST_FILES", batch),
        patch.object(ingest, "TURN", batch),
        patch.object(descriptions, "MOST_WAITING", 2 * batch),
        patch.object(training, "MOST_WORDS", 32 * batch),
        patch.object(streaming, "PIECE_BYTES", 1 << 15),
    ):
        yield
