"""The code for GPUs, on torch's CPU device, and on a GPU where there is one."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
import torch
import torchvision
import xxhash
from conftest import VIEWS, photolode, scene, verified
from safetensors.torch import save_file
from sample import photo

from photolode.core import InputError, PhotolodeError
from photolode.core.assign import nearest
from photolode.pipeline.compute import accelerator, devices
from photolode.pipeline.models import registry
from photolode.pipeline.models.dinov2_torch import TorchDinov2
from photolode.workflows import Collection

GPUS = [name for name, kind in (("cuda", torch.cuda), ("mps", torch.backends.mps)) if kind.is_available()]
needs_cuda = pytest.mark.skipif("cuda" not in GPUS, reason="needs a CUDA device")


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
    assert max(batches) == 4 and assigned.count(1) == 4 and assigned.count(5) == report.photos

    batches.clear()
    later.rename(folder / later.name)
    photos.index(device="cpu")
    assert verified(photos, query_photo) == scene(1) and not batches
    with Collection.open(tmp_path / "cpu.lode", create=True) as plain:
        plain.index(folder, model=tiny_model, device="cpu")
        assert not batches

        def vectors(collection):
            snapshot = collection._reader.snapshot()
            known = collection._reader.photos(snapshot.ids.tolist())
            return snapshot.vectors.take(np.argsort([known[photo].sha256 for photo in snapshot.ids]))

        assert (vectors(photos) * vectors(plain)).sum(axis=1).min() > 0.999  # the CPU may round to bytes


def test_nearest_centres_are_exact(device):
    rng = np.random.default_rng(0)
    x, centers = rng.integers(256, size=(2, 300, 128), dtype=np.uint8)
    found = accelerator.DeviceCenters(centers, device)
    found._batches.size = 7
    np.testing.assert_array_equal(found.nearest(x, 3), nearest(x, centers, 3)[1])
    assert found.nearest(x[:0], 3).shape == (0, 3) and found.nearest(x, 400).shape == (300, 300)


def test_ties_go_to_the_first_centre_as_on_the_cpu(device):
    x, centers = 255 * np.random.default_rng(0).integers(2, size=(2, 2000, 12), dtype=np.uint8)
    found = accelerator.DeviceCenters(centers, device)
    for k in (1, 5):
        np.testing.assert_array_equal(found.nearest(x, k), nearest(x, centers, k)[1])


@pytest.mark.parametrize(("model", "gap"), [("dinov2", 2e-5), ("resnet18", 2e-3)])  # cuDNN rounds to TF32
def test_a_batch_on_a_device_gives_the_vectors_of_the_cpu(device, model, gap, tiny_model, tmp_path):
    torch.manual_seed(0)
    save_file(torchvision.models.resnet18().state_dict(), tmp_path / "model.safetensors")
    folder = str(tiny_model if model == "dinov2" else tmp_path)
    here, there = registry.load(folder, 128 * 128, "cpu"), registry.load(folder, 128 * 128, device)
    sizes = [(300, 200), (200, 300), (300, 200), (200, 300), (400, 20)]
    pictures = [np.asarray(photo(n, 0).resize(size)) for n, size in enumerate(sizes)]
    found = there.embed(list(map(there.resized, pictures)))
    assert np.linalg.norm(np.subtract(found, list(map(here, pictures))), axis=1).max() < gap


def test_one_thread_does_all_the_work_of_a_device(device):
    threads = set()

    def work(batch):
        threads.add(threading.get_ident())
        return batch + 1

    together = threading.Barrier(4)

    def call(n):
        together.wait(60)
        return accelerator.Batches(2, device)(work, np.full(3, n)).tolist()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(call, range(4))) == [[n + 1] * 3 for n in range(4)]
    assert len(threads) == 1


def test_centres_that_do_not_fit_are_a_lack_of_memory(monkeypatch):
    def full(*_, **__):
        raise torch.cuda.OutOfMemoryError("CUDA out of memory")

    monkeypatch.setattr(torch, "tensor", full)
    with pytest.raises(MemoryError, match="try --device cpu"):
        accelerator.DeviceCenters(np.zeros((4, 128), np.uint8), "cpu")


@contextmanager
def room_for(megabytes):
    torch.cuda.empty_cache()
    allowed = torch.cuda.memory_reserved() + (megabytes << 20)
    torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.mem_get_info()[1])
    try:
        yield
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)


@needs_cuda
def test_batches_shrink_when_a_real_gpu_runs_out():
    x, centers = np.random.default_rng(0).integers(256, size=(2, 8192, 128), dtype=np.uint8)
    found = accelerator.DeviceCenters(centers, "cuda")
    with room_for(100):
        np.testing.assert_array_equal(found.nearest(x, 5), nearest(x, centers, 5)[1])
    assert found._batches.size < len(x)


@needs_cuda
def test_a_real_gpu_that_is_nearly_full_is_passed_over():
    with room_for(100):
        with pytest.warns(UserWarning, match=r"\(CUDA out of memory\); using the CPU"):
            assert devices.resolve.__wrapped__("auto") is None
        with pytest.raises(PhotolodeError, match="out of memory"):
            devices.resolve.__wrapped__("cuda")
    assert devices.resolve.__wrapped__("auto") == "cuda"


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


@pytest.mark.skipif(sys.platform != "linux", reason="only there is the driver looked for")
def test_a_driver_on_the_library_path_is_found(tmp_path):
    (tmp_path / "libcuda.so.1").symlink_to(xxhash._xxhash.__file__)  # any library will do
    code = "import sys; from photolode.pipeline.compute import devices; sys.exit(devices._lacks_a_driver())"
    subprocess.run([sys.executable, "-c", code], env=os.environ | {"LD_LIBRARY_PATH": tmp_path}, check=True)


def test_a_device_that_does_not_work(monkeypatch):
    def broken(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available\nand much more")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", broken)
    monkeypatch.setattr(devices, "_lacks_a_driver", lambda: False)
    with pytest.warns(UserWarning, match=r"cuda device does not work \(CUDA.*available\); using the CPU"):
        assert devices.resolve.__wrapped__("auto") is None
    with pytest.raises(PhotolodeError, match="does not work"):
        devices.resolve.__wrapped__("cuda")
