import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sample import photo, write_photos
from serving import serving
from web_album import ids_of, write_web_album

from photolode.workflows import Collection

VIEWS = [6, 5, 4, 3, 1, 1]


def photolode(*arguments, **options):
    """Run the installed command."""
    command = [Path(sys.executable).with_name("photolode"), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=600, **options)


def photolode_json(*arguments, **options):
    done = photolode(*arguments, "--json", **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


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
        patch.delenv("PHOTOLODE_TOKEN", raising=False)
        yield folder


@pytest.fixture(scope="session")
def album(tmp_path_factory):
    """Synthetic photos, not to be changed."""
    folder = tmp_path_factory.mktemp("album")
    write_photos(folder, VIEWS)
    return folder


@pytest.fixture(scope="session")
def query_photo(tmp_path_factory):
    """A view of scene 1 that the album lacks."""
    path = tmp_path_factory.mktemp("query") / "query.jpg"
    photo(1, 99).save(path)
    return path


@pytest.fixture(scope="session")
def indexed(album, tmp_path_factory):
    """The album's collection without a network, not to be changed."""
    path = tmp_path_factory.mktemp("indexed") / "album.lode"
    with Collection.open(path, create=True) as photos:
        photos.index(album, model="none")
    return path


@pytest.fixture
def folder(album, tmp_path):
    """A copy of the album."""
    return Path(shutil.copytree(album, tmp_path / "photos"))


@pytest.fixture
def photos(tmp_path):
    """An empty collection."""
    with Collection.open(tmp_path / "test.lode", create=True) as collection:
        yield collection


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
def tiny_model(tmp_path_factory):
    """A folder with a small DINOv2 of random weights."""
    return save_tiny_dinov2(tmp_path_factory.mktemp("model"))


def circle(n, seed):
    """Eight tight modes on a circle: the demonstration of the EGM paper."""
    angles = np.arange(8).repeat(n // 8) * np.pi / 4
    return 0.4 * np.c_[np.cos(angles), np.sin(angles)] + np.random.default_rng(seed).normal(0, 0.03, (n, 2))
