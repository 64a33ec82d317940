"""Decoder processes that pass from one test to the next, since starting one takes longer than most tests."""

import os
from contextlib import closing, contextmanager
from unittest import mock
from weakref import WeakSet

from photolode.pipeline.compute import decoder
from photolode.pipeline.compute.decoder import Decoder

REAL_START, REAL_CLOSE = decoder._start, Decoder.close


@contextmanager
def warm_decoders():
    """A `Decoder` that is closed hands its idle workers on. They are real, and are killed as ever."""
    home, spare, reusable = os.getcwd(), Decoder(), WeakSet()

    def start():
        if os.getcwd() != home:  # a worker stays in the folder where it started
            return REAL_START()
        worker = spare._take() or REAL_START()
        reusable.add(worker)
        return worker

    def close(self):
        while worker := self._take():
            if worker in reusable:
                spare._idle[os.getpid()].put(worker)
            else:
                decoder._stop(worker)

    with (
        closing(spare),
        mock.patch.object(decoder, "_start", start),
        mock.patch.object(Decoder, "close", close),
    ):
        yield
