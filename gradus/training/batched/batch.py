"""A batch of runs that iterate together, and each run's own view of it."""

import math
import weakref
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.utils import vector_to_parameters

from gradus.algos.batched_ppo import BatchedPPO
from gradus.algos.compiling import map_tensors
from gradus.algos.masks import when
from gradus.config.settings import Settings
from gradus.envs.families import make_task
from gradus.envs.grid.mazes.tasks import DesignedMazeTask
from gradus.kernels import compiling
from gradus.kernels.units import unit_for
from gradus.level_replay import Steps
from gradus.level_replay.scores import LevelScores
from gradus.methods.contract import Iteration, Metrics
from gradus.methods.parts.scoring import regret_metrics
from gradus.models.actor_critic import ActorCritic
from gradus.paired.complexity import action_complexity
from gradus.training.assembly import make_policy
from gradus.training.batched.assembly import BatchBuilder
from gradus.training.batched.buffer import BatchedBuffer
from gradus.training.batched.graph import CudaGraph, check_triton
from gradus.training.batched.scores import LEVEL_IDS, SCORE_OF_LEVEL


class Batch:
    """One method, trained for several runs at once.

    Attributes:
        method: The method, whose parts have a leading run axis.
        active: Which runs `iterate` trains, [runs]. Change it in place to stop a run.
        state: By the name of each part, its tensors that training changes.
        arithmetic: How its matrix products are computed, as a run's `meta.json` records it.
    """

    def __init__(self, runs: Sequence[Settings], device: torch.device) -> None:
        if device.type == "cuda":
            check_triton()
        task = make_task(runs[0].env)
        assert isinstance(task, DesignedMazeTask)
        self.task = task
        self.arithmetic = {"products": _products(runs[0].batch.precision, device)}
        builder = BatchBuilder(runs, task, device)
        self.method, self.student = builder.method(), builder.protagonist.learner
        self.active = torch.ones(len(runs), dtype=torch.bool, device=device)
        self.parts = builder.parts
        self.state = {name: part.tensors() for name, part in self.parts.items()}
        self.learners = [part for part in self.parts.values() if isinstance(part, BatchedPPO)]
        self._policy = make_policy(runs[0], task)
        self._iterate = self.method.iterate
        if device.type == "cuda":
            method: Any = self.method
            if hasattr(method, "train"):  # The rest of its iteration is not always done.
                # A weak reference lets the graph be freed as soon as the batch is.
                train = partial(type(method).train, weakref.proxy(method))
                method.train = CudaGraph(train, self.tensors())
            else:
                self._iterate = CudaGraph(self._iterate, self.tensors())

    def tensors(self) -> list[Tensor]:
        """Every tensor that an iteration changes."""
        stored = [tensor for part in self.state.values() for tensor in part.values()]
        return stored + [learner.diverged for learner in self.learners]

    def iterate(self) -> Iteration:
        """One iteration of every active run. It does not wait for the device."""
        vars(self).pop("buffer_contents", None)
        iteration = when(self.active, self._iterate)
        assert iteration is not None
        return iteration

    def diverged(self) -> list[bool]:
        """Whether each run has a network or a loss that is no longer finite."""
        return torch.stack([learner.diverged for learner in self.learners]).any(dim=0).tolist()

    def split(self, iteration: Iteration) -> list[Iteration]:
        """Each run's part of an iteration, on the CPU, with what the tally and the log read.

        Of a rollout's levels only the first step's are there, and it has no observations.
        """
        rollout, runs = iteration.rollout, len(self.active)
        small = {
            name: getattr(rollout, name) for name in ("done", "return_so_far", "length_so_far")
        }
        small = map_tensors(Tensor.cpu, small | {"level": rollout.level[:, :1]})
        scalars: dict[str, Any] = {
            name: torch.as_tensor(value).expand(runs).tolist()
            for name, value in (*iteration.metrics.items(), *_counts(iteration).items())
            if getattr(value, "ndim", 0) <= 1
        }
        counts = {name: scalars.pop(name) for name in _counts(iteration)}
        return [
            Iteration(
                rollout=replace(rollout, observation={}, **{k: x[run] for k, x in small.items()}),
                metrics={name: x[run] for name, x in scalars.items() if not math.isnan(x[run])},
                **{name: values[run] for name, values in counts.items()},
            )
            for run in range(runs)
        ]

    def diagnostics(self, iteration: Iteration) -> list[Metrics]:
        """Each run's metrics that are computed on the host, and so only when a row is logged."""
        raw: Any = iteration.metrics
        of_runs: list[Metrics] = [{} for _ in range(len(self.active))]
        for name in filter(lambda name: name.endswith("action_complexity"), raw):
            for metrics, (action, ends) in zip(of_runs, raw[name].cpu(), strict=True):
                if not action.isnan().any():
                    metrics[name] = action_complexity(action=action.long(), done=ends.bool())
        if SCORE_OF_LEVEL not in raw:
            return of_runs
        rollout = iteration.rollout
        at_ends = rollout.done.nonzero(as_tuple=True)
        optimal = self.task.optimal_returns(rollout.level[at_ends].cpu())
        columns = [x[at_ends] for x in (raw[LEVEL_IDS], raw[SCORE_OF_LEVEL], rollout.return_so_far)]
        bounds = rollout.done.sum(dim=(1, 2)).cumsum(dim=0)[:-1].tolist()
        parts = (np.split(column.cpu().numpy(), bounds) for column in (*columns, optimal))
        for metrics, ids, score, achieved, best in zip(of_runs, *parts, strict=True):
            if not len(ids):  # No episode ended.
                continue
            distinct, first = np.unique(ids, return_index=True)
            steps = Steps(
                level=ids[None],
                done=np.ones((1, len(ids)), dtype=bool),
                episode_return=achieved[None],
                optimal_return=best[None],
            )
            metrics |= regret_metrics(LevelScores(level=distinct, score=score[first]), steps)
        return of_runs

    @cached_property
    def buffer_contents(self) -> tuple[Tensor, list[int], Tensor]:
        """The levels of all the buffers, how many each holds, and their chances of being drawn.

        They are on the CPU, and are read from the device at most once after each iteration.
        """
        buffer, levels = self.parts["buffer"], self.state["buffer"]["levels"].cpu()
        if isinstance(buffer, BatchedBuffer):
            return levels, buffer.size.tolist(), buffer.probabilities().cpu()
        runs, size = levels.shape[:2]
        alike = torch.full((runs, size), 1 / size, dtype=torch.float64)
        return levels, [size] * runs, self.state["buffer"].get("probabilities", alike).cpu()

    def policy(self, run: int) -> ActorCritic:
        """One run's protagonist as an ordinary network on the CPU, valid until the next call."""
        weights = self.student.weights[run].to("cpu", copy=True)
        vector_to_parameters(weights, self._policy.parameters())
        return self._policy


def _products(precision: str, device: torch.device) -> str:
    if compiling.runs_on(device):
        return unit_for(precision).name
    return "tf32" if precision == "auto" else "float32"


def _counts(iteration: Iteration) -> dict[str, Any]:
    return {"student_updates": iteration.student_updates, "other_steps": iteration.other_steps}


class RunView:
    """One run of a batch, in the form in which an experiment and a run folder take a method."""

    def __init__(self, batch: Batch, run: int) -> None:
        self._batch, self._run = batch, run
        self.parts = {
            name: _PartOfRun(tensors, run, batch.parts[name])
            for name, tensors in batch.state.items()
        }

    @property
    def buffer(self) -> "RunView | None":
        """An object that has the `contents` of the run's buffer, if its method has one."""
        return self if "buffer" in self._batch.parts else None

    @property
    def student(self) -> "RunView":
        """An object whose `policy` is the run's protagonist."""
        return self

    @property
    def policy(self) -> ActorCritic:
        return self._batch.policy(self._run)

    def contents(self) -> tuple[Tensor, NDArray[np.float64]] | None:
        """The levels in the run's buffer, and the probability of drawing each."""
        levels, sizes, probabilities = self._batch.buffer_contents
        run, size = self._run, sizes[self._run]
        return (levels[run, :size], probabilities[run, :size].numpy()) if size else None


class _PartOfRun:
    """Saves and loads one run's row of a part's tensors.

    A learner's weights are stored as an ordinary `policy`, which is what `eval` loads.
    """

    def __init__(self, tensors: dict[str, Tensor], run: int, part: object) -> None:
        self._rows: dict[str, Any] = {name: tensor[run] for name, tensor in tensors.items()}
        if isinstance(part, BatchedPPO):
            self._rows["policy"] = part.network.named(self._rows.pop("weights"))

    def state_dict(self) -> dict[str, Any]:
        return map_tensors(lambda row: row.to("cpu", copy=True), self._rows)

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, row in self._rows.items():
            if isinstance(row, dict):
                for key, weight in row.items():
                    weight.copy_(state[name][key])
            else:
                row.copy_(state[name])
