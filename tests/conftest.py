import os
import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from commands import photolode, photolode_json, photolode_process  # noqa: F401
from filelock import FileLock
from in_browser import archive, browser, faults, own, page, phone, visit  # noqa: F401
from sample import photo, write_photos
from serving import serving
from threadpoolctl import threadpool_limits
from tiny_siglip import save_tiny_siglip
from warm_decoders import warm_decoders
from web_album import ids_of, write_web_album

from photolode.core.errors import NotFoundError
from photolode.pipeline.compute.decoder import Decoder
from photolode.pipeline.media.decode import decode
from photolode.pipeline.models import registry
from photolode.workflows import Collection

VIEWS = [6, 5, 4, 3, 1, 1]


def pytest_configure():
    """Idle threads of BLAS and OpenMP spin, which takes the core from the tests that run beside them."""
    os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_WAIT_POLICY="PASSIVE")  # for what is yet to be loaded
    threadpool_limits(1, "blas")
    if hasattr(os, "nice"):
        os.nice(19)  # or else a server's jobs would yield to the tests beside them, and hardly get on


def blobs(n=3000, d=12, k=20):
    rng = np.random.default_rng(0)
    return (rng.normal(0, 3, (k, d))[rng.integers(k, size=n)] + rng.normal(size=(n, d))).astype(np.float32)


def names(paths):
    return {Path(path).name for path in paths}


def verified(photos, image):
    return names(hit.path for hit in photos.query(image) if hit.verified)


def scene(number, views=None):
    return {f"wall{number}-view{view}.jpg" for view in range(views or VIEWS[number])}


@pytest.fixture(scope="session", autouse=True)
def state_folder(tmp_path_factory):
    """Servers leave their tokens here, and not among the user's."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(folder := tmp_path_factory.mktemp("state")))
        patch.setenv("WIN_PD_OVERRIDE_LOCAL_APPDATA", str(folder))
        for name in ("PHOTOLODE_TOKEN", "PHOTOLODE_CLOUD"):
            patch.delenv(name, raising=False)
        yield folder


@pytest.fixture(scope="session", autouse=True)
def shared_decoders():
    with warm_decoders():
        yield


@pytest.fixture(scope="session")
def built_once(tmp_path_factory):
    """`built_once(name, build)` is a folder that `build(folder)` has filled, once for all of xdist's workers.

    They all read it, so copy what a test is to change or to lock.
    """
    home = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        home = home.parent

    def folder_of(name, build):
        folder, finished = home / name, home / f"{name}.finished"
        with FileLock(home / f"{name}.lock"):
            if not finished.exists():
                shutil.rmtree(folder, ignore_errors=True)  # what a failed build left
                folder.mkdir()
                build(folder)
                finished.touch()
        return folder

    return folder_of


@pytest.fixture(scope="session")
def album(built_once):
    """Synthetic photos, not to be changed."""
    return built_once("album", lambda folder: write_photos(folder, VIEWS))


@pytest.fixture(scope="session")
def query_photo(tmp_path_factory):
    """A view of scene 1 that the album lacks."""
    path = tmp_path_factory.mktemp("query") / "query.jpg"
    photo(1, 99).save(path)
    return path


@pytest.fixture(scope="session")
def indexed(album, built_once, tmp_path_factory):
    """The album's collection without a network, not to be changed."""

    def build(home):
        with Collection.open(home / "album.lode", create=True) as photos:
            photos.index(album, model="none")

    original = built_once("indexed", build) / "album.lode"
    return Path(shutil.copytree(original, tmp_path_factory.mktemp("indexed") / original.name))


@pytest.fixture
def folder(album, tmp_path):
    """A copy of the album."""
    return Path(shutil.copytree(album, tmp_path / "photos"))


@pytest.fixture
def photos(tmp_path):
    """An empty collection."""
    with Collection.open(tmp_path / "test.lode", create=True) as collection:
        yield collection


@pytest.fixture
def filled(album, indexed, folder, tmp_path):
    """A collection of `folder` without a network. It is a copy, and much quicker than indexing."""
    with Collection.open(shutil.copytree(indexed, tmp_path / "filled.lode")) as collection:
        collection.relocate(album, folder)
        yield collection


@pytest.fixture
def decoder():
    with closing(Decoder()) as started:
        yield started


@pytest.fixture
def decoded(decoder, tmp_path):
    """`decoded(data)` is the picture in a file of these bytes."""

    def run(data, side=800, box=None):
        (tmp_path / "no extension").write_bytes(data)
        return decoder.run(decode, str(tmp_path / "no extension"), side, box)

    return run


@pytest.fixture(scope="session")
def server(album, tmp_path_factory):
    """It serves a collection that it has indexed itself. Only landmarks' names may be changed."""
    home = tmp_path_factory.mktemp("served")
    folder = write_web_album(home / "Pictures", album)
    with serving(folder, "-c", home / "c.lode", "--model", "none") as running:
        assert running.settle()["error"] is None
        yield running


@pytest.fixture(scope="session")
def ids(server):
    return ids_of(server)


def save_tiny_dinov2(folder, seed=0):
    import torch
    from transformers import Dinov2Config, Dinov2Model

    torch.manual_seed(seed)
    config = Dinov2Config(hidden_size=128, num_hidden_layers=2, num_attention_heads=2, layerscale_value=0.5)
    Dinov2Model(config).save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def tiny_model(built_once):
    """A folder with a small DINOv2 of random weights."""
    return built_once("model", save_tiny_dinov2)


@pytest.fixture(scope="session")
def tiny_text_model(built_once):
    """A folder with a small SigLIP of random weights."""
    return built_once("text model", save_tiny_siglip)


@pytest.fixture(scope="session")
def default_model():
    """The real network is there, or the test is skipped."""
    try:
        registry.weights_of(registry.DEFAULT_MODEL).locate()
    except NotFoundError:
        pytest.skip("the default model cannot be downloaded")


def circle(n, seed):
    """Eight tight modes on a circle: the demonstration of the EGM paper."""
    angles = np.arange(8).repeat(n // 8) * np.pi / 4
    return 0.4 * np.c_[np.cos(angles), np.sin(angles)] + np.random.default_rng(seed).normal(0, 0.03, (n, 2))
