"""The published maze runs on one core, against the batched loop before it was compiled.

That loop is taken from the repository's history, and the two take turns on the same core.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmarks import batched_gpu
from benchmarks.measure import ROOT, Row, rates
from gradus.kernels import products
from gradus.kernels.units import Unit, unit_for

UNCOMPILED = "9cafc32"
ROLLOUT, EPOCHS = 32 * 256, 5
# The multiplications of the student's forward pass, for a history and for an observation.
_OF_HISTORY, _OF_OBSERVATION = 256 * 1024 + 256 * 64 + 32 * 8, 9 * 27 * 16 + 149 * 1024
# Each job's grid, its iterations in a turn, and its turns.
_JOBS = (
    ("**25_blocks/dr**", "25_blocks/dr", 1, 15),
    ("25_blocks/robust_plr", "25_blocks/robust_plr", 2, 10),
    ("60_blocks/accel", "60_blocks/accel", 1, 15),
    ("25_blocks/paired", "25_blocks/paired", 1, 3),
)


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder, _on_one_core():
        archive = subprocess.check_output(["git", "archive", UNCOMPILED], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        sides = (ROOT, Path(folder))
        for what, grid, iterations, turns in _JOBS:
            yield _compare(what, grid, sides, iterations, turns)
        yield _compare(
            "25_blocks/dr in float32", "25_blocks/dr", sides, 1, 5, "--precision=float32"
        )
        yield _starts(sides)
        yield from batched_gpu.compare(1, 20, torch.device("cpu"))


def _compare(
    what: str, grid: str, sides: tuple[Path, Path], iterations: int, turns: int, *flags: str
) -> Row:
    driver = [sys.executable, str(Path(__file__).with_name("time_iterations.py"))]
    timings: tuple[list[Any], list[Any]] = ([], [])
    with ExitStack() as stack:
        processes: list[Any] = []
        for side, own in zip(sides, (flags, ()), strict=True):
            command = [*driver, f"minigrid/{grid}", f"--log_dir={sides[1] / 'no-runs'}", *own]
            pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            process = subprocess.Popen(command, cwd=side, text=True, bufsize=1, **pipes)
            processes.append(stack.enter_context(process))
            processes[-1].stdout.readline()
        for _ in range(1 + turns):  # The first turn warms up.
            for process, own_timings in zip(processes, timings, strict=True):
                print(iterations, file=process.stdin)
                own_timings.append(json.loads(process.stdout.readline()))
    # The two sides draw the same random numbers, so they replay in the same iterations.
    ours, theirs = (sum(turn["seconds"] for turn in side[1:]) for side in timings)
    unit = unit_for("float32" if flags else "auto")
    row = rates(
        f"{what}, {unit.name}" if not flags else what, ROLLOUT * iterations * turns, ours, theirs
    )
    row = replace(row, peak_memory=f"{timings[0][-1]['megabytes']:,.0f} MB")
    if grid != "25_blocks/dr":
        return row
    forward = sum(
        turn["histories"] * _OF_HISTORY + turn["observations"] * _OF_OBSERVATION
        for turn in timings[0][1:]
    )
    operations = 2 * 3 * EPOCHS * forward  # A backward pass has two products for each forward one.
    target = "" if flags else "8x" if "AMX" in unit.name else "2.2x"
    return replace(row, target=target, of_limit=f"{operations / ours / _peak(unit):.0%}")


def _peak(unit: Unit) -> float:
    """The FLOP/s of a unit's fastest product, on operands that are in the cache."""
    side, rows = 512, np.arange(products.BLOCK, dtype=np.int32)
    work, right = products.make_workspace(unit, side), products.empty_right(unit, side, side)
    left = np.ones((len(rows), side), np.float32)

    def fastest(some: Any) -> float:
        job = partial(products.multiply_rows, unit, work, left, some, right)
        return min(timeit.repeat(job, number=1, repeat=5000))

    return 2 * len(rows) * side**2 / (fastest(rows) - fastest(rows[:0]))


def _starts(sides: tuple[Path, Path]) -> Row:
    """Time whole commands that train for one short rollout, once the compiled code is cached."""
    flags = "--env_name=MiniGoalLastAdversarial --ued_algo=plr --num_steps=8 --num_env_steps=256"
    times: tuple[list[float], list[float]] = ([], [])
    for _ in range(4):
        for side, taken in zip(sides, times, strict=True):
            with tempfile.TemporaryDirectory() as folder:
                command = f"-m train {flags} --batched --device=cpu --log_dir={folder}".split()
                start = time.perf_counter()
                subprocess.run([sys.executable, *command], cwd=side, check=True)
                taken.append(time.perf_counter() - start)
    ours, theirs = (statistics.median(taken[1:]) for taken in times)
    what = "A run of one short rollout, from start to end"
    return Row(what, f"{ours:.1f} s", f"{theirs:.1f} s", f"{ours - theirs:+.1f} s", "+3 s")


@contextmanager
def _on_one_core() -> Iterator[None]:
    cores, threads = os.sched_getaffinity(0), torch.get_num_threads()
    os.sched_setaffinity(0, {min(cores)})
    torch.set_num_threads(1)
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)
        torch.set_num_threads(threads)
