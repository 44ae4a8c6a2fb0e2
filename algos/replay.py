"""Replay buffers in preallocated arrays.

A transition is one row: observation, action, next observation, reward, and 1 if it is terminal.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from algos.sum_tree import SumTree

Rows = NDArray[np.float32]
Places = NDArray[np.int64]
_LEAST_PRIORITY = 1e-6


@dataclass(frozen=True, kw_only=True)
class Transitions:
    observation: Tensor
    action: Tensor
    next_observation: Tensor
    reward: Tensor
    terminal: Tensor
    weight: Tensor | None = None  # of each row in the critics' loss

    @classmethod
    def of(cls, rows: Tensor, actions: int, weight: Tensor | None = None) -> "Transitions":
        size = (rows.shape[1] - actions - 2) // 2
        observation, action, following, rest = rows.split([size, actions, size, 2], dim=1)
        return cls(
            observation=observation,
            action=action,
            next_observation=following,
            reward=rest[:, 0],
            terminal=rest[:, 1],
            weight=weight,
        )


def as_rows(
    *,
    observation: NDArray[Any],
    action: NDArray[Any],
    next_observation: NDArray[Any],
    reward: NDArray[Any],
    terminal: NDArray[Any],
) -> Rows:
    columns = [observation, action, next_observation, reward[:, None], terminal[:, None]]
    return np.concatenate(columns, axis=1, dtype=np.float32)


class Replay:
    """First in, first out, and drawn uniformly."""

    def __init__(self, capacity: int, width: int) -> None:
        self.rows: Rows = np.zeros((capacity, width), dtype=np.float32)
        self._added = 0

    def __len__(self) -> int:
        return min(self._added, len(self.rows))

    def add(self, rows: Rows) -> Places:
        rows = rows[-len(self.rows) :]
        places = (self._added + np.arange(len(rows))) % len(self.rows)
        self.rows[places] = rows
        self._added += len(rows)
        return places

    def draw(self, count: int, rng: np.random.Generator) -> Places:
        return rng.integers(len(self), size=count)

    def state_dict(self) -> dict[str, Any]:
        return {"rows": torch.from_numpy(self.rows[: len(self)]), "added": self._added}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._added = state["added"]
        self.rows[: len(self)] = state["rows"].numpy()


class PrioritisedReplay(Replay):
    """Draws in proportion to priority ** alpha (Schaul et al., 2016). New rows get the highest."""

    def __init__(self, capacity: int, width: int, alpha: float) -> None:
        super().__init__(capacity, width)
        self._alpha = alpha
        self._tree = SumTree(capacity)
        self._highest = 1.0

    def add(self, rows: Rows) -> Places:
        places = super().add(rows)
        self._tree.set(places, self._highest)
        return places

    def draw(self, count: int, rng: np.random.Generator) -> Places:
        return self._tree.find(rng.random(count)).clip(max=len(self) - 1)

    def weights(self, places: Places, beta: float) -> Rows:
        """(N * P) ** -beta, over the largest of the batch."""
        masses = self._tree.leaves[places]
        return ((masses.min() / masses) ** beta).astype(np.float32)

    def prioritise(self, places: Places, errors: Rows) -> None:
        masses = (errors.astype(float) + _LEAST_PRIORITY) ** self._alpha
        self._highest = max(self._highest, float(masses.max()))
        self._tree.set(places, masses)

    def state_dict(self) -> dict[str, Any]:
        masses = torch.from_numpy(self._tree.leaves[: len(self)])
        return super().state_dict() | {"masses": masses, "highest": self._highest}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self._tree.set_first(state["masses"].numpy())
        self._highest = state["highest"]
