"""A user's own curriculum: a base to write one on, and loading it."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from algos.contract import Rollout, Targets
from envs import plugins
from level_replay.episodes import Array
from training.curriculum import Curriculum
from training.settings import Settings

_CONTRACT = ("first_levels", "peek", "advance", "observe", "state_dict", "load_state_dict")


class WeightedCurriculum:
    """Draws the training levels in proportion to `weights`.

    Override that and `observe`. Attributes that are tensors or numbers are stored in checkpoints.
    """

    def __init__(self, levels: Tensor, seed: int) -> None:
        self.levels = levels
        self._seed = seed
        self._draws = 0

    def weights(self) -> Tensor:
        """One for each of `levels`, none negative. They may change only in `observe`."""
        return torch.ones(len(self.levels))

    def observe(self, rollout: Rollout, targets: Targets) -> None:
        """Hear of a rollout that was played."""

    def places_of(self, levels: Tensor) -> Tensor:
        """Where each stands in `self.levels`."""
        order = self.levels.argsort()
        return order[torch.searchsorted(self.levels[order], levels.cpu().contiguous())]

    def probabilities(self) -> Array:
        weights = np.asarray(self.weights(), dtype=float)
        if weights.shape != self.levels.shape or not (
            weights.min() >= 0 and 0 < weights.sum() < np.inf
        ):
            raise ValueError(
                f"{type(self).__name__}.weights should give {len(self.levels)} finite numbers, "
                "none negative and not all zero."
            )
        return weights / weights.sum()

    def first_levels(self, slots: int) -> Tensor:
        levels = self.peek(slots)
        self.advance(slots)
        return levels

    def peek(self, count: int) -> Tensor:
        uniforms = np.random.Generator(np.random.PCG64(self._seed).advance(self._draws)).random(
            count
        )
        ends = self.probabilities().cumsum()
        return self.levels[torch.from_numpy(ends.searchsorted(uniforms * ends[-1], side="right"))]

    def advance(self, count: int) -> None:
        self._draws += count

    def state_dict(self) -> dict[str, Any]:
        return {k: x for k, x in vars(self).items() if type(x) in (Tensor, int, float, bool)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        vars(self).update(state)


def own_curriculum(settings: Settings, levels: Array | None, seed: int) -> Curriculum:
    spec = settings.plugins.curriculum
    if levels is None:
        raise ValueError(
            "--curriculum chooses among training seeds. Drop --train_full_distribution."
        )
    made = plugins.call(spec, torch.from_numpy(levels), seed, settings=settings.for_plugins())
    if missing := [name for name in _CONTRACT if not hasattr(made, name)]:
        raise ValueError(f"{spec} lacks {', '.join(missing)}. Derive it from WeightedCurriculum.")
    for name in _CONTRACT[:4]:
        setattr(made, name, plugins.blaming(spec, "failed")(getattr(made, name)))
    return made
