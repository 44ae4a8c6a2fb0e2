"""Policies over actions, as functions of a network's output [..., outputs]."""

import math
from typing import Protocol

import torch
from torch import Tensor

_LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)


class Distribution(Protocol):
    """Results keep the leading axes, and drop the last."""

    @property
    def noise_shape(self) -> tuple[int, ...]:
        """The uniform numbers that choose one action."""

    def choose(self, output: Tensor, noise: Tensor | None) -> Tensor:
        """Each row's action at the quantile `noise` in [0, 1), or else its likeliest."""

    def log_prob(self, output: Tensor, action: Tensor) -> Tensor: ...

    def entropy(self, output: Tensor) -> Tensor: ...

    def divergence(self, output: Tensor, other: Tensor) -> Tensor:
        """KL(output || other)."""


class Categorical:
    """The output is logits, and an action their index."""

    noise_shape = ()

    def choose(self, output: Tensor, noise: Tensor | None) -> Tensor:
        if noise is None:
            return output.argmax(dim=-1)
        return (output.softmax(dim=-1).cumsum(dim=-1)[:, :-1] <= noise[:, None]).sum(dim=-1)

    def log_prob(self, output: Tensor, action: Tensor) -> Tensor:
        return output.log_softmax(dim=-1).gather(-1, action[..., None])[..., 0]

    def entropy(self, output: Tensor) -> Tensor:
        log_policy = output.log_softmax(dim=-1)
        return -(log_policy.exp() * log_policy).sum(dim=-1)

    def divergence(self, output: Tensor, other: Tensor) -> Tensor:
        log_policy = output.log_softmax(dim=-1)
        return (log_policy.exp() * (log_policy - other.log_softmax(dim=-1))).sum(dim=-1)


class Gaussian:
    """The output is the means, then the logarithms of the deviations. An action is a vector."""

    def __init__(self, size: int) -> None:
        self.noise_shape = (size,)

    def choose(self, output: Tensor, noise: Tensor | None) -> Tensor:
        mean, log_deviation = output.chunk(2, dim=-1)
        if noise is None:
            return mean
        return mean + log_deviation.exp() * torch.special.ndtri(noise.clamp(1e-7, 1 - 1e-7))

    def log_prob(self, output: Tensor, action: Tensor) -> Tensor:
        mean, log_deviation = output.chunk(2, dim=-1)
        distance = (action - mean) / log_deviation.exp()
        return -(distance**2 / 2 + log_deviation + _LOG_ROOT_TWO_PI).sum(dim=-1)

    def entropy(self, output: Tensor) -> Tensor:
        return (output.chunk(2, dim=-1)[1] + 0.5 + _LOG_ROOT_TWO_PI).sum(dim=-1)

    def divergence(self, output: Tensor, other: Tensor) -> Tensor:
        (mean, log), (other_mean, other_log) = output.chunk(2, dim=-1), other.chunk(2, dim=-1)
        spread = ((2 * log).exp() + (mean - other_mean) ** 2) / (2 * other_log).exp()
        return (other_log - log + spread / 2 - 0.5).sum(dim=-1)
