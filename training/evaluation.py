"""Playing a fixed list of episodes, one for each level, without touching training."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from algos.contract import Actor
from envs.contract import Environment, Task


@dataclass(frozen=True, kw_only=True)
class Results:
    returns: Tensor  # raw, [episodes]
    lengths: Tensor  # [episodes]

    def __getitem__(self, episodes: slice) -> "Results":
        return Results(returns=self.returns[episodes], lengths=self.lengths[episodes])

    def summary(self, *, solvable: bool) -> dict[str, float | None]:
        """Figures for the log; None where there is no episode."""
        returns = self.returns.double()
        figures: dict[str, Callable[[], Tensor]] = {
            "mean_episode_return": returns.mean,
            "median_episode_return": lambda: returns.quantile(0.5),
            "mean_episode_length": self.lengths.double().mean,
        }
        if solvable:
            figures["success_rate"] = (returns > 0).double().mean
        return {name: float(of()) if len(returns) else None for name, of in figures.items()}


@torch.no_grad()
def evaluate(
    policy: Actor,
    task: Task,
    levels: Tensor,
    *,
    seed: int,
    deterministic: bool = False,
    slots: int = 512,
) -> Results:
    """Play each level once, to its end.

    Episode i takes its actions from random numbers of its own, so the results do not depend on
    `slots`, the number of episodes played at a time.
    """
    returns, lengths = torch.zeros(len(levels)), torch.zeros(len(levels))
    device = policy.initial_memory(1).device
    for first in range(0, len(levels), slots):
        wave = slice(first, first + slots)
        env = task.make(len(levels[wave]), device)
        noise = None if deterministic else _Noise(seed, first, env.num_slots)
        returns[wave], lengths[wave] = _play(policy, env, levels[wave], noise)
    return Results(returns=returns, lengths=lengths)


@dataclass(frozen=True)
class _Noise:
    """Episode i at step t reads number i of stream t."""

    seed: int
    first: int
    count: int

    def at(self, time: int) -> Tensor:
        stream = np.random.PCG64([self.seed, time]).advance(self.first)
        return torch.from_numpy(np.random.Generator(stream).random(self.count))


def _play(
    policy: Actor, env: Environment, levels: Tensor, noise: _Noise | None
) -> tuple[Tensor, Tensor]:
    """Return and length of each slot's first episode. Only open episodes reach the policy."""
    observation = env.reset(levels)
    memory = policy.initial_memory(env.num_slots)
    playing = torch.arange(env.num_slots, device=env.device)
    action = torch.zeros_like(playing)
    returns, lengths = torch.zeros(2, env.num_slots, device=env.device)
    time = 0
    while len(playing):
        decision = policy.act(
            {key: part.index_select(0, playing) for key, part in observation.items()},
            memory,
            noise.at(time).float().to(env.device)[playing] if noise else None,
        )
        step = env.step(action.index_copy(0, playing, decision.action))
        time += 1
        returns[playing] += step.reward[playing]
        lengths[playing] = time
        goes_on = ~(step.terminated | step.truncated)[playing]
        observation, playing, memory = step.observation, playing[goes_on], decision.memory[goes_on]
    return returns.cpu(), lengths.cpu()
