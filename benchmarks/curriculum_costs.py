"""The share of an iteration that the curricula of the newer methods take.

The gap between two whole runs is lost in the machine's drift, so the calls inside an iteration are
timed. All the time that is not spent in `REQUIRED` counts as the curriculum's.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any
from unittest.mock import patch

import numpy as np
import torch

from benchmarks.measure import Row
from gradus.algos.ppo import PPO
from gradus.config.command_lines import settings_from
from gradus.config.settings import Settings
from gradus.envs.contract import close, num_parameters
from gradus.experiments.grids import GridConfig, trials
from gradus.level_replay import Steps
from gradus.methods import alp_gmm
from gradus.methods.contract import Method
from gradus.methods.degen import DEGen
from gradus.methods.parts.level_buffer import LevelBuffer
from gradus.methods.traced import TransitionLearner
from gradus.paired.student import Student
from gradus.paired.teacher import Teacher
from gradus.training.batched.batch import Batch
from gradus.training.batched.student import BatchedStudent
from gradus.training.on_policy.design_assembly import build_method
from gradus.training.on_policy.design_experiment import DesignExperiment

# The rollouts and the networks that the papers require.
REQUIRED = (
    (Student, "play"),
    (BatchedStudent, "play"),
    (PPO, "compute_returns"),
    (PPO, "update"),
    (TransitionLearner, "learn"),
    (DEGen, "_play"),
    (Teacher, "learn"),
)
# A rollout calls these to draw its next levels, which is the curriculum's work.
DRAWS = (
    (LevelBuffer, "peek"),
    (LevelBuffer, "advance"),
    (alp_gmm.Teacher, "peek"),
)
# ALP-GMM fits its mixture after the next episode, which is when it costs the most.
EARLIER_EPISODES = 99_999
ALWAYS_REPLAYING = {"level_replay_prob": 1}
EXACT_REGRET, EXACT_REGRET_ITERATIONS = "minigrid/25_blocks/exact_regret", 6
# Each has a name, a published grid, changes to that grid, and the number of iterations to time.
JOBS: tuple[tuple[str, str, dict[str, Any], int], ...] = (
    ("exact regret, in the general loop", EXACT_REGRET, {}, EXACT_REGRET_ITERATIONS),
    ("TRACED on mazes", "minigrid/traced", ALWAYS_REPLAYING, 2),
    ("DEGen, 32 environments", "minigrid/degen", {"num_processes": 32}, 1),
    ("TRACED on the walker", "bipedal/traced", ALWAYS_REPLAYING, 1),
    ("ACCEL on the walker", "bipedal/accel", ALWAYS_REPLAYING, 1),
    ("ALP-GMM on the walker, with a fit", "bipedal/alp_gmm", {}, 1),
)


class Stopwatch:
    """Charges the time inside a `with` block to the innermost timed call, or to the curriculum."""

    def __init__(self) -> None:
        self.seconds = {"curriculum": 0.0, "required": 0.0}
        self._account, self._since, self._patches = "curriculum", 0.0, ExitStack()

    def __enter__(self) -> "Stopwatch":
        for account, calls in (("required", REQUIRED), ("curriculum", DRAWS)):
            for owner, name in calls:
                timed = self.charged_to(account, getattr(owner, name))
                self._patches.enter_context(patch.object(owner, name, timed))
        self._since = time.perf_counter()
        return self

    def __exit__(self, *error: object) -> None:
        self._switch_to("curriculum")
        self._patches.close()

    def charged_to(self, account: str, function: Callable[..., Any]) -> Callable[..., Any]:
        """Wrap a function, so that its time goes to `account`."""

        def timed(*args: Any, **keywords: Any) -> Any:
            outer = self._switch_to(account)
            try:
                return function(*args, **keywords)
            finally:
                self._switch_to(outer)

        return timed

    def _switch_to(self, account: str) -> str:
        now, previous = time.perf_counter(), self._account
        self.seconds[previous] += now - self._since
        self._account, self._since = account, now
        return previous


def run() -> Iterator[Row]:
    # This buffer is not filled first, because its tensors have fixed shapes.
    changes = {"level_replay_schedule": "fixed", "level_replay_rho": 0}
    batch = Batch([_settings(EXACT_REGRET, changes)], torch.device("cpu"))
    batch.iterate()  # This warms the process up.
    yield _row("exact regret, batched", batch.iterate, EXACT_REGRET_ITERATIONS)

    for name, grid, changes, iterations in JOBS:
        settings = _settings(grid, changes)
        experiment = DesignExperiment(settings, build_method)
        _skip_ahead(experiment, settings)
        yield _row(name, experiment.method.iterate, iterations)
        close(experiment.task)


def _settings(grid: str, changes: dict[str, Any]) -> Settings:
    (flags,) = trials(GridConfig(json=grid))
    return settings_from({**flags, **changes, "device": "cpu", "test_env_names": ""})


def _skip_ahead(experiment: DesignExperiment[Method], settings: Settings) -> None:
    """Give a method the full buffer, or the long history, that it has later in a run."""
    parts: Any = experiment.method.parts
    task: Any = experiment.task
    rng = np.random.default_rng(0)
    if "buffer" in parts:
        levels = task.to_editable(torch.arange(settings.replay.seed_buffer_size))[None]
        ids = parts["buffer"].ids_of(levels)
        low = rng.uniform(0, 1e-3, ids.shape)  # Low scores make new levels evict these.
        scored = Steps(
            level=ids, done=low >= 0, advantage=low, optimal_return=low, episode_return=0 * low
        )
        full = LevelBuffer(settings.replay, seed=0)
        full.update(scored, levels)
        parts["buffer"].load_state_dict(full.state_dict())
    elif "curriculum" in parts:
        history = torch.from_numpy(rng.random((EARLIER_EPISODES, num_parameters(task) + 1)))
        parts["curriculum"].update(history, 30 * history[:, -1] - 120)


def _row(name: str, iterate: Callable[[], object], iterations: int) -> Row:
    with Stopwatch() as watch:
        for _ in range(iterations):
            iterate()
    own, whole = watch.seconds["curriculum"] / iterations, sum(watch.seconds.values()) / iterations
    in_ms = f"{1000 * own:,.0f} ms", f"{1000 * whole:,.0f} ms"
    return Row(f"The curriculum of {name}", *in_ms, f"{own / whole:.1%}", "10%")
