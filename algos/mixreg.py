"""mixreg (Wang et al., 2020): learning from blends of two samples."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from algos.batches import Batch


@dataclass(frozen=True, kw_only=True)
class Pairs:
    partner: Tensor  # [samples]; a sample number of the same minibatch
    weight: Tensor  # [samples]; of the sample itself


def draw_pairs(numbers: Tensor, alpha: float, generator: torch.Generator) -> Pairs:
    """A partner for each sample, and a weight from Beta(alpha, alpha)."""
    rng = np.random.default_rng(int(torch.randint(2**62, (), generator=generator)))
    order = torch.from_numpy(rng.permutation(len(numbers))).to(numbers.device)
    weight = torch.from_numpy(rng.beta(alpha, alpha, len(numbers))).float().to(numbers.device)
    return Pairs(partner=numbers[order], weight=weight)


def mix(one: Batch, other: Batch, weight: Tensor) -> Batch:
    """weight * one + (1 - weight) * other, with the action of the heavier. One row a sample."""
    weight = weight[:, None]
    blended = {
        name: torch.lerp(getattr(other, name), getattr(one, name), weight)
        for name in ("log_prob", "values", "target", "advantage")
    }
    frames = (batch.observation["image"].float() for batch in (other, one))
    image = torch.lerp(next(frames), next(frames), weight[..., None, None])
    action = torch.where(weight >= 0.5, one.action, other.action)
    return replace(one, observation={"image": image}, action=action, **blended)
