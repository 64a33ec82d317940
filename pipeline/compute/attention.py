"""Attention that is right on Apple's GPUs, in whichever library a network is written.

There, torch 2.8 to 2.11 silently misread queries, keys and values that are permuted views, as nearly all
are: https://github.com/pytorch/pytorch/issues/163597 and 181133.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

_INPUTS = "query", "key", "value"


class ContiguousAttention(TorchFunctionMode):
    """Within it, this thread's attention gets plain copies of its inputs."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = dict(kwargs or {})
        if func is F.scaled_dot_product_attention:
            args = *map(_plain, args[: len(_INPUTS)]), *args[len(_INPUTS) :]
            kwargs |= {name: _plain(kwargs[name]) for name in _INPUTS if name in kwargs}
        elif func is F.multi_head_attention_forward and not kwargs.get("need_weights", True):
            # A mode does not see the calls inside. For its weights, it multiplies the matrices itself.
            return func(*args, **kwargs | {"need_weights": True})[0], None
        return func(*args, **kwargs)


def _plain(tensor: torch.Tensor) -> torch.Tensor:
    """`contiguous` would leave the stride of an axis of one, such as a lone class token's."""
    return tensor.clone(memory_format=torch.contiguous_format)
