"""Parts that every experiment makes from its settings: seeds, the device and students."""

from enum import IntEnum

import numpy as np
import torch

from algos.a2c import A2C
from algos.acer import ACER
from algos.contract import Learner
from algos.ppo import PPO
from envs.contract import Task, is_continuous
from envs.families import resolve
from models.actor_critic import ActorCritic, build_policy
from models.pixel_encoders import chunk_size
from models.random_policy import RandomPolicy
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
        q_critic=settings.learner.algo == "acer",
        pixels=resolve(settings.env.env_name).family.pixels,
        seed=seed_for(settings.loop.seed, Stream.NETWORK, role),
    )


def random_policy(task: Task) -> RandomPolicy:
    return RandomPolicy(task.num_actions, continuous=is_continuous(task))


def make_learner(settings: Settings, task: Task, role: Role = Role.STUDENT) -> Learner:
    device, config = pick_device(settings.loop), settings.learner
    policy = make_policy(settings, task, role).to(device)
    seed = seed_for(settings.loop.seed, Stream.LEARNER, role)
    if config.algo == "acer":
        return ACER(policy, config, settings.acer, seed=seed)
    on_cpu, pixels = device.type == "cpu", resolve(settings.env.env_name).family.pixels
    return (PPO if config.algo == "ppo" else A2C)(
        policy,
        config,
        seed=seed,
        regularisers=settings.regularisers,
        encode_once=on_cpu and not pixels,
        chunk=chunk_size(settings.network) if on_cpu and pixels else None,
    )
