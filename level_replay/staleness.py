"""Drawing by staleness, which moves with every draw."""

import math

import numpy as np

from level_replay.episodes import Array
from level_replay.places import NOWHERE
from level_replay.scoreboard import Scoreboard
from level_replay.transforms import by_staleness


class Staleness:
    """A private copy of a scoreboard's staleness. A pick costs a pass over all levels."""

    def __init__(self, board: Scoreboard) -> None:
        self._config = board.config
        self._seen = board.seen
        self._last_drawn = board.last_drawn.copy()
        self._draws = board.draws

    def pick(self, uniform: float) -> int:
        """The place at quantile `uniform` of P(staleness)."""
        weights = by_staleness(self._config, self._draws - self._last_drawn, self._seen)
        return int(quantile(weights.cumsum(), uniform))

    def count_draw(self, place: int) -> None:
        self._draws += 1
        if place != NOWHERE:
            self._last_drawn[place] = self._draws


class LinearStaleness(Staleness):
    """The same picks in O(sqrt(levels)), where the weight is the staleness itself.

    A block of levels weighs (its seen levels) * draws - (the sum of their last draws), and a draw
    changes one term of one such sum. So a pick finds a block, then a level inside it.
    """

    def __init__(self, board: Scoreboard) -> None:
        super().__init__(board)
        self._width = math.isqrt(len(self._seen))
        starts = np.arange(0, len(self._seen), self._width)
        self._block_seen = np.add.reduceat(self._seen.astype(np.int64), starts)
        self._block_last = np.add.reduceat(self._last_drawn * self._seen, starts)

    def pick(self, uniform: float) -> int:
        blocks = (self._block_seen * self._draws - self._block_last).cumsum()
        if blocks[-1] == 0:
            return super().pick(uniform)
        target = int(uniform * blocks[-1])
        block = int(blocks.searchsorted(target, side="right"))
        inside = slice(block * self._width, (block + 1) * self._width)
        levels = ((self._draws - self._last_drawn[inside]) * self._seen[inside]).cumsum()
        target -= blocks[block] - levels[-1]
        return block * self._width + int(levels.searchsorted(target, side="right"))

    def count_draw(self, place: int) -> None:
        if place != NOWHERE and self._seen[place]:
            self._block_last[place // self._width] += self._draws + 1 - self._last_drawn[place]
        super().count_draw(place)


def staleness_of(board: Scoreboard) -> Staleness:
    """The fastest copy of the board's staleness that its transform allows."""
    linear = board.config.staleness_transform == "power" and board.config.staleness_temperature == 1
    return LinearStaleness(board) if linear else Staleness(board)


def quantile(cumulative: Array, uniform: Array | float) -> Array:
    """Inverse-CDF sampling from cumulative weights. It never lands on a weight of 0."""
    return np.asarray(cumulative.searchsorted(uniform * cumulative[-1], side="right"))
