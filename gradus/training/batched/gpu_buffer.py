"""The Triton version of `buffer_kernels.py`: a level buffer's draws and admissions on a GPU."""

import triton
import triton.language as tl
from torch import Tensor

LARGEST_BLOCK = 4096  # The time to compile the kernel grows quickly with its block.
_ENV_BLOCK = 32


@triton.jit
def draw_kernel(
    wanted: tl.tensor,
    quantile: tl.tensor,
    size: tl.tensor,
    rows: tl.tensor,
    last_drawn: tl.tensor,
    draws: tl.tensor,
    ENVS: tl.constexpr,
    CAPACITY: tl.constexpr,
    BLOCK: tl.constexpr,
    ENV_BLOCK: tl.constexpr,
) -> None:
    """One program makes the draws of one run, and reads its buffer a block at a time."""
    run, env = tl.program_id(0).to(tl.int64), tl.arange(0, ENV_BLOCK)
    own, own_rows = last_drawn + run * CAPACITY, rows + run * ENVS
    filled, count = tl.load(size + run), tl.load(draws + run)
    for first_env in range(0, ENVS, ENV_BLOCK):
        at, real = run * ENVS + first_env + env, first_env + env < ENVS
        waiting = (tl.load(wanted + at, mask=real, other=0) != 0) & (filled > 0)
        points, by_score = tl.load(quantile + at, mask=real), tl.load(rows + at, mask=real)
        turn = tl.min(tl.where(waiting, env, ENV_BLOCK))
        while turn < ENV_BLOCK:
            # The draws by score up to the next one by staleness are made together.
            turn = tl.min(tl.where(waiting & (points >= 0), env, ENV_BLOCK))
            now = waiting & (env < turn)
            tl.atomic_max(own + by_score, count + tl.cumsum(now.to(tl.int64), 0), now, "relaxed")
            count += tl.sum(now.to(tl.int64))
            tl.debug_barrier()
            if turn < ENV_BLOCK:
                point = tl.sum(tl.where(env == turn, points, 0))
                chosen = _by_staleness(own, filled, count, point, CAPACITY, BLOCK)
                count += 1
                tl.store(own_rows + first_env + turn, chosen)
                tl.atomic_max(own + chosen, count, sem="relaxed")
            waiting &= env > turn
    tl.debug_barrier()
    tl.store(draws + run, count)


@triton.jit
def _by_staleness(
    own: tl.tensor,
    filled: tl.tensor,
    count: tl.tensor,
    point: tl.tensor,
    CAPACITY: tl.constexpr,
    BLOCK: tl.constexpr,
) -> tl.tensor:
    """The row at the quantile `point` of the staleness, which is uniform if no row is stale."""
    total, below = count * 0, count * 0
    for first in range(0, CAPACITY, BLOCK):
        row = first + tl.arange(0, BLOCK)
        total += tl.sum(count - tl.load(own + row, row < filled, count, cache_modifier=".cg"))
    left = (point * total.to(tl.float64)).to(tl.int64)
    for first in range(0, CAPACITY, BLOCK):
        row = first + tl.arange(0, BLOCK)
        staleness = count - tl.load(own + row, row < filled, count, cache_modifier=".cg")
        below += tl.sum((tl.cumsum(staleness, axis=0) <= left).to(tl.int64))
        left -= tl.sum(staleness)
    return tl.where(total == 0, (point * filled.to(tl.float64)).to(tl.int64), below)


@triton.jit
def admit_kernel(
    contends: tl.tensor,
    new_scores: tl.tensor,
    scores: tl.tensor,
    doubled_ranks: tl.tensor,
    staleness: tl.tensor,
    owner: tl.tensor,
    log_weights: tl.tensor,
    staleness_coef: tl.tensor,
    BY_SCORE_ALONE: tl.constexpr,
    ENVS: tl.constexpr,
    CAPACITY: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """One program admits the newcomers of one run. Of the buffer, it writes only `owner`."""
    run, row = tl.program_id(0).to(tl.int64), tl.arange(0, BLOCK)
    at, real = run * CAPACITY + row, row < CAPACITY
    held, stale = tl.load(scores + at, real, other=0), tl.load(staleness + at, real, other=0)
    ranks, coef = tl.load(doubled_ranks + at, real).to(tl.int32), tl.load(staleness_coef + run)
    owners = tl.load(owner + at, real).to(tl.int32)
    weakest = tl.full([], -1, tl.int32)
    for number in range(ENVS):
        if tl.load(contends + run * ENVS + number) != 0:
            if weakest < 0:
                support = held
                if not BY_SCORE_ALONE:
                    logs = tl.load(
                        log_weights + run * (2 * CAPACITY + 1) + ranks, real, -float("inf")
                    )
                    by_score = tl.exp(logs - tl.max(logs))
                    by_score /= tl.sum(by_score)
                    weights = tl.where(tl.sum(stale) == 0, real.to(tl.float64), stale)
                    support = by_score + coef * (weights / tl.sum(weights) - by_score)
                weakest = tl.argmin(tl.where(real, support, float("inf")), axis=0)
            is_weakest = row == weakest
            old, new = (
                tl.sum(tl.where(is_weakest, held, 0)),
                tl.load(new_scores + run * ENVS + number),
            )
            if new >= old:
                held, stale = tl.where(is_weakest, new, held), tl.where(is_weakest, 0, stale)
                owners = tl.where(is_weakest, number + 1, owners)
                below_new = tl.where(real, (new > held).to(tl.int32) - (new < held).to(tl.int32), 0)
                ranks += below_new - (old > held).to(tl.int32) + (old < held).to(tl.int32)
                ranks = tl.where(is_weakest, CAPACITY + 1 - tl.sum(below_new), ranks)
                weakest = tl.full([], -1, tl.int32)
    tl.store(owner + at, owners, mask=real)


def draw_in_turn(
    wanted: Tensor, quantile: Tensor, size: Tensor, rows: Tensor, last_drawn: Tensor, draws: Tensor
) -> None:
    """Launch the kernel once for each run. All the tensors must be contiguous."""
    (runs, envs), capacity = wanted.shape, last_drawn.shape[1]
    block = min(triton.next_power_of_2(capacity), LARGEST_BLOCK)
    tensors = (wanted, quantile, size, rows, last_drawn, draws)
    draw_kernel[(runs,)](*tensors, envs, capacity, block, _ENV_BLOCK, num_warps=8)


def admit_in_turn(*tensors: Tensor, by_score_alone: bool) -> None:
    """Change `owner` as `buffer._admit_in_turn` does, which takes the same tensors."""
    (runs, envs), capacity = tensors[0].shape, tensors[2].shape[1]
    block = triton.next_power_of_2(capacity)
    admit_kernel[(runs,)](*tensors, by_score_alone, envs, capacity, block, num_warps=16)
