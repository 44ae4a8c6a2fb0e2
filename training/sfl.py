"""Sampling for learnability (Rutherford et al., 2024)."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from envs.contract import Environment
from paired.config import SFLConfig
from paired.probing import success_rates
from paired.random_levels import RandomLevels
from paired.student import Student
from training.design_methods import of_protagonist
from training.method import Figures, Iteration, Stateful


class LearnableLevels:
    """The levels with the highest p * (1 - p) in the last search."""

    def __init__(self) -> None:
        self.levels = torch.zeros(0)
        self.age = 0  # updates since

    def keep(self, levels: Tensor, success_rate: Tensor, count: int) -> float:
        """Returns the mean learnability of those kept."""
        learnability = success_rate * (1 - success_rate)
        best = learnability.argsort(descending=True, stable=True)[:count]
        self.levels, self.age = levels[best], 0
        return float(learnability[best].mean())

    def contents(self) -> tuple[Tensor, NDArray[np.float64]]:
        return self.levels, np.full(len(self.levels), 1 / len(self.levels))

    def state_dict(self) -> dict[str, Any]:
        return dict(vars(self))

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.levels, self.age = state["levels"], state["age"]


class SFL:
    """Now and then, search many random levels. Train on the most learnable, and on new ones."""

    def __init__(
        self,
        protagonist: Student,
        levels: RandomLevels,
        probes: Environment,
        solves: Callable[[Tensor], Tensor],
        config: SFLConfig,
    ) -> None:
        self.student, self.buffer = protagonist.learner, LearnableLevels()
        self.parts: dict[str, Stateful] = {
            "agent": self.student,
            "buffer": self.buffer,
            "levels": levels,
        }
        self._protagonist, self._levels, self._config = protagonist, levels, config
        self._probes, self._solves = probes, solves

    def iterate(self) -> Iteration:
        config, slots = self._config, self._protagonist.num_slots
        searching = not len(self.buffer.levels) or self.buffer.age >= config.sfl_interval
        figures: Figures = {"learnability": self._search()} if searching else {}
        levels, kept = self._levels.sample(slots), round(config.sfl_ratio * slots)
        chosen = torch.randint(len(self.buffer.levels), (kept,), generator=self._levels.generator)
        lesson = self._protagonist.train_on(torch.cat([self.buffer.levels[chosen], levels[kept:]]))
        self.buffer.age += 1
        return Iteration(
            rollout=lesson.rollout,
            figures=of_protagonist(lesson) | figures,
            other_steps=searching * config.sfl_num_levels * config.sfl_probe_steps,
        )

    def _search(self) -> float:
        config, env = self._config, self._probes
        batches = [
            self._levels.sample(env.num_slots)
            for _ in range(config.sfl_num_levels // env.num_slots)
        ]
        rates = [
            success_rates(self.student, env, b, config.sfl_probe_steps, self._solves)
            for b in batches
        ]
        return self.buffer.keep(torch.cat(batches), torch.cat(rates), config.sfl_buffer_size)
