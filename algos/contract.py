"""What every on-policy learner offers, and the data that passes through it."""

from dataclasses import dataclass
from typing import Any, Protocol

from torch import Tensor

from envs.contract import Observation
from models.actor_critic import Decision


@dataclass(frozen=True, kw_only=True)
class Rollout:
    """Consecutive steps of every slot. Tensors start with [steps, slots] unless noted."""

    observation: Observation  # what each action was chosen on
    action: Tensor
    logits: Tensor  # [steps, slots, actions], of the policy that acted
    values: Tensor  # [steps, slots, critics]
    next_value: Tensor  # of where the action led, in the same episode; 0 where it terminated
    reward: Tensor  # raw
    done: Tensor  # terminated or truncated
    level: Tensor  # [steps, slots, ...]
    return_so_far: Tensor  # of the episode, this step and earlier rollouts included
    length_so_far: Tensor
    first_memory: Tensor  # [slots, state size]

    @property
    def value(self) -> Tensor:
        return self.values.mean(dim=-1)


@dataclass(frozen=True, kw_only=True)
class Targets:
    """What a learner makes of a rollout, in the units that it learns in. All [steps, slots]."""

    reward: Tensor
    next_value: Tensor
    td_error: Tensor
    advantage: Tensor  # not standardised
    value: Tensor  # advantage plus the rollout's value
    chosen: Tensor | None = None  # the steps to learn from, if not all
    reward_scale: float | Tensor = 1.0  # the raw reward that one of those units stands for


class Actor(Protocol):
    def initial_memory(self, slots: int) -> Tensor:
        """All zeros, [slots, state size]."""

    def act(self, observation: Observation, memory: Tensor, noise: Tensor | None) -> Decision:
        """A pure function: `noise` in [0, 1) picks each slot's action; None, the likeliest."""


def noise_shape(policy: Actor) -> tuple[int, ...]:
    """Of the noise for one slot: a number, unless the policy's `distribution` needs more."""
    return getattr(getattr(policy, "distribution", None), "noise_shape", ())


class Learner(Protocol):
    """Acts, and updates from a rollout. It knows no curriculum."""

    @property
    def policy(self) -> Actor: ...

    def noise(self, steps: int, slots: int) -> Tensor:
        """Random numbers for the actions of one rollout, from the learner's own generator."""

    def assess(self, rollout: Rollout) -> Targets:
        """Call once for each rollout, in order: it moves the return normaliser."""

    def update(self, rollout: Rollout, targets: Targets) -> dict[str, float]:
        """Learn, and return figures for the log."""

    def state_dict(self) -> dict[str, Any]: ...

    def load_state_dict(self, state: dict[str, Any]) -> None: ...


def compiles(learner: Learner) -> bool:
    """Whether it wants its rollouts compiled."""
    return getattr(learner, "compiles", False)
