"""The curriculum contract, and level replay behind it."""

from typing import Any, Protocol

import torch
from torch import Tensor

from algos.collect import LevelSource
from algos.contract import Rollout, Targets
from level_replay import LevelSampler
from training.method import Figures
from training.scoring import Scoring, regret_figures


class Curriculum(LevelSource, Protocol):
    """Hands out levels, and is shown finished rollouts."""

    def first_levels(self, slots: int) -> Tensor:
        """A level for each slot to start on."""

    def observe(self, rollout: Rollout, targets: Targets) -> None: ...

    def state_dict(self) -> dict[str, Any]: ...

    def load_state_dict(self, state: dict[str, Any]) -> None: ...


class ReplayCurriculum:
    """A `LevelSampler` in tensors. With the strategy `random` it is uniform sampling."""

    def __init__(self, sampler: LevelSampler, scoring: Scoring | None = None) -> None:
        self.sampler = sampler
        self.figures: Figures = {}  # of the last rollout
        self._scoring = scoring or Scoring()

    def first_levels(self, slots: int) -> Tensor:
        return torch.from_numpy(self.sampler.first_levels(slots))

    def peek(self, count: int) -> Tensor:
        return torch.from_numpy(self.sampler.peek(count))

    def advance(self, count: int) -> None:
        self.sampler.advance(count)

    def observe(self, rollout: Rollout, targets: Targets) -> None:
        steps = self._scoring.steps(rollout, targets)
        self.sampler.update(steps)
        self.figures = regret_figures(self.sampler, steps)

    def state_dict(self) -> dict[str, Any]:
        return self.sampler.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.sampler.load_state_dict(state)
