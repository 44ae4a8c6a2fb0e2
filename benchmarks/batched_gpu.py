"""Robust PLR at the published size in the batched loop, against JaxUED's vmapped runs.

JaxUED is timed if JAXUED_PYTHON names an interpreter that can import it, and JAXUED_EXAMPLE names
its `examples/maze_plr.py`.
"""

import os
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import torch

from benchmarks.measure import Row, rates, settings_of
from training.batched.batch import Batch
from training.batched.config import BatchConfig
from training.batched.loop import tensor_cores

# The buffer may be replayed from as soon as it has a level, so that the timed iterations are
# those of a run that is under way. Half of them replay.
ROBUST_PLR = """
    --env_name=GoalLastFewerBlocksAdversarial --ued_algo=domain_randomization --use_plr
    --no_exploratory_grad_updates --level_replay_strategy=max_mc --level_replay_temperature=0.1
    --entropy_coef=0.01 --level_replay_schedule=fixed --level_replay_rho=0
"""
ITERATIONS = 40


def run() -> Iterator[Row]:
    for runs, target in ((32, "1x, and 2M steps/s"), (1, "1x")):
        yield compare(runs, ITERATIONS, torch.device("cuda"), target)


def compare(runs: int, iterations: int, device: torch.device, target: str = "") -> Row:
    """Time so many iterations of so many runs on each side, after a warm-up."""
    settings = [settings_of(f"{ROBUST_PLR} --seed={seed}") for seed in range(runs)]
    steps, what = runs * iterations * settings[0].loop.rollout_size, f"{runs} x Robust PLR"
    with tensor_cores(BatchConfig()):
        batch = Batch(settings, device)
        batch.split(batch.iterate())
        start = time.perf_counter()
        for _ in range(iterations):
            batch.split(batch.iterate())  # As in training, the host reads every iteration.
        ours = time.perf_counter() - start
    del batch
    torch.cuda.empty_cache()
    if "JAXUED_PYTHON" not in os.environ:
        return Row(what, f"{steps / ours:,.0f} steps/s", "JaxUED was not given", "", target)
    driver = Path(__file__).with_name("time_jaxued.py")
    command = [os.environ["JAXUED_PYTHON"], driver, os.environ["JAXUED_EXAMPLE"]]
    printed = subprocess.check_output([*map(str, command), str(runs), str(iterations)], text=True)
    return rates(f"{what}, against JaxUED", steps, ours, float(printed.split()[-1]), target)
