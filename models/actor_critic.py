"""An encoder, an optional memory, an actor and one or more critics."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from models.config import NetworkConfig
from models.grid_encoders import MazeEncoder, PooledGridEncoder
from models.memory import Memory


@dataclass(frozen=True, kw_only=True)
class Prediction:
    logits: Tensor  # [..., actions]
    values: Tensor  # [..., critics]; their mean is the value


@dataclass(frozen=True, kw_only=True)
class Decision(Prediction):
    action: Tensor  # [slots]
    memory: Tensor  # [slots, state size], after this step


class ActorCritic(nn.Module):
    """A policy over discrete actions. The actor and each critic have a tanh layer of their own."""

    def __init__(
        self,
        encoder: nn.Module,
        features: int,
        config: NetworkConfig,
        *,
        actions: int,
        critics: int,
    ) -> None:
        super().__init__()
        self.encoder = encoder
        self.memory: Memory | None = None
        if config.recurrent_agent:
            self.memory = Memory(config.recurrent_arch, features, config.recurrent_hidden_size)
            features = self.memory.size
        self.learns_from_sequences = config.recurrent_agent
        self.actor = head(features, config.hidden_size, actions, gain=0.01)
        self.critics = nn.ModuleList(
            head(features, config.hidden_size, 1, gain=1.0) for _ in range(critics)
        )

    def initial_memory(self, slots: int) -> Tensor:
        """The state at the start of an episode. It has no columns if the policy is feed-forward."""
        return next(self.parameters()).new_zeros(
            slots, self.memory.state_size if self.memory else 0
        )

    def act(self, observation: dict[str, Tensor], memory: Tensor, noise: Tensor | None) -> Decision:
        features = self.encoder(observation)
        if self.memory is not None:
            features, memory = self.memory.step(features, memory)
        logits, values = self._heads(features)
        return Decision(logits=logits, values=values, action=choose(logits, noise), memory=memory)

    def forward(
        self, observation: dict[str, Tensor], rows: Tensor, memory: Tensor, done: Tensor
    ) -> Prediction:
        """What `act` predicts over recorded steps, encoding each observation only once.

        Args:
            observation: Each [observations, ...].
            rows: The observation at each step, [steps, slots]; any shape if feed-forward.
            memory: Before the first step, [slots, state size]. Unread if feed-forward.
            done: True on an episode's last step, [steps, slots]. Unread if feed-forward.
        """
        features = self.encoder(observation)
        if self.memory is not None:
            logits, values = self._heads(self.memory.unroll(features, rows, memory, done))
        else:
            logits, values = (
                output.index_select(0, rows.flatten()).view(*rows.shape, -1)
                for output in self._heads(features)
            )
        return Prediction(logits=logits, values=values)

    def _heads(self, features: Tensor) -> tuple[Tensor, Tensor]:
        return self.actor(features), torch.cat([critic(features) for critic in self.critics], -1)


def build_policy(
    config: NetworkConfig,
    shapes: dict[str, tuple[int, ...]],
    *,
    actions: int,
    critics: int = 1,
    seed: int,
) -> ActorCritic:
    """The network that `config` describes. Its weights depend on `seed` alone."""
    with seeded(seed):
        encoder: MazeEncoder | PooledGridEncoder
        if config.arch == "maze":
            encoder = MazeEncoder(shapes["image"])
        else:
            encoder = PooledGridEncoder(shapes["image"], 32 if config.arch == "small" else 64)
        return ActorCritic(encoder, encoder.size, config, actions=actions, critics=critics)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Layers made inside get their weights from `seed`, and leave the global generator alone."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def choose(logits: Tensor, noise: Tensor | None) -> Tensor:
    """Each row's action at the quantile `noise` in [0, 1), or else its likeliest."""
    if noise is None:
        return logits.argmax(dim=-1)
    return (logits.softmax(dim=-1).cumsum(dim=-1)[:, :-1] <= noise[:, None]).sum(dim=-1)


def head(inputs: int, hidden: int, outputs: int, *, gain: float) -> nn.Sequential:
    """A tanh layer, then a linear one whose orthogonal weights have the given gain."""
    first, last = nn.Linear(inputs, hidden), nn.Linear(hidden, outputs)
    for layer, layer_gain in ((first, math.sqrt(2)), (last, gain)):
        nn.init.orthogonal_(layer.weight, layer_gain)
        nn.init.zeros_(layer.bias)
    return nn.Sequential(first, nn.Tanh(), last)
