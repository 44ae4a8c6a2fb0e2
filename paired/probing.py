"""Playing levels only to count how often they are solved."""

from collections.abc import Callable

import torch
from torch import Tensor

from algos.collect import transition
from algos.contract import Learner
from envs.contract import Environment


@torch.inference_mode()
def success_rates(
    learner: Learner,
    env: Environment,
    levels: Tensor,
    steps: int,
    solves: Callable[[Tensor], Tensor],
) -> Tensor:
    """The share of its finished episodes that each slot solves on its level; 0 if none finish."""
    observation, memory = env.reset(levels), learner.policy.initial_memory(len(levels))
    returns, wins, episodes = torch.zeros(3, len(levels), device=env.device)
    for _ in range(steps):
        noise = learner.noise(1, len(levels))[0]
        _, step, memory = transition(env, learner.policy, observation, memory, noise)
        observation, done = step.observation, step.terminated | step.truncated
        returns += step.reward
        wins += done & solves(returns)
        episodes += done
        returns *= ~done
    return (wins / episodes.clamp(min=1)).cpu()
