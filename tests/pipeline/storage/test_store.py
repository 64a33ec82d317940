"""A run that is stopped, or meets a fault, leaves the last good collection."""

import os
import signal
import subprocess
import sys
import threading

import pytest
from conftest import VIEWS, scene, verified
from hardship import FORMAT_1
from paths import ROOT
from sample import write_photos
from systems import posix_only

from photolode.core import InputError, NotFoundError, PhotolodeError
from photolode.pipeline.build import ingest
from photolode.pipeline.storage.store import Store
from photolode.workflows import Collection

# `photolode`, with a decoder that never returns from the photos of scene 1.
HANGING = """
import time
from photolode.pipeline.models import describe
from photolode.workflows.cli.main import main

def call(self, path, real=describe.Describer.begin):
    if "wall1" in path:
        print("hanging", flush=True)
        self.decoder.run(time.sleep, 100)
    return real(self, path)

describe.Describer.begin = call
main()
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="forks")
@pytest.mark.parametrize("jobs", [["migration"], pytest.param([], marks=pytest.mark.full)])
def test_a_share_of_the_fault_runs(jobs):
    command = [sys.executable, ROOT / "benchmarks" / "faults.py", *jobs, "--every=45", "--kills=1"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0 and done.stdout.count("survived") == 2 * (len(jobs) or 7), done.stderr


@pytest.mark.parametrize("changes_model", [False, True])
def test_ctrl_c_keeps_what_was_described(photos, tiny_model, changes_model):
    def interrupt(stage, done, total):
        if (stage, done) == ("Describing", 2):
            raise KeyboardInterrupt

    album = FORMAT_1 / "photos/wall0"
    with pytest.raises(KeyboardInterrupt):
        photos.index(album, model=tiny_model if changes_model else "none", progress=interrupt)
    assert photos.status().photos == 0
    report = photos.index(model="none") if changes_model else photos.index()
    assert (report.photos, report.model) == (3, "none")
    assert report.described == 3 - (0 if changes_model else 2)


@posix_only("such signals")
@pytest.mark.parametrize("stop", [pytest.param(signal.SIGINT, marks=pytest.mark.full), signal.SIGTERM])
def test_a_signal_does_not_wait_for_a_decoder_that_hangs(photos, album, stop):
    path = photos.status().collection
    command = [sys.executable, "-c", HANGING, "index", album, "--model=none", "-c", path]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    ) as run:
        assert "hanging" in run.stdout.readline()
        run.send_signal(stop)
        assert run.wait(60) == 130 and "resumes" in run.stderr.read()
    report = photos.index()
    assert report.photos == sum(VIEWS) > report.described and not report.skipped


def test_descriptions_are_stored_as_the_run_goes(photos, monkeypatch):
    def count(stage, done, total):
        if stage == "Describing":
            with Store(photos.status().collection).transaction() as db:
                assert db.table("photos").count == done

    monkeypatch.setattr(ingest, "CHECKPOINT_SECONDS", -1)
    assert photos.index(FORMAT_1 / "photos/wall0", model="none", progress=count).photos == 3


def test_a_second_writer_is_refused_while_readers_go_on(indexed, query_photo):
    with Store(indexed).writing(), Collection.open(indexed) as photos:
        for write in (photos.index, photos.mine, photos.prune, photos.verify):
            with pytest.raises(PhotolodeError, match="another run is writing"):
                write()
        assert photos.query(query_photo)


@pytest.mark.full
def test_queries_while_another_process_indexes(filled, folder, query_photo):
    path = filled.status().collection
    script = (
        "import sys; from pathlib import Path; from photolode.workflows import Collection\n"
        "with Collection.open(sys.argv[1]) as photos:\n"
        "    for new in sorted(Path(sys.argv[2]).iterdir()):\n"
        "        photos.index(new); photos.mine(); photos.prune(forget=new)"
    )
    for n, count in enumerate([1, 2, 22, 3]):  # the third makes it retrain
        write_photos(folder.parent / "new" / str(n), [count], first_scene=10 + n)
    with subprocess.Popen([sys.executable, "-c", script, path, folder.parent / "new"]) as writer:
        while writer.poll() is None:
            with Collection.open(path) as fresh:
                assert verified(fresh, query_photo) == verified(filled, query_photo) == scene(1)
    assert writer.returncode == 0


def test_a_query_at_each_step_of_a_run(filled, folder, query_photo):
    write_photos(folder, [1], first_scene=10)
    seen = []
    with Collection.open(filled.status().collection) as reader:
        filled.index(progress=lambda *_: seen.append(verified(reader, query_photo)))
    assert seen and all(found == scene(1) for found in seen)


def test_two_threads_cannot_both_write(photos):
    refusals = []

    def second():
        with pytest.raises(PhotolodeError, match="another run is writing") as refusal:
            photos.mine()
        refusals.append(refusal)

    def meanwhile(stage, done, total):
        if (stage, done) == ("Describing", 1):
            (thread := threading.Thread(target=second)).start()
            thread.join()

    assert photos.index(FORMAT_1 / "photos", model="none", progress=meanwhile).photos == 4 and refusals


def test_opening_what_is_no_collection(tmp_path):
    with pytest.raises(NotFoundError, match="no collection at"):
        Collection.open(tmp_path / "absent")
    (tmp_path / "mine.txt").write_text("keep")
    for path in (tmp_path, tmp_path / "mine.txt"):
        with pytest.raises(InputError, match="exists and is no collection"):
            Collection.open(path, create=True)
    assert os.listdir(tmp_path) == ["mine.txt"]
