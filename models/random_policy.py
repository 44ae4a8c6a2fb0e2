"""The floor that a trained policy is compared with."""

import torch
from torch import Tensor

from models.actor_critic import Decision, choose


class RandomPolicy:
    """Takes every action equally often."""

    def __init__(self, actions: int) -> None:
        self._actions = actions

    def initial_memory(self, slots: int) -> Tensor:
        return torch.zeros(slots, 0)

    def act(self, observation: dict[str, Tensor], memory: Tensor, noise: Tensor | None) -> Decision:
        logits = torch.zeros(len(memory), self._actions)
        return Decision(
            logits=logits, values=logits[:, :1], action=choose(logits, noise), memory=memory
        )
