"""Robust PLR at the published size in the batched loop, against JaxUED's vmapped runs.

JaxUED is timed if JAXUED_PYTHON names an interpreter that can import it, and JAXUED_EXAMPLE names
its `examples/maze_plr.py`.
"""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import torch

from benchmarks.measure import Row, rates, settings_of
from gradus.training.launch import train_command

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
        yield from compare(runs, ITERATIONS, torch.device("cuda"), target)


def compare(runs: int, iterations: int, device: torch.device, target: str = "") -> Iterator[Row]:
    """Time so many iterations of so many runs on each side, after one that warms up.

    Our side is whole runs, with their logs and checkpoints. JaxUED's logs nothing.
    """
    steps, peer = runs * iterations * settings_of(ROBUST_PLR).loop.rollout_size, None
    if "JAXUED_PYTHON" in os.environ:
        driver = Path(__file__).with_name("time_jaxued.py")
        command = [os.environ["JAXUED_PYTHON"], driver, os.environ["JAXUED_EXAMPLE"], runs]
        printed = subprocess.check_output([*map(str, command), str(iterations)], text=True)
        peer = float(printed.split()[-1])
    for logged, interval in (("every iteration", 1), (f"every {iterations}th", iterations)):
        what, ours = (
            f"{runs} x Robust PLR, logged {logged}",
            _seconds(runs, iterations, interval, device),
        )
        if peer is None:
            yield Row(what, f"{steps / ours:,.0f} steps/s", "JaxUED was not given", "", target)
        else:
            yield rates(f"{what}, against JaxUED", steps, ours, peer, target)


def _seconds(runs: int, iterations: int, log_interval: int, device: torch.device) -> float:
    """The time between two rows of a run's log. It leaves out the start, the end and all tests."""
    size = settings_of(ROBUST_PLR).loop.rollout_size
    with tempfile.TemporaryDirectory() as folder:
        flags = f"{ROBUST_PLR} --num_env_steps={(iterations + 2) * size} --device={device}"
        flags += f" --log_interval={log_interval} --weight_log_interval={log_interval}"
        flags += f" --test_interval=0 --log_dir={folder} --batched --num_runs={runs} --xpid=run"
        list(train_command(flags.split()))
        log = pd.read_csv(Path(folder, f"run_{runs - 1}", "logs.csv"), index_col="updates")
    torch.cuda.empty_cache()
    return log["_time"][iterations + 1] - log["_time"][1]
