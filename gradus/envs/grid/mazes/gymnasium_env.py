"""The mazes as single Gymnasium environments.

After `register_mazes()`, `gymnasium.make("MultiGrid-SixteenRooms-v0")` works. Torch is imported
only when a maze is made.
"""

from typing import TYPE_CHECKING, Any, Literal

import gymnasium
import numpy as np
from gymnasium import spaces

from gradus.envs.grid.mazes.catalogue import DESIGNED, DRAWN, PERFECT_SIDES, VALIDATION
from gradus.envs.gym.observations import Arrays
from gradus.errors import InputError

if TYPE_CHECKING:
    from gradus.envs.contract import Observation


def register_mazes() -> None:
    """Register every named maze with Gymnasium. An id that is already taken is left as it is."""
    for name in (*DRAWN, *PERFECT_SIDES, *VALIDATION, *DESIGNED):
        if name not in gymnasium.registry:
            gymnasium.register(name, f"{__name__}:MazeGymEnv", kwargs={"env_name": name})


class MazeGymEnv(gymnasium.Env[dict[str, Any], int | np.int64]):
    """One maze, played by the same simulator that training uses.

    An observation has `image`, uint8 [width, height, 3] of (object, colour, state), and
    `direction`, from 0 to 3. The actions are MiniGrid's seven. `reset(seed=n)` starts the level
    that the seed n stands for in training, and a reset without a seed starts a random level.

    Args:
        env_name: The full name of a maze, or the path of a maze file.
        view: Whether the agent sees the whole grid, or only a square ahead of it.
        view_size: The side of the partial view. Both defaults are those of training on mazes.
        render_mode: With "rgb_array", `render` returns a picture of the whole maze.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012

    def __init__(
        self,
        env_name: str,
        *,
        view: Literal["full", "partial"] = "partial",
        view_size: int = 5,
        render_mode: str | None = None,
    ) -> None:
        import torch

        from gradus.envs.config import EnvConfig
        from gradus.envs.grid.mazes.tasks import maze_task

        if render_mode not in (None, "rgb_array"):
            raise InputError(f'A maze has no render mode {render_mode!r}. Use "rgb_array".')
        task = maze_task(EnvConfig(env_name=env_name, view=view, view_size=view_size))
        self._env = task.make(1, torch.device("cpu"))
        self._env.auto_reset = False  # `render` must be able to show an episode's last state.
        self.render_mode = render_mode
        self.action_space = spaces.Discrete(task.num_actions)
        image = spaces.Box(0, 255, task.observation_shapes["image"], np.uint8)
        self.observation_space = spaces.Dict({"image": image, "direction": spaces.Discrete(4)})

    def reset(
        self, *, seed: int | None = None, options: dict[str, object] | None = None
    ) -> tuple[Arrays, dict[str, object]]:
        """Start an episode. The `level` in the returned info is a seed that starts it again."""
        import torch

        super().reset(seed=seed)
        # A batch of levels is int64, and Gymnasium allows larger seeds.
        level = int(self.np_random.integers(2**31)) if seed is None else seed % 2**63
        return _as_numpy(self._env.reset(torch.tensor([level]))), {"level": level}

    def step(self, action: int | np.int64) -> tuple[Arrays, float, bool, bool, dict[str, object]]:
        import torch

        if not self.action_space.contains(int(action)):
            raise InputError(f"A maze has no action {action}. Choose one in {self.action_space}.")
        step = self._env.step(torch.tensor([int(action)]))
        terminated, truncated = bool(step.terminated), bool(step.truncated)
        return _as_numpy(step.observation), float(step.reward), terminated, truncated, {}

    def render(self) -> Any:
        return self._env.render()[0] if self.render_mode else None


def _as_numpy(observation: "Observation") -> Arrays:
    """Convert the observation of a batch of one environment to NumPy, without the batch axis."""
    return {name: part.numpy()[0].copy() for name, part in observation.items()}
