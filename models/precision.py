"""bfloat16 for the encoder, which is where a network's arithmetic is."""

import torch
from torch import Tensor, nn


def has_bfloat16(device: torch.device) -> bool:
    """In hardware. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    return torch.cpu._is_avx512_bf16_supported()


def in_bfloat16(encoder: nn.Module, observation: dict[str, Tensor]) -> Tensor:
    """The encoder's features in float32. Its weights and their gradients are float32 too."""
    with torch.autocast(next(iter(observation.values())).device.type, torch.bfloat16):
        return encoder(observation).float()
