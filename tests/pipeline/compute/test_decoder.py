"""The worker processes that decode photos."""

import os
import sys
import time

import pytest
from warm_decoders import REAL_CLOSE, REAL_START

from photolode.pipeline.compute import decoder as workers
from photolode.pipeline.compute.decoder import Decoder
from photolode.workflows import Collection


@pytest.fixture(autouse=True)
def cold_decoders(monkeypatch):
    monkeypatch.setattr(workers, "_start", REAL_START)
    monkeypatch.setattr(Decoder, "close", REAL_CLOSE)


def test_a_closed_collection_leaves_no_worker(query_photo, tmp_path, monkeypatch):
    started = []

    def start():
        started.append(worker := REAL_START())
        return worker

    monkeypatch.setattr(workers, "_start", start)
    with Collection.open(tmp_path / "c.lode", create=True) as photos:
        photos.index(query_photo.parent, model="none")
        assert photos.query(query_photo)
    assert started and all(worker.poll() is not None for worker in started)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="forks")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_forked_child_starts_its_own_worker(decoder):
    ours = decoder.run(os.getpid)
    if not (child := os.fork()):
        os._exit(decoder.run(os.getpid) == ours)
    assert os.waitpid(child, 0)[1] == 0


def test_a_hang_costs_one_call(decoder, monkeypatch):
    monkeypatch.setattr(workers, "MOST_SECONDS", 0.2)
    with pytest.raises(ChildProcessError, match="hung"):
        decoder.run(time.sleep, 100)
    monkeypatch.undo()
    assert decoder.run(abs, -1) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="the cap is Linux's")
def test_a_workers_memory_is_capped(decoder):
    with pytest.raises(MemoryError):
        decoder.run(bytearray, workers.MOST_MEMORY)


def test_a_crash_costs_one_call(decoder):
    with pytest.raises(ChildProcessError, match="crashed"):
        decoder.run(os._exit, 1)
    assert decoder.run(os.getpid) != os.getpid()
