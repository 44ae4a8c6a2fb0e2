"""Rewards as a function of goals, so that real and relabelled steps are paid alike."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from envs.robots.config import RobotConfig
from envs.robots.contract import Vector

MOVED = 0.01  # metres
_LIFTED = 0.25


@dataclass(frozen=True, kw_only=True)
class Paid:
    reward: Vector
    success: NDArray[np.bool_]
    terminal: NDArray[np.bool_]


def pay(config: RobotConfig, *, achieved: Vector, goal: Vector, first: Vector) -> Paid:
    """For steps that led to `achieved`, [..., goal size], in an episode that began at `first`.

    A sparse task pays -1 a step and 0 on success, which ends the episode unless the task continues.
    """
    spec = config.spec
    distance = np.linalg.norm(achieved - goal, axis=-1)
    success = distance <= spec.radius
    reward = success - 1.0
    if spec.dense:
        reward = -distance if spec.dense == "distance" else np.exp(-distance)
    if config.reward_shaping_type == "state_change_bonus":
        lifted = achieved[..., 2::3].max(axis=-1) > _LIFTED
        earned = has_moved(achieved, first) if spec.bonus_for == "moving" else lifted
        reward = reward + config.reward_bonus * earned
    continues = config.continuing_task and spec.family == "gymmaze"
    return Paid(
        reward=config.reward_scalor * reward, success=success, terminal=success & (not continues)
    )


def has_moved(achieved: Vector, first: Vector) -> NDArray[np.bool_]:
    """By more than a centimetre, seen from above."""
    return np.linalg.norm(achieved[..., :2] - first[:2], axis=-1) > MOVED
