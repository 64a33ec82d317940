"""The manual is current, its links lead somewhere, and its examples run as they are written."""

import importlib
import os
import re
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import click
import numpy as np
import pytest
import reference
from conftest import VIEWS, photolode
from paths import ROOT
from sample import photo

from photolode.pipeline.models.weights import DEFAULT_MODEL, REPOSITORIES

PAGES = {
    str(page.relative_to(ROOT)): page.read_text("utf-8")
    for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]
}
# What installs, needs other programs or runs until it is stopped. Each has tests of its own.
NOT_RUN = re.compile(r"^(make|pip|python3?|\.|source|dask|colmap|curl|photolode serve) |--scheduler|--url")


def blocks(page, language):
    return "".join(re.findall(rf"^```{language}\n(.*?)^```", PAGES[page], re.DOTALL | re.MULTILINE))


def script(page):
    return "".join(line for line in blocks(page, "sh").splitlines(True) if not NOT_RUN.search(line))


@pytest.fixture(scope="module")
def home(album, query_photo, tiny_model, tmp_path_factory):
    """What the examples speak of. A tiny network stands where the default one would be cached."""
    home, (repository, revision) = tmp_path_factory.mktemp("home"), REPOSITORIES[DEFAULT_MODEL]
    shutil.copytree(tiny_model, home / f"hub/models--{repository.replace('/', '--')}/snapshots/{revision}")
    shutil.copytree(album, home / "Pictures")
    shutil.copy(query_photo, home / "tower.jpg")
    labels = [f"wall{n}-view{view}.jpg,wall {n}" for n, views in enumerate(VIEWS) for view in range(views)]
    (home / "labels.csv").write_text("\n".join(["photo,label", *labels]))
    for folder, n, view in [
        ("new", 0, 50),
        *((f"examples/wall{n}", n, view) for n in range(3) for view in range(3)),
    ]:
        (home / folder).mkdir(parents=True, exist_ok=True)
        photo(n, view).save(home / folder / f"{view}.jpg")
    vectors = np.random.default_rng(0).normal(size=(20_000, 64)).astype(np.float32)
    np.save(home / "base.npy", vectors)
    np.save(home / "queries.npy", vectors[:20] + 0.1)
    run(["bash", "-ec", "photolode index ~/Pictures; photolode mine"], home)
    shutil.copytree(home, pristine := tmp_path_factory.mktemp("pristine") / "home")
    return home, pristine


def run(command, home):
    places = {"HOME": home, "XDG_DATA_HOME": home / "data", "HF_HUB_CACHE": home / "hub", "HF_HUB_OFFLINE": 1}
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = os.environ | {name: str(value) for name, value in places.items()} | {"PATH": path}
    done = subprocess.run(command, cwd=home, env=env, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize(
    ("page", "language"),
    [(page, "sh") for page in sorted(PAGES) if script(page).strip()]
    + [(page, "python") for page in sorted(PAGES) if blocks(page, "python")],
)
def test_the_examples_run(page, language, home):
    folder, pristine = home
    shutil.rmtree(folder)
    shutil.copytree(pristine, folder)
    (folder / "example").write_text(script(page) if language == "sh" else blocks(page, language))
    printed = run(["bash", "-ex", "example"] if language == "sh" else [sys.executable, "example"], folder)
    assert "tower.jpg" not in (folder / "example").read_text() or "wall1" in printed


def test_the_reference_is_current():
    """Run `make docs`. Where lines break is click's affair."""
    assert "".join(PAGES["docs/reference.md"].split()) == "".join(reference.page().split())


def test_every_option_has_help_and_every_command_an_example():
    for context in reference.commands():
        assert f"Example: {context.command_path}" in context.command.epilog
        assert all(option.help for option in context.command.params if isinstance(option, click.Option))


@pytest.mark.parametrize("package", ["core", "clustering", "indexing", "workflows"])
def test_every_public_name_is_in_the_manual(package):
    words = set(re.findall(r"\w+", "".join(PAGES.values())))
    assert set(importlib.import_module(f"photolode.{package}").__all__) <= words


@pytest.mark.parametrize("page", sorted(PAGES))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[page]):
        target = (ROOT / page).parent / path if path else ROOT / page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_version():
    assert photolode("--version").stdout.split()[-1] == version("photolode")


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("photolode qu", ["query"]),
        ("photolode export v", ["vectors", "vocabulary"]),
        ("photolode index --sco", ["--scoring"]),
        ("photolode index --model f", ["fisher"]),
        ("photolode index --model ./", ["-o default"]),
        ("photolode query to", ["-o default"]),
    ],
)
def test_bash_completes(typed, offered, tmp_path):
    """`compopt -o default` is how the script has bash list files."""
    lines = f"""
        eval "$(_PHOTOLODE_COMPLETE=bash_source photolode)"
        compopt() {{ COMPREPLY=("$1 $2"); }}
        COMP_WORDS=({typed}) COMP_CWORD={typed.count(" ")}
        _photolode_completion photolode
        printf '%s\\n' "${{COMPREPLY[@]}}"
    """
    assert run(["bash", "-ec", lines], tmp_path).splitlines() == offered


def test_every_path_completes_as_one():
    for context in reference.commands():
        for option in context.command.params:
            is_argument = isinstance(option, click.Argument) and option.name not in ("landmark", "name")
            if is_argument or option.metavar in ("FILE", "DIR", "FOLDER"):
                assert isinstance(option.type, click.Path), f"{context.command_path}: {option.name}"
