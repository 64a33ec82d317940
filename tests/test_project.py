"""The installs, and the public surface."""

import json
import shutil
import site
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import numpy as np
import pytest
import surface
from conftest import names, scene
from measures import average_precision, mining_scores
from paths import ROOT

LAYERS = ["core", "clustering", "indexing", "pipeline", "workflows"]


@pytest.mark.full
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_runs_from_another_folder(source, tmp_path, album, query_photo):
    checkout, work = tmp_path / "checkout", tmp_path / "work"
    for layer in LAYERS:
        shutil.copytree(ROOT / layer, checkout / layer, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, checkout)
    work.mkdir()
    for layer in LAYERS:
        (work / f"{layer}.py").write_text("raise RuntimeError('a file of the user was imported')")

    def run(*command, cwd=work):
        done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    if source == "wheel":
        run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, checkout)
        [target] = tmp_path.glob("*.whl")
    else:
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
        for step in (["init"], ["add", "."], [*identity, "commit", "-m", "test"]):
            run("git", *step, cwd=checkout)
        target = f"git+{checkout.as_uri()}"
    # A new environment that borrows the dependencies, though not the editable install, from this one.
    venv.create(home := tmp_path / "venv")
    packages = Path(sysconfig.get_path("purelib", vars={"base": home}))
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    python, command = home / "bin/python", home / "bin/photolode"
    run(python, "-m", "pip", "install", "--no-deps", "--no-build-isolation", "--ignore-installed", target)
    shutil.rmtree(checkout)

    assert run(python, "-c", "from photolode.indexing import factory; print(factory.__file__)").startswith(
        str(home)
    )
    run(command, "index", album, "-c", "c.lode", "--model", "none")
    hits = json.loads(run(command, "query", query_photo, "-k", "5", "-c", "c.lode", "--json"))
    assert names(hit["path"] for hit in hits) == scene(1)
    assert len(json.loads(run(command, "mine", "-c", "c.lode", "--json"))) == 4
    run(command, "mine", "-c", "c.lode", "--html", "report.html")
    assert all((packages / "photolode" / layer / "py.typed").is_file() for layer in LAYERS)
    pages = [file.relative_to(ROOT) for file in (ROOT / "workflows/web/static").rglob("*.*")]
    assert len(pages) > 20 and all((packages / "photolode" / file).is_file() for file in pages)


def test_the_public_surface_is_as_recorded():
    """What is missing breaks users' programs. What is new, `python tests/surface.py` records."""
    assert {name: set(parts) for name, parts in surface.surface().items()} == {
        name: set(parts) for name, parts in surface.recorded().items()
    }


def test_the_benchmarks_measures():
    assert average_precision(["pos", "junk", "neg", "pos2"], ["pos", "pos2"], ["junk"]) == pytest.approx(
        19 / 24
    )
    scores = mining_scores([["a", "b", "c"], ["d", "e"]], [["a", "b", "d", "x"], ["y", "z"]])
    np.testing.assert_allclose(list(scores.values()), [(2 / 3 + 2 / 5) / 2, 1 / 3, 1 / 4, 3 / 4])
