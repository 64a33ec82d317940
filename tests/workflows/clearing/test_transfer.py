"""One file's move replaces nothing and loses nothing, whoever writes at whichever step."""

import errno
import itertools
import os
import sys
from contextlib import ExitStack, contextmanager
from unittest import mock

import pytest
from move_faults import lacking, tree
from spares import other_disk
from systems import needs_attributes, needs_links

from photolode.workflows.clearing import transfer
from photolode.workflows.clearing.facts import Facts

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads extended attributes")

DATA = bytes(range(256)) * 5000  # more than one block


@pytest.fixture(params=itertools.product([False, True], [(), ("rename",), ("rename", "link")]), ids=str)
def places(request, tmp_path):
    is_across, features = request.param
    (tmp_path / "home").mkdir()
    with other_disk(tmp_path) as other, lacking(*features):
        (away := (other if is_across else tmp_path) / "away").mkdir()
        yield tmp_path / "home/a.jpg", away / "a.jpg"


@contextmanager
def meddling(at, act):
    """`act` is called before the `at`-th call by which a name comes or goes."""
    calls = itertools.count()

    def before(function):
        def call(*arguments, **options):
            if next(calls) == at:
                act()
            return function(*arguments, **options)

        return call

    with ExitStack() as patches:
        for module, name in (
            *((os, own) for own in ("open", "link", "rename", "unlink")),
            (transfer, "_renamed"),
        ):
            patches.enter_context(mock.patch.object(module, name, before(getattr(module, name))))
        yield


def attempt(source, target, facts):
    try:
        transfer.move(source, target, "token", facts)
    except OSError:
        transfer.tidy(source, target, "token")


def contents(*paths):
    found = [file for path in paths for file in path.parent.iterdir()]
    data = [file.read_bytes() for file in found]
    for file in found:
        file.unlink()
    return data


def test_all_of_a_file_arrives(places):
    source, target = places
    source.write_bytes(DATA)
    if hasattr(os, "setxattr"):
        os.setxattr(source, "user.xdg.origin.url", b"\xff\0here")
    source.chmod(0o440)
    os.utime(source, ns=(5, 1_234_567_890_123_456_789))
    before = tree(source.parent)
    transfer.move(source, target, "token", Facts.of(source))
    assert (tree(source.parent), tree(target.parent)) == ({}, before)


def test_a_file_that_takes_the_name_at_any_step_is_not_replaced(places):
    source, target = places
    taken = []

    def take():
        if not target.exists():
            taken.append(target.write_bytes(b"a stranger"))

    for at in range(20):
        source.write_bytes(DATA)
        count, facts = len(taken), Facts.of(source)
        with meddling(at, take):
            attempt(source, target, facts)
        if len(taken) > count:
            assert (source.read_bytes(), target.read_bytes()) == (DATA, b"a stranger")
        assert DATA in contents(source, target)
    assert taken


@pytest.mark.parametrize("in_place", [False, True])
def test_a_version_that_is_saved_at_any_step_is_not_lost(places, in_place):
    source, target = places
    saved = []

    def save():
        if not in_place and source.exists():
            os.remove(source)
        saved.append(source.write_bytes(DATA[::-1]))

    for at in range(20):
        source.write_bytes(DATA)
        count, facts = len(saved), Facts.of(source)
        with meddling(at, save):
            attempt(source, target, facts)
        assert (DATA[::-1] if len(saved) > count else DATA) in contents(source, target)
    assert saved


def test_a_copy_that_comes_out_wrong_is_noticed(tmp_path):
    (source := tmp_path / "a.jpg").write_bytes(DATA)
    write = os.write
    with (
        other_disk(tmp_path) as other,
        mock.patch.object(os, "write", lambda to, data: write(to, data[::-1])),
    ):
        with pytest.raises(OSError, match="did not come out the same"):
            transfer.move(source, other / "a.jpg", "token", Facts.of(source))
        transfer.tidy(source, other / "a.jpg", "token")
        assert (source.read_bytes(), os.listdir(other)) == (DATA, [])


@needs_links
def test_one_file_under_two_names_is_not_its_own_twin(tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "alias").symlink_to("real")
    (tmp_path / "real/a.jpg").write_bytes(DATA)
    with pytest.raises(OSError, match="changed"):
        transfer.remove_twin(tmp_path / "real/a.jpg", tmp_path / "alias/a.jpg", "token")
    assert contents(tmp_path / "real/a.jpg") == [DATA]


@needs_attributes
def test_a_full_disk_is_not_taken_for_one_without_attributes(tmp_path):
    (source := tmp_path / "a.jpg").write_bytes(DATA)
    os.setxattr(source, "user.note", b"1")
    full = mock.patch.object(os, "setxattr", side_effect=OSError(errno.ENOSPC, "full"))
    with other_disk(tmp_path) as other, full, pytest.raises(OSError, match="full"):
        transfer.move(source, other / "a.jpg", "token", Facts.of(source))
    assert source.read_bytes() == DATA
