"""A Gymnasium environment as a task. A level is the seed of its `reset`."""

import json
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import gymnasium
import torch
from gymnasium import Env
from gymnasium.envs.registration import load_env_creator
from torch import Tensor

from envs import plugins
from envs.config import EnvConfig
from envs.gym.batch import GymBatch
from envs.gym.spaces import Actuator, Observer

Factory = Callable[[], Env[Any, Any]]


class GymTask:
    """An episode is solved if its return reaches the environment's `solved_return`, or else the
    `reward_threshold` that it is registered with."""

    def __init__(self, factory: Factory, sample: Env[Any, Any]) -> None:
        self._factory = factory
        observer, actuator = Observer(sample.observation_space), Actuator(sample.action_space)
        self.observation_shapes: dict[str, tuple[int, ...]] = observer.shapes
        self.pixels = observer.is_image
        self.continuous = actuator.continuous
        self.action_heads = actuator.heads
        self.num_actions = math.prod(actuator.heads)
        threshold = declared(sample, "solved_return")
        if threshold is None and sample.spec:
            threshold = sample.spec.reward_threshold
        self.solved_from = threshold

    def make(self, num_slots: int, device: torch.device) -> GymBatch:
        return GymBatch([self._factory() for _ in range(num_slots)], self._begin, device)

    def contents(self, levels: Tensor) -> None:
        return None

    def statistics(self, levels: Tensor) -> dict[str, float | None]:
        return {}

    def as_text(self, level: Tensor) -> None:
        return None

    def _begin(self, env: Env[Any, Any], level: Tensor) -> Any:
        return env.reset(seed=int(level))[0]


def declared(env: Env[Any, Any], name: str) -> Any:
    """The attribute of the environment or of one of its wrappers, or None."""
    try:
        return env.get_wrapper_attr(name)
    except AttributeError:
        return None


def factory_of(config: EnvConfig) -> Factory:
    """For an id, `module:id` where importing the module registers it, or `module:callable`."""
    name = config.env_name
    if plugins.is_plugin(name):
        attribute = name.rpartition(":")[2]
        if hasattr(plugins.module_of(name), attribute) or attribute not in gymnasium.registry:
            return partial(_own, name, json.loads(config.plugin_settings))
        name = attribute
    return partial(_registered, name)


def _own(spec: str, settings: dict[str, Any]) -> Env[Any, Any]:
    env = plugins.call(spec, settings=settings)
    if not isinstance(env, Env):
        raise ValueError(f"{spec} gave a {type(env).__name__}. Return one gymnasium.Env.")
    return env


def _registered(name: str) -> Env[Any, Any]:
    try:
        entry: Any = gymnasium.spec(name).entry_point
        creator = load_env_creator(entry) if isinstance(entry, str) else entry
        draws = "rgb_array" in getattr(creator, "metadata", {}).get("render_modes", ())
        mode: dict[str, Any] = {"render_mode": "rgb_array"} if draws else {}
        return gymnasium.make(name, disable_env_checker=True, **mode)
    except (gymnasium.error.Error, ImportError) as error:
        raise ValueError(f"Gymnasium cannot make {name}: {error}") from None
