"""A library that one command alone needs is imported by that command alone."""

import subprocess
import sys

import pytest

WEB = {"fastapi", "starlette", "uvicorn", "pydantic", "httpx", "jinja2", "huggingface_hub"}
NOT_FOR_A_QUERY = WEB | {"matplotlib", "networkx", "sklearn", "torch", "torchvision", "transformers"}
HEAVY = NOT_FOR_A_QUERY | {"scipy", "numba", "cv2", "tifffile", "imagecodecs"}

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


def test_a_query_runs_the_network_without_torch(photos, album, tiny_model, query_photo):
    collection = photos.index(album, model=tiny_model, exclude="wall[!1]*").collection
    modules = loaded(COMMAND, "query", query_photo, "-c", collection)
    assert "numba" in modules and not NOT_FOR_A_QUERY & modules
