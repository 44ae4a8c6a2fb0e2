"""The sequential steps of a level buffer, compiled for a CPU: its draws and its admissions."""

import numpy as np

from gradus.kernels.compiling import Array, kernel, subroutine


@subroutine
def draw(last_drawn: Array, draws: Array, by_score: int, quantile: float) -> int:
    """Draw one row of a buffer as `draws.draw_in_turn` describes, and record the draw.

    Args:
        last_drawn: That of the rows which hold a level.
        draws: The number of draws so far, [1].
    """
    row, now = by_score, draws[0]
    if quantile >= 0:
        staleness = 0
        for held in range(len(last_drawn)):
            staleness += now - last_drawn[held]
        row = int(quantile * len(last_drawn))  # If no level is stale, all are equally likely.
        if staleness:
            row, left = -1, int(quantile * staleness)
            while left >= 0:
                row += 1
                left -= now - last_drawn[row]
    draws[0] = last_drawn[row] = now + 1
    return row


@kernel
def draw_in_turn(
    wanted: Array, quantile: Array, size: Array, rows: Array, last_drawn: Array, draws: Array
) -> None:
    """Change `rows`, `last_drawn` and `draws` in place, by one draw at a time."""
    for run in range(len(wanted)):
        held, count = last_drawn[run, : size[run]], draws[run : run + 1]
        for env in range(wanted.shape[1]):
            if wanted[run, env] and size[run]:
                rows[run, env] = draw(held, count, rows[run, env], quantile[run, env])


@kernel
def admit_in_turn(
    by_score_alone: bool,
    support: Array,
    contends: Array,
    new_scores: Array,
    scores: Array,
    doubled_ranks: Array,
    staleness: Array,
    owner: Array,
    log_weights: Array,
    staleness_coef: Array,
) -> None:
    """Do what `buffer._admit_in_turn` does. `support` is room for a number for each row."""
    for run in range(len(contends)):
        held, ranks, weakest = scores[run], doubled_ranks[run], -1
        for number in range(contends.shape[1]):
            if not contends[run, number]:
                continue
            if weakest < 0 and by_score_alone:
                weakest = _lowest(held)
            elif weakest < 0:
                _replay_distribution(
                    support, log_weights[run], ranks, staleness[run], staleness_coef[run]
                )
                weakest = _lowest(support)
            old, new = held[weakest], new_scores[run, number]
            if new >= old:
                held[weakest], staleness[run, weakest], owner[run, weakest] = new, 0, number + 1
                own_rank = len(held) + 1
                for row in range(len(held)):
                    below_new = np.int64(new > held[row]) - np.int64(new < held[row])
                    below_old = np.int64(old > held[row]) - np.int64(old < held[row])
                    ranks[row] += below_new - below_old
                    own_rank -= int(below_new)
                ranks[weakest], weakest = own_rank, -1


@subroutine
def _replay_distribution(
    support: Array, log_weights: Array, ranks: Array, staleness: Array, coef: float
) -> None:
    best, total, total_staleness = ranks[0], 0.0, 0.0
    for row in range(len(ranks)):
        best = min(best, ranks[row])
    for row in range(len(ranks)):
        support[row] = np.exp(log_weights[ranks[row]] - log_weights[best])
        total += support[row]
        total_staleness += staleness[row]
    for row in range(len(ranks)):
        by_score = support[row] / total
        by_staleness = staleness[row] / total_staleness if total_staleness else 1 / len(ranks)
        support[row] = by_score + coef * (by_staleness - by_score)


@subroutine
def _lowest(values: Array) -> int:
    lowest, value = 0, values[0]
    for row in range(len(values)):
        if values[row] < value:
            lowest, value = row, values[row]
    return lowest
