"""The seed buffer: which newly scored levels get a place, and whose."""

from dataclasses import dataclass

import numpy as np

from level_replay.episodes import Array
from level_replay.places import Places
from level_replay.scoreboard import Scoreboard
from level_replay.transforms import by_staleness, ranks


@dataclass(frozen=True, kw_only=True)
class Newcomers:
    level: Array  # [newcomers]
    scores: Array  # [boards, newcomers]
    last_drawn: Array  # [boards, newcomers]


def admit(places: Places, boards: list[Scoreboard], newcomers: Newcomers, priority: str) -> None:
    """Give each newcomer in turn a free place, or that of the weakest level if it scores as high.

    The first board that has a score judges; the others follow it.
    """

    def seat(where: Array | int, who: slice | int) -> None:
        places.put(where, newcomers.level[who])
        for index, board in enumerate(boards):
            board.scores[where] = newcomers.scores[index, who]
            board.last_drawn[where] = newcomers.last_drawn[index, who]
            board.seen[where] = True

    judge, scores = next(
        (board, scores)
        for board, scores in zip(boards, newcomers.scores, strict=True)
        if board.score is not None
    )
    free = np.flatnonzero(~judge.seen)[: len(scores)]
    seat(free, slice(len(free)))
    if len(free) == len(scores):
        return

    standing = _standing_of(judge, priority)
    weakest = standing.weakest()
    for who in range(len(free), len(scores)):  # in sequence: each eviction moves the next
        evicted_score = judge.scores[weakest]
        if scores[who] >= evicted_score:
            seat(weakest, who)
            standing.replaced(weakest, evicted_score)
            weakest = standing.weakest()


class Standing:
    """Finds the level of a full buffer that has the lowest replay probability."""

    def __init__(self, board: Scoreboard) -> None:
        self._board = board

    def weakest(self) -> int:
        return int(self._board.probabilities().argmin())

    def replaced(self, place: int, old_score: float) -> None:
        """Hear that the level at `place`, which had `old_score`, has made way for another."""


class ScoreStanding(Standing):
    """Finds the level that has the lowest score."""

    def weakest(self) -> int:
        return int(self._board.scores.argmin())


class RankStanding(Standing):
    """`Standing` under the rank transform, with ranks corrected after each change, not sorted."""

    def __init__(self, board: Scoreboard) -> None:
        super().__init__(board)
        self._doubled_ranks = (2 * ranks(board.scores)).astype(np.int64)  # ties make halves
        doubled = np.arange(2 * len(board.scores) + 1).clip(min=2)
        self._weight_of = (2 / doubled) ** (1 / board.config.temperature)

    def weakest(self) -> int:
        board, coef = self._board, self._board.config.staleness_coef
        weights = self._weight_of.take(self._doubled_ranks)
        total = weights.sum()
        if total == 0:  # many levels tie at the top, and their weights underflow
            return super().weakest()
        weights *= (1 - coef) / total
        if coef > 0:
            weights += coef * by_staleness(board.config, board.staleness, board.seen)
        return int(weights.argmin())

    def replaced(self, place: int, old_score: float) -> None:
        scores = self._board.scores
        below, not_above = scores < scores[place], scores <= scores[place]
        change = below.view(np.int8) + not_above.view(np.int8)
        change -= (scores < old_score).view(np.int8) + (scores <= old_score).view(np.int8)
        self._doubled_ranks += change
        self._doubled_ranks[place] = (
            2 * len(scores) + 1 - np.count_nonzero(below) - np.count_nonzero(not_above)
        )


def _standing_of(board: Scoreboard, priority: str) -> Standing:
    if priority == "score":
        return ScoreStanding(board)
    return RankStanding(board) if board.config.score_transform == "rank" else Standing(board)
