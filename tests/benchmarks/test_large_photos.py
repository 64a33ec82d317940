"""The benchmark of cameras' own files, on small ones."""

import large_photos
import pytest
from benchmark_runs import figures, in_process, run, tiny_default_model  # noqa: F401
from sample import photo
from variants import encoded

from photolode.workflows import Collection


@pytest.mark.usefixtures("in_process", "tiny_default_model")
def test_every_file_is_indexed_as_a_photo_of_its_own(tmp_path, monkeypatch):
    (folder := tmp_path / "camera").mkdir()
    for name, kind in (("a.JPG", "JPEG"), ("b.heic", "HEIF")):
        (folder / name).write_bytes(encoded(photo(0, 0), kind))
    monkeypatch.setenv("PHOTOLODE_LARGE", str(folder))
    said = run(large_photos, "--out", tmp_path, "--quality", "fast", FILES=2, TURNS=1)
    assert len(figures(said, "against 800 px plus decoding")) == 2
    for kind in ("JPEG", "HEIC"):
        with Collection.open(tmp_path / f"large-{kind}/c.lode") as made:
            assert made.status().photos == 3


def test_it_asks_for_its_folder(monkeypatch):
    monkeypatch.delenv("PHOTOLODE_LARGE", raising=False)
    with pytest.raises(SystemExit, match="PHOTOLODE_LARGE"):
        run(large_photos)
