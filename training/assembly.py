"""Parts that every experiment makes from its settings: seeds, the device and students."""

from enum import IntEnum

import numpy as np
import torch

from algos.ppo import PPO
from envs.contract import Task
from envs.families import resolve
from models.actor_critic import ActorCritic, build_policy
from training.config import LoopConfig
from training.idle_flags import strategies
from training.settings import Settings


class Stream(IntEnum):
    """The independent random streams of a run."""

    NETWORK = 0
    LEARNER = 1
    CURRICULUM = 2
    EVALUATION = 3


class Role(IntEnum):
    STUDENT = 0
    ANTAGONIST = 1
    DESIGNER = 2


def seed_for(run_seed: int, *stream: int) -> int:
    return int(np.random.SeedSequence(run_seed, spawn_key=stream).generate_state(1)[0])


def pick_device(config: LoopConfig) -> torch.device:
    gpus = 0 if config.no_cuda or config.device == "cpu" else torch.cuda.device_count()
    if config.device in ("auto", "cpu"):
        return torch.device("cuda" if gpus and torch.cuda.is_available() else "cpu")
    if int(config.device.partition(":")[2] or 0) >= gpus:
        raise ValueError(f"There is no {config.device}: torch sees {gpus} GPUs. Use --device auto.")
    return torch.device(config.device)


def make_policy(settings: Settings, task: Task, role: Role = Role.STUDENT) -> ActorCritic:
    return build_policy(
        settings.network,
        task.observation_shapes,
        actions=task.num_actions,
        critics=settings.network.ensemble_size if "uncertainty" in strategies(settings) else 1,
        seed=seed_for(settings.loop.seed, Stream.NETWORK, role),
    )


def make_learner(settings: Settings, task: Task, role: Role = Role.STUDENT) -> PPO:
    device = pick_device(settings.loop)
    return PPO(
        make_policy(settings, task, role).to(device),
        settings.learner,
        seed=seed_for(settings.loop.seed, Stream.LEARNER, role),
        encode_once=device.type == "cpu" and not resolve(settings.env.env_name).family.pixels,
    )
