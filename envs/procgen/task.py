"""Procgen behind the environment contract."""

from collections import deque
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from envs.config import EnvConfig
from envs.contract import Observation, Step
from envs.procgen.engine import FirstStates, load_slot, make_engine
from envs.procgen.games import time_limit

NUM_ACTIONS = 15
_MOST_STATES_KEPT = 4500  # of 20 to 40 KB each


class ProcgenEnv:
    """An observation is `image`, RGB uint8 [slots, 64, 64, 3]. A level is a seed.

    The engine gives no last frame, so nothing can be valued after an ending: every one is reported
    as `terminated`, and as `truncated` too at the time limit.
    """

    def __init__(
        self,
        config: EnvConfig,
        num_slots: int,
        first_state: Callable[[int], bytes],
        device: torch.device,
    ) -> None:
        self.num_slots = num_slots
        self.device = device
        self._engine = make_engine(config, num_slots, threads=0 if device.type == "cpu" else 4)
        self._first_state = first_state
        self._limit = time_limit(config.env_name)
        self._slots = np.arange(num_slots)
        self._levels = np.zeros(num_slots, dtype=np.int64)
        self._lengths = np.zeros(num_slots, dtype=np.int64)
        self._actions = np.zeros((num_slots, self._limit), dtype=np.uint8)  # of the open episodes
        self._waiting: deque[int] | None = None

    def reset(self, levels: Tensor) -> Observation:
        for slot, level in zip(range(self.num_slots), levels.tolist(), strict=True):
            self._start(slot, level)
        self._waiting = None
        return self._observe(self._engine.observe()[1])

    def queue(self, levels: Tensor) -> None:
        self._waiting = deque(levels.tolist())

    def step(self, action: Tensor) -> Step:
        actions, played = action.cpu().numpy(), self._levels.copy()
        self._actions[self._slots, self._lengths] = actions
        self._lengths += 1
        self._engine.act(actions)
        reward, frames, done = self._engine.observe()
        truncated = self._lengths >= self._limit
        if done.any():
            for slot in np.flatnonzero(done).tolist():
                self._start(
                    slot, played[slot] if self._waiting is None else self._waiting.popleft()
                )
            frames = self._engine.observe()[1]
        observation = self._observe(frames)
        return Step(
            observation=observation,
            last_observation=observation,
            reward=self._tensor(reward),
            terminated=self._tensor(done).bool(),
            truncated=self._tensor(truncated),
            level=self._tensor(played),
        )

    def render(self) -> NDArray[np.uint8]:
        return self._engine.observe()[1]["rgb"].repeat(3, axis=1).repeat(3, axis=2)

    def state_dict(self) -> dict[str, Any]:
        """Each slot's level and its actions so far: safe to load, unlike the engine's states."""
        actions = [row[:n].tolist() for row, n in zip(self._actions, self._lengths, strict=True)]
        return {"level": self._levels.tolist(), "actions": actions}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Play the open episodes again, each starting so that all reach the present together."""
        levels, histories = state["level"], state["actions"]
        longest = max(map(len, histories))
        script = np.array(
            [[0] * (longest - len(past)) + past for past in histories], dtype=np.int64
        )
        in_range = ((script >= 0) & (script < NUM_ACTIONS)).all() and longest < self._limit
        if not (in_range and len(levels) == self.num_slots and all(0 <= n < 2**31 for n in levels)):
            raise ValueError("The stored Procgen episodes are not valid. Restore the checkpoint.")
        for time in range(longest + 1):
            for slot, past in enumerate(histories):
                if len(past) == longest - time:
                    self._start(slot, levels[slot])
                    self._actions[slot, : len(past)], self._lengths[slot] = past, len(past)
            if time < longest:
                self._engine.act(script[:, time])
        self._waiting = None

    def _start(self, slot: int, level: int) -> None:
        load_slot(self._engine, slot, self._first_state(int(level)))
        self._levels[slot], self._lengths[slot] = level, 0

    def _observe(self, frames: dict[str, Any]) -> Observation:
        return {"image": self._tensor(frames["rgb"])}

    def _tensor(self, array: NDArray[Any]) -> Tensor:
        return torch.from_numpy(array).to(self.device)


class ProcgenTask:
    num_actions = NUM_ACTIONS

    def __init__(self, config: EnvConfig, levels_in_use: int = 0) -> None:
        self.observation_shapes: dict[str, tuple[int, ...]] = {"image": (64, 64, 3)}
        self._config = config
        self._first_state = lru_cache(min(levels_in_use + 512, _MOST_STATES_KEPT))(
            FirstStates(config)
        )

    def make(self, num_slots: int, device: torch.device) -> ProcgenEnv:
        return ProcgenEnv(self._config, num_slots, self._first_state, device)

    def contents(self, levels: Tensor) -> None:
        """A state holds the seed, and a first frame is not the whole level."""

    def statistics(self, levels: Tensor) -> dict[str, float | None]:
        return {}

    def as_text(self, level: Tensor) -> None:
        """A level is only its seed."""
