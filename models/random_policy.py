"""The floor that a trained policy is compared with."""

import torch
from torch import Tensor

from models.actor_critic import Decision
from models.distributions import Categorical, Gaussian


class RandomPolicy:
    """Takes every action equally often. If `continuous`, one is so many numbers in [-1, 1]."""

    def __init__(self, actions: int, *, continuous: bool = False) -> None:
        self._actions = actions
        self.distribution = Gaussian(actions) if continuous else Categorical()

    def initial_memory(self, slots: int) -> Tensor:
        return torch.zeros(slots, 0)

    def act(self, observation: dict[str, Tensor], memory: Tensor, noise: Tensor | None) -> Decision:
        logits = torch.zeros(len(memory), self._actions)
        if isinstance(self.distribution, Gaussian):
            action = logits if noise is None else 2 * noise - 1
        else:
            action = self.distribution.choose(logits, noise)
        return Decision(logits=logits, values=logits[:, :1], action=action, memory=memory)
