import json
import shutil

import numpy as np
import pytest
import torch
import torchvision
from PIL import Image
from safetensors.torch import save_file
from sample import photo
from transformers import Dinov2Model

from photolode.core import InputError, NotFoundError
from photolode.pipeline.features.patch_codes import Patches
from photolode.pipeline.models import attention, dinov2_kernels, registry, resampling, transformer, weights
from photolode.pipeline.models.resnet import gem

AREA = 224 * 224


def downloaded(model):
    try:
        registry.weights_of(model).locate(weights.CONFIG)
        return registry.weights_of(model).locate().parent
    except NotFoundError:
        pytest.skip(f"{model} cannot be downloaded")


@pytest.mark.parametrize("shape", [(1, 1), (1, 800), (300, 400)])
def test_a_blank_picture(shape, tiny_model):
    pixels = np.full((*shape, 3), 200, np.uint8)
    assert np.linalg.norm(registry.load(str(tiny_model), AREA)(pixels)) == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("published", [False, True])
def test_dinov2_equals_transformers(published, tiny_model, monkeypatch):
    folder = downloaded("dinov2-small") if published else tiny_model
    pixels = np.asarray(photo(0, 0).resize((18 * 14, 14 * 14)))
    image = torchvision.transforms.functional.to_tensor(Image.fromarray(pixels))
    image = torchvision.transforms.functional.normalize(image, [0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    with torch.inference_mode():
        token = Dinov2Model.from_pretrained(folder).eval()(image[None]).last_hidden_state[0, 0]
    np.testing.assert_allclose(
        registry.load(str(folder), AREA, "cpu")(pixels), token / token.norm(), atol=1e-4
    )
    assert registry.load(str(folder), AREA)(pixels) @ (token / token.norm()).numpy() > 0.998
    monkeypatch.setattr(dinov2_kernels, "suits_bytes", lambda width: False)
    np.testing.assert_allclose(registry.load(str(folder), AREA)(pixels), token / token.norm(), atol=1e-3)


@pytest.mark.parametrize("device", ["cpu", None])
def test_a_patch_is_the_signs_of_the_last_layers_values(device, tiny_model):
    network, model, values = (
        registry.load(str(tiny_model), AREA, device),
        Dinov2Model.from_pretrained(tiny_model),
        [],
    )
    [*_, last] = (layer for name, layer in model.named_modules() if name.endswith(("value", "v_proj")))
    last.register_forward_hook(lambda *arguments: values.append(arguments[2][0, 1:]))
    pixels = np.asarray(photo(0, 0).resize((18 * 14, 14 * 14)))
    with torch.inference_mode():
        model.eval()(
            torch.tensor((np.float32(pixels / 255) - network.mean) / network.deviation).permute(2, 0, 1)[None]
        )
    expected, [found] = Patches.of(values[0].numpy().reshape(14, 18, -1)), network.see([pixels])
    flipped = np.unpackbits((found.patches.codes ^ expected.codes).view(np.uint8)).mean()
    assert flipped < (0.01 if not device and transformer.suits_bytes(128) else 0.002)


@pytest.mark.parametrize("tokens", [1, 7, 70])
def test_the_transformers_layers_equal_torchs(tokens):
    rng, functional = np.random.default_rng(0), torch.nn.functional
    x, weight, bias = (
        rng.normal(size=shape).astype(np.float32) for shape in [(tokens, 128), (384, 128), 384]
    )
    x[:, 5] *= 20  # as in a real network, one channel dwarfs the others
    mixed = torch.tensor((x @ weight.T + bias) / 8)
    np.testing.assert_allclose(transformer.Dense(weight, bias, 1 / 8)(x), mixed, atol=0.005)
    for kind, form in ((transformer.GELU, "none"), (transformer.TANH_GELU, "tanh")):
        plain, active = (transformer.Dense(weight, bias, 1 / 8)(x, own) for own in (transformer.PLAIN, kind))
        np.testing.assert_allclose(active, functional.gelu(torch.tensor(plain), approximate=form), atol=5e-5)
    heads = functional.scaled_dot_product_attention(*mixed.reshape(tokens, 3, 2, 64).permute(1, 2, 0, 3))
    np.testing.assert_allclose(
        attention.attend(mixed.numpy(), tokens),
        heads.transpose(0, 1).flatten(1),
        atol=5e-4 * float(mixed.abs().max()),
    )
    normal = functional.layer_norm(torch.tensor(x), [128], *torch.tensor(weight[:2]), 1e-6)
    np.testing.assert_allclose(transformer.layer_norm(x, weight[:2], 1e-6), normal, atol=1e-5)


@pytest.mark.skipif(not transformer.suits_bytes(128), reason="this CPU has no dot product of bytes")
@pytest.mark.parametrize("tokens", [1, 7, 70])
def test_a_layer_in_bytes_keeps_the_small_channels(tokens):
    rng = np.random.default_rng(0)
    x, weight, bias = (rng.normal(size=shape).astype(np.float32) for shape in [(tokens, 256), (64, 256), 64])
    x[:, 5], weight[:, 5] = 100, 0  # rounded as they are, the others would be off by 23%
    x[1:2] = 0
    expected = x @ weight.T + bias
    found = transformer.Dense(weight, bias, in_bytes=True)(x)
    assert np.linalg.norm(found - expected) < 0.06 * np.linalg.norm(expected)
    np.testing.assert_allclose(found[1:2], expected[1:2], atol=1e-6)


@pytest.mark.parametrize("old", [(1, 1), (2, 3), (37, 21), (600, 800)])
@pytest.mark.parametrize("new", [(14, 14), (196, 252)])
def test_resizing_equals_pillows(old, new):
    pixels = np.random.default_rng(0).integers(60, 200, (*old, 3), np.uint8)
    expected = Image.fromarray(pixels).resize(new[::-1], Image.Resampling.BICUBIC)
    assert np.abs(resampling.resized(pixels, *new[::-1]).astype(int) - expected).max() <= 1


def test_a_config_that_does_not_suit_its_weights_is_refused(tiny_model, tmp_path):
    config = json.loads((shutil.copytree(tiny_model, tmp_path / "model") / weights.CONFIG).read_bytes())
    for change in (
        {"hidden_size": 256, "num_attention_heads": 4},
        {"patch_size": 16},
        {"num_hidden_layers": 3},
    ):
        (tmp_path / "model" / weights.CONFIG).write_text(json.dumps(config | change))
        with pytest.raises(InputError, match="cannot be loaded as an image model"):
            registry.load(str(tmp_path / "model"), AREA)


def test_gem_runs_from_the_mean_to_the_maximum():
    activations = torch.tensor([[[[0.25, 0.5], [0.75, 1.0]]]])
    assert gem(activations, 1).item() == 0.625
    assert gem(activations, 100).item() == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize(("name", "width"), [("resnet18", 512), ("resnet50", 2048)])
def test_resnets_from_a_folder(name, width, tmp_path):
    save_file(torchvision.models.get_model(name).state_dict(), tmp_path / weights.WEIGHTS)
    assert registry.load(str(tmp_path), AREA)(np.asarray(photo(0, 0))).shape == (width,)


@pytest.mark.parametrize("model", ["dinov2-small", "resnet18"])
def test_published_weights_tell_scenes_apart(model):
    downloaded(model)
    network = registry.load(model, AREA)
    first, same, other = (network(np.asarray(photo(*which))) for which in [(0, 0), (0, 1), (1, 0)])
    assert first @ same > first @ other


def test_wrong_weights_are_named(tmp_path):
    with pytest.raises(NotFoundError, match=r"has no model\.safetensors"):
        registry.load(str(tmp_path), AREA)
    for write in (
        lambda path: path.write_text("text"),
        lambda path: save_file({"conv1.weight": torch.ones(1)}, path),
    ):
        write(tmp_path / weights.WEIGHTS)
        with pytest.raises(InputError, match="cannot be loaded as an image model"):
            registry.load(str(tmp_path), AREA)
