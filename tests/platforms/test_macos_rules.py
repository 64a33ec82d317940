"""What macOS needs, tried on any system with stand-ins for its parts."""

import ast
import os
import subprocess
import sys
from contextlib import nullcontext
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
import torch
from paths import ROOT
from torch.utils._python_dispatch import TorchDispatchMode

from photolode.core import atomic, syncing
from photolode.pipeline.compute import accelerator, openmp
from photolode.pipeline.media import manager_tags
from photolode.pipeline.models import registry

MACOS = SimpleNamespace(platform="darwin")


@pytest.mark.parametrize(
    ("platform", "imported", "expected"),
    [
        ("darwin", ["numpy", "sklearn.base", "sklearn", "torch._C", "torch"], True),
        ("darwin", ["pycolmap._core", "torch"], True),
        ("darwin", ["torch._C", "sklearn", "torch"], False),
        ("darwin", ["sklearnish"], False),
        ("linux", ["sklearn", "torch"], False),
    ],
)
def test_which_runtime_comes_late(platform, imported, expected, monkeypatch):
    monkeypatch.setattr(openmp, "sys", SimpleNamespace(platform=platform, modules=dict.fromkeys(imported)))
    assert openmp.comes_late("torch") == expected


@pytest.mark.parametrize(("order", "threads"), [("sklearn, torch", 1), ("torch, sklearn", 2)])
def test_torch_has_threads_only_if_it_came_first(order, threads):
    program = f"""
import sys, types, {order}
from photolode.pipeline.compute import openmp
torch.set_num_threads(2)
openmp.sys = types.SimpleNamespace(platform="darwin", modules=sys.modules)
import photolode.pipeline.compute.accelerator
print(torch.get_num_threads())
"""
    assert int(subprocess.check_output([sys.executable, "-c", program])) == threads


def test_nothing_of_scikit_learn_that_has_threads_is_used():
    used = set()
    for layer in ("core", "clustering", "indexing", "pipeline", "workflows"):
        for path in (ROOT / layer).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_bytes())):
                if isinstance(node, ast.Import | ast.ImportFrom):
                    used.update([getattr(node, "module", "") or "", *(own.name for own in node.names)])
    without_openmp = {"sklearn.base", "sklearn.utils.validation", "sklearn.utils.extmath"}
    assert {name for name in used if name.partition(".")[0] == "sklearn"} <= without_openmp


def test_colmap_may_bring_a_second_runtime(monkeypatch):
    monkeypatch.setattr(openmp, "sys", MACOS)
    with mock.patch.dict(os.environ, clear=True):
        openmp.allow_another()
        assert os.environ["KMP_DUPLICATE_LIB_OK"] == "True"


class Attentions(TorchDispatchMode):
    """For each attention that reaches a backend, whether its inputs are laid out plainly."""

    def __init__(self):
        super().__init__()
        self.plain = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        if "attention" in str(func):
            self.plain.append(all(own.stride() == torch.empty(own.shape).stride() for own in args[:3]))
        return func(*args, **kwargs or {})


def attentions(work, device):
    """`work` stays on the CPU, but is run as for this `device`."""

    def watched():
        with Attentions() as seen:
            return work(), seen.plain

    return accelerator._run(watched, device)


def network(kind, request):
    torch.manual_seed(0)
    images = torch.randn(2, 3, 32, 32)
    if kind == "ours":
        from photolode.pipeline.models.dinov2_torch import TorchDinov2

        weights = registry.weights_of(str(request.getfixturevalue("tiny_model")))
        model = TorchDinov2(accelerator.load_weights(weights.locate(), None), weights.config())
        return lambda: model(images[..., :28, :28])
    if kind == "transformers":
        from transformers import AutoModel

        model = AutoModel.from_pretrained(request.getfixturevalue("tiny_text_model")).vision_model
        images = torch.randn(2, 3, model.config.image_size, model.config.image_size)
        return lambda: model(images).pooler_output
    if kind == "timm":
        from timm.models.vision_transformer import VisionTransformer

        model = VisionTransformer(32, embed_dim=32, depth=1, num_heads=2, global_pool="map").eval()
        return lambda: model(images)
    layer = torch.nn.MultiheadAttention(32, 2, batch_first=True).eval()
    return lambda: layer(images[:, 0], images[:, 1], images[:, 2], need_weights=False)[0]


@pytest.mark.parametrize("kind", ["ours", "transformers", "timm", "torch.nn"])
def test_attention_on_apples_gpu_gets_no_permuted_view(kind, request):
    work = network(kind, request)
    (expected, elsewhere), (found, on_mps) = attentions(work, None), attentions(work, "mps")
    assert not all(elsewhere) and all(on_mps)
    np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("refusal", [None, OSError("not supported")])
def test_a_new_file_leaves_the_drives_cache_before_it_takes_its_place(refusal, monkeypatch, tmp_path):
    path, was_there = tmp_path / "file", []

    def control(descriptor, command):
        was_there.append((command, path.exists()))
        if refusal:
            raise refusal

    monkeypatch.setattr(syncing, "sys", MACOS)
    monkeypatch.setitem(sys.modules, "fcntl", SimpleNamespace(fcntl=control, F_FULLFSYNC=51))
    with atomic.replacing(path) as partial:
        partial.write_bytes(b"new")
    assert was_there[0] == (51, False) and path.read_bytes() == b"new"


def test_the_database_flushes_the_drives_cache(photos):
    with photos._store.transaction() as db:
        assert db.execute("PRAGMA fullfsync").fetchone() == (1,)


def test_finders_tags_are_read(tmp_path, monkeypatch):
    name, red = "com.apple.metadata:_kMDItemUserTags", b"bplist\0Red"
    (tagged := tmp_path / "tagged.jpg").touch()
    (plain := tmp_path / "plain.jpg").touch()

    def getxattr(path, asked, value, size, position, options):
        if (path, asked) != (os.fsencode(tagged), name.encode()):
            return -1
        value.raw = red
        return len(red)

    if is_real := sys.platform == "darwin":
        subprocess.run(["xattr", "-wx", name, red.hex(), tagged], check=True)
    monkeypatch.setattr(manager_tags, "sys", MACOS)
    with (
        nullcontext() if is_real else mock.patch("ctypes.CDLL", lambda _: SimpleNamespace(getxattr=getxattr))
    ):
        assert [manager_tags.manager_tags(path) for path in (tagged, plain)] == [{name: red}, {}]
