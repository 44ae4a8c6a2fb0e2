"""Builds everything that a run needs from its settings, before anything is written."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Protocol

import numpy as np
import torch

from algos.ppo import PPO
from envs.contract import Task
from envs.families import make_task, resolve
from level_replay import LevelSampler
from models.actor_critic import build_policy
from run_store.logs import Logs
from training.config import LoopConfig
from training.curriculum import ReplayCurriculum
from training.evaluation import evaluate
from training.idle_flags import strategies
from training.method import Method
from training.plr import PLR
from training.settings import Settings
from training.split import Split
from training.tally import Tally

Figures = dict[str, float | None]


class Experiment(Protocol):
    """A method, with the way it is tested and what it records of its curriculum."""

    @property
    def method(self) -> Method: ...

    def test(self, tally: Tally) -> Figures:
        """Figures for a row of the log."""

    def record(self, logs: Logs, tally: Tally, *, last: bool) -> None:
        """Called after every update, to write what is due beside the log."""

    def conclude(self) -> dict[str, Any]:
        """The final results."""


class Stream(IntEnum):
    """The independent random streams of a run."""

    NETWORK = 0
    LEARNER = 1
    CURRICULUM = 2
    EVALUATION = 3


def seed_for(run_seed: int, *stream: int) -> int:
    return int(np.random.SeedSequence(run_seed, spawn_key=stream).generate_state(1)[0])


def pick_device(config: LoopConfig) -> torch.device:
    gpus = 0 if config.no_cuda or config.device == "cpu" else torch.cuda.device_count()
    if config.device in ("auto", "cpu"):
        return torch.device("cuda" if gpus and torch.cuda.is_available() else "cpu")
    if int(config.device.partition(":")[2] or 0) >= gpus:
        raise ValueError(f"There is no {config.device}: torch sees {gpus} GPUs. Use --device auto.")
    return torch.device(config.device)


def is_due(update: int, interval: int) -> bool:
    """True on the first update, and then on every `interval`th."""
    return (update - 1) % interval == 0


@dataclass(frozen=True, kw_only=True)
class ReplayExperiment:
    """Training on seeded levels under a level sampler, tested on held-out seeds."""

    settings: Settings
    task: Task
    split: Split
    sampler: LevelSampler
    method: PLR

    @classmethod
    def build(cls, settings: Settings) -> "ReplayExperiment":
        loop, device = settings.loop, pick_device(settings.loop)
        split = Split.of(settings.levels)
        sampler = LevelSampler(
            split.train,
            settings.replay,
            secondary=settings.secondary,
            seed=seed_for(loop.seed, Stream.CURRICULUM),
            held_out=split.test,
        )
        task = make_task(settings.env, levels_in_use=len(sampler.levels))
        policy = build_policy(
            settings.network,
            task.observation_shapes,
            actions=task.num_actions,
            critics=settings.network.ensemble_size if "uncertainty" in strategies(settings) else 1,
            seed=seed_for(loop.seed, Stream.NETWORK),
        )
        student = PPO(
            policy.to(device),
            settings.learner,
            seed=seed_for(loop.seed, Stream.LEARNER),
            encode_once=device.type == "cpu" and not resolve(settings.env.env_name).family.pixels,
        )
        env = task.make(loop.num_processes, device)
        method = PLR(env, ReplayCurriculum(sampler), student, num_steps=loop.num_steps)
        return cls(settings=settings, task=task, split=split, sampler=sampler, method=method)

    def test(self, tally: Tally) -> Figures:
        summaries = self._play(self.settings.levels.num_test_seeds, occasion=tally.updates)
        return {
            f"{on}:{name}": x for on, figures in summaries.items() for name, x in figures.items()
        }

    def record(self, logs: Logs, tally: Tally, *, last: bool) -> None:
        levels = self.sampler.levels
        if len(levels) and (last or is_due(tally.updates, self.settings.loop.weight_log_interval)):
            weights = self.sampler.probabilities()
            logs.log_level_weights(tally.steps, levels, weights, is_buffer=self.split.train is None)

    def conclude(self) -> dict[str, Any]:
        count = self.settings.levels.final_num_test_seeds
        summaries = self._play(count, occasion=0)
        return {"num_test_seeds": count, **summaries, "test_overlap": self.split.overlap(self.task)}

    def _play(self, count: int, occasion: int) -> dict[str, Figures]:
        """Play `count` held-out levels and as many training levels, as one batch."""
        if count == 0:
            return {}
        levels = np.concatenate([self.split.test[:count], self.split.train_sample(count)])
        seed = seed_for(self.settings.loop.seed, Stream.EVALUATION, occasion)
        results = evaluate(
            self.method.student.policy, self.task, torch.from_numpy(levels), seed=seed
        )
        solvable = resolve(self.settings.env.env_name).family.solvable
        return {
            "test": results[:count].summary(solvable=solvable),
            "train_eval": results[count:].summary(solvable=solvable),
        }
