"""Any order of adding, moving, deleting, reopening and compacting agrees with a dictionary of the files."""

import itertools
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)
from sample import write_photos

from photolode.core import PhotolodeError
from photolode.workflows import Collection

SCENES, VIEWS = 3, 3
NAMES = st.sampled_from(
    [f"{folder}{name}" for folder in ("", "a/", "a/b/") for name in ("1.jpg", "2", "é.PNG")]
)
CONTENTS = st.integers(0, SCENES * VIEWS - 1)


class Archive(RuleBasedStateMachine):
    """`disk` and `indexed` map names to contents; `known` are the contents that may be kept."""

    def __init__(self, originals):
        super().__init__()
        self.originals, self.work = originals, Path(tempfile.mkdtemp()).resolve()
        self.root = self.work / "photos"
        (self.root / "a" / "b").mkdir(parents=True)
        (self.root / "notes.txt").touch()  # a root without any file would be offline
        self.photos, self.clock = Collection.open(self.work / "c.lode", create=True), itertools.count(1)
        self.disk, self.indexed, self.ids = {}, {}, {}

    def teardown(self):
        self.photos.close()
        shutil.rmtree(self.work)

    @initialize(files=st.dictionaries(NAMES, CONTENTS, min_size=2))
    def begin(self, files):
        self.add(files)

    @rule(files=st.dictionaries(NAMES, CONTENTS, min_size=1, max_size=3))
    def add(self, files):
        for name, content in files.items():
            shutil.copy(self.originals[content], self.root / name)
            os.utime(self.root / name, (0, next(self.clock)))
        self.disk |= files
        self.index()

    @precondition(lambda self: self.disk)
    @rule(data=st.data(), target_name=NAMES, at_once=st.booleans())
    def move(self, data, target_name, at_once):
        name = data.draw(st.sampled_from(sorted(self.disk)))
        (self.root / name).replace(self.root / target_name)
        self.disk[target_name] = self.disk.pop(name)
        if at_once:
            self.index()

    @precondition(lambda self: self.disk)
    @rule(data=st.data(), at_once=st.booleans())
    def delete(self, data, at_once):
        for name in data.draw(st.sets(st.sampled_from(sorted(self.disk)), min_size=1)):
            (self.root / name).unlink()
            del self.disk[name]
        if at_once:
            self.index()

    @rule()
    def reopen(self):
        self.photos.close()
        self.photos = Collection.open(self.work / "c.lode")
        self.agree()

    @rule()
    def compact(self):
        self.photos.prune()
        self.take_up({name: content for name, content in self.disk.items() if content in self.ids})
        assert self.photos.prune(dry_run=True).dropped == 0

    def index(self):
        try:
            report = self.photos.index(self.root, model="none")
        except PhotolodeError as error:
            assert "photolode prune" in str(error) and len(self.indexed.keys() - self.disk.keys()) >= 5
            self.agree()
            self.compact()
            report = self.photos.index()
        assert report.described <= len(set(self.disk.values()) - set(self.indexed.values()))
        self.take_up(self.disk)

    def take_up(self, files):
        self.indexed = dict(files)
        self.ids = {content: n for content, n in self.ids.items() if content in files.values()}
        self.agree()

    def agree(self):
        status, contents = self.photos.status(), set(self.indexed.values())
        assert (status.photos, status.files) == (len(contents), len(self.indexed))
        assert not self.photos.verify().damaged
        for content in sorted(contents):
            paths = {self.root / name for name, shown in self.indexed.items() if shown == content}
            hits = self.photos.query(self.originals[content])
            assert set(hits[0].paths) == paths and self.ids.setdefault(content, hits[0].id) == hits[0].id
            found = {self.indexed[str(hit.path.relative_to(self.root))] for hit in hits if hit.verified}
            assert found == {other for other in contents if other // VIEWS == content // VIEWS}


@pytest.mark.parametrize("examples", [2, pytest.param(8, marks=pytest.mark.full)])
def test_a_collection_follows_its_model(tmp_path, examples):
    originals = [path for group in write_photos(tmp_path, [VIEWS] * SCENES) for path in group]
    quick = settings(
        max_examples=examples,
        stateful_step_count=12,
        derandomize=True,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: Archive(originals), settings=quick)
