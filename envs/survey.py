"""Describing seeded levels to the analysis: how hard they are, and how they look."""

from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from envs.contract import Task


class Survey(Protocol):
    def features(self, seeds: NDArray[np.int64]) -> dict[str, NDArray[np.float64]]:
        """Measures of difficulty by name, each [seeds]. A task may have none."""

    def pictures(self, seeds: NDArray[np.int64]) -> NDArray[np.uint8]:
        """How each level starts, RGB [seeds, rows, columns, 3]."""


class PlayedSurvey:
    """Asks the task itself, and so loads torch."""

    def __init__(self, task: "Task") -> None:
        self._task = task

    def features(self, seeds: NDArray[np.int64]) -> dict[str, NDArray[np.float64]]:
        import torch

        from envs.contract import MeasurableTask

        if not isinstance(self._task, MeasurableTask):
            return {}
        return {name: x.numpy() for name, x in self._task.features(torch.tensor(seeds)).items()}

    def pictures(self, seeds: NDArray[np.int64]) -> NDArray[np.uint8]:
        import torch

        env = self._task.make(len(seeds), torch.device("cpu"))
        env.reset(torch.tensor(seeds))
        return env.render()
