"""SAC and TD3 with hindsight relabelling, against Stable-Baselines3 on the Panda arm.

The score is the success rate of the deterministic policy in test episodes. Both sides relabel with
four future goals. Gradus stores those copies when an episode fails, as HiER's code does, while
Stable-Baselines3 relabels four fifths of every batch as it draws it.

PandaPush as it ships is hardly learned within 80,000 steps. So that a CPU can tell the two sides
apart, both play it with the cube and the goal drawn from smaller squares.
"""

from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import pandas as pd
import torch
from stable_baselines3 import SAC, TD3, HerReplayBuffer
from stable_baselines3.common.callbacks import EvalCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.noise import NormalActionNoise

import gradus
from benchmarks.learning.comparison import Comparison

HIDDEN_SIZES, BATCH_SIZE, LEARNING_RATE, GAMMA = [64, 64], 256, 1e-3, 0.95
ENTROPY_COEFFICIENT, ACTION_NOISE, TARGET_RATE = 0.02, 0.2, 0.02
RANDOM_STEPS, UPDATE_EVERY = 1000, 50
TESTS, TEST_EPISODES = 10, 20
PUSH_SQUARES = {"obj_xy_range": 0.05, "goal_xy_range": 0.2}  # Both sides are 0.3 m as it ships.


@dataclass(frozen=True, kw_only=True)
class Experiment:
    """One algorithm on one task, which either library can train."""

    algorithm: str
    task: str
    steps: int

    def in_gradus(self, seed: int, folder: Path) -> pd.Series:
        """Train with Gradus, without HiER's additions."""
        _load_panda_gym()
        flags = {
            "environment.task.name": self.task,
            "agent.type": self.algorithm,
            "agent.hidden_sizes": HIDDEN_SIZES,
            "agent.learning_rate": LEARNING_RATE,
            "agent.gamma": GAMMA,
            "agent.polyak": 1 - TARGET_RATE,
            "agent.sac.alpha": ENTROPY_COEFFICIENT,
            "agent.td3.act_noise": ACTION_NOISE,
            "buffer.her.goal_selection_strategy": "future",
            "buffer.her.state_check": False,
            "buffer.hier.lambda.mode": "nohier",
            "sampler.start_steps": RANDOM_STEPS,
            "trainer.init_state.type": "max",
            "trainer.batch_size": BATCH_SIZE,
            "trainer.update_after": RANDOM_STEPS,
            "trainer.update_every": UPDATE_EVERY,
            "trainer.total_timesteps": self.steps,
            "eval.freq": self.steps // TESTS,
            "eval.num_episodes": TEST_EPISODES,
            "general.seed": seed,
            "general.logdir": folder,
        }
        run = gradus.train(**flags, device="cpu", num_threads=1)
        return run.logs.set_index("step")["eval/success_rate"]

    def in_stable_baselines(self, seed: int, folder: Path) -> pd.Series:
        """Train with Stable-Baselines3. Its other defaults are the same as those of Gradus."""
        _load_panda_gym()
        torch.set_num_threads(1)
        env = gymnasium.make(self.task)
        own: dict[str, Any] = {"ent_coef": ENTROPY_COEFFICIENT}
        if self.algorithm == "td3":
            zeros = np.zeros_like(env.action_space.sample())
            own = {"action_noise": NormalActionNoise(zeros, zeros + ACTION_NOISE)}
        model = {"sac": SAC, "td3": TD3}[self.algorithm](
            "MultiInputPolicy",
            env,
            policy_kwargs={"net_arch": HIDDEN_SIZES},
            learning_rate=LEARNING_RATE,
            gamma=GAMMA,
            tau=TARGET_RATE,
            replay_buffer_class=HerReplayBuffer,
            buffer_size=self.steps,
            learning_starts=RANDOM_STEPS - 1,  # It waits for more steps than this.
            batch_size=BATCH_SIZE,
            train_freq=UPDATE_EVERY,
            gradient_steps=UPDATE_EVERY,
            seed=seed,
            device="cpu",
            **own,
        )
        tests = EvalCallback(
            make_vec_env(lambda: gymnasium.make(self.task), seed=1000 + seed),
            n_eval_episodes=TEST_EPISODES,
            eval_freq=self.steps // TESTS,
            log_path=str(folder),
            verbose=0,
        )
        model.learn(self.steps, tests)
        return pd.Series(np.mean(tests.evaluations_successes, 1), tests.evaluations_timesteps)


def _load_panda_gym() -> None:
    """Register the Panda tasks in this process, with the smaller squares for PandaPush."""
    tasks: Any = import_module("panda_gym.envs.panda_tasks")
    tasks.Push = partial(tasks.Push, **PUSH_SQUARES)


def _comparison(algorithm: str, task: str, steps: int) -> Comparison:
    experiment = Experiment(algorithm=algorithm, task=f"Panda{task}-v3", steps=steps)
    return Comparison(
        name=f"{algorithm}_{task.lower()}",
        title=f"{algorithm.upper()} with HER, Panda{task}",
        steps=steps,
        gradus=experiment.in_gradus,
        reference=experiment.in_stable_baselines,
    )


COMPARISONS = [
    _comparison(algorithm, task, steps)
    for task, steps in (("Reach", 5000), ("Push", 30_000))
    for algorithm in ("sac", "td3")
]
