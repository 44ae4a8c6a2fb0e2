"""APPO against Sample Factory on Doom's defend the center.

The score is the mean return of the last 100 training episodes, and a step is a frame. Both sides
use GAE, because Sample Factory 2.1.1 fails with V-trace. Its normalisation of inputs and returns,
which came after the APPO paper and is not in DoomDA, is turned off.
"""

import re
import subprocess
from pathlib import Path

import pandas as pd

import gradus
from benchmarks.doom import ENV, SAMPLE_FACTORY_PYTHON
from benchmarks.learning.comparison import Comparison

FRAMES, HIDDEN_SIZE = 400_000, 128
SHARED = {
    "algo": "APPO",
    "env": ENV,
    "res_w": 64,
    "res_h": 48,
    "num_workers": 1,
    "num_envs_per_worker": 16,
    "rollout": 16,
    "recurrence": 16,
    "batch_size": 256,
    "learning_rate": 4e-4,
    "with_vtrace": False,
    "train_for_env_steps": FRAMES,
    "decorrelate_experience_max_seconds": 0,
    "set_workers_cpu_affinity": False,
    "device": "cpu",
}


def in_gradus(seed: int, folder: Path) -> pd.Series:
    """Train with Gradus, rendering at Sample Factory's resolution."""
    run = gradus.train(
        **SHARED,
        hidden_size=HIDDEN_SIZE,
        render_size="160x120",
        eval_frequency=0,
        experiment_summaries_interval=2,
        seed=seed,
        train_dir=folder,
    )
    return run.logs.set_index("step")["train:mean_episode_return"]


def in_sample_factory(seed: int, folder: Path) -> pd.Series:
    """Train with Sample Factory, and read the curve from the reports in its log."""
    flags = SHARED | {
        "encoder_conv_mlp_layers": HIDDEN_SIZE,
        "rnn_size": HIDDEN_SIZE,
        "normalize_input": False,
        "normalize_returns": False,
        "seed": seed,
        "train_dir": folder,
        "experiment": "run",
    }
    command = [SAMPLE_FACTORY_PYTHON, "-m", "sf_examples.vizdoom.train_vizdoom"]
    command += [f"--{name}={value}" for name, value in flags.items()]
    subprocess.run(command, cwd=folder, check=True)
    return curve_in_log((folder / "run/sf_log.txt").read_text())


def curve_in_log(log: str) -> pd.Series:
    """Pair each count of frames in Sample Factory's log with the mean return on the next line."""
    reports = re.findall(r"Total num frames: (\d+).*\n.*Avg episode reward: \[\(0, '(.+?)'", log)
    return pd.Series({int(frames): float(score) for frames, score in reports})


COMPARISONS = [
    Comparison(
        name="appo_doom",
        title="APPO, defend the center",
        steps=FRAMES,
        gradus=in_gradus,
        reference=in_sample_factory,
    )
]
