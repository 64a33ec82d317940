"""torchvision's ResNet-18 and -50, pooled by the generalised mean (GeM; Radenović et al. 2018)."""

import torch
import torchvision
from torch import Tensor


def gem(activations: Tensor, power: float = 3.0) -> Tensor:
    """(n, channels, h, w) to (n, channels): the mean at power 1, towards the maximum as it grows."""
    return activations.clamp(min=1e-6).pow(power).mean(dim=(2, 3)).pow(1 / power)


class ResNetGem:
    def __init__(self, weights: dict[str, Tensor]) -> None:
        bottleneck = "layer1.0.conv3.weight" in weights
        model = torchvision.models.resnet50() if bottleneck else torchvision.models.resnet18()
        model.fc = torch.nn.Identity()
        model.load_state_dict({name: value for name, value in weights.items() if not name.startswith("fc.")})
        self._trunk = (
            torch.nn.Sequential(*list(model.children())[:-2]).to(weights["conv1.weight"].device).eval()
        )

    def __call__(self, image: Tensor) -> Tensor:
        return gem(self._trunk(image))
