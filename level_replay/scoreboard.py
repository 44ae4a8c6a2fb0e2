"""What one strategy knows about each level."""

from typing import Any

import numpy as np

from level_replay.config import PriorityConfig
from level_replay.episodes import Array
from level_replay.places import NOWHERE
from level_replay.scores import Score
from level_replay.transforms import replay_probabilities


class Scoreboard:
    """Scores and staleness by place. Without a `score`, every level is as likely as any other."""

    def __init__(self, config: PriorityConfig, score: Score | None, size: int) -> None:
        self.config = config
        self.score = score
        self.scores = np.zeros(size)
        self.seen = np.zeros(size, dtype=bool)
        self.last_drawn = np.zeros(size, dtype=np.int64)  # `draws` just after a level's last draw
        self.draws = 0

    @property
    def staleness(self) -> Array:
        return self.draws - self.last_drawn

    def probabilities(self) -> Array:
        """The replay distribution, [places]."""
        if self.score is None:
            return self.seen / max(1, self.seen.sum())
        return replay_probabilities(
            self.config, scores=self.scores, seen=self.seen, staleness=self.staleness
        )

    def count_draws(self, places: Array) -> None:
        """Age every level by these draws, in order. A fresh level is drawn from NOWHERE."""
        known = np.flatnonzero(places != NOWHERE)
        np.maximum.at(self.last_drawn, places[known], self.draws + 1 + known)
        self.draws += len(places)

    def rescore(self, places: Array, scores: Array, alpha: float) -> None:
        self.scores[places] = (1 - alpha) * self.scores[places] + alpha * scores
        self.seen[places] = True

    def state_dict(self) -> dict[str, Any]:
        return {
            "scores": self.scores.tolist(),
            "seen": self.seen.tolist(),
            "last_drawn": self.last_drawn.tolist(),
            "draws": self.draws,
            "score": self.score.state_dict() if self.score else {},
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.scores[:] = state["scores"]
        self.seen[:] = state["seen"]
        self.last_drawn[:] = state["last_drawn"]
        self.draws = state["draws"]
        if self.score:
            self.score.load_state_dict(state["score"])
