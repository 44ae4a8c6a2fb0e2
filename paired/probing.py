"""Playing levels only to count how often they are solved."""

from collections.abc import Callable

import torch
from torch import Tensor

from algos.contract import Learner
from algos.transitions import acting, transition_for
from envs.contract import Environment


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
    transition = transition_for(env, learner)
    with acting(learner):
        # All at once, since each copy to a GPU is a wait.
        for noise in learner.noise(steps, len(levels)):
            _, step, memory = transition(observation, memory, noise)
            observation, done = step.observation, step.terminated | step.truncated
            returns += step.reward
            wins += done & solves(returns)
            episodes += done
            returns *= ~done
    return (wins / episodes.clamp(min=1)).cpu()
