"""The code for GPUs, on torch's CPU device, and on a GPU where there is one."""

import numpy as np
import pytest
import torch
from conftest import VIEWS, photolode, scene, verified

from photolode.core import InputError, PhotolodeError
from photolode.core.assign import nearest
from photolode.pipeline import accelerator, devices
from photolode.pipeline.dinov2_torch import TorchDinov2
from photolode.workflows import Collection

GPUS = [name for name in ("cuda", "mps") if getattr(torch, name).is_available()]


@pytest.fixture(params=["cpu", *GPUS])
def device(request, monkeypatch):
    monkeypatch.setattr(devices, "resolve", lambda choice: request.param if choice == "auto" else None)
    return request.param


def test_a_collection_from_a_device_is_searched_and_extended_without_it(
    device, photos, folder, tiny_model, query_photo, tmp_path, monkeypatch
):
    batches, assigned, forward, search = [], [], TorchDinov2.__call__, accelerator.DeviceCenters.nearest

    def small_memory(self, images):
        if len(images) > 6:
            raise torch.cuda.OutOfMemoryError("CUDA out of memory")
        batches.append(len(images))
        return forward(self, images)

    monkeypatch.setattr(TorchDinov2, "__call__", small_memory)
    monkeypatch.setattr(
        accelerator.DeviceCenters, "nearest", lambda self, x, k: assigned.append(k) or search(self, x, k)
    )
    header = b"".join((folder / "wall1-view0.jpg").read_bytes().partition(b"\xff\xda")[:2])
    (folder / "wall1-broken.jpg").write_bytes(header + b"\0\x0c" + bytes(10))
    later = (folder / "wall1-view4.jpg").rename(tmp_path / "wall1-view4.jpg")
    report = photos.index(folder, model=tiny_model)
    assert report.photos == sum(VIEWS) - 1 and len(report.skipped) == 1
    assert max(batches) == 4 and assigned.count(1) == 6 and assigned.count(5) == report.photos

    batches.clear()
    later.rename(folder / later.name)
    photos.index(device="cpu")
    assert verified(photos, query_photo) == scene(1) and not batches
    with Collection.open(tmp_path / "cpu.lode", create=True) as plain:
        plain.index(folder, model=tiny_model, device="cpu")
        assert not batches

        def vectors(collection):
            corpus = collection._reader.corpus()
            known = collection._reader.photos(corpus.ids.tolist())
            return corpus.vectors(np.argsort([known[photo].sha256 for photo in corpus.ids]))

        np.testing.assert_allclose(vectors(photos), vectors(plain), atol=2e-3)


def test_nearest_centres_are_exact(device):
    rng = np.random.default_rng(0)
    x, centers = rng.integers(256, size=(2, 300, 128), dtype=np.uint8)
    found = accelerator.DeviceCenters(centers, device)
    found._batches.size = 7
    np.testing.assert_array_equal(found.nearest(x, 3), nearest(x, centers, 3)[1])
    assert found.nearest(x[:0], 3).shape == (0, 3) and found.nearest(x, 400).shape == (300, 300)


@pytest.mark.parametrize(
    ("message", "raised"), [("MPS backend out of memory", MemoryError), ("?", RuntimeError)]
)
def test_only_a_lack_of_memory_shrinks_a_batch(message, raised):
    sizes = []

    def fail(batch):
        sizes.append(len(batch))
        raise RuntimeError(message)

    with pytest.raises(raised):
        accelerator.Batches(8, "cpu")(fail, np.zeros(20))
    assert sizes == ([8, 4, 2, 1] if raised is MemoryError else [8])


def test_a_missing_device_is_refused(photos, album, tmp_path):
    missing = next(name for name in ("cuda", "mps") if name not in GPUS)
    done = photolode("index", album, "-c", tmp_path / "new", "--device", missing.upper())
    assert done.returncode == 1 and f"finds no {missing} device" in done.stderr
    assert not (tmp_path / "new").exists()
    with pytest.raises(InputError, match="device must be one of auto, cpu, cuda, mps"):
        photos.index(album, device="gpu")


def test_a_device_that_does_not_work(monkeypatch):
    def broken(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available\nand much more")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", broken)
    monkeypatch.setattr(devices.ctypes.util, "find_library", lambda name: name)
    with pytest.warns(UserWarning, match=r"cuda device does not work \(CUDA.*available\); using the CPU"):
        assert devices.resolve.__wrapped__("auto") is None
    with pytest.raises(PhotolodeError, match="does not work"):
        devices.resolve.__wrapped__("cuda")
