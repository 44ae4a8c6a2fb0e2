"""What every robot offers."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from envs.robots.catalogue import Cell

Vector = NDArray[np.floating[Any]]


@dataclass(frozen=True, kw_only=True)
class State:
    observation: Vector  # ends with the goal
    achieved: Vector  # what would have been the goal


@dataclass(frozen=True, kw_only=True)
class Start:
    """Where an episode's goal and object begin.

    Each coordinate is in [-1, 1], from one end of the task's own range to the other. A robot uses
    as many as it has. A maze uses the cells.
    """

    goal: Vector
    object: Vector
    cells: tuple[Cell, Cell] | None = None  # the start's and the goal's


class Robot(Protocol):
    goal_size: int  # coordinates of a `Start`
    object_size: int

    def reset(self, seed: int, start: Start | None = None) -> State:
        """Without `start`, from the task's full distribution. With one, never already solved."""

    def step(self, action: Vector) -> State: ...

    def close(self) -> None: ...


def within(low: Vector, high: Vector, coordinates: Vector) -> Vector:
    """The point of a box at those coordinates. Axes beyond them are at its centre."""
    padded = np.pad(coordinates, (0, len(low) - len(coordinates)))
    return (low + high) / 2 + padded * (high - low) / 2


def at_least(distance: float, point: Vector, other: Vector) -> Vector:
    """`point`, moved sideways from `other` if it is nearer than `distance`; along x if on it."""
    if np.linalg.norm(point - other) >= distance:
        return point
    away = (point - other)[:2]
    away = away / np.linalg.norm(away) if np.linalg.norm(away) > 1e-6 else np.array([1.0, 0.0])
    return np.concatenate([other[:2] + distance * away, point[2:]])
