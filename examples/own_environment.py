"""An environment of your own: `--env_name examples/own_environment.py:Homing --reach 2`."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces


class Homing(gymnasium.Env[Any, Any]):
    """Steer a point to the origin. The level, which is the seed, fixes where it starts."""

    def __init__(self, *, reach: float = 1.0) -> None:
        self.reach = reach
        self.observation_space = spaces.Box(-np.inf, np.inf, (2,))
        self.action_space = spaces.Box(-0.25, 0.25, (2,))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.position, self.time = self.np_random.uniform(-self.reach, self.reach, 2), 0
        return self.position.astype(np.float32), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        self.position, self.time = self.position + action, self.time + 1
        reward = -float(np.linalg.norm(self.position))
        return self.position.astype(np.float32), reward, False, self.time == 10, {}
