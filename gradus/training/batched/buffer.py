"""The level buffers of a batch of runs, kept on the device.

Each run's buffer does exactly what the general loop's `LevelBuffer` does under the rank transform:
equal levels share a row, every draw changes the staleness, and new levels are admitted in turn.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from gradus.algos.masks import Subset, active_runs, take
from gradus.algos.random_streams import RandomStreams, splitmix64
from gradus.envs.grid.cells import AGENT
from gradus.envs.grid.mazes.edits import face
from gradus.kernels import compiling
from gradus.level_replay import SamplerConfig
from gradus.training.batched import buffer_kernels
from gradus.training.batched.draws import draw_in_turn
from gradus.training.batched.rollout_kernel import Replays, Supply

RECORD_SIZE = 8  # Numbers that a score may keep about each level; `scores.py` says which.
_LARGEST_FUSED_BUFFER = 4096  # A GPU admits levels with the whole buffer in its registers.


@dataclass(frozen=True, kw_only=True)
class ScoredLevels:
    """A rollout's scores. The rows are the buffer's, followed by the rollout's first levels."""

    score: Tensor  # [runs, capacity + envs]
    first_finish: Tensor  # The first step * envs + env that ended an episode there, or infinity.
    records: Tensor  # [runs, capacity + envs, RECORD_SIZE]


class BatchedBuffer:
    """One buffer of mazes for each run. Its rows fill from the front.

    Args:
        configs: Each run's settings. They may differ in their real numbers, and in nothing else.
        side: The side of a maze.
        rollout_shape: The steps and the environments of a rollout.
    """

    def __init__(
        self,
        configs: Sequence[SamplerConfig],
        rng: RandomStreams,
        *,
        side: int,
        rollout_shape: tuple[int, int],
        redraw_start_direction: bool,
    ) -> None:
        self.config, self.rng, device = configs[0], rng, rng.state.device
        self._rollout_shape, self.redraws = rollout_shape, redraw_start_direction
        runs, self.capacity = len(configs), self.config.seed_buffer_size

        def zeros(dtype: torch.dtype, *shape: int) -> Tensor:
            return torch.zeros(runs, *shape, dtype=dtype, device=device)

        self.levels = zeros(torch.uint8, self.capacity, side, side)
        self.ids = zeros(torch.long, self.capacity) - 1
        self.scores = zeros(torch.float64, self.capacity)
        self.records = zeros(torch.float64, self.capacity, RECORD_SIZE)
        self.last_drawn = zeros(torch.long, self.capacity)
        self.draws, self.size = zeros(torch.long), zeros(torch.long)

        self.settings = {
            name: torch.tensor([getattr(c, name) for c in configs], dtype=torch.float64).to(device)
            for name, value in vars(self.config).items()
            if isinstance(value, float)
        }
        self.run_index = torch.arange(runs, device=device)[:, None]
        self._rows = torch.arange(self.capacity, device=device)
        # Tied levels share the mean of their ranks, so twice a rank is always a whole number.
        doubled = torch.arange(2 * self.capacity + 1, device=device).clamp(min=2).double()
        self._log_rank_weights = (2 / doubled).log() / self.settings["temperature"][:, None]
        self._multipliers = splitmix64(torch.zeros((), dtype=torch.long), -(-side * side // 4))
        self._multipliers = self._multipliers.to(device)

    def tensors(self) -> dict[str, Tensor]:
        """All the state that training changes, each [runs, ...]."""
        names = ("levels", "ids", "scores", "records", "last_drawn", "draws", "size")
        return {name: getattr(self, name) for name in names} | {"rng": self.rng.state}

    @property
    def fill(self) -> Tensor:
        """The share of each buffer's rows that hold a level, [runs]."""
        return self.size.double() / self.capacity

    @property
    def replay_chance(self) -> Tensor:
        """The probability that each run's next rollout replays levels, [runs]."""
        fill, chance = self.fill, self.settings["prob"]
        if self.config.schedule != "fixed":
            chance = chance.minimum(fill)
        return chance * ((fill > 0) & (fill >= self.settings["rho"]))

    def probabilities(self) -> Tensor:
        """The replay distribution, [runs, capacity]."""
        held = self._rows < self.size[:, None]
        return _mixture(
            self.score_probabilities(),
            (self.draws[:, None] - self.last_drawn) * held,
            held,
            self.settings["staleness_coef"],
        )

    def sample(self, count: int) -> Tensor:
        """Draw `count` levels for each active run, [runs, count, side, side]."""
        wanted = self.size.new_ones(len(self.size), count, dtype=torch.bool)
        rows, direction = _Replays(self, 1, count).choose(0, wanted)
        levels = take(self.levels, rows)
        return levels if direction is None else face(levels, direction)

    def as_source(self) -> "_Replays":
        """What a rollout of the active runs takes its next levels from."""
        return _Replays(self, *self._rollout_shape)

    def ids_of(self, levels: Tensor) -> Tensor:
        """A 63-bit hash of each of the levels [..., side, side]."""
        if self.redraws:  # This merges the agent's four codes, and keeps all others apart.
            levels = levels.clamp(max=AGENT).add_(levels.clamp(min=AGENT + 3))
        cells = levels.flatten(-2)
        words = F.pad(cells, (0, -cells.shape[-1] % 4)).contiguous().view(torch.int32)
        return words.long().mul_(self._multipliers).sum(dim=-1) & (2**63 - 1)

    def rows_of(self, ids: Tensor) -> Tensor:
        """The row of `ScoredLevels` of each step of a rollout, from ids [runs, steps, envs]."""
        known, rows = torch.cat([self.ids, ids[:, 0]], dim=1).sort(stable=True)
        found = torch.searchsorted(known, ids.flatten(1)).clamp(max=known.shape[1] - 1)
        return rows.gather(1, found).view_as(ids)

    def update(self, scored: ScoredLevels, first_levels: Tensor) -> None:
        """Rescore the held levels that were played, then offer each new level a row."""
        active, capacity = active_runs(self.size), self.capacity
        was_scored = scored.first_finish.isfinite() & active[:, None]
        alpha, held = self.settings["alpha"][:, None], was_scored[:, :capacity]
        blended = (1 - alpha) * self.scores + alpha * scored.score[:, :capacity]
        self.scores.copy_(blended.where(held, self.scores))
        self.records.copy_(scored.records[:, :capacity].where(held[..., None], self.records))

        order = scored.first_finish[:, capacity:].argsort(stable=True)
        offered = take(was_scored[:, capacity:], order)
        runs = Subset(offered.any(dim=1))
        if runs.is_empty:
            return
        new_scores = take(scored.score[:, capacity:], order)
        owner = runs.expand(self._admit(runs, *runs.take((offered, new_scores))))
        taken, newcomer = owner > 0, order.gather(1, (owner - 1).clamp(min=0))
        changed = Subset(taken.flatten())
        source = changed.take((newcomer + order.shape[1] * self.run_index).flatten())
        for table, new in (
            (self.levels, first_levels),
            (self.ids, self.ids_of(first_levels)),
            (self.scores, scored.score[:, capacity:]),
            (self.records, scored.records[:, capacity:]),
        ):
            changed.put(table.flatten(0, 1), new.flatten(0, 1)[source])
        self.last_drawn.copy_(self.draws[:, None].where(taken, self.last_drawn))
        self.size.copy_((self.size + offered.sum(dim=1)).clamp(max=capacity))

    def _admit(self, runs: Subset, offered: Tensor, new_scores: Tensor) -> Tensor:
        """Admit the newcomers in turn. Returns 1 + the newcomer that ends up in each row, or 0.

        A newcomer takes a free row. If there is none, it takes that of the level least likely to
        be replayed, provided that its own score is at least as high.
        """
        size, coef, log_weights = runs.take(
            (self.size[:, None], self.settings["staleness_coef"], self._log_rank_weights)
        )
        scores, staleness = runs.take((self.scores, self.draws[:, None] - self.last_drawn))
        owner = torch.zeros_like(staleness)

        # The first newcomers take the free rows, all at once. Those offered come first in a run.
        turn = self._rows - size
        num_free = (self.capacity - size).minimum(offered.sum(dim=1, keepdim=True))
        is_free = (turn >= 0) & (turn < num_free)
        scores = new_scores.gather(1, turn.clamp(0, offered.shape[1] - 1)).where(is_free, scores)
        staleness, owner = staleness.masked_fill(is_free, 0).double(), (turn + 1) * is_free

        contends = offered & (torch.ones_like(offered).cumsum(dim=1) > num_free)
        state = (contends, new_scores, scores, _doubled_ranks(scores), staleness, owner)
        by_score_alone = self.config.seed_buffer_priority == "score"
        if compiling.runs_on(scores.device):
            arrays = (tensor.numpy() for tensor in (*state, log_weights, coef))
            buffer_kernels.admit_in_turn(by_score_alone, np.empty(self.capacity), *arrays)
        elif scores.is_cuda and self.capacity <= _LARGEST_FUSED_BUFFER:
            from gradus.training.batched import gpu_buffer

            gpu_buffer.admit_in_turn(*state, log_weights, coef, by_score_alone=by_score_alone)
        else:
            _admit_in_turn(*state, log_weights, coef, by_score_alone)
        return owner

    def score_probabilities(self) -> Tensor:
        """The distribution by the rank of the score, [runs, capacity]."""
        free = self._rows >= self.size[:, None]
        ranks = _doubled_ranks(self.scores.masked_fill(free, -torch.inf))
        weights = self._log_rank_weights.gather(1, ranks).masked_fill(free, -torch.inf)
        return weights.softmax(dim=1).nan_to_num()


class _Replays:
    """The draws that the active runs may make during some steps, with their random numbers."""

    def __init__(self, buffer: BatchedBuffer, steps: int, envs: int) -> None:
        self._buffer, self._replaying = buffer, active_runs(buffer.size)[:, None]
        noise = buffer.rng.uniform(3, steps * envs, dtype=torch.float64)
        score_or_staleness, quantile, direction = noise.unbind(dim=1)
        cumulative = buffer.score_probabilities().cumsum(dim=1)
        by_score = torch.searchsorted(cumulative, quantile * cumulative[:, -1:], right=True)
        by_staleness = score_or_staleness < buffer.settings["staleness_coef"][:, None]

        def by_step(tensor: Tensor) -> Tensor:
            return tensor.reshape(-1, steps, envs).transpose(0, 1).contiguous()

        by_score = by_score.clamp(max=buffer.capacity - 1).masked_fill(~self._replaying, -1)
        self._by_score, self._size = by_step(by_score), buffer.size * self._replaying[:, 0]
        self._quantile = by_step(quantile.masked_fill(~by_staleness, -1))
        self._direction = by_step((4 * direction).byte())

    def on_offer(self) -> Tensor:
        return self._buffer.levels

    def choose(self, step: int, done: Tensor) -> tuple[Tensor, Tensor | None]:
        """Draw another level for each environment of a replaying run that is `done`."""
        buffer, rows = self._buffer, self._by_score[step]
        draw_in_turn(done, self._quantile[step], self._size, rows, buffer.last_drawn, buffer.draws)
        return rows, self._direction[step] if buffer.redraws else None

    def supply(self, run: int) -> Supply:
        """One run's buffer and random numbers, for its compiled rollout."""
        if not self._replaying[run]:
            return Supply()
        buffer, steps = self._buffer, len(self._by_score)
        direction = self._direction[: steps * buffer.redraws]
        replays = Replays(
            levels=buffer.levels[run].flatten(1).numpy(),
            last_drawn=buffer.last_drawn[run, : buffer.size[run]].numpy(),
            draws=buffer.draws[run : run + 1].numpy(),
            by_score=self._by_score[:, run].contiguous().numpy(),
            quantile=self._quantile[:, run].contiguous().numpy(),
            direction=direction[:, run].contiguous().numpy(),
        )
        return Supply(replays=replays)


def _admit_in_turn(
    contends: Tensor,
    new_scores: Tensor,
    scores: Tensor,
    doubled_ranks: Tensor,
    staleness: Tensor,
    owner: Tensor,
    log_weights: Tensor,
    coef: Tensor,
    by_score_alone: bool,
) -> None:
    """Let each newcomer that `contends` replace the weakest level of a full buffer, if it can.

    The buffer's `scores`, `doubled_ranks`, `staleness` and `owner` are changed in place.
    """
    all_held = torch.ones_like(scores, dtype=torch.bool)
    for number in range(contends.shape[1]):
        if by_score_alone:
            weakest = scores.argmin(dim=1, keepdim=True)
        else:
            by_score = log_weights.gather(1, doubled_ranks).softmax(dim=1)
            weakest = _mixture(by_score, staleness, all_held, coef).argmin(1, keepdim=True)
        old, new = scores.gather(1, weakest), new_scores[:, number, None]
        wins = contends[:, number, None] & (new >= old)
        new = new.where(wins, old)
        scores.scatter_(1, weakest, new)
        staleness.scatter_(1, weakest, staleness.gather(1, weakest) * ~wins)
        owner.scatter_(1, weakest, owner.gather(1, weakest).masked_fill(wins, number + 1))
        # One replacement moves every other rank by at most one, so nothing is sorted again.
        below_new = (new - scores).sign_()
        own_rank = scores.shape[1] + 1 - below_new.sum(dim=1, keepdim=True).long()
        doubled_ranks += below_new.sub_((old - scores).sign_()).long()
        doubled_ranks.scatter_(1, weakest, own_rank)


def _doubled_ranks(scores: Tensor) -> Tensor:
    """Twice the rank of each score in its row. The highest has rank 1, and ties share the mean."""
    descending = -scores
    ordered = descending.sort(dim=1).values
    return 1 + sum(torch.searchsorted(ordered, descending, right=side) for side in (False, True))  # type: ignore[return-value]


def _mixture(by_score: Tensor, staleness: Tensor, held: Tensor, coef: Tensor) -> Tensor:
    """Mix the distribution by score with that by staleness, which is uniform if none is stale."""
    weights = staleness + (held & (staleness.sum(dim=1, keepdim=True) == 0))
    by_staleness = weights.double() / weights.sum(dim=1, keepdim=True).clamp(min=1)
    return by_score.lerp(by_staleness, coef[:, None])
