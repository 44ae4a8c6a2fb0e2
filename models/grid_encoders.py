"""Encoders of grid observations."""

import torch.nn.functional as F
from torch import Tensor, nn


class PooledGridEncoder(nn.Module):
    """Three 2 x 2 convolutions, pooled after the first, over raw cell codes (Jiang et al., 2021).

    An image narrower than 7 cells, which would leave no output, is padded with unseen cells.
    """

    def __init__(self, image_shape: tuple[int, ...], channels: int) -> None:
        super().__init__()
        width, height = (max(side, 7) for side in image_shape[:2])
        self._padding = (0, 0, 0, height - image_shape[1], 0, width - image_shape[0])
        self.size = ((width - 1) // 2 - 2) * ((height - 1) // 2 - 2) * channels
        self.first = convolution(3, 16, kernel=2)
        self.second = convolution(16, 32, kernel=2)
        self.third = convolution(32, channels, kernel=2)

    def forward(self, observation: dict[str, Tensor]) -> Tensor:
        image = observation["image"]
        if any(self._padding):
            image = F.pad(image, self._padding)
        x = image.float().permute(0, 3, 1, 2)  # channels last in memory, which the CPU prefers
        x = F.max_pool2d(self.first(x), 2).relu()  # equal to ReLU first, on a quarter of the cells
        x = self.third(self.second(x).relu_()).relu_()
        return x.permute(0, 2, 3, 1).flatten(1)


def convolution(inputs: int, outputs: int, *, kernel: int) -> nn.Conv2d:
    """A convolution with Xavier weights and no initial bias."""
    layer = nn.Conv2d(inputs, outputs, kernel)
    for name, parameter in layer.named_parameters():
        (nn.init.zeros_ if name == "bias" else nn.init.xavier_uniform_)(parameter)
    return layer
