"""Zero-shot tests of a run's policy on a list of environments."""

from dataclasses import replace

import torch

from algos.contract import Actor
from envs.contract import Task
from envs.families import make_task, resolve_all
from training.evaluation import evaluate_together
from training.method import Figures
from training.settings import Settings
from training.split import seed_range


class TransferSuite:
    """The named environments, seen as the run's policy sees, on the run's first held-out seeds."""

    def __init__(self, settings: Settings, own_task: Task, names: str, episodes: int) -> None:
        seeds = seed_range("test_start_level", settings.levels.test_start_level, episodes)
        self.levels = torch.from_numpy(seeds)
        self.tasks: dict[str, Task] = {}
        for env in resolve_all(names):
            task = self.tasks[env.name] = make_task(replace(settings.env, env_name=env.name))
            theirs, ours = (
                next(iter(each.observation_shapes.values())) for each in (task, own_task)
            )
            if task.num_actions != own_task.num_actions and theirs == ours:
                raise ValueError(f"{env.name} has other actions than the policy. Leave it out.")
            if theirs != ours:
                raise ValueError(
                    f"{env.name} is observed as {theirs}, but the policy reads {ours}. "
                    "Test on environments of that kind and size, or train with --view partial."
                )

    def scores(self, policy: Actor, *, seed: int, deterministic: bool = False) -> Figures:
        """`solved_rate:<name>` and `test_returns:<name>` for each environment."""
        results = evaluate_together(
            policy, list(self.tasks.values()), self.levels, seed=seed, deterministic=deterministic
        )
        figures: Figures = {}
        for name, result in zip(self.tasks, results, strict=True):
            summary = result.summary_for(self.tasks[name])
            if "success_rate" in summary:
                figures[f"solved_rate:{name}"] = summary["success_rate"]
            figures[f"test_returns:{name}"] = summary["mean_episode_return"]
        return figures
