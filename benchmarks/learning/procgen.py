"""PPO against Stable-Baselines3 on 50 levels of Procgen's coinrun, with the small network.

The score is the mean return of the last 100 training episodes. Neither side clips the value,
because the two libraries mean different things by that. Each keeps its own initial weights.
"""

from pathlib import Path
from typing import Any

import pandas as pd
import torch
from procgen import ProcgenGym3Env
from stable_baselines3 import PPO
from stable_baselines3.common.logger import configure
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import VecMonitor, VecNormalize
from torch import Tensor, nn

import gradus
from benchmarks.learning.comparison import Comparison
from benchmarks.pixels import StockProcgen

GAME, LEVELS, STEPS = "coinrun", 50, 204_800
NUM_ENVS, ROLLOUT, MINIBATCHES, EPOCHS = 32, 32, 4, 2
LEARNING_RATE, GAMMA, ENTROPY_COEFFICIENT = 1e-3, 0.99, 0.01


class SmallEncoder(BaseFeaturesExtractor):
    """The network of `--arch small`, written as a feature extractor for Stable-Baselines3."""

    def __init__(self, space: Any) -> None:
        super().__init__(space, features_dim=256)
        self.layers = nn.Sequential(
            nn.Conv2d(3, 16, 8, stride=4, padding=2),
            nn.ReLU(),
            nn.Conv2d(16, 32, 4, stride=2, padding=1),
            nn.ReLU(),
            nn.Flatten(),
            nn.Linear(2048, 256),
            nn.ReLU(),
        )

    def forward(self, image: Tensor) -> Tensor:
        return self.layers(image)


def in_gradus(seed: int, folder: Path) -> pd.Series:
    """Train with Gradus, drawing the levels uniformly."""
    run = gradus.train(
        env_name=GAME,
        num_train_seeds=LEVELS,
        arch="small",
        num_processes=NUM_ENVS,
        num_steps=ROLLOUT,
        num_mini_batch=MINIBATCHES,
        ppo_epoch=EPOCHS,
        lr=LEARNING_RATE,
        gamma=GAMMA,
        entropy_coef=ENTROPY_COEFFICIENT,
        clip_value_loss=False,
        num_env_steps=STEPS,
        num_test_seeds=0,
        final_num_test_seeds=0,
        seed=seed,
        log_dir=folder,
        device="cpu",
        num_threads=1,
    )
    return run.logs.set_index("step")["train:mean_episode_return"]


def in_stable_baselines(seed: int, folder: Path) -> pd.Series:
    """Train with Stable-Baselines3. Its other defaults are the same as those of Gradus."""
    torch.set_num_threads(1)
    engine = ProcgenGym3Env(
        NUM_ENVS, GAME, num_levels=LEVELS, distribution_mode="easy", rand_seed=seed, num_threads=0
    )
    model = PPO(
        "CnnPolicy",
        VecNormalize(VecMonitor(StockProcgen(engine)), norm_obs=False, gamma=GAMMA),
        policy_kwargs={"features_extractor_class": SmallEncoder, "net_arch": []},
        n_steps=ROLLOUT,
        batch_size=NUM_ENVS * ROLLOUT // MINIBATCHES,
        n_epochs=EPOCHS,
        learning_rate=LEARNING_RATE,
        gamma=GAMMA,
        ent_coef=ENTROPY_COEFFICIENT,
        vf_coef=0.25,  # Gradus gives half the squared error a weight of 0.5.
        seed=seed,
        device="cpu",
    )
    model.set_logger(configure(str(folder), ["csv"]))
    model.learn(STEPS)
    log = pd.read_csv(folder / "progress.csv", index_col="time/total_timesteps")
    return log["rollout/ep_rew_mean"]


COMPARISONS = [
    Comparison(
        name="ppo_procgen",
        title=f"PPO, {GAME}",
        steps=STEPS,
        gradus=in_gradus,
        reference=in_stable_baselines,
    )
]
