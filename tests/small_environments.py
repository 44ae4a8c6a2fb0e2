"""Tiny Gymnasium environments whose right results can be worked out by hand."""

import gymnasium
import numpy as np
from gymnasium import spaces

NOTHING = np.zeros(1, np.float32)


class Clock(gymnasium.Env):
    """Pays `pay` on each of `length` steps, whatever the agent does."""

    observation_space = spaces.Box(0, 1, (1,))
    action_space = spaces.Discrete(2)

    def __init__(self, *, length: int = 20, pay: float = 1.0):
        self.length, self.pay = length, pay

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.level, self.time = seed, 0
        return NOTHING, {}

    def step(self, action):
        self.time += 1
        return NOTHING, self.reward(action), self.time == self.length, False, self.info()

    def reward(self, action):
        return self.pay

    def info(self):
        return {}


def generous(*, length: int = 20, pay: float = 10.0):
    return Clock(length=length, pay=pay)


def demanding(*, pay: float):
    return Clock(length=3, pay=pay)


def limited():
    return gymnasium.wrappers.TimeLimit(Clock(length=1000), 30)


class Uneven(Clock):
    """Even seeds last 3 steps and odd ones 19, so the mean return is 11."""

    def reset(self, *, seed=None, options=None):
        self.length = 19 if seed % 2 else 3
        return super().reset(seed=seed)


class Lever(Clock):
    """Action 1 pays 1, and the level's bonus arrives on the last of the 20 steps."""

    level_box = {"bonus": (0.0, 0.5)}  # noqa: RUF012
    solved_return = 11.0

    def reset(self, *, seed=None, options=None):
        self.bonus = options["level"]["bonus"]
        return super().reset(seed=seed)

    def reward(self, action):
        return float(action) + self.bonus * (self.time == self.length)


class Flagged(Clock):
    """Even seeds succeed. Only `info[key]` says so, at the end, and with `shy` only on success."""

    def __init__(self, *, key: str = "is_success", shy: bool = False):
        super().__init__(length=4, pay=-1.0)
        self.key, self.shy = key, shy

    def info(self):
        wins = self.level % 2 == 0
        return {self.key: wins} if self.time == self.length and (wins or not self.shy) else {}


class Gamble(Flagged):
    """On even seeds the last action decides. Odd seeds always fail."""

    def reward(self, action):
        self.action = action
        return 0.0

    def info(self):
        return {"success": float(self.level % 2 == 0 and self.action == 1)}


class FewLevels:
    """A generator that knows only three levels."""

    def __init__(self, task):
        pass

    def sample(self, count, generator):
        import torch

        return torch.randint(3, (count,), generator=generator)
