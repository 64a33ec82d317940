"""A library that one command alone needs is imported by that command alone."""

import subprocess
import sys

import pytest
from huggingface_hub import try_to_load_from_cache

from photolode.pipeline.models.registry import DEFAULT_MODEL, MODELS
from photolode.pipeline.models.weights import WEIGHTS

WEB = {"fastapi", "starlette", "uvicorn", "pydantic", "httpx", "jinja2", "huggingface_hub"}
NOT_FOR_A_QUERY = WEB | {"matplotlib", "networkx", "sklearn", "torch", "torchvision", "transformers"}
HEAVY = NOT_FOR_A_QUERY | {"scipy", "numba", "cv2", "tifffile", "imagecodecs"}
# The last is what numba compiles with. A kernel that comes from its cache needs none of it.
SLOW_PARTS = {"cv2", "scipy.sparse", "scipy.ndimage", "scipy.special", "scipy.linalg", "numba.np.arraymath"}

COMMAND = "from photolode.workflows.cli.main import main; main()"


def loaded(code, *arguments):
    """The modules that a new interpreter has after running `code`."""
    script = f"import sys; {code}; print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", script, *map(str, arguments)], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    modules = set(done.stdout.splitlines()[-1].split())
    assert "photolode.workflows" in modules
    return modules


def test_importing_the_packages_loads_no_heavy_library():
    assert not HEAVY & loaded("import photolode.clustering, photolode.indexing, photolode.workflows")


@pytest.mark.parametrize("arguments", [["--help"], ["status", "-c"]], ids=["help", "status"])
def test_a_light_command_loads_no_heavy_library(arguments, indexed):
    assert not HEAVY & loaded(COMMAND, *arguments, indexed)


def test_an_index_without_news_loads_neither_numba_nor_torch(indexed):
    assert not (NOT_FOR_A_QUERY | {"numba"}) & loaded(COMMAND, "index", "-c", indexed)


@pytest.mark.parametrize("quality", ["standard", "fast"])
def test_a_query_loads_only_what_it_runs(photos, album, tiny_model, query_photo, quality):
    collection = photos.index(album, model=tiny_model, quality=quality, exclude="wall[!1]*").collection
    assert photos.query(query_photo)[0].verified  # so that its kernels are compiled
    modules = loaded(COMMAND, "query", query_photo, "-c", collection)
    assert "numba" in modules and not (NOT_FOR_A_QUERY | SLOW_PARTS) & modules


def test_weights_in_the_cache_are_found_without_the_hubs_client(tmp_path, monkeypatch):
    own = MODELS[DEFAULT_MODEL]
    folder = tmp_path / "models--facebook--dinov2-small" / "snapshots" / own.revision
    folder.mkdir(parents=True)
    (folder / WEIGHTS).write_bytes(b"")
    assert try_to_load_from_cache(own.repository, WEIGHTS, tmp_path, own.revision) == str(folder / WEIGHTS)
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    code = "import photolode.workflows; from photolode.pipeline.models.registry import weights_of; "
    modules = loaded(
        code + "assert str(weights_of(sys.argv[1]).locate()) == sys.argv[2]", DEFAULT_MODEL, folder / WEIGHTS
    )
    assert not {"huggingface_hub.file_download", "httpx"} & modules
