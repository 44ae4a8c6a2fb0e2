"""What a run has done so far."""

from dataclasses import asdict, dataclass, field
from typing import Any

import torch

from algos.contract import Rollout
from training.evaluation import Results
from training.method import Iteration

RECENT_EPISODES = 100


@dataclass(kw_only=True)
class Tally:
    updates: int = 0  # iterations of the loop
    student_updates: int = 0
    steps: int = 0  # the student's
    other_steps: int = 0
    episodes: int = 0
    recent_returns: list[float] = field(default_factory=list)
    recent_lengths: list[float] = field(default_factory=list)

    def add(self, iteration: Iteration) -> None:
        self.updates += 1
        self.student_updates += iteration.student_updates
        self.steps += iteration.rollout.done.numel()
        self.other_steps += iteration.other_steps
        for rollout in iteration.all_rollouts or [iteration.rollout]:
            self._add_episodes(rollout)

    def _add_episodes(self, rollout: Rollout) -> None:
        self.episodes += int(rollout.done.sum())
        for recent, so_far in (
            (self.recent_returns, rollout.return_so_far),
            (self.recent_lengths, rollout.length_so_far),
        ):
            recent += so_far[rollout.done][-RECENT_EPISODES:].tolist()
            del recent[:-RECENT_EPISODES]

    def counts(self) -> dict[str, float]:
        """The columns that every loop logs."""
        return {
            "updates": self.updates,
            "total_student_grad_updates": self.student_updates,
            "total_episodes": self.episodes,
            "other_steps": self.other_steps,
        }

    def recent(self) -> Results:
        """The last training episodes that finished."""
        return Results(
            returns=torch.tensor(self.recent_returns), lengths=torch.tensor(self.recent_lengths)
        )

    def state_dict(self) -> dict[str, Any]:
        return asdict(self)

    def load_state_dict(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
