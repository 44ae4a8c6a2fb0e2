"""Levels as a box of numbers: `--env_name examples/own_box.py:AnyPole --ued_algo paired`."""

from typing import Any

import gymnasium


class AnyPole(gymnasium.Wrapper[Any, Any, Any, Any]):
    """CartPole under any gravity, with any pole."""

    level_box = {"gravity": (5.0, 50.0), "half_length": (0.1, 1.0)}  # noqa: RUF012

    def __init__(self, *, seconds: int = 2) -> None:
        super().__init__(gymnasium.make("CartPole-v1", max_episode_steps=50 * seconds))
        self.solved_return = 50 * seconds

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        pole: Any = self.unwrapped
        pole.gravity, pole.length = options["level"]["gravity"], options["level"]["half_length"]
        pole.polemass_length = pole.masspole * pole.length
        return self.env.reset(seed=seed)
