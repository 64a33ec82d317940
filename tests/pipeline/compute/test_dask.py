"""`index` on a real Dask cluster of separate processes."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from clusters import local_cluster
from conftest import VIEWS, photolode, photolode_json, scene, verified
from miniature import scaled_down
from sample import write_photos

from photolode.core import InputError, PhotolodeError, arrayfile
from photolode.pipeline.build import ingest
from photolode.pipeline.compute import dask_executor, decoder, job_pickle
from photolode.pipeline.index import segment
from photolode.pipeline.storage import drafts
from photolode.pipeline.storage.store import Store, live_files
from photolode.workflows import Collection


@pytest.fixture(scope="module")
def cluster():
    with local_cluster(2) as running:
        yield running


def checksums(path):
    """Of what search reads: they cover every array."""
    with Store.open(path).transaction() as db:
        return sorted((stored.kind, stored.checksum) for stored in live_files(db, "arrays"))


@pytest.mark.parametrize(
    "choices",
    [
        {"global_index": "lopq"},
        pytest.param({"vocabulary": "iqmeans"}, marks=pytest.mark.full),
        pytest.param({"quality": "fast"}, marks=pytest.mark.full),
    ],
    ids=str,
)
def test_the_same_files_as_on_one_machine(cluster, album, tiny_model, tmp_path, monkeypatch, choices):
    monkeypatch.setattr(segment, "MOST_PHOTOS", 12)
    for name, scheduler in (("alone", None), ("spread", cluster.address)):
        with Collection.open(tmp_path / name, create=True) as photos:
            if scheduler:
                monkeypatch.setattr(decoder, "_start", lambda: pytest.fail("decoded here"))
            assert photos.index(album, model=tiny_model, scheduler=scheduler, **choices).photos == sum(VIEWS)
    assert checksums(tmp_path / "spread") == checksums(tmp_path / "alone")
    assert not list((tmp_path / "spread").rglob("job-*"))


def test_the_same_files_after_two_passes_in_turns(cluster, album, tiny_model, tmp_path, monkeypatch):
    for name, scheduler in (("alone", None), ("spread", cluster.address)):
        with scaled_down(4), Collection.open(tmp_path / name, create=True) as photos:
            photos.index(album, model=tiny_model, global_index="lopq", scheduler=scheduler)
        for saver in (ingest, drafts):  # as on a slower machine
            monkeypatch.setattr(saver, "CHECKPOINT_SECONDS", -1)
    assert checksums(tmp_path / "spread") == checksums(tmp_path / "alone")


def test_a_broken_file_is_skipped_with_its_reason(cluster, tmp_path):
    write_photos(folder := tmp_path / "photos", [3])
    (folder / "broken.jpg").write_bytes(b"\xff\xd8\xff")
    arguments = "index", folder, "-c", tmp_path / "c", "--model", "none", "--scheduler", cluster.address
    report = photolode_json(*arguments)
    assert report["photos"] == 3 and "damaged image" in report["skipped"][0]["reason"]


@pytest.mark.full
def test_killed_workers_lose_nothing(photos, album, indexed):
    with local_cluster(3) as own:
        victims = {"Describing": own.workers[0], "Matching": own.workers[1]}

        def kill(stage, done, total):
            if stage in victims:
                victims.pop(stage).kill()

        photos.index(album, model="none", scheduler=own.address, progress=kill)
    assert not victims and checksums(photos.status().collection) == checksums(indexed)


@pytest.mark.full
def test_a_killed_driver_resumes(cluster, album, tmp_path, query_photo):
    path = tmp_path / "c.lode"
    script = "from photolode.pipeline.build import ingest; ingest.CHECKPOINT_SECONDS = -1\n"
    script += "from photolode.workflows.cli.main import main; main()"
    arguments = ["index", album, "-c", path, "--model", "none", "--scheduler", cluster.address]
    with subprocess.Popen([sys.executable, "-c", script, *arguments]) as driver:
        while len(list(path.glob("cache/descriptions-*"))) < 3 and driver.poll() is None:
            time.sleep(0.005)
        driver.kill()
    assert driver.returncode == -signal.SIGKILL
    report = photolode_json(*arguments)
    assert report["described"] <= sum(VIEWS) - 2 and report["photos"] == sum(VIEWS)
    with Collection.open(path) as photos:
        assert verified(photos, query_photo) == scene(1) and not list(path.rglob("job-*"))


@pytest.mark.full
def test_a_lost_scheduler_is_named_and_the_work_kept(photos, album, monkeypatch):
    monkeypatch.setattr(dask_executor, "CONNECTING_SECONDS", 2)
    monkeypatch.setattr(ingest, "_DESCRIBED_TOGETHER", 1)
    with local_cluster(1) as own, pytest.raises(PhotolodeError, match="lost the Dask scheduler at tcp://127"):
        photos.index(
            album,
            model="none",
            scheduler=own.address,
            progress=lambda stage, *_: stage == "Describing" and own.scheduler.kill(),
        )
    report = photos.index()
    assert report.described < report.photos == sum(VIEWS)


def test_an_unreachable_scheduler(photos, album, tmp_path, monkeypatch):
    monkeypatch.setattr(dask_executor, "CONNECTING_SECONDS", 1)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(PhotolodeError, match=f"cannot reach a Dask scheduler at {address}"):
            photos.index(album, scheduler=address)
    with pytest.raises(InputError, match="address is empty"):
        photos.index(album, scheduler=" ")
    done = photolode("index", album, "-c", tmp_path / "new", "--scheduler", "nonsense://")
    assert done.returncode == 1 and done.stderr.count("\n") == 1 and "Dask scheduler" in done.stderr
    assert not (tmp_path / "new").exists()


def test_a_worker_that_differs_stops_the_run(cluster, photos, album, monkeypatch):
    def index(cause):
        with pytest.raises(PhotolodeError, match=cause):
            photos.index(album, model="none", scheduler=cluster.address)
        monkeypatch.undo()

    monkeypatch.setattr(dask_executor, "version", lambda name: "0.0")
    index("has Photolode .*, and this is 0.0")
    monkeypatch.setattr(job_pickle, "pack", lambda *_: b"for a file that the worker does not find")
    index("cannot read .*test.lode; mount it")
    monkeypatch.setattr(ingest, "digest_of", lambda *_: os.stat("/not/mounted"))
    index("cannot open .*wall")
    assert photos.status().photos == 0 == len(photos.status().skipped)


def test_a_workers_own_error_reaches_us(cluster, tmp_path):
    def time_out(item):
        raise TimeoutError("the disk did not answer")

    with closing(
        dask_executor.DaskExecutor(cluster.address, lambda: tmp_path, None, "cpu", print)
    ) as executor:
        with pytest.raises(TimeoutError, match="the disk"):
            list(executor.map(time_out, [1], 1))
        assert list(executor.map(abs, range(-50, 0), 3)) == list(range(50, 0, -1))


@pytest.mark.parametrize(
    ("count", "threads", "sizes"),
    [(0, 2, []), (20, 1, [8, 8, 4]), (32, 2, [8, 8, 8, 4, 2, 1, 1]), (4, 4, [1, 1, 1, 1]), (9, 1, [8, 1])],
)
def test_shards_shrink_towards_the_end(count, threads, sizes):
    found = list(dask_executor.shards(iter(range(count)), 8, lambda: threads))
    assert list(map(len, found)) == sizes and np.concatenate([[], *found]).tolist() == list(range(count))


def test_the_jobs_of_a_worker_share_its_decoder(tmp_path):
    ours = decoder.Decoder()
    first, second = (job_pickle.unpack(job_pickle.pack(ours, tmp_path / n), tmp_path / n) for n in "ab")
    assert first is second and first is not ours


def test_a_pickled_job_leaves_arrays_in_files(tmp_path):
    big = np.arange(100_000).reshape(-1, 4)
    arrayfile.write(tmp_path / "stored", "test", {"big": big})
    mapped = arrayfile.read(tmp_path / "stored", "test").arrays["big"]
    job = [mapped[5000:], big[:2000], mapped[:500, 1:], Path("plain")]
    packed = job_pickle.pack(job, path := tmp_path / "job")
    assert len(packed) < 1000 and path.stat().st_size < 100_000
    np.testing.assert_equal(job_pickle.unpack(packed, path), job)
