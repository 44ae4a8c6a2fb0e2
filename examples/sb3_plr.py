"""Prioritized Level Replay in Stable-Baselines3's PPO, on random mazes.

    python -m examples.sb3_plr --steps 500000 --seed 1
    python -m examples.sb3_plr --steps 500000 --seed 1 --uniform

The lines marked PLR are all that level replay adds. The same command goes on from what it saved.
It ends with the mean return on levels that were never trained on.
"""

import argparse
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium.wrappers import TransformObservation
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv

from gradus.envs.families import DESIGNED_MAZES, MAZES, MINIGRID, resolve
from gradus.envs.grid.catalogue import generators
from gradus.envs.grid.mazes.gymnasium_env import MazeGymEnv
from gradus.errors import InputError
from gradus.level_replay import LevelSampler, SamplerConfig
from gradus.level_replay.sb3 import LevelReplayCallback, LevelReplayVecEnv

RANDOM_MAZES = "GoalLastAdversarial"
NUM_ENVS = 16
FIRST_TEST_LEVEL = 2_000_000_000
PLR = SamplerConfig(
    strategy="max_mc",
    score_transform="rank",
    temperature=1.0,
    staleness_coef=0.3,
    rho=0.1,
    schedule="fixed",
    prob=0.8,
)


def main(argv: Sequence[str] | None = None) -> float:
    """Train, save, and return the mean return on held-out levels."""
    args = parse(argv)
    name = f"{args.env_name}_{'uniform' if args.uniform else 'plr'}_{args.seed}"
    model_file, sampler_file = (args.log_dir / name / f for f in ("model.zip", "sampler.json"))
    config = SamplerConfig() if args.uniform else PLR
    stock = DummyVecEnv([partial(make_env, args.env_name)] * NUM_ENVS)

    sampler = LevelSampler(range(args.levels), config, seed=args.seed)  # PLR
    envs = LevelReplayVecEnv(stock, sampler)  # PLR
    if model_file.exists():
        model = PPO.load(model_file, envs, device="cpu")
        sampler.load(sampler_file)  # PLR
    else:
        options: dict[str, Any] = {"n_steps": 128, "batch_size": 512, "n_epochs": 4}
        options |= {"learning_rate": 1e-3, "ent_coef": 0.01, "seed": args.seed, "device": "cpu"}
        model = PPO("MlpPolicy", envs, **options)
    steps_left = args.steps - model.num_timesteps
    model.learn(steps_left, LevelReplayCallback(), reset_num_timesteps=False)  # PLR
    sampler.save(sampler_file)  # PLR
    model.save(model_file)

    result = held_out_return(model, args.env_name, args.test_levels)
    print(f"{name}: mean return {result:.3f} on {args.test_levels} held-out levels")
    return result


def make_env(name: str) -> gymnasium.Env[Any, Any]:
    """One environment, whose seed chooses the level and whose observation is a flat vector."""
    found = resolve(name)
    if found.family is MINIGRID:
        return MiniGridLevels(name)
    space = gymnasium.spaces.Box(0, 1, (5 * 5 * 14,), np.float32)
    return TransformObservation(MazeGymEnv(found.name), lambda seen: one_hot(seen["image"]), space)


class MiniGridLevels(gymnasium.Env[Any, Any]):
    """A MiniGrid task of Gradus, played by the `minigrid` package. The seed chooses the level.

    The observation is the partial view, with each cell's object and state one-hot.
    """

    def __init__(self, name: str) -> None:
        self._variants = generators(resolve(name).name)
        self._playing = self._variants[0]
        self.observation_space = gymnasium.spaces.Box(0, 1, (7 * 7 * 14,), np.float32)
        self.action_space = self._playing.action_space

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._playing = self._variants[(seed or 0) % len(self._variants)]
        observation, info = self._playing.reset(seed=seed)
        return one_hot(observation["image"]), info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self._playing.step(action)
        return one_hot(observation["image"]), reward, terminated, truncated, info


def one_hot(image: Any) -> Any:
    """Encode each cell's object and state one-hot, as a flat vector."""
    objects, states = image[..., :1] == np.arange(11), image[..., 2:] == np.arange(3)
    return np.concatenate([objects, states], axis=-1, dtype=np.float32).ravel()


def held_out_return(model: PPO, env_name: str, count: int) -> float:
    """The mean return of one episode on each of `count` levels, with sampled actions."""
    envs = [make_env(env_name) for _ in range(count)]
    playing = {env: env.reset(seed=FIRST_TEST_LEVEL + i)[0] for i, env in enumerate(envs)}
    total = 0.0
    while playing:
        actions, _ = model.predict(np.stack(list(playing.values())))
        for env, action in zip(list(playing), actions, strict=True):
            playing[env], reward, terminated, truncated, _ = env.step(action)
            total += float(reward)
            if terminated or truncated:
                del playing[env]
    return total / count


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    """Read the script's flags, and refuse bad ones before any work."""
    parser = argparse.ArgumentParser("python -m examples.sb3_plr", description=__doc__)
    parser.add_argument("--env_name", default=RANDOM_MAZES, help="A maze or a MiniGrid task.")
    parser.add_argument("--steps", type=lambda text: int(float(text)), default=500_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--uniform", action="store_true", help="Draw levels uniformly instead.")
    parser.add_argument("--levels", type=int, default=1000, help="Levels to train on.")
    parser.add_argument("--test_levels", type=int, default=200, help="Levels to test on.")
    parser.add_argument("--log_dir", type=Path, default=Path("logs/sb3_plr"))
    args = parser.parse_args(argv)
    if min(args.steps, args.levels, args.test_levels) < 1:
        parser.error("--steps, --levels and --test_levels must be at least 1.")
    try:
        family = resolve(args.env_name).family
    except InputError as error:
        parser.error(str(error))
    if family not in (MINIGRID, MAZES, DESIGNED_MAZES):
        parser.error(
            f"{args.env_name} is not a maze or a MiniGrid task. See docs/reference/grids.md."
        )
    return args


if __name__ == "__main__":
    main()
