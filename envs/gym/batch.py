"""Gymnasium environments stepped one after another, as one batch."""

from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from gymnasium import Env
from numpy.typing import NDArray
from torch import Tensor

from envs.contract import Observation, Step
from envs.gym.spaces import Actuator, Observer

Begin = Callable[[Env[Any, Any], Tensor], Any]  # resets to a level, and returns the observation


class GymBatch:
    """No vector environment is involved, so nothing resets but this class."""

    def __init__(self, envs: list[Env[Any, Any]], begin: Begin, device: torch.device) -> None:
        self.num_slots = len(envs)
        self.device = device
        self._envs, self._begin = envs, begin
        self._observe = Observer(envs[0].observation_space)
        self._actuate = Actuator(envs[0].action_space)
        self._waiting: deque[Tensor] | None = None

    def reset(self, levels: Tensor) -> Observation:
        self._levels, self._waiting = levels.cpu().clone(), None
        pairs = zip(self._envs, self._levels, strict=True)
        return self._observe([self._begin(env, level) for env, level in pairs], self.device)

    def queue(self, levels: Tensor) -> None:
        self._waiting = deque(levels.cpu())

    def step(self, action: Tensor) -> Step:
        played, actions = self._levels.clone(), action.cpu().numpy()
        results = [env.step(self._actuate(a)) for env, a in zip(self._envs, actions, strict=True)]
        seen, reward, terminated, truncated, _ = map(list, zip(*results, strict=True))
        observation = last = self._observe(seen, self.device)  # a copy, before any reset
        if ended := np.flatnonzero(np.logical_or(terminated, truncated)).tolist():
            for slot in ended:
                if self._waiting is not None:
                    self._levels[slot] = self._waiting.popleft()
                seen[slot] = self._begin(self._envs[slot], self._levels[slot])
            observation = self._observe(seen, self.device)
        return Step(
            observation=observation,
            last_observation=last,
            reward=torch.from_numpy(np.array(reward, dtype=np.float32)).to(self.device),
            terminated=torch.from_numpy(np.array(terminated, dtype=bool)).to(self.device),
            truncated=torch.from_numpy(np.array(truncated, dtype=bool)).to(self.device),
            level=played.to(self.device),
        )

    def render(self) -> NDArray[np.uint8]:
        """A grey square for an environment that does not draw itself."""
        blank = np.full((32, 32, 3), 128, dtype=np.uint8)
        drawing = self._envs[0].render_mode == "rgb_array"
        return np.array([env.render() if drawing else blank for env in self._envs], dtype=np.uint8)

    def state_dict(self) -> dict[str, Any]:
        """The levels alone: open episodes start again."""
        return {"levels": self._levels.clone(), "restarts": True}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.reset(state["levels"])
