"""Scoring the levels of a batch of rollouts on the device.

The formulas are those of `level_replay`. This file gives them tensors in place of arrays, and keeps
an episode's number at its last step, so that no shape depends on how many episodes there were.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from gradus.algos.config import PPOConfig
from gradus.algos.masks import take
from gradus.envs.grid.mazes.batched import optimal_returns
from gradus.envs.grid.mazes.catalogue import Blueprint
from gradus.errors import InputError
from gradus.level_replay import Steps
from gradus.level_replay.regrets import RECORD_SCORES, SUCCESS_MEMORY, Record
from gradus.paired.student import TrainingBatch
from gradus.training.batched.buffer import RECORD_SIZE, BatchedBuffer, ScoredLevels

TensorScore = Callable[[Steps], Any]
# Two metrics [runs, steps, envs] that are not logged. The host computes its diagnostics from them.
LEVEL_IDS, SCORE_OF_LEVEL = "level_ids", "score_of_level"


class TensorSteps(Steps):
    """One run's rollout, whose fields stay tensors on their device when a score reads them."""

    def get(self, name: str) -> Any:
        return self.on_device(name)

    def on_device(self, name: str) -> Any:
        if (tensor := getattr(self, name)) is None:
            raise InputError(f"This score reads {name}, which the batched loop does not give it.")
        return tensor.double()


class _Episodes:
    """What the formulas use of `level_replay.Episodes`, for tensors [runs, steps, envs]."""

    def __init__(self, fields: dict[str, Tensor], length: Tensor) -> None:
        self.steps, self._fields, self._length = self, fields, length.long()
        self._first_step = torch.ones_like(self._length).cumsum(dim=1) - self._length

    def on_device(self, name: str) -> Tensor:
        return self._fields[name].double()

    def mean(self, per_step: Tensor) -> Tensor:
        totals = F.pad(per_step.cumsum(dim=1), (0, 0, 1, 0))
        before = totals.gather(1, self._first_step.clamp(max=per_step.shape[1]))
        return (totals[:, 1:] - before) / self._length

    def first(self, per_step: Tensor) -> Tensor:
        return per_step.gather(1, self._first_step.clamp(max=per_step.shape[1] - 1))

    def max(self, per_step: Tensor) -> Tensor:
        first = self._first_step.clamp(max=per_step.shape[1] - 1)
        return per_step.scatter_reduce(1, first, per_step, "amax").gather(1, first)


class BatchedScoring:
    """Scores each level by the mean score of the episodes that were finished on it.

    Args:
        step_scores: Each run's score of a step, or None if the strategy is one of `RECORD_SCORES`.
    """

    def __init__(
        self,
        blueprint: Blueprint,
        learners: Sequence[PPOConfig],
        step_scores: Sequence[TensorScore] | None,
    ) -> None:
        self._blueprint, self._learners, self._step_scores = blueprint, learners, step_scores

    def update_buffer(self, buffer: BatchedBuffer, batch: TrainingBatch) -> TrainingBatch:
        """Score the levels of a rollout, and offer them to the buffers of the active runs."""
        rollout = batch.rollout
        ids = buffer.ids_of(rollout.level)
        rows = buffer.rows_of(ids)
        scored = self._score(buffer, batch, ids, rows.flatten(1))
        buffer.update(scored, rollout.level[:, 0])
        score_of_level = scored.score.gather(1, rows.flatten(1)).view_as(rows)
        metrics: dict[str, Any] = {LEVEL_IDS: ids, SCORE_OF_LEVEL: score_of_level}
        metrics["buffer_fill"] = buffer.fill
        return replace(batch, level_metrics=metrics, level_ids=ids)

    def _score(
        self, buffer: BatchedBuffer, batch: TrainingBatch, ids: Tensor, rows: Tensor
    ) -> ScoredLevels:
        rollout, num_envs = batch.rollout, ids.shape[2]
        records = F.pad(buffer.records, (0, 0, 0, num_envs))
        done = rollout.done.flatten(1)

        def by_level(at_last_step: Tensor, how: str = "sum", empty: float = 0) -> Tensor:
            values = at_last_step.flatten(1).double().where(done, empty)
            return torch.full_like(records[..., 0], empty).scatter_reduce(1, rows, values, how)

        count = by_level(rollout.done)
        fields = step_fields(batch)
        episodes = _Episodes(fields, rollout.length_so_far)
        if self._step_scores is not None:
            per_step = self._score_steps(self._step_scores, fields | {"level": ids})
            mean, weight = episodes.mean(per_step), buffer.settings["max_score_coef"].view(-1, 1, 1)
            per_episode = mean + weight * (episodes.max(per_step) - mean)
        else:
            # A level's record is its best return, its last mean return, its recent successes and
            # episodes, and then its optimal return from each start direction.
            best, mean, wins, plays = records[..., :4].unbind(dim=2)
            best = best.maximum(by_level(rollout.return_so_far, "amax"))
            mean = by_level(rollout.return_so_far) / count.clamp(min=1)
            wins = SUCCESS_MEMORY * wins + by_level(fields["solved"])
            plays = SUCCESS_MEMORY * plays + count
            optimal = records[..., 4:RECORD_SIZE]
            if buffer.config.strategy == "exact_regret":
                new = optimal_returns(self._blueprint, rollout.level[:, 0].flatten(0, 1))
                optimal = torch.cat([optimal[:, :-num_envs], new.view(-1, num_envs, 4)], dim=1)
                start = episodes.first(rollout.observation["direction"]).flatten(1)[..., None]
                fields["optimal_return"] = take(optimal, rows).gather(2, start).view_as(ids)
            records = torch.cat([torch.stack([best, mean, wins, plays], dim=2), optimal], dim=2)
            record: Any = {
                "best_return": best,
                "mean_return": mean,
                "success_rate": wins / plays.clamp(min=1),
                "ever_solved": wins > 0,
            }
            record = Record(**{k: x.gather(1, rows).view_as(ids) for k, x in record.items()})
            formula: Any = RECORD_SCORES[buffer.config.strategy]
            per_episode = formula(episodes, record)

        position = torch.ones_like(rows).cumsum(dim=1)
        return ScoredLevels(
            # A run that has diverged must still give its buffer valid numbers to sort.
            score=(by_level(per_episode) / count.clamp(min=1)).nan_to_num(0, 0, 0),
            first_finish=by_level(position, "amin", empty=torch.inf),
            records=records,
        )

    def _score_steps(self, scores: Sequence[TensorScore], fields: dict[str, Tensor]) -> Tensor:
        """Call the score once for each run, so that it cannot mix the steps of two runs."""
        results = []
        for run, (score, learner) in enumerate(zip(scores, self._learners, strict=True)):
            own: dict[str, Any] = {name: tensor[run] for name, tensor in fields.items()}
            own |= {"gamma": learner.gamma, "gae_lambda": learner.trace_decay}
            results.append(score(TensorSteps(**own)))
        return torch.stack(results).double()


def step_fields(batch: TrainingBatch) -> dict[str, Tensor]:
    """What a score may read of a rollout, by the names of the fields of `Steps`."""
    rollout, targets = batch.rollout, batch.targets
    return {
        "done": rollout.done,
        "reward": rollout.reward,
        "logits": rollout.logits,
        "values": rollout.values,
        "advantage": targets.advantage,
        "td_error": targets.td_error,
        "raw_value": rollout.value,
        "episode_return": rollout.return_so_far,
        "solved": rollout.return_so_far > 0,
    }
