"""Draws made ahead of their use, on a copy of the sampler's state.

Draw number i always consumes the same four uniforms, and fresh level number j the same one. So a
sequence of draws does not depend on how it was cut into calls, nor on how many were thrown away.
"""

from dataclasses import dataclass

import numpy as np

from level_replay.config import SamplerConfig
from level_replay.episodes import Array
from level_replay.places import NOWHERE, Places
from level_replay.scoreboard import Scoreboard
from level_replay.staleness import quantile, staleness_of
from level_replay.transforms import by_score

FRESH_SEEDS = 2**31 - 1  # fresh levels are below this


@dataclass(frozen=True, kw_only=True)
class Draws:
    level: Array  # [draws]
    place: Array  # [draws]; NOWHERE for a fresh level
    board: Array  # [draws]; the strategy that drew it, 0 for the primary


class Randomness:
    """Two seeded streams that can be read from any position."""

    def __init__(self, seed: int, held_out: Array) -> None:
        self.seed = seed
        excluded = np.unique(held_out[(held_out >= 0) & (held_out < FRESH_SEEDS)])
        self._allowed_below = excluded - np.arange(len(excluded))

    def uniforms(self, start: int, count: int) -> Array:
        """For each draw: which strategy, replay or new, score or staleness, which level."""
        return self._stream(0, 4 * start).random((count, 4))

    def fresh_levels(self, start: int, count: int) -> Array:
        """Uniform over the 31-bit seeds that are not held out."""
        allowed = FRESH_SEEDS - len(self._allowed_below)
        nth = (self._stream(1, start).random(count) * allowed).astype(np.int64)
        return nth + self._allowed_below.searchsorted(nth, side="right")

    def _stream(self, which: int, position: int) -> np.random.Generator:
        return np.random.Generator(np.random.PCG64([self.seed, which]).advance(int(position)))


def replay_chance(config: SamplerConfig, share_seen: float, *, is_buffer: bool) -> float:
    """The probability that a draw is a replay, given the share of places that hold a seen level."""
    if share_seen == 0 or share_seen < config.rho:
        return 0.0
    if config.schedule == "proportionate" or (share_seen == 1 and not is_buffer):
        return share_seen
    return config.prob


class Drawer:
    """One strategy's coming draws. It holds for as long as no score changes."""

    def __init__(self, board: Scoreboard, places: Places, config: SamplerConfig) -> None:
        self._config = board.config
        self._draws = board.draws
        self._replay_chance = 0.0
        if board.score is not None and board.seen.any():
            share_seen = float(board.seen.mean())
            self._replay_chance = replay_chance(config, share_seen, is_buffer=places.is_buffer)
        if places.is_buffer:
            self._new = np.array([NOWHERE])
        else:
            self._new = np.flatnonzero(~board.seen | (board.score is None))
        if self._replay_chance > 0:
            self._by_score = by_score(board.config, board.scores, board.seen).cumsum()
            self._staleness = staleness_of(board)

    def draw(self, uniforms: Array) -> Array:
        """Places, [draws], from three uniforms a draw."""
        replay_or_new, score_or_staleness, which = uniforms.T
        first, self._draws = self._draws, self._draws + len(uniforms)
        if self._config.strategy == "sequential":
            return self._new[np.arange(first, self._draws) % len(self._new)]

        replay = replay_or_new < self._replay_chance
        places = np.empty(len(uniforms), dtype=np.int64)
        places[~replay] = self._new[(which[~replay] * len(self._new)).astype(np.int64)]
        if self._replay_chance == 0:
            return places
        places[replay] = quantile(self._by_score, which[replay])
        if self._config.staleness_coef > 0:
            stale = replay & (score_or_staleness < self._config.staleness_coef)
            for i, (is_stale, place) in enumerate(
                zip(stale.tolist(), places.tolist(), strict=True)
            ):
                if is_stale:
                    place = places[i] = self._staleness.pick(which[i])
                self._staleness.count_draw(place)
        return places


class Lookahead:
    """The sampler's coming draws, extended on demand and consumed from the front."""

    def __init__(
        self,
        drawers: list[Drawer],
        levels: Array,
        randomness: Randomness,
        *,
        mix_coef: float,
        draws_made: int,
        fresh_made: int,
    ) -> None:
        self._drawers = drawers
        self._levels = levels
        self._randomness = randomness
        self._mix_coef = mix_coef
        self._draws_made = draws_made
        self._fresh_made = fresh_made
        self._waiting = np.zeros((3, 0), dtype=np.int64)  # level, place, board

    def peek(self, count: int) -> Draws:
        if count > self._waiting.shape[1]:
            self._extend(count - self._waiting.shape[1])
        level, place, board = self._waiting[:, :count].copy()
        return Draws(level=level, place=place, board=board)

    def take(self, count: int) -> Draws:
        draws = self.peek(count)
        self._waiting = self._waiting[:, count:]
        return draws

    def _extend(self, count: int) -> None:
        uniforms = self._randomness.uniforms(self._draws_made, count)
        board = (uniforms[:, 0] < self._mix_coef).astype(np.int64)
        place = np.empty(count, dtype=np.int64)
        for index, drawer in enumerate(self._drawers):
            place[board == index] = drawer.draw(uniforms[board == index, 1:])

        fresh = place == NOWHERE
        level = np.empty(count, dtype=np.int64)
        level[~fresh] = self._levels[place[~fresh]]
        if fresh_count := int(fresh.sum()):
            level[fresh] = self._randomness.fresh_levels(self._fresh_made, fresh_count)
        self._draws_made += count
        self._fresh_made += fresh_count
        self._waiting = np.concatenate([self._waiting, [level, place, board]], axis=1)
