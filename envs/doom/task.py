"""Doom behind the environment contract. Of k tasks, level n is task n mod k with the seed n."""

import sys
import weakref
from collections import deque
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from envs.config import EnvConfig
from envs.contract import Observation, Step
from envs.doom.catalogue import GAME_BYTES, SCENARIOS, Variant
from envs.doom.game import ACTION_HEADS, CRASHES, Game, Outcome
from envs.memory import check_memory

MAX_RESTARTS = 10  # for each slot
_SPARE_GAMES = 32


class Games:
    """Idle games, kept because starting one takes as long as a thousand frames."""

    def __init__(self, config: EnvConfig) -> None:
        self._config = config
        self._idle: list[Game] = []
        weakref.finalize(self, _close, self._idle)

    def take(self, variant: Variant) -> Game:
        for game in self._idle:
            if game.variant == variant:
                self._idle.remove(game)
                return game
        return Game(self._config, variant)

    def give_back(self, games: list[Game]) -> None:
        self._idle += games
        _close(self._idle[:-_SPARE_GAMES])
        del self._idle[:-_SPARE_GAMES]


def _close(games: list[Game]) -> None:
    for game in games:
        game.close()


class DoomEnv:
    """An observation is `image`, RGB uint8 [slots, res_h, res_w, 3].

    There is no last frame, so every ending is `terminated`, and `truncated` too at the time limit.
    A game that dies is replaced, and its episode ends there.
    """

    def __init__(self, task: "DoomTask", num_slots: int, device: torch.device) -> None:
        self.num_slots = num_slots
        self.device = device
        self._task = task
        self._games: list[Game] = []
        self._levels = np.zeros(num_slots, dtype=np.int64)
        self._waiting: deque[int] | None = None
        self._restarts = 0
        weakref.finalize(self, task.games.give_back, self._games)

    def reset(self, levels: Tensor) -> Observation:
        for slot, level in zip(range(self.num_slots), levels.tolist(), strict=True):
            self._start(slot, level)
        self._waiting = None
        return self._observe()

    def queue(self, levels: Tensor) -> None:
        self._waiting = deque(levels.tolist())

    def step(self, action: Tensor) -> Step:
        played, names = self._levels.copy(), self._task.statistics_names
        table = np.zeros((3 + len(names), self.num_slots), dtype=np.float32)
        for slot, choice in enumerate(action.tolist()):
            try:
                outcome = self._games[slot].act(choice)
            except CRASHES as error:
                self._replace(slot, error)
                outcome = Outcome(reward=0, ended=True)
            row = (outcome.reward, outcome.ended, outcome.timed_out, *outcome.statistics)
            table[: len(row), slot] = row
            if outcome.ended:
                again = self._waiting is None
                self._start(slot, int(played[slot]) if again else self._waiting.popleft())  # type: ignore[union-attr]
        observation = self._observe()
        reward, ended, timed_out, *statistics = torch.from_numpy(table).to(self.device)
        return Step(
            observation=observation,
            last_observation=observation,
            reward=reward,
            terminated=ended.bool(),
            truncated=timed_out.bool(),
            level=torch.from_numpy(played).to(self.device),
            statistics=dict(zip(names, statistics, strict=True)),
        )

    def render(self) -> NDArray[np.uint8]:
        return np.stack([game.screen for game in self._games])

    def state_dict(self) -> dict[str, Any]:
        """The levels alone: open episodes start again."""
        return {"levels": torch.tensor(self._levels), "restarts": True}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.reset(state["levels"])

    def _start(self, slot: int, level: int) -> None:
        self._levels[slot] = level
        variant, games = self._task.variants[level % len(self._task.variants)], self._task.games
        if slot == len(self._games):
            self._games.append(games.take(variant))
        elif self._games[slot].variant != variant:
            old, self._games[slot] = self._games[slot], games.take(variant)
            games.give_back([old])
        try:
            self._games[slot].begin(level)
        except CRASHES as error:
            self._replace(slot, error)
            self._start(slot, level)

    def _replace(self, slot: int, error: Exception) -> None:
        dead = self._games[slot]
        what = f"The game of {dead.variant.name} in slot {slot} died or hung"
        self._restarts += 1
        if self._restarts > MAX_RESTARTS * self.num_slots:
            raise OSError(f"{what} once too often ({error}). Check the machine's memory.")
        print(f"Notice: {what}; its episode ends here, and it is restarted.", file=sys.stderr)
        dead.close()
        self._games[slot] = self._task.games.take(dead.variant)

    def _observe(self) -> Observation:
        frames = np.stack([game.frame for game in self._games])
        return {"image": torch.from_numpy(frames).to(self.device)}


class DoomTask:
    action_heads = ACTION_HEADS
    num_actions = ACTION_HEADS[0] * ACTION_HEADS[1]

    def __init__(self, config: EnvConfig) -> None:
        scenario = SCENARIOS[config.env_name]
        self.variants = scenario.tasks(config.task)
        self.statistics_names = scenario.statistics
        self.games = Games(config)
        self.observation_shapes: dict[str, tuple[int, ...]] = {
            "image": (config.res_h, config.res_w, 3)
        }

    def make(self, num_slots: int, device: torch.device) -> DoomEnv:
        check_memory(num_slots, GAME_BYTES, "--num_processes or the number of test episodes")
        return DoomEnv(self, num_slots, device)

    def features(self, levels: Tensor) -> dict[str, Tensor]:
        counts = torch.tensor([variant.modifications for variant in self.variants]).double()
        return {"modifications": counts[levels % len(counts)]}

    def contents(self, levels: Tensor) -> None:
        return None

    def statistics(self, levels: Tensor) -> dict[str, float | None]:
        return {}

    def as_text(self, level: Tensor) -> None:
        return None
