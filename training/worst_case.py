"""The CVaR of success over random solvable levels (Rutherford et al., 2024)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from algos.contract import Actor
from envs.contract import SolvedTask, Task, solves
from training.assembly import seed_for
from training.evaluation import evaluate

PICTURES = 8
_MOST_ROUNDS = 100


@dataclass(frozen=True, kw_only=True)
class WorstCase:
    cvar: dict[float, float]  # by percentage
    pictures: NDArray[np.uint8]  # of the worst levels


def worst_case(
    policy: Actor,
    task: Task,
    percentages: Sequence[float],
    *,
    levels: Tensor,
    episodes: int,
    seed: int,
    deterministic: bool = False,
) -> WorstCase:
    """The mean success on the worst share of `levels`.

    The worst are found by one set of episodes, and measured by another, since some of them were
    only unlucky.
    """
    is_solved = solves(task)
    assert is_solved is not None

    def success(some: Tensor, occasion: int) -> Tensor:
        again, own = some.repeat_interleave(episodes), seed_for(seed, occasion)
        results = evaluate(policy, task, again, seed=own, deterministic=deterministic, slots=1024)
        return is_solved(results.returns).view(-1, episodes).double().mean(dim=1)

    counts = {share: math.ceil(share / 100 * len(levels)) for share in percentages}
    worst = levels[success(levels, 0).argsort(stable=True)]
    fresh = success(worst[: max(counts.values())], 1)
    env = task.make(len(worst[:PICTURES]), torch.device("cpu"))
    env.reset(worst[:PICTURES])
    cvar = {share: float(fresh[:count].mean()) for share, count in counts.items()}
    return WorstCase(cvar=cvar, pictures=env.render())


def solvable_seeds(task: Task, first: int, count: int) -> Tensor:
    """The first so many seeds from `first`, without those that the task knows to be impossible."""
    if solves(task) is None:
        raise ValueError("--cvar needs levels that count as solved or not. Leave it out.")
    found = torch.zeros(0, dtype=torch.int64)
    for start in range(first, first + _MOST_ROUNDS * count, count):
        seeds = torch.arange(start, start + count)
        possible = seeds[task.optimal_returns(seeds) > 0] if isinstance(task, SolvedTask) else seeds
        if len(found := torch.cat([found, possible])) >= count:
            return found[:count]
    raise ValueError("Under 1% of the levels can be solved. Give another environment.")
